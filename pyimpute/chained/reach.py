"""The values that a continuous column can take: its answers, and some beyond them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.chained.kernels.donors import closest
from pyimpute.data.identities import digits_of

# Of more distinct answers than this, an even spread is kept.
MOST_ANSWERS = 50_000
# In standard deviations. Single precision must not part two values that are equal.
ROUNDING = 1e-6
# In steps: the error of a limit that is itself on one.
_SLACK = 1e-9
_PILE = 3
# How far values may pass an end, in ranges of the answers; on a log scale; and towards zero, in
# that end's size. Further out, a wild value would predict the wild values that predict it.
_FURTHEST, _FURTHEST_SKEWED, _TOWARDS_ZERO = 0.5, 2.0, 0.5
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
    """Past the `answers`, values keep their step and digits, and stay within `limits`.

    So do those `between` the answers, if such may be given.
    """

    answers: Floats
    limits: tuple[float, float]
    between: bool = False

    @classmethod
    def of(cls, observed: Floats, *, sharp_ends: bool, skewed: bool = False) -> "Reach":
        """An end that answers pile up at is a limit. So is any abrupt one, with `sharp_ends`."""
        ordered = np.sort(observed)
        firsts = np.append(True, ordered[1:] != ordered[:-1]).nonzero()[0]
        answers, counts = ordered[firsts], np.diff(firsts, append=len(ordered))
        tail = min(max(int(_TAIL_SHARE * len(ordered)), 4), len(ordered) - 1)
        limits, sharp = [], sharp_ends and _SHARP_SPAN * ordered.std()
        for way in (1, -1):
            end, other, held = answers[::way][0], answers[::way][-1], counts[::way][:4].tolist()
            limit = end + (_FURTHEST_SKEWED if skewed else _FURTHEST) * (end - other)
            piled = held[0] >= max(_PILE, 0.7 * sum(held) / len(held))
            if piled or abs(ordered[::way][tail] - end) < sharp or end == 0:
                limit = end
            elif way * end > 0:
                # No sign is invented, and no zero either, which would have no logarithm.
                limit = way * max(way * limit, abs(end) * _TOWARDS_ZERO ** (1 + 3 * skewed))
            elif 0 <= other < end <= 1:
                limit = min(limit, 1.0)
            limits.append(limit)
        kept = np.append(answers[: -1 : len(answers) // MOST_ANSWERS + 1], answers[-1])
        return cls(kept, (limits[0], limits[1]))

    @cached_property
    def _rounding(self) -> tuple[float, int | None]:
        return common_step(self.answers), digits_of(self.answers)

    @property
    def step(self) -> float:
        return self._rounding[0]

    def rounded(self, values: Floats, low: Floats, high: Floats) -> Floats:
        """Within those limits, on the answers' step. One that is all but an answer becomes that."""
        answers, (step, digits), values = self.answers, self._rounding, values.clip(low, high)
        if step:
            first, last = (np.array([low, high]) - answers[0]) / step
            steps = ((values - answers[0]) / step).round()
            steps = steps.clip(np.ceil(first - _SLACK), np.floor(last + _SLACK))
            values = answers[0] + step * steps
        nearest = closest(answers, values)
        same = np.abs(nearest - values) <= ROUNDING * answers.std()
        return np.where(same, nearest, values if digits is None else values.round(digits))

    @property
    def closed(self) -> bool:
        """Whether the answers end abruptly on both sides."""
        return self.limits == (self.answers[0], self.answers[-1])

    def nearest(self, wanted: Floats) -> Floats:
        values = closest(self.answers, wanted)
        outside = (wanted < self.answers[0]) | (wanted > self.answers[-1])
        if not len(beyond := (outside | self.between).nonzero()[0]):
            return values
        step, digits = self._rounding
        ends, limits = self.answers[[0, -1]], np.array(self.limits)
        past = wanted[beyond] - values[beyond]
        if step:
            past = (past / step).round() * step
            limits = ends + np.trunc((limits - ends) / step * (1 + 1e-9)) * step
        past = (values[beyond] + past).clip(*limits)
        values[beyond] = past if digits is None else past.round(digits)
        return values
