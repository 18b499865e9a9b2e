"""Moving a donor's value along the answers, in a column where many rows share each one.

The nearest answer to a shifted value would flatten heaps at round numbers, and favour rare answers
that stand alone. A shift in rank keeps every answer's share.
"""

from dataclasses import dataclass

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.chained.kernels.draws import look_up
from pyimpute.chained.reach import MOST_ANSWERS
from pyimpute.chained.scales import Scale, normal_log_density

_ROWS_AN_ANSWER, _BINS = 4, 256
# In standard deviations: enough to level heaps that are nearly one apart.
_SMOOTHING = 0.4
# In a sparse tail, a few ranks would leap to an outlier.
_FURTHEST = 0.5


@dataclass(frozen=True, eq=False)
class Ranks:
    """The answers, in the order of their `scaled` values; and `smooth` ranks at even steps."""

    values: Floats
    scaled: Floats
    smooth: Floats

    @classmethod
    def of(cls, observed: Floats, scale: Scale) -> "Ranks | None":
        scaled = scale.forward(observed)
        order = scaled.argsort()[:: len(scaled) // MOST_ANSWERS + 1]
        values, scaled = observed[order], scaled[order]
        if not 0 < np.count_nonzero(np.diff(values)) < len(values) / _ROWS_AN_ANSWER:
            return None
        # Drawn in first, so that smoothing leaves their variance as it is.
        narrowed = scaled.mean() + (scaled - scaled.mean()) * (1 - _SMOOTHING**2) ** 0.5
        counts = np.histogram(narrowed, _BINS, (scaled[0], scaled[-1]))[0]
        widths = np.arange(-_BINS, _BINS + 1) * np.ptp(scaled) / _BINS / _SMOOTHING / scaled.std()
        weights = np.exp(normal_log_density(widths))
        density = np.convolve(np.pad(counts, _BINS, "symmetric"), weights, "valid")
        return cls(values, scaled, np.append(0, density.cumsum() * len(values) / density.sum()))

    def offsets(self, lent: Floats, rng: np.random.Generator) -> Floats:
        """For scaled values, a rank among their ties, less the smooth one."""
        low, high = self.scaled.searchsorted(lent), self.scaled.searchsorted(lent, "right")
        return low + rng.random(len(lent)) * (high - low) - self._smooth(lent)

    def moved(self, drawn: Floats, offsets: Floats | float, nearest: Floats) -> Floats:
        """The answers for scaled draws; past them all, or far off, the `nearest` values."""
        ranks = (self._smooth(drawn) + offsets).astype(np.int64).clip(0, len(self.values) - 1)
        inside = (drawn >= self.scaled[0]) & (drawn <= self.scaled[-1])
        near = np.abs(self.scaled[ranks] - drawn) < _FURTHEST
        return np.where(inside & near, self.values[ranks], nearest)

    def _smooth(self, scaled: Floats) -> Floats:
        first, last = self.scaled[0], self.scaled[-1]
        return look_up(self.smooth, first, (last - first) / _BINS, scaled)
