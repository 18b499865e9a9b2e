"""Each method's measures against the share hidden."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from pyimpute.plots.style import BLUE, GREY, ORANGE, house_style
from validation.missingness import MECHANISMS
from validation.papers.ahmed.hiding import TRUTH

_LINES = {
    "A": (ORANGE, "o-"),
    "B": (GREY, "s-"),
    "C": (GREY, "^:"),
    "chained": (BLUE, "o-"),
    TRUTH: ("black", ".--"),
}


@house_style
def by_share_hidden(measures: Mapping[str, tuple[pd.DataFrame, str]]) -> Figure:
    """For each title, a table's column under each mechanism, with its 95% Monte Carlo limits."""
    figure = Figure(figsize=(11, 3.5))
    parts = figure.subfigures(1, len(measures), squeeze=False, wspace=0.04)[0]
    for part, (title, (table, column)) in zip(parts, measures.items(), strict=True):
        part.suptitle(title, fontsize=11)
        panels = part.subplots(1, len(MECHANISMS), sharey=True)
        for axes, mechanism in zip(panels, MECHANISMS, strict=True):
            for method, (colour, line) in _LINES.items():
                rows = table.xs((mechanism, method), level=["mechanism", "method"])
                limits = 1.96 * rows[f"{column}_mcse"]
                style = {"fmt": line, "color": colour, "markersize": 4, "linewidth": 1.2}
                axes.errorbar(100 * rows.index, rows[column], limits, label=method, **style)
            axes.set(title=mechanism, xlabel="Q39 hidden (%)", xticks=100 * rows.index)
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=len(_LINES))
    return figure
