"""A model matrix on columns that are scaled and independent, and the way back."""

from dataclasses import dataclass

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.collinearity import unexplained

# A column is collinear when earlier ones leave less than this share of its variance.
_COLLINEAR = 1e-11
_ROUNDING = 4 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Scaling:
    """The columns that were kept, and what was taken from each and divided into it."""

    kept: Ints
    centres: Floats
    scales: Floats

    def apply(self, matrix: Floats) -> Floats:
        return (matrix[:, self.kept] - self.centres) / self.scales

    def to_original(self, size: int) -> Floats:
        """The (size, size) matrix that takes parameters back to the data's own units."""
        slopes = len(self.kept)
        change = np.eye(size)
        change[:slopes, :slopes] /= self.scales
        change[slopes:, :slopes] = self.centres / self.scales
        return change

    def to_scaled(self, params: Floats) -> Floats:
        slopes, thresholds = np.split(params, [len(self.kept)])
        return np.concatenate([slopes * self.scales, thresholds - slopes @ self.centres])


def standardise(matrix: Floats) -> tuple[Floats, Scaling]:
    """Scale `matrix` in place, and leave out each column that earlier ones and a constant explain.

    A column that is mostly zeros is not centred, so that dummy-coded rows stay sparse.
    """
    rows, columns = len(matrix), matrix.T
    low, high = columns.min(axis=1), columns.max(axis=1)
    largest = np.maximum(high, -low)
    # A range of a few rounding errors, as between 0.3 and 0.1 + 0.2, is no variation.
    varies = high - low > _ROUNDING * largest
    dense = ((columns != 0).sum(axis=1, dtype=np.uint32) > rows / 2) & varies
    means = columns.sum(axis=1) / rows
    columns -= (centres := means * dense)[:, None]
    # Dividing by the range first keeps the squares from overflowing.
    scales = np.where(dense, high - low, np.where(varies, largest, np.inf))
    columns *= 1 / scales[:, None]
    products, sums = columns @ matrix, columns.sum(axis=1)
    deviations = np.where(dense, np.sqrt(products.diagonal() / rows), 1)
    columns *= 1 / deviations[:, None]
    scales *= deviations
    kept = unexplained(products - sums[:, None] * (sums / rows), _COLLINEAR).nonzero()[0]
    if len(kept) < len(low):
        matrix = np.asfortranarray(matrix[:, kept])
    return matrix, Scaling(kept, centres[kept], scales[kept])
