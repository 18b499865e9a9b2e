"""From `Surv()` formulas to a survival outcome, and to the columns that its hazards can draw."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.analyses import Analysis, Carried
from pyimpute.chained.coding import Layout
from pyimpute.chained.echoes import find_echoes, unrelated_caps
from pyimpute.chained.extras import View
from pyimpute.chained.fencing import fenced, find_fences
from pyimpute.chained.logic import Logic
from pyimpute.chained.reach import ROUNDING, Reach
from pyimpute.chained.survival import FEWEST_TIMES, Clock, Spells, Survival, first_marks
from pyimpute.data.table import Table
from pyimpute.formulas import parse_expression, quote_name
from pyimpute.formulas.formula import Formula, Variable

_MOST_CAUSES, _OFTEN_TOGETHER = 6, 0.2
# If other columns explain more of a time's variance, a regression follows them more closely.
_NEARLY_KNOWN, _MOST_ROWS, _FEWEST_ROWS = 0.8, 2000, 20


def read_survival(
    analyses: Sequence[Analysis], free: Collection[int], logic: Logic, layout: Layout, view: View
) -> Survival:
    """The `analyses` share a time, and their events compete. `view` has no gaps.

    The `free` columns may be found to echo the time.
    """
    formulas, formula = [each.formula for each in analyses], analyses[0].formula
    fixed = {name: values for each in analyses for name, values in each.fixed.items()}
    analysis = replace(analyses[0], fixed=fixed)
    events = list(dict.fromkeys(each.event for each in formulas if each.event))
    strata = list(dict.fromkeys(variable for each in formulas for variable in each.strata))
    entry = next((each.entry for each in formulas if each.entry), None)
    variables = entry, formula.response, *_levels_as_causes(analysis, events), *events
    carried = Carried.learned(analysis, view, strata, [(each,) for each in variables if each])
    centred = (features := carried.at(view))[2 + bool(entry) :]
    firsts, failed = first_marks(centred), (centred[-len(events) :] > 0).any(axis=0)
    marks = np.concatenate([np.unique(firsts[failed]), np.setdiff1d(firsts, firsts[failed])])

    named, marking = analysis.positions([formula.response]), analysis.positions(events)
    times = logic.parts_of(named) or named
    # An event may be derived from a time and its limit, which the spell does not decide.
    limits = [j for time in times for j in logic.positions(logic.limits.limiting(time))]
    causes = [j for j in logic.parts_of(marking) if j in times or j not in logic.parts_of(limits)]
    causes = causes or logic.parts_of(marking)
    marks_own = [j for j in marking if j in causes or j not in logic.parts_of(limits)]
    seen = ~np.isnan(logic.table.values[:, times]).any(axis=1)
    known = np.bincount(features[0, seen].astype(np.int64), minlength=len(carried.groups))
    survival = Survival(carried, bool(entry), marks, times[0], {*named, *marks_own, *causes}, known)
    trial = _Trial(survival, logic, view)
    clocks = (trial.clock(column, times, causes) for column in times)
    time, clock = next(((j, x) for j, x in zip(times, clocks, strict=True) if x), (times[0], None))
    # What a time is counted from may predict its hazards, as any other column may.
    columns = survival.columns - {*times} | ({time} if clock else {*times})
    survival = replace(survival, time=time, columns=columns, origins=[*{*times} - columns])
    kept = {*carried.sources, *(j for each in analyses for j in each.predictors)} - {time}
    kept = {*logic.parts_of(kept | {*marking}), *kept} - logic.with_followers([time])
    kept -= {*causes} - {*carried.sources, *times}
    free = set(free) - kept - logic.with_followers(columns)
    free -= {*logic.parts_of(logic.identities.keys() & limits)}
    ended = failed.astype(float)
    echoes = find_echoes(time, ended, kept, sorted(free), logic, layout, view)
    if caps := unrelated_caps(time, ended, columns, echoes, logic, layout, view):
        kept, free = kept | caps, free - caps
        echoes = find_echoes(time, ended, kept, sorted(free), logic, layout, view)
    survival = replace(survival, echoes=echoes, clock=clock)
    survival = fenced(survival, find_fences(survival, kept, logic), logic, view)
    if not _suits_hazards(survival, logic, layout, view):
        return replace(survival, clock=None)
    alone = len(causes) == 1 and causes[0] not in times
    alone &= fixed.keys().isdisjoint(name for each in events for name in each.columns)
    drawn = alone and (
        survival.cut is not None or _event_needs_hazards(formulas, logic.table, time, causes[0])
    )
    return replace(survival, endings=trial.endings(causes[0]) if drawn else {})


def _event_needs_hazards(formulas: list[Formula], table: Table, time: int, event: int) -> bool:
    """Given the time, the event is logistic in the hazards' terms, as its own regression is.

    That assumes less of the censoring. But it has no strata and no varying slopes, and it can
    misread a time that was drawn.
    """
    lacking = np.isnan(table.values[table.gap_rows[event], time])
    if lacking.sum() > _OFTEN_TOGETHER * len(lacking):
        return True
    return any(each.strata or any(part.terms for part in each.random) for each in formulas)


def _levels_as_causes(analysis: Analysis, events: Sequence[Variable]) -> list[Variable]:
    """A status that has more than two levels has a hazard for each."""
    columns = [analysis.table.columns[j] for j in analysis.positions(events)]
    return [
        replace(Variable.of(each.name), code=parse_expression(f"factor({quote_name(each.name)})"))
        for each in columns
        if 2 < len(each.levels) <= _MOST_CAUSES
    ]


@dataclass(frozen=True, eq=False)
class _Trial:
    """Tries values in a column, to see what the formula and the rules make of them."""

    survival: Survival
    logic: Logic
    view: View

    def spells(self, column: int, values: Floats, rows: Ints) -> Spells:
        def read(j: int) -> Floats:
            if j in self.logic.identities:
                return self.logic.derived(j, read, rows)
            return values if j == column else self.view.values(j)[rows]

        tried = View(self.view.features, rows, rows, read)
        return self.survival.spells(self.survival.carried.at(tried))

    def clock(self, column: int, times: list[int], causes: list[int]) -> Clock | None:
        """If the exit rises with it alike in every row, and no other column shares in its cause."""
        if column in causes and not {*causes} <= {*times}:
            return None
        values, rows = np.unique(self.view.values(column)), np.arange(len(self.view.features[0]))
        if not self.logic.table.columns[column].categorical:
            values = np.union1d(values, Reach.of(values, sharp_ends=False, skewed=True).limits)
        exits = self.spells(column, values, np.zeros(len(values), int)).exits.imag
        first, last = (
            self.spells(column, np.full(len(rows), end), rows).exits.imag for end in values[[0, -1]]
        )
        # Values that differ only by rounding error may give one exit.
        level = (np.diff(exits) <= 0) & (np.diff(values) > ROUNDING * values.std())
        if level.any() or np.ptp(last - first) > self.survival.rounding:
            return None
        return Clock(values, exits, bool(np.ptp(first)), column in causes)

    def endings(self, column: int) -> dict[int, Ints]:
        levels = np.arange(len(self.logic.table.columns[column].levels))
        if len(levels) != len(self.survival.marks):
            return {}
        return {column: self.spells(column, levels.astype(float), 0 * levels).ended.argmax(axis=0)}


def _suits_hazards(survival: Survival, logic: Logic, layout: Layout, view: View) -> bool:
    table = logic.table
    rows = np.flatnonzero(~np.isnan(table.values[:, survival.time]))
    if survival.known.sum() < FEWEST_TIMES:
        return False
    if survival.clock and survival.clock.shifted:
        # What it is counted from explains the column, but not the time.
        return True
    others = set(range(len(table.columns))) - logic.with_followers(survival.own)
    others -= {
        *logic.parts_of(limits := [j for x in survival.fences.values() for j in x.sources]),
        *limits,
    }
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    answers = pd.DataFrame(table.values[rows])
    x = view.features[np.isin(layout.sources, [-1, *others])][:, rows].T.astype(float)
    return not any(
        _nearly_known(each[survival.time], each[list(others)], x)
        for each in (answers, answers.rank())
    )


def _nearly_known(y: pd.Series, others: pd.DataFrame, x: Floats) -> bool:
    """From the features `x` together, or from one of the `others` in the rows that have it."""
    with np.errstate(all="ignore"):
        alone = [y.corr(each, min_periods=_FEWEST_ROWS) for _, each in others.items()]
    if (spare := len(y) - x.shape[1]) > _FEWEST_ROWS:
        left = y - x @ np.linalg.lstsq(x, y, rcond=1e-6)[0]
        if left @ left / spare < (1 - _NEARLY_KNOWN) * y.var():
            return True
    return bool((np.square(alone) > _NEARLY_KNOWN).any())
