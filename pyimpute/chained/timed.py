"""Gaps in a survival time or its event, drawn from the hazards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.chained.bounding import LOW, limits_of
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.hazards import DrawnHazards, Hazards
from pyimpute.chained.kernels.donors import closest
from pyimpute.chained.links import Composite, Link, Predictive, Restriction
from pyimpute.chained.meetings import Meeting
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.reach import common_step
from pyimpute.chained.risk_sets import log_risks
from pyimpute.chained.stretches import LEAST_CHANCE
from pyimpute.chained.survival import ROUNDING, Clock, Spells
from pyimpute.chained.ties import Visit
from pyimpute.conditionals.kernels import pick_levels
from pyimpute.data.identities import digits_of

_MOST_CASES = 2000
# In steps: the error of a limit that is itself on one.
_SLACK = 1e-9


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
        self.meeting = meeting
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
        return [(self.hazards, rows), *([(self.meeting, None)] if self.meeting else [])]

    def joined(self, cases: Cases, drawn: Sequence[Predictive]) -> Predictive:
        """Weak slopes leave no sign in the draws' moments, so a rough deviance shows them."""
        hazards, gate = drawn[0], drawn[1] if self.meeting else None
        assert isinstance(hazards, DrawnHazards)
        variances = self.hazards.predict(cases, hazards.coefficients).var(axis=1)
        events = [each.events.sum() for each in hazards.spells.causes]
        return DrawnTimed(self, hazards, gate, -float(variances @ events))

    def rounded(self, values: Floats, low: Floats, high: Floats) -> Floats:
        """Within those limits, on the answers' step. One that is all but an answer becomes that."""
        answers, step, digits, values = (
            self.answers,
            self.step,
            self._digits,
            values.clip(low, high),
        )
        if step:
            first, last = (np.array([low, high]) - answers[0]) / step
            steps = ((values - answers[0]) / step).round()
            steps = steps.clip(np.ceil(first - _SLACK), np.floor(last + _SLACK))
            values = answers[0] + step * steps
        nearest = closest(answers, values)
        same = np.abs(nearest - values) <= ROUNDING * answers.std()
        return np.where(same, nearest, values if digits is None else values.round(digits))

    @cached_property
    def step(self) -> float:
        return common_step(self.answers)

    @cached_property
    def _digits(self) -> int | None:
        return digits_of(self.answers)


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
        limits = np.array(limits_of(restriction.interval, cases.count))
        if meeting := self.link.meeting:
            limits[meeting.side] += self.link.step * (1 if meeting.side == LOW else -1)
            limits[meeting.side] = limits[meeting.side].clip(
                *limits_of(restriction.interval, cases.count)
            )
        return np.hstack([self._times(cases.between(x), limits[:, x], rng) for x in _parts(cases)])

    def _read(self, cases: Cases) -> tuple[Spells, Floats]:
        """Their spells, with every cause that is open to them, and their relative risks."""
        hazards = self.link.hazards
        spells = hazards.survival.spells(cases.read(hazards.place))
        if self.link.first:
            spells = spells._replace(ended=np.ones(spells.ended.shape))
        return spells, np.exp(log_risks(hazards.predict(cases, self.hazards.coefficients)))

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
        link, stretches, (spells, risks) = self.link, self.hazards.stretches, self._read(cases)
        span = stretches.between(spells.exits.real, spells.entries.imag, np.inf)
        if clock := link.clock:
            times = np.pad(clock.times, 1, "reflect", reflect_type="odd")[:, None]
            cuts = (times[1:] + times[:-1]) / 2 + self._shifts(clock, cases, spells)
            edges = stretches.times.searchsorted(spells.exits.real + 1j * cuts).clip(*span)
            return (stretches.chances(edges, risks) * spells.ended[:, None]).sum(axis=0)
        edges = stretches.edges(span if link.first else stretches.around(spells.exits))
        causes = link.hazards.survival.endings[link.target]
        return stretches.chances(edges, risks).sum(axis=1)[causes]

    def _times(self, cases: Cases, limits: Floats, rng: np.random.Generator) -> Floats:
        link, clock, (spells, risks) = self.link, self.link.clock, self._read(cases)
        assert clock is not None
        stretches = self.hazards.stretches
        shifts, margin = self._shifts(clock, cases, spells), link.hazards.survival.rounding
        low, high = np.interp(limits, clock.values, clock.times) + shifts
        entries = spells.entries.imag + margin
        open_times = spells.exits.real, np.maximum(low - margin, entries), high + margin
        exits = stretches.draw(stretches.between(*open_times), risks, spells.ended, rng)
        values, entered = np.interp([exits, entries] - shifts, clock.times, clock.values, -np.inf)
        low = np.maximum(entered, limits[0]).clip(clock.values[0])
        return link.rounded(values, low, np.minimum(limits[1], clock.values[-1])).clip(*limits)


def _parts(cases: Cases) -> Iterator[slice]:
    """Few enough at a time for their stretches to fit the cache."""
    starts = range(0, max(cases.count, 1), _MOST_CASES)
    return (slice(at, min(at + _MOST_CASES, cases.count)) for at in starts)
