"""`impute(method="mice")`: the model of van Buuren and Groothuis-Oudshoorn (2011), unchanged."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress

import numpy as np
import pandas as pd

from pyimpute._support.display import Part, Printable
from pyimpute._support.errors import cols, listed, option, warn
from pyimpute._support.messages import Worded
from pyimpute.conditionals import caveats
from pyimpute.mice.engine import MICE
from pyimpute.mice.method_options import MiceOptions
from pyimpute.mice.predictors import CLUSTER
from pyimpute.mice.problem import Event, MiceProblem, Sampled
from pyimpute.mice.statement import state_problem
from pyimpute.sampling.job import Draws, Imputed, Job, Traces, of_columns

_MOST_PRINTED = 12


class UnimputedWarning(Worded, UserWarning):
    """mice's own rules left gaps that nobody asked it to leave."""


@dataclass(frozen=True, eq=False, repr=False)
class Setup(Printable):
    """The model as it was run, in the forms that `impute` takes: `imps.diagnostics["mice"]`."""

    _blocks: Sequence[Hashable]
    _columns: Sequence[Hashable]
    _models: Sequence[str]
    _predictors: np.ndarray
    _visits: Sequence[int]
    _events: Sequence[Event]

    @cached_property
    def models(self) -> pd.Series:
        """mice's method vector."""
        return pd.Series(self._models, _index(self._blocks), dtype=object, name="model")

    @cached_property
    def predictors(self) -> pd.DataFrame:
        """The predictor matrix: a row for each block."""
        return pd.DataFrame(
            self._predictors, _index(self._blocks), _index(self._columns), copy=True
        )

    @property
    def visits(self) -> list[Hashable]:
        """The blocks, in the order of one iteration."""
        return [self._blocks[place] for place in self._visits]

    @cached_property
    def events(self) -> pd.DataFrame:
        """mice's `loggedEvents`: what was left `out`, and when. Iteration 0 is the set-up."""
        return pd.DataFrame(self._events, columns=list(Event._fields))

    def _parts(self) -> Iterator[Part]:
        if len(self._columns) <= _MOST_PRINTED:
            yield pd.concat([self.models, self.predictors], axis=1)
        else:
            yield self.models.to_frame().assign(predictors=(self.predictors != 0).sum(axis=1))


def foresee(job: Job, options: MiceOptions) -> dict[Hashable, tuple[str, list[Hashable] | None]]:
    """As asked for, before mice drops constant and collinear columns."""
    problem = state_problem(job, options)
    names = problem.table.names
    return {
        names[column]: (block.label, None if block.formula else list(compress(names, row)))
        for block, row in zip(problem.blocks, problem.predictors, strict=True)
        for column in block.columns
    }


def sample(job: Job, options: MiceOptions) -> Draws:
    problem = state_problem(job, options)
    return _labelled(problem, job.engine[MICE].sample(problem, job.run, options.iterations))


def design_parts(result: Imputed) -> list[str] | None:
    """Those that a result's models held. A choice of predictors may have left any of them out."""
    settings = result.settings
    if any(settings.get(name) is not None for name in ("predictors", "quickpred", "formulas")):
        return None
    models = map(str, of_columns(settings, "models"))
    return ["weights", "strata"] + ["clusters"] * any("2l" in each for each in models)


def _resumed(problem: MiceProblem, sampled: Sampled, iterations: int) -> Draws:
    return _labelled(problem, sampled.resume(iterations))


def _labelled(problem: MiceProblem, sampled: Sampled) -> Draws:
    table, blocks = problem.table, [block.name for block in problem.blocks]
    blank = np.isnan(sampled.cells)
    imputed = [j for j, gaps in enumerate(table.gap_slices) if not blank[:, gaps].all()]
    iterations = sampled.traces.shape[1]
    setup = Setup(
        blocks, table.names, sampled.models, sampled.predictors, sampled.visits, sampled.events
    )
    used = zip(problem.blocks, sampled.models, strict=True)
    notes = caveats({block.name: block.conditional for block, run in used if run})
    notes += _event_notes(sampled.events)
    if CLUSTER in table.names and not sampled.predictors[:, -1].any():
        notes.append(f"Only two-level models use {option('cluster')}, and these are not.")
    if blank.any():
        notes += _blank_notes(problem, sampled, blank.any(axis=0))
    if not iterations:
        notes.append("A dry run: the gaps hold only starting values, which must not be analysed.")
    return Draws(
        sampled.cells,
        settings={
            "iterations": iterations,
            "holdout": f"{problem.holdout.sum():,} rows" if problem.holdout.any() else None,
            "start": None if problem.start is None else "given",
            "models": dict(zip(blocks, sampled.models, strict=True)),
        },
        notes=notes,
        diagnostics={"mice": setup},
        traces=_traces(problem, sampled, imputed) if iterations and imputed else None,
        left=[name for j, name in enumerate(table.names) if j not in imputed],
        resume=partial(_resumed, problem, sampled),
        blanks=True,
    )


def _event_notes(events: Sequence[Event]) -> Iterator[str]:
    logged: dict[Hashable, Counter[str]] = {}
    for event in events:
        if event.iteration:
            logged.setdefault(event.column, Counter())[event.out] += 1
        else:
            yield f"{event.out}: {event.model}, so mice neither imputes it nor predicts from it."
    for column, counts in logged.items():
        commonest = "; ".join(f"{out} (visits: {count})" for out, count in counts.most_common(3))
        more = " See the events for more." * (len(counts) > 3)
        yield f"{column}: left out of its model, or logged: {commonest}.{more}"


def _blank_notes(problem: MiceProblem, sampled: Sampled, blank: np.ndarray) -> Iterator[str]:
    """Gaps that remain. Those that the user did not ask for get a warning too."""
    table = problem.table
    asked, run = (
        {j for place in sampled.visits if models[place] for j in problem.blocks[place].columns}
        for models in ([block.label for block in problem.blocks], sampled.models)
    )
    remain = [j for j, gaps in enumerate(table.gap_slices) if blank[gaps].any()]
    if names := [table.names[j] for j in remain if j not in asked]:
        yield f"{listed(names)}: given no model, so the gaps remain."
    remedies = {
        "is constant or collinear, so mice leaves its gaps. To impute them, set "
        f"{option('remove_constant', False)} or {option('remove_collinear', False)}.": asked - run,
        "keeps gaps where one of its predictors has no value, or its model gives none. Impute "
        f"that predictor, or take it out of {option('predictors')}.": run,
    }
    for remedy, columns in remedies.items():
        if names := [table.names[j] for j in remain if j in columns]:
            warn(note := f"Column {cols(names)} {remedy}", UnimputedWarning)
            yield note


def _traces(problem: MiceProblem, sampled: Sampled, imputed: list[int]) -> Traces:
    columns = [problem.table.columns[j] for j in imputed]
    values = np.nan_to_num(sampled.traces[:, :, imputed])
    # Levels count from 1, as in mice's traces.
    values[..., 0] += np.array([column.categorical for column in columns])
    values[..., 1] **= 0.5
    names = [f"{statistic} {column.name}" for column in columns for statistic in ("mean", "sd")]
    return Traces(names, values.reshape(*values.shape[:2], -1))


def _index(names: Sequence[Hashable]) -> pd.Index:
    return pd.Index(names, tupleize_cols=False)
