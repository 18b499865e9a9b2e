"""What every descriptive does: estimate within each group of each imputation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats
from pyimpute._support.errors import InputError, col, cols, listed, option
from pyimpute._support.kinds import holds_numbers
from pyimpute._support.limits import require_storage
from pyimpute.analysis.completed import Completed, Data, design_title, read_completed
from pyimpute.analysis.pooling.estimates import Estimates
from pyimpute.analysis.subpopulations import Groups, read_groups
from pyimpute.analysis.unasked import where_asked
from pyimpute.data.columns import Column
from pyimpute.survey.design import Design, DesignArrays
from pyimpute.survey.domains import Domains

# From (rows, columns) values to (groups, terms) estimates and their covariance.
Estimator: TypeAlias = Callable[[Floats, Domains], tuple[Floats, Floats]]

# Beyond this many terms only the variances are kept.
_MOST_COVARYING = 1000


@dataclass(frozen=True, eq=False)
class Description:
    """The data, design and groups of one call."""

    data: Completed
    design: Design
    groups: Groups

    def title(self, text: str) -> str:
        return design_title(text, self.design)

    def measured(self, name: Any, keyword: str = "column") -> Column:
        """A column of numbers, or of ordered labels."""
        values = self.data.every_value(keyword, name).dropna()
        held = values.cat.categories if isinstance(values.dtype, pd.CategoricalDtype) else values
        if holds_numbers(held):
            return Column(name, "continuous", "mean")
        if (column := self.data.leveled(keyword, name)).kind != "ordinal":
            raise InputError(
                f"Column {col(name)} holds unordered labels, which have no mean, quantile or "
                "correlation. Use shares or crosstab."
            )
        return column

    def own_samples(self, covariance: Floats, domains: Domains) -> Floats:
        """With no design each group is a sample of its own, whose mean has variance s²/n."""
        if self.design:
            return covariance
        factors = (1 - 1 / len(domains.groups)) * domains.sizes / np.maximum(domains.sizes - 1, 1)
        return covariance * factors.repeat(len(covariance) // domains.count)

    def estimate(
        self, columns: Sequence[Column], within: pd.Index | None, estimator: Estimator
    ) -> tuple[Estimates, Floats]:
        """Every imputation's estimates, and the effective number of rows behind each term.

        `within` labels the terms of one group, unless it has just one.
        """
        data, count = self.data, self.groups.count
        width = 1 if within is None else len(within)
        remedy = f"Use fewer levels or {option('by')} columns."
        require_storage(4 * (count * width) ** 2, "the covariances between groups", remedy)
        covary = count * width <= _MOST_COVARYING

        values, spreads, dfs, sizes, unused = [], [], [], [], []
        domains: Domains | None = None
        plain, last = DesignArrays(), np.empty(0)
        encoded = map(data.encoded, columns)
        for codes, sample, *own in zip(
            self.groups.codes(), data.designs(self.design), *encoded, strict=True
        ):
            cells = np.column_stack(own)
            codes[np.isnan(cells).any(axis=1)] = count
            cells[codes == count] = 0
            before, domains = domains, _unless_same(domains, Domains(codes, count, sample or plain))
            # A complete column has the same estimates in every imputation.
            if domains is not before or not np.array_equal(cells, last):
                estimate, covariance = estimator(cells, domains)
            last = cells
            values.append(estimate.ravel())
            spreads.append(covariance if covary else covariance.diagonal().copy())
            dfs.append(domains.df)
            sizes.append(domains.effective_sizes)
            unused.append(codes == count)

        df = np.min(dfs, axis=0)
        if not df.any():
            raise InputError(
                f"No group of column {cols([each.name for each in columns])} has the two sampled "
                f"rows or clusters that a variance needs. Check the gaps, {option('by')} and the "
                "design."
            )
        notes = [*data.notes(self.design), *self._left_out(columns, unused)]
        if (thin := (df == 0) & (np.max(sizes, axis=0) > 0)).any():
            labels = self.groups.labels()[thin]
            notes.append(f"Left out, with under two rows or clusters: group {listed(labels)}.")
        kept = np.repeat(df > 0, width)
        stacked = np.array(spreads)[:, kept]
        covariances = stacked[:, :, kept] if covary else None
        variances = stacked if covariances is None else covariances.diagonal(axis1=1, axis2=2)
        df, size = (np.repeat(each, width)[kept] for each in (df, np.mean(sizes, axis=0)))
        terms, found = self.groups.labels(within)[kept], np.array(values)[:, kept]
        return Estimates(terms, found, variances, covariances, df, scale=None, notes=notes), size

    def _left_out(self, columns: Sequence[Column], unused: list[Bools]) -> list[str]:
        names = [column.name for column in (*columns, *self.groups.factors)]
        asked, notes = where_asked(self.groups.source, names, unused)
        if gaps := max(int((a & b).sum()) for a, b in zip(asked.insides(), unused, strict=True)):
            notes.append(f"Rows that still have a gap are left out: {gaps:,}.")
        return notes


def describe(
    imps: Data, subset: Any, by: Any, survey: bool, design: Design | None, **parts: Any
) -> Description:
    data = read_completed(imps, subset)
    return Description(data, data.design(survey, design, **parts), read_groups(data, by))


def _unless_same(last: Domains | None, new: Domains) -> Domains:
    """Groups that no imputation changes have their df worked out once."""
    same = last and last.design is new.design and np.array_equal(last.groups, new.groups)
    return last if last and same else new
