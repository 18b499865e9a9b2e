"""Working on imputations without losing what they are: `assign`, `subset` and `map`."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools
from pyimpute._support.errors import InputError, col, listed
from pyimpute.data.columns import Column, as_frame, row_values
from pyimpute.data.fills import split_completed, varying_rows
from pyimpute.data.frames import Frame, as_pandas, is_foreign, is_frame, kind_of
from pyimpute.data.tracing import hashed
from pyimpute.formulas import parse_expression
from pyimpute.imputation.long_format import MEMBER, parts_by_row
from pyimpute.imputation.result import Imputations
from pyimpute.imputation.retyping import retyped

SUBPOPULATION = "Subpopulation where"


def assign(imps: Imputations, columns: Mapping[str, Any]) -> Imputations:
    for name, given in columns.items():
        values, resting = _evaluate(imps, name, given)
        copied = given if isinstance(given, str) and given in imps.data else name
        imps = _remembering(_with_column(imps, name, values, resting, copied), {name: given})
        # An analysis checks the expression's terms against those that were imputed.
        texts = {k: text for k, text in imps.settings.get("assigned", {}).items() if k != name}
        texts |= {name: given} if isinstance(given, str) else {}
        if texts or "assigned" in imps.settings:
            imps = replace(imps, settings={**imps.settings, "assigned": texts})
    return imps


def subset(imps: Imputations, condition: Any) -> Imputations:
    members = np.zeros((imps.m, len(imps.data)), dtype=bool)
    for each, holds in enumerate(_evaluate(imps, "subset", condition)[0]):
        members[each, _inside(imps, each)] = subset_mask(holds, each)
    note = subset_note(condition, members)
    return _remembering(replace(imps, members=members, notes=[*imps.notes, note]), condition)


def subset_mask(holds: pd.Series, imputation: int) -> Bools:
    """A row whose condition is unknown is outside."""
    if pd.api.types.infer_dtype(holds) != "boolean":
        raise InputError(
            f"A subset needs True or False for each row, not {holds.dtype}. Give a condition "
            'such as "age >= 20".'
        )
    if not (mask := holds.to_numpy(dtype=bool, na_value=False)).any():
        raise InputError(f"No row is in the subset, in imputation {imputation + 1}. Check it.")
    return mask


def subset_note(condition: Any, members: Bools | Sequence[Bools]) -> str:
    shown = condition if isinstance(condition, str) else "a condition"
    return f"{SUBPOPULATION} {shown}: {row_counts(members)} of {len(members[0]):,} rows."


def row_counts(masks: Iterable[Bools]) -> str:
    """How many rows each imputation's mask holds: one number, or their range."""
    counts = [int(mask.sum()) for mask in masks]
    return " to ".join(f"{count:,}" for count in dict.fromkeys([min(counts), max(counts)]))


def with_member_flags(imps: Imputations) -> Imputations:
    """Every row, and a column that is 1 in those of the subpopulation."""
    assert imps.members is not None
    if MEMBER in imps.data:
        raise InputError(
            f"A saved subset adds the column {col(MEMBER)}, which the data have. Rename it."
        )
    flags = [pd.Series(inside.astype(float)) for inside in imps.members]
    return _with_column(replace(imps, members=None), MEMBER, flags, None, MEMBER)


def map_frames(imps: Imputations, function: Callable[[Frame], Frame]) -> Imputations:
    frames = [function(frame) for frame in imps]
    if not all(map(is_frame, frames)):
        raise InputError(
            f"map needs a function that returns a frame, not a {type(frames[0]).__name__}. For "
            "anything else, loop: [function(frame) for frame in imps]."
        )
    indexes = [imps.data.index[_inside(imps, each)] for each in range(imps.m)]
    unlabelled, kind = is_foreign(frames[0]), kind_of(frames[0])
    frames = [as_frame(as_pandas(*pair)) for pair in zip(frames, indexes, strict=True)]
    names = frames[0].columns
    if not all(frame.columns.equals(names) for frame in frames):
        raise InputError("The function gave other columns for some imputations than for others.")
    if lost := [name for name in imps.design.columns if name not in names]:
        raise InputError(f"The function dropped {listed(lost)}, which the design needs. Keep it.")

    frames = [_in_order(frame, index) for frame, index in zip(frames, indexes, strict=True)]
    same_rows = all(f.index.equals(index) for f, index in zip(frames, indexes, strict=True))
    # A reset index hides a sort too, which a design that is no column would not follow.
    if same_rows and (unlabelled or parts_by_row(imps.design, len(imps.data))):
        same_rows = not any(_reordered(imps, each, frame) for each, frame in enumerate(frames))
    kept = [name for name in imps.data if name in names]
    result = replace(
        imps,
        data=imps.data[kept] if same_rows else _new_rows(imps, frames),
        fills={name: f for name, f in imps.fills.items() if name in kept and same_rows},
        columns=[column for column in imps.columns if column.name in kept],
        recipe=None,
    )
    for name in names:
        result = _with_column(result, name, [frame[name] for frame in frames], None, name)
    order = {column.name: column for column in result.columns}
    columns, kind = [order[name] for name in names], replace(imps.frame_kind, fields=kind.fields)
    return replace(result, data=result.data[names], columns=columns, frame_kind=kind)


