"""What one written file is to hold."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.errors import option
from pyimpute._support.limits import require_storage
from pyimpute.data.columns import Column
from pyimpute.data.table import as_categorical
from pyimpute.data.unasked import Coded, coded_cells
from pyimpute.files.described import describe_file
from pyimpute.files.source import Source
from pyimpute.imputation.description import to_text
from pyimpute.imputation.result import Imputations


@dataclass(frozen=True, eq=False)
class Output:
    """`numbers` are the imputations to stack, from 1; 0 is the incomplete data.

    `keys` name the columns that number the imputations and the rows. A file that holds a single
    imputation has none. With `subset`, a column of `imps` flags the rows of a subpopulation.
    """

    imps: Imputations
    numbers: Sequence[int]
    keys: Sequence[str]
    source: Source | None
    subset: bool = False

    @cached_property
    def missing(self) -> dict[Hashable, Coded]:
        """The codes that the incomplete data's blank cells had in their file."""
        return coded_cells(self.imps.data)

    def description(self, **of_the_format: Any) -> str:
        described = describe_file(self.imps, self.numbers, self.keys)
        if self.missing:
            described["missing"] = {str(name): own.plain() for name, own in self.missing.items()}
        return to_text(described | {"subset": self.subset, "layout": {}} | of_the_format)

    def frame(self) -> pd.DataFrame:
        """The file's rows."""
        imps = self.imps
        remedy = f"Write CSV, or set {option('separate')}."
        require_storage(imps.data.size * len(self.numbers), "the long format", remedy)
        blocks = [imps.whole(number - 1) if number else imps.data for number in self.numbers]
        stacked = pd.concat(blocks, ignore_index=True)
        stacked.attrs = {}
        typed = [_as_typed(stacked[column.name], column) for column in imps.columns]
        frame = pd.concat(typed, axis=1, keys=list(map(str, stacked.columns)))
        if self.keys:
            rows = np.arange(len(imps.data)) + 1
            frame = frame.copy()
            frame.insert(0, self.keys[0], np.repeat(self.numbers, len(rows)))
            frame.insert(1, self.keys[1], np.tile(rows, len(self.numbers)))
        return frame


def _as_typed(series: pd.Series, column: Column) -> pd.Series:
    """Files keep an order for text levels, and numbers keep their own; nothing else has one."""
    if isinstance(series.dtype, pd.ArrowDtype) and series.dtype.kind == "O":
        # pandas cannot read back Arrow's dictionaries.
        series = series.astype(object).where(series.notna(), None)
    if column.kind == "ordinal" and series.dtype.kind == "O":
        series = as_categorical(series, column)
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = series.cat.categories
        rising = levels.dtype.kind in "iuf" and levels.is_monotonic_increasing
        return series if rising else series.cat.rename_categories(str)
    boxed = column.kind == "continuous" and series.dtype == object
    return series.astype(float) if boxed else series
