"""The result of `impute`: a sequence of completed frames that stores only the imputed cells."""

import operator
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np
import pandas as pd

from pyimpute.columns import Column, column_names, describe_columns
from pyimpute.display import Part, Printable
from pyimpute.errors import InputError, listed
from pyimpute.imputation.fills import Fill
from pyimpute.imputation.job import Traces
from pyimpute.limits import require_storage


@dataclass(frozen=True, eq=False, repr=False)
class Imputations(Printable, Sequence[pd.DataFrame]):
    """`imps[i]` builds completed frame i, `len(imps)` is m, and `imps.long()` stacks them.

    Attributes:
        data: The incomplete data.
        columns: How each column was typed; `types` shows the same as a table.
        settings: The engine and every option, as resolved.
        design: The `weights`, `strata` and `cluster` that were given.
        notes: Everything that was done to the data or the model on the way.
        diagnostics: The method's own findings, by name.
        traces: Monitored quantities along the chains, for methods that have chains.
    """

    data: pd.DataFrame
    fills: Mapping[Hashable, Fill]
    m: int
    columns: Sequence[Column]
    method: str
    seed: int | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    design: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    diagnostics: Mapping[Hashable, Any] = field(default_factory=dict)
    traces: Traces | None = None

    def __len__(self) -> int:
        return self.m

    @overload
    def __getitem__(self, index: int) -> pd.DataFrame: ...
    @overload
    def __getitem__(self, index: slice) -> list[pd.DataFrame]: ...
    def __getitem__(self, index: int | slice) -> pd.DataFrame | list[pd.DataFrame]:
        if isinstance(index, slice):
            return [self[each] for each in range(self.m)[index]]
        if not -self.m <= operator.index(index) < self.m:
            raise IndexError(f"There are {self.m} imputations, numbered from 0; not {index}.")
        frame = self.data.copy(deep=False)
        for name, fill in self.fills.items():
            completed = self.data[name].array.copy()
            completed[fill.rows] = fill.values(index)
            frame[name] = pd.Series(completed, frame.index, completed.dtype, copy=False)
        return frame

    def imputed(self, column: Hashable) -> pd.DataFrame:
        """A column's imputed values: a row per gap, a column per imputation from 1."""
        fill = self.fills[column_names("imputed", [column], self.fills)[0]]
        values = {each + 1: fill.values(each) for each in range(self.m)}
        return pd.DataFrame(values, index=self.data.index[fill.rows])

    def long(self, *, include: bool = False) -> pd.DataFrame:
        """mice's long format: `.imp` from 1, then `.id` from 1, then the columns.

        `include=True` puts the incomplete data first, as `.imp` 0, which `mice::as.mids` needs.
        """
        if taken := [name for name in (".imp", ".id") if name in self.data.columns]:
            raise InputError(f"Long format adds {listed(taken)}, which the data have. Rename that.")
        rows, numbers = len(self.data), np.arange(0 if include else 1, self.m + 1)
        require_storage(
            self.data.size * len(numbers), "the long format", "Take one frame at a time."
        )
        source = np.tile(np.arange(rows), len(numbers))
        stacked = {".imp": pd.Series(numbers.repeat(rows)), ".id": pd.Series(source + 1)}
        for name, series in self.data.items():
            values = series.array.take(source)
            if (fill := self.fills.get(name)) is not None:
                starts = rows * (np.arange(self.m) + include)
                values[(starts[:, None] + fill.rows).ravel()] = fill.values(slice(None))
            stacked[name] = pd.Series(values, dtype=series.dtype, copy=False)
        return pd.DataFrame(stacked, copy=False)

    @property
    def types(self) -> pd.DataFrame:
        """A row per column: its type, why, its levels, and how many cells were imputed."""
        imputed = [len(self.fills[name].rows) if name in self.fills else 0 for name in self.data]
        return describe_columns(self.data, self.columns).assign(imputed=imputed)

    def _parts(self) -> Iterator[Part]:
        rows, columns = self.data.shape
        seed = "" if self.seed is None else f", seed {self.seed}"
        yield f"{self.m} imputations of {rows:,} rows by {columns} columns: {self.method}{seed}"
        yield self.types
        shown = {name: str(value) for name, value in self.settings.items() if value is not None}
        if shown:
            yield "Settings: " + ", ".join(
                f"{name}={value if len(value) <= 80 else '...'}" for name, value in shown.items()
            )
        for finding in self.diagnostics.values():
            if isinstance(finding, Printable):
                yield from finding._parts()
        if self.notes:
            yield "\n".join(f"- {note}" for note in self.notes)
