"""`Fit`: all that pooling and the joint tests know of an analysis of one completed frame."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import InputError
from pyimpute._support.pickling import Portable
from pyimpute.analysis.prediction import Predictor

INTERCEPTS = ("Intercept", "(Intercept)", "const")
LOG_ODDS, LOG_RATE, LOG_PREVALENCE = "log odds", "log rate", "log prevalence"
LOG_HAZARD, LOG_MEAN = "log hazard", "log mean"


class Explained(NamedTuple):
    """R-squared, plain and adjusted, and the variance of Fisher's z of its root."""

    share: float
    adjusted: float
    z_variance: float


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A log-likelihood `at` a fit's params and then any dispersion, which is highest at `maximum`.

    `linear` holds the response and matrix of a linear model.
    """

    maximum: Floats
    at: Callable[[Floats], float]
    linear: tuple[Floats, Floats] | None = None

    def reordered(self, order: Ints) -> "Likelihood":
        """With the params taken in that order."""
        whole = np.append(order, np.arange(len(order), len(self.maximum)))
        linear = self.linear and (self.linear[0], self.linear[1][:, order])
        return Likelihood(self.maximum[whole], lambda at: self.at(at[whole.argsort()]), linear)


class _Deferred:
    """A field that may be given as a function, which is called when it is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, fit: "Fit", value: Floats | Callable[[], Floats] | None) -> None:
        vars(fit)[self.name] = value

    def __get__(self, fit: "Fit | None", owner: type) -> Floats | None:
        if fit is None:
            return None
        if callable(value := vars(fit)[self.name]):
            value = vars(fit)[self.name] = value()
        return value


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Portable):
    """One imputation's estimates. A model for `analyze` returns one, and `pool` takes them.

    Attributes:
        params: The estimates, by name.
        covariance: (params, params). `cov_params()` adds the labels, and `bse` has the errors.
        df_resid: The complete-data df.
        ancillary: The params that are no slopes, such as thresholds; one named "Intercept" need
            not be listed. None if that is not known.
        positive: The params, such as variances, whose intervals are found on the log scale.
        scale: What a slope measures, such as "log odds" or "log rate", which `ratios()` needs.
        outcome: The event that a model describes, such as "smokes = yes", for the title.
        influence: (cases, params): each case's weighted share of the estimates' error. From
            these, `analyze` finds the covariance and df under any design. Or a function for them.
        refit: From (replicates, cases) weights to (replicates, params) estimates, with NaN where
            one fails. Without it, replicate weights run the whole model once each.
        survey: Whether the covariance and df are already the design's.
        likelihood: Builds the `Likelihood`, which `d3` needs.
        predict: Gives the predictions for a frame of new rows.
        predictor: Gives predictions under any params, with their derivatives, for margins.
        explained: Finds a linear model's R-squared.
        parts: In a fit to several groups, each one's `ModelData`.
        source: The fitted model that this was made from, if any.

    >>> fits = [pi.Fit(pd.Series({"mean": mean}), [[0.04]], 99) for mean in (1.0, 1.2, 1.4)]
    >>> float(pi.pool(fits).table.loc["mean", "estimate"].round(2))
    1.2
    """

    params: pd.Series
    covariance: Floats
    df_resid: float = np.inf
    _: KW_ONLY
    nobs: float | None = None
    ancillary: Sequence[Hashable] | None = ()
    positive: Sequence[Hashable] = ()
    scale: str | None = None
    outcome: str | None = None
    notes: Sequence[str] = ()
    influence: _Deferred = _Deferred()
    refit: Callable[[Floats], Floats] | None = None
    survey: bool = False
    likelihood: Callable[[], Likelihood] | None = None
    predict: Callable[..., Any] | None = None
    predictor: Predictor | None = None
    explained: Callable[[], Explained] | None = None
    parts: Sequence[Any] | None = None
    source: Any = None

    def __post_init__(self) -> None:
        if (
            not isinstance(self.params, pd.Series)
            or np.shape(self.covariance) != self.params.shape * 2
        ):
            raise InputError("A fit needs a Series of params, and their square covariance matrix.")

    @property
    def terms(self) -> dict[str, list[Hashable]]:
        """The params of each of the formula's terms; empty if that is not known."""
        return self.predictor.terms(self.params.index) if self.predictor else {}

    def __repr__(self) -> str:
        return f"Fit(params={self.params.to_dict()}, df_resid={self.df_resid:g})"

    def cov_params(self) -> pd.DataFrame:
        return pd.DataFrame(self.covariance, self.params.index, self.params.index)

    @property
    def bse(self) -> pd.Series:
        return pd.Series(np.sqrt(np.diagonal(self.covariance)), self.params.index)


def linear_likelihood(response: Floats, matrix: Floats, coefficients: Floats) -> Likelihood:
    """Weighted fits come whitened, which changes both models' likelihoods by one constant."""

    def mean_square(slopes: Floats) -> float:
        return float(np.mean((response - matrix @ slopes) ** 2))

    def at(point: Floats) -> float:
        variance = point[-1]
        deviance = np.log(2 * np.pi * variance) + mean_square(point[:-1]) / variance
        return -len(response) * deviance / 2

    return Likelihood(np.append(coefficients, mean_square(coefficients)), at, (response, matrix))


def intercept_columns(matrix: Floats) -> Bools:
    """The constant columns, and indicators that add up to a constant.

    Those are the intercepts of an ordinal or nominal GEE, or of the groups in `0 + group`.
    """
    found = np.ptp(matrix, axis=0) == 0
    indicators = np.flatnonzero(((matrix == 0) | (matrix == 1)).all(axis=0) & ~found)
    if len(indicators):
        weights = np.linalg.lstsq(matrix[:, indicators], np.ones(len(matrix)))[0]
        if np.allclose(matrix[:, indicators] @ weights, 1):
            found[indicators[np.abs(weights) > 1e-6]] = True
    return found


def cox_df(events: Any, coefficients: int) -> int:
    """mice's complete-data df for a Cox model."""
    return max(int(np.count_nonzero(events)) - coefficients, 1)
