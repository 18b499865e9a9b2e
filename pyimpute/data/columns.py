"""Deciding what each column is: continuous, ordinal, nominal, or carried through unmodelled."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import InputError, col, listed, option, require_choice
from pyimpute._support.kinds import NUMBERS, Kind, infer_kind, stored_kind
from pyimpute._support.limits import MAX_LEVELS
from pyimpute._support.spelling import may_be_untidy, spelled_as, tidied
from pyimpute.data.code_order import kinds_of_codes
from pyimpute.data.frames import as_pandas
from pyimpute.data.stacks import refuse_stack

Names = Hashable | Iterable[Hashable] | None
OrdinalNames = Names | Mapping[Hashable, Sequence[Any]]

_NO_LEVELS = pd.Index([])


@dataclass(frozen=True, eq=False)
class Column:
    """One column's type, why it was chosen, and its levels in order (none if continuous)."""

    name: Hashable
    kind: Kind
    reason: str
    levels: pd.Index = field(default_factory=lambda: _NO_LEVELS)

    @property
    def categorical(self) -> bool:
        return self.kind in ("ordinal", "nominal")

    @property
    def has_order(self) -> bool:
        """Whether it can be cut in two. Any two levels can."""
        return self.kind in ("ordinal", "continuous") or len(self.levels) == 2

    @property
    def scores(self) -> Floats:
        """The levels as numbers: themselves where they rise, else positions from 1."""
        if self.levels.inferred_type in NUMBERS and self.levels.is_monotonic_increasing:
            return self.levels.to_numpy(dtype=float)
        return np.arange(1.0, len(self.levels) + 1)


def as_frame(data: Any, *, stacked: bool = False) -> pd.DataFrame:
    """The caller's data as a pandas frame that later edits on either side cannot reach.

    Its rows must be cases, unless it may be `stacked` imputations. Those are large, and are only
    read, so their cells are not copied: keep no view of them.
    """
    frame = borrow_frame(data, stacked=stacked)
    # Before pandas 3, a shallow copy shows every later edit of the original.
    return tidied_frame(frame.copy(not stacked) if frame is data else frame, frame.dtypes.values)


def borrow_frame(data: Any, *, stacked: bool = False) -> pd.DataFrame:
    """As `as_frame`, but perhaps the caller's very frame, with its columns yet to be `tidied`.

    It is for a call that only reads the frame, and never after it has returned.
    """
    data = as_pandas(data)
    if not isinstance(data, pd.DataFrame | pd.Series | np.ndarray | Mapping | list):
        raise InputError(
            "The data must be a pandas DataFrame, or a polars or Arrow table, not "
            f"{type(data).__name__}."
        )
    if isinstance(data, Mapping):
        data = {name: as_pandas(values) for name, values in data.items()}
    frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(data, copy=True)
    if frame.empty:
        raise InputError(f"The data are empty: {len(frame)} rows by {frame.shape[1]} columns.")
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise InputError(f"More than one column is named {listed(repeated)}. Rename them.")
    if not stacked:
        refuse_stack(data if isinstance(data, pd.Series) else frame)
    return frame


def tidied_frame(frame: pd.DataFrame, dtypes: Iterable[Any]) -> pd.DataFrame:
    """The same frame, or a shallow copy if some column had to be `tidied`."""
    tidy = frame
    for place in (place for place, dtype in enumerate(dtypes) if may_be_untidy(dtype)):
        if (column := tidied(series := frame[frame.columns[place]])) is not series:
            tidy = frame.copy(deep=False) if tidy is frame else tidy
            tidy.isetitem(place, column)
    return tidy


def column_names(keyword: str, names: Names, available: Iterable[Hashable]) -> list[Hashable]:
    """An option's one or many column names as a list, each checked."""
    if names is None:
        return []
    names = as_pandas(names)
    chosen = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    available = list(available) if chosen else []
    for name in chosen:
        require_choice(f"column in {option(keyword)}:", name, available)
    return chosen


