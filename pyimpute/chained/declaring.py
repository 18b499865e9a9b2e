"""The part of a structure that formulas declare."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pyimpute._support.arrays import Ints
from pyimpute.chained.analyses import Analysis, Carried, FormulaTerms
from pyimpute.chained.coding import MOST_SHAPES, OPTIONAL
from pyimpute.chained.declaring_survival import declare_told
from pyimpute.chained.draft import Draft
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.scales import Scale
from pyimpute.formulas import parse_expression, quote_name
from pyimpute.formulas.formula import Formula, RandomEffects, Variable
from pyimpute.formulas.nodes import Call, Name

_POWERS = {"log": 0.0, "log2": 0.0, "log10": 0.0, "np.log": 0.0, "sqrt": 0.5, "np.sqrt": 0.5}
# A label that no column has.
_CLUSTER = ("the cluster",)


def declare(draft: Draft, rng: np.random.Generator) -> None:
    """Each formula's response becomes an outcome, before any that is among its predictors."""
    problem, layout = draft.problem, draft.layout
    timed = iter(sorted((x for x in problem.analyses if x.formula.event), key=_mean_time))
    waiting = [next(timed) if each.formula.event else each for each in problem.analyses]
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
            survival = declare_told(draft, analysis, view, weighed)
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


def _mean_time(analysis: Analysis) -> float:
    """Of two times that limit each other, the later is best modelled given the earlier."""
    return np.nanmean(analysis.table.values[:, analysis.positions([analysis.formula.response])])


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
    if (column := table.columns[predictor]).categorical and column.has_order:
        slope = replace(slope, code=parse_expression(f"as.numeric({quote_name(slope.name)})"))
    analysis = Analysis(Formula.additive(table.names[outcome], []), table, {_CLUSTER: clusters})
    carried = Carried.learned(analysis, draft.completed(rng), [group], [(slope,)])
    source = draft.add_term(replace(carried, name=f"{slope.name} | clusters"))
    draft.random.setdefault(outcome, []).append(source)
    draft.firm[outcome].add(predictor)
    draft.add_outcome(outcome, [], weighed)
