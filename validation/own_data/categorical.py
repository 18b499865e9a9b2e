"""The checks of the multinomial and general location models, on a user's data."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

import pyimpute
from pyimpute._support.errors import PyimputeError
from validation.agreement.case import Case, Values
from validation.cases import cat, mix
from validation.own_data import samples
from validation.own_data.plan import LOG_LIKELIHOOD, Plan

_ESTIMATED_CELLS, _DRAWN_CELLS = 2_000, 64
_SAMPLE_ROWS = 1_000
# Above 1, so that the mode is unique where cells are empty.
_MODE_PRIOR = 1.1
_TOL, _MOST_ITERATIONS = 1e-12, 4_000
_MODE = {"probabilities": cat.EXACT, "loglik": LOG_LIKELIHOOD}
_STEPS = 10


def add_estimates(plan: Plan, data: pd.DataFrame, stream: np.random.Generator) -> None:
    cells = min(_ESTIMATED_CELLS, max(len(data), _DRAWN_CELLS))
    sample = samples.some_rows(samples.small_table(data, cells), samples.MOST_ROWS, stream)
    if sample.shape[1] < 2:
        plan.left_out["cat.em"] = _too_few(cells)
        return
    _add_mode(plan, "cat.em", sample, 2, lambda _: None)
    _add_mode(plan, "cat.em with two-way margins", sample, 3, lambda table: cat.pairs(*table))


def add_draws(plan: Plan, data: pd.DataFrame, stream: np.random.Generator) -> None:
    sample, about = samples.for_draws(samples.small_table(data, _DRAWN_CELLS), _SAMPLE_ROWS, stream)
    if sample.shape[1] < 2:
        plan.left_out["cat.da and impute cat"] = _too_few(_DRAWN_CELLS)
        return

    def posterior(steps: int) -> Case:
        return cat.posterior("da", "", lambda: sample, cat.one_way, steps=steps)

    def imputed(m: int) -> Case:
        return cat.imputation("", lambda: sample, m=m, steps=_STEPS, progress=False, **cat.AS_IN_R)

    plan.add_random("cat.da", about, posterior, pilot=20_000, most=100_000)
    plan.add_random("impute cat", f"{about}; {_STEPS} steps", imputed, pilot=1_000, most=8_000)


def add_general_location(plan: Plan, data: pd.DataFrame, stream: np.random.Generator) -> None:
    items = samples.small_table(data.loc[:, data.isna().mean() < 0.5], _DRAWN_CELLS)
    numbers = samples.standardised(samples.of_kinds(data, "continuous").iloc[:, :4])
    sample = samples.some_rows(items.join(numbers), _SAMPLE_ROWS, stream)
    names = [name for name in items if name in sample]
    options: dict[str, Any] = {
        "categorical": names,
        "means": [(name,) for name in names],
        "prior": _MODE_PRIOR,
    }
    with suppress(PyimputeError):
        if pyimpute.mix.em(sample, tol=_TOL, max_iter=_MOST_ITERATIONS, **options).converged:
            case = Case("", "mix", partial(mix.estimate, lambda: sample, **options), mix.ESTIMATES)
            plan.add_exact("mix.em", f"{samples.describe(sample)}; additive means", case)
            return
    plan.left_out["mix.em"] = "it needs categories and measurements on which EM converges quickly"


def _add_mode(
    plan: Plan, name: str, data: pd.DataFrame, fewest: int, terms: Callable[[pd.DataFrame], Any]
) -> None:
    """Items that determine one another converge too slowly, so columns go until the fit settles."""
    for count in range(data.shape[1], fewest - 1, -1):
        sample = data.iloc[:, :count]
        options = {"prior": _MODE_PRIOR, "margins": terms(sample), "max_iter": _MOST_ITERATIONS}
        if pyimpute.cat.em(sample, tol=_TOL, **options).converged:
            case = Case(name, "cat", partial(_mode, sample, options), _MODE)
            plan.add_exact(name, f"{samples.describe(sample)}; prior of {_MODE_PRIOR}", case)
            return
    plan.left_out[name] = f"it needs {fewest} categorical columns on which EM converges quickly"


def _mode(sample: pd.DataFrame, options: dict[str, Any], pi: ModuleType, seed: int) -> Values:
    fit = pi.cat.em(sample, tol=_TOL, **options)
    return {"probabilities": fit.probabilities, "loglik": fit.loglik}


def _too_few(cells: int) -> str:
    return f"no two categorical columns make a table of at most {cells:,} cells"
