"""Sorting rows by missingness pattern, and condensing each pattern to a few equivalent rows.

Columns are numbered from 1 here: place 0 of a row holds the constant 1, and a gap holds 0.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.cholesky import SINGULAR
from pyimpute._support.compiling import kernel

Places = NDArray[np.uint32]
Span = tuple[int, int]  # start and stop

_BLOCK = 128


class Gaps(NamedTuple):
    """Pattern g lacks `columns[starts[g]:starts[g + 1]]`.

    A cell prior gives its gap a precision and a pull, which is the precision times the mean.
    """

    starts: Places
    columns: Places
    precisions: Floats
    pulls: Floats


class Condensed(NamedTuple):
    """`rows[starts[g]:starts[g + 1]]` have the cross-products of pattern g's `counts[g]` rows."""

    starts: Places
    rows: Floats
    counts: Floats


@kernel
def mark_gaps(columns: Floats, keys: Ints) -> None:
    """Set a bit of `keys` (words, rows) for each gap."""
    for column in range(columns.shape[0]):
        word, bit = column // 64, 1 << (column % 64)
        for row in range(columns.shape[1]):
            keys[word, row] |= bit if np.isnan(columns[column, row]) else 0


@kernel
def number_patterns(keys: Ints, table: Ints, patterns: Ints, examples: Ints) -> int:
    """Number the distinct keys, with a row for each. `table` is zeros, a power of two long."""
    count = 0
    for row in range(keys.shape[1]):
        place = 0
        for word in range(keys.shape[0]):
            place = (place ^ keys[word, row]) * 0x2545F4914F6CDD1D
            place = (place ^ (place >> 32)) * 0x2545F4914F6CDD1D
            place ^= place >> 32
        while True:
            place &= len(table) - 1
            if table[place] == 0:
                examples[count] = row
                count += 1
                table[place] = count
                break
            differences = 0
            for word in range(keys.shape[0]):
                differences |= keys[word, row] ^ keys[word, examples[table[place] - 1]]
            if differences == 0:
                break
            place += 1
        patterns[row] = table[place] - 1
    return count


@kernel
def sort_rows(patterns: Ints, cursors: Ints, order: Ints) -> None:
    """A counting sort; `cursors` hold each pattern's first place, and are used up."""
    for row in range(len(patterns)):
        order[cursors[patterns[row]]] = row
        cursors[patterns[row]] += 1


@kernel
def condense(
    columns: Floats, order: Ints, starts: Ints, roots: Floats, into: Condensed, run: Span
) -> None:
    """Fill `into.rows`, which start as zeros. `roots` are the square roots of the rows' weights.

    A pattern with fewer places than rows gets the R factor of its [1, observed].
    """
    width = columns.shape[0] + 1
    places = np.zeros(width + 1, np.int64)
    block = np.empty((width, _BLOCK))
    chosen = np.empty(_BLOCK, np.int64)
    products = np.empty((width, width))
    rows = into.rows
    for pattern in range(run[0], run[1]):
        target, size = np.int64(into.starts[pattern]), 1
        for column in range(width - 1):
            places[size] = column + 1
            size += not np.isnan(columns[column, order[starts[pattern]]])

        if into.starts[pattern + 1] - target < size:
            for row in order[starts[pattern] : starts[pattern + 1]]:
                if roots[row] > 0:
                    rows[target, 0] = roots[row]
                    for a in range(1, size):
                        rows[target, places[a]] = roots[row] * columns[places[a] - 1, row]
                    target += 1
            continue

        for a in range(size):
            for b in range(a + 1):
                products[a, b] = 0.0
        for begin in range(starts[pattern], starts[pattern + 1], _BLOCK):
            held = 0
            for row in order[begin : min(begin + _BLOCK, starts[pattern + 1])]:
                chosen[held], block[0, held] = row, roots[row]
                held += roots[row] > 0
            for a in range(1, size):
                source = columns[places[a] - 1]
                for each in range(held):
                    block[a, each] = block[0, each] * source[chosen[each]]
            for a in range(size):
                for b in range(a + 1):
                    total = 0.0
                    for each in range(held):
                        total += block[a, each] * block[b, each]
                    products[a, b] += total

        # Cholesky, leaving a zero row where a column is determined within the pattern.
        for a in range(size):
            for b in range(a + 1):
                rest = products[a, b]
                for c in range(b):
                    rest -= products[a, c] * products[b, c]
                if b == a:
                    rest = np.sqrt(rest) if rest > SINGULAR * products[a, a] else 0.0
                else:
                    rest = rest / products[b, b] if products[b, b] > 0 else 0.0
                products[a, b] = rest
                rows[target + b, places[a]] = rest
