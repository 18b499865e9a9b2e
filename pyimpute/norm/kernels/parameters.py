"""Moving between forms of the normal model's parameters.

`theta` is the mean above the covariance, (p + 1, p). Row j of `regressions`, (p, p + 1), turns
[1, row] into column j's standardised residual given the earlier columns. `precision` is
regressions' regressions, so that [1, row] precision [1, row]' is the row's squared distance.
"""

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.cholesky import factorise, solve_transposed
from pyimpute._support.compiling import kernel


@kernel
def invert(theta: Floats, regressions: Floats, precision: Floats) -> int:
    """Fill the other forms, which start as zeros. Return -1, or a column with no variance left."""
    size = theta.shape[1]
    factor = theta[1:].copy()
    failed = factorise(factor, size)
    if failed < 0:
        for j in range(size):
            slopes = regressions[j, 1:]
            slopes[j] = 1.0
            solve_transposed(factor, slopes, j + 1)
            for k in range(j + 1):
                regressions[j, 0] -= slopes[k] * theta[0, k]
        square(regressions, precision)
    return failed


@kernel
def deviance(regressions: Floats, precision: Floats, products: Floats, rows: float) -> float:
    """Minus twice the log density, less its constant, of `rows` with these cross-products."""
    total = 0.0
    for a in range(len(products)):
        for b in range(len(products)):
            total += precision[a, b] * products[a, b]
    for j in range(len(regressions)):
        total -= 2 * rows * np.log(regressions[j, j + 1])
    return total


@kernel
def square(regressions: Floats, precision: Floats) -> None:
    """Fill the leading p + 1 rows and columns of `precision`."""
    size = regressions.shape[0]
    for a in range(size + 1):
        for b in range(a + 1):
            precision[a, b] = 0.0
        for j in range(max(a - 1, 0), size):
            weight = regressions[j, a]
            for b in range(a + 1):
                precision[a, b] += weight * regressions[j, b]
        for b in range(a):
            precision[b, a] = precision[a, b]


@kernel
def moments(regressions: Floats, theta: Floats) -> None:
    """Fill `theta`, one column at a time from its regression on the earlier ones."""
    for j in range(regressions.shape[0]):
        slopes, sd = regressions[j, 1:], 1 / regressions[j, j + 1]
        # Row 0 is the mean, and the last row is column j itself, whose entries are then ready.
        for a in range(j + 2):
            total = 0.0
            for k in range(j):
                total += slopes[k] * theta[a, k]
            if a == 0:
                theta[0, j] = -sd * (total + regressions[j, 0])
            elif a <= j:
                theta[a, j] = theta[j + 1, a - 1] = -sd * total
            else:
                theta[a, j] = sd * (sd - total)


@kernel
def moments_of_each(draws: Floats, thetas: Floats) -> None:
    for each in range(len(draws)):
        moments(draws[each], thetas[each])


@kernel
def regress_each(factor: Floats, draws: Floats, first: int, last: int) -> None:
    """Turn these rows of each draw from Bartlett's noise into regressions."""
    for each in range(len(draws)):
        for j in range(first, last):
            solve_transposed(factor, draws[each, j], j + 2)


@kernel
def maximise(known: Floats, filled: Floats, extra_df: float, theta: Floats) -> None:
    """The M-step, from cross-products known + filled + filled'; `extra_df` joins the divisor."""
    size = theta.shape[1]
    for j in range(size):
        theta[0, j] = (known[j + 1, 0] + filled[j + 1, 0]) / known[0, 0]
        for k in range(j + 1):
            total = known[j + 1, k + 1] + filled[j + 1, k + 1] + filled[k + 1, j + 1]
            total -= known[0, 0] * theta[0, j] * theta[0, k]
            theta[j + 1, k] = theta[k + 1, j] = total / (known[0, 0] + extra_df)
