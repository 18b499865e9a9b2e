"""Drawing the parts of a known result, such as three counts whose total was given.

One part cannot move alone. So two move together, one by a symmetric step and the other to keep
the result, and a Metropolis test by their two models accepts or refuses the pair. A cluster-level
part moves in all its cluster's rows, and one test decides for them.
"""

from collections.abc import Mapping
from itertools import permutations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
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


class _Movers(NamedTuple):
    """The `rows` that a part's step reaches, of which some are `bound` by a known result.

    Each of its `partners` keeps the result in some of them.
    """

    rows: Ints
    bound: Bools
    partners: dict[int, Bools]
    demands: list[Demand]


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
        self.pairs = {
            (j, k): self._movers(j, k)
            for j, k in permutations(self.parts, 2)
            if (self.lacking[j] & self.lacking[k]).any()
            and (j in logic.per_cluster or k not in logic.per_cluster)
        }
        self.depth = max((logic.depths[j] for j in self.parts), default=0)

    def sharing(self, j: int, rows: Ints) -> Ints:
        """Those rows, and then the other gaps that share their draws of that part."""
        if j not in self.logic.per_cluster:
            return rows
        clusters, gaps = self.logic.clusters, self.logic.table.gap_rows[j]
        return np.append(rows, np.setdiff1d(gaps[np.isin(clusters[gaps], clusters[rows])], rows))

    def _movers(self, j: int, k: int) -> _Movers:
        """Where a cluster's rows lack different parts, another stands in for k."""
        logic, rows = self.logic, self.sharing(j, self.rows[self.lacking[j] & self.lacking[k]])
        bound = np.isin(rows, self.rows)
        partners, waiting = {}, bound | (k in logic.per_cluster)
        for part in (k, *(x for x in self.parts if x not in logic.per_cluster)):
            if (own := waiting & logic.open[part][rows]).any():
                partners[part], waiting = own, waiting & ~own
        return _Movers(rows, bound, partners, self._demands_on([j, *partners], rows))

    def move(self, chain: "ChainState", drawn: Mapping[int, "Predictive"]) -> None:
        self._start(chain)
        pairs = list(self.pairs)
        for turn in range(_MOVES if pairs else 0):
            if not turn % len(pairs):
                order = chain.rng.permutation(len(pairs))
            pair = pairs[order[turn % len(order)]]
            self._step(chain, drawn, pair[0], self.pairs[pair])

    def _start(self, chain: "ChainState") -> None:
        """From free draws to some that fit: each part in turn takes up what it can of the gap.

        A cluster-level part comes last, and goes as far as any of its rows needs.
        """
        logic, rounds = self.logic, (chain.rng.permutation(self.parts), self.parts)
        for j in (j for each in rounds for j in sorted(each, key=logic.per_cluster.__contains__)):
            rows = self.rows[self.lacking[j]]
            broken = rows[self.identity.broken(self._operands(chain, rows))]
            if not len(rows := self.sharing(j, broken)):
                continue
            operands, units = self._operands(chain, rows), logic.units(j, rows)
            present, (low, high) = operands[self._name(j)], self._room(chain, j, rows)
            wanted = self._solved(j, operands)
            wanted = np.where(np.isnan(wanted) | ~np.isin(rows, broken), present, wanted)
            least, most = (units.pooled(each, wanted) for each in (np.minimum, np.maximum))
            wanted = np.where(most - present > present - least, most, least)
            wanted = wanted.clip(units.pooled(np.maximum, low), units.pooled(np.minimum, high))
            if logic.table.columns[j].categorical:
                distances = np.abs(logic.limits.level_scores(j)[:, None] - wanted)
                wanted = distances.argmin(axis=0).astype(float)
            chain.write(j, rows, wanted)

    def _step(
        self, chain: "ChainState", drawn: Mapping[int, "Predictive"], j: int, movers: _Movers
    ) -> None:
        possible, new, stretch = self._proposal(chain, j, movers)
        if not len(rows := movers.rows[possible]):
            return
        moved = {j: np.ones(len(rows), dtype=bool)}
        moved |= {k: own[possible] for k, own in movers.partners.items() if own[possible].any()}
        old = {part: chain.values[part][rows] for part in moved}
        gain, breaches = stretch[possible], self._breaches(chain, movers.demands, rows)
        for part, own in moved.items():
            some, values = rows[own], new[part][possible][own]
            density, cases = drawn[part].log_density, chain.cases.take(some)
            change = density(cases, values) - density(cases, old[part][own])
            gain[own] += change / self.logic.units(part, some).sizes
            chain.write(part, some, values)
        units = self.logic.units(j, rows)
        worse = units.pooled(np.add, self._breaches(chain, movers.demands, rows) - breaches)
        dice = units.shared(chain.rng.standard_exponential(len(rows)))
        refused = np.where(worse == 0, ~(units.pooled(np.add, gain) > -dice), worse > 0)
        for part, own in moved.items():
            if (back := own & refused).any():
                chain.write(part, rows[back], old[part][back])

    def _proposal(
        self, chain: "ChainState", j: int, movers: _Movers
    ) -> tuple[Bools, dict[int, Floats], Floats]:
        """Where the move keeps the result and the limits; the parts' values; and its Jacobian."""
        logic, rng, rows = self.logic, chain.rng, movers.rows
        column, units = logic.table.columns[j], logic.units(j, rows)
        if column.categorical:
            first = rng.integers(len(column.levels), size=len(rows)).astype(float)
        else:
            size = logic.answers[j].std() * 10 ** rng.uniform(-1, 0.3)
            step = max(size, 0.6 * (logic.digits[j] == 0)) * rng.standard_normal(len(rows))
            first = chain.values[j][rows] + step
            first = first if (digits := logic.digits[j]) is None else first.round(digits) + 0.0
        new, before = {j: units.shared(first)}, self._operands(chain, rows)
        after = {**before, self._name(j): as_operand(new[j], column)}
        possible, stretch = np.ones(len(rows), dtype=bool), np.zeros(len(rows))
        with np.errstate(invalid="ignore"):
            for k, own in movers.partners.items():
                theirs = logic.units(k, rows)
                second = np.where(own, theirs.shared(self._solved(k, after)), before[self._name(k)])
                after[self._name(k)] = second
                if logic.table.columns[k].categorical:
                    matches = np.isclose(logic.limits.level_scores(k)[:, None], second)
                    second = np.where(matches.any(axis=0), matches.argmax(axis=0), np.nan)
                new[k], change = second, self._log_stretch(k, after) - self._log_stretch(k, before)
                stretch[own] = (theirs.shared(change) / theirs.sizes)[own]
                possible &= ~own | np.isfinite(second)
            possible &= ~(movers.bound & self.identity.broken(after))
            for part, own in {j: np.ones_like(possible), **movers.partners}.items():
                (low, high), values = self._room(chain, part, rows), after[self._name(part)]
                possible &= ~own | (values >= low) & (values <= high)
        return units.pooled(np.logical_and, possible), new, stretch

    def _breaches(self, chain: "ChainState", demands: list[Demand], rows: Ints) -> Ints:
        count = chain.skips_broken(rows)
        for demand in demands:
            operands = self.logic.operands(chain.values, demand.columns, rows)
            count = count + (demand.broken(operands) & demand.rows[rows])
        return count

    def _demands_on(self, parts: list[int], rows: Ints) -> list[Demand]:
        """Those that their move can bear on. The result stays, with all that rests on it."""
        logic, moving = self.logic, {self._name(j) for j in parts}
        for j in logic.order:
            read = logic.identities[j].expression.columns if j in logic.identities else ()
            if moving.intersection(read) and self._name(j) != self.identity.name:
                moving.add(self._name(j))
        return [d for d in logic.demands if d.columns & moving and d.rows[rows].any()]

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
