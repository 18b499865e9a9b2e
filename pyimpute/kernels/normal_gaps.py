"""A row's gaps given the rest of it: their expected cross-products, and draws.

With precision K, the gaps M of a zero-filled row z are normal with precision K[M, M] = L L' and
mean -K[M, M]^-1 K[M, :] z. So a pattern factorises only its missing block. What the gaps add to
the cross-products is gathered in `filled`, as filled + filled'.
"""

import numpy as np

from pyimpute.arrays import Floats, Ints
from pyimpute.kernels import kernel
from pyimpute.kernels.cholesky import factorise, solve_lower, solve_transposed
from pyimpute.kernels.normal_patterns import Condensed, Gaps


@kernel
def _factorise_gaps(precision: Floats, gaps: Gaps, begin: int, size: int, factor: Floats) -> int:
    for a in range(size):
        for b in range(a + 1):
            factor[a, b] = precision[gaps.columns[begin + a], gaps.columns[begin + b]]
        factor[a, a] += gaps.precisions[begin + a]
    return factorise(factor, size)


@kernel
def _pull(
    precision: Floats, gaps: Gaps, begin: int, size: int, rows: Floats, row: int, values: Floats
) -> None:
    for a in range(size):
        column, total = gaps.columns[begin + a], 0.0
        for c in range(rows.shape[1]):
            total += precision[column, c] * rows[row, c]
        values[a] = gaps.pulls[begin + a] * rows[row, 0] - total


@kernel
def _add_row(
    filled: Floats, gaps: Gaps, begin: int, size: int, rows: Floats, row: int, values: Floats
) -> None:
    for a in range(size):
        column, value = gaps.columns[begin + a], values[a]
        for c in range(rows.shape[1]):
            filled[column, c] += value * rows[row, c]


@kernel
def _add_square(block: Floats, values: Floats, size: int) -> None:
    for a in range(size):
        value = values[a]
        for b in range(a + 1):
            block[a, b] += value * values[b]


@kernel
def _move_block(filled: Floats, gaps: Gaps, begin: int, size: int, block: Floats) -> None:
    for a in range(size):
        block[a, a] *= 0.5
        for b in range(a + 1):
            filled[gaps.columns[begin + a], gaps.columns[begin + b]] += block[a, b]
            block[a, b] = 0.0


@kernel
def expect(
    data: Condensed,
    gaps: Gaps,
    precision: Floats,
    filled: Floats,
    deviance: float,
    first: int,
    last: int,
) -> tuple[int, float]:
    """The E-step for a run of patterns. Return -1 or a failed column, and the updated deviance.

    Integrating the gaps out turns the zero-filled rows' deviance into the observed data's.
    """
    width = len(precision)
    factor, block, values = np.empty((width, width)), np.zeros((width, width)), np.empty(width)
    for pattern in range(first, last):
        begin, count = gaps.starts[pattern], data.counts[pattern]
        size = gaps.starts[pattern + 1] - begin
        if count == 0:
            continue
        failed = _factorise_gaps(precision, gaps, begin, size, factor)
        if failed >= 0:
            return gaps.columns[begin + failed] - 1, deviance
        for row in range(data.starts[pattern], data.starts[pattern + 1]):
            _pull(precision, gaps, begin, size, data.rows, row, values)
            solve_lower(factor, values, size)
            for a in range(size):
                deviance -= values[a] * values[a]
            solve_transposed(factor, values, size)
            _add_row(filled, gaps, begin, size, data.rows, row, values)
            _add_square(block, values, size)
        for a in range(size):
            deviance += 2 * count * np.log(factor[a, a])
            for b in range(a):
                values[b] = 0.0
            values[a] = np.sqrt(count)
            solve_transposed(factor, values, a + 1)
            _add_square(block, values, a + 1)
        _move_block(filled, gaps, begin, size, block)
    return -1, deviance


@kernel
def augment(
    data: Condensed,
    gaps: Gaps,
    precision: Floats,
    filled: Floats,
    stream: np.random.Generator,
    first: int,
    last: int,
) -> int:
    """The I-step for a run of patterns. Return -1, or a failed column.

    The rows that condensing removed had only noise left, so a Wishart draw stands for them.
    """
    width = len(precision)
    factor, block, values = np.empty((width, width)), np.zeros((width, width)), np.empty(width)
    for pattern in range(first, last):
        begin = gaps.starts[pattern]
        size = gaps.starts[pattern + 1] - begin
        failed = _factorise_gaps(precision, gaps, begin, size, factor)
        if failed >= 0:
            return gaps.columns[begin + failed] - 1
        for row in range(data.starts[pattern], data.starts[pattern + 1]):
            _pull(precision, gaps, begin, size, data.rows, row, values)
            solve_lower(factor, values, size)
            for a in range(size):
                values[a] += stream.standard_normal()
            solve_transposed(factor, values, size)
            _add_row(filled, gaps, begin, size, data.rows, row, values)
            _add_square(block, values, size)
        removed = int(data.counts[pattern]) - (data.starts[pattern + 1] - data.starts[pattern])
        for taken in range(min(removed, size)):
            a = size - 1 - taken
            for b in range(a):
                values[b] = stream.standard_normal()
            values[a] = np.sqrt(2 * stream.standard_gamma((removed - taken) / 2))
            solve_transposed(factor, values, a + 1)
            _add_square(block, values, a + 1)
        _move_block(filled, gaps, begin, size, block)
    return -1


@kernel
def fill(
    columns: Floats,
    order: Ints,
    starts: Ints,
    slots: Ints,
    slot_starts: Ints,
    gaps: Gaps,
    precision: Floats,
    cells: Floats,
    first: int,
    last: int,
) -> int:
    """Turn `cells` from standard normal noise into imputations. Return -1, or a failed column."""
    width = len(precision)
    factor, values = np.empty((width, width)), np.empty(width)
    held = np.zeros((1, width))
    held[0, 0] = 1.0
    for pattern in range(first, last):
        begin, slot = gaps.starts[pattern], slot_starts[pattern]
        size = gaps.starts[pattern + 1] - begin
        if size == 0:
            continue
        failed = _factorise_gaps(precision, gaps, begin, size, factor)
        if failed >= 0:
            return gaps.columns[begin + failed] - 1
        for row in order[starts[pattern] : starts[pattern + 1]]:
            for column in range(columns.shape[0]):
                value = columns[column, row]
                held[0, column + 1] = 0.0 if np.isnan(value) else value
            _pull(precision, gaps, begin, size, held, np.int64(0), values)
            solve_lower(factor, values, size)
            for a in range(size):
                values[a] += cells[slots[slot + a]]
            solve_transposed(factor, values, size)
            for a in range(size):
                cells[slots[slot + a]] = values[a]
            slot += size
    return -1
