"""What each column's working model needs, on the scale that suits its type."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.workers import stop_if_cancelled
from pyimpute.chained.count_fit import fit_as_counts, look_like_counts
from pyimpute.chained.draft import Draft
from pyimpute.chained.extras import View
from pyimpute.chained.residuals import shaped_fit
from pyimpute.chained.risk_sets import RiskSets
from pyimpute.chained.scales import Scale, skewed_scale
from pyimpute.chained.screening import Needs, Screen
from pyimpute.chained.survival import Survival
from pyimpute.chained.survival_fits import martingale_residuals, others_than

_NOMINAL_LEVELS_TRIED = 4
# The log-likelihood that each row must gain, if a formula's response is to leave its own scale.
_WORTH_LEAVING_A_SCALE = 0.1


class Examiner:
    """`shares` are those of each column's gaps."""

    def __init__(self, draft: Draft, screen: Screen, shares: Floats) -> None:
        self.draft, self.screen, self.problem, self.shares = draft, screen, draft.problem, shares
        self._on_their_scale = {*draft.scales, *draft.hazards, *draft.random, *draft.distances}

    def needs(self, column: int, without: Collection[int], *, rescale: bool = False) -> Needs:
        stop_if_cancelled()
        problem, values = self.problem, self.screen.values[:, column]
        predictors = problem.predictors(self.draft.layout, column, without)
        # A complete column's terms matter only to the gaps among their factors.
        fit = partial(
            self.screen.needs,
            with_gaps=not self.shares[column] and column not in self.draft.along,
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
        if rescale and problem.models[column] == "matching" and column not in self._on_their_scale:
            scales.pop(column, None)
            found = fit(coding.standardise(values), predictors, False)
            every = problem.table.values[:, column]
            scale = skewed_scale(found.design, values, every[every != spike])
            if scale and column in self.draft.told:
                # Errors that stop at a floor, whatever the mean, would seem to tell much of it.
                scale = scale if self._gain(column, scale, found) > _WORTH_LEAVING_A_SCALE else None
            if scale:
                scales[column] = scale
                found = fit(scale.forward(values), predictors, False)
        elif problem.models[column] == "poisson":
            found = fit(np.log(values + 0.5), predictors, False)
        else:
            forward = scales[column].forward if column in scales else coding.standardise
            found = fit(forward(values), predictors, False)
        return found if spike is None else _merged([found, gate])

    def drop_needless_scale(self, outcome: int, found: Needs) -> None:
        """Errors of any shape are open to an outcome, so skew alone earns it no logarithm."""
        scales = self.draft.scales
        chosen = outcome in scales and outcome not in self._on_their_scale | self.draft.counts
        if chosen and self._gain(outcome, scales[outcome], found) < 0:
            del scales[outcome]

    def _gain(self, column: int, scale: Scale, found: Needs) -> float:
        """In a row's log-likelihood over the column's own scale, whatever the errors' shape."""
        coding, values = self.draft.layout.codings[column], self.screen.values[found.rows, column]
        plain = Scale(coding.centre, coding.spread)
        return shaped_fit(found.design, values, scale) - shaped_fit(found.design, values, plain)

    def counts(self, free: Collection[int], weighable: set[int]) -> dict[int, Needs]:
        """The needs of the untold columns that are best taken for counts, as outcomes."""
        draft, problem, found = self.draft, self.problem, {}
        sparse = weighable.intersection(problem.incomplete)
        for j in {*free} - {*draft.along, *self._on_their_scale}:
            usual = problem.models[j] in ("matching", "ordinal") and sparse - {j}
            if usual and look_like_counts(problem.table.columns[j], problem.table.values[:, j]):
                own = self._count_needs(j, ())
                # Its first row is the constant, times the weights that all its rows carry.
                if own.evidence and fit_as_counts(
                    own.design / own.design[0], self.screen.values[own.rows, j]
                ):
                    found[j] = own
        draft.counts |= {*found}
        return found

    def _count_needs(self, column: int, without: Collection[int]) -> Needs:
        predictors = self.problem.predictors(self.draft.layout, column, without)
        return self.screen.needs(self.screen.values[:, column], predictors, False, counts=True)

    def as_outcome(self, column: int, without: Collection[int]) -> Needs:
        return (self._count_needs if column in self.draft.counts else self.needs)(column, without)

    def of_hazards(self, survival: Survival) -> Needs:
        screen = self.screen
        seen = screen.seen[list(survival.carried.sources)].all(axis=0)
        rows, values = screen.rows[seen], screen.values[seen].T
        view = View(
            screen.x[:1, seen], slice(None), rows, values.__getitem__, self.problem.logic.fixed
        )
        entries, exits, ended, *_ = survival.counted(survival.carried.at(view))
        residuals = martingale_residuals(RiskSets(entries, exits), ended, seen)
        others = others_than(screen, *self.problem.logic.with_followers(survival.own))
        return _merged([screen.needs(each, others, False) for each in residuals])


def _merged(several: Sequence[Needs]) -> Needs:
    """What any of a column's regressions needs."""
    first, *others = several
    evidence, strengths = dict(first.evidence), first.strengths
    for found in others:
        evidence |= {t: max(x, evidence.get(t, x)) for t, x in found.evidence.items()}
        strengths = np.maximum(strengths, found.strengths)
    likely = [term for term in first.likely if term not in evidence]
    return replace(first, strengths=strengths, evidence=evidence, likely=likely, merged=several)
