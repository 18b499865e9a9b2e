"""How far a column that limits a survival time lies from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.chained.analyses import Analysis, Carried
from pyimpute.chained.bounding import LOW
from pyimpute.chained.extras import View
from pyimpute.chained.fences import Fence
from pyimpute.chained.reach import common_step
from pyimpute.chained.survival import FEWEST_TIMES, Survival
from pyimpute.data.table import Table
from pyimpute.formulas import parse_expression, quote_name
from pyimpute.formulas.formula import Formula, Variable

# Of the time's standard deviation. Shorter distances would leave too few at risk at once.
_WIDE = 0.4
_HEAPED = 0.2


@dataclass(frozen=True, eq=False)
class Distance:
    """A feature that predicts nothing, of the one column that is a time's `fence`.

    Its `spells` run from the time to the limit: backwards, for a lower one. A `heaped` column
    holds few of its possible values, as the closing dates of some sites do.
    """

    fence: Fence
    unit: float = 1.0
    spells: Survival | None = None
    heaped: bool = False
    name: str = ""
    size: int = 1

    @property
    def column(self) -> int:
        return self.fence.sources[0]

    @property
    def time(self) -> int:
        return self.fence.column

    def measured(self, table: Table, view: View) -> "Distance | None":
        """Unless it has too few values for a regression."""
        known = self.known(table)
        if len(np.unique(apart := known[known > 0])) < 3:
            return None
        wide = len(apart) >= FEWEST_TIMES and apart.std() > _WIDE * view.values(self.time).std()
        spells = self._spells(table, view, len(apart)) if wide else None
        answers = np.unique(
            own := table.values[~np.isnan(table.values[:, self.column]), self.column]
        )
        possible = np.ptp(answers) / (common_step(answers) or 1e-300)
        heaped = len(answers) < _HEAPED * min(len(own), possible)
        return replace(self, unit=float(apart.std()), spells=spells, heaped=bool(heaped))

    def _spells(self, table: Table, view: View, count: int) -> Survival:
        ends = [Variable.of(table.names[j]) for j in (self.time, self.column)]
        if self.fence.side == LOW:
            ends = [replace(x, code=parse_expression(f"-{quote_name(x.name)}")) for x in ends]
        analysis = Analysis(Formula.additive(table.names[self.column], []), table, {})
        carried = Carried.learned(analysis, view, [], [(each,) for each in ends])
        marks, known = np.zeros(1, np.int64), np.array([count])
        return Survival(carried, True, marks, self.column, {self.column}, known)

    @property
    def sources(self) -> frozenset[int]:
        return frozenset([self.column, self.time])

    def known(self, table: Table) -> Floats:
        return self._between(table.values.T.__getitem__)

    def at(self, view: View) -> Floats:
        return self._between(view.values)[None] / self.unit

    def _between(self, values: Callable[[int], Floats]) -> Floats:
        return self.fence.sign * (values(self.column) - values(self.time))
