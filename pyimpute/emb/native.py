"""Bootstrap and EM (Honaker and King 2010) on a standardised matrix."""

import numpy as np

from pyimpute._support.arrays import Bools, Floats
from pyimpute._support.limits import require_storage
from pyimpute._support.progress import Progress
from pyimpute._support.workers import usable_cores
from pyimpute.emb.engine import EmbProblem
from pyimpute.norm.arithmetic.em import Fit, Posterior, invert
from pyimpute.norm.arithmetic.patterns import Patterns
from pyimpute.norm.convergence import BOOTSTRAP_MAX_ITER, MOST_REDRAWS, warn_unfinished
from pyimpute.norm.draws import NormalDraws, Parameters, SingularError, stack
from pyimpute.norm.prior import Ridge, flat
from pyimpute.sampling.job import Run
from pyimpute.sampling.spreading import each_imputation

_TYPICAL_ITERATIONS = 5
_RESAMPLE_BYTES = 200 * 2**20


def imputations(problem: EmbProblem, run: Run) -> NormalDraws:
    """Draw each imputation from the estimate on its own resample. Raises SingularError."""
    y, ridge, tol, cell_priors, constraints, bootstrap = problem
    require_storage(run.m * y.shape[1] ** 2, "the estimated covariances", "Lower m.")
    patterns = Patterns(y, cell_priors, constraints)
    whole = _fit(_posterior(patterns, ridge), stack(None, patterns.p), tol)
    informative = patterns.unit_weights() > 0

    def fit_resample(stream: np.random.Generator) -> tuple[Fit, int]:
        """The estimate on the first resample that can be fitted, and how many could not."""
        failures: list[int] = []
        for _ in range(MOST_REDRAWS):
            posterior = _posterior(patterns, ridge, _resample(informative, stream))
            try:
                _require_spread(posterior, ridge)
                return _fit(posterior, whole.theta, tol), len(failures)
            except SingularError as error:
                failures.append(error.position)
        column = int(np.bincount(failures).argmax())
        raise SingularError(
            column,
            f"{MOST_REDRAWS} bootstrap samples in a row could not be fitted, most often because "
            f"of the column at position {column}. Use a ridge prior, or drop that column.",
        )

    def impute_one(each: int, cells: Floats, progress: Progress) -> tuple[Fit, int, int]:
        stream = run.stream(each)
        fit, redraws = fit_resample(stream) if bootstrap else (whole, 0)
        clamped = patterns.impute(invert(fit.theta, patterns.width)[1], stream, cells)
        progress.advance()
        return fit, redraws, clamped

    cells = np.empty((run.m, patterns.cell_count))
    results = each_imputation(
        impute_one,
        cells,
        run,
        "Bootstrap and EM",
        workers=_affordable_workers(patterns),
        seconds_each=patterns.seconds * _TYPICAL_ITERATIONS,
    )
    estimates, redraws, clamped = zip(*results, strict=True)
    fits = [Fit(*each) for each in estimates]
    if unfinished := sum(not fit.converged for fit in fits):
        warn_unfinished(f"for {unfinished} of {run.m} imputations")
    thetas = np.array([fit.theta for fit in fits])
    return NormalDraws(
        cells,
        thetas[:, 0],
        thetas[:, 1:],
        steps=max(fit.iterations for fit in fits),
        redraws=sum(redraws),
        clamped=sum(clamped),
        converged=not unfinished,
    )


def em_path(problem: EmbProblem, start: Parameters) -> Parameters:
    """Plain EM's means (iterations + 1, p) and covariances (iterations + 1, p, p), start first."""
    posterior = _posterior(Patterns(problem.y, problem.cell_priors), problem.ridge)
    path = [stack(start, problem.y.shape[1])]
    for _ in range(BOOTSTRAP_MAX_ITER):
        require_storage(2 * len(path) * path[0].size, "EM's path", "Loosen the tolerance.")
        path.append(posterior.step(path[-1]).theta)
        if np.abs(path[-1] - path[-2]).max() <= problem.tol:
            break
    else:
        warn_unfinished("from this start")
    thetas = np.array(path)
    return thetas[:, 0], thetas[:, 1:]


def _affordable_workers(patterns: Patterns) -> int | None:
    """Each thread holds a condensed resample, so very large tables get fewer than every core."""
    rows = np.minimum(patterns.row_counts, patterns.p + 1 - patterns.sizes).sum()
    most = max(1, _RESAMPLE_BYTES // int(8 * rows * patterns.width))
    return most if most < usable_cores() else None


def _posterior(patterns: Patterns, ridge: float, weights: Floats | None = None) -> Posterior:
    prior = Ridge(ridge).standardised() if ridge else flat(patterns.p)
    return Posterior(patterns, patterns.condense(weights), prior)


def _fit(posterior: Posterior, start: Floats, tol: float) -> Fit:
    fit = posterior.maximise(start, tol, BOOTSTRAP_MAX_ITER)
    invert(fit.theta, posterior.patterns.width)
    return fit


def _resample(informative: Bools, stream: np.random.Generator) -> Floats:
    """How often each row is drawn; blank rows take no part."""
    size, weights = np.count_nonzero(informative), np.zeros(len(informative))
    weights[informative] = np.bincount(stream.integers(size, size=size), minlength=size)
    return weights


def _require_spread(posterior: Posterior, ridge: float) -> None:
    """A resample must observe each column that the data do, and without a ridge see it vary."""
    counts = np.einsum("g,gj->j", posterior.data.counts, ~posterior.patterns.missing)
    sums, squares = posterior.observed[0, 1:], posterior.observed.diagonal()[1:]
    failed = counts == 0 if ridge else sums**2 >= (1 - 1e-12) * counts * squares
    failed &= ~posterior.patterns.missing.all(axis=0)
    if failed.any():
        raise SingularError(int(failed.argmax()))
