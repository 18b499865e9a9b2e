"""What either engine is asked to do, and what it answers."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import InputError, col, cols, option, require_choice
from pyimpute.chained.analyses import Analysis, read_analyses
from pyimpute.chained.bounding import limits_of
from pyimpute.chained.coding import Layout
from pyimpute.chained.curves import find_spike
from pyimpute.chained.logic import Logic
from pyimpute.chained.method_options import ChainedOptions
from pyimpute.chained.skips import SkipRules, read_skips
from pyimpute.chained.structure import Structure
from pyimpute.chained.survival import Survival
from pyimpute.chained.ties import Visit
from pyimpute.conditionals.conditional import Conditional, caveats
from pyimpute.conditionals.registry import NAMES
from pyimpute.conditionals.registry import named as conditional_named
from pyimpute.data.columns import Column, column_names
from pyimpute.data.rules import as_operand
from pyimpute.data.table import Table
from pyimpute.survey.design import DesignArrays

ModelName = Literal[
    "ordinal", "polr", "logistic", "multinomial", "matching", "pmm", "norm", "poisson"
]

NUMERIC_MODELS = ("matching", "pmm", "norm")

_MOST_EMPTY_BRACKETS = 0.1
_FLAG = pd.Index([0, 1])
_MICE_NAMES = {"logreg": "logistic", "polyreg": "multinomial"}


@dataclass(frozen=True, eq=False)
class ChainedProblem:
    """`predicts[j, k]` says whether column k enters the model of column j."""

    table: Table
    models: Sequence[ModelName | Conditional]
    predicts: Bools
    rules: SkipRules
    donors: int
    logic: Logic
    design: DesignArrays | None = None
    analyses: Sequence[Analysis] = ()
    find_terms: bool = False
    structure: Structure = field(default_factory=Structure)

    def weighing(self, visit: Visit) -> list[Visit]:
        """A gate's outcomes' models do without its follow-ups wherever its own model does."""
        followers = self.logic.followers.get(visit.target, ())
        results = self.logic.results.get(visit.target, ())
        hidden = followers if len(self.table.columns[visit.target].levels) == 2 else visit.blind
        return self.structure.weighing(visit, set(hidden) - set(results))

    def predictors(
        self, layout: Layout, column: int, without: Iterable[int], counted: Iterable[int] = ()
    ) -> Bools:
        """Which of the layout's sources may enter a column's model, but for its extras.

        Outcomes among `counted` have their own likelihoods, so their means would count them twice.
        """
        chosen, first = np.ones(len(layout.codings), dtype=bool), layout.first_extra
        # A derived column has no model of its own, but it may have hazards.
        chosen[: len(self.models)] = self.predicts[column] | (column in self.logic.identities)
        chosen[without := list(without)] = chosen[first:] = False
        # Whether a follow-up applies would give its gate away.
        hidden = {column, *self.logic.followers.get(column, ())}
        hidden |= {k for j in without for k in self.logic.followers.get(j, ()) if k in without}
        for source, members in layout.presences.items():
            # Blanks that no draw can move are known, even where the answers are yet to be drawn.
            known = chosen if self.logic.varying.intersection(members) else self.predicts[column]
            chosen[source] = hidden.isdisjoint(members) and known[members].all()
        # Any other mean stays without its column, since it tells of the cluster's other rows.
        twice = {j for each in counted for j in self.structure.along.get(each, ())}
        means = [self.predicts[column, j] and j not in twice for j in layout.averaged]
        chosen[first - len(means) : first] = means
        return chosen

    @cached_property
    def incomplete(self) -> list[int]:
        return [position for position, rows in enumerate(self.table.gap_rows) if len(rows)]

    @cached_property
    def shared_in_clusters(self) -> set[int]:
        """The columns that never differ within one, if most have several rows."""
        clusters, values = self.design.clusters if self.design else None, self.table.values
        if clusters is None or 2 * clusters.max() >= len(clusters):
            return set()
        some = np.empty(clusters.max() + 1, np.int64)
        some[clusters] = np.arange(len(clusters))
        differs = (np.abs(own - own[some[clusters]]) > 0 for own in values.T)
        return {j for j, each in enumerate(differs) if not each.any()}

    def censored_rows(self, column: int) -> Ints:
        """The gaps that are known to lie in an interval."""
        rows, logic = self.table.gap_rows[column], self.logic
        if column not in logic.censored or column in logic.per_cluster:
            return rows[:0]
        given = (
            logic.limits.scores(logic.observed, x, rows)
            for x in logic.censored[column]
            if x is not None
        )
        return rows[np.any([np.zeros(len(rows), bool), *map(np.isfinite, given)], axis=0)]

    def standing_in(self, at: int, column: Column, known: Floats) -> "ChainedProblem":
        """With another response in one column's place."""
        columns, values = self.table.columns, self.table.values.copy(order="F")
        values[:, at] = known
        return replace(self, table=Table((*columns[:at], column, *columns[at + 1 :]), values))

    def with_flag(self, at: int, known: Floats) -> "ChainedProblem":
        """With a logistic regression of those 0 and 1 in one column's place."""
        own = self.standing_in(at, Column(self.table.names[at], "nominal", "", _FLAG), known)
        return replace(own, models=[*own.models[:at], "logistic", *own.models[at + 1 :]])

    def unweighed(self) -> "ChainedProblem":
        return replace(self, structure=replace(self.structure, outcomes={}))

    def follows_time(self, visit: Visit) -> bool:
        """Whether it models a time's limit from that time, which a draw must have as its bound."""
        logic, distance = self.logic, self.structure.distances.get(visit.target)
        if distance is None or distance.time in visit.without:
            return False
        limits = logic.limits.limiting(visit.target, [1 - distance.fence.side])
        bound = limits == {str(self.table.names[distance.time])}
        bound &= bool(logic.depths[distance.time] < logic.depths[visit.target])
        return visit.outcome or (bound and not distance.heaped)

    @cached_property
    def spikes(self) -> dict[int, float]:
        """The columns that are imputed in two parts."""
        found = {
            column: find_spike(values[~np.isnan(values)])
            for column, values in enumerate(self.table.values.T)
            if self.models[column] == "matching" and not np.isnan(values).all()
        }
        return {column: spike for column, spike in found.items() if spike is not None}

    @cached_property
    def timed(self) -> dict[int, int]:
        """The columns that hazards draw, with their times."""
        return {j: time for time, x in self.structure.hazards.items() for j in self.drawn_by(x)}

    def drawn_by(self, survival: Survival) -> list[int]:
        """A model that was asked for comes first, and so does a rule that needs a regression."""
        logic, columns = self.logic, self.table.columns
        ruled = {*logic.per_cluster, *logic.paired}
        ruled |= {j for j in logic.censored if not self._brackets_hold_answers(j)}
        ruled |= {j for j in self.rules.state_counts if not columns[j].categorical}
        usual = (j for j in survival.drawn if self.models[j] == _usual_model(j, logic))
        return [j for j in usual if j not in ruled]

    def _brackets_hold_answers(self, column: int) -> bool:
        """A baseline knows nothing of the times at which no spell was seen to end."""
        logic, rows = self.logic, self.censored_rows(column)
        if self.table.columns[column].categorical:
            return False
        low, high = limits_of(logic.limits.interval(logic.observed, column, rows), len(rows))
        answers = logic.answers[column]
        empty = answers.searchsorted(low, "right") >= answers.searchsorted(high)
        return bool(empty.sum() <= _MOST_EMPTY_BRACKETS * len(rows))

    @cached_property
    def needs_chain(self) -> bool:
        """Whether any imputed value can bear on another column's."""
        among = np.ix_(self.incomplete, self.incomplete)
        if self.structure.outcomes or not self.timed.keys().isdisjoint(self.incomplete):
            return True
        if self.logic.censored or len(self.logic.tracked.intersection(self.incomplete)) > 1:
            return True
        return bool((self.predicts | self.rules.linked(len(self.models)))[among].any())


