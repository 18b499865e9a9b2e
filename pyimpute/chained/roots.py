"""Whitening by a small matrix of cross-products."""

from scipy.linalg.lapack import dpotrf, dtrtri

from pyimpute._support.arrays import Floats


def inverse_root(products: Floats) -> Floats:
    """The upper triangular T for which T T' is the inverse of `products`."""
    return dtrtri(dpotrf(products)[0], overwrite_c=True)[0]
