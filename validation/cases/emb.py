"""`impute(method="emb")` against Amelia's bootstrap and EM on the same matrix."""

from functools import partial
from types import ModuleType
from typing import Any

import pandas as pd

import pyimpute
from validation.agreement.case import Case, Data, Margin, Values
from validation.cases.norm_imputation import (
    CONTINUOUS,
    LEVELS,
    imputation,
    small_sample,
    tyrbs_with_more_gaps,
)
from validation.r_data import r_data
from validation.synthetic import normal_data, with_gaps

_EXACT = {"standardised mean": Margin(1e-8), "standardised covariance": Margin(1e-8)}
_PANEL = {"time": "year", "unit": "country"}
_TRENDS = {"polytime": 2, "continuous": ["polity", "signed"], **_PANEL}
_MOMENTS = {"imputed means": Margin(0.1), "correlations": Margin(0.01)}


def estimate(name: str, data: Data, **options: Any) -> Case:
    # Only the parameters are compared, so no level need be calibrated.
    options["ordinal_rule"] = "round"

    def compute(pi: ModuleType, seed: int) -> Values:
        imputations = pi.impute(data(), "emb", 1, seed=seed, bootstrap=False, tol=1e-12, **options)
        fit = imputations.diagnostics["parameters"]
        return dict(zip(_EXACT, (fit.standardised_means, fit.standardised_covs), strict=True))

    return Case(f"emb without bootstrap: {name}", "Amelia", compute, _EXACT, quick=True)


def _paths(pi: ModuleType, seed: int) -> Values:
    """The starts are fixed, so that both engines must take the same steps."""
    imputations = pyimpute.impute(small_sample(), "emb", 1, seed=0, bootstrap=False, ridge=2)
    table = pi.emb.disperse(imputations, chains=3, seed=0).table
    return {"principal components of every iterate": table[["pc1", "pc2"]]}


def _large() -> pd.DataFrame:
    return with_gaps(normal_data(5000, 8, seed=6), 0.2, "mar", seed=6)


def _with_blank_rows() -> pd.DataFrame:
    data = with_gaps(normal_data(60, 5, seed=7), 0.2, seed=7)
    return data.drop(index=data.index[::6]).reindex(data.index)


_africa, _freetrade = partial(r_data, "africa"), partial(r_data, "freetrade")
_BELIEFS = [(None, "x2", 3, 1.5), (None, "x5", 0, 6, 0.9)]
_imputed = partial(imputation, "emb")
_BOUNDS = {"x2": (-1, 4), "x4": (2, None)}

CASES = [
    estimate("TYRBS reconstruction", pyimpute.datasets.tyrbs),
    estimate("5,000 rows, MAR", _large),
    estimate("40 rows, ridge", small_sample, ridge=3),
    estimate("blank rows, ridge", _with_blank_rows, ridge=2),
    estimate("cell priors", small_sample, cell_priors=_BELIEFS),
    Case(
        "emb: EM's paths from dispersed starts",
        "Amelia",
        _paths,
        {"principal components of every iterate": Margin(1e-8)},
    ),
    _imputed("40 rows, MAR", small_sample, 1400, CONTINUOUS, ridge=2),
    _imputed("blank rows and bounds", _with_blank_rows, 1400, CONTINUOUS, bounds=_BOUNDS),
    _imputed("TYRBS reconstruction, calibrated levels", tyrbs_with_more_gaps, 300, LEVELS),
    _imputed("africa", _africa, 1700, _MOMENTS, logs={"gdp_pc": 1}, **_PANEL),
    _imputed(
        "freetrade, with time trends", _freetrade, 450, {"correlations": Margin(0.02)}, **_TRENDS
    ),
]
