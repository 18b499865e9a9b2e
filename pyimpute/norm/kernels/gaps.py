"""The gaps given the rest of their rows: the E-step, the I-step, and writing an imputation.

What the gaps add to the cross-products is gathered in `filled`, as filled + filled'.
"""

from typing import NamedTuple

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.compiling import inlined, kernel, unsigned
from pyimpute.norm.kernels import block
from pyimpute.norm.kernels.patterns import Condensed, Gaps, Places, Span

# So many rows fit in the cache, where they can be read in any order.
STRETCH = 2048


class Visits(NamedTuple):
    """The rows, sorted by pattern within each stretch. Visit v fills cells `slots[starts[v]:]`."""

    rows: Places
    patterns: Places
    starts: Places
    slots: Places


@kernel
def expect(
    data: Condensed, gaps: Gaps, precision: Floats, filled: Floats, deviance: float, run: Span
) -> tuple[int, float]:
    """The E-step for a run of patterns. Return -1 or a failed column, and the updated deviance.

    Integrating the gaps out turns the zero-filled rows' deviance into the observed data's.
    """
    factor, inverse = np.empty(precision.shape), np.empty(precision.shape)
    values, failed = np.empty(len(precision)), -1
    for pattern in range(unsigned(run[0]), unsigned(run[1])):
        begin, count = gaps.starts[pattern], data.counts[pattern]
        size = unsigned(gaps.starts[pattern + 1] - begin)
        if count == 0:
            continue
        failed = block.factorise(precision, gaps, begin, size, factor, values)
        if failed >= 0:
            break
        for row in range(data.starts[pattern], data.starts[pattern + 1]):
            block.whitened_mean(precision, gaps, begin, size, factor, data.rows, row, values)
            for a in range(size):
                deviance -= values[a] * values[a]
            block.unwhiten(factor, values, size)
            block.add_cross(filled, gaps, begin, size, data.rows, row, values)
            block.add_square(filled, gaps, begin, size, values)
        block.add_covariance(filled, gaps, begin, size, factor, count, inverse)
        for a in range(size):
            deviance -= 2 * count * np.log(factor[a, a])
    return failed, deviance


@inlined
def augment(
    data: Condensed,
    gaps: Gaps,
    precision: Floats,
    filled: Floats,
    factor: Floats,
    values: Floats,
    stream: np.random.Generator,
    first: int,
    last: int,
) -> int:
    """The I-step for a run of patterns. Return -1, or a failed column.

    The rows that condensing removed had only noise left, so a Wishart draw stands for them.
    """
    for pattern in range(unsigned(first), unsigned(last)):
        begin = gaps.starts[pattern]
        size = unsigned(gaps.starts[pattern + 1] - begin)
        failed = block.factorise(precision, gaps, begin, size, factor, values)
        if failed >= 0:
            return failed
        removed = int(data.counts[pattern])
        for row in range(data.starts[pattern], data.starts[pattern + 1]):
            block.whitened_mean(precision, gaps, begin, size, factor, data.rows, row, values)
            for a in range(size):
                values[a] += stream.standard_normal()
            block.unwhiten(factor, values, size)
            block.add_cross(filled, gaps, begin, size, data.rows, row, values)
            block.add_square(filled, gaps, begin, size, values)
            removed -= 1
        for taken in range(min(removed, size)):
            length = unsigned(size - taken)
            for b in range(length - 1):
                values[b] = stream.standard_normal()
            values[length - 1] = np.sqrt(2 * stream.standard_gamma((removed - taken) / 2))
            block.unwhiten(factor, values, length)
            block.add_square(filled, gaps, begin, length, values)
    return -1


@kernel
def plan_visits(columns: Floats, order: Ints, firsts: Ints, sizes: Ints, visits: Visits) -> None:
    """Fill `visits`. Pattern g has `sizes[g]` gaps, and the rows of `order` from `firsts[g]`."""
    (rows, patterns, starts, slots), slot, cell = visits, 0, 0
    cursors = np.empty(len(order), np.int64)
    for top in range(0, len(order), STRETCH):
        cursors[top // STRETCH] = top
    for pattern in range(len(sizes)):
        for at in range(firsts[pattern], firsts[pattern + 1]):
            visit = cursors[order[at] // STRETCH]
            rows[visit], patterns[visit] = order[at], pattern
            cursors[order[at] // STRETCH] += 1
    for visit in range(len(rows)):
        starts[visit] = cursors[rows[visit]] = slot
        slot += sizes[patterns[visit]]
    for column in range(len(columns)):
        for row in range(len(rows)):
            if np.isnan(columns[column, row]):
                slots[cursors[row]] = cell
                cursors[row] += 1
                cell += 1


@kernel
def fill(
    columns: Floats, visits: Visits, gaps: Gaps, precisions: Floats, drawn: Floats, run: Span
) -> int:
    """Turn each row of `drawn` from standard normal noise into an imputation, by its own precision.

    Return -1, or a failed column.
    """
    (rows, patterns, starts, slots), (first, last), width = visits, run, precisions.shape[1]
    factor, values = np.empty((width, width)), np.empty(width)
    held = np.zeros((min(STRETCH, len(rows)), width))
    for top in range(first - first % STRETCH, last, STRETCH):
        for row in range(unsigned(min(STRETCH, len(rows) - top))):
            held[row, 0] = 1.0
            for column in range(len(columns)):
                value = columns[column, unsigned(top + row)]
                held[row, column + 1] = 0.0 if np.isnan(value) else value
        for each in range(len(drawn)):
            precision, cells, factorised = precisions[each], drawn[each], -1
            for visit in range(unsigned(max(top, first)), unsigned(min(top + STRETCH, last))):
                pattern, slot, row = patterns[visit], starts[visit], unsigned(rows[visit] - top)
                begin = gaps.starts[pattern]
                size = unsigned(gaps.starts[pattern + 1] - begin)
                if size == 0:
                    continue
                if pattern != factorised:
                    factorised = pattern
                    failed = block.factorise(precision, gaps, begin, size, factor, values)
                    if failed >= 0:
                        return failed
                block.whitened_mean(precision, gaps, begin, size, factor, held, row, values)
                for a in range(size):
                    values[a] += cells[slots[slot + a]]
                block.unwhiten(factor, values, size)
                for a in range(size):
                    cells[slots[slot + a]] = values[a]
    return -1
