"""The charts that reports share. They are bare figures, so no display is needed."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure
from scipy.special import ndtri

from pyimpute._support.arrays import Floats, Ints
from pyimpute.plots.style import BLUE, GREY, ORANGE, house_style

_ROW_INCHES = 0.19
_RANKS_ACROSS = 4


@house_style
def intervals(
    values: pd.Series, half_widths: pd.Series, label: str, limits: tuple[float, float]
) -> Figure:
    """A point and an interval for each row, in margins. One that leaves its margin is orange."""
    figure = Figure(figsize=(10, 0.9 + _ROW_INCHES * len(values)))
    axes = figure.subplots()
    rows = np.arange(len(values))
    axes.axvspan(-1, 1, color=BLUE, alpha=0.08, linewidth=0)
    axes.axvline(0, color=GREY, linewidth=0.8)
    inside = values.abs() + half_widths <= 1
    shown = values.clip(*limits)
    colours = [BLUE if each else ORANGE for each in inside]
    axes.hlines(rows, shown - half_widths, shown + half_widths, colors=colours)
    axes.scatter(shown, rows, c=colours, s=12, zorder=3, clip_on=False)
    axes.set_yticks(rows, [_label(name) for name in values.index], fontsize=8)
    axes.set(xlabel=label, ylim=(len(values) - 0.4, -0.6), xlim=limits)
    return figure


@house_style
def forest(panels: Mapping[str, tuple[pd.Series, pd.Series, float | None]]) -> Figure:
    """A panel for each quantity: its values by method, their half-widths, and its ideal if any."""
    across = min(len(panels), 3)
    down = -(-len(panels) // across)
    methods = list(dict.fromkeys(name for values, *_ in panels.values() for name in values.index))
    figure = Figure(figsize=(1.5 + 2.9 * across, down * (0.7 + 0.22 * len(methods))))
    for place, (title, (values, half_widths, ideal)) in enumerate(panels.items()):
        axes = figure.add_subplot(down, across, place + 1, title=_label(title))
        rows = [methods.index(name) for name in values.index]
        axes.errorbar(values, rows, xerr=half_widths, fmt="o", color=BLUE, markersize=4)
        if ideal is not None:
            axes.axvline(ideal, color=GREY, linewidth=0.8)
        axes.set_yticks(
            range(len(methods)), [_label(name) * (place % across == 0) for name in methods]
        )
        axes.set_ylim(len(methods) - 0.4, -0.6)
        axes.locator_params(axis="x", nbins=5)
    return figure


@house_style
def normal_qq(samples: Mapping[str, Floats], label: str) -> Figure:
    """Each sample's quantiles against the standard normal's."""
    figure = Figure(figsize=(1 + 2.6 * len(samples), 3))
    panels = figure.subplots(1, len(samples), squeeze=False)[0]
    for axes, (name, sample) in zip(panels, samples.items(), strict=True):
        expected = ndtri((np.arange(len(sample)) + 0.5) / len(sample))
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        axes.plot(expected, np.sort(sample), ".", color=BLUE, markersize=3)
        axes.set(title=name, xlabel="standard normal quantile")
    panels[0].set_ylabel(label)
    return figure


@house_style
def coverage_map(coverage: pd.DataFrame) -> Figure:
    """Coverage of 95% intervals, in per cent: white at 95, red below and blue above."""
    rows, columns = coverage.shape
    figure = Figure(figsize=(4.5 + 0.55 * columns, 1.9 + 0.26 * rows))
    axes = figure.subplots()
    values = coverage.to_numpy(dtype=float)
    # The same colour means the same distance from 95 on either side.
    image = axes.imshow(values, cmap="RdBu", norm=TwoSlopeNorm(95, 75, 115), aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value < 82 else "black"
        text = "" if np.isnan(value) else f"{value:.1f}"
        axes.text(column, row, text, ha="center", va="center", fontsize=7.5, color=colour)
    axes.set_yticks(range(rows), map(_label, coverage.index), fontsize=8)
    axes.set_xticks(
        range(columns), map(_label, coverage.columns), fontsize=8, rotation=40, ha="right"
    )
    figure.colorbar(
        image, label="coverage (%)", boundaries=np.arange(75, 101), ticks=range(75, 101, 5)
    )
    return figure


@house_style
def rank_plots(ranks: Mapping[str, Ints]) -> Figure:
    """A histogram for each quantity, with the band that holds a uniform count 99% of the time."""
    down = -(-len(ranks) // _RANKS_ACROSS)
    figure = Figure(figsize=(2.6 * _RANKS_ACROSS, 0.3 + 1.5 * down))
    for place, (name, counts) in enumerate(ranks.items()):
        axes = figure.add_subplot(down, _RANKS_ACROSS, place + 1, title=name)
        expected = counts.mean()
        reach = ndtri(0.995) * np.sqrt(expected * (1 - 1 / len(counts)))
        axes.axhspan(expected - reach, expected + reach, color=GREY, alpha=0.3, linewidth=0)
        axes.stairs(counts, np.arange(len(counts) + 1) - 0.5, fill=True, color=BLUE, alpha=0.7)
        axes.set_xticks([0, len(counts) - 1])
    figure.supxlabel("rank of the true value among the posterior draws", fontsize=9)
    return figure


def _label(name: object) -> str:
    text = ", ".join(map(str, name)) if isinstance(name, tuple) else str(name)
    return text if len(text) <= 90 else f"{text[:44]}…{text[-45:]}"
