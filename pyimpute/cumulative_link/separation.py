"""Finding predictors that order the response perfectly, so that no finite estimate exists."""

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import FitError
from pyimpute.cumulative_link.problem import Estimate, PolrProblem

# A separated fit ends with a vast variance. One row's worth of information gives about 10.
_SUSPECT_VARIANCE = 1e3
_ROUNDING = 1e-7
_ROWS_A_ROUND = 500


class SeparationError(FitError):
    """The likelihood has no maximum: it rises for ever as some slopes grow."""


def separating_columns(problem: PolrProblem, estimate: Estimate, row_weight: float) -> Ints:
    """The columns that separate the levels, completely or with ties; none if estimates exist.

    `row_weight` is the weight of a typical row. A fit that looks sound is taken at its word.
    """
    variances = estimate.covariance.diagonal().tolist()
    if estimate.converged and all(0 < each * row_weight < _SUSPECT_VARIANCE for each in variances):
        return np.empty(0, np.int64)
    direction = _endless_direction(_margins(problem), problem.slopes)
    return (np.abs(direction) > _ROUNDING * np.abs(direction).max(initial=0)).nonzero()[0]


def _margins(problem: PolrProblem) -> Floats:
    """A row for each finite end of each row's interval: how the parameters move it outwards."""
    top = problem.y.max()
    threshold, under, over = np.eye(top), problem.y < top, problem.y > 0
    return np.block(
        [
            [-problem.x[under], threshold[problem.y[under]]],
            [problem.x[over], -threshold[problem.y[over] - 1]],
        ]
    )


def _endless_direction(margins: Floats, slopes: int) -> Floats:
    """The smallest slopes that narrow no interval and widen some, or zeros if there are none.

    A linear programme (after Albert and Anderson 1984), given only the rows that it violates.
    """
    from scipy.optimize import linprog

    size = margins.shape[1]
    cost = np.tile(np.arange(size) < slopes, 2)
    widening = margins.sum(axis=0) / np.abs(margins.sum(axis=0)).max(initial=_ROUNDING)
    active = np.zeros(len(margins), bool)
    active[:: len(margins) // _ROWS_A_ROUND + 1] = True
    while True:
        rows = np.vstack([widening, margins[active]])
        least = np.arange(len(rows)) == 0
        # Each parameter is the difference of two that are not negative.
        solved = linprog(cost, A_ub=np.hstack([-rows, rows]), b_ub=-1.0 * least)
        if not solved.success:
            return np.zeros(slopes)
        direction = solved.x[:size] - solved.x[size:]
        moves = np.where(active, 0, margins @ direction)
        worst = moves.argsort()[:_ROWS_A_ROUND]
        violated = worst[moves[worst] < -_ROUNDING]
        if not len(violated):
            return direction[:slopes]
        active[violated] = True
