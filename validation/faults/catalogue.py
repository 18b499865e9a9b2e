"""The planted faults. Each is as small as the real mistake would be.

If one is missed, add a case that catches it; do not enlarge the fault.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.engine import NATIVE
from pyimpute.cat.engine import CAT
from pyimpute.cat.model import CellModel, Counts
from pyimpute.cumulative_link.problem import PolrProblem
from pyimpute.emb.engine import EmbProblem
from pyimpute.norm.convergence import START_MAX_ITER, START_TOL
from pyimpute.norm.draws import NormalDraws, NormProblem
from pyimpute.norm.engine import NORM
from pyimpute.sampling.job import Run
from validation.faults import conditionals, formulas
from validation.faults.analyses import ANALYSIS_FAULTS
from validation.faults.mice import MICE_FAULTS
from validation.faults.mix import MIX_FAULTS
from validation.faults.planting import Fault, Real

_NOISE, _STAGE = 0.9, 50


def _redrawn(y: Floats, draws: NormalDraws, *given: Iterable[Any]) -> NormalDraws:
    """With the cells drawn again; `given` are each imputation's mean, covariance and stream."""
    each = zip(*given, strict=False)
    cells = [NATIVE[NORM].impute(y, (mean, cov), stream) for mean, cov, stream in each]
    return replace(draws, cells=np.array(cells))


def _normal_from_the_mode(real: Real, problem: NormProblem, run: Run, *rest: Any) -> Any:
    mode = NATIVE[NORM].em(problem, None, START_TOL, START_MAX_ITER)
    draws = real(problem, run, *rest)
    return _redrawn(problem.y, draws, repeat(mode.mean), repeat(mode.cov), run.streams(_STAGE))


def _small_noise(real: Real, problem: NormProblem | EmbProblem, run: Run, *rest: Any) -> Any:
    """Scaling a covariance leaves its regressions, and so the conditional means, as they were."""
    draws = real(problem, run, *rest)
    return _redrawn(problem.y, draws, draws.means, _NOISE**2 * draws.covs, run.streams(_STAGE))


def _same_noise(real: Real, problem: NormProblem, run: Run, *rest: Any) -> Any:
    draws, streams = real(problem, run, *rest), (run.stream(0, _STAGE) for _ in range(run.m))
    return _redrawn(problem.y, draws, draws.means, draws.covs, streams)


def _no_bootstrap(real: Real, problem: EmbProblem, run: Run) -> Any:
    return real(problem._replace(bootstrap=False), run)


def _extra_df(real: Real, problem: NormProblem, *rest: Any) -> Any:
    return real(problem._replace(prior=replace(problem.prior, df=problem.prior.df + 1)), *rest)


def _complete_rows(real: Real, problem: NormProblem, *rest: Any) -> Any:
    complete = np.asfortranarray(problem.y[~np.isnan(problem.y).any(axis=1)])
    return real(problem._replace(y=complete), *rest)


def _loose_em(real: Real, problem: NormProblem, start: Any, _: float, max_iter: int) -> Any:
    return real(problem, start, 1e-4, max_iter)


def _unbiased_divisor(real: Real, problem: NormProblem, *rest: Any) -> Any:
    mode, rows = real(problem, *rest), len(problem.y)
    return replace(mode, cov=mode.cov * rows / (rows - 1))


def _larger_prior(real: Real, counts: Counts, model: CellModel, *rest: Any) -> Any:
    return real(counts, replace(model, prior=model.prior + 0.5), *rest)


def _transposed(real: Real, *arguments: Any) -> Any:
    """Each table is written with its first axis fastest, as in R, and read with its last."""
    tables = real(*arguments)
    return np.array([table.T for table in tables]).reshape(tables.shape)


def _table_from_the_mode(
    real: Real, counts: Counts, model: CellModel, mode: Floats, steps: int, _: Any, run: Run
) -> Any:
    cells = [NATIVE[CAT].impute(counts, mode, stream) for stream in run.streams()]
    return np.array(cells), np.zeros((run.m, steps, mode.ndim - 1))


def _flipped_slopes(real: Real, problem: PolrProblem) -> Any:
    """Fits threshold + x'slopes, the other convention."""
    return real(replace(problem, x=-problem.x))


def _swapped_links(real: Real, problem: PolrProblem) -> Any:
    other: dict[str, Any] = {"loglog": "cloglog", "cloglog": "loglog"}
    return real(replace(problem, link=other.get(problem.link, problem.link)))


