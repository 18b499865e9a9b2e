"""A regression's likelihood, its curvature, and the coordinates in which it is round.

A coefficient vector holds the terms' slopes, and then each cluster's effects on the main channels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.blas import dsyrk, dtrmm
from scipy.linalg.lapack import dpotrf, dtrtri

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.workers import stop_if_cancelled
from pyimpute.chained.coding import Singles
from pyimpute.chained.families import Family, Levels
from pyimpute.chained.kernels import descent
from pyimpute.chained.kernels import score as chained_score
from pyimpute.chained.kernels.features import take_cells
from pyimpute.chained.terms import Terms

_CHUNK = 1000
# Smaller weights are rounding error.
_LEAST_WEIGHT = 1e-12
# From so many terms, the information's products are worth taking in single precision.
_MANY_TERMS = 48
_ROUNDING, _SINGLE_ROUNDING, _RIDGES = 1e-10, 1e-6, (1, 10, 100, 1000)
_NO_MIXED = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Information:
    """Second derivatives of the loss: (terms, terms), (clusters, c, terms) and (clusters, c, c).

    Only the lower triangle of `slopes` is filled. Its relative error is about `rounding`.
    """

    slopes: Floats
    mixed: Floats
    effects: Floats
    rounding: float

    def plus(self, other: "Information") -> "Information":
        sums = self.slopes + other.slopes, self.mixed + other.mixed, self.effects + other.effects
        return Information(*sums, self.rounding)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A family with its terms. `effect_shape` is (clusters, channels that they shift).

    An `exact` one has residuals too small for single precision.
    """

    family: Family
    terms: Terms
    clusters: Ints
    effect_shape: tuple[int, int]
    exact: bool = False

    def split(self, coefficients: Floats) -> tuple[Floats, Floats]:
        count = len(self.terms.features)
        return coefficients[:count], coefficients[count:].reshape(self.effect_shape)

    @cached_property
    def model(self) -> chained_score.Model:
        family, terms = self.family, self.terms
        parts = terms.features, terms.starts, self.clusters, self.effect_shape
        return chained_score.EXACT if self.exact else family.code, family.singles, *parts

    @cached_property
    def used(self) -> tuple[Ints, Ints]:
        """The features that have a term, and each term's place among them."""
        used = np.bincount(self.terms.features).nonzero()[0]
        return used, used.searchsorted(self.terms.features)

    def predict(
        self, features: Singles, coefficients: Floats, clusters: Ints, places: Ints | None = None
    ) -> Floats:
        """(channels, rows) linear predictors. With `places`, from just the features `used`."""
        terms, places = self.terms, self.terms.features if places is None else places
        return chained_score.predict(
            features, places, terms.starts, coefficients, clusters, *self.effect_shape
        )

    def score(
        self, features: Singles, response: Singles, coefficients: Floats
    ) -> tuple[float, Floats]:
        """The loss, which is minus the log-likelihood, and its gradient."""
        return chained_score.score(features, response, self.model, coefficients)

    def information(
        self, features: Singles, response: Singles, coefficients: Floats, step: int = 1
    ) -> Information:
        """Estimated from every `step`th fitted row."""
        terms, (groups, shifted) = self.terms, self.effect_shape
        count = len(terms.features)
        single = count >= _MANY_TERMS and not self.exact
        slopes = np.zeros((count, count))
        mixed, effects = np.zeros((groups, shifted, count)), np.zeros((groups, shifted, shifted))
        buffer = np.empty(count * min(_CHUNK, len(response)), np.float32 if single else float)

        used, places = self.used

        def weigh(x: Singles, weights: Floats, low: int = 0) -> Floats:
            weighted = buffer[: count * x.shape[1]].reshape(count, -1)
            chosen = places[low:], terms.channels[low:]
            chained_score.weigh(x, *chosen, weights.astype(buffer.dtype), weighted[low:])
            return weighted

        for x, clusters, answers in self._chunks(features, used, response, step):
            linear = self.predict(x, coefficients, clusters, places)
            if isinstance(self.family, Levels) and not shifted:
                # A row's curvature is diag(p) - p p', and every level has the same features.
                own = x[places[: terms.starts[1]]]
                weighted = weigh(x, self.family.shares(linear, answers).clip(_LEAST_WEIGHT))
                slopes -= weighted @ weighted.T
                blocks = slopes.reshape(len(linear), len(own), len(linear), len(own))
                levels = np.arange(len(linear))
                blocks[levels, :, levels] += (weighted @ own.T).reshape(len(linear), len(own), -1)
                continue
            for channel, weights in enumerate(self.family.curvature(linear, answers)):
                low, high = terms.starts[channel : channel + 2]
                if channel < shifted:
                    chained_score.add_by_cluster(weigh(x, weights), clusters, channel, mixed)
                    chained_score.add_by_cluster(weights[:shifted], clusters, channel, effects)
                # With the weight's root on each side, the diagonal block is a symmetric product.
                weights /= np.sqrt(np.maximum(weights[channel], _LEAST_WEIGHT))
                weighted = weigh(x, weights, low)
                block = weighted[low:high]
                slopes[low:high, low:high] += block @ block.T
                if high < count:
                    slopes[high:, low:high] += weighted[high:] @ block.T
        for part in (slopes, mixed, effects) if step > 1 else ():
            part *= step
        return Information(slopes, mixed, effects, _SINGLE_ROUNDING if single else _ROUNDING)

    def diagonal_information(
        self, features: Singles, response: Singles, coefficients: Floats, step: int
    ) -> Floats:
        """(channels, features): the second derivative for every term, in the model or not."""
        diagonal = np.zeros((len(self.family.roles), len(features)))
        for x, clusters, answers in self._chunks(
            features, np.arange(len(features)), response, step
        ):
            weights = self.family.own_curvature(self.predict(x, coefficients, clusters), answers)
            diagonal += weights.astype(x.dtype) @ np.square(x, out=x).T
        return diagonal.clip(min=0) * step

    def _chunks(
        self, features: Singles, chosen: Ints, response: Singles, step: int
    ) -> Iterator[tuple[Singles, Ints, Singles]]:
        """The `chosen` features, the clusters and the answers of chunks of the fitted rows."""
        fitted = (~np.isnan(response)).nonzero()[0][::step].copy()
        for first in range(0, len(fitted), _CHUNK):
            stop_if_cancelled()
            rows = fitted[first : first + _CHUNK]
            clusters = self.clusters[rows] if len(self.clusters) else self.clusters
            yield take_cells(features, chosen, rows), clusters, response[rows]


