"""Table 2's counts against the published ones."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pyimpute.plots.style import BLUE, GREY, ORANGE, house_style

_TITLES = {
    "SB": "Smaller standardised bias",
    "PB": "Percentage bias under 5%",
    "CR": "Coverage over 90%",
}
_COLOURS = {"IMVNO": ORANGE, "OILLM": BLUE}


@house_style
def counts_beside_published(counts: pd.DataFrame, close: int) -> Figure:
    """A panel for each criterion. MCAR's points are filled, and MAR's hollow."""
    figure = Figure(figsize=(10, 3.8))
    panels = dict(zip(_TITLES, figure.subplots(1, 3, sharey=True), strict=True))
    ends, ticks = np.array([-1, 21]), range(0, 21, 5)
    for criterion, axes in panels.items():
        axes.fill_between(ends, ends - close, ends + close, color=GREY, alpha=0.15, linewidth=0)
        axes.set(title=_TITLES[criterion], xlabel="shares of 20, in the paper")
        axes.set(xlim=ends, ylim=ends, xticks=ticks, yticks=ticks)
    spread = np.random.default_rng(0)
    for (criterion, method, mechanism), rows in counts.groupby(
        ["criterion", "method", "mechanism"], sort=False
    ):
        points = rows[["published", "count"]] + spread.uniform(-0.2, 0.2, (len(rows), 2))
        panels[criterion].scatter(
            *points.to_numpy().T,
            s=16,
            edgecolors=_COLOURS[method],
            facecolors=_COLOURS[method] if mechanism == "MCAR" else "none",
            label=f"{method}, {mechanism}",
        )
    panels["SB"].set_ylabel("shares of 20, here")
    figure.legend(*panels["PB"].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
