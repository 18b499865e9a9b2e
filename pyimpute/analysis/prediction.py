"""A fitted model's predictions for any rows, under any params, and their derivatives.

rows = fit.predictor.rows(frame)                 # or rows(), for the cases that were fitted
values = fit.predictor.values(rows, params)      # (rows, outcomes)
gradient = fit.predictor.gradient(rows, params)  # (rows, outcomes, params)
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.cumulative_link.problem import Link
from pyimpute.formulas import ModelFrame


@dataclass(frozen=True, eq=False)
class Rows:
    """The `positions` in a frame that have no gap, with their model `matrix` and `offset`.

    In a Cox model, they also have the codes of their `strata`.
    """

    positions: Ints
    matrix: Floats
    offset: Floats
    strata: Ints | None = None

    def __getitem__(self, some: slice) -> "Rows":
        strata = None if self.strata is None else self.strata[some]
        return Rows(self.positions[some], self.matrix[some], self.offset[some], strata)


@dataclass(frozen=True, eq=False)
class Predictor:
    """For a model of one mean, which is the inverse `link` of matrix @ params + offset.

    Attributes:
        cases: The fitted rows, whose levels and transforms serve for new ones.
        columns: The names of the matrix's columns, with any "Intercept". They lead the params,
            and any params after them, such as a dispersion, have a gradient of zero.
        link: "identity", "log", "inverse" or one of polr's.
        levels: The response's levels, in a model that predicts each one's probability.
    """

    cases: ModelFrame
    columns: Sequence[str]
    link: str = "identity"
    levels: Sequence[Any] = ()

    def rows(self, frame: pd.DataFrame | None = None, usable: Bools | None = None) -> Rows:
        return self.rows_of(self.cases if frame is None else self.cases.for_new_rows(frame, usable))

    def rows_of(self, model: ModelFrame) -> Rows:
        known = dict(zip(model.names, model.matrix().T, strict=True))
        matrix = np.ones((len(model.rows), len(self.columns)), order="F")
        for at, name in enumerate(self.columns):
            matrix[:, at] = known.get(name, 1)
        return Rows(model.rows, matrix, model.offset)

    def linear(self, rows: Rows, params: Floats) -> Floats:
        """The linear predictor, (rows, equations)."""
        return (rows.matrix @ params[: len(self.columns)] + rows.offset)[:, None]

    def values(self, rows: Rows, params: Floats) -> Floats:
        """(rows, outcomes): one mean, or the probability of each of `levels`."""
        return inverse_link(self.link, self.linear(rows, params))[0]

    def gradient(self, rows: Rows, params: Floats) -> Floats:
        """(rows, outcomes, params): the derivatives of `values`."""
        slope = inverse_link(self.link, self.linear(rows, params))[1]
        found = np.zeros((len(slope), 1, len(params)))
        found[:, 0, : len(self.columns)] = slope * rows.matrix
        return found

    def terms(self, names: pd.Index) -> dict[str, list[Hashable]]:
        """Which of a fit's `names` belong to each term of the formula."""
        return {
            term: [name for name in self._params_of(columns) if name in names]
            for term, columns in self.cases.terms.items()
        }

    def _params_of(self, columns: list[str]) -> list[str]:
        return columns


class Cumulative(Predictor):
    """P(Y <= k) = F(threshold_k - linear predictor). The thresholds follow the slopes."""

    def values(self, rows: Rows, params: Floats) -> Floats:
        return np.diff(self._below(rows, params)[0], prepend=0, append=1)

    def gradient(self, rows: Rows, params: Floats) -> Floats:
        density = self._below(rows, params)[1]
        by_slopes = -density[:, :, None] * rows.matrix[:, None]
        by_thresholds = density[:, :, None] * np.eye(density.shape[1])
        return np.diff(np.dstack([by_slopes, by_thresholds]), axis=1, prepend=0, append=0)

    def _below(self, rows: Rows, params: Floats) -> tuple[Floats, Floats]:
        return inverse_link(self.link, params[len(self.columns) :] - self.linear(rows, params))


class Multinomial(Predictor):
    """Each level after the first has a run of params: its log odds against the first."""

    def linear(self, rows: Rows, params: Floats) -> Floats:
        return rows.matrix @ params.reshape(-1, len(self.columns)).T

    def values(self, rows: Rows, params: Floats) -> Floats:
        from scipy.special import softmax

        return softmax(np.pad(self.linear(rows, params), ((0, 0), (1, 0))), axis=1)

    def gradient(self, rows: Rows, params: Floats) -> Floats:
        chances = self.values(rows, params)
        by_level = chances[:, :, None] * (np.eye(len(self.levels))[:, 1:] - chances[:, None, 1:])
        return (by_level[..., None] * rows.matrix[:, None, None]).reshape(*chances.shape, -1)

    def _params_of(self, columns: list[str]) -> list[str]:
        return [f"{level}:{column}" for level in self.levels[1:] for column in columns]


def inverse_link(link: str, linear: Floats) -> tuple[Floats, Floats]:
    """The mean at each linear predictor, and its derivative."""
    if link == "identity":
        return linear, np.ones_like(linear)
    if link == "log":
        return (mean := np.exp(linear)), mean
    if link == "inverse":
        return 1 / linear, -1 / linear**2
    from pyimpute.cumulative_link.kernels import intervals

    found = intervals(np.full(linear.size, -np.inf), linear.flatten(), get_args(Link).index(link))
    return found[0].reshape(linear.shape), found[2].reshape(linear.shape)
