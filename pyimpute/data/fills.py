"""One column's imputed cells, and putting them back in its own dtype."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from pyimpute._support.arrays import Floats, Ints
from pyimpute.data.codes import whole_codes
from pyimpute.data.columns import Column
from pyimpute.data.table import as_factors, encode_column, factor_dtype


@dataclass(frozen=True, eq=False)
class Fill:
    """`draws` is (m, rows): numbers, or codes into `levels` where the column has levels.

    A cell that stays blank in some imputations is NaN there, or has the code -1.
    """

    rows: Ints
    draws: NDArray
    levels: ExtensionArray | None = None

    def values(self, imputations: int | slice) -> ExtensionArray | NDArray:
        """The imputed values, one imputation after another."""
        draws = self.draws[imputations].ravel()
        return draws if self.levels is None else self.levels.take(draws, allow_fill=True)

    def encoded(self, column: Column) -> Floats:
        """(m, rows): the values as numbers, or as codes of that column's levels."""
        return encode_column(pd.Series(self.values(slice(None))), column).reshape(self.draws.shape)


def filled(data: pd.DataFrame, fills: Mapping[Hashable, Fill], imputation: int) -> pd.DataFrame:
    """A new frame, with one imputation's cells in the columns that have a fill."""
    names = enumerate(data.columns.tolist())
    own = [(position, name, fills[name]) for position, name in names if name in fills]
    # Replacing columns one by one costs more than copying a block that is mostly theirs.
    if 2 * len(own) > data.shape[1] and _is_one_block(data, [fill for _, _, fill in own]):
        cells = np.array(data.to_numpy(), order="F")
        for position, _, fill in own:
            cells[:, position][fill.rows] = fill.draws[imputation]
        frame = pd.DataFrame(cells, data.index.view(), data.columns.view(), copy=False)
        frame.attrs = copy.deepcopy(data.attrs)
        return frame
    frame = data.copy(deep=False)
    for position, name, fill in own:
        column = data[name]
        # pandas' wrapper of a plain array costs more than the copy.
        plain = column.dtype == np.float64 and fill.levels is None
        completed: Any = column.to_numpy(copy=True) if plain else column.array.copy()
        completed[fill.rows] = fill.values(imputation)
        if not plain:
            completed = pd.Series(completed, frame.index, completed.dtype, copy=False)
        frame.isetitem(position, completed)
    return frame


def _is_one_block(data: pd.DataFrame, fills: Sequence[Fill]) -> bool:
    numbers = type(data) is pd.DataFrame and all(fill.levels is None for fill in fills)
    return numbers and set(data.dtypes.values) == {np.dtype(float)}


def with_factors(
    data: pd.DataFrame, fills: Mapping[Hashable, Fill], columns: Sequence[Column]
) -> tuple[pd.DataFrame, dict[Hashable, Fill]]:
    """`as_factors` for the data and their fills, which saves typing every completed frame."""
    typed, fills = as_factors(data, columns), dict(fills)
    for column in columns:
        if (name := column.name) in fills and name in data and factor_dtype(column, data[name]):
            levels = pd.Categorical.from_codes(range(len(column.levels)), dtype=typed[name].dtype)
            fills[name] = Fill(fills[name].rows, whole_codes(fills[name].encoded(column)), levels)
    return typed, fills


def make_fill(series: pd.Series, column: Column, rows: Ints, draws: Floats) -> Fill:
    """Turn a sampler's numbers into values that `series` can hold."""
    if column.categorical:
        return Fill(rows, np.fmax(draws, -1).astype(np.int16), _as_dtype(column.levels, series))
    if isinstance(series.dtype, pd.CategoricalDtype):
        # Modelled as continuous, but only its categories can be stored: take the nearest.
        numbers = series.cat.categories.to_numpy(dtype=float)
        order = numbers.argsort()
        nearest = order[np.searchsorted((numbers[order][1:] + numbers[order][:-1]) / 2, draws)]
        codes = np.where(np.isnan(draws), -1, nearest)
        return Fill(rows, codes, _as_dtype(series.cat.categories, series))
    if (scale := getattr(getattr(series.dtype, "pyarrow_dtype", None), "scale", None)) is not None:
        # Arrow's decimals would round them in the frames alone.
        return Fill(rows, draws.round(scale))
    if series.dtype == object and pd.api.types.infer_dtype(series) == "decimal":
        # Beside floats they would make a mixed column, which counts as labels.
        cells = pd.Series(draws.ravel()).map(lambda x: Decimal(str(x)), na_action="ignore")
        return fill_of(cells, rows)
    if not isinstance(stored := series.dtype, np.dtype):
        stored = np.dtype(getattr(stored, "numpy_dtype", None) or series.to_numpy()[:0].dtype)
    if stored.kind in "iu" and np.isnan(draws).any():
        return Fill(rows, draws.round())
    if stored.kind in "iu":
        limits = np.iinfo(stored)
        return Fill(rows, draws.round().clip(limits.min, limits.max).astype(stored))
    if stored.kind == "b":
        return Fill(rows, draws > 0.5)
    if isinstance(series.dtype, pd.StringDtype):
        return Fill(rows, draws.astype(str).astype(object))
    return Fill(rows, draws.astype(stored, copy=False))


def split_completed(
    series: pd.Series, completed: Ints, imputed: Ints
) -> tuple[pd.Series, Fill | None]:
    """The observed cells and the fill of a stacked column. `completed` is (m, rows) positions."""
    observed = series.iloc[completed[0]].reset_index(drop=True)
    if not imputed.size:
        return observed, None
    observed = observed.astype("boolean") if observed.dtype == bool else observed
    observed = observed.mask(np.isin(observed.index, imputed))
    cells = series.iloc[completed[:, imputed].ravel()].astype(observed.dtype)
    return observed, fill_of(cells, imputed)


def fill_of(cells: pd.Series, rows: Ints) -> Fill:
    """From the values in those rows, one imputation after another."""
    if cells.dtype.kind == "f":
        return Fill(rows, cells.to_numpy(na_value=np.nan).reshape(-1, len(rows)))
    codes, levels = cells.array.factorize()
    return Fill(rows, codes.reshape(-1, len(rows)), levels)


def varying_rows(series: pd.Series, completed: Ints, reference: Ints) -> Ints:
    """The rows in which some imputation departs from the cells at the `reference` positions."""
    if series.dtype == np.float64:
        cells = series.to_numpy()
        held, gaps = cells[completed], np.isnan(cells)
        differ = (held != cells[reference]) & ~(gaps[completed] & gaps[reference])
        return np.flatnonzero(differ.any(axis=0) & ~gaps[completed].all(axis=0))
    hashable = series.dtype != object or series.map(pd.api.types.is_hashable).all()
    codes = pd.factorize(series if hashable else series.map(repr, na_action="ignore"))[0]
    held = codes[completed]
    return np.flatnonzero((held != codes[reference]).any(axis=0) & (held >= 0).any(axis=0))


def _as_dtype(levels: pd.Index, series: pd.Series) -> ExtensionArray:
    if isinstance(dtype := series.dtype, pd.CategoricalDtype):
        codes = dtype.categories.get_indexer(levels)
        return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
    return levels.astype(dtype).array
