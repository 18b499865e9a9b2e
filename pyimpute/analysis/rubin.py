"""Rubin's rules on arrays: imputations on the first axis, estimands on any others."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from pyimpute.arrays import Floats


@dataclass(frozen=True, eq=False)
class Combined:
    """Each array has the estimands' shape. Intervals and p-values are computed on request."""

    estimate: Floats
    within: Floats
    between: Floats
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
        return 2 * stdtr(self.df, -np.abs(self.statistic))

    def half_width(self, level: float = 0.95) -> Floats:
        """Of the t interval. With no within variance, a finite complete-data df leaves none."""
        return np.where(self.df == 0, np.inf, stdtrit(self.df, (1 + level) / 2)) * self.std_error


def rubin(estimates: Floats, variances: Floats, df_complete: ArrayLike = np.inf) -> Combined:
    """Combine (m, ...) estimates and variances (Rubin 1987), with Barnard and Rubin's (1999) df.

    m is at least 2. `df_complete` is one number, or an array of the estimands' shape.
    """
    m = len(estimates)
    # Measured from the first, so that identical estimates have a between variance of exactly 0.
    shifts = estimates - estimates[0]
    shift = shifts.mean(axis=0)
    shifts -= shift
    between = np.einsum("i...,i...->...", shifts, shifts) / (m - 1)
    within = variances.mean(axis=0)
    added = (1 + 1 / m) * between
    total = within + added
    complete = np.asarray(df_complete, dtype=float)
    with np.errstate(divide="ignore", invalid="ignore"):
        riv = np.where(added == 0, 0.0, added / within)
        share = np.where(added == 0, 0.0, added / total)
        observed = complete * (1 - 2 / (complete + 3)) * (1 - share)
        df = 1 / (share**2 / (m - 1) + np.where(np.isinf(complete), 0.0, 1 / observed))
    fmi = share + (1 - share) * 2 / (df + 3)
    return Combined(estimates[0] + shift, within, between, total, riv, df, fmi)
