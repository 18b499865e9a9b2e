"""The kind of link that each visit gets."""

import numpy as np

from pyimpute.chained.bounding import HIGH, LOW
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.equation import Equation
from pyimpute.chained.fences import Fence
from pyimpute.chained.frailty import Frailties
from pyimpute.chained.gated import Gated
from pyimpute.chained.halves import Halves, cutting_flag
from pyimpute.chained.hazards import Hazards
from pyimpute.chained.limits import Limit
from pyimpute.chained.links import Hosted, Link
from pyimpute.chained.meetings import Meeting
from pyimpute.chained.mixed import Mixed
from pyimpute.chained.per_cluster import PerCluster
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.survival import Survival
from pyimpute.chained.ties import Visit
from pyimpute.chained.timed import Timed
from pyimpute.conditionals.conditional import Conditional

# The share of rows at their limit, below which donors show it well enough.
_COMMON = 0.05


def make_link(
    problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit, part: float = np.inf
) -> Link:
    """Its visit fills that `part` of the column's gaps, or without one may decide any cell."""
    if visit.outcome and (survival := problem.structure.hazards.get(visit.target)):
        return _hazards(problem, layout, cases, visit, survival)
    if not visit.outcome and (timed := _timed(problem, layout, cases, visit)):
        return timed
    if visit.target in problem.logic.per_cluster:
        return PerCluster(problem, layout, cases, visit, _row_link)
    return _gated(problem, layout, cases, visit, part)


def _timed(problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit) -> Link | None:
    """The hazards can do without the time or the cause, but not a part of one, or the stratum."""
    if (time := problem.timed.get(visit.target)) is None:
        return None
    structure, survival = problem.structure, problem.structure.hazards[time]
    other = survival.columns - {visit.target, *problem.logic.identities}
    if other.union(survival.carried.sources).intersection(visit.without) not in (set(), other):
        return None
    close = {each.column for each in survival.echoes if each.close}
    if visit.target == time and not close.issubset(visit.without):
        return None
    later = [j for each in problem.weighing(visit) for j in structure.along[each.target]]
    fitted = Visit(time, (*visit.without, *later), outcome=True)
    hazards = _hazards(problem, layout, cases, fitted, survival.as_drawn())
    return _gated_time(problem, layout, cases, visit, Timed(problem, layout, visit, hazards))


def _gated_time(
    problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit, timed: Timed
) -> Link:
    """On each side, the first limit that a time's visit sees and often equals is its gate."""
    survival, target = timed.hazards.survival, visit.target
    if target != survival.time or timed.column.categorical or target not in problem.logic.tracked:
        return timed
    stops = problem.structure.stops
    seen = [x for j, x in stops.items() if x[0].time == target and j not in visit.without]
    meetings: list[tuple[Meeting, Link]] = []
    for side in (LOW, HIGH):
        given = next((spells for spells, own in seen if own == side), survival)
        fence, judge = given.fences.get(side), None
        if fence and side == HIGH:
            judge = timed if given is survival else _capped(problem, layout, visit, given)
        if fence and fence.is_often_met():
            meeting = Meeting(problem, layout, cases, visit, fence)
            meetings.append((meeting, judge or meeting))
    return Gated(problem, layout, visit, timed, meetings) if meetings else timed


def _capped(problem: ChainedProblem, layout: Layout, visit: Visit, survival: Survival) -> Timed:
    """The hazards of ending before an echo, in the rows that have both."""
    time, known = survival.time, survival.fences[HIGH].met()
    own = problem.standing_in(time, problem.table.columns[time], known).unweighed()
    hazards = Hazards(own, layout, visit._replace(outcome=True), survival.as_drawn())
    return Timed(own, layout, visit, hazards)


def _gated(
    problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit, part: float
) -> Link:
    """A number that often equals its limit has a gate too.

    The other rows alone are then fitted, unless the column limits a time, whose hazards hold it.
    """
    logic, target, link = (
        problem.logic,
        visit.target,
        _row_link(problem, layout, cases, visit, part),
    )
    ruled = {*logic.censored, *logic.paired, *problem.rules.state_counts}
    if (
        visit.outcome
        or link.column.categorical
        or target in ruled
        or not isinstance(link, Equation)
    ):
        return link
    turned = (
        fence.turned(target)
        for survival in problem.structure.hazards.values()
        for fence in survival.fences.values()
        if survival.time not in visit.without
    )
    fences = [x for x in turned if x and x.is_often_met()]
    if (apart := not fences) and link.model == "matching" and target in logic.tracked:
        later = {str(logic.table.names[j]) for j in logic.with_followers([target, *visit.without])}
        sides = ((side, logic.limits.limiting(target, [side]) - later) for side in (LOW, HIGH))
        fences = [Fence(logic, target, side, sorted(names)) for side, names in sides if names]
        if fences := [x for x in fences if x.is_often_met() and np.nanmean(x.met()) > _COMMON]:
            met = np.any([each.met() == 1 for each in fences], axis=0)
            own = problem.standing_in(target, link.column, np.where(met, np.nan, link.known))
            link = _row_link(own, layout, cases, visit, part)
    meetings = [Meeting(problem, layout, cases, visit, each) for each in fences]
    judged = [(each, each) for each in meetings]
    return Gated(problem, layout, visit, link, judged, apart=apart) if meetings else link


def _hazards(
    problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit, survival: Survival
) -> Hazards:
    if len(cases.clusters) or visit.target in problem.structure.random:
        return Frailties(problem, layout, cases, visit, survival)
    return Hazards(problem, layout, visit, survival)


def _row_link(
    problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit, part: float = np.inf
) -> Link:
    if isinstance(problem.models[visit.target], Conditional):
        return Hosted(problem, layout, visit)
    if problem.follows_time(visit):
        return Limit(problem, layout, cases, visit, part)
    if visit.outcome and (flag := cutting_flag(problem, visit.target)) is not None:
        return Halves(problem, layout, cases, visit, flag)
    kind = Mixed if visit.target in problem.structure.random else Equation
    return kind(problem, layout, cases, visit, part)
