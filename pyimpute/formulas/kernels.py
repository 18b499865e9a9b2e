"""The passes over a model matrix that scale it."""

import math

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.compiling import kernel

# A range of a few rounding errors, as between 0.3 and 0.1 + 0.2, is no variation.
_ROUNDING = 4 * np.finfo(float).eps


@kernel
def scale_columns(columns: Floats, centres: Floats, scales: Floats, sums: Floats) -> None:
    """In place, for (columns, rows), with what each then `sums` to. A constant becomes zeros."""
    rows = columns.shape[1]
    for j in range(len(columns)):
        column, low, high, total, nonzero = columns[j], math.inf, -math.inf, 0.0, 0
        for i in range(rows):
            low, high = min(low, column[i]), max(high, column[i])
        for i in range(rows):
            total += column[i]
            nonzero += column[i] != 0
        centre, scale = 0.0, max(high, -low)
        if not high - low > _ROUNDING * scale:
            scale = math.inf
        elif nonzero > rows / 2:
            # Dividing by the range first keeps the squares from overflowing.
            centre, squares = total / rows, 0.0
            for i in range(rows):
                squares += ((column[i] - centre) / (high - low)) ** 2
            scale = (high - low) * math.sqrt(squares / rows)
        total = 0.0
        for i in range(rows):
            column[i] = (column[i] - centre) / scale
            total += column[i]
        centres[j], scales[j], sums[j] = centre, scale, total
