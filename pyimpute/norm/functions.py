"""The model's functions. Data, priors and parameters are all on the data's own scale."""

from functools import partial

import numpy as np
import pandas as pd

from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import (
    InputError,
    listed,
    require_count,
    require_positive,
    warn,
)
from pyimpute._support.limits import require_storage
from pyimpute._support.seeds import resolve_seed
from pyimpute.data.frames import Frame, kind_of
from pyimpute.data.overlap import pairs_never_together
from pyimpute.norm.draws import NormProblem
from pyimpute.norm.engine import NORM
from pyimpute.norm.prior import NONINFORMATIVE, RIDGE, NormalInverseWishart, Ridge, flat
from pyimpute.norm.results import Estimate, ParameterDraws
from pyimpute.norm.sample import Sample, read_sample
from pyimpute.norm.scale import Given, Prior, Scale, require_covariance
from pyimpute.sampling.job import ChainRun


def em(
    data: Frame,
    *,
    prior: Prior | None = None,
    tol: float = 1e-8,
    start: Given | None = None,
    max_iter: int = 10_000,
    engine: Engine = NATIVE,
) -> Estimate:
    """The maximum-likelihood mean and covariance or, with a prior, their posterior mode.

    Args:
        tol: Stop when a step moves no standardised mean or covariance by more than this.
        start: An earlier result or a pair (mean, cov); by default the observed means and variances.
        max_iter: Reaching it gives a ConvergenceWarning, and `converged` is then False.

    Returns:
        An `Estimate`, with `mean`, `cov`, `loglik`, `converged` and `iterations`.

    >>> data = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, 7], "y": [2, 1, 4, 3, 7, 5, None]})
    >>> print(round(pi.norm.em(data).mean["x"], 3))
    4.0
    """
    require_positive("tol", tol)
    require_count("max_iter", max_iter)
    sample = read_sample(data)
    problem = _problem(sample, prior, flat(len(sample.counts)))
    first = None if start is None else sample.scale.parameters(start, "start")
    with sample.naming_columns():
        mode = engine[NORM].em(problem, first, float(tol), int(max_iter))
    if not mode.converged:
        warn(
            f"EM had not converged after {mode.iterations:,} iterations. Raise max_iter or, if "
            f"some columns are seldom observed together, use {RIDGE}."
        )
    _warn_of_pairs(sample, prior)
    return Estimate(
        sample.scale.restore(mode.mean, mode.cov),
        sample.scale.names,
        mode.loglik - sample.log_jacobian,
        mode.converged,
        mode.iterations,
        partial(engine[NORM].rate, problem, (mode.mean, mode.cov)),
    )


def da(
    data: Frame,
    *,
    steps: int = 1_000,
    seed: int | None = None,
    prior: Prior | None = None,
    start: Given | None = None,
    engine: Engine = NATIVE,
) -> ParameterDraws:
    """Every step of one data augmentation chain for the mean and covariance.

    Args:
        prior: By default the noninformative prior, det(cov)^(-(p+1)/2).
        start: An earlier result or a pair (mean, cov); by default the posterior mode.

    Returns:
        `ParameterDraws`, whose `mean` and `cov` have the draws on their first axis.

    >>> data = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, 7], "y": [2, 1, 4, 3, 7, 5, None]})
    >>> pi.norm.da(data, steps=50, seed=1).cov.shape
    (50, 2, 2)
    """
    return _chain(data, ChainRun(steps, seed), prior, start, engine)


def mda(
    data: Frame,
    *,
    steps: int = 1_000,
    seed: int | None = None,
    prior: Prior | None = None,
    start: Given | None = None,
    engine: Engine = NATIVE,
) -> ParameterDraws:
    """As `da`, but imputing only enough to make the gaps monotone, which mixes faster.

    Put the columns with most gaps last. If the data are then monotone, the draws are independent.

    Returns:
        `ParameterDraws`, whose `mean` and `cov` have the draws on their first axis.

    >>> data = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, 7], "y": [2, 1, 4, 3, 7, 5, None]})
    >>> pi.norm.mda(data, steps=50, seed=1).mean.shape
    (50, 2)
    """
    return _chain(data, ChainRun(steps, seed, monotone=True), prior, start, engine)


def loglik(data: Frame, parameters: Given, *, engine: Engine = NATIVE) -> float:
    """The observed-data log-likelihood, with its constant, at a result or a pair (mean, cov).

    Returns:
        The log-likelihood, summed over the rows.

    >>> data = pd.DataFrame({"x": [-1.0, 1.0]})
    >>> round(pi.norm.loglik(data, ([0], [[1]])), 3)
    -2.838
    """
    return _log_density(read_sample(data), parameters, None, engine)


