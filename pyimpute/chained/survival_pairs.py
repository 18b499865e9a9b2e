"""Finding a survival time and its event among a table's columns.

Any amount that starts near zero and any two-level column can be modelled by two hazards. They are
taken for a survival pair if that fits clearly better than two ordinary regressions, and only one
hazard depends on the rest.
"""

from collections.abc import Callable, Collection, Mapping
from itertools import product

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.screening import Screen
from pyimpute.chained.survival_fits import (
    ABOUT_AS_WELL,
    advantages,
    ended_in,
    entry_dates,
    gain_in_periods,
    gain_over_regressions,
    likely_pairs,
)
from pyimpute.chained.survival_names import CAUSE, EVENT, PERIODS, PLAIN_TIME, SEX, TIME, called
from pyimpute.data.columns import Column
from pyimpute.data.finding.orders import ENTRY, EXIT

_MOST_NAMED_CAUSES, _MOST_NAMED = 4, 4
_SHORTLIST, _BETTER, _NEARLY_AS_CLEAR, _OFTEN_EQUAL = 3, 2.0, 0.2, 0.15
_FAR_RARER = 0.1
_EARLIEST, _SOON, _MOST_ZEROS, _MOST_FEATURES = 0.2, 0.5, 0.05, 200

# From a time: itself, and the sources that would echo or limit it.
Companions = Callable[[int], list[int]]


def survival_pair(
    problem: ChainedProblem, screen: Screen, free: Collection[int], echoes: Companions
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
    least = 2 * np.log(max(len(times) * len(events), 1))
    dates = {j: entry_dates(screen, j) for j, own in possible.items() if own}
    # An echo would hide a time, but a strong predictor may pass for one.
    for without in (lambda time: [time], echoes):
        if gains := _unnamed_pairs(screen, possible, dates, without, least):
            return _earliest(screen, times, gains)
    times, events = called(PERIODS, times, columns), called(EVENT, events, columns)
    return _best_pair(screen, times, events, echoes)


def named_spell(
    problem: ChainedProblem, screen: Screen, free: Collection[int]
) -> tuple[int, int, int] | None:
    """An exit, an event and the nearest entry, as in a register of ages, if no time is named."""
    columns = problem.table.columns
    numbers = [j for j in range(len(columns)) if not columns[j].categorical]
    derived = (k for j in {*numbers} & {*free} for k in _end_flags(problem, screen, j))
    flags = called(EVENT, [*(j for j in free if screen.levels[j] == 2), *derived], columns)
    events = flags or [j for j in called(CAUSE, free, columns) if _few_codes(columns[j])]
    lengths = {}
    for end in called(EXIT, {*numbers} & {*free}, columns) if len(events) == 1 else ():
        for start in called(ENTRY, {*numbers} & {*free} - {end}, columns):
            starts, ends = screen.values[screen.seen[start] & screen.seen[end]].T[[start, end]]
            # Columns in other units may be in order too, but do not overlap.
            if len(ends) and (starts <= ends).all() and ends.min() < starts.max():
                lengths[end, start] = (ends - starts).mean()
    if not lengths:
        return None
    end, start = min(lengths, key=lengths.__getitem__)
    return None if called(TIME, {*numbers} - {end, start}, columns) else (end, events[0], start)


def _unnamed_pairs(
    screen: Screen,
    possible: Mapping[int, list[int]],
    dates: Mapping[int, Mapping[int, Ints]],
    without: Companions,
    least: float,
) -> dict[tuple[int, int], float]:
    """Of some times, with their `possible` events and entry `dates`, the pairs that fit hazards."""
    hidden = {j: [*without(j), *dates[j]] for j in dates}
    hints = [x for j in hidden for x in likely_pairs(screen, j, possible[j], hidden[j])]
    pairs, gains = [pair for _, pair in sorted(hints, reverse=True)], {}
    for time, event in pairs[:_SHORTLIST]:
        # An echo's own event goes with it.
        others = [k for j, k in pairs if j != time and j in hidden[time]]
        gain = gain_over_regressions(screen, time, event, [*hidden[time], *others])
        ends = [*dates[time].values(), *_often_equal(screen, time, hidden[time])]
        censored = any(_end_alike(screen, event, rows) for rows in ends)
        if gain > (floor := ABOUT_AS_WELL if censored else least):
            gains[time, event] = gain - min(floor, 0)
    return gains


def _often_equal(screen: Screen, time: int, others: list[int]) -> list[Ints]:
    """The rows in which it equals each that it often does. Spells often end at another's time."""
    columns = (j for j in others if j != time and j < screen.values.shape[1])
    equal = (screen.values[:, time] == screen.values[:, j] for j in columns)
    return [each.nonzero()[0] for each in equal if each.mean() > _OFTEN_EQUAL]


def _end_alike(screen: Screen, event: int, rows: Ints) -> bool:
    """Whether one of its levels is far rarer in those rows than in all."""
    ended = ended_in(screen, event)
    rare = (np.nansum(x[rows]) < _FAR_RARER * len(rows) * np.nanmean(x) for x in (ended, 1 - ended))
    return any(rare)


def _named_pair(
    problem: ChainedProblem,
    screen: Screen,
    free: Collection[int],
    events: list[int],
    periods: list[int],
    echoes: Companions,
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
        gains = {j: gain_in_periods(screen, j, events[0]) for j in periods}
        if gains[best := max(gains, key=gains.__getitem__)] > ABOUT_AS_WELL:
            return best, events[0]
    return None


def _best_pair(
    screen: Screen, times: list[int], events: list[int], echoes: Companions
) -> tuple[int, int] | None:
    """Of those that fit hazards, the one whose event depends most on the other columns."""
    gains = {}
    # As many events as times are taken to stand in the same order.
    pairs = zip(times, events, strict=True) if len(times) == len(events) else product(times, events)
    for pair in pairs if max(len(times), len(events)) <= _MOST_NAMED else ():
        gain, contrast = advantages(screen, *pair, [*times, *events, *echoes(pair[0])])
        # Among several, names are too little.
        if gain > (ABOUT_AS_WELL if _often_equal(screen, pair[0], times) else _BETTER):
            gains[pair] = contrast
    return _earliest(screen, times, gains)


def _earliest(
    screen: Screen, times: list[int], gains: Mapping[tuple[int, int], float]
) -> tuple[int, int] | None:
    """Among the pairs that are nearly as clear as the clearest."""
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
            last, ended = values[seen] == values[seen].max(), ended_in(screen, flag)[seen]
            if (ended == last).all() or (ended != last).all():
                found.append(flag)
    return found


def _starts_at_zero(values: Floats) -> bool:
    """A heap at zero itself marks an amount, such as days of drinking."""
    early = len(values) and 0 <= values.min() < _EARLIEST * np.median(values)
    # A few zeros may be codes, as they are among diastolic pressures.
    early = early and np.quantile(values, _MOST_ZEROS) < _SOON * np.median(values)
    return bool(early and np.mean(values == 0) < _MOST_ZEROS)
