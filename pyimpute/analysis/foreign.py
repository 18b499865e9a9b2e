"""The one door for fits that are not a `Fit`: polr's, statsmodels', lifelines' and the like."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import InputError
from pyimpute.analysis.fit import (
    LOG_HAZARD,
    LOG_MEAN,
    LOG_ODDS,
    LOG_PREVALENCE,
    LOG_RATE,
    Explained,
    Fit,
    Likelihood,
    cox_df,
    intercept_columns,
    linear_likelihood,
)
from pyimpute.analysis.foreign_survival import from_lifelines, is_lifelines
from pyimpute.analysis.prediction import Cumulative
from pyimpute.cumulative_link.result import PolrResult

_LOGITS = ("Logit", "logit", "MNLogit", "ConditionalLogit", "ConditionalMNLogit")
_COUNTS = ("Poisson", "NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson")
_FIXED_DISPERSION = ("Binomial", "Poisson", "NegativeBinomial")


def as_fit(fit: Any, like: Fit | None = None) -> Fit:
    """`like` is another imputation's fit, which saves finding the slopes again."""
    if isinstance(fit, Fit):
        return fit
    if isinstance(fit, PolrResult):
        return _from_polr(fit)
    if is_lifelines(fit):
        return from_lifelines(fit)
    if isinstance(fit, pd.DataFrame) or not hasattr(fit, "cov_params"):
        raise InputError(
            f"A {type(fit).__name__} is not a fitted model with params and cov_params(). Fit "
            "a model to each completed frame, or give numbers to pool_estimates."
        )
    names = _term_names(fit, covariance := fit.cov_params())
    df = getattr(fit, "df_resid_inference", getattr(fit, "df_resid", None))
    if (scale := _scale(fit)) == LOG_HAZARD:
        df = cox_df(fit.model.status, len(names))
    least_squares = hasattr(getattr(fit, "model", None), "wexog")
    same = like is not None and like.params.index.equals(names)
    return Fit(
        pd.Series(_coefficients(fit), names),
        np.asarray(covariance, dtype=float),
        np.inf if df is None else df,
        nobs=getattr(fit, "nobs", None),
        ancillary=like.ancillary if like and same else _ancillary_terms(fit, names),
        scale=scale,
        likelihood=partial(foreign_likelihood, fit),
        predict=getattr(fit, "predict", None),
        explained=partial(_explained, fit) if least_squares else None,
        source=fit,
    )


def _from_polr(fit: PolrResult) -> Fit:
    names, slopes = fit.sample.names, fit.sample.problem.slopes
    predictor = Cumulative(fit.sample.model, names[:slopes], fit.link, fit.levels.tolist())
    return Fit(
        fit.params,
        fit.covariance,
        fit.df_resid,
        nobs=fit.nobs,
        ancillary=names[slopes:],
        scale=LOG_ODDS if fit.link == "logistic" else None,
        notes=fit.notes,
        influence=partial(getattr, fit, "influence"),
        refit=fit.refit,
        survey=fit.survey,
        likelihood=partial(foreign_likelihood, fit),
        predict=fit.predict,
        predictor=predictor if fit.offset is None else None,
        source=fit,
    )


def _explained(fit: Any) -> Explained:
    return Explained(fit.rsquared, fit.rsquared_adj, 1 / (fit.nobs - 3))


def _coefficients(fit: Any) -> Floats:
    """A multinomial fit has a column of parameters for each outcome."""
    return np.asarray(fit.params, dtype=float).ravel(order="F")


def _term_names(fit: Any, covariance: Any) -> pd.Index:
    """statsmodels fits to plain arrays keep their names on the model."""
    labelled = isinstance(covariance, pd.DataFrame)
    if hasattr(fit, "cov_re_unscaled"):
        # A mixed model's `params` hold variance ratios, under the names of the variances.
        names = covariance.index if labelled else fit.model.data.param_names
        return pd.Index([*names[: fit.k_fe], *(f"{name} / scale" for name in names[fit.k_fe :])])
    if labelled:
        return covariance.index
    names = getattr(getattr(fit, "model", None), "exog_names", None) or ()
    if np.ndim(fit.params) == 2 and len(names) == len(fit.params):
        return pd.MultiIndex.from_product([range(1, np.shape(fit.params)[1] + 1), names])
    return pd.Index(names if len(names) == len(covariance) else range(len(covariance)))


