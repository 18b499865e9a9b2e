"""One variable of a formula: its numbers or level codes, and the columns that it gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyimpute.arrays import Floats, Ints
from pyimpute.columns import decide_columns
from pyimpute.errors import InputError, listed
from pyimpute.formulas.parsing import Variable
from pyimpute.limits import MAX_LEVELS

Value: TypeAlias = pd.Series | NDArray


@dataclass(frozen=True, eq=False)
class Coding:
    """A factor has `levels`, of which `unused` were dropped. Numbers have a `width` in columns."""

    name: str
    levels: pd.Index | None = None
    unused: tuple[Any, ...] = ()
    contrasts: Any = None
    width: int = 1

    def columns(self, reduced: bool) -> tuple[list[str], Floats | None]:
        """Its columns' names and, for a factor, their (columns, levels) values."""
        if self.levels is None:
            numbered = [f"{self.name}[{each + 1}]" for each in range(self.width)]
            return numbered if self.width > 1 else [self.name], None
        labels = self.levels.tolist()
        if not reduced:
            return [f"{self.name}[{label}]" for label in labels], np.eye(len(labels))
        if self.contrasts is None:
            return [f"{self.name}[T.{label}]" for label in labels[1:]], np.eye(len(labels))[1:]
        try:
            matrix = self.contrasts.get_coding_matrix(labels, reduced_rank=True)
            pattern = self.contrasts.get_factor_format(labels, reduced_rank=True)
        except (AttributeError, ValueError) as error:
            raise InputError(f"The contrasts of {self.name} cannot be used: {error}") from error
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


def compute(
    variable: Variable, columns: Mapping[Any, pd.Series], rows: Ints | None, state: dict[str, Any]
) -> Value:
    """The variable on those rows of the data (None: all), which hold no gap."""
    used = [
        columns[name] if rows is None else columns[name].take(rows) for name in variable.columns
    ]
    if variable.code is None:
        return used[0]
    from pyimpute.formulas.functions import evaluate

    # In their own types, small integers overflow when they are squared.
    used = [each.astype(np.int64) if each.dtype.kind in "iu" else each for each in used]
    value = evaluate(variable, used, state)
    if not used or np.shape(value)[:1] != (len(used[0]),):
        raise InputError(f"The formula's {variable.name} does not give one value for each row.")
    if np.ndim(value) > 1:
        return np.asarray(value, dtype=float)
    series = value if isinstance(value, pd.Series) else pd.Series(value, used[0].index)
    if series.hasnans:
        raise InputError(
            f"The formula's {variable.name} is undefined in row {series.isna().idxmax()}. "
            "Change the transform, or drop such rows."
        )
    return series


def learn(name: str, value: Value, index: pd.Index) -> tuple[Coding, NDArray]:
    """A predictor's coding and values. Categoricals, text and booleans are factors."""
    if isinstance(value, pd.Series) and _is_factor(name, value):
        return as_factor(name, value)
    numbers = as_numbers(name, value, index)
    return Coding(name, width=len(numbers)), numbers


def as_factor(name: str, series: pd.Series) -> tuple[Coding, Ints]:
    """The levels that occur, in their declared order or else sorted, and each row's code."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, levels = series.array.codes.astype(np.int64), series.dtype.categories
    else:
        codes, levels = pd.factorize(series, sort=True)
    occurs = np.bincount(codes, minlength=len(levels)) > 0
    unused: tuple[Any, ...] = ()
    if not occurs.all():
        codes, levels, unused = (occurs.cumsum() - 1)[codes], levels[occurs], tuple(levels[~occurs])
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"{name} has {len(levels):,} levels, past the limit of {MAX_LEVELS}. Merge its "
            "levels, or leave it out of the formula."
        )
    if levels.dtype.kind == "f" and all(abs(level) < 2**53 and level % 1 == 0 for level in levels):
        # Gaps make pandas read whole numbers as floats, which must not rename the terms.
        levels = levels.astype(np.int64)
    return Coding(name, levels, unused, series.attrs.get("contrasts")), codes


def as_numbers(name: str, value: Value, index: pd.Index) -> Floats:
    """Finite numbers, as (columns, rows)."""
    try:
        numbers = np.atleast_2d(np.asarray(value, dtype=float).T)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers ({error}). Correct it.") from error
    if not np.isfinite(numbers).all():
        row = index[np.isfinite(numbers).all(axis=0).argmin()]
        raise InputError(f"{name} is not finite in row {row}. Correct it, or drop such rows.")
    return numbers


def _is_factor(name: str, series: pd.Series) -> bool:
    if series.dtype.kind in "iuf":
        return False
    if series.dtype.kind == "b" or isinstance(series.dtype, pd.CategoricalDtype):
        return True
    (column,) = decide_columns(series.to_frame(name))
    if column.kind == "ignored" or series.dtype.kind == "c":
        raise InputError(
            f"{name} cannot be a predictor as it stands ({column.reason}). Convert it to numbers, "
            f"write factor({name}), or leave it out of the formula."
        )
    return column.kind == "nominal"
