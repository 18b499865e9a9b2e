"""The general location model against R's mix."""

from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from validation.agreement.case import (
    Case,
    Data,
    Margin,
    Values,
    is_native,
    mean_of,
    measure,
    variance_of,
)
from validation.cases.norm_imputation import CONTINUOUS, LEVELS, imputation
from validation.r_data import r_data
from validation.synthetic import equal_groups, normal_data, with_gaps

ESTIMATES = dict.fromkeys(["probabilities", "means", "covariance", "loglik"], Margin(1e-8, 1e-8))
_POSTERIOR = {
    "posterior means": Margin(units=0.1),
    "mean of the variances": Margin(units=0.03),
    **{f"variance of the {part}": Margin(units=0.1) for part in ("probabilities", "means")},
}
_RESTRICTED: dict[str, Any] = {
    "margins": [("x1", "x2"), ("x3",)],
    "means": [("x1",), ("x2",), ("x3",)],
}


def mixed_data(
    rows: int, levels: list[int], measurements: int, share: float, mechanism: Any = "mar"
) -> pd.DataFrame:
    """Items, then measurements. The first item loses every fifth value, after the others."""
    data = normal_data(rows, len(levels) + measurements, correlation=0.3, seed=21)
    for name, count in zip(data, levels, strict=False):
        data[name] = equal_groups(data[name], range(1, count + 1))
    data = with_gaps(data, share, mechanism, seed=21)
    return data.assign(x1=data["x1"].mask(data.index % 5 == 4))


def estimate(data: Data, pi: ModuleType, seed: int, **options: Any) -> Values:
    fit = pi.mix.em(data(), tol=1e-11, **options)
    return dict(zip(ESTIMATES, (fit.probabilities, fit.mean, fit.cov, fit.loglik), strict=True))


def _posterior(data: Data, steps: int, pi: ModuleType, seed: int, **options: Any) -> Values:
    chain = pi.mix.da(data(), steps=steps * (4 if is_native(pi) else 1), seed=seed, **options)
    parts = (part.reshape(len(chain), -1) for part in (chain.probabilities, chain.mean, chain.cov))
    # Logarithms tame the variances' long tails.
    variances = np.exp(np.log(np.diagonal(chain.cov, axis1=1, axis2=2)).mean(axis=1))
    mean = mean_of(variances)
    return {
        "posterior means": mean_of(np.hstack(list(parts))),
        "mean of the variances": measure(mean.value, mean.error),
        "variance of the probabilities": variance_of(chain.probabilities, averaged=True),
        "variance of the means": variance_of(chain.mean, averaged=True),
    }


def _elsewhere(pi: ModuleType, _: int) -> Values:
    stream = np.random.default_rng(22)
    theta = (
        stream.dirichlet(np.ones(12)).reshape(3, 2, 2),
        stream.normal(2, 2, (12, 3)),
        np.eye(3) + 2,
    )
    return {"loglik": pi.mix.loglik(_large(), theta)}


def _one_imputation(pi: ModuleType, seed: int) -> Values:
    """Many copies of a few incomplete rows, each completed under the same parameters."""
    rows = pd.DataFrame(
        {
            "item": pd.Categorical([None, None, 2, 3], categories=[1, 2, 3]),
            "y": [0.5, np.nan, np.nan, -1.5],
            "z": [np.nan, np.nan, 2.5, 0.25],
        }
    )
    theta = [0.2, 0.3, 0.5], [[0, 1], [1, -1], [2, 0.5]], [[1, 0.8], [0.8, 2]]
    completed = pi.mix.impute(pd.concat([rows] * 20_000, ignore_index=True), theta, seed=seed)
    values = completed.to_numpy(dtype=float).reshape(-1, 12)[:, rows.isna().to_numpy().ravel()]
    return {"means": mean_of(values), "variances": variance_of(values)}


def _without_a_cell() -> pd.DataFrame:
    data = _large()
    return data[~((data["x1"] == 1) & (data["x2"] == 2) & (data["x3"] == 2))]


def _st_louis() -> pd.DataFrame:
    return r_data("stlouis").astype(dict.fromkeys(["G", "D1", "D2"], "category"))


_large = partial(mixed_data, 400, [3, 2, 2], 3, 0.2)
_medium = partial(mixed_data, 100, [2, 2], 2, 0.25, "mcar")
_small = partial(mixed_data, 30, [2, 2, 2], 2, 0.15)
_ADDITIVE: dict[str, Any] = {"means": [("x1",), ("x2",)], "prior": 0.5, "steps": 3}
_IN_ORDER = np.column_stack([np.ones(12), np.repeat([0, 1, 2], 4), np.tile([0, 1], 6)])
_FITS: dict[str, tuple[Data, dict[str, Any]]] = {
    "no restriction": (_large, {}),
    "margins and main effects": (_large, _RESTRICTED),
    "margins alone, with a prior": (_large, {"margins": _RESTRICTED["margins"], "prior": 2.5}),
    "a design matrix": (_large, {"means": _IN_ORDER}),
    "a structural zero": (_without_a_cell, {"structural_zeros": {"x1": 1, "x2": 2, "x3": 2}}),
    "no gaps": (lambda: _large().dropna(), _RESTRICTED),
    "stlouis": (
        _st_louis,
        {"margins": [("G",), ("D1", "D2")], "means": [("G",), ("D1",), ("D2",)]},
    ),
}

CASES = [
    *(
        Case(
            f"mix.em: {name}",
            "mix",
            partial(estimate, data, **options),
            ESTIMATES,
            quick=name == "margins and main effects",
        )
        for name, (data, options) in _FITS.items()
    ),
    Case("mix.loglik: away from the mode", "mix", _elsewhere, {"loglik": Margin(1e-8)}),
    Case("mix.da: no restriction", "mix", partial(_posterior, _medium, 14_000), _POSTERIOR),
    Case(
        "mix.da: 30 rows, Bayesian IPF",
        "mix",
        partial(_posterior, _small, 18_000, **_RESTRICTED),
        _POSTERIOR,
    ),
    Case(
        "mix.impute: given parameters",
        "mix",
        _one_imputation,
        {"means": Margin(units=0.07), "variances": Margin(units=0.1)},
    ),
    imputation("mix", "100 rows, restricted", _medium, 3_000, LEVELS | CONTINUOUS, **_ADDITIVE),
]
