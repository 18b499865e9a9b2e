"""The E-step and the I-step (Little and Schluchter 1985), which visit only incomplete rows.

With P the inverse covariance, L L' its block for a row's gaps, y the row with 0 in its gaps, and
u = L^-1 (P mean - P y) over the gaps, a cell's log weight is
log probability - mean' P mean / 2 + y' P mean + u' u / 2, and the gaps are N(L'^-1 u, (L L')^-1).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.cholesky import factorise, solve_lower, solve_transposed
from pyimpute._support.compiling import inlined, kernel, unsigned
from pyimpute.mix.kernels.choices import Choices, exponentiate, keep_one, share_out
from pyimpute.mix.kernels.theta import Theta

_BLOCK = 512


class Rows(NamedTuple):
    """Rows in runs that lack the same measurements, with 0 in the gaps of `y`.

    Either every row of a run has a known cell, or none has.
    Run k is `starts[k]` to `starts[k + 1]`, and lacks the first `lacking[k]` of `gaps[k]`. Row i
    could be in `sizes[i]` cells: `base[i]` plus the `offsets` from `first[i]` on; none in over
    `most`.
    """

    y: Floats
    starts: Ints
    lacking: Ints
    gaps: NDArray[np.uint32]
    base: NDArray[np.uint32]
    first: Ints
    sizes: Ints
    offsets: NDArray[np.uint32]
    most: int


class Totals(NamedTuple):
    """Each cell's rows and sums. The cross-products are `products` plus its transpose."""

    counts: Floats
    sums: Floats
    products: Floats


class Natural(NamedTuple):
    """P; each cell's P mean; and its log probability - mean' P mean / 2."""

    precision: Floats
    slopes: Floats
    levels: Floats


@kernel
def _invert(factor: Floats, size: int, inverse: Floats) -> None:
    for a in range(size):
        for b in range(size):
            inverse[a, b] = a == b
        solve_lower(factor, inverse[a], size)
        solve_transposed(factor, inverse[a], size)


@kernel
def to_natural(theta: Theta, natural: Natural) -> int:
    """Return -1, or a measurement with no variance left."""
    (probabilities, mean, cov), (precision, slopes, levels) = theta, natural
    size, factor = len(cov), cov.copy()
    failed = factorise(factor, size)
    if failed < 0:
        _invert(factor, size, precision)
        for cell in range(len(mean)):
            square = 0.0
            for a in range(size):
                slope = 0.0
                for b in range(size):
                    slope += precision[a, b] * mean[cell, b]
                slopes[cell, a] = slope
                square += slope * mean[cell, a]
            levels[cell] = np.log(probabilities[cell]) - square / 2
    return failed


@inlined
def _list_choices(rows: Rows, start: int, end: int, choices: Choices) -> tuple[int, int]:
    """Those of as many rows from `start` as fit. Return where the rows stop, and the count."""
    count, stop = 0, start
    while stop < end and count + rows.sizes[unsigned(stop)] <= len(choices.cells):
        i = unsigned(stop)
        for k in range(rows.first[i], rows.first[i] + rows.sizes[i]):
            at = unsigned(count)
            choices.rows[at], choices.weights[at] = i, 1.0
            choices.cells[at] = rows.base[i] + rows.offsets[unsigned(k)]
            count += 1
        stop += 1
    return stop, count


@inlined
def _whiten(
    y: Floats, natural: Natural, gaps: NDArray, factor: Floats, choices: Choices, count: int
) -> None:
    """Fill u. The factor's diagonal holds reciprocals."""
    (precision, slopes, _), (rows, cells, _, u) = natural, choices
    for a in range(len(gaps)):
        column, pull = gaps[a], 0.0
        for k in range(count):
            if k == 0 or rows[k] != rows[k - 1]:
                pull = 0.0
                for j in range(len(precision)):
                    pull += precision[column, j] * y[rows[k], j]
            u[a, k] = slopes[cells[k], column] - pull
        for b in range(a):
            for k in range(count):
                u[a, k] -= factor[a, b] * u[b, k]
        for k in range(count):
            u[a, k] *= factor[a, a]


@inlined
def _unwhiten(factor: Floats, size: int, u: Floats, count: int) -> None:
    for step in range(size):
        a = unsigned(size - 1 - step)
        for k in range(count):
            u[a, k] *= factor[a, a]
        for b in range(a):
            for k in range(count):
                u[b, k] -= factor[a, b] * u[a, k]


