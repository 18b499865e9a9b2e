"""Choosing each model's terms and scale.

A term left out biases its coefficient by about its chi-square's root times the share of gaps, in
standard errors, while a needless one costs a little width. So some enter without a test.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from pyimpute._support.arrays import Ints, Singles
from pyimpute._support.workers import stop_if_cancelled
from pyimpute.chained.balancing import balances
from pyimpute.chained.coding import MOST_SHAPES, Layout
from pyimpute.chained.declaring import Draft, declare, declare_pair, declare_slope
from pyimpute.chained.extras import Bends, Codes, Extra, Product
from pyimpute.chained.factors import broken_line
from pyimpute.chained.outcomes import Outcomes
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.scales import skewed_scale
from pyimpute.chained.screening import FIRM_MAIN, MOST_UNTESTED, Needs, Screen
from pyimpute.chained.survival_pairs import martingale_residuals, others_than, survival_pair
from pyimpute.chained.varying_slopes import varying_slope

# A hazard learns no variances, so it affords few terms without evidence.
_ROWS_A_TERM, _UNTESTED_HAZARDS = 25, 3
# The bias, in standard errors, that is worth a term; and in one of a column's several visits.
_WORTH_A_TERM, _WORTH_IN_A_VISIT = 0.15, 0.08
# And that which is worth more than a term: a broken line, a spread or a varying slope.
_NOTABLE = 0.25
# The size, in standard errors, that a term without evidence is feared to have.
_UNSEEN_SIZE = 2.5
_FEATURES_A_COLUMN, _FEWEST_FEATURES, _MOST_CELLS = 2, 150, 60_000_000
_NOMINAL_LEVELS_TRIED, _STRONG_MAIN = 4, 2.0
# The part of a curve that its square is feared to miss.
_MISFIT = 0.07
_ASSUMED_SHARE = 0.1
# A weighed column learns from its own draws. With more gaps than this, they would be all it has.
_MOST_WEIGHED = 2 / 3
# The part of a slope's standard error that leaving out its variation must cost.
_WORTH_A_SLOPE = 0.1
# The errors' size is looked at once the gaps' share times the root of the rows reaches this.
_SPREAD_AT_STAKE, _MANY_GAPS = 2.5, 0.2
_MOST_SIZES, _UNTESTED_SIZES, _FEW_FEATURES = 6, 3, 5


def choose_structure(
    problem: ChainedProblem,
    layout: Layout,
    features: Singles,
    clusters: Ints,
    rng: np.random.Generator,
    *,
    every_column: bool,
) -> tuple[ChainedProblem, Layout]:
    """The problem with its structure, and the layout with the extras that this needs."""
    draft = Draft(problem, layout)
    declare(draft, rng)
    if problem.find_terms:
        _Search(draft, Screen(problem.table, layout, features, rng), every_column).run(
            clusters, rng
        )
    structure, layout = draft.finished()
    return replace(problem, structure=structure), layout


class _Search:
    def __init__(self, draft: Draft, screen: Screen, every_column: bool) -> None:
        self.draft, self.screen, self.problem = draft, screen, draft.problem
        table, logic = self.problem.table, self.problem.logic
        gaps = np.array([len(rows) for rows in table.gap_rows])
        self.shares = gaps / (gaps + (~np.isnan(table.values)).sum(axis=0)).clip(1)
        self.own_shares = self.shares.clip(_ASSUMED_SHARE * every_column)
        self.modelled = [
            j
            for j, model in enumerate(self.problem.models)
            if isinstance(model, str) and j not in logic.identities
        ]
        ruled = {*logic.per_cluster, *logic.censored, *self.problem.rules.state_counts}
        self.paired = paired = {j for each in balances(logic) for pair in each.pairs for j in pair}
        ruled |= {j for j, each in enumerate(table.columns) if len(each.levels) > MOST_SHAPES + 1}
        self.free = [j for j in self.modelled if j not in ruled | paired]
        sparse = np.flatnonzero(self.shares > _MOST_WEIGHED).tolist()
        self.weighable = set(self.modelled) - paired - {*logic.censored, *sparse}
        self.worth: dict[Extra, dict[int, float]] = defaultdict(dict)
        self._lines: dict[int, Bends | None] = {}
        self.growth = np.sqrt(len(table.values) / len(screen.rows))

    def run(self, clusters: Ints, rng: np.random.Generator) -> None:
        draft, screen = self.draft, self.screen
        needs = {j: self._needs(j, (), rescale=True) for j in self.modelled}
        taken = {j for along in draft.along.values() for j in along}
        unclaimed = [j for j in self.free if j not in taken]
        if not draft.hazards and (pair := survival_pair(self.problem, screen, unclaimed)):
            self._survival(*pair, rng)
        for outcome in list(draft.along):
            if outcome in needs and outcome not in draft.hazards:
                self._keep(outcome, needs[outcome], self._outcome_share(outcome), untested=False)
        outcomes = Outcomes(draft, needs, self.weighable, self.shares * self.growth)
        for j, found in outcomes.choose(self.free, self._needs):
            self._keep(j, found, self._outcome_share(j), untested=j not in draft.told)
        if len(clusters) and not draft.random:
            self._slopes(needs, clusters, rng)
        for j in self.modelled:
            gone = {k for outcome in draft.outcomes.get(j, ()) for k in draft.along[outcome]}
            found = (
                self._needs(j, gone, rescale=True) if gone and j not in draft.along else needs[j]
            )
            told = j in draft.told
            if self.own_shares[j] > _MANY_GAPS and not gone:
                found = replace(found, likely=self._widened(j, found, needs))
            self._keep(j, found, self.own_shares[j], untested=not told)
            self._bend(j, found)
            if self.problem.models[j] == "matching" and j not in self.paired:
                self._spread(j, found, gone)
            # Given an outcome, whatever predicts it depends on its other terms too.
            for outcome, terms in outcomes.strong.items():
                if self.own_shares[j] and found.strengths[outcome] > _STRONG_MAIN:
                    for term, size in terms.items():
                        self._offer(
                            term, j, min(size, found.strengths[outcome]) * self.own_shares[j]
                        )
        self._spend()

    def _needs(self, column: int, without: Collection[int], *, rescale: bool = False) -> Needs:
        stop_if_cancelled()
        problem, values = self.problem, self.screen.values[:, column]
        predictors = problem.predictors(self.draft.layout, column, without)
        # A complete column's terms matter only to the gaps among their factors.
        fit = partial(
            self.screen.needs,
            with_gaps=not self.own_shares[column] and column not in self.draft.along,
        )
        levels = len(problem.table.columns[column].levels)
        if not problem.table.columns[column].has_order:
            common = np.argsort(-np.bincount(values[~np.isnan(values)].astype(int)), kind="stable")
            tried = common[:_NOMINAL_LEVELS_TRIED]
            each = [fit((values == k) + 0 * values, predictors, True) for k in tried]
            return _merged(each) if each else fit(values, predictors, True)
        if levels:
            return fit(values / (levels - 1), predictors, True)
        if (spike := problem.spikes.get(column)) is not None:
            gate = fit((values == spike) + 0 * values, predictors, True)
            values = np.where(values == spike, np.nan, values)
        scales, coding = self.draft.scales, self.draft.layout.codings[column]
        if rescale and problem.models[column] == "matching" and column not in self.draft.told:
            scales.pop(column, None)
            found = fit(coding.standardise(values), predictors, False)
            every = problem.table.values[:, column]
            if scale := skewed_scale(found.design, values, every[every != spike]):
                scales[column] = scale
                found = fit(scale.forward(values), predictors, False)
        else:
            scaled = (
                scales[column].forward(values) if column in scales else coding.standardise(values)
            )
            found = fit(
                np.log(values + 0.5) if problem.models[column] == "poisson" else scaled,
                predictors,
                False,
            )
        return found if spike is None else _merged([found, gate])

    def _survival(self, time: int, event: int, rng: np.random.Generator) -> None:
        others = others_than(self.screen, time, event)
        residuals = martingale_residuals(self.screen, time, event)
        found = _merged([self.screen.needs(each, others, False) for each in residuals])
        strong = np.flatnonzero(found.strengths[: len(self.shares)] > _STRONG_MAIN)
        factors = {j for term in found.evidence for j in term.sources if j < len(self.shares)}
        drawn = self.draft.drawn_for({*strong.tolist(), *factors}) & self.weighable
        declare_pair(self.draft, time, event, drawn, rng)
        few = replace(found, likely=found.likely[:_UNTESTED_HAZARDS])
        self._keep(time, few, self._outcome_share(time), untested=True)

    def _slopes(self, needs: dict[int, Needs], clusters: Ints, rng: np.random.Generator) -> None:
        problem, draft = self.problem, self.draft
        gone = {j for along in draft.along.values() for j in along} - set(draft.along)
        normal = {
            j: needs[j]
            for j in set(self.free) - gone - set(problem.spikes) - set(draft.hazards)
            if problem.models[j] in ("matching", "norm")
        }
        ordered = [j for j in self.modelled if problem.table.columns[j].has_order]
        if found := varying_slope(self.screen, clusters, normal, ordered):
            outcome, predictor, size = found
            share, added = (
                self.shares[[outcome, predictor]].max(),
                size * (2 / clusters.max()) ** 0.5,
            )
            if size * share > _NOTABLE and share * added / (1 + added) > _WORTH_A_SLOPE:
                weighed = draft.drawn_for([predictor]) & self.weighable
                declare_slope(draft, outcome, predictor, clusters, weighed, rng)
                self._keep(outcome, needs[outcome], self._outcome_share(outcome), untested=True)

    def _widened(self, column: int, found: Needs, needs: Mapping[int, Needs]) -> list[Extra]:
        """Its likely terms, with two kinds that its own main effects would not rank.

        A product of this column and z, in y's model, shows here as one of y and z. And three clear
        main effects may well interact all together.
        """
        clear = _clear(found)
        images = [
            self.screen.product_of(y, z)
            for y in clear[:2]
            if y in needs
            for z in [each for each in _clear(needs[y]) if each != column][:1]
        ]
        triple = [self.screen.product_of(*clear[:3])] if len(clear) > 2 else []
        ranked = [*images, *found.likely[:2], *triple, *found.likely]
        return [term for term in dict.fromkeys(ranked) if term and term not in found.evidence]

    def _bend(self, column: int, found: Needs) -> None:
        """No polynomial follows a clear curve all the way, so a broken line joins it."""
        coded = {term.source for term in found.evidence if isinstance(term, Codes)}
        for term, (size, _) in found.evidence.items():
            bias = _MISFIT * size**0.5 * self.growth * self.own_shares[column]
            if bias > _NOTABLE and len(term.sources) == 1 and coded.isdisjoint(term.sources):
                (source,) = term.sources
                if source not in self._lines:
                    line = self.screen.x[self.screen.sources.searchsorted(source)]
                    self._lines[source] = broken_line(self.draft.layout, source, line)
                if bends := self._lines[source]:
                    self._offer(bends, column, bias, firm=True)

    def _spread(self, column: int, found: Needs, without: Collection[int]) -> None:
        """The columns on which the size of its errors depends.

        If another column bends in this one, this one's spread follows that. So, to first order,
        this keeps the curves that are too weak to be found.
        """
        share = max(self.own_shares[column], self._outcome_share(column))
        if share * self.growth * len(found.rows) ** 0.5 < _SPREAD_AT_STAKE:
            return
        predictors = self.problem.predictors(self.draft.layout, column, without)
        sizes = np.full(len(self.screen.rows), np.nan)
        sizes[found.rows] = np.abs(found.residuals)
        predictors &= (
            np.bincount(self.screen.sources[1:], minlength=len(predictors)) <= _FEW_FEATURES
        )
        strengths = self.screen.main_effects(sizes, predictors)[1]
        least = max(FIRM_MAIN, _NOTABLE / share / self.growth)
        chosen = np.argsort(-strengths, kind="stable")[
            : min((strengths > least).sum(), _MOST_SIZES)
        ]
        # A second score to match on costs nothing where it is needless. One to weigh by would.
        if share > _MANY_GAPS and column not in {*self.draft.outcomes, *self.draft.along}:
            likely = np.argsort(-np.hypot(strengths, found.strengths / 2), kind="stable")
            chosen = np.union1d(chosen, likely[predictors[likely]][:_UNTESTED_SIZES])
        if len(chosen):
            self.draft.spreads[column] = [-1, *chosen.tolist()]

    def _outcome_share(self, outcome: int) -> float:
        weighed = [j for j, outcomes in self.draft.outcomes.items() if outcome in outcomes]
        return float(self.shares[weighed].max(initial=0))

    def _keep(self, column: int, found: Needs, share: float, *, untested: bool) -> None:
        for term, (size, _) in found.evidence.items():
            self._offer(term, column, size**0.5 * self.growth * share, firm=True)
        self.draft.firm[column] |= {*np.flatnonzero(found.strengths > FIRM_MAIN).tolist()}
        rows = np.count_nonzero(self.screen.seen[column]) * self.growth**2
        room = min(rows // _ROWS_A_TERM, MOST_UNTESTED) * untested
        for rank, term in enumerate(found.likely):
            if (room := room - term.size) < 0:
                break
            self._offer(term, column, _UNSEEN_SIZE * share / (1 + rank / MOST_UNTESTED))

    def _offer(self, term: Extra, column: int, bias: float, *, firm: bool = False) -> None:
        # Parts that move together are judged by two models, which curves would let run away.
        if column in self.paired and not self.paired.isdisjoint(term.sources):
            return
        if (
            bias > _WORTH_A_TERM
            and column not in term.sources
            and not self.draft.has_already(column, term)
        ):
            self.worth[term][column] = max(bias, self.worth[term].get(column, 0))
            if firm and isinstance(term, Product):
                self.draft.curved.add(column)
            if firm:
                self.draft.firm_extras[column].add(term)

    def _spend(self) -> None:
        """The terms that matter most for their size, within what the table can afford."""
        rows, columns = self.problem.table.values.shape
        room = min(max(_FEATURES_A_COLUMN * columns, _FEWEST_FEATURES), _MOST_CELLS // rows)
        for term in sorted(
            self.worth, key=lambda term: -max(self.worth[term].values()) / term.size
        ):
            if term.size <= room:
                room -= term.size
                source = self.draft.add_term(term)
                for column, bias in self.worth[term].items():
                    self.draft.terms[column][source] = _WORTH_IN_A_VISIT / bias


def _clear(found: Needs) -> list[int]:
    order = np.argsort(-found.strengths, kind="stable")
    return order[found.strengths[order] > _STRONG_MAIN].tolist()


def _merged(several: Iterable[Needs]) -> Needs:
    """What any of a column's regressions needs."""
    first, *others = several
    evidence, strengths = dict(first.evidence), first.strengths
    for found in others:
        evidence |= {t: max(x, evidence.get(t, x)) for t, x in found.evidence.items()}
        strengths = np.maximum(strengths, found.strengths)
    likely = [term for term in first.likely if term not in evidence]
    return replace(first, strengths=strengths, evidence=evidence, likely=likely)
