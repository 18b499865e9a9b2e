"""The values that a continuous column can take: its answers, and some beyond them."""

from dataclasses import dataclass

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.chained.kernels.donors import closest
from pyimpute.data.identities import digits_of

# Of more distinct answers than this, an even spread is kept.
MOST_ANSWERS = 50_000
_PILE = 3
# In ranges of the answers: on a log scale, one wild prediction would know no bounds.
_FURTHEST = 10
# The outermost 2% of normal values span about one standard deviation, and of uniform ones 0.07.
_TAIL_SHARE, _SHARP_SPAN = 0.02, 0.2


def common_step(answers: Floats) -> float:
    """The step of a lattice that holds these distinct values, in order; or 0."""
    if len(answers) < 2:
        return 0.0
    steps = (answers - answers[0]) / np.diff(answers).min()
    if steps[-1] < 1e5 and np.abs(steps - steps.round()).max() < 1e-3:
        return float((answers[-1] - answers[0]) / steps[-1].round())
    return 0.0 if (digits := digits_of(answers)) is None else 10.0**-digits


@dataclass(frozen=True, eq=False)
class Reach:
    """Past the `answers`, values keep their `step` and `digits`, and stay within `limits`."""

    answers: Floats
    limits: tuple[float, float]
    step: float
    digits: int | None

    @classmethod
    def of(cls, observed: Floats, *, sharp_ends: bool) -> "Reach":
        """An end that answers pile up at is a limit. So is any abrupt one, with `sharp_ends`."""
        ordered = np.sort(observed)
        answers, counts = np.unique(ordered, return_counts=True)
        step, tail = (
            common_step(answers),
            min(max(int(_TAIL_SHARE * len(ordered)), 4), len(ordered) - 1),
        )
        limits, spread = [], ordered.std()
        for way in (1, -1):
            end, other, held = answers[::way][0], answers[::way][-1], counts[::way]
            piled = held[0] >= max(_PILE, 0.7 * held[:4].mean())
            sharp = abs(ordered[::way][tail] - end) < _SHARP_SPAN * spread
            if piled or (sharp and sharp_ends) or end == 0:
                limits.append(end)
            elif way * end > 0:
                # No sign is invented, and no zero either, which would have no logarithm.
                limits.append(way * min(step or abs(end) / 100, abs(end)))
            else:
                limits.append(1.0 if 0 <= other < end <= 1 else end + _FURTHEST * (end - other))
        kept = np.append(answers[: -1 : len(answers) // MOST_ANSWERS + 1], answers[-1])
        return cls(kept, (limits[0], limits[1]), step, digits_of(answers))

    @property
    def closed(self) -> bool:
        """Whether the answers end abruptly on both sides."""
        return self.limits == (self.answers[0], self.answers[-1])

    def nearest(self, wanted: Floats) -> Floats:
        values = closest(self.answers, wanted)
        if not len(
            beyond := ((wanted < self.answers[0]) | (wanted > self.answers[-1])).nonzero()[0]
        ):
            return values
        past = wanted[beyond] - values[beyond]
        past = values[beyond] + ((past / self.step).round() * self.step if self.step else past)
        past = past.clip(*self.limits)
        values[beyond] = past if self.digits is None else past.round(self.digits)
        return values
