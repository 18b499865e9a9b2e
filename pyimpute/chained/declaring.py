"""The part of a structure that formulas declare."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from pyimpute._support.arrays import Ints
from pyimpute.chained.analyses import Analysis, Carried, FormulaTerms
from pyimpute.chained.coding import MOST_SHAPES, OPTIONAL
from pyimpute.chained.curves import Curves
from pyimpute.chained.distance import Distance
from pyimpute.chained.draft import Draft
from pyimpute.chained.extras import Bends, View
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.risk_sets import RiskSets
from pyimpute.chained.scales import Scale
from pyimpute.chained.survival import Survival
from pyimpute.chained.survival_formulas import read_survival
from pyimpute.formulas import parse_expression, quote_name
from pyimpute.formulas.formula import Formula, RandomEffects, Variable
from pyimpute.formulas.nodes import Call, Name

_POWERS = {"log": 0.0, "log2": 0.0, "log10": 0.0, "np.log": 0.0, "sqrt": 0.5, "np.sqrt": 0.5}
# A label that no column has.
_CLUSTER = ("the cluster",)
_HAZARD_KNOTS = 40


def declare(draft: Draft, rng: np.random.Generator) -> None:
    """Each formula's response becomes an outcome, before any that is among its predictors."""
    problem, layout = draft.problem, draft.layout
    waiting = list(problem.analyses)
    view = draft.completed(rng) if waiting else None
    random: dict[int, dict[RandomEffects, Analysis]] = defaultdict(dict)
    while waiting and view:
        needed = {j for each in waiting for j in each.predictors}
        analysis = next((a for a in waiting if needed.isdisjoint(a.responses)), waiting[0])
        waiting.remove(analysis)
        formula, predictors = analysis.formula, analysis.predictors
        mains = np.isin(layout.sources, [-1, *predictors]) & (layout.roles != OPTIONAL)
        terms, firm = FormulaTerms.learned(analysis, view, np.flatnonzero(mains)), set(predictors)
        if terms.size:
            firm.add(draft.add_term(terms, range(len(problem.models))))
        weighed = draft.drawn_for(predictors)
        if formula.event:
            survival = _declare_hazards(draft, analysis, view, weighed)
            outcomes = [survival.time]
            for column in survival.own:
                draft.firm[column] |= firm
        else:
            parts_of = problem.logic.parts_of
            outcomes = sorted({*parts_of(analysis.responses)} - {*parts_of(predictors)})
        for outcome in outcomes:
            held = [view.features[mains], *([terms.at(view)] if terms.size else [])]
            draft.add_formula(outcome, view, np.vstack(held))
            draft.firm[outcome] |= firm
            draft.curved |= {outcome} if terms.size else set()
            if isinstance(problem.models[outcome], str) or outcome in draft.hazards:
                shared = outcome in problem.logic.per_cluster
                draft.add_outcome(outcome, [], () if shared else weighed)
            if problem.models[outcome] in ("matching", "pmm", "norm") and not formula.event:
                _declare_scale(draft, analysis, outcome)
            if _needs_effects(problem, analysis, outcome):
                random[outcome] |= dict.fromkeys(formula.random, analysis)
    for outcome, parts in random.items():
        assert view is not None
        carried = (Carried.learned(parts[x], view, x.group, x.terms) for x in _widest(parts))
        draft.random[outcome] = [draft.add_term(each) for each in carried]
        groups = {j for part, analysis in parts.items() for j in analysis.positions(part.group)}
        draft.grouped[outcome] = groups - draft.firm[outcome]


def _widest(parts: Iterable[RandomEffects]) -> list[RandomEffects]:
    """Those that no other holds, as a model with a slope holds the one without it."""
    kept: list[RandomEffects] = []
    for part in sorted(parts, key=lambda each: -len(each.terms)):
        if not any({*x.group} == {*part.group} and {*x.terms} >= {*part.terms} for x in kept):
            kept.append(part)
    return kept


def _needs_effects(problem: ChainedProblem, analysis: Analysis, outcome: int) -> bool:
    if not isinstance(problem.models[outcome], str) or outcome in problem.logic.per_cluster:
        return False
    column, parts = problem.table.columns[outcome], analysis.formula.random
    if len(parts) == 1 and not column.has_order and len(column.levels) > MOST_SHAPES + 1:
        # The clusters give each of so many levels an intercept, far faster without a covariance.
        clusters = problem.design.clusters if problem.design else None
        return bool(parts[0].terms) or not analysis.groups_are(parts[0].group, clusters)
    return bool(parts)


def _declare_scale(draft: Draft, analysis: Analysis, outcome: int) -> None:
    formula, values = analysis.formula, draft.problem.table.values[:, outcome]
    match analysis.responses == [outcome] and formula.response.code and formula.response.code.tree:
        case Call(function, (Name(),), ()) if function in _POWERS:
            draft.scales[outcome] = Scale.of(values[~np.isnan(values)], _POWERS[function])


