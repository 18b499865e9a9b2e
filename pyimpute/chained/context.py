"""What a cluster's outcomes say of a weighed column, through that column's cluster mean.

Rows that are drawn at once move the mean together. Its log-likelihood is taken as quadratic, and
normal auxiliary variables share it among the rows, which are then independent.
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

# Given cases, their rows and each case's place among those, the outcomes' log density.
LogDensity = Callable[[Cases, Ints, Ints], Floats]


@dataclass(frozen=True, eq=False)
class Context:
    """For each row of the table, a quadratic in the change from its `present` score."""

    present: Floats
    slopes: Floats
    curvatures: Floats

    @classmethod
    def drawn(
        cls, chain: ChainState, column: int, rows: Ints, log_density: LogDensity
    ) -> "Context":
        layout, clusters = chain.sheet.layout, chain.cases.clusters
        features = np.array([layout.places[column].start, layout.mean_of[column]])
        slope, curvature = _quadratic(chain.cases, features, log_density)
        own, sizes = clusters[rows], np.bincount(clusters)
        noise = chain.rng.standard_normal(len(rows))
        centres, moving = group_means(clusters, rows, noise)
        noise -= centres[own]
        # The curvature is negative where the slope between clusters is less than that within.
        shared = slope + np.sqrt((-curvature).clip(0)) * chain.rng.standard_normal(len(sizes))
        each = (curvature.clip(0) * moving)[own]
        slopes, curvatures = np.zeros((2, len(clusters)))
        slopes[rows] = (shared[own] + np.sqrt(each) * noise) / sizes[own]
        curvatures[rows] = each / sizes[own] ** 2
        return cls(chain.cases.features[features[0]].astype(float), slopes, curvatures)

    def log_likelihood(self, rows: Ints, scores: Floats) -> Floats:
        change = scores - self.present[rows]
        return change * (self.slopes[rows] - self.curvatures[rows] * change / 2)


def _quadratic(cases: Cases, features: Ints, log_density: LogDensity) -> tuple[Floats, Floats]:
    """Each cluster's slope and curvature in its mean, beyond those in its rows' own scores.

    `features` are the score and its mean.
    """
    every, present = np.arange(cases.count), cases.features[features]

    def shifted(*steps: float) -> Floats:
        values = present + np.array(steps, np.float32)[:, None]
        return log_density(Variants(cases, every, features, values), every, every)

    with np.errstate(invalid="ignore"):
        gains = np.array([shifted(step, step) - shifted(step, 0) for step in (_STEP, -_STEP)])
    gains[:, ~np.isfinite(gains).all(axis=0)] = 0
    up, down = (np.bincount(cases.clusters, each) for each in gains)
    return (up - down) / (2 * _STEP), -(up + down) / _STEP**2
