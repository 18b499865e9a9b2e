"""Labels that are one text in two encodings, and labels that only look alike."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import pandas as pd


def composed(label: Any) -> Any:
    """A letter and its combining accent as one character, which is the same text."""
    return unicodedata.normalize("NFC", label) if isinstance(label, str) else label


def may_be_untidy(dtype: Any) -> bool:
    """Whether a column of this dtype is sparse or in half precision, or can hold text."""
    if isinstance(dtype, pd.CategoricalDtype):
        return dtype.categories.dtype.kind not in "biuf"
    return dtype.kind in "OU" or dtype == "float16" or isinstance(dtype, pd.SparseDtype)


def tidied(series: pd.Series) -> pd.Series:
    """Dense, and with one spelling of each label; the same series if it was so."""
    if not may_be_untidy(dtype := series.dtype):
        return series
    if dtype == "float16":
        # pandas has no index of these, so they could not be levels.
        return series.astype("float32")
    return one_spelling(series.sparse.to_dense() if isinstance(dtype, pd.SparseDtype) else series)


def one_spelling(series: pd.Series) -> pd.Series:
    """A label that occurs in two encodings takes the composed one. Others stay as they are."""
    categorical = isinstance(series.dtype, pd.CategoricalDtype)
    if not categorical and pd.api.types.infer_dtype(series, skipna=True) != "string":
        return series
    labels = (series.dtype.categories if categorical else series.dropna().unique()).tolist()
    groups = _groups(labels, [composed(label) for label in labels])
    merged = {label: composed(label) for group in groups for label in group}
    if not merged:
        return series
    if not categorical:
        return series.replace(merged).astype(series.dtype)
    levels = dict.fromkeys(merged.get(label, label) for label in labels)
    dtype = pd.CategoricalDtype(list(levels), series.cat.ordered)
    return series.astype(object).replace(merged).astype(dtype)


def spelled_as(labels: Iterable[Any], known: Iterable[Any]) -> list[Any]:
    """Each label in the encoding that it has among `known`, if it is there."""
    spellings = {composed(label): label for label in known if isinstance(label, str)}
    return [spellings.get(composed(label), label) for label in labels]


def lookalikes(labels: Iterable[Any]) -> list[str]:
    """The labels that differ from another only in case, width, spacing or a final full stop."""
    words = [label for label in labels if isinstance(label, str)]
    plain = [unicodedata.normalize("NFKC", word).casefold() for word in words]
    keys = [" ".join(word.split()).rstrip(".\N{IDEOGRAPHIC FULL STOP} ") for word in plain]
    return [word for group in _groups(words, keys) for word in group]


def _groups(labels: list[Any], keys: list[Any]) -> list[list[Any]]:
    """The labels that share a key with another."""
    if len(set(keys)) == len(keys):
        return []
    groups: dict[Any, list[Any]] = {}
    for label, key in zip(labels, keys, strict=True):
        groups.setdefault(key, []).append(label)
    return [group for group in groups.values() if len(group) > 1]
