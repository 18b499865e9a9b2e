"""Typed columns as one array: what every model reads."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import InputError, col, option
from pyimpute._support.kinds import NUMBERS
from pyimpute._support.limits import MAX_COLUMNS
from pyimpute._support.spelling import spelled_as
from pyimpute.data.codes import categorical
from pyimpute.data.columns import Column, Names, column_names


@dataclass(frozen=True, eq=False)
class Table:
    """`values` is (rows, columns) in Fortran order: numbers, or level codes from 0; NaN is a gap.

    Gaps are numbered down each column in turn, and every sampler returns its draws in that order.
    `wanted`, if given, marks the gaps: they then need not be all the NaN, nor only those.
    """

    columns: tuple[Column, ...]
    values: Floats
    wanted: Bools | None = None

    @property
    def names(self) -> list[Hashable]:
        return [column.name for column in self.columns]

    @cached_property
    def gap_rows(self) -> list[Ints]:
        """For each column, the rows that lack it."""
        gaps = map(np.isnan, self.values.T) if self.wanted is None else self.wanted.T
        return [column.nonzero()[0] for column in gaps]

    @cached_property
    def gap_slices(self) -> list[slice]:
        """For each column, its gaps' place among all the gaps."""
        ends = accumulate(map(len, self.gap_rows))
        return [slice(end - len(rows), end) for rows, end in zip(self.gap_rows, ends, strict=True)]

    @cached_property
    def extremes(self) -> tuple[list[float], list[float]]:
        """Each column's lowest value, and each one's highest; NaN where it has none."""
        return np.fmin.reduce(self.values).tolist(), np.fmax.reduce(self.values).tolist()

    @property
    def gap_count(self) -> int:
        return sum(map(len, self.gap_rows))

    def positions(self, keyword: str, names: Names) -> list[int]:
        """Where an option's columns are; a name that is not modelled is refused."""
        known = self.names
        return [known.index(name) for name in column_names(keyword, names, known)]

    def select(self, positions: Sequence[int]) -> "Table":
        if list(positions) == list(range(len(self.columns))):
            return self
        columns = tuple(self.columns[position] for position in positions)
        wanted = None if self.wanted is None else self.wanted[:, positions]
        return Table(columns, np.asfortranarray(self.values[:, positions]), wanted)


def encode(frame: pd.DataFrame, columns: Iterable[Column], dtypes: Sequence[Any] = ()) -> Table:
    """The columns that are not ignored, as numbers. `dtypes` are the frame's, if at hand."""
    modelled = tuple(column for column in columns if column.kind != "ignored")
    if len(modelled) > MAX_COLUMNS:
        raise InputError(
            f"The data have {len(modelled):,} columns to model, past the limit of {MAX_COLUMNS:,}. "
            f"List some in {option('ignore')}, or impute them in blocks."
        )
    values = np.empty((len(frame), len(modelled)), order="F")
    # Taking columns from pandas one by one costs more than a small model's whole fit.
    if plain := _all_doubles(frame, modelled, dtypes):
        values[:] = frame.to_numpy()
    if not plain or np.isinf(values).any():
        for position, column in enumerate(modelled):
            values[:, position] = encode_column(frame[column.name], column)
    # R's NA is a signalling NaN, which NumPy's nanmin does not skip; arithmetic quiets it.
    with np.errstate(invalid="ignore"):
        values += 0.0
    return Table(modelled, values)


def encode_column(series: pd.Series, column: Column) -> Floats:
    """Numbers or level codes. A gap, or a value that is not among the levels, gives NaN."""
    if not column.categorical:
        return as_numbers(series)
    if column.levels.dtype.kind == "f":
        as_numbers(series)
    if not isinstance(series.dtype, pd.CategoricalDtype):
        return _codes(series, column)
    places = np.arange(len(categories := series.dtype.categories) + 1.0)
    if categories is not column.levels:
        places[:-1] = _codes(categories, column)
    places[-1] = np.nan
    return places.take(series.array.codes)


def as_categorical(series: pd.Series, column: Column) -> pd.Series:
    """The column with its levels, and their order if it is ordinal, in its dtype."""
    levels = column.levels
    codes = levels.get_indexer(series)
    if levels.dtype.kind == "f" and not (levels % 1).any():
        levels = levels.astype(np.int64)
    values = categorical(codes, levels, ordered=column.kind == "ordinal")
    return pd.Series(values, series.index, name=series.name)


def as_factors(frame: pd.DataFrame, columns: Iterable[Column]) -> pd.DataFrame:
    """With codes that were declared nominal, and levels in a given order, as categoricals."""
    frame = frame.copy(deep=False)
    for column in columns:
        if column.name in frame and (dtype := factor_dtype(column, frame[column.name])):
            codes = encode_column(frame[column.name], column)
            frame[column.name] = categorical(codes, dtype.categories, ordered=bool(dtype.ordered))
    return frame


def factor_dtype(column: Column, series: pd.Series) -> pd.CategoricalDtype | None:
    """None where the column's own dtype says all that its type does."""
    if not column.categorical or series.dtype.kind == "b":
        return None
    numbers = series.dtype.name != "category" and column.levels.inferred_type in NUMBERS
    if column.kind == "ordinal" and numbers and column.levels.is_monotonic_increasing:
        return None
    dtype = pd.CategoricalDtype(column.levels, ordered=column.kind == "ordinal")
    return None if series.dtype == dtype and column.levels.equals(series.cat.categories) else dtype


def _codes(values: pd.Series | pd.Index, column: Column) -> Floats:
    codes = column.levels.get_indexer(values)
    if column.levels.inferred_type == "string" and (other := (codes < 0) & pd.notna(values)).any():
        codes[other] = column.levels.get_indexer(spelled_as(values[other], column.levels))
    return np.where(codes < 0, np.nan, codes)


def _all_doubles(frame: pd.DataFrame, columns: Sequence[Column], dtypes: Sequence[Any]) -> bool:
    """Whether the frame is just these columns, as continuous and in double precision."""
    continuous = [column.name for column in columns if column.kind == "continuous"]
    return (
        len(columns) == len(continuous)
        and continuous == frame.columns.tolist()
        and set(dtypes or frame.dtypes.values) == {np.dtype(float)}
    )


def as_numbers(series: pd.Series) -> Floats:
    """Finite numbers, with NaN for a gap."""
    remedy = f"Correct it, or list the column in {option('nominal')} or {option('ignore')}."
    if series.dtype.kind in "mMc":
        raise InputError(f"Column {col(series.name)} holds {series.dtype}, not numbers. {remedy}")
    try:
        numbers = series.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"Column {col(series.name)} is not numeric ({error}). {remedy}") from error
    if (infinite := np.isinf(numbers)).any():
        raise InputError(
            f"Column {col(series.name)} is infinite in row {series.index[infinite.argmax()]}. "
            "Replace that with a number, or with a gap if it is unknown."
        )
    return numbers
