"""A structure in the making."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.chained.coding import Layout
from pyimpute.chained.distance import Distance
from pyimpute.chained.extras import Extra, View
from pyimpute.chained.problem import NUMERIC_MODELS, ChainedProblem
from pyimpute.chained.scales import Scale
from pyimpute.chained.structure import Structure
from pyimpute.chained.survival import Survival

_MOST_COMPARED = 2000


class Draft:
    """The parts of a `Structure`. `along` lists the outcomes in the order of their choosing."""

    def __init__(self, problem: ChainedProblem, layout: Layout) -> None:
        self.problem, self.layout = problem, layout
        self.extras: dict[Extra, int] = {}
        self.terms: dict[int, dict[int, float]] = defaultdict(dict)
        self.firm: dict[int, set[int]] = defaultdict(set)
        self.firm_extras: dict[int, set[Extra]] = defaultdict(set)
        self.scales: dict[int, Scale] = {}
        self.spreads: dict[int, list[int]] = {}
        self.curved: set[int] = set()
        self.outcomes: dict[int, list[int]] = {}
        self.along: dict[int, set[int]] = {}
        self.hazards: dict[int, Survival] = {}
        self.random: dict[int, list[int]] = {}
        self.grouped: dict[int, set[int]] = {}
        self.counts: set[int] = set()
        self.distances: dict[int, Distance] = {}
        self.stops: dict[int, tuple[Survival, int]] = {}
        self.after: dict[int, set[int]] = defaultdict(set)
        self.told: set[int] = set()
        self._formulas: dict[int, list[Floats]] = defaultdict(list)
        self._view: View | None = None

    def add_formula(self, outcome: int, view: View, features: Floats) -> None:
        self.told.add(outcome)
        self._formulas[outcome].append(_compared(features))
        self._view = view

    def has_already(self, column: int, extra: Extra) -> bool:
        """Whether the column's formulas span that term."""
        if column not in self.told or self._view is None:
            return False
        x, term = np.vstack(self._formulas[column]).T, _compared(extra.at(self._view)).T
        return bool((term - x @ np.linalg.lstsq(x, term, rcond=1e-6)[0]).var() < 1e-6 * term.var())

    def add_term(self, extra: Extra, columns: Iterable[int] = ()) -> int:
        source = self.extras.setdefault(extra, len(self.layout.codings) + len(self.extras))
        for column in columns:
            self.terms[column][source] = 0.0
        return source

    def has_slopes(self, column: int) -> bool:
        """Whether more than its intercept varies between groups."""
        own = self.random.get(column, ())
        return any(extra.size > 1 for extra, source in self.extras.items() if source in own)

    def add_outcome(self, outcome: int, beside: Iterable[int], weighed: Iterable[int]) -> None:
        """It weighs no earlier outcome, whose model holds it, and nothing that rests on it.

        Its follow-ups leave the weighed columns' models with it, so they are outcomes before it.
        They weigh a survival time too, whose hazards do without them.
        """
        logic, own = self.problem.logic, {outcome, *beside}
        resting = logic.with_followers(own) - own
        timed = self.drawn_for([outcome] if outcome in self.hazards else [])
        weighed = set(weighed) - own - resting
        for j in reversed(logic.order) if weighed or timed else ():
            drawn = j not in logic.identities and j not in logic.per_cluster
            if j in resting and drawn and isinstance(self.problem.models[j], str):
                self.add_outcome(j, [], weighed | timed)
        earlier = list(self.along)[: [*self.along, outcome].index(outcome)]
        along = self.along.setdefault(outcome, set())
        along |= own | resting
        for column in sorted(weighed):
            mine = self.outcomes.get(column, [])
            if column not in along.union(*(self.along[k] for k in earlier)) and outcome not in mine:
                self.outcomes[column] = sorted([*mine, outcome], key=list(self.along).index)

    def add_mask(self, mask: int, outcome: int) -> None:
        """An outcome just before that one, which weighs the same columns."""
        weighed, order = self.weighed_by(outcome), list(self.along)
        order.insert(order.index(outcome), mask)
        self.along = {j: self.along.get(j, set()) for j in order}
        self.add_outcome(mask, [], weighed)
        self.firm[mask].add(outcome)

    def weighed_by(self, outcome: int) -> list[int]:
        return Structure(outcomes=self.outcomes).weighed_by(outcome)

    def is_linear(self, outcome: int) -> bool:
        """Whether its formulas are plain regressions, which any order of models would hold."""
        plain = self.problem.models[outcome] in NUMERIC_MODELS and outcome not in self.scales
        return plain and outcome not in self.curved and not self.has_slopes(outcome)

    def drawn_for(self, columns: Collection[int]) -> set[int]:
        """The columns whose draws, row by row, decide the gaps in those."""
        logic = self.problem.logic
        return (
            set(logic.parts_of(columns)).intersection(self.problem.incomplete) - logic.per_cluster
        )

    def completed(self, rng: np.random.Generator) -> View:
        """Every row, with each gap given some answer: enough to learn levels, knots and sizes."""
        columns = []
        for values in self.problem.table.values.T:
            gaps = np.isnan(values)
            columns.append(np.where(gaps, rng.choice(values[~gaps], len(values)), values))
        every, fixed = slice(None), self.problem.logic.fixed
        return View(self.layout.features(columns), every, every, columns.__getitem__, fixed)

    def finished(self) -> tuple[Structure, Layout]:
        for column, extras in self.firm_extras.items():
            self.firm[column] |= {self.extras[each] for each in extras if each in self.extras}
        parts = {name: getattr(self, name) for name in Structure.__dataclass_fields__}
        return Structure(**parts), self.layout.with_extras(list(self.extras))


def _compared(features: Floats) -> Floats:
    return features[:, :: features.shape[1] // _MOST_COMPARED + 1]
