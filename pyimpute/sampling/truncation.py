"""The standard normal distribution within limits."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from pyimpute._support.arrays import Floats


def mirrored(low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
    """The log chances below each limit, on the side of zero where they keep their digits."""
    sign = np.where(low > -high, -1.0, 1.0)
    return sign, log_ndtr(np.where(sign < 0, -high, low)), log_ndtr(np.where(sign < 0, -low, high))


def truncated_normal(low: Floats, high: Floats, rng: np.random.Generator) -> Floats:
    sign, lower, upper = mirrored(low, high)
    share = rng.uniform(1e-12, 1, low.shape)
    with np.errstate(invalid="ignore"):
        drawn = sign * ndtri_exp(upper + np.log(share + (1 - share) * np.exp(lower - upper)))
    return np.fmin(np.fmax(drawn, low), high)
