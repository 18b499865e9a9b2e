"""Rubin's rules on arrays: imputations on the first axis, estimands on any others."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from pyimpute._support.arrays import Floats


@dataclass(frozen=True, eq=False)
class Combined:
    """Each array has the estimands' shape. Intervals and p-values are computed on request."""

    estimate: Floats
    total: Floats
    riv: Floats
    df: Floats
    fmi: Floats

    @cached_property
    def std_error(self) -> Floats:
        return np.sqrt(self.total)

    @property
    def statistic(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.estimate / self.std_error

    @property
    def p_value(self) -> Floats:
        return np.where(self.df == 0, 1.0, 2 * stdtr(self.df, -np.abs(self.statistic)))

    def half_width(self, level: float = 0.95) -> Floats:
        """Of the t interval, which is unbounded where no degree of freedom is left."""
        return np.where(self.df == 0, np.inf, stdtrit(self.df, (1 + level) / 2)) * self.std_error

    def columns(self, level: float = 0.95) -> dict[str, Floats]:
        """The columns of a pooled table."""
        half_width = self.half_width(level)
        return {
            "estimate": self.estimate,
            "std_error": self.std_error,
            "df": self.df,
            "statistic": self.statistic,
            "p_value": self.p_value,
            "ci_low": self.estimate - half_width,
            "ci_high": self.estimate + half_width,
            "riv": self.riv,
            "fmi": self.fmi,
        }


def rubin(estimates: Floats, variances: Floats, df_complete: ArrayLike = np.inf) -> Combined:
    """Combine (m, ...) estimates and variances (Rubin 1987), with Barnard and Rubin's (1999) df.

    m is at least 2. `df_complete` is one number, or an array of the estimands' shape.
    """
    m = len(estimates)
    mean, deviations = centred(estimates)
    between = np.einsum("i...,i...->...", deviations, deviations) / (m - 1)
    return _from_moments(m, mean, variances.mean(axis=0), between, df_complete)


def leaving_each_out(estimates: Floats, variances: Floats, df_complete: ArrayLike) -> Combined:
    """Row i combines all imputations but i. m is at least 3."""
    m = len(estimates)
    mean, deviations = centred(estimates)
    squares = (deviations**2).sum(axis=0) - deviations**2 * m / (m - 1)
    within = (variances.sum(axis=0) - variances) / (m - 1)
    between = np.maximum(squares, 0) / (m - 2)
    return _from_moments(m - 1, mean - deviations / (m - 1), within, between, df_complete)


def centred(estimates: Floats) -> tuple[Floats, Floats]:
    """The mean and the deviations from it, which are exactly 0 for identical estimates."""
    deviations = np.subtract(estimates, estimates[0], dtype=float)
    shift = deviations.mean(axis=0)
    deviations -= shift
    return estimates[0] + shift, deviations


def _from_moments(
    m: int, estimate: Floats, within: Floats, between: Floats, df_complete: ArrayLike
) -> Combined:
    added = (1 + 1 / m) * between
    total = within + added
    complete = np.asarray(df_complete, dtype=float)
    with np.errstate(divide="ignore", invalid="ignore"):
        riv = np.where(added == 0, 0.0, added / within)
        share = np.where(added == 0, 0.0, added / total)
        observed = complete * (1 - 2 / (complete + 3)) * (1 - share)
        df = 1 / (share**2 / (m - 1) + np.where(np.isinf(complete), 0.0, 1 / observed))
    fmi = share + (1 - share) * 2 / (df + 3)
    return Combined(estimate, total, riv, df, fmi)
