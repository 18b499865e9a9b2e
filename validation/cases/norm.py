"""The multivariate normal model against R's norm, and against mathematics where norm is wrong."""

import warnings
from functools import partial
from types import ModuleType

import numpy as np
import pandas as pd

import pyimpute
from pyimpute.norm import Estimate, NormalInverseWishart, ParameterDraws, Ridge
from pyimpute.norm.scale import Prior
from rbridge import session
from rbridge.errors import RWarning
from validation.agreement.case import (
    Case,
    Data,
    Margin,
    Margins,
    Values,
    is_native,
    mean_of,
    measure,
    quick,
    variance_of,
)
from validation.r_data import r_data
from validation.synthetic import Mechanism, normal_data, with_gaps

_TIGHT = 1e-13
# Means are judged in SDs, and covariances in products of SDs.
ESTIMATES = {"mean": Margin(units=1e-8), "cov": Margin(units=1e-8), "loglik": Margin(1e-8)}
_POSTERIOR = {"posterior means": Margin(units=0.1), "posterior variances": Margin(units=0.15)}
# With so few rows, half a degree of freedom moves a log variance by over 0.1 posterior SD.
_SMALL_POSTERIOR = _POSTERIOR | {"posterior means": Margin(units=0.06)}

_INFORMATIVE = NormalInverseWishart(
    tau=2.5, df=4, mean=[1.5, -1, 4], scale=[[3, 2, -1], [2, 12, 4], [-1, 4, 30]]
)


def _simulated(
    rows: int, columns: int, share: float, mechanism: Mechanism, *, monotone: bool = False
) -> Data:
    return lambda: with_gaps(normal_data(rows, columns), share, mechanism, monotone=monotone)


_tyrbs = pyimpute.datasets.tyrbs
_mdata = partial(r_data, "mdata")
_tiny = _simulated(9, 3, 0.25, "mcar")
_small = _simulated(30, 3, 0.25, "mcar")
_large = _simulated(2_000, 4, 0.2, "mar")
_monotone = _simulated(60, 4, 0.15, "mar", monotone=True)


def estimates(fit: Estimate) -> dict[str, object]:
    return {
        "mean": measure(fit.mean, unit=fit.sd),
        "cov": measure(fit.cov, unit=np.outer(fit.sd, fit.sd)),
        "loglik": fit.loglik,
    }


def _em(name: str, data: Data, prior: Prior | None = None) -> Case:
    def compute(pi: ModuleType, seed: int) -> Values:
        frame = data()
        fit = pi.norm.em(frame, prior=prior, tol=_TIGHT)
        logpost = pi.norm.logpost(frame, fit, prior=prior)
        return estimates(fit) | {"logpost": logpost, "rate": fit.rate}

    margins = ESTIMATES | {"logpost": Margin(1e-8), "rate": Margin(1e-3)}
    return Case(f"norm.em: {name}", "norm", compute, margins)


def _given_parameters(pi: ModuleType, seed: int) -> Values:
    """makeparam.norm's example: change a correlation, and start EM from there."""
    frame = _mdata()
    fit = pi.norm.em(frame, tol=_TIGHT)
    cov = fit.cov.to_numpy(copy=True)
    cov[0, 1] = cov[1, 0] = 0.5 * np.sqrt(cov[0, 0] * cov[1, 1])
    start = fit.mean * 1.1, cov
    return estimates(pi.norm.em(frame, start=start, tol=_TIGHT)) | {
        "loglik at the start": pi.norm.loglik(frame, start),
        "logpost at the start": pi.norm.logpost(frame, start, prior=Ridge(0.5)),
    }


def _dispersed_start(pi: ModuleType, seed: int) -> Values:
    """ninvwish's example, with enough degrees of freedom for the distribution to exist."""
    frame = _mdata()
    spread = NormalInverseWishart(tau=1, df=5.5, mean=frame.mean(), scale=0.5 * frame.var())
    start = pi.norm.draw_parameters(spread, seed=seed)
    return estimates(pi.norm.em(frame, start=start, tol=_TIGHT))


def _posterior(draws: ParameterDraws) -> Values:
    """Means, log SDs and Fisher's z of the correlations, whose tails are light."""
    sds = np.sqrt(draws.cov.diagonal(axis1=1, axis2=2))
    first, second = np.triu_indices(sds.shape[1], 1)
    correlations = draws.cov[:, first, second] / (sds[:, first] * sds[:, second])
    quantities = np.hstack([draws.mean, np.log(sds), np.arctanh(correlations)])
    return {"posterior means": mean_of(quantities), "posterior variances": variance_of(quantities)}


def da(
    name: str, data: Data, steps: int, prior: Prior | None = None, margins: Margins = _POSTERIOR
) -> Case:
    def compute(pi: ModuleType, seed: int) -> Values:
        return _posterior(pi.norm.da(data(), steps=steps, seed=seed, prior=prior))

    return Case(f"norm.da: {name}", "norm", compute, margins)


def _mda_against_da(pi: ModuleType, seed: int) -> Values:
    sampler = pi.norm.mda if is_native(pi) else pi.norm.da
    return _posterior(sampler(_simulated(40, 4, 0.25, "mar")(), steps=36_000, seed=seed))


