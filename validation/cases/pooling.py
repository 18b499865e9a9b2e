"""Rubin's rules against mice, joint tests against mitml, and where mice's D3 departs."""

from collections.abc import Callable
from functools import cache, partial
from types import ModuleType

import numpy as np
import pandas as pd

import pyimpute
from pyimpute._support.arrays import Floats
from pyimpute.analysis.pooling.joint_tests import JointTest
from pyimpute.analysis.pooling.pooled import Pooled
from rbridge import session
from validation.agreement.case import Case, Margin, Values, is_native
from validation.completed_samples import hot_deck, survey_sample
from validation.r_data import coded
from validation.synthetic import normal_data, with_gaps

_EXACT = Margin(absolute=1e-10)
_COLUMNS = (
    "estimate",
    "std_error",
    "df",
    "statistic",
    "p_value",
    "ci_low",
    "ci_high",
    "riv",
    "fmi",
)
# A df or an interval's limit can be in the millions, where doubles are coarser than 1e-10.
TABLE = dict.fromkeys(_COLUMNS, _EXACT) | dict.fromkeys(
    ("df", "ci_low", "ci_high"), Margin(1e-10, 1e-12)
)
_TEST = dict.fromkeys(("statistic", "p_value", "riv"), _EXACT) | {"df2": Margin(units=1e-10)}


def columns_of(table: pd.DataFrame) -> Values:
    return {str(name): column.to_numpy() for name, column in table.items()}


def _joint(name: str, run: Callable[[ModuleType], JointTest]) -> Case:
    return Case(name, "mitml", lambda pi, _: vars(run(pi)), _TEST)


def _raw(m: int, df_complete: float, pi: ModuleType, seed: int) -> Values:
    """From no missing information to nearly all."""
    stream = np.random.default_rng(m)
    spread = np.array([0.0, 0.003, 0.1, 0.5, 1.0, 4.0])
    estimates = np.arange(-2.0, 4.0) + spread * stream.normal(size=(m, len(spread)))
    variances = stream.gamma(5.0, 0.2, estimates.shape)
    return columns_of(pi.pool_estimates(estimates, variances, df_complete=df_complete).table)


@cache
def _tyrbs_fit() -> Pooled:
    """Both engines pool the same fits, since polr's own agreement is looser than pooling's."""
    return pyimpute.analyze(hot_deck(pyimpute.datasets.tyrbs(), 5), "Q39 ~ Q44 + Q12")


@cache
def _linear_fit(m: int, formula: str = "y ~ x + group") -> Pooled:
    return pyimpute.analyze(hot_deck(survey_sample(60), m), formula)


def _d1(name: str, m: int, df: float | None) -> Case:
    return _joint(f"D1: {name}", lambda pi: pi.d1(_linear_fit(m), terms="group", df_complete=df))


def _pooled_fits(pi: ModuleType, seed: int) -> Values:
    return columns_of(pi.pool(_tyrbs_fit().fits).table)


def _g2(pi: ModuleType, seed: int) -> Values:
    imps = hot_deck(pyimpute.datasets.tyrbs(), 5)
    return {"g2": [pi.g2_distance(imps, name).statistics for name in ("Q39", "Q59")]}


def _small_frames() -> list[pd.DataFrame]:
    data = normal_data(30, 3, correlation=0.7).set_axis(["x", "z", "y"], axis=1)
    return list(hot_deck(with_gaps(data, 0.25), 5))


def _linear_d3(pi: ModuleType, seed: int) -> Values:
    frames = _small_frames()
    if is_native(pi):
        fits = (pi.analyze(frames, formula) for formula in ("y ~ x + z", "y ~ x"))
        return {"statistic": pi.d3(*fits).statistic}
    return {"statistic": session.call("pooling_mice_d3", frames=[*map(coded, frames)])}


def _meng_rubin() -> Values:
    """Their definition: every parameter, the variance too, is fixed at its mean."""
    frames = _small_frames()
    m, y = len(frames), np.array([frame["y"] for frame in frames])

    def deviances(predictors: list[str]) -> Floats:
        x = np.array([frame.assign(one=1.0)[["one", *predictors]] for frame in frames])
        slopes = np.linalg.pinv(x) @ y[..., None]
        own = ((y - (x @ slopes)[..., 0]) ** 2).mean(axis=1)
        at_mean = ((y - (x @ slopes.mean(axis=0))[..., 0]) ** 2).mean()
        return y.shape[1] * np.array(
            [np.log(own).mean() + 1, np.log(own.mean()) + at_mean / own.mean()]
        )

    own, pooled = deviances(["x"]) - deviances(["x", "z"])
    return {"statistic": pooled / (1 + (m + 1) / (m - 1) * (own - pooled))}


CASES = [
    Case("pool: m = 5, large sample", "mice", partial(_raw, 5, np.inf), TABLE, quick=True),
    Case("pool: m = 2, 6 complete-data df", "mice", partial(_raw, 2, 6), TABLE),
    Case("pool: m = 100, 97 complete-data df", "mice", partial(_raw, 100, 97), TABLE),
    Case("pool: polr fits to the TYRBS", "mice", _pooled_fits, TABLE),
    _d1("Reiter's df", 10, None),
    _d1("large sample", 10, np.inf),
    _d1("large sample, m = 3", 3, np.inf),
    _joint("D1: a factor in polr fits to the TYRBS", lambda pi: pi.d1(_tyrbs_fit(), terms="Q12")),
    _joint("D2: Wald statistics", lambda pi: pi.d2(_linear_fit(10))),
    _joint("D3: linear models", lambda pi: pi.d3(_linear_fit(10), _linear_fit(10, "y ~ x"))),
    Case("D3: every parameter fixed", "mice", _linear_d3, {"statistic": _EXACT}, truth=_meng_rubin),
    Case("G² distance on the TYRBS", "stats", _g2, {"g2": _EXACT}),
]
