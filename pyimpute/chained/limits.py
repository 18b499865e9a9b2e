"""The link of a column that limits a survival time, given that time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.chained.bounding import limits_of
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.equation import Equation
from pyimpute.chained.hazards import RULED_OUT, DrawnHazards, Hazards
from pyimpute.chained.links import Composite, Link, Predictive, flag_log_density
from pyimpute.chained.meetings import Meeting
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.reach import Reach
from pyimpute.chained.restriction import Restriction
from pyimpute.chained.scales import Scale
from pyimpute.chained.ties import Visit


class Limit(Composite):
    """Unless it meets the time, it has a hazard that starts there, as in an illness-death model.

    A regression would misjudge the density next to the time, where a time's draws are decided. So
    that of the distance serves only if distances are short, or few.
    """

    def __init__(
        self, problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit, part: float
    ) -> None:
        super().__init__(problem, layout, visit)
        self.distance = distance = problem.structure.distances[self.target]
        self.reach = Reach.of(self.known[~np.isnan(self.known)], sharp_ends=False)
        self._place, known = layout.place_of(distance), distance.known(problem.table)
        # Where the time was drawn given it, the gaps may depend on it.
        self._learnable = np.isnan(known) & ~np.isnan(self.known)
        self._learnable &= self.learns_from_all or bool(distance.spells)
        own = problem.standing_in(self.target, self.column, np.where(known > 0, known, np.nan))
        if distance.spells:
            self._apart: Link = Hazards(own.unweighed(), layout, visit, distance.spells)
        else:
            scales = {**own.structure.scales, self.target: Scale.of(known[known > 0], 1)}
            own = replace(own, structure=replace(own.structure, scales=scales))
            self._apart = Equation(own, layout, cases, visit, part)
        meets = (fence := distance.fence).is_often_met()
        self._meeting = Meeting(problem, layout, cases, visit, fence) if meets else None

    def distances(self, cases: Cases) -> Floats:
        return cases.read(self._place)[0].astype(float) * self.distance.unit

    def parts(self, cases: Cases, learn: Floats | None) -> list[tuple[Link, Floats | None]]:
        apart = met = None
        if self._learnable.any():
            # A random start may lie on the wrong side.
            drawn = np.where(self._learnable, self.distances(cases), np.nan)
            apart, met = (
                np.where(drawn > 0, drawn, np.nan),
                np.where(drawn >= 0, drawn == 0, np.nan),
            )
        return [(self._apart, apart), *([(self._meeting, met)] if self._meeting else [])]

    def joined(self, cases: Cases, drawn: Sequence[Predictive]) -> Predictive:
        return _DrawnLimit(self, drawn[0], drawn[1:], sum(each.deviance for each in drawn))


@dataclass(frozen=True, eq=False)
class _DrawnLimit:
    link: Limit
    apart: Predictive
    meetings: Sequence[Predictive]
    deviance: float

    def chances(self, cases: Cases) -> None:
        return None

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        distances = self.link.distances(cases)
        # A row's variants differ in their distances, so a regression takes each for a row.
        each = cases if self.link.distance.spells else Cases(cases.features, cases.clusters)
        logs = np.where(distances > 0, self.apart.log_density(each, distances), 0)
        for meeting in self.meetings:
            logs += flag_log_density(meeting, cases, values, ~(distances > 0))
        return logs - RULED_OUT * (distances < 0)

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        """The time is the near end of each case's interval."""
        reach, sign = self.link.reach, self.link.distance.fence.sign
        limits = limits_of(restriction.interval, cases.count)
        time, far = limits[::sign][0], np.clip(reach.limits[::sign][1], *limits)
        near = (time + sign * reach.step * bool(self.meetings)).clip(*np.sort([time, far], axis=0))
        if isinstance(self.apart, DrawnHazards):
            values = sign * self.apart.exits(cases, sign * near, sign * far, rng)
        else:
            room = Restriction(None, sign * (np.array([near, far]) - time))
            values = time + sign * self.apart.values(cases, room, rng)
        values = reach.rounded(values, *(near, far)[::sign]).clip(*limits)
        for meeting in self.meetings:
            values = np.where(meeting.values(cases, Restriction(), rng), time, values)
        return values
