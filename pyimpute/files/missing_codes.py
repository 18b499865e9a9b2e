"""Turning the codes given in `na=` into gaps, and pointing out likely ones that were not given."""

import re
import string
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.errors import listed, option
from pyimpute._support.spelling import composed
from pyimpute.data.columns import column_names, decide_columns
from pyimpute.files.source import ReadOptions

_USUAL_NUMBER = re.compile(r"-?(9+|9*[678]|7+|8+)|-[1-5]")
_USUAL_WORDS = {
    *("n/a", "#n/a", "n.a.", "nan", "null", "none", "missing", ".", "-", "--", "?"),
    *("refused", "don't know", "no answer", "not asked", "-9", "-99", "-999"),
    *(f".{letter}" for letter in string.ascii_lowercase),
}
_MOST_CODES = 3
_SPARSE_VALUES = 30


def codes_by_column(
    options: ReadOptions,
    names: Iterable[Hashable],
    keywords: Iterable[str] = ("na", "not_applicable"),
) -> dict[Hashable, set[str]]:
    """Each column's codes in those options, as text."""
    codes: dict[Hashable, set[str]] = {name: set() for name in names}
    for keyword in keywords:
        for entry in many(getattr(options, keyword)):
            if not isinstance(entry, Mapping):
                entry = dict.fromkeys(codes, entry)
            else:
                column_names(keyword, entry, codes)
            for name in entry.keys() & codes.keys():
                codes[name].update(str(code).strip() for code in many(entry[name]))
    for own in codes.values():
        own.update([*map(composed, own), *(unicodedata.normalize("NFD", code) for code in own)])
    return codes


def many(given: Any) -> list[Any]:
    if given is None:
        return []
    several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    return list(given) if several else [given]


def mask_codes(series: pd.Series, codes: set[str]) -> pd.Series:
    """The column with gaps for its codes. Numbers match by value, so -99 matches -99.0."""
    if not codes:
        return series
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = series.cat.categories
        return series.cat.remove_categories(levels[matches(levels.to_series(), codes)])
    found = matches(series, codes)
    if not found.any() or _is_identifier(series):
        return series
    if series.dtype == np.int64 and series.abs().max() > 2**53:
        series = series.astype("Int64")
    return series.mask(found)


def matches(values: pd.Series, codes: set[str]) -> np.ndarray:
    if values.dtype.kind in "iuf":
        numbers = pd.to_numeric([code.replace(",", ".") for code in codes], errors="coerce")
        numbers = numbers[~np.isnan(numbers)]
        # Stata's `float` holds 99.9 as 99.90000153.
        rounded = [float(np.float32(number)) for number in numbers if number % 1 > 0]
        return values.isin([*numbers, *rounded]).to_numpy()
    return values.astype(str).isin(codes).to_numpy()


def _is_identifier(series: pd.Series) -> bool:
    """Respondent 9 keeps that number when 9 is the code for no answer."""
    if series.name in (".imp", ".id"):
        return True
    distinct = series.dtype.kind in "iuf" and series.dropna().is_unique
    return distinct and decide_columns(series.to_frame())[0].kind == "ignored"


def likely_code_notes(frame: pd.DataFrame) -> list[str]:
    """A note for each set of values that look like codes for no answer."""
    columns: dict[str, list[Hashable]] = {}
    for name, series in frame.items():
        if found := list(_likely_codes(series)):
            columns.setdefault(listed(found), []).append(name)
    return [
        f"Read as data in column {listed(names)}: {codes}. If that means no answer, list it in "
        f"{option('na')}."
        for codes, names in columns.items()
    ]


def _likely_codes(series: pd.Series) -> Iterator[object]:
    if series.dtype.kind in "iuf":
        yield from _outlying_codes(np.sort(series.dropna().unique().astype(float)))
    elif pd.api.types.infer_dtype(series) in ("string", "categorical"):
        words = series.dropna().unique().tolist()
        yield from (word for word in words if str(word).lower() in _USUAL_WORDS)


def _outlying_codes(values: np.ndarray) -> list[int]:
    """Usual codes, such as -99 or 9, at either end of the sorted values and apart from the rest."""
    found: list[int] = []
    for ordered in (values[::-1], values):
        ends = (f"{value:.12g}" for value in ordered[:-2][:_MOST_CODES])
        usual = len(list(takewhile(_USUAL_NUMBER.fullmatch, ends)))
        for count in range(usual, 0, -1):
            code, rest = ordered[count - 1], ordered[count:]
            step = np.abs(np.diff(rest)).max()
            # A short scale has even steps, so a skipped step is telling; a long tail is not.
            apart = abs(code - rest[0]) > step * (1 if len(rest) < _SPARSE_VALUES else 2)
            if apart or (code < 0 < rest.min()):
                found += [int(value) for value in ordered[:count]]
                break
    return sorted(set(found))
