"""Finding many values' places among sorted numbers."""

import numpy as np
from numpy.typing import NDArray

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.compiling import inlined, kernel, unsigned

_BLOCK = 512


@kernel
def count_below(ordered: Floats, values: Floats, places: NDArray) -> NDArray:
    """Add to `places`, which come as zeros, how many of `ordered` lie below each value.

    A block of values is bisected in step, with no branch, several times as fast as `searchsorted`.
    """
    for start in range(0, len(values), _BLOCK):
        block, found = values[start : start + _BLOCK], places[start : start + _BLOCK]
        left = len(ordered) + 1
        while left > 1:
            half = left >> 1
            for row in range(len(block)):
                found[row] += half * (ordered[unsigned(found[row] + half - 1)] < block[row])
            left -= half
    return places


@kernel
def places_among(ordered: Floats, values: Floats) -> Ints:
    return count_below(ordered, values, np.zeros(len(values), np.int64))


@inlined
def first_of_nearest(offered: Floats, value: float, place: int, count: int) -> int:
    """The first of the `count` donors nearest a value, which has `place` of them below it."""
    first = start = max(place - count, 0)
    for each in range(start, min(place, len(offered) - count)):
        first += offered[unsigned(each)] + offered[unsigned(each + count)] < 2 * value
    return first
