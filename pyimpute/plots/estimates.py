"""Plots of pooled estimates."""

import textwrap
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyimpute._support.errors import InputError
from pyimpute.analysis.contrasts import term_name
from pyimpute.analysis.margins import Margins
from pyimpute.plots.style import GREY, PALETTE, house_style

_MARKERS = "osD^vPX*<"
_NULLS = {"slope": 0, "difference": 0, "ratio": 1}
_LETTERS_ACROSS = 55


@house_style
def margins(result: Margins, *, labels: Mapping[Hashable, str] | None = None) -> Figure:
    """Margins with their intervals: points for levels, and a line along a measurement.

    Each outcome, and each value of another column that was set, has its own colour. Survival to
    three or more times is drawn as curves. `labels` maps columns to the text that the reader sees.

    Returns:
        The Matplotlib figure.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> figure = pi.plots.margins(pi.margins(pi.analyze(imps, "I(Q39 > 4) ~ Q30"), "Q30"))
    """
    if not isinstance(result, Margins):
        raise InputError(f"This plots the result of margins, not a {type(result).__name__}.")

    def label(name: Hashable) -> str:
        return str((labels or {}).get(name) or name)

    table, names = result.table, list(result.table.index.names)
    along = names.index(result.column) if result.column in names else names.index("slope")
    curves = result.over_time and table.index.get_level_values(-1).nunique() > 2
    along, measured = (len(names) - 1, True) if curves else (along, result.measured)
    others = [at for at in range(len(names)) if at != along]
    places = table.index.get_level_values(along)
    keys = pd.Index([", ".join(term_name(row[at]) for at in others) for row in table.index])
    figure, axes = pyplot.subplots(figsize=(6.4, 3.6))
    for at, key in enumerate(series := keys.unique()):
        own, style = table[keys == key], {"color": PALETTE[at % len(PALETTE)], "label": key}
        style["marker"] = _MARKERS[at % len(_MARKERS)]
        if measured:
            _line(axes, own.set_axis(places[keys == key]).sort_index(), style)
        else:
            shift = (at - (len(series) - 1) / 2) * min(0.15, 0.7 / len(series))
            reach = (own[["ci_low", "ci_high"]].sub(own["estimate"], axis=0)).abs().T
            x = places.unique().get_indexer(places[keys == key]) + shift
            axes.errorbar(x, own["estimate"], reach, linestyle="", markersize=4.5, **style)
    if not measured:
        _name_levels(axes, [term_name(each) for each in places.unique()])
    if result.kind in _NULLS:
        axes.axhline(_NULLS[result.kind], color=GREY, linewidth=0.8, zorder=0)
    axes.set_xlabel(label(names[along]) if curves or result.column in names else "")
    axes.set_ylabel(textwrap.fill(result.described(label), 40))
    axes.grid(axis="y", color=GREY, alpha=0.2, linewidth=0.6)
    if others:
        title = ", ".join(label(names[at]) for at in others)
        axes.legend(title=title, loc="center left", bbox_to_anchor=(1, 0.5), alignment="left")
    return figure


def _line(axes: Axes, table: pd.DataFrame, style: dict) -> None:
    x = table.index.to_numpy(dtype=float)
    axes.fill_between(x, table["ci_low"], table["ci_high"], color=style["color"], alpha=0.15, lw=0)
    axes.plot(x, table["estimate"], markersize=3.5 * (len(x) <= 12), **style)


def _name_levels(axes: Axes, names: list[str]) -> None:
    crowded = len(names) * max(map(len, names)) > _LETTERS_ACROSS
    slant: dict = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(np.arange(len(names)), names, **slant)
    axes.set_xlim(-0.5, len(names) - 0.5)
