"""Small problems for one column's model, each built to show what a family of models must do."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.conditionals.conditional import Block, Rows
from pyimpute.data.columns import Column


@dataclass(frozen=True, eq=False)
class ColumnProblem:
    """What the model is given. For the gaps: `probes` to correlate draws with, and clusters."""

    given: Rows | Block
    probes: Floats
    clusters: Ints | None = None


def _column(levels: int) -> Column:
    return Column("y", "ordinal" if levels else "continuous", "simulated", pd.RangeIndex(levels))


def _problem(
    x: Floats,
    y: Floats | Ints | Bools,
    observed: int,
    levels: int = 0,
    clusters: Ints | None = None,
    roles: Ints | None = None,
    probes: Floats | None = None,
) -> ColumnProblem:
    """The rows after the first `observed` are the gaps."""
    names, places = tuple(f"x{k + 1}" for k in range(x.shape[1])), np.arange(len(x))
    rows = Rows(_column(levels), x, names, y.astype(float), clusters, roles, names, places)
    rest = replace(rows.take(places[observed:]), y=None)
    probes = x[:, :2] if probes is None else probes
    return ColumnProblem(
        replace(rows.take(places[:observed]), rest=rest), probes[observed:], rest.clusters
    )


@cache
def regression(observed: int, width: int = 2, levels: int = 0, gaps: int = 900) -> ColumnProblem:
    """Two of the predictors matter, and the first is higher in the gaps."""
    rng = np.random.default_rng(11)
    x = rng.standard_normal((observed + gaps, width))
    x[observed:, 0] += 0.3
    signal = x[:, :2] @ [1.0, -0.5]
    if levels:
        return _problem(x, rng.logistic(size=len(x)) < 1.5 * signal - 0.5, observed, 2)
    return _problem(x, 3 + signal + rng.standard_normal(len(x)), observed)


@cache
def counts() -> ColumnProblem:
    """Skewed, with ties."""
    rng = np.random.default_rng(12)
    x = rng.standard_normal((700, 2))
    return _problem(x, rng.poisson(np.exp(x[:, 0])), 200)


@cache
def unordered() -> ColumnProblem:
    """Three unequal levels, whose order means nothing."""
    rng = np.random.default_rng(13)
    x = rng.standard_normal((1500, 2))
    appeal = x @ [[0, 1.5, -0.6], [0, -0.5, 0.8]] + [0.8, 0, -0.4]
    return _problem(x, (appeal + rng.gumbel(size=appeal.shape)).argmax(axis=1), 300, 3)


@cache
def separated(levels: int) -> ColumnProblem:
    """The first predictor decides the level."""
    x = np.random.default_rng(14).standard_normal((918, 6))
    return _problem(x, np.searchsorted([0, 0.6][: levels - 1], x[:, 0]), 18, levels)


@cache
def parabola() -> ColumnProblem:
    """The first predictor is an outcome of the column and its square."""
    y, noise, other = np.random.default_rng(15).standard_normal((3, 1000))
    x = np.column_stack([0.3 * y + y**2 + 0.5 * noise, other])
    return _problem(x, y, 300)


@cache
def selective() -> ColumnProblem:
    """High values are answered more often."""
    rng = np.random.default_rng(16)
    x = rng.standard_normal((800, 2))
    y = x @ [1.0, -0.5] + rng.standard_normal(len(x))
    lacking = rng.random(len(y)) > expit(1 + 2.5 * y - 2 * x[:, 0] + x[:, 1])
    order = lacking.argsort(kind="stable")
    return _problem(x[order], y[order], int((~lacking).sum()))


@cache
def nested(count: int, size: int, levels: int = 0, slopes: bool = True) -> ColumnProblem:
    """`size` answers in each cluster. The first half of the gaps are in the less noisy clusters."""
    rng = np.random.default_rng(17)
    clusters = np.append(np.arange(count).repeat(size), np.arange(count).repeat(1200 // count))
    x, noise = rng.standard_normal((2, len(clusters)))
    level, slope = rng.standard_normal((2, count))[:, clusters]
    y = (
        0.5 * x
        + level
        + 0.7 * slopes * slope * x
        + np.where(clusters < count / 2, 0.7, 1.3) * noise
    )
    probes = np.column_stack([x, level, slope * x] if slopes else [x])
    roles = np.array([2 if slopes else 1])
    return _problem(
        x[:, None], y > 0 if levels else y, count * size, levels, clusters, roles, probes
    )


@cache
def whole_clusters() -> ColumnProblem:
    """A column that describes clusters of 4, and is known in 100 of 250."""
    rng = np.random.default_rng(18)
    clusters, means = np.arange(250).repeat(4), rng.standard_normal((250, 2))
    y = (means @ [1.0, -0.5] + rng.standard_normal(250))[clusters]
    x = means[clusters] + rng.standard_normal((1000, 2))
    return _problem(x, y, 400, clusters=clusters)


@cache
def pair(clustered: bool) -> ColumnProblem:
    """Two columns that are missing together, and alike beyond what the predictor explains."""
    rng = np.random.default_rng(19)
    clusters, observed = np.arange(800) % 20, 400
    x, shared, *own = rng.standard_normal((4, len(clusters)))
    level = rng.standard_normal(20)[clusters]
    y = np.column_stack([x + clustered * level + shared + 0.6 * each for each in own])
    y[observed:] = np.nan
    block = Block((_column(0), _column(0)), y, x[:, None], clusters if clustered else None)
    return ColumnProblem(block, np.column_stack([x, level])[observed:])
