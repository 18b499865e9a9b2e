"""What the follow-ups that a row answered, or left blank, tell of a gate that it lacks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress

import numpy as np
from scipy.special import expit, logit

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.chained.cases import Cases
from pyimpute.chained.links import Predictive
from pyimpute.chained.logic import Logic
from pyimpute.chained.restriction import Restriction
from pyimpute.chained.ties import Visit
from pyimpute.data.rules import as_operand
from pyimpute.formulas import Expression

_MOST_PATTERNS, _BITS, _ROUNDS, _TRIES = 6, 62, 5, 16
_GRID, _NEGLIGIBLE = 32, 10


def with_blind_visits(
    visits: Mapping[Visit, Ints], logic: Logic, predicts: Bools
) -> dict[Visit, Ints]:
    """An imputed follow-up or band would hold a column in place: only observed ones may predict."""
    split = {}
    for visit, rows in visits.items():
        if logic.asked(visit.target) and len(logic.table.columns[visit.target].levels) != 2:
            for blind, some in _by_branches(logic, visit.target, rows):
                split[visit._replace(blind=blind)] = some
        elif bands := [j for j in logic.results.get(visit.target, ()) if predicts[visit.target, j]]:
            lacking = np.isnan(logic.table.values[np.ix_(rows, bands)]).any(axis=1)
            lacking = logic.units(visit.target, rows).pooled(np.logical_and, lacking)
            split[visit], split[visit._replace(blind=tuple(bands))] = rows[~lacking], rows[lacking]
        else:
            split[visit] = rows
    return split


def _by_branches(logic: Logic, gate: int, rows: Ints) -> Iterator[tuple[tuple[int, ...], Ints]]:
    """A gate's rows by the branches that they left blank. Rare patterns do without them all."""
    branches = list(logic.branches(gate).values())
    answered = np.array([logic.answered(gate, branch, rows) for branch in branches])
    yield (), rows[taken := answered.all(axis=0)]
    partly = answered[:, answered.any(axis=0) & ~taken]
    patterns, counts = np.unique(partly, axis=1, return_counts=True)
    for pattern in patterns.T[np.argsort(-counts, kind="stable")[:_MOST_PATTERNS]]:
        blank = set[int]().union(*compress(branches, ~pattern))
        if blind := blank.difference(*compress(branches, pattern)):
            taken |= (same := (pattern == answered.T).all(axis=1))
            yield tuple(sorted(blind)), rows[same]
    yield tuple(logic.followers[gate]), rows[~taken]


