"""Least squares and its posterior (Rubin 1987, p. 167), which many of the methods build on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.conditionals import kernels
from pyimpute.conditionals.conditional import Moments

RIDGE = 1e-5
_FEWEST_LEFT = 0.01


class Line(NamedTuple):
    """`level` is the prediction at `centre`, and `sd` the residuals' standard deviation."""

    centre: Floats
    level: float
    slopes: Floats
    sd: float = 0.0

    def at(self, x: Floats) -> Floats:
        return kernels.predict(np.ascontiguousarray(x), self.centre, self.level, self.slopes)

    def draw_at(self, x: Floats, rng: np.random.Generator) -> Floats:
        return self.at(x) + self.sd * rng.standard_normal(len(x))


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """`factor` is the Cholesky factor of the centred cross-products."""

    line: Line
    factor: Floats
    rows: int
    df: int

    def draw(self, rng: np.random.Generator) -> Line:
        line = self.line
        sd = line.sd * (self.df / rng.chisquare(self.df)) ** 0.5
        noise = rng.normal(0, sd, len(line.slopes) + 1)
        slopes = line.slopes + kernels.spread(self.factor, noise[1:])
        return Line(line.centre, line.level + noise[0] / self.rows**0.5, slopes, sd)


def least_squares(
    x: Floats,
    y: Floats,
    ridge: float = RIDGE,
    always: bool = False,
    moments: Moments | None = None,
) -> LeastSquares:
    """The ridge, a share of the diagonal, is added if the predictors are collinear, or `always`."""
    rows, width = x.shape
    of_x = moments if moments and moments.x is x else None
    x, centre, products = (x, of_x.means, of_x.products) if of_x else _moments(x)
    known = of_x if of_x and of_x.y is y else None
    level = known.level if known else float(y.sum()) / rows
    slopes = known.cross.copy() if known else (y - level) @ x
    factor = kernels.solve_ridged(products, slopes, ridge, always)
    squares = known.squares - kernels.explained(products, known.cross, slopes) if known else 0.0
    # A close fit leaves too few digits in that difference.
    if not known or squares < _FEWEST_LEFT * known.squares:
        squares = kernels.residual_squares(y - level, x @ slopes)
    df = max(rows - width - 1, 1)
    return LeastSquares(Line(centre, level, slopes, (squares / df) ** 0.5), factor, rows, df)


def _moments(x: Floats) -> tuple[Floats, Floats, Floats]:
    """The predictors, centred if they had to be; their means; and their centred products."""
    ones = np.full(len(x), 1 / len(x))
    centre, products = ones @ x, x.T @ x
    # Subtracting the means afterwards saves a copy, and is accurate unless they dwarf the spread.
    if kernels.centre_products(products, centre, len(x)):
        return x, centre, products
    centre = x[0] + ones @ (x - x[0])
    x = x - centre
    return x, centre, x.T @ x


def resample(rows: int, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(rows, size=rows)


def first_canonical(y: Floats, x: Floats) -> Floats:
    """The weights on the columns of `y` whose sum the predictors explain best."""
    y, x = y - y.mean(axis=0), x - x.mean(axis=0)
    whiten_y, whiten_x = whitening(y.T @ y), whitening(x.T @ x)
    if not whiten_y.size:
        return np.zeros(y.shape[1])
    shared = whiten_y.T @ (y.T @ x) @ whiten_x
    weights = whiten_y @ np.linalg.eigh(shared @ shared.T)[1][:, -1]
    # The sign is arbitrary; fixing it keeps a seed's draws the same on every machine.
    return weights * np.sign(weights[np.abs(weights).argmax()])


def whitening(products: Floats) -> Floats:
    """W with W' products W = I, leaving out the directions that have no variance."""
    spreads = np.sqrt(products.diagonal())
    scale = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 0)
    values, vectors = np.linalg.eigh(products * scale * scale[:, None])
    kept = values > 1e-9
    # Rounding decides the signs, which would then change a seed's draws.
    vectors *= np.where(np.sqrt(np.arange(2, len(values) + 2)) @ vectors < 0, -1, 1)
    return scale[:, None] * vectors[:, kept] / np.sqrt(values[kept])
