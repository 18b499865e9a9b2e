"""Chained equations (van Buuren 2018), with every model's parameters drawn."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.display import Part, Printable
from pyimpute._support.errors import listed, option, warn
from pyimpute.chained.engine import CHAINED
from pyimpute.chained.logic import Logic
from pyimpute.chained.method_options import ChainedOptions
from pyimpute.chained.ordering import by_pattern, first_places, reordered
from pyimpute.chained.problem import STATISTICS, ChainedProblem, Sampled, state_problem
from pyimpute.chained.skips import audit
from pyimpute.data.overlap import Pair, overlap_notes, pairs_never_together
from pyimpute.sampling.job import Draws, Job, Traces
from pyimpute.sampling.mixing import FEWEST_TO_JUDGE, effective_size, have_mixed

_MOST_LISTED = 3


@dataclass(frozen=True, eq=False, repr=False)
class FittedModels(Printable):
    """`table` has a row for each imputed column; `converged` says if the traces show mixing."""

    records: Mapping[Hashable, Mapping[str, Any]]
    converged: bool

    @cached_property
    def table(self) -> pd.DataFrame:
        names = pd.Index(list(self.records), tupleize_cols=False)
        late = ["draws_per_chain", "kept"]
        table = pd.DataFrame(list(self.records.values()), index=names)
        return table[sorted(table, key=lambda column: late.index(column) if column in late else -1)]

    def _parts(self) -> Iterator[Part]:
        yield self.table


def _stated(
    job: Job, options: ChainedOptions, order: Ints | None = None
) -> tuple[ChainedProblem, list[str]]:
    columns = job.table.names if job.frame is None else list(job.frame.columns)
    known, table, design = job.known, job.table, job.design
    if order is not None:
        known, table = known.take(order), reordered(table, order)
        design = design and design.take(order)
    rows, clusters = slice(None) if order is None else order, design.clusters if design else None
    logic = Logic(known, table, job.frame, rows, clusters=clusters)
    return state_problem(table, columns, options, design, logic)


def foresee(job: Job, options: ChainedOptions) -> dict[Hashable, tuple[str, list[Hashable]]]:
    problem, names = _stated(job, options)[0], job.table.names
    return {
        name: (str(model), list(compress(names, row)))
        for name, model, row in zip(names, problem.models, problem.predicts, strict=True)
    }


def sample(job: Job, options: ChainedOptions) -> Draws:
    problem, notes = _stated(job, options, by_pattern(job.table))
    sampled = job.engine[CHAINED].sample(problem, job.run, options.iterations)
    return _labelled(problem, notes, sampled)


def _resumed(problem: ChainedProblem, notes: list[str], last: Sampled, iterations: int) -> Draws:
    assert last.resume is not None
    cells = last.cells
    if not isinstance(order := problem.logic.rows, slice):
        cells = cells[:, first_places(problem.table, order).argsort()]
    return _labelled(problem, notes, last.resume(cells, iterations))


def _labelled(problem: ChainedProblem, first_notes: list[str], sampled: Sampled) -> Draws:
    table = problem.table
    notes = [*first_notes, *sampled.notes, *audit(problem.rules, table, sampled.cells)]
    for note in overlap_notes(_unrelatable(problem)):
        notes.append(note)
        warn(note)

    names = [table.names[column] for column in problem.incomplete]
    records, iterations = [dict(each) for each in sampled.fitted], sampled.traces.shape[1]
    if iterations >= FEWEST_TO_JUDGE:
        for record, draws in zip(records, _draws_per_chain(sampled.traces), strict=True):
            record["draws_per_chain"] = draws
    if terms := sampled.held.get("terms"):
        for record, name in zip(records, names, strict=True):
            record["kept"] = listed(terms.get(name, ()), _MOST_LISTED, str)
    chained = problem.needs_chain or sampled.held.get("outcomes")
    converged = not chained or have_mixed(sampled.traces)
    models = FittedModels(dict(zip(names, records, strict=True)), converged)
    if not converged:
        notes.append(_unmixed_note(models.records, iterations))
        warn(notes[-1])
    if not isinstance(order := problem.logic.rows, slice):
        places = first_places(table, order)
        for cells in sampled.cells:
            cells[:] = cells[places]
    return Draws(
        sampled.cells,
        # Analyses and reports read these.
        settings={
            "iterations": iterations,
            "models": {name: record["model"] for name, record in models.records.items()},
            **sampled.held,
        },
        notes=notes,
        diagnostics={"models": models},
        traces=_label_traces(problem, sampled),
        resume=sampled.resume and partial(_resumed, problem, first_notes, sampled),
    )


def _unrelatable(problem: ChainedProblem) -> list[Pair]:
    """The pairs never observed together that some completed row may hold."""
    table = problem.table
    there = ~np.isnan(table.values) | (True if table.wanted is None else table.wanted)
    pairs = [(pair, problem.logic.positions(pair)) for pair in pairs_never_together(table)]
    return [
        pair
        for pair, places in pairs
        if there[:, places].all(axis=1).any()
        and not problem.logic.varying.union(problem.logic.identities).intersection(places)
    ]


def _unmixed_note(records: Mapping[Hashable, Mapping[str, Any]], iterations: int) -> str:
    if iterations < FEWEST_TO_JUDGE:
        return (
            f"{option('iterations', iterations)} is too few to show that the chains mixed. Set it "
            "higher."
        )
    slowest = listed(sorted(records, key=lambda name: records[name]["draws_per_chain"])[:3])
    return (
        f"The chains had not mixed after {iterations} iterations; the slowest columns are "
        f"{slowest}. Set {option('iterations')} higher, or leave out columns derived from others."
    )


def _draws_per_chain(traces: Floats) -> Floats:
    """For each column, the effective sample size of its slowest statistic."""
    sizes = effective_size(traces.reshape(*traces.shape[:2], -1))
    return sizes.reshape(traces.shape[2:]).min(axis=1) / len(traces)


def _label_traces(problem: ChainedProblem, sampled: Sampled) -> Traces:
    columns = [problem.table.columns[column] for column in problem.incomplete]
    values = sampled.traces.copy()
    # Levels count from 1, as in mice's traces.
    values[..., 0] += np.array([column.categorical for column in columns])
    statistics = STATISTICS[: values.shape[3]]
    names = [f"{statistic} {column.name}" for column in columns for statistic in statistics]
    return Traces(names, values.reshape(*values.shape[:2], -1))
