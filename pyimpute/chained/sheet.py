"""What the chains on one table share, and where they start."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.logic import Logic
from pyimpute.chained.skips import SkipRules
from pyimpute.chained.ties import Visit
from pyimpute.data.table import Table

_MOST_STARTS = 10_000


@dataclass(frozen=True, eq=False)
class Sheet:
    """What the chains share: the observed features, without extras, and each visit's rows.

    `weighing` gives the outcomes' visits that weigh a visit's draws, and `tries` how many proposals
    each of its rows needs, once known; the pilot leaves those rows' cells in `settled`. The links
    were `fitted` to this table, unless it is new. Some columns have a chance of their own at their
    `spikes`.
    """

    table: Table
    layout: Layout
    rules: SkipRules
    cases: Cases
    visits: Mapping[Visit, Ints]
    logic: Logic
    weighing: Mapping[Visit, Sequence[Visit]]
    spikes: Mapping[int, float]
    tries: dict[Visit, Floats] = field(default_factory=dict)
    settled: dict[Visit, Floats] = field(default_factory=dict)
    fitted: bool = True

    def start(self, rng: np.random.Generator) -> Floats:
        """A chain's first cells. Weighed ones are the pilot's, since some take long to find."""
        cells = starting_cells(self.table, self.answers, rng)
        for visit, settled in self.settled.items():
            places = self.places[visit]
            cells[places] = np.where(np.isnan(settled), cells[places], settled)
        return cells

    @cached_property
    def answers(self) -> list[Floats]:
        """Each column's observed values, or an even sample of very many."""
        thinned = (values[~np.isnan(values)] for values in self.table.values.T)
        return [each[:: len(each) // _MOST_STARTS + 1].copy() for each in thinned]

    @cached_property
    def places(self) -> dict[Visit, Ints]:
        """Each visit's place among all the gaps."""
        return {
            visit: self.table.gap_slices[visit.target].start
            + self.table.gap_rows[visit.target].searchsorted(rows)
            for visit, rows in self.visits.items()
        }

    @cached_property
    def tied(self) -> set[int]:
        """The columns that some rows draw together."""
        joint = (visit for visit, rows in self.visits.items() if visit.without and len(rows))
        return {column for visit in joint for column in (visit.target, *visit.without)}

    @cached_property
    def stale(self) -> dict[Visit, Bools]:
        """For a weighed visit, its rows in which a tied column has just been drawn without it."""
        found = {}
        for visit in self.weighing.keys() & self.visits.keys():
            tied = [rows for each, rows in self.visits.items() if visit.target in each.without]
            found[visit] = np.isin(self.visits[visit], np.concatenate([[], *tied]))
        return found


def starting_cells(table: Table, answers: Sequence[Floats], rng: np.random.Generator) -> Floats:
    """For each gap of `table`, one of that column's `answers`."""
    uniforms = rng.random(table.gap_count)
    return np.concatenate(
        [
            own[(uniforms[gaps] * len(own)).astype(np.int64)]
            for own, gaps in zip(answers, table.gap_slices, strict=True)
        ]
    )
