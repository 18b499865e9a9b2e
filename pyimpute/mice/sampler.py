"""The MICE algorithm (van Buuren 2018, algorithm 4.3)."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.progress import Progress
from pyimpute._support.workers import stop_if_cancelled
from pyimpute.conditionals import JointConditional
from pyimpute.formulas import Expression
from pyimpute.mice.computing import Computed
from pyimpute.mice.equation import Equation, JointEquation
from pyimpute.mice.problem import Event, MiceProblem, Sampled
from pyimpute.mice.sheet import Sheet
from pyimpute.sampling.job import Run
from pyimpute.sampling.spreading import advance_chains

# Below this many features times rows, threads would mostly wait for the interpreter.
_WORTH_THREADS = 100_000
_SECONDS_A_FEATURE = 1e-7


class Chain(NamedTuple):
    """Where a chain stands: enough to go on from. `cells` is None before it has started.

    An event is its iteration, the positions of its column and its step, and what was said.
    """

    rng: np.random.Generator
    traces: Floats
    cells: Floats | None = None
    events: tuple[tuple[int, int, int, str], ...] = ()
    memories: tuple[dict[str, Any], ...] = ()
    products: Floats | None = None


class Sampler:
    """An edited problem's visits, ready to run."""

    def __init__(self, problem: MiceProblem, events: list[Event], run: Run) -> None:
        self._problem, self._events, self._run = problem, events, run
        self._visits = cast(list[int], problem.visits)
        table = problem.table
        self._sheet = Sheet(table)
        made = {place: self._steps_of(place) for place in set(self._visits)}
        self._steps = [
            (step, problem.blocks[place].label) for place in self._visits for step in made[place]
        ]
        self._post = {j: Computed(table, j, rule) for j, rule in problem.post.items()}
        modelled = (problem.blocks[place].columns for place in self._visits if made[place])
        self._imputed = list(dict.fromkeys(j for columns in modelled for j in columns))
        held = {j: table.values[:, j] for j in self._imputed}
        self._seen = {j: x[~(np.isnan(x) | problem.holdout)] for j, x in held.items()}

    def _steps_of(self, place: int) -> Sequence[Equation | JointEquation | Computed]:
        problem = self._problem
        block, table = problem.blocks[place], problem.table
        columns = [j for j in block.columns if len(table.gap_rows[j])]
        if isinstance(block.model, Expression):
            return [Computed(table, j, block.model) for j in columns]
        if (model := block.conditional) is None:
            return []
        if isinstance(model, JointConditional):
            return [JointEquation(problem, self._sheet, place, model)]
        return [Equation(problem, self._sheet, place, j, model) for j in columns]

    def start(self, iterations: int) -> Sampled:
        none = np.empty((0, *self._sheet.summaries.shape))
        chains = [Chain(self._run.stream(each), none) for each in range(self._run.m)]
        return self._go_on(chains, iterations)

    def _go_on(self, chains: list[Chain], iterations: int) -> Sampled:
        run, size = self._run, self._sheet.features.size
        done, names = len(chains[0].traces), self._problem.table.names
        advance_chains(
            self._advanced,
            states := list(chains),
            range(done, done + iterations),
            run,
            workers=run.workers or (None if size > _WORTH_THREADS else 1),
            seconds_each=size * _SECONDS_A_FEATURE,
        )
        chains = [Chain(*state) for state in states]
        events = [
            Event(iteration, number, names[column], self._steps[step][1], said)
            for number, chain in enumerate(chains, start=1)
            for iteration, column, step, said in chain.events
        ]
        return Sampled(
            np.array([chain.cells for chain in chains]),
            np.array([chain.traces for chain in chains]),
            [block.label for block in self._problem.blocks],
            self._problem.predictors,
            self._visits,
            [*self._events, *sorted(events, key=lambda event: event.iteration)],
            partial(self._go_on, chains),
        )

    def _advanced(self, state: tuple[Any, ...], iterations: int, progress: Progress) -> Chain:
        chain, table, sheet = Chain(*state), self._problem.table, self._sheet.copy()
        rng, memories = chain.rng, tuple(dict[str, Any]() for _ in self._steps)
        if chain.cells is not None:
            # A chain may be resumed twice, so it keeps these as they stood.
            rng, memories = copy.deepcopy((chain.rng, chain.memories))
        for j in self._imputed:
            cells = chain.cells
            sheet.put(j, self._first(j, rng) if cells is None else cells[table.gap_slices[j]])
        if chain.products is not None:
            # Sums taken in another order would round otherwise than in one longer run.
            sheet.products[:] = chain.products
        traces = np.concatenate([chain.traces, np.empty((iterations, *sheet.summaries.shape))])
        events, said = list(chain.events), list[str]()
        for iteration in range(len(chain.traces), len(traces)):
            for place, ((step, _), memory) in enumerate(zip(self._steps, memories, strict=True)):
                stop_if_cancelled()
                if isinstance(step, JointEquation):
                    for j, draws in step.draw(sheet, rng, memory).items():
                        sheet.put(j, draws)
                    continue
                j = step.column
                if isinstance(step, Computed):
                    draws = step.values(sheet)
                else:
                    draws = step.draw(sheet, rng, memory, said.append)
                sheet.put(j, draws)
                if j in self._post:
                    sheet.put(j, self._post[j].values(sheet, draws))
                while said:
                    events.append((iteration + 1, j, place, said.pop(0)))
            traces[iteration] = sheet.summaries
            progress.advance()
        return Chain(rng, traces, sheet.cells, tuple(events), memories, sheet.products)

    def _first(self, column: int, rng: np.random.Generator) -> Floats:
        """Random draws from the observed values; for an empty column, noise."""
        problem, rows = self._problem, self._problem.table.gap_rows[column]
        if problem.start is not None:
            return problem.start[rows, column]
        if len(seen := self._seen[column]):
            return seen[rng.integers(len(seen), size=len(rows))]
        levels = len(problem.table.columns[column].levels)
        return (
            rng.integers(levels, size=len(rows)).astype(float)
            if levels
            else rng.normal(size=len(rows))
        )
