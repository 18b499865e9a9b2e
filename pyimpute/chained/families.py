"""The likelihoods behind the models. Each reads (channels, rows) linear predictors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.coding import (
    MAIN,
    MOST_SHAPES,
    OPTIONAL,
    Singles,
    nominal_basis,
    ordinal_basis,
)
from pyimpute.chained.kernels import score as chained_score
from pyimpute.chained.kernels.draws import chances_of, level_odds
from pyimpute.chained.problem import NUMERIC_MODELS, ModelName
from pyimpute.cumulative_link.kernels import LOGISTIC, intervals

# The role of a channel that has an intercept and no other term.
BARE = -1


@dataclass(frozen=True, eq=False)
class Family:
    """Normal errors, and what the other families override.

    `roles` and `intercepts`, the fit without predictors, have an entry per channel (NaN where it
    has no intercept).
    """

    code: ClassVar[int] = chained_score.NORMAL
    roles: Ints
    intercepts: Floats
    contrasts: Floats

    def curvature(self, linear: Floats, response: Singles) -> Iterator[Floats]:
        """For each channel, the loss's second derivatives by it and by every channel."""
        yield np.where(np.isnan(response), 0.0, 1.0)[None]

    def own_curvature(self, linear: Floats, response: Singles) -> Floats:
        """(channels, rows): the second derivative by each channel alone."""
        return np.array([each[c] for c, each in enumerate(self.curvature(linear, response))])

    @cached_property
    def singles(self) -> Singles:
        return self.contrasts.astype(np.float32)

    def odds(self, linear: Floats) -> Floats:
        """(levels, rows), in proportion to the probabilities and never 0."""
        raise NotImplementedError

    def losses(self, linear: Floats, response: Singles) -> Floats:
        """Minus each row's log-likelihood, but for a constant. Normal errors have no need of it."""
        unfitted = np.isnan(response)
        chances = chances_of(self.odds(linear), np.where(unfitted, 0, response).astype(float))
        return -np.log(chances) * ~unfitted


class Poisson(Family):
    code = chained_score.POISSON

    def curvature(self, linear: Floats, response: Singles) -> Iterator[Floats]:
        yield np.exp(linear.clip(-30, 30)) * ~np.isnan(response)

    def losses(self, linear: Floats, response: Singles) -> Floats:
        losses = np.exp(linear[0].clip(max=60)) - response * linear[0]
        return np.where(np.isnan(response), 0, losses)


class Multinomial(Family):
    """The levels' log-odds are `contrasts @ linear`.

    When the first contrast is the level's score, its channel alone is the adjacent-categories
    form of proportional odds (Agresti 2010), and the others depart from that.
    """

    code = chained_score.MULTINOMIAL

    def curvature(self, linear: Floats, response: Singles) -> Iterator[Floats]:
        shares = self.shares(linear, response)
        means = self.contrasts.T @ shares
        for contrast, mean in zip(self.contrasts.T, means, strict=True):
            yield (self.contrasts.T * contrast) @ shares - mean * means

    def own_curvature(self, linear: Floats, response: Singles) -> Floats:
        shares = self.shares(linear, response)
        return self.contrasts.T**2 @ shares - (self.contrasts.T @ shares) ** 2

    def shares(self, linear: Floats, response: Singles) -> Floats:
        """Each level's probability, or 0 in a row that takes no part."""
        odds = self.odds(linear)
        return odds * (~np.isnan(response) / odds.sum(axis=0))

    def odds(self, linear: Floats) -> Floats:
        return level_odds(self.contrasts @ linear)


class Levels(Multinomial):
    """A channel for each of many levels, so that a row costs the levels and not their square.

    The priors settle the shift that all the log-odds could share.
    """

    def curvature(self, linear: Floats, response: Singles) -> Iterator[Floats]:
        shares = self.shares(linear, response)
        for level, share in enumerate(shares):
            weights = -share * shares
            weights[level] += share
            yield weights

    def own_curvature(self, linear: Floats, response: Singles) -> Floats:
        shares = self.shares(linear, response)
        return shares * (1 - shares)

    def odds(self, linear: Floats) -> Floats:
        return level_odds(linear.copy())


class Cumulative(Family):
    """logit P(Y < k) = linear[k] - linear[0] (McCullagh 1980)."""

    code = chained_score.CUMULATIVE

    def curvature(self, linear: Floats, response: Singles) -> Iterator[Floats]:
        bounds, rows = self._bounds(linear), np.arange(len(response))
        levels = np.nan_to_num(response).astype(np.int64)
        chance, lower, upper = intervals(bounds[levels, rows], bounds[levels + 1, rows], LOGISTIC)
        channels = np.arange(len(linear))[:, None]
        by_upper = np.where(channels == 0, -1.0, channels == levels + 1)
        by_lower = np.where(channels == 0, -1.0, channels == levels)
        # The loss is a sum of three convex functions: of each bound, and of their distance.
        between = upper * lower / np.maximum(chance, 1e-100) ** 2
        parts = (by_upper, upper), (by_lower, lower), (by_upper - by_lower, between)
        roots = [by * np.sqrt(~np.isnan(response) * weight) for by, weight in parts]
        for channel in range(len(linear)):
            yield sum(root[channel] * root for root in roots)

    def odds(self, linear: Floats) -> Floats:
        below = 1 / (1 + np.exp(-self._bounds(linear).clip(-200, 200)))
        return np.maximum(np.diff(below, axis=0), 1e-100)

    @staticmethod
    def _bounds(linear: Floats) -> Floats:
        edge = np.full((1, linear.shape[1]), np.inf)
        return np.vstack([-edge, linear[1:] - linear[0], edge])


def make_family(model: ModelName, response: Singles) -> Family:
    """`response` holds standardised numbers, counts, or codes of which every level is present."""
    if model in NUMERIC_MODELS:
        return Family(np.array([MAIN]), np.zeros(1), np.empty((0, 1)))
    if model == "poisson":
        return Poisson(np.array([MAIN]), np.log([np.nanmean(response)]), np.empty((0, 1)))
    counts = np.bincount(response[~np.isnan(response)].astype(np.int64))
    if model == "polr":
        below = counts.cumsum()[:-1]
        thresholds = np.log(below / (counts.sum() - below))
        roles = np.array([MAIN, *[BARE] * len(below)])
        return Cumulative(roles, np.append(np.nan, thresholds), np.empty((0, len(counts))))
    if model != "ordinal" and len(counts) > MOST_SHAPES + 1:
        logs = np.log(counts)
        return Levels(np.full(len(counts), MAIN), logs - logs.mean(), np.eye(len(counts)))
    roles = np.full(len(counts) - 1, MAIN)
    if model == "ordinal":
        contrasts = ordinal_basis(counts).T
        roles[1:], roles[MOST_SHAPES:] = OPTIONAL, BARE
    else:
        contrasts = nominal_basis(counts).T
    intercepts = np.linalg.solve(contrasts[1:] - contrasts[0], np.log(counts[1:] / counts[0]))
    return Multinomial(roles, intercepts, np.ascontiguousarray(contrasts))
