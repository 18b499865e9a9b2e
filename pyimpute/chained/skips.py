"""Skip rules, as logical clauses over the states of columns.

A categorical column's states are its levels. A continuous column's are the values that rules name,
and last "any other value". "If A and B, then C" is the clause "not A, or not B, or C", which binds
in every direction.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import FitError, InputError, col, listed, option
from pyimpute.chained.kernels.clauses import Clauses, Solved, allowed_states
from pyimpute.chained.ties import connected_sets
from pyimpute.data.columns import Column, column_names
from pyimpute.data.rules import FoundSkip
from pyimpute.data.table import Table

Skips = Sequence[tuple[Mapping[Any, Any], Mapping[Any, Any]]]
# For each of its columns, the states that satisfy it.
Clause = Mapping[int, Bools]
# What one chain has solved so far, for each column.
Memory = dict[int, Solved]

UNKNOWN = -1
_REMEMBERED = 4096

_FORM = f"{option('skips')} takes pairs of (if, then), as in [({{'Q57': 2}}, {{'Q59': 1}})]"


@dataclass(frozen=True, eq=False)
class SkipRules:
    """`named` holds the values that rules give for each continuous column.

    The first `declared` clauses are the user's, and the rest were found.
    """

    clauses: Sequence[Clause]
    named: Mapping[int, Floats]
    declared: int

    @cached_property
    def state_counts(self) -> dict[int, int]:
        return {column: len(ok) for clause in self.clauses for column, ok in clause.items()}

    @cached_property
    def _neighbours(self) -> dict[int, tuple[list[int], Clauses, int, Ints]]:
        """For each column: those that bear on it, their clauses, how many it is in, and marks."""
        found = {}
        for members in connected_sets(self.linked(max(self.state_counts) + 1)):
            among = [clause for clause in self.clauses if next(iter(clause)) in members]
            width = max(self.state_counts[column] for column in members)
            marks = {column: _marks(among, column, width) for column in members}
            for target in members:
                columns = [target, *(column for column in members if column != target)]
                clauses = sorted(among, key=lambda clause: target not in clause)
                literals = [each for clause in clauses for each in clause.items()]
                truths = np.zeros((len(literals), width), dtype=bool)
                for truth, (_, ok) in zip(truths, literals, strict=True):
                    truth[: len(ok)] = ok
                owners = np.array([columns.index(column) for column, _ in literals])
                flat = np.cumsum([0, *map(len, clauses)]), owners, truths
                own = sum(target in clause for clause in clauses)
                found[target] = columns, flat, own, np.array([marks[each] for each in columns])
        return found

    def linked(self, columns: int) -> Bools:
        """Which pairs of columns share a clause."""
        links = np.zeros((columns, columns), dtype=bool)
        for clause in self.clauses:
            links[np.ix_(list(clause), list(clause))] = True
        return links & ~np.eye(columns, dtype=bool)

    def states(self, column: int, values: Floats) -> Ints:
        if column in self.named:
            matches = values[:, None] == self.named[column]
            states = np.where(matches.any(axis=1), matches.argmax(axis=1), matches.shape[1])
            values = np.where(np.isnan(values), np.nan, states)
        return np.fmax(values, UNKNOWN).astype(np.int64)

    def all_states(self, values: Floats) -> dict[int, Ints]:
        return {column: self.states(column, values[:, column]) for column in self.state_counts}

    def allowed(
        self, target: int, states: Mapping[int, Ints], rows: Ints, memory: Memory | None = None
    ) -> Bools:
        """(states, rows): what `target` may be, so that unknown cells can still obey the rules."""
        columns, clauses, own, marks = self._neighbours[target]
        memory = {} if memory is None else memory
        if target not in memory:
            shape = _REMEMBERED, self.state_counts[target]
            memory[target] = np.zeros(_REMEMBERED, np.int64), np.empty(shape, dtype=bool)
        held = np.full((len(columns), len(rows)), UNKNOWN)
        for column, some in zip(columns[1:], held[1:], strict=True):
            states[column].take(rows, out=some, mode="clip")
        return allowed_states(clauses, own, held, marks, memory[target])

    def bars(self, target: int, allowed: Bools | Floats, values: Floats) -> Bools:
        """Which of the values, one for each row, are in a state that is not `allowed`."""
        return allowed[self.states(target, np.nan_to_num(values)), np.arange(len(values))] == 0

    def broken(self, states: Mapping[int, Ints]) -> Bools:
        """(clauses, rows): where known cells break a clause."""
        return np.array(
            [
                ~np.any([np.append(ok, True)[states[column]] for column, ok in clause.items()], 0)
                for clause in self.clauses
            ]
        )


def _marks(clauses: Sequence[Clause], column: int, width: int) -> Ints:
    """A random number for each state, and last for an unknown one (Zobrist 1970).

    States that no clause tells apart share theirs.
    """
    rng, marks = np.random.default_rng(column), np.zeros(width + 1, np.int64)
    marks[:width] = rng.integers(2**62)
    for truths in (clause[column] for clause in clauses if column in clause):
        marks[: len(truths)] ^= truths * rng.integers(2**62)
    return marks


def audit(rules: SkipRules, table: Table, cells: Floats) -> list[str]:
    """Notes on observed answers that break the rules. Imputed ones that do are an error."""
    if not rules.clauses:
        return []
    states = rules.all_states(table.values)
    contradictory = rules.broken(states).any(axis=0)
    for column in rules.state_counts:
        rows = table.gap_rows[column]
        contradictory[rows] |= ~rules.allowed(column, states, rows).any(axis=0)
    ever_broken = np.zeros(len(rules.clauses), dtype=bool)
    for imputed in cells:
        for column, held in states.items():
            held[table.gap_rows[column]] = rules.states(column, imputed[table.gap_slices[column]])
        broken = rules.broken(states)
        ever_broken |= broken.any(axis=1)
        contradictory |= broken[rules.declared :].any(axis=0)
        if (unmet := broken[:, ~contradictory].any(axis=1)).any():
            raise FitError(
                "No values were found that obey all the skip rules on "
                f"{_among(rules, table, unmet)}. Check those rules for conflicts."
            )
    if not contradictory.any():
        return []
    return [
        f"The observed answers of {contradictory.sum():,} of {len(contradictory):,} rows break "
        f"the skip rules on {_among(rules, table, ever_broken)}; they are kept as they are."
    ]


def _among(rules: SkipRules, table: Table, chosen: Bools) -> str:
    columns = {column for clause in compress(rules.clauses, chosen) for column in clause}
    return listed(table.names[column] for column in sorted(columns))


def read_skips(skips: Skips | None, table: Table, columns: Sequence[Hashable]) -> SkipRules:
    """Check the rules against the table. Each side maps columns to a value or a list of values."""
    if not isinstance(skips, Sequence | None):
        raise InputError(f"{_FORM}.")
    rules = [_read_rule(rule, table, columns) for rule in skips or ()]
    named: dict[int, Floats] = {}
    for side in (side for rule in rules for side in rule):
        for column, values in side.items():
            if not table.columns[column].categorical:
                named[column] = np.union1d(named.get(column, values), values)

    def among(column: int, values: Floats) -> Bools:
        levels = np.arange(len(table.columns[column].levels))
        return np.isin(np.append(named[column], np.nan) if column in named else levels, values)

    clauses = [
        {column: ~among(column, values) for column, values in condition.items()}
        | {follower: among(follower, required)}
        for condition, consequence in rules
        for follower, required in consequence.items()
    ]
    return SkipRules(
        clauses, named, sum(len(x[1]) for x in skips or () if not isinstance(x, FoundSkip))
    )


def _read_rule(rule: Any, table: Table, columns: Sequence[Hashable]) -> list[dict[int, Floats]]:
    paired = isinstance(rule, Sequence) and len(rule) == 2
    if not (paired and all(isinstance(side, Mapping) and side for side in rule)):
        raise InputError(f"{_FORM}, not {rule!r}.")
    if both := [name for name in rule[0] if name in rule[1]]:
        raise InputError(f"A skip rule has {listed(both)} on both sides. Keep it on one.")
    sides = []
    for side in rule:
        names = column_names("skips", list(side), columns)
        if idle := [name for name in names if name not in table.names]:
            raise InputError(
                f"A skip rule names {listed(idle)}, which is constant or carried through, and so "
                "not modelled. Take it out of the rule."
            )
        places = table.positions("skips", names)
        sides.append({j: _read_values(table.columns[j], side[table.names[j]]) for j in places})
    return sides


def _read_values(column: Column, given: Any) -> Floats:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not column.categorical:
        if values and all(isinstance(value, Real) and math.isfinite(value) for value in values):
            return np.array(values, dtype=float)
        raise InputError(f"A skip rule needs numbers for column {col(column.name)}, not {given!r}.")
    levels = column.levels.tolist()
    if not values or any(not isinstance(v, Hashable) or v not in set(levels) for v in values):
        raise InputError(
            f"A skip rule gives {given!r} for column {col(column.name)}, whose observed answers "
            f"are {listed(levels)}. If skipped questions were left blank, first write that answer "
            "in the rows known to have skipped."
        )
    return np.array([levels.index(value) for value in values], dtype=float)
