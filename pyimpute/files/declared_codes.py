"""Putting missing codes back in blank cells, in the forms that SPSS and Stata can declare."""

import math
import string
from typing import Any

import numpy as np
import pandas as pd

from pyimpute.data.unasked import Code, Coded
from pyimpute.files.gap_reasons import as_number, spelled

# SPSS declares up to three values, of at most 8 bytes if text; or a range and one value.
_SPSS_VALUES, _SPSS_BYTES = 3, 8

# A value for each code, or None where it stays blank; and the declaration, as pyreadstat takes it.
Declared = tuple[list[Any], list[Any]]


def for_spss(series: pd.Series, taken: list[Any], codes: list[Code]) -> Declared:
    """The codes themselves if no answer, or other `taken` code, would be lost among them."""
    if series.dtype != float:
        words = [spelled(code) for code in codes]
        held = {*series, *taken}
        fits = [w for w in words if len(w.encode()) <= _SPSS_BYTES and w not in held][:_SPSS_VALUES]
        return [word if word in fits else None for word in words], fits
    answers = np.append(series.dropna().unique(), taken)
    numbers = [as_number(code) for code in codes]
    own = sorted({number for number in numbers if number is not None})
    if None not in numbers and not np.isin(own, answers).any():
        if len(own) <= _SPSS_VALUES:
            return numbers, own
        for span, rest in ((own, []), (own[1:], own[:1]), (own[:-1], own[-1:])):
            if not ((answers >= span[0]) & (answers <= span[-1])).any():
                return numbers, [{"lo": span[0], "hi": span[-1]}, *rest]
    depth = -np.min(answers[np.isfinite(answers)], initial=-1.0)
    start = 9.0 * 10 ** math.ceil(math.log10(depth + len(codes)))
    fresh = [-start - place for place in range(1, len(codes) + 1)]
    return fresh, [{"lo": fresh[-1], "hi": fresh[0]}]


def for_stata(series: pd.Series, taken: list[Any], codes: list[Code]) -> Declared:
    """`.a` to `.z` stay themselves, and other codes take the free letters. Text has none."""
    if series.dtype != float:
        return [None] * len(codes), []
    letters = {f".{letter}": letter for letter in string.ascii_lowercase}
    free = iter([letters[tag] for tag in letters if all(code.value != tag for code in codes)])
    given = [letters.get(code.value) or next(free, None) for code in codes]
    return given, sorted(filter(None, set(given)))


def labels_of(codes: list[Code], values: list[Any]) -> dict[Any, str]:
    """A code that had to change, and had no label, is labelled with what it was."""
    labels = {}
    for code, value in zip(codes, values, strict=True):
        unchanged = value == as_number(code) or spelled(code) in (value, f".{value}")
        if value is not None and (code.label or not unchanged):
            labels[value] = code.label or spelled(code)
    return labels


def with_codes(series: pd.Series, coded: Coded, values: list[Any]) -> pd.Series:
    """`series` is the column in one imputation after another."""
    cells = np.tile(coded.spread(values), len(series) // len(coded.cells))
    numeric = series.dtype == float
    blank = (series.isna() if numeric else series == "").to_numpy() & pd.notna(cells)
    filled = pd.Series(np.where(blank, cells, series.to_numpy(dtype=object)), dtype=object)
    tagged = any(isinstance(value, str) for value in cells[blank])
    return filled.astype(float) if numeric and not tagged else filled
