"""From stacked completed data back to `Imputations`."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Ints
from pyimpute._support.errors import InputError, col, listed, option
from pyimpute._support.messages import Message
from pyimpute.data.columns import Names, OrdinalNames, as_frame, column_names, decide_columns
from pyimpute.data.fills import Fill, split_completed, varying_rows
from pyimpute.data.frames import Frame, kind_of
from pyimpute.data.stacks import IMPUTATION_KEYS, read_mark
from pyimpute.data.table import as_categorical
from pyimpute.data.tracing import order_hashes
from pyimpute.imputation.description import (
    Description,
    described_columns,
    described_fields,
    described_recipe,
)
from pyimpute.imputation.registry import IMPORTED
from pyimpute.imputation.result import Imputations
from pyimpute.imputation.retyping import retyped
from pyimpute.survey.design import Design

# In a saved subpopulation, the column that is 1 in its rows.
MEMBER = "Subset_"

NO_DESCRIPTION = Message(
    "These imputations carry no design and no declared types. If they had any, give them again: "
    f"{option('weights')}, {option('strata')}, {option('cluster')}, {option('nominal')} and "
    f"{option('ordinal')}."
)


def from_long(
    data: Frame,
    *,
    imp: Hashable | None = None,
    ordinal: OrdinalNames = None,
    nominal: Names = None,
    continuous: Names = None,
    ignore: Names = None,
) -> Imputations:
    """Imputations from completed data sets stacked in one frame, as `mice::as.mids` makes them.

    Imputation 0, if present, is the incomplete data. Without it, the cells that differ between
    imputations count as imputed. Rows are matched by `.id`, or else by their order. A frame from
    `Imputations.long` or `files.read` gives back the design and types too.

    Args:
        imp: The column that numbers the imputations; by default `.imp`, or its usual name in
            Amelia, SPSS, Stata or SAS.
        ordinal, nominal, continuous, ignore: Override a column's type, as in `impute`. A column
            that is made ordinal or nominal comes back as a categorical.

    Returns:
        The `Imputations`, ready for `analyze`.

    >>> long = pd.DataFrame({".imp": [1, 1, 2, 2], "x": [1.5, 2.5, 1.5, 3.5]})
    >>> pi.files.from_long(long).data["x"].tolist()
    [1.5, nan]
    """
    long = as_frame(data, stacked=True)
    description = mark if "format" in (mark := read_mark(long)) else {}
    keyed = [name for name in long.index.names if name in (imp, *IMPUTATION_KEYS, ".id") and name]
    long = (long.reset_index(keyed) if keyed else long).reset_index(drop=True)
    long.attrs = {}
    imp = _imputation_key(long, imp)
    row_key = IMPUTATION_KEYS.get(imp) if IMPUTATION_KEYS.get(imp) in long else None
    numbers, blocks = _blocks(long, imp, row_key)
    completed = blocks[numbers != 0]
    if not len(completed):
        raise InputError(f"Column {col(imp)} is 0 throughout, so there are no imputations.")
    members = long.pop(MEMBER).to_numpy()[completed] == 1 if description.get("subset") else None

    asked = {"ordinal": ordinal, "nominal": nominal, "continuous": continuous, "ignore": ignore}
    named = {
        keyword: column_names(keyword, names, long.columns) for keyword, names in asked.items()
    }
    known = described_columns(description)
    columns, observed, altered = [], {}, []
    fills: dict[Hashable, Fill] = {}
    for name, series in long.drop(columns=[imp, row_key], errors="ignore").items():
        if not description and numbers[0] != 0:
            _require_even_gaps(name, series, completed)
        imputed = varying_rows(series, completed, blocks[0])
        if numbers[0] == 0 and series.iloc[blocks[0][imputed]].notna().any():
            altered.append(name)
        # Type the column from one copy of each observed cell, and from every imputed one.
        cells = series.iloc[np.r_[completed[0], completed[:, imputed].ravel()]]
        own: dict = {keyword: [name] for keyword, names in named.items() if name in names}
        if isinstance(ordinal, Mapping) and name in ordinal:
            own["ordinal"] = {name: ordinal[name]}
        if own:
            (column,) = decide_columns(cells.to_frame(), **own)
            series = as_categorical(series, column) if column.categorical else series
        else:
            column = retyped(cells, *known.get(name, (None, None)))
        columns.append(column)
        observed[name], fill = split_completed(series, completed, imputed)
        fills |= {} if fill is None else {name: fill}

    imps = Imputations(pd.DataFrame(observed), fills, len(completed), columns, IMPORTED)
    imps = replace(imps, frame_kind=kind_of(data))
    notes = []
    if numbers[0] != 0:
        notes.append("The incomplete data are absent, so only cells that vary count as imputed.")
    elif altered:
        notes.append(
            f"Observed cells that the imputations change count as imputed: {listed(altered)}."
        )
    if not description:
        return replace(imps, notes=[*notes, NO_DESCRIPTION])
    imps = _as_described(replace(imps, members=members), description, numbers[numbers != 0])
    moved = _moved_parts(imps.design, description["rows"], row_key and long[row_key][blocks[0]])
    untouched = description.get("verified") and not notes and list(known) == list(imps.data)
    recipe = described_recipe(description, imps.data) if untouched else None
    return replace(
        imps,
        design=replace(imps.design, **moved),
        notes=list(dict.fromkeys([*imps.notes, *notes])),
        recipe=recipe and replace(recipe, options={**recipe.options, **moved}),
    )


def parts_by_row(design: Design, rows: int) -> dict[str, Any]:
    """Those that were given as a value for each row, and so do not follow rows that move."""
    dimensions = {"weights": 1, "strata": 1, "cluster": 1, "fpc": 1, "replicates": 2}
    parts = {name: x for name, x in design.items() if np.ndim(x) == dimensions.get(name)}
    return {name: part for name, part in parts.items() if len(part) == rows}


def row_orders(imps: Imputations) -> dict[str, Any]:
    """What shows that a completed frame was sorted, where its design would not follow."""
    if not parts_by_row(imps.design, len(imps.data)):
        return {}
    columns = [imps.data[name] for name in imps.data if name not in imps.fills]
    columns += [imps.whole(each, [name])[name] for name in imps.fills for each in range(imps.m)]
    return {"orders": [order_hashes(column) for column in columns]}


def require_first_order(frame: pd.DataFrame, orders: list[list[object]]) -> None:
    cells, found = [each[:2] for each in orders], (order_hashes(frame[name]) for name in frame)
    if any(each[:2] in cells and each not in orders for each in found):
        raise InputError(
            "The design was given row by row, but these rows have been sorted since. Keep their "
            "order, or impute with the design's columns named."
        )


def _moved_parts(design: Design, rows: int, cases: Any) -> dict[str, Any]:
    """The parts by row, in the order of the `cases`' numbers, and without their old index."""
    if not (parts := parts_by_row(design, rows)):
        return {}
    order = np.arange(rows) if cases is None else pd.Index(range(1, rows + 1)).get_indexer(cases)
    if (order < 0).any():
        raise InputError(
            f"The design was given row by row, so it needs the cases' own numbers, 1 to {rows:,}. "
            "Restore them, or impute with the design's columns named."
        )
    return {name: np.asarray(part)[order] for name, part in parts.items()}