@dataclass(frozen=True, eq=False)
class Sampled:
    """`cells` is (m, gaps) and `traces` is (m, iterations, incomplete columns, statistics).

    The statistics are the leading ones of `STATISTICS`. `fitted` describes each incomplete
    column's model, and `held` has the settings that say what they held beyond main effects.
    `resume` is given the cells back, and goes on for so many sweeps.
    """

    cells: Floats
    traces: Floats
    fitted: Sequence[Mapping[str, object]]
    notes: Sequence[str]
    resume: "Callable[[Floats, int], Sampled] | None" = None
    held: Mapping[str, Mapping[Hashable, list]] = field(default_factory=dict)


STATISTICS = ("mean", "sd", "deviance")


def state_problem(
    table: Table,
    columns: Sequence[Hashable],
    options: ChainedOptions,
    design: DesignArrays | None,
    logic: Logic,
) -> tuple[ChainedProblem, list[str]]:
    """The options by position, with notes. `columns` names the unmodelled columns too."""
    place = {name: position for position, name in enumerate(table.names)}
    named: list[Hashable] = []

    chosen: list[ModelName | Conditional] = [_usual_model(j, logic) for j in place.values()]
    analyses = read_analyses(options.formulas, logic)
    for analysis in analyses:
        _fit_to_analysis(chosen, analysis)
    for name, model in _by_column("models", options.models, columns, "{'age': 'norm'}").items():
        named.append(name)
        if model in NAMES and model not in (*get_args(ModelName), *_MICE_NAMES):
            model = conditional_named(model)
        if name in place and isinstance(model, Conditional):
            model.require_suitable(table.columns[place[name]])
            chosen[place[name]] = model
        elif name in place:
            model = _MICE_NAMES.get(str(model), model)
            own = table.columns[place[name]]
            if model == "poisson":
                model = _count_model(table, place[name])
            require_choice(f"model for {own.kind} {name!r}:", model, _suitable_models(own))
            chosen[place[name]] = model

    predicts = ~np.eye(len(place), dtype=bool)
    lists = _by_column("predictors", options.predictors, columns, "{'y': ['x', 'z']}")
    for name, given in lists.items():
        others = column_names("predictors", given, columns)
        if name in others:
            raise InputError(f"Column {col(name)} cannot predict itself. Take it out of its list.")
        named += [name, *others]
        if name in place:
            predicts[place[name]] = [other in others for other in place]

    for analysis in analyses:
        predicts[np.ix_(analysis.responses, analysis.predictors)] = True
    for column, followers in logic.followers.items():
        # Beyond the fact that they apply, answers can tell only among a gate's open levels.
        two_levels = len(table.columns[column].levels) == 2
        # Who gives only a band may depend on it, so there it must predict.
        bands = [] if logic.asked(column) else logic.bands(column)
        hidden = followers if two_levels else logic.results[column]
        predicts[column, [j for j in hidden if j not in bands]] = False
    predicts[list(logic.identities)] = False

    notes, either = [], f"{option('predictors')} or {option('models')}"
    if idle := [name for name in dict.fromkeys(named) if name not in place]:
        notes.append(f"{cols(idle)}: named in {either}, but not modelled.")
    notes += caveats(dict(zip(place, chosen, strict=True)))
    rules = read_skips(options.skips, table, columns)
    for analysis in analyses:
        unclustered = design is None or design.clusters is None
        if unclustered and (groups := analysis.clusters()) is not None:
            design = replace(design or DesignArrays(), clusters=groups)
    parts = rules, options.donors, logic, design, analyses, options.find_terms
    return ChainedProblem(table, chosen, predicts, *parts), notes


