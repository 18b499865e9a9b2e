"""Continuous columns that a straight line serves badly: skewed ones, and those with a spike."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints

_SPIKE_SHARE = 0.15
_LEAST_ROWS = 10
# A heap has so many times a neighbour's rows, and so many standard errors more.
_HEAPED, _HEAPED_ERRORS = 1.5, 3.0

_MOST_SAMPLED = 4000
_KNOT_SHARES = np.array([NormalDist().cdf(z) for z in np.linspace(-4, 4, 33)])
# The share of the normal scores' variance that a line misses: 0.05 if uniform, 0.18 if exponential.
_FAR_FROM_NORMAL = 0.1


def are_heaps(counts: Ints) -> Bools:
    """Which of some values, in order, far more rows hold than either neighbour."""
    beside = np.maximum(np.append(0, counts[:-1]), np.append(counts[1:], 0))
    return counts > _HEAPED * beside + _HEAPED_ERRORS * np.sqrt(counts)


def find_spike(observed: Floats) -> float | None:
    """A value that many rows hold: an end, as an amount's zero, or a heap, as 40 hours a week."""
    values, counts = np.unique(observed, return_counts=True)
    if counts.max() < _SPIKE_SHARE * len(observed):
        return None
    (possible := are_heaps(counts))[[0, -1]] = True
    count, value = max(zip(counts[possible], values[possible], strict=True))
    enough = min(count, len(observed) - count) >= _LEAST_ROWS
    return float(value) if enough and count >= _SPIKE_SHARE * len(observed) else None


@dataclass(frozen=True, eq=False)
class Curves:
    """Broken lines through (curves, knots) `heights`, less their (curves,) `slopes`."""

    knots: Floats
    heights: Floats
    slopes: Floats

    def at(self, values: Floats) -> Floats:
        lines = np.array([np.interp(values, self.knots, height) for height in self.heights])
        return lines - self.slopes[:, None] * values


def find_curves(standardised: Floats) -> Curves | None:
    """A column's normal score and its spike's indicator, each uncorrelated with the column.

    The score stands in for a logarithm or root, but needs no origin.
    """
    values = np.sort(standardised[:: len(standardised) // _MOST_SAMPLED + 1])
    if len(values) < 2 * _LEAST_ROWS or values[0] == values[-1]:
        return None
    knots = values[(_KNOT_SHARES * len(values)).astype(int)]
    if (spike := find_spike(values)) is not None:
        around = values.searchsorted(spike) - 1, values.searchsorted(spike, "right")
        knots = np.append(knots, [spike, *values.take(around, mode="clip")])
    knots = np.unique(knots)
    ranks = (values.searchsorted(knots) + values.searchsorted(knots, "right")) / (2 * len(values))
    heights = np.array([[*map(NormalDist().inv_cdf, ranks)]])
    if spike is not None:
        heights = np.vstack([heights, 2.0 * (knots == spike)])

    lines = Curves(knots, heights, np.zeros(len(heights))).at(values)
    centred = values - values.mean()
    slopes = lines @ centred / (centred @ centred)
    left = lines - slopes[:, None] * values
    if spike is None and left.var() < _FAR_FROM_NORMAL * lines.var():
        return None
    return Curves(knots, heights - left.mean(axis=1, keepdims=True), slopes)
