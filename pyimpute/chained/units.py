"""Rows that share one draw, as a cluster's do in a cluster-level column."""

from typing import Any

import numpy as np

from pyimpute._support.arrays import Ints


class Units:
    """Some rows, by their `clusters`. Without any, each row is a unit of its own.

    Values have the rows on their last axis.

    Attributes:
        heads: The first row of each unit.
        own: Each row's unit.
    """

    def __init__(self, clusters: Ints | None) -> None:
        self.heads: Ints | slice = slice(None)
        self.own: Ints | slice = slice(None)
        if clusters is not None:
            _, self.heads, self.own = np.unique(clusters, return_index=True, return_inverse=True)

    def reduced(self, function: np.ufunc, values: Any) -> Any:
        """A value for each unit."""
        if isinstance(self.own, slice):
            return values
        order = self.own.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(self.own[order], prepend=-1))
        return function.reduceat(values[..., order], starts, axis=-1)

    def pooled(self, function: np.ufunc, values: Any) -> Any:
        """For each row, the value of its unit."""
        return self.reduced(function, values)[..., self.own]

    def means(self, values: Any) -> Any:
        """For each row, its unit's mean."""
        return self.pooled(np.add, values) / self.sizes

    def shared(self, values: Any) -> Any:
        """For each row, the value in its unit's first."""
        return values[..., self.heads][..., self.own]

    @property
    def sizes(self) -> Ints | int:
        """For each row, how many its unit has."""
        return 1 if isinstance(self.own, slice) else np.bincount(self.own)[self.own]
