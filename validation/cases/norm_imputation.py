"""`impute(method="norm")` against R's norm, under the same rules for levels and transforms."""

from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

import pyimpute
from pyimpute.norm.prior import NormalInverseWishart, Ridge
from validation.agreement.case import (
    Case,
    Data,
    Margin,
    Margins,
    Values,
    is_native,
    mean_of,
    measure,
    quick,
    variance_of,
)
from validation.synthetic import normal_data, with_gaps

R_PACKAGES = {"norm": "norm", "emb": "Amelia", "mix": "mix"}
# Means are in observed SDs; variances are relative.
CONTINUOUS = {
    "imputed means": Margin(0.1),
    "variance of imputed values": Margin(units=0.1),
    "correlations": Margin(0.03),
    "between-imputation variance": Margin(units=0.15),
}
LEVELS = {
    "imputed shares": Margin(0.02),
    "correlations": Margin(0.01),
    "between-imputation variance of shares": Margin(units=0.15),
}


def summarise(data: Data, method: str, m: int, pi: ModuleType, seed: int, **options: Any) -> Values:
    """The quantities of CONTINUOUS and LEVELS, for whichever columns the data have."""
    imputations = pi.impute(data(), method, m, seed=seed, progress=False, **options)
    modelled = [column for column in imputations.columns if column.kind != "ignored"]
    frame = imputations.data[[column.name for column in modelled]].astype(float)
    completed = np.tile(frame.to_numpy(), (len(imputations), 1, 1))
    means, variances, shares = [], [], []
    for position, column in enumerate(modelled):
        if (fill := imputations.fills.get(column.name)) is None:
            continue
        cells = np.asarray(fill.values(slice(None)), dtype=float).reshape(len(imputations), -1)
        completed[:, fill.rows, position] = cells
        if column.categorical:
            shares += [(cells == level).mean(axis=1) for level in column.levels]
        else:
            observed = frame[column.name]
            cells = (cells - observed.mean()) / observed.std()
            means.append(cells.mean(axis=1))
            variances.append(cells.var(axis=1))

    completed -= completed.mean(axis=1, keepdims=True)
    completed /= np.linalg.norm(completed, axis=1, keepdims=True)
    found = {
        "correlations": mean_of((completed.mT @ completed)[:, *np.triu_indices(len(modelled), 1)])
    }
    if means:
        found["imputed means"] = mean_of(np.transpose(means))
        within = mean_of(np.mean(variances, axis=0))
        found["variance of imputed values"] = measure(within.value, within.error)
        found["between-imputation variance"] = variance_of(np.transpose(means), averaged=True)
    if shares:
        found["imputed shares"] = mean_of(np.transpose(shares))
        between = variance_of(np.transpose(shares), averaged=True)
        found["between-imputation variance of shares"] = between
    return found


def imputation(
    method: str, name: str, data: Data, m: int, margins: Margins, **options: Any
) -> Case:
    """It summarises m imputations by R, or twice as many by Python."""

    def compute(pi: ModuleType, seed: int) -> Values:
        return summarise(data, method, 2 * m if is_native(pi) else m, pi, seed, **options)

    return Case(f"impute {method}: {name}", R_PACKAGES[method], compute, margins)


def small_sample() -> pd.DataFrame:
    """So few rows that the parameters' uncertainty is much of the whole."""
    return with_gaps(normal_data(40, 6, seed=3), 0.25, "mar", seed=3)


def tyrbs_with_more_gaps() -> pd.DataFrame:
    """The TYRBS reconstruction, with a fifth of the answers hidden."""
    data = pyimpute.datasets.tyrbs()
    return data.mask(np.random.default_rng(1).random(data.shape) < 0.2)


def _monotone() -> pd.DataFrame:
    return with_gaps(normal_data(40, 6, seed=4), 0.12, "mar", monotone=True, seed=4)


def _skewed() -> pd.DataFrame:
    data = with_gaps(normal_data(240, 5, seed=5), 0.3, seed=5)
    return data.assign(x2=np.exp(data["x2"] / 8), x3=(data["x3"] + 12) ** 2)


_INFORMATIVE = NormalInverseWishart(tau=8, df=12, mean=[1, 0, 3, 2, 6, 4], scale=[5, 60, 90] * 2)

_case = partial(imputation, "norm")
_ROUNDED = {"prior": Ridge(20), "ordinal_rule": "round"}
_MOMENTS = {"imputed means": Margin(0.1), "variance of imputed values": Margin(units=0.1)}

CASES = [
    _case("40 rows, MAR", small_sample, 1400, CONTINUOUS, prior=NormalInverseWishart(), steps=30),
    _case("40 monotone rows, informative prior", _monotone, 1800, CONTINUOUS, prior=_INFORMATIVE),
    _case("TYRBS reconstruction, calibrated levels", tyrbs_with_more_gaps, 300, LEVELS),
    quick(
        _case(
            "TYRBS reconstruction, ridge prior and rounding",
            tyrbs_with_more_gaps,
            300,
            LEVELS,
            **_ROUNDED,
        )
    ),
    _case(
        "transforms and bounds",
        _skewed,
        200,
        _MOMENTS,
        logs="x2",
        sqrts="x3",
        bounds={"x4": (2, 6)},
    ),
]