def _log_gap_errors(real: Real, problem: PolrProblem) -> Any:
    """What inverting MASS's Hessian gives: later thresholds are the logs of their gaps."""
    estimate = real(problem)
    change = np.eye(len(estimate.params))
    for at in range(problem.slopes + 1, len(change)):
        change[at, at - 1 : at + 1] = [-1, 1] / np.diff(estimate.params)[at - 1]
    return replace(estimate, covariance=change @ estimate.covariance @ change.T)


def _same_uniforms(real: Real, shares: Floats, count: int, streams: Sequence[Any]) -> Any:
    return real(shares, count, [copy.deepcopy(streams[0]) for _ in streams])


def _strict_tail(real: Real, sizes: Any, events: int, pearson: bool, level: float) -> Any:
    return real(sizes, events, pearson, level * (1 + 1e-6))


def _no_finite_m_term(real: Real, estimates: Floats, *rest: Any) -> Any:
    """Shrinking the deviations so cancels the factor 1 + 1/m exactly."""
    m, mean = len(estimates), estimates.mean(axis=0)
    return real(mean + (estimates - mean) * np.sqrt(m / (m + 1)), *rest)


def _large_sample_df(
    real: Real, estimates: Floats, variances: Floats, df: Any, level: float
) -> Any:
    return real(estimates, variances, df + np.inf, level)


_NORM, _EMB = ("impute norm: 40 rows",), ("impute emb: 40 rows",)
_SMALL_DA, _CAT_DA = ("norm.da: 9 rows", "norm.da: 12 rows"), ("cat da: 30 rows",)
_EM, _POOL = ("norm.em: TYRBS", "norm.em: 2,000 rows, MAR"), ("pool: m =",)
_POLR = ("polr: TYRBS, logistic", "polr: two levels, cloglog")

FAULTS = [
    Fault("norm: no parameter draw", {"norm.imputations": _normal_from_the_mode}, _NORM),
    Fault("norm: noise scaled by 0.9", {"norm.imputations": _small_noise}, ("impute norm: weak",)),
    Fault("norm: every imputation reuses its noise", {"norm.imputations": _same_noise}, _NORM),
    Fault("norm: Wishart df too large by 1", {"norm.da": _extra_df}, _SMALL_DA),
    Fault("norm: incomplete rows dropped", {"norm.da": _complete_rows}, samplers=("norm.da",)),
    Fault("norm: EM stops at 1e-4, whatever is asked", {"norm.em": _loose_em}, _EM),
    Fault("norm: EM divides by n - 1", {"norm.em": _unbiased_divisor}, _EM),
    Fault("emb: no bootstrap", {"emb.imputations": _no_bootstrap}, _EMB),
    Fault("emb: noise scaled by 0.9", {"emb.imputations": _small_noise}, ("impute emb: weak",)),
    Fault("cat: prior too large by 0.5", {"cat.da": _larger_prior}, _CAT_DA, ("cat.da",)),
    Fault("cat: cells transposed", {"cat.da": _transposed}, _CAT_DA),
    Fault(
        "cat: no parameter draw",
        {"cat.sample_chains": _table_from_the_mode},
        ("cat imputation: 60% missing",),
    ),
    Fault("polr: slopes' sign flipped", {"polr.fit": _flipped_slopes}, _POLR),
    Fault("polr: loglog and cloglog swapped", {"polr.fit": _swapped_links}, _POLR),
    Fault("polr: standard errors on the log-gap scale", {"polr.fit": _log_gap_errors}, _POLR),
    Fault(
        "method_a: every imputation reuses its uniforms",
        {"polr.draw_levels": _same_uniforms},
        ("method_a: Q39",),
    ),
    Fault(
        "maxsel: p-value omits the observed table",
        {"maxsel.log_p_value": _strict_tail},
        ("maxsel: 30 rows", "maxsel: the exact p-value"),
    ),
    Fault("pooling: no factor 1 + 1/m", {"pooling.combine": _no_finite_m_term}, _POOL),
    Fault("pooling: no small-sample df", {"pooling.combine": _large_sample_df}, _POOL),
    *ANALYSIS_FAULTS,
    *MIX_FAULTS,
    *MICE_FAULTS,
    *conditionals.FAULTS,
    *formulas.FAULTS,
]
