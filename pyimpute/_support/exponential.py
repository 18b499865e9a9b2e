"""An exponential for inner loops. Unlike the library's, it vectorises."""

import math

import numpy as np

from pyimpute._support.compiling import inlined

_FARTHEST = 700.0
_SERIES = np.array([1 / math.factorial(power) for power in range(13, -1, -1)])


@inlined
def exponential(x: float) -> float:
    """To 12 digits within 500 of 0, and 9 within 700. Beyond that it is 0 or infinite."""
    small, series = x / 1024, 0.0
    for k in range(len(_SERIES)):
        series = series * small + _SERIES[k]
    for _ in range(10):
        series *= series
    return 0.0 if x < -_FARTHEST else math.inf if x > _FARTHEST else series
