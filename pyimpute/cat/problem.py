"""From a caller's frame or table, and options, to the arrays that an engine takes."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_list_like

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.engine import Engine
from pyimpute._support.errors import InputError, col, option
from pyimpute.cat.engine import CAT
from pyimpute.cat.model import (
    CellModel,
    Counts,
    impossible_row,
    level_codes,
    margin_totals,
    require_cells,
    tabulate,
)
from pyimpute.cat.options import (
    Levels,
    NamedMargins,
    Zeros,
    describe_row,
    name_margins,
    read_cells,
    read_margins,
    read_zeros,
)
from pyimpute.data.columns import Column, as_frame, column_names, decide_columns, row_values
from pyimpute.data.frames import as_pandas, is_frame
from pyimpute.data.table import Table, as_numbers, encode, encode_column

_MOST_ROWS = 2**31 - 1


@dataclass(frozen=True, eq=False)
class CatProblem:
    """A caller's tables gain a first axis of length 1: their model conditions on nothing."""

    levels: Levels
    counts: Counts
    model: CellModel

    @property
    def margins(self) -> list[tuple[Hashable, ...]] | None:
        return name_margins(self.model.margins, list(self.levels))

    def read(self, keyword: str, given: ArrayLike) -> Floats:
        """A caller's table of weights, with none on structural zeros."""
        table = read_cells(keyword, given, self.model.levels)[None]
        if np.isnan(table).any() or not table[self.model.free].any():
            raise InputError(f"{keyword} must hold no NaN, and must not be zero in every cell.")
        return np.where(self.model.free, table, 0.0)

    def read_probabilities(self, given: ArrayLike) -> Floats:
        table = self.read("probabilities", given)
        if abs(table.sum() - 1) > 1e-6:
            raise InputError(
                f"probabilities must sum to 1 over the possible cells, not {table.sum():g}. "
                "Divide them by their sum."
            )
        return table

    def read_start(self, start: ArrayLike, engine: Engine) -> Floats:
        """A caller's start, moved inside the model.

        IPF only multiplies, so a zero, or an association outside the margins, would stay for good.
        """
        table, uniform = self.read(f"{option('start')}", start), self.model.uniform()
        table /= table.sum()
        if not table[self.model.free].all():
            table = (1 - 1e-6) * table + 1e-6 * uniform
        if self.model.margins is None:
            return table
        flat = replace(self.model, prior=self.model.prior * 0 + 1)
        return (
            engine[CAT].em(_complete(table * table.size), flat, uniform, 1e-12, 200).probabilities
        )

    def require_possible(self, allowed: Bools, cause: str) -> None:
        if (codes := impossible_row(self.counts, allowed)) is not None:
            row = describe_row([*self.model.patterns[codes[0]], *codes[1:]], self.levels)
            raise InputError(f"A row has {row}, which {cause}. Correct one or the other.")

    def require_mode(self) -> None:
        if np.nanmin(self.model.prior) < 1 and self._least_total(-1) < 0:
            raise InputError(
                "With a prior below 1, a cell with no complete row makes the posterior density "
                f"unbounded, so it has no mode. Use {option('prior', 1)} for maximum likelihood, "
                "or more."
            )

    def require_proper(self) -> None:
        if np.nanmin(self.model.prior) <= 0 and self._least_total(0) <= 0:
            raise InputError(
                "With a prior of 0, a cell with no complete row makes the posterior improper. Use "
                f"a positive prior, or list impossible cells in {option('structural_zeros')}."
            )

    def _least_total(self, added: float) -> float:
        free = self.model.free[0]
        table = np.where(free, self.counts.complete[0] + self.model.prior[0] + added, 0)
        return min(
            margin_totals(table, margin)[margin_totals(free, margin) > 0].min()
            for margin in self.model.margins or [tuple(range(table.ndim))]
        )


def read_rows(data: Any, counts: Any) -> tuple[pd.DataFrame, Table, Ints | None]:
    """The frame, its columns but the counts as categories, and each row's count."""
    frame = as_frame(data)
    counts = as_pandas(counts, frame.index)
    if isinstance(counts, pd.Series) and counts.equals(frame.get(counts.name)):
        counts = counts.name
    named = [] if is_list_like(counts) else column_names("counts", counts, frame.columns)
    items = frame.drop(columns=named) if named else frame
    if items.empty:
        raise InputError("The data hold only the counts. Add the columns that they count.")
    columns = decide_columns(items)
    if others := [column.name for column in columns if not column.categorical]:
        _refuse_uncounted(items, [column for column in columns if column.name in others])
        columns = decide_columns(items, nominal=others)
    if empty := [column.name for column in columns if not len(column.levels)]:
        raise InputError(
            f"Column {col(empty[0])} has no observed value and no declared level. Drop it."
        )
    require_cells([len(column.levels) for column in columns])
    return frame, encode(items, columns), None if counts is None else _read_counts(frame, counts)


