"""The paper's distributions and cutoff sets (its section 3.1), and what theory says of them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import expit, ndtr

from pyimpute._support.arrays import Floats
from validation.missingness import intercept

SIZES = (100, 500, 1000)
MISSING = 0.75
METHODS = ("IMVNO", "OILLM")
LEVELS = (1, 2, 3, 4)
CUTOFFS = {
    "equal": (0.25, 0.25, 0.25, 0.25),
    "falling": (0.4, 0.3, 0.2, 0.1),
    "rising": (0.1, 0.2, 0.3, 0.4),
    "ends": (0.4, 0.1, 0.1, 0.4),
    "middle": (0.1, 0.4, 0.4, 0.1),
}


class _NormalMixture(stats.rv_continuous):
    """N(0, 1) with chance `p`, and otherwise N(`shift`, 1)."""

    def _cdf(self, x: Floats, p: float, shift: float) -> Floats:
        return p * ndtr(x) + (1 - p) * ndtr(x - shift)

    def _stats(self, p: float, shift: float) -> tuple[float, float, None, None]:
        return (1 - p) * shift, 1 + p * (1 - p) * shift**2, None, None

    def _rvs(self, p: float, shift: float, size: Any, random_state: np.random.Generator) -> Floats:
        return random_state.standard_normal(size) + shift * (random_state.random(size) >= p)


@dataclass(frozen=True, eq=False)
class Distribution:
    """Two columns that each follow `law`, a frozen SciPy distribution."""

    law: Any
    correlation: float = 0.0

    @functools.cached_property
    def moments(self) -> tuple[float, float]:
        return float(self.law.mean()), float(self.law.std())

    @functools.cached_property
    def cuts(self) -> dict[str, Floats]:
        return {name: self.law.ppf(np.cumsum(shares)[:-1]) for name, shares in CUTOFFS.items()}

    def draw(self, rows: int, slope: float, rngs: Sequence[np.random.Generator]) -> Floats:
        """(generators, rows, 2): the second is missing by `slope` log odds per SD of the first."""
        (mean, sd), rho = self.moments, self.correlation
        values = np.array([self.law.rvs(size=(2, rows), random_state=rng) for rng in rngs])
        first, second = values[:, 0] - mean, values[:, 1]
        # Only the normal is correlated, and only it keeps its law under this sum.
        second[:] = mean + rho * first + np.sqrt(1 - rho**2) * (second - mean)
        chance = expit(_intercept(self, slope) + slope * first / sd)
        second[np.array([rng.random(rows) for rng in rngs]) < chance] = np.nan
        return values.mT

    def limiting_bias(self, cutoff: str) -> Floats:
        """IMVNO's percentage bias in each share as N grows, under either mechanism.

        Its imputed values then follow the normal with the true mean and variance.
        """
        mean, sd = self.moments
        imputed = np.diff(ndtr((self.cuts[cutoff] - mean) / sd), prepend=0, append=1)
        return 100 * MISSING * (imputed / CUTOFFS[cutoff] - 1)


@functools.cache
def _intercept(distribution: Distribution, slope: float) -> float:
    law, (mean, sd) = distribution.law, distribution.moments
    edges = np.linspace(law.ppf(1e-6), law.isf(1e-6), 20_001)
    middles = (edges[1:] + edges[:-1]) / 2
    return intercept(slope * (middles - mean) / sd, MISSING, np.diff(law.cdf(edges)))


_mixture = _NormalMixture(name="mixture")

# In the order of Table 2; "negative" and "positive" name the skew.
DISTRIBUTIONS = {
    "normal": Distribution(stats.norm(1, 1), correlation=0.2),
    "t": Distribution(stats.t(3, 1, 1)),
    "laplace": Distribution(stats.laplace(1, 1)),
    "uniform": Distribution(stats.uniform(0, 1)),
    "beta-negative": Distribution(stats.beta(5, 1.5)),
    "beta-symmetric": Distribution(stats.beta(5, 5)),
    "beta-positive": Distribution(stats.beta(5, 30)),
    "weibull-positive": Distribution(stats.weibull_min(1.5)),
    "weibull-symmetric": Distribution(stats.weibull_min(3.6)),
    "weibull-negative": Distribution(stats.weibull_min(20)),
    "mixture-close": Distribution(_mixture(0.5, 3)),
    "mixture-close-unbalanced": Distribution(_mixture(0.6, 3)),
    "mixture-far-unbalanced": Distribution(_mixture(0.3, 5)),
    "mixture-negative": Distribution(_mixture(0.3, 2)),
    "mixture-flat": Distribution(_mixture(0.5, 2)),
    "mixture-far": Distribution(_mixture(0.5, 5)),
}
