"""What a column's values say of its kind, when the user has not."""

from collections.abc import Hashable
from typing import Literal

import numpy as np
import pandas as pd

from pyimpute._support.errors import InputError, col, listed, option
from pyimpute._support.identifiers import is_identifier, named_as_identifier
from pyimpute._support.limits import MAX_LEVELS

Kind = Literal["continuous", "ordinal", "nominal", "ignored"]

MOST_ORDINAL_VALUES = 12

NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_TIMES = {"datetime64", "datetime", "date", "time", "timedelta64", "timedelta", "period"}
_DIGITS = "\\d([\\d.,]|[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]\\d{3})*"
_NUMBER_TEXT = rf"\s*[-+−]?[$€£]?\s?({_DIGITS}|[.,]\d+)([eE][-+]?\d+)?\s?[%€]?\s*"
# A month is a number, three letters or a Roman numeral, so that 18-to-24 is no date.
_DATE_TEXT = (
    r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.](\d\d?|\w{3}|[IVX]+)[-/.]\d\d(\d\d)?)([ T].*)?"
)


def holds_numbers(values: pd.Series | pd.Index) -> bool:
    """In any dtype, as a database's decimals come. Truths count too."""
    return pd.api.types.infer_dtype(values, skipna=True) in {*NUMBERS, "boolean"}


def infer_kind(series: pd.Series) -> tuple[Kind, str]:
    if getattr(series.dtype, "ordered", False):
        return "ordinal", "ordered categorical"
    holds = pd.api.types.infer_dtype(series, skipna=True)
    if holds == "boolean":
        return "nominal", "boolean"
    if holds in _TIMES:
        return "ignored", "dates or times"
    if holds.startswith("mixed") and not series.map(pd.api.types.is_hashable).all():
        return "ignored", "lists"
    if is_identifier(series, few=MOST_ORDINAL_VALUES):
        return "ignored", "identifier"
    if holds == "categorical":
        return "nominal", "unordered categorical"
    return _infer_numeric_kind(series) if holds in NUMBERS else _infer_text_kind(series)


def stored_kind(series: pd.Series) -> tuple[Kind, str]:
    """As R would have it: numbers are numbers, however few, and only factors have levels."""
    holds = pd.api.types.infer_dtype(series, skipna=True)
    if holds in NUMBERS:
        return "continuous", "numbers"
    if holds == "categorical" and not series.dtype.ordered:
        return "nominal", "unordered categorical"
    return infer_kind(series)


def _infer_numeric_kind(series: pd.Series) -> tuple[Kind, str]:
    values = series.to_numpy(dtype=float, na_value=np.nan)
    # The first rows settle most continuous columns without a pass over all of them.
    if any(value % 1 > 0 for value in values[:20].tolist()):
        return "continuous", "fractions"
    if (np.floor(seen := values[~np.isnan(values)]) < seen).any():
        return "continuous", "fractions"
    if len(pd.unique(seen)) <= MOST_ORDINAL_VALUES:
        return "ordinal", f"at most {MOST_ORDINAL_VALUES} whole numbers"
    return "continuous", f"over {MOST_ORDINAL_VALUES} distinct numbers"


def _infer_text_kind(series: pd.Series) -> tuple[Kind, str]:
    counts = series.dropna().astype(str).value_counts(sort=False)
    answers = int(counts.sum())
    if not answers:
        return "nominal", "text"
    if counts[counts.index.str.fullmatch(_DATE_TEXT)].sum() > answers / 2:
        return "ignored", "dates or times"
    mostly_distinct = len(counts) > min(MAX_LEVELS, max(MOST_ORDINAL_VALUES, answers / 2))
    if mostly_distinct or len(counts) == answers > 4:
        if not named_as_identifier(series.name):
            _refuse_misread_numbers(series.name, counts)
        return "ignored", "identifier or free text"
    _refuse_misread_numbers(series.name, counts)
    return "nominal", "text"


def _refuse_misread_numbers(name: Hashable, counts: pd.Series) -> None:
    numeric = counts.index.str.fullmatch(_NUMBER_TEXT)
    # Behind a skip, one word may fill most cells; then most of the distinct values are numbers.
    if counts[numeric].sum() <= counts.sum() / 2 and numeric.sum() < 3 * (~numeric).sum():
        return
    if not numeric.all():
        raise InputError(
            f"Column {col(name)} holds mostly numbers, but also "
            f"{listed(counts.index[~numeric], 5)}. If that means no answer, make it a gap "
            f"({option('na')} when reading a file). If the column is really labels, list it in "
            f"{option('nominal')}, {option('ordinal')} or {option('ignore')}."
        )
    if (formatted := counts.index[~counts.index.str.fullmatch(r"\s*-?\d+\s*")]).size:
        raise InputError(
            f"Column {col(name)} holds numbers stored as text, such as {formatted[0]!r}. Convert "
            f"it ({option('decimal')} or {option('thousands')} when reading a file), or list it in "
            f"{option('nominal')} or {option('ignore')}."
        )
