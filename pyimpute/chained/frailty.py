"""Hazards with log-normal frailties, and any random slopes.

Given its baseline, a hazard is a Poisson regression of the event with the exposure as its offset.
"""

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.cases import Cases
from pyimpute.chained.causes import Cause
from pyimpute.chained.coding import MAIN, Layout
from pyimpute.chained.effect_steps import Answers
from pyimpute.chained.effects import STEPS, Effects
from pyimpute.chained.families import Poisson
from pyimpute.chained.groupings import groupings_of
from pyimpute.chained.hazards import DrawnHazards, Hazards
from pyimpute.chained.posterior import Likelihood
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.risk_sets import log_risks
from pyimpute.chained.survival import Survival
from pyimpute.chained.terms import Terms
from pyimpute.chained.ties import Visit

# The baseline absorbs the intercept, which only lets the frailties' mean move. Any prior will do.
_INTERCEPT_PRECISION = 1.0
_LEAST_EXPOSURE = 1e-30


class Frailties(Hazards):
    def __init__(
        self,
        problem: ChainedProblem,
        layout: Layout,
        cases: Cases,
        visit: Visit,
        survival: Survival,
    ) -> None:
        super().__init__(problem, layout, visit, survival)
        terms = Terms.where(np.isin(np.arange(len(layout.sources)), [0, *self.features])[None])
        family = Poisson(np.array([MAIN]), np.zeros(1), np.empty((0, 1)))
        likelihood = Likelihood(family, terms, cases.clusters, (0, 0))
        priors = np.insert(self.precisions, 0, _INTERCEPT_PRECISION, axis=1)
        groupings = groupings_of(self.target, problem, layout, cases)
        self._effects = [
            Effects(likelihood, each, groupings, 1, np.zeros(len(each))) for each in priors
        ]

    def tune(self, cases: Cases, learn: Floats | None, rounds: int, *, last: bool = False) -> float:
        self._tunings += 1
        if len(self.doubtful):
            self._tune(cases, learn)
        rows, self._spells = self._fitted(cases, learn)
        for effects, cause, own in zip(
            self._effects, self._spells.causes, self.precisions, strict=True
        ):
            effects.precisions[1:] = own
            effects.tune(_as_poisson(cases, rows, cause), last=last)
        return 0.0

    def settle(
        self, cases: Cases, learn: Floats | None, rounds: int, rng: np.random.Generator
    ) -> None:
        self.tune(cases, learn, rounds, last=True)

    def estimate(
        self, cases: Cases, learn: Floats | None, rng: np.random.Generator
    ) -> DrawnHazards:
        return self.draw(cases, learn, rng, 1)

    def draw(
        self, cases: Cases, learn: Floats | None, rng: np.random.Generator, steps: int = STEPS
    ) -> DrawnHazards:
        rows, spells = self._fitted(cases, learn)
        drawn, baselines = [], []
        for effects, cause in zip(self._effects, spells.causes, strict=True):
            answers = _as_poisson(cases, rows, cause)
            drawn.append(effects.coefficients(effects.draw(answers, rng, steps)))
            linear = effects.predict(cases, drawn[-1])[0, rows]
            baselines.append(cause.sets(linear, rng).baseline(cause.events, linear, rng))
        return DrawnHazards(self, np.array(drawn), spells, np.array(baselines))

    def tuned_risks(self, cases: Cases) -> Floats:
        first = self._effects[0]
        return first.predict(cases, first.coefficients(first.start))[0]

    def predict(self, cases: Cases, coefficients: Floats) -> Floats:
        pairs = zip(self._effects, coefficients, strict=True)
        return np.vstack([effects.predict(cases, own) for effects, own in pairs])


def _as_poisson(cases: Cases, rows: Ints, cause: Cause) -> Answers:
    response = np.full(cases.count, np.nan, np.float32)
    response[rows] = cause.events

    def offsets(linear: Floats, rng: np.random.Generator) -> Floats:
        own, logs = linear[0, rows], np.zeros(linear.shape)
        sets = cause.sets(own, rng)
        exposures = sets.exposures(sets.baseline(cause.events, own, rng))
        logs[0, rows] = np.log(exposures.clip(_LEAST_EXPOSURE)) + log_risks(own) - own
        return logs

    return Answers(cases, response, offsets)
