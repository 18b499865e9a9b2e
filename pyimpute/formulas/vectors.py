"""The values that expressions compute with, and R's conversions between their kinds."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import InputError, listed
from pyimpute._support.kinds import NUMBERS
from pyimpute._support.spelling import composed

TRUTHS = {"TRUE": 1.0, "True": 1.0, "true": 1.0, "FALSE": 0.0, "False": 0.0, "false": 0.0}


@dataclass(slots=True, eq=False)
class Vector:
    """Every kind is held as floats in which NaN is NA, and is never changed once made.

    Attributes:
        data: (rows, columns) if it comes from the data, and (length,) if it is a constant. Truths
            are 0 and 1, dates are seconds, and text and factors are positions in `levels`.
        order: "given" if the levels were listed, though the factor is not an ordered one.
    """

    kind: Literal["number", "logical", "text", "factor", "date", "contrasts"]
    data: Floats
    levels: Sequence[Any] = ()
    order: Literal["unknown", "given", "ordered"] = "unknown"
    contrasts: Any = None

    @property
    def labelled(self) -> bool:
        return self.kind in ("text", "factor")

    @property
    def per_row(self) -> bool:
        return self.data.ndim == 2

    def look_up(self, table: Iterable[float]) -> Floats:
        """Each value's entry in a table that has one for each level."""
        entries = np.array([*table, np.nan])
        return entries[np.fmin(self.data, len(entries) - 1).astype(np.intp)]


def number(data: Any) -> Vector:
    return Vector("number", np.atleast_1d(np.asarray(data, dtype=float)))


def logical(data: Any, gaps: Any = None) -> Vector:
    truths = np.atleast_1d(np.asarray(data, dtype=float))
    return Vector("logical", truths if gaps is None else np.where(gaps, np.nan, truths))


def from_column(name: str, column: Any) -> Vector:
    if np.ndim(column) != 1:
        raise InputError(f"{name!r} must be one column, with a value for each row.")
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        data = np.asarray(getattr(column, "values", column), dtype=float)[:, None]
        return Vector("logical" if dtype.kind == "b" else "number", data)
    if isinstance(dtype, pd.CategoricalDtype):
        codes = getattr(column, "array", column).codes
        order: Any = "ordered" if dtype.ordered else "unknown"
        return Vector("factor", _positions(codes), dtype.categories.tolist(), order)
    series = pd.Series(column)
    holds = pd.api.types.infer_dtype(series, skipna=True)
    if holds == "boolean" or holds in NUMBERS:
        data = series.to_numpy(dtype=float, na_value=np.nan)[:, None]
        return Vector("logical" if holds == "boolean" else "number", data)
    if holds in ("datetime64", "datetime", "date"):
        return Vector("date", seconds(series)[:, None])
    if holds not in ("string", "mixed", "mixed-integer"):
        raise InputError(f"{name!r} holds values of type {holds}. Convert it to numbers or text.")
    codes, levels = pd.factorize(series)
    return Vector("text", _positions(codes), levels.tolist())


def _positions(codes: Any) -> Floats:
    return np.where(codes < 0, np.nan, codes.astype(float))[:, None]


def seconds(dates: Any) -> Floats:
    """Since 1970, by the clock of the dates' own time zone."""
    times = pd.DatetimeIndex(pd.to_datetime(dates, format="ISO8601")).tz_localize(None)
    return ((times - pd.Timestamp(0).as_unit("s")) / pd.Timedelta(seconds=1)).to_numpy()


def to_series(x: Vector, index: pd.Index | None) -> pd.Series:
    """One column. Truths with gaps get pandas' nullable type."""
    data, values = x.data[:, 0], None
    if x.labelled:
        codes = np.nan_to_num(data, nan=-1).astype(np.intp)
        values = pd.Categorical.from_codes(codes, pd.Index(x.levels), x.order == "ordered")
        values = values if x.kind == "factor" else np.asarray(values, dtype=object)
    elif x.kind == "logical":
        gaps = np.isnan(data)
        values = pd.arrays.BooleanArray(data == 1, gaps) if gaps.any() else data == 1
    elif x.kind == "date":
        values = pd.to_datetime(data, unit="s")
    return pd.Series(data.copy() if values is None else values, index, copy=False)


def spelled(value: Any) -> str:
    """R's text for a value, by which 2 matches "2" and TRUE matches "TRUE"."""
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, float):
        is_whole = value.is_integer() and abs(value) <= 2**53
        return str(int(value)) if is_whole else f"{value:.15g}".replace("inf", "Inf")
    return composed(str(value))


