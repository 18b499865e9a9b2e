"""Risk sets, and Cox's partial likelihood with Breslow's ties."""

import copy

import numpy as np
from scipy.sparse import csc_array, csr_array

from pyimpute._support.arrays import Floats

_NEWTON_STEPS, _SETTLED = 20, 0.1


def log_risks(linear: Floats) -> Floats:
    """Kept in a range whose sums over risk sets do not lose their digits."""
    return linear.clip(-12, 12)


class RiskSets:
    """Times are complex, stratum + i time, which sorts them within strata."""

    def __init__(self, entries: np.ndarray, exits: np.ndarray) -> None:
        self.times, last = np.unique(exits, return_inverse=True)
        self.last, self._unlived = last, np.zeros(0)
        first = np.minimum(self.times.searchsorted(entries, "right"), last)
        self._spans = np.array([first, last + 1])
        rows = np.arange(len(exits))
        signs = np.repeat([-1.0, 1.0], len(exits))
        shape = len(self.times) + 1, len(exits)
        self._changes = csr_array((signs, (self._spans.ravel(), np.tile(rows, 2))), shape)

    @classmethod
    def plain(cls, times: Floats) -> "RiskSets":
        return cls(np.full(len(times), -1 + 0j), 1j * times)

    def less(self, unlived: Floats) -> "RiskSets":
        """With each row at risk for all but that part of its last step."""
        lesser = copy.copy(self)
        lesser._unlived = unlived
        return lesser

    def totals(self, values: Floats) -> Floats:
        """At each time, the sum of (rows, ...) values over those at risk."""
        totals = (self._changes @ values)[:0:-1].cumsum(axis=0)[::-1]
        if rows := len(self._unlived):
            exits = csc_array((self._unlived, self.last, np.arange(rows + 1)), (len(totals), rows))
            totals = totals - exits @ values
        return totals

    def counts(self, events: Floats) -> Floats:
        return np.bincount(self.last, events, len(self.times))

    def exposures(self, steps: Floats) -> Floats:
        """Each row's sum of the baseline's steps while it was at risk."""
        entered, left = np.append(0, steps.cumsum())[self._spans]
        return left - entered - (self._unlived * steps[self.last] if len(self._unlived) else 0)

    def baseline(self, events: Floats, linear: Floats, rng: np.random.Generator) -> Floats:
        """A draw of the baseline's steps, whose mean is Breslow's estimate."""
        return rng.gamma(self.counts(events)) / self.totals(np.exp(log_risks(linear))).clip(1e-12)

    def nelson_aalen(self, events: Floats) -> Floats:
        return self.exposures(self.counts(events) / self.totals(np.ones(len(events))))

    def fit(
        self,
        x: Floats,
        events: Floats,
        precisions: Floats,
        start: Floats,
        known: Floats | None = None,
    ) -> tuple[Floats, Floats, float]:
        """The mode of the partial likelihood of (rows, features) `x`, its information and log.

        An information that is `known` well enough is not computed again.
        """
        slopes, counts = start, self.counts(events)
        for _ in range(_NEWTON_STEPS):
            linear = log_risks(x @ slopes)
            risks = np.exp(linear)
            totals = self.totals(risks).clip(1e-12)
            expected = risks * self.exposures(counts / totals)
            if (information := known) is None:
                means = (self.totals(x * risks[:, None]) / totals[:, None])[counts > 0]
                information = (x.T * expected) @ x - (means.T * counts[counts > 0]) @ means
                # Where predictors all but decide the events, rounding can turn it negative.
                sizes, directions = np.linalg.eigh(information)
                information = (directions * sizes.clip(0)) @ directions.T + np.diag(precisions)
            score = (events - expected) @ x - precisions * slopes
            move = np.linalg.solve(information, score)
            slopes = slopes + (move if move @ score < 1 else move / max(np.std(x @ move), 1))
            if move @ score < _SETTLED:
                break
        assert information is not None
        return slopes, information, float(events @ linear - counts @ np.log(totals))
