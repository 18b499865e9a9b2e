"""Index arrays that tell the kernels where a table's groups and margins lie."""

import math

import numpy as np

from pyimpute._support.arrays import Bools
from pyimpute._support.errors import option
from pyimpute._support.limits import require_storage
from pyimpute.cat.kernels.groups import Reach, list_offsets
from pyimpute.cat.kernels.loglinear import Layout, Scratch
from pyimpute.cat.model import CellModel, Counts, distinct_rows

# Rows of the table's matrix form must be about this long for vector instructions to pay.
_SHORTEST_ROW = 32


def make_reach(counts: Counts) -> Reach:
    shape, gaps = np.array(counts.complete.shape), np.ascontiguousarray(counts.codes < 0)
    fresh = np.ones(len(gaps), dtype=bool)
    fresh[1:] = np.asfortranarray(gaps[1:] != gaps[:-1]).any(axis=1)
    sizes = np.where(gaps[fresh], shape, 1).prod(axis=1)[fresh.cumsum() - 1]
    total = int(sizes[fresh].sum())
    require_storage(
        total // 2,
        "the cells that incomplete rows could be in",
        f"Use {option('method', 'chained')}.",
    )
    offsets = np.empty(total, dtype=np.uint32)
    list_offsets(gaps[fresh], shape, offsets)
    base = np.ravel_multi_index(tuple(counts.codes.T), counts.complete.shape, mode="clip")
    first = np.cumsum(sizes * fresh) - sizes
    return Reach(counts.counts, base.astype(np.uint32), first, sizes, offsets)


def informative(reach: Reach, counts: Counts) -> Reach:
    """Without rows that show only their pattern: they say nothing of the rest, and slow a chain."""
    return reach.select((counts.codes[:, 1:] >= 0).any(axis=1))


def prune(reach: Reach, kept: Bools) -> Reach:
    """The same groups in a flat table of the `kept` cells alone."""
    counts, base, first, sizes, offsets = reach
    starts = sizes.cumsum() - sizes
    cells = base.repeat(sizes) + offsets[np.arange(sizes.sum()) + (first - starts).repeat(sizes)]
    left = np.add.reduceat(kept[cells], starts, dtype=np.int64)
    places = (kept.cumsum() - 1)[cells[kept[cells]]].astype(np.uint32)
    return Reach(counts, np.zeros_like(base), left.cumsum() - left, left, places)


def make_layout(model: CellModel) -> Layout:
    shape, given = model.prior.shape, model.patterns.shape[1]
    if model.margins is None:
        none = np.empty((0, 0), dtype=np.uint32)
        return Layout(none, none, np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64))
    split, shortest = len(shape) - 1, max(_SHORTEST_ROW, model.prior.size ** (1 / 3))
    while split > 1 and math.prod(shape[split:]) < shortest:
        split -= 1
    row_codes = np.indices(shape[:split]).reshape(split, -1)
    column_codes = np.indices(shape[split:]).reshape(len(shape) - split, -1)
    rows = np.zeros((len(model.margins), row_codes.shape[1]), dtype=np.uint32)
    columns = np.zeros((len(model.margins), column_codes.shape[1]), dtype=np.uint32)
    for k, margin in enumerate(model.margins):
        merged = [column for column in margin if column < given]
        if len(merged) == given:
            rows[k] = row_codes[0]
        elif merged:
            rows[k] = distinct_rows(model.patterns[:, merged])[1][row_codes[0]]
        for axis in (column - given + 1 for column in margin if column >= given):
            if axis < split:
                rows[k] = rows[k] * shape[axis] + row_codes[axis]
            else:
                columns[k] = columns[k] * shape[axis] + column_codes[axis - split]
    heights, widths = (part.max(axis=1).astype(np.int64) + 1 for part in (rows, columns))
    return Layout(rows, columns, heights, widths)


def make_scratch(layout: Layout) -> Scratch:
    size = layout.heights.max(initial=0) * layout.columns.shape[1]
    return Scratch(np.empty(size), np.empty(size), np.empty(size))
