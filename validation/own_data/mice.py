"""The checks of mice's sampler, and of the user's own analysis after it."""

from types import ModuleType

import numpy as np
import pandas as pd

import pyimpute
from validation.agreement.case import Case, Margin, Values, independent_mean, measure
from validation.own_data import samples
from validation.own_data.plan import Plan

_ROWS, _COLUMNS, _LEVELS, _FIXED_COLUMNS = 1_000, 5, 6, 20
# Both engines start alike, so their chains agree at any length.
_ITERATIONS = 2
_PILOT, _MOST_CHAINS = 120, 150
_COMPLETED = {"means": Margin(0.04), "correlations": Margin(0.03)}
# In pooled standard errors.
_COEFFICIENTS = {"coefficients": Margin(units=1 / 3)}
_POOLED = dict.fromkeys(["estimates", "standard errors"], Margin(units=1e-3))
_ANALYSED = 5


def add_sampler(plan: Plan, data: pd.DataFrame, stream: np.random.Generator) -> None:
    _add_fixed(plan, samples.of_kinds(data, "continuous", "ordinal").astype(float), stream)
    sample, about = samples.for_draws(samples.varied(data, _COLUMNS, _LEVELS), _ROWS, stream)
    if sample.shape[1] < 2:
        plan.left_out["impute mice"] = "it needs two columns, each continuous or of few levels"
        return
    spread, pairs = sample.astype(float).std(), np.triu_indices(sample.shape[1], 1)

    def imputed(m: int) -> Case:
        def compute(pi: ModuleType, seed: int) -> Values:
            frames = [each.astype(float) for each in _imputed(pi, sample, m, seed)]
            correlations = [np.corrcoef(each.T)[pairs] for each in frames]
            means = [(each.mean() - sample.astype(float).mean()) / spread for each in frames]
            return {
                "means": independent_mean(means),
                "correlations": independent_mean(correlations),
            }

        return Case("", "mice", compute, _COMPLETED)

    about = f"{about}; default models, {_ITERATIONS} iterations"
    plan.add_random("impute mice", about, imputed, _PILOT, _MOST_CHAINS)


def add_analysis(plan: Plan, data: pd.DataFrame, formula: str, stream: np.random.Generator) -> None:
    """`data` has the formula's columns, with their own labels. A faulty formula raises here."""
    answered = data.dropna(how="all")
    sample = answered.sample(min(len(answered), 2 * _ROWS), random_state=stream).sort_index()
    fixed = _imputed(pyimpute, sample, _ANALYSED, plan.seed)
    errors = pyimpute.analyze(fixed, formula).table["std_error"]
    about = f"{samples.describe(sample)}; {formula}"

    def analysed(pi: ModuleType, _: int) -> Values:
        table = pi.analyze(fixed, formula).table
        # R's optimisers stop within about 1e-3 standard errors of the maximum.
        return {
            "estimates": measure(table["estimate"], unit=errors),
            "standard errors": measure(table["std_error"]),
        }

    def imputed(m: int) -> Case:
        def compute(pi: ModuleType, seed: int) -> Values:
            fits = pyimpute.analyze(_imputed(pi, sample, m, seed), formula).fits
            return {"coefficients": independent_mean([fit.params for fit in fits], errors)}

        return Case("", "mice", compute, _COEFFICIENTS)

    same = f"{about}; both engines fit and pool the same {_ANALYSED} imputations"
    plan.add_exact("analysis", same, Case("", "mice", analysed, _POOLED))
    if sample.isna().any(axis=None):
        plan.add_random("analysis after mice", about, imputed, _PILOT, 2 * _MOST_CHAINS)
    else:
        plan.left_out["analysis after mice"] = "the formula's columns have no gaps"


def _add_fixed(plan: Plan, numbers: pd.DataFrame, stream: np.random.Generator) -> None:
    """From given starts, `norm.predict` draws nothing, so the chains must match to rounding."""
    sample, about = samples.for_draws(numbers.iloc[:, :_FIXED_COLUMNS], 5 * _ROWS, stream)
    if sample.shape[1] < 2:
        plan.left_out["mice's regressions"] = "they need two continuous or ordinal columns"
        return
    sample = samples.standardised(sample)

    def compute(pi: ModuleType, seed: int) -> Values:
        start = sample.bfill().ffill()
        imps = pi.impute(
            sample, "mice", 1, seed=seed, models="norm.predict", start=start, iterations=_ITERATIONS
        )
        return {"moments": np.nan_to_num(np.r_[imps[0].mean(), imps[0].cov().to_numpy().ravel()])}

    plan.add_exact(
        "mice's regressions", about, Case("", "mice", compute, {"moments": Margin(1e-7)})
    )


def _imputed(pi: ModuleType, sample: pd.DataFrame, m: int, seed: int) -> pyimpute.Imputations:
    return pi.impute(sample, "mice", m, seed=seed, iterations=_ITERATIONS, progress=False)
