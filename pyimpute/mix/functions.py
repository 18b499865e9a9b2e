"""Estimating, sampling and imputing under the general location model (Schafer 1997, chapter 9)."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import InputError, col, option, warn
from pyimpute._support.limits import require_storage
from pyimpute._support.seeds import resolve_seed
from pyimpute.cat.estimation import check_stopping
from pyimpute.cat.model import impossible_row
from pyimpute.cat.options import NamedMargins, Zeros
from pyimpute.cat.problem import CatProblem
from pyimpute.data.columns import (
    Names,
    as_frame,
    borrow_frame,
    column_names,
    decide_columns,
    tidied_frame,
)
from pyimpute.data.fills import filled, make_fill
from pyimpute.data.frames import Frame, kind_of
from pyimpute.data.table import Table, encode
from pyimpute.mix.engine import MIX
from pyimpute.mix.fitting import centre, find_mode
from pyimpute.mix.kernels.theta import Theta
from pyimpute.mix.model import MixModel
from pyimpute.mix.problem import Means, MixedData, Parameters, split
from pyimpute.mix.results import Estimate, Posterior
from pyimpute.sampling.job import ChainRun


def em(
    data: pd.DataFrame,
    *,
    categorical: Names = None,
    margins: NamedMargins = None,
    means: Means = None,
    prior: ArrayLike = 1.0,
    structural_zeros: Zeros = None,
    start: Parameters = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    engine: Engine = NATIVE,
) -> Estimate:
    """The maximum likelihood estimate or posterior mode, by EM, or by ECM under restrictions.

    Args:
        categorical: The columns that make the cells; the rest are then measurements. By default
            each is typed as in `impute`.
        margins, prior, structural_zeros: The cells' model, as in `cat.em`.
        means: The highest terms on which the means depend, as tuples of categorical columns; or a
            matrix with a row for each cell. By default each cell has means of its own.
        start: An `Estimate`, an item of a `Posterior`, or (probabilities, mean, cov).
        tol: Stop when nothing changes by more than this, in SDs or relative to a cell's rows.

    Returns:
        An `Estimate`, with the cells' `probabilities`, their `mean` and the common `cov`.

    >>> data = pd.DataFrame({"arm": list("aaabbb"), "y": [1.5, 2.5, None, 4.5, 5.5, 6.5]})
    >>> pi.mix.em(data).mean["y"].round(2).tolist()
    [2.0, 5.5]
    """
    check_stopping(tol, max_iter)
    mixed = split(_encoded(data, categorical))
    cells = mixed.cells(margins, prior, structural_zeros)
    cells.require_mode()
    model, sample = mixed.model(cells.model, means), mixed.sample.answered()
    theta = _start(mixed, cells, start) or model.neutral(len(mixed.names))
    with mixed.named_in_errors():
        mode = find_mode(sample, model, theta, float(tol), int(max_iter), engine)
        reached = mixed.raw_loglik(engine[MIX].loglik(sample, model, mode.theta))
    if not mode.converged:
        warn(
            f"The estimate had not converged after {max_iter:,} iterations. Raise max_iter or tol; "
            f"sparse cells converge sooner under {option('margins')} and {option('means')}."
        )
    return Estimate(
        *mixed.restored(mode.theta),
        mixed.names,
        mixed.levels,
        reached,
        mode.iterations,
        mode.converged,
        mode.rate,
    )


def da(
    data: pd.DataFrame,
    *,
    categorical: Names = None,
    margins: NamedMargins = None,
    means: Means = None,
    prior: ArrayLike = 0.5,
    structural_zeros: Zeros = None,
    start: Parameters = None,
    steps: int = 1000,
    thin: int = 1,
    seed: int | None = None,
    engine: Engine = NATIVE,
) -> Posterior:
    """Posterior draws by data augmentation, with Bayesian IPF under `margins`.

    The prior is flat for the means, and Jeffreys' for the covariance. The chain starts at the
    posterior's centre, and every `thin`-th of its `steps` is kept. Other options are those of `em`.

    Returns:
        A `Posterior`, whose `probabilities`, `mean` and `cov` have the draws as their first axis.

    >>> data = pd.DataFrame({"arm": list("aaabbb"), "y": [1.5, 2.5, None, 4.5, 5.5, 6.5]})
    >>> pi.mix.da(data, steps=100, seed=1).mean.shape
    (100, 2, 1)
    """
    chain = ChainRun(steps, seed, thin)
    mixed = split(_encoded(data, categorical))
    cells, width = mixed.cells(margins, prior, structural_zeros), len(mixed.names)
    cells.require_proper()
    size = cells.model.prior.size * (1 + width) + width**2
    require_storage(2 * chain.kept * size, "the draws", f"Raise {option('thin')}.")
    model, sample = mixed.model(cells.model, means), mixed.sample.answered()
    with mixed.named_in_errors():
        theta = _start(mixed, cells, start) or centre(sample, model, engine).theta
        draws = engine[MIX].da(sample, model, theta, chain)
    return Posterior(*mixed.restored(draws), mixed.levels, mixed.names, chain.seed)


def loglik(
    data: pd.DataFrame,
    parameters: Parameters,
    *,
    categorical: Names = None,
    engine: Engine = NATIVE,
) -> float:
    """The observed-data log-likelihood on the data's scale, with the normal's constants.

    Returns:
        The log-likelihood, summed over the rows.

    >>> data = pd.DataFrame({"arm": list("aaabbb"), "y": [1.5, 2.5, None, 4.5, 5.5, 6.5]})
    >>> round(pi.mix.loglik(data, ([0.5, 0.5], [[2], [5.5]], [[0.5]])), 3)
    -9.521
    """
    mixed = split(_encoded(data, _or_those_of(parameters, categorical)))
    cells, theta = mixed.cells(None, 1.0, None), mixed.standardised(parameters)
    if impossible_row(cells.counts, theta.probabilities.reshape(1, *mixed.shape) > 0) is not None:
        return -np.inf
    with mixed.named_in_errors():
        sample = mixed.sample.answered()
        return mixed.raw_loglik(engine[MIX].loglik(sample, MixModel(cells.model), theta))


def impute(
    data: Frame,
    parameters: Parameters,
    *,
    categorical: Names = None,
    seed: int | None = None,
    engine: Engine = NATIVE,
) -> Frame:
    """Fill the gaps once, given the parameters. Proper imputations each need a draw from `da`.

    Returns:
        A completed copy of the data.

    >>> data = pd.DataFrame({"arm": list("aaabbb"), "y": [1.5, 2.5, None, 4.5, 5.5, 6.5]})
    >>> bool(pi.mix.impute(data, pi.mix.em(data), seed=1).notna().all(axis=None))
    True
    """
    frame, stream = as_frame(data), np.random.default_rng(resolve_seed(seed))
    table = _encoded(frame, _or_those_of(parameters, categorical))
    mixed, fills = split(table), {}
    cells, theta = mixed.cells(None, 1.0, None), mixed.standardised(parameters)
    allowed = theta.probabilities.reshape(1, *mixed.shape) > 0
    cells.require_possible(allowed, "the parameters give no probability")
    if not table.gap_count:
        return kind_of(data).make(frame.copy())
    with mixed.named_in_errors():
        drawn, y = engine[MIX].impute(mixed.sample, MixModel(cells.model), theta, stream)
    values = dict(
        zip(mixed.levels, np.array(np.unravel_index(drawn, mixed.shape), float), strict=True)
    )
    values |= zip(mixed.names, (mixed.centre + mixed.scale * y).T, strict=True)
    for column, rows in zip(table.columns, table.gap_rows, strict=True):
        if len(rows):
            own = values[column.name][None, rows]
            fills[column.name] = make_fill(frame[column.name], column, rows, own)
    return kind_of(data).make(filled(frame.copy(), fills, 0))


def _or_those_of(parameters: Parameters, categorical: Names) -> Names:
    known = categorical is None and isinstance(parameters, Estimate)
    return list(parameters.levels) if known else categorical


def _encoded(data: Frame, categorical: Names) -> Table:
    frame = borrow_frame(data)
    frame = tidied_frame(frame, frame.dtypes.values)
    if categorical is None:
        columns = decide_columns(frame)
    else:
        named = column_names("categorical", categorical, frame.columns)
        rest = [name for name in frame.columns if name not in named]
        columns = decide_columns(frame, nominal=named, continuous=rest)
    table = encode(frame, columns)
    lowest = dict(zip(table.names, table.extremes[0], strict=True))
    for column in columns:
        if math.isnan(lowest.get(column.name, math.nan)):
            reason = column.reason if column.kind == "ignored" else "no observed value"
            raise InputError(f"Column {col(column.name)} cannot be modelled ({reason}). Drop it.")
    if len(kinds := {column.categorical for column in columns}) < 2:
        lacking, other = ("continuous", "cat") if True in kinds else ("categorical", "norm")
        raise InputError(
            f"No column is {lacking}. Say which make the cells with {option('categorical')}, or "
            f"use pi.{other}."
        )
    return table


def _start(mixed: MixedData, cells: CatProblem, start: Parameters) -> Theta | None:
    if start is None:
        return None
    theta = mixed.standardised(start)
    # Moving a table inside its margins needs only IPF, which is no part of this model's engine.
    inside = cells.read_start(theta.probabilities.reshape(mixed.shape), NATIVE)
    return theta._replace(probabilities=inside.ravel())
