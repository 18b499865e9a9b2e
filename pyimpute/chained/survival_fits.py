"""How well hazards describe a time and an event, beside ordinary regressions."""

from collections.abc import Collection

import numpy as np
from scipy.special import ndtri

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.chained.risk_sets import RiskSets
from pyimpute.chained.screening import Screen
from pyimpute.chained.working import RIDGE, logistic_residuals

_MOST_ROWS, _FEWEST_EVENTS, _MOST_PREDICTORS = 2000, 15, 6
_LEAST_CHI_SQUARE, _NEARLY_AS_WELL, _CENSORING_SHARE = 15.0, 0.7, 0.3
# Ordinary data misfit the regressions too, by up to this share of what the predictors explain.
_MISFIT, _CLEARLY_BETTER = 0.05, 1.15
ABOUT_AS_WELL = -3.0
# In the time's standard deviations, and as a share of the rows.
_ON_THE_LINE, _OFTEN_ON_IT, _STEEP = 0.05, 0.1, 10


def fits_hazards(screen: Screen, time: int, event: int, without: Collection[int]) -> bool:
    """Whether they describe a pair about as well as regressions, whatever censors it."""
    if (
        screen.levels[time]
        or screen.levels[event] > 2
        or not (judged := _judged(screen, time, event, without))
    ):
        return True
    hazards, time_first, _ = _likelihoods(*judged)
    return bool(hazards.sum() - time_first > ABOUT_AS_WELL)


def advantages(
    screen: Screen, time: int, event: int, without: Collection[int]
) -> tuple[float, float]:
    """The hazards' over regressions, and that of one cause's predictors over the other's."""
    if not (judged := _judged(screen, time, event, without)):
        return -np.inf, 0.0
    hazards, time_first, _ = _likelihoods(*judged)
    return (1 - _MISFIT) * hazards.sum() - time_first, np.ptp(hazards)


def ended_in(screen: Screen, event: int) -> Floats:
    """1 for the higher of its two values, 0 for the lower, and NaN for a gap."""
    values = screen.values[:, event]
    return np.where(screen.seen[event], values == np.fmax.reduce(values), np.nan)


def others_than(screen: Screen, *columns: int) -> Bools:
    return ~np.isin(np.arange(len(screen.seen)), columns)


def martingale_residuals(sets: RiskSets, ended: Floats, seen: Bools) -> Floats:
    """(causes, rows) with no predictors, from the rows `seen`, and NaN in the others."""
    residuals = np.full((len(ended), len(seen)), np.nan)
    residuals[:, seen] = [each - sets.nelson_aalen(each) for each in ended]
    return residuals


def entry_dates(screen: Screen, time: int) -> dict[int, Ints]:
    """The columns along which the longest times fall in a line, and some rows that lie on it.

    They do so if a study closes on one day.
    """
    rows, found = np.flatnonzero(screen.seen[time]), {}
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    for j in (j for j in range(screen.values.shape[1]) if j != time and not screen.levels[j]):
        both = rows[screen.seen[j, rows]]
        points = screen.values[np.ix_(both, [j, time])].T
        if (on := _on_a_line(points)).any() or (on := _on_a_line(points[::-1])).any():
            found[j] = both[on]
    return found


