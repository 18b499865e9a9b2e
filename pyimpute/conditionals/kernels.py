"""The inner loops of the regressions and of matching."""

import math

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.cholesky import factorise, solve_lower, solve_transposed
from pyimpute._support.compiling import kernel, unsigned


@kernel
def centre_products(products: Floats, centre: Floats, rows: int) -> bool:
    """Centre cross-products in place, and say whether they kept enough digits."""
    accurate = True
    for j in range(len(centre)):
        before = products[j, j]
        for k in range(len(centre)):
            products[j, k] -= rows * centre[j] * centre[k]
        accurate &= products[j, j] >= 1e-4 * before
    return accurate


@kernel
def solve_ridged(products: Floats, vector: Floats, ridge: float, always: bool) -> Floats:
    """Overwrite `vector` with the solution, and return the Cholesky factor.

    A column with no variance gets no slope and no uncertainty.
    """
    size = len(vector)
    factor, added = np.empty((size, size)), ridge if always else 0.0
    for _ in range(20):
        for j in range(size):
            for k in range(j):
                factor[j, k] = products[j, k]
            factor[j, j] = products[j, j] * (1 + added) if products[j, j] > 0 else 1e300
        sound = factorise(factor, size) < 0
        for j in range(size if sound and added == 0 else 0):
            sound &= factor[j, j] ** 2 > 1e-9 * products[j, j]
        if sound:
            break
        added = max(10 * added, ridge, 1e-10)
    solve_lower(factor, vector, size)
    solve_transposed(factor, vector, size)
    return factor


@kernel
def spread(factor: Floats, noise: Floats) -> Floats:
    """Overwrite independent `noise` with noise whose precision has this Cholesky factor."""
    solve_transposed(factor, noise, len(noise))
    return noise


@kernel
def predict(x: Floats, centre: Floats, level: float, slopes: Floats) -> Floats:
    """Four rows at a time, since one alone is too short a loop on a narrow table."""
    for j in range(len(slopes)):
        level -= centre[j] * slopes[j]
    into, last = np.empty(len(x)), len(x) - 1
    for first in range(0, len(x), 4):
        a, b = unsigned(first), unsigned(min(first + 1, last))
        c, d = unsigned(min(first + 2, last)), unsigned(min(first + 3, last))
        one = two = three = four = level
        for j in range(len(slopes)):
            one += x[a, j] * slopes[j]
            two += x[b, j] * slopes[j]
            three += x[c, j] * slopes[j]
            four += x[d, j] * slopes[j]
        into[a], into[b], into[c], into[d] = one, two, three, four
    return into


@kernel
def explained(products: Floats, cross: Floats, slopes: Floats) -> float:
    """How much of the response's sum of squares these slopes remove, even if they are ridged."""
    total = 0.0
    for j in range(len(slopes)):
        total += 2 * slopes[j] * cross[j]
        for k in range(len(slopes)):
            total -= slopes[j] * products[j, k] * slopes[k]
    return total


@kernel
def solve(factor: Floats, vector: Floats) -> Floats:
    solved = vector.copy()
    solve_lower(factor, solved, len(solved))
    solve_transposed(factor, solved, len(solved))
    return solved


@kernel
def residual_squares(deviations: Floats, fitted: Floats) -> float:
    """The sum of squares of the differences, about their mean."""
    mean, squares = 0.0, 0.0
    for i in range(len(fitted)):
        mean += deviations[i] - fitted[i]
    mean /= len(fitted)
    for i in range(len(fitted)):
        squares += (deviations[i] - fitted[i] - mean) ** 2
    return squares


