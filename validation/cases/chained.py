"""Chained equations against mice, with models that both have.

mice draws parameters for norm, pmm and logreg, so there the variance between imputations is
compared too. For polr and polyreg it draws none, which the last case shows against the truth.
"""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from pyimpute._support.arrays import Floats
from pyimpute.diagnostics.imputed import observed_and_imputed
from validation.agreement.case import (
    Case,
    Data,
    Margin,
    Margins,
    Values,
    correlations_of,
    independent_mean,
    is_native,
    quick,
    variance_of,
)
from validation.synthetic import normal_data, ordinal_data, with_gaps

# Native imputations cost far less, so more of them take that side's noise out of the comparison.
_NATIVE_FACTOR = 5

# Wide, since a variance of means is noisy; without drawn parameters it falls by 75% or more.
_BETWEEN = {"variance between imputations": Margin(units=0.55)}
_CONTINUOUS = {
    "mean": Margin(units=0.1),
    "variance of a cell": Margin(units=0.12),
    "correlations": Margin(absolute=0.05),
}
_CATEGORICAL = {"shares": Margin(absolute=0.02), "correlations": Margin(absolute=0.03)}
_CHAIN = {
    "means": Margin(units=0.03),
    "variances": Margin(units=0.05),
    "correlations": Margin(absolute=0.02),
}

_EQUAL_COUNTS, _EQUAL_GAPS = np.array([13, 14, 13]), 360

Answer = Callable[[Floats, np.random.Generator], pd.Categorical]


def _impute(pi: ModuleType, seed: int, data: pd.DataFrame, m: int, **options: Any) -> Any:
    m *= _NATIVE_FACTOR if is_native(pi) else 1
    return pi.impute(
        data, method="chained", find_terms=False, m=m, seed=seed, find_rules=False, **options
    )


def _last_column(
    pi: ModuleType, seed: int, data: pd.DataFrame, model: str, observed: int, m: int
) -> tuple[Floats, Floats]:
    """Its draws when hidden after the first `observed` rows, and the other columns there."""
    y = data.columns[-1]
    hidden = data.assign(**{y: data[y].where(data.index < observed)})
    _, _, draws = observed_and_imputed(_impute(pi, seed, hidden, m, models={y: model}), y)
    return draws, data.iloc[observed:, :-1].to_numpy()


def _continuous(name: str, model: str, observed: int, m: int) -> Case:
    def compute(pi: ModuleType, seed: int) -> Values:
        data = normal_data(observed + 300, 3, correlation=-0.6, seed=3)
        if model == "pmm":
            data["x3"] = np.exp(data["x3"] / 8)
        draws, others = _last_column(pi, seed, data, model, observed, m)
        return {
            "mean": independent_mean(draws.mean(axis=1), unit=data["x3"].std()),
            "variance of a cell": variance_of(draws, averaged=True),
            "correlations": independent_mean(correlations_of(draws, others)),
            "variance between imputations": variance_of(draws.mean(axis=1)),
        }

    return Case(f"chained: {name}", "mice", compute, _CONTINUOUS | _BETWEEN)


def _binary(predictors: Floats, rng: np.random.Generator) -> pd.Categorical:
    chance = expit(predictors @ [0.8, -0.4] - 0.9)
    return pd.Categorical.from_codes((rng.random(len(chance)) < chance) * 1, ["no", "yes"])


def _ordered(predictors: Floats, rng: np.random.Generator) -> pd.Categorical:
    latent = predictors @ [0.9, -0.4] + rng.logistic(size=len(predictors))
    return pd.Categorical.from_codes(np.searchsorted([-0.2, 1, 2], latent), range(4), ordered=True)


def _unordered(predictors: Floats, rng: np.random.Generator) -> pd.Categorical:
    appeal = predictors @ [[0, 0.9, -0.5], [0, -0.3, 0.4]] + [0.6, 0, -0.4]
    return pd.Categorical.from_codes((appeal + rng.gumbel(size=appeal.shape)).argmax(1), [*"abc"])


