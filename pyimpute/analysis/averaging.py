"""One fit's predictions averaged over its cases, with some columns set to chosen values."""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import InputError, col, option
from pyimpute.analysis.by_group import covariance_of_groups, joint_covariance
from pyimpute.analysis.delta_method import STENCIL, steps_for
from pyimpute.analysis.fit import Fit
from pyimpute.analysis.models.fitting import ModelData
from pyimpute.analysis.models.survival import surviving
from pyimpute.analysis.prediction import Predictor, Rows
from pyimpute.survey.variance import design_covariance

Setting = Mapping[Hashable, Any]
# Rows to predict, and what multiplies each one's prediction. A slope adds several of these.
Parts = list[tuple[Rows, Floats]]

_ROWS_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class Fitted:
    """One imputation's fit, and the data that it was fitted to."""

    fit: Fit
    data: ModelData

    @property
    def predictor(self) -> Predictor:
        assert self.fit.predictor is not None
        return self.fit.predictor

    @cached_property
    def cases(self) -> pd.DataFrame:
        """The fitted rows of the columns that predict."""
        formula = self.data.formula
        variables = (*formula.predictors, *formula.offsets, *formula.strata)
        names = (name for each in variables for name in each.columns)
        return self.data.frame[list(dict.fromkeys(names))].iloc[self.data.cases.rows]

    @cached_property
    def params(self) -> Floats:
        return self.fit.params.to_numpy(dtype=float)


@dataclass(frozen=True, eq=False)
class Joint:
    """One imputation's fit for each group, by its label. Without groups that is None.

    `names` are those of the labels' parts, and `covariance` is of all the groups' params.
    """

    names: Sequence[Hashable]
    covariance: Floats
    data: ModelData
    groups: Mapping[Hashable, Fitted]

    @classmethod
    def of(cls, fit: Fit, data: ModelData) -> "Joint":
        whole = fit.params.index.names, np.asarray(fit.covariance), data
        if fit.parts is None:
            return cls(*whole, {None: Fitted(fit, data)})
        pairs = zip(fit.source.items(), fit.parts, strict=True)
        return cls(*whole, {label: Fitted(own, part) for (label, own), part in pairs})

    def surviving(self, times: Sequence[float]) -> "Joint":
        """For Cox models, whose predictions are then the chances of surviving to those times."""
        parts = [each.data for each in self.groups.values()]
        fits = [surviving(each.fit, each.data, times) for each in self.groups.values()]
        groups = dict(zip(self.groups, map(Fitted, fits, parts), strict=True))
        covariance = covariance_of_groups(self.data, parts, fits)
        return replace(self, covariance=covariance, groups=groups)


def averages(
    joint: Joint, settings: Sequence[Setting], slope_of: Hashable | None, *, unconditional: bool
) -> tuple[Floats, Floats]:
    """The mean prediction or slope for each group, setting and outcome, and their covariance."""
    groups = list(joint.groups.values())
    found = [_Average(each, settings, slope_of) for each in groups]
    means = np.concatenate([each.means for each in found])
    if not unconditional:
        gradient = block_diag(*(each.gradient for each in found))
        return means, gradient @ joint.covariance @ gradient.T
    if len(groups) > 1 and joint.data.design is not None:
        fits = [
            Fit(pd.Series(e.means), np.eye(len(e.means)), influence=e.influence(), refit=e.refit)
            for e in found
        ]
        return means, joint_covariance(joint.data, [each.data for each in groups], fits)
    return means, block_diag(*(each.unconditional() for each in found))


