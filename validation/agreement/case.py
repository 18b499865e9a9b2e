"""What an agreement check is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyimpute._support.arrays import Floats
from pyimpute.sampling.mixing import effective_size


@dataclass(frozen=True, eq=False)
class Measure:
    """Numbers from one engine, their Monte Carlo errors, and the unit that a margin may use."""

    value: Floats
    error: Floats
    unit: Floats

    def at(self, element: int) -> "Measure":
        return Measure(self.value[[element]], self.error[[element]], self.unit[[element]])


def measure(
    value: ArrayLike | Measure, error: ArrayLike = 0.0, unit: ArrayLike | None = None
) -> Measure:
    """A flat Measure. By default it is exact, and its unit is its own size."""
    if isinstance(value, Measure):
        return value
    values = np.asarray(value, dtype=float)
    parts = (values, error, np.abs(values) if unit is None else unit)
    return Measure(
        *(np.broadcast_to(np.asarray(part, float), values.shape).ravel() for part in parts)
    )


def mean_of(draws: ArrayLike) -> Measure:
    """The mean over the first axis, allowing for autocorrelation. Its unit is the draws' SD."""
    series = np.asarray(draws, dtype=float)
    series = series.reshape(len(series), -1)
    spread = series.std(axis=0, ddof=1)
    return measure(series.mean(axis=0), spread / np.sqrt(effective_size(series[None])), spread)


def independent_mean(draws: ArrayLike, unit: ArrayLike | None = None) -> Measure:
    """The mean of independent imputations."""
    series = np.asarray(draws)
    return measure(series.mean(axis=0), series.std(axis=0, ddof=1) / np.sqrt(len(series)), unit)


def correlations_of(draws: Floats, others: Floats) -> Floats:
    """(m, columns): each imputation's correlation with each column of `others`."""
    draws = (draws - draws.mean(axis=1, keepdims=True)) / draws.std(axis=1, keepdims=True)
    return draws @ ((others - others.mean(axis=0)) / others.std(axis=0)) / len(others)


def variance_of(draws: ArrayLike, *, averaged: bool = False) -> Measure:
    """The variance over the first axis, which is also its unit.

    `averaged` gives the mean of the quantities' variances, which needs far fewer draws.
    """
    series = np.asarray(draws, dtype=float)
    series = series.reshape(len(series), -1)
    squares = (series - series.mean(axis=0)) ** 2 * len(series) / (len(series) - 1)
    mean = mean_of(squares.mean(axis=1) if averaged else squares)
    return measure(mean.value, mean.error)


@dataclass(frozen=True)
class Margin:
    """The largest difference that counts as agreement: `absolute` plus `units` of the reference."""

    absolute: float = 0.0
    units: float = 0.0


Data = Callable[[], pd.DataFrame]
Values = Mapping[str, Any]
Margins = Mapping[str, Margin]


@dataclass(frozen=True, eq=False)
class Case:
    """One computation, and a check for each quantity in `margins`.

    Attributes:
        package: The R package that it is compared with.
        compute: Takes `pyimpute` or `rbridge` and a seed; returns an array or a Measure for each
            quantity. Its data must not depend on the seed, or recorded output would not apply.
        truth: For a place where R is wrong: the right values, which Python is judged against.
            R's values are shown beside them.
        quick: Whether `--quick` runs it.
        needs: Other R packages that it uses.
        newer: The entry of R's `lowest_versions` that it rests on, where no call notes that itself.
    """

    name: str
    package: str
    compute: Callable[[ModuleType, int], Values]
    margins: Margins
    truth: Callable[[], Values] | None = None
    quick: bool = False
    needs: tuple[str, ...] = ()
    newer: str | None = None


def quick(case: Case) -> Case:
    """The case, as one of those that `--quick` runs."""
    return replace(case, quick=True)


def is_native(library: ModuleType) -> bool:
    """Whether a case was given `pyimpute`, or the stand-in for it that carries a planted fault."""
    return library.__name__ == "pyimpute"