def from_rows(
    data: Any, counts: Any, margins: NamedMargins, prior: ArrayLike, zeros: Zeros
) -> CatProblem:
    _, table, weights = read_rows(data, counts)
    # A row with no answers says nothing, and only slows convergence.
    answered = ~np.isnan(table.values).all(axis=1)
    if not answered.all():
        weights = answered * (1 if weights is None else weights)
    levels, grouped = group_rows(table, weights)
    if not grouped.total:
        raise InputError("The data hold no observed value, so there is nothing to fit.")
    return pose(levels, grouped, margins, prior, zeros)


def from_table(
    table: Any, counts: Any, margins: NamedMargins, prior: ArrayLike, zeros: Zeros, start: Any
) -> tuple[CatProblem, Floats]:
    """A complete table's problem and its start, whose zeros are structural as in R."""
    if is_frame(table):
        levels, grouped = group_rows(*read_rows(table, counts)[1:])
        if len(grouped.counts):
            raise InputError("IPF needs complete data, and these have gaps. Use cat.em or cat.da.")
    else:
        cells = read_cells("The table", table, np.shape(table))
        if counts is not None or not cells.ndim or not cells.sum() > 0:
            raise InputError(
                f"The table must be a frame, or an array of counts (with no {option('counts')}) "
                "that holds no NaN and is not all zero."
            )
        require_cells(cells.shape)
        levels = {axis: pd.RangeIndex(size) for axis, size in enumerate(cells.shape)}
        grouped = _complete(cells[None])
    problem = pose(levels, grouped, margins, prior, zeros)
    if start is None:
        return problem, problem.model.uniform()
    weights = problem.read(f"{option('start')}", start)
    problem.require_possible(weights > 0, f"{option('start')} gives no weight")
    model = replace(problem.model, prior=np.where(weights > 0, problem.model.prior, np.nan))
    return replace(problem, model=model), weights / weights.sum()


def group_rows(table: Table, weights: Ints | None) -> tuple[Levels, Counts]:
    levels = {column.name: column.levels for column in table.columns}
    return levels, tabulate(level_codes(table.values), (1, *map(len, levels.values())), weights)


def pose(
    levels: Levels,
    counts: Counts,
    margins: NamedMargins = None,
    prior: ArrayLike = 1.0,
    zeros: Zeros = None,
) -> CatProblem:
    shape = counts.complete.shape[1:]
    cells = read_cells(f"{option('prior')}", prior, shape)
    if zeros is not None:
        cells[read_zeros(zeros, levels)] = np.nan
    problem = CatProblem(
        levels, counts, CellModel(shape, cells[None], read_margins(margins, list(levels)))
    )
    problem.require_possible(problem.model.free, "is a structural zero")
    return problem


def _complete(table: Floats) -> Counts:
    none = np.empty(0, dtype=np.int64)
    return Counts(table, none.reshape(0, table.ndim), none, none)


def _refuse_uncounted(frame: pd.DataFrame, columns: list[Column]) -> None:
    """Whole numbers may be codes, however many there are; measurements and free text may not."""
    for column in columns:
        if column.kind == "ignored" or (encode_column(frame[column.name], column) % 1 > 0).any():
            raise InputError(
                f"Column {col(column.name)} is not categorical ({column.reason}). Drop it, cut it "
                "into levels with pandas.cut, or convert it with .astype('category')."
            )


def _read_counts(frame: pd.DataFrame, counts: Any) -> Ints:
    series = row_values(frame, "counts", counts)
    values = as_numbers(series)
    if (wrong := ~(values >= 0) | (values % 1 > 0)).any():
        raise InputError(
            f"{option('counts')} must be whole numbers that are not negative; row "
            f"{frame.index[wrong.argmax()]} has {values[wrong.argmax()]:g}. Sampling weights "
            f"belong in impute's {option('weights')}."
        )
    if not 0 < values.sum() <= _MOST_ROWS:
        raise InputError(
            f"{option('counts')} must sum to between 1 and {_MOST_ROWS:,}, not {values.sum():g}."
        )
    return values.astype(np.int64)
