"""A method's draws for each group of rows, here or on a cluster."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pyimpute._support.engine import Engine
from pyimpute._support.progress import track, whole_run
from pyimpute._support.workers import one_blas_thread
from pyimpute.imputation.groups import Group, naming_group
from pyimpute.imputation.registry import Method
from pyimpute.sampling.job import Draws, Run
from pyimpute.sampling.spreading import spread_over

if TYPE_CHECKING:
    from pyimpute._support.cluster import Cluster


def draw_groups(
    method: Method,
    groups: Sequence[Group],
    run: Run,
    engine: Engine,
    cluster: "Cluster | None",
    checkpoint: Path | None,
) -> list[Draws]:
    """A cluster takes whole groups if they would keep it busy, and otherwise each group's chains.

    Only chains can be saved, so with a checkpoint it is the chains that are spread.
    """
    runs = [run.of_group(number) if group.label else run for number, group in enumerate(groups)]
    several = len(groups) > 1
    by_chain = cluster and method.chains and (checkpoint or len(groups) < cluster.threads)
    if cluster and several and not by_chain:
        return _on_cluster(method, groups, runs, engine, cluster)
    draws, sizes = [], list(accumulate(len(group.rows) for group in groups))
    with whole_run() as whole, one_blas_thread() if several else nullcontext():
        for number, group in enumerate(groups):
            if several:
                whole.part = f"Group {number + 1} of {len(groups)}: "
                whole.reached = sizes[number] / sizes[-1]
            with spread_over(cluster, checkpoint and checkpoint / f"group{number}"):
                draws.append(_draw(method, engine, (group, runs[number])))
    return draws


def _on_cluster(
    method: Method, groups: Sequence[Group], runs: Sequence[Run], engine: Engine, cluster: "Cluster"
) -> list[Draws]:
    """Each group's rows go only to the worker that imputes them."""
    quiet = (replace(run, workers=1, progress=False) for run in runs)
    tasks, draws = zip(groups, quiet, strict=True), {}
    with track("Imputing groups", len(groups), runs[0].progress) as progress:
        for number, drawn in cluster.run(partial(_draw, method, engine), tasks):
            draws[number] = drawn
            progress.advance()
    return [draws[number] for number in range(len(groups))]


def _draw(method: Method, engine: Engine, task: tuple[Group, Run]) -> Draws:
    group, run = task
    if not group.screened.varying.gap_count:
        return Draws(np.empty((run.m, 0)), notes=["No gap needed a model."])
    with naming_group(group.label):
        return method.draw(group.job(run, engine), group.options)
