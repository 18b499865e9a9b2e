"""The type of a column that has been through a user's hands."""

from typing import Any

import pandas as pd

from pyimpute.data.columns import Column, decide_columns


def retyped(values: pd.Series, before: Column | None, dtype_before: Any = None) -> Column:
    """The type that it had, while that still fits; a new categorical dtype speaks for itself."""
    frame = values.to_frame(values.name)
    categorical = isinstance(values.dtype, pd.CategoricalDtype)
    if before is None or (categorical and not _same(values.dtype, dtype_before)):
        return decide_columns(frame)[0]
    if before.kind == "ignored":
        return before
    if not before.categorical:
        numeric = values.dtype.kind in "iuf" or str(values.dtype) == str(dtype_before)
        return before if numeric else decide_columns(frame)[0]
    distinct = values.dropna().unique()
    if (before.levels.get_indexer(distinct) >= 0).all():
        return before
    # Codes that were merged or renumbered are still codes.
    recoded = before.kind == "nominal" and len(distinct) <= len(before.levels)
    return decide_columns(frame, nominal=[values.name] if recoded else None)[0]


def _same(dtype: pd.CategoricalDtype, other: Any) -> bool:
    """pandas takes unordered categories in another order for the same."""
    categorical = isinstance(other, pd.CategoricalDtype)
    return categorical and dtype == other and dtype.categories.equals(other.categories)
