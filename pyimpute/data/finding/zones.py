"""The values of one column, the gate, at which nobody answers another."""

import math
from dataclasses import dataclass

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.data.finding import kernels
from pyimpute.data.finding.edges import neighbours_rate, sharpness
from pyimpute.data.finding.items import DOZENS, Item, strays_allowed

_FEWEST_ANSWERS = 5
_SHARP = 6.0


@dataclass(frozen=True, eq=False)
class Zone:
    """`closed` marks the gate's distinct values, and last its blank, at which nobody is asked."""

    gate: Item
    closed: Bools
    size: int
    rate: float

    @property
    def rows(self) -> Bools:
        return self.closed.take(self.gate.ranks)

    @property
    def interior(self) -> bool:
        return not (self.closed[0] or self.closed[-2])

    def opposite(self) -> list[str]:
        """Conditions of which one holds outside the zone."""
        if self.closed[-1]:
            return [f"!is.na({self.gate.quoted})"]
        if self.gate.column.categorical:
            return [self.gate.among(~self.closed[:-1])]
        first, last = self.closed.nonzero()[0][[0, -1]]
        below = [self.gate.below(first - 1, first)] if first else []
        above = [] if self.closed[-2] else [self.gate.below(last, last + 1, opposite=True)]
        return below + above


def _blankness(rows: Ints, answers: Ints) -> Floats:
    kernels.blankness(rows, answers, evidence := np.empty(len(rows)))
    return evidence


def find_zone(gate: Item, rows: Ints, answered: Bools, needed: float, beat: int = 0) -> Zone | None:
    """The gate's largest zone among those rows, if its log-likelihood ratio is as `needed`.

    It must also have more rows than there are to `beat`.
    """
    count = len(gate.distinct) + 1
    sizes, hits = np.zeros((2, count), dtype=np.int64)
    kernels.count_answers(gate.ranks, rows, answered, sizes, hits)
    # Only a tick box's blank is an answer. Any other may be a gap that the two columns share.
    held = sizes[: None if count == 2 else -1].nonzero()[0]
    sizes, hits = sizes[held], hits[held]
    if len(held) < 2 or hits.sum() < _FEWEST_ANSWERS:
        return None
    choose = _closed_levels if gate.column.categorical or count == 2 else _closed_range
    shut = choose(gate, sizes, hits)
    if (size := int(sizes[shut].sum())) <= beat or not hits[~shut].any():
        return None

    ends = np.flatnonzero(np.diff(shut)) + 1
    ranged = gate.column.kind != "nominal" and count > 3
    if gate.column.categorical:
        ranged &= len(ends) == int(shut[0]) + int(shut[-1])
        needed += shut.sum() * math.log(len(held) / 2)
    sides = [_from_the_zone(sizes, hits, shut, end) for end in ends.tolist()] if ranged else []
    rates = [neighbours_rate(n[edge:], k[edge:]) for n, k, edge in sides]
    rate = min(rates) if ranged else _lowest_rate(sizes[~shut], hits[~shut])
    strays = hits[shut].sum()
    if rate * size < DOZENS or strays > strays_allowed(rate * size):
        return None
    if _fit(sizes[shut], hits[shut]) + _fit(sizes[~shut], hits[~shut]) - _fit(sizes, hits) < needed:
        return None
    if ranged and sum(sharpness(*side) for side in sides) < _SHARP * len(sides):
        return None

    closed = np.zeros(count, dtype=bool)
    closed[held[shut]] = True
    if ranged:
        # Values that these rows lack go with the zone, unless answers lie on both sides of them.
        after = held.searchsorted(np.arange(count - 1))
        closed[:-1] |= shut[np.maximum(after - 1, 0)] & shut[np.minimum(after, len(held) - 1)]
    return Zone(gate, closed, size, rate)


def _closed_levels(gate: Item, sizes: Ints, hits: Ints) -> Bools:
    shut = _blankness(sizes, hits) > math.log(len(sizes) / 2)
    if gate.column.kind == "ordinal":
        for way in (slice(None), slice(None, None, -1)):
            silent = np.logical_and.accumulate((shut | (hits == 0))[way])
            shut[way] |= silent & shut[way][silent].any()
    return shut


def _closed_range(gate: Item, sizes: Ints, hits: Ints) -> Bools:
    """The run of values with the greatest sum of evidence."""
    # Wide zones on both sides of a narrow band of answers outweigh it, unless strays cost more.
    for extra in (0, 200):
        total = np.append(0, (_blankness(sizes, hits) - extra * hits).cumsum())
        stop = int((total - np.minimum.accumulate(total)).argmax())
        start = int(total[: stop + 1].argmin())
        allowed = min(strays_allowed(int(sizes[start:stop].sum())), hits.sum() / 10)
        if hits[start:stop].sum() <= allowed:
            break
    shut = np.zeros(len(sizes), dtype=bool)
    if start == 0 or stop == len(sizes):
        shut[start:stop] = True
    elif not _has_answers(hits[:start], hits):
        shut[:stop] = True
    elif not _has_answers(hits[stop:], hits):
        shut[start:] = True
    else:
        # One or two numbers amid others are codes of sites or interviewers, whose blanks are gaps.
        shut[start:stop] = stop - start > 2
    return shut


def _has_answers(part: Ints, hits: Ints) -> bool:
    return int(part.sum()) > min(_FEWEST_ANSWERS, strays_allowed(int(hits.sum())))


def _from_the_zone(sizes: Ints, hits: Ints, shut: Bools, end: int) -> tuple[Ints, Ints, int]:
    """The counts of the closed and open runs that meet at `end`, closed first; and the edge."""
    ends = [0, *(np.flatnonzero(np.diff(shut)) + 1), len(shut)]
    start, stop = ends[ends.index(end) - 1], ends[ends.index(end) + 1]
    if shut[start]:
        return sizes[start:stop], hits[start:stop], end - start
    return sizes[start:stop][::-1], hits[start:stop][::-1], stop - end


def _lowest_rate(sizes: Ints, hits: Ints) -> float:
    """Unordered levels are all neighbours. Where their rates differ, the fade is carried on."""
    from scipy.special import ndtr, ndtri

    rates = (hits + 0.5) / (sizes + 1)
    errors = np.sqrt(rates * (1 - rates) / sizes * (1 + math.log(len(sizes))))
    low, high = ndtri(np.clip([(rates + errors).min(), (rates - errors).max()], 1e-9, 0.99))
    return min(hits.sum() / sizes.sum(), float(ndtr(low - 1.5 * max(high - low, 0))))


def _fit(sizes: Ints, hits: Ints) -> float:
    """The log-likelihood of one rate for all."""
    total, answers = sizes.sum(), hits.sum()
    return sum(part * math.log(part / total) for part in (answers, total - answers) if part)