class Silence:
    """A visit's rows have `passed` into the branches that it is not `blind` to.

    They may have been `asked` the others, whose columns are `hidden`. At a cluster-level gate, a
    cluster passes and answers if any of its rows does.
    """

    def __init__(
        self, logic: Logic, values: Mapping[int, Floats], gate: int, blind: Sequence[int]
    ) -> None:
        self.logic, self.values, self.gate = logic, values, gate
        self.hidden, branches = blind or logic.followers[gate], logic.branches(gate)
        self.asked = [test for test, own in branches.items() if not own.isdisjoint(self.hidden)]
        self.passed = {test: own for test, own in branches.items() if test not in self.asked}

    def _holding(self, conditions: list[Expression], rows: Ints, candidates: Floats) -> Bools:
        """(conditions, candidates, rows): which hold, with those values of the gate."""
        names = {name for condition in conditions for name in condition.columns}
        operands = self.logic.operands(self.values, names, np.tile(rows, len(candidates)))
        column = self.logic.table.columns[self.gate]
        operands[str(column.name)] = as_operand(candidates.ravel(), column)
        holds = np.array([condition.holds(operands) for condition in conditions], dtype=bool)
        holds = holds.reshape(len(conditions), *candidates.shape)
        return self.logic.units(self.gate, rows).pooled(np.logical_or, holds)

    def _routes(self, rows: Ints, candidates: Floats) -> Ints:
        """For (candidates, rows), a number for the set of branches that would open; 0 for none."""
        bits = 1 << np.arange(len(self.asked)) % _BITS
        return np.tensordot(bits, self._holding(self.asked, rows, candidates), 1)

    def would_answer(self, rates: Mapping[int, float], rows: Ints, candidates: Floats) -> Floats:
        """For (candidates, rows) that left the branches blank, the chance that they would not."""
        routes, chances = self._routes(rows, candidates), np.zeros(candidates.shape)
        leanings = self.logic.leanings.of(self.gate)[rows]
        for route, log_odds in rates.items():
            chances += (routes == route) * expit(log_odds + leanings)
        return chances * ~self.logic.answered(self.gate, self.hidden, rows)

    def response_rates(
        self, drawn: Predictive, cases: Cases, wanted: Ints, rng: np.random.Generator
    ) -> dict[int, float] | None:
        """For each route, a draw of the log odds of r: the chance to answer on, without the gate.

        Where no such row did, they were not asked, and their blanks say nothing. Otherwise those
        who did are known to have passed, so the rest did with odds lower by 1 - r. Each route has
        its own r, since one that asks more, or asks what is easier, leaves fewer rows silent.
        """
        if not self.asked or self.logic.answered(self.gate, self.hidden, wanted).all():
            return None
        logic, rows = self.logic, self.logic.table.gap_rows[self.gate]
        rows = rows[logic.applies(self.values, self.gate, rows)]
        for branch in self.passed.values():
            rows = rows[logic.answered(self.gate, branch, rows)]
        answered = logic.answered(self.gate, self.hidden, rows)
        if not answered.any():
            return None
        silent, spoke, cases = rows[~answered], rows[answered], cases.take(rows[~answered])
        if (chances := drawn.chances(cases)) is None:
            candidates = self._tries(drawn, cases, rng)
            # With the present value among them this is a Gibbs step. Without, r would be too low.
            present = self.values[self.gate][silent]
            candidates[0] = np.where(np.isnan(present), candidates[0], present)
            chances = np.ones(candidates.shape)
        else:
            candidates = np.arange(len(chances), dtype=float)[:, None].repeat(len(silent), axis=1)
        chances = chances * self._holding(list(self.passed), silent, candidates).all(axis=0)
        chances /= chances.sum(axis=0).clip(1e-30)
        possible, taken = self._routes(silent, candidates), np.ones(len(spoke), dtype=np.int64)
        if len(self.asked) > 1:
            taken = self._routes(spoke, self.values[self.gate][None, spoke])[0]
        routes = np.unique(taken[taken > 0]).tolist()
        leanings = logic.leanings.of(self.gate)
        quiet, vocal = (logic.units(self.gate, each).heads for each in (silent, spoke))
        silent, spoke, taken = silent[quiet], spoke[vocal], taken[vocal]
        passing = [(chances * (possible == route)).sum(axis=0)[quiet] for route in routes]
        spoken = [np.unique(leanings[spoke][taken == r], return_counts=True) for r in routes]
        found, heard = {}, np.zeros((len(routes), len(silent)))

        def log_likelihood(at: int, log_odds: Floats) -> Floats:
            others, (own, counts) = heard.sum(axis=0) - heard[at], spoken[at]
            rates = expit(log_odds[:, None] + leanings[silent])
            logs = np.log(expit(log_odds[:, None] + own)) @ counts
            return logs + np.log1p(-rates * passing[at] - others).sum(axis=1)

        for at in [*range(len(routes))] * (_ROUNDS if len(routes) > 1 else 1):
            found[routes[at]] = _drawn_log_odds(partial(log_likelihood, at), rng)
            heard[at] = expit(found[routes[at]] + leanings[silent]) * passing[at]
        return found

    def _tries(self, drawn: Predictive, cases: Cases, rng: np.random.Generator) -> Floats:
        if self.gate in self.logic.per_cluster:
            # One call gives a cluster one value, however often its rows repeat.
            return np.array([drawn.values(cases, Restriction(), rng) for _ in range(_TRIES)])
        tried = cases.take(np.tile(np.arange(cases.count), _TRIES))
        return drawn.values(tried, Restriction(), rng).reshape(_TRIES, -1)


def _drawn_log_odds(log_likelihood: Callable[[Floats], Floats], rng: np.random.Generator) -> float:
    """Of a chance with a flat prior, from a grid that closes in until it resolves the posterior."""
    low, high = 0.0, 1.0
    while True:
        edges = np.linspace(low, high, _GRID + 1)
        logs = log_likelihood(log_odds := logit((edges[:-1] + edges[1:]) / 2))
        first, last = np.flatnonzero(logs >= logs.max() - _NEGLIGIBLE)[[0, -1]]
        # That range spans nine SDs, so the grid's step is then at most 1.5 of them.
        if last - first >= 6:
            return float(log_odds[(logs + rng.gumbel(size=_GRID)).argmax()])
        low, high = edges.take([first - 1, last + 2], mode="clip")
