"""How ready each row is to answer a gate's follow-ups."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pyimpute._support.arrays import Floats, Singles
from pyimpute.chained.units import Units
from pyimpute.sampling.discriminant import discriminant_slopes

if TYPE_CHECKING:
    from pyimpute.chained.logic import Logic


class Leanings:
    def __init__(self, logic: "Logic") -> None:
        self.logic = logic
        self._found: dict[int, Floats] = {}

    def of(self, gate: int) -> Floats:
        """How far each row's log odds of answering lie from the usual.

        They are learned from the rows that are known to have passed the gate.
        """
        if gate not in self._found:
            logic, followers = self.logic, self.logic.followers[gate]
            table = self._cluster_means if gate in logic.per_cluster else self._standardised
            passed = np.flatnonzero(np.any([*map(logic.is_met, logic.asked(gate))], axis=0))
            heads = logic.units(gate, passed).heads
            others = np.setdiff1d(np.arange(table.shape[1]), [gate, *followers])
            x = table[np.ix_(passed[heads], others)]
            centre = x.sum(axis=0) / max(len(x), 1)
            answered = logic.answered(gate, followers, passed)[heads]
            slopes = np.zeros(table.shape[1], np.float32)
            slopes[others] = discriminant_slopes(x - centre.astype(float), answered)
            self._found[gate] = (table @ slopes - centre @ slopes[others]).clip(-4, 4)
        return self._found[gate]

    @cached_property
    def _standardised(self) -> Singles:
        """The table, with each column's mean in its gaps."""
        x = np.empty(self.logic.table.values.shape, np.float32, order="F")
        for own, values in zip(x.T, self.logic.table.values.T, strict=True):
            own[:] = np.nan_to_num((values - np.nanmean(values)) / np.nanstd(values))
        return x

    @cached_property
    def _cluster_means(self) -> Singles:
        """And last the size: a larger cluster has more rows that might answer."""
        units = Units(self.logic.clusters)
        means = units.means(self._standardised.T)
        return np.vstack([means, np.log(units.sizes)], dtype=np.float32).T
