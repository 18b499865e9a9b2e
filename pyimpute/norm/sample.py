"""A table as the standardised matrix that the normal model reads, and its cells put back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import FitError, InputError, col, listed
from pyimpute.data.columns import Column, borrow_frame, decide_columns, tidied_frame
from pyimpute.data.fills import filled, make_fill
from pyimpute.data.table import Table, encode
from pyimpute.norm.draws import SingularError
from pyimpute.norm.prior import RIDGE, NormalInverseWishart
from pyimpute.norm.scale import Scale
from pyimpute.norm.standardising import standardise

# Beyond this range, either way, variances do not fit in a double.
_WIDEST = 1e140


@dataclass(frozen=True, eq=False)
class Sample:
    """`table` holds standardised values; `counts` are the observed cells of each column."""

    frame: pd.DataFrame
    table: Table
    scale: Scale
    counts: Ints
    constant: Bools

    @property
    def y(self) -> Floats:
        return self.table.values

    @property
    def log_jacobian(self) -> float:
        """What standardising added to the log-likelihood."""
        return float(self.counts @ np.log(self.scale.spreads))

    def require_information(self, prior: NormalInverseWishart, *, borrows_variances: bool) -> None:
        """Refuse columns that neither the data nor the standardised prior give a variance."""
        names, p = self.scale.names, len(self.counts)
        if not self.counts.all():
            empty = listed(names[self.counts == 0])
            raise InputError(f"Column {empty} has no observed value. Drop it.")
        unaided = prior.arrays(p)[1].diagonal() == 0
        if (constant := self.constant & (unaided | borrows_variances)).any():
            raise InputError(
                f"Column {listed(names[constant])} holds only one value, so it has no variance to "
                "estimate. Drop it, or give a NormalInverseWishart prior with a scale."
            )
        if (sparse := unaided & (self.counts <= p)).any():
            raise FitError(
                f"Column {listed(names[sparse])} has no more observed values than the model has "
                f"columns ({p}), so the others would fit it exactly. Drop it, or use {RIDGE}."
            )

    @contextmanager
    def naming_columns(self) -> Iterator[None]:
        """Retell an engine's SingularError with the column's name."""
        try:
            yield
        except SingularError as error:
            raise SingularError(
                error.position,
                f"The covariance is singular: column {col(self.scale.names[error.position])} is "
                "determined by the others, or too few rows are observed for so many columns. Drop "
                f"a column, or use {RIDGE}.",
            ) from None

    def completed(self, cells: Floats) -> pd.DataFrame:
        """The frame with its gaps filled; a categorical column takes the nearest level."""
        table, fills = self.table, {}
        for position, column in enumerate(table.columns):
            if len(rows := table.gap_rows[position]):
                values = cells[None, table.gap_slices[position]] * self.scale.spreads[position]
                values += self.scale.centres[position]
                if column.categorical:
                    values = np.searchsorted((column.scores[1:] + column.scores[:-1]) / 2, values)
                fills[column.name] = make_fill(self.frame[column.name], column, rows, values)
        return filled(self.frame.copy(), fills, 0)


def read_sample(data: pd.DataFrame) -> Sample:
    """Numbers enter as they are and levels by their scores; dates and free text are left out."""
    frame = borrow_frame(data)
    frame = tidied_frame(frame, dtypes := frame.dtypes.tolist())
    kinds = zip(frame.columns.tolist(), dtypes, strict=True)
    numeric = [name for name, dtype in kinds if dtype.kind in "fiu"]
    table = encode(frame, decide_columns(frame, continuous=numeric), dtypes)
    if not table.columns:
        raise InputError("The data have no numeric or ordered column to model.")
    for position, column in enumerate(table.columns):
        if column.categorical:
            _score(column, table.values[:, position])
    counts, centres, spreads = standardise(table.values, ddof=0)
    for column, spread in zip(table.columns, spreads.tolist(), strict=True):
        if spread and not 1 / _WIDEST < spread < _WIDEST:
            raise InputError(
                f"Column {col(column.name)} has an SD of {spread:g}, so its variance cannot be "
                "held as a number. Rescale it."
            )
    constant = spreads == 0
    whole = len(table.columns) == frame.shape[1]
    names = frame.columns.view() if whole else frame.columns[frame.columns.isin(table.names)]
    return Sample(frame, table, Scale(names, centres, spreads + constant), counts, constant)


def _score(column: Column, codes: Floats) -> None:
    """Replace level codes by their scores."""
    levels = column.levels
    if column.kind == "nominal" and len(levels) > 2 and levels.dtype.kind not in "fiu":
        raise InputError(
            f"Column {col(column.name)} has levels with no order ({listed(levels, 5)}), so it has "
            "no mean. Make it an ordered categorical or dummies, or use pyimpute.impute."
        )
    observed = ~np.isnan(codes)
    codes[observed] = column.scores[codes[observed].astype(int)]
