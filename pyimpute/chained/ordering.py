"""Rows in the order of their patterns of gaps.

A visit then reads and writes its rows in a few runs, and a fit skips the others in a few more.
Left scattered, one row in sixteen costs as much memory traffic as all of them.
"""

import numpy as np

from pyimpute._support.arrays import Ints
from pyimpute.data.table import Table

# A smaller table stays in the cache, whatever its order.
_FEWEST_CELLS = 50_000
_MOST_BITS = 31


def by_pattern(table: Table) -> Ints | None:
    """The complete rows first, and then by the commonest gaps and blanks. None if not worth it."""
    if table.values.size < _FEWEST_CELLS:
        return None
    rows, masks = len(table.values), [*np.isnan(table.values.T)]
    gaps = masks if table.wanted is None else [*table.wanted.T]
    masks = masks + [g for g, blank in zip(gaps, masks, strict=True) if (g != blank).any()]
    masks.sort(key=lambda mask: abs(2 * np.count_nonzero(mask) - rows))
    keys = np.any(gaps, axis=0).astype(np.uint32)
    for mask in masks[:_MOST_BITS]:
        keys = keys << 1 | mask
    return keys.argsort(kind="stable")


def reordered(table: Table, order: Ints) -> Table:
    wanted = None if table.wanted is None else table.wanted.T.take(order, axis=1).T
    return Table(table.columns, table.values.T.take(order, axis=1).T, wanted)


def first_places(table: Table, order: Ints) -> Ints:
    """Where a `reordered` table's gaps are among its own, in the order that they first had."""
    pairs = zip(table.gap_rows, table.gap_slices, strict=True)
    return np.concatenate([gaps.start + order[rows].argsort() for rows, gaps in pairs])
