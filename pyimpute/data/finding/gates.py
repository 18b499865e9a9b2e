"""Searching every gate, and pairs of them, for the rows in which a column is not asked."""

import math
import re
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.data.finding import kernels
from pyimpute.data.finding.items import DOZENS, Item, uneven_steps
from pyimpute.data.finding.zones import Zone, find_zone

# Nobody is asked in the rows that lie in all of these zones.
Exclusion = tuple[Zone, ...]

_BINS = 128
_PAIRED_GATES = 3
_TALLIED_ROWS = 6000
# A flag of nonresponse and a sampling unit mark gaps, and not who was asked.
_NO_GATE = re.compile(r"(?i)(^|[\W_])(miss|missing|isna|refused|imputed|cluster)([\W_]|$)|psu$")


class Leads(NamedTuple):
    """What a sample of rows shows of each gate.

    Attributes:
        sizes: (gates, bins) rows.
        promising: Whether it may have a zone of its own.
        scores, ends: (gates, 3): its greatest lack of answers in one bin, up to one and from one;
            and those bins.
    """

    sizes: Ints
    promising: Bools
    scores: Floats
    ends: Ints


class Gates:
    """The columns that a condition may name, the preferred first."""

    def __init__(self, items: Sequence[Item], clusters: Ints | None) -> None:
        self.items = [each for each in items if not _NO_GATE.search(str(each.name))]
        self.clusters = clusters
        self.needed = 9 + 2 * math.log(len(items))
        self.unordered = np.array([each.column.categorical for each in self.items], dtype=bool)
        self.widths = np.array([max(min(len(e.distinct), _BINS), 2) for e in self.items], dtype=int)
        self.bins = np.empty((len(items[0].values), len(self.items)), dtype=np.uint8)
        for place, gate in enumerate(self.items):
            count = len(gate.distinct)
            width = min(count, _BINS)
            firsts = np.arange(count + width - 1, count * width, count) // width
            self.bins[:, place] = gate.places(gate.distinct[firsts], 1 if count == 1 else _BINS)

    def exclusions(self, target: Item, usable: Callable[[Zone], bool]) -> list[Exclusion]:
        """Peel off the largest zone of blanks, until none is left."""
        found: list[Exclusion] = []
        live, answered = np.ones(len(target.seen), dtype=bool), target.seen
        while np.count_nonzero(live & ~answered) >= DOZENS:
            if not (leads := self._leads(rows := live.nonzero()[0], answered)):
                break
            single = self._single(rows, answered, usable, leads)
            best: Exclusion = (single,) if single else ()
            # A gate that many who answered lack may only stand in for two others.
            if not single or single.gate.seen[live & answered].mean() < 0.75:
                pair = self._pair(rows, answered, usable, leads)
                if pair and (not single or (live & excluded(pair)).sum() >= single.size):
                    best, single = pair, None
            if not best:
                break
            found.append(best)
            live &= ~excluded(best)
            if single and (unknown := live & ~single.gate.seen).any():
                # Where the gate is unknown, a blank may be its doing, and is no further evidence.
                live &= ~unknown | (answered[unknown].mean() > single.rate / 10)
        return found

    def _leads(self, rows: Ints, answered: Bools) -> Leads | None:
        """None if no gate is worth a closer look."""
        count = len(self.items)
        leads = Leads(
            np.zeros((count, _BINS + 1), np.int64),
            np.empty(count, bool),
            np.empty((count, 3)),
            np.empty((count, 3), np.int64),
        )
        gates = self.bins, self.widths, self.unordered, uneven_steps(_TALLIED_ROWS)
        return leads if kernels.scan(*gates, rows, answered, *leads) else None

    def _single(
        self, rows: Ints, answered: Bools, usable: Callable[[Zone], bool], leads: Leads | None
    ) -> Zone | None:
        best: Zone | None = None
        for place in leads.promising.nonzero()[0] if leads else ():
            beat = best.size if best else 0
            zone = find_zone(self.items[place], rows, answered, self.needed, beat)
            if zone and usable(zone) and self._beyond_clusters(zone, rows, answered):
                best = zone
        return best

    def _pair(
        self, rows: Ints, answered: Bools, usable: Callable[[Zone], bool], leads: Leads
    ) -> Exclusion:
        """A zone within part of another gate, whose edge is then as sharp within the zone."""
        for gate, part in self._lacking(leads):
            within = rows[part[self.bins[rows, gate]]]
            second = self._single(within, answered, usable, self._leads(within, answered))
            if not second or second.gate is self.items[gate]:
                continue
            first = find_zone(self.items[gate], rows[second.rows[rows]], answered, self.needed)
            if not first or not usable(first):
                continue
            second = find_zone(second.gate, rows[first.rows[rows]], answered, self.needed)
            if second and usable(second) and _beyond_addition(first, second, rows, answered):
                return first, second
        return ()

    def _lacking(self, leads: Leads) -> list[tuple[int, Bools]]:
        """The few gates that are most short of answers at a level or an end, and those bins."""
        (sizes, _, scores, ends), lacking = leads, []
        for gate in (-scores.max(axis=1)).argsort(kind="stable")[:_PAIRED_GATES]:
            way = int(scores[gate].argmax())
            if scores[gate, way] < kernels.SHORT:
                break
            end, counts = ends[gate, way], sizes[gate, :-1]
            bins = np.arange(_BINS + 1)
            part = [bins == end, bins <= end, bins >= end][way] & (bins < _BINS)
            if self.unordered[gate]:
                part = bins == ends[gate, 0]
            elif way:
                # The best cut is only near the edge, so keep to the outer half of its rows.
                before = np.append(0, counts.cumsum())
                outside = before if way == 1 else before[-1] - np.append(before[1:], before[-1])
                part &= outside <= 0.5 * counts[part[:-1]].sum()
            lacking.append((int(gate), part))
        return lacking

    def _beyond_clusters(self, zone: Zone, rows: Ints, answered: Bools) -> bool:
        """A cluster in which nobody answers is one piece of evidence, however many its rows."""
        if self.clusters is None:
            return True
        silent = np.bincount(self.clusters, answered) == 0
        inside, outside = (self.clusters[rows[zone.rows[rows] == side]] for side in (True, False))
        others = silent[np.bincount(outside, minlength=len(silent)) > 0]
        chance = (others.sum() + 1) / (len(others) + 2)
        emptied = np.count_nonzero(np.bincount(inside, minlength=len(silent))[silent])
        whole = emptied * -math.log(chance)
        if zone.gate.column.categorical:
            whole -= zone.closed.sum() * math.log(len(zone.gate.distinct) / 2)
        return bool(whole + np.count_nonzero(~silent[inside]) * zone.rate >= self.needed)


def excluded(exclusion: Exclusion) -> Bools:
    return np.logical_and.reduce([zone.rows for zone in exclusion])


def _beyond_addition(first: Zone, second: Zone, rows: Ints, answered: Bools) -> bool:
    """Whether two ordinary effects on the rate of answers would not empty their corner."""
    one, other = first.rows[rows], second.rows[rows]
    neither = answered[rows[~one & ~other]]
    normal, usual = NormalDist(), float((neither.sum() + 1) / (len(neither) + 2))
    a, b, base = (normal.inv_cdf(min(rate, 0.99)) for rate in (first.rate, second.rate, usual))
    expected = normal.cdf(a + b - base) * int(np.sum(one & other))
    return expected >= DOZENS and min(first.rate, second.rate) > 0.6 * usual
