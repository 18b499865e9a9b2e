"""A model matrix on columns that are scaled and independent, and the way back."""

from dataclasses import dataclass

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.collinearity import unexplained

# A column is collinear when earlier ones leave less than this share of its variance.
_COLLINEAR = 1e-11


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
        slopes, change = len(self.kept), np.zeros((size, size))
        change.flat[:: size + 1] = 1
        change[slopes:, :slopes] = self.centres
        change[:, :slopes] /= self.scales
        return change

    def to_scaled(self, params: Floats) -> Floats:
        slopes, thresholds = np.split(params, [len(self.kept)])
        return np.concatenate([slopes * self.scales, thresholds - slopes @ self.centres])


def standardise(matrix: Floats) -> tuple[Floats, Scaling]:
    """Scale `matrix` in place, and leave out each column that earlier ones and a constant explain.

    A column that is mostly zeros is not centred, so that dummy-coded rows stay sparse.
    """
    from pyimpute.formulas.kernels import scale_columns

    columns, (rows, count) = np.ascontiguousarray(matrix.T), matrix.shape
    centres, scales, sums = np.empty(count), np.empty(count), np.empty(count)
    scale_columns(columns, centres, scales, sums)
    products = columns @ columns.T - sums[:, None] * (sums / rows)
    kept = unexplained(products, _COLLINEAR).nonzero()[0]
    if len(kept) < count:
        columns, centres, scales = columns[kept], centres[kept], scales[kept]
    return columns.T, Scaling(kept, centres, scales)
