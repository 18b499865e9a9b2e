"""The links of a column that limits a survival time, given that time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.chained.bounding import limits_of
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.equation import Equation
from pyimpute.chained.hazards import RULED_OUT, Hazards
from pyimpute.chained.links import Composite, Link, Predictive, Restriction
from pyimpute.chained.meetings import Meeting
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.scales import Scale
from pyimpute.chained.ties import Visit


class _OfDistance(Composite):
    """Its parts are fitted where both columns are known, and where the time was drawn given it."""

    def __init__(self, problem: ChainedProblem, layout: Layout, visit: Visit) -> None:
        super().__init__(problem, layout, visit)
        self.distance = problem.structure.distances[self.target]
        self._place = layout.place_of(self.distance)
        self._observed = self.distance.known(problem.table)
        self._learnable = np.isnan(self._observed) & ~np.isnan(self.known) & self.learns_from_all

    def distances(self, cases: Cases) -> Floats:
        return cases.read(self._place)[0].astype(float) * self.distance.unit

    def _learned(self, cases: Cases) -> Floats:
        """A random start may lie on the wrong side."""
        distances = self.distances(cases)
        return np.where(self._learnable & (distances >= 0), distances, np.nan)


class Beyond(_OfDistance):
    """A regression of the distance, in two parts if that has a spike at 0."""

    def __init__(
        self, problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit, part: float
    ) -> None:
        super().__init__(problem, layout, visit)
        self.digits, known = problem.logic.digits.get(self.target), self._observed
        scales = {**problem.structure.scales, self.target: Scale.of(known[~np.isnan(known)], 1)}
        own = problem.standing_in(self.target, self.column, known)
        own = replace(own, structure=replace(problem.structure, scales=scales))
        self._inner = Equation(own, layout, cases, visit, part)
        self.regressions = self._inner.regressions

    def parts(self, cases: Cases, learn: Floats | None) -> list[tuple[Link, Floats | None]]:
        return [(self._inner, self._learned(cases) if self._learnable.any() else None)]

    def joined(self, cases: Cases, drawn: Sequence[Predictive]) -> Predictive:
        return _DrawnBeyond(self, drawn[0], drawn[0].deviance)


@dataclass(frozen=True, eq=False)
class _DrawnBeyond:
    link: Beyond
    inner: Predictive
    deviance: float

    def chances(self, cases: Cases) -> None:
        return None

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        each = _separate(cases)
        return self.inner.log_density(each, self.link.distances(each))

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        """The time is the near end of each case's interval."""
        digits, sign = self.link.digits, self.link.distance.sign
        near, far = (limits := limits_of(restriction.interval, cases.count))[::sign]
        room = np.array([0 * near, sign * (far - near)]).clip(0)
        values = near + sign * self.inner.values(cases, Restriction(None, room), rng)
        rounded = values if digits is None else values.round(digits)
        return np.where(values == near, near, rounded.clip(*limits))


class Outlasting(_OfDistance):
    """As an outcome: a hazard that is entered at the time, as in an illness-death model.

    A regression would misjudge the density near the limit, where a time's draws are decided.
    """

    def __init__(self, problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit) -> None:
        super().__init__(problem, layout, visit)
        assert self.distance.spells is not None
        apart = np.where(self._observed > 0, self._observed, np.nan)
        own = problem.standing_in(self.target, self.column, apart).unweighed()
        self._hazards = Hazards(own, layout, visit, self.distance.spells)
        meets = Meeting.happens(problem, self.distance)
        self._meeting = Meeting(problem, layout, cases, visit, self.distance) if meets else None

    def parts(self, cases: Cases, learn: Floats | None) -> list[tuple[Link, Floats | None]]:
        learned = self._learned(cases)
        gates = [(self._meeting, (learned == 0) + 0 * learned)] if self._meeting else []
        return [(self._hazards, np.where(learned > 0, learned, np.nan)), *gates]

    def joined(self, cases: Cases, drawn: Sequence[Predictive]) -> Predictive:
        return _DrawnOutlasting(self, drawn[0], drawn[1:])


@dataclass(frozen=True, eq=False)
class _DrawnOutlasting:
    link: Outlasting
    hazards: Predictive
    gates: Sequence[Predictive]
    deviance: float = 0.0

    def chances(self, cases: Cases) -> None:
        return None

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        distances = self.link.distances(cases)
        logs = np.where(distances > 0, self.hazards.log_density(cases, values), 0)
        for gate in self.gates:
            apart, met = (gate.log_density(cases, 0 * values + each) for each in (0, 1))
            logs += np.where(distances > 0, apart, met)
        return logs - RULED_OUT * (distances < 0)

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        raise NotImplementedError("An outcome's visit fills no gaps: `Beyond` does.")


def _separate(cases: Cases) -> Cases:
    """A row's variants may differ in their distance, so each is a row of its own."""
    return Cases(cases.features, cases.clusters)
