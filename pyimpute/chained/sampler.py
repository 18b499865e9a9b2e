"""Tuning the equations on one pilot chain, and then running the m chains until they have mixed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pyimpute.arrays import Floats
from pyimpute.chained.chain import Chain, Sheet, starting_cells
from pyimpute.chained.coding import lay_out
from pyimpute.chained.equation import Equation
from pyimpute.chained.problem import STATISTICS, Problem
from pyimpute.chained.ties import Block, Visit, choose_blocks, schedule, tight_pairs
from pyimpute.imputation.job import Run
from pyimpute.limits import require_storage
from pyimpute.mixing import effective_size
from pyimpute.progress import Progress, track
from pyimpute.workers import run_each

_CHECKPOINTS = (6, 10, 14, 20, 28, 40, 60, 100)
# A chain worth this many independent draws has kept under 2% correlation with its start.
_ENOUGH_DRAWS = 2.0
_WARM_UP_SWEEPS = 2

_PILOT_STAGE = 1
_PILOT_ROUNDS = (2, 1, 1)
_MOST_PILOT_SWEEPS = 30
_PILOT_FALL_PER_CELL = 2e-3
_FINAL_ROUNDS, _UNPILOTED_ROUNDS = 3, 10

# Below this many features times rows, threads would mostly wait for the interpreter.
_WORTH_THREADS = 200_000


@dataclass(frozen=True, eq=False)
class System:
    """A problem's tuned equations, in the order of their visits."""

    problem: Problem
    sheet: Sheet
    blocks: Sequence[Block]
    equations: Mapping[Visit, Equation]

    @property
    def used(self) -> dict[Visit, Equation]:
        """The equations that have gaps to fill in this table."""
        return {
            visit: each for visit, each in self.equations.items() if len(self.sheet.visits[visit])
        }

    def workers(self, run: Run) -> int | None:
        return run.workers or (None if self.sheet.features.size > _WORTH_THREADS else 1)


def build_system(problem: Problem, run: Run, *, every_column: bool = False) -> System:
    """`every_column` also fits the equations that only other rows could need."""
    table = problem.table
    layout, features, clusters = lay_out(table, problem.design)
    gaps = np.isnan(table.values.T)
    modelled = gaps.any(axis=1) | every_column
    pairs = np.outer(modelled, modelled)
    mutual = pairs & problem.predicts & problem.predicts.T
    ties = tight_pairs(features, layout.places[: len(gaps)], gaps, mutual)
    blocks = choose_blocks(ties | (pairs & problem.rules.linked(len(gaps))), gaps)
    visits = schedule(blocks, gaps)
    equations = {
        visit: Equation(problem, layout, clusters, visit)
        for visit, rows in visits.items()
        if len(rows) or every_column
    }
    require_storage(
        sum(len(each.regression.likelihood.terms.features) ** 2 for each in equations.values()),
        "the models",
        "Give shorter lists in predictors=.",
    )
    system = System(
        problem, Sheet(table, layout, problem.rules, features, visits), blocks, equations
    )
    _tune(system, run)
    return system


def _tune(system: System, run: Run) -> None:
    table, rng = system.problem.table, run.stream(0, _PILOT_STAGE)
    pilot = Chain(system.sheet, starting_cells(table, table, rng), rng, fresh=True)
    piloted = system.used if system.problem.needs_chain else {}

    def finish(visit: Visit) -> None:
        equation = system.equations[visit]
        rounds = _FINAL_ROUNDS if visit in piloted else _UNPILOTED_ROUNDS
        equation.regression.tune(pilot.features, pilot.response(visit, equation), rounds)

    total = len(piloted) * len(_PILOT_ROUNDS) + len(system.equations)
    with track("Fitting the models", total, run.progress) as progress:
        if system.used and (piloted or len(system.equations) > len(system.used)):
            run_each(lambda chain: _run_pilot(chain, system.used, progress), [pilot], workers=1)
        run_each(finish, list(system.equations), workers=system.workers(run), progress=progress)


def _run_pilot(pilot: Chain, equations: Mapping[Visit, Equation], progress: Progress) -> None:
    """Tune on the first sweeps, then sweep until the imputed predictors stop improving the fit."""
    for rounds in _PILOT_ROUNDS:
        for visit, equation in equations.items():
            equation.regression.tune(pilot.features, pilot.response(visit, equation), rounds)
            pilot.fill(visit, equation, equation.regression.estimate())
            progress.advance()
    cells, before = sum(equation.regression.rows for equation in equations.values()), np.inf
    for _ in range(_MOST_PILOT_SWEEPS):
        total = 0.0
        for visit, equation in equations.items():
            regression = equation.regression
            loss = regression.refit(pilot.features, pilot.response(visit, equation))
            total += loss / regression.dispersion
            pilot.fill(visit, equation, regression.estimate())
        if before - total < _PILOT_FALL_PER_CELL * cells:
            return
        before = total


def run_chains(system: System, run: Run, iterations: int | None) -> tuple[Floats, Floats, bool]:
    """The (m, gaps) cells, their traces, and whether the chains ended before the limit."""
    problem, equations = system.problem, system.used
    table, incomplete = problem.table, problem.incomplete
    streams = [run.stream(each) for each in range(run.m)]
    cells = np.array([starting_cells(table, table, rng) for rng in streams])
    adaptive = iterations is None and problem.needs_chain
    stops = _CHECKPOINTS if adaptive else (iterations or 1,)
    shape = (run.m, stops[-1], len(incomplete), len(STATISTICS))
    require_storage(int(np.prod(shape, dtype=float)), "the traces", "Lower m or iterations=.")
    traces, done = np.zeros(shape), 0

    def advance(each: int) -> None:
        chain = Chain(system.sheet, cells[each], streams[each], fresh=not done)
        # Random starting values would mislead the first fits, so the pilot's models go first.
        for _ in range(_WARM_UP_SWEEPS if problem.needs_chain and not done else 0):
            for visit, equation in equations.items():
                chain.fill(visit, equation, equation.regression.estimate())
        for trace in traces[each, done:stop]:
            deviances = dict.fromkeys(incomplete, 0.0)
            for visit, equation in equations.items():
                parameters = chain.draw(visit, equation)
                chain.fill(visit, equation, parameters)
                deviances[visit.target] += parameters.deviance
            trace[:, 0], trace[:, 1] = _moments(system, chain.cells)
            trace[:, 2] = list(deviances.values())
            progress.advance()

    for stop in stops:
        label = f"Iterations {done + 1} to {stop}"
        with track(label, run.m * (stop - done), run.progress) as progress:
            run_each(advance, range(run.m), workers=system.workers(run))
        done = stop
        if not adaptive or _mixed(traces[:, :done]):
            return cells, traces[:, :done], True
    return cells, traces, False


def _moments(system: System, cells: Floats) -> tuple[Floats, Floats]:
    """The mean and standard deviation of each incomplete column's cells."""
    table, incomplete = system.problem.table, system.problem.incomplete
    starts = [table.gap_slices[column].start for column in incomplete]
    counts = np.diff([*starts, len(cells)])
    means = np.add.reduceat(cells, starts) / counts
    squares = np.add.reduceat((cells - means.repeat(counts)) ** 2, starts)
    return means, np.sqrt(squares / np.maximum(counts - 1, 1))


def _mixed(traces: Floats) -> bool:
    draws = traces.reshape(*traces.shape[:2], -1)
    return bool(effective_size(draws).min() >= _ENOUGH_DRAWS * len(draws))
