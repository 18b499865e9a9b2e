"""The table of the study of terms, its targets, and its report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyimpute._support.display import Part
from pyimpute.reports.blocks import Block, Folded, Heading, Plot
from validation.simulation.targets import STANDARDISED_BIAS, Targeted

LEAST_COVERAGE, WIDEST = 90, 1.1

_TARGETS = (
    f"Targets: told nothing, coverage of {LEAST_COVERAGE}% or more and standardised bias under "
    f"{STANDARDISED_BIAS}%, and on additive data intervals at most {WIDEST} times as wide as with "
    "main effects alone; told, coverage within two Monte Carlo errors of 95%."
)


@dataclass(frozen=True, eq=False, repr=False)
class TermsCoverage(Targeted):
    """`table` has `simulate`'s measures, by rows, method, scenario and estimand.

    `held_out` scenarios were written after tuning, and `absent` ones or contenders could not run.
    """

    table: pd.DataFrame
    failures: pd.DataFrame
    additive: Sequence[str]
    held_out: Sequence[str]
    absent: Sequence[str]
    m: int
    versions: Mapping[str, str]
    seed: int

    title = "Are the imputations valid for interactions, curves, skew and survival?"

    @property
    def widths(self) -> pd.Series:
        """On additive data, the default's intervals over those of main effects alone."""
        widths = self.table["width"].unstack("method").reindex(columns=["chained", "main effects"])
        ratios = (widths["chained"] / widths["main effects"]).dropna()
        return ratios[ratios.index.isin(self.additive, "scenario")].rename("relative width")

    @property
    def met(self) -> pd.Series:
        """For each row of the table that has a target, whether it was met."""
        untold, told = (self.table.query(f"method == '{name}'") for name in ("chained", "told"))
        narrow = ~untold.index.droplevel("method").isin(self.widths.index[self.widths > WIDEST])
        unbiased = untold["standardised_bias"].abs() < STANDARDISED_BIAS
        error = np.sqrt(95 * 5 / told["replicates"])
        valid = (untold["coverage"] >= LEAST_COVERAGE) & unbiased & narrow
        return pd.concat([valid, (told["coverage"] - 95).abs() <= 2 * error])

    @property
    def summary(self) -> pd.DataFrame:
        """For each size and method, its worst case and then its mean."""
        table = self.table.groupby(["rows", "method"], sort=False)
        biases = table["standardised_bias"].agg(lambda x: x.abs().max())
        return pd.DataFrame(
            {
                "lowest coverage": table["coverage"].min(),
                "in": table["coverage"].agg(lambda x: x.fillna(0).idxmin()[2]),
                "largest std. bias": biases.round(),
                "mean coverage": table["coverage"].mean().round(1),
                "replicates": table["replicates"].max(),
            }
        )

    @property
    def coverage(self) -> pd.DataFrame:
        """Each scenario's lowest coverage, by method."""
        lowest = self.table["coverage"].groupby(["rows", "scenario", "method"], sort=False).min()
        return lowest.unstack("method", sort=False)

    def _parts(self) -> Iterator[Part]:
        yield from self._findings()
        yield "Each scenario's lowest coverage:"
        yield self.coverage
        yield self.headline

    def _findings(self) -> Iterator[Part]:
        yield f"m = {self.m}. {_TARGETS}"
        yield self.summary
        if len(self.widths):
            yield self.widths.to_frame()
        if self.absent:
            yield f"Not run, for want of a survey or of live R: {', '.join(self.absent)}."
        if len(self.failures):
            yield self.failures
        yield from self._misses()

    def _blocks(self) -> Iterator[Block]:
        from validation.report import charts

        yield from self._findings()
        for size, coverage in self.coverage.groupby("rows"):
            yield Heading(f"Coverage of 95% intervals, with {size:,} rows")
            figure = charts.coverage_map(coverage.droplevel("rows"))
            yield Plot(figure, "The lowest among each scenario's estimands.")
        yield Folded("Every measure, with its Monte Carlo error", self.table)