def _fit_to_analysis(models: list[ModelName | Conditional], analysis: Analysis) -> None:
    """An ordered response is taken for a cumulative one, and counts with an offset for Poisson."""
    formula, table, response = analysis.formula, analysis.table, analysis.responses[0]
    if formula.response.code or formula.event:
        return
    if formula.offsets and models[response] != "norm" and _are_counts(table, response):
        models[response] = _count_model(table, response)
    elif models[response] == "ordinal" and table.columns[response].levels.dtype.kind not in "iuf":
        models[response] = "polr"


def _are_counts(table: Table, column: int) -> bool:
    numbers = as_operand(table.values[:, column], table.columns[column])
    return isinstance(numbers, np.ndarray) and not ((numbers < 0) | (numbers % 1 > 0)).any()


def _count_model(table: Table, column: int) -> ModelName:
    """The adjacent-categories model holds Poisson's, for a count with few values."""
    if not _are_counts(table, column):
        raise InputError(
            f"The model 'poisson' needs counts, but {col(table.names[column])} holds other "
            f"values. Choose another in {option('models')}."
        )
    own = table.columns[column]
    return _suitable_models(own)[0] if own.categorical else "poisson"


def _usual_model(column: int, logic: Logic) -> ModelName:
    """No donor lies where censored values do."""
    own = logic.table.columns[column]
    return "norm" if column in logic.censored and not own.categorical else _suitable_models(own)[0]


def _suitable_models(column: Column) -> list[ModelName]:
    """The default comes first."""
    if not column.categorical:
        return ["matching", "pmm", "norm", "poisson"]
    if len(column.levels) == 2:
        return ["logistic", "multinomial", "ordinal", "polr", "pmm"]
    if column.kind == "ordinal":
        return ["ordinal", "polr", "multinomial", "pmm"]
    return ["multinomial"]


def _by_column(
    keyword: str, given: Mapping | None, columns: Sequence[Hashable], example: str
) -> Mapping:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"{option(keyword)} takes an entry for each column, as in {example}.")
    column_names(keyword, list(given), columns)
    return given
