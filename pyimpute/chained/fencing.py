"""Hazards that are given a time's limits: none before the lower, and none after the upper."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.chained.analyses import Carried
from pyimpute.chained.bounding import HIGH, LOW
from pyimpute.chained.echoes import limiting
from pyimpute.chained.extras import View
from pyimpute.chained.fences import Fence
from pyimpute.chained.logic import Logic
from pyimpute.chained.survival import Clock, Survival

_FAR, _PILED, _FEW = 1e30, 3, 5
# A cause ends spells at their limit, if it does so this often beside the one that does so most.
_NEARLY_AS_OFTEN = 0.5


def find_fences(survival: Survival, kept: Collection[int], logic: Logic) -> list[Fence]:
    """The limits that are no echoes. The hazards hold the columns `kept`."""
    table, time = logic.table, survival.time
    own = logic.with_followers(survival.own) | {*logic.parts_of(survival.carried.sources)} - {*kept}
    in_fact = limiting(time, [j for j in kept if table.columns[j].has_order], logic)
    found = []
    for side in (LOW, HIGH):
        names = {str(table.names[j]) for j in in_fact if in_fact[j] == side}
        names |= logic.limits.limiting(time, [side])
        names -= {str(table.names[j]) for j in own}
        fence = Fence(logic, time, side, sorted(names), sorted(survival.columns - {time}))
        if side == HIGH and survival.clock and survival.clock.shifted and time in logic.tracked:
            fence = _closed(fence)
        if names or not np.isnan(fence.closing):
            found.append(fence)
    return found


def _closed(fence: Fence) -> Fence:
    """If many exits share the last date, the study closed then, at another time for each spell."""
    logic, time = fence.logic, fence.column
    levels = logic.table.columns[time].categorical
    last = (logic.limits.level_scores(time) if levels else logic.answers[time])[-1]
    often = replace(fence, limits=(), closing=last).is_often_met()
    return replace(fence, closing=last) if often else fence


def fenced(survival: Survival, fences: Collection[Fence], logic: Logic, view: View) -> Survival:
    """In place of any that it had. An upper one counts only if spells often last until it."""
    by_side = {x.side: x for x in fences if x.side == LOW or x.is_often_met()}
    if survival.clock is None or not (by_side or survival.clock.shifted):
        return survival
    plain = survival.carried
    parts = {each.name: getattr(plain, each.name) for each in fields(Carried)}
    parts["sources"] = plain.sources.union(*(each.sources for each in by_side.values()))
    scores = survival.clock.values
    if logic.table.columns[survival.time].categorical:
        scores = logic.limits.level_scores(survival.time)[scores.astype(np.int64)]
    carried = _Fenced(
        **parts,
        time=survival.time,
        exit=int(survival.entered),
        clock=survival.clock,
        scores=scores,
        fences=by_side,
    )
    survival = replace(survival, carried=carried, fences=by_side, cut=None)
    if LOW in by_side:
        survival = replace(survival, onset=_onset(by_side[LOW]))
    return replace(survival, cut=_cut_causes(survival, view)) if HIGH in by_side else survival


def _onset(fence: Fence) -> int | None:
    """Where it weighs, a lower limit is an entry, unless it seems rather to follow from the time.

    One that is not modelled may do so unseen, and one that is met more often than a hazard explains
    does.
    """
    distances = fence.known()
    met, apart = (distances == 0).sum(), distances[distances > 0]
    next_to_it = np.isclose(apart, apart.min(initial=np.inf)).sum()
    if fence.unmodelled or met > _PILED * next_to_it + _FEW:
        return None
    return -1 if met else 1


def _cut_causes(survival: Survival, view: View) -> Floats:
    """Each cause's share of the spells that were cut short. An event on the last day was not."""
    fence, ended = survival.fences[HIGH], survival.spells(survival.carried.at(view)).ended
    met = fence.met() + 0 * fence.logic.table.values[:, [*survival.columns]].sum(axis=1)
    counts = ended[:, met == 1].sum(axis=1)
    rates = counts / ended[:, ~np.isnan(met)].sum(axis=1).clip(1)
    counts = counts * (rates >= _NEARLY_AS_OFTEN * rates.max()) + (not counts.any())
    return counts / counts.sum()


@dataclass(frozen=True, eq=False)
class _Fenced(Carried):
    """Three more features: the exits that a row's limits stand for, and its shift.

    They are scaled as its `exit` is. The `scores` are the clock's values as the limits are
    compared with them.
    """

    time: int
    exit: int
    clock: Clock
    scores: Floats
    fences: dict[int, Fence]

    @property
    def size(self) -> int:
        return super().size + 3

    def at(self, view: View) -> Floats:
        own, times = super().at(view), self.clock.times
        now = np.interp(view.values(self.time), self.clock.values, times)
        ends = np.full((2, own.shape[1]), [[-_FAR], [_FAR]])
        for side, fence in self.fences.items():
            room = np.interp(fence.ends(view), self.scores, times, -np.inf, np.inf) - now
            ends[side] = np.where(np.isnan(room), ends[side], room / self.sizes[self.exit])
        exits = own[1 + self.exit]
        shifts = exits + (self.centres[self.exit] - now) / self.sizes[self.exit]
        shifts = np.nan_to_num(shifts) * self.clock.shifted
        return np.vstack([own, (exits + ends).clip(-_FAR, _FAR), shifts])
