"""The random part of a mixed model, as arrays, and the errors of its variances."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Grouping:
    """Effects on the (cases, width) columns `z`, which differ between the groups in `codes`.

    Columns that are in different `parts`, as from (1 | g) + (0 + x | g), are uncorrelated.
    """

    codes: Ints
    z: Floats
    parts: Ints

    @cached_property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def width(self) -> int:
        return self.z.shape[1]

    @property
    def size(self) -> int:
        return self.count * self.width

    @cached_property
    def free(self) -> Bools:
        """The cells of the effects' covariance that are estimated, on and under its diagonal."""
        return np.tril(self.parts[:, None] == self.parts)

    @cached_property
    def units(self) -> Floats:
        """(free cells, width, width): the covariance's derivative by each."""
        lower = np.eye(self.free.size).reshape(-1, *self.free.shape)[self.free.ravel()]
        return np.maximum(lower, lower.transpose(0, 2, 1))

    @cached_property
    def matrix(self) -> Any:
        """Sparse (cases, size): each group's columns side by side."""
        from scipy.sparse import csr_array

        columns = self.codes[:, None] * self.width + np.arange(self.width)
        starts = np.arange(len(self.z) + 1) * self.width
        return csr_array((self.z.ravel(), columns.ravel(), starts), (len(self.z), self.size))


class MixedSolution(NamedTuple):
    """The fixed effects and their covariance; each grouping's covariance, and the residual's."""

    params: Floats
    covariance: Floats
    random: Sequence[Floats]
    residual: float


class Precision:
    """Multiplies by the inverse of the responses' covariance, through Woodbury's identity."""

    def __init__(self, groupings: Sequence[Grouping], found: MixedSolution) -> None:
        from scipy import sparse
        from scipy.sparse.linalg import splu

        rooted = []
        for each, covariance in zip(groupings, found.random, strict=True):
            spreads, axes = np.linalg.eigh(covariance / found.residual)
            z = each.z @ (axes * np.sqrt(spreads.clip(0)))
            rooted.append(Grouping(each.codes, z, each.parts).matrix)
        self._z, self._residual = sparse.hstack(rooted, format="csr"), found.residual
        inner = self._z.T @ self._z + sparse.eye_array(self._z.shape[1])
        self._inner = splu(inner.tocsc(), "MMD_AT_PLUS_A", options={"SymmetricMode": True})

    def __call__(self, values: Floats) -> Floats:
        return (values - self._z @ self._inner.solve(self._z.T @ values)) / self._residual


def variances_covariance(
    x: Floats, y: Floats, groupings: Sequence[Grouping], found: MixedSolution, precision: Precision
) -> Floats:
    """Of each grouping's free cells and then the residual variance.

    It is the inverse of the average information (Gilmour, Thompson and Cullis 1995).
    """
    projected = precision(y - x @ found.params)
    working = []
    for each in groupings:
        totals = (each.matrix.T @ projected).reshape(each.count, each.width)[each.codes]
        for a, b in np.argwhere(each.free):
            both = each.z[:, a] * totals[:, b] + each.z[:, b] * totals[:, a]
            working.append(both / 2 if a == b else both)
    variates = np.column_stack([*working, projected])
    weighted = precision(variates)
    with_fixed = x.T @ weighted
    return 2 * np.linalg.inv(variates.T @ weighted - with_fixed.T @ found.covariance @ with_fixed)
