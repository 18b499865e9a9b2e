"""The model and prior that `impute` uses: as rich as the data can carry, unless they are given."""

import itertools
import math
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import option
from pyimpute.cat.model import Margins
from pyimpute.sampling.design_predictors import design_predictors
from pyimpute.sampling.job import Imputed
from pyimpute.survey.design import DesignArrays

# The default prior's whole weight. More biases the levels where few rows are observed; less leaves
# their empty cells too certain.
PRIOR_ROWS = 3
_ROWS_PER_PARAMETER = 10
_MOST_THREE_WAY_WORK = 2_000_000
_WEIGHT_CLASSES = 5
_ROWS_PER_CLASS = 30


def choose_margins(levels: Sequence[int], given: int, rows: int) -> tuple[Margins | None, str]:
    """Saturated, else all three-way terms, if `rows` complete rows carry them; else all two-way.

    The first `given` columns have no gaps, so the terms among them alone are left out.
    """
    budget, columns = rows / _ROWS_PER_PARAMETER, len(levels)
    patterns, cells = math.prod(levels[:given]), math.prod(levels[given:])
    if columns <= 2 or patterns * (cells - 1) <= budget:
        return None, "The model is saturated: it keeps every association."

    def terms(order: int) -> Margins:
        return tuple(
            (*earlier, last)
            for last in range(given, columns)
            for earlier in itertools.combinations(range(last), order - 1)
        )

    def parameters(order: int) -> int:
        every = (term for lower in range(1, order + 1) for term in terms(lower))
        return sum(math.prod(levels[column] - 1 for column in term) for term in every)

    affordable = math.comb(columns, 3) * min(patterns, rows) * cells <= _MOST_THREE_WAY_WORK
    order = 3 if affordable and parameters(3) <= budget else 2
    note = (
        f"The model is log-linear, with every {order}-way association and no higher one: "
        f"{parameters(order):,} parameters, for {rows:,} complete rows. {option('margins')} can "
        "add others."
    )
    if parameters(order) > rows / 2:
        note += (
            " So few rows for each parameter make imputations noisy and weaken associations: merge "
            f"levels, name fewer margins, or use {option('method', 'chained')}."
        )
    return terms(order), note


def design_columns(design: DesignArrays | None) -> tuple[dict[Hashable, Ints], list[str]]:
    """The design as complete columns of codes, and notes on what is and is not modelled."""
    columns: dict[Hashable, Ints] = {}
    notes: list[str] = []
    tied = "enter the model, with a two-way term for each incomplete column."
    if design is not None and design.weights is not None:
        classes = _weight_classes(design.weights)
        if classes.any():
            columns["(weight class)"] = classes
            notes.append(f"The weights, as {classes.max() + 1} classes, {tied}")
        else:
            notes.append("The weights make only one class of enough rows, and are not modelled.")
    _, codes, clusters = design_predictors(design)
    if codes is not None:
        if (strata := codes.max() + 1) * _ROWS_PER_CLASS <= len(codes):
            columns["(stratum)"] = codes
            notes.append(f"The {strata} strata {tied}")
        else:
            notes.append(
                f"The {strata} strata average under {_ROWS_PER_CLASS} rows, and are not modelled."
            )
    if clusters is not None:
        notes.append(
            "Clusters are not modelled, so imputed answers are less alike within a cluster than "
            f"observed ones. {option('method', 'chained')} models them."
        )
    return columns, notes


def design_parts(result: Imputed) -> list[str] | None:
    """Those that a result's model held. Each group of `by` decides for itself."""
    if result.settings.get("by") is not None:
        return None
    own = design_columns(result.design.read(result.data))[0]
    return ["weights"] * ("(weight class)" in own) + ["strata"] * ("(stratum)" in own)


def _weight_classes(weights: Floats) -> Ints:
    """Classes that each hold about as many rows; equal weights stay together."""
    classes = min(_WEIGHT_CLASSES, len(weights) // _ROWS_PER_CLASS)
    _, place, rows = np.unique(weights, return_inverse=True, return_counts=True)
    if len(rows) <= classes:
        return place
    middles = (rows.cumsum() - rows / 2) / len(weights)
    return pd.factorize((middles * classes).astype(np.int64)[place], sort=True)[0]
