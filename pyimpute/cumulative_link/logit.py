"""Plain Newton steps for the logistic link on a narrow matrix, where they are several times faster.

Under this link a row's probability is F(upper) (1 - F(lower)) (1 - exp(lower - upper)). The last
factor is the same for a whole level, so a row costs one exponential, and the sums vectorise.
"""

import math

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.cholesky import factorise, solve_lower, solve_transposed
from pyimpute._support.compiling import inlined, kernel
from pyimpute._support.exponential import exponential

_BLOCK = 256
_MOST_STEPS = 12


@inlined
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inlined
def _sum_of_logs(terms: Floats, weights: Floats) -> float:
    """Weighted, of terms of at least 1. A run of equal weights shares one logarithm."""
    total, product = 0.0, 1.0
    for i in range(len(terms)):
        product *= terms[i]
        if product > 1e50 or i == len(terms) - 1 or weights[i + 1] != weights[i]:
            total += weights[i] * math.log(product)
            product = 1.0
    return total


@kernel
def _differentiate(
    x: Floats,
    y: Ints,
    weights: Floats,
    offset: Floats,
    params: Floats,
    with_loglik: bool,
    gradient: Floats,
    information: Floats,
) -> float:
    """Adds the rows' own factors' part to the gradient and the information's lower triangle."""
    slopes, cuts, loglik = len(x), len(params) - len(x), 0.0
    lower, upper = np.zeros(cuts + 1), np.zeros(cuts + 1)
    for k in range(cuts):
        lower[k + 1], upper[k] = math.exp(params[slopes + k]), math.exp(-params[slopes + k])
    room = np.empty((6, _BLOCK))
    for first in range(0, len(y), _BLOCK):
        size = min(_BLOCK, len(y) - first)
        last = first + size
        odds, below, above = room[0, :size], room[1, :size], room[2, :size]
        low, high, work = room[3, :size], room[4, :size], room[5, :size]
        codes, weight, shift = y[first:last], weights[first:last], offset[first:last]
        for i in range(size):
            odds[i] = shift[i]
        for j in range(slopes):
            column, slope = x[j, first:last], params[j]
            for i in range(size):
                odds[i] += slope * column[i]
        for i in range(size):
            odds[i] = exponential(odds[i])
        for i in range(size):
            low[i], high[i] = lower[codes[i]], upper[codes[i]] * odds[i]
        if with_loglik:
            for i in range(size):
                work[i] = (1 + high[i]) * (1 + low[i] / odds[i])
            loglik -= _sum_of_logs(work, weight)
        for i in range(size):
            under, over = low[i] / (low[i] + odds[i]), high[i] / (1 + high[i])
            below[i], above[i] = weight[i] * under, weight[i] * over
            low[i], high[i] = below[i] * (1 - under), above[i] * (1 - over)
            odds[i] = below[i] - above[i]
        for j in range(slopes):
            column, pull = x[j, first:last], 0.0
            for i in range(size):
                pull += odds[i] * column[i]
                work[i] = (low[i] + high[i]) * column[i]
            gradient[j] += pull
            for other in range(j + 1):
                information[j, other] += _dot(work, x[other, first:last])
        for k in range(cuts):
            pull, curvature = 0.0, 0.0
            for i in range(size):
                at, past = codes[i] == k, codes[i] == k + 1
                work[i] = at * high[i] + past * low[i]
                pull += at * above[i] - past * below[i]
                curvature += work[i]
            gradient[slopes + k] += pull
            information[slopes + k, slopes + k] += curvature
            for j in range(slopes):
                information[slopes + k, j] -= _dot(work, x[j, first:last])
    return loglik


@kernel
def newton(
    x: Floats, y: Ints, weights: Floats, offset: Floats, params: Floats, tolerance: float
) -> tuple[float, Floats]:
    """Improve `params` in place; return the log-likelihood and the covariance. `x` is transposed.

    The log-likelihood is NaN unless the steps shrink steadily, to `tolerance` for a unit of weight.
    """
    size, slopes = len(params), len(x)
    totals = np.zeros(size - slopes + 1)
    for i in range(len(y)):
        totals[y[i]] += weights[i]
    tolerance *= totals.sum()
    before = np.inf
    for _ in range(_MOST_STEPS):
        # Each step doubles the digits, so after a short one this is likely to be the last.
        near = bool(before < 1e9 * tolerance)
        step, factor = np.zeros(size), np.zeros((size, size))
        loglik = _differentiate(x, y, weights, offset, params, near, step, factor)
        for j in range(slopes + 1, size):
            total, gap = totals[j - slopes], math.expm1(params[j] - params[j - 1])
            if not gap > 0:
                return np.nan, factor
            loglik -= total * math.log1p(1 / gap)
            pull, curvature = total / gap, total * (1 + gap) / gap**2
            step[j] += pull
            step[j - 1] -= pull
            factor[j, j] += curvature
            factor[j - 1, j - 1] += curvature
            factor[j, j - 1] -= curvature
        if factorise(factor, size) >= 0:
            break
        solve_lower(factor, step, size)
        decrement = _dot(step, step)
        if not decrement < before + tolerance:
            break
        solve_transposed(factor, step, size)
        for j in range(size):
            params[j] += step[j]
        if near and decrement < tolerance:
            covariance = np.eye(size)
            for j in range(size):
                solve_lower(factor, covariance[j], size)
                solve_transposed(factor, covariance[j], size)
            return loglik + decrement / 2, covariance
        before = decrement
    return np.nan, factor
