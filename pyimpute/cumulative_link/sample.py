"""From a formula and a table to the arrays of a `PolrProblem`, noting what was set aside."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import InputError, listed
from pyimpute._support.kinds import NUMBERS
from pyimpute.cumulative_link.problem import Link, PolrProblem
from pyimpute.data.columns import row_values
from pyimpute.data.table import as_numbers
from pyimpute.formulas import Formula, ModelFrame, model_frame
from pyimpute.formulas.departures import departure_notes
from pyimpute.formulas.scaling import Scaling, standardise
from pyimpute.formulas.variables import Coding, as_factor


@dataclass(frozen=True, eq=False)
class Sample:
    """The data of one fit. Row i of `model` is row `groups[i]` of `problem`.

    `shares` holds the part of that row's weight which is its own.
    """

    model: ModelFrame
    response: Coding
    problem: PolrProblem
    scaling: Scaling
    groups: Ints
    incomplete: int
    shares: Floats

    @property
    def levels(self) -> pd.Index:
        assert self.response.levels is not None
        return self.response.levels

    @property
    def names(self) -> list[str]:
        """The slopes' names, then the thresholds'."""
        columns, labels = self.model.names, self.levels.tolist()
        return [columns[kept] for kept in self.scaling.kept.tolist()] + [
            f"{low}|{high}" for low, high in itertools.pairwise(labels)
        ]

    def notes(self) -> list[str]:
        notes = []
        if self.incomplete:
            notes.append(f"Rows dropped for their gaps: {self.incomplete:,}.")
        for coding in (self.response, *self.model.codings.values()):
            if coding.unused:
                notes.append(f"{coding.name}: no row has {listed(coding.unused)}; level dropped.")
            if coding.levels is not None and len(coding.levels) == 1:
                notes.append(f"{coding.name}: holds one level, so it has no slope.")
        if len(self.scaling.kept) < len(self.model.names):
            aliased = np.delete(self.model.names, self.scaling.kept).tolist()
            notes.append(
                f"Dropped as constant, or collinear with earlier terms: {listed(aliased)}."
            )
        return [*notes, *departure_notes(self.model)]


def read_sample(
    formula: Formula,
    frame: pd.DataFrame,
    link: Link,
    weights: Floats | None,
    offset: Floats | None,
    model: ModelFrame | None = None,
) -> Sample:
    """Rows with a gap or no weight are left out, and identical rows are merged."""
    formula.require_plain("polr or logistic")
    weighed = np.ones(len(frame), bool) if weights is None else weights > 0
    usable = weighed if offset is None else weighed & ~np.isnan(offset)
    # The thresholds are the intercept, whatever the formula says.
    formula = formula if formula.intercept else replace(formula, intercept=True)
    model = model or model_frame(formula, frame, usable)
    response, y = _ordered_response(model)
    shift = model.offset if offset is None else model.offset + offset[model.rows]
    counts = np.ones(len(y)) if weights is None else weights[model.rows]

    if merged := model.identical_rows(y, *([shift] if np.count_nonzero(shift) else [])):
        groups, members = merged
        matrix, y, shift = model.matrix(members), y[members], shift[members]
        totals = np.bincount(groups, counts)
        counts, shares = totals, counts / totals[groups]
    else:
        groups, matrix, shares = np.arange(len(y)), model.matrix(), np.ones(len(y))
    x, scaling = standardise(matrix)
    incomplete = int(np.count_nonzero(weighed)) - len(model.rows)
    problem = PolrProblem(x, y, counts, shift, link)
    return Sample(model, response, problem, scaling, groups, incomplete, shares)


def read_offset(frame: pd.DataFrame, offset: Any) -> Floats | None:
    """From a column's name or one value per row; NaN is a gap."""
    if offset is None:
        return None
    series = row_values(frame, "offset", offset)
    return as_numbers(series)


def _ordered_response(model: ModelFrame) -> tuple[Coding, Ints]:
    name, series = model.formula.response.name, model.response
    assert series is not None
    if (model.formula.response,) in model.formula.terms:
        raise InputError(f"{name} is both the response and a predictor. Take it off the right.")
    coding, codes = as_factor(name, series)
    levels = coding.levels
    assert levels is not None
    if len(levels) < 2:
        raise InputError(
            f"The response {name} is {listed(levels)} in every row used, so there is nothing to "
            "model. It needs two levels or more."
        )
    if len(levels) == 2 or getattr(series.dtype, "ordered", False):
        return coding, codes
    if not (levels.inferred_type in NUMBERS and levels.is_monotonic_increasing):
        raise InputError(
            f"The order of the response {name} cannot be known from {listed(levels)}. Make it an "
            f"ordered categorical, or write ordered({name}, levels=[lowest, ..., highest])."
        )
    return coding, codes
