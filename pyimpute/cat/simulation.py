"""Draws of a table's probabilities, and of its gaps (Schafer 1997, chapters 7 and 8)."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import InputError, option
from pyimpute._support.limits import require_storage
from pyimpute._support.seeds import resolve_seed
from pyimpute.cat.engine import CAT
from pyimpute.cat.model import CellModel, Counts, Mode
from pyimpute.cat.options import NamedMargins, Zeros
from pyimpute.cat.problem import CatProblem, from_rows, from_table, group_rows, pose, read_rows
from pyimpute.cat.results import Posterior
from pyimpute.data.frames import Frame, kind_of
from pyimpute.sampling.job import ChainRun

_START_TOL = 1e-3
_START_ITERATIONS = 300


def da(
    data: Frame,
    *,
    steps: int = 1000,
    seed: int | None = None,
    margins: NamedMargins = None,
    prior: ArrayLike = 0.5,
    thin: int = 1,
    counts: Any = None,
    structural_zeros: Zeros = None,
    start: ArrayLike | None = None,
    engine: Engine = NATIVE,
) -> Posterior:
    """Draw cell probabilities by data augmentation, with Bayesian IPF under `margins`.

    The chain takes `steps` steps and keeps every `thin`-th. By default it starts at the centre of
    the posterior. The other options are those of `em`, but the default prior is Jeffreys's.

    Returns:
        A `Posterior`, whose `probabilities` have the kept draws on their first axis.

    >>> data = pd.DataFrame({"smokes": ["no", "no", "no", "yes", None]})
    >>> pi.cat.da(data, steps=100, thin=10, seed=1).probabilities.shape
    (10, 2)
    """
    problem = from_rows(data, counts, margins, prior, structural_zeros)
    return _posterior(problem, start, ChainRun(steps, seed, thin), engine)


def mda(
    data: Frame,
    *,
    steps: int = 1000,
    seed: int | None = None,
    prior: ArrayLike = 0.5,
    thin: int = 1,
    counts: Any = None,
    structural_zeros: Zeros = None,
    start: ArrayLike | None = None,
    engine: Engine = NATIVE,
) -> Posterior:
    """Monotone data augmentation: `da` for the saturated model, filling fewer gaps at each step.

    Order the columns from most to least observed. If no row has an answer after a gap, the draws
    are independent.

    Returns:
        A `Posterior`, whose `probabilities` have the kept draws on their first axis.

    >>> data = pd.DataFrame({"smokes": ["no", "no", "no", "yes", None]})
    >>> pi.cat.mda(data, steps=100, seed=1).probabilities.shape
    (100, 2)
    """
    problem = from_rows(data, counts, None, prior, structural_zeros)
    return _posterior(problem, start, ChainRun(steps, seed, thin, monotone=True), engine)


def bipf(
    table: Frame | ArrayLike,
    margins: NamedMargins,
    *,
    steps: int = 1000,
    seed: int | None = None,
    prior: ArrayLike = 0.5,
    thin: int = 1,
    counts: Any = None,
    structural_zeros: Zeros = None,
    start: ArrayLike | None = None,
    engine: Engine = NATIVE,
) -> Posterior:
    """Bayesian IPF on complete data, given as for `ipf`. The other options are those of `da`.

    Returns:
        A `Posterior`, whose `probabilities` have the kept draws on their first axis.

    >>> pi.cat.bipf([[30, 10], [20, 40]], [(0,), (1,)], steps=5, seed=1).probabilities.shape
    (5, 2, 2)
    """
    problem, weights = from_table(table, counts, margins, prior, structural_zeros, start)
    first = None if start is None else weights[0]
    return _posterior(problem, first, ChainRun(steps, seed, thin), engine)


def impute(
    data: Frame,
    probabilities: ArrayLike,
    *,
    seed: int | None = None,
    counts: Any = None,
    engine: Engine = NATIVE,
) -> Frame:
    """Fill the gaps once under given cell probabilities, such as a draw from `da`.

    Grouped data come back grouped, with a row for each cell that is not empty. The counts keep
    their column's name, or are called "count".

    Returns:
        A completed copy of the frame.

    >>> data = pd.DataFrame({"smokes": ["no", "no", "no", "yes", None]})
    >>> print(pi.cat.impute(data, [0.75, 0.25], seed=1)["smokes"].count())
    5
    """
    stream = np.random.default_rng(resolve_seed(seed))
    frame, table, weights = read_rows(data, counts)
    problem = pose(*group_rows(table, weights))
    theta, grouped = problem.read_probabilities(probabilities), problem.counts
    problem.require_possible(theta > 0, "the probabilities rule out")
    require_storage(2 * int(grouped.counts.sum()), "the imputed rows", "Impute them in batches.")
    cells = engine[CAT].impute(grouped, theta, stream) if len(grouped.counts) else grouped.rows
    if weights is not None:
        completed = grouped.complete.ravel() + np.bincount(cells, minlength=theta.size)
        return kind_of(data).make(
            _grouped_frame(frame, problem, completed.reshape(theta.shape[1:]))
        )
    codes = np.nan_to_num(table.values).astype(np.int64)
    codes[grouped.rows] = np.column_stack(np.unravel_index(cells, theta.shape[1:]))
    labelled = _label(frame, problem, codes).set_axis(frame.index).set_axis(frame.columns, axis=1)
    return kind_of(data).make(labelled)


def centre(counts: Counts, model: CellModel, engine: Engine) -> Mode:
    """A chain's start: the mode of the log probabilities, which no proper prior puts at a zero."""
    shifted = replace(model, prior=model.prior + 1)
    return engine[CAT].em(counts, shifted, model.uniform(), _START_TOL, _START_ITERATIONS)


def _posterior(
    problem: CatProblem, start: ArrayLike | None, chain: ChainRun, engine: Engine
) -> Posterior:
    theta = None if start is None else problem.read_start(start, engine)
    counts, model = problem.counts, problem.model
    what = f"{chain.kept:,} draws of {model.prior.size:,} cells"
    remedy = f"Raise {option('thin')}, or lower {option('steps')}."
    require_storage(chain.kept * model.prior.size, what, remedy)
    problem.require_proper()
    theta = centre(counts, model, engine).probabilities if theta is None else theta
    draws = engine[CAT].da(counts, model, theta, chain)[:, 0]
    return Posterior(draws, problem.levels, problem.margins, chain.steps, chain.thin, chain.seed)


def _label(frame: pd.DataFrame, problem: CatProblem, codes: Ints) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: pd.Series(levels.take(column), dtype=frame[name].dtype)
            for (name, levels), column in zip(problem.levels.items(), codes.T, strict=True)
        }
    )


def _grouped_frame(frame: pd.DataFrame, problem: CatProblem, completed: Floats) -> pd.DataFrame:
    name = next((name for name in frame.columns if name not in problem.levels), "count")
    if name in problem.levels:
        raise InputError("The counts would be called 'count', as a column is. Rename that column.")
    grouped = _label(frame, problem, np.argwhere(completed))
    grouped[name] = completed[completed > 0].astype(np.int64)
    return grouped[frame.columns] if name in frame.columns else grouped
