"""The limits on a draw: numbers, other columns, and the limits of those."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import InputError, col, cols, option
from pyimpute.data.questionnaire import scores
from pyimpute.data.rules import Limit, as_operand

if TYPE_CHECKING:
    from pyimpute.chained.logic import Logic

LOW, HIGH = 0, 1
_TIGHTER = (np.fmax, np.fmin)


def limits_of(interval: Floats | None, rows: int) -> Floats:
    return np.full((2, rows), [[-np.inf], [np.inf]]) if interval is None else interval


class Bounding:
    """`of` has the limits on each side of each column. One column's limit on another binds both."""

    def __init__(self, logic: "Logic") -> None:
        self.logic = logic
        self.of: dict[tuple[str, int], list[Limit]] = {}
        for name, ends in logic.known.rules.bounds.items():
            for side, limit in enumerate(ends):
                if limit is not None:
                    self.of.setdefault((str(name), side), []).append(limit)
                if not isinstance(limit, Real | None):
                    self.of.setdefault((str(limit), 1 - side), []).append(name)
        self._require_room()

    def interval(self, values: Mapping[int, Floats], position: int, rows: Ints) -> Floats | None:
        """(2, rows) limits on a draw, from the columns that are observed or already visited."""
        name = str(self.logic.table.names[position])
        if position not in self.logic.censored and not self.of.keys() & {(name, LOW), (name, HIGH)}:
            return None
        ends = np.array([self._limit(values, position, name, s, rows, {name}) for s in (LOW, HIGH)])
        ends = np.where(np.isnan(ends), [[-np.inf], [np.inf]], ends)
        if position in self.logic.whole:
            return np.array([np.ceil(ends[LOW]), np.floor(ends[HIGH])])
        return ends

    def _limit(
        self,
        values: Mapping[int, Floats],
        drawn: int,
        name: str,
        side: int,
        rows: Ints,
        seen: set[str],
    ) -> Floats:
        bracket = self.bracket(name, side)
        end = self.scores(values, np.nan if bracket is None else bracket, rows)
        for limit in self.of.get((name, side), ()):
            k = None if isinstance(limit, Real) else self.logic.place.get(str(limit))
            if str(limit) in seen or k in self.logic.results[drawn]:
                continue
            found = self.scores(values, limit, rows)
            if k is not None and (self.logic.depths[k], k) > (self.logic.depths[drawn], drawn):
                # That cell is drawn later, and yields to this one as far as its own limits let it.
                beyond = self._limit(values, drawn, str(limit), side, rows, {*seen, str(limit)})
                found = np.where(self.logic.open[k][rows], beyond, found)
            end = _TIGHTER[side](end, found)
        return end

    def bracket(self, name: str, side: int) -> Limit:
        """Where a censored column's gaps end."""
        return self.logic.censored.get(self.logic.place.get(name, -1), (None, None))[side]

    def limiting(self, position: int, sides: Iterable[int] = (LOW, HIGH)) -> set[str]:
        """The columns that limit it, but for those derived from it."""
        names, results = self.logic.table.names, self.logic.results.get(position, ())
        limits = (x for side in sides for x in self.of.get((str(names[position]), side), ()))
        return {str(x) for x in limits if not isinstance(x, Real)} - {
            str(names[j]) for j in results
        }

    def scores(self, values: Mapping[int, Floats], limit: Limit, rows: Ints) -> Floats:
        if isinstance(limit, Real):
            return np.full(len(rows), float(limit))
        return scores(self.logic.operands(values, [str(limit)], rows)[str(limit)], limit)

    def level_scores(self, position: int) -> Floats:
        column = self.logic.table.columns[position]
        return scores(as_operand(np.arange(len(column.levels), dtype=float), column), column.name)

    def _require_room(self) -> None:
        logic = self.logic
        for name in {x for x, _ in self.of} | {str(logic.table.names[j]) for j in logic.censored}:
            (low, below), (high, above) = (self._fixed_limit(name, s, [name]) for s in (LOW, HIGH))
            fits, j = low <= high, logic.place.get(name)
            if fits and j is not None and logic.table.columns[j].categorical:
                fits = bool(((self.level_scores(j) >= low) & (self.level_scores(j) <= high)).any())
            if not fits:
                raise InputError(
                    f"The limits of {cols(dict.fromkeys([*below, *above]))} contradict each other "
                    f"or the answers: {col(name)} can have no value from {low:g} to {high:g}. Mend "
                    f"{option('bounds')} or {option('censored')}, or list it in "
                    f"{option('continuous')} if it has values that nobody gave."
                )

    def _fixed_limit(self, name: str, side: int, path: list[str]) -> tuple[float, list[str]]:
        """The tightest number that limits a column through others, and those columns."""
        censoring = self.bracket(name, side) if len(path) == 1 else None
        found = [((-np.inf, np.inf)[side], path)]
        for limit in [*self.of.get((name, side), ()), censoring]:
            if isinstance(limit, Real):
                found.append((float(limit), path))
            elif limit is not None and str(limit) not in path:
                found.append(self._fixed_limit(str(limit), side, [*path, str(limit)]))
        return (max, min)[side](found, key=lambda each: each[0])
