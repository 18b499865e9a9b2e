"""Parameters and priors between the data's own scale and the standardised one that engines use."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import InputError, listed
from pyimpute.data.frames import as_matrix
from pyimpute.norm.draws import Parameters
from pyimpute.norm.prior import NormalInverseWishart, Ridge
from pyimpute.norm.results import Estimate, ParameterDraws

Prior = NormalInverseWishart | Ridge
Given = Estimate | ParameterDraws | tuple[ArrayLike, ArrayLike]

_ROUNDING = 1e-10
_LEAST_EIGENVALUE = 1e-13


@dataclass(frozen=True, eq=False)
class Scale:
    """A column's standardised value is (value - centre) / spread."""

    names: pd.Index
    centres: Floats
    spreads: Floats

    def restore(self, mean: Floats, cov: Floats) -> Parameters:
        """One pair, or a stack of them, on the data's scale."""
        return self.centres + self.spreads * mean, cov * (self.spreads[:, None] * self.spreads)

    def parameters(self, given: Given, option: str) -> Parameters:
        """A result (of a chain, its last draw) or a (mean, cov) pair, checked and standardised."""
        if isinstance(given, Estimate):
            given = given.mean, given.cov
        elif isinstance(given, ParameterDraws):
            names = given.columns
            given = pd.Series(given.mean[-1], names), pd.DataFrame(given.cov[-1], names, names)
        if not (isinstance(given, tuple | list) and len(given) == 2):
            raise InputError(f"{option} must be a result of em or da, or a pair (mean, cov).")
        mean, cov = (self._numbers(part, option) for part in given)
        p = len(self.names)
        if mean.shape != (p,) or cov.shape != (p, p):
            raise InputError(
                f"In {option}, the mean has shape {mean.shape} and the covariance {cov.shape}, "
                f"but the model has {p} columns: {listed(self.names)}."
            )
        require_covariance(cov, f"The covariance in {option}", definite=True)
        return self._standardise(mean, cov)

    def prior(self, prior: Prior) -> NormalInverseWishart:
        """A prior, checked and standardised."""
        if isinstance(prior, Ridge):
            return prior.standardised()
        if not isinstance(prior, NormalInverseWishart):
            raise InputError(f"prior must be a norm.Ridge or NormalInverseWishart, not {prior!r}.")
        parts = (self._numbers(part, "the prior") for part in (prior.mean, prior.scale))
        mean, scale = NormalInverseWishart(prior.tau, prior.df, *parts).arrays(len(self.names))
        if scale.any():
            require_covariance(scale, "The prior's scale", definite=False)
        return NormalInverseWishart(prior.tau, prior.df, *self._standardise(mean, scale))

    def _standardise(self, mean: Floats, cov: Floats) -> Parameters:
        return (mean - self.centres) / self.spreads, cov / np.outer(self.spreads, self.spreads)

    def _numbers(self, part: ArrayLike, option: str) -> Floats:
        """Labelled values are matched to the columns by name."""
        if isinstance(part := as_matrix(part), pd.Series | pd.DataFrame):
            for axis in part.axes:
                if unmatched := list(axis.symmetric_difference(self.names, sort=False)):
                    raise InputError(
                        f"The columns of {option} and of the data differ in {listed(unmatched)}."
                    )
            part = part.loc[self.names] if part.ndim == 1 else part.loc[self.names, self.names]
        try:
            numbers = np.asarray(part, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"The values in {option} must be numbers ({error}).") from error
        if not np.isfinite(numbers).all():
            raise InputError(f"The values in {option} must be finite.")
        return numbers


def require_covariance(matrix: Floats, what: str, *, definite: bool) -> None:
    """Judged as a correlation matrix, so that the columns' units do not matter."""
    sds = np.sqrt(np.abs(matrix.diagonal()))
    sds[sds == 0] = 1
    correlation = matrix / np.outer(sds, sds)
    least = _LEAST_EIGENVALUE if definite else -_ROUNDING
    if np.abs(correlation - correlation.T).max() > _ROUNDING or (
        np.linalg.eigvalsh(correlation)[0] < least
    ):
        raise InputError(
            f"{what} must be symmetric and positive {'' if definite else 'semi'}definite."
        )
