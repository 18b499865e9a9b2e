"""What `migrate` found."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pyimpute._support.display import Part
from pyimpute.reports.blocks import Block, Bullets, Folded, Heading, Listing
from validation.agreement.result import table_of
from validation.agreement.verdict import Check
from validation.migration.evidence import ERRORS, ESTIMATES
from validation.migration.port import Unported
from validation.migration.tables import Compared
from validation.report.page import Reportable

_COLUMNS = ["verdict", "python", "r", "difference", "error", "margin"]


@dataclass(frozen=True, repr=False)
class Migration(Reportable):
    """A port and its evidence.

    Attributes:
        program: The text of study.py.
        unported: What could not be ported: each one's line, reason and nearest way.
        results: Each analysis in R, in the port and under the recommended default.
        notes: Differences that were ported or that change no result, each with its line.
        calls: Each line's recorded calls, and how often they ran.
        other_lines: The lines after the first of those at which a statement with none begins.
    """

    script: str
    rscript: str
    program: str
    checks: Sequence[Check]
    unported: Sequence[Unported]
    results: Sequence[Compared]
    notes: Sequence[str]
    calls: pd.DataFrame
    other_lines: Sequence[int]
    seed: int
    r_versions: Mapping[str, str]
    versions: Mapping[str, str]

    @property
    def verdict(self) -> str:
        """ "agree" only if everything was ported, and every check agrees."""
        verdicts = {check.verdict for check in self.checks}
        if "disagree" in verdicts:
            return "disagree"
        if self.unported:
            return "incomplete"
        return "agree" if verdicts == {"agree"} else "inconclusive"

    @property
    def passed(self) -> bool:
        return self.verdict == "agree"

    @property
    def title(self) -> str:
        return f"Does the port of {self.script} agree with R?"

    @property
    def headline(self) -> str:
        counts = Counter(check.verdict for check in self.checks)
        parts = [f"{counts.pop('agree', 0)} of {len(self.checks)} checks agree with R"]
        parts += [f"{count} {verdict}" for verdict, count in counts.items()]
        parts += [f"{len(self.unported)} not ported"] * bool(self.unported)
        summary = "; ".join(parts) if self.checks or self.unported else "nothing was there to check"
        return f"{self.verdict.upper()}: {summary}."

    @property
    def table(self) -> pd.DataFrame:
        """A row per check."""
        return table_of(self.checks, _COLUMNS)

    @property
    def failures(self) -> list[str]:
        return [
            f"{check.name}: {check.verdict}. "
            + (check.failure or f"Python has {check.python:.6g} and R {check.r:.6g}.")
            for check in self.checks
            if check.verdict != "agree"
        ]

    @property
    def _ran(self) -> str:
        used = ", ".join(f"{name} {version}" for name, version in self.r_versions.items())
        return f"{self.script} ran in {self.rscript}, with {used}."

    @property
    def _left_alone(self) -> str:
        return (
            "Plots, printing, writing files and other such work are neither ported nor judged. "
            f"Look at the statements that begin at line {', '.join(map(str, self.other_lines))}."
        )

    def record(self) -> dict[str, Any]:
        return {"passed": self.passed, "verdict": self.verdict, **vars(self)}

    def _parts(self) -> Iterator[Part]:
        yield self._ran
        for each in self.results:
            yield f"Line {each.line}: {each.title}"
            yield each.table.iloc[:, :4]
        yield from ["\n".join(lines) for lines in (self.notes, self.failures) if lines]
        if self.other_lines:
            yield self._left_alone
        yield from map(str, self.unported)
        yield self.headline

    def _blocks(self) -> Iterator[Block]:
        yield self._ran
        if self.unported:
            yield Heading("Not ported")
            yield Bullets([str(each) for each in self.unported])
        if self.failures:
            yield Heading("Checks that did not agree")
            yield Bullets(self.failures)
        if self.results:
            yield Heading("Results")
            yield (
                "R and study.py are one run of each, with the script's own number of imputations, "
                "so they differ by chance. The columns with a larger m are those that were judged. "
                "Default is pyimpute's recommended method, which is not judged."
            )
        for each in self.results:
            yield f"Line {each.line}: {each.title}, which is {each.variable} in study.py."
            yield each.table.rename_axis(None)
            if each.default:
                yield f"The default is {each.default}. {each.remark}"
        yield Heading("study.py")
        yield Listing(self.program)
        if self.notes:
            yield Heading("Notes")
            yield Bullets(self.notes)
        yield Heading("Checks")
        yield (
            "On R's own data and imputations, each fit and pooled result must match to the "
            "precision of R's algorithm. Then both sides draw more imputations. A pooled estimate "
            f"must be shown to lie within {ESTIMATES.units:g} standard errors of R's, and its "
            f"standard error within {ERRORS.units:.0%}. A check of many numbers shows the one "
            "nearest to failing."
        )
        yield self.table
        yield Heading("What was recorded")
        if self.other_lines:
            yield self._left_alone
        yield Folded("The recorded calls", self.calls.set_index("line").rename_axis(None))
