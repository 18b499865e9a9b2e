"""Deviates with a score's real variance, from random halves of the rows."""

import numpy as np

from pyimpute._support.arrays import Floats, Singles
from pyimpute.chained.posterior import Likelihood, Root

_NUDGE = 0.02


def absorbed_noise(
    likelihood: Likelihood,
    features: Singles,
    response: Singles,
    mode: Floats,
    root: Root,
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """(count, coefficients) whitened deviates with that variance.

    Fitted probabilities lean towards the answers, so a row's fitted variance W falls short by
    W S W, where S is the variance of its linear predictor. Moving the slopes by a posterior draw
    changes its score by that much; random signs keep the rows from adding up.
    """
    half = _half(response, rng)
    here = likelihood.score(features, half, mode)[1]
    deviates = rng.standard_normal((count, len(mode)))
    for direction in deviates:
        move = root.times(direction)
        there = likelihood.score(features, half, mode + _NUDGE * move)[1]
        # One half less the other is twice that half less the whole, which the root knows.
        bend = 2 * (there - here) / (_NUDGE * root.dispersion) + root.precisions * move
        direction -= root.transpose_times(bend)
    return deviates


def robust_noise(
    likelihood: Likelihood,
    features: Singles,
    response: Singles,
    mode: Floats,
    root: Root,
    rng: np.random.Generator,
) -> Floats:
    """A whitened deviate for errors of unequal sizes: a wild bootstrap of the score (Wu 1986).

    Residuals are taken at a posterior draw, which restores what the fit absorbed of them.
    """
    direction, prior = rng.standard_normal((2, len(mode)))
    moved = mode + root.times(direction)
    half = likelihood.score(features, _half(response, rng), moved)[1] / root.dispersion
    pull = root.precisions * moved + np.sqrt(root.precisions) * prior
    return root.transpose_times(2 * half + pull) - direction


def _half(response: Singles, rng: np.random.Generator) -> Singles:
    return np.where(rng.random(len(response)) < 0.5, response, np.float32(np.nan))
