"""A linear mixed model's covariances, by the profiled REML criterion (Bates et al. 2015)."""

from collections.abc import Callable, Sequence

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import FitError
from pyimpute.analysis.models.elimination import Crossed, eliminator
from pyimpute.analysis.models.pairwise import Pairwise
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
    # Crossed groupings make each evaluation dear, so a good start pays for itself.
    crossed = isinstance(criterion.eliminate, Crossed)
    factors = _by_moments(x, residuals, groupings) if crossed else None
    start = criterion.cells(factors or [np.eye(each.width) / 2 for each in groupings])
    cells, gain = _minimum(lambda at: criterion(at) / scale, start, near=bool(factors))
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


def _by_moments(x: Floats, y: Floats, groupings: Sequence[Grouping]) -> list[Floats] | None:
    """Each grouping's factor, kept off zero, where the criterion is flat."""
    try:
        found = Pairwise(x, y, np.ones(len(y)), groupings)
    except FitError:
        return None
    if not (residual := found.params[-1]) > 0:
        return None
    return [np.linalg.cholesky(g / residual + 1e-3 * np.eye(len(g))) for g in found.random]


def _minimum(
    function: Callable[[Floats], float], start: Floats, *, near: bool
) -> tuple[Floats, float]:
    """The point, and twice what one more step would gain. A `near` start has its curvature."""
    from scipy.optimize import minimize

    curvatures = np.ones(len(start))
    if near:
        here, moves = function(start), 1e-3 * np.eye(len(start))
        bends = np.array([function(start + e) + function(start - e) - 2 * here for e in moves])
        curvatures = np.where(bends > 0, bends * 1e6, 1)
    options = {"hess_inv0": np.diag(1 / curvatures)}
    found = minimize(function, start, jac="3-point", tol=1e-5, options=options)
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

    def cells(self, factors: Sequence[Floats]) -> Floats:
        return np.concatenate([factors[at][self.groupings[at].free] for at in reversed(self.order)])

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
