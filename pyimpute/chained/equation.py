"""The built-in links: a column's penalised regression, tuned and drawn from."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import OPTIONAL, Layout, Singles
from pyimpute.chained.counts import Counts
from pyimpute.chained.drawn import Drawn
from pyimpute.chained.families import make_family
from pyimpute.chained.links import Link, Predictive
from pyimpute.chained.matching import Donors, Lenders, line_up
from pyimpute.chained.problem import NUMERIC_MODELS, ChainedProblem, ModelName
from pyimpute.chained.reach import Reach
from pyimpute.chained.regression import Parameters, Regression
from pyimpute.chained.residuals import Shape, Spread, pass_for_normal
from pyimpute.chained.scales import Scale, choose_scale
from pyimpute.chained.terms import Groups, Stakes
from pyimpute.chained.ties import Visit

_MOST_SAMPLED, _ROWS_EACH = 4000, 10
_ROWS_A_FEATURE, _FEW_FEATURES = 25, 8
_ENOUGH_DONORS, _DONORS_EACH = 10_000, 2


class Equation(Link):
    """With a `spike`, a second regression decides first which rows hold that value."""

    model: ModelName
    shape: Shape | None = None

    def __init__(
        self, problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit, part: float
    ) -> None:
        super().__init__(problem, layout, visit, part)
        self.spike, self.donors = problem.spikes.get(visit.target), problem.donors
        coding = layout.codings[visit.target]
        self.scale = problem.structure.scales.get(self.target, Scale(coding.centre, coding.spread))
        self.lends, self._weighs = self.learns_from_all, visit.outcome
        if len(self.censored) and self.model in NUMERIC_MODELS:
            self.scale = self._censored_scale(problem, layout, cases)
        self._responses = self._encode(self.known)
        self._curved = self.target in problem.structure.curved
        varying = np.zeros(len(self.predictors) + 1, dtype=bool)
        varying[problem.structure.spreads.get(self.target, [])] = True
        varying[:-1] &= self.predictors
        self._varying = (varying[layout.sources] & (layout.roles != OPTIONAL)).nonzero()[0]
        fitted = ~np.isnan(self.known)
        for source in layout.indicators:
            # With one value among the answers, its slope would be noise that still moves the gaps.
            self.predictors[source] &= (
                np.ptp(cases.features[layout.places[source].start, fitted]) > 0
            )
        if self._weighs:
            weighed = [j for j, own in problem.structure.outcomes.items() if self.target in own]
            self._answered = fitted & ~np.isnan(problem.table.values[:, weighed]).any(axis=1)
        learns = visit.without or len(self.censored) or self.learns_from_all
        self._unchanging = not learns and not any(
            fitted[problem.table.gap_rows[other]].any()
            for other in problem.incomplete
            if self.predictors[other]
        )
        self._gap_rows = problem.table.gap_rows[self.target]
        self._gaps, self._redrawn = len(self._gap_rows), fitted[self._gap_rows].any()
        imputed = self._gaps / max(int(np.count_nonzero(fitted)), 1)
        share = 1.0 if part > 1 else part * self._gaps / (self._gaps + np.count_nonzero(fitted))
        self.regressions = []
        models: list[ModelName] = [self.model, "logistic"]
        for model, response in zip(models, self._responses, strict=False):
            rows = int(np.count_nonzero(~np.isnan(response)))
            rows = (
                round(rows * (1 + imputed)) if self.learns_from_all else rows + len(self.censored)
            )
            # Noise in an outcome's model and in its predictor's adds up, and feeds on itself.
            crowded = min(rows / _ROWS_A_FEATURE, rows**0.5 / 3 if self.learns_from_all else np.inf)
            crowded = max(crowded, _FEW_FEATURES)
            family, levels = make_family(model, response), self.column.categorical
            stakes = Stakes(
                crowded if problem.find_terms else np.inf, levels and not self.lends, share
            )
            groups = Groups(layout, family, self.predictors, self.firm, rows, stakes)
            self.regressions.append(Regression(family, groups, rows, cases.clusters))

    def _censored_scale(self, problem: ChainedProblem, layout: Layout, cases: Cases) -> Scale:
        """All that is imputed lies beyond the answers, so it matters what is taken as normal."""
        logic, ends = problem.logic, np.zeros((2, len(self.known)))
        ends[:, self.censored] = logic.limits.interval(logic.observed, self.target, self.censored)
        rows = np.union1d(np.flatnonzero(~np.isnan(self.known)), self.censored)
        rows = rows[:: len(rows) // _MOST_SAMPLED + 1]
        used = self.predictors[layout.sources] | (layout.sources < 0)
        x = cases.take(rows).features[used][: len(rows) // _ROWS_EACH + 1].T.astype(float)
        return choose_scale(x, self.known[rows], *ends[:, rows])

    def tune(self, cases: Cases, learn: Floats | None, rounds: int) -> float:
        parts = self._parts(learn)
        loss = sum(r.tune(cases.features, y, rounds) / r.dispersion for r, y in parts)
        self._learn_shape(cases, *parts[0])
        return loss

    def settle(
        self, cases: Cases, learn: Floats | None, rounds: int, rng: np.random.Generator
    ) -> None:
        for regression, response in (parts := self._parts(learn)):
            regression.settle(cases.features, response, rounds, rng)
        self._learn_shape(cases, *parts[0])

    def _learn_shape(self, cases: Cases, regression: Regression, response: Singles) -> None:
        """Until emptied tails have filled, errors look skewed. So rows without a gap must agree."""
        if self._weighs and self.model == "matching":
            rows, means = (
                (~np.isnan(response)).nonzero()[0],
                self.predict(cases, regression.mode)[0],
            )
            residuals = response[rows] - means[rows]
            if len(self._varying):
                spread = Spread.of(self._varying, cases, means, rows, residuals, None)
                residuals /= spread.at(cases, means)[rows]
            normal = pass_for_normal(residuals[self._answered[rows]])
            self.shape = None if normal else Shape.of(residuals, self.shape)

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

    @cached_property
    def reach(self) -> Reach:
        values = self.known[~np.isnan(self.known)]
        reach = Reach.of(values, sharp_ends=self.lends, skewed=self.scale.power != 1)
        return (
            reach
            if self.spike is None
            else replace(reach, answers=np.setdiff1d(values, self.spike))
        )

    def _drawn(
        self,
        cases: Cases,
        learn: Floats | None,
        parameters: list[Parameters],
        rng: np.random.Generator,
        *,
        warming: bool = False,
    ) -> Predictive:
        own, varies = parameters[0], len(self._varying)
        if self.model == "poisson":
            return Counts.of(self, own, cases, self.with_learned(learn))
        if self.model not in ("matching", "pmm") or (self._weighs and not varies):
            return Drawn(self, parameters)
        # Donors are placed by fitted slopes and recipients by drawn ones: type 1 matching.
        values = self.with_learned(learn) if self.lends else self.known
        rows = self._donating(values) if self.lends else self._donor_rows
        if (step := self._thinning) > 1:
            count = len(rows) // step
            rows = rows[np.arange(0, count * step, step) + rng.integers(step, size=count)]
        predictions, spread, sizes = self.predict(cases, own.placing)[0], None, None
        if varies:
            residuals = self.scale.forward(values[rows]) - predictions[rows]
            drawing = None if warming else rng
            spread = Spread.of(self._varying, cases, predictions, rows, residuals, drawing)
            sizes = spread.at(cases, predictions, drawn=False)
            left = np.mean((residuals / sizes[rows]) ** 2) / (np.mean(residuals**2) + 1e-300)
            parameters[0] = own = own._replace(sd=own.sd * (left**0.5 or 1))
        if self._weighs:
            return Drawn(self, parameters, None, spread)
        predictions, rows, masses = line_up(predictions, rows, rng)
        donors = predictions, values[rows], masses, self.donors
        if self.model == "pmm" and not self.lends:
            return Drawn(self, parameters, Donors(*donors))
        reach = self.reach
        if self.model == "pmm":
            reach = replace(reach, limits=(reach.answers[0], reach.answers[-1]))
        kind, sizes = Lenders if self.lends else Donors, None if sizes is None else sizes[rows]
        found = kind(*donors, sizes, own.sd, self.scale, reach, self._curved, warming)
        return Drawn(self, parameters, found, spread)

    def _donating(self, values: Floats) -> Ints:
        there = ~np.isnan(values)
        return (there if self.spike is None else there & (values != self.spike)).nonzero()[0]

    @cached_property
    def _donor_rows(self) -> Ints:
        """An answer that is drawn again does not donate to itself, if enough others remain."""
        rows = self._donating(self.known)
        others = rows[np.isin(rows, self._gap_rows, invert=True)] if self._redrawn else rows
        return others if 2 * len(others) >= len(rows) else rows

    @cached_property
    def _thinning(self) -> int:
        """Where donors far outnumber the gaps, one in so many is drawn to serve at a visit."""
        enough = max(_ENOUGH_DONORS, _DONORS_EACH * self._gaps)
        return len(self._donor_rows) // enough if self.model == "matching" else 1

    def _parts(self, learn: Floats | None) -> list[tuple[Regression, Singles]]:
        responses = self._responses if learn is None else self._encode(self.with_learned(learn))
        return list(zip(self.regressions, responses, strict=True))

    def _encode(self, values: Floats) -> list[Singles]:
        """The target as each regression's family reads it."""
        parts = [self.scale.forward(values) if self.model in NUMERIC_MODELS else values]
        if self.spike is not None:
            at_spike = values == self.spike
            parts = [np.where(at_spike, np.nan, parts[0]), at_spike + values * 0]
        return [part.astype(np.float32) for part in parts]
