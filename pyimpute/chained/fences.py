"""The columns that limit another in each row, as the end of follow-up does a survival time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pyimpute._support.arrays import Bools, Floats
from pyimpute.chained.bounding import HIGH, LOW
from pyimpute.chained.extras import View
from pyimpute.chained.logic import Logic
from pyimpute.chained.reach import common_step
from pyimpute.data.identities import digits_of
from pyimpute.data.questionnaire import scores
from pyimpute.data.rules import as_operand

_FEWEST_MEETINGS = 5
# Of a value's size: the error of a limit that was computed.
_SLACK = 1e-12


@dataclass(frozen=True, eq=False)
class Fence:
    """The nearest of the `limits` on one `side` of a column. They need not be modelled.

    The `markers` may tell whether the column meets it. A `closing` is one more limit, for all rows.
    """

    logic: Logic
    column: int
    side: int
    limits: Sequence[str]
    markers: Sequence[int] = ()
    closing: float = field(default=np.nan, kw_only=True)

    @property
    def sign(self) -> int:
        return 1 if self.side == HIGH else -1

    @property
    def sources(self) -> list[int]:
        return self.logic.positions(self.limits)

    @property
    def unmodelled(self) -> bool:
        return len(self.sources) < len(self.limits)

    def ends(self, view: View) -> Floats:
        """Infinite where every limit is blank."""
        limits = [self._scores(name, view) for name in self.limits]
        limits = limits or [np.full(len(view.values(self.column)), np.nan)]
        ends = np.fmin.reduce(self.sign * np.array(limits), initial=self.sign * self.closing)
        return self.sign * np.where(np.isnan(ends), np.inf, ends)

    def meeting(self, view: View) -> Floats:
        """The values that would meet it."""
        return self.ends(view)

    def distances(self, view: View) -> Floats:
        own = self._scores(str(self.logic.table.names[self.column]), view)
        distances = self.sign * (self.ends(view) - own)
        return np.where(np.abs(distances) <= _SLACK * np.abs(own), 0, distances)

    def known(self, own: Floats | None = None) -> Floats:
        """The distances of the answers, or of its `own` values; NaN where a gap hides them."""
        table = self.logic.table

        def values(j: int) -> Floats:
            return own if own is not None and j == self.column else table.values[:, j]

        distances = self.distances(View.of(values, self.logic.fixed))
        for j in self.sources:
            distances[table.gap_rows[j]] = np.nan
        return distances

    def met(self, own: Floats | None = None) -> Floats:
        return np.where(np.isnan(distances := self.known(own)), np.nan, distances == 0)

    def is_often_met(self) -> bool:
        met = self.met()
        return bool(min((met == 0).sum(), (met == 1).sum()) >= _FEWEST_MEETINGS)

    def short_of(self, interval: Floats, view: View) -> Floats:
        """Those limits on a draw, a step inside the fence if there is room."""
        interval = interval.copy()
        interval[self.side] = self._inside(view).clip(*interval)
        return interval

    def leaves_no_room(self, view: View) -> Bools:
        """Where a step inside it would pass every answer, as -1 does below a limit of 0."""
        furthest = self.logic.answers[self.column][:: self.sign][0]
        return (self.sign * (self._inside(view) - furthest) < -self._step / 2) & bool(self._step)

    def _inside(self, view: View) -> Floats:
        return self.ends(view) - self.sign * self._step

    @cached_property
    def _step(self) -> float:
        return common_step(self.logic.answers[self.column])

    def turned(self, column: int) -> "Fence | None":
        """The same, as it limits one of its sources, or a part that one can be solved for."""
        logic, name = self.logic, str(self.logic.table.names[column])
        own = [str(logic.table.names[self.column])]
        if column in self.sources:
            return Fence(logic, column, LOW + HIGH - self.side, own, self.markers)
        for result in logic.identities.keys() & self.sources:
            if name in logic.identities[result].solutions:
                return _Solved(logic, result, LOW + HIGH - self.side, own, self.markers, name)
        return None

    def _scores(self, name: str, view: View) -> Floats:
        return scores(self._operand(name, view), name)

    def _operand(self, name: str, view: View) -> Any:
        if (j := self.logic.place.get(name)) is None:
            return view.fixed[name][view.rows]
        return as_operand(view.values(j), self.logic.table.columns[j])


@dataclass(frozen=True, eq=False)
class _Solved(Fence):
    """Its column is derived, and meets it by way of one `part`."""

    part: str = ""

    def meeting(self, view: View) -> Floats:
        identity, ends = self.logic.identities[self.column], self.ends(view)
        operands = {name: self._operand(name, view) for name in identity.expression.columns}
        digits = digits_of(self.logic.answers[self.logic.place[self.part]])
        return identity.solve(self.part, {**operands, identity.name: ends}, digits)

    def short_of(self, interval: Floats, view: View) -> Floats:
        return interval
