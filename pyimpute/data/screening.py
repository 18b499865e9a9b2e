"""Setting aside what no model can learn from: empty columns, constant columns, unchosen levels."""

import math
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import InputError, cols, listed, option
from pyimpute._support.spelling import lookalikes
from pyimpute.data.columns import Column
from pyimpute.data.table import Table, encode


@dataclass(frozen=True, eq=False)
class Screened:
    """The columns to model, the columns that hold one value, and what was done."""

    varying: Table
    constant: Table
    notes: list[str]


def screen(
    frame: pd.DataFrame, columns: Iterable[Column], latent: Collection[Hashable] = ()
) -> Screened:
    """Columns in `latent` are known through priors on their cells, and so may be empty."""
    return screen_table(encode(frame, columns), (), latent)


def screen_table(
    table: Table, keep_levels: Collection[Hashable], latent: Collection[Hashable]
) -> Screened:
    """As `screen`. The table is used up, since its level codes are changed in place.

    Columns in `keep_levels` were cut from a continuum, so an unseen level is still possible.
    """
    notes: list[str] = []
    lowest, highest = table.extremes
    unseen = [name for name, low in zip(table.names, lowest, strict=True) if math.isnan(low)]
    if empty := [name for name in unseen if name not in latent]:
        raise InputError(
            f"Column {cols(empty)} has no observed value, so nothing can be learned about it. Drop "
            f"it, or list it in {option('ignore')}."
        )

    screened, varying, constant = [], [], []
    for position, (column, values) in enumerate(zip(table.columns, table.values.T, strict=True)):
        if column.categorical and column.name not in keep_levels:
            chosen = _chosen(values, len(column.levels))
            if len(chosen) < len(column.levels):
                unchosen = listed(column.levels.delete(chosen))
                notes.append(f"{column.name}: nobody chose {unchosen}, which is never imputed.")
            # Nominal levels go in order of appearance, so that their labels change no draw.
            order = np.sort(chosen) if column.kind == "ordinal" else chosen
            if not np.array_equal(order, np.arange(len(column.levels))):
                values[:] = np.where(np.isnan(values), np.nan, pd.Index(order).get_indexer(values))
                column = replace(column, levels=column.levels[order])
            if alike := lookalikes(column.levels):
                notes.append(
                    f"{column.name}: {listed(alike, 6)} look alike, but are modelled as different "
                    "answers. If they are one, recode them."
                )
        screened.append(column)
        if lowest[position] != highest[position] or (column.categorical and len(column.levels) > 1):
            varying.append(position)
        else:
            constant.append(position)
            notes.append(f"{column.name}: holds one value; not modelled.")
    table = Table(tuple(screened), table.values)
    return Screened(table.select(varying), table.select(constant), notes)


def _chosen(codes: Floats, levels: int) -> Ints:
    """The codes that occur, in order of appearance. The first rows often show them all."""
    for some in (codes[:1000], codes):
        seen = pd.unique(some)
        if len(seen := seen[~np.isnan(seen)]) == levels:
            break
    return seen.astype(int)
