"""How a pooled model divides the response's variance: R-squared and the intraclass correlation."""

import re
from collections.abc import Iterable
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import InputError, option
from pyimpute.analysis.fit import Fit
from pyimpute.analysis.foreign import as_fit
from pyimpute.analysis.models.mixed import RESIDUAL
from pyimpute.analysis.pooling.estimates import Estimates
from pyimpute.analysis.pooling.pooled import Pooled, combine, within_unit

_KEPT = ["estimate", "std_error", "df", "ci_low", "ci_high", "riv", "fmi"]


def r_squared(
    fits: Pooled | Iterable[Any],
    *,
    adjusted: bool = False,
    level: float = 0.95,
    engine: Engine = NATIVE,
) -> Pooled:
    """A linear model's R-squared, pooled through Fisher's z of its root (Harel 2009), as in mice.

    Args:
        fits: A result of `analyze`, or a statsmodels least-squares fit for each imputation.
        adjusted: Allow for the number of terms.
        level: The confidence level.

    Returns:
        A `Pooled` of one row. Under a design, R-squared is weighted and its interval design-based.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> table = pi.r_squared(pi.analyze(imps, "Q39 ~ Q30", "linear")).table
    >>> bool(0 < table["ci_low"].iloc[0] < table["estimate"].iloc[0] < 1)
    True
    """
    each = [as_fit(fit) for fit in (fits.fits if isinstance(fits, Pooled) else fits)]
    if not each or any(fit.explained is None for fit in each):
        raise InputError(
            f"R-squared needs a linear model's fits, from analyze with no {option('by')} or from "
            "statsmodels."
        )
    values, variances = np.array([_fisher_z(fit, adjusted) for fit in each]).T[:, :, None]
    name = "adjusted R-squared" if adjusted else "R-squared"
    df = min(fit.df_resid if fit.survey else np.inf for fit in each)
    estimates = Estimates(pd.Index([name]), values, variances, None, df, scale=None)
    pooled = combine(estimates, level, engine)
    table = pooled.table[_KEPT].copy()
    if np.isinf(df):
        # Harel's interval, which mice gives, is normal.
        reach = NormalDist().inv_cdf((1 + level) / 2) * table["std_error"]
        table["ci_low"], table["ci_high"] = table["estimate"] - reach, table["estimate"] + reach
    roots = np.tanh(table[["estimate", "ci_low", "ci_high"]].clip(lower=0))
    table["std_error"] *= 2 * roots["estimate"] * (1 - roots["estimate"] ** 2)
    table[roots.columns] = roots**2
    return replace(pooled, table=table, title=name[0].upper() + name[1:])


def icc(fit: Pooled, *, level: float = 0.95, engine: Engine = NATIVE) -> Pooled:
    """The share of a mixed model's variance that lies between groups: the intraclass correlation.

    Args:
        fit: A result of `analyze` for a formula with random intercepts, such as "y ~ (1 | g)".
        level: The confidence level.

    Returns:
        A `Pooled` with a row for each grouping. The interval is found on the logit scale.

    >>> rng = np.random.default_rng(1)
    >>> school = np.arange(400) // 10
    >>> y = rng.normal(size=40)[school] + rng.normal(size=400)
    >>> fit = pi.analyze(pd.DataFrame({"y": y, "school": school}), "y ~ (1 | school)")
    >>> pi.icc(fit).table["estimate"].round(1).to_dict()
    {'school': 0.5}
    """
    names = list(fit.table.index) if isinstance(fit, Pooled) else []
    if RESIDUAL not in names:
        raise InputError(
            "The intraclass correlation needs a mixed model's variances. Give the result of "
            f"analyze for y ~ x + (1 | group), with no {option('by')}."
        )
    parts = fit.estimates.ancillary or ()
    found = [re.fullmatch(r"(?s)(?:var|cov)\((.*) \| (.*)\)", str(name)) for name in parts]
    groups = {match[2]: names.index(match[0]) for match in found if match}
    if any(match[1] != "Intercept" for match in found if match):
        raise InputError(
            "With random slopes, the correlation within a group depends on the predictors. Fit "
            "random intercepts alone, as in (1 | group)."
        )
    assert fit.estimates.covariances is not None
    at = np.array([*groups.values(), names.index(RESIDUAL)])
    values, variances = _shares(
        fit.estimates.values[:, at], fit.estimates.covariances[:, at[:, None], at]
    )
    estimates = Estimates(
        pd.Index(list(groups)), values, variances, None, fit.estimates.df_complete, scale=None
    )
    pooled = combine(estimates, level, engine)
    return replace(pooled, table=within_unit(pooled.table[_KEPT]), title="Intraclass correlation")


def _fisher_z(fit: Fit, adjusted: bool) -> tuple[float, float]:
    assert fit.explained is not None
    found = fit.explained()
    root = np.sqrt(max(found.adjusted if adjusted else found.share, 0))
    return float(np.arctanh(root)), found.z_variance


def _shares(values: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """Each variance but the last over their sum, and its variance by the delta method."""
    totals = values.sum(axis=1, keepdims=True)
    shares = values[:, :-1] / totals
    gradients = (np.eye(values.shape[1])[:-1] - shares[:, :, None]) / totals[:, :, None]
    return shares, np.einsum("mia,mab,mib->mi", gradients, covariances, gradients)
