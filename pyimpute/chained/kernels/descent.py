"""Minimising a penalised loss in coordinates where the posterior is round.

A `Root` is a matrix T with T T' the posterior covariance, in three parts: the inverse of the
slopes' Cholesky factor, (effects, slopes) cross terms, and each cluster's inverse factor.
"""

import numpy as np

from pyimpute._support.arrays import Floats, Singles
from pyimpute._support.cholesky import factorise, solve_transposed
from pyimpute._support.compiling import inlined, kernel
from pyimpute.chained.kernels.score import Model, score

Root = tuple[Floats, Floats, Floats]
# The features, response and model, the prior's precisions, and the dispersion.
Posterior = tuple[Singles, Singles, Model, Floats, float]

_SUFFICIENT_FALL, _ROUNDING = 1e-4, 1e-6
_LEAST_REACH = 1.0
_MOST_HALVINGS = 60
# No one coordinate may be further off than this many times what the tolerance allows on average.
_WORST = 3.5
# A step that left more than this share of the squared gradient shows a loss far from quadratic, as
# along a rare level. The tolerance is then so many times stricter.
_QUADRATIC, _WARINESS = 0.05, 10.0
# Both guards ease with so many coefficients, of which any one then bears on few rows.
_MANY = 80


@kernel
def descend(
    posterior: Posterior,
    root: Root,
    origin: Floats,
    target: Floats,
    tolerances: Floats,
    reach: float,
) -> tuple[Floats, float, bool]:
    """Where the whitened gradient equals `target`, by BFGS (Nocedal 1980), from `target`.

    Once the mean squared gradient is under that step's tolerance, a last step is taken without a
    pass over the rows, so that one pass often serves. The first step is at most `reach` long, and
    later ones at most a few times the last. Returns the coefficients, the loss, and success.
    """
    size, (_, _, _, precisions, dispersion) = len(origin), posterior
    steps, changes = np.empty((len(tolerances), size)), np.empty((len(tolerances), size))
    point, gradient, step = np.zeros(size), np.zeros(size), target.copy()
    value, known, converged, coefficients = np.inf, 0, False, origin
    for done in range(len(tolerances)):
        for _ in range(_MOST_HALVINGS):
            trial, trial_gradient, moved = _objective(posterior, root, origin, target, point, step)
            enough = value + _SUFFICIENT_FALL * _dot(gradient, step) + _ROUNDING * abs(value)
            if trial <= enough and np.isfinite(trial):
                break
            _add(step, -0.75 if done else -0.5, step)
        else:
            break
        tolerance = tolerances[done]
        if done:
            if _dot(trial_gradient, trial_gradient) > _QUADRATIC * _dot(gradient, gradient):
                tolerance /= 1 + _WARINESS / (1 + size / _MANY)
            reach = 3 * np.sqrt(_dot(step, step)) + _LEAST_REACH
            for i in range(size):
                steps[known, i], changes[known, i] = step[i], trial_gradient[i] - gradient[i]
            known += _dot(steps[known], changes[known]) > 0
        _add(point, 1.0, step)
        value, gradient, coefficients = trial, trial_gradient, moved
        step = _bfgs_step(gradient, steps[:known], changes[:known])
        if _within(gradient, tolerance) and _within(step, 2 * tolerance):
            _add(point, 1.0, step)
            _add(coefficients, 1.0, times(root, step))
            value, converged = value + _dot(gradient, step) / 2, True
            break
        _add(step, reach / max(np.sqrt(_dot(step, step)), reach) - 1, step)
    loss = value + _dot(target, point) - _penalty(precisions, coefficients)
    return coefficients, max(loss, 0.0) * dispersion, converged


@kernel
def _objective(
    posterior: Posterior, root: Root, origin: Floats, target: Floats, start: Floats, step: Floats
) -> tuple[float, Floats, Floats]:
    """The value and the whitened gradient after a step, and the coefficients there."""
    features, response, model, precisions, dispersion = posterior
    point = start.copy()
    _add(point, 1.0, step)
    coefficients = times(root, point)
    _add(coefficients, 1.0, origin)
    loss, gradient = score(features, response, model, coefficients)
    for i in range(len(gradient)):
        gradient[i] = gradient[i] / dispersion + precisions[i] * coefficients[i]
    gradient = transpose_times(root, gradient)
    _add(gradient, -1.0, target)
    value = loss / dispersion + _penalty(precisions, coefficients) - _dot(target, point)
    return value, gradient, coefficients


@kernel
def _bfgs_step(gradient: Floats, steps: Floats, changes: Floats) -> Floats:
    direction, shares = np.zeros(len(gradient)), np.zeros(len(steps))
    _add(direction, -1.0, gradient)
    for k in range(len(steps) - 1, -1, -1):
        shares[k] = _dot(steps[k], direction) / _dot(steps[k], changes[k])
        _add(direction, -shares[k], changes[k])
    for k in range(len(steps)):
        back = _dot(changes[k], direction) / _dot(steps[k], changes[k])
        _add(direction, shares[k] - back, steps[k])
    return direction


@kernel
def times(root: Root, vector: Floats) -> Floats:
    """T v."""
    lower, mixed, effects = root
    count, shifted, product = len(lower), effects.shape[1], np.zeros(len(vector))
    for i in range(count):
        if vector[i]:
            _add(product[: i + 1], vector[i], lower[i])
    for at in range(len(mixed)):
        rest, first = vector[count + at] - _dot(mixed[at], product), count + at - at % shifted
        _add(product[first : first + shifted], rest, effects[at // shifted, at % shifted])
    return product


@kernel
def transpose_times(root: Root, vector: Floats) -> Floats:
    """T'v."""
    lower, mixed, effects = root
    count, shifted, product = len(lower), effects.shape[1], vector.copy()
    for at in range(len(mixed)):
        first = count + at - at % shifted
        product[count + at] = _dot(effects[at // shifted, at % shifted], vector[first:])
        _add(product[:count], -product[count + at], mixed[at])
    for i in range(count - 1, -1, -1):
        product[i] = _dot(product[: i + 1], lower[i])
    return product


@kernel
def inverse_roots(matrices: Floats) -> Floats:
    """The inverse of each small matrix's lower Cholesky factor. `matrices` is overwritten."""
    size, inverses = matrices.shape[1], np.zeros(matrices.shape)
    for each in range(len(matrices)):
        factorise(matrices[each], size)
        for row in range(size):
            inverses[each, row, row] = 1.0
            solve_transposed(matrices[each], inverses[each, row], size)
    return inverses


@inlined
def _within(vector: Floats, tolerance: float) -> bool:
    worst = 0.0
    for i in range(len(vector)):
        worst = max(worst, vector[i] * vector[i])
    most = tolerance * _WORST**2 * (1 + len(vector) / _MANY / 2)
    return _dot(vector, vector) < tolerance * len(vector) and worst < most


@inlined
def _penalty(precisions: Floats, coefficients: Floats) -> float:
    total = 0.0
    for i in range(len(precisions)):
        total += precisions[i] * coefficients[i] * coefficients[i]
    return total / 2


@inlined
def _dot(first: Floats, second: Floats) -> float:
    """Over the length of `first`."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@inlined
def _add(total: Floats, weight: float, vector: Floats) -> None:
    """Over the length of `total`."""
    for i in range(len(total)):
        total[i] += weight * vector[i]