def logpost(
    data: Frame, parameters: Given, *, prior: Prior | None = None, engine: Engine = NATIVE
) -> float:
    """`loglik` plus the log of the prior's kernel; by default, of the noninformative prior.

    Returns:
        The log posterior density, up to a constant.

    >>> data = pd.DataFrame({"x": [-1.0, 1.0]})
    >>> round(pi.norm.logpost(data, ([0], [[1]])), 3)
    -2.838
    """
    belief = NONINFORMATIVE if prior is None else prior
    return _log_density(read_sample(data), parameters, belief, engine)


def impute(
    data: Frame, parameters: Given, *, seed: int | None = None, engine: Engine = NATIVE
) -> Frame:
    """The data with their gaps drawn once, given a result or a pair (mean, cov).

    The parameters are taken as known. For multiple imputation, use `pyimpute.impute`.

    Returns:
        A completed copy of the frame.

    >>> data = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, 7], "y": [2, 1, 4, 3, 7, 5, None]})
    >>> pi.norm.impute(data, pi.norm.em(data), seed=1).count().tolist()
    [7, 7]
    """
    stream = np.random.default_rng(resolve_seed(seed))
    sample = read_sample(data)
    at = sample.scale.parameters(parameters, "parameters")
    with sample.naming_columns():
        return kind_of(data).make(sample.completed(engine[NORM].impute(sample.y, at, stream)))


def draw_parameters(
    prior: NormalInverseWishart, *, size: int = 1, seed: int | None = None, engine: Engine = NATIVE
) -> ParameterDraws:
    """Independent draws from a proper normal-inverse-Wishart, such as dispersed starts.

    Returns:
        `ParameterDraws`, whose `mean` and `cov` have the draws on their first axis.

    >>> prior = pi.norm.NormalInverseWishart(tau=1, df=5, mean=[0, 0], scale=np.eye(2))
    >>> pi.norm.draw_parameters(prior, size=3, seed=1).mean.shape
    (3, 2)
    """
    require_count("size", size)
    seed = resolve_seed(seed)
    if not isinstance(prior, NormalInverseWishart):
        raise InputError(f"Only a NormalInverseWishart can be drawn from, not {prior!r}.")
    p = max((*np.shape(prior.mean), *np.shape(prior.scale), 1))
    if prior.tau <= 0 or prior.df <= p - 1:
        raise InputError(f"To draw for {p} columns, tau must be above 0 and df above {p - 1}.")
    require_storage(size * p * (p + 1), f"{size:,} draws", "Lower size.")
    labelled = [x for x in (prior.mean, prior.scale) if isinstance(x, pd.Series | pd.DataFrame)]
    names = labelled[0].index if labelled else pd.RangeIndex(p)
    mean, products = Scale(names, np.zeros(p), np.ones(p)).prior(prior).arrays(p)
    require_covariance(products, "The prior's scale", definite=True)
    scale = Scale(names, mean, np.sqrt(products.diagonal()))
    drawn = engine[NORM].draw_parameters(scale.prior(prior), p, size, np.random.default_rng(seed))
    return ParameterDraws(*scale.restore(*drawn), names, seed)


def _warn_of_pairs(sample: Sample, prior: Prior | None) -> None:
    # Two columns with more values between them than there are rows must meet.
    if prior is not None or sum(sorted(sample.counts.tolist())[:2]) > len(sample.y):
        return
    if pairs := pairs_never_together(sample.table):
        warn(
            f"Columns {listed(pairs[0])} are never observed together, so their covariance depends "
            f"on the start alone. Use {RIDGE} to settle it."
        )


def _problem(sample: Sample, prior: Prior | None, default: NormalInverseWishart) -> NormProblem:
    belief = default if prior is None else sample.scale.prior(prior)
    sample.require_information(belief, borrows_variances=isinstance(prior, Ridge))
    return NormProblem(sample.y, belief)


def _chain(
    data: Frame, chain: ChainRun, prior: Prior | None, start: Given | None, engine: Engine
) -> ParameterDraws:
    sample = read_sample(data)
    p, steps = len(sample.counts), chain.steps
    require_storage(2 * steps * p * (p + 1), f"{steps:,} draws", "Run fewer steps at a time.")
    problem = _problem(sample, prior, NONINFORMATIVE)
    _warn_of_pairs(sample, prior)
    first = None if start is None else sample.scale.parameters(start, "start")
    with sample.naming_columns():
        drawn = engine[NORM].da(problem, first, chain)
    return ParameterDraws(*sample.scale.restore(*drawn), sample.scale.names, chain.seed)


def _log_density(sample: Sample, parameters: Given, prior: Prior | None, engine: Engine) -> float:
    p, at = len(sample.counts), sample.scale.parameters(parameters, "parameters")
    belief = flat(p) if prior is None else sample.scale.prior(prior)
    with sample.naming_columns():
        likelihood, kernel = engine[NORM].log_densities(NormProblem(sample.y, belief), at)
    kernel -= (belief.df + p + 2) * np.log(sample.scale.spreads).sum()
    return float(likelihood - sample.log_jacobian + kernel)
