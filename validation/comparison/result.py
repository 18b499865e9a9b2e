"""What `compare` found, and its report."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pyimpute._support.display import Part
from pyimpute._support.messages import Message, marked
from pyimpute.reports.blocks import Block, Folded, Heading, Plot
from validation.report.page import Reportable

# criterion: (label, decimals, its ideal)
_CRITERIA = {
    "bias": ("bias (SD)", 3, 0),
    "coverage": ("coverage (%)", 1, 95),
    "association_error": ("association error", 3, 0),
    "association_kept": ("association kept (%)", 0, 100),
    "interaction_error": ("interaction error", 3, 0),
    "curve_error": ("curve error", 3, 0),
    "score": ("score", 3, None),
    "seconds": ("seconds", 3, None),
}
_LEGEND = (
    "Each figure is ± its standard error, with its rank in brackets; methods that cannot be told "
    "apart share a rank.\n"
    "Bias: the systematic error in the hidden cells' means and shares, in standard deviations.\n"
    "Coverage: how often 95% intervals for those hold the truth.\n"
    "Association error: the systematic error in their correlations with other columns.\n"
    "Interaction and curve errors: the same, for each column's strongest product and square.\n"
    "Score: a proper scoring rule; lower is better, and 1 is a blind draw from the column."
)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reportable):
    """The methods' ranking on one data set.

    Attributes:
        table: A row per method, best first: `rank`, and each criterion with its `_se` and `_rank`.
        coverage, scores: Those two criteria for each column and method.
        failures: Why each other method could not run.
        analysis: With `formula`, its pooled table under each method and from complete cases.
    """

    table: pd.DataFrame
    coverage: pd.DataFrame
    scores: pd.DataFrame
    failures: Mapping[str, str]
    formula: str | None
    analysis: pd.DataFrame | None
    settings: Mapping[str, int]
    versions: Mapping[str, str]
    seed: int

    title = "Which method suits these data?"

    @property
    def best(self) -> str:
        return self.table.index[0]

    @property
    def headline(self) -> str:
        if len(self.table) == 1:
            return f"Only {self.best} ran on these data, so there is no ranking."
        tied = list(self.table.index[self.table["rank"] == 1][1:])
        level = f", level with {', '.join(tied)}" if tied else ""
        return f"On these data, {self.best} ranks first of {len(self.table)}{level}."

    def record(self) -> dict[str, Any]:
        return {"best": self.best, **vars(self)}

    def _parts(self) -> Iterator[Part]:
        yield f"{self.headline}\n{self._method()}"
        yield from self._findings()
        if self.analysis is not None:
            yield f"{self.formula}: estimate (standard error)"
            yield _side_by_side(self.analysis)

    def _blocks(self) -> Iterator[Block]:
        from validation.report import charts

        yield self._method()
        yield from self._findings()
        panels = {
            label: (self.table[name], 1.96 * self.table[f"{name}_se"], ideal)
            for name, (label, _, ideal) in _CRITERIA.items()
        }
        yield Plot(charts.forest(panels), "With 95% intervals; a grey line marks the ideal.")
        yield Heading("Column by column")
        yield Plot(charts.coverage_map(self.coverage), "Coverage of 95% intervals.")
        yield Folded("The score of each column", self.scores)
        if self.analysis is not None:
            yield Heading(f"Your analysis: {self.formula}")
            terms = self.analysis.reset_index("term").groupby("term", sort=False)
            panels = {
                str(term): (rows["estimate"], rows["ci_high"] - rows["estimate"], None)
                for term, rows in list(terms)[:24]
            }
            yield Plot(charts.forest(panels), "Estimates and 95% intervals on the data as given.")
            yield _side_by_side(self.analysis)

    def _method(self) -> str:
        sampled = self.settings["rows_used"] < self.settings["rows"]
        rows = "a sample of {rows_used:,} of the" if sampled else "the"
        return (
            "About {hidden_cells:,} observed cells among " + rows + " {rows:,} rows were "
            "hidden in the data's own patterns and imputed with m = {m}, {replicates} times over. "
            "This cannot show how a method fares if the real gaps are not missing at random."
        ).format(**self.settings)

    def _findings(self) -> Iterator[Part]:
        shown = {"rank": self.table["rank"]}
        for name, (label, decimals, _) in _CRITERIA.items():
            shown[label] = [
                f"{row[name]:.{decimals}f} ± {row[f'{name}_se']:.{decimals}f}"
                + (f" [{row[f'{name}_rank']:.0f}]" if f"{name}_rank" in row else "")
                for _, row in self.table.iterrows()
            ]
        yield pd.DataFrame(shown).rename_axis(None)
        yield _LEGEND
        if lines := [f"Could not run {name}: {marked(why)}" for name, why in self.failures.items()]:
            yield Message("\n".join(lines))


def _side_by_side(analysis: pd.DataFrame) -> pd.DataFrame:
    cells = analysis.apply(lambda row: f"{row['estimate']:.4g} ({row['std_error']:.2g})", axis=1)
    columns = {method: rows.droplevel(0) for method, rows in cells.groupby("method", sort=False)}
    return pd.concat(columns, axis=1).fillna("").rename_axis(None)
