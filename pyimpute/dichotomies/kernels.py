"""The exact distribution of a maximally selected statistic, given both margins (Boulesteix 2006).

A table is a path: the events among the first rows, cut by cut. It is rejected at the first cut
where it leaves the band of counts whose statistic is under the observed maximum. The recursion
carries P(no rejection yet | count so far), which lies in [0, 1], and meets the hypergeometric
weights only in logarithms, so no term overflows and none is subtracted.
"""

import math

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.compiling import kernel

Edges = tuple[int, int, int, int]

_NEGLIGIBLE = 1e-17
_CERTAIN = 1 - 1e-14


@kernel
def statistic(events: float, size: float, all_events: float, total: float, pearson: bool) -> float:
    """G² or Pearson's statistic of the 2 x 2 table with `events` among its first `size` rows."""
    excess = (events * total - size * all_events) / total
    found = 0.0
    for rows, sign in ((size, 1.0), (total - size, -1.0)):
        for outcomes, gap in ((all_events, sign * excess), (total - all_events, -sign * excess)):
            expected = rows * outcomes / total
            if pearson:
                found += gap * gap / expected
            elif expected + gap > 0.5:
                found += 2 * (expected + gap) * math.log1p(gap / expected)
    return max(found, 0.0)


@kernel
def statistics(events: Ints, sizes: Ints, pearson: bool) -> Floats:
    """At each cut. Both arrays are running totals, which end with the whole table's."""
    found = np.empty(len(sizes) - 1)
    for cut in range(len(found)):
        found[cut] = statistic(
            float(events[cut]), float(sizes[cut]), float(events[-1]), float(sizes[-1]), pearson
        )
    return found


@kernel
def band_end(
    inside: int, outside: int, size: int, events: int, total: int, pearson: bool, level: float
) -> int:
    """The last count with a statistic under `level`, going from `inside` towards `outside`."""
    while abs(outside - inside) > 1:
        middle = (inside + outside) // 2
        if statistic(float(middle), float(size), float(events), float(total), pearson) < level:
            inside = middle
        else:
            outside = middle
    return inside


@kernel
def log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1.0) - math.lgamma(k + 1.0) - math.lgamma(n - k + 1.0)


@kernel
def odds_of_next(count: int, way: int, drawn: int, events: int, total: int) -> float:
    """The hypergeometric P(count + way) / P(count), for a `way` of 1 or -1."""
    spare = float(total - events - drawn + count)
    if way > 0:
        return float(events - count) * (drawn - count) / ((count + 1.0) * (spare + 1))
    return count * spare / ((events - count + 1.0) * (drawn - count + 1))


@kernel
def survival(count: int, alive: Floats, edges: Edges) -> float:
    """The band is edges[0] to edges[3]. From edges[1] to edges[2], `alive` is 1 and not stored."""
    if not edges[0] <= count <= edges[3]:
        return 0.0
    return 1.0 if edges[1] <= count <= edges[2] else alive[count]


@kernel
def survived(count: int, size: int, earlier: int, alive: Floats, edges: Edges) -> float:
    """P(no rejection up to the cut after `earlier` rows | `count` events among `size` rows)."""
    likeliest = (count + 1) * (earlier + 1) // (size + 2)
    mass, kept = 0.0, 0.0
    for way in (1, -1):
        at = likeliest if way > 0 else likeliest - 1
        weight = 1.0 if way > 0 else odds_of_next(likeliest, way, earlier, count, size)
        while weight > _NEGLIGIBLE:
            mass += weight
            kept += weight * survival(at, alive, edges)
            weight *= odds_of_next(at, way, earlier, count, size)
            at += way
    return kept / mass


@kernel
def advance(
    sizes: Ints,
    events: int,
    pearson: bool,
    level: float,
    first: int,
    last: int,
    alive: Floats,
    edges: Edges,
    log_rejected: Floats,
) -> Edges:
    """Fill `log_rejected[first:last]`: log chances of a first rejection below and above the band.

    The state is `edges`, which is returned, and the row of `alive` that has the cut's parity.
    """
    total = sizes[-1]
    for cut in range(first, last):
        size, earlier = sizes[cut], sizes[cut - 1] if cut else 0
        before, after = alive[1 - cut % 2], alive[cut % 2]
        expected = size * events // total
        least, most = max(0, size + events - total), min(size, events)
        low = band_end(expected + 1, least - 1, size, events, total, pearson, level)
        high = band_end(expected, most + 1, size, events, total, pearson, level)

        for side, way, count in ((0, -1, low - 1), (1, 1, high + 1)):
            if not least <= count <= most:
                continue
            log_edge = log_choose(events, count) + log_choose(total - events, size - count)
            reach = edges[0] if way < 0 else edges[3] + size - earlier
            weight, rejected = 1.0, 0.0
            while weight > _NEGLIGIBLE and (reach - count) * way >= 0:
                rejected += weight * survived(count, size, earlier, before, edges)
                weight *= odds_of_next(count, way, size, events, total)
                count += way
            log_rejected[cut, side] = log_edge - log_choose(total, size) + np.log(rejected)

        # Survival rises to one peak, so between two counts where it is certain, it is certain.
        sure_low, sure_high = low, high
        for way in (1, -1):
            while sure_low <= sure_high:
                count = sure_low if way > 0 else sure_high
                if size - earlier == 1:
                    # The usual step when x has many values: the last row was an event, or not.
                    fewer, same = survival(count - 1, before, edges), survival(count, before, edges)
                    after[count] = same + (fewer - same) * (count / size)
                else:
                    after[count] = survived(count, size, earlier, before, edges)
                if after[count] > _CERTAIN:
                    break
                sure_low, sure_high = sure_low + (way > 0), sure_high - (way < 0)
        edges = (low, sure_low, sure_high, high)
    return edges