def _as_described(imps: Imputations, description: Description, numbers: pd.Index) -> Imputations:
    fields = described_fields(description)
    require_whole_design(fields["design"], imps.data, description["rows"])
    origins = dict(enumerate(fields.pop("origins", ()), start=1))
    if all(number in origins for number in numbers):
        fields["origins"] = [origins[number] for number in numbers]
    return replace(imps, **fields)


def require_whole_design(design: Design, frame: pd.DataFrame, rows: int) -> None:
    remedy = (
        "Use the imputations' own subset, assign and map, which keep the design; or call "
        ".attrs.clear() on these data, as pandas frames, to do without it."
    )
    if lost := [name for name in design.columns if name not in frame]:
        raise InputError(f"These imputations have a design, but lack {listed(lost)}. {remedy}")
    if design and len(frame) < rows:
        raise InputError(
            f"These imputations have a design, whose variances need all {rows:,} rows, not "
            f"{len(frame):,}. {remedy}"
        )


def _imputation_key(long: pd.DataFrame, imp: Hashable | None) -> Hashable:
    if imp is not None:
        return column_names("imp", [imp], long.columns)[0]
    for name in IMPUTATION_KEYS:
        if name in long:
            return name
    raise InputError(
        f"No column numbers the imputations ({listed(IMPUTATION_KEYS)}). Name it with "
        f"{option('imp')}, or give one file for each imputation. Data with gaps must be imputed "
        "first."
    )


def _blocks(long: pd.DataFrame, imp: Hashable, row_key: str | None) -> tuple[pd.Index, Ints]:
    """The imputations' numbers, and the positions of their rows as (imputations, rows)."""
    which, numbers = pd.factorize(long[imp], sort=True)
    if (which < 0).any():
        raise InputError(f"Column {col(imp)} has gaps. Every row needs its imputation's number.")
    sizes = np.bincount(which)
    if (sizes != sizes[0]).any():
        odd = (sizes != sizes[0]).argmax()
        raise InputError(
            f"Imputation {numbers[0]} has {sizes[0]:,} rows, but imputation {numbers[odd]} has "
            f"{sizes[odd]:,}. Each must hold every case; check that the file is whole."
        )
    if row_key is None:
        return numbers, which.argsort(kind="stable").reshape(len(numbers), -1)
    cases = pd.factorize(long[row_key])[0]
    blocks = (which * (cases.max() + 2) + cases).argsort(kind="stable").reshape(len(numbers), -1)
    if (cases[blocks] != np.arange(sizes[0])).any():
        raise InputError(
            f"Each imputation must hold each value of {row_key!r} once. Mend that column, or drop "
            "it to match rows by their order."
        )
    return numbers, blocks


def _require_even_gaps(name: Hashable, series: pd.Series, completed: Ints) -> None:
    gaps = series.isna().to_numpy()[completed]
    if (uneven := gaps.any(axis=0) & ~gaps.all(axis=0)).any():
        raise InputError(
            f"Column {col(name)} is filled in some imputations and empty in others (first for case "
            f"{uneven.argmax() + 1}). If the incomplete data are among them, number those 0."
        )
