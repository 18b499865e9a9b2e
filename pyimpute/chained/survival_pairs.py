"""Finding a survival time and its event among a table's columns.

Any amount that starts near zero and any two-level column can be modelled by two hazards. They are
taken for a survival pair if that fits clearly better than two ordinary regressions, and only one
hazard depends on the rest.
"""

from collections.abc import Callable, Collection
from itertools import product

import numpy as np
from scipy.special import ndtri

from pyimpute._support.arrays import Bools, Floats
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.risk_sets import RiskSets
from pyimpute.chained.screening import Screen
from pyimpute.chained.survival_names import CAUSE, EVENT, PERIODS, PLAIN_TIME, SEX, TIME, called
from pyimpute.chained.working import RIDGE, logistic_residuals
from pyimpute.data.columns import Column

_MOST_NAMED_CAUSES, _MOST_NAMED = 4, 4
_MOST_ROWS, _FEWEST_EVENTS, _SHORTLIST, _MOST_PREDICTORS = 2000, 15, 3, 6
_LEAST_CHI_SQUARE, _NEARLY_AS_WELL, _CENSORING_SHARE = 15.0, 0.7, 0.3
# Ordinary data misfit the regressions too, by up to this share of what the predictors explain.
_MISFIT, _CLEARLY_BETTER = 0.05, 1.15
_ABOUT_AS_WELL, _BETTER, _NEARLY_AS_CLEAR, _OFTEN_EQUAL = -3.0, 2.0, 0.2, 0.15
_EARLIEST, _MOST_ZEROS, _MOST_FEATURES = 0.2, 0.05, 200

# The columns that would echo a time.
Echoes = Callable[[int], list[int]]


def survival_pair(
    problem: ChainedProblem, screen: Screen, free: Collection[int], echoes: Echoes
) -> tuple[int, int] | None:
    """The time and the event, among the `free` columns and any flags of their ends."""
    columns = problem.table.columns
    times = [j for j in free if not columns[j].categorical]
    periods = [j for j in free if _counts_periods(columns[j])]
    ends = {j: time for time in [*times, *periods] for j in _end_flags(problem, screen, time)}
    events = [*(j for j in free if screen.levels[j] == 2), *ends]
    # Where one sex's values all lie below the other's, they look like events before a study's end.
    events = [j for j in events if j not in called(SEX, events, columns)]
    if named := _named_pair(problem, screen, free, events, periods, echoes):
        return named
    if len(screen.x) > _MOST_FEATURES:
        return None
    times = [j for j in times if _starts_at_zero(screen.values[screen.seen[j], j])]
    possible = {time: [j for j in events if ends.get(j, time) == time] for time in times}
    hints = [hint for time, own in possible.items() if own for hint in _hints(screen, time, own)]
    gains = {pair: _gain(screen, *pair) for _, pair in sorted(hints, reverse=True)[:_SHORTLIST]}
    best = max(gains, key=gains.__getitem__, default=None)
    if best and gains[best] > 2 * np.log(len(times) * len(events)):
        return best
    # An echo of the time would hide it from that search.
    times, events = called(PERIODS, times, columns), called(EVENT, events, columns)
    return _best_pair(screen, times, events, echoes)


def _named_pair(
    problem: ChainedProblem,
    screen: Screen,
    free: Collection[int],
    events: list[int],
    periods: list[int],
    echoes: Echoes,
) -> tuple[int, int] | None:
    """The only time and event that are named so. A count of `periods` must fit hazards too."""
    columns = problem.table.columns

    times = called(TIME, (j for j in free if not columns[j].categorical), columns)
    derived = (j for j in problem.logic.identities if not screen.levels[j])
    times, events = times or called(TIME, derived, columns), called(EVENT, events, columns)
    endings = events or [j for j in called(CAUSE, free, columns) if _few_codes(columns[j])]
    if len(times) == len(endings) == 1:
        return times[0], endings[0]
    early = [j for j in times if _starts_at_zero(screen.values[screen.seen[j], j])]
    if pair := _best_pair(screen, early, events, echoes):
        return pair
    if len(endings) == 1 and (plain := called(PLAIN_TIME, times, columns)):
        return plain[0], endings[0]
    if len(events) == 1 and periods:
        gains = {j: _gain_in_periods(screen, j, events[0]) for j in periods}
        if gains[best := max(gains, key=gains.__getitem__)] > _ABOUT_AS_WELL:
            return best, events[0]
    return None


