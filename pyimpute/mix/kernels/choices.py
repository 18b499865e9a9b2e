"""A block of rows, and the cells that each could be in: its choices, which are weighed together.

Each pass runs over all the choices of a block, so that its loop is long and has no branch.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.compiling import inlined, unsigned
from pyimpute._support.exponential import exponential


class Choices(NamedTuple):
    """For each: its row, its cell and its weight. `u` is (gaps, choices). A row's are adjacent."""

    rows: NDArray[np.uint32]
    cells: NDArray[np.uint32]
    weights: Floats
    u: Floats


@inlined
def exponentiate(weights: Floats, sizes: Ints) -> float:
    """From log weights to weights, of which each row's greatest is 1. Return the sum of those logs.

    Row i has `sizes[i]` choices.
    """
    at, removed = 0, 0.0
    for size in sizes:
        best = weights[unsigned(at)]
        for k in range(at + 1, at + size):
            best = max(best, weights[unsigned(k)])
        for k in range(at, at + size):
            weights[unsigned(k)] -= best
        at, removed = at + size, removed + best
    for k in range(at):
        weights[k] = exponential(weights[k])
    return removed


@inlined
def share_out(weights: Floats, sizes: Ints) -> float:
    """Scale each row's weights to a sum of 1. Return the sum of the logs of what they summed to."""
    at, product, logs = 0, 1.0, 0.0
    for size in sizes:
        total = 0.0
        for k in range(at, at + size):
            total += weights[unsigned(k)]
        for k in range(at, at + size):
            weights[unsigned(k)] /= total
        at, product = at + size, product * total
        if product > 1e200:
            product, logs = 1.0, logs + np.log(product)
    return logs + np.log(product)


@inlined
def keep_one(choices: Choices, sizes: Ints, gaps: int, uniforms: Floats) -> None:
    """Draw one choice for each row by its weights, and move those to the front."""
    rows, cells, weights, u = choices
    at = 0
    for i in range(len(sizes)):
        total = passed = 0.0
        for k in range(at, at + sizes[i]):
            total += weights[unsigned(k)]
        point, drawn = total * uniforms[i], at
        for k in range(at, at + sizes[i] - 1):
            passed += weights[unsigned(k)]
            drawn += passed <= point
        rows[i], cells[i], weights[i] = rows[unsigned(drawn)], cells[unsigned(drawn)], 1.0
        for a in range(gaps):
            u[a, i] = u[a, unsigned(drawn)]
        at += sizes[i]
