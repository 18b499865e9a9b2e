"""Levels calibrated to the observed rows, given the normal model's prediction for every row.

Level k has log-odds a_k + b k z for an ordinal column, or a_k + b_k z_k for a nominal one, where z
is the standardised prediction. `fit` holds a, then b. They solve two kinds of equation over the
observed rows: each level has its observed count, and the levels regress on the prediction with
slope 1. That is the minimum of a convex function, found by Newton's method.
"""

import numpy as np

from pyimpute.arrays import Floats, Ints
from pyimpute.kernels import kernel
from pyimpute.kernels.cholesky import factorise, solve_lower, solve_transposed

# One prediction per row is pooled in bins of 1/8 SD, so that Newton's cost does not grow with rows.
_BINS_PER_SD = 8
_BINS = 16 * _BINS_PER_SD
# Weak normal priors, which keep slopes and drawn intercepts finite under separation.
_SLOPE_PRECISION = 1 / 25
_INTERCEPT_PRECISION = 1 / 4
_MOST_STEPS = 200
# In log-likelihood units: the fit is then within a few hundredths of a standard error.
_TOLERANCE = 1e-3


@kernel
def draw_calibrated(
    predicted: Floats,
    gaps: Ints,
    counts: Floats,
    log_prior: Floats,
    fit: Floats,
    normals: Floats,
    uniforms: Floats,
) -> Ints:
    """A code for each gap. `predicted` is (1 or levels, rows), and is standardised in place.

    `fit` is the start and becomes the solution; `normals` then draw the intercepts around it.
    """
    levels = len(counts)
    observed = np.ones(predicted.shape[1])
    for row in gaps:
        observed[row] = 0.0
    targets = np.empty(len(fit))
    for k in range(levels):
        targets[k] = counts[k]
    for d in range(len(predicted)):
        targets[levels + d] = _standardise(predicted[d], observed)
    points, weights = (
        _pool(predicted[0], observed) if len(predicted) == 1 else (predicted, observed)
    )
    hessian = _calibrate(points, weights, targets, fit)

    for k in range(levels):
        hessian[k, k] += _INTERCEPT_PRECISION
    factorise(hessian, levels)
    solve_transposed(hessian, normals, levels)
    drawn = fit.copy()
    for k in range(levels):
        drawn[k] += normals[k]

    codes, chances = np.empty(len(gaps), np.int64), np.empty(levels)
    for gap in range(len(gaps)):
        for k in range(levels):
            chances[k] = log_prior[gap, k] if len(log_prior) else 0.0
        _fill_chances(predicted, gaps[gap], drawn, chances)
        code, reached = 0, chances[0]
        while reached <= uniforms[gap] and code < levels - 1:
            code += 1
            reached += chances[code]
        codes[gap] = code
    return codes


@kernel
def _standardise(values: Floats, weights: Floats) -> float:
    """Standardise in place; return the weighted sum of the old values times the new."""
    total = first = second = 0.0
    for row in range(len(values)):
        total += weights[row]
        first += weights[row] * values[row]
    mean = first / total
    for row in range(len(values)):
        second += weights[row] * (values[row] - mean) ** 2
    sd = np.sqrt(second / total)
    # A prediction that is constant up to rounding says nothing.
    factor = 1 / sd if sd > 1e-6 else 0.0
    for row in range(len(values)):
        values[row] = (values[row] - mean) * factor
    return second * factor


@kernel
def _pool(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each bin's mean and weight."""
    means, totals = np.zeros((1, _BINS)), np.zeros(_BINS)
    for row in range(len(values)):
        place = int(min(max(values[row] * _BINS_PER_SD + _BINS / 2, 0.0), _BINS - 1.0))
        totals[place] += weights[row]
        means[0, place] += weights[row] * values[row]
    for place in range(_BINS):
        means[0, place] /= max(totals[place], 1.0)
    return means, totals


@kernel
def _fill_chances(points: Floats, point: int, fit: Floats, chances: Floats) -> float:
    """Turn prior log-odds into chances, in place; return the log of their normaliser."""
    levels, top, total = len(chances), -np.inf, 0.0
    for k in range(levels):
        if len(points) == 1:
            chances[k] += fit[k] + fit[levels] * k * points[0, point]
        else:
            chances[k] += fit[k] + fit[levels + k] * points[k, point]
        top = max(top, chances[k])
    for k in range(levels):
        chances[k] = np.exp(chances[k] - top)
        total += chances[k]
    for k in range(levels):
        chances[k] /= total
    return top + np.log(total)


@kernel
def _evaluate(
    points: Floats, weights: Floats, targets: Floats, fit: Floats, gradient: Floats, hessian: Floats
) -> float:
    """The function to minimise; fills its gradient and the lower triangle of its Hessian."""
    size, levels = len(fit), len(fit) - len(points)
    value = 0.0
    for i in range(size):
        precision = _SLOPE_PRECISION if i >= levels else 0.0
        value += (0.5 * precision * fit[i] - targets[i]) * fit[i]
        gradient[i] = precision * fit[i] - targets[i]
        for j in range(size):
            hessian[i, j] = precision if i == j else 0.0
    chances, expected = np.empty(levels), np.empty(size)
    for point in range(len(weights)):
        weight = weights[point]
        if weight == 0:
            continue
        chances.fill(0.0)
        expected.fill(0.0)
        value += weight * _fill_chances(points, point, fit, chances)
        for k in range(levels):
            slope = levels if len(points) == 1 else levels + k
            score = k * points[0, point] if len(points) == 1 else points[k, point]
            expected[k] = chances[k]
            expected[slope] += chances[k] * score
            hessian[k, k] += weight * chances[k]
            hessian[slope, k] += weight * chances[k] * score
            hessian[slope, slope] += weight * chances[k] * score * score
        for i in range(size):
            share = weight * expected[i]
            gradient[i] += share
            for j in range(i + 1):
                hessian[i, j] -= share * expected[j]
    return value


@kernel
def _calibrate(points: Floats, weights: Floats, targets: Floats, fit: Floats) -> Floats:
    """Minimise in place, halving steps that do not descend; return the last Hessian."""
    size = len(fit)
    gradient, hessian, step = np.empty(size), np.empty((size, size)), np.zeros(size)
    best = np.inf
    for _ in range(_MOST_STEPS):
        value = _evaluate(points, weights, targets, fit, gradient, hessian)
        if not value <= best:
            for i in range(size):
                step[i] /= 2
                fit[i] += step[i]
            continue
        best, factor = value, hessian.copy()
        for i in range(size):
            # A shift of all intercepts changes nothing, which leaves the Hessian singular.
            factor[i, i] += 1e-4 + 1e-9 * factor[i, i]
            step[i] = gradient[i]
        factorise(factor, size)
        solve_lower(factor, step, size)
        decrement = 0.0
        for i in range(size):
            decrement += step[i] ** 2
        if decrement < _TOLERANCE:
            break
        solve_transposed(factor, step, size)
        for i in range(size):
            fit[i] -= step[i]
    return hessian