def _reordered(imps: Imputations, each: int, frame: pd.DataFrame) -> bool:
    """Rows with no labels show that they were sorted only by a column's cells changing places."""
    before = imps.whole(each, frame.columns)[_inside(imps, each)]
    for name in before:
        old, new = hashed(before[name]), hashed(frame[name])
        if (old != new).any() and (np.sort(old) == np.sort(new)).all():
            return True
    return False


def _in_order(frame: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    """Sorting by an imputed column would put each imputation's rows in another order."""
    shuffled = len(frame) == len(index) and index.is_unique and index.isin(frame.index).all()
    return frame.reindex(index) if shuffled else frame


def _new_rows(imps: Imputations, frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    sizes = {len(frame) for frame in frames}
    fewer = bool(imps.design) and min(sizes) < len(imps.data)
    by_row = parts_by_row(imps.design, len(imps.data))
    if len(sizes) > 1 or fewer or by_row or imps.members is not None:
        raise InputError(
            "The function changed the rows, which the design or the pooling needs. Choose rows "
            "with subset, as the last step."
        )
    return frames[0][[name for name in imps.data if name in frames[0]]]


def _inside(imps: Imputations, each: int) -> Bools | slice:
    return slice(None) if imps.members is None else imps.members[each]


def _evaluate(imps: Imputations, keyword: str, given: Any) -> tuple[list[pd.Series], Bools | None]:
    """The values in each imputation's own rows and, if known, the rows that rest on a gap."""
    insides = [_inside(imps, each) for each in range(imps.m)]
    if isinstance(given, str):
        expression = parse_expression(given)
        frames = (imps.typed(each, expression.columns)[rows] for each, rows in enumerate(insides))
        resting = np.zeros(len(imps.data), dtype=bool)
        for name in set(expression.columns).intersection(imps.fills):
            resting[imps.fills[name].rows] = True
        return [per_row(frame, keyword, expression.evaluate(frame)) for frame in frames], resting
    if callable(given):
        pairs = zip(insides, imps, strict=True)
        return [per_row(imps.data[[]][rows], keyword, given(f)) for rows, f in pairs], None
    values = per_row(imps.data, keyword, given)
    return [values[rows] for rows in insides], np.zeros(len(imps.data), dtype=bool)


def per_row(frame: pd.DataFrame, keyword: str, given: Any) -> pd.Series:
    if pd.api.types.is_list_like(given := as_pandas(given, frame.index)):
        return row_values(frame, keyword, given)
    return pd.Series(given, frame.index)


def _with_column(
    imps: Imputations,
    name: Hashable,
    values: Sequence[pd.Series],
    resting: Bools | None,
    like: Hashable,
) -> Imputations:
    """`values` are each imputation's. The column keeps the type of column `like`, if that fits."""
    rows = len(imps.data)
    stacked = _stacked(imps, name, values)
    completed = np.arange(imps.m * rows).reshape(imps.m, rows)
    if resting is None:
        # A function hides what it read, so cells count as imputed if they vary or had been gaps.
        resting = imps.data[name].isna().to_numpy() if name in imps.data else np.zeros(rows, bool)
    filled = stacked.notna().to_numpy().reshape(imps.m, rows).any(axis=0)
    varying = varying_rows(stacked, completed, completed[0])
    imputed = np.union1d(varying, np.flatnonzero(resting & filled))
    observed, fill = split_completed(stacked, completed, imputed)

    before = next((replace(c, name=name) for c in imps.columns if c.name == like), None)
    cells = stacked.iloc[np.r_[completed[0], completed[:, imputed].ravel()]]
    column = retyped(cells, before, imps.data[like].dtype if before else None)
    data = imps.data.copy(deep=False)
    data[name] = observed.set_axis(data.index)
    columns: dict[Hashable, Column] = {each.name: each for each in [*imps.columns, column]}
    fills = {other: each for other, each in imps.fills.items() if other != name}
    fills |= {} if fill is None else {name: fill}
    ordered, kind = [columns[each] for each in data], imps.frame_kind.without(name)
    return replace(imps, data=data, fills=fills, columns=ordered, frame_kind=kind)


def _stacked(imps: Imputations, name: Hashable, values: Sequence[pd.Series]) -> pd.Series:
    """Every row of every imputation. Outside a subpopulation, a changed column is blank."""
    stacked = pd.concat(values, ignore_index=True).rename(name)
    stacked.attrs = {}
    if imps.members is None:
        return stacked
    inside = imps.members.ravel()
    if name in imps.data:
        old = pd.concat([imps.whole(i, [name])[name] for i in range(imps.m)], ignore_index=True)
        if old[inside].reset_index(drop=True).equals(stacked):
            return old
    if name in imps.design.columns:
        raise InputError(f"The design needs {name!r} in every row. Change it before the subset.")
    nullable = stacked.convert_dtypes() if stacked.dtype.kind in "biu" else stacked
    return nullable.set_axis(np.flatnonzero(inside)).reindex(range(len(inside)))


def _remembering(imps: Imputations, step: Any) -> Imputations:
    """`extend` can repeat an expression. A function or a list of values might not give the same."""
    texts = step.values() if isinstance(step, dict) else [step]
    if imps.recipe is None or not all(isinstance(text, str) for text in texts):
        return replace(imps, recipe=None)
    return replace(imps, recipe=replace(imps.recipe, steps=(*imps.recipe.steps, step)))
