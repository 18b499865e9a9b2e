"""A column that often equals its limit. Whether a row does is drawn first."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyimpute._support.arrays import Bools, Floats
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.links import Composite, Link, Predictive, Restriction
from pyimpute.chained.meetings import Meeting
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.ties import Visit
from pyimpute.chained.timed import DrawnTimed


class Gated(Composite):
    """Each of the `meetings` has a judge: itself, or hazards that stop at the limit.

    Few rows at high risk last until then, which a regression would misjudge.
    """

    def __init__(
        self,
        problem: ChainedProblem,
        layout: Layout,
        visit: Visit,
        inner: Link,
        meetings: Sequence[tuple[Meeting, Link]],
    ) -> None:
        super().__init__(problem, layout, visit)
        self.inner, self.meetings, self.learns_from_all = inner, meetings, inner.learns_from_all
        self._links = [*dict.fromkeys([inner, *(judge for _, judge in meetings)])]

    def parts(self, cases: Cases, learn: Floats | None) -> list[tuple[Link, Floats | None]]:
        return [(each, learn if each is self.inner else None) for each in self._links]

    def joined(self, cases: Cases, drawn: Sequence[Predictive]) -> Predictive:
        gates = [Gate(each, drawn[self._links.index(judge)]) for each, judge in self.meetings]
        return DrawnGated(drawn[0], gates, drawn[0].deviance)


def ungated(link: Link) -> Link:
    return link.inner if isinstance(link, Gated) else link


@dataclass(frozen=True, eq=False)
class Gate:
    meeting: Meeting
    judge: Predictive

    def meets(self, cases: Cases, interval: Floats, rng: np.random.Generator) -> Bools:
        if not isinstance(self.judge, DrawnTimed):
            return self.judge.values(cases, Restriction(), rng) > 0
        decided, lasting = self.meeting.decided(cases), self.judge.lasting(cases, interval)
        return rng.random(cases.count) < np.where(np.isnan(decided), lasting, decided)


@dataclass(frozen=True, eq=False)
class DrawnGated:
    """Its values are those of the rows that pass its `gates`."""

    inner: Predictive
    gates: Sequence[Gate]
    deviance: float

    def chances(self, cases: Cases) -> Floats | None:
        return self.inner.chances(cases)

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        return self.inner.log_density(cases, values)

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        return self.inner.values(cases, restriction, rng)


def gates_of(drawn: Predictive) -> Sequence[Gate]:
    return drawn.gates if isinstance(drawn, DrawnGated) else ()
