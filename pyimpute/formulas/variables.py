"""One variable of a formula: its numbers or level codes, and the columns that it gives."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import InputError, listed
from pyimpute._support.kinds import infer_kind
from pyimpute._support.limits import MAX_LEVELS
from pyimpute._support.messages import marked
from pyimpute._support.spelling import tidied
from pyimpute.formulas.expression import State
from pyimpute.formulas.formula import Variable
from pyimpute.formulas.nodes import Constant, walk
from pyimpute.formulas.vectors import to_series

Value: TypeAlias = pd.Series | NDArray


@dataclass(frozen=True, eq=False)
class Coding:
    """A factor has `levels`, of which `unused` were dropped. Numbers have a `width` in columns."""

    name: str
    levels: pd.Index | None = None
    unused: tuple[Any, ...] = ()
    contrasts: Any = None
    width: int = 1
    ordered: bool = False

    def columns(self, reduced: bool) -> tuple[list[str], Floats | None]:
        """Its columns' names and, for a factor, their (columns, levels) values."""
        if self.levels is None:
            if self.width == 1:
                return [self.name], None
            return [f"{self.name}[{each + 1}]" for each in range(self.width)], None
        labels = self.levels.tolist()
        if not reduced:
            return [f"{self.name}[{label}]" for label in labels], np.eye(len(labels))
        if self.contrasts is None:
            return [f"{self.name}[T.{label}]" for label in labels[1:]], np.eye(len(labels))[1:]
        try:
            matrix = self.contrasts.get_coding_matrix(labels, reduced_rank=True)
            pattern = self.contrasts.get_factor_format(labels, reduced_rank=True)
        except (AttributeError, ValueError) as error:
            raise InputError(
                f"The contrasts of {self.name} cannot be used: {marked(error)}"
            ) from error
        names = [pattern.format(name=self.name, field=field) for field in matrix.columns]
        return names, matrix.to_numpy(dtype=float).T

    def encode(self, value: Value, index: pd.Index) -> NDArray:
        """New rows' values in this coding."""
        if self.levels is None:
            return as_numbers(self.name, value, index)
        codes, found = pd.factorize(value)
        known = {level: code for code, level in enumerate(self.levels)}
        if unseen := [level for level in found if level not in known]:
            raise InputError(
                f"{self.name} holds {listed(unseen)}, which the fit never saw. Its levels are "
                f"{listed(self.levels)}."
            )
        return np.array([known[level] for level in found], np.int64)[codes]


def compute(variable: Variable, frame: pd.DataFrame, state: State) -> tuple[Value, Bools]:
    """The variable on every row, and where it is NA."""
    if variable.code is None:
        series = tidied(frame[variable.columns[0]])
        plain = isinstance(cells := series.values, np.ndarray) and cells.dtype.kind == "f"
        return series, np.isnan(cells) if plain else np.asarray(series.array.isna())
    columns = {str(name): tidied(frame[name]) for name in variable.columns}
    value = variable.code.vector(columns, state)
    if not value.per_row or (value.labelled and value.data.shape[1] > 1):
        raise InputError(f"The formula's {variable.name} does not give one value for each row.")
    gaps = np.isnan(value.data).any(axis=1)
    if value.data.shape[1] > 1:
        return value.data, gaps
    # Levels that were listed, or cut, give a response its order.
    value = replace(value, order="ordered") if value.order == "given" else value
    series = to_series(value, frame.index)
    series.attrs["contrasts"] = value.contrasts
    return series, gaps


def undefined(variable: Variable, frame: pd.DataFrame, gaps: Bools) -> Bools:
    """The gaps that come neither from a gap in the data nor from a written NA, as log(-1) does."""
    if variable.code is None or not gaps.any() or Constant("NA") in walk(variable.code.tree):
        return np.zeros(len(gaps), bool)
    return gaps & frame[list(variable.columns)].notna().all(axis=1).to_numpy()


def learn(name: str, value: Value, index: pd.Index) -> tuple[Coding, NDArray]:
    """A predictor's coding and values. Categoricals, text and booleans are factors."""
    if isinstance(value, pd.Series) and _is_factor(name, value):
        return as_factor(name, value)
    numbers = as_numbers(name, value, index).copy()  # A fit outlives edits to the data.
    return Coding(name, width=len(numbers)), numbers


def as_factor(name: str, series: pd.Series) -> tuple[Coding, Ints]:
    """The levels that occur, in their declared order or else sorted, and each row's code."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, levels = series.array.codes.astype(np.int64), series.dtype.categories
    else:
        codes, levels = pd.factorize(series, sort=True)
    counts = np.bincount(codes, minlength=len(levels))
    unused: tuple[Any, ...] = ()
    if np.count_nonzero(counts) < len(counts):
        occurs = counts > 0
        codes, levels, unused = (occurs.cumsum() - 1)[codes], levels[occurs], tuple(levels[~occurs])
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"{name} has {len(levels):,} levels, past the limit of {MAX_LEVELS}. Merge its "
            "levels, or leave it out of the formula."
        )
    if levels.dtype.kind == "f" and all(abs(level) < 2**53 and level % 1 == 0 for level in levels):
        # Gaps make pandas read whole numbers as floats, which must not rename the terms.
        levels = levels.astype(np.int64)
    ordered = bool(getattr(series.dtype, "ordered", False))
    return Coding(name, levels, unused, series.attrs.get("contrasts"), ordered=ordered), codes


def as_numbers(name: str, value: Value, index: pd.Index) -> Floats:
    """Finite numbers, as (columns, rows)."""
    try:
        cells = value.values if isinstance(value, pd.Series) else value
        numbers = np.asarray(cells, dtype=float).T
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers ({error}). Correct it.") from error
    numbers = numbers[None] if numbers.ndim == 1 else numbers
    if np.count_nonzero(np.isfinite(numbers)) < numbers.size:
        row = index[np.isfinite(numbers).all(axis=0).argmin()]
        raise InputError(f"{name} is not finite in row {row}. Correct it, or drop such rows.")
    return numbers


def _is_factor(name: str, series: pd.Series) -> bool:
    if series.dtype.kind in "iuf":
        return False
    if series.dtype.kind == "b" or isinstance(series.dtype, pd.CategoricalDtype):
        return True
    kind, reason = infer_kind(series.rename(name))
    if kind == "ignored" or series.dtype.kind == "c":
        raise InputError(
            f"{name} cannot be a predictor as it stands ({reason}). Convert it to numbers, "
            f"write factor({name}), or leave it out of the formula."
        )
    return kind == "nominal"