def _draw_parameters(pi: ModuleType, seed: int) -> Values:
    prior = NormalInverseWishart(2.5, 12, _INFORMATIVE.mean, _INFORMATIVE.scale)
    return _posterior(pi.norm.draw_parameters(prior, size=15_000, seed=seed))


def _impute(pi: ModuleType, seed: int) -> Values:
    """Copies of four rows, so that each copy's cells are a draw from the same distribution."""
    gap, copies = np.nan, 25_000
    rows = np.array([[3, gap, gap], [gap, -4, 9], [gap, 6, gap], [gap, gap, gap]])
    frame = pd.DataFrame(np.tile(rows, (copies, 1)))
    completed = pi.norm.impute(frame, (_INFORMATIVE.mean, _INFORMATIVE.scale), seed=seed)
    cells = completed.to_numpy().reshape(copies, *rows.shape)[:, np.isnan(rows)]
    scores = (cells - cells.mean(axis=0)) / cells.std(axis=0)
    return {
        "means": mean_of(cells),
        "variances": variance_of(cells),
        "correlations": mean_of(scores[:, :-1] * scores[:, 1:]),
    }


def _mda_chi_squares(pi: ModuleType, seed: int) -> Values:
    frame = normal_data(30, 5)
    with warnings.catch_warnings(action="ignore", category=RWarning):
        draws = pi.norm.mda(frame, steps=5_000, seed=seed)
    squares = (len(frame) - 1) * frame.var().to_numpy()
    return {"degrees of freedom": mean_of(squares / draws.cov.diagonal(axis1=1, axis2=2))}


def _wide() -> pd.DataFrame:
    """36 columns, of which the last two have monotone gaps."""
    frame = normal_data(200, 36)
    rank = frame["x34"].rank(pct=True)
    return frame.assign(x35=frame["x35"].mask(rank > 0.85), x36=frame["x36"].mask(rank > 0.7))


def _wide_mean(pi: ModuleType, seed: int) -> Values:
    if is_native(pi):
        return {"mean": pi.norm.em(_wide(), tol=_TIGHT).mean}
    # The bridge refuses such data, so norm is called behind its guard.
    with warnings.catch_warnings(action="ignore", category=RWarning):
        return {"mean": session.call("norm_unguarded_mean", y=_wide().to_numpy())}


def _wide_truth() -> Values:
    """The likelihood factors into each column's regression on those before it."""
    values, means = np.column_stack([np.ones(200), _wide()]), [1.0]
    for column in range(1, values.shape[1]):
        seen = values[~np.isnan(values[:, column])]
        means.append(means @ np.linalg.lstsq(seen[:, :column], seen[:, column])[0])
    return {"mean": means[1:]}


CASES = [
    quick(_em("TYRBS", _tyrbs)),
    _em("mdata", _mdata),
    quick(_em("mdata, ridge prior of 0.5", _mdata, Ridge(0.5))),
    _em("30 rows, MCAR", _small),
    quick(_em("9 rows, informative prior", _tiny, _INFORMATIVE)),
    _em("2,000 rows, MAR", _large),
    _em("60 rows, monotone MAR", _monotone),
    _em("2,000 rows, monotone MCAR", _simulated(2_000, 6, 0.1, "mcar", monotone=True)),
    _em("600 rows by 31 columns, MAR", _simulated(600, 31, 0.05, "mar")),
    _em("400 rows, 60% missing", _simulated(400, 6, 0.6, "mcar")),
    Case(
        "norm.em: mdata, from given parameters",
        "norm",
        _given_parameters,
        ESTIMATES | {"loglik at the start": Margin(1e-8), "logpost at the start": Margin(1e-8)},
    ),
    Case("norm.em: mdata, from a dispersed start", "norm", _dispersed_start, ESTIMATES),
    quick(da("TYRBS", _tyrbs, 14_000)),
    da("mdata", _mdata, 45_000),
    da("30 rows, MCAR, ridge prior", _small, 22_000, Ridge(3)),
    quick(da("9 rows, informative prior", _tiny, 45_000, _INFORMATIVE, _SMALL_POSTERIOR)),
    da("12 rows, MAR", _simulated(12, 2, 0.2, "mar"), 55_000, None, _SMALL_POSTERIOR),
    da("2,000 rows, MAR", _large, 22_000),
    da("60 rows, monotone MAR", _monotone, 40_000),
    Case("norm.mda: 40 rows, MAR, against da.norm", "norm", _mda_against_da, _POSTERIOR),
    Case("norm.draw_parameters", "norm", _draw_parameters, _POSTERIOR),
    Case(
        "norm.impute: from given parameters",
        "norm",
        _impute,
        {
            "means": Margin(units=0.06),
            "variances": Margin(units=0.1),
            "correlations": Margin(0.06),
        },
        quick=True,
    ),
    Case(
        "norm.mda: variances have n - p degrees of freedom",
        "norm",
        _mda_chi_squares,
        {"degrees of freedom": Margin(0.7)},
        truth=lambda: {"degrees of freedom": np.full(5, 30.0 - 5)},
    ),
    Case(
        "norm.em: gaps after column 31",
        "norm",
        _wide_mean,
        {"mean": Margin(1e-8)},
        truth=_wide_truth,
    ),
]
