"""The general location model and its data as arrays: what both engines are given.

Cells are numbered with the last categorical column fastest. Measurements are standardised.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.collinearity import unexplained
from pyimpute._support.errors import FitError, InputError, option
from pyimpute._support.limits import MAX_COLUMNS
from pyimpute.cat.model import CellModel, Margins
from pyimpute.mix.kernels.theta import Theta

# Every cell holds a mean for each measurement, and each step of a chain visits them all.
MOST_CELLS = 2**20
# Under a ridge, the prior of each effect on the means is worth this many rows.
EFFECT_ROWS = 0.1


@dataclass(frozen=True, eq=False)
class Sample:
    """`codes` is (rows, categorical columns), -1 for a gap; `y` is (rows, measurements), or NaN.

    `summaries` is where an engine keeps what it makes of them, for a table's levels.
    """

    codes: Ints
    y: Floats
    summaries: dict[tuple[int, ...], Any] = field(default_factory=dict, init=False)

    @property
    def incomplete(self) -> Bools:
        return (self.codes < 0).any(axis=1) | np.isnan(self.y).any(axis=1)

    def rows(self, chosen: Bools) -> "Sample":
        """In Fortran order, where a test of every column is quickest."""
        if chosen.all():
            return self
        places = chosen.nonzero()[0]
        return Sample(self.codes.T.take(places, axis=1).T, self.y.T.take(places, axis=1).T)

    def answered(self) -> "Sample":
        """Without blank rows, which say nothing and only slow convergence."""
        return self.rows((self.codes >= 0).any(axis=1) | ~np.isnan(self.y).all(axis=1))


def zeroed(values: Floats) -> Floats:
    """A copy of (columns, rows) with 0 in the gaps, made with no branch to mispredict."""
    copy = np.fmax(values, 0)
    for part, given in zip(copy, values, strict=True):
        part += np.fmin(given, 0)
    return copy


@dataclass(frozen=True, eq=False)
class MixModel:
    """
    Attributes:
        cells: The log-linear model and Dirichlet prior of the cells.
        design: (cells, effects), whose columns span the means; None leaves each cell its own.
        ridge: 0 for the flat prior. Otherwise the covariance is inverse Wishart, with the identity
            as its mean and this many rows' weight, and the effects are normal about 0.
    """

    cells: CellModel
    design: sparse.csr_array | None = None
    ridge: float = 0.0

    def neutral(self, measurements: int) -> Theta:
        uniform = self.cells.uniform().ravel()
        return Theta(uniform, np.zeros((len(uniform), measurements)), np.eye(measurements))


@dataclass(frozen=True, eq=False)
class Chains:
    """Each chain's completed copy of the incomplete rows, and its path.

    `cells` is (m, rows) and `y` (m, rows, measurements). `traces` is (m, steps, quantities): each
    measurement's mean, then each one's SD within cells, then each category's first share.
    """

    cells: Ints
    y: Floats
    traces: Floats


class SparseCellsError(FitError):
    """The completed data leave some cell's mean undetermined."""

    def __init__(self, message: str | None = None) -> None:
        super().__init__(
            message
            or "Some cells have no rows, so their means are undetermined. Restrict the means with "
            f"{option('means')}, merge levels, or list cells in {option('structural_zeros')}."
        )


def require_cells(levels: Sequence[int]) -> None:
    if (cells := math.prod(levels)) > MOST_CELLS:
        raise InputError(
            f"The categorical columns make a table of {cells:,} cells, past the limit of "
            f"{MOST_CELLS:,}. Use {option('method', 'chained')}, which builds no table, or take "
            f"fewer columns, or list ordered ones in {option('continuous')}."
        )


def effects_of(terms: Margins) -> list[tuple[int, ...]]:
    """The terms and all that they contain, from the intercept up."""
    within = (itertools.combinations(t, size) for t in terms for size in range(len(t) + 1))
    return sorted({(), *itertools.chain(*within)}, key=lambda term: (len(term), term))


def design_of(terms: Margins, cells: CellModel) -> sparse.csr_array:
    """Dummies for the terms, without those that structural zeros make redundant."""
    effects, levels = effects_of(terms), cells.levels
    widths = [math.prod(levels[k] - 1 for k in effect) for effect in effects]
    if sum(widths) > MAX_COLUMNS:
        raise InputError(
            f"{option('means')} makes {sum(widths):,} effects, past the limit of {MAX_COLUMNS:,}. "
            "Name fewer or smaller terms."
        )
    codes, rows, columns = np.indices(levels, sparse=True), [], []
    for effect, first in zip(effects, np.cumsum(widths) - widths, strict=True):
        place, held = np.zeros(levels, dtype=np.int64), cells.free[0]
        for k in effect:
            place, held = place * (levels[k] - 1) + codes[k] - 1, held & (codes[k] > 0)
        rows.append(np.flatnonzero(held))
        columns.append(first + place[held])
    owners, size = np.concatenate(rows), math.prod(levels)
    places = np.concatenate(columns)[owners.argsort(kind="stable")]
    starts = np.bincount(owners + 1, minlength=size + 1).cumsum()
    design = sparse.csr_array((np.ones(len(places)), places, starts), shape=(size, sum(widths)))
    return design if cells.free.all() else independent_columns(design)


def independent_columns(design: sparse.csr_array) -> sparse.csr_array:
    return design[:, np.flatnonzero(unexplained((design.T @ design).toarray(), 1e-10))]
