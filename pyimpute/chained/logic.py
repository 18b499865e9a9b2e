"""A questionnaire's rules by the table's positions: what a draw must obey, and what follows it."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.chained.balancing import Balance, read_balances
from pyimpute.chained.bounding import Bounding
from pyimpute.chained.demands import Demand, read_demands
from pyimpute.chained.leaning import Leanings
from pyimpute.chained.reach import common_step
from pyimpute.chained.units import Units
from pyimpute.data.columns import Column
from pyimpute.data.identities import Identity, digits_of
from pyimpute.data.questionnaire import Questionnaire, named_columns
from pyimpute.data.rules import Limit, as_operand, operands
from pyimpute.data.table import Table
from pyimpute.formulas import Expression, parse_expression

_FINEST = 1e-6


class Logic:
    """Columns outside the table never change, and are read from `fixed`.

    The table, `known` and any `clusters` hold the frame's rows in the order `rows`. Some columns
    are to be drawn `after` others, even those that they limit.
    """

    def __init__(
        self,
        known: Questionnaire,
        table: Table,
        frame: pd.DataFrame | None,
        rows: Ints | slice = slice(None),
        after: Mapping[int, set[int]] | None = None,
        clusters: Ints | None = None,
    ) -> None:
        self.after = after or {}
        self.clusters = np.arange(len(table.values)) if clusters is None else clusters
        self.known, self.table, rules = known, table, known.rules
        self.place = {str(name): position for position, name in enumerate(table.names)}
        frame = pd.DataFrame(columns=table.names) if frame is None else frame
        self.frame, self.rows = frame, rows
        every = {name: Column(name, "ignored", "") for name in frame}
        every |= {column.name: column for column in table.columns}
        named = named_columns(rules, list(every.values()))
        outside = operands(frame, [c for c in named if str(c.name) not in self.place])
        self.fixed = {name: operand[rows] for name, operand in outside.items()}
        self.tracked = set(self.positions(column.name for column in named))
        self.whole = {j for j in self.tracked if frame[table.names[j]].dtype.kind in "iu"}
        self.order = self.positions(rules.order([column.name for column in named]))
        self.conditions = self._by_position(
            {name: parse_expression(x) for name, x in rules.applies.items() if isinstance(x, str)}
        )
        self.identities: dict[int, Identity] = self._by_position(known.identities)
        self.censored: dict[int, tuple[Limit, Limit]] = self._by_position(rules.censored)
        self.per_cluster = set(self.positions(n for n, x in rules.cluster_level.items() if x))
        self.varying = set(self.positions(known.varying))
        self.limits, self.leanings = Bounding(self), Leanings(self)

    def for_rows(self, table: Table, frame: pd.DataFrame) -> "Logic":
        """The same rules on other rows, with what was learned of the columns here."""
        logic = Logic(self.known, table, frame, after=self.after)
        learned = ("digits", "grains", "floors", "answers")
        vars(logic).update({name: getattr(self, name) for name in learned})
        return logic

    def in_order(self, after: Mapping[int, set[int]]) -> "Logic":
        if not after:
            return self
        return Logic(self.known, self.table, self.frame, self.rows, after, self.clusters)

    @cached_property
    def answers(self) -> dict[int, Floats]:
        """Each tracked column's distinct observed values, in order."""
        return {j: np.unique(values[~np.isnan(values)]) for j, values in self.observed.items()}

    def _by_position(self, by_name: Mapping[Hashable, Any]) -> dict[int, Any]:
        return {self.place[str(n)]: each for n, each in by_name.items() if str(n) in self.place}

    def positions(self, names: Iterable[Hashable]) -> list[int]:
        return [self.place[str(name)] for name in names if str(name) in self.place]

    def operands(
        self, values: Mapping[int, Floats], names: Iterable[str], rows: Ints | slice
    ) -> dict[str, Any]:
        """Those columns in those rows, as an expression reads them."""
        return self._operands(lambda j: values[j][rows], names, rows)

    def _operands(
        self, values: Callable[[int], Floats], names: Iterable[str], rows: Ints | slice
    ) -> dict[str, Any]:
        return {
            name: self.fixed[name][rows]
            if (j := self.place.get(name)) is None
            else as_operand(values(j), self.table.columns[j])
            for name in names
        }

    def derived(self, position: int, values: Callable[[int], Floats], rows: Ints) -> Floats:
        """A derived column in those rows, from each part's `values` there."""
        identity = self.identities[position]
        parts = self._operands(values, identity.expression.columns, rows)
        return self.encoded(position, identity.values(parts or {"": rows}))

    def encoded(self, position: int, operand: Any) -> Floats:
        """A derived column's values as the table holds them."""
        if not (column := self.table.columns[position]).categorical:
            return operand
        codes, labels = pd.factorize(operand)
        found = column.levels.astype(str).get_indexer(labels.astype(str))
        return np.append(np.where(found < 0, np.nan, found), np.nan)[codes]

    @cached_property
    def observed(self) -> dict[int, Floats]:
        return {position: self.table.values[:, position] for position in self.tracked}

    @cached_property
    def open(self) -> dict[int, Bools]:
        """Each tracked column's cells to impute."""
        masks = {j: np.zeros(len(self.table.values), dtype=bool) for j in self.tracked}
        for position, mask in masks.items():
            mask[self.table.gap_rows[position]] = True
        return masks

    @cached_property
    def followers(self) -> dict[int, list[int]]:
        """For each column, all that rest on it, in order."""
        return self._descendants(lambda j: self.known.rules.needs(self.table.names[j]))

    @cached_property
    def results(self) -> dict[int, list[int]]:
        """For each column, those derived from it, in order."""
        return self._descendants(
            lambda j: self.identities[j].expression.columns if j in self.identities else ()
        )

    def with_followers(self, columns: Collection[int]) -> set[int]:
        return {*columns}.union(*(self.followers.get(j, ()) for j in columns))

    def parts_of(self, columns: Collection[int]) -> list[int]:
        """Those columns, with a derived one's parts in its place."""
        parts = [j for j, results in self.results.items() if set(results) & set(columns)]
        found, count = dict.fromkeys([*columns, *parts]), len(self.table.columns)
        return [j for j in found if j < count and j not in self.identities]

    def bands(self, position: int) -> list[int]:
        """The results that band a measurement, and were given in some of its gaps."""
        return [
            j
            for j in self.results[position]
            if self.identities[j].expression.columns == (str(self.table.names[position]),)
            and not (self.identities[j].solutions or self.table.columns[position].categorical)
            and not np.isnan(self.observed[j][self.open[position]]).all()
        ]

    def applies(self, values: Mapping[int, Floats], position: int, rows: Ints) -> Bools:
        if position not in self.varying:
            return np.ones(len(rows), dtype=bool)
        condition = self.conditions[position]
        return condition.holds(self.operands(values, condition.columns, rows))

    def asked(self, gate: int) -> list[Expression]:
        """The conditions of the follow-ups that come and go with this column's draws."""
        conditions = (self.conditions[j] for j in self.followers.get(gate, ()) if j in self.varying)
        name = str(self.table.names[gate])
        return [each for each in dict.fromkeys(conditions) if name in each.columns]

    def branches(self, gate: int) -> dict[Expression, set[int]]:
        """For each of a gate's conditions, its follow-ups and all that rest on those."""
        found: dict[Expression, set[int]] = {condition: set() for condition in self.asked(gate)}
        for j in self.varying.intersection(self.followers.get(gate, ())):
            if self.conditions[j] in found:
                found[self.conditions[j]] |= {j, *self.followers[j]}
        return found

    def units(self, column: int, rows: Ints) -> Units:
        """Those rows, by the draws of that column that they share."""
        return Units(self.clusters[rows] if column in self.per_cluster else None)

    def answered(self, gate: int, columns: Iterable[int], rows: Ints) -> Bools:
        """Where a follow-up among those columns was observed, in any row that shares the gate."""
        later = [~np.isnan(self.observed[j][rows]) for j in columns if j in self.conditions]
        found = np.any([np.zeros(len(rows), dtype=bool), *later], axis=0)
        return self.units(gate, rows).pooled(np.logical_or, found)

    def is_met(self, condition: Expression) -> Bools:
        """Where the observed answers meet it."""
        return condition.holds(self.operands(self.observed, condition.columns, slice(None)))

    def _descendants(self, needs: Any) -> dict[int, list[int]]:
        ancestors: dict[int, set[int]] = {}
        for j in self.order:
            ancestors[j] = {each for k in self.positions(needs(j)) for each in (k, *ancestors[k])}
        return {j: [k for k in self.order if j in ancestors[k]] for j in self.order}

    @cached_property
    def depths(self) -> Ints:
        """The order of visits: a column after its gates and parts and, if it can, its limits."""
        depths = np.zeros(len(self.table.columns), dtype=np.int64)
        bounds = self.known.rules.bounds
        after = {**self._limits_of_solved(), **self.after}
        for j in [*self.order, *after] * len(after) + self.order:
            name, later = self.table.names[j], {*self.followers.get(j, ())}
            later |= {k for k, first in after.items() if j in first}
            limiting = {*self.positions(bounds.get(name, ())), *after.get(j, ())} - later
            before = [*self.positions(self.known.rules.needs(name)), *limiting]
            depths[j] = 1 + depths[before].max(initial=-1)
        return depths

    def _limits_of_solved(self) -> dict[int, set[int]]:
        """A part that a known result can fix has no choice, so its limits must yield to it."""
        parts = {j for each in self.identities.values() for j in self.positions(each.solutions)}
        found: dict[int, set[int]] = {}
        for j in parts.difference(self.identities):
            for k in {*self.positions(self.limits.limiting(j))} - parts - {*self.identities}:
                if j not in self.followers[k]:
                    found.setdefault(k, set()).add(j)
        return found

    @cached_property
    def demands(self) -> list[Demand]:
        return read_demands(self)

    @cached_property
    def balances(self) -> list[Balance]:
        return [each for each in read_balances(self) if len(each.rows)]

    @cached_property
    def paired(self) -> set[int]:
        """The parts that a balance moves together."""
        return {j for each in self.balances for pair in each.pairs for j in pair}

    @cached_property
    def digits(self) -> dict[int, int | None]:
        """How each tracked column's numbers are rounded."""
        numbers = {j: as_operand(self.observed[j], self.table.columns[j]) for j in self.tracked}
        return {j: digits_of(x) if isinstance(x, np.ndarray) else None for j, x in numbers.items()}

    @cached_property
    def grains(self) -> dict[int, float]:
        """The step that each number's answers keep to: 5 if they are all in fives."""
        return {j: common_step(x) or _FINEST * (x.std() or 1) for j, x in self.answers.items()}

    @cached_property
    def floors(self) -> dict[int, float]:
        """0 for the columns that are never negative."""
        return {
            j: -np.inf if (x < 0).any() or self.table.columns[j].categorical else 0.0
            for j, x in self.observed.items()
        }

    def presences(self) -> Iterator[tuple[str, list[int], Floats]]:
        """Each pattern of blanks, as a predictor: its name, its columns and its observed values."""
        patterns: dict[Any, tuple[list[int], Floats]] = {}
        for name, blank in self.known.blank.items():
            if (j := self.place.get(str(name))) not in self.varying:
                key, there = np.packbits(blank).tobytes(), (~blank).astype(float)
                patterns.setdefault(key, ([], there))[0].extend(self.positions([name]))
        for j in sorted(self.varying):
            there = self.is_met(self.conditions[j]).astype(float)
            patterns.setdefault(self.conditions[j].text, ([], there))[0].append(j)
        for members, values in patterns.values():
            if np.ptp(values):
                name = self.table.names[members[0]] if members else "a box"
                yield f"whether {name} applies", members, values
