"""The ridge prior that is added, and reported, when the data alone cannot fix the model."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import FitError, col, option
from pyimpute.norm.draws import NormalDraws, SingularError
from pyimpute.norm.imputing.matrix import NormalModel

_SHARE_OF_ROWS = 0.001
_ATTEMPTS = 3
# Below these, a chain or a resample often meets a nearly singular covariance.
_ROWS_PER_TERM = 10
_COMPLETE_ROWS_PER_TERM = 3
# Where a column's observed rows have less of some time or design term's variance, it extrapolates.
_LEAST_SPREAD = 0.1


def fit_with_ridge(
    model: NormalModel, fit: Callable[[Any], NormalDraws], given: object, remedy: str
) -> tuple[NormalDraws, Any, list[str]]:
    """`fit(ridge)` with the least ridge that serves: its result, that ridge, and a note if any.

    A prior that is `given` is the only one tried, and its failure ends with `remedy`.
    """
    if given is not None:
        try:
            return fit(given), given, []
        except SingularError as error:
            raise singular(model, error, remedy) from error
    ridge, reason = _foreseen(model)
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            draws = fit(ridge)
            break
        except SingularError as error:
            if attempt == _ATTEMPTS:
                raise singular(model, error, "") from error
            ridge = max(10 * ridge, _small(model))
            reason = (
                f"{model.names[error.position]} is determined by the others, or nearly constant"
            )
    worth = f"{ridge:,} row{'s' * (ridge > 1)}"
    return draws, ridge, [f"A ridge prior worth {worth} was added: {reason}."] if ridge else []


def singular(model: NormalModel, error: SingularError, remedy: str) -> FitError:
    """The engine's failure, with the column's name."""
    return FitError(
        f"Column {col(model.names[error.position])} is determined by the others, or has too few "
        f"values for a model of {len(model.names)} columns. List it in {option('ignore')}{remedy}."
    )


def ridge_variances(model: NormalModel) -> Floats:
    """The standardised variances that an added ridge shrinks towards.

    A rare dummy counts as an even one. At its own small variance, a level that is never seen
    together with some column would have a prior effect on it of many standard deviations.
    """
    coded = np.arange(len(model.names)) >= len(model.names) - model.fixed
    for block in model.blocks:
        coded[block.span] = block.column.categorical
    variances = np.ones(len(coded))
    variances[coded] = np.maximum(0.25 / model.scale[coded] ** 2, 1)
    return variances


def _small(model: NormalModel) -> int:
    return math.ceil(_SHARE_OF_ROWS * len(model.y))


def _foreseen(model: NormalModel) -> tuple[int, str]:
    """Cases that would give wild draws or an endless chain, rather than a clean failure."""
    terms, sparsest = len(model.names), int(model.observed.argmin())
    if (fewest := model.observed[sparsest]) < 2 * terms:
        return terms, f"{model.names[sparsest]} has only {fewest} values for {terms} columns"
    if fewest < _ROWS_PER_TERM * model.fixed:
        few = f"{fewest} values for {model.fixed} time or design terms"
        return _small(model), f"{model.names[sparsest]} has only {few}"
    # A column with no value at all is known through its cell priors, so its gaps hide nothing.
    measured = np.ones(terms, dtype=bool)
    for block in model.blocks:
        measured[block.span] = len(block.rows) < len(model.y)
    if fewest < _ROWS_PER_TERM * terms:
        complete = np.count_nonzero(~(np.isnan(model.y) & measured).any(axis=1))
        if complete < _COMPLETE_ROWS_PER_TERM * terms:
            return 1, f"only {complete} rows are complete, for {terms} columns"
    for name, rows in _telling_rows(model):
        for term in np.flatnonzero(np.isnan(model.y[rows[0]]) & measured).tolist():
            if np.isnan(model.y[rows, term]).all():
                unseen = f"{model.names[term]} is never observed where {name}"
                return _small(model), f"{unseen}, so how it differs there is assumed, not estimated"
    if model.fixed:
        fixed = model.y[:, -model.fixed :]
        products = fixed.T @ fixed
        whiten = np.linalg.inv(np.linalg.cholesky(products / len(fixed)))
        for block in (block for block in model.blocks if measured[block.span.start]):
            lost = fixed[block.rows]
            sums, seen = lost.sum(axis=0), len(fixed) - len(lost)
            cov = (products - lost.T @ lost - np.outer(sums, sums) / seen) / seen
            if np.linalg.eigvalsh(whiten @ cov @ whiten.T)[0] < _LEAST_SPREAD:
                return _small(model), f"{block.column.name} has too few values in some unit or time"
    return 0, ""


def _telling_rows(model: NormalModel) -> Iterator[tuple[str, Ints]]:
    """The sets of rows without which a categorical column's effect cannot be estimated."""
    for column, codes in zip(model.table.columns, model.table.values.T, strict=True):
        if column.kind == "nominal":
            for code, level in enumerate(column.levels):
                yield f"{column.name} is {level}", np.flatnonzero(codes == code)
        elif column.kind == "ordinal":
            yield f"{column.name} is above its lowest level", np.flatnonzero(codes > 0)
            highest = len(column.levels) - 1
            yield f"{column.name} is below its highest level", np.flatnonzero(codes < highest)
