"""The built-in links: a column's penalised regression, tuned and drawn from."""

from dataclasses import replace

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import MAIN, OPTIONAL, Layout, Singles
from pyimpute.chained.counts import Counts
from pyimpute.chained.donating import Donating
from pyimpute.chained.drawn import Drawn
from pyimpute.chained.families import BARE, make_family
from pyimpute.chained.links import Link, Predictive
from pyimpute.chained.problem import NUMERIC_MODELS, ChainedProblem, ModelName
from pyimpute.chained.regression import Parameters, Regression
from pyimpute.chained.scales import Scale, choose_scale
from pyimpute.chained.terms import Groups, Stakes
from pyimpute.chained.ties import Visit

_MOST_SAMPLED, _ROWS_EACH = 4000, 10
_ROWS_A_FEATURE, _FEW_FEATURES = 25, 8
# With fewer gaps, the parameters give too little of the variance for unequal errors to matter.
_MANY_GAPS = 0.15
_FEWEST_WHOLE = 0.2


class Equation(Link):
    """With a `spike`, a second regression decides first which rows hold that value."""

    model: ModelName

    def __init__(
        self, problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit, part: float
    ) -> None:
        super().__init__(problem, layout, visit, part)
        self.spike = problem.spikes.get(visit.target) if self.model == "matching" else None
        self._dictated = np.nan
        if self.spike is not None and not np.ptp(1 * (self.answers == self.spike)):
            # A skip rule accounts for one of the parts.
            self._dictated = self.spike
            self.spike = None
        coding = layout.codings[visit.target]
        self.scale = problem.structure.scales.get(self.target, Scale(coding.centre, coding.spread))
        self.lends = self.learns_from_all
        if len(self.censored) and self.model in NUMERIC_MODELS:
            self.scale = self._censored_scale(problem, layout, cases)
        fitted = ~np.isnan(self.known)
        for source in layout.indicators:
            # With one value among the answers, its slope would be noise that still moves the gaps.
            values = cases.features[layout.places[source].start, fitted]
            self.predictors[source] &= np.ptp(values) > 0
        self._donating = Donating(self, problem, layout, weighs=visit.outcome)
        if visit.blind and self.model == "matching":
            self._donating.widen()
        learns = self.learns_from_others or self.learns_from_all or len(self.censored)
        self._unchanging = not (learns or layout.averaged) and not any(
            fitted[problem.table.gap_rows[other]].any()
            for other in problem.incomplete
            if self.predictors[other]
        )
        gaps, answers = len(problem.table.gap_rows[self.target]), int(np.count_nonzero(fitted))
        imputed, share = gaps / max(answers, 1), 1.0 if part > 1 else part * gaps / (gaps + answers)
        self._robust = self.model == "matching" and share > _MANY_GAPS
        self._unsettled = np.zeros(0, np.int64)
        if visit.outcome and self.model == "poisson":
            # One large count could bend the fit to its row's random start, and be held there.
            lacking = np.isnan(problem.table.values[:, problem.structure.weighed_by(self.target)])
            if (fitted & ~lacking.any(axis=1)).sum() > _FEWEST_WHOLE * answers:
                self._unsettled = np.flatnonzero(lacking.any(axis=1))
        self.regressions = []
        self._fuller: Regression | None = None
        models: list[ModelName] = [self.model, "logistic"]
        for model, response in zip(models, self._encode(self.known), strict=False):
            rows = int(np.count_nonzero(~np.isnan(response)))
            rows = (
                round(rows * (1 + imputed)) if self.learns_from_all else rows + len(self.censored)
            )
            # Noise in an outcome's model and in its predictor's adds up, and feeds on itself.
            crowded = min(rows / _ROWS_A_FEATURE, rows**0.5 / 3 if self.learns_from_all else np.inf)
            crowded = max(crowded, _FEW_FEATURES) if problem.find_terms else np.inf
            family = make_family(model, response)
            stakes = Stakes(crowded, self.column.categorical and not self.lends, share)
            groups = Groups(layout, family, self.predictors, self.firm, rows, stakes)
            if visit.outcome and OPTIONAL in family.roles:
                self._fuller = Regression(family, groups, rows, cases.clusters)
                # Departures from a line would fit a rare level's random starts, and keep them so.
                family = replace(family, roles=np.where(family.roles == MAIN, MAIN, BARE))
                groups = Groups(layout, family, self.predictors, self.firm, rows, stakes)
            self.regressions.append(Regression(family, groups, rows, cases.clusters))

    def with_learned(self, learn: Floats | None) -> Floats:
        """A random start may hold a dictated spike, which the scale need not reach."""
        if learn is not None and not np.isnan(self._dictated):
            learn = np.where(learn == self._dictated, np.nan, learn)
        return super().with_learned(learn)

    def _censored_scale(self, problem: ChainedProblem, layout: Layout, cases: Cases) -> Scale:
        """All that is imputed lies beyond the answers, so it matters what is taken as normal."""
        logic, ends = problem.logic, np.zeros((2, len(self.known)))
        ends[:, self.censored] = logic.limits.interval(logic.observed, self.target, self.censored)
        rows = np.union1d(np.flatnonzero(~np.isnan(self.known)), self.censored)
        rows = rows[:: len(rows) // _MOST_SAMPLED + 1]
        used = (self.predictors[layout.sources] | (layout.sources < 0))[: len(cases.features)]
        x = cases.take(rows).features[used][: len(rows) // _ROWS_EACH + 1].T.astype(float)
        return choose_scale(x, self.known[rows], *ends[:, rows])

    def tune(self, cases: Cases, learn: Floats | None, rounds: int) -> float:
        parts = self._parts(learn)
        parts[0][1][self._unsettled], self._unsettled = np.nan, self._unsettled[:0]
        return sum(r.tune(cases.features, y, rounds) / r.dispersion for r, y in parts)

    def settle(
        self, cases: Cases, learn: Floats | None, rounds: int, rng: np.random.Generator
    ) -> None:
        self._allow_departures(cases, learn, rounds)
        for regression, response in (parts := self._parts(learn)):
            regression.settle(cases.features, response, rounds, rng)
        if self._robust:
            self.regressions[0].allow_for_unequal_errors(cases.features, parts[0][1], rng)
        self.learn_shape(cases, learn)

    def _allow_departures(self, cases: Cases, learn: Floats | None, rounds: int) -> None:
        if self._fuller is not None:
            self.regressions, self._fuller = [self._fuller], None
            Equation.tune(self, cases, learn, rounds)

    def learn_shape(self, cases: Cases, learn: Floats | None) -> bool:
        if self._donating.weighs and self.model == "matching":
            regression, response = self._parts(learn)[0]
            self._donating.learn_shape(cases, regression.mode, response)
        return self._donating.shape is not None

    def refit(self, cases: Cases, learn: Floats | None) -> float:
        return sum(r.refit(cases.features, y) / r.dispersion for r, y in self._parts(learn))

    def estimate(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive:
        parameters = [each.estimate() for each in self.regressions]
        return self._drawn(cases, learn, parameters, rng, warming=True)

    def draw(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive:
        parameters = [
            regression.draw(cases.features, response, rng, unchanged=self._unchanging)
            for regression, response in self._parts(learn)
        ]
        return self._drawn(cases, learn, parameters, rng)

    def predict(self, cases: Cases, coefficients: Floats, part: int = 0) -> Floats:
        return cases.linear(self.regressions[part].likelihood, coefficients)

    def _drawn(
        self,
        cases: Cases,
        learn: Floats | None,
        parameters: list[Parameters],
        rng: np.random.Generator,
        *,
        warming: bool = False,
    ) -> Predictive:
        if self.model in ("matching", "pmm"):
            return self._donating.drawn(cases, learn, parameters, rng, warming=warming)
        if self.model == "poisson":
            return Counts.of(self, parameters[0], cases, self.with_learned(learn))
        return Drawn(self, parameters)

    def _parts(self, learn: Floats | None) -> list[tuple[Regression, Singles]]:
        return list(zip(self.regressions, self._encode(self.with_learned(learn)), strict=True))

    def _encode(self, values: Floats) -> list[Singles]:
        """The target as each regression's family reads it."""
        parts = [self.scale.forward(values) if self.model in NUMERIC_MODELS else values]
        if self.spike is not None:
            at_spike = values == self.spike
            parts = [np.where(at_spike, np.nan, parts[0]), at_spike + values * 0]
        return [part.astype(np.float32) for part in parts]
