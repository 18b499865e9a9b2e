"""Knowing completed data by their cells, since polars drops a frame's mark at any change.

A few hashed cells are remembered of the imputations that leave as polars or Arrow. They only ever
lead to a refusal, never to a design being applied.
"""

import json
from collections import deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Ints

WITNESSES = 64


@dataclass(frozen=True, eq=False)
class Cells:
    """Hashes of a column's `observed` cells in some `rows`, and (m, gaps) of some `drawn` ones."""

    rows: Ints
    observed: Ints
    gaps: Ints
    drawn: Ints

    def same_answers(self, series: pd.Series, start: int = 0) -> bool:
        return np.array_equal(hashed(series.iloc[start + self.rows]), self.observed)

    def same_draws(self, series: pd.Series) -> np.ndarray:
        """For each imputation, whether the column holds its draws."""
        return (hashed(series.iloc[self.gaps]) == self.drawn).all(axis=1)


@dataclass(frozen=True, eq=False)
class Trace:
    rows: int
    m: int
    cells: Mapping[Hashable, Cells]
    design: str
    design_parts: frozenset[str]
    design_columns: frozenset[Hashable]

    def shared(self, frame: pd.DataFrame) -> list[tuple[Cells, pd.Series]]:
        return [(self.cells[name], series) for name, series in frame.items() if name in self.cells]


RECENT: deque[Trace] = deque(maxlen=100)


def hashed(series: pd.Series) -> Ints:
    """Alike for any dtype that holds the same numbers or text."""
    if series.dtype.kind in "biuf":
        return pd.util.hash_array(series.to_numpy(dtype=float, na_value=np.nan)).view(np.int64)
    texts = [str(cell) for cell in series.astype(object).where(series.notna(), "")]
    return pd.util.hash_array(np.array(texts, dtype=object)).view(np.int64)


def order_hashes(series: pd.Series) -> list[object]:
    """A column's name and two hashes of its cells, of which sorting changes only the last."""
    cells = hashed(series)
    return [str(series.name), int(cells.sum()), int(cells @ np.arange(1, 2 * len(cells), 2))]


def stack_mark(frame: pd.DataFrame) -> str | None:
    """A mark that has `frame` refused, if its rows are one set of cases over and over."""
    for trace in tuple(RECENT):
        copies, odd = divmod(len(frame), trace.rows)
        if odd or not 1 < copies <= trace.m + 1:
            continue
        # An Arrow column has no name, so it may be any.
        nameless = list(frame) == [""]
        pairs = [(c, frame[""]) for c in trace.cells.values()] if nameless else trace.shared(frame)
        repeated = [
            cells.same_answers(series) and cells.same_answers(series, len(frame) - trace.rows)
            for cells, series in pairs
            if len(np.unique(cells.observed)) > 1
        ]
        if any(repeated) if nameless else 2 * sum(repeated) > len(repeated):
            return json.dumps({"rows": trace.rows, "m": copies})
    return None


def sources(frame: pd.DataFrame, m: int) -> list[Trace]:
    """The imputations that m unmarked frames, led by this one, seem to come from."""
    possible = [trace for trace in tuple(RECENT) if len(frame) <= trace.rows and m <= trace.m]
    counts = {trace: _columns_drawn(frame, trace) for trace in possible}
    if best := max((count or 0 for count in counts.values()), default=0):
        return [trace for trace in possible if counts[trace] == best]
    return [trace for trace in possible if counts[trace] is None and _has_design(frame, trace)]


def _columns_drawn(frame: pd.DataFrame, trace: Trace) -> int | None:
    """Of the imputed columns with their answers intact, if any, how many have their draws too.

    Under half count as none: a few levels may agree by chance.
    """
    shared = trace.shared(frame) if len(frame) == trace.rows else []
    draws = [c.same_draws(series) for c, series in shared if len(c.gaps) and c.same_answers(series)]
    if not draws:
        return None
    count = int(np.sum(draws, axis=0).max())
    return count if 2 * count >= len(draws) else 0


def _has_design(frame: pd.DataFrame, trace: Trace) -> bool:
    """Once the rows or the imputed columns were changed, only the design's columns can tell."""
    own = trace.shared(frame[[name for name in frame if name in trace.design_columns]])
    return bool(own) and all(np.isin(c.observed, hashed(series)).any() for c, series in own)