def row_values(frame: pd.DataFrame, keyword: str, given: Any) -> pd.Series:
    """An option that is a column's name, or one value for each row."""
    if not pd.api.types.is_list_like(given := as_pandas(given, frame.index)):
        return tidied(frame[column_names(keyword, [given], frame.columns)[0]])
    if np.shape(given) != (len(frame),):
        raise InputError(
            f"{option(keyword)} needs a column's name or one value for each of {len(frame)} rows."
        )
    if isinstance(given, pd.Series) and not given.index.equals(frame.index):
        raise InputError(
            f"{option(keyword)} has another index than the data. Align it, or name a column."
        )
    return pd.Series(given, frame.index, name=keyword)


def decide_columns(
    frame: pd.DataFrame,
    *,
    ordinal: OrdinalNames = None,
    nominal: Names = None,
    continuous: Names = None,
    ignore: Names = None,
    as_stored: bool = False,
) -> list[Column]:
    """Type every column. `ordinal` may map a name to its levels in order."""
    overrides: dict[Kind, tuple[str, Names]] = {
        "ordinal": ("ordinal", ordinal),
        "nominal": ("nominal", nominal),
        "continuous": ("continuous", continuous),
        "ignored": ("ignore", ignore),
    }
    asked: dict[Hashable, Kind] = {}
    available = frame.columns.tolist()
    for kind, (keyword, names) in overrides.items():
        for name in column_names(keyword, names, available):
            if asked.setdefault(name, kind) != kind:
                raise InputError(f"Column {col(name)} is both {asked[name]} and {kind}. Keep one.")
    orders = ordinal if isinstance(ordinal, Mapping) else {}

    columns, by_code = [], {} if as_stored else kinds_of_codes(frame)
    for name in available:
        given = (asked[name], "as asked") if name in asked else by_code.get(name)
        if given and given[0] in ("continuous", "ignored"):
            columns.append(Column(name, *given))
            continue
        series = frame[name]
        kind, reason = given or (stored_kind if as_stored else infer_kind)(series)
        coded = kind in ("ordinal", "nominal")
        levels = _levels(series, kind, orders.get(name)) if coded else _NO_LEVELS
        columns.append(Column(name, kind, reason, levels))
    return columns


def describe_columns(frame: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    """A row per column: its type, why, and its numbers of levels and gaps."""
    return pd.DataFrame(
        {
            "type": [column.kind for column in columns],
            "reason": [column.reason for column in columns],
            "levels": [len(column.levels) for column in columns],
            "missing": frame.isna().sum().to_numpy(),
        },
        index=frame.columns,
    )


def _levels(series: pd.Series, kind: Kind, order: Sequence[Any] | None) -> pd.Index:
    if order is not None:
        if not pd.api.types.is_list_like(order):
            raise InputError(f"List the levels of column {col(series.name)}, lowest first.")
        levels, held = pd.Index(order, copy=True), series.dropna().unique()
        if levels.inferred_type == "string" and levels.is_unique:
            levels = pd.Index(spelled_as(levels, held)).unique()
        unlisted = [value for value in held if value not in levels]
        if unlisted or levels.has_duplicates:
            raise InputError(
                f"The order given for column {col(series.name)} must hold each level once; it "
                f"lacks or repeats {listed([*unlisted, *levels[levels.duplicated()]])}."
            )
    elif isinstance(series.dtype, pd.CategoricalDtype):
        levels = series.dtype.categories
    else:
        levels = pd.factorize(series, sort=True)[1]
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"Column {col(series.name)} has {len(levels):,} levels, past the limit of "
            f"{MAX_LEVELS}. Merge its levels, or list it in {option('ignore')} (or in "
            f"{option('cluster')}, if it names groups)."
        )
    ordered = order is not None or getattr(series.dtype, "ordered", False) or len(levels) <= 2
    if kind == "ordinal" and not ordered and levels.inferred_type not in NUMBERS:
        raise InputError(
            f"Column {col(series.name)} holds text, whose order cannot be known. List its levels "
            f"from lowest to highest in {option('ordinal')}. They are {listed(levels)}."
        )
    return levels
