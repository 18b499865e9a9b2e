"""Gaps in a survival time or its event, drawn from the hazards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.chained.bounding import HIGH, limits_of
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.hazards import DrawnHazards, Hazards
from pyimpute.chained.links import Composite, Link, Predictive, Restriction
from pyimpute.chained.meetings import Meeting, capped_hazards
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.reach import Reach
from pyimpute.chained.stretches import LEAST_CHANCE
from pyimpute.chained.survival import Clock, Spells
from pyimpute.chained.ties import Visit
from pyimpute.conditionals.kernels import pick_levels

_MOST_CASES = 2000


class Timed(Composite):
    """Its target is the time if it has a `clock`. It comes `first` if the other is yet to come."""

    def __init__(
        self,
        problem: ChainedProblem,
        layout: Layout,
        visit: Visit,
        hazards: Hazards,
        meeting: Meeting | None,
    ) -> None:
        super().__init__(problem, layout, visit)
        self.hazards, self.learns_from_all, survival = hazards, True, hazards.survival
        self.meeting, self.reach = meeting, Reach(self.answers, (-np.inf, np.inf))
        self._gate: Link | None = meeting
        if meeting and meeting.limit.side == HIGH:
            self._gate = capped_hazards(problem, layout, visit, survival, meeting.limit)
        self.clock = survival.clock if self.target == survival.time else None
        self.first = not survival.columns.isdisjoint(visit.without)
        self.first |= bool(self.clock and self.clock.decides_cause)
        self.coding, self.feature = layout.codings[self.target], layout.places[self.target].start
        table = problem.table
        self._timeless = np.zeros(len(self.known), dtype=bool)
        self._timeless[table.gap_rows[survival.time]] = True
        weighed = survival.time in problem.structure.outcomes
        if survival.columns.issuperset(visit.without) and not weighed:
            # A spell of which nothing was seen would only echo the last fit, and slow the chain.
            seen = ~np.isnan(table.values[:, list(problem.structure.along[survival.time])])
            self._timeless &= seen.any(axis=1)

    def parts(self, cases: Cases, learn: Floats | None) -> list[tuple[Link, Floats | None]]:
        """The hazards read their spells from the features, so their values only mark the rows."""
        rows = None if learn is None else np.where(self._timeless, self.with_learned(learn), np.nan)
        return [(self.hazards, rows), *([(self._gate, None)] if self._gate else [])]

    def joined(self, cases: Cases, drawn: Sequence[Predictive]) -> Predictive:
        """Weak slopes leave no sign in the draws' moments, so a rough deviance shows them."""
        hazards, gate = drawn[0], drawn[1] if self.meeting else None
        assert isinstance(hazards, DrawnHazards)
        variances = self.hazards.predict(cases, hazards.coefficients).var(axis=1)
        events = [each.events.sum() for each in hazards.spells.causes]
        return DrawnTimed(self, hazards, gate, -float(variances @ events))


