"""Drawing a predictor against its outcomes' likelihoods.

The joint model is p(x | the rest) p(y | x, the rest), so the first proposes and the second chooses
(Bartlett, Seaman, White and Carpenter 2015). A categorical column's levels are all tried.
Otherwise the best of several proposals challenges the present value, in a multiple-try Metropolis
step that leaves the posterior as it is (Liu 2001).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.chained.cases import Cases, Variants
from pyimpute.chained.context import Context
from pyimpute.chained.drawn import Drawn
from pyimpute.chained.extras import View
from pyimpute.chained.kernels.draws import challenge
from pyimpute.chained.kernels.features import take_cells
from pyimpute.chained.links import Predictive
from pyimpute.chained.restricting import Restrictor
from pyimpute.chained.restriction import Restriction
from pyimpute.chained.sheet import Sheet
from pyimpute.chained.state import ChainState
from pyimpute.chained.ties import Visit

# A row's tries: at the pilot's start, if the pilot never saw it, and with no value to keep.
_FIRST_TRIES, _UNKNOWN_TRIES, _MANY_TRIES = 6.0, 20.0, 60
# The pilot moves them within these limits, until the row stays put about this often.
_FEWEST_TRIES, _MOST_TRIES, _STAYING, _GAIN = 2, 400, 0.2, 2.0
# An outcome is judged on a few proposals, and taken to be at most so many times rarer than most.
_PROBES, _RAREST = 4, 100
_TURNS = 4
_MOST_CELLS, _MOST_CANDIDATES = 6_000_000, 30_000

# Given the cases of a stretch of the rows, draws for the positions `at` within it.
Proposer = Callable[[Cases, slice, Ints], Floats]
Outcomes = Sequence[tuple[Predictive, Floats]]


@dataclass(eq=False)
class Weigher:
    """`outcomes` pairs each drawn model with its values in every row, NaN where it has none."""

    chain: ChainState
    visit: Visit
    outcomes: Outcomes
    _context: Context | None = None

    def draw(
        self,
        drawn: Predictive,
        cases: Cases,
        free: Bools | slice,
        allowed: Bools | None,
        restrictor: Restrictor | None,
    ) -> Floats:
        """The next values of the visit's `free` rows, whose `cases` these are."""
        chain, visit, sheet, rng = self.chain, self.visit, self.chain.sheet, self.chain.rng
        rows = sheet.visits[visit][free]
        if visit.target in sheet.layout.mean_of:
            # Clusters' effects are drawn for normal errors, and another shape would pull on them.
            normal = [
                (replace(each, shape=None) if isinstance(each, Drawn) else each, every)
                for each, every in self.outcomes
            ]
            self._context = Context.drawn(chain, visit.target, rows, partial(_log_density, normal))
        if restrictor is None and (chances := drawn.chances(cases)) is not None:
            odds = self._odds(cases, rows, len(chances)) * (1 if allowed is None else allowed)
            return drawn.values(cases, Restriction(odds), rng)

        def propose(base: Cases, part: slice, at: Ints) -> Floats:
            some = None if allowed is None else allowed[:, part][:, at]
            if restrictor is None:
                return drawn.values(base.take(at), Restriction(some), rng)
            return restrictor.draw(drawn, chain.cases, base.take(at), rows[part][at], some, rng)

        present = chain.cells[sheet.places[visit][free]]
        lapsed = sheet.stale[visit][free] | np.isnan(present)
        if allowed is not None:
            lapsed |= sheet.rules.bars(visit.target, allowed, present)
        if restrictor is not None:
            lapsed |= restrictor.refuses(rows, present)
        known, every = visit in sheet.tries, len(sheet.visits[visit])
        if chain.pilot and not known:
            sheet.tries[visit] = np.full(every, _FIRST_TRIES)
        tries = sheet.tries[visit] if chain.pilot or known else np.full(every, _UNKNOWN_TRIES)
        # With no present value to fall back on, only many tries come near the posterior.
        used = np.maximum(tries[free].round().astype(np.int64), _MANY_TRIES * lapsed)
        present = np.where(lapsed | (chain.fresh and not known), np.nan, present)
        values, stays = self._step(cases, rows, present, used, propose)
        if chain.pilot and not chain.fresh:
            tries[free] = _adapted(tries[free], stays, self._fewest_tries(cases, rows, propose))
        return values

    def _fewest_tries(self, cases: Cases, rows: Ints, propose: Proposer) -> Floats:
        """More for a row whose outcome is unlikely, if its errors are not normal.

        It may have either a rare error or a rare value. With the first it moves freely, so its
        tries would dwindle, and it would never find the second.
        """
        fewest = np.full(len(rows), float(_FEWEST_TRIES))
        for drawn, every in self.outcomes:
            known = ~np.isnan(every[rows])
            if not isinstance(drawn, Drawn) or drawn.shape is None or not known.any():
                continue
            alone, logs = replace(self, outcomes=[(drawn, every)]), np.empty(len(rows))
            for part in self._parts(np.full(len(rows), _PROBES)):
                base, at = cases.between(part), np.arange(len(rows[part])).repeat(_PROBES)
                probed = alone._log_likelihood(base, rows[part], at, propose(base, part, at))
                logs[part] = np.fmax(probed, -1e30).reshape(-1, _PROBES).max(axis=1)
            rarity = np.minimum(np.median(logs[known]) - logs, np.log(_RAREST))
            fewest = np.maximum(fewest, _FEWEST_TRIES * np.exp(rarity) * known)
        return fewest

    def _odds(self, cases: Cases, rows: Ints, levels: int) -> Floats:
        """The likelihood of (levels, rows), relative to each row's best."""
        parts = []
        for part in self._parts(np.full(len(rows), levels)):
            base, some = cases.between(part), rows[part]
            codes, at = np.indices((levels, len(some))).reshape(2, -1)
            parts.append(self._log_likelihood(base, some, at, codes.astype(float)))
        logs = np.fmax(np.hstack([part.reshape(levels, -1) for part in parts]), -1e30)
        return np.exp(np.maximum(logs - logs.max(axis=0), -200))

    def _step(
        self, cases: Cases, rows: Ints, present: Floats, tries: Ints, propose: Proposer
    ) -> tuple[Floats, Floats]:
        """The rows' next values, and their chances of having stayed. NaN cannot stay."""
        values, stays = np.empty((2, len(rows)))
        for part in self._parts(tries + 1):
            base, own = cases.between(part), np.arange(len(rows[part]))
            proposed = propose(base, part, at := own.repeat(tries[part]))
            lapsed = np.isnan(present[part])
            candidates = np.concatenate([np.where(lapsed, proposed[0], present[part]), proposed])
            logs = self._log_likelihood(base, rows[part], np.concatenate([own, at]), candidates)
            uniforms = self.chain.rng.random((2, len(own)))
            values[part] = candidates[challenge(logs, tries[part], lapsed, uniforms, stays[part])]
        return values, stays

    def _parts(self, counts: Ints) -> Iterator[slice]:
        """Stretches of rows whose candidates fit the cache."""
        ends = counts.cumsum()
        most = max(min(_MOST_CELLS // len(self.chain.cases.features), _MOST_CANDIDATES), 1)
        cuts = {0, *ends.searchsorted(range(most, ends[-1], most)).tolist(), len(counts)}
        return (slice(*part) for part in pairwise(sorted(cuts)))

    def _log_likelihood(self, base: Cases, rows: Ints, at: Ints, candidates: Floats) -> Floats:
        """Of each candidate, in its row `at` among `rows`, whose cases are `base`."""
        chain, logic, layout = self.chain, self.chain.sheet.logic, self.chain.sheet.layout
        tried, changed = rows[at], {self.visit.target: candidates}

        def values(column: int) -> Floats:
            return changed[column] if column in changed else chain.values[column][tried]

        for result in logic.results.get(self.visit.target, ()):
            derived = logic.derived(result, values, tried)
            changed[result] = np.where(logic.open[result][tried], derived, values(result))
        # Only the features that change, and those that they are made from, are ever filled in.
        stale = layout.stale(tuple(changed))
        features = np.empty((len(base.features), len(at)), np.float32)
        features[stale.read] = take_cells(base.features, stale.read, at)
        for column, each in changed.items():
            features[layout.places[column]] = layout.codings[column].with_blanks(each)
        layout.refresh(View(features, slice(None), tried, values, logic.fixed), tuple(changed))
        written, others = stale.written, np.zeros(1)
        if self._context is not None:
            scores = features[layout.places[self.visit.target].start]
            shifts, others = self._context.moved(tried, scores)
            written = np.append(written, mean := layout.mean_of[self.visit.target])
            features[mean] = base.features[mean].take(at) + shifts
        cases = Variants(base, at, written, features[written])
        total = _log_density(self.outcomes, cases, rows, at)
        total += others
        return total


def turns(
    sheet: Sheet, visit: Visit, outcomes: Outcomes, free: Bools | slice
) -> list[Bools | slice]:
    """The visit's `free` rows, in sets that may be drawn at once.

    A cluster's rows move together under a `Context`, which counts and hazards fit too badly.
    """
    quadratic = all(isinstance(each, Drawn) for each, _ in outcomes)
    if quadratic or visit.target not in sheet.layout.mean_of:
        return [free]
    clusters = sheet.cases.clusters[sheet.visits[visit]]
    chosen, turn_of = np.arange(len(clusters))[free], np.full(len(clusters), -1)
    turn_of[chosen[clusters[chosen].argsort(kind="stable")]] = np.arange(len(chosen)) % _TURNS
    return [turn_of == turn for turn in range(min(_TURNS, len(chosen)))]


def _log_density(outcomes: Outcomes, cases: Cases, rows: Ints, at: Ints) -> Floats:
    total = np.zeros(len(at))
    for drawn, every in outcomes:
        if (blank := np.isnan(answers := every[rows])).all():
            continue
        answers[blank] = answers[blank.argmin()]
        with np.errstate(all="ignore"):
            logs = drawn.log_density(cases, answers)
        total += np.where(blank[at], 0, logs) if blank.any() else logs
    return total


def _adapted(tries: Floats, stays: Floats, fewest: Floats) -> Floats:
    """A step of Robbins and Monro's (1951) search."""
    return (tries * np.exp(_GAIN * (stays - _STAYING))).clip(fewest, _MOST_TRIES)
