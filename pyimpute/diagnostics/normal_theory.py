"""Diagnostics that rest on the normal model's EM estimate."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyimpute import norm
from pyimpute._support.display import Part, Printable
from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import InputError
from pyimpute.cat.model import distinct_rows
from pyimpute.data.codes import dummies
from pyimpute.data.columns import Names, as_frame, decide_columns
from pyimpute.data.frames import Frame
from pyimpute.data.screening import screen


@dataclass(frozen=True, repr=False)
class McarTest(Printable):
    """A small `p_value` is evidence against MCAR. No test can tell MAR from MNAR."""

    statistic: float
    df: int
    p_value: float
    patterns: int
    ridge: bool

    def _parts(self) -> Iterator[Part]:
        yield (
            f"Little's MCAR test: chi-square {self.statistic:.2f} on {self.df} df over "
            f"{self.patterns} patterns, p = {self.p_value:.3g}"
            + "\nFew rows are complete, so the fit has a ridge prior and p is only a guide."
            * self.ridge
        )


def little_mcar(data: Frame, *, ignore: Names = None, engine: Engine = NATIVE) -> McarTest:
    """Test whether each pattern's observed means are those of the whole (Little 1988).

    Returns:
        A `McarTest`, with the chi-square `statistic`, its `df` and `p_value`.

    >>> data = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, 7], "y": [2, 1, 4, 3, 7, 5, None]})
    >>> pi.diagnostics.little_mcar(data).df
    1
    """
    from scipy.special import chdtrc

    numbers = _numbers(data, ignore).dropna(how="all")
    fit, ridge = _estimate(numbers, engine)
    mean, cov = np.asarray(fit.mean), np.asarray(fit.cov)
    observed, pattern_of_row = distinct_rows(numbers.notna().to_numpy())
    df = int(observed.sum()) - numbers.shape[1]
    if df <= 0:
        raise InputError(
            "The test needs a column that is observed in more than one pattern of gaps."
        )
    deviations = (numbers - mean).groupby(pattern_of_row).mean().to_numpy()
    statistic = sum(
        rows * deviation[seen] @ np.linalg.solve(cov[np.ix_(seen, seen)], deviation[seen])
        for rows, deviation, seen in zip(
            np.bincount(pattern_of_row), deviations, observed, strict=True
        )
    )
    return McarTest(float(statistic), df, float(chdtrc(df, statistic)), len(observed), ridge)


def worst_fmi(data: Frame, *, ignore: Names = None, engine: Engine = NATIVE) -> float:
    """The largest fraction of missing information about any function of the means and covariances.

    It equals the rate at which EM converges (Schafer 1997), and needs no imputations.

    Returns:
        A fraction between 0 and 1.

    >>> data = pi.datasets.tyrbs()
    >>> 0 < pi.diagnostics.worst_fmi(data) < 0.5
    True
    """
    return float(_estimate(_numbers(data, ignore), engine)[0].rate)


def _estimate(numbers: pd.DataFrame, engine: Engine) -> tuple[norm.Estimate, bool]:
    """With no more complete rows than columns the likelihood has no maximum, so add a ridge."""
    if numbers.notna().all(axis=1).sum() > numbers.shape[1]:
        return norm.em(numbers, engine=engine), False
    return norm.em(numbers, prior=norm.Ridge(numbers.shape[1]), tol=1e-4, engine=engine), True


def _numbers(data: pd.DataFrame, ignore: Names) -> pd.DataFrame:
    """Continuous columns, ordinal positions, and an indicator for each nominal level but one."""
    frame = as_frame(data)
    table = screen(frame, decide_columns(frame, ignore=ignore)).varying
    numbers = {}
    for column, values in zip(table.columns, table.values.T, strict=True):
        if column.kind != "nominal":
            numbers[column.name] = values
            continue
        for code, level in list(enumerate(column.levels))[1:]:
            numbers[f"{column.name}={level}"] = dummies(values, code)
    return pd.DataFrame(numbers)
