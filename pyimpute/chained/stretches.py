"""Drawn hazards as the chance to end by each cause in each stretch of time.

Breslow's baseline has a step only where a spell ends, by that spell's own cause. Summed over a
stretch, the steps also tell how likely the other causes were there.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import exprel

from pyimpute._support.arrays import Bools, Floats, Ints

_MOST_STRETCHES, _FEWEST_PILED = 32, 5
_CERTAIN = 50.0
# The share of a cause's hazard where it never struck, and the fall in each width past an end.
_RAREST, _FADING = 1e-4, 3.0
# What the hazards rule out may yet be all that the rules allow.
LEAST_CHANCE = 1e-100


class Span(NamedTuple):
    """For each case, the places among the times of the first that is open, and past the last."""

    first: Ints
    stop: Ints


class Stretches:
    """`steps` and `certain` are (causes, times), and `counts` has the spells at each time.

    A stratum of n spells has about √n stretches. Its last time is one, as is any that many share.
    """

    def __init__(self, times: np.ndarray, counts: Floats, steps: Floats, certain: Bools) -> None:
        self.times, self._shared = times, counts > 1
        self._baselines = np.insert(steps.cumsum(axis=1), 0, 0, axis=1)
        opens = np.append(True, np.diff(times.real) > 0)
        self._closes, strata = np.append(opens, True), opens.cumsum() - 1
        self._certain = np.insert(certain & self._closes[1:], 0, False, axis=1)
        totals, before = np.bincount(strata, counts), counts.cumsum() - counts
        sizes = (totals / np.sqrt(totals).clip(max=_MOST_STRETCHES).round())[strata]
        numbers = (before - before[opens][strata]) // sizes
        alone = (counts >= (sizes / 2).clip(_FEWEST_PILED)) | self._closes[1:]
        opens[1:] |= (np.diff(numbers) != 0) | alone[1:] | alone[:-1]
        self._bounds = np.append(opens.nonzero()[0], len(times))

    def between(self, strata: Floats, low: Floats | float, high: Floats | float) -> Span:
        """The times within those limits, or else the nearest in the stratum."""
        start, end, first, stop = (
            self.times.searchsorted(strata + 1j * np.clip(each, -1e300, 1e300))
            for each in (-np.inf, np.inf, low, high)
        )
        first = first.clip(start, end - 1).clip(0)
        return Span(first, np.maximum(first + 1, stop))

    def around(self, exits: np.ndarray) -> Span:
        """The stretch that holds each exit."""
        at = self._bounds.searchsorted(self.between(exits.real, exits.imag, exits.imag).stop)
        return Span(self._bounds[at - 1], self._bounds[at])

    def edges(self, span: Span) -> Ints:
        """(stretches + 1, cases): each span in its stretches, of which the last may be empty."""
        first = self._bounds.searchsorted(span.first, "right") - 1
        most = (self._bounds.searchsorted(span.stop) - first).max(initial=1)
        return self._bounds.take(first + np.arange(most + 1)[:, None], mode="clip").clip(*span)

    def chances(self, edges: Ints, risks: Floats) -> Floats:
        """(causes, stretches, cases), for (causes, cases) risks that reach the first edge."""
        widths = np.diff(edges, axis=0)
        hazards = np.diff(self._baselines.take(edges, axis=1), axis=1) * risks[:, None]
        totals = hazards.sum(axis=0)
        chances = hazards * exprel(-totals)
        if (alone := widths == 1).any():
            # At one time, each cause takes its share of those that the causes before it left.
            own = hazards[:, alone] + _CERTAIN * self._certain[:, edges[1:][alone]]
            chances[:, alone] = -np.expm1(-own) * np.exp(own - own.cumsum(axis=0))
        # No one outlives the last time.
        last = self._closes[edges[1:]] & (widths > 0)
        chances[:, last] /= chances[:, last].sum(axis=0).clip(1e-300)
        return chances * np.exp(totals - totals.cumsum(axis=0))

    def draw(
        self, span: Span, risks: Floats, causes: Floats, cases: Ints, rng: np.random.Generator
    ) -> Floats:
        """An exit for each of the `cases`, which may repeat, by one of its open `causes`."""
        edges, own = self.edges(span), np.arange(len(cases))
        odds = self.chances(edges, risks) * (causes[:, None] + LEAST_CHANCE)
        odds[0, 0] += LEAST_CHANCE**2
        shares = odds.reshape(-1, len(span.first)).cumsum(axis=0)
        ladder = (shares / shares[-1] + np.arange(len(span.first))).T.ravel()
        picked = ladder.searchsorted(cases + rng.random(len(own)), "right") - cases * len(shares)
        cause, stretch = np.divmod(picked.clip(max=len(shares) - 1), len(edges) - 1)
        first, stop, risks = edges[stretch, cases], edges[stretch + 1, cases], risks[:, cases]
        before, after = self._baselines[:, first], self._baselines[:, stop]
        total, uniforms = ((after - before) * risks).sum(axis=0).clip(1e-12), rng.random(len(own))
        lived = -np.log1p(uniforms * np.where(self._closes[stop], -1, np.expm1(-total))) / total
        # Those who outlive the last time keep their order, within as long again.
        lived = np.minimum(lived, 2 - 1 / lived.clip(1))
        heights = before[cause, own] + lived * (after - before)[cause, own]
        at = np.array([each.searchsorted(heights) - 1 for each in self._baselines])[cause, own]
        at = at.clip(first, stop - 1)
        below, above = self._baselines[cause, at], self._baselines[cause, at + 1]
        part = ((heights - below) / (above - below).clip(1e-300)).clip(0, 2)
        # Draws that all fell on the few times near an end would lose their order, and the slopes.
        return self.times.imag[at] + (part - 1) * self._gaps[at] * ~self._shared[at]

    def log_rates(self, exits: np.ndarray, causes: Ints, rounding: float) -> Floats:
        """Of each exit's own cause, by the baseline of its stretch. It dies away past the ends."""
        exits, times, gaps = exits - 1j * rounding, self.times.imag, self._gaps
        first, stop = self.around(exits)
        piled = self._shared[first] & (stop - first == 1)
        missed = piled & (exits.imag < times[first] - 2 * rounding) & ~self._closes[first]
        earlier = self._bounds[self._bounds.searchsorted(first) - 1]
        first, stop = np.where(missed, [earlier, first], [first, stop])
        own, whole = (
            self._baselines[causes, span[1]] - self._baselines[causes, span[0]]
            for span in ((first, stop), self.between(exits.real, -np.inf, np.inf))
        )
        step = np.where(own > 0, own, _RAREST * whole) + self._certain[causes, stop]
        start, end = times[first] - gaps[first], times[stop - 1]
        # A pile is as narrow as the times are fine.
        widths = np.where(piled & ~missed, self.finest(rounding), end - start)
        widths = widths.clip(rounding)
        beyond = np.maximum(exits.imag - end, start + 2 * rounding - exits.imag).clip(0) / widths
        return np.log(step.clip(LEAST_CHANCE) / widths) - np.where(beyond, 1 + beyond, 0) * _FADING

    def finest(self, rounding: float) -> float:
        """The least gap between two times."""
        gaps = self._gaps
        return max(gaps[(gaps > rounding) & ~self._closes[:-1]].min(initial=gaps.max()), rounding)

    @cached_property
    def _gaps(self) -> Floats:
        """The time over which each step is spread. The first reaches half-way to 0."""
        times = self.times.imag
        return np.where(self._closes[:-1], times.clip(0) / 2, np.diff(times, prepend=0))
