"""The part of a structure that a survival outcome declares, whether it was told or found."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from pyimpute.chained.analyses import Analysis, Reader
from pyimpute.chained.curves import Curves
from pyimpute.chained.distance import Distance
from pyimpute.chained.draft import Draft
from pyimpute.chained.echoes import Echo, find_echoes, limiting
from pyimpute.chained.extras import Bends, View
from pyimpute.chained.fences import Fence
from pyimpute.chained.fencing import fenced
from pyimpute.chained.risk_sets import RiskSets
from pyimpute.chained.survival import Survival
from pyimpute.chained.survival_formulas import read_survival
from pyimpute.chained.survival_pairs import Companions
from pyimpute.formulas import parse_expression, quote_name
from pyimpute.formulas.formula import Formula, Variable

_HAZARD_KNOTS = 40


def declare_told(draft: Draft, analysis: Analysis, view: View, weighed: set[int]) -> Survival:
    """It may be that of an earlier formula, on the same time or on one that this echoes."""
    times = _times(draft, analysis)
    earlier = (x for x in draft.hazards.values() if x.own & times and times <= x.own | {*x.origins})
    survival = next(earlier, None) or _add_survival(draft, _rivals(draft, analysis, view), view)
    # An entry, and what the time is counted from, are weighed as predictors are.
    sources = draft.drawn_for([*survival.carried.sources, *analysis.responses])
    weigh_by_hazards(draft, survival, weighed | sources - survival.own)
    return survival


def declare_pair(
    draft: Draft,
    time: int,
    event: int,
    origin: int | None,
    strata: Callable[[set[int]], int | None],
    rng: np.random.Generator,
) -> Survival:
    """A time and an event that were found, as if a formula had named them. It weighs none yet.

    The time is counted from any `origin`. `strata` gives any column for those, apart from some.
    """
    logic, view, names = draft.problem.logic, draft.completed(rng), draft.problem.table.names
    formula = replace(Formula.additive(names[time], []), event=Variable.of(names[event]))
    if origin is not None:
        ends = names[time], names[origin]
        text = " - ".join(map(quote_name, ends))
        formula = replace(formula, response=Variable(text, ends, parse_expression(text)))
    analysis = Analysis(formula, logic.table, {})
    plain = read_survival([analysis], _may_echo(draft, set()), logic, draft.layout, view)
    if (group := strata(logic.with_followers(plain.own) | logic.varying)) is not None:
        analysis = replace(analysis, formula=replace(formula, strata=(Variable.of(names[group]),)))
    return _add_survival(draft, [analysis], view)


def companions(draft: Draft) -> Companions:
    """Gives the sources that would echo or limit a survival time, but for other events."""
    logic, layout, columns = draft.problem.logic, draft.layout, draft.problem.table.columns
    # Any fixed stream may fill the gaps.
    completed, free = (
        cache(lambda: draft.completed(np.random.default_rng(0))),
        _may_echo(draft, set()),
    )

    @cache
    def of(time: int) -> list[int]:
        ended, others = np.zeros(len(logic.table.values)), sorted(free - {time})
        found = find_echoes(time, ended, (), others, logic, layout, completed())
        held = [j for j, each in enumerate(columns) if j not in free and each.has_order]
        limits = logic.parts_of(limiting(time, held, logic).keys())
        own = logic.with_followers([time, *limits, *(each.column for each in found)])
        # A cluster's means would tell of any limit that its rows share.
        return [*own, *layout.sources[[*layout.mean_of.values()]]]

    return of


def weigh_by_hazards(draft: Draft, survival: Survival, weighed: set[int]) -> None:
    """Its echoes are outcomes before it, since their models hold the time."""
    timed, echoes = draft.drawn_for(survival.columns), survival.echoes
    flags = draft.drawn_for([each.column for each in echoes if each.flag])
    for echo in (each for each in echoes if not each.copy):
        # Few proposals would come near a close one.
        own = timed - {survival.time} if echo.close else timed
        limiting = echo.column in draft.distances
        draft.add_outcome(echo.column, [], weighed | own | (flags if limiting else set()))
        draft.firm[echo.column] |= survival.own
    copies = {each.column for each in echoes if each.copy}
    draft.add_outcome(survival.time, survival.columns | copies, weighed)


def _times(draft: Draft, analysis: Analysis) -> set[int]:
    named = analysis.positions([analysis.formula.response])
    return {*(draft.problem.logic.parts_of(named) or named)}


def _rivals(draft: Draft, analysis: Analysis, view: View) -> list[Analysis]:
    """The formulas whose times rise with the finest of them. One with an entry sets the scale."""
    times = _times(draft, analysis)
    rows = ~np.isnan(draft.problem.table.values[:, [*times]]).any(axis=1)
    exits = {
        each: Reader(each, {}).levels([each.formula.response], view)[0, rows]
        for each in draft.problem.analyses
        if each.formula.event and _times(draft, each) == times
    }
    finest = max(exits, key=lambda each: (len(np.unique(exits[each])), bool(each.formula.entry)))

    def alike(each: Analysis) -> bool:
        if each.formula.response == finest.formula.response:
            return True
        # An event that is cut short with its time, as for five-year survival, is no other cause.
        cut = times.intersection(each.positions([each.formula.event]))
        return not cut and (np.diff(exits[each][exits[finest].argsort()]) >= 0).all()

    return sorted(
        filter(alike, exits), key=lambda each: (not each.formula.entry, each is not finest)
    )


def _add_survival(draft: Draft, analyses: Sequence[Analysis], view: View) -> Survival:
    problem = draft.problem
    events = {
        time: set(each.positions([each.formula.event]))
        for each in problem.analyses
        if each.formula.event and each not in analyses and len(_times(draft, each)) == 1
        for time in _times(draft, each)
    }
    free = _may_echo(draft, {*events}.union(*events.values()))
    times = free.difference(*events.values())
    survival = read_survival(analyses, times, problem.logic, draft.layout, view)
    if survival.time in draft.hazards:
        return draft.hazards[survival.time]
    # Another formula's event goes where its time does.
    flags = {j for each in survival.echoes for j in events.get(each.column, ())} & free
    flagged = [Echo(j, flag=True) for j in sorted(flags - survival.own)]
    survival = draft.hazards[survival.time] = replace(survival, echoes=[*survival.echoes, *flagged])
    draft.add_term(survival.carried)
    _add_cumulative_hazards(draft, survival, analyses[0].responses[0], view)
    _add_order(draft, survival)
    _add_limits(draft, survival, view)
    return survival


def _may_echo(draft: Draft, timed: set[int]) -> set[int]:
    """Columns that no rule holds in place, and no formula names but as another of the `timed`."""
    problem, logic = draft.problem, draft.problem.logic
    taken = {j for each in problem.analyses for j in [*each.predictors, *{*each.responses} - timed]}
    taken |= {*logic.parts_of(taken), *logic.identities, *logic.per_cluster, *logic.censored}
    taken |= logic.paired.union(*draft.along.values())
    # What a cluster shares cannot follow from one row's time.
    taken |= problem.shared_in_clusters
    return {j for j, model in enumerate(problem.models) if isinstance(model, str)} - taken


def _add_order(draft: Draft, survival: Survival) -> None:
    """A row that lacks several draws its origin and limits, the time, the event and the echoes."""
    limits = [j for fence in survival.fences.values() for j in fence.sources]
    draft.after[survival.time] |= {
        *survival.origins,
        *limits,
        *draft.problem.logic.parts_of(limits),
    }
    for column in survival.columns - {survival.time} if survival.echoes or survival.fences else ():
        draft.after[column].add(survival.time)
    flags = {each.column for each in survival.echoes if each.flag}
    for echo in survival.echoes:
        draft.after[echo.column] |= survival.columns | (set() if echo.side is None else flags)


def _add_limits(draft: Draft, survival: Survival, view: View) -> None:
    """Those that are echoes: each one's distance from the time, and any gate."""
    problem, time = draft.problem, survival.time
    plain = {j for j, model in enumerate(problem.models) if model == "matching"}
    plain -= {*problem.logic.conditions, *problem.rules.state_counts}
    markers = [*survival.columns - {time}, *(x.column for x in survival.echoes if x.flag)]
    for column, side, *_ in survival.echoes:
        if side is None:
            continue
        fence = Fence(problem.logic, time, side, [str(problem.table.names[column])], markers)
        if {time, column} <= plain and (distance := Distance(fence).measured(problem.table, view)):
            draft.distances[column] = distance
            draft.add_term(distance)
            if distance.spells:
                draft.add_term(distance.spells.carried)
        if survival.clock and fence.is_often_met():
            if other := survival.fences.get(side):
                fence = replace(fence, limits=[*fence.limits, *other.limits], closing=other.closing)
            both = {**survival.fences, side: fence}
            draft.stops[column] = fenced(survival, both.values(), problem.logic, view), side
            draft.add_term(draft.stops[column][0].carried)


def _add_cumulative_hazards(draft: Draft, survival: Survival, time: int, view: View) -> None:
    """For the columns that are not weighed (White and Royston 2009)."""
    if draft.problem.table.columns[time].categorical:
        return
    feature, ended = (
        draft.layout.places[time].start,
        survival.spells(survival.carried.at(view)).ended,
    )
    sets, line = RiskSets.plain(view.values(time)), view.features[feature].astype(float)
    heights = np.array([sets.nelson_aalen(each) for each in ended])
    rows = line.argsort()[np.linspace(0, len(line) - 1, _HAZARD_KNOTS).astype(int)]
    heights -= heights.mean(axis=1, keepdims=True)
    heights /= heights.std(axis=1, keepdims=True).clip(1e-9)
    curves = Curves(line[rows], heights[:, rows], np.zeros(len(ended)))
    name = f"the cumulative hazard of {draft.layout.names[time]}"
    draft.add_term(Bends(name, time, feature, curves), draft.problem.incomplete)
