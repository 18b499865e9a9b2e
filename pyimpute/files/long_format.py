"""From stacked completed data back to `Imputations`."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from pyimpute.arrays import Ints
from pyimpute.columns import Column, Names, OrdinalNames, as_frame, column_names, decide_columns
from pyimpute.errors import InputError, listed
from pyimpute.files.labels import as_categorical
from pyimpute.imputation.fills import Fill
from pyimpute.imputation.result import Imputations

# The column that numbers the imputations, and its partner that numbers the rows, as written by
# mice, SPSS, Stata (two styles), SAS and Amelia.
IMPUTATION_KEYS: dict[Hashable, str | None] = {
    ".imp": ".id",
    "Imputation_": "Row_",
    "_mj": "_mi",
    "_mi_m": "_mi_id",
    "_Imputation_": None,
    "imp": None,
}


def from_long(
    data: pd.DataFrame,
    *,
    imp: Hashable | None = None,
    ordinal: OrdinalNames = None,
    nominal: Names = None,
    continuous: Names = None,
    ignore: Names = None,
) -> Imputations:
    """Imputations from completed data sets stacked in one frame, as `mice::as.mids` makes them.

    Imputation 0, if present, is the incomplete data. Without it, the cells that differ between
    imputations count as imputed. Rows are matched by `.id`, or else by their order.

    Args:
        imp: The column that numbers the imputations; by default `.imp`, or its usual name in
            Amelia, SPSS, Stata or SAS.
        ordinal, nominal, continuous, ignore: Override a column's type, as in `impute`. A column
            that is made ordinal or nominal comes back as a categorical.
    """
    long = as_frame(data).reset_index(drop=True)
    imp = _imputation_key(long, imp)
    row_key = IMPUTATION_KEYS.get(imp) if IMPUTATION_KEYS.get(imp) in long else None
    numbers, blocks = _blocks(long, imp, row_key)
    incomplete = blocks[0] if numbers[0] == 0 else None
    completed = blocks[numbers != 0]
    if not len(completed):
        raise InputError(f"Column {imp!r} is 0 throughout, so there are no imputations.")

    asked = {"ordinal": ordinal, "nominal": nominal, "continuous": continuous, "ignore": ignore}
    named = {option: column_names(option, names, long.columns) for option, names in asked.items()}
    columns, observed, fills, altered = [], {}, {}, []
    for name, series in long.drop(columns=[imp, row_key], errors="ignore").items():
        codes = pd.factorize(series)[0]
        imputed = _imputed_rows(name, codes[completed], codes[blocks[0]])
        if incomplete is not None and (codes[incomplete[imputed]] >= 0).any():
            altered.append(name)
        # Type the column from one copy of each observed cell, and from every imputed one.
        cells = completed[:, imputed].ravel()
        own: dict = {option: [name] for option, names in named.items() if name in names}
        if isinstance(ordinal, Mapping) and name in ordinal:
            own["ordinal"] = {name: ordinal[name]}
        (column,) = decide_columns(series.iloc[np.r_[completed[0], cells]].to_frame(), **own)
        if own and column.categorical:
            series = as_categorical(series, column)
        first = series.iloc[completed[0]].reset_index(drop=True)
        if imputed.size:
            first = first.astype("boolean") if first.dtype == bool else first
            first = first.mask(np.isin(first.index, imputed))
            fills[name] = _fill(series.iloc[cells].astype(first.dtype), column, imputed)
        columns.append(column)
        observed[name] = first

    imps = Imputations(pd.DataFrame(observed), fills, len(completed), columns, "imported")
    if incomplete is None:
        note = "The incomplete data are absent, so only cells that vary count as imputed."
        return replace(imps, notes=[note])
    if altered:
        note = f"Observed cells that the imputations change count as imputed: {listed(altered)}."
        return replace(imps, notes=[note])
    return imps


def _imputation_key(long: pd.DataFrame, imp: Hashable | None) -> Hashable:
    if imp is not None:
        return column_names("imp", [imp], long.columns)[0]
    for name in IMPUTATION_KEYS:
        if name in long:
            return name
    raise InputError(
        f"No column numbers the imputations ({listed(IMPUTATION_KEYS)}). Name it with imp=, or "
        "give one file for each imputation. Data with gaps must be imputed first."
    )


def _blocks(long: pd.DataFrame, imp: Hashable, row_key: str | None) -> tuple[pd.Index, Ints]:
    """The imputations' numbers, and the positions of their rows as (imputations, rows)."""
    which, numbers = pd.factorize(long[imp], sort=True)
    if (which < 0).any():
        raise InputError(f"Column {imp!r} has gaps. Every row needs its imputation's number.")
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
    blocks = np.lexsort((cases, which)).reshape(len(numbers), -1)
    if (cases[blocks] != np.arange(sizes[0])).any():
        raise InputError(
            f"Each imputation must hold each value of {row_key!r} once. Mend that column, or drop "
            "it to match rows by their order."
        )
    return numbers, blocks


def _imputed_rows(name: Hashable, completed: Ints, reference: Ints) -> Ints:
    """Where the completed codes depart from the reference's; -1 is a gap."""
    gaps = completed < 0
    if (uneven := gaps.any(axis=0) & ~gaps.all(axis=0)).any():
        raise InputError(
            f"Column {name!r} is filled in some imputations and empty in others (first for case "
            f"{uneven.argmax() + 1}). If the incomplete data are among them, number those 0."
        )
    return np.flatnonzero((completed != reference).any(axis=0) & ~gaps[0])


def _fill(values: pd.Series, column: Column, rows: Ints) -> Fill:
    if values.dtype.kind in "iuf" and not column.categorical:
        return Fill(rows, values.to_numpy().reshape(-1, len(rows)))
    levels = column.levels if column.categorical else pd.Index(values.unique())
    codes = levels.get_indexer(values).reshape(-1, len(rows))
    return Fill(rows, codes, levels.astype(values.dtype).array)
