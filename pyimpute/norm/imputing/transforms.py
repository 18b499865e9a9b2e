"""Transforms that bring a skewed or bounded column nearer to the normal."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import InputError, col, option
from pyimpute.data.columns import Names, column_names
from pyimpute.norm.method_options import GaussianOptions
from pyimpute.sampling.job import Job


@dataclass(frozen=True, eq=False)
class Transform:
    """A rising function on [lowest, highest], its inverse and its derivative."""

    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    lowest: float = -np.inf
    highest: float = np.inf


IDENTITY = Transform(lambda x: x, lambda z: z, np.ones_like)
POSITION = Transform(lambda code: code + 1, lambda z: z - 1, np.ones_like)
_ROOT = Transform(np.sqrt, np.square, lambda x: 0.5 / np.sqrt(x), 0)
_LOGIT = Transform(
    lambda x: np.log(x) - np.log1p(-x),
    lambda z: np.exp(-np.logaddexp(0, -z)),
    lambda x: 1 / (x * (1 - x)),
    0,
    1,
)


def _logarithm(offset: float) -> Transform:
    return Transform(
        lambda x: np.log(x + offset),
        lambda z: np.exp(z) - offset,
        lambda x: 1 / (x + offset),
        0 - offset,
    )


def modelled_positions(job: Job, keyword: str, names: Names) -> list[int]:
    """Where an option's columns are. One that holds a single value needs no option."""
    if (frame := job.frame) is not None:
        given = column_names(keyword, names, frame.columns)
        names = [name for name in given if name in job.table.names or frame[name].nunique() > 1]
    return job.table.positions(keyword, names)


def choose_transforms(job: Job, options: GaussianOptions) -> dict[int, Transform]:
    """The transforms asked for, by position in the table, each checked against its column."""
    chosen: dict[int, Transform] = {}
    for keyword in ("logs", "sqrts", "logistic"):
        for position in modelled_positions(job, keyword, getattr(options, keyword)):
            column, values = job.table.columns[position], job.table.values[:, position]
            if column.categorical:
                raise InputError(
                    f"Column {col(column.name)} in {option(keyword)} is {column.kind} "
                    f"({column.reason}). To transform it, list it in {option('continuous')} too."
                )
            if position in chosen:
                raise InputError(f"Column {col(column.name)} is given two transforms. Keep one.")
            extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
            if keyword == "logs":
                transform = _logarithm(_offset(options, column.name, extremes[0]))
            else:
                transform = _ROOT if keyword == "sqrts" else _LOGIT
            with np.errstate(divide="ignore", invalid="ignore"):
                if not np.isfinite(transform.forward(extremes[~np.isnan(extremes)])).all():
                    raise InputError(
                        f"Column {col(column.name)} runs from {extremes[0]:g} to {extremes[1]:g}, "
                        f"but {option(keyword)} needs values between {transform.lowest:g} and "
                        f"{transform.highest:g}. Rescale it, or use {option('bounds')} instead."
                    )
            chosen[position] = transform
    return chosen


def _offset(options: GaussianOptions, name: Hashable, smallest: float) -> float:
    if not isinstance(options.logs, Mapping):
        return 1 - smallest if smallest <= 0 else 0
    if not isinstance(offset := options.logs[name], Real):
        raise InputError(
            f"The offset of column {col(name)} in {option('logs')} is {offset!r}, not a number."
        )
    return float(offset)
