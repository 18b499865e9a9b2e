"""The multivariate normal model, computed by R's norm package."""

from functools import partial
from typing import Any

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.collinearity import unexplained
from pyimpute._support.errors import InputError, warn
from pyimpute.norm import convergence
from pyimpute.norm.draws import (
    Mode,
    NormalDraws,
    NormProblem,
    Parameters,
    SingularError,
    plan_chains,
    residual_dfs,
    stack,
)
from pyimpute.norm.prior import NONINFORMATIVE, NormalInverseWishart
from pyimpute.sampling.job import ChainRun, Run
from rbridge import session
from rbridge.errors import RWarning

# norm numbers a row's pattern in one 32-bit integer.
_MOST_COLUMNS = 31
# Up to here, an EM step for every parameter costs less than the calls that it saves.
_MOST_COLUMNS_AT_ONCE = 8
# A residual variance below this share of the variance is rounding error.
_SINGULAR = 1e-12


def em(problem: NormProblem, start: Parameters | None, tol: float, max_iter: int) -> Mode:
    """`em.norm`, which is made to go on if it stops on its way to a singular covariance."""
    theta, iterations, criterion = stack(start, problem.y.shape[1]), 0, tol
    while True:
        fit = _call("norm_em", problem, theta=theta, tol=criterion, max_iter=max_iter - iterations)
        _require_regular(fit["previous"], fit["theta"])
        theta, iterations = fit["theta"], iterations + int(fit["iterations"][0])
        _require_regular(theta, fit["loglik"])
        before, after = (np.linalg.inv(each[1:]).diagonal() for each in (fit["previous"], theta))
        converged = bool(fit["converged"][0]) and convergence.settled(before, after, tol)
        if converged or iterations == max_iter:
            return Mode(theta[0], theta[1:], float(fit["loglik"][0]), iterations, converged)
        criterion /= 100


def rate(problem: NormProblem, mode: Parameters) -> float:
    """The rate of convergence of `em.norm`'s steps at its mode."""

    def steps(thetas: Floats) -> Floats:
        return np.moveaxis(_call("norm_em_steps", problem, thetas=thetas), -1, 0)

    p = problem.y.shape[1]
    return convergence.worst_rate(steps, stack(mode, p), at_once=p <= _MOST_COLUMNS_AT_ONCE)


def log_densities(problem: NormProblem, at: Parameters) -> tuple[float, float]:
    """`loglik.norm` with its constant, and what `logpost.norm` adds to it."""
    likelihood, kernel = _call("norm_log_densities", problem, theta=stack(at, len(at[0])))
    return float(likelihood), float(kernel)


def da(problem: NormProblem, start: Parameters | None, chain: ChainRun) -> Parameters:
    """Every step of `da.norm` or `mda.norm`."""
    if chain.monotone:
        if problem.prior is not NONINFORMATIVE:
            raise InputError("R's mda.norm takes no prior. Use da, or the Python engine.")
        warn(
            "R's mda.norm draws variances with too many degrees of freedom, so its posterior is "
            "too narrow. Use da, or the Python engine.",
            RWarning,
        )
    _require_proper(problem)
    theta = stack(start or _chain_start(problem), problem.y.shape[1])
    settings = {"steps": chain.steps, "monotone": chain.monotone}
    drawn = _call("norm_da", problem, theta=theta, seed=session.r_seed(chain.stream), **settings)
    thetas = np.moveaxis(drawn, -1, 0)
    finished = np.count_nonzero(~np.isnan(thetas[:, 0, 0]))
    _require_regular(thetas[finished - 1] if finished else theta, thetas[-1])
    return thetas[:, 0], thetas[:, 1:]


def impute(y: Floats, at: Parameters, stream: np.random.Generator) -> Floats:
    """`imp.norm`."""
    _require_narrow(y)
    theta = stack(at, y.shape[1])
    cells = session.call("norm_impute", y=y, theta=theta, seed=session.r_seed(stream))
    _require_regular(theta, cells)
    return cells


def draw_parameters(
    prior: NormalInverseWishart, columns: int, size: int, stream: np.random.Generator
) -> Parameters:
    """`ninvwish`."""
    listed, seed = _listed(prior, columns), session.r_seed(stream)
    drawn = session.call("norm_draw_parameters", prior=listed, size=size, seed=seed)
    thetas = np.moveaxis(drawn, -1, 0)
    return thetas[:, 0], thetas[:, 1:]


def imputations(problem: NormProblem, run: Run, steps: int | None) -> NormalDraws:
    """`em.norm`, then `da.norm` and `imp.norm` for each imputation, on monotone data too."""
    _require_proper(problem)
    y, mode = problem.y, _chain_start(problem)
    plan = plan_chains(rate(problem, mode), steps, np.isnan(y).sum(axis=0))
    streams = run.streams()
    chains = _call(
        "norm_imputations",
        problem,
        theta=stack(mode, y.shape[1]),
        steps=plan["steps"],
        seeds=session.r_seeds(streams),
        traced=np.array(plan["traced"], dtype=int) + 1,
    )
    clamped = 0
    for chain, stream in zip(chains, streams, strict=True):
        _require_regular(chain["theta"], chain["cells"])
        if problem.constraints is not None:
            redraw = partial(_redraw, y, chain["theta"], stream)
            clamped += problem.constraints.enforce(y, chain["cells"], redraw)
    thetas, cells = (np.array([chain[part] for chain in chains]) for part in ("theta", "cells"))
    traces = np.array([chain["trace"].T for chain in chains])
    traces[:, :, len(plan["traced"]) :] **= 0.5
    return NormalDraws(cells, thetas[:, 0], thetas[:, 1:], traces=traces, clamped=clamped, **plan)


def _call(function: str, problem: NormProblem, **arguments: Any) -> Any:
    _require_narrow(y := problem.y)
    return session.call(function, y=y, prior=_listed(problem.prior, y.shape[1]), **arguments)


def _listed(prior: NormalInverseWishart, columns: int) -> dict[str, Any]:
    mean, scale = prior.arrays(columns)
    return {"tau": float(prior.tau), "df": float(prior.df), "mean": mean, "scale": scale}


def _chain_start(problem: NormProblem) -> Parameters:
    mode = em(problem, None, convergence.START_TOL, convergence.START_MAX_ITER)
    return mode.mean, mode.cov


def _redraw(y: Floats, theta: Floats, stream: np.random.Generator, rows: Ints) -> Floats:
    return impute(y[rows], (theta[0], theta[1:]), stream)


def _require_narrow(y: Floats) -> None:
    if np.isnan(y[:, _MOST_COLUMNS:]).any():
        raise InputError(
            f"R's norm gives wrong results when there are gaps after column {_MOST_COLUMNS}, and "
            f"this model has {y.shape[1]} columns. Use the Python engine, or fewer columns."
        )


def _require_proper(problem: NormProblem) -> None:
    rows, p = np.count_nonzero(~np.isnan(problem.y).all(axis=1)), problem.y.shape[1]
    residual_dfs(np.full(p, float(rows)), problem.prior.df, np.arange(p))


def _require_regular(last_finite: Floats, result: Floats) -> None:
    """norm passes a singular covariance in silence, and then gives NaN."""
    shares = unexplained(last_finite[1:], _SINGULAR)
    if not (shares.all() and np.isfinite(result).all()):
        raise SingularError(int(shares.argmin()))