def numbers(x: Vector) -> Floats:
    if x.kind in ("number", "logical"):
        return x.data
    if x.kind == "factor":
        raise InputError(
            "a factor is not a number. Use as.numeric(x) for its levels' positions, or "
            "as.numeric(as.character(x)) for their values."
        )
    raise InputError(f"it needs numbers, and was given {'dates' if x.kind == 'date' else x.kind}.")


def truths(x: Vector) -> Floats:
    """Text counts if it spells TRUE or FALSE, as it does after a CSV file."""
    if x.kind == "logical":
        return x.data
    if not x.labelled:
        return np.abs(np.sign(numbers(x)))
    if others := [level for level in x.levels if spelled(level) not in TRUTHS]:
        word = listed(others[:1])
        raise InputError(f"{word} is not TRUE or FALSE. Compare the column, as in x == {word}.")
    return x.look_up(TRUTHS[spelled(level)] for level in x.levels)


def with_levels(x: Vector) -> Vector:
    """Numbers and truths as positions among their sorted values."""
    if x.labelled:
        return x
    data = numbers(x)
    values = np.unique(data[~np.isnan(data)])
    codes = np.where(np.isnan(data), np.nan, values.searchsorted(data))
    return Vector("text", codes, (values == 1 if x.kind == "logical" else values).tolist())


def relabelled(x: Vector, labels: Sequence[Any]) -> Vector:
    """A new label for each level. Levels whose labels are spelled alike become one."""
    first: dict[str, Any] = {}
    for label in labels:
        first.setdefault(spelled(label), label)
    return recoded(replace(x, levels=labels), list(first.values()))


def recoded(x: Vector, levels: Sequence[Any]) -> Vector:
    """The same values as positions in other levels, and NA where these lack them."""
    position = {spelled(level): at for at, level in enumerate(levels)}
    data = x.look_up(position.get(spelled(level), np.nan) for level in x.levels)
    return replace(x, data=data, levels=levels)


def shared_text(*parts: Vector) -> list[Vector]:
    """Each part as text, all with the same sorted levels."""
    labelled = [with_levels(part) for part in parts]
    levels = sorted({spelled(level) for part in labelled for level in part.levels})
    return [Vector("text", recoded(part, levels).data, levels) for part in labelled]


def require_one_sorting(levels: Sequence[Any]) -> None:
    """For a use of levels' positions. Most of R's locales sort past letter case and accents."""
    if not all(isinstance(level, str) for level in levels) or list(levels) != sorted(levels):
        return
    if list(levels) != sorted(levels, key=_as_in_a_dictionary):
        raise InputError(
            f"in R the order of {listed(levels)} depends on the locale. Give it, as in "
            "ordered(x, levels=c(lowest, ..., highest)) or factor(x, levels=c(...))."
        )


def _as_in_a_dictionary(text: str) -> tuple[str, str]:
    letters = unicodedata.normalize("NFD", text.casefold())
    return "".join(each for each in letters if not unicodedata.combining(each)), text.swapcase()


def require_aligned(*parts: Vector) -> None:
    """R would recycle the shorter vector, which in a formula is all but always a mistake."""
    shapes = {part.data.shape for part in parts if part.data.shape != (1,)}
    if len(shapes) > 1 and not all(part.per_row or part.data.size == 1 for part in parts):
        raise InputError("its parts differ in length. To match several values, use %in%.")


def constants(x: Vector, what: str) -> list[Any]:
    """An argument's values, which must not vary by row."""
    if x.per_row or np.isnan(x.data).any():
        raise InputError(f"{what} must be given as fixed values, with no NA.")
    if x.labelled:
        return [x.levels[int(code)] for code in x.data]
    return (x.data == 1 if x.kind == "logical" else numbers(x)).tolist()


def single(x: Vector, what: str) -> float:
    if x.labelled or len(values := constants(x, what)) != 1:
        raise InputError(f"{what} must be one number, or TRUE or FALSE.")
    return float(values[0])


def whole(x: Vector, what: str, least: int, most: int) -> int:
    value = single(x, what)
    if not (least <= value <= most and value % 1 == 0):
        raise InputError(f"{what} must be a whole number from {least} to {most}.")
    return int(value)


def one_column(x: Vector) -> Floats:
    if not x.per_row or x.data.shape[1] != 1:
        raise InputError("it needs one column of the data.")
    return numbers(x)[:, 0]


TRUE, FALSE = logical(1), logical(0)
