"""Telling stacked imputations from cases: m copies of n rows must never pass for m x n people."""

import json
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.errors import InputError

# The column that numbers the imputations, and its partner that numbers the rows, as written by
# mice, SPSS, Stata (two styles), SAS and Amelia.
IMPUTATION_KEYS: dict[Hashable, str | None] = {
    ".imp": ".id",
    "Imputation_": "Row_",
    "_mj": "_mi",
    "_mi_m": "_mi_id",
    "_Imputation_": None,
    "imp": None,
    "imputation": None,
}
# A survey may have a question of its own under one of these.
_PLAIN_WORDS = ("imp", "imputation")

_UNMARK = "call .attrs.clear() on them, as a pandas frame"

# The entry of `attrs` in which frames carry what they came from. It is JSON text, which pandas
# copies at no cost and can save.
MARK = "pyimpute"


def read_mark(data: pd.DataFrame | pd.Series) -> dict[str, Any]:
    return json.loads(data.attrs[MARK]) if MARK in data.attrs else {}


def stacking_key(frame: pd.DataFrame) -> Hashable | None:
    """The column or index level that numbers several imputations, if one does."""
    levels, columns = frame.index.names, frame.columns
    for key in IMPUTATION_KEYS:
        if key in levels and frame.index.get_level_values(key).nunique() > 1:
            return key
        numbers_several = key in columns and frame[key].nunique() > 1
        if numbers_several and (key not in _PLAIN_WORDS or _repeats_cases(frame, key)):
            return key
    return None


def _repeats_cases(frame: pd.DataFrame, key: Hashable) -> bool:
    """Whether the key's groups are equally long, and agree in far more cells than by chance."""
    groups = list(frame.groupby(key).indices.values())
    if len({len(rows) for rows in groups}) > 1 or frame.shape[1] < 2:
        return False
    codes = np.column_stack([pd.factorize(frame[name])[0] for name in frame if name != key])
    last, other = codes[groups[-1]], codes[groups[-2]]
    shuffled = np.random.default_rng(0).permutation(other)
    return bool((last != other).mean() < 0.6 * (last != shuffled).mean())


def _outgrew_its_mark(data: pd.DataFrame | pd.Series) -> bool:
    """Whether columns taken from a stack, or completed frames joined, span several imputations."""
    mark = read_mark(data)
    if not mark or any(key in getattr(data, "columns", ()) for key in IMPUTATION_KEYS):
        return False
    rows = mark["rows"]
    if not mark.get("stacked"):
        return len(data) == rows * mark["m"] > rows and data.index.nunique() in (rows, len(data))
    places = data.index
    unchanged = places.name is None and places.dtype.kind == "i"
    return len(data) > rows or (unchanged and (places // rows).nunique() > 1)


def refuse_stack(data: object) -> None:
    if not isinstance(data, pd.DataFrame | pd.Series):
        return
    key = stacking_key(data) if isinstance(data, pd.DataFrame) else None
    if key is not None:
        cause, undo = f"Column {key!r} numbers several imputations", "rename that column"
    elif _outgrew_its_mark(data):
        cause, undo = "These rows come from several imputations", _UNMARK
    else:
        return
    raise InputError(
        f"{cause}, so each case would count several times. Give the imputations to analyze, or "
        "fit each one and pool; files.from_long gives them back from a stack, and their .data is "
        f"the incomplete data. If the rows really are separate cases, {undo}."
    )
