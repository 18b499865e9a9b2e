"""Putting donors in the order of their predictions, and finding a recipient's neighbours."""

import math

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.compiling import kernel, unsigned
from pyimpute._support.searching import first_of_nearest, places_among


def in_order(offered: Floats, values: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Both, by rising `offered`. As in mice, ties are broken once for all the recipients."""
    # NumPy sorts numbers several times as fast as it finds their order.
    (keys := _keys(offered)).sort()
    ordered, theirs = np.empty(len(keys)), np.empty(len(keys))
    if _unpack(keys, offered, values, ordered, theirs):
        _shuffle_ties(keys, theirs, rng.random(len(keys)))
    return ordered, theirs


@kernel
def _keys(offered: Floats) -> Ints:
    """Each one's place in their range, in the bits that its row's number leaves free.

    With a million donors, those within 10^-12 of the range count as tied.
    """
    low = high = offered[0]
    for row in range(len(offered)):
        low = offered[row] if offered[row] < low else low
        high = offered[row] if offered[row] > high else high
    bits, keys = math.frexp(len(offered))[1], np.empty(len(offered), np.int64)
    steps, width = float(1 << (62 - bits)), high - low if high > low else np.inf
    for row in range(len(offered)):
        keys[row] = np.int64((offered[row] - low) / width * steps) << bits | row
    return keys


@kernel
def _unpack(keys: Ints, offered: Floats, values: Floats, ordered: Floats, theirs: Floats) -> bool:
    """Leave only the places in the sorted `keys`, and say whether any are tied."""
    bits, tied = math.frexp(len(keys))[1], False
    for i in range(len(keys)):
        row = unsigned(keys[i] & ((1 << bits) - 1))
        ordered[i], theirs[i] = offered[row], values[row]
        keys[i] >>= bits
    for i in range(1, len(keys)):
        tied |= keys[i] == keys[i - 1]
    return tied


@kernel
def _shuffle_ties(places: Ints, values: Floats, uniforms: Floats) -> None:
    first = 0
    for i in range(1, len(places)):
        if places[i] != places[i - 1]:
            first = i
        else:
            other = first + int(uniforms[i] * (i + 1 - first))
            values[i], values[other] = values[other], values[i]


@kernel
def matched(
    offered: Floats, values: Floats, wanted: Floats, donors: int, uniforms: Floats
) -> Floats:
    """For each of `wanted`, the value of one of its `donors` nearest in the sorted `offered`."""
    places, count = places_among(offered, wanted), min(donors, len(offered))
    picked = np.empty(len(wanted))
    for row in range(len(wanted)):
        first = first_of_nearest(offered, wanted[row], places[row], count)
        picked[row] = values[first + int(uniforms[row] * count)]
    return picked