class Root:
    """A matrix T such that T T' is the posterior covariance.

    Cluster effects are eliminated first, so that the cost is linear in the number of clusters.
    """

    def __init__(self, information: Information, precisions: Floats, dispersion: float) -> None:
        groups, shifted, count = information.mixed.shape
        self.dispersion, effects, mixed = dispersion, information.effects, _NO_MIXED
        if shifted:
            prior = precisions[count:].reshape(groups, shifted, 1) * np.eye(shifted)
            effects = descent.inverse_roots(effects / dispersion + prior)
            mixed = (effects / dispersion @ information.mixed).reshape(-1, count)
        # The relative ridge outweighs rounding where predictors are exactly collinear.
        for ridge in _RIDGES:
            self.precisions, upper = precisions.copy(), (information.slopes / dispersion).T
            self.precisions[:count] += ridge * information.rounding * np.abs(upper.diagonal())
            upper.T.flat[:: count + 1] += self.precisions[:count]
            if shifted:
                upper = dsyrk(-1.0, mixed.T, 1.0, upper, overwrite_c=True)
            upper, failed = dpotrf(upper, overwrite_a=True)
            if not failed:
                break
        else:
            raise np.linalg.LinAlgError("The information is not positive definite.")
        self.parts: descent.Root = dtrtri(upper, overwrite_c=True)[0].T, mixed, effects

    def times(self, vector: Floats) -> Floats:
        return descent.times(self.parts, vector)

    def transpose_times(self, vector: Floats) -> Floats:
        return descent.transpose_times(self.parts, vector)

    def determined(self) -> Floats:
        """For each coefficient, the share of its prior variance that the data remove."""
        return 1 - self.variances * self.precisions

    @cached_property
    def variances(self) -> Floats:
        """The diagonal of T T'."""
        lower, mixed, effects = self.parts
        slopes = np.einsum("ij,ij->j", lower, lower)
        if not len(effects):
            return slopes
        through = dtrmm(1.0, lower.T, mixed.T, trans_a=True).T.reshape(*effects.shape[:2], -1)
        through = effects.transpose(0, 2, 1) @ through
        shared = np.einsum("gct,gct->gc", through, through)
        return np.append(slopes, shared + np.square(effects).sum(axis=1))
