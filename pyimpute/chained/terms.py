"""Which terms a regression has, and their prior variances.

A term is a feature in a channel. Terms share a variance within a group, and each predictor has up
to four: its score or its shapes, by the target's score or its shapes. The variances are estimated
from the data by the fixed-point rule of MacKay (1992).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.chained.coding import MAIN, OPTIONAL, Layout
from pyimpute.chained.extras import Bends, Codes
from pyimpute.chained.families import BARE, Family
from pyimpute.chained.kernels.variances import FLAT_VARIANCE, learn_variances

INTERCEPTS, CLUSTERS = 0, 1
_FIRST_PREDICTOR, _GROUPS_EACH = 2, 4

_WEAK_VARIANCE = 4.0
# A code or a stretch of a line may have few rows, however much the whole matters.
_PIECEWISE_VARIANCES = {Codes: 0.7, Bends: 0.15}
# Times rows over squared predictors, which matters only when there are few rows for each.
_CROWDED_VARIANCE = 0.5
# A shrunken group's variance is pulled towards this, with the weight of one coefficient.
_SHRUNK_VARIANCE = 0.4**2

# In squared standard errors: the guessed variances of a model's doubtful slopes add up to this.
_NOISE_ALLOWED = 15.0
# Noise does not widen a column of levels, so its terms need less shrinking, which costs coverage.
_LEAST_FOR_LEVELS, _SHRUNK_FOR_LEVELS = 50.0, 0.4

# Up to these numbers of terms, nothing is left out.
_MOST_MAIN, _FEW_OPTIONAL = 1000, 200
_MOST_OPTIONAL, _ROUNDS_TO_FILL = 300, 3
_LEAST_LOG_EVIDENCE, _MOST_LOG_EVIDENCE = 2.0, 100.0
# A departure that is left out costs its size times the share of gaps. This is in standard errors.
_HARMLESS = 0.12


@dataclass(frozen=True, eq=False)
class Terms:
    """Terms sorted by channel; those of channel c are `starts[c]:starts[c + 1]`."""

    channels: Ints
    features: Ints
    starts: Ints

    @classmethod
    def where(cls, chosen: Bools) -> "Terms":
        channels, features = (np.ascontiguousarray(index) for index in chosen.nonzero())
        return cls(channels, features, np.append(0, chosen.sum(axis=1).cumsum()))


def _weak_variance(rows: int, features: int) -> float:
    return min(_WEAK_VARIANCE, _CROWDED_VARIANCE * rows / max(features, 1) ** 2)


def plain_prior(layout: Layout, predictors: Bools, firm: Bools, rows: int) -> tuple[Ints, Floats]:
    """For a model that learns no variances: the constant and its features, and their precisions."""
    used = predictors[layout.sources] & (layout.roles != OPTIONAL)
    features = np.append(0, np.flatnonzero(used[1:]) + 1)
    weak = _weak_variance(rows, len(features))
    variances = np.where(layout.roles[features] == MAIN, weak, min(_SHRUNK_VARIANCE, weak))
    variances[firm[layout.sources[features]]] = _WEAK_VARIANCE
    variances[0] = FLAT_VARIANCE
    return features, 1 / variances


def doubtful_variance(slopes: Floats, doubts: Floats, prior: Floats, error: float) -> float:
    """MacKay's (1992) step for the variance of slopes, from their posterior and `prior` ones.

    It is pulled towards a guess, in the squared standard `error` of one slope.
    """
    determined = np.clip(1 - doubts / prior, 0, 1).sum()
    return float((slopes @ slopes + error * _NOISE_ALLOWED / len(slopes)) / (determined + 1))


class Stakes(NamedTuple):
    """What a model's priors and choice of terms depend on, beside its data.

    Attributes:
        crowded: With more features than this, it shrinks all but the firm ones as the data allow.
        draws_levels: Whether it fills a categorical column, and weighs nothing.
        share: The part of its column that its draws decide.
    """

    crowded: float = np.inf
    draws_levels: bool = False
    share: float = 1.0


class Groups:
    """`of` is (channels, features): each possible term's group, or -1. The rest are by group.

    The main effects of `firm` sources are known to be needed, so they stay in and are not shrunk.
    """

    def __init__(
        self,
        layout: Layout,
        family: Family,
        predictors: Bools,
        firm: Bools,
        rows: int,
        stakes: Stakes,
    ) -> None:
        crowded, draws_levels, self._share = stakes
        shaped = layout.roles == OPTIONAL
        departing = (family.roles == OPTIONAL)[:, None]
        self.of = _FIRST_PREDICTOR + _GROUPS_EACH * layout.sources + 2 * shaped + departing
        self.of[:, ~predictors[layout.sources]] = self.of[family.roles == BARE] = -1
        self.of[:, 0] = np.where(np.isnan(family.intercepts), -1, INTERCEPTS)

        count = _FIRST_PREDICTOR + _GROUPS_EACH * len(predictors)
        self.sources = (np.arange(count) - _FIRST_PREDICTOR) // _GROUPS_EACH
        self.sizes = self._totals(self.of >= 0)
        self.optional = self._totals(shaped | departing) > 0
        self.main = (self._totals(layout.roles == MAIN) > 0) & ~self.optional & (self.sources >= 0)
        self.active = self.sizes > 0
        if self.sizes[self.optional].sum() > _FEW_OPTIONAL:
            self.active &= ~self.optional
        if self.sizes[~self.optional].sum() > _MOST_MAIN:
            self.active &= self.sources < 0

        firm = firm[self.sources] & (self.sources >= 0) & ~self.optional & (self.sizes > 0)
        self.active |= firm

        features = int(np.count_nonzero(self.main[self.of[0]] & (self.of[0] >= 0)))
        weak = _weak_variance(rows, features)
        shrunk = _SHRUNK_FOR_LEVELS if draws_levels else _SHRUNK_VARIANCE
        self._guess = np.where(self.main, weak, min(shrunk, weak / 10))
        self._guess[INTERCEPTS] = FLAT_VARIANCE
        self._least = np.where(self.main, weak, 0.0)
        self._least[INTERCEPTS] = FLAT_VARIANCE
        self._guess[firm] = self._least[firm] = _WEAK_VARIANCE
        for kind, variance in _PIECEWISE_VARIANCES.items():
            piecewise = firm & layout.extras_of(kind)[self.sources]
            self._guess[piecewise] = self._least[piecewise] = variance
        # Each needless slope adds noise to the imputations, which weakens every association. So
        # the more of them may be needless, the smaller each is guessed to be.
        self._relative = np.full(count, np.inf)
        untested = (self.sources >= layout.first_extra) & ~firm & (self.sizes > 0)
        each = _NOISE_ALLOWED / max(int(untested.sum()), 1)
        self._relative[untested] = max(each, _LEAST_FOR_LEVELS) if draws_levels else each
        if features > crowded:
            doubtful = (self.sources >= 0) & ~firm & ~untested
            self._relative[doubtful], self._least[doubtful] = _NOISE_ALLOWED / features, 0.0
        self.variances = self._guess.copy()
        # The standard errors of the logarithms of the doubtful slopes' variances.
        self.doubts = np.zeros(count)

    @property
    def waiting(self) -> Bools:
        return (self.sizes > 0) & ~self.active

    def terms(self, groups: Bools) -> Terms:
        return Terms.where(groups[self.of] & (self.of >= 0))

    def learn(
        self, groups: Ints, estimates: Floats, posterior_variances: Floats, information: Floats
    ) -> float:
        """Update the variances from a fit, and return the largest change in their logarithms.

        `information` is what the data say of each slope by itself.
        """
        priors = self._guess, self._relative, self._least, self.sizes
        return learn_variances(
            groups, estimates, posterior_variances, information, priors, self.variances, self.doubts
        )

    def admit(self, gradient: Floats, information: Floats) -> int:
        """Add the waiting groups with most evidence, given each possible term's score test.

        Returns the number of terms that entered.
        """
        evidence = np.maximum.reduce(
            [
                self._totals(gradient**2 / (information + 1 / v) - np.log1p(information * v)) / 2
                for v in (0.001, 0.01, 0.1, 1.0)
            ],
            axis=0,
        )
        before, harmless = self.sizes[self.active].sum(), (_HARMLESS / self._share) ** 2 / 2
        evidence -= self.optional * np.clip(harmless - _LEAST_LOG_EVIDENCE, 0, _MOST_LOG_EVIDENCE)
        for kind, most in ((~self.optional, _MOST_MAIN), (self.optional, _MOST_OPTIONAL)):
            room, added = most - self.sizes[kind & self.active].sum(), 0
            worthy = np.flatnonzero(kind & self.waiting & (evidence > _LEAST_LOG_EVIDENCE))
            for group in worthy[np.argsort(-evidence[worthy], kind="stable")]:
                # A few at a time, since those that enter may explain the others' evidence.
                if added < most / _ROUNDS_TO_FILL and added + self.sizes[group] <= room:
                    self.active[group] = True
                    added += self.sizes[group]
        return int(self.sizes[self.active].sum() - before)

    def _totals(self, values: Floats | Bools) -> Floats:
        possible = self.of >= 0
        weights = np.broadcast_to(values, possible.shape)[possible]
        return np.bincount(self.of[possible], weights, len(self.sources))
