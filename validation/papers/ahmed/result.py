"""The Ahmed study's result, and its report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pyimpute._support.display import Part
from pyimpute.reports.blocks import Block, Folded, Heading, Plot
from validation.papers.ahmed import findings
from validation.papers.ahmed.hiding import CAUSE, CORRELATION
from validation.papers.ahmed.tables import WHOLE
from validation.report.page import Reportable

_DECIMALS = 4

_ITEMS = (
    "The thesis imputes lifetime drinking (Q39) from marijuana use (Q44), sexual partners (Q59), "
    "carrying a weapon (Q12) and smoking (Q30), in Tennessee's 2005 Youth Risk Behavior Survey.\n"
)
_RECONSTRUCTION = (
    "The rows are a synthetic reconstruction, not the Tennessee respondents. It was built to match "
    "Tables 1 and 2, so agreement there is no evidence. Q39's shares are illegible in our copy and "
    "were taken from Table 7's Method A, so Tables 7 and 8 compare in kind only, and Method A's "
    "closeness to Table 7 is no evidence. The cross-tables behind Tables 3 to 6 are real."
)
_OWN_ROWS = (
    "The rows are those given. If they are Tennessee's for 2005, every cell tests the thesis; "
    "otherwise the published figures are only for comparison."
)
_TABLE_2 = (
    "Published figures are in brackets where they differ, and ? is illegible in our copy. The "
    "thesis counts 1,541 rows here and 1,540 in Table 1: one more gap in each item."
)
_TABLE_8 = (
    " The thesis measured from the real observed shares, which we lack, so only the order of the "
    "methods can be compared."
)


@dataclass(frozen=True, eq=False, repr=False)
class Ahmed(Reportable):
    """The thesis's tables, and the simulation against a hidden truth.

    Attributes:
        patterns, frequencies, cutpoints: Tables 1, 2 and 3 to 6, with a `published` column.
        imputed: Tables 7 and 8: a row per method, engine and quantity (a level's count, or G²).
        winners: How often each method has the least G² in one imputation, in per cent.
        table: A row per mechanism, share hidden, method and estimand; see `performance`.
        scores: Each method's mean `thesis_g2` (from the observed shares), `truth_g2` (from the
            shares before hiding) and `imputed_correlation` (with Q44, in the imputed rows).
        absent: What R lacked, if the tables are on the Python engine alone.
    """

    patterns: pd.DataFrame
    frequencies: pd.DataFrame
    cutpoints: pd.DataFrame
    imputed: pd.DataFrame
    winners: pd.Series
    table: pd.DataFrame
    scores: pd.DataFrame
    settings: Mapping[str, Any]
    absent: Sequence[str]
    versions: Mapping[str, str]
    seed: int

    title = "Ahmed (2007): imputing one ordinal item"

    @property
    def reproduced(self) -> pd.Series:
        """For each G² of Tables 3 to 6, whether every engine gives the printed decimals."""
        computed = self.cutpoints.filter(like="cross-tables")
        distance = computed.sub(self.cutpoints["published"], axis=0).abs()
        return (distance <= 0.5 / 10**_DECIMALS).all(axis=1)

    @property
    def headline(self) -> str:
        return (
            f"The real cross-tables give {self.reproduced.sum()} of the {len(self.reproduced)} G² "
            f"in Tables 3 to 6 to four decimals. {findings.verdict(self.table, self.scores)}"
        )

    def record(self) -> dict[str, Any]:
        return {"headline": self.headline, **vars(self), "winners": self.winners.to_frame("least")}

    def _parts(self) -> Iterator[Part]:
        yield self._source()
        for title, parts in self._tables().items():
            yield title
            yield from parts
        yield f"Against a hidden truth. {self._design()}"
        yield findings.summary(self.table, self.scores)
        yield f"What G² rewards. {findings.criterion(self.scores)}"
        associations = findings.associations(self.table, self.scores)
        yield f"What Method A does to associations. {associations}"
        yield self.headline

    def _blocks(self) -> Iterator[Block]:
        from validation.papers.ahmed.charts import by_share_hidden
        from validation.report.charts import coverage_map

        yield self._source()
        yield Heading("Against a hidden truth")
        yield self._design()
        distances = {
            "G² from the observed shares (the thesis's)": (self.scores, "thesis_g2"),
            "G² from the true shares": (self.scores, "truth_g2"),
        }
        yield Heading("What G² rewards")
        yield findings.criterion(self.scores)
        yield Plot(by_share_hidden(distances), "Lower is closer. Bars are 95% Monte Carlo limits.")
        yield Heading("What Method A does to associations")
        yield findings.associations(self.table, self.scores)
        correlation = self.table.xs(CORRELATION, level="estimand")
        correlations = {
            "Bias of the correlation (%)": (correlation, "percentage_bias"),
            "Correlation in the imputed rows": (self.scores, "imputed_correlation"),
        }
        yield Plot(by_share_hidden(correlations), f"The correlation of Q39 with {CAUSE}.")
        yield Heading("Coverage of 95% intervals")
        largest = findings.most_hidden(self.table)
        error = (95 * 5 / self.settings["replicates"]) ** 0.5
        coverage = self.table["coverage"].xs(largest, level="hidden").unstack(sort=False)
        yield Plot(
            coverage_map(coverage),
            f"With {largest:.0%} of Q39 hidden. At 95%, the Monte Carlo error is {error:.1f}.",
        )
        yield Folded("The simulation in brief", findings.summary(self.table, self.scores))
        yield Folded("Every score, with its Monte Carlo error", self.scores)
        yield Folded("Every measure, with its Monte Carlo error", self.table)
        for title, parts in self._tables().items():
            yield Heading(title)
            yield from parts

    def _source(self) -> str:
        source = _ITEMS + (_RECONSTRUCTION if self.settings["reconstruction"] else _OWN_ROWS)
        if self.absent:
            source += f"\nThe R engine was not run, for want of {', '.join(self.absent)}."
        return source

    def _design(self) -> str:
        settings = self.settings
        lost = settings["replicates"] - self.table["replicates"].min()
        return (
            f"{settings['replicates']:,} samples of {settings['rows']:,} are drawn from the "
            f"{settings['complete_rows']:,} complete rows. Q39 is hidden completely at random "
            f"(MCAR), or by {settings['mar_slope']:g} log odds for each SD of {CAUSE} (MAR), and "
            f"imputed {settings['m']} times on the {settings['engine'].capitalize()} engine. A is "
            "the thesis's method, B data augmentation with rounding, C bootstrap and EM with "
            "Amelia's rule for levels, and chained is pyimpute's default. 'True answers' puts the "
            "hidden values back."
        ) + f" A method failed in up to {lost} samples, which are left out." * bool(lost)

    def _tables(self) -> dict[str, list[Part]]:
        draws = self.settings["draws"]
        spread = f"The thesis imputed once; these are the mean and middle 95% of {draws}."
        cuts = self.cutpoints.map(f"{{:.{_DECIMALS}f}}".format, "ignore")
        spread_of_g2 = spread + _TABLE_8 * self.settings["reconstruction"]
        return {
            "Table 1. Patterns of missing items": [self.patterns],
            "Table 2. Frequencies": [_TABLE_2, self._table2()],
            "Tables 3 to 6. G² at each cut, against never or ever drinking": [self._caveat(), cuts],
            "Table 7. Q39 after imputation": [spread, self._table7()],
            "Table 8. G² between the observed and completed shares": [spread_of_g2, self._table8()],
        }

    def _table2(self) -> pd.DataFrame:
        printed, here = self.frequencies["published"], self.frequencies["here"]
        brackets = printed.map(" ({:.0f})".format, "ignore").fillna(" (?)")
        cells = here.astype(str) + brackets.where(printed != here, "")
        return cells.unstack("item", fill_value="")

    def _caveat(self) -> str:
        whole = self.reproduced.xs(WHOLE, level="cut")
        away = (self.cutpoints["rows"] - self.cutpoints["published"]).abs().max()
        return (
            "The cross-tables were found by searching for counts that give the cuts' G². The "
            f"whole-table values played no part in that search, so they are a real test: "
            f"{whole.sum()} of {len(whole)} match. From the rows, G² is up to {away:.1f} from the "
            "printed values; the thesis's tables rest on 34 to 37 fewer rows than its Table 1."
        )

    def _table7(self) -> pd.DataFrame:
        counts, columns = self.imputed.drop("G²", level="quantity"), {}
        for (method, engine), rows in counts.groupby(["method", "engine"]):
            levels = rows.droplevel(["method", "engine"])
            columns[f"{method}, published"] = levels["published"].astype(int)
            columns[f"{method}, {engine}"] = _with_range(levels, 0)
        return pd.DataFrame(columns).rename_axis("level")

    def _table8(self) -> pd.DataFrame:
        distances = self.imputed.xs("G²", level="quantity")
        return pd.DataFrame(
            {
                "published": distances["published"].map("{:.5f}".format),
                "here": _with_range(distances, 2),
                "least of the three (%)": self.winners.round(),
            }
        )


def _with_range(summaries: pd.DataFrame, decimals: int) -> pd.Series:
    mean, low, high = (
        summaries[name].map(f"{{:.{decimals}f}}".format) for name in ("mean", "low", "high")
    )
    return mean + " (" + low + "–" + high + ")"
