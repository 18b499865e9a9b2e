"""Drawing from a model restricted by the rules, given the rest of each row."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.chained.bounding import limits_of
from pyimpute.chained.cases import Cases
from pyimpute.chained.demands import Demand
from pyimpute.chained.extras import View
from pyimpute.chained.gated import Gate
from pyimpute.chained.gates import Silence
from pyimpute.chained.links import Predictive
from pyimpute.chained.logic import Logic
from pyimpute.chained.restriction import Restriction
from pyimpute.chained.units import Units
from pyimpute.data.rules import as_operand

_GRID, _REDRAWS, _THINNINGS = 64, 10, 30


class Restrictor:
    """One column's draws under the rules, for the chain whose tracked columns are `values`.

    They pass its `gates`, but for those that a row has passed first.
    """

    def __init__(
        self,
        logic: Logic,
        values: Mapping[int, Floats],
        target: int,
        blind: Sequence[int] = (),
        gates: Sequence[Gate] = (),
    ) -> None:
        self.logic, self.values, self.target = logic, values, target
        self.column = logic.table.columns[target]
        self.moved = [str(logic.table.names[j]) for j in (target, *logic.results[target])]
        self.silence = Silence(logic, values, target, blind)
        self.gates = gates

    def interval(self, rows: Ints, gates: Iterable[Gate] = ()) -> Floats | None:
        """For the rows that do not meet the limits of those gates."""
        interval = self.logic.limits.interval(self.values, self.target, rows)
        for gate in gates if interval is not None else ():
            interval = gate.meeting.fence.short_of(limits_of(interval, len(rows)), self._view(rows))
        return interval

    def meets(
        self, gate: Gate, every: Cases, rows: Ints, rng: np.random.Generator
    ) -> tuple[Bools, Floats]:
        """Which of those rows, which may repeat, are given their limit; and the limits."""
        rows, at = np.unique(rows, return_inverse=True)
        fence, view = gate.meeting.fence, self._view(rows)
        interval, ends = limits_of(self.interval(rows), len(rows)), fence.meeting(view)
        chances = gate.chances(every.take(rows), interval)
        if fence.column == self.target:
            # Only the limit itself may fit, as for a time that no event came before.
            inner = np.nextafter(fence.short_of(interval, view), interval[::-1])[fence.side]
            chances[self.refuses(rows, inner) | fence.leaves_no_room(view)] = 1
        there = np.isfinite(ends)
        chances[~there | self.refuses(rows, np.where(there, ends, 0))] = 0
        return rng.random(len(at)) < chances[at], ends[at]

    def _units(self, rows: Ints) -> Units:
        return self.logic.units(self.target, rows)

    def _view(self, rows: Ints) -> View:
        return View.of(lambda j: self.values[j][rows], self.logic.fixed, rows)

    def demands(self, rows: Ints) -> list[Demand]:
        return [
            demand
            for demand in self.logic.demands
            if not demand.columns.isdisjoint(self.moved) and demand.rows[rows].any()
        ]

    def breaches(self, demands: list[Demand], rows: Ints, candidates: Floats) -> Ints:
        """How many demands each row would break with that value. Rows may repeat."""
        logic, names = self.logic, {name for demand in demands for name in demand.columns}
        results = logic.results[self.target]
        names |= {name for j in results for name in logic.identities[j].expression.columns}
        operands = logic.operands(self.values, names, rows)
        operands[self.moved[0]] = as_operand(candidates, self.column)
        for j, name in zip(results, self.moved[1:], strict=True):
            derived = logic.encoded(j, logic.identities[j].values(operands))
            held = np.where(logic.open[j][rows], derived, self.values[j][rows])
            operands[name] = as_operand(held, logic.table.columns[j])
        broken = [demand.broken(operands) & demand.rows[rows] for demand in demands]
        return np.sum([np.zeros(len(rows), int), *broken], axis=0)

    def refuses(self, rows: Ints, values: Floats) -> Bools:
        """Where the rest of the row, as it now stands, rules out that value."""
        refused = np.zeros(len(rows), dtype=bool)
        if demands := self.demands(rows):
            refused |= self.breaches(demands, rows, values) > 0
        if (interval := self.interval(rows)) is not None:
            if self.column.categorical:
                codes = np.nan_to_num(values).astype(int)
                values = self.logic.limits.level_scores(self.target)[codes]
            refused |= (values < interval[0]) | (values > interval[1])
        return refused

    def demanded_levels(self, rows: Ints) -> Bools:
        """(levels, rows): those that the row's answers leave open."""
        return self._level_odds(rows, None, self.demands(rows), None)

    def draw(
        self,
        drawn: Predictive,
        every: Cases,
        cases: Cases,
        rows: Ints,
        allowed: Bools | None,
        rng: np.random.Generator,
    ) -> Floats:
        """`cases` are those `rows` of `every` row."""
        values, rest = np.empty(len(rows)), np.arange(len(rows))
        for gate in (each for each in self.gates if not each.meeting.first):
            met, values[rest] = self.meets(gate, every, rows[rest], rng)
            if not len(rest := rest[~met]):
                return values
        if len(rest) < len(rows):
            cases, allowed = cases.take(rest), None if allowed is None else allowed[:, rest]
        values[rest] = self._short_of_gates(drawn, every, cases, rows[rest], allowed, rng)
        return values

    def _short_of_gates(
        self,
        drawn: Predictive,
        every: Cases,
        cases: Cases,
        rows: Ints,
        allowed: Bools | None,
        rng: np.random.Generator,
    ) -> Floats:
        interval = self.interval(rows, self.gates)
        rates = self.silence.response_rates(drawn, every, rows, rng)
        if self.column.categorical:
            odds: Bools | Floats = self._level_odds(rows, interval, self.demands(rows), allowed)
            if rates is not None:
                codes = np.arange(len(odds), dtype=float)[:, None].repeat(len(rows), axis=1)
                odds = odds * (1 - self.silence.would_answer(rates, rows, codes))
            return drawn.values(cases, Restriction(odds), rng)
        restriction = Restriction(allowed, interval)
        values, waiting = np.empty(len(rows)), np.arange(len(rows))
        for _ in range(_THINNINGS):
            some = cases.take(waiting), rows[waiting], restriction.take(waiting)
            values[waiting] = self._numbers(drawn, *some, rng)
            if rates is None:
                break
            chances = self.silence.would_answer(rates, rows[waiting], values[None, waiting])[0]
            dice = self._units(rows[waiting]).shared(rng.random(len(waiting)))
            if not len(waiting := waiting[dice < chances]):
                break
        return values

    def _level_odds(
        self, rows: Ints, interval: Floats | None, demands: list[Demand], allowed: Bools | None
    ) -> Bools:
        """(levels, rows): those that break the fewest rules, which as a rule is none."""
        codes = np.arange(len(self.column.levels), dtype=float)
        broken = np.zeros((len(codes), len(rows)))
        if demands:
            broken += self._on_grid(demands, rows, codes)
        if interval is not None:
            scores = self.logic.limits.level_scores(self.target)[:, None]
            broken += (scores < interval[0]) | (scores > interval[1])
        if allowed is not None:
            broken[~allowed] = np.inf
        return broken == broken.min(axis=0)

    def _on_grid(self, demands: list[Demand], rows: Ints, grid: Floats) -> Ints:
        broken = np.zeros((len(grid), len(rows)), dtype=int)
        bound = np.any([demand.rows[rows] for demand in demands], axis=0)
        tried = np.tile(rows[bound], len(grid)), grid.repeat(np.count_nonzero(bound))
        broken[:, bound] = self.breaches(demands, *tried).reshape(len(grid), -1)
        return self._units(rows).pooled(np.add, broken)

    def _unit_breaches(self, demands: list[Demand], rows: Ints, values: Floats) -> Ints:
        return self._units(rows).pooled(np.add, self.breaches(demands, rows, values))

    def _copies(self) -> list[Floats]:
        """The results that can equal it, as a maximum can, and so leave it no other value."""
        logic, own = self.logic, self.logic.observed[self.target]
        numbers = (j for j in logic.results[self.target] if not logic.table.columns[j].categorical)
        return [logic.observed[j] for j in numbers if (logic.observed[j] == own).any()]

    def _numbers(
        self,
        drawn: Predictive,
        cases: Cases,
        rows: Ints,
        restriction: Restriction,
        rng: np.random.Generator,
    ) -> Floats:
        """A grid of answers brackets what the demands allow, and draws that fail are made again."""
        if not (demands := self.demands(rows)):
            return drawn.values(cases, restriction, rng)
        observed = self.logic.answers[self.target]
        grid = observed[np.unique(np.linspace(0, len(observed) - 1, _GRID).astype(int))]
        units, (low, high) = self._units(rows), limits_of(restriction.interval, len(rows))
        low, high = units.pooled(np.maximum, low), units.pooled(np.minimum, high)
        outside = (grid[:, None] < low) | (grid[:, None] > high)
        broken = self._on_grid(demands, rows, grid) + outside * len(demands)
        fewest = broken.min(axis=0)
        fits, edges = broken == fewest, np.concatenate([[-np.inf], grid, [np.inf]])
        first, last = fits.argmax(axis=0), len(grid) - 1 - fits[::-1].argmax(axis=0)
        hull = np.array([np.maximum(low, edges[first]), np.minimum(high, edges[last + 2])])
        restriction = restriction._replace(interval=np.where(hull[0] <= hull[1], hull, [low, high]))
        values, waiting = np.empty(len(rows)), np.arange(len(rows))
        for _ in range(_REDRAWS):
            values[waiting] = drawn.values(cases.take(waiting), restriction.take(waiting), rng)
            waiting = waiting[self._unit_breaches(demands, rows[waiting], values[waiting]) > 0]
            if not len(waiting):
                return values
        for result in self._copies():
            own = self._units(rows[waiting]).pooled(np.fmax, result[rows[waiting]])
            fits = np.isfinite(own) & (own >= low[waiting]) & (own <= high[waiting])
            fits &= self._unit_breaches(demands, rows[waiting], np.where(fits, own, np.nan)) == 0
            values[waiting[fits]], waiting = own[fits], waiting[~fits]
        if not len(waiting):
            return values
        # The model all but rules out what the answers demand: take the nearest answer that fits.
        broken = self._on_grid(demands, rows[waiting], observed).astype(float)
        broken[(observed[:, None] < low[waiting]) | (observed[:, None] > high[waiting])] = np.inf
        best = broken == broken.min(axis=0)
        distances = np.where(best, np.abs(observed[:, None] - values[waiting]), np.inf)
        mended = np.isfinite(broken.min(axis=0))
        values[waiting[mended]] = observed[distances.argmin(axis=0)][mended]
        for ends in (low, high):
            # Only the limit itself may fit, as for a time that no event came before.
            some = waiting[np.isfinite(ends[waiting])]
            tried, held = (
                self._unit_breaches(demands, rows[some], x[some]) for x in (ends, values)
            )
            values[some[tried < held]] = ends[some[tried < held]]
        return values
