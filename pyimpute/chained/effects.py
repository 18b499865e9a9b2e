"""A likelihood with random effects: tuned on the pilot chain, then drawn from by every chain."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.limits import require_storage
from pyimpute.chained.cases import Cases
from pyimpute.chained.effect_steps import MODEST_VARIANCE, Answers, Estimate, ShortRun
from pyimpute.chained.groupings import Grouping
from pyimpute.chained.posterior import Likelihood

STEPS = 8
_FIRST_RUNS, _LAST_STEPS = 5, 32


class Effects:
    """A likelihood's slopes with their prior `precisions`, and effects on its first `channels`.

    Each draw is a short run from `start`, the posterior mean on the pilot chain.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        precisions: Floats,
        groupings: Sequence[Grouping],
        channels: int,
        slopes: Floats,
    ) -> None:
        self.likelihood = replace(likelihood, clusters=np.empty(0, np.int64), effect_shape=(0, 0))
        self.precisions, self.groupings, self.channels = precisions, groupings, channels
        shapes = [(each.count, channels * each.terms) for each in groupings]
        require_storage(
            sum(count * size * (size + len(slopes)) for count, size in shapes),
            "a model's random effects",
            "Let fewer terms vary, or merge the levels of nominal columns.",
        )
        variances = [MODEST_VARIANCE * np.eye(size) for _, size in shapes]
        self.start = Estimate(slopes, [np.zeros(shape) for shape in shapes], variances, 1.0)
        self._runs = _FIRST_RUNS

    def tune(self, answers: Answers, *, last: bool = False) -> None:
        # This only finds where the draws start, so any fixed stream will do.
        rng = np.random.default_rng(0)
        for steps in [STEPS] * self._runs + [_LAST_STEPS] * last:
            run = ShortRun(self, answers, rng)
            self.start = _mean([run.step() for _ in range(steps)][STEPS // 2 :])
        self._runs = 1

    def draw(self, answers: Answers, rng: np.random.Generator, steps: int = STEPS) -> Estimate:
        run = ShortRun(self, answers, rng)
        return [run.step() for _ in range(steps)][-1]

    def coefficients(self, drawn: Estimate) -> Floats:
        return np.concatenate([drawn.slopes, *(each.ravel() for each in drawn.effects)])

    def predict(self, cases: Cases, coefficients: Floats) -> Floats:
        """(channels, cases) linear predictors."""
        done = len(self.precisions)
        linear = cases.linear(self.likelihood, coefficients[:done]).copy()
        for grouping, like in zip(self.groupings, self.start.effects, strict=True):
            effects = coefficients[done : (done := done + like.size)].reshape(like.shape)
            linear[: self.channels] += grouping.shifts(cases, effects)
        return linear


def _mean(draws: Sequence[Estimate]) -> Estimate:
    slopes, effects, variances, dispersions, _ = zip(*draws, strict=True)
    by_part = [[np.mean(x, 0) for x in zip(*each, strict=True)] for each in (effects, variances)]
    return Estimate(np.mean(slopes, 0), by_part[0], by_part[1], float(np.mean(dispersions)))
