"""What a survival outcome's columns say of each spell: its entry, its exit and its cause."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.analyses import Carried

# In the times' standard deviations. Single precision must not part two times that are equal.
ROUNDING = 1e-6


class Spells(NamedTuple):
    """Times as `RiskSets` reads them, and a (causes, cases) indicator of what ended each."""

    entries: np.ndarray
    exits: np.ndarray
    ended: Floats


class Clock(NamedTuple):
    """The exit `times` that a column's `values` give. Other columns may have `shifted` them."""

    values: Floats
    times: Floats
    shifted: bool
    decides_cause: bool


@dataclass(frozen=True, eq=False)
class Survival:
    """It is `carried` as the stratum, any entry, the exit, and marks of its causes.

    Attributes:
        marks: Each cause is the first of the marks that holds, or the lack of any. Events lead.
        time: The column that stands for it. With a `clock`, the hazards can draw its gaps.
        columns: Those that the spell decides, as it does not its entry or its stratum.
        endings: The cause of each level, if one column's levels are the causes.
    """

    carried: Carried
    entered: bool
    marks: Ints
    time: int
    columns: set[int]
    clock: Clock | None = None
    endings: Mapping[int, Ints] = field(default_factory=dict)

    @property
    def drawn(self) -> list[int]:
        """The columns whose gaps the hazards can draw."""
        return [*[self.time] * bool(self.clock), *self.endings]

    @property
    def rounding(self) -> float:
        """Exits that differ by less are the same."""
        return ROUNDING * float(self.carried.sizes[int(self.entered), 0])

    def spells(self, features: np.ndarray) -> Spells:
        own, count = features.astype(float), 1 + self.entered
        sizes, centres = self.carried.sizes[:count], self.carried.centres[:count]
        times = own[1 : 1 + count] * sizes + centres
        entries = times[0] + ROUNDING * sizes[0] if self.entered else -1e300
        ended = first_marks(own[1 + count :]) == self.marks[:, None]
        return Spells(own[0] + 1j * entries, own[0] + 1j * times[-1], 1.0 * ended)


def first_marks(centred: Floats) -> Ints:
    return np.vstack([centred > 0, np.ones(centred.shape[1], bool)]).argmax(axis=0)
