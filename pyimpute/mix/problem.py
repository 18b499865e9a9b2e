"""From a typed table and options to the arrays that an engine takes, and back."""

import contextlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import FitError, InputError, col, option
from pyimpute._support.limits import require_storage
from pyimpute.cat.model import CellModel, level_codes, tabulate
from pyimpute.cat.options import Levels, NamedMargins, Zeros, read_margins
from pyimpute.cat.problem import CatProblem, pose
from pyimpute.data.codes import whole_codes
from pyimpute.data.table import Table
from pyimpute.mix.model import (
    MixModel,
    Sample,
    Theta,
    design_of,
    independent_columns,
    require_cells,
)
from pyimpute.norm.draws import SingularError
from pyimpute.norm.standardising import standardise

Means: TypeAlias = NamedMargins | ArrayLike
# An `Estimate`, a `Posterior`'s item, or (probabilities, mean, cov).
Parameters: TypeAlias = Any

_COPIES_OF_THE_MEANS = 6


@dataclass(frozen=True, eq=False)
class MixedData:
    """The categorical columns' `levels`; the measurements' `names`, `centre` and `scale`.

    `seen` counts each measurement's values.
    """

    levels: Levels
    names: list[Hashable]
    seen: Ints
    centre: Floats
    scale: Floats
    sample: Sample

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.levels.values()))

    def cells(self, margins: NamedMargins, prior: ArrayLike, zeros: Zeros) -> CatProblem:
        """The categorical part alone, with its options checked."""
        counts = tabulate(level_codes(self.sample.codes), (1, *self.shape))
        return pose(self.levels, counts, margins, prior, zeros)

    def model(self, cells: CellModel, means: Means, ridge: float = 0.0) -> MixModel:
        if isinstance(means, np.ndarray | pd.DataFrame):
            return MixModel(cells, _read_design(means, cells), ridge)
        terms = read_margins(means, list(self.levels), "means")  # type: ignore[arg-type]
        return MixModel(cells, None if terms is None else design_of(terms, cells), ridge)

    def standardised(self, given: Parameters) -> Theta:
        """A caller's parameters, checked."""
        if hasattr(given, "probabilities"):
            self._require_same_columns(given)
            given = given.probabilities, given.mean, given.cov
        width = len(self.names)
        shapes = [self.shape, (np.prod(self.shape).item(), width), (width, width)]
        parts = [np.asarray(x, dtype=float) for x in given] if isinstance(given, Sequence) else []
        if [part.shape for part in parts] != shapes or not all(np.isfinite(x).all() for x in parts):
            raise InputError(
                "The parameters must be a result of mix.em, an item of mix.da's, or finite "
                f"(probabilities, mean, cov) of shapes {', '.join(map(str, shapes))}."
            )
        probabilities, mean, cov = parts
        cov = cov / np.outer(self.scale, self.scale)
        if probabilities.min() < 0 or abs(probabilities.sum() - 1) > 1e-6:
            raise InputError("The cell probabilities must sum to 1, and not be negative.")
        if not np.allclose(cov, cov.T) or np.linalg.eigvalsh(cov)[0] <= 0:
            raise InputError("The covariance must be symmetric and positive definite.")
        return Theta(probabilities.ravel(), (mean - self.centre) / self.scale, cov)

    def restored(self, theta: Theta) -> Theta:
        """On the data's scale, with an axis of probabilities for each column."""
        table = theta.probabilities.reshape(*theta.probabilities.shape[:-1], *self.shape)
        mean = self.centre + self.scale * theta.mean
        return Theta(table, mean, theta.cov * np.outer(self.scale, self.scale))

    def raw_loglik(self, standardised: float) -> float:
        return float(standardised - self.seen @ (np.log(self.scale) + np.log(2 * np.pi) / 2))

    @contextlib.contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except SingularError as error:
            raise FitError(
                f"Column {col(self.names[error.position])} is determined by the others, or has too "
                f"few observed values for its cells. Drop it, or restrict {option('means')}."
            ) from error

    def _require_same_columns(self, given: Any) -> None:
        theirs, ours = (
            [(name, list(labels)) for name, labels in each.levels.items()] for each in (given, self)
        )
        if theirs != ours or list(given.cov.columns) != self.names:
            raise InputError(
                "The parameters are for other columns or levels than these data have. Give the "
                "same columns in the same order, with their levels declared as categories."
            )


def split(table: Table, measured: Sequence[tuple[Hashable, Floats]] | None = None) -> MixedData:
    """The table's categories, with its own measurements or with those that are given."""
    pairs = list(zip(table.columns, table.values.T, strict=True))
    levels = {column.name: column.levels for column, _ in pairs if column.categorical}
    require_cells(shape := [len(each) for each in levels.values()])
    if measured is None:
        measured = [(column.name, values) for column, values in pairs if not column.categorical]
    size = _COPIES_OF_THE_MEANS * int(np.prod(shape)) * len(measured)
    require_storage(size, "the cells' means", "Take fewer columns or levels.")
    codes = np.array([whole_codes(x) for column, x in pairs if column.categorical])
    y = np.array([values for _, values in measured])
    seen, centre, scale = standardise(y.T, ddof=0)
    names = [name for name, _ in measured]
    return MixedData(levels, names, seen, centre, scale + (scale == 0), Sample(codes.T, y.T))


def _read_design(given: np.ndarray | pd.DataFrame, cells: CellModel) -> sparse.csr_array:
    matrix, free = np.asarray(given), cells.free.reshape(-1, 1)
    numeric = matrix.dtype.kind in "biuf" and np.isfinite(matrix).all() and matrix.any()
    if matrix.ndim != 2 or len(matrix) != len(free) or not numeric:
        raise InputError(
            f"A matrix in {option('means')} needs finite numbers, and a row for each of the "
            f"{len(free):,} cells, with the last categorical column varying fastest."
        )
    design = independent_columns(sparse.csr_array(matrix * free.astype(float)))
    with_constant = sparse.csr_array(sparse.hstack([design, free.astype(float)]))
    if independent_columns(with_constant).shape != design.shape:
        raise InputError(
            f"The matrix in {option('means')} must allow every cell the same mean, or the model "
            "would depend on each measurement's origin. Add a column of ones."
        )
    return design
