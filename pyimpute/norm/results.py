"""Estimates and draws of a mean and covariance, on the data's own scale."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.display import Part, Printable
from pyimpute.norm.draws import Parameters
from pyimpute.sampling.job import Traces
from pyimpute.sampling.mixing import FEWEST_TO_JUDGE, effective_size


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Printable):
    """The maximum-likelihood `mean` and `cov`, or their posterior mode.

    Attributes:
        loglik: The observed-data log-likelihood there, with its constant.
        iterations: EM steps taken.
    """

    _parameters: Parameters
    _names: pd.Index
    loglik: float
    converged: bool
    iterations: int
    _measure_rate: Callable[[], float]

    @cached_property
    def mean(self) -> pd.Series:
        return pd.Series(self._parameters[0], self._names, copy=False)

    @cached_property
    def cov(self) -> pd.DataFrame:
        return pd.DataFrame(self._parameters[1], self._names, self._names, copy=False)

    @property
    def sd(self) -> pd.Series:
        return pd.Series(np.sqrt(np.diag(self.cov)), self.mean.index)

    @property
    def corr(self) -> pd.DataFrame:
        return self.cov / np.outer(self.sd, self.sd)

    @cached_property
    def rate(self) -> float:
        """Plain EM's rate of convergence: the worst fraction of missing information."""
        return self._measure_rate()

    def _parts(self) -> Iterator[Part]:
        outcome = "converged" if self.converged else "NOT converged"
        yield (
            f"Multivariate normal by EM: {outcome} after {self.iterations} iterations, "
            f"log-likelihood {self.loglik:.4f}"
        )
        yield pd.DataFrame({"mean": self.mean, "sd": self.sd})
        yield "Correlations"
        yield self.corr


@dataclass(frozen=True, eq=False, repr=False)
class ParameterDraws(Printable):
    """`mean` is (draws, columns) and `cov` (draws, columns, columns); `draws[i]` is one pair."""

    mean: Floats
    cov: Floats
    columns: pd.Index
    seed: int

    def __len__(self) -> int:
        return len(self.mean)

    def __getitem__(self, draw: int) -> Parameters:
        return self.mean[draw], self.cov[draw]

    @property
    def traces(self) -> Traces:
        """Each column's mean and SD along the chain, for `pyimpute.diagnostics`."""
        names = [f"{statistic} {name}" for statistic in ("mean", "sd") for name in self.columns]
        return Traces(names, np.hstack([self.mean, self._sds])[None])

    @property
    def _sds(self) -> Floats:
        return np.sqrt(self.cov.diagonal(axis1=1, axis2=2))

    def _parts(self) -> Iterator[Part]:
        yield f"{len(self):,} draws of a normal mean and covariance, seed {self.seed}"
        summary = {"mean": self.mean.mean(axis=0), "sd": self._sds.mean(axis=0)}
        if len(self) >= FEWEST_TO_JUDGE:
            summary["sd of mean"] = self.mean.std(axis=0, ddof=1)
            summary["effective draws"] = effective_size(self.mean[None])
        yield pd.DataFrame(summary, self.columns)
