"""The arrays that an engine fits: distinct rows, on columns that are scaled and independent."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal

import numpy as np

from pyimpute._support.arrays import Floats, Ints

Link = Literal["logistic", "probit", "loglog", "cloglog", "cauchit"]

MOST_ITERATIONS = 200

_QUANTILES: dict[Link, Callable[[float], float]] = {
    "logistic": lambda share: math.log(share / (1 - share)),
    "probit": NormalDist().inv_cdf,
    "loglog": lambda share: -math.log(-math.log(share)),
    "cloglog": lambda share: math.log(-math.log1p(-share)),
    "cauchit": lambda share: math.tan(math.pi * (share - 0.5)),
}


@dataclass(frozen=True, eq=False)
class PolrProblem:
    """`x` is (rows, slopes) in Fortran order; `y` holds every code from 0; weights are positive."""

    x: Floats
    y: Ints
    weights: Floats
    offset: Floats
    link: Link

    @property
    def slopes(self) -> int:
        return self.x.shape[1]

    def select(self, rows: Ints) -> "PolrProblem":
        x = np.asfortranarray(self.x[rows])
        return PolrProblem(x, self.y[rows], self.weights[rows], self.offset[rows], self.link)

    def start(self) -> Floats:
        """Slopes that cancel the offset as far as they can, and thresholds that fit the margin."""
        *below, total = itertools.accumulate(np.bincount(self.y, self.weights).tolist())
        shares = [min(max(each / total, 1e-15), 1 - 1e-15) for each in below]
        thresholds = list(map(_QUANTILES[self.link], shares))
        if not np.count_nonzero(self.offset):
            return np.array([0.0] * self.slopes + thresholds)
        terms = np.column_stack([self.x, np.ones(len(self.y))])
        explained = np.linalg.solve(terms.T @ terms, terms.T @ self.offset)
        return np.concatenate([-explained[:-1], explained[-1] + thresholds])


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


def with_pseudo_rows(problem: PolrProblem) -> PolrProblem:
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
