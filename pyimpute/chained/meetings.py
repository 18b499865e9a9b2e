"""Whether a number equals the column that limits it, as a time does the end of follow-up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.equation import Equation
from pyimpute.chained.fences import Fence
from pyimpute.chained.hazards import RULED_OUT
from pyimpute.chained.links import Composite, Link, Predictive
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.restriction import Restriction
from pyimpute.chained.ties import Visit

# Rows that would go the other way by chance, if a level is to decide the matter.
_CLEARLY_ABSENT = 5


class Meeting(Composite):
    """A logistic regression of whether they do, in place of the visit's own column.

    A level of the event, or of a flag, may decide it. A regression would now and then put a death
    on the last day of follow-up, and a few such rows at high risk flatten a hazard's slopes.

    If the limit is among the column's outcomes, this comes `first` and is given them all, since
    no likelihood of the limit could compare a meeting with any other value.
    """

    def __init__(
        self, problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit, fence: Fence
    ) -> None:
        later = {j for x in problem.weighing(visit) for j in problem.structure.along[x.target]}
        self.first = visit.outcome or not later.isdisjoint(fence.sources)
        own = problem.with_flag(visit.target, fence.met())
        own = own.unweighed() if self.first else own
        super().__init__(own, layout, visit)
        self.fence, self._inner = fence, Equation(own, layout, cases, visit, np.inf)
        self._verdicts = [
            (layout.places[j], layout.codings[j].features(np.array([level])), met)
            for j in fence.markers
            if self.predictors[j] and problem.table.columns[j].categorical
            for level, met in self._deciding(problem.table.values[:, j])
        ]

    def _deciding(self, marker: Floats) -> Iterator[tuple[float, float]]:
        seen = ~np.isnan(self.known + marker)
        marker, met = marker[seen], self.known[seen]
        for level in np.unique(marker):
            own = met[marker == level]
            if not np.ptp(own) and len(own) * np.mean(met != own[0]) >= _CLEARLY_ABSENT:
                yield level, own[0]

    def decided(self, cases: Cases) -> Floats:
        """1 or 0, or else NaN."""
        found = np.full(cases.count, np.nan)
        for place, features, met in self._verdicts:
            found[(cases.read(place) == features.astype(np.float32)).all(axis=0)] = met
        return found

    def parts(self, cases: Cases, learn: Floats | None) -> list[tuple[Link, Floats | None]]:
        return [(self._inner, learn)]

    def joined(self, cases: Cases, drawn: Sequence[Predictive]) -> Predictive:
        return _DrawnMeeting(self, drawn[0], drawn[0].deviance)


@dataclass(frozen=True, eq=False)
class _DrawnMeeting:
    link: Meeting
    inner: Predictive
    deviance: float

    def chances(self, cases: Cases) -> None:
        return None

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        decided, logs = self.link.decided(cases), self.inner.log_density(cases, values)
        return np.where(np.isnan(decided), logs, -RULED_OUT * (decided != cases.spread(values)))

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        decided = self.link.decided(cases)
        return np.where(np.isnan(decided), self.inner.values(cases, restriction, rng), decided)
