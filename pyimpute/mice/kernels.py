"""The sampler's inner loops. `features` is (rows, features), and feature 0 is the constant."""

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.cholesky import factorise
from pyimpute._support.compiling import kernel, unsigned

# A predictor that correlates more than this with its target is dropped.
_TOO_CLOSE = 0.99
# A variance below this share of the sums that it came from is rounding error.
_ROUNDING = 1e-11
_ENOUGH_DIGITS = 1e-4


@kernel
def gather(features: Floats, rows: Ints, used: Ints) -> Floats:
    """A new (rows, used) array."""
    taken = np.empty((len(rows), len(used)))
    for i in range(len(rows)):
        source, target = features[rows[i]], taken[i]
        for k in range(len(used)):
            target[k] = source[unsigned(used[k])]
    return taken


@kernel
def gather_centred(features: Floats, centre: Floats, rows: Ints, used: Ints) -> Floats:
    taken = np.empty((len(rows), len(used)))
    for i in range(len(rows)):
        for k in range(len(used)):
            at = unsigned(used[k])
            taken[i, k] = features[unsigned(rows[i]), at] - centre[at]
    return taken


@kernel
def store(
    features: Floats,
    centre: Floats,
    products: Floats,
    first: int,
    coding: Floats,
    rows: Ints,
    draws: Floats,
) -> None:
    """Put a column's draws in its features from `first`, and update the centred cross-products.

    `coding` is (levels, features), with no row for numbers. A blank sits at the centre.
    """
    size, width = len(centre), coding.shape[1]
    change = np.zeros((width, size))
    for i in range(len(rows)):
        row = features[rows[i]]
        for k in range(width):
            at = first + k
            if np.isnan(draws[i]):
                new = centre[at]
            elif len(coding):
                new = coding[int(draws[i]), k]
            else:
                new = draws[i]
            step = new - row[at]
            if step != 0:
                own = change[k]
                for other in range(size):
                    own[other] += step * (row[other] - centre[other])
                own[at] += step * step / 2
                row[at] = new
    for k in range(width):
        for other in range(size):
            products[first + k, other] += change[k, other]
            products[other, first + k] += change[k, other]


@kernel
def summarise(draws: Floats, levels: int, summary: Floats) -> int:
    """Write the mean and variance of the draws. Return how many are blank, or -1 for a bad one."""
    count, total, squares = 0, 0.0, 0.0
    for value in draws:
        if not np.isnan(value):
            if np.isinf(value) or (levels and not (0 <= value < levels and value % 1 == 0)):
                return -1
            count, total = count + 1, total + value
    for value in draws:
        if not np.isnan(value):
            squares += (value - total / count) ** 2
    summary[0] = total / count if count else np.nan
    summary[1] = squares / (count - 1) if count > 1 else np.nan
    return len(draws) - count


@kernel
def of_fitted_rows(whole: Floats, used: Ints, products: Floats, others: bool) -> Floats:
    """If `products` are those of the `others`, take them from the `whole`'s, in place.

    Return the whole's sums of squares, by which rounding errors are judged.
    """
    scale = np.empty(len(used))
    for a in range(len(used)):
        scale[a] = whole[used[a], used[a]]
        for b in range(len(used) if others else 0):
            products[a, b] = whole[used[a], used[b]] - products[a, b]
    return scale


@kernel
def usable(products: Floats, scale: Floats, eps: float) -> tuple[Bools, Floats, bool]:
    """From the cross-products of (1, predictors, target), the predictors that vary and do not
    repeat the target; their correlations; and whether those are surely far from singular.
    """
    count, size = products[0, 0], len(products) - 2
    spread = np.zeros(size + 1)
    for k in range(size + 1):
        squares = products[k + 1, k + 1] - products[0, k + 1] ** 2 / count
        if squares > max(eps * (count - 1), _ROUNDING * scale[k + 1]):
            spread[k] = np.sqrt(squares)
    keep, kept, width = np.zeros(size, np.bool_), np.empty(size, np.int64), 0
    for k in range(size):
        shared = products[k + 1, size + 1] - products[0, k + 1] * products[0, size + 1] / count
        if spread[k] > 0 and spread[size] > 0 and shared < _TOO_CLOSE * spread[k] * spread[size]:
            keep[k], kept[width] = True, k
            width += 1
    correlations, largest = np.empty((width, width)), 0.0
    for a in range(width):
        i, total = kept[a] + 1, 0.0
        for b in range(width):
            j = kept[b] + 1
            shared = products[i, j] - products[0, i] * products[0, j] / count
            correlations[a, b] = shared / (spread[i - 1] * spread[j - 1])
            total += abs(correlations[a, b])
        largest = max(largest, total)
    # No eigenvalue exceeds the largest row sum, so a Cholesky factor of this spares finding them.
    shifted = correlations.copy()
    for a in range(width):
        shifted[a, a] -= eps * largest
    return keep, correlations, factorise(shifted, width) < 0


@kernel
def moments(
    products: Floats, scale: Floats, centre: Floats, used: Ints, target: int
) -> tuple[bool, Floats, Floats, float, Floats, float]:
    """From the same cross-products: whether a regression on the uncentred predictors can rely on
    the rest, which are the numbers of `conditional.Moments`.
    """
    count, size, last = products[0, 0], len(used), len(products) - 1
    means, about, cross = np.empty(size), np.empty((size, size)), np.empty(size)
    squares = products[last, last] - products[0, last] ** 2 / count
    accurate = squares >= _ENOUGH_DIGITS * scale[last]
    for a in range(size):
        shift = products[0, a + 1] / count
        means[a] = centre[used[a]] + shift
        cross[a] = products[a + 1, last] - shift * products[0, last]
        for b in range(size):
            about[a, b] = products[a + 1, b + 1] - shift * products[0, b + 1]
        accurate &= about[a, a] >= _ENOUGH_DIGITS * max(scale[a + 1], count * means[a] ** 2)
    return accurate, means, about, centre[target] + products[0, last] / count, cross, squares
