"""Errors that are not normal with one variance: how their size varies, and their shape."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.cases import Cases
from pyimpute.chained.kernels.draws import look_up
from pyimpute.chained.kernels.features import take_cells
from pyimpute.chained.roots import inverse_root
from pyimpute.chained.scales import Scale, normal_log_density

# In rows: a prior standard deviation of about a third for each slope.
_RIDGE = 5.0
# With so many rows, slopes that show only their chance chi-square are as likely real as not.
_EVEN_ROWS = 120
_SIZES = (0.4, 3.0)

_STEP, _FURTHEST = 0.1, 8
_GRID = np.arange(-_FURTHEST, _FURTHEST + _STEP / 2, _STEP)
# Weights, means and variances from which EM can reach either skew, and heavy or light tails.
_START = np.array([[0.44, 0.44, 0.11, 0.01], [-0.5, 0.5, 0, 0], [0.5, 0.5, 2, 12]])
# These keep each component from vanishing. Whole rows in the wide ones would flatten every curve.
_PRIOR_ROWS = np.array([1, 1, 0.5, 0.05])
_EM_STEPS, _LEAST_VARIANCE = 10, 0.1
# The chi-square from which the errors are clearly not normal; and its part
# for each row, so that a slight misfit of a long table does not count.
_NOT_NORMAL, _NOTABLE, _FEWEST_ROWS = 3.0, 0.01, 30


@dataclass(frozen=True, eq=False)
class Spread:
    """A regression of the residuals' sizes (Glejser 1969), relative to 1.

    Its slopes are those of a few `features`, the constant first, and last that of the prediction.
    """

    features: Ints
    fitted: Floats
    drawn: Floats

    @classmethod
    def of(
        cls,
        features: Ints,
        cases: Cases,
        means: Floats,
        rows: Ints,
        residuals: Floats,
        rng: np.random.Generator | None,
    ) -> "Spread":
        """From the `residuals` of those `rows`. Without `rng`, nothing is drawn."""
        x = np.vstack([take_cells(cases.features, features, rows), means[rows]])
        sizes, gram = np.abs(residuals), x @ x.T
        sizes /= sizes.mean() + 1e-300
        gram.flat[len(gram) + 1 :: len(gram) + 1] += _RIDGE
        root = inverse_root(gram)
        fitted = root @ ((cross := x @ sizes) @ root)
        explained = fitted @ cross
        left = max(sizes @ sizes - explained, 1e-6) / len(rows)
        # The slopes count by their chance of being real: a needless one widens every interval.
        price = len(features) - 1 + 2 * math.log(len(rows) / _EVEN_ROWS)
        kept = 1 / (1 + math.exp((price - max(explained - len(rows), 0) / left) / 2))
        fitted *= kept
        fitted[0] += 1 - kept
        if rng is None:
            return cls(features, fitted, fitted)
        # The overall size is drawn with the regression, and is not to vary twice.
        noise = rng.standard_normal(len(features)) * (left * kept) ** 0.5
        return cls(features, fitted, fitted + root[:, 1:] @ noise)

    def at(self, cases: Cases, means: Floats, *, drawn: bool = True) -> Floats:
        slopes = self.drawn if drawn else self.fitted
        sizes = cases.combined(self.features, slopes[None, :-1])[0] + slopes[-1] * means
        return np.minimum(np.maximum(sizes, _SIZES[0], out=sizes), _SIZES[1], out=sizes)


def unlike_normal(standard: Floats) -> float:
    """Jarque and Bera's (1987) statistic, for each row."""
    squares = standard * standard
    skew, kurtosis = standard @ squares / len(squares), squares @ squares / len(squares) - 3
    return float(skew**2 / 6 + kurtosis**2 / 24)


def pass_for_normal(residuals: Floats) -> bool:
    if len(residuals) < _FEWEST_ROWS or not (sd := residuals.std()):
        return True
    unlike = unlike_normal((residuals - residuals.mean()) / sd)
    return unlike < _NOT_NORMAL / len(residuals) + _NOTABLE


@dataclass(frozen=True, eq=False)
class Shape:
    """The density of standardised residuals, as a `mixture` of four normal ones.

    A normal likelihood would explain a skewed outcome's outliers by extreme predictors.
    """

    mixture: Floats

    @classmethod
    def of(
        cls, residuals: Floats, before: "Shape | None", rng: np.random.Generator | None = None
    ) -> "Shape":
        """Some steps of EM on from the shape `before`; with `rng`, on a Bayesian bootstrap."""
        places = ((residuals / residuals.std()).clip(-_FURTHEST, _FURTHEST) + _FURTHEST) / _STEP
        counts = np.bincount(places.round().astype(np.int64), minlength=len(_GRID))
        weights = counts if rng is None else rng.standard_gamma(counts)
        shape = before or cls(_START)
        for _ in range(_EM_STEPS * (1 if before else 3)):
            logs = shape._components()
            shares = np.exp(logs - logs.max(axis=0))
            shares *= weights / shares.sum(axis=0)
            sizes = shares.sum(axis=1) + _PRIOR_ROWS
            means, squares = shares @ _GRID / sizes, shares @ _GRID**2 + _PRIOR_ROWS * _START[2]
            variances = (squares / sizes - means**2).clip(_LEAST_VARIANCE)
            shape = cls(np.array([sizes / sizes.sum(), means, variances]))
        return shape

    def log_density(self, residuals: Floats) -> Floats:
        return look_up(self._table, -_FURTHEST, _STEP, residuals)

    @cached_property
    def _table(self) -> Floats:
        """It falls at both ends, even where outliers pile up there, since it is continued."""
        logs = np.logaddexp.reduce(self._components())
        logs[[0, -1]] = np.minimum(logs[[0, -1]], logs[[1, -2]] - _STEP / 2)
        return logs

    def _components(self) -> Floats:
        weights, means, variances = self.mixture[:, :, None]
        sds = np.sqrt(variances)
        return np.log(weights / sds) + normal_log_density((_GRID - means) / sds)


def shaped_fit(design: Floats, values: Floats, scale: Scale) -> float:
    """A row's mean log-likelihood in a regression on an orthonormal design, with any `Shape`."""
    scaled = scale.forward(values)
    residuals = scaled - (design @ scaled) @ design
    logs = Shape.of(residuals, None).log_density(residuals / (sd := residuals.std()))
    return float(np.mean(logs + scale.log_slope(values)) - np.log(sd))