def _declare_hazards(draft: Draft, analysis: Analysis, view: View, weighed: set[int]) -> Survival:
    problem, formula = draft.problem, analysis.formula
    timed = (each for each in problem.analyses if each.formula.event)
    rivals = [each for each in timed if each.formula.response == formula.response]
    survival = _add_survival(draft, rivals, view)
    # An entry, and what the time is counted from, are weighed as predictors are.
    weighed |= draft.drawn_for(survival.carried.sources)
    weigh_by_hazards(draft, survival, weighed)
    return survival


def weigh_by_hazards(draft: Draft, survival: Survival, weighed: set[int]) -> None:
    """Its echoes are outcomes before it, since their models hold the time."""
    timed, echoes = draft.drawn_for(survival.columns), survival.echoes
    flags = draft.drawn_for([each.column for each in echoes if each.flag])
    for echo in (each for each in echoes if not each.copy):
        # Few proposals would come near a close one.
        own = timed - {survival.time} if echo.close else timed
        own |= flags if echo.column in draft.distances else set()
        draft.add_outcome(echo.column, [], weighed | own)
        draft.firm[echo.column] |= survival.columns | {each.column for each in echoes}
    copies = {each.column for each in echoes if each.copy}
    draft.add_outcome(survival.time, survival.columns | copies, weighed)


def _add_survival(draft: Draft, analyses: Sequence[Analysis], view: View) -> Survival:
    problem = draft.problem
    survival = read_survival(analyses, _may_echo(draft), problem.logic, draft.layout, view)
    if survival.time not in draft.hazards:
        draft.hazards[survival.time] = survival
        draft.add_term(survival.carried)
        _add_cumulative_hazards(draft, survival, analyses[0].responses[0], view)
        _add_order(draft, survival, view)
    return draft.hazards[survival.time]


def _may_echo(draft: Draft) -> set[int]:
    """The columns with models of their own that no formula names, and no rule holds in place."""
    problem, logic = draft.problem, draft.problem.logic
    taken = {j for each in problem.analyses for j in (*each.responses, *each.predictors)}
    taken |= {*logic.parts_of(taken), *logic.identities, *logic.per_cluster, *logic.censored}
    taken |= {*logic.paired, *(j for along in draft.along.values() for j in along)}
    return {j for j, model in enumerate(problem.models) if isinstance(model, str)} - taken


def _add_order(draft: Draft, survival: Survival, view: View) -> None:
    """A row that lacks several draws the entry, the time, the event and the echoes in turn."""
    problem, time = draft.problem, survival.time
    draft.after[time] |= {*survival.origins}
    for column in survival.columns - {time} if survival.echoes else ():
        draft.after[column].add(time)
    plain = {j for j, model in enumerate(problem.models) if model == "matching"}
    plain -= {*problem.logic.conditions, *problem.rules.state_counts}
    flags = {each.column for each in survival.echoes if each.flag}
    for column, side, *_ in survival.echoes:
        draft.after[column] |= survival.columns | (set() if side is None else flags)
        if side is None or not {time, column} <= plain:
            continue
        markers = sorted(survival.columns - {time} | flags)
        if distance := Distance(column, time, side, markers).measured(problem.table, view):
            draft.distances[column] = distance
            for extra in (distance, *([distance.spells.carried] if distance.spells else [])):
                draft.add_term(extra)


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


def declare_pair(draft: Draft, time: int, event: int, rng: np.random.Generator) -> Survival:
    """A time and an event that were found, as if a formula had named them. It weighs none yet."""
    table = draft.problem.table
    plain = Formula.additive(table.names[time], [])
    formula = replace(plain, event=Variable.of(table.names[event]))
    return _add_survival(draft, [Analysis(formula, table, {})], draft.completed(rng))


def declare_slope(
    draft: Draft,
    outcome: int,
    predictor: int,
    clusters: Ints,
    weighed: Iterable[int],
    rng: np.random.Generator,
) -> None:
    """Likewise, a slope that was found to vary between the clusters."""
    table = draft.problem.table
    group, slope = Variable.of(_CLUSTER), Variable.of(table.names[predictor])
    if table.columns[predictor].categorical:
        slope = replace(slope, code=parse_expression(f"as.numeric({quote_name(slope.name)})"))
    analysis = Analysis(Formula.additive(table.names[outcome], []), table, {_CLUSTER: clusters})
    carried = Carried.learned(analysis, draft.completed(rng), [group], [(slope,)])
    source = draft.add_term(replace(carried, name=f"{slope.name} | clusters"))
    draft.random.setdefault(outcome, []).append(source)
    draft.firm[outcome].add(predictor)
    draft.add_outcome(outcome, [], weighed)
