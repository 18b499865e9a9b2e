"""What a cluster's outcomes say of a weighed column, through that column's cluster mean.

Rows that are drawn at once move the mean together. Its log-likelihood is taken as quadratic, and
normal auxiliary variables share it among the rows, which are then independent. A row's own
outcome is left out of that, since a hazard or a count is far from quadratic over its whole move.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.cases import Cases, Variants
from pyimpute.chained.state import ChainState
from pyimpute.data.codes import group_means

# In the units of the column's score. Normal errors give the same quadratic for any step.
_STEP = 0.25
_SHIFTS = _STEP * np.array([[0, 0, 0, 1, 1], [0, 1, -1, 0, 1]], np.float32)

# Given cases, their rows and each case's place among those, the outcomes' log density.
LogDensity = Callable[[Cases, Ints, Ints], Floats]


@dataclass(frozen=True, eq=False)
class Context:
    """For each row of the table, a quadratic in the change from its `present` score.

    It stands for the cluster's other rows. `sizes` is that of each row's cluster.
    """

    present: Floats
    sizes: Ints
    slopes: Floats
    curvatures: Floats

    @classmethod
    def drawn(
        cls, chain: ChainState, column: int, rows: Ints, log_density: LogDensity
    ) -> "Context":
        layout, clusters = chain.sheet.layout, chain.cases.clusters
        features = np.array([layout.places[column].start, layout.mean_of[column]])
        by_row = _derivatives(chain.cases, features, log_density)
        slope, by_mean, mixed = (np.bincount(clusters, each) for each in by_row)
        # This is negative where the slope between clusters is less than that within.
        curvature = by_mean + 2 * mixed
        own, sizes = clusters[rows], np.bincount(clusters)
        noise = chain.rng.standard_normal(len(rows))
        centres, moving = group_means(clusters, rows, noise)
        noise -= centres[own]
        shared = slope + np.sqrt((-curvature).clip(0)) * chain.rng.standard_normal(len(sizes))
        each = (curvature.clip(0) * moving)[own]
        slopes, curvatures = np.zeros((2, len(clusters)))
        slopes[rows] = (shared[own] - by_row[0, rows] + np.sqrt(each) * noise) / sizes[own]
        curvatures[rows] = (each - 2 * mixed[own] - by_row[1, rows]) / sizes[own] ** 2
        present = chain.cases.features[features[0]].astype(float)
        return cls(present, sizes[clusters], slopes, curvatures)

    def moved(self, rows: Ints, scores: Floats) -> tuple[Floats, Floats]:
        """How far those scores move their clusters' means, and the others' log-likelihood."""
        change = scores - self.present[rows]
        gain = change * (self.slopes[rows] - self.curvatures[rows] * change / 2)
        return change / self.sizes[rows], gain


def _derivatives(cases: Cases, features: Ints, log_density: LogDensity) -> Floats:
    """Each row's slope and curvature in the mean, and its curvature in the score and the mean.

    `features` are the score and its mean.
    """
    every = np.arange(cases.count)
    at = np.tile(every, _SHIFTS.shape[1])
    values = (cases.features[features, None] + _SHIFTS[:, :, None]).reshape(2, -1)
    logs = log_density(Variants(cases, at, features, values), every, at)
    here, up, down, across, both = logs.reshape(-1, cases.count)
    with np.errstate(invalid="ignore"):
        differences = (up - down) * _STEP / 2, 2 * here - up - down, up - here + across - both
    found = np.array(differences) / _STEP**2
    found[:, ~np.isfinite(found).all(axis=0)] = 0
    return found
