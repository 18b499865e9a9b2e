"""Estimates and posterior draws of the general location model."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.display import Part, Printable
from pyimpute.cat.options import Levels

_MOST_CELLS_SHOWN = 64


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Printable):
    """The parameters where EM stopped.

    Attributes:
        probabilities: An axis for each categorical column, in the order of `levels`.
        loglik: The observed-data log-likelihood, on the data's scale.
        rate: The factor by which EM's last steps shrank: the worst fraction of missing information.
    """

    probabilities: Floats
    _mean: Floats
    _cov: Floats
    _names: list[Hashable]
    levels: Levels
    loglik: float
    iterations: int
    converged: bool
    rate: float

    @cached_property
    def mean(self) -> pd.DataFrame:
        """A row for each cell, as in `probabilities.ravel()`, and a column for each measurement."""
        return pd.DataFrame(self._mean, cell_index(self.levels), self._names)

    @cached_property
    def cov(self) -> pd.DataFrame:
        """The measurements' covariance within cells."""
        return pd.DataFrame(self._cov, self._names, self._names)

    @property
    def corr(self) -> pd.DataFrame:
        """The correlations within cells."""
        sds = np.sqrt(np.diag(self.cov))
        return self.cov / np.outer(sds, sds)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each cell: its probability, then its means."""
        return _by_cell(self.probabilities, self.mean)

    def _parts(self) -> Iterator[Part]:
        outcome = "converged" if self.converged else "NOT converged"
        headline = f"Log-likelihood {self.loglik:.4f}; {outcome} in {self.iterations:,} iterations"
        yield from _shown(headline, self.table, self.cov)


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Printable):
    """A chain. `chain[-1]` is its last (probabilities, mean, cov), as `impute` and `start` take.

    Attributes:
        probabilities: The draws, then an axis for each categorical column.
        mean: (draws, cells, measurements).
        cov: (draws, measurements, measurements).
        names: The measurements.
    """

    probabilities: Floats
    mean: Floats
    cov: Floats
    levels: Levels
    names: list[Hashable]
    seed: int

    def __len__(self) -> int:
        return len(self.cov)

    def __getitem__(self, draw: int) -> tuple[Floats, Floats, Floats]:
        return self.probabilities[draw], self.mean[draw], self.cov[draw]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each cell: the posterior means of its probability and of its means."""
        mean = pd.DataFrame(self.mean.mean(axis=0), cell_index(self.levels), self.names)
        return _by_cell(self.probabilities.mean(axis=0), mean)

    def _parts(self) -> Iterator[Part]:
        cov = pd.DataFrame(self.cov.mean(axis=0), self.names, self.names)
        yield from _shown(f"Means of {len(self):,} draws; seed {self.seed}", self.table, cov)


def cell_index(levels: Levels) -> pd.Index:
    index = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
    return index if len(levels) > 1 else index.get_level_values(0)


def _by_cell(probabilities: Floats, mean: pd.DataFrame) -> pd.DataFrame:
    shares = pd.Series(probabilities.ravel(), mean.index, name="probability")
    return pd.concat([shares, mean], axis=1)


def _shown(headline: str, table: pd.DataFrame, cov: pd.DataFrame) -> Iterator[Part]:
    yield f"General location model on {len(table):,} cells\n{headline}"
    yield table.head(_MOST_CELLS_SHOWN)
    if len(table) > _MOST_CELLS_SHOWN:
        yield "The other cells are in .table."
    yield "Covariance within cells:"
    yield cov
