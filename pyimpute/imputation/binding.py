"""Joining imputations side by side or end to end, as mice's `cbind` and `rbind` do."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.errors import InputError, col, cols, option
from pyimpute.data.columns import as_frame, decide_columns
from pyimpute.data.fills import Fill, split_completed
from pyimpute.data.frames import as_pandas, kind_of
from pyimpute.imputation.result import Imputations
from pyimpute.imputation.retyping import retyped
from pyimpute.survey.design import Design


def bind(parts: Sequence[Any], along: str) -> Imputations:
    """The first part is `Imputations`; the others may be frames, which every imputation shares."""
    first = parts[0] if parts else None
    if not isinstance(first, Imputations):
        raise InputError("combine takes a result of impute first, then results or frames.")
    parts = [p if isinstance(p, Imputations) else _shared(p, first, along) for p in parts]
    if any(part.m != first.m for part in parts):
        raise InputError(
            f"These have {' and '.join(str(part.m) for part in parts)} imputations. Slice them to "
            "the same number."
        )
    if any(part.members is not None for part in parts):
        raise InputError("Subsets cannot be joined. Join the imputations, then take the subset.")
    if any(part.design and not same_design(part.design, first.design) for part in parts):
        raise InputError("The runs have different designs. Impute them alike.")
    return replace(
        _beside(parts) if along == "columns" else _below(parts),
        method=" and ".join(dict.fromkeys(part.method for part in parts)),
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        diagnostics={},
        traces=None,
        recipe=None,
        fitted=None,
    )


def same_design(one: Design, other: Design) -> bool:
    """A part may be an array, which `==` cannot judge."""
    return list(one) == list(other) and all(np.array_equal(one[part], other[part]) for part in one)


def _shared(data: Any, like: Imputations, along: str) -> Imputations:
    frame = as_frame(as_pandas(data, like.data.index) if along == "columns" else data)
    columns, kind = decide_columns(frame), kind_of(data)
    return Imputations(frame, {}, like.m, columns, like.method, frame_kind=kind)


def _beside(parts: Sequence[Imputations]) -> Imputations:
    first = parts[0]
    data, fills, columns = first.data.copy(deep=False), dict(first.fills), list(first.columns)
    for part in parts[1:]:
        if not part.data.index.equals(data.index):
            raise InputError(
                f"{option('along', 'columns')} needs the same rows and index. Align them."
            )
        for column in part.columns:
            name: Hashable = column.name
            for number in range(1, len(columns) + 2):
                name = f"{column.name}.{number}" if name in data else name
            data[name] = part.data[column.name].array
            columns.append(replace(column, name=name))
            fills |= {name: part.fills[column.name]} if column.name in part.fills else {}
    # A name keeps the type of the first part that has it, as it keeps that part's values.
    fields = {name: each for part in parts[::-1] for name, each in part.frame_kind.fields.items()}
    kind = replace(first.frame_kind, fields=fields)
    return replace(first, data=data, fills=fills, columns=columns, frame_kind=kind)


def _below(parts: Sequence[Imputations]) -> Imputations:
    first = parts[0]
    for part in parts[1:]:
        if odd := first.data.columns.symmetric_difference(part.data.columns, sort=False).tolist():
            raise InputError(f"Only some parts have column {cols(odd)}. Add it, or drop it.")
    if len(first.design.columns) < len(first.design):
        raise InputError("The design was given row by row, so it fits no more rows. Name columns.")
    starts = np.cumsum([0, *(len(part.data) for part in parts)])
    completed = np.arange(first.m * starts[-1]).reshape(first.m, -1)
    data, columns = {}, []
    fills: dict[Hashable, Fill] = {}
    for column in first.columns:
        name = column.name
        pieces = [part.whole(i, [name])[name] for i in range(first.m) for part in parts]
        stacked = pd.concat([_like(piece, pieces[0]) for piece in pieces], ignore_index=True)
        placed = zip(starts, (part.fills.get(name) for part in parts), strict=False)
        rows = np.concatenate([completed[0, :0], *(at + own.rows for at, own in placed if own)])
        data[name], fill = split_completed(stacked, completed, rows)
        fills |= {} if fill is None else {name: fill}
        columns.append(retyped(stacked, column, first.data[name].dtype))
    index = first.data.index.append([part.data.index for part in parts[1:]])
    frame = pd.DataFrame(data)
    frame = frame.set_axis(index) if index.is_unique else frame
    return replace(first, data=frame, fills=fills, columns=columns)


def _like(series: pd.Series, first: pd.Series) -> pd.Series:
    """Levels in the first part's order, which pandas would otherwise turn into plain text."""
    if not isinstance(first.dtype, pd.CategoricalDtype) or series.dtype == first.dtype:
        return series
    if not series.dropna().isin(first.cat.categories).all():
        raise InputError(f"Column {col(first.name)} has other levels in a later part. Match them.")
    return series.astype(object).astype(first.dtype)
