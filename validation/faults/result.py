"""What `sensitivity` found, and its report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Ints
from pyimpute._support.display import Part
from pyimpute.reports.blocks import Block, Folded, Heading, Plot
from validation.agreement.result import Validation, table_of
from validation.agreement.verdict import Check
from validation.report.page import Reportable

_FIGURES = ["verdict", "python", "r", "truth", "difference", "error", "margin"]
_PLOTTED = (0, 10)  # in margins


@dataclass(frozen=True, eq=False)
class Finding:
    """The checks that ran with one fault in place, and the ranks of any calibration."""

    fault: str
    checks: Sequence[Check]
    ranks: Mapping[str, Ints]

    @property
    def catches(self) -> list[Check]:
        """The checks that disagree, clearest first. A crash, NaN or mere noise is no catch."""
        shown = [c for c in self.checks if c.verdict == "disagree" and np.isfinite(c.difference)]
        return sorted(shown, key=_in_margins, reverse=True)

    @property
    def summary(self) -> dict[str, str]:
        catches = self.catches
        out = _in_margins(catches[0]) if catches else 0
        return {
            "caught": "yes" if catches else "NO",
            "disagree": f"{len(catches)} of {len(self.checks)}",
            "margins out": (f"{out:.1f}" if out < 1000 else "over 1,000") if catches else "",
            "clearest check": catches[0].name if catches else "",
        }


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Reportable):
    """A finding for each fault. `control` is the same checks, under the same seed, with none."""

    findings: Sequence[Finding]
    control: Validation
    versions: Mapping[str, str]
    seed: int

    title = "Can the validation fail?"

    @property
    def missed(self) -> list[str]:
        return [finding.fault for finding in self.findings if not finding.catches]

    @property
    def passed(self) -> bool:
        return self.control.passed and not self.missed

    @property
    def table(self) -> pd.DataFrame:
        """A row per fault, with the clearest check and its difference in margins."""
        rows = {finding.fault: finding.summary for finding in self.findings}
        return pd.DataFrame.from_dict(rows, orient="index")

    @property
    def headline(self) -> str:
        planted, checks = len(self.findings), self.control.all_checks
        agreeing = sum(check.verdict == "agree" for check in checks)
        return (
            f"{'PASS' if self.passed else 'FAIL'}: {planted - len(self.missed)} of {planted} "
            f"planted faults are caught; without them, {agreeing} of the same {len(checks)} "
            "checks pass."
        )

    def record(self) -> dict[str, Any]:
        faults = [{"caught": bool(each.catches), **vars(each)} for each in self.findings]
        return {
            "passed": self.passed,
            "seed": self.seed,
            "versions": self.versions,
            "faults": faults,
            "control": self.control.record(),
        }

    def _remarks(self) -> list[str]:
        return [
            *self.control.notes,
            *self.control.sources,
            *(f"Without any fault, {failure}" for failure in self.control.failures),
            *(f"Missed: {fault}" for fault in self.missed),
        ]

    def _parts(self) -> Iterator[Part]:
        yield self.table.drop(columns="clearest check")
        yield "\n".join([*self._remarks(), f"Seed {self.seed}.", self.headline])

    def _blocks(self) -> Iterator[Block]:
        from validation.report.charts import intervals, rank_plots

        yield "\n".join(self._remarks())
        yield (
            "Each fault is planted in a copy of the native engine, and the ordinary checks that it "
            "can touch are run. It is caught only if one shows a difference outside its margin; a "
            "crash or an inconclusive verdict does not count."
        )
        distances = pd.Series(
            {each.fault: max(map(_in_margins, each.catches), default=0) for each in self.findings}
        )
        yield Plot(
            intervals(distances, 0 * distances, "largest difference / margin", _PLOTTED),
            f"A caught fault lies outside the shaded margin. Any past {_PLOTTED[1]} are drawn at "
            "the edge.",
        )
        yield self.table
        for finding in self.findings:
            if finding.ranks:
                yield Heading(f"Calibration under the fault “{finding.fault}”")
                yield Plot(rank_plots(finding.ranks), "A correct sampler's ranks are uniform.")
        yield Heading("Every check")
        yield Folded("With no fault", _figures(self.control.all_checks))
        for finding in self.findings:
            yield Folded(finding.fault, _figures(finding.checks))


def _in_margins(check: Check) -> float:
    return abs(check.difference) / check.margin


def _figures(checks: Sequence[Check]) -> pd.DataFrame:
    return table_of(checks, _FIGURES).astype({"truth": float})
