"""Columns that no row has both of, so that the data say nothing of how they are related."""

from collections.abc import Hashable

import numpy as np

from pyimpute._support.errors import InputError, listed, option
from pyimpute.data.table import Table

Pair = tuple[Hashable, Hashable]

_MOST_SHOWN = 3


def pairs_never_together(table: Table) -> list[Pair]:
    """A column with no value at all is left out: it is known through priors on its cells."""
    names, rows = table.names, len(table.values)
    gaps = [np.count_nonzero(np.isnan(column)) for column in table.values.T]
    # Two columns can miss each other only if their gaps could cover every row.
    fewest = rows - max(gaps)
    sparse = [position for position, count in enumerate(gaps) if fewest <= count < rows]
    if len(sparse) < 2:
        return []
    seen = (~np.isnan(table.values[:, sparse])).astype(np.float32)
    apart = np.argwhere(np.triu(seen.T @ seen == 0, 1))
    return [(names[sparse[first]], names[sparse[second]]) for first, second in apart]


def require_overlap(pairs: list[Pair], assume: str, *, assumed: bool) -> list[str]:
    """Refuse such pairs, unless the caller chose an assumption, as by `assume`; then note them."""
    if pairs and not assumed:
        raise InputError(
            f"{unknown(pairs)}, and this model's intervals would not show that. List one of each "
            f"pair in {option('ignore')}, or state an assumption with {assume}."
        )
    return overlap_notes(pairs)


def overlap_notes(pairs: list[Pair]) -> list[str]:
    if not pairs:
        return []
    return [f"{unknown(pairs)}. Do not rely on an analysis that holds both of a pair."]


def unknown(pairs: list[Pair]) -> str:
    shown = "; ".join(f"{listed([a])} and {listed([b])}" for a, b in pairs[:_MOST_SHOWN])
    rest = f" (and {len(pairs) - _MOST_SHOWN:,} more pairs)" if len(pairs) > _MOST_SHOWN else ""
    return (
        f"Columns {shown}{rest} are never observed together, so the data cannot say how they are "
        "related"
    )
