"""The noise in imputations: its size, and its independence under related seeds."""

from types import ModuleType

import numpy as np
import pandas as pd

from rbridge import session
from validation.agreement.case import Case, Margin, Values, is_native, measure
from validation.cases import cat
from validation.cases.norm_imputation import CONTINUOUS, imputation
from validation.synthetic import normal_data, ordinal_data, with_gaps

_SPREAD = {"variance of imputed values": CONTINUOUS["variance of imputed values"]}


def _weakly_related() -> pd.DataFrame:
    """With strong predictors, or few rows, noise that is a tenth too small hides in the total."""
    return with_gaps(normal_data(600, 3, correlation=0.2, seed=10), 0.3, seed=10)


def _mostly_missing() -> pd.DataFrame:
    """Here the parameters' uncertainty is most of the variance between imputations."""
    return with_gaps(ordinal_data(200, [2, 6], seed=11), 0.6, seed=11)


def _related_seeds(pi: ModuleType, seed: int) -> Values:
    """The bridge hashes seeds, so R is called beneath it to show what a script in R gets."""
    gaps = 20_000
    y = np.append(np.full(gaps, np.nan), [-1, 1])[:, None]
    if is_native(pi):
        draws = [pi.norm.impute(y, ([0], [[1]]), seed=small)[0][:gaps] for small in (1, 2)]
    else:
        standard = np.array([[0.0], [1.0]])
        draws = [session.call("norm_impute", y=y, theta=standard, seed=small) for small in (1, 2)]
    return {"correlation of squares": measure(np.corrcoef(np.square(draws))[0, 1], gaps**-0.5)}


CASES = [
    imputation("norm", "weak predictors", _weakly_related, 100, _SPREAD),
    imputation("emb", "weak predictors", _weakly_related, 100, _SPREAD),
    cat.imputation("60% missing", _mostly_missing, cat.BETWEEN, m=1600, steps=8, **cat.AS_IN_R),
    Case(
        "norm seeds: imputations under seeds 1 and 2 are independent",
        "norm",
        _related_seeds,
        {"correlation of squares": Margin(absolute=0.05)},
        truth=lambda: {"correlation of squares": 0.0},
    ),
]
