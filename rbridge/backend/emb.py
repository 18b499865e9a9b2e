"""Bootstrap and EM, computed by Amelia."""

from typing import Any

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import InputError, option
from pyimpute._support.progress import track
from pyimpute._support.workers import run_each
from pyimpute.emb.engine import EmbProblem
from pyimpute.norm.convergence import BOOTSTRAP_MAX_ITER, MOST_REDRAWS, warn_unfinished
from pyimpute.norm.draws import Constraints, NormalDraws, Parameters, SingularError
from pyimpute.sampling.job import Run
from rbridge import session

_SECONDS_PER_VALUE = 1e-6
# A second R process takes about a second to start.
_WORTH_PROCESSES_SECONDS = 3


def imputations(problem: EmbProblem, run: Run) -> NormalDraws:
    """One freshly seeded Amelia call for each imputation. Raises SingularError."""
    y, constraints = problem.y, problem.constraints
    shared = _arguments(problem) | {
        "bootstrap": problem.bootstrap,
        "attempts": MOST_REDRAWS if problem.bootstrap else 1,
        "bounds": constraints and _bound_matrix(constraints),
        "max_resample": constraints.max_redraws if constraints else 0,
    }

    def impute_one(each: int) -> dict[str, Any]:
        fit = session.call("emb_imputation", seed=session.r_seed(run.stream(each)), **shared)
        if "cells" not in fit:
            raise _singular(fit["cov"])
        return fit

    long = run.m * y.size * _SECONDS_PER_VALUE > _WORTH_PROCESSES_SECONDS
    workers = run.workers if long or run.workers else 1
    with track("Bootstrap and EM", run.m, run.progress) as progress:
        fits = run_each(impute_one, range(run.m), workers=workers, progress=progress)
    found = {part: np.array([fit[part] for fit in fits]) for part in fits[0]}
    if not (converged := bool(found["converged"].all())):
        warn_unfinished("in Amelia")
    return NormalDraws(
        found["cells"],
        found["mean"],
        found["cov"],
        steps=int(found["steps"].max()),
        redraws=int(found["redraws"].sum()),
        clamped=_count_clamped(y, found["cells"], constraints) if constraints else 0,
        converged=converged,
    )


def em_path(problem: EmbProblem, start: Parameters) -> Parameters:
    """Plain EM's means (iterations + 1, p) and covariances (iterations + 1, p, p), start first."""
    first = {"mean": start[0], "cov": start[1]}
    found = session.call("emb_path", start=first, **_arguments(problem))
    if "path" not in found:
        raise _singular(found["cov"])
    if not found["converged"][0]:
        warn_unfinished("in Amelia")
    means, covs = (np.array([step[part] for step in found["path"]]) for part in ("mean", "cov"))
    return means, covs


def _arguments(problem: EmbProblem) -> dict[str, Any]:
    """What both calls take, if Amelia can."""
    y, ridge, tol, priors = problem[:4]
    if y.shape[1] < 2:
        raise InputError("Amelia needs at least two columns to model. Use the Python engine.")
    if ridge != int(ridge):
        raise InputError(
            f"Amelia would silently cut {option('ridge', ridge)} to {int(ridge)}. Give a whole "
            "number, or use the Python engine."
        )
    matrix = priors and np.c_[priors.rows + 1, priors.columns + 1, priors.means, priors.sds]
    return {"y": y, "ridge": ridge, "tol": tol, "max_iter": BOOTSTRAP_MAX_ITER, "priors": matrix}


def _bound_matrix(constraints: Constraints) -> Floats:
    columns = np.arange(len(constraints.lower)) + 1
    return np.column_stack([columns, constraints.lower, constraints.upper])


def _count_clamped(y: Floats, cells: Floats, constraints: Constraints) -> int:
    columns = np.isnan(y.T).nonzero()[0]
    nearest = np.minimum(cells - constraints.lower[columns], constraints.upper[columns] - cells)
    return int((nearest < 1e-12).sum())


def _singular(cov: Floats) -> SingularError:
    """Blame the last column that takes part in the direction with least variance."""
    loadings = np.abs(np.linalg.eigh(np.nan_to_num(cov))[1][:, 0])
    return SingularError(np.flatnonzero(loadings > loadings.max() / 2)[-1])
