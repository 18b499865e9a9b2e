"""The model and prior that `impute` uses: as rich as the data can carry, unless they are given."""

import itertools
import math
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from pyimpute.arrays import Floats, Ints
from pyimpute.cat.model import Margins
from pyimpute.design import Design

ROWS_PER_PARAMETER = 10
_MOST_THREE_WAY_WORK = 2_000_000
_WEIGHT_CLASSES = 5
_ROWS_PER_CLASS = 30


def choose_margins(levels: Sequence[int], given: int, complete_rows: int) -> Margins | None:
    """Saturated, else all three-way terms, if complete rows can carry them; else all two-way.

    The first `given` columns have no gaps, so the terms among them alone are not counted.
    """
    budget, cells = complete_rows / ROWS_PER_PARAMETER, math.prod(levels[given:])
    if len(levels) <= 2 or math.prod(levels[:given]) * (cells - 1) <= budget:
        return None

    def terms(order: int) -> Margins:
        earlier = (itertools.combinations(range(last), order - 1) for last in columns[given:])
        return tuple(
            (*term, last)
            for last, choices in zip(columns[given:], earlier, strict=True)
            for term in choices
        )

    columns = range(len(levels))
    table = min(math.prod(levels[:given]), complete_rows) * cells
    if len(levels) > 3 and math.comb(len(levels), 3) * table <= _MOST_THREE_WAY_WORK:
        every = (term for order in (1, 2, 3) for term in terms(order))
        if sum(math.prod(levels[column] - 1 for column in term) for term in every) <= budget:
            return terms(3)
    return terms(2)


def weak_prior(codes: Ints, shape: tuple[int, ...], largest_term: int) -> Floats:
    """A few rows' worth, spread as if the columns were independent (Schafer 1997, 7.2.5).

    A constant in every cell would pull rare levels up. Its weight is the square root of the cells
    in the model's largest term, which for a 2 x 2 table is that of Jeffreys's prior.
    """
    prior = np.full(shape[0], math.sqrt(largest_term) / shape[0])
    for levels, size in zip(codes.T[1:], shape[1:], strict=True):
        seen = np.bincount(levels + 1, minlength=size + 1)[1:] + 1
        prior = np.multiply.outer(prior, seen / seen.sum())
    return prior


def design_columns(design: Design | None) -> tuple[dict[Hashable, Ints], list[str]]:
    """The design as complete columns of codes, and notes on what is and is not modelled."""
    columns: dict[Hashable, Ints] = {}
    notes: list[str] = []
    if design is None:
        return columns, notes
    tied = "enter the model, with a two-way term for each incomplete column."
    if design.weights is not None:
        classes = _weight_classes(design.weights)
        if classes.any():
            columns["(weight class)"] = classes
            notes.append(f"The weights, as {classes.max() + 1} classes, {tied}")
        else:
            notes.append("The weights make only one class of enough rows, and are not modelled.")
    if design.strata is not None and (strata := design.strata.max() + 1) > 1:
        if strata * _ROWS_PER_CLASS <= len(design.strata):
            columns["(stratum)"] = design.strata
            notes.append(f"The {strata} strata {tied}")
        else:
            notes.append(
                f"The {strata} strata average under {_ROWS_PER_CLASS} rows, and are not modelled."
            )
    if design.clusters is not None:
        notes.append(
            "Clusters are not modelled, so imputed answers are less alike within a cluster than "
            "observed ones. method='chained' models them."
        )
    return columns, notes


def _weight_classes(weights: Floats) -> Ints:
    """Classes that each hold about as many rows; equal weights stay together."""
    classes = min(_WEIGHT_CLASSES, len(weights) // _ROWS_PER_CLASS)
    _, place, rows = np.unique(weights, return_inverse=True, return_counts=True)
    if len(rows) <= classes:
        return place
    middles = (rows.cumsum() - rows / 2) / len(weights)
    return pd.factorize((middles * classes).astype(np.int64)[place], sort=True)[0]
