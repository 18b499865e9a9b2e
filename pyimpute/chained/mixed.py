"""A column's regressions with random intercepts and slopes, drawn by a short run at every visit."""

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import MAIN, Layout
from pyimpute.chained.effect_steps import Answers
from pyimpute.chained.effects import STEPS, Effects
from pyimpute.chained.equation import Equation
from pyimpute.chained.groupings import groupings_of
from pyimpute.chained.links import Link, Predictive
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.regression import Parameters
from pyimpute.chained.ties import Visit


class Mixed(Equation):
    """Its regressions choose the terms and their priors. Its coefficients are `Effects`' own."""

    learn_shape = Link.learn_shape

    def __init__(
        self, problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit, part: float
    ) -> None:
        super().__init__(problem, layout, cases, visit, part)
        # A lent residual would smear a spike, which donors' own values keep.
        self.lends = self.lends or self.spike is None
        self._groupings = groupings_of(self.target, problem, layout, cases)
        self._effects: dict[int, Effects] = {}

    def tune(self, cases: Cases, learn: Floats | None, rounds: int) -> float:
        loss = super().tune(cases, learn, rounds)
        self._follow(cases, learn)
        return loss

    def refit(self, cases: Cases, learn: Floats | None) -> float:
        loss = super().refit(cases, learn)
        self._follow(cases, learn)
        return loss

    def settle(
        self, cases: Cases, learn: Floats | None, rounds: int, rng: np.random.Generator
    ) -> None:
        self._allow_departures(cases, learn, rounds)
        super().tune(cases, learn, rounds)
        self._follow(cases, learn, last=True)

    def estimate(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive:
        return self._after(1, cases, learn, rng)

    def draw(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive:
        return self._after(STEPS, cases, learn, rng)

    def predict(self, cases: Cases, coefficients: Floats, part: int = 0) -> Floats:
        return self._effects[part].predict(cases, coefficients)

    def _follow(self, cases: Cases, learn: Floats | None, *, last: bool = False) -> None:
        for part, (regression, response) in enumerate(self._parts(learn)):
            likelihood, effects = regression.likelihood, self._effects.get(part)
            slopes = likelihood.split(regression.mode)[0]
            precisions = regression.root.precisions[: len(slopes)]
            if effects is None or effects.likelihood.terms is not likelihood.terms:
                channels = int(np.count_nonzero(likelihood.family.roles == MAIN))
                effects = Effects(likelihood, precisions, self._groupings, channels, slopes)
            self._effects[part], effects.precisions = effects, precisions
            effects.tune(Answers(cases, response), last=last)

    def _after(
        self, steps: int, cases: Cases, learn: Floats | None, rng: np.random.Generator
    ) -> Predictive:
        parameters = []
        for effects, (_, response) in zip(self._effects.values(), self._parts(learn), strict=True):
            drawn = effects.draw(Answers(cases, response), rng, steps)
            own = effects.coefficients(drawn)
            parameters.append(Parameters(own, own, drawn.dispersion**0.5, 2 * drawn.loss))
        return self._drawn(cases, learn, parameters, rng)
