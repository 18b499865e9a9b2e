"""A structure in the making, and the part of it that formulas declare."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.analyses import Analysis, Carried, FormulaTerms
from pyimpute.chained.coding import MOST_SHAPES, OPTIONAL, Layout
from pyimpute.chained.curves import Curves
from pyimpute.chained.extras import Bends, Extra, View
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.risk_sets import RiskSets
from pyimpute.chained.scales import Scale
from pyimpute.chained.structure import Structure
from pyimpute.chained.survival import Survival
from pyimpute.chained.survival_formulas import read_survival
from pyimpute.formulas import parse_expression, quote_name
from pyimpute.formulas.formula import Formula, RandomEffects, Variable
from pyimpute.formulas.nodes import Call, Name

_POWERS = {"log": 0.0, "log2": 0.0, "log10": 0.0, "np.log": 0.0, "sqrt": 0.5, "np.sqrt": 0.5}
# A label that no column has.
_CLUSTER = ("the cluster",)
_HAZARD_KNOTS, _MOST_COMPARED = 40, 2000


class Draft:
    """The parts of a `Structure`. `along` lists the outcomes in the order of their choosing."""

    def __init__(self, problem: ChainedProblem, layout: Layout) -> None:
        self.problem, self.layout = problem, layout
        self.extras: dict[Extra, int] = {}
        self.terms: dict[int, dict[int, float]] = defaultdict(dict)
        self.firm: dict[int, set[int]] = defaultdict(set)
        self.firm_extras: dict[int, set[Extra]] = defaultdict(set)
        self.scales: dict[int, Scale] = {}
        self.spreads: dict[int, list[int]] = {}
        self.curved: set[int] = set()
        self.outcomes: dict[int, list[int]] = {}
        self.along: dict[int, set[int]] = {}
        self.hazards: dict[int, Survival] = {}
        self.random: dict[int, list[int]] = {}
        self.grouped: dict[int, set[int]] = {}
        self.told: set[int] = set()
        self._formulas: dict[int, list[Floats]] = defaultdict(list)
        self._view: View | None = None

    def add_formula(self, outcome: int, view: View, features: Floats) -> None:
        self.told.add(outcome)
        self._formulas[outcome].append(features)
        self._view = view

    def has_already(self, column: int, extra: Extra) -> bool:
        """Whether the column's formulas span that term."""
        if column not in self.told or self._view is None:
            return False
        x, term = np.vstack(self._formulas[column]).T, _compared(extra.at(self._view)).T
        return bool((term - x @ np.linalg.lstsq(x, term, rcond=1e-6)[0]).var() < 1e-6 * term.var())

    def add_term(self, extra: Extra, columns: Iterable[int] = ()) -> int:
        source = self.extras.setdefault(extra, len(self.layout.codings) + len(self.extras))
        for column in columns:
            self.terms[column][source] = 0.0
        return source

    def has_slopes(self, column: int) -> bool:
        """Whether more than its intercept varies between groups."""
        own = self.random.get(column, ())
        return any(extra.size > 1 for extra, source in self.extras.items() if source in own)

    def add_outcome(self, outcome: int, beside: Iterable[int], weighed: Iterable[int]) -> None:
        """It weighs no earlier outcome, whose model holds it, and nothing that rests on it.

        Its follow-ups leave the weighed columns' models with it, so they are outcomes before it.
        They weigh a survival time too, whose hazards do without them.
        """
        logic, own = self.problem.logic, {outcome, *beside}
        resting = logic.with_followers(own) - own
        timed = self.drawn_for([outcome] if outcome in self.hazards else [])
        weighed = set(weighed) - own - resting
        for j in reversed(logic.order) if weighed or timed else ():
            drawn = j not in logic.identities and j not in logic.per_cluster
            if j in resting and drawn and isinstance(self.problem.models[j], str):
                self.add_outcome(j, [], weighed | timed)
        earlier = list(self.along)[: [*self.along, outcome].index(outcome)]
        along = self.along.setdefault(outcome, set())
        along |= own | resting
        for column in sorted(weighed):
            mine = self.outcomes.get(column, [])
            if column not in along.union(*(self.along[k] for k in earlier)) and outcome not in mine:
                self.outcomes[column] = sorted([*mine, outcome], key=list(self.along).index)

    def drawn_for(self, columns: Collection[int]) -> set[int]:
        """The columns whose draws, row by row, decide the gaps in those."""
        logic = self.problem.logic
        return (
            set(logic.parts_of(columns)).intersection(self.problem.incomplete) - logic.per_cluster
        )

    def completed(self, rng: np.random.Generator) -> View:
        """Every row, with each gap given some answer: enough to learn levels, knots and sizes."""
        columns = []
        for values in self.problem.table.values.T:
            gaps = np.isnan(values)
            columns.append(np.where(gaps, rng.choice(values[~gaps], len(values)), values))
        every = slice(None)
        return View(self.layout.features(columns), every, every, columns.__getitem__)

    def finished(self) -> tuple[Structure, Layout]:
        for column, extras in self.firm_extras.items():
            self.firm[column] |= {self.extras[each] for each in extras if each in self.extras}
        parts = {name: getattr(self, name) for name in Structure.__dataclass_fields__}
        return Structure(**parts), self.layout.with_extras(list(self.extras))


def _compared(features: Floats) -> Floats:
    return features[:, :: features.shape[1] // _MOST_COMPARED + 1]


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
            for column in survival.columns:
                draft.firm[column] |= firm
        else:
            parts_of = problem.logic.parts_of
            outcomes = sorted({*parts_of(analysis.responses)} - {*parts_of(predictors)})
        for outcome in outcomes:
            held = [view.features[mains], *([terms.at(view)] if terms.size else [])]
            draft.add_formula(outcome, view, _compared(np.vstack(held)))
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
    # An entry only shortens the exposure, so it is weighed as a predictor is.
    counted = problem.logic.parts_of(analysis.positions([formula.response]))
    entries = draft.drawn_for(analysis.positions([formula.entry])).difference(counted)
    draft.add_outcome(survival.time, survival.columns, weighed | entries)
    return survival


def _add_survival(draft: Draft, analyses: Sequence[Analysis], view: View) -> Survival:
    survival = read_survival(analyses, draft.problem.logic, draft.layout, view)
    if survival.time not in draft.hazards:
        draft.hazards[survival.time] = survival
        draft.add_term(survival.carried)
        _add_cumulative_hazards(draft, survival, analyses[0].responses[0], view)
    return survival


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
