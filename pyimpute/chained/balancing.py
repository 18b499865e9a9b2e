"""Drawing the parts of a known result, such as three counts whose total was given.

One part cannot move alone. So two move together, one by a symmetric step and the other to keep
the result, and a Metropolis test by their two models accepts or refuses the pair.
"""

from collections.abc import Mapping
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.bounding import limits_of
from pyimpute.chained.demands import Demand
from pyimpute.data.identities import Identity
from pyimpute.data.rules import as_operand

if TYPE_CHECKING:
    from pyimpute.chained.links import Predictive
    from pyimpute.chained.logic import Logic
    from pyimpute.chained.state import ChainState

_MOVES = 24
_NUDGE = 1e-6


class Balance:
    """The `rows` whose result is known and some of whose `parts` are `lacking` (parts, rows)."""

    def __init__(self, logic: "Logic", demand: Demand) -> None:
        identity, known = demand.test, demand.rows
        assert isinstance(identity, Identity)
        self.logic, self.identity = logic, identity
        parts = logic.positions(identity.solutions)
        self.names = [identity.name, *identity.expression.columns]
        operands = logic.operands(logic.observed, identity.expression.columns, slice(None))
        free = set(parts) - {*logic.identities, *logic.varying}
        for name, operand in operands.items():
            drawn = logic.open[j] if (j := logic.place.get(name, -1)) in free else False
            known = known & (drawn | ~np.isnan(np.asarray(operand, dtype=float)))
        self.parts = [j for j in parts if (logic.open[j] & known).any()]
        self.rows = np.flatnonzero(known & np.any([logic.open[j] for j in self.parts], axis=0))
        self.lacking = {j: logic.open[j][self.rows] for j in self.parts}
        pairs, lacking = permutations(self.parts, 2), self.lacking
        self.pairs = [(j, k) for j, k in pairs if (lacking[j] & lacking[k]).any()]
        self._demands = {pair: self._demands_on(pair) for pair in self.pairs}
        self.depth = max((logic.depths[j] for j in self.parts), default=0)

    def move(self, chain: "ChainState", drawn: Mapping[int, "Predictive"]) -> None:
        self._start(chain)
        for turn in range(_MOVES if self.pairs else 0):
            if not turn % len(self.pairs):
                order = chain.rng.permutation(len(self.pairs))
            j, k = self.pairs[order[turn % len(order)]]
            self._step(chain, drawn, j, k, self.rows[self.lacking[j] & self.lacking[k]])

    def _start(self, chain: "ChainState") -> None:
        """From free draws to some that fit: each part in turn takes up what it can of the gap."""
        for j in [*chain.rng.permutation(self.parts), *self.parts]:
            rows = self.rows[self.lacking[j]]
            rows = rows[self.identity.broken(self._operands(chain, rows))]
            if not len(rows):
                continue
            operands = self._operands(chain, rows)
            wanted = self._solved(j, operands).clip(*self._room(chain, j, rows))
            wanted = np.where(np.isnan(wanted), operands[self._name(j)], wanted)
            if self.logic.table.columns[j].categorical:
                distances = np.abs(self.logic.limits.level_scores(j)[:, None] - wanted)
                wanted = distances.argmin(axis=0).astype(float)
            chain.write(j, rows, wanted)

    def _step(
        self, chain: "ChainState", drawn: Mapping[int, "Predictive"], j: int, k: int, rows: Ints
    ) -> None:
        logic, rng, before = self.logic, chain.rng, self._operands(chain, rows)
        column = logic.table.columns[j]
        if column.categorical:
            first = rng.integers(len(column.levels), size=len(rows)).astype(float)
        else:
            size = logic.answers[j].std() * 10 ** rng.uniform(-1, 0.3)
            step = max(size, 0.6 * (logic.digits[j] == 0)) * rng.standard_normal(len(rows))
            first = chain.values[j][rows] + step
            first = first if (digits := logic.digits[j]) is None else first.round(digits) + 0.0
        after = {**before, self._name(j): as_operand(first, column)}
        after[self._name(k)] = second = self._solved(k, after)
        if logic.table.columns[k].categorical:
            matches = np.isclose(logic.limits.level_scores(k)[:, None], second)
            second = np.where(matches.any(axis=0), matches.argmax(axis=0), np.nan)
        with np.errstate(invalid="ignore"):
            possible = np.isfinite(second) & ~self.identity.broken(after)
            for part in (j, k):
                low, high = self._room(chain, part, rows)
                possible &= (after[self._name(part)] >= low) & (after[self._name(part)] <= high)
        rows, first, second = rows[possible], first[possible], second[possible]
        if not len(rows):
            return
        stretch = (self._log_stretch(k, after) - self._log_stretch(k, before))[possible]
        old_first, old_second = chain.values[j][rows], chain.values[k][rows]
        breaches = self._breaches(chain, j, k, rows)
        cases = chain.cases.take(rows)
        gain = drawn[j].log_density(cases, first) - drawn[j].log_density(cases, old_first)
        chain.write(j, rows, first)
        cases = chain.cases.take(rows)
        gain += drawn[k].log_density(cases, second) - drawn[k].log_density(cases, old_second)
        chain.write(k, rows, second)
        worse = self._breaches(chain, j, k, rows) - breaches
        likely = gain + stretch > -rng.standard_exponential(len(rows))
        refused = np.where(worse == 0, ~likely, worse > 0)
        if refused.any():
            chain.write(j, rows[refused], old_first[refused])
            chain.write(k, rows[refused], old_second[refused])

    def _breaches(self, chain: "ChainState", j: int, k: int, rows: Ints) -> Ints:
        count = chain.skips_broken(rows)
        for demand in self._demands[j, k]:
            operands = self.logic.operands(chain.values, demand.columns, rows)
            count = count + (demand.broken(operands) & demand.rows[rows])
        return count

    def _demands_on(self, pair: tuple[int, int]) -> list[Demand]:
        """Those that a pair's move can bear on. The result stays, with all that rests on it."""
        logic, moving = self.logic, {self._name(j) for j in pair}
        for j in logic.order:
            parts = logic.identities[j].expression.columns if j in logic.identities else ()
            if moving.intersection(parts) and self._name(j) != self.identity.name:
                moving.add(self._name(j))
        return [d for d in logic.demands if d.columns & moving and d.rows[self.rows].any()]

    def _log_stretch(self, k: int, operands: Mapping[str, Any]) -> Floats:
        """How much of part k a unit of the result spans: the change of variables."""
        result = np.asarray(operands[self.identity.name], dtype=float)
        nudge = _NUDGE * (1 + np.abs(result))
        here, there = (
            self.identity.solve(self._name(k), {**operands, self.identity.name: at}, None)
            for at in (result, result + nudge)
        )
        with np.errstate(all="ignore"):
            return np.log(np.abs(there - here) / nudge)

    def _room(self, chain: "ChainState", j: int, rows: Ints) -> Floats:
        """A part keeps its limits, and a sign that it always has."""
        low, high = limits_of(self.logic.limits.interval(chain.values, j, rows), len(rows))
        return np.array([np.maximum(low, self.logic.floors[j]), high])

    def _solved(self, j: int, operands: Mapping[str, Any]) -> Floats:
        return self.identity.solve(self._name(j), operands, self.logic.digits[j])

    def _operands(self, chain: "ChainState", rows: Ints) -> dict[str, Any]:
        return self.logic.operands(chain.values, self.names, rows)

    def _name(self, j: int) -> str:
        return str(self.logic.table.names[j])
