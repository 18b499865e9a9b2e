"""The checks of the normal model and of bootstrap EM, on a user's data."""

from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

import pyimpute
from pyimpute._support.errors import PyimputeError, listed
from pyimpute.norm import Estimate, Ridge
from validation.agreement.case import Case, Values
from validation.cases import emb, norm, norm_imputation
from validation.own_data import samples
from validation.own_data.plan import LOG_LIKELIHOOD, Plan

# R's norm is wrong past 31 columns, and slow well before.
_BLOCK_COLUMNS, _MOST_BLOCKS = 20, 5
_MOST_PRODUCTS_A_STEP = 2e7
_TOL, _MOST_ITERATIONS, _SLOWEST_RATE, _LEAST_EIGENVALUE = 1e-12, 3_000, 0.98, 1e-4
_RIDGE_SHARES = (0.0, 0.01, 0.1)
_ESTIMATES = norm.ESTIMATES | {"loglik": LOG_LIKELIHOOD}

_SAMPLE_ROWS = 400
# A fixed ridge keeps the engines from each adding their own after an unlucky draw.
_RIDGE = 2
# Both engines start from the mode, so their chains agree at any length.
_STEPS = 10
_MOST_CHAINS, _MOST_BOOTSTRAPS = 6_000, 3_000


def add_estimates(plan: Plan, data: pd.DataFrame, stream: np.random.Generator) -> None:
    numbers = samples.of_kinds(data, "continuous", "ordinal").astype(float)
    if unordered := list(data.columns.difference(numbers.columns, sort=False)):
        plan.left_out[f"norm.em of {listed(unordered, 30)}"] = "nominal, so not on a scale"
    count = -(-numbers.shape[1] // _BLOCK_COLUMNS)
    if rest := list(numbers.columns[_BLOCK_COLUMNS * _MOST_BLOCKS :]):
        plan.left_out["norm.em: further columns"] = f"R would take too long for {listed(rest)}"
        numbers, count = numbers.drop(columns=rest), _MOST_BLOCKS
    for number in range(count):
        block = numbers.iloc[:, number::count]
        columns, gaps_a_row = block.shape[1], block.isna().sum(axis=1).mean()
        most = min(samples.MOST_ROWS, int(_MOST_PRODUCTS_A_STEP / columns**2 / (1 + gaps_a_row)))
        name = "norm.em" + f", block {number + 1}" * (count > 1)
        _add_estimate(plan, name, samples.some_rows(block, most, stream))


def add_posterior(plan: Plan, data: pd.DataFrame, stream: np.random.Generator) -> None:
    numbers = samples.of_kinds(data, "continuous", "ordinal").iloc[:, :3].astype(float)
    sample, about = samples.for_draws(numbers, _SAMPLE_ROWS, stream)
    if sample.shape[1] < 2:
        plan.left_out["norm.da"] = "it needs two continuous or ordinal columns"
        return
    build = partial(norm.da, "", lambda: sample, prior=Ridge(_RIDGE))
    plan.add_random("norm.da", f"{about}; ridge of {_RIDGE}", build, pilot=20_000, most=120_000)


def add_imputations(plan: Plan, data: pd.DataFrame, stream: np.random.Generator) -> None:
    sample, about = _for_imputing(plan, "impute norm", data, stream)
    if about:
        build = partial(_imputed, sample, "norm", prior=Ridge(_RIDGE), steps=_STEPS)
        plan.add_random("impute norm", f"{about}; {_STEPS} steps", build, 1_000, _MOST_CHAINS)


def add_bootstrap(plan: Plan, data: pd.DataFrame, stream: np.random.Generator) -> None:
    sample, about = _for_imputing(plan, "impute emb", data, stream)
    if about:
        continuous = list(samples.of_kinds(sample, "continuous"))
        estimate = emb.estimate("", lambda: sample, continuous=continuous, ridge=_RIDGE)
        build = partial(_imputed, sample, "emb", ridge=_RIDGE)
        plan.add_random("impute emb", about, build, 1_000, _MOST_BOOTSTRAPS)
        plan.add_exact("emb without bootstrap", about, estimate)


def _for_imputing(
    plan: Plan, name: str, data: pd.DataFrame, stream: np.random.Generator
) -> tuple[pd.DataFrame, str]:
    """Nominal columns are a last resort: their levels would be drawn by Python on both sides."""
    ordered = samples.of_kinds(data, "continuous", "ordinal")
    chosen = samples.varied(ordered if ordered.shape[1] > 1 else data, 6, 8)
    sample, about = samples.for_draws(chosen, _SAMPLE_ROWS, stream)
    if sample.shape[1] < 2:
        plan.left_out[name] = "it needs two columns, each continuous or of few levels"
        return sample, ""
    return sample, f"{about}; ridge of {_RIDGE}; levels by rounding"


def _imputed(sample: pd.DataFrame, method: str, m: int, **options: Any) -> Case:
    continuous = list(samples.of_kinds(sample, "continuous"))
    margins = norm_imputation.LEVELS if len(continuous) < sample.shape[1] else {}
    margins = margins | (norm_imputation.CONTINUOUS if continuous else {})
    options |= {"continuous": continuous, "ordinal_rule": "round"}
    compute = partial(norm_imputation.summarise, lambda: sample, method, m, **options)
    return Case(method, norm_imputation.R_PACKAGES[method], compute, margins)


def _add_estimate(plan: Plan, name: str, sample: pd.DataFrame) -> None:
    for share in _RIDGE_SHARES:
        prior = Ridge(np.ceil(share * len(sample))) if share else None
        if fit := _firm_estimate(sample, prior):
            model = f"ridge of {prior.df:g}" if prior else "maximum likelihood"
            case = Case(name, "norm", partial(_estimate, sample, prior, fit), _ESTIMATES)
            plan.add_exact(name, f"{samples.describe(sample)}; {model}", case)
            return
    plan.left_out[name] = f"even with a ridge, R's EM would not settle on {listed(sample.columns)}"


def _firm_estimate(sample: pd.DataFrame, prior: Ridge | None) -> Estimate | None:
    """The native estimate, if R's plain EM can be expected to reach it in reasonable time."""
    with suppress(PyimputeError):
        fit = pyimpute.norm.em(sample, prior=prior, tol=_TOL, max_iter=_MOST_ITERATIONS)
        regular = np.linalg.eigvalsh(fit.corr)[0] > _LEAST_EIGENVALUE
        if fit.converged and regular and fit.rate < _SLOWEST_RATE:
            return fit
    return None


def _estimate(
    sample: pd.DataFrame, prior: Ridge | None, at: Estimate, pi: ModuleType, seed: int
) -> Values:
    fit = pi.norm.em(sample, prior=prior, tol=_TOL, max_iter=_MOST_ITERATIONS)
    return norm.estimates(fit) | {"loglik": pi.norm.loglik(sample, at)}
