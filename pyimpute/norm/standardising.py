"""Standardising a matrix with gaps, which is how every normal model reads its data."""

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.compiling import kernel


def standardise(y: Floats, ddof: int) -> tuple[Ints, Floats, Floats]:
    """In place, for `y` in Fortran order. A constant column becomes zeros.

    Returns each column's count of observed values, their mean and their SD, which are 0 if unknown.
    """
    counts, means, sds = np.empty(y.shape[1], np.int64), np.empty(y.shape[1]), np.empty(y.shape[1])
    _standardise(y.T, ddof, counts, means, sds)
    return counts, means, sds


@kernel
def _standardise(columns: Floats, ddof: int, counts: Ints, means: Floats, sds: Floats) -> None:
    for j in range(len(columns)):
        column, low, high, count = columns[j], np.inf, -np.inf, 0
        for i in range(len(column)):
            low = column[i] if column[i] < low else low
            high = column[i] if column[i] > high else high
        # Mapping to [0, 1] first keeps the squares of extreme units in range.
        width, total, squares = high - low if high > low else 1.0, 0.0, 0.0
        for i in range(len(column)):
            column[i] = share = (column[i] - low) / width
            count += share == share
            total += share if share == share else 0.0
        mean = total / max(count, 1)
        for i in range(len(column)):
            squares += (column[i] - mean) ** 2 if column[i] == column[i] else 0.0
        sd = np.sqrt(squares / max(count - ddof, 1))
        for i in range(len(column)):
            column[i] = (column[i] - mean) / (sd if sd else 1.0)
        counts[j], means[j], sds[j] = count, low + width * mean if count else 0.0, width * sd
