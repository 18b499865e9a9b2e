"""Which columns the earlier ones explain."""

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.compiling import kernel


def unexplained(products: Floats, least: float) -> Floats:
    """The share of each column's variance that earlier ones leave, or 0 if `least` or less.

    This is a Cholesky factorisation that passes over each column with no pivot left.
    """
    _factorise(np.array(products, float, order="C"), least, shares := np.zeros(len(products)))
    return shares


@kernel
def _factorise(matrix: Floats, least: float, shares: Floats) -> None:
    for i in range(len(matrix)):
        row = matrix[i]
        for j in range(i + 1):
            earlier, rest = matrix[j], row[j]
            for k in range(j):
                rest -= row[k] * earlier[k]
            if j < i:
                row[j] = rest / earlier[j] if shares[j] else 0.0
            elif rest > least * abs(row[i]):
                shares[i] = rest / row[i]
                row[i] = np.sqrt(rest)
