"""What a survival outcome's columns say of each spell: its entry, its exit and its cause."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.chained.analyses import Carried
from pyimpute.chained.bounding import LOW
from pyimpute.chained.echoes import Echo
from pyimpute.chained.fences import Fence
from pyimpute.chained.reach import ROUNDING

# A baseline that rests on fewer is too rough to draw from.
FEWEST_TIMES = 50


class Spells(NamedTuple):
    """Times as `RiskSets` reads them, and a (causes, cases) indicator of what ended each.

    None can pass its cap. The `shifts` are what other columns add to the clock's times.
    """

    entries: np.ndarray
    exits: np.ndarray
    ended: Floats
    caps: Floats
    shifts: Floats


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
        known: The number of known times in each stratum.
        origins: The columns that the time is counted from.
        endings: The cause of each level, if one column's levels are the causes.
        pooled: The stratum whose baseline each stratum has, if some share one.
        echoes: The columns that are modelled given the time, each without those before it.
        fences: By side, the limits on its time that are no echoes, which it also carries.
        cut: Each cause's share of the spells that end at their cap for no other reason.
        onset: In roundings, how long after its lower limit a spell is at risk; or None, if always.
    """

    carried: Carried
    entered: bool
    marks: Ints
    time: int
    columns: set[int]
    known: Ints
    origins: list[int] = field(default_factory=list)
    clock: Clock | None = None
    endings: Mapping[int, Ints] = field(default_factory=dict)
    pooled: Ints | None = None
    echoes: Sequence[Echo] = ()
    fences: Mapping[int, Fence] = field(default_factory=dict)
    cut: Floats | None = None
    onset: int | None = None

    @property
    def drawn(self) -> list[int]:
        """The columns whose gaps the hazards can draw."""
        return [*[self.time] * bool(self.clock), *self.endings]

    @property
    def own(self) -> set[int]:
        """The columns that are no predictors of its hazards."""
        return self.columns | {each.column for each in self.echoes}

    @property
    def rounding(self) -> float:
        """Exits that differ by less are the same."""
        return ROUNDING * float(self.carried.sizes[int(self.entered), 0])

    def spells(self, features: np.ndarray) -> Spells:
        own, count = features.astype(float), 1 + self.entered
        sizes, centres = self.carried.sizes[:count], self.carried.centres[:count]
        times = own[1 : 1 + count] * sizes + centres
        entries = times[0] + ROUNDING * sizes[0] if self.entered else -1e300
        caps, shifts = np.full(times.shape[1], np.inf), np.zeros(times.shape[1])
        own, clocked = np.split(own, [1 + len(self.carried.sizes)])
        if len(clocked):
            (low, caps), shifts = clocked[:2] * sizes[-1] + centres[-1], clocked[2] * sizes[-1]
            if self.onset is not None:
                entries = np.maximum(entries, low + self.onset * self.rounding)
        ended = first_marks(own[1 + count :]) == self.marks[:, None]
        strata = own[0] if self.pooled is None else self.pooled[own[0].astype(np.int64)]
        return Spells(strata + 1j * entries, strata + 1j * times[-1], 1.0 * ended, caps, shifts)

    def counted(self, features: np.ndarray) -> Spells:
        """As the hazards count them. A spell that merely met a limit ended by none of them."""
        spells = self.spells(features)
        if self.onset is not None:
            spells.ended[:] *= spells.exits.imag > spells.entries.imag
        if self.cut is not None:
            spells.ended[np.ix_(self.cut > 0, self.at_cap(spells))] = 0
        return spells

    def spared(self, spells: Spells) -> Bools:
        """(causes, cases): at a shared time, an event precedes a cap, and that any dropout."""
        spared = spells.ended.cumsum(axis=0) > spells.ended
        if self.cut is not None:
            spared[np.ix_(self.cut > 0, self.at_cap(spells))] = True
        return spared

    def at_cap(self, spells: Spells) -> Bools:
        return spells.exits.imag > spells.caps - self.rounding

    def as_drawn(self) -> "Survival":
        """For drawing times. Whether one meets its lower limit is decided first, unless a level."""
        onset = None
        if fence := self.fences.get(LOW):
            levels = fence.logic.table.columns[self.time].categorical
            onset = -1 if levels and (fence.met() == 1).any() else 1
        return replace(self._with_thin_strata_pooled(), onset=onset)

    def _with_thin_strata_pooled(self) -> "Survival":
        """If they are too thin even together, they join the largest."""
        if len(counts := self.known) == 1 or not (thin := counts < FEWEST_TIMES).any():
            return self
        joined = (thin if counts[thin].sum() >= FEWEST_TIMES else counts).argmax()
        return replace(self, pooled=np.where(thin, joined, np.arange(len(counts))))


def first_marks(centred: Floats) -> Ints:
    return np.vstack([centred > 0, np.ones(centred.shape[1], bool)]).argmax(axis=0)
