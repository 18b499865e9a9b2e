"""Completed data however they are held: imputations, a sequence of frames, or one frame."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pyimpute.analysis.estimates import require_several
from pyimpute.arrays import Floats
from pyimpute.columns import Column, as_frame, column_names
from pyimpute.design import Design, read_design
from pyimpute.errors import InputError
from pyimpute.imputation.result import Imputations
from pyimpute.limits import MAX_LEVELS
from pyimpute.table import encode_column

Data: TypeAlias = Imputations | Iterable[pd.DataFrame] | pd.DataFrame


class Completed:
    """Reads a column in every imputation, without building frames where the fills serve."""

    def __init__(self, data: Data) -> None:
        self.imps = data if isinstance(data, Imputations) else None
        self.frames: Sequence[pd.DataFrame] = self.imps or _frames(data)

    def design(self, survey: bool, **given: Any) -> dict[str, Any]:
        """The parts given, over those that `impute` was given unless `survey` is off."""
        inherited = self.imps.design if self.imps and survey else {}
        return {**inherited, **{part: name for part, name in given.items() if name is not None}}

    def designs(self, parts: Mapping[str, Any]) -> list[Design | None]:
        """Each imputation's design."""
        named = [name for name in parts.values() if isinstance(name, Hashable)]
        if self.imps and not any(name in self.imps.fills for name in named):
            return [read_design(self.imps.data, **parts)] * len(self.frames)
        return [read_design(frame, **parts) for frame in self.frames]

    @property
    def names(self) -> pd.Index:
        return (self.imps.data if self.imps else self.frames[0]).columns

    def typed(self, name: Hashable) -> Column | None:
        """The column as `impute` typed it, if it was modelled."""
        columns = self.imps.columns if self.imps else ()
        return next((c for c in columns if c.name == name and c.kind != "ignored"), None)

    def frames_of(self, names: Collection[Hashable]) -> Sequence[pd.DataFrame]:
        """Frames with at least those columns, which keep what `impute` was told of their levels."""
        if not self.imps:
            return self.frames
        data = self.imps.data[[name for name in self.names if name in names]]
        fills = {name: fill for name, fill in self.imps.fills.items() if name in names}
        frames = list(replace(self.imps, data=data, fills=fills))
        for name, series in data.items():
            if (column := self.typed(name)) and (dtype := _factor_dtype(column, series)):
                for frame in frames:
                    codes = encode_column(frame[name], column)
                    frame[name] = pd.Categorical.from_codes(
                        np.nan_to_num(codes, nan=-1).astype(int), dtype=dtype
                    )
        return frames

    def leveled(self, option: str, name: Hashable) -> Column:
        """The column with its distinct values as levels, in order."""
        if (typed := self.typed(name)) and typed.categorical:
            return typed
        values = self.every_value(option, name)
        categorical = isinstance(values.dtype, pd.CategoricalDtype)
        levels = values.cat.categories if categorical else pd.factorize(values, sort=True)[1]
        if not 0 < len(levels) <= MAX_LEVELS:
            raise InputError(
                f"Column {name!r} has {len(levels):,} distinct values, and {option}= needs from 1 "
                f"to {MAX_LEVELS}. Cut it into groups, or take its mean."
            )
        ordered = categorical and values.cat.ordered
        return Column(name, "ordinal" if ordered else "nominal", option, levels)

    def every_value(self, option: str, name: Hashable) -> pd.Series:
        """All that the column holds in any imputation."""
        parts = []
        for frame in [self.imps.data] if self.imps else self.frames:
            parts.append(frame[column_names(option, [name], frame.columns)[0]])
        if self.imps and (fill := self.imps.fills.get(name)):
            parts.append(pd.Series(fill.values(slice(None)), dtype=parts[0].dtype))
        return pd.concat(parts, ignore_index=True)

    def encoded(self, column: Column) -> Iterator[Floats]:
        """The column's numbers or level codes in each imputation; NaN where a gap remains."""
        if not self.imps:
            yield from (encode_column(frame[column.name], column) for frame in self.frames)
            return
        observed = encode_column(self.imps.data[column.name], column)
        if (fill := self.imps.fills.get(column.name)) is None:
            yield from [observed] * len(self.frames)
            return
        for cells in fill.encoded(column):
            values = observed.copy()
            values[fill.rows] = cells
            yield values


def read_completed(data: Data) -> Completed:
    """For inference, which one imputation would overstate: only a plain frame may come alone."""
    completed = Completed(data)
    if not isinstance(data, pd.DataFrame):
        require_several(len(completed.frames))
    return completed


def _frames(data: Data) -> list[pd.DataFrame]:
    several = isinstance(data, Iterable) and not isinstance(data, pd.DataFrame)
    frames = list(data) if several else [data]
    if not all(isinstance(frame, pd.DataFrame) for frame in frames):
        raise InputError("Give the result of impute, a sequence of frames, or one frame.")
    return [as_frame(frame) for frame in frames]


def _factor_dtype(column: Column, series: pd.Series) -> pd.CategoricalDtype | None:
    """For codes that were declared nominal, and for levels in an order that was given."""
    if not column.categorical or series.dtype.kind == "b":
        return None
    plain_numbers = series.dtype.kind in "iuf" and column.levels.is_monotonic_increasing
    if column.kind == "ordinal" and plain_numbers:
        return None
    dtype = pd.CategoricalDtype(column.levels, ordered=column.kind == "ordinal")
    return None if series.dtype == dtype and column.levels.equals(series.cat.categories) else dtype
