"""Turning predictions into imputed values.

Donors are sorted by their predictions, `offered`. `masses` holds their cumulative weights, from 0.
"""

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.compiling import inlined, kernel, unsigned
from pyimpute.chained.kernels.losses import small_exp

# How a recipient is served: by a donor's value, or at an edge or a crowded one by its residual.
MATCHED, EDGE, GATHERED = 0, 1, 2

# Standardised predictions this close differ only by rounding.
_TIED, _ROUNDING = 1e-10, 1e-8
# Gaps gather at an edge where they outnumber its donors so many times, in so many rows or more.
_CROWDING, _FEWEST_GATHERED = 3, 12


@kernel
def sort_keys(predictions: Floats, rows: Ints) -> Floats:
    """Those rows' predictions, with the row in the last bits: far quicker to sort than to rank."""
    keys, bits, low = np.empty(len(rows), np.int64), predictions.view(np.int64), _row_bits(rows)
    for i in range(len(rows)):
        keys[i] = bits[unsigned(rows[i])] & ~low | rows[i]
    return keys.view(np.float64)


@kernel
def read_keys(keys: Floats, rows: Ints, values: Floats, masses: Floats) -> Floats:
    """Return the values of the keys' rows. Keys become predictions, and `masses` cumulative."""
    found, bits, low = np.empty(len(keys)), keys.view(np.int64), _row_bits(rows)
    total = masses[0] = 0.0
    for i in range(len(keys)):
        found[i], bits[i] = values[unsigned(bits[i] & low)], bits[i] & ~low
        masses[i + 1] = total = total + masses[i + 1]
    return found


@inlined
def _row_bits(rows: Ints) -> int:
    low = 1
    while len(rows) and low < rows[-1]:
        low = 2 * low + 1
    return low


@kernel
def match_donors(
    offered: Floats, masses: Floats, wanted: Floats, count: int, uniforms: Floats
) -> Ints:
    """For each of `wanted`, one of its `count` nearest donors, by (2, wanted) `uniforms`.

    Donors tied with that neighbour share its chance, by their weights.
    """
    picked = _places(offered, wanted)
    for row in range(len(wanted)):
        value, right = wanted[row], picked[row]
        left, place, rank = right - 1, 0, int(uniforms[0, row] * count)
        # Every row takes the same steps, since a branch that is mispredicted costs more.
        for step in range(count):
            below = value - offered[max(left, 0)]
            above = offered[min(right, len(offered) - 1)] - value
            leftwards = np.int64((right == len(offered)) | ((left >= 0) & (below <= above)))
            place += (step == rank) * (right + leftwards * (left - right))
            left, right = left - leftwards, right + 1 - leftwards
        low, high = _with_ties(offered, place, place, _TIED)
        picked[row] = place if high - low == 1 else _weighed(masses, low, high, uniforms[1, row])
    return picked


@kernel
def mend_edges(
    offered: Floats, masses: Floats, fitted: Floats, count: int, uniforms: Floats, picked: Ints
) -> tuple[Ints, int]:
    """How each recipient is served, and the most drastic way. Those at an edge pick again.

    There a few donors, all on one side, would serve every recipient. So each takes a residual
    instead, from a pool of the outermost donors that grows with their number.
    """
    served, most, donors = np.zeros(len(fitted), np.int64), MATCHED, len(offered)
    for inwards in (1, -1):
        outer = offered[::inwards]
        way, limit, floor = GATHERED, _crowded_below(outer, fitted, inwards), np.inf
        if limit == -np.inf:
            way, limit = EDGE, inwards * outer[count - 1] - _ROUNDING
            floor = inwards * outer[donors - count] + _ROUNDING
        recipients = 0
        for value in fitted:
            recipients += inwards * value < limit and inwards * value <= floor
        size = min(max(count, recipients if way == GATHERED else round(recipients**0.5)), donors)
        first = 0 if inwards > 0 else donors - size
        for row in range(len(fitted) if recipients else 0):
            if inwards * fitted[row] < limit and inwards * fitted[row] <= floor:
                picked[row] = _weighed(masses, first, first + size, uniforms[row])
                served[row], most = way, max(most, way)
    return served, most


