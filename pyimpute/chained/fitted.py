"""The fitted model: tuned links, and chains that can go on, or impute other rows."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import option
from pyimpute._support.limits import require_storage
from pyimpute._support.progress import Progress
from pyimpute.chained.cases import Cases
from pyimpute.chained.chain import Chain
from pyimpute.chained.gates import with_blind_visits
from pyimpute.chained.kernels.draws import moments
from pyimpute.chained.links import Predictive
from pyimpute.chained.pilot import Pilot
from pyimpute.chained.problem import STATISTICS, ChainedProblem, Sampled
from pyimpute.chained.report import describe, held_terms
from pyimpute.chained.sheet import Sheet, starting_cells
from pyimpute.chained.skips import audit
from pyimpute.chained.system import LONGEST_KEPT, System, build_system, lacks_of, needed_visits
from pyimpute.chained.ties import Visit, schedule
from pyimpute.data.table import Table
from pyimpute.sampling.job import Run
from pyimpute.sampling.mixing import have_mixed
from pyimpute.sampling.spreading import advance_chains

# Multiples of 4, since the effective size takes each half-chain's lags in pairs.
_CHECKPOINTS = (8, 12, 16, 24, 32, 48, 64, 100)

# A chain's cells and stream at the last sweep in which all its parameters were drawn.
Anchor = tuple[Floats, np.random.Generator] | None
# Its cells, traces, stream and anchor. Workers and checkpoints get it, so it holds plain values.
State = tuple[Floats, Floats, np.random.Generator, Anchor]


@dataclass(frozen=True, eq=False)
class Chains:
    """Each chain's state, whose cells are empty until it has started.

    Going on uses the `states` up, since a long table's cells are too many to hold twice.
    """

    system: System
    run: Run
    states: list[State]
    done: int = 0

    @property
    def traces(self) -> Floats:
        """(m, iterations, columns, statistics)."""
        return np.array([state[1][: self.done] for state in self.states])

    def sample(self, iterations: int | None) -> Sampled:
        """Go on for so many more sweeps, or until the chains have mixed."""
        chains = self.advanced(iterations)
        described, held = chains.described(), held_terms(self.system)
        cells = np.array([state[0] for state in chains.states])
        chains.states[:] = [(np.empty(0), *state[1:]) for state in chains.states]
        return Sampled(cells, chains.traces, *described, chains._resumed, held)

    def described(self) -> tuple[list[dict[str, object]], list[str]]:
        return describe(self.system, self._first().cases)

    def _first(self) -> Chain:
        cells, _, rng, _ = self.states[0]
        return Chain(self.system.sheet, cells.copy(), copy.deepcopy(rng), fresh=False)

    def _resumed(self, cells: Floats, iterations: int) -> Sampled:
        states = [(own, *state[1:]) for own, state in zip(cells, self.states, strict=True)]
        return replace(self, states=states).sample(iterations)

    def advanced(self, iterations: int | None) -> "Chains":
        if iterations or not self.system.problem.needs_chain:
            return self._swept(iterations or 1, last=True)
        chains = self
        for stop in _CHECKPOINTS:
            chains = chains._swept(stop - chains.done, last=stop == _CHECKPOINTS[-1])
            if have_mixed(chains.traces):
                break
        return chains

    def _swept(self, count: int, *, last: bool) -> "Chains":
        system, run, done = self.system, self.run, self.done
        size = run.m * count * len(system.problem.incomplete) * len(STATISTICS)
        require_storage(size, "the traces", f"Lower m or {option('iterations')}.")
        advance_chains(
            _Sweeps(system),
            self.states,
            range(done, done + count),
            run,
            last=last,
            workers=run.workers,
            seconds_each=system.seconds_each,
        )
        return replace(self, done=done + count)

    def frozen(self) -> "Frozen":
        """Every link with one more draw of its parameters, from the first chain."""
        chain = self._first()
        drawn = {visit: chain.draw(visit, link) for visit, link in self.system.links.items()}
        return Frozen(self.system, drawn)


@dataclass(frozen=True)
class _Sweeps:
    """Takes one chain further, wherever it runs. The `State` that it is given stays as it is."""

    system: System

    def __call__(self, state: State, count: int, progress: Progress) -> State:
        system, (cells, before, rng, anchor) = self.system, state
        stop, reported = len(before) + count, len(before)
        if anchor is not None:
            # Kept parameters are not stored, so the sweeps since their draw are taken again.
            before = before[: len(before) - len(before) % LONGEST_KEPT]
            (cells, rng), anchor = anchor, None
        rng = copy.deepcopy(rng)
        cells = cells.copy() if len(cells) else system.sheet.start(rng)
        incomplete, links, kept = system.problem.incomplete, system.used, system.kept
        chain = Chain(system.sheet, cells, rng, fresh=not len(before))
        ends = np.array([system.sheet.table.gap_slices[each].stop for each in incomplete], int)
        traces, drawn = np.zeros((stop - len(before), *before.shape[1:])), dict[Visit, Predictive]()

        def predictive(visit: Visit) -> Predictive:
            if visit not in kept:
                return chain.draw(visit, links[visit])
            if sweep % kept[visit] == 0:
                drawn[visit] = chain.draw(visit, links[visit])
            return drawn[visit]

        for sweep, trace in enumerate(traces, len(before)):
            if kept and sweep == stop - stop % LONGEST_KEPT:
                anchor = cells.copy(), copy.deepcopy(rng)
            # Random starting values would mislead the first fits, so the pilot's models go first.
            if system.problem.needs_chain and not sweep:
                chain.warm_up(links)
            deviances = chain.sweep(links, predictive, kept)
            moments(cells, ends, trace)
            trace[:, 2] = [deviances.get(column, 0.0) for column in incomplete]
            progress.advance(int(sweep >= reported))
        return cells, np.concatenate([before, traces]), rng, anchor


def start_chains(problem: ChainedProblem, run: Run, *, every_column: bool = False) -> Chains:
    """`every_column` also fits the links that only other rows could need."""
    system = build_system(problem, run, every_column=every_column)
    Pilot(system, run).tune()
    traces = np.zeros((0, len(problem.incomplete), len(STATISTICS)))
    return Chains(system, run, [(np.empty(0), traces, rng, None) for rng in run.streams()])


@dataclass(frozen=True, eq=False)
class Frozen:
    """Everything that imputing needs, learned from the system's own rows alone."""

    system: System
    drawn: Mapping[Visit, Predictive]

    def impute(
        self, table: Table, frame: pd.DataFrame, sweeps: int, rng: np.random.Generator
    ) -> Floats:
        """Values for the gaps of a table with the same columns. No row informs another."""
        own = self.system.sheet
        logic = own.logic.for_rows(table, frame)
        problem = replace(self.system.problem, table=table, logic=logic)
        visits = schedule(self.system.blocks, lacks_of(problem), logic.depths)
        visits = with_blind_visits(visits, logic, problem.predicts)
        cases = Cases(own.layout.features(list(table.values.T)), own.cases.clusters)
        sheet = Sheet(
            table,
            own.layout,
            own.rules,
            cases,
            visits,
            logic,
            own.weighing,
            own.spikes,
            fitted=False,
        )
        starts = starting_cells(table, own.answers, rng)
        chain = Chain(sheet, starts.copy(), rng, fresh=True)
        wanted = needed_visits(sheet)
        needed = {visit: link for visit, link in self.system.links.items() if visit in wanted}
        needed = {visit: needed[visit] for visit in [*visits, *needed] if visit in needed}
        for _ in range(sweeps if len(needed) > 1 else 1):
            chain.sweep(needed, self.drawn.__getitem__)
        audit(own.rules, table, chain.cells[None])
        # An expression may have no value, as for a ratio to 0, and no blank may be returned.
        return np.where(np.isnan(chain.cells), starts, chain.cells)
