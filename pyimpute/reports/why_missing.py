"""Why values are missing, as far as the data say: a file's own codes, and who has gaps."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from pyimpute._support.arrays import Bools, Floats
from pyimpute.data.columns import Column
from pyimpute.data.table import encode_column
from pyimpute.data.unasked import Coded, coded_cells
from pyimpute.imputation.result import Imputations
from pyimpute.reports.missing import cells_of, incomplete_rows, inside
from pyimpute.reports.missing_tables import describable
from pyimpute.reports.wording import Labels, number, series

# The usual threshold for an imbalance that matters.
_NOTABLE = 0.1
_MOST = 5


def recorded_reasons(imps: Imputations, names: Sequence[Hashable]) -> Iterator[str]:
    coded, counts = coded_cells(imps.data), Counter[str | None]()
    for name in names:
        missing = cells_of(imps, name).missing
        own = coded.get(name) or Coded([], np.full(len(missing), -1))
        counts.update(own.spread([code.label for code in own.codes])[missing])
    unexplained = counts.pop(None, 0)
    if counts:
        most = counts.most_common(_MOST)
        parts = [f"“{reason}” for {count:,}" for reason, count in most]
        if others := counts.total() - sum(count for _, count in most):
            parts.append(f"other reasons for {others:,}")
        parts += [f"none for {unexplained:,}"] * bool(unexplained)
        yield f"The reason recorded for a missing value was {series(parts)}."


def differences(imps: Imputations, names: Sequence[Hashable], label: Labels) -> Iterator[str]:
    """Between complete and incomplete rows, in the observed values of the model's variables."""
    incomplete = incomplete_rows(imps, names)
    groups = incomplete, inside(imps) & ~incomplete
    compared = [name for name in imps.data if name in names or name in imps.modelled]
    found = {
        column.name: size
        for column in describable(imps, compared)
        if (size := _difference(encode_column(imps.data[column.name], column), column, groups)) >= 0
    }
    if not found:
        return
    notable = sorted((name for name in found if found[name] > _NOTABLE), key=lambda n: -found[n])
    if not notable:
        yield (
            "Incomplete rows were like complete ones in their observed values (standardised "
            f"differences of {_NOTABLE} or less)."
        )
        return
    sizes = series(f"{label(name)} ({number(found[name], 2)})" for name in notable[:_MOST])
    yield f"By standardised difference, incomplete rows were least like complete ones in {sizes}."


def _difference(values: Floats, column: Column, groups: Sequence[Bools]) -> float:
    """For categories, that of the level which differs most. NaN if it is not known."""
    samples = [values[rows & ~np.isnan(values)][:, None] for rows in groups]
    if min(map(len, samples)) < 2:
        return np.nan
    if column.categorical:
        samples = [each == np.arange(len(column.levels)) for each in samples]
    first, second = samples
    spread = np.sqrt((first.var(axis=0) + second.var(axis=0)) / 2)
    apart = np.abs(first.mean(axis=0) - second.mean(axis=0))
    return float(np.max(apart[spread > 0] / spread[spread > 0])) if spread.any() else np.nan
