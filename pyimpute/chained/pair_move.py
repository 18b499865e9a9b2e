"""One part of a known result takes a new value, and another keeps the result.

A Metropolis-Hastings test by their two models accepts or refuses the pair. A cluster-level part
moves in all its cluster's rows, and one test decides for them.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.chained.demands import Demand
from pyimpute.chained.restriction import Restriction
from pyimpute.data.rules import as_operand

if TYPE_CHECKING:
    from pyimpute.chained.balancing import Balance
    from pyimpute.chained.links import Predictive
    from pyimpute.chained.state import ChainState

_NUDGE = 1e-6

# Where a move keeps the result and the limits; the parts' values; and its log Jacobian.
_Proposal = tuple[Bools, dict[int, Floats], Floats]


class PairMove:
    """Part `j` moves in the `rows`, of which some are `bound` by a known result.

    Each of its `partners` keeps the result in some of them: `k`, or another where a cluster's rows
    lack different parts.
    """

    def __init__(self, balance: "Balance", j: int, k: int) -> None:
        self.balance, self.logic, self.j = balance, (logic := balance.logic), j
        self.rows = balance.sharing(j, balance.rows[balance.lacking[j] & balance.lacking[k]])
        self.bound = np.isin(self.rows, balance.rows)
        self.partners: dict[int, Bools] = {}
        waiting = self.bound | (k in logic.per_cluster)
        for part in (k, *(each for each in balance.parts if each not in logic.per_cluster)):
            if (own := waiting & balance.movable[part][self.rows]).any():
                self.partners[part], waiting = own, waiting & ~own
        self._movers = {j: np.ones_like(self.bound), **self.partners}
        self._demands = self._demands_on_movers()
        self.kinds = [self.step, self.leap]
        alike = logic.digits[j] == logic.digits[k] and j not in logic.per_cluster
        if j < k and alike and not any(logic.table.columns[each].categorical for each in (j, k)):
            self.kinds.append(self.swap)

    def step(self, chain: "ChainState", drawn: Mapping[int, "Predictive"]) -> None:
        """A symmetric step, which explores where the result is unlikely."""
        logic, j, rng, count = self.logic, self.j, chain.rng, len(self.rows)
        if (column := logic.table.columns[j]).categorical:
            values = rng.integers(len(column.levels), size=count).astype(float)
        else:
            grain, size = logic.grains[j], logic.answers[j].std() * 10 ** rng.uniform(-1, 0.3)
            steps = (max(size / grain, 0.6) * rng.standard_normal(count)).round()
            values = chain.values[j][self.rows] + grain * steps
        self._test(chain, drawn, self._completed(chain, logic.units(j, self.rows).shared(values)))

    def leap(self, chain: "ChainState", drawn: Mapping[int, "Predictive"]) -> None:
        """To draws from the part's own model, which find the spikes and factors that steps miss."""
        values = drawn[self.j].values(chain.cases.take(self.rows), Restriction(), chain.rng)
        self._test(chain, drawn, self._completed(chain, values), symmetric=False)

    def swap(self, chain: "ChainState", drawn: Mapping[int, "Predictive"]) -> None:
        """A large total is mostly one skewed part or the other, with little chance in between."""
        (k,), own = self.partners, chain.values[self.j][self.rows]
        possible, new, stretch = self._completed(chain, chain.values[k][self.rows])
        self._test(chain, drawn, (possible & np.isclose(new[k], own), new, np.zeros_like(stretch)))

    def _test(
        self,
        chain: "ChainState",
        drawn: Mapping[int, "Predictive"],
        proposal: _Proposal,
        *,
        symmetric: bool = True,
    ) -> None:
        logic, j = self.logic, self.j
        possible, new, stretch = proposal
        if not len(rows := self.rows[possible]):
            return
        moved = {part: own[possible] for part, own in self._movers.items() if own[possible].any()}
        old = {part: chain.values[part][rows] for part in moved}
        gain, breaches = stretch[possible], self._breaches(chain, rows)
        for part, own in moved.items():
            some, values = rows[own], new[part][possible][own]
            log_weights = self._weigher(chain, drawn[part], part, some)
            gain[own] -= log_weights(old[part][own])
            if symmetric or part != j:
                gain[own] += log_weights(values)
            chain.write(part, some, values)
        if not symmetric:
            gain += self._weigher(chain, drawn[j], j, rows)(old[j])
        units = logic.units(j, rows)
        worse = units.pooled(np.add, self._breaches(chain, rows) - breaches)
        dice = units.shared(chain.rng.standard_exponential(len(rows)))
        refused = np.where(worse == 0, ~(units.pooled(np.add, gain) > -dice), worse > 0)
        for part, own in moved.items():
            if (back := own & refused).any():
                chain.write(part, rows[back], old[part][back])

    def _weigher(
        self, chain: "ChainState", drawn: "Predictive", part: int, rows: Ints
    ) -> Callable[[Floats], Floats]:
        """Each row's share of the log density. A spike's chance is spread over one grain."""
        cases, sizes = chain.cases.take(rows), self.logic.units(part, rows).sizes

        def log_weights(values: Floats) -> Floats:
            logs = drawn.log_density(cases, values)
            if (spike := chain.sheet.spikes.get(part)) is not None:
                logs = logs - (values == spike) * np.log(self.logic.grains[part])
            return logs / sizes

        return log_weights

    def _completed(self, chain: "ChainState", values: Floats) -> _Proposal:
        balance, logic, rows, j = self.balance, self.logic, self.rows, self.j
        if not logic.table.columns[j].categorical and (digits := logic.digits[j]) is not None:
            values = values.round(digits) + 0.0
        new, before = {j: values}, balance.operands(chain, rows)
        after = {**before, balance.name(j): as_operand(values, logic.table.columns[j])}
        possible, stretch = np.ones(len(rows), dtype=bool), np.zeros(len(rows))
        with np.errstate(invalid="ignore"):
            for k, own in self.partners.items():
                name, units = balance.name(k), logic.units(k, rows)
                after[name] = np.where(own, units.shared(balance.solved(k, after)), before[name])
                new[k] = after[name]
                if logic.table.columns[k].categorical:
                    matches = np.isclose(logic.limits.level_scores(k)[:, None], new[k])
                    new[k] = np.where(matches.any(axis=0), matches.argmax(axis=0), np.nan)
                change = self._log_stretch(k, after) - self._log_stretch(k, before)
                # A factor of 0 is an atom, which has no Jacobian. Beside one, no move could return.
                change[(after[name] == 0) & (before[name] == 0)] = 0
                back = np.isfinite(balance.solved(k, before)) | balance.identity.broken(before)
                stretch[own] = (units.shared(change) / units.sizes)[own]
                possible &= ~own | np.isfinite(new[k] + before[name]) & back
            possible &= ~(self.bound & balance.identity.broken(after))
            for part, own in self._movers.items():
                (low, high), held = balance.room(chain, part, rows), after[balance.name(part)]
                possible &= ~own | (held >= low) & (held <= high)
        return logic.units(j, rows).pooled(np.logical_and, possible), new, stretch

    def _log_stretch(self, k: int, operands: Mapping[str, Any]) -> Floats:
        """How much of part k a unit of the result spans: the change of variables."""
        identity = self.balance.identity
        result = np.asarray(operands[identity.name], dtype=float)
        nudge = _NUDGE * (1 + np.abs(result))
        here, there = (
            identity.solve(self.balance.name(k), {**operands, identity.name: at}, None)
            for at in (result, result + nudge)
        )
        # Where a whole number seldom fits, refusals already thin the moves by that much.
        least = 0.5 / identity.tolerance if self.logic.digits[k] == 0 else 0
        with np.errstate(all="ignore"):
            return np.log(np.maximum(np.abs(there - here) / nudge, least))

    def _breaches(self, chain: "ChainState", rows: Ints) -> Ints:
        count = chain.skips_broken(rows)
        for demand in self._demands:
            operands = self.logic.operands(chain.values, demand.columns, rows)
            count = count + (demand.broken(operands) & demand.rows[rows])
        return count

    def _demands_on_movers(self) -> list[Demand]:
        """The result stays, with all that rests on it."""
        logic, name = self.logic, self.balance.name
        moving = {name(j) for j in self._movers}
        for j in logic.order:
            parts = logic.identities[j].expression.columns if j in logic.identities else ()
            if moving.intersection(parts) and name(j) != self.balance.identity.name:
                moving.add(name(j))
        return [d for d in logic.demands if d.columns & moving and d.rows[self.rows].any()]
