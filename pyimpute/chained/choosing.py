"""Choosing each model's terms and scale, and the outcomes that weigh its draws."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from pyimpute._support.arrays import Ints, Singles
from pyimpute.chained.coding import MOST_SHAPES, Layout
from pyimpute.chained.declaring import declare, declare_slope
from pyimpute.chained.declaring_survival import companions, declare_pair, weigh_by_hazards
from pyimpute.chained.draft import Draft
from pyimpute.chained.examining import Examiner
from pyimpute.chained.masking import Masks, told_to_bend
from pyimpute.chained.offers import NOTABLE, STRONG_MAIN, Offers
from pyimpute.chained.outcomes import Outcomes
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.screening import Needs, Screen
from pyimpute.chained.survival_fits import fits_hazards
from pyimpute.chained.survival_pairs import named_spell, survival_pair
from pyimpute.chained.survival_strata import find_strata
from pyimpute.chained.varying_slopes import varying_slopes

# A hazard with few features does not shrink them, so it affords few terms without evidence.
_UNTESTED_HAZARDS = 3
# The share of gaps that other rows are taken to have, and one that calls for more untested terms.
_ASSUMED_SHARE, _MANY_GAPS = 0.1, 0.2
# A weighed column learns from its own draws. With more gaps than this, they would be all it has.
_MOST_WEIGHED = 2 / 3
# The part of a slope's standard error that leaving out its variation must cost.
_WORTH_A_SLOPE = 0.1
# Or else the standard errors by which that must bias its variance.
_WORTH_A_VARIANCE = 1.0
# Each makes a mixed model, which costs several ordinary ones.
_MOST_SLOPES = 4
# A nominal predictor's slopes have a covariance of this size.
_MOST_VARYING_LEVELS = 12


def choose_structure(
    problem: ChainedProblem,
    layout: Layout,
    features: Singles,
    clusters: Ints,
    ties: Sequence[Sequence[int]],
    rng: np.random.Generator,
    *,
    every_column: bool,
) -> tuple[ChainedProblem, Layout]:
    """The problem with its structure, and the layout with the extras that this needs."""
    draft = Draft(problem, layout)
    declare(draft, rng)
    if problem.find_terms or told_to_bend(draft):
        search = _Search(draft, Screen(problem.table, layout, features, rng), every_column)
        if problem.find_terms:
            search.run(clusters, ties, rng)
        else:
            search.unmask()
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
        ruled |= {j for j, each in enumerate(table.columns) if len(each.levels) > MOST_SHAPES + 1}
        self.free = [j for j in self.modelled if j not in ruled | logic.paired]
        sparse = np.flatnonzero(self.shares > _MOST_WEIGHED).tolist()
        self.weighable = set(self.modelled) - logic.paired - {*logic.censored, *sparse}
        self.offers, self.examiner = Offers(draft, screen), Examiner(draft, screen, self.own_shares)

    def run(self, clusters: Ints, ties: Sequence[Sequence[int]], rng: np.random.Generator) -> None:
        draft = self.draft
        needs = {j: self.examiner.needs(j, (), rescale=True) for j in self.modelled}
        taken = {j for along in draft.along.values() for j in along}
        unclaimed = [j for j in self.free if j not in taken]
        for time, survival in draft.hazards.items():
            if self.own_shares[self.problem.drawn_by(survival)].any():
                self._keep_for_hazards(time, self.examiner.of_hazards(survival))
        if not draft.hazards:
            self._find_survival(unclaimed, rng)
        for outcome in list(draft.along):
            if outcome in needs and outcome not in draft.hazards:
                self._keep_for(outcome, needs[outcome], untested=False)
        counts = self.examiner.counts(self.free, self.weighable)
        outcomes = Outcomes(draft, needs | counts, self.weighable, self.shares, self.offers.growth)
        for j, found in outcomes.choose(self._possible_outcomes(), self.examiner.as_outcome):
            self.examiner.drop_needless_scale(j, found)
            self._keep_for(j, found, untested=j not in draft.told)
        if len(clusters):
            self._slopes(needs, clusters, rng)
        timed = {j for each in draft.hazards.values() for j in self.problem.drawn_by(each)}
        for j in (j for j in self.modelled if j not in timed):
            gone = {k for outcome in draft.outcomes.get(j, ()) for k in draft.along[outcome]}
            again = gone and j not in draft.along
            found = self.examiner.needs(j, gone, rescale=True) if again else needs[j]
            self._offer_own(j, found, needs, gone)
            # Given an outcome, whatever predicts it depends on its other terms too.
            for outcome, terms in outcomes.strong.items():
                if self.own_shares[j] and (strength := found.strengths[outcome]) > STRONG_MAIN:
                    for term, size in terms.items():
                        self.offers.offer(term, j, min(size, strength) * self.own_shares[j])
        for members in ties:
            self._offer_untied(members)
        self.offers.spend()

    def unmask(self) -> None:
        """A formula's own terms need this much, even if no others are looked for."""
        draft, needs = self.draft, cache(partial(self.examiner.needs, without=()))
        masks = Masks(draft, self._possible_outcomes(), needs, self.examiner.needs)
        for outcome in (j for j in told_to_bend(draft) if j in masks.free):
            for mask in sorted(masks.of(outcome, draft.weighed_by(outcome))[1]):
                draft.add_mask(mask, outcome)

    def _possible_outcomes(self) -> list[int]:
        """A gate would take all its follow-ups out of the weighed columns' models."""
        logic = self.problem.logic
        gates = {j for j, later in logic.followers.items() if later != logic.results[j]}
        return [j for j in self.free if j in self.draft.along or j not in gates]

    def _offer_untied(self, members: Sequence[int]) -> None:
        """A tie's first column is drawn without the others, and then needs terms that they hid.

        Given height, weight is nearly straight in age. Without it, it is not.
        """
        lacking = ~self.screen.seen[list(members)]
        together = (lacking & (lacking.sum(axis=0) > 1)).mean(axis=1)
        others = set(members).union(*(self.problem.logic.results.get(j, ()) for j in members))
        for column, share in zip(members, together, strict=True):
            if column in self.modelled and (share := min(share, self.shares[column])):
                found = self.examiner.needs(column, others)
                self.offers.keep(column, found, share, untested=False)
                self.offers.bend(column, found, share)

    def _offer_own(
        self, column: int, found: Needs, needs: Mapping[int, Needs], without: Collection[int]
    ) -> None:
        draft, share = self.draft, self.own_shares[column]
        if share > _MANY_GAPS and not without:
            found = replace(found, likely=self.offers.widened(column, found, needs))
        self.offers.keep(column, found, share, untested=True)
        self.offers.bend(column, found, share)
        if self.problem.models[column] == "matching" and column not in draft.random:
            # A needless second score costs less to match on than to weigh by.
            untested = share > _MANY_GAPS and column not in {*draft.outcomes, *draft.along}
            predictors = self.problem.predictors(draft.layout, column, without)
            share = max(share, self._outcome_share(column))
            self.offers.spread(column, found, predictors, share, untested=untested)

    def _find_survival(self, free: Collection[int], rng: np.random.Generator) -> None:
        if spell := named_spell(self.problem, self.screen, free):
            self._survival(*spell, rng)
        elif pair := survival_pair(self.problem, self.screen, free, companions(self.draft)):
            self._survival(*pair, None, rng)

    def _survival(
        self, time: int, event: int, origin: int | None, rng: np.random.Generator
    ) -> None:
        screen = self.screen if origin is None else self.screen.counted_from(time, origin)
        strata = partial(find_strata, screen, time, event)
        survival = declare_pair(self.draft, time, event, origin, strata, rng)
        if not fits_hazards(screen, time, event, survival.own):
            # Names alone are too little to draw a column by.
            self.draft.hazards[survival.time] = replace(survival, clock=None, endings={})
        found = self.examiner.of_hazards(survival)
        strong = np.flatnonzero(found.strengths[: len(self.shares)] > STRONG_MAIN)
        factors = {j for term in found.evidence for j in term.sources if j < len(self.shares)}
        held = survival.carried.sources - survival.own
        drawn = self.draft.drawn_for({*strong.tolist(), *factors, *held}) & self.weighable
        # An entry's own regression follows a study's close better than the censoring's hazard does.
        weigh_by_hazards(self.draft, survival, drawn - {*survival.origins})
        self._keep_for_hazards(survival.time, found)

    def _keep_for_hazards(self, time: int, found: Needs) -> None:
        # An age at entry is so strong that its products would crowd out those of the analysis.
        origins = {*self.draft.hazards[time].origins}
        likely = [term for term in found.likely if origins.isdisjoint(term.sources)]
        self._keep_for(time, replace(found, likely=likely[:_UNTESTED_HAZARDS]), untested=True)

    def _slopes(self, needs: dict[int, Needs], clusters: Ints, rng: np.random.Generator) -> None:
        problem, draft, screen = self.problem, self.draft, self.screen
        gone = {j for along in draft.along.values() for j in along} - set(draft.along)
        ordered = [j for j in self.modelled if problem.table.columns[j].has_order and j not in gone]
        few = [j for j in self.free if screen.levels[j] <= _MOST_VARYING_LEVELS and j not in gone]
        free = [j for j in self.free if not (j in gone or draft.has_slopes(j))]
        # Each of a nominal column's commoner levels is tested against the rest.
        responses = [
            (j, found)
            for j in free
            if problem.models[j] != "pmm"
            for found in ([needs[j]] if j in ordered else needs[j].merged)
        ]
        nominal = [j for j in few if j not in ordered]
        kept: set[tuple[int, int]] = set()
        for size, outcome, predictor in varying_slopes(
            screen, clusters, responses, ordered, nominal
        ):
            if (outcome, predictor) in kept or any(outcome == x or predictor == y for y, x in kept):
                continue  # It may only reflect a clearer one.
            if outcome in draft.firm.get(predictor, ()) or predictor in draft.outcomes.get(
                outcome, ()
            ):
                continue  # The predictor's own model already joins the two.
            share = self.shares[[outcome, predictor]].max()
            added = size * (2 / clusters.max()) ** 0.5
            costly = size * share > NOTABLE and share * added / (1 + added) > _WORTH_A_SLOPE
            if costly or size * share > _WORTH_A_VARIANCE:
                weighed = draft.drawn_for([predictor]) & self.weighable
                declare_slope(draft, outcome, predictor, clusters, weighed, rng)
                self._keep_for(outcome, needs[outcome], untested=True)
                kept.add((outcome, predictor))
            if len(kept) == _MOST_SLOPES:
                return

    def _keep_for(self, outcome: int, found: Needs, *, untested: bool) -> None:
        self.offers.keep(outcome, found, self._outcome_share(outcome), untested=untested)

    def _outcome_share(self, outcome: int) -> float:
        weighed = self.draft.weighed_by(outcome)
        survival = self.draft.hazards.get(outcome)
        timed = self.problem.drawn_by(survival) if survival else []
        return float(np.append(self.shares[weighed], self.own_shares[timed]).max(initial=0))