def fits_hazards(screen: Screen, time: int, event: int, without: Collection[int]) -> bool:
    """Whether they describe a pair about as well as regressions, whatever censors it."""
    if (
        screen.levels[time]
        or screen.levels[event] > 2
        or not (judged := _judged(screen, time, event, without))
    ):
        return True
    hazards, time_first, _ = _likelihoods(*judged)
    return bool(hazards.sum() - time_first > _ABOUT_AS_WELL)


def _best_pair(
    screen: Screen, times: list[int], events: list[int], echoes: Echoes
) -> tuple[int, int] | None:
    """Of those that fit hazards, the one whose event depends most on the other columns."""
    gains = {}
    # As many events as times are taken to stand in the same order.
    pairs = zip(times, events, strict=True) if len(times) == len(events) else product(times, events)
    for pair in pairs if max(len(times), len(events)) <= _MOST_NAMED else ():
        if judged := _judged(screen, *pair, [*times, *events, *echoes(pair[0])]):
            hazards, time_first, _ = _likelihoods(*judged)
            own, others = screen.values[:, [pair[0]]], screen.values[:, times]
            # Among several, names are too little; but only spells often end at another's time.
            shared = np.sort((own == others).mean(axis=0))[:-1].max(initial=0) > _OFTEN_EQUAL
            gain = (1 - _MISFIT) * hazards.sum() - time_first
            if gain > (_ABOUT_AS_WELL if shared else _BETTER):
                gains[pair] = np.ptp(hazards)
    best = max(gains.values(), default=0)

    def precedence(pair: tuple[int, int]) -> tuple[bool, bool, float]:
        """A death is best modelled given a relapse. Otherwise a time with gaps has more need."""
        time, others = screen.values[:, [pair[0]]], screen.values[:, times]
        below, meets, above = (
            x.any(axis=0) for x in (others < time, others == time, others > time)
        )
        return not (below & meets & ~above).any(), not screen.seen[pair[0]].all(), gains[pair]

    clear = (pair for pair, gain in gains.items() if gain >= _NEARLY_AS_CLEAR * best)
    return max(clear, key=precedence, default=None)


def _few_codes(column: Column) -> bool:
    return 2 < len(column.levels) <= _MOST_NAMED_CAUSES and column.levels.dtype.kind in "iuf"


def _counts_periods(column: Column) -> bool:
    """Without such a name, so few values are far more often a rating."""
    numbers = len(column.levels) > 2 and column.levels.dtype.kind in "iuf" and column.has_order
    return numbers and any(each.search(str(column.name)) for each in (TIME, PERIODS))


def _end_flags(problem: ChainedProblem, screen: Screen, time: int) -> list[int]:
    """If follow-up ends on one day and no one drops out, a rule derives the event from the time."""
    values, found = screen.values[:, time], []
    for flag in problem.logic.results.get(time, ()):
        if screen.levels[flag] == 2 and (seen := screen.seen[time] & screen.seen[flag]).any():
            last, ended = values[seen] == values[seen].max(), _ended(screen, flag)[seen]
            if (ended == last).all() or (ended != last).all():
                found.append(flag)
    return found


def _ended(screen: Screen, event: int) -> Floats:
    """1 for the higher of its two values, 0 for the lower, and NaN for a gap."""
    values = screen.values[:, event]
    return np.where(screen.seen[event], values == np.fmax.reduce(values), np.nan)


def _starts_at_zero(values: Floats) -> bool:
    """A heap at zero itself marks an amount, such as days of drinking."""
    early = len(values) and 0 <= values.min() < _EARLIEST * np.median(values)
    return bool(early and np.mean(values == 0) < _MOST_ZEROS)


