"""Standardising a matrix with gaps, which is how every normal model reads its data."""

import numpy as np

from pyimpute._support.arrays import Floats, Ints


@np.errstate(invalid="ignore", over="ignore")
def standardise(y: Floats, ddof: int) -> tuple[Ints, Floats, Floats]:
    """In place, for `y` in Fortran order. A constant column becomes zeros.

    Returns each column's count of observed values, their mean and their SD, which are 0 if unknown.
    """
    columns, flat = y.T, y.ravel("F")
    gaps = np.isnan(flat).nonzero()[0]
    edges = gaps.searchsorted(np.arange(0, y.size + 1, len(y)))
    counts = len(y) - (edges[1:] - edges[:-1])
    # Mapping to [0, 1] first keeps the squares of extreme units in range.
    lowest, widths = np.fmin.reduce(y), np.fmax.reduce(y)
    lowest[counts == 0] = 0
    widths -= lowest
    widths[~(widths > 0)] = 1
    y -= lowest
    y /= widths
    flat[gaps] = 0
    means = columns.sum(axis=1) / np.maximum(counts, 1)
    y -= means
    flat[gaps] = 0
    sds = np.sqrt(np.einsum("jr,jr->j", columns, columns) / np.maximum(counts - ddof, 1))
    y *= 1 / (sds + (sds == 0))
    flat[gaps] = np.nan
    return counts, lowest + widths * means, widths * sds
