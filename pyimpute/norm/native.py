"""The multivariate normal model on a standardised matrix; see `pyimpute.norm.draws`."""

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.limits import require_storage
from pyimpute._support.progress import Progress, track
from pyimpute._support.workers import run_each
from pyimpute.norm import convergence
from pyimpute.norm.arithmetic import posterior_draws
from pyimpute.norm.arithmetic.em import Posterior, invert
from pyimpute.norm.arithmetic.patterns import Patterns
from pyimpute.norm.draws import Mode, NormalDraws, NormProblem, Parameters, plan_chains, stack
from pyimpute.norm.kernels import parameters as normal_parameters
from pyimpute.norm.prior import NormalInverseWishart
from pyimpute.sampling.job import ChainRun, Run
from pyimpute.sampling.spreading import each_imputation

# Exact imputations are drawn together, in batches that take about this long.
_SECONDS_TOGETHER = 0.002


def em(problem: NormProblem, start: Parameters | None, tol: float, max_iter: int) -> Mode:
    """The posterior mode; under `prior.flat`, the maximum-likelihood estimate."""
    posterior = _posterior(problem)
    theta, iterations, converged = posterior.maximise(
        stack(start, problem.y.shape[1]), tol, max_iter
    )
    return Mode(theta[0], theta[1:], posterior.log_densities(theta)[0], iterations, converged)


def rate(problem: NormProblem, mode: Parameters) -> float:
    """Plain EM's rate of convergence at its mode."""
    return _rate(_posterior(problem), stack(mode, problem.y.shape[1]))


def log_densities(problem: NormProblem, at: Parameters) -> tuple[float, float]:
    """The log-likelihood with its constant, and the log-prior without."""
    return _posterior(problem).log_densities(stack(at, problem.y.shape[1]))


def da(problem: NormProblem, start: Parameters | None, chain: ChainRun) -> Parameters:
    """Every step of one chain, by default from the mode."""
    posterior = _posterior(problem)
    sampler = posterior_draws.Sampler(posterior, chain.monotone)
    theta = _chain_start(posterior) if start is None else stack(start, problem.y.shape[1])
    with track("Data augmentation", chain.steps) as progress:
        thetas = np.concatenate([*sampler.run(theta, chain.steps, chain.stream, progress)])
    return thetas[:, 0], thetas[:, 1:]


def impute(y: Floats, at: Parameters, stream: np.random.Generator) -> Floats:
    """One draw of the cells from given parameters."""
    patterns = Patterns(y)
    cells = np.empty(patterns.cell_count)
    patterns.impute(invert(stack(at, patterns.p), patterns.width)[1], stream, cells)
    return cells


def draw_parameters(
    prior: NormalInverseWishart, columns: int, size: int, stream: np.random.Generator
) -> Parameters:
    """Independent draws from a proper normal-inverse-Wishart."""
    dfs = prior.df + np.arange(1.0 - columns, 1)
    noise = posterior_draws.bartlett_noise(dfs, [stream] * size)
    return _moments(noise @ np.linalg.inv(np.linalg.cholesky(prior.cross_products(columns))))


def imputations(problem: NormProblem, run: Run, steps: int | None) -> NormalDraws:
    """One chain for each imputation, from the posterior mode; monotone data need none.

    By default `steps` follows EM's rate of convergence; if it is given, chains run even on monotone
    data. Raises SingularError.
    """
    require_storage(run.m * problem.y.shape[1] ** 2, "the drawn covariances", "Lower m.")
    patterns, prior = Patterns(problem.y, bounds=problem.constraints), problem.prior
    if steps is None and (order := posterior_draws.monotone_order(patterns)) is not None:
        return _exact_imputations(patterns, prior, order, run)
    return _chained_imputations(Posterior(patterns, patterns.condense(), prior), run, steps)


def _posterior(problem: NormProblem) -> Posterior:
    patterns = Patterns(problem.y)
    return Posterior(patterns, patterns.condense(), problem.prior)


def _rate(posterior: Posterior, mode: Floats) -> float:
    return convergence.worst_rate(
        lambda thetas: np.array([posterior.step(theta).theta for theta in thetas]), mode
    )


def _chain_start(posterior: Posterior) -> Floats:
    start = stack(None, posterior.patterns.p)
    return posterior.maximise(start, convergence.START_TOL, convergence.START_MAX_ITER).theta


def _moments(regressions: Floats) -> Parameters:
    count, p, _ = regressions.shape
    thetas = np.empty((count, p + 1, p))
    normal_parameters.moments_of_each(regressions, thetas)
    return thetas[:, 0], thetas[:, 1:]


def _exact_imputations(
    patterns: Patterns, prior: NormalInverseWishart, order: Ints, run: Run
) -> NormalDraws:
    streams = run.streams()
    regressions = posterior_draws.monotone_draws(patterns, prior, order, streams)
    unsorted = np.zeros((run.m, patterns.p, patterns.width))
    unsorted[:, :, np.concatenate([[0], order + 1])] = regressions
    precisions = unsorted.mT @ unsorted

    def impute_some(first: int) -> int:
        some = slice(first, first + together)
        clamped = patterns.impute_each(precisions[some], streams[some], cells[some])
        progress.advance(len(cells[some]))
        return clamped

    cells = np.empty((run.m, patterns.cell_count))
    together = max(int(_SECONDS_TOGETHER / patterns.seconds), 1)
    with track("Imputing", run.m, run.progress, last=True) as progress:
        firsts = range(0, run.m, together)
        clamped = run_each(impute_some, firsts, workers=run.workers, seconds_each=patterns.seconds)
    means, covs = _moments(regressions)
    back = order.argsort()
    covs = covs.take(back, axis=1).take(back, axis=2)
    return NormalDraws(cells, means.take(back, axis=1), covs, clamped=sum(clamped))


def _chained_imputations(posterior: Posterior, run: Run, steps: int | None) -> NormalDraws:
    patterns, sampler = posterior.patterns, posterior_draws.Sampler(posterior)
    mode = _chain_start(posterior)
    plan = plan_chains(_rate(posterior, mode), steps, patterns.row_counts @ patterns.missing)
    length, traced = plan["steps"], np.array(plan["traced"], dtype=np.int64)
    require_storage(run.m * length * 2 * len(traced), "the chains' traces", "Lower steps or m.")

    def impute_one(each: int, cells: Floats, progress: Progress) -> tuple[Floats, Floats, int]:
        stream, traces = run.stream(each), []
        for batch in sampler.run(mode, length, stream, progress):
            traces.append(np.hstack([batch[:, 0, traced], np.sqrt(batch[:, traced + 1, traced])]))
        theta = batch[-1].copy()
        precision = invert(theta, patterns.width)[1]
        return theta, np.concatenate(traces), patterns.impute(precision, stream, cells)

    cells, seconds = np.empty((run.m, patterns.cell_count)), patterns.seconds * length
    results = each_imputation(
        impute_one, cells, run, "Data augmentation", steps=length, seconds_each=seconds
    )
    thetas, traces, clamped = map(np.array, zip(*results, strict=True))
    return NormalDraws(
        cells, thetas[:, 0], thetas[:, 1:], traces=traces, clamped=int(clamped.sum()), **plan
    )
