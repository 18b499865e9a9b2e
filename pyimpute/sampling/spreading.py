"""Where a method's chains run: on threads or a Dask cluster, and perhaps from a checkpoint.

Every path does the same pieces of work on the same streams, so the results are the same. What a
piece returns must be plain (see `_support.pieces`), and may come back with named tuples unnamed.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyimpute._support.pieces import load_piece, save_piece
from pyimpute._support.progress import SILENT, Progress, track
from pyimpute._support.workers import run_each
from pyimpute.sampling.job import Run

if TYPE_CHECKING:
    from pyimpute._support.cluster import Cluster

# The most that a kill or a lost worker costs each running chain.
_SWEEPS_A_PIECE = 8


@dataclass(frozen=True)
class _Place:
    cluster: "Cluster | None" = None
    stem: Path | None = None
    stages: Iterator[int] = field(default_factory=itertools.count)

    def load(self, name: str) -> Any:
        return self.stem and load_piece(Path(f"{self.stem}-{name}.npz"))

    def save(self, name: str, piece: Any) -> None:
        if self.stem:
            save_piece(Path(f"{self.stem}-{name}.npz"), piece)


_HERE = _Place()
_place = ContextVar("place", default=_HERE)


@contextmanager
def spread_over(cluster: "Cluster | None", stem: Path | None) -> Iterator[None]:
    """Within this, chains run on `cluster`, and are kept in files whose paths start as `stem`.

    Neither is part of the `Run`, which a result keeps after both have gone.
    """
    token = _place.set(_Place(cluster, stem))
    try:
        yield
    finally:
        _place.reset(token)


def each_imputation(
    work: Callable[[int, Any, Progress], Any],
    cells: NDArray[Any],
    run: Run,
    label: str,
    *,
    steps: int = 1,
    workers: int | None = None,
    seconds_each: float = float("inf"),
) -> list[Any]:
    """The results of `work(imputation, its row of cells, progress)`, which fills that row.

    It advances the progress by `steps` in all. `workers` is the default for the run's.
    """
    place = _place.get()
    stage, results = next(place.stages), dict[int, Any]()

    def finish(each: int, result: Any) -> None:
        results[each] = result
        if place.stem:
            place.save(f"stage{stage}-{each}", (cells[each], result))

    with track(label, run.m * steps, run.progress, last=True) as progress:
        for each in range(run.m) if place.stem else ():
            if saved := place.load(f"stage{stage}-{each}"):
                cells[each], results[each] = saved
                progress.skip(steps)
        left = [each for each in range(run.m) if each not in results]
        if place.cluster is None:
            run_each(
                lambda each: finish(each, work(each, cells[each], progress)),
                left,
                workers=run.workers or workers,
                seconds_each=seconds_each,
            )
        elif left:
            filling = partial(_fill_row, work, cells.shape[1], cells.dtype)
            for at, (row, result) in place.cluster.run(filling, left):
                cells[left[at]] = row
                finish(left[at], result)
                progress.advance(steps)
    return [results[each] for each in range(run.m)]


def advance_chains(
    work: Callable[[Any, int, Progress], Any],
    states: list[Any],
    sweeps: range,
    run: Run,
    *,
    last: bool = True,
    workers: int | None = None,
    seconds_each: float = float("inf"),
) -> None:
    """Replace each chain's state by that after those sweeps, by `work(state, count, progress)`.

    Give an equal `work` at every call, or its data are sent again. A checkpoint holds only each
    chain's latest state, so while an earlier run is retraced, states come back from further on.
    """
    place, reached = _place.get(), [-1] * len(states)

    def finish(each: int, stop: int, state: Any) -> None:
        states[each] = state
        place.save(f"chain-{each}", (stop, state))

    def here(task: tuple[int, int, int]) -> None:
        each, count, stop = task
        finish(each, stop, work(states[each], count, progress))

    for each in range(len(states)) if place.stem else ():
        if saved := place.load(f"chain-{each}"):
            reached[each], states[each] = saved
    label = f"Iterations {sweeps.start + 1} to {sweeps.stop}"
    with track(label, len(states) * len(sweeps), run.progress, last=last) as progress:
        for start in sweeps[::_SWEEPS_A_PIECE] or [sweeps.start]:
            stop = min(start + _SWEEPS_A_PIECE, sweeps.stop)
            left, count = [each for each, at in enumerate(reached) if at < stop], stop - start
            progress.skip(count * (len(states) - len(left)))
            if place.cluster is None:
                tasks = [(each, count, stop) for each in left]
                run_each(here, tasks, workers=workers, seconds_each=seconds_each)
            elif left:
                pieces = ((states[each], count) for each in left)
                for at, state in place.cluster.run(_Advancing(work), pieces):
                    finish(left[at], stop, state)
                    progress.advance(count)


def _fill_row(work: Callable, size: int, dtype: np.dtype, each: int) -> tuple[NDArray[Any], Any]:
    row = np.empty(size, dtype)
    return row, work(each, row, SILENT)


@dataclass(frozen=True)
class _Advancing:
    work: Callable[[Any, int, Progress], Any]

    def __call__(self, piece: tuple[Any, int]) -> Any:
        return self.work(*piece, SILENT)