@dataclass(frozen=True, eq=False)
class DrawnTimed:
    """With a `gate`, its values are those of the rows that do not meet their limit."""

    link: Timed
    hazards: DrawnHazards
    gate: Predictive | None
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
        limits[:, at] = self._short_of_meeting(limits_of(restriction.interval, cases.count))
        for part in _parts(rows):
            tries = (at >= part.start) & (at < part.stop)
            some = rows.between(part), limits[:, part], at[tries] - part.start
            times[tries] = self._times(*some, rng)
        return times

    def meets(self, cases: Cases, limits: Floats, rng: np.random.Generator) -> Bools:
        """Which cases' times equal those limits."""
        assert self.link.meeting is not None and self.gate is not None
        if not isinstance(self.gate, DrawnHazards):
            return self.gate.values(cases, Restriction(), rng) > 0
        parts = [self._lasting(self.gate, cases.between(x), limits[x]) for x in _parts(cases)]
        decided = self.link.meeting.decided(cases)
        return rng.random(cases.count) < np.where(np.isnan(decided), np.hstack(parts), decided)

    def _lasting(self, capped: DrawnHazards, cases: Cases, limits: Floats) -> Floats:
        """The chance of having lasted until the limit, given the cause."""
        clock, stretches, (spells, risks) = (
            self.link.clock,
            capped.stretches,
            self._read(capped, cases),
        )
        assert clock is not None
        ends = np.interp(limits, clock.values, clock.times) + self._shifts(clock, cases, spells)
        before = ends - capped.link.survival.rounding
        span = stretches.between(spells.exits.real, spells.entries.imag, before)
        early = stretches.chances(stretches.edges(span), risks).sum(axis=1)
        lasted = (1 - early.sum(axis=0)).clip(0) * (capped.spells.cut_causes @ spells.ended)
        return lasted / (lasted + (early * spells.ended).sum(axis=0) + LEAST_CHANCE)

    def _short_of_meeting(self, limits: Floats) -> Floats:
        if not (meeting := self.link.meeting):
            return limits
        side, inner = meeting.limit.side, limits.copy()
        inner[side] = (limits[side] - meeting.limit.sign * self.link.reach.step).clip(*limits)
        return inner

    def _read(self, drawn: DrawnHazards, cases: Cases) -> tuple[Spells, Floats]:
        """Their spells, with every cause that is open to them, and their relative risks."""
        spells = drawn.link.survival.spells(cases.read(drawn.link.place))
        if self.link.first:
            spells = spells._replace(ended=np.ones(spells.ended.shape))
        return spells, drawn.risks(cases)

    def _shifts(self, clock: Clock, cases: Cases, spells: Spells) -> Floats:
        """What the other columns add to each exit."""
        if not clock.shifted:
            return np.zeros(cases.count)
        link = self.link
        scores = cases.read(slice(link.feature, link.feature + 1))[0]
        known = link.coding.features(clock.values)[0]
        order = known.argsort()
        return spells.exits.imag - np.interp(scores, known[order], clock.times[order])

    def _odds(self, cases: Cases) -> Floats:
        link, stretches, (spells, risks) = (
            self.link,
            self.hazards.stretches,
            self._read(self.hazards, cases),
        )
        span = stretches.between(spells.exits.real, spells.entries.imag, np.inf)
        if clock := link.clock:
            times = np.pad(clock.times, 1, "reflect", reflect_type="odd")[:, None]
            cuts = (times[1:] + times[:-1]) / 2 + self._shifts(clock, cases, spells)
            edges = stretches.times.searchsorted(spells.exits.real + 1j * cuts).clip(*span)
            return (stretches.chances(edges, risks) * spells.ended[:, None]).sum(axis=0)
        edges = stretches.edges(span if link.first else stretches.around(spells.exits))
        causes = link.hazards.survival.endings[link.target]
        return stretches.chances(edges, risks).sum(axis=1)[causes]

    def _times(self, cases: Cases, limits: Floats, at: Ints, rng: np.random.Generator) -> Floats:
        """One for each of the cases `at`, which may repeat."""
        link, clock, (spells, risks) = self.link, self.link.clock, self._read(self.hazards, cases)
        assert clock is not None
        stretches = self.hazards.stretches
        shifts, margin = self._shifts(clock, cases, spells), link.hazards.survival.rounding
        low, high = np.interp(limits, clock.values, clock.times) + shifts
        entries = spells.entries.imag + margin
        open_times = spells.exits.real, np.maximum(low - margin, entries), high + margin
        exits = stretches.draw(stretches.between(*open_times), risks, spells.ended, at, rng)
        if link.meeting:
            exits = low[at] + np.abs(exits - low[at])
        entries, shifts, limits = entries[at], shifts[at], limits[:, at]
        values, entered = np.interp([exits, entries] - shifts, clock.times, clock.values, -np.inf)
        low = np.maximum(entered, limits[0]).clip(clock.values[0])
        return link.reach.rounded(values, low, np.minimum(limits[1], clock.values[-1])).clip(
            *limits
        )


def _parts(cases: Cases) -> Iterator[slice]:
    """Few enough at a time for their stretches to fit the cache."""
    starts = range(0, max(cases.count, 1), _MOST_CASES)
    return (slice(at, min(at + _MOST_CASES, cases.count)) for at in starts)