@kernel
def cumulative_terms(
    odds: Floats, cuts: Floats, y: Ints, weights: Floats, pulls: Floats, by_cut: Floats
) -> None:
    """Proportional odds, with `odds` = exp(predictor).

    Fills the log-likelihood's slope in each row's predictor and in each cut, and overwrites `odds`
    with the rows' chances.
    """
    last = len(cuts)
    bounds = np.empty(last)
    for k in range(last):
        bounds[k], by_cut[k] = math.exp(cuts[k]), 0.0
    for i in range(len(y)):
        k, ratio = y[i], odds[i]
        low = bounds[k - 1] / (bounds[k - 1] + ratio) if k > 0 else 0.0
        high, beyond = 1.0, 0.0
        if k < last:
            share = 1 / (bounds[k] + ratio)
            high, beyond = bounds[k] * share, ratio * share
        within = ratio / (bounds[k - 1] + ratio) if k > 0 else 1.0
        # In this form the chance keeps its accuracy in both tails.
        gap = 1 - bounds[k - 1] / bounds[k] if 0 < k < last else 1.0
        odds[i] = high * within * gap
        pulls[i] = weights[i] * (low - beyond)
        extra = 1 / gap - 1
        if k > 0:
            by_cut[k - 1] -= weights[i] * (low + extra)
        if k < last:
            by_cut[k] += weights[i] * (beyond + extra)


@kernel
def pick_levels(odds: Floats, uniforms: Floats) -> Ints:
    """For each column of (levels, rows) `odds`, a level drawn in proportion to them."""
    levels, rows = odds.shape
    picked = np.zeros(rows, np.int64)
    for row in range(rows):
        total = 0.0
        for level in range(levels):
            total += odds[level, row]
        point, passed = uniforms[row] * total, 0.0
        for level in range(levels - 1):
            passed += odds[level, row]
            picked[row] += passed <= point
    return picked


@kernel
def cumulative_bends(odds: Floats, cuts: Floats, y: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """Each row's weighted density at the cuts beside it, and the information among the cuts."""
    last, bounds = len(cuts), np.exp(cuts)
    bends, among = np.zeros((last, len(y))), np.zeros((last, last))
    for i in range(len(y)):
        for k in range(max(y[i] - 1, 0), min(y[i] + 1, last)):
            share = 1 / (bounds[k] + odds[i])
            bends[k, i] = weights[i] * (bounds[k] * share) * (odds[i] * share)
            among[k, k] += bends[k, i]
        k = y[i]
        if 0 < k < last:
            ratio = bounds[k - 1] / bounds[k]
            bend = weights[i] * ratio / (1 - ratio) ** 2
            among[k - 1, k - 1] += bend
            among[k, k] += bend
            among[k, k - 1] -= bend
            among[k - 1, k] -= bend
    return bends, among


@kernel
def multinomial_terms(odds: Floats, y: Ints, weights: Floats) -> Floats:
    """Each row's chance. Overwrites (levels, rows) `odds` with the weighted residuals."""
    chances = np.empty(len(y))
    for i in range(len(y)):
        total = 0.0
        for level in range(len(odds)):
            total += odds[level, i]
        chances[i] = odds[y[i], i] / total
        for level in range(len(odds)):
            odds[level, i] *= -weights[i] / total
        odds[y[i], i] += weights[i]
    return chances


@kernel
def augment(x: Floats, rest: Floats, levels: int) -> tuple[Floats, Floats]:
    """The centre of all rows, and `x` about it with the rows of White, Daniel and Royston (2010).

    All are (predictors, rows). For each predictor and level there are two new rows, half a standard
    deviation either side of the centre but within the predictor's range.
    """
    width, rows = x.shape
    count = rows + rest.shape[1]
    centre, design = np.empty(width), np.empty((width, rows + 2 * width * levels))
    for j in range(width):
        first, total, own, new = x[j, 0], 0.0, x[j], design[j]
        for i in range(rows):
            total += own[i] - first
        for i in range(rest.shape[1]):
            total += rest[j, i] - first
        centre[j] = mean = first + total / count
        squares = 0.0
        for i in range(rows):
            new[i] = own[i] - mean
            squares += new[i] * new[i]
        for i in range(rest.shape[1]):
            squares += (rest[j, i] - mean) ** 2
        new[rows:] = 0.0
        half = 0.5 * math.sqrt(squares / max(count - 1, 1))
        for side in range(2 if levels else 0):
            sign, reach = 1 - 2 * side, 0.0
            for i in range(count):
                reach = max(reach, sign * ((own[i] if i < rows else rest[j, i - rows]) - mean))
                if reach >= half:
                    break
            at = rows + (2 * j + side) * levels
            new[at : at + levels] = sign * min(reach, half)
    return centre, design
