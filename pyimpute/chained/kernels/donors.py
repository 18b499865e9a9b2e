"""Choosing donors.

Donors are sorted by their predictions, `offered`. `masses` holds their cumulative weights, from 0.
"""

import math

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.compiling import inlined, kernel, unsigned
from pyimpute._support.searching import first_of_nearest, places_among

# Why a recipient takes a residual: its donor is far off, or it is at an edge, or at a crowded one.
POOR, EDGE, GATHERED = 0, 1, 2

Sides = tuple[Floats, Floats]

# Standardised predictions this close differ only by rounding.
_TIED, _ROUNDING = 1e-10, 1e-8
# Gaps gather at an edge where they outnumber its donors so many times, in so many rows or more.
_CROWDING, _FEWEST_GATHERED = 3, 12
_HAND = 10


@kernel
def sort_keys(predictions: Floats, rows: Ints) -> Floats:
    """Those rows' predictions, with the row in the last bits: far quicker to sort than to rank."""
    keys, bits, low = np.empty(len(rows), np.int64), predictions.view(np.int64), _row_mask(rows)
    for i in range(len(rows)):
        keys[i] = bits[unsigned(rows[i])] & ~low | rows[i]
    return keys.view(np.float64)


@kernel
def read_keys(keys: Floats, rows: Ints, masses: Floats) -> Ints:
    """Return the keys' rows. Keys become predictions, and `masses` cumulative."""
    found, bits, low = np.empty(len(keys), np.int64), keys.view(np.int64), _row_mask(rows)
    total = masses[0] = 0.0
    for i in range(len(keys)):
        found[i], bits[i] = bits[i] & low, bits[i] & ~low
        masses[i + 1] = total = total + masses[i + 1]
    return found


@inlined
def _row_mask(rows: Ints) -> int:
    return (1 << math.frexp(max(rows[-1], 1) if len(rows) else 1)[1]) - 1


@kernel
def match_donors(
    offered: Floats, masses: Floats, wanted: Floats, count: int, uniforms: Floats
) -> Ints:
    """For each of `wanted`, one of its `count` nearest donors."""
    picked = places_among(offered, wanted)
    for row in range(len(wanted)):
        rank = int(uniforms[row] * count)
        place = first_of_nearest(offered, wanted[row], picked[row], count) + rank
        picked[row] = _among_tied(offered, masses, place, uniforms[row] * count - rank)
    return picked


@kernel
def match_in_plane(
    offered: Floats, masses: Floats, wanted: Floats, count: int, uniforms: Floats, second: Sides
) -> Ints:
    """Likewise, but near in a `second` score too, which the donors and the recipients have.

    A wider neighbourhood is dealt into `count` hands, and the nearest donor in one of them serves.
    """
    picked, (given, asked) = places_among(offered, wanted), second
    width = min(count * _HAND, len(offered))
    for row in range(len(wanted)):
        rank = int(uniforms[row] * count)
        first, best, least = first_of_nearest(offered, wanted[row], picked[row], width), 0, np.inf
        for place in range(first + rank, first + width, count):
            distance = (offered[place] - wanted[row]) ** 2 + (given[place] - asked[row]) ** 2
            best, least = (place, distance) if distance < least else (best, least)
        picked[row] = _among_tied(offered, masses, best, uniforms[row] * count - rank)
    return picked


@kernel
def mend_matches(
    offered: Floats,
    masses: Floats,
    recipients: Sides,
    count: int,
    near: float,
    uniforms: Floats,
    picked: Ints,
) -> tuple[Ints, Ints]:
    """The recipients that are to take a residual instead of a value, and why.

    They have drawn and fitted predictions. A donor may be `near` neither. At an edge a few donors,
    all on one side, would serve every recipient; so those pick again, from a pool of the outermost
    donors that grows with their number.
    """
    (wanted, fitted), donors, middle = recipients, len(offered), len(offered) // 2
    nudged, arrivals = np.empty(len(fitted)), np.zeros(donors + 1, np.int64)
    for row in range(len(fitted)):
        nudged[row] = fitted[row] + (_ROUNDING if fitted[row] < offered[middle] else -_ROUNDING)
    places = places_among(offered, nudged)
    for row in range(len(fitted)):
        places[row] = middle if abs(fitted[row] - offered[middle]) < _ROUNDING else places[row]
        arrivals[places[row]] += 1
    below, low_pool, low_way = _edge(offered, arrivals, len(fitted), count, 1)
    above, high_pool, high_way = _edge(offered, arrivals, len(fitted), count, -1)
    rows, ways, mended = np.empty(len(fitted), np.int64), np.empty(len(fitted), np.int64), 0
    for row in range(len(fitted)):
        donor, way = offered[picked[row]], POOR
        if places[row] < below:
            picked[row], way = _weighed(masses, 0, low_pool, uniforms[row]), low_way
        elif donors - places[row] < above:
            picked[row], way = _weighed(masses, donors - high_pool, donors, uniforms[row]), high_way
        elif min(abs(donor - wanted[row]), abs(donor - fitted[row])) <= near:
            continue
        rows[mended], ways[mended], mended = row, way, mended + 1
    return rows[:mended], ways[:mended]


