"""The arrays that an engine fits: distinct rows, on columns that are scaled and independent."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal

import numpy as np

from pyimpute.arrays import Floats, Ints

Link = Literal["logistic", "probit", "loglog", "cloglog", "cauchit"]

MOST_ITERATIONS = 200

# A column is collinear when earlier ones leave less than this share of its variance.
_COLLINEAR = 1e-11

_QUANTILES: dict[Link, Callable[[Floats], Floats]] = {
    "logistic": lambda share: np.log(share / (1 - share)),
    "probit": np.vectorize(NormalDist().inv_cdf),
    "loglog": lambda share: -np.log(-np.log(share)),
    "cloglog": lambda share: np.log(-np.log1p(-share)),
    "cauchit": lambda share: np.tan(np.pi * (share - 0.5)),
}


@dataclass(frozen=True, eq=False)
class Problem:
    """`x` is (rows, slopes) in Fortran order; `y` holds every code from 0; weights are positive."""

    x: Floats
    y: Ints
    weights: Floats
    offset: Floats
    link: Link

    @property
    def slopes(self) -> int:
        return self.x.shape[1]

    def select(self, rows: Ints) -> "Problem":
        x = np.asfortranarray(self.x[rows])
        return Problem(x, self.y[rows], self.weights[rows], self.offset[rows], self.link)

    def start(self) -> Floats:
        """Slopes that cancel the offset as far as they can, and thresholds that fit the margin."""
        shares = np.bincount(self.y, self.weights).cumsum()
        thresholds = _QUANTILES[self.link]((shares[:-1] / shares[-1]).clip(1e-15, 1 - 1e-15))
        if not self.offset.any():
            return np.concatenate([np.zeros(self.slopes), thresholds])
        terms = np.column_stack([self.x, np.ones(len(self.y))])
        explained = np.linalg.solve(terms.T @ terms, terms.T @ self.offset)
        return np.concatenate([-explained[:-1], thresholds + explained[-1]])


@dataclass(frozen=True, eq=False)
class Estimate:
    """Slopes, then thresholds. The covariance is NaN where the information is singular."""

    params: Floats
    covariance: Floats
    loglik: float
    converged: bool

    @classmethod
    def failed(cls, start: Floats) -> "Estimate":
        return cls(start, np.full((len(start), len(start)), np.nan), -np.inf, converged=False)


@dataclass(frozen=True, eq=False)
class Scaling:
    """The columns that were kept, and what was taken from each and divided into it."""

    kept: Ints
    centres: Floats
    scales: Floats

    def apply(self, matrix: Floats) -> Floats:
        return (matrix[:, self.kept] - self.centres) / self.scales

    def to_original(self, size: int) -> Floats:
        """The (size, size) matrix that takes parameters back to the data's own units."""
        slopes = len(self.kept)
        change = np.eye(size)
        change[:slopes, :slopes] /= self.scales
        change[slopes:, :slopes] = self.centres / self.scales
        return change

    def to_scaled(self, params: Floats) -> Floats:
        slopes, thresholds = np.split(params, [len(self.kept)])
        return np.concatenate([slopes * self.scales, thresholds - slopes @ self.centres])


def standardise(matrix: Floats) -> tuple[Floats, Scaling]:
    """Scale `matrix` in place, and leave out each column that earlier ones and a constant explain.

    A column that is mostly zeros is not centred, so that dummy-coded rows stay sparse.
    """
    rows = len(matrix)
    low, high = matrix.min(axis=0), matrix.max(axis=0)
    centres, scales = np.zeros(len(low)), np.maximum(high, -low)
    # A range of a few rounding errors, as between 0.3 and 0.1 + 0.2, is no variation.
    varies = high - low > 4 * np.finfo(float).eps * scales
    for position, column in enumerate(matrix.T):
        if not varies[position]:
            column[:] = 0
            continue
        if np.count_nonzero(column != 0) > rows / 2:
            centres[position] = column.sum() / rows
            column -= centres[position]
            # Dividing by the range first keeps the squares from overflowing.
            spread = high[position] - low[position]
            column /= spread
            deviation = np.sqrt(column @ column / rows)
            column /= deviation
            scales[position] = spread * deviation
        elif scales[position] != 1:
            column /= scales[position]
    sums = matrix.sum(axis=0)
    kept = _independent(matrix.T @ matrix - np.outer(sums, sums) / rows)
    if len(kept) < len(low):
        matrix = np.asfortranarray(matrix[:, kept])
    return matrix, Scaling(kept, centres[kept], scales[kept])


def _independent(products: Floats) -> Ints:
    """A Cholesky factorisation that passes over each column with no pivot left."""
    factor = np.zeros_like(products)
    for j in range(len(products)):
        rest = products[j:, j] - factor[j:, :j] @ factor[j, :j]
        if rest[0] > _COLLINEAR * products[j, j]:
            factor[j:, j] = rest / np.sqrt(rest[0])
    return factor.diagonal().nonzero()[0]


def with_pseudo_rows(problem: Problem) -> Problem:
    """The weak penalty of White, Daniel and Royston (2010), under which estimates always exist.

    Every level is added at each column's mean plus and minus one SD, with the other columns at
    their means. Together these rows weigh as much as slopes + 1 observations.
    """
    if not problem.slopes:
        return problem
    levels = problem.y.max() + 1
    means = np.average(problem.x, axis=0, weights=problem.weights)
    steps = np.diag(np.sqrt(np.average((problem.x - means) ** 2, axis=0, weights=problem.weights)))
    points = np.vstack([means + steps, means - steps]).repeat(levels, axis=0)
    added = np.ones(len(points))
    return replace(
        problem,
        x=np.asfortranarray(np.vstack([problem.x, points])),
        y=np.append(problem.y, np.arange(len(points)) % levels),
        weights=np.append(problem.weights, added * (problem.slopes + 1) / len(points)),
        offset=np.append(
            problem.offset, added * np.average(problem.offset, weights=problem.weights)
        ),
    )
