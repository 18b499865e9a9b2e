"""A column that limits a survival time, modelled by its distance from it.

The distance is never negative, and may have a spike at 0, as where follow-up ends at the limit.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute.chained.bounding import HIGH, limits_of
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.equation import Equation
from pyimpute.chained.extras import Distance
from pyimpute.chained.links import Link, Predictive, Restriction
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.scales import Scale
from pyimpute.chained.ties import Visit
from pyimpute.data.columns import Column
from pyimpute.data.table import Table

_FEWEST_MEETINGS = 5


def known_distances(table: Table, distance: Distance) -> Floats:
    return distance.between(table.values.T.__getitem__)


class Beyond(Link):
    """`inner` is the link of the distance, which is known where both columns are."""

    def __init__(
        self, problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit, part: float
    ) -> None:
        super().__init__(problem, layout, visit)
        source = problem.structure.distances[self.target]
        distance = layout.extra(source)
        assert isinstance(distance, Distance)
        self.distance, self.place = distance, layout.places[source]
        self.digits = problem.logic.digits.get(self.target)
        known = known_distances(problem.table, distance)
        scales = {**problem.structure.scales, self.target: Scale.of(known[~np.isnan(known)], 1)}
        own = _with_column(problem, self.target, self.column, known)
        own = replace(own, structure=replace(problem.structure, scales=scales))
        self.inner = Equation(own, layout, cases, visit, part)
        self.regressions = self.inner.regressions
        self._learnable = np.isnan(known) & ~np.isnan(self.known) & self.learns_from_all

    def distances(self, cases: Cases) -> Floats:
        return cases.read(self.place)[0].astype(float) * self.distance.unit

    def _learned(self, cases: Cases) -> Floats | None:
        if not self._learnable.any():
            return None
        distances = self.distances(cases)
        return np.where(self._learnable & (distances >= 0), distances, np.nan)

    def tune(self, cases: Cases, learn: Floats | None, rounds: int) -> float:
        return self.inner.tune(cases, self._learned(cases), rounds)

    def settle(
        self, cases: Cases, learn: Floats | None, rounds: int, rng: np.random.Generator
    ) -> None:
        self.inner.settle(cases, self._learned(cases), rounds, rng)

    def learn_shape(self, cases: Cases, learn: Floats | None) -> bool:
        return self.inner.learn_shape(cases, self._learned(cases))

    def refit(self, cases: Cases, learn: Floats | None) -> float:
        return self.inner.refit(cases, self._learned(cases))

    def estimate(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive:
        return _DrawnBeyond(self, self.inner.estimate(cases, self._learned(cases), rng))

    def draw(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive:
        return _DrawnBeyond(self, self.inner.draw(cases, self._learned(cases), rng))


@dataclass(frozen=True, eq=False)
class _DrawnBeyond:
    link: Beyond
    inner: Predictive

    @property
    def deviance(self) -> float:
        return self.inner.deviance

    def chances(self, cases: Cases) -> None:
        return None

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        # A row's variants may differ in their response, so each is a case of its own.
        each = Cases(cases.features, cases.clusters)
        return self.inner.log_density(each, self.link.distances(each))

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        """The time is the near end of each case's interval."""
        link, limits = self.link, limits_of(restriction.interval, cases.count)
        near, far = limits if link.distance.sign > 0 else limits[::-1]
        room = np.array([0 * near, link.distance.sign * (far - near)]).clip(0)
        values = near + link.distance.sign * self.inner.values(cases, Restriction(None, room), rng)
        rounded = values if link.digits is None else values.round(link.digits)
        return np.where(values == near, near, rounded.clip(*limits))


@dataclass(frozen=True, eq=False)
class Meeting:
    """A logistic `gate` for whether the time equals its limit on that `side`."""

    side: int
    gate: Equation

    @classmethod
    def of(
        cls, problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit
    ) -> "Meeting | None":
        """For the first limit that the visit sees, and that the time often equals."""
        structure, time = problem.structure, visit.target
        for source in structure.distances.values():
            distance = layout.extra(source)
            assert isinstance(distance, Distance)
            if distance.time != time or not problem.is_ruled(distance):
                continue
            known = known_distances(problem.table, distance)
            often = min((known == 0).sum(), (known > 0).sum()) >= _FEWEST_MEETINGS
            if often and distance.column not in visit.without:
                flag = Column(problem.table.names[time], "nominal", "", pd.Index([0, 1]))
                own = _with_column(problem, time, flag, (known == 0) + 0 * known)
                models = [*own.models[:time], "logistic", *own.models[time + 1 :]]
                own = replace(own, models=models, structure=replace(structure, outcomes={}))
                side = HIGH if distance.sign > 0 else 1 - HIGH
                return cls(side, Equation(own, layout, cases, visit, np.inf))
        return None


def _with_column(problem: ChainedProblem, at: int, column: Column, known: Floats) -> ChainedProblem:
    table, values = problem.table, problem.table.values.copy(order="F")
    values[:, at] = known
    columns = (*table.columns[:at], column, *table.columns[at + 1 :])
    return replace(problem, table=Table(columns, values))
