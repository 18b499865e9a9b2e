"""Priors for the mean and covariance of a multivariate normal (Schafer 1997, chapter 5)."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import InputError, option, require_positive

RIDGE = option("ridge", spelled="prior=norm.Ridge(df)")


@dataclass(frozen=True, eq=False)
class NormalInverseWishart:
    """cov ~ inverse Wishart(df, scale), and mean | cov ~ N(mean, cov / tau).

    The defaults are the usual noninformative prior, det(cov)^(-(p+1)/2). The fields are in the
    order of R's list (tau, m, mu0, lambdainv), but on the scale of the data that they go with.

    Attributes:
        tau: How many rows the prior mean is worth; 0 is flat.
        df: How many rows the prior covariance is worth.
        mean: One number, or one for each column.
        scale: Prior cross-products, about df times a guess at the covariance: a matrix, its
            diagonal, or one number for the whole diagonal.
    """

    tau: float = 0.0
    df: float = -1.0
    mean: ArrayLike = 0.0
    scale: ArrayLike = 0.0

    def __post_init__(self) -> None:
        if not (isinstance(self.tau, Real) and 0 <= self.tau < np.inf):
            raise InputError(f"The prior's tau must be a number of at least 0, not {self.tau!r}.")
        if not (isinstance(self.df, Real) and np.isfinite(self.df)):
            raise InputError(f"The prior's df must be a finite number, not {self.df!r}.")

    def arrays(self, columns: int) -> tuple[Floats, Floats]:
        """The mean as a vector and the scale as a matrix."""
        mean, scale = np.asarray(self.mean, dtype=float), np.asarray(self.scale, dtype=float)
        if mean.shape not in ((), (columns,)) or scale.shape != (columns,) * min(scale.ndim, 2):
            raise InputError(
                f"The prior's mean has shape {mean.shape} and its scale {scale.shape}, but the "
                f"data have {columns} columns."
            )
        if scale.ndim < 2:
            diagonal, scale = scale, np.zeros((columns, columns))
            scale.flat[:: columns + 1] = diagonal
        return mean + np.zeros(columns), scale

    def cross_products(self, columns: int) -> Floats:
        """What the prior adds to the cross-products of [1, data]."""
        mean, scale = self.arrays(columns)
        row = np.concatenate([[1.0], mean])
        products = self.tau * row[:, None] * row
        products[1:, 1:] += scale
        return products


@dataclass(frozen=True)
class Ridge:
    """Shrinks correlations towards 0, as if by `df` more rows with the observed variances."""

    df: float

    def __post_init__(self) -> None:
        require_positive("ridge", self.df)

    def standardised(self) -> NormalInverseWishart:
        """The same prior for columns of variance 1, which is the form that engines take."""
        return NormalInverseWishart(df=self.df, scale=self.df)


NONINFORMATIVE = NormalInverseWishart()


def flat(columns: int) -> NormalInverseWishart:
    """The constant density, whose posterior mode is the maximum-likelihood estimate."""
    return NormalInverseWishart(df=-(columns + 2.0))
