"""What the engines of the normal model are given, and what they give back.

Everything is on the scale of `y`: standardised, (rows, columns), Fortran order, NaN for a gap.
Cells are y's gaps, down each column in turn.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import FitError
from pyimpute.norm.convergence import chain_length
from pyimpute.norm.prior import NormalInverseWishart

Parameters = tuple[Floats, Floats]  # mean, covariance

_MOST_TRACED = 10


class SingularError(FitError):
    """The model leaves the column at `position` no variance, given the others."""

    def __init__(self, position: int, message: str | None = None) -> None:
        super().__init__(
            message
            or f"The column at position {position} is determined by the others, or has too few "
            "observed values. Drop it, or use a ridge prior."
        )
        self.position = int(position)

    def __reduce__(self) -> tuple[type, tuple[int, str]]:
        return type(self), (self.position, str(self))


@dataclass(frozen=True, eq=False)
class Mode:
    """Where EM stopped, and the log-likelihood there."""

    mean: Floats
    cov: Floats
    loglik: float
    iterations: int
    converged: bool


@dataclass(frozen=True, eq=False)
class NormalDraws:
    """m imputations, and the parameters that each was drawn from.

    Attributes:
        cells: (m, gaps).
        means: (m, columns).
        covs: (m, columns, columns).
        steps: Each chain's length, 0 where none was needed; for the bootstrap, the longest EM.
        rate: EM's rate of convergence, the worst fraction of missing information, if measured.
        traces: (m, steps, 2 x traced): the means, then the SDs, of the columns in `traced`.
        traced: Positions of the columns that `traces` follows.
        redraws: Bootstrap samples that could not be fitted and were replaced.
        clamped: Cells, over all imputations, that were set to a bound.
        converged: False if a chain or an EM was cut short; a ConvergenceWarning was then given.
    """

    cells: Floats
    means: Floats
    covs: Floats
    steps: int = 0
    rate: float | None = None
    traces: Floats | None = None
    traced: tuple[int, ...] = ()
    redraws: int = 0
    clamped: int = 0
    converged: bool = True


@dataclass(frozen=True, eq=False)
class CellPriors:
    """Normal beliefs about single gaps, one element each. No gap may be listed twice."""

    rows: Ints
    columns: Ints
    means: Floats
    sds: Floats

    def of_rows(self, rows: Ints) -> "CellPriors":
        """The priors of `y[rows]`, for rows in rising order."""
        kept = np.isin(self.rows, rows)
        return CellPriors(
            rows.searchsorted(self.rows[kept]), self.columns[kept], self.means[kept], self.sds[kept]
        )


@dataclass(frozen=True, eq=False)
class Constraints:
    """A bound for each column, infinite where there is none."""

    lower: Floats
    upper: Floats
    max_redraws: int = 100

    def enforce(self, y: Floats, cells: Floats, redraw: Callable[[Ints], Floats]) -> int:
        """Amelia's rule, in place: redraw a row's gaps together until they fit, then clamp.

        `redraw(rows)` gives fresh cells for `y[rows]`. Returns the number of cells clamped.
        """
        columns, rows = np.isnan(y.T).nonzero()
        lower, upper = self.lower[columns], self.upper[columns]
        pending = np.arange(len(cells))
        for attempt in range(self.max_redraws + 1):
            outside = pending[(cells[pending] < lower[pending]) | (cells[pending] > upper[pending])]
            if not outside.size or attempt == self.max_redraws:
                break
            failed = np.unique(rows[outside])
            pending = pending[np.isin(rows[pending], failed)]
            cells[pending] = redraw(failed)
        cells.clip(lower, upper, out=cells)
        return len(outside)


class NormProblem(NamedTuple):
    """`prior` is on y's scale: NONINFORMATIVE, or `Ridge(df).standardised()`, for example."""

    y: Floats
    prior: NormalInverseWishart
    constraints: Constraints | None = None


def stack(parameters: Parameters | None, p: int) -> Floats:
    """The mean above the covariance, (p + 1, p); by default, of independent standard columns."""
    if parameters is None:
        return np.eye(p + 1, p, -1)
    return np.ascontiguousarray(np.vstack(parameters), dtype=float)


def residual_dfs(counts: Floats, prior_df: float, order: Ints) -> Floats:
    """Posterior df of each column's variance given those before it, from its number of rows."""
    dfs = counts + (prior_df + np.arange(1 - len(counts), 1))
    if dfs.min() <= 0:
        raise SingularError(order[dfs.argmin()])
    return dfs


def plan_chains(rate: float, asked: int | None, gap_counts: Ints) -> dict[str, Any]:
    """The fields of `NormalDraws` that are known beforehand.

    The columns that are traced are those with most gaps, which mix slowest.
    """
    steps, converged = chain_length(rate, asked)
    worst = np.argsort(-gap_counts, kind="stable")[:_MOST_TRACED]
    traced = tuple(sorted(worst[gap_counts[worst] > 0].tolist()))
    return {"steps": steps, "rate": rate, "traced": traced, "converged": converged}
