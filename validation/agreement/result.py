"""What `validate` found."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pyimpute.display import Part
from validation.agreement.checks import Check
from validation.report.page import Page, Reportable

_FIGURES = ["python", "r", "difference", "error", "margin"]


@dataclass(frozen=True, repr=False)
class Validation(Reportable):
    """`checks` compare Python with R; `truth_checks`, where R is wrong, with the mathematics.

    `versions` are those that ran; `recorded_versions` made any recorded output that was used.
    `scores` holds, by package, random results' differences divided by their errors.
    """

    checks: Sequence[Check]
    truth_checks: Sequence[Check]
    seed: int
    versions: Mapping[str, str]
    recorded_versions: Mapping[str, str]
    seconds: Mapping[str, Mapping[str, float]]
    scores: Mapping[str, Sequence[float]]
    notes: Sequence[str] = ()

    @property
    def passed(self) -> bool:
        checks = [*self.checks, *self.truth_checks]
        return bool(checks) and all(check.verdict == "agree" for check in checks)

    @property
    def table(self) -> pd.DataFrame:
        """A row per agreement check."""
        return _table(self.checks, ["verdict", "package", "source", *_FIGURES])

    @property
    def truth_table(self) -> pd.DataFrame:
        """A row per check against the truth, with R's verdict beside Python's."""
        columns = ["verdict", "r_verdict", "package", "source", "truth", "python", "r", "margin"]
        return _table(self.truth_checks, columns)

    @property
    def false_alarm(self) -> float:
        """A bound on the chance that a correct build fails under a new seed."""
        return sum(check.false_alarm for check in [*self.checks, *self.truth_checks])

    @property
    def headline(self) -> str:
        verdicts = Counter(check.verdict for check in self.checks)
        counts = f"{verdicts['agree']} of {len(self.checks)} checks agree with R"
        for verdict in ("disagree", "inconclusive"):
            counts += f", {verdicts[verdict]} {verdict}" if verdicts[verdict] else ""
        if self.truth_checks:
            right = sum(check.verdict == "agree" for check in self.truth_checks)
            counts += f"; {right} of {len(self.truth_checks)} match the truth where R is wrong"
        return f"{'PASS' if self.passed else 'FAIL'}: {counts}."

    @property
    def sources(self) -> list[str]:
        """Which packages ran live, and which were recorded."""
        lines, checks = [], [*self.checks, *self.truth_checks]
        for source, versions in (("live", self.versions), ("recorded", self.recorded_versions)):
            if used := sorted({check.package for check in checks if check.source == source}):
                named = [f"{name} {versions.get(name, '')}".strip() for name in ("R", *used)]
                lines.append(f"{source.capitalize()}: {', '.join(named)}.")
        return lines

    @property
    def failures(self) -> list[str]:
        return [
            f"{check.name}: {check.failure or check.verdict}"
            for check in [*self.checks, *self.truth_checks]
            if check.verdict != "agree"
        ]

    def page(self) -> Page:
        from validation.agreement.page import blocks

        title = "Does pyimpute agree with R?"
        return Page(title, self.headline, self.passed, blocks(self), self.versions, self.seed)

    def record(self) -> dict[str, Any]:
        return {"passed": self.passed, **vars(self), "false_alarm": self.false_alarm}

    def _parts(self) -> Iterator[Part]:
        if self.checks:
            yield self.table
        if self.truth_checks:
            yield "Where R is wrong, each engine against the mathematical truth:"
            yield self.truth_table
        closing = [*self.notes, *self.sources, f"Seed {self.seed}.", *self.failures, self.headline]
        yield "\n".join(closing)


def _table(checks: Sequence[Check], columns: list[str]) -> pd.DataFrame:
    rows = pd.DataFrame(map(vars, checks), columns=["name", *columns])
    return rows.set_index("name").rename_axis(None)