@kernel
def _crowded_below(outer: Floats, fitted: Floats, inwards: int) -> float:
    """Times `inwards`, where the stretch ends in which recipients crowd the `outer` donors."""
    crowding = _CROWDING * max(len(fitted) / len(outer), 0.5)
    reach = min(len(outer) // 2, int(len(fitted) / crowding)) + 1
    ends, arrivals = np.empty(reach), np.zeros(reach, np.int64)
    for place in range(reach):
        ends[place] = inwards * outer[place] - _ROUNDING
    for value in fitted:
        if inwards * value < ends[-1]:
            arrivals[_count_below(ends, inwards * value)] += 1
    # The surplus peaks where the crowding ends.
    best, limit, beyond, passed = _FEWEST_GATHERED * crowding / 2 - 1e-9, -np.inf, 0, 0
    for place in range(reach):
        beyond += arrivals[place]
        while passed < len(outer) and inwards * outer[passed] < ends[place] + 2 * _ROUNDING:
            passed += 1
        if beyond - crowding * passed > best:
            best, limit = beyond - crowding * passed, ends[place]
    return limit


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
    places, count, start, span = _places(offered, points[:count]), 0, 0.0, 0.0
    for row in range(len(fitted)):
        if row == 0 or fitted[row] != fitted[row - 1]:
            first = min(max(places[count] - width // 2, 0), len(offered) - width)
            low, high = _with_ties(offered, first, first + width - 1, _ROUNDING)
            start, span, count = masses[low], masses[high] - masses[low], count + 1
        points[row] = start + uniforms[row] * span
    return _places(masses[1:-1], points)


@kernel
def challenge(logs: Floats, tries: Ints, lapsed: Bools, uniforms: Floats, stays: Floats) -> Ints:
    """Each row's winner among `logs`, which holds the present values' and then each row's `tries`.

    Writes each present value's chance of staying to `stays`.
    """
    winners, first = np.empty(len(tries), np.int64), len(tries)
    for row in range(len(tries)):
        weights, best, total = logs[first : first + tries[row]], -1e30, 0.0
        for i in range(len(weights)):
            best = weights[i] if weights[i] > best else best
        for i in range(len(weights)):
            weights[i] = small_exp(np.float32(weights[i] - best))
            total += weights[i]
        point, place, passed = uniforms[0, row] * total, 0, 0.0
        for i in range(len(weights) - 1):
            passed += weights[i]
            place += passed < point
        held = 0.0 if lapsed[row] else np.exp(logs[row] - best)
        stays[row] = 1 - total / max(total - weights[place] + held, total)
        winners[row] = row if uniforms[1, row] < stays[row] else first + place
        first += len(weights)
    return winners


@kernel
def closest(ordered: Floats, wanted: Floats) -> Floats:
    """For each of `wanted`, the nearest of `ordered`."""
    places, found = _places(ordered, wanted), np.empty(len(wanted))
    for row in range(len(wanted)):
        low, high = ordered[max(places[row] - 1, 0)], ordered[min(places[row], len(ordered) - 1)]
        found[row] = low if wanted[row] - low < high - wanted[row] else high
    return found


@kernel
def moments(cells: Floats, ends: Ints, found: Floats) -> None:
    """Write each stretch's mean and standard deviation, without its NaN, to a row of `found`."""
    for part in range(len(ends)):
        some, count, total, squares = cells[ends[part - 1] if part else 0 : ends[part]], 0, 0.0, 0.0
        for i in range(len(some)):
            count += not np.isnan(some[i])
            total += 0.0 if np.isnan(some[i]) else some[i]
        mean = total / max(count, 1)
        for i in range(len(some)):
            squares += 0.0 if np.isnan(some[i]) else (some[i] - mean) ** 2
        found[part, 0], found[part, 1] = mean, np.sqrt(squares / max(count - 1, 1))


@kernel
def _places(ordered: Floats, values: Floats) -> Ints:
    """How many of `ordered` lie below each value. The searches go in step, and so overlap."""
    places, size = np.zeros(len(values), np.int64), len(ordered)
    while size:
        half = max(size >> 1, 1)
        for i in range(len(values)):
            places[i] += half & -np.int64(ordered[unsigned(places[i] + half - 1)] < values[i])
        size -= half
    return places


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