def _on_a_line(points: Floats) -> Bools:
    """Which of (2, rows) points lie on a falling line, if many do and none lies above it."""
    none = np.zeros(points.shape[1], dtype=bool)
    if len(none) < 2 * _FEWEST_EVENTS:
        return none
    low, high = np.sort(points[0])[[fifth := len(none) // 5, -fifth]]
    sides = points[0] <= low, points[0] >= high
    early, late = (points[:, np.where(each, points[1], -np.inf).argmax()] for each in sides)
    (run, rise), near = late - early, _ON_THE_LINE * points[1].std()
    if run <= 0 or rise > -_STEEP * near:
        return none
    above = points[1] - early[1] - (points[0] - early[0]) * rise / run
    return above > -near if above.max() < near and np.mean(above > -near) > _OFTEN_ON_IT else none


def likely_pairs(
    screen: Screen, time: int, events: list[int], without: Collection[int] = ()
) -> list[tuple[float, tuple[int, int]]]:
    """Pairs whose martingale residual is predicted about as well as either column itself."""
    rows = np.flatnonzero(screen.seen[time])
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    rows = rows[screen.values[rows, time].argsort(kind="stable")]
    kept = ~np.isin(screen.sources, [time, *without])
    x, count = screen.x[kept][:, rows], len(rows)
    if count < 2 * len(x):
        return []
    held = np.flatnonzero(np.isin(events, screen.sources[kept]))
    own = screen.sources[kept].searchsorted(np.take(events, held))
    ended = np.array([ended_in(screen, event)[rows] for event in events])
    causes = np.nan_to_num(np.array([ended, 1 - ended], np.float32))
    martingales = causes - (causes / np.arange(count, 0, -1, dtype=np.float32)).cumsum(axis=2)
    scores = np.broadcast_to(ndtri((np.arange(count) + 0.5) / count), (1, *ended.shape))
    y = np.concatenate([martingales, causes[:1], scores], dtype=np.float32)
    y = (y - y.mean(axis=2, keepdims=True)) / y.std(axis=2, keepdims=True).clip(1e-6)
    gram = (x @ x.T).astype(float)
    inverse, cross = np.linalg.inv(gram + np.diag(RIDGE + 1e-4 * gram.diagonal())), y @ x.T
    slopes = cross @ inverse
    # Each event is taken out of its own predictors.
    taken = np.zeros(y.shape[:2])
    taken[:, held] = slopes[:, held, own] ** 2 / inverse[own, own]
    squares = (slopes * cross).sum(axis=2) - taken - (len(x) - 2)
    best, other = squares[:2].max(axis=0), squares[:2].min(axis=0)
    ratios = best / squares[2:].max(axis=0).clip(1)
    likely = (best > _LEAST_CHI_SQUARE) & (other < _CENSORING_SHARE * best + 2 * len(x) ** 0.5)
    likely &= (ratios > _NEARLY_AS_WELL) & (causes.sum(axis=2).min(axis=0) >= _FEWEST_EVENTS)
    return [(float(ratios[i]), (time, events[i])) for i in np.flatnonzero(likely)]


def strongest_predictors(screen: Screen, time: int, event: int, others: Bools) -> Ints:
    """The features of the `others` that matter most to either hazard."""
    seen, ended = screen.seen[time] & screen.seen[event], ended_in(screen, event)
    sets = RiskSets.plain(screen.values[seen, time])
    residuals = martingale_residuals(sets, np.array([ended, 1 - ended])[:, seen], seen)
    fits = [screen.main_effects(each, others) for each in residuals]
    mains, strengths = max(fits, key=lambda fit: fit[1].max())
    mains = mains[1 : 1 + _MOST_PREDICTORS]
    return mains[strengths[screen.sources[mains]] > 2]


def _judged(
    screen: Screen, time: int, event: int, without: Collection[int] = ()
) -> tuple[Floats, Floats, Floats] | None:
    """The strongest predictors, the times and the events, in enough rows that have them."""
    seen, ended = screen.seen[time] & screen.seen[event], ended_in(screen, event)
    mains = strongest_predictors(screen, time, event, others_than(screen, time, event, *without))
    rows = seen & screen.seen[screen.sources[mains[:2]]].all(axis=0)
    x, ended = screen.x[mains][:, rows].astype(float), ended[rows]
    if not len(mains) or min(ended.sum(), (1 - ended).sum()) < _FEWEST_EVENTS:
        return None
    return x - x.mean(axis=1, keepdims=True), screen.values[rows, time], ended


def gain_in_periods(screen: Screen, time: int, event: int) -> float:
    """Over regressions, of logistic hazards in each period. No predictor decides the censoring."""
    if (judged := _judged(screen, time, event)) is None:
        return -np.inf
    x, times, ended = judged
    periods, rows = (np.arange(times.max() + 1)[:, None] <= times).nonzero()
    last, early = periods == times[rows], periods < times.max()

    def gain(y: Bools, among: Bools) -> float:
        """Periods in which all or none of them end say nothing."""
        shares = np.bincount(periods, y * among) / np.bincount(periods, among).clip(1)
        if not (among := among & (shares % 1 > 0)[periods]).any():
            return 0.0
        given = 1.0 * (np.unique(periods[among])[:, None] == periods[among])
        given[0] = 1
        return _logistic_gain(y[among].astype(float), given, x[:, rows[among]]) - len(x) / 2

    hazards = max(gain(last & (ended[rows] == k), periods >= 0) for k in (0, 1))
    return hazards - gain(last, early) - gain(ended[rows] > 0, last)


def gain_over_regressions(screen: Screen, time: int, event: int, without: Collection[int]) -> float:
    """The log-likelihood that predictors add to two hazards, less what they add to regressions."""
    if (judged := _judged(screen, time, event, without)) is None:
        return -np.inf
    (x, _, ended), (hazards, time_first, groups_first) = judged, _likelihoods(*judged)
    each_event = (hazards - len(x)) / [ended.sum(), (1 - ended).sum()]
    if each_event.min() > _CENSORING_SHARE * each_event.max():
        return -np.inf
    if groups_first > _CLEARLY_BETTER * hazards.sum():
        return -np.inf
    return float((1 - _MISFIT) * hazards.sum() - time_first)


def _likelihoods(x: Floats, times: Floats, ended: Floats) -> tuple[Floats, float, float]:
    """What `x` adds to each hazard; and to two regressions, with the time first or the event."""
    sets, ridge = RiskSets.plain(times), np.full(len(x), RIDGE)
    causes = np.array([ended, 1 - ended])
    hazards = np.array([sets.fit(x.T, each, ridge, 0 * ridge)[2] for each in causes])
    hazards -= [sets.fit(0 * x.T, each, ridge, 0 * ridge)[2] for each in causes]
    ranks = sets.exposures(sets.counts(np.ones(len(ended))))
    score = ndtri((ranks - 0.5) / len(ended))
    score -= score.mean()
    curve = np.array([np.ones(len(score)), score, score**2])
    time_first = _normal_gain(score, x) + _logistic_gain(ended, curve, x)
    # A measurement may follow the predictors in one group alone, as testosterone does in men.
    groups_first = sum(_normal_gain(score[each], x[:, each]) for each in causes > 0) - len(x)
    return hazards, time_first, groups_first + _logistic_gain(ended, curve[:1], x)


def _normal_gain(y: Floats, x: Floats) -> float:
    y, x = y - y.mean(), x - x.mean(axis=1, keepdims=True)
    left = y - np.linalg.solve(x @ x.T + RIDGE * np.eye(len(x)), x @ y) @ x
    return float(len(y) / 2 * np.log((y @ y + 1e-12) / (left @ left + 1e-12)))


def _logistic_gain(y: Floats, given: Floats, x: Floats) -> float:
    before, after = (
        np.log1p(logistic_residuals(design, y)[1] ** 2).sum()
        for design in (given, np.vstack([given, x]))
    )
    return float(before - after)
