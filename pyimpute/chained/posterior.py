"""A regression's likelihood, its curvature, and climbing it in coordinates where it is round.

A coefficient vector holds the terms' slopes, and then each cluster's effects on the main channels.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri

from pyimpute.arrays import Floats, Ints
from pyimpute.chained.families import Family
from pyimpute.chained.terms import Terms
from pyimpute.kernels import chained_score
from pyimpute.workers import stop_if_cancelled

_CHUNK_VALUES = 2**17
_SUFFICIENT_FALL = 1e-4


@dataclass(frozen=True, eq=False)
class Information:
    """Second derivatives of the loss: (terms, terms), (clusters, c, terms) and (clusters, c, c)."""

    slopes: Floats
    mixed: Floats
    effects: Floats


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A family with its terms. `effect_shape` is (clusters, channels that they shift)."""

    family: Family
    terms: Terms
    clusters: Ints
    effect_shape: tuple[int, int]

    def split(self, coefficients: Floats) -> tuple[Floats, Floats]:
        count = len(self.terms.features)
        return coefficients[:count], coefficients[count:].reshape(self.effect_shape)

    def predict(
        self, features: Floats, coefficients: Floats, first: int = 0, count: int | None = None
    ) -> Floats:
        """(channels, rows) linear predictors, by default for every row."""
        count = features.shape[1] if count is None else count
        linear = np.empty((len(self.family.roles), count))
        chained_score.predict(*self._model(features, coefficients), first, count, linear)
        return linear

    def score(
        self, features: Floats, response: Floats, coefficients: Floats
    ) -> tuple[float, Floats]:
        """The loss, which is minus the log-likelihood, and its gradient."""
        gradient = np.zeros(len(coefficients))
        loss = chained_score.score(
            *self._model(features, coefficients),
            self.family.code,
            self.family.contrasts,
            response,
            *self.split(gradient),
        )
        return loss, gradient

    def information(self, features: Floats, response: Floats, coefficients: Floats) -> Information:
        terms, (groups, shifted) = self.terms, self.effect_shape
        count = len(terms.features)
        slopes = np.zeros((count, count))
        mixed, effects = np.zeros((groups, shifted, count)), np.zeros((groups, shifted, shifted))
        chunk = max(_CHUNK_VALUES // count, 256)
        for first in range(0, len(response), chunk):
            stop_if_cancelled()
            rows = slice(first, first + chunk)
            size = len(response[rows])
            linear = self.predict(features, coefficients, first, size)
            plain, weighted = features[terms.features, rows].astype(float), np.empty((count, size))
            for channel, weights in enumerate(self.family.curvature(linear, response[rows])):
                own = slice(terms.starts[channel], terms.starts[channel + 1])
                needed = slice(0 if channel < shifted else own.start, count)
                chained_score.weigh(
                    features,
                    terms.features[needed],
                    terms.channels[needed],
                    weights,
                    first,
                    weighted[needed],
                )
                slopes[own.start :, own] += weighted[own.start :] @ plain[own].T
                if channel < shifted:
                    chained_score.add_by_cluster(weighted, self.clusters[rows], channel, mixed)
                    chained_score.add_by_cluster(
                        weights[:shifted], self.clusters[rows], channel, effects
                    )
        return Information(np.tril(slopes) + np.tril(slopes, -1).T, mixed, effects)

    def diagonal_information(
        self, features: Floats, response: Floats, coefficients: Floats
    ) -> Floats:
        """(channels, features): the second derivative for every term, in the model or not."""
        diagonal = np.zeros((len(self.family.roles), len(features)))
        for first in range(0, len(response), chunk := 2048):
            rows = slice(first, first + chunk)
            linear = self.predict(features, coefficients, first, len(response[rows]))
            curvature = self.family.curvature(linear, response[rows])
            own = np.array([weights[c] for c, weights in enumerate(curvature)], dtype=np.float32)
            diagonal += own @ np.square(features[:, rows]).T
        return diagonal.clip(min=0)

    def _model(self, features: Floats, coefficients: Floats) -> tuple:
        slopes, effects = self.split(coefficients)
        return features, self.terms.features, self.terms.starts, slopes, self.clusters, effects


class Root:
    """A matrix T such that T T' is the posterior covariance.

    Cluster effects are eliminated first, so that the cost is linear in the number of clusters.
    """

    def __init__(self, information: Information, precisions: Floats, dispersion: float) -> None:
        groups, shifted, count = information.mixed.shape
        slopes = information.slopes / dispersion
        # The relative ridge outweighs rounding where predictors are exactly collinear.
        slopes.flat[:: count + 1] += precisions[:count] + 1e-10 * np.abs(slopes.diagonal())
        self._count, self._clustered = count, bool(shifted)
        if shifted:
            prior = precisions[count:].reshape(groups, shifted, 1) * np.eye(shifted)
            blocks = information.effects / dispersion + prior
            self._effects = np.linalg.inv(np.linalg.cholesky(blocks))
            self._mixed = (self._effects @ information.mixed / dispersion).reshape(-1, count)
            slopes -= self._mixed.T @ self._mixed
        self._slopes = dtrtri(np.linalg.cholesky(slopes).T, overwrite_c=True)[0]

    def times(self, vector: Floats) -> Floats:
        slopes = self._slopes @ vector[: self._count]
        if not self._clustered:
            return slopes
        rest = (vector[self._count :] - self._mixed @ slopes).reshape(len(self._effects), 1, -1)
        return np.append(slopes, rest @ self._effects)

    def transpose_times(self, vector: Floats) -> Floats:
        if not self._clustered:
            return vector @ self._slopes
        effects = (self._effects @ vector[self._count :].reshape(len(self._effects), -1, 1)).ravel()
        return np.append((vector[: self._count] - effects @ self._mixed) @ self._slopes, effects)

    def variances(self) -> Floats:
        """The diagonal of T T'."""
        slopes = np.einsum("ij,ij->i", self._slopes, self._slopes)
        if not self._clustered:
            return slopes
        through = (self._mixed @ self._slopes).reshape(*self._effects.shape[:2], -1)
        shared = np.square(self._effects.transpose(0, 2, 1) @ through).sum(axis=2)
        return np.append(slopes, shared + np.square(self._effects).sum(axis=1))


def descend(
    objective: Callable[[Floats], tuple[float, Floats]], start: Floats, tolerance: float, most: int
) -> tuple[Floats, bool]:
    """Minimise a convex function whose curvature is near the identity, by BFGS (Nocedal 1980).

    Takes up to `most` steps, until the squared gradient is under `tolerance`; says whether it is.
    The objective must be finite at 0.
    """
    point = start
    value, gradient = objective(point)
    for _ in range(60):
        if np.isfinite(value):
            break
        point = point / 2
        value, gradient = objective(point)
    history: list[tuple[Floats, Floats, float]] = []
    for _ in range(most):
        step = _bfgs_step(gradient, history)
        for _ in range(30):
            trial, trial_gradient = objective(point + step)
            if trial <= value + _SUFFICIENT_FALL * (gradient @ step) + 1e-9 * abs(value):
                break
            step = step / 3
        else:
            break
        change = trial_gradient - gradient
        if (bend := step @ change) > 0:
            history.append((step, change, bend))
        point, value, gradient = point + step, trial, trial_gradient
        if gradient @ gradient < tolerance:
            return point, True
    return point, bool(gradient @ gradient < tolerance)


def _bfgs_step(gradient: Floats, history: list[tuple[Floats, Floats, float]]) -> Floats:
    direction, shares = -gradient, []
    for step, change, bend in reversed(history):
        shares.append(step @ direction / bend)
        direction -= shares[-1] * change
    for step, change, bend in history:
        direction += (shares.pop() - change @ direction / bend) * step
    return direction
