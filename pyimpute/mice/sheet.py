"""The data as predictors: R's contrasts for each column, kept up to date as a chain runs."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import FitError, col, option
from pyimpute._support.limits import require_storage
from pyimpute.data.codes import categorical
from pyimpute.data.columns import Column
from pyimpute.data.table import Table
from pyimpute.mice import kernels

_SUFFIXES = (".L", ".Q", ".C")


class Sheet:
    """One chain's data. `copy` gives another chain its own.

    Attributes:
        values: (rows, columns), with the latest draws in the cells that were not observed.
        blanks: For each column, how many cells have no value.
        features: (rows, features): the constant, then each column's contrasts and its codes.
        products: The cross-products of the features about `centre`, over all rows.
        cells, summaries: The latest draws, and each column's mean and variance of them.
    """

    def __init__(self, table: Table) -> None:
        self.table, self.values = table, table.values.copy(order="F")
        missing = np.isnan(table.values)
        self.blanks = missing.sum(axis=0).tolist()
        self._codings = [_coding(column) for column in table.columns]
        self._firsts = np.cumsum([1, *(each.shape[1] for each in self._codings)]).tolist()
        size = self._firsts[-1]
        require_storage(
            size * max(size, len(missing)),
            "the predictors",
            f"Merge levels, or list columns in {option('ignore')}.",
        )
        self.features, self.centre = np.ones((len(missing), size)), np.zeros(size)
        for j, coding in enumerate(self._codings):
            place = slice(*self._firsts[j : j + 2])
            known = np.where(missing[:, j], 0, self.values[:, j])
            coded = coding[known.astype(np.intp)] if len(coding) else known[:, None]
            self.centre[place] = ~missing[:, j] @ coded / max(len(known) - self.blanks[j], 1)
            coded[missing[:, j]] = self.centre[place]
            self.features[:, place] = coded
        centred = self.features - self.centre
        self.products = centred.T @ centred
        # An observed cell may be imputed too, but the other columns' models still see its value.
        self._unobserved = [missing[rows, j] for j, rows in enumerate(table.gap_rows)]
        self._only_gaps = [bool(flags.all()) for flags in self._unobserved]
        self._levels = [len(column.levels) for column in table.columns]
        self._never = [n - int(f.sum()) for n, f in zip(self.blanks, self._unobserved, strict=True)]
        self.cells = np.full(table.gap_count, np.nan)
        self.summaries = np.full((len(table.columns), 2), np.nan)

    def copy(self) -> "Sheet":
        other = copy.copy(self)
        other.values = self.values.copy(order="F")
        for name in ("blanks", "features", "products", "cells", "summaries"):
            setattr(other, name, getattr(self, name).copy())
        return other

    def contrasts(self, column: int) -> range:
        """The features by which a column predicts."""
        first, levels = self._firsts[column], self._levels[column]
        return range(first, first + (max(levels - 1, 0) if len(self._codings[column]) else 1))

    def score(self, column: int) -> int:
        """The feature that holds a column's numbers or codes."""
        return int(self._firsts[column + 1] - 1)

    def labels(self, column: int) -> list[str]:
        """R's names for those features."""
        own = self.table.columns[column]
        if own.kind == "ordinal":
            degrees = range(1, len(own.levels))
            return [f"{own.name}{_SUFFIXES[d - 1] if d <= 3 else f'^{d}'}" for d in degrees]
        return [f"{own.name}{level}" for level in (own.levels[1:] if own.categorical else [""])]

    def put(self, column: int, draws: Floats) -> None:
        """Take a value, or NaN, for each of a column's cells to impute."""
        table = self.table
        rows = table.gap_rows[column]
        blank = -1
        if draws.shape == rows.shape:
            blank = kernels.summarise(draws, self._levels[column], self.summaries[column])
        if blank < 0:
            raise FitError(
                f"Column {col(table.names[column])} was given values that it cannot hold: it needs "
                f"one {'level' if self._levels[column] else 'finite number'} for each cell. Check "
                f"its entries in {option('models')} and {option('post')}."
            )
        self.cells[table.gap_slices[column]] = draws
        if not self._only_gaps[column]:
            rows, draws = rows[self._unobserved[column]], draws[self._unobserved[column]]
            blank = int(np.isnan(draws).sum())
        self.blanks[column] = self._never[column] + blank
        self.values[:, column][rows] = draws
        first, coding = self._firsts[column], self._codings[column]
        kernels.store(self.features, self.centre, self.products, first, coding, rows, draws)

    def operands(self, columns: Iterable[int], rows: Ints | slice) -> dict[int, Any]:
        """Those columns' current values, as an expression reads them."""
        return {j: as_operand(self.table.columns[j], self.values[:, j][rows]) for j in columns}


def is_logical(column: Column) -> bool:
    return column.levels.inferred_type == "boolean"


def as_operand(column: Column, values: Floats) -> Any:
    if not column.categorical:
        return values
    if is_logical(column):
        truths = np.append(column.levels.to_numpy(dtype=float), np.nan)
        values = truths[np.nan_to_num(values, nan=-1).astype(np.intp)]
        return values if np.isnan(values).any() else values == 1
    return categorical(values, column.levels, ordered=column.kind == "ordinal")


def _coding(column: Column) -> Floats:
    """(levels, features): R's default contrasts, and last the code itself. No row for numbers."""
    if not (levels := len(column.levels)):
        return np.empty((0, 1))
    if column.kind == "nominal" and levels == 2:
        return np.array([[0.0], [1.0]])
    codes = np.arange(levels, dtype=float)
    if column.kind == "nominal":
        return np.column_stack([np.eye(levels)[:, 1:], codes])
    # Legendre's basis spans the same polynomials as powers, and stays well conditioned.
    basis, scale = np.linalg.qr(
        np.polynomial.legendre.legvander(np.linspace(-1, 1, levels), levels - 1)
    )
    return np.column_stack([(basis * np.sign(np.diag(scale)))[:, 1:], codes]).copy(order="C")
