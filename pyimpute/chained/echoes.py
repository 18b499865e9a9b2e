"""Columns that echo a survival time: the same time in other units, an age at exit, a limit on it.

A hazard that held one would be far from proportional, and the slopes beside it would fade. So an
echo leaves the hazards, and is modelled given the time.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.chained.bounding import HIGH, LOW
from pyimpute.chained.coding import MAIN, Layout
from pyimpute.chained.extras import View
from pyimpute.chained.fences import Fence
from pyimpute.chained.logic import Logic
from pyimpute.chained.risk_sets import RiskSets
from pyimpute.chained.survival_names import EVENT, called

_MOST_ROWS, _FEWEST_ROWS, _MOST_ECHOES, _SHORTLIST = 2000, 30, 6, 3
# Squared partial correlations with the time: of one that is straight in it, as a risk factor is
# not; of any other; and of one that leaves it all but known.
_STRAIGHT, _ANY_SHAPE, _CLOSE = 0.15, 0.8, 0.99
_LEAST_CHI_SQUARE, _BY_CHANCE = 25, 4
# Rows that would pass a limit by chance, if it is to count as one without a rule.
_PASSING_BY_CHANCE = 20
_MARKS_A_MEETING = 0.5


class Echo(NamedTuple):
    """It may limit the time on one `side`, or be so `close` to it that the time is all but known.

    A `copy` is that close by itself, and so says nothing more of any other column. A `flag` is
    another event, as a death is beside a relapse.
    """

    column: int
    side: int | None = None
    close: bool = False
    copy: bool = False
    flag: bool = False


def find_echoes(
    time: int,
    ended: Floats,
    kept: Collection[int],
    free: Collection[int],
    logic: Logic,
    layout: Layout,
    view: View,
) -> list[Echo]:
    """Among the `free` columns. The hazards hold those `kept`. `view` and `ended` have no gaps."""
    table = logic.table
    if len(rows := _some_rows(time, logic)) < _FEWEST_ROWS:
        return []
    judge = _Judge(time, kept, logic, layout, view, rows)
    ordered = [j for j in free if table.columns[j].has_order and len(table.columns[j].levels) != 2]
    sides = limiting(time, ordered, logic)
    found = [judge.taken(j)._replace(side=side) for j, side in sides.items()]
    while len(found) < _MOST_ECHOES and (best := judge.strongest(ordered)) is not None:
        found.append(judge.taken(best))
    flags = [j for j in free if len(table.columns[j].levels) == 2]
    least = dict.fromkeys(flags if sides else (), _STRAIGHT)
    least |= dict.fromkeys(called(EVENT, flags, table.columns), 0)
    meetings = [
        (distance == 0) + 0 * distance for distance in judge.values[[*sides]] - judge.values[time]
    ]
    return found + [
        Echo(j, flag=True)
        for j in least
        if judge.goes_with(j, ended[rows], least[j])
        or any(judge.goes_with(j, met, _MARKS_A_MEETING) for met in meetings)
    ]


def unrelated_caps(
    time: int,
    ended: Floats,
    own: Collection[int],
    echoes: Collection[Echo],
    logic: Logic,
    layout: Layout,
    view: View,
) -> set[int]:
    """The upper limits among the `echoes` that are fixed beforehand, as the end of follow-up is.

    One that followed from the event would come sooner after it, or for those at high risk of it.
    """
    limits = [each.column for each in echoes if each.side == HIGH]
    if not limits or any(each.flag for each in echoes):
        return set()
    rows, sources = _some_rows(time, logic), layout.sources[: len(view.features)]
    gone = logic.with_followers([*own, *(each.column for each in echoes)])
    mains = (layout.roles[: len(sources)] == MAIN) & (sources < len(logic.table.columns))
    x = view.features[mains & ~np.isin(sources, [*gone])][:, rows].astype(float)
    residuals = ended[rows] - RiskSets.plain(view.values(time)[rows]).nelson_aalen(ended[rows])
    risks = residuals - _left_of(residuals, x)
    found = set()
    for j in limits:
        limit, name = logic.table.values[rows, j], str(logic.table.names[j])
        seen = ~np.isnan(limit)
        y = np.array([limit, risks, residuals])[:, seen]
        sooner = _partial_correlations(y, x[:1, seen])[0, 1:].clip(max=0) ** 2
        unrelated = sooner.max() * seen.sum() < _BY_CHANCE
        if unrelated and Fence(logic, time, HIGH, [name]).is_often_met():
            found.add(j)
    return found


def _some_rows(time: int, logic: Logic) -> Ints:
    rows = np.flatnonzero(~np.isnan(logic.table.values[:, time]))
    return rows[:: len(rows) // _MOST_ROWS + 1]


def limiting(time: int, columns: Collection[int], logic: Logic) -> dict[int, int]:
    """Those that limit the time, and the side: by a rule or, if no gap called for one, in fact."""
    rows = _some_rows(time, logic)
    return {j: side for j in columns if (side := _side(time, j, logic, rows)) is not None}


def _side(time: int, column: int, logic: Logic, rows: Ints) -> int | None:
    table, name = logic.table, str(logic.table.names[column])
    for side in (LOW, HIGH):
        if name in map(str, logic.limits.of.get((str(table.names[time]), side), ())):
            return side
    pair = table.values[:, [time, column]].T
    if any(table.columns[j].categorical for j in (time, column)) or np.isnan(pair).any():
        return None
    for side, (low, high) in ((HIGH, pair), (LOW, pair[::-1])):
        if (low <= high).all():
            passing = np.sort(high[rows]).searchsorted(low[rows]).mean()
            return side if passing > _PASSING_BY_CHANCE else None
    return None


class _Judge:
    """Judges a column given the kept ones, and given all those that are not yet taken."""

    def __init__(
        self, time: int, kept: Collection[int], logic: Logic, layout: Layout, view: View, rows: Ints
    ) -> None:
        self.time, self.values = time, logic.table.values[rows].T
        sources = layout.sources[: len(view.features)]
        mains = (layout.roles[: len(sources)] == MAIN) & (sources < len(self.values))
        self.sources, self.x = sources[mains], view.features[mains][:, rows].astype(float)
        self.kept = np.isin(self.sources, [-1, *kept])
        self.left = self.kept | ~np.isin(self.sources, [*logic.with_followers([time])])

    def taken(self, column: int) -> Echo:
        self.left &= self.sources != column
        alone, *others = (max(self._shares(column, x)) for x in (self.sources < 0, *self._givens()))
        return Echo(column, None, max(alone, *others) > _CLOSE, alone > _CLOSE)

    def strongest(self, columns: Collection[int]) -> int | None:
        strengths = {
            j: strength
            for given in self._givens()[::-1]
            for j in self._shortlist(columns, given)
            if (strength := self._strength(j, given))
        }
        return max(strengths, key=strengths.__getitem__, default=None)

    def goes_with(self, flag: int, mark: Floats, least: float) -> bool:
        seen = ~np.isnan(self.values[flag] + mark)
        given = self.x[self.sources < 0][:, seen]
        share = (
            _partial_correlations(np.array([self.values[flag], mark])[:, seen], given)[0, 1] ** 2
        )
        return bool(share > least and share * seen.sum() > _LEAST_CHI_SQUARE)

    def _givens(self) -> list[Bools]:
        """Two echoes hide each other, but an age at exit shows only beside that at entry."""
        return [self.kept, self.left][: 1 + (3 * self.left.sum() < self.x.shape[1])]

    def _shortlist(self, columns: Collection[int], given: Bools) -> list[int]:
        """By their partial correlations in the filled rows, which are cheap to compute."""
        tried = self.left & np.isin(self.sources, [*columns])
        y, others = self.values[self.time], self.x[given & ~tried]
        x = _left_of(np.vstack([self.x[tried], y]), others)
        gram = x @ x.T + 1e-6 * np.diag((x * x).sum(axis=1) + 1)
        gram = np.linalg.inv(gram) if given[tried].any() else gram
        sizes = gram[-1, :-1] ** 2 / gram.diagonal()[:-1]
        return self.sources[tried][np.argsort(-sizes)[:_SHORTLIST]].tolist()

    def _strength(self, column: int, given: Bools) -> float:
        """0 unless it is an echo."""
        straight, by_rank, in_log = self._shares(column, given)
        least = max(_STRAIGHT, _LEAST_CHI_SQUARE / (~np.isnan(self.values[column])).sum().clip(1))
        echoes = straight > max(least, in_log) or max(straight, by_rank, in_log) > _ANY_SHAPE
        return max(straight, by_rank, in_log) * echoes

    def _shares(self, column: int, given: Bools) -> tuple[float, float, float]:
        """Squared partial correlations, if positive: as they are, of ranks, and with the time's."""
        seen = ~np.isnan(self.values[column])
        x = self.x[given & (self.sources != column)][:, seen]
        if seen.sum() < _FEWEST_ROWS + len(x):
            return 0, 0, 0
        time, own = self.values[[self.time, column]][:, seen]
        scores = ndtri(pd.DataFrame({0: time, 1: own}).rank().to_numpy().T / (len(own) + 1))
        shares = _partial_correlations(np.array([time, own, *scores]), x).clip(0) ** 2
        return shares[0, 1], shares[2, 3], shares[2, 1]


def _partial_correlations(y: Floats, given: Floats) -> Floats:
    products = (left := _left_of(y, given)) @ left.T
    return products / np.sqrt(np.outer(*[products.diagonal()] * 2) + 1e-300)


def _left_of(y: Floats, x: Floats) -> Floats:
    return y - np.linalg.lstsq(x @ x.T, x @ y.T, rcond=1e-12)[0].T @ x
