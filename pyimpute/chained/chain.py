"""A chain's sweeps through the columns."""

import math
from collections.abc import Callable, Collection, Mapping
from functools import cache

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.workers import stop_if_cancelled
from pyimpute.chained.balancing import Balance
from pyimpute.chained.cases import Cases
from pyimpute.chained.gated import Gate, gates_of
from pyimpute.chained.hazards import Hazards
from pyimpute.chained.links import Link, Predictive
from pyimpute.chained.restricting import Restrictor
from pyimpute.chained.restriction import Restriction
from pyimpute.chained.skips import UNKNOWN
from pyimpute.chained.state import ChainState
from pyimpute.chained.ties import Visit
from pyimpute.chained.weighing import Outcomes, Weigher, turns

_WARM_UP_SWEEPS = 2
_MOST_OPENING_PASSES = 12


class Chain(ChainState):
    """Fills the cells, a visit at a time."""

    def draw(self, visit: Visit, link: Link) -> Predictive:
        return link.draw(self.cases, self.learned(visit, link), self.rng)

    def sweep(
        self,
        links: Mapping[Visit, Link],
        predictive: Callable[[Visit], Predictive],
        kept: Collection[Visit] = (),
    ) -> dict[int, float]:
        """Visit every column once, and return each one's deviance. Some models are `kept`."""
        sheet = self.sheet
        deviances: dict[int, float] = {}
        latest: dict[int, Predictive] = {}
        visited = {visit.target for visit in links if not visit.outcome}
        waiting = [
            each for each in sheet.logic.balances if all(map(visited.issuperset, each.pairs))
        ]
        if sheet.tied or sheet.weighing or sheet.logic.varying:
            predictive = cache(predictive)
        for visit, link in links.items() if sheet.tied and not self.fresh else ():
            # Midway through a tie, imputed cells disagree with those that are yet to be drawn.
            if visit.target in sheet.tied or link.learns_from_all:
                predictive(visit)

        def fill(visit: Visit, only: Bools | None = None) -> float:
            outcomes = [
                (predictive(each), self._completed(each, links[each]))
                for each in sheet.weighing.get(visit, ())
            ]
            drawn = predictive(visit)
            if not (visit.without or visit.blind) or visit.target not in latest:
                latest[visit.target] = drawn
            return self._fill(visit, drawn, outcomes, only is None and visit in kept, only)

        for visit in links:
            if visit.outcome:
                continue
            target = visit.target
            if waiting:
                waiting = self._balanced(waiting, sheet.logic.depths[target], latest)
            deviances[target] = deviances.get(target, 0.0) + fill(visit)
            for each, rows in self._opened(visit, links) if sheet.logic.varying else ():
                fill(each, rows)
        self._balanced(waiting, np.inf, latest)
        self.fresh = False
        return deviances

    def _opened(self, gate: Visit, visits: Collection[Visit]) -> list[tuple[Visit, Bools]]:
        """Visits to the rows whose follow-ups have just come to apply.

        A blank counts as the mean, so they are drawn at once, and in turn until they agree.
        """
        logic, rows = self.sheet.logic, self.sheet.visits[gate]
        if not (later := logic.varying.intersection(logic.followers.get(gate.target, ()))):
            return []
        opened = np.zeros(len(logic.table.values), dtype=bool)
        for j in later:
            blank = rows[np.isnan(self.values[j][rows]) & logic.open[j][rows]]
            opened[blank] |= logic.applies(self.values, j, blank)
        passes = min(2 * len(later) - 1, _MOST_OPENING_PASSES) * bool(opened.any())
        return [
            (each, opened) for each in visits if each.target in later and not each.outcome
        ] * passes

    def _balanced(
        self, waiting: list[Balance], depth: float, latest: Mapping[int, Predictive]
    ) -> list[Balance]:
        """Move the parts that come before that depth, and return the balances that still wait."""
        for balance in waiting:
            if balance.depth < depth:
                balance.move(self, latest)
                self._refresh_means()
        return [each for each in waiting if each.depth >= depth]

    def warm_up(self, links: Mapping[Visit, Link], sweeps: int = _WARM_UP_SWEEPS) -> None:
        """Sweep with the tuned parameters, which costs no fit."""
        found: dict[Visit, Predictive] = {}

        def estimate(visit: Visit) -> Predictive:
            if visit not in found or links[visit].learns_from_all:
                # The pilot's random starts would lend wild residuals.
                learned = None if self.pilot and self.fresh else self.learned(visit, links[visit])
                found[visit] = links[visit].estimate(self.cases, learned, self.rng)
            return found[visit]

        for _ in range(sweeps):
            self.sweep(links, estimate)

    def _completed(self, visit: Visit, link: Link) -> Floats:
        """An outcome's values, and NaN where it has none or a rule dictates it.

        Nor do its random starts count: a draw that agreed with one could be held there for good.
        """
        settled = isinstance(link, Hazards) and any(
            v.target == link.target for v in self.sheet.settled
        )
        learned = None if self.fresh and not settled else self.learned(visit, link)
        values = self.sheet.table.values[:, visit.target]
        if visit.target in self._states and self.sheet.fitted:
            values = link.known
        return values if learned is None else np.where(np.isnan(learned), values, learned)

    def _fill(
        self,
        visit: Visit,
        drawn: Predictive,
        outcomes: Outcomes,
        kept: bool,
        only: Bools | None = None,
    ) -> float:
        """Returns the deviance: that of its draws, if the model is `kept` and has no new fit.

        `only` marks some of a follow-up's rows.
        """
        stop_if_cancelled()
        sheet, target = self.sheet, visit.target
        rows = sheet.visits[visit]
        free: Bools | slice = slice(None)
        if target in sheet.logic.tracked:
            free = np.ones(len(rows), dtype=bool) if only is None else only[rows]
            if free.any():
                free[free] = sheet.logic.applies(self.values, target, rows[free])
            for balance in () if self.fresh else sheet.logic.balances:
                if target in balance.parts:
                    free &= ~np.isin(rows, balance.holding(self, target))
            for gate in gates_of(drawn):
                if gate.meeting.first and free.any():
                    free[free] = ~self._meet_limit(visit, gate, rows[free])
            if not free.any():
                return drawn.deviance
        deviances = [
            self._fill_rows(visit, drawn, outcomes, kept, each)
            for each in turns(sheet, visit, outcomes, free)
        ]
        return sum(deviances) if kept else drawn.deviance

    def _meet_limit(self, visit: Visit, gate: Gate, rows: Ints) -> Bools:
        """Give some rows their limit, and say which. A row that leaves it has no value to keep."""
        target = visit.target
        restrictor = Restrictor(self.sheet.logic, self.values, target)
        met, ends = restrictor.meets(gate, self.cases, rows, self.rng)
        leaving, table = rows[~met & (self.values[target][rows] == ends)], self.sheet.table
        self.cells[table.gap_slices[target]][table.gap_rows[target].searchsorted(leaving)] = np.nan
        self.write(target, rows[met], ends[met])
        return met

    def _fill_rows(
        self, visit: Visit, drawn: Predictive, outcomes: Outcomes, kept: bool, free: Bools | slice
    ) -> float:
        sheet, target = self.sheet, visit.target
        rows, allowed, ruled = sheet.visits[visit][free], None, target in sheet.logic.tracked
        for column in visit.without:
            if column in self._states:
                self._states[column][rows] = self._forgotten(column, rows)
        if target in self._states:
            allowed = sheet.rules.allowed(target, self._states, rows, self._memory)
            allowed |= ~allowed.any(axis=0)
        gates = gates_of(drawn)
        restrictor = (
            Restrictor(sheet.logic, self.values, target, visit.blind, gates) if ruled else None
        )
        cases = self.cases.take(rows)
        if outcomes:
            weigher = Weigher(self, visit, outcomes)
            values = weigher.draw(drawn, cases, free, allowed, restrictor)
        elif restrictor is not None:
            values = restrictor.draw(drawn, self.cases, cases, rows, allowed, self.rng)
        else:
            values = drawn.values(cases, Restriction(allowed), self.rng)
        if allowed is not None and target in sheet.rules.named:
            self._move_barred(target, rows, values, allowed, restrictor)
        deviance = _deviance(drawn, cases, values) if kept else 0.0
        if ruled:
            self.write(target, rows, values)
        else:
            self.cells[sheet.places[visit][free]] = values
            self._store(target, rows, values)
        self._refresh_means()
        return deviance

    def _move_barred(
        self, target: int, rows: Ints, values: Floats, allowed: Bools, restrictor: Restrictor | None
    ) -> None:
        """A draw's last resort may be a number that a skip bars: take the nearest open answer."""
        rules, logic = self.sheet.rules, self.sheet.logic
        allowed = logic.units(target, rows).pooled(np.logical_and, allowed)
        if not len(barred := np.flatnonzero(rules.bars(target, allowed, values))):
            return
        observed, named = self.sheet.table.values[:, target], rules.named[target][:, None]
        answers, reach = np.union1d(observed[~np.isnan(observed)], named), len(named)
        places = answers.searchsorted(values[barred]) + np.arange(-reach, reach + 1)[:, None]
        near = np.vstack([answers.take(places, mode="clip"), named.repeat(len(barred), axis=1)])
        at = np.tile(barred, len(near))
        # A skip comes before a known result, whose other parts can still yield.
        faults = 2 * rules.bars(target, allowed[:, at], near.ravel())
        if restrictor is not None:
            faults += restrictor.refuses(rows[at], near.ravel())
        faults = logic.units(target, rows[barred]).pooled(np.maximum, faults.reshape(near.shape))
        distances = np.where(faults == faults.min(axis=0), np.abs(near - values[barred]), np.inf)
        values[barred] = near[distances.argmin(axis=0), np.arange(len(barred))]

    def _forgotten(self, column: int, rows: Ints) -> Ints | int:
        """The states of a tied column that is yet to be drawn: unknown, unless answers fix it."""
        logic = self.sheet.logic
        if column not in logic.tracked or not logic.table.columns[column].categorical:
            return UNKNOWN
        levels = Restrictor(logic, self.values, column).demanded_levels(rows)
        return np.where(levels.sum(axis=0) == 1, levels.argmax(axis=0), UNKNOWN)


def _deviance(drawn: Predictive, cases: Cases, values: Floats) -> float:
    logs = drawn.log_density(cases, values)
    return -2 * (total if math.isfinite(total := logs.sum()) else logs[np.isfinite(logs)].sum())
