"""Whether a column of whole numbers passes for a negative binomial count."""

import numpy as np
from scipy.special import betainc, ndtri

from pyimpute._support.arrays import Floats
from pyimpute.chained.residuals import pass_for_normal
from pyimpute.data.columns import Column

_NEWTON_STEPS, _LEAST_EXCESS, _LEAST_SKEW, _FEWEST_LEVELS = 8, 1e-6, 0.5, 6
# Of the quantile residuals' variance from 1, beside its standard errors.
_UNLIKE_VARIANCE, _ERRORS = 0.05, 2


def look_like_counts(column: Column, values: Floats) -> bool:
    """Skewed whole numbers from 0. A few such are levels, whose codes then stand for them."""
    if column.categorical and column.scores[:_FEWEST_LEVELS].tolist() != [*range(_FEWEST_LEVELS)]:
        return False
    values = values[~np.isnan(values)]
    if not len(values) or values.min() or (values % 1).any():
        return False
    return bool(((values - values.mean()) ** 3).mean() > _LEAST_SKEW * values.std() ** 3)


def excess_variance(y: Floats, means: Floats) -> float:
    """By moments: a count with mean m has the variance m + excess m²."""
    excess = (((y - means) ** 2 - y) / (1 + means)).sum() / (means**2 / (1 + means)).sum()
    return max(excess, _LEAST_EXCESS)


def _fitted(design: Floats, y: Floats) -> tuple[Floats, float]:
    """The log means and the excess variance."""
    linear, excess = np.log(y + 0.5), 0.0
    for _ in range(_NEWTON_STEPS):
        means = np.exp(linear)
        weighted = design * means / (1 + excess * means)
        slopes = np.linalg.lstsq(weighted @ design.T, weighted @ (linear + y / means - 1))[0]
        linear = (slopes @ design).clip(-20, np.log(10 * y.max()))
        excess = excess_variance(y, np.exp(linear))
    return linear, excess


def count_residuals(design: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The roots of the fit's weights, and Pearson's residuals."""
    linear, excess = _fitted(design, y)
    sds = np.sqrt((means := np.exp(linear)) + excess * means**2)
    return means / sds, (y - means) / sds


def fit_as_counts(design: Floats, y: Floats) -> bool:
    """Whether their quantile residuals (Dunn and Smyth 1996) are normal, on that design."""
    linear, excess = _fitted(design, y)
    low, high = betainc(1 / excess, [y, y + 1], 1 / (1 + excess * np.exp(linear)))
    # The jitter only smooths the steps, so any fixed stream will do.
    shares = np.random.default_rng(0).uniform(np.where(y, low, 0), high)
    residuals = ndtri(shares.clip(1e-9, 1 - 1e-9))
    alike = abs(residuals.var() - 1) < _UNLIKE_VARIANCE + _ERRORS * (2 / len(y)) ** 0.5
    return bool(alike) and pass_for_normal(residuals)