@inlined
def _log_weights(y: Floats, natural: Natural, size: int, choices: Choices, count: int) -> None:
    (_, slopes, levels), (rows, cells, weights, u) = natural, choices
    for k in range(count):
        score = levels[cells[k]]
        for j in range(slopes.shape[1]):
            score += y[rows[k], j] * slopes[cells[k], j]
        weights[k] = score
    for a in range(size):
        for k in range(count):
            weights[k] += u[a, k] * u[a, k] / 2


@inlined
def _add_rows(y: Floats, choices: Choices, count: int, totals: Totals) -> None:
    """Add what the rows show to the cells that they were given."""
    (rows, cells, weights, _), (counts, sums, _) = choices, totals
    for k in range(count):
        row, cell, share = rows[k], cells[k], weights[k]
        counts[cell] += share
        for j in range(sums.shape[1]):
            sums[cell, j] += share * y[row, j]


@inlined
def _add_gaps(y: Floats, gaps: NDArray, choices: Choices, count: int, totals: Totals) -> None:
    (rows, cells, weights, u), (_, sums, products) = choices, totals
    for a in range(len(gaps)):
        column, value = gaps[a], 0.0
        for k in range(count):
            part = weights[k] * u[a, k]
            sums[cells[k], column] += part
            value += part
            if k == count - 1 or rows[k] != rows[k + 1]:
                for j in range(len(products)):
                    products[column, j] += value * y[rows[k], j]
                value = 0.0
        for b in range(a + 1):
            total = 0.0
            for k in range(count):
                total += weights[k] * u[a, k] * u[b, k]
            products[column, gaps[b]] += total / 2 if a == b else total


@kernel
def visit(
    rows: Rows,
    natural: Natural,
    totals: Totals,
    drawing: bool,
    kept: tuple[Ints, Floats],
    rng: np.random.Generator,
) -> float:
    """Add the gaps' expected or drawn part to `totals`, which hold all that is observed.

    A draw goes into `kept` too, unless that is empty. Without `drawing`, return the rows'
    log-likelihood, but for the terms in y' P y, log det P and 2 pi, and for those that the observed
    totals give. It is not finite if a row is impossible.
    """
    (y, starts, lacking, every_gap, _, _, sizes, _, most), precision = rows, natural.precision
    (kept_cells, kept_y), width, room = kept, len(precision), max(_BLOCK, most)
    factor, spread, loglik = np.empty((width, width)), np.empty((width, width)), 0.0
    places, uniforms, u = np.empty((2, room), np.uint32), np.empty(room), np.empty((width, room))
    choices = Choices(places[0], places[1], np.empty(room), u)
    for run in range(len(lacking)):
        size, start, end = lacking[run], starts[run], starts[run + 1]
        gaps = every_gap[run, :size]
        for a in range(size):
            for b in range(a + 1):
                factor[a, b] = precision[gaps[a], gaps[b]]
        factorise(factor, size)
        if not drawing:
            _invert(factor, size, spread)
            for a in range(size):
                loglik -= (end - start) * np.log(factor[a, a])
                for b in range(size):
                    totals.products[gaps[a], gaps[b]] += (end - start) * spread[a, b] / 2
        for a in range(size):
            factor[a, a] = 1 / factor[a, a]

        while start < end:
            stop, count = _list_choices(rows, start, end, choices)
            _whiten(y, natural, gaps, factor, choices, count)
            if count > stop - start:
                _log_weights(y, natural, size, choices, count)
                loglik += exponentiate(choices.weights, sizes[start:stop])
                if drawing:
                    count = stop - start
                    for k in range(count):
                        uniforms[k] = rng.random()
                    keep_one(choices, sizes[start:stop], size, uniforms)
                else:
                    loglik += share_out(choices.weights, sizes[start:stop])
                _add_rows(y, choices, count, totals)
            elif not drawing:
                for a in range(size):
                    for k in range(count):
                        loglik += u[a, k] * u[a, k] / 2
            for a in range(size if drawing else 0):
                for k in range(count):
                    u[a, k] += rng.standard_normal()
            _unwhiten(factor, size, u, count)
            _add_gaps(y, gaps, choices, count, totals)
            for k in range(count if len(kept_cells) else 0):
                kept_cells[start + k] = choices.cells[k]
                for a in range(size):
                    kept_y[start + k, gaps[a]] = u[a, k]
            start = stop
    return loglik
