"""What `validate` found."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import shorten
from typing import Any, get_args

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pyimpute._support.arrays import Ints
from pyimpute._support.display import Part
from pyimpute._support.errors import option
from pyimpute.reports.blocks import Block, Folded, Heading, Plot
from validation.agreement.verdict import ALPHA, Check, Verdict
from validation.report.page import Reportable

_COLUMNS = ["verdict", "package", "source", "python", "r", "difference", "error", "margin"]
_MOST_PLOTTED = 12
_FEWEST_FOR_QQ = 10
_MOST_LISTED, _WIDTH = 5, 100


@dataclass(frozen=True, repr=False)
class Validation(Reportable):
    """`checks` compare Python with R; `truth_checks`, where R is wrong, with the mathematics.

    `versions` are those that ran; `recorded_versions` made any recorded output that was used.
    `scores` holds, by package, random results' differences divided by their errors.
    `calibration_checks` judge the samplers without R, from the counts in `ranks`.
    `partial_checks` are no agreement with R: Python computed their `python_parts` on both sides.
    `left_out` says what was not checked; on a user's data, `chosen` says what each case ran on.
    """

    checks: Sequence[Check]
    truth_checks: Sequence[Check]
    seed: int
    versions: Mapping[str, str]
    recorded_versions: Mapping[str, str]
    seconds: Mapping[str, Mapping[str, float]]
    scores: Mapping[str, Sequence[float]]
    notes: Sequence[str] = ()
    calibration_checks: Sequence[Check] = ()
    ranks: Mapping[str, Ints] = field(default_factory=dict)
    chosen: Mapping[str, str] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)
    partial_checks: Sequence[Check] = ()
    python_parts: Mapping[str, str] = field(default_factory=dict)

    @property
    def all_checks(self) -> list[Check]:
        return [*self.checks, *self.partial_checks, *self.truth_checks, *self.calibration_checks]

    @property
    def passed(self) -> bool:
        return {check.verdict for check in self.all_checks} == {"agree"}

    @property
    def table(self) -> pd.DataFrame:
        """A row per agreement check."""
        return table_of(self.checks, _COLUMNS)

    @property
    def truth_table(self) -> pd.DataFrame:
        """A row per check against the truth, with R's verdict beside Python's."""
        columns = ["verdict", "r_verdict", "package", "source", "truth", "python", "r", "margin"]
        return table_of(self.truth_checks, columns)

    @property
    def calibration_table(self) -> pd.DataFrame:
        """How often the truth fell below a posterior quantile, at the one nearest to failing."""
        table = table_of(self.calibration_checks, ["verdict", "truth", "python", "error", "margin"])
        return table.rename(columns={"truth": "quantile", "python": "share below"})

    @property
    def false_alarm(self) -> float:
        """A bound on the chance that a correct build fails under a new seed."""
        return sum(check.false_alarm for check in self.all_checks)

    @property
    def headline(self) -> str:
        counts = [
            _count(checks, claim)
            for claim, checks in {
                "checks agree with R": self.checks,
                "hold where R computed only a part": self.partial_checks,
                "match the truth where R differs": self.truth_checks,
                "calibration checks hold": self.calibration_checks,
            }.items()
            if checks
        ]
        if self.left_out:
            counts.append(f"{len(self.left_out)} listed as left out")
        return f"{'PASS' if self.passed else 'FAIL'}: {'; '.join(counts)}."

    @property
    def sources(self) -> list[str]:
        """Which packages ran live, and which were recorded."""
        lines, checks = [], [*self.checks, *self.partial_checks, *self.truth_checks]
        for source, versions in (("live", self.versions), ("recorded", self.recorded_versions)):
            if used := sorted({check.package for check in checks if check.source == source}):
                named = [f"{name} {versions.get(name, '')}".strip() for name in ("R", *used)]
                lines.append(f"{source.capitalize()}: {', '.join(named)}.")
        counts = Counter(check.source for check in checks)
        if len(counts) > 1:
            lines.append(f"{counts['live']} checks ran live; {counts['recorded']} were recorded.")
        return lines

    @property
    def failures(self) -> list[str]:
        return [
            f"{check.name}: {check.failure or _figures(check)}"
            for check in self.all_checks
            if check.verdict != "agree"
        ]

    @property
    def title(self) -> str:
        return f"Does pyimpute agree with R{' on your data' * bool(self.chosen)}?"

    def record(self) -> dict[str, Any]:
        return {"passed": self.passed, **vars(self), "false_alarm": self.false_alarm}

    def _parts(self) -> Iterator[Part]:
        """A screenful, and the failures. The report has the rest."""
        rows = [(f"R's {check.package}", check.verdict) for check in self.checks]
        for label, checks in {
            "R in part": self.partial_checks,
            "the truth": self.truth_checks,
            "calibration": self.calibration_checks,
        }.items():
            rows += [(label, check.verdict) for check in checks]
        counts, kinds = Counter(rows), dict.fromkeys(kind for kind, _ in rows)
        table = {
            verdict: [counts[kind, verdict] for kind in kinds] for verdict in get_args(Verdict)
        }
        yield pd.DataFrame(table, list(kinds)).rename_axis(columns="against")
        if self.left_out:
            lines = [shorten(f"- {key}: {why}", _WIDTH) for key, why in self.left_out.items()]
            more = [f"- and {len(lines) - _MOST_LISTED} more"] * (len(lines) > _MOST_LISTED)
            yield "\n".join(["Left out, so unchecked:", *lines[:_MOST_LISTED], *more])
        report = option("out", spelled=".save(folder)")
        closing = [*self.notes, *self.sources, f"Seed {self.seed}. For every check, use {report}."]
        yield "\n".join([*closing, *self.failures, self.headline])

    def _blocks(self) -> Iterator[Block]:
        from validation.report import charts

        yield "\n".join([*self.sources, *self.notes, *self.failures])
        yield (
            "A check agrees only when the difference between Python and R, with its 90% Monte "
            "Carlo interval, lies inside a margin that was fixed beforehand. A check of many "
            "numbers shows the one nearest to failing."
        )
        table = self.table
        if len(table):
            counts = table.groupby("verdict")["package"].value_counts().unstack(fill_value=0)
            yield counts.reindex(get_args(Verdict), fill_value=0).rename_axis(
                index=None, columns=None
            )
        if self.left_out:
            yield Heading("Left out")
            yield "Nothing here was checked, so the verdict says nothing about it."
            yield "\n".join(f"• {subject}: {reason}" for subject, reason in self.left_out.items())
        samples = {
            package: np.array(scores)
            for package, scores in self.scores.items()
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
            label = "(Python - R) / margin"
            yield Plot(
                charts.intervals(relative[nearest], half_widths[nearest], label, (-1.5, 1.5)),
                "The checks nearest to their margin, which is shaded, with 90% intervals.",
            )
            yield Folded(
                f"All {len(checks)} checks against {package}", checks.drop(columns="package")
            )
        if self.partial_checks:
            yield Heading("Where R computed only a part")
            yield (
                "On both sides of these checks, Python computed the part named below. They test "
                "the rest, must hold, and are not counted as agreement with R."
            )
            yield "\n".join(f"• {name}: {parts}" for name, parts in self.python_parts.items())
            partial = table_of(self.partial_checks, _COLUMNS)
            yield Folded(f"All {len(partial)} of these checks", partial)
        if self.truth_checks:
            yield Heading("Where R is wrong, or documents another default")
            yield (
                "Here each engine is judged against the mathematical truth, not against the other. "
                "Only Python's verdict counts; R's is expected to be “disagree”, except for "
                "maxsel, whose faulty package is not on CRAN and is replaced by base R."
            )
            yield self.truth_table
        if self.calibration_checks:
            yield Heading("Calibration of the samplers")
            yield (
                "Parameters are drawn from the prior, and data with non-monotone gaps from them. "
                "The rank of the true value among a correct sampler's draws is uniform. This "
                "needs no R."
            )
            yield Plot(
                charts.rank_plots(self.ranks),
                "How often the truth took each rank. A slope means bias, and a U a posterior that "
                "is too narrow. About 99 bars in 100 should end inside the band.",
            )
            yield Folded("All calibration checks", self.calibration_table)
        if self.chosen:
            yield Heading("What each check ran on")
            yield from (f"{name}: {about}." for name, about in self.chosen.items())


def table_of(checks: Sequence[Check], columns: list[str]) -> pd.DataFrame:
    rows = pd.DataFrame(map(vars, checks), columns=["name", *columns])
    return rows.set_index("name").rename_axis(None)


def _figures(check: Check) -> str:
    return (
        f"{check.verdict} (difference {check.difference:.3g}, error {check.error:.2g}, "
        f"margin {check.margin:.2g})"
    )


def _count(checks: Sequence[Check], claim: str) -> str:
    verdicts = Counter(check.verdict for check in checks)
    agreeing = f"{verdicts.pop('agree', 0)} of {len(checks)} {claim}"
    return ", ".join([agreeing, *(f"{count} {verdict}" for verdict, count in verdicts.items())])