def others_than(screen: Screen, *columns: int) -> Bools:
    return ~np.isin(np.arange(len(screen.seen)), columns)


def martingale_residuals(sets: RiskSets, ended: Floats, seen: Bools) -> Floats:
    """(causes, rows) with no predictors, from the rows `seen`, and NaN in the others."""
    residuals = np.full((len(ended), len(seen)), np.nan)
    residuals[:, seen] = [each - sets.nelson_aalen(each) for each in ended]
    return residuals


def _hints(screen: Screen, time: int, events: list[int]) -> list[tuple[float, tuple[int, int]]]:
    """Pairs whose martingale residual is predicted about as well as either column itself."""
    rows = np.flatnonzero(screen.seen[time])
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    rows = rows[screen.values[rows, time].argsort(kind="stable")]
    kept = screen.sources != time
    x, count = screen.x[kept][:, rows], len(rows)
    if count < 2 * len(x):
        return []
    own = screen.sources[kept].searchsorted(events)
    ended = np.array([_ended(screen, event)[rows] for event in events])
    causes = np.nan_to_num(np.array([ended, 1 - ended], np.float32))
    martingales = causes - (causes / np.arange(count, 0, -1, dtype=np.float32)).cumsum(axis=2)
    scores = np.broadcast_to(ndtri((np.arange(count) + 0.5) / count), (1, *ended.shape))
    y = np.concatenate([martingales, causes[:1], scores], dtype=np.float32)
    y = (y - y.mean(axis=2, keepdims=True)) / y.std(axis=2, keepdims=True).clip(1e-6)
    gram = (x @ x.T).astype(float)
    inverse, cross = np.linalg.inv(gram + np.diag(RIDGE + 1e-4 * gram.diagonal())), y @ x.T
    slopes = cross @ inverse
    # Each event is taken out of its own predictors.
    taken = slopes[:, range(len(own)), own] ** 2 / inverse[own, own]
    squares = (slopes * cross).sum(axis=2) - taken - (len(x) - 2)
    best, other = squares[:2].max(axis=0), squares[:2].min(axis=0)
    ratios = best / squares[2:].max(axis=0).clip(1)
    likely = (best > _LEAST_CHI_SQUARE) & (other < _CENSORING_SHARE * best + 2 * len(x) ** 0.5)
    likely &= (ratios > _NEARLY_AS_WELL) & (causes.sum(axis=2).min(axis=0) >= _FEWEST_EVENTS)
    return [(float(ratios[i]), (time, events[i])) for i in np.flatnonzero(likely)]


def _judged(
    screen: Screen, time: int, event: int, without: Collection[int] = ()
) -> tuple[Floats, Floats, Floats] | None:
    """The strongest predictors, the times and the events, in enough rows that have them."""
    seen, ended = screen.seen[time] & screen.seen[event], _ended(screen, event)
    sets = RiskSets.plain(screen.values[seen, time])
    residuals = martingale_residuals(sets, np.array([ended, 1 - ended])[:, seen], seen)
    others = others_than(screen, time, event, *without)
    fits = [screen.main_effects(each, others) for each in residuals]
    mains, strengths = max(fits, key=lambda fit: fit[1].max())
    mains = mains[1 : 1 + _MOST_PREDICTORS]
    mains = mains[strengths[screen.sources[mains]] > 2]
    rows = seen & screen.seen[screen.sources[mains[:2]]].all(axis=0)
    x, ended = screen.x[mains][:, rows].astype(float), ended[rows]
    if not len(mains) or min(ended.sum(), (1 - ended).sum()) < _FEWEST_EVENTS:
        return None
    return x - x.mean(axis=1, keepdims=True), screen.values[rows, time], ended


def _gain_in_periods(screen: Screen, time: int, event: int) -> float:
    """As `_gain`, with logistic hazards in each period, and none for the censoring's predictors."""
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


def _gain(screen: Screen, time: int, event: int) -> float:
    """The log-likelihood that predictors add to two hazards, less what they add to regressions."""
    if (judged := _judged(screen, time, event)) is None:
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
