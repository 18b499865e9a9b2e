"""Gaps in a survival time or its event, drawn from the hazards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.bounding import LOW, limits_of
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.hazards import DrawnHazards, Hazards
from pyimpute.chained.links import Composite, Link, Predictive
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.reach import Reach
from pyimpute.chained.restriction import Restriction
from pyimpute.chained.stretches import LEAST_CHANCE
from pyimpute.chained.survival import Spells
from pyimpute.chained.ties import Visit
from pyimpute.conditionals.kernels import pick_levels

_MOST_CASES = 2000


class Timed(Composite):
    """Its target is the time if it has a `clock`. It comes `first` if the other is yet to come."""

    def __init__(
        self, problem: ChainedProblem, layout: Layout, visit: Visit, hazards: Hazards
    ) -> None:
        super().__init__(problem, layout, visit)
        self.hazards, self.learns_from_all, survival = hazards, True, hazards.survival
        self.reach = Reach(self.answers, (-np.inf, np.inf))
        self.limited = bool(problem.logic.limits.limiting(self.target) or len(self.censored))
        self.clock = survival.clock if self.target == survival.time else None
        self.last = np.inf
        if self.clock and self.clock.shifted and not self.column.categorical:
            # Dates end abruptly where a study closed, which no hazard of the durations can tell.
            observed = self.known[~np.isnan(self.known)]
            self.last = Reach.of(observed, sharp_ends=True, skewed=True).limits[1]
        self.first = not survival.columns.isdisjoint(visit.without)
        self.first |= bool(self.clock and self.clock.decides_cause)
        table = problem.table
        self._timeless = np.zeros(len(self.known), dtype=bool)
        self._timeless[table.gap_rows[survival.time]] = True
        weighed = survival.time in problem.structure.outcomes
        if survival.columns.issuperset(visit.without) and not weighed:
            # A spell of which nothing was seen would only echo the last fit, and slow the chain.
            seen = ~np.isnan(table.values[:, list(problem.structure.along[survival.time])])
            self._timeless &= seen.any(axis=1)
            self._timeless[problem.censored_rows(survival.time)] = True

    def parts(self, cases: Cases, learn: Floats | None) -> list[tuple[Link, Floats | None]]:
        """The hazards read their spells from the features, so their values only mark the rows."""
        rows = None if learn is None else np.where(self._timeless, self.with_learned(learn), np.nan)
        return [(self.hazards, rows)]

    def joined(self, cases: Cases, drawn: Sequence[Predictive]) -> Predictive:
        """Weak slopes leave no sign in the draws' moments, so a rough deviance shows them."""
        hazards = drawn[0]
        assert isinstance(hazards, DrawnHazards)
        variances = self.hazards.predict(cases, hazards.coefficients).var(axis=1)
        events = [each.events.sum() for each in hazards.spells.causes]
        return DrawnTimed(self, hazards, -float(variances @ events))


