"""A sample as the kernels take it: its incomplete rows in runs, and the totals of what it shows."""

import math

import numpy as np
from numpy.typing import NDArray

from pyimpute._support.arrays import Bools, Ints
from pyimpute.cat.indexing import make_reach
from pyimpute.cat.model import Counts
from pyimpute.mix.kernels.rows import Rows, Totals
from pyimpute.mix.model import Sample, zeroed


def summarise(sample: Sample, levels: tuple[int, ...]) -> tuple[Rows, Totals, int]:
    """The incomplete rows, the observed totals and the number of rows."""
    if levels not in sample.summaries:
        rows, _ = arrange(sample.rows(sample.incomplete), levels)
        sample.summaries[levels] = rows, _observed_totals(sample, levels), len(sample.y)
    return sample.summaries[levels]


def _observed_totals(sample: Sample, levels: tuple[int, ...]) -> Totals:
    y, size = zeroed(sample.y.T), math.prod(levels)
    cells = np.zeros(len(sample.y), dtype=np.int64)
    for codes, count in zip(sample.codes.T, levels, strict=True):
        cells = cells * count + codes * (count > 1)
    # Rows whose cell is unknown go to a spare one.
    cells = np.where(_unknown(sample, levels).any(axis=0), size, cells)
    sums = np.column_stack([np.bincount(cells, column, size + 1)[:size] for column in y])
    counts = np.bincount(cells, minlength=size + 1)[:size]
    return Totals(counts.astype(float), sums.astype(float), np.ascontiguousarray(y @ y.T / 2))


def arrange(sample: Sample, levels: tuple[int, ...]) -> tuple[Rows, Ints]:
    """The rows in runs, and where each was."""
    unknown, gaps = _unknown(sample, levels), np.isnan(sample.y.T)
    by_cells = np.lexsort(_packed(unknown))
    codes = sample.codes.T.take(by_cells, axis=1).T
    reach = make_reach(Counts(np.broadcast_to(0.0, levels), codes, by_cells, by_cells))
    keys = _packed(np.vstack([unknown.any(axis=0), gaps])).take(by_cells, axis=1)
    by_gaps = np.lexsort(keys)
    order, keys = by_cells[by_gaps], keys.take(by_gaps, axis=1)
    fresh = np.ones(len(order), dtype=bool)
    fresh[1:] = (keys[:, 1:] != keys[:, :-1]).any(axis=0)
    starts = fresh.nonzero()[0]
    lacked = gaps.T[order[starts]]
    return Rows(
        np.ascontiguousarray(zeroed(sample.y.T).take(order, axis=1).T),
        np.append(starts, len(order)),
        lacked.sum(axis=1),
        np.argsort(~lacked, axis=1, kind="stable").astype(np.uint32, order="C"),
        reach.base[by_gaps],
        reach.first[by_gaps],
        reach.sizes[by_gaps],
        reach.offsets,
        int(reach.sizes.max(initial=1)),
    ), order


def _unknown(sample: Sample, levels: tuple[int, ...]) -> Bools:
    """(columns, rows): the gaps that leave a row's cell in doubt."""
    return (sample.codes.T < 0) & (np.array(levels) > 1)[:, None]


def _packed(flags: Bools) -> NDArray[np.uint16]:
    """From (flags, rows) to a row of keys for each 16, which NumPy sorts by counting."""
    keys = np.zeros((-(len(flags) // -16), flags.shape[1]), dtype=np.uint16)
    for place, flag in enumerate(flags):
        keys[place // 16] |= flag * np.uint16(1 << place % 16)
    return keys
