"""Describing data before imputing it: each column's type, and the patterns of gaps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Ints
from pyimpute._support.display import Part, Printable
from pyimpute.cat.model import distinct_rows
from pyimpute.data.columns import Names, OrdinalNames, as_frame, decide_columns, describe_columns
from pyimpute.data.frames import Frame

_MOST_PRINTED = 30


def column_types(
    data: Frame,
    *,
    ordinal: OrdinalNames = None,
    nominal: Names = None,
    continuous: Names = None,
    ignore: Names = None,
) -> pd.DataFrame:
    """A row per column: the type that `impute` would give it, why, its levels and its gaps.

    Returns:
        A frame indexed by the columns' names.

    >>> data = pi.datasets.tyrbs()
    >>> pi.diagnostics.column_types(data).loc["Q39", "type"]
    'ordinal'
    """
    frame = as_frame(data)
    columns = decide_columns(
        frame, ordinal=ordinal, nominal=nominal, continuous=continuous, ignore=ignore
    )
    return describe_columns(frame, columns)


@dataclass(frozen=True, eq=False, repr=False)
class Patterns(Printable):
    """`observed` has a row per pattern, commonest first, and `counts` its number of rows.

    Columns run from the fewest gaps to the most, as in mice's `md.pattern`.
    """

    observed: pd.DataFrame
    counts: Ints

    @property
    def monotone(self) -> bool:
        """Whether a row that lacks one column lacks all the later ones."""
        return bool((np.diff(self.observed.to_numpy(dtype=np.int8), axis=1) <= 0).all())

    @property
    def missing(self) -> pd.Series:
        """Each column's number of gaps."""
        return pd.Series(self.counts @ ~self.observed.to_numpy(), index=self.observed.columns)

    @property
    def table(self) -> pd.DataFrame:
        """1 is observed and 0 missing, between each pattern's `rows` and its `missing` columns."""
        table = self.observed.astype(int)
        table.insert(0, "rows", self.counts, allow_duplicates=True)
        table.insert(table.shape[1], "missing", (~self.observed).sum(axis=1), allow_duplicates=True)
        return table

    def _parts(self) -> Iterator[Part]:
        complete = self.counts[self.observed.all(axis=1)].sum()
        shown = f" The commonest {_MOST_PRINTED}:" if len(self.counts) > _MOST_PRINTED else ""
        yield (
            f"{len(self.counts):,} patterns ({'' if self.monotone else 'not '}monotone); "
            f"{complete:,} of {self.counts.sum():,} rows are complete. 1 is observed.{shown}"
        )
        table = self.table.head(_MOST_PRINTED).rename(lambda position: position + 1)
        table.loc["missing"] = [self.counts.sum() - complete, *self.missing, self.missing.sum()]
        yield table


def patterns(data: Frame) -> Patterns:
    """The distinct patterns of gaps, as in Table 1 of Ahmed (2007).

    Returns:
        `Patterns`, with each pattern's `counts`, a `table`, and whether they are `monotone`.

    >>> data = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, 7], "y": [2, 1, 4, 3, 7, 5, None]})
    >>> pi.diagnostics.patterns(data).counts.tolist()
    [6, 1]
    """
    observed = as_frame(data).notna()
    observed = observed.iloc[:, np.argsort(-observed.sum().to_numpy(), kind="stable")]
    distinct, pattern_of_row = distinct_rows(observed.to_numpy())
    counts = np.bincount(pattern_of_row)
    order = np.lexsort((-distinct.sum(axis=1), -counts))
    return Patterns(pd.DataFrame(distinct[order], columns=observed.columns), counts[order])
