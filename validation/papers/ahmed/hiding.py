"""What the thesis leaves open: hide known answers to Q39, and judge the methods against them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import FitError
from pyimpute.analysis.pooling.engine import POOLING
from pyimpute.analysis.rubin import rubin
from validation.missingness import gap_chances
from validation.papers.ahmed.methods import (
    LEVELS,
    METHODS,
    PREDICTORS,
    TARGET,
    completed_target,
    level_counts,
)
from validation.simulation.performance import mean_and_error, performance
from validation.simulation.runner import Execution, Outcomes, replicate

HIDDEN = (0.1, 0.2, 0.3, 0.4, 0.5)
CAUSE = PREDICTORS[0]
# The hidden answers themselves, scored as if a method had imputed them.
TRUTH = "true answers"
CONTENDERS = (*METHODS, TRUTH)
CORRELATION = f"correlation with {CAUSE}"
ESTIMANDS = (
    *(f"share {level + 1}" for level in range(LEVELS)),
    *(f"correlation with {item}" for item in PREDICTORS),
)
SCORES = ("thesis_g2", "truth_g2", "imputed_correlation")

_BLOCK = {"python": 20, "r": 2}


@dataclass(frozen=True, eq=False)
class Trial:
    """Draws `rows` from the complete `population`, and hides Q39 with each row's chance."""

    population: pd.DataFrame
    rows: int
    m: int
    engine: Engine

    def __call__(self, chance: Floats, rng: np.random.Generator) -> dict[str, Floats]:
        drawn = rng.integers(len(self.population), size=self.rows)
        sample = self.population.iloc[drawn].reset_index(drop=True)
        hidden = rng.random(self.rows) < chance[drawn]
        incomplete = sample.assign(**{TARGET: sample[TARGET].mask(hidden)})
        truth, predictors = _codes(sample)
        intervals = np.full((len(CONTENDERS), 2, len(ESTIMANDS)), np.nan)
        scores = np.full((len(CONTENDERS), len(SCORES)), np.nan)
        for place, method in enumerate(CONTENDERS):
            completed, seed = np.tile(truth, (self.m, 1)), int(rng.integers(2**31))
            try:
                if method != TRUTH:
                    completed = completed_target(incomplete, method, self.m, seed, self.engine)
            except FitError:
                continue
            pooled = rubin(*estimates(completed, predictors))
            intervals[place] = pooled.estimate, pooled.half_width()
            counts = level_counts(completed).astype(float)
            scores[place] = (
                NATIVE[POOLING].g2(level_counts(truth[~hidden]), counts).mean(),
                NATIVE[POOLING].g2(level_counts(truth), counts).mean(),
                _correlations(completed[:, hidden], predictors[:1, hidden])[0].mean(),
            )
        return {"intervals": intervals, "scores": scores}


def judge_against_truth(
    trial: Trial,
    hidden: Sequence[float],
    slopes: Mapping[str, float],
    replicates: int,
    seed: int,
    execution: Execution | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each method's performance on every estimand, and its mean scores."""
    target, predictors = _codes(trial.population)
    truth = estimates(target[None], predictors)[0][0]
    cause = predictors[0].astype(float)
    grid = list(itertools.product(slopes, hidden))
    scenarios = {
        f"{mechanism} {share}": gap_chances(cause, share, slopes[mechanism])
        for mechanism, share in grid
    }
    block = _BLOCK[trial.engine.name]
    outcomes = replicate(trial, scenarios, replicates, seed=seed, block=block, execution=execution)
    measures, scores = zip(*(_measure(each, truth) for each in outcomes.values()), strict=True)
    names = ["mechanism", "hidden"]
    return pd.concat(measures, keys=grid, names=names), pd.concat(scores, keys=grid, names=names)


def estimates(target: Ints, predictors: Ints) -> tuple[Floats, Floats]:
    """The estimands in each completed data set, and their variances: (m, estimands)."""
    rows = target.shape[1]
    shares = level_counts(target) / rows
    correlations, variances = _correlations(target, predictors)
    return np.hstack([shares, correlations]), np.hstack([shares * (1 - shares) / rows, variances])


def _correlations(target: Ints, predictors: Ints) -> tuple[Floats, Floats]:
    """Pearson's, with the variance from its influence function, since the items are skewed."""
    x, y = _standardised(target)[:, None], _standardised(predictors)
    products = x * y
    correlations = products.mean(axis=-1)
    influence = products - correlations[..., None] * (x**2 + y**2) / 2
    return correlations, influence.var(axis=-1) / target.shape[1]


def _standardised(codes: Ints) -> Floats:
    centred = codes - codes.mean(axis=-1, keepdims=True)
    spread = centred.std(axis=-1, keepdims=True)
    return centred / np.where(spread > 0, spread, np.nan)


def _codes(frame: pd.DataFrame) -> tuple[Ints, Ints]:
    return frame[TARGET].array.codes, np.array([frame[item].array.codes for item in PREDICTORS])


def _measure(outcomes: Outcomes, truth: Floats) -> tuple[pd.DataFrame, pd.DataFrame]:
    estimate, half_width = np.moveaxis(outcomes["intervals"], 2, 0)
    measures = performance(estimate, estimate - half_width, estimate + half_width, truth)
    index = pd.MultiIndex.from_product([CONTENDERS, ESTIMANDS], names=["method", "estimand"])
    means, errors = mean_and_error(outcomes["scores"])
    table = pd.DataFrame({name: values.ravel() for name, values in measures.items()}, index)
    scores = pd.DataFrame(means, pd.Index(CONTENDERS, name="method"), SCORES)
    return table, scores.join(pd.DataFrame(errors, scores.index, SCORES), rsuffix="_mcse")
