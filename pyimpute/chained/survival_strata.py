"""Finding the groups whose hazards are not proportional, and so need baselines of their own."""

from collections.abc import Collection

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.risk_sets import RiskSets, log_risks
from pyimpute.chained.screening import Screen
from pyimpute.chained.survival import FEWEST_TIMES
from pyimpute.chained.survival_fits import ended_in, others_than, strongest_predictors
from pyimpute.chained.working import RIDGE

_MOST_LEVELS, _PERIODS, _MOST_TRIED = 12, 3, 3
# Beyond its degrees of freedom: the chi-square, and that for each event, which slopes would lose.
_LEAST_CHI_SQUARE, _LEAST_FOR_EACH = 25.0, 0.02


def find_strata(screen: Screen, time: int, event: int, without: Collection[int]) -> int | None:
    """The column whose levels' events fall earliest or latest, given their numbers."""
    seen = screen.seen[time] & screen.seen[event]
    if screen.levels[time] or seen.sum() < 2 * FEWEST_TIMES:
        return None
    others = others_than(screen, time, event, *without)
    mains = strongest_predictors(screen, time, event, others)
    columns = np.flatnonzero(others[: screen.values.shape[1]]).tolist()
    groups = {j: screen.values[seen, j] for j in columns if 1 < screen.levels[j] <= _MOST_LEVELS}
    x, ended = screen.x[mains][:, seen].T.astype(float), ended_in(screen, event)[seen]
    sets, found = RiskSets.plain(screen.values[seen, time]), dict[int, float]()
    for events in (each for each in (ended, 1 - ended) if each.sum() >= FEWEST_TIMES):
        # A rough test of them all, without their own effects, leaves few to fit.
        rough = _expected(sets, x, events)
        excess = {j: _excess(sets, events, rough, groups[j]) for j in groups}
        for j in sorted(excess, key=excess.__getitem__)[-_MOST_TRIED:]:
            own = groups[j][:, None] == np.unique(groups[j])
            expected = _expected(sets, np.hstack([x, own]), events)
            size = _excess(sets, events, expected, groups[j])
            if size > max(_LEAST_CHI_SQUARE, _LEAST_FOR_EACH * events.sum()):
                found[j] = max(size, found.get(j, 0))
    return max(found, key=found.__getitem__, default=None)


def _periods(sets: RiskSets, events: Floats) -> Ints:
    """Of each time, with about as many events in each."""
    counts = sets.counts(events)
    return ((counts.cumsum() - counts) * _PERIODS // (counts.sum() + 1)).astype(np.int64)


def _expected(sets: RiskSets, x: Floats, events: Floats) -> Floats:
    """(periods, rows) events, by proportional hazards in `x`."""
    ridge, x = np.full(x.shape[1], RIDGE), x - x.mean(axis=0)
    risks = np.exp(log_risks(x @ sets.fit(x, events, ridge, 0 * ridge)[0]))
    steps, periods = sets.counts(events) / sets.totals(risks), _periods(sets, events)
    return np.array([risks * sets.exposures(steps * (periods == k)) for k in range(_PERIODS)])


def _excess(sets: RiskSets, events: Floats, expected: Floats, groups: Floats) -> float:
    """Pearson's chi-square of the events by period and level, less its degrees of freedom."""
    members = 1.0 * (groups[:, None] == np.unique(groups))
    observed = (events * (_periods(sets, events)[sets.last] == np.c_[:_PERIODS])) @ members
    expected = expected @ members
    expected *= observed.sum(axis=0) / expected.sum(axis=0).clip(1e-9)
    freedom = (_PERIODS - 1) * (members.shape[1] - 1)
    return float((np.square(observed - expected) / (expected + 1)).sum() - freedom)
