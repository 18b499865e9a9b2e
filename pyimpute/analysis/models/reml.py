"""A linear mixed model's covariances, by the profiled REML criterion (Bates et al. 2015)."""

from collections.abc import Callable, Sequence

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import FitError
from pyimpute.analysis.models.elimination import eliminator
from pyimpute.analysis.models.random_effects import Grouping, MixedSolution

_LAST_STEPS = 8


def fit(x: Floats, y: Floats, groupings: Sequence[Grouping]) -> MixedSolution:
    # Residuals keep the cross-products small, and move the estimates by a known amount.
    simple = np.linalg.lstsq(x, y)[0]
    unit = float(np.std(residuals := y - x @ simple))
    if not unit > 1e-10 * np.abs(y).max():
        raise FitError("The fixed effects fit the response exactly. Drop a term.")
    criterion = _Criterion(x, residuals / unit, groupings)
    # The criterion grows with the groups; at this scale its curvature is near 1.
    scale = min(each.count for each in groupings)
    cells, gain = _minimum(lambda at: criterion(at) / scale, criterion.start)
    if not scale * gain < 1e-4:
        raise FitError("The mixed model did not converge. Simplify its random effects.")
    root = criterion.reduced(cells)[1]
    inverse = np.linalg.inv(root[:-1, :-1])
    variance = unit**2 * root[-1, -1] ** 2 / (len(y) - len(simple))
    return MixedSolution(
        simple + unit * root[-1, :-1] @ inverse,
        variance * inverse.T @ inverse,
        [variance * factor @ factor.T for factor in criterion.factors(cells)],
        variance,
    )


def _minimum(function: Callable[[Floats], float], start: Floats) -> tuple[Floats, float]:
    """The point, and twice what one more step would gain."""
    from scipy.optimize import minimize

    found = minimize(function, start, jac="3-point", tol=1e-5)
    point, slope, inverse = found.x, found.jac, found.hess_inv
    # Nearer than that, rounding defeats a line search, so BFGS goes on with whole steps.
    for _ in range(_LAST_STEPS):
        if not 1e-16 < slope @ (step := inverse @ slope) < 1e-6:
            break
        moves = np.diag(1e-5 * np.maximum(np.abs(there := point - step), 1))
        rises = [function(there + move) - function(there - move) for move in moves]
        change = slope - (next_slope := np.array(rises) / (2 * moves.diagonal()))
        if not step @ change > 0:
            break
        turn = np.eye(len(step)) - np.outer(step, change) / (step @ change)
        inverse = turn @ inverse @ turn.T + np.outer(step, step) / (step @ change)
        point, slope = there, next_slope
    return point, float(slope @ inverse @ slope)


class _Criterion:
    """Its argument holds the free cells of each grouping's factor, relative to the residual SD."""

    def __init__(self, x: Floats, y: Floats, groupings: Sequence[Grouping]) -> None:
        self.groupings, self.df = groupings, len(y) - x.shape[1]
        self.order = sorted(range(len(groupings)), key=lambda at: -groupings[at].count)
        self.eliminate = eliminator(np.column_stack([x, y]), [groupings[at] for at in self.order])
        last_first = (groupings[at] for at in reversed(self.order))
        self.start = np.concatenate([np.eye(each.width)[each.free] / 2 for each in last_first])

    def __call__(self, cells: Floats) -> float:
        try:
            log_determinant, root = self.reduced(cells)
        except np.linalg.LinAlgError:
            return np.inf
        logs = 2 * np.log(root.diagonal())
        return log_determinant + logs[:-1].sum() + self.df * logs[-1]

    def factors(self, cells: Floats) -> list[Floats]:
        """The cells end with those of the grouping that is eliminated first."""
        factors, at = [np.zeros((each.width, each.width)) for each in self.groupings], 0
        for which in reversed(self.order):
            free = self.groupings[which].free
            factors[which][free] = cells[at : (at := at + int(free.sum()))]
        return factors

    def reduced(self, cells: Floats) -> tuple[float, Floats]:
        """log |V|, and the Cholesky factor of [x y]' V^-1 [x y], for V over the residual's."""
        factors = self.factors(cells)
        return self.eliminate([factors[at] for at in self.order])
