"""The report of a validation."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, get_args

import numpy as np
from scipy.special import ndtri

from validation.agreement.ranks import rank_plots
from validation.agreement.verdict import ALPHA, Verdict
from validation.report import charts
from validation.report.page import Block, Folded, Heading, Plot

if TYPE_CHECKING:
    from validation.agreement.result import Validation

_MOST_PLOTTED = 12
_FEWEST_FOR_QQ = 10


def blocks(result: "Validation") -> Iterator[Block]:
    yield "\n".join([*result.sources, *result.notes, *result.failures])
    yield (
        "A check agrees only when the difference between Python and R, with its 90% Monte Carlo "
        "interval, lies inside a margin that was fixed beforehand. A check of many numbers shows "
        "the one nearest to failing."
    )
    table = result.table
    if len(table):
        counts = table.groupby("verdict")["package"].value_counts().unstack(fill_value=0)
        yield counts.reindex(get_args(Verdict), fill_value=0).rename_axis(index=None, columns=None)
    if result.left_out:
        yield Heading("Left out")
        yield "Nothing here was checked, so the verdict says nothing about it."
        yield "\n".join(f"• {subject}: {reason}" for subject, reason in result.left_out.items())
    samples = {
        package: np.array(scores)
        for package, scores in result.scores.items()
        if len(scores) >= _FEWEST_FOR_QQ
    }
    if samples:
        yield Heading("Random results")
        yield Plot(
            charts.normal_qq(samples, "difference / its error"),
            "Each difference divided by its Monte Carlo error. Where the engines "
            "sample the same distribution, the points follow the line.",
        )
    for package, checks in table.groupby("package", sort=False):
        yield Heading(f"Against {package}")
        relative = (checks["difference"] / checks["margin"]).where(checks["difference"] != 0, 0)
        half_widths = (ndtri(1 - ALPHA) * checks["error"] / checks["margin"]).fillna(0)
        nearest = (relative.abs() + half_widths).nlargest(_MOST_PLOTTED).index
        yield Plot(
            charts.intervals(
                relative[nearest],
                half_widths[nearest],
                "(Python - R) / margin",
                band=(-1, 1),
                limits=(-1.5, 1.5),
            ),
            "The checks nearest to their margin, which is shaded, with 90% intervals.",
        )
        yield Folded(f"All {len(checks)} checks against {package}", checks.drop(columns="package"))
    if result.truth_checks:
        yield Heading("Where R is wrong")
        yield (
            "Here each engine is judged against the mathematical truth, not against the other. "
            "Only Python's verdict counts; R's is expected to be “disagree”, except for maxsel, "
            "whose faulty package is not on CRAN and is replaced by base R."
        )
        yield result.truth_table
    if result.calibration_checks:
        yield Heading("Calibration of the samplers")
        yield (
            "Parameters are drawn from the prior, and data with non-monotone gaps from them. The "
            "rank of the true value among a correct sampler's draws is uniform. This needs no R."
        )
        yield Plot(
            rank_plots(result.ranks),
            "How often the truth took each rank. A slope means bias, and a U a posterior that is "
            "too narrow. About 99 bars in 100 should end inside the band.",
        )
        yield Folded("All calibration checks", result.calibration_table)
    if result.chosen:
        yield Heading("What each check ran on")
        yield from (f"{name}: {about}." for name, about in result.chosen.items())