@dataclass(frozen=True, eq=False)
class DrawnTimed:
    link: Timed
    hazards: DrawnHazards
    deviance: float

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        return np.zeros(cases.count)

    def chances(self, cases: Cases) -> Floats | None:
        if not self.link.column.categorical:
            return None
        odds = np.hstack([self._odds(cases.between(part)) for part in _parts(cases)]) + LEAST_CHANCE
        return odds / odds.sum(axis=0)

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        if (odds := self.chances(cases)) is not None:
            odds *= 1 if restriction.allowed is None else restriction.allowed
            return pick_levels(odds, rng.random(cases.count)).astype(float)
        rows, at = cases.distinct()
        limits, times = np.zeros((2, rows.count)), np.empty(cases.count)
        limits[:, at] = limits_of(restriction.interval, cases.count)
        for part in _parts(rows):
            tries = (at >= part.start) & (at < part.stop)
            some = rows.between(part), limits[:, part], at[tries] - part.start
            times[tries] = self._times(*some, rng)
        return times

    def lasting(self, cases: Cases, interval: Floats) -> Floats:
        """The chance of ending at the cap, given the cause and the `interval`'s lower end."""
        parts = (self._lasting(cases.between(x), interval[LOW, x]) for x in _parts(cases))
        return np.hstack([*parts])

    def _lasting(self, cases: Cases, low: Floats) -> Floats:
        clock, stretches, (spells, risks) = (
            self.link.clock,
            self.hazards.stretches,
            self._read(cases),
        )
        assert clock is not None
        margin = self.link.hazards.survival.rounding
        low = np.interp(low, clock.values, clock.times, -np.inf) + spells.shifts
        open_times = np.maximum(spells.entries.imag, low - margin), spells.caps - margin
        span = stretches.between(spells.exits.real, *open_times)
        early = stretches.chances(stretches.edges(span), risks).sum(axis=1)
        late = (1 - early.sum(axis=0)).clip(0) * self._at_cap(spells, risks)
        early, late = ((each * spells.ended).sum(axis=0) for each in (early, late))
        return late / (early + late + LEAST_CHANCE)

    def _at_cap(self, spells: Spells, risks: Floats) -> Floats:
        """(causes, cases): how a spell ends that lasts until its cap."""
        survival, times = self.link.hazards.survival, self.hazards.spells.times
        assert survival.cut is not None
        caps = spells.exits.real + 1j * spells.caps.clip(max=1e300)
        at = times.searchsorted(caps - 1j * survival.rounding).clip(max=len(times) - 1)
        there = np.outer(survival.cut == 0, np.abs(times[at] - caps) <= survival.rounding)
        hazards = self.hazards.steps[:, at] * risks * there
        struck = -np.expm1(-hazards) * np.exp(hazards - hazards.cumsum(axis=0))
        return struck + np.outer(survival.cut, np.exp(-hazards.sum(axis=0)))

    def _read(self, cases: Cases) -> tuple[Spells, Floats]:
        """Their spells, with every cause that is open to them, and their relative risks."""
        spells = self.link.hazards.survival.spells(cases.read(self.link.hazards.place))
        if self.link.first:
            spells = spells._replace(ended=np.ones(spells.ended.shape))
        return spells, self.hazards.risks(cases)

    def _odds(self, cases: Cases) -> Floats:
        link, stretches, (spells, risks) = self.link, self.hazards.stretches, self._read(cases)
        survival = link.hazards.survival
        span = stretches.between(spells.exits.real, spells.entries.imag, np.inf)
        if clock := link.clock:
            times = np.pad(clock.times, 1, "reflect", reflect_type="odd")[:, None]
            cuts = (times[1:] + times[:-1]) / 2 + spells.shifts
            edges = stretches.times.searchsorted(spells.exits.real + 1j * cuts).clip(*span)
            chances = stretches.chances(edges, risks)
            if survival.cut is not None:
                reached = 1 - ((totals := chances.sum(axis=0)).cumsum(axis=0) - totals).clip(0, 1)
                last = (cuts[:-1] < spells.caps) & (spells.caps <= cuts[1:])
                chances = np.where(last, reached * self._at_cap(spells, risks)[:, None], chances)
            return (chances * spells.ended[:, None]).sum(axis=0)
        edges = stretches.edges(span if link.first else stretches.around(spells.exits))
        chances = stretches.chances(edges, risks).sum(axis=1)
        if survival.cut is not None:
            chances = np.where(survival.at_cap(spells), self._at_cap(spells, risks), chances)
        return chances[survival.endings[link.target]]

    def _times(self, cases: Cases, limits: Floats, at: Ints, rng: np.random.Generator) -> Floats:
        """One for each of the cases `at`, which may repeat."""
        link, clock, (spells, risks) = self.link, self.link.clock, self._read(cases)
        assert clock is not None
        stretches = self.hazards.stretches
        shifts, margin = spells.shifts, link.hazards.survival.rounding
        low, high = np.interp(limits, clock.values, clock.times) + shifts
        entries = spells.entries.imag + margin
        open_times = spells.exits.real, np.maximum(low - margin, entries), high + margin
        exits = stretches.draw(stretches.between(*open_times), risks, spells.ended, at, rng)
        if link.limited:
            # The first step is spread back past the limit, where draws would pile up.
            exits = low[at] + np.abs(exits - low[at])
        entries, shifts, limits = entries[at], shifts[at], limits[:, at]
        values, entered = np.interp([exits, entries] - shifts, clock.times, clock.values, -np.inf)
        low = np.maximum(entered, limits[0]).clip(clock.values[0])
        high = np.minimum(limits[1], min(clock.values[-1], link.last))
        return np.minimum(link.reach.rounded(values, low, high), high).clip(*limits)


def _parts(cases: Cases) -> Iterator[slice]:
    """Few enough at a time for their stretches to fit the cache."""
    starts = range(0, max(cases.count, 1), _MOST_CASES)
    return (slice(at, min(at + _MOST_CASES, cases.count)) for at in starts)
