"""A problem's links, in the order of their visits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyimpute._support.errors import option
from pyimpute._support.limits import require_storage
from pyimpute.chained.cases import Cases
from pyimpute.chained.choosing import choose_structure
from pyimpute.chained.equation import Equation
from pyimpute.chained.gates import with_blind_visits
from pyimpute.chained.laying_out import lay_out
from pyimpute.chained.linking import make_link
from pyimpute.chained.links import Link
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.sheet import Sheet
from pyimpute.chained.ties import Block, Lacks, Visit, choose_blocks, connected_sets, schedule
from pyimpute.chained.tightness import find_ties
from pyimpute.sampling.job import Run
from pyimpute.sampling.streams import SCREENING

LONGEST_KEPT = 4
_ROWS_TO_KEEP, _SHARE_KEPT_ONCE, _SHARE_KEPT_LONGEST = 300, 0.35, 0.15

# Roughly, for each of a table's features in each row. Small work stays on the caller's thread.
_SECONDS_A_CELL = 1e-8


@dataclass(frozen=True, eq=False)
class System:
    """The links, and what their chains share. They are tuned before any chain starts."""

    problem: ChainedProblem
    sheet: Sheet
    blocks: Sequence[Block]
    links: Mapping[Visit, Link]
    every_column: bool

    @property
    def used(self) -> dict[Visit, Link]:
        """The links that have gaps to fill in this table, and their outcomes'."""
        needed = needed_visits(self.sheet)
        return {visit: each for visit, each in self.links.items() if visit in needed}

    @cached_property
    def kept(self) -> dict[Visit, int]:
        """The sweeps that one draw of a link's parameters serves, where that is more than one.

        Parameters give about gaps / rows of the variance between imputations, and what a chain has
        imputed moves them by a part of that. So the fewer the gaps, the less a refit can change.
        """
        found, sheet = {}, self.sheet
        for visit, link in self.used.items() if self.problem.needs_chain else ():
            if isinstance(link, Equation) and link.regressions and not len(link.censored):
                rows, gaps = link.regressions[0].rows, len(sheet.visits.get(visit, ()))
                if link.learns_from_all:
                    # What it draws or weighs feeds its own next fit, which counts against it.
                    weighed = (sheet.visits[v] for v, own in sheet.weighing.items() if visit in own)
                    gaps = 2 * (len(sheet.table.gap_rows[visit.target]) + sum(map(len, weighed)))
                if rows >= _ROWS_TO_KEEP and gaps <= _SHARE_KEPT_ONCE * rows:
                    found[visit] = LONGEST_KEPT if gaps <= _SHARE_KEPT_LONGEST * rows else 2
        return found

    @property
    def seconds_each(self) -> float:
        return len(self.sheet.layout.sources) * self.sheet.cases.count * _SECONDS_A_CELL


def needed_visits(sheet: Sheet) -> set[Visit]:
    filling = [visit for visit, rows in sheet.visits.items() if len(rows)]
    return {each for visit in filling for each in (visit, *sheet.weighing.get(visit, ()))}


def build_system(problem: ChainedProblem, run: Run, *, every_column: bool = False) -> System:
    """`every_column` also fits the links that only other rows could need."""
    table, logic = problem.table, problem.logic
    layout, features, clusters = lay_out(table, problem.design, logic.presences())
    lacks = lacks_of(problem)
    direct, derived = find_ties(problem, layout, features, lacks.gaps.any(axis=1) | every_column)
    ties, rng = connected_sets(direct | derived), run.shared(SCREENING)
    problem, layout = choose_structure(
        problem, layout, features, clusters, ties, rng, every_column=every_column
    )
    cases = Cases(features, clusters)
    after = {j: firsts for j, firsts in problem.structure.after.items() if firsts}
    problem = replace(problem, logic=(logic := logic.in_order(after)))
    together = [(first, later) for later, firsts in after.items() for first in firsts]
    for time, survival in problem.structure.hazards.items():
        # A study's last day and its censoring would hold each other in place.
        together += [(time, event) for event in survival.columns - {time} if time in problem.timed]
    for j, k in together:
        direct[j, k] = direct[k, j] = direct[j, k] or lacks.gaps[[j, k]].all(axis=0).any()
    # A weighed column leads its tie, unless rules have already settled the order.
    leaders = set(problem.structure.outcomes) - logic.tracked - set(problem.rules.state_counts)
    # So does a gate: a column drawn without it would be held in place by its follow-ups.
    leaders |= {gate for gate in logic.followers if logic.asked(gate)}
    blocks = choose_blocks(direct, derived, lacks, logic.depths, leaders)
    visits = with_blind_visits(schedule(blocks, lacks, logic.depths), logic, problem.predicts)
    links = {}
    for visit, rows in visits.items():
        if len(rows) or (every_column and visit.target not in logic.identities):
            part = np.inf if every_column else len(rows) / lacks.gaps[visit.target].sum()
            links[visit] = make_link(problem, layout, cases, visit, part)
    weighing = {visit: found for visit in links if (found := problem.weighing(visit))}
    outcomes = dict.fromkeys(each for found in weighing.values() for each in found)
    links |= {visit: make_link(problem, layout, cases, visit) for visit in outcomes}
    regressions = [each for link in links.values() for each in link.regressions]
    size = sum(len(each.likelihood.terms.features) ** 2 for each in regressions)
    require_storage(size, "the models", f"Give shorter lists in {option('predictors')}.")
    sheet = Sheet(table, layout, problem.rules, cases, visits, logic, weighing, problem.spikes)
    return System(problem, sheet, blocks, links, every_column)


def lacks_of(problem: ChainedProblem) -> Lacks:
    table, logic = problem.table, problem.logic
    unseen = np.isnan(table.values.T)
    gaps = (unseen if table.wanted is None else table.wanted.T).copy()
    gaps[list(logic.identities)] = False
    loose = np.ones_like(gaps)
    # A tie would part a cluster's rows between visits.
    loose[list(logic.per_cluster)] = False
    for column in logic.censored:
        loose[column, problem.censored_rows(column)] = False
    for balance in logic.balances:
        for part, lacking in balance.lacking.items():
            loose[part, balance.rows[lacking]] = False
    return Lacks(gaps, gaps & loose, unseen & loose)