def _ancillary_terms(fit: Any, names: pd.Index) -> list[Hashable] | None:
    """Intercepts under any name, thresholds, dispersions and the like; None if it is not known."""
    model = getattr(fit, "model", None)
    # A time series' lags and trends stand among its regressors, in no fixed place.
    if type(model).__module__.startswith("statsmodels.tsa"):
        return None
    if np.ndim(matrix := getattr(model, "exog", ())) != 2:
        return None if names.dtype.kind in "iu" else []
    if type(model).__name__ == "PHReg":
        return []
    is_slope = np.zeros(len(names), dtype=bool)
    columns = ~intercept_columns(np.asarray(matrix, dtype=float))
    for first in _equation_starts(fit, names):
        if first + len(columns) > len(names):
            return None
        is_slope[first : first + len(columns)] = columns
    return list(names[~is_slope])


def _scale(fit: Any) -> str | None:
    if _is_logistic(fit):
        return LOG_ODDS
    model = getattr(fit, "model", None)
    family = getattr(model, "family", model)
    name = type(family).__name__
    if name == "PHReg":
        return LOG_HAZARD
    logged = type(getattr(family, "link", None)).__name__ in ("Log", "log")
    if name in _COUNTS and (logged or family is model):
        return LOG_RATE
    return (LOG_PREVALENCE if name == "Binomial" else LOG_MEAN) if logged else None


def _is_logistic(fit: Any) -> bool:
    """By the link, distribution or class of a statsmodels model."""
    model: Any = getattr(fit, "model", None)
    if hasattr(model, "distr"):
        return getattr(model.distr, "name", None) == "logistic"
    # By exact name, since statsmodels derives the probit and other links from its logit.
    link = getattr(getattr(model, "family", None), "link", model)
    return type(link).__name__ in (*_LOGITS, "_MultinomialLogit")


def _equation_starts(fit: Any, names: pd.Index) -> list[int]:
    """Where each run of parameters that multiplies the model's matrix begins."""
    if np.ndim(fit.params) == 2:
        return list(range(0, len(names), len(fit.params)))
    if type(fit.model).__name__ == "HurdleCountModel":
        return [0, sum(str(name).startswith("zm_") for name in names)]
    # A zero-inflated model lists the inflation's parameters first.
    return [getattr(fit.model, "k_inflate", 0)]


def foreign_likelihood(fit: Any) -> Likelihood:
    """That of a polr or statsmodels fit, or an error that says why it has none to test with."""
    if getattr(fit, "cov_type", "nonrobust") != "nonrobust":
        raise InputError("A likelihood ratio is not valid with robust variances. Use d1.")
    if getattr(fit, "augmented", False):
        raise InputError("A penalised fit does not maximise the likelihood. Use d1.")
    if hasattr(fit, "q"):
        raise InputError("A quantile regression has no likelihood. Use d1.")
    coefficients, model = _coefficients(fit), getattr(fit, "model", fit)
    if hasattr(model, "wexog"):
        return linear_likelihood(model.wendog, model.wexog, coefficients)
    if hasattr(model, "family") and type(model.family).__name__ not in _FIXED_DISPERSION:
        return dispersed_likelihood(model, coefficients, fit.scale)
    loglike = getattr(fit, "loglike", None) or getattr(model, "loglike", None)
    if loglike is None or getattr(fit, "scale", 1) != 1:
        raise InputError(
            f"d3 cannot evaluate the likelihood of this {type(model).__name__} fit. Use d1."
        )
    return Likelihood(coefficients, loglike)


def dispersed_likelihood(model: Any, coefficients: Floats, near: float) -> Likelihood:
    """statsmodels reports Pearson's dispersion, which does not maximise the likelihood."""
    from scipy.optimize import minimize_scalar

    def point(step: float) -> Floats:
        return np.append(coefficients, near * np.exp(step))

    def at(point: Floats) -> float:
        return model.loglike(point[:-1], scale=point[-1])

    return Likelihood(point(minimize_scalar(lambda step: -at(point(step)), (-0.1, 0.1)).x), at)
