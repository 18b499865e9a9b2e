"""The multinomial model and its data as arrays: what both engines are given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import InputError, option
from pyimpute._support.limits import MAX_TABLE_CELLS

Margins = tuple[tuple[int, ...], ...]


@dataclass(frozen=True, eq=False)
class CellModel:
    """A table's first axis runs over `patterns`, and it has one more axis for each later column.

    Attributes:
        levels: How many each column has.
        prior: The Dirichlet parameter of each cell; NaN marks a structural zero.
        margins: The columns in each term of a log-linear model; None if it is saturated.
        patterns: (patterns, k): the values of the first k columns, which have no gaps and only
            condition the rest. Other values of them get no cells. By default k is 0.
    """

    levels: tuple[int, ...]
    prior: Floats
    margins: Margins | None = None
    patterns: Ints = field(default_factory=lambda: np.empty((1, 0), dtype=np.int64))

    @property
    def free(self) -> Bools:
        return ~np.isnan(self.prior)

    def uniform(self) -> Floats:
        free = self.free
        return free / np.count_nonzero(free)


@dataclass(frozen=True, eq=False)
class Counts:
    """Complete rows as a table, and incomplete rows in groups that show the same levels.

    Attributes:
        complete: The count in each cell.
        codes: (groups, axes), with -1 for a gap. Groups that lack the same axes are adjacent.
        counts: The size of each group.
        rows: Where the incomplete rows were, one group after another.
    """

    complete: Floats
    codes: Ints
    counts: Ints
    rows: Ints

    @property
    def total(self) -> float:
        return float(self.complete.sum() + self.counts.sum())


@dataclass(frozen=True, eq=False)
class Mode:
    """Where EM stopped. `rate` is the size of its last step over the size of the one before."""

    probabilities: Floats
    loglik: float
    iterations: int
    converged: bool
    rate: float


def require_cells(shape: Sequence[int]) -> None:
    """Refuse a table that is too large to hold."""
    if (cells := math.prod(shape)) > MAX_TABLE_CELLS:
        raise InputError(
            f"These columns make a table of {cells:,} cells, past the limit of "
            f"{MAX_TABLE_CELLS:,}. Use {option('method', 'chained')}, which builds no table, or "
            "take fewer columns or levels."
        )


def level_codes(values: Floats | Ints) -> Ints:
    """(rows, axes) for a table that conditions on nothing; a gap is -1."""
    codes = np.zeros((len(values), values.shape[1] + 1), dtype=np.int64, order="F")
    codes[:, 1:] = np.fmax(values, -1)
    return codes


def distinct_rows(codes: Ints) -> tuple[Ints, Ints]:
    """The distinct rows of complete codes in rising order, and each row's place among them."""
    places = np.zeros(len(codes), dtype=np.int64)
    # Ranking after each column keeps the keys small, however many columns there are.
    for levels in codes.T:
        keys = places * (levels.max() + 1) + levels
        places = (np.bincount(keys) > 0).cumsum()[keys] - 1
    examples = np.empty(places.max() + 1, dtype=np.int64)
    examples[places] = np.arange(len(codes))
    return codes[examples], places


def tabulate(codes: Ints, shape: tuple[int, ...], weights: Ints | None = None) -> Counts:
    """Count rows of `codes`, each `weights` times."""
    cells = math.prod(shape)
    # A row's key is its cell with gaps at level 0, under one bit for each axis that it lacks.
    keys, stride, bit = np.zeros(len(codes), dtype=np.int64), cells, cells
    for levels, size in zip(codes.T, shape, strict=True):
        stride //= size
        if size > 1:
            keys += np.where(levels < 0, bit, levels * stride)
            bit *= 2
    whole = keys < cells
    complete = np.bincount(keys[whole], None if weights is None else weights[whole], cells)
    rows = np.flatnonzero(~whole if weights is None else ~whole & (weights > 0))
    rows = rows[np.argsort(keys[rows], kind="stable")]
    starts = np.flatnonzero(np.diff(keys[rows], prepend=-1))
    sizes = np.ones_like(rows) if weights is None else weights[rows]
    return Counts(
        complete=complete.astype(float).reshape(shape),
        codes=np.where(np.array(shape) > 1, codes[rows[starts]], 0),
        counts=np.add.reduceat(sizes, starts),
        rows=rows,
    )


def impossible_row(counts: Counts, allowed: Bools) -> Ints | None:
    """The codes of a row that fits no allowed cell, if there is one."""
    if allowed.all():
        return None
    if (clashes := np.argwhere((counts.complete > 0) & ~allowed)).size:
        return clashes[0]
    for gaps in np.unique(counts.codes < 0, axis=0):
        codes = counts.codes[((counts.codes < 0) == gaps).all(axis=1)]
        fits = allowed.any(axis=tuple(gaps.nonzero()[0]), keepdims=True)[tuple(codes.T)]
        if not fits.all():
            return codes[fits.argmin()]
    return None


def margin_totals(table: Floats | Bools, margin: Sequence[int]) -> Floats:
    """Sum a table with an axis for each column over the columns outside `margin`."""
    return table.sum(axis=tuple(set(range(table.ndim)) - set(margin)), dtype=float, keepdims=True)