def _categorical(
    name: str, model: str, answer: Answer, observed: int, m: int, margins: Margins = _CATEGORICAL
) -> Case:
    def compute(pi: ModuleType, seed: int) -> Values:
        data = normal_data(observed + 600, 2, seed=4)
        data["y"] = answer(data.to_numpy() - [0, 1], np.random.default_rng(5))
        draws, others = _last_column(pi, seed, data, model, observed, m)
        chosen = [draws == level for level in range(len(data["y"].cat.categories))]
        correlations = np.hstack([correlations_of(each, others) for each in chosen])
        return {
            "shares": independent_mean(np.stack([each.mean(axis=1) for each in chosen], axis=1)),
            "correlations": independent_mean(correlations),
            "variance between imputations": variance_of(draws.mean(axis=1)),
        }

    return Case(f"chained: {name}", "mice", compute, margins)


def _chain(name: str, model: str, make: Data, m: int) -> Case:
    def compute(pi: ModuleType, seed: int) -> Values:
        data = with_gaps(make(), 0.25, "mar", seed=6)
        models = dict.fromkeys(data.columns[1:], model)
        imputations = _impute(pi, seed, data, m, models=models, iterations=3)
        completed = np.array([frame.astype(float) for frame in imputations])
        pairs = np.triu_indices(data.shape[1], 1)
        return {
            "means": independent_mean(completed.mean(axis=1), unit=data.astype(float).std()),
            "variances": independent_mean(completed.var(axis=1)),
            "correlations": independent_mean([np.corrcoef(each.T)[pairs] for each in completed]),
        }

    return Case(f"chained: {name}", "mice", compute, _CHAIN)


def _equal_levels(model: str) -> Case:
    quantity = "variance of the imputed share"

    def compute(pi: ModuleType, seed: int) -> Values:
        codes = np.append(np.repeat([0, 1, 2], _EQUAL_COUNTS), [-1] * _EQUAL_GAPS)
        data = pd.DataFrame({"y": pd.Categorical.from_codes(codes, [1, 2, 3], ordered=True)})
        # Centred within each level and in the gaps, so that it tells nothing about the shares.
        noise = pd.Series(np.random.default_rng(7).standard_normal(len(codes)))
        data["x"] = noise - noise.groupby(codes).transform("mean")
        m = 4000 if is_native(pi) else 25
        imputations = pi.impute(data, m=m, seed=seed, models={"y": model}, find_rules=False)
        return {quantity: variance_of((imputations.imputed("y").to_numpy() == 1).mean(axis=0))}

    def truth() -> Values:
        """The beta-binomial variance that follows from a Dirichlet posterior."""
        total, share = _EQUAL_COUNTS.sum(), _EQUAL_COUNTS[0] / _EQUAL_COUNTS.sum()
        return {quantity: share * (1 - share) * (total + _EQUAL_GAPS) / (_EQUAL_GAPS * (total + 1))}

    name = f"chained: the {model} model draws its parameters, which mice's polr does not"
    return Case(name, "mice", compute, {quantity: Margin(units=0.2)}, truth)


_NUMBERS = partial(normal_data, 1200, 4, correlation=0.6)
_ITEMS = partial(ordinal_data, 1200, [2, 3, 4], correlation=0.6)

CASES = [
    _continuous("Bayesian regression on 30 rows", "norm", 30, 450),
    _continuous("predictive mean matching", "pmm", 150, 300),
    _categorical("logistic", "logistic", _binary, 200, 330, _CATEGORICAL | _BETWEEN),
    quick(_categorical("proportional odds", "polr", _ordered, 400, 105)),
    _categorical("multinomial", "multinomial", _unordered, 400, 105),
    _chain("three incomplete continuous columns", "norm", _NUMBERS, 70),
    _chain("two incomplete ordinal columns", "polr", _ITEMS, 42),
    _equal_levels("ordinal"),
    _equal_levels("polr"),
]
