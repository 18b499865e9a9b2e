"""Running a trial many times in each scenario, with the same results wherever it runs."""

import os
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import ThreadpoolController

from pyimpute._support.errors import InputError, require_count
from pyimpute._support.progress import track
from pyimpute._support.workers import cluster_of, follow_parent, interrupts_held, usable_cores
from validation.simulation.checkpoint import Checkpoint

Trial = Callable[[Any, np.random.Generator], Mapping[str, ArrayLike]]
Outcomes = dict[str, NDArray]


@dataclass(frozen=True)
class Execution:
    """Where a simulation runs. None of this changes its results.

    Attributes:
        workers: Local processes; by default one for each core.
        scheduler: A Dask scheduler's address or a `Client`, to use its cluster instead.
        checkpoint: A folder for finished blocks, from which a killed run resumes.
        progress: Show a bar; by default in terminals and notebooks.
    """

    workers: int | None = None
    scheduler: Any = None
    checkpoint: str | os.PathLike[str] | None = None
    progress: bool | None = None


@dataclass(frozen=True)
class Together:
    """A trial that takes all of a block's generators, and returns their outcomes stacked."""

    trials: Callable[[Any, list[np.random.Generator]], Outcomes]


@dataclass(frozen=True)
class _Block:
    scenario: str
    replicates: range


def replicate(
    trial: Trial | Together,
    scenarios: Mapping[str, Any],
    replicates: int,
    *,
    seed: int,
    block: int = 10,
    execution: Execution | None = None,
) -> dict[str, Outcomes]:
    """For each scenario, each of the trial's outcomes, stacked with replicates on the first axis.

    Args:
        trial: Takes a scenario's settings and a generator, and returns named arrays of numbers or
            text. The generator depends only on the seed, the scenario's name and the replicate.
        block: Replicates that are sent to a worker, and saved, together.

    Returns:
        A mapping from each scenario's name to its outcomes' arrays, by name.

    >>> trial = lambda size, rng: {"mean": rng.normal(size=size).mean()}
    >>> validation.replicate(trial, {"small": 10}, 5, seed=1)["small"]["mean"].shape
    (5,)
    """
    execution = execution or Execution()
    require_count("replicates", replicates)
    require_count("seed", seed, least=0)
    require_count("block", block)
    require_count("workers", 1 if execution.workers is None else execution.workers)
    blocks = [
        _Block(name, range(start, min(start + block, replicates)))
        for name in scenarios
        for start in range(0, replicates, block)
    ]
    checkpoint = None
    done: dict[_Block, Outcomes] = {}
    if execution.checkpoint is not None:
        checkpoint = Checkpoint(Path(execution.checkpoint), trial, scenarios, seed)
        saved = {each: checkpoint.load(each.scenario, each.replicates) for each in blocks}
        done = {each: outcomes for each, outcomes in saved.items() if outcomes is not None}

    tasks = [(trial, scenarios[each.scenario], each, seed) for each in blocks if each not in done]
    with track("Simulating", replicates * len(scenarios), execution.progress) as bar:
        bar.skip(sum(len(each.replicates) for each in done))
        run = _on_cluster if execution.scheduler else _on_local_cores
        for finished, outcomes in run(tasks, execution):
            done[finished] = outcomes
            if checkpoint is not None:
                checkpoint.save(finished.scenario, finished.replicates, outcomes)
            bar.advance(len(finished.replicates))

    parts: dict[str, list[Outcomes]] = {name: [] for name in scenarios}
    for each in blocks:
        parts[each.scenario].append(done[each])
    return {name: _join(np.concatenate, outcomes) for name, outcomes in parts.items()}


def _run_block(
    trial: Trial | Together, settings: Any, block: _Block, seed: int
) -> tuple[_Block, Outcomes]:
    key = zlib.crc32(block.scenario.encode())
    seeds = (np.random.SeedSequence(seed, spawn_key=(key, each)) for each in block.replicates)
    streams = [np.random.default_rng(each) for each in seeds]
    # BLAS sums in another order on more threads.
    with _thread_pools(len(sys.modules)).limit(limits=1):
        if isinstance(trial, Together):
            return block, trial.trials(settings, streams)
        return block, _join(np.stack, [trial(settings, stream) for stream in streams])


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """The search takes 10 ms, so it is repeated only when more `modules` have been imported."""
    return ThreadpoolController()


def _join(how: Callable[..., NDArray], parts: Sequence[Mapping[str, Any]]) -> Outcomes:
    try:
        return {name: how([part[name] for part in parts]) for name in parts[0]}
    except (KeyError, ValueError) as error:
        raise InputError(
            f"Every replicate of a scenario must return the same names and shapes ({error})."
        ) from error


def _on_local_cores(tasks: list[tuple], execution: Execution) -> Iterator[tuple[_Block, Outcomes]]:
    workers = max(1, min(execution.workers or usable_cores(), len(tasks)))
    with joblib.parallel_config("loky", initializer=follow_parent, initargs=(os.getpid(),)):
        parallel = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)
        # Entering starts loky's helper processes, which would lift the hold.
        with parallel:
            with interrupts_held():
                finished = parallel(joblib.delayed(_run_block)(*task) for task in tasks)
            yield from finished


def _on_cluster(tasks: list[tuple], execution: Execution) -> Iterator[tuple[_Block, Outcomes]]:
    with cluster_of(execution.scheduler) as cluster:
        assert cluster is not None
        blocks = [block for _, _, block, _ in tasks]
        work = partial(_run_task, {task[2]: task for task in tasks})
        yield from (finished for _, finished in cluster.run(work, blocks))


def _run_task(tasks: Mapping[_Block, tuple], block: _Block) -> tuple[_Block, Outcomes]:
    return _run_block(*tasks[block])