@inlined
def _edge(
    offered: Floats, arrivals: Ints, recipients: int, count: int, inwards: int
) -> tuple[int, int, int]:
    """How many donors deep one edge is, the size of its pool, and whether gaps gather there."""
    donors, outermost = len(offered), 0 if inwards > 0 else -1
    crowding = _CROWDING * max(recipients / donors, 0.5)
    depth, best, beyond, passed = 0, _FEWEST_GATHERED * crowding / 2 - 1e-9, 0, 0
    # The surplus of recipients peaks where the crowding ends.
    for place in range(min(donors // 2, int(recipients / crowding) + 1)):
        beyond += arrivals[outermost + inwards * place]
        passed = max(passed, place + 1)
        if beyond - crowding * passed > best:
            here = offered[outermost + inwards * place]
            while passed < donors and abs(offered[outermost + inwards * passed] - here) < _ROUNDING:
                passed += 1
            if beyond - crowding * passed > best:
                depth, best = place + 1, beyond - crowding * passed
    way, beyond = GATHERED if depth else EDGE, 0
    depth = depth if depth else min(count, donors // 2)
    for place in range(depth):
        beyond += arrivals[outermost + inwards * place]
    return depth, min(max(count, beyond if way == GATHERED else round(beyond**0.5)), donors), way


@kernel
def pick_lenders(
    offered: Floats, masses: Floats, fitted: Floats, width: int, uniforms: Floats
) -> Ints:
    """For each recipient, a donor among the `width` around it.

    The neighbourhood takes in every donor that is tied with one of its ends.
    """
    # A row's tries come together, and share one search.
    points, count = np.empty(len(fitted)), 0
    for row in range(len(fitted)):
        points[count] = fitted[row]
        count += row == 0 or fitted[row] != fitted[row - 1]
    places, count, start, span = places_among(offered, points[:count]), 0, 0.0, 0.0
    for row in range(len(fitted)):
        if row == 0 or fitted[row] != fitted[row - 1]:
            first = min(max(places[count] - width // 2, 0), len(offered) - width)
            low, high = _with_ties(offered, first, first + width - 1, _ROUNDING)
            start, span, count = masses[low], masses[high] - masses[low], count + 1
        points[row] = start + uniforms[row] * span
    return places_among(masses[1:-1], points)


@kernel
def closest(ordered: Floats, wanted: Floats) -> Floats:
    """For each of `wanted`, the nearest of `ordered`."""
    places, found = places_among(ordered, wanted), np.empty(len(wanted))
    for row in range(len(wanted)):
        low, high = ordered[max(places[row] - 1, 0)], ordered[min(places[row], len(ordered) - 1)]
        found[row] = low if wanted[row] - low < high - wanted[row] else high
    return found


@inlined
def _among_tied(offered: Floats, masses: Floats, place: int, uniform: float) -> int:
    """Donors that are tied with the one at `place` share its chance, by their weights."""
    low, high = _with_ties(offered, place, place, _TIED)
    return place if high - low == 1 else _weighed(masses, low, high, uniform)


@inlined
def _with_ties(offered: Floats, first: int, last: int, margin: float) -> tuple[int, int]:
    """The range of the donors from `first` to `last`, and of all that are tied with those."""
    low, high = first, last + 1
    if low and offered[low - 1] >= offered[first] - margin:
        low = _count_below(offered, offered[first] - margin)
    if high < len(offered) and offered[high] < offered[last] + margin:
        high = _count_below(offered, offered[last] + margin)
    return low, high


@inlined
def _weighed(masses: Floats, low: int, high: int, uniform: float) -> int:
    point = masses[low] + uniform * (masses[high] - masses[low])
    return low + _count_below(masses[low + 1 : high], point)


@inlined
def _count_below(ordered: Floats, value: float) -> int:
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low
