"""A column that often equals its limit. Whether a row does is drawn first."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from pyimpute._support.arrays import Floats
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.links import Composite, Link, Predictive
from pyimpute.chained.meetings import Meeting
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.restriction import Restriction
from pyimpute.chained.ties import Visit
from pyimpute.chained.timed import DrawnTimed


class Gated(Composite):
    """Each of the `meetings` has a judge: itself, or hazards that stop at the limit.

    Few rows at high risk last until then, which a regression would misjudge. The `inner` link may
    be fitted `apart` from the rows that meet a limit.
    """

    def __init__(
        self,
        problem: ChainedProblem,
        layout: Layout,
        visit: Visit,
        inner: Link,
        meetings: Sequence[tuple[Meeting, Link]],
        *,
        apart: bool = False,
    ) -> None:
        super().__init__(problem, layout, visit)
        self.inner, self.meetings, self.learns_from_all = inner, meetings, inner.learns_from_all
        self._links, self._apart = [*dict.fromkeys([inner, *(x for _, x in meetings)])], apart

    def parts(self, cases: Cases, learn: Floats | None) -> list[tuple[Link, Floats | None]]:
        learned: dict[Link, Floats | None] = {self.inner: learn}
        for meeting in (each for each, _ in self.meetings if learn is not None and not each.first):
            learned[meeting] = met = meeting.fence.met(learn)
            if self._apart and (own := learned[self.inner]) is not None:
                learned[self.inner] = np.where(met == 1, np.nan, own)
        return [(each, learned.get(each)) for each in self._links]

    def joined(self, cases: Cases, drawn: Sequence[Predictive]) -> Predictive:
        gates = [Gate(each, drawn[self._links.index(judge)]) for each, judge in self.meetings]
        return DrawnGated(drawn[0], gates, drawn[0].deviance)


def ungated(link: Link) -> Link:
    return link.inner if isinstance(link, Gated) else link


@dataclass(frozen=True, eq=False)
class Gate:
    meeting: Meeting
    judge: Predictive

    def chances(self, cases: Cases, interval: Floats) -> Floats:
        """That each case meets it."""
        if not isinstance(self.judge, DrawnTimed):
            low, high = (self.judge.log_density(cases, np.full(cases.count, x)) for x in (0.0, 1.0))
            return expit(high - low)
        decided = self.meeting.decided(cases)
        return np.where(np.isnan(decided), self.judge.lasting(cases, interval), decided)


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
