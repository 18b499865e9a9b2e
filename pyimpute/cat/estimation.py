"""Modes of the multinomial likelihood and posterior (Schafer 1997, chapters 7 and 8)."""

import math
from numbers import Real
from typing import Any

from numpy.typing import ArrayLike

from pyimpute._support.arrays import Floats
from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import InputError, require_count, warn
from pyimpute.cat.engine import CAT
from pyimpute.cat.model import impossible_row
from pyimpute.cat.options import NamedMargins, Zeros
from pyimpute.cat.problem import CatProblem, from_rows, from_table
from pyimpute.cat.results import Estimate
from pyimpute.data.frames import Frame


def em(
    data: Frame,
    *,
    margins: NamedMargins = None,
    prior: ArrayLike = 1.0,
    counts: Any = None,
    structural_zeros: Zeros = None,
    start: ArrayLike | None = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    engine: Engine = NATIVE,
) -> Estimate:
    """The cell probabilities' posterior mode, by EM, or by ECM under `margins`.

    Args:
        data: Categorical columns, with gaps. A declared level gets cells even if nobody chose it.
        margins: A log-linear model's highest terms, as tuples of columns. By default, saturated.
        prior: The Dirichlet parameter of every cell, or a table of them in which NaN marks a
            structural zero. 1 gives maximum likelihood.
        counts: For grouped data, a column's name or how many times each row occurs.
        structural_zeros: Combinations that cannot occur, as in `[{"sex": "m", "pregnant": "yes"}]`,
            or a table of booleans.
        start: A table of probabilities; by default uniform.
        tol: Stop when no expected count changes by more than this, relative to itself or, if it
            is below one row, to one row.

    Returns:
        An `Estimate`, whose `probabilities` have an axis for each column, in the order of `levels`.

    >>> data = pd.DataFrame({"smokes": ["no", "no", "no", "yes", None]})
    >>> pi.cat.em(data).probabilities.round(2).tolist()
    [0.75, 0.25]
    """
    check_stopping(tol, max_iter)
    problem = from_rows(data, counts, margins, prior, structural_zeros)
    problem.require_mode()
    theta = problem.model.uniform() if start is None else problem.read_start(start, engine)
    return _estimate(problem, theta, tol, max_iter, engine)


def ipf(
    table: Frame | ArrayLike,
    margins: NamedMargins,
    *,
    counts: Any = None,
    structural_zeros: Zeros = None,
    start: ArrayLike | None = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    engine: Engine = NATIVE,
) -> Estimate:
    """Fit a log-linear model to complete data by iterative proportional fitting.

    `table` is a frame, or an array of counts whose axes `margins` numbers from 0. The fit keeps
    `start`'s zeros, and its associations beyond the margins. The other options are those of `em`.

    Returns:
        An `Estimate`, with the cells' `probabilities` and `fitted` counts.

    >>> pi.cat.ipf([[30, 10], [20, 40]], [(0,), (1,)]).probabilities.round(2).tolist()
    [[0.2, 0.2], [0.3, 0.3]]
    """
    check_stopping(tol, max_iter)
    problem, theta = from_table(table, counts, margins, 1.0, structural_zeros, start)
    return _estimate(problem, theta, tol, max_iter, engine)


def loglik(
    data: Frame, probabilities: ArrayLike, *, counts: Any = None, engine: Engine = NATIVE
) -> float:
    """The observed-data log-likelihood, without the multinomial constant.

    Returns:
        The log-likelihood, summed over the rows.

    >>> data = pd.DataFrame({"smokes": ["no", "no", "no", "yes", None]})
    >>> round(pi.cat.loglik(data, [0.5, 0.5]), 3)
    -2.773
    """
    return logpost(data, probabilities, counts=counts, engine=engine)


def logpost(
    data: Frame,
    probabilities: ArrayLike,
    *,
    prior: ArrayLike = 1.0,
    counts: Any = None,
    structural_zeros: Zeros = None,
    engine: Engine = NATIVE,
) -> float:
    """`loglik` plus the sum over cells of (prior - 1) log probability.

    Returns:
        The log posterior density, up to a constant.

    >>> data = pd.DataFrame({"smokes": ["no", "no", "no", "yes", None]})
    >>> round(pi.cat.logpost(data, [0.5, 0.5], prior=2), 3)
    -4.159
    """
    problem = from_rows(data, counts, None, prior, structural_zeros)
    theta = problem.read_probabilities(probabilities)
    if impossible_row(problem.counts, theta > 0) is not None:
        return -math.inf
    return engine[CAT].logpost(problem.counts, problem.model, theta)


def check_stopping(tol: float, max_iter: int) -> None:
    require_count("max_iter", max_iter)
    if not (isinstance(tol, Real) and tol >= 0):
        raise InputError(f"tol must be a number that is not negative, not {tol!r}.")


def _estimate(
    problem: CatProblem, start: Floats, tol: float, max_iter: int, engine: Engine
) -> Estimate:
    mode = engine[CAT].em(problem.counts, problem.model, start, float(tol), int(max_iter))
    if not mode.converged:
        warn(
            f"The estimate had not converged after {max_iter:,} iterations. Raise max_iter or tol; "
            "a sparse table converges sooner with a prior above 1 or with fewer margins."
        )
    found = vars(mode) | {"probabilities": mode.probabilities[0]}
    return Estimate(
        **found, levels=problem.levels, margins=problem.margins, rows=problem.counts.total
    )