class _Average:
    """One group's `means` for each setting and outcome, and their `gradient` by the params."""

    def __init__(
        self, fitted: Fitted, settings: Sequence[Setting], slope_of: Hashable | None
    ) -> None:
        self.fitted, self.settings, self.slope_of = fitted, settings, slope_of
        self.shares = fitted.data.weights / fitted.data.weights.sum()
        values, gradients = [], []
        for parts in self._each_setting():
            values.append(_values(fitted, parts, fitted.params))
            gradients.append(_gradient(fitted, parts, self.shares))
        self.values, self.gradient = np.hstack(values), np.vstack(gradients)
        self.means = self.shares @ self.values

    def unconditional(self) -> Floats:
        data = self.fitted.data
        return design_covariance(
            data.domain, data.cases.rows, self.means, self.influence, self.refit
        )

    def influence(self) -> Floats:
        """A case moves the params, and is also averaged over (Graubard and Korn 1999)."""
        through_fit = _needed(self.fitted.fit.influence) @ self.gradient.T
        return through_fit + self.shares[:, None] * (self.values - self.means)

    def refit(self, weights: Floats) -> Floats:
        pairs = list(zip(weights, _needed(self.fitted.fit.refit)(weights), strict=True))
        totals = [
            [own @ _values(self.fitted, parts, params) for own, params in pairs]
            for parts in self._each_setting()
        ]
        return np.hstack(totals) / weights.sum(axis=1, keepdims=True)

    def _each_setting(self) -> Iterator[Parts]:
        for setting in self.settings:
            yield _parts(self.fitted, _set(self.fitted.cases, setting), self.slope_of)


def _needed(part: Any) -> Any:
    if part is None:
        raise InputError(
            "An unconditional variance needs the fit's influence values, and this model has none. "
            f"Set {option('variance', 'conditional')}."
        )
    return part


def _set(cases: pd.DataFrame, setting: Setting) -> pd.DataFrame:
    frame = cases.copy(deep=False)
    for name, value in setting.items():
        own = cases[name].dtype
        single = pd.Series([value], dtype=float if own.kind in "iuf" else own)
        frame[name] = single.array.take(np.zeros(len(frame), int))
    return frame


def _values(fitted: Fitted, parts: Parts, params: Floats) -> Floats:
    """(cases, outcomes)."""
    terms = [times[:, None] * fitted.predictor.values(rows, params) for rows, times in parts]
    return np.sum(terms, axis=0)


def _gradient(fitted: Fitted, parts: Parts, shares: Floats) -> Floats:
    """(outcomes, params): that of the mean of `_values`."""
    terms = []
    for (rows, times), start in itertools.product(parts, range(0, len(shares), _ROWS_AT_ONCE)):
        some = slice(start, start + _ROWS_AT_ONCE)
        each = fitted.predictor.gradient(rows[some], fitted.params)
        terms.append(np.tensordot(shares[some] * times[some], each, 1))
    return np.sum(terms, axis=0)


def _parts(fitted: Fitted, frame: pd.DataFrame, slope_of: Hashable | None) -> Parts:
    if slope_of is None:
        return [(_rows(fitted, frame), np.ones(len(frame)))]
    values, steps = _stepping(fitted, frame, slope_of)
    parts = []
    for (size, weight), side in itertools.product(STENCIL.items(), (1, -1)):
        moved = frame.copy(deep=False)
        moved[slope_of] = values + side * size * steps
        parts.append((_rows(fitted, moved), side * weight / steps))
    return parts


def _rows(fitted: Fitted, frame: pd.DataFrame) -> Rows:
    if len((rows := fitted.predictor.rows(frame)).positions) < len(frame):
        raise InputError(f"The formula gives NA at these values. Set others with {option('at')}.")
    return rows


def _stepping(fitted: Fitted, frame: pd.DataFrame, name: Hashable) -> tuple[Floats, Floats]:
    """A column's values, and the steps that its derivative is taken over."""
    codings = fitted.predictor.cases.codings
    stepped = any(name in each.columns and codings[each].levels is not None for each in codings)
    if stepped or frame[name].dtype.kind not in "iuf":
        raise InputError(
            f"Column {col(name)} enters the model as levels, so it has no slope. In place of "
            f"{option('slope', True)}, set {option('compare', 'difference')}."
        )
    values = frame[name].to_numpy(dtype=float)
    steps = steps_for(values, np.asarray(fitted.cases[name].to_numpy(dtype=float).var()))
    # A logarithm must not be stepped out of its domain.
    return values, np.minimum(steps, values / 1024) if (values > 0).all() else steps
