"""Drawing the parts of a known result, such as three counts whose total was given.

One part cannot move alone, so they move in pairs.
"""

from collections.abc import Collection, Iterator, Mapping
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.chained.bounding import limits_of
from pyimpute.chained.pair_move import PairMove
from pyimpute.data.identities import Identity

if TYPE_CHECKING:
    from pyimpute.chained.links import Predictive
    from pyimpute.chained.logic import Logic
    from pyimpute.chained.state import ChainState

_MOVES = 24


def read_balances(logic: "Logic") -> Iterator["Balance"]:
    """One for each known result, and one more for its rows that lack a subtotal."""
    identities = {identity.name: identity for identity in logic.identities.values()}
    for demand in logic.demands:
        if isinstance(identity := demand.test, Identity) and identity.solutions:
            yield Balance(logic, identity, demand.rows)
            subtotals = logic.identities.keys() & logic.positions(identity.solutions)
            rows = demand.rows & np.any([logic.open[j] for j in subtotals], axis=0)
            if rows.any() and (opened := identity.opened_out(identities)).solutions:
                yield Balance(logic, opened, rows, subtotals)


class Balance:
    """The `rows` whose result is known and some of whose `parts` are `lacking` (parts, rows).

    Where one of the result's `subtotals` is known, its parts are left to its own balance.
    """

    def __init__(
        self, logic: "Logic", identity: Identity, known: Bools, subtotals: Collection[int] = ()
    ) -> None:
        self.logic, self.identity = logic, identity
        parts = logic.positions(identity.solutions)
        self.names = [identity.name, *identity.expression.columns]
        operands = logic.operands(logic.observed, identity.expression.columns, slice(None))
        # A part could not move in a whole cluster if it came and went in single rows.
        patchy = {
            j
            for j in logic.varying & logic.per_cluster
            if not logic.per_cluster.issuperset(logic.positions(logic.conditions[j].columns))
        }
        free = set(parts) - {*logic.identities, *patchy}
        for name, operand in operands.items():
            drawn = logic.open[j] if (j := logic.place.get(name, -1)) in free else False
            known = known & (drawn | ~np.isnan(np.asarray(operand, dtype=float)))
        inner = {k for k in logic.identities if {k, *logic.results[k]}.intersection(subtotals)}
        self.movable = {
            j: np.all([logic.open[k] for k in (j, *inner.intersection(logic.results[j]))], axis=0)
            for j in parts
        }
        self.parts = [j for j in parts if (self.movable[j] & known).any()]
        self.rows = np.flatnonzero(known & np.any([self.movable[j] for j in self.parts], axis=0))
        self.lacking = {j: self.movable[j][self.rows] for j in self.parts}
        self.pairs = {
            (j, k): PairMove(self, j, k)
            for j, k in permutations(self.parts, 2)
            if (self.lacking[j] & self.lacking[k]).any()
            and (j in logic.per_cluster or k not in logic.per_cluster)
        }
        self.depth = max((logic.depths[j] for j in (parts if subtotals else self.parts)), default=0)

    def holding(self, chain: "ChainState", j: int) -> Ints:
        """The rows in which that part cannot move alone. Beside a factor of 0, it can."""
        solved = self.solved(j, operands := self.operands(chain, self.rows))
        return self.sharing(j, self.rows[np.isfinite(solved + operands[self.name(j)])])

    def sharing(self, j: int, rows: Ints) -> Ints:
        """Those rows, and then the other gaps that share their draws of that part."""
        if j not in self.logic.per_cluster:
            return rows
        clusters, gaps = self.logic.clusters, self.logic.table.gap_rows[j]
        return np.append(rows, np.setdiff1d(gaps[np.isin(clusters[gaps], clusters[rows])], rows))

    def move(self, chain: "ChainState", drawn: Mapping[int, "Predictive"]) -> None:
        self._start(chain)
        moves = [kind for pair in self.pairs.values() for kind in pair.kinds]
        for turn in range(_MOVES if moves else 0):
            if not turn % len(moves):
                order = chain.rng.permutation(len(moves))
            moves[order[turn % len(order)]](chain, drawn)

    def _start(self, chain: "ChainState") -> None:
        """From free draws to some that fit: each part in turn takes up what it can of the gap.

        A cluster-level part comes last, and goes as far as any of its rows needs.
        """
        logic, rounds = self.logic, (chain.rng.permutation(self.parts), self.parts)
        for j in (j for each in rounds for j in sorted(each, key=logic.per_cluster.__contains__)):
            rows = self.rows[self.lacking[j]]
            broken = rows[self.identity.broken(self.operands(chain, rows))]
            if not len(rows := self.sharing(j, broken)):
                continue
            operands, units = self.operands(chain, rows), logic.units(j, rows)
            present, (low, high) = operands[self.name(j)], self.room(chain, j, rows)
            wanted = self.solved(j, operands)
            wanted = np.where(np.isfinite(wanted) & np.isin(rows, broken), wanted, present)
            least, most = (units.pooled(each, wanted) for each in (np.minimum, np.maximum))
            wanted = np.where(most - present > present - least, most, least)
            wanted = wanted.clip(units.pooled(np.maximum, low), units.pooled(np.minimum, high))
            if logic.table.columns[j].categorical:
                distances = np.abs(logic.limits.level_scores(j)[:, None] - wanted)
                wanted = distances.argmin(axis=0).astype(float)
            held, breaches = chain.values[j][rows], chain.skips_broken(rows)
            chain.write(j, rows, wanted)
            if (barred := units.pooled(np.logical_or, chain.skips_broken(rows) > breaches)).any():
                chain.write(j, rows[barred], held[barred])

    def room(self, chain: "ChainState", j: int, rows: Ints) -> Floats:
        """A part keeps its limits, and a sign that it always has."""
        low, high = limits_of(self.logic.limits.interval(chain.values, j, rows), len(rows))
        return np.array([np.maximum(low, self.logic.floors[j]), high])

    def solved(self, j: int, operands: Mapping[str, Any]) -> Floats:
        return self.identity.solve(self.name(j), operands, self.logic.digits[j])

    def operands(self, chain: "ChainState", rows: Ints) -> dict[str, Any]:
        return self.logic.operands(chain.values, self.names, rows)

    def name(self, j: int) -> str:
        return str(self.logic.table.names[j])
