"""The arithmetic of the quick working models that choose terms."""

import math

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints, Singles
from pyimpute.chained.kernels.features import chi_squares
from pyimpute.chained.roots import inverse_root

RIDGE = 1.0
_FILLING_SWEEPS, _SWEEPS_A_SHARE, _NEWTON_STEPS, _SETTLED = 8, 12, 6, 0.2
_MOST_FORWARD = 8
_CONFIRMING_Z, _CONFIRMING_SHARE = 2.5, 0.2


class WorkingFit:
    """A weighted least-squares fit on an orthonormal `basis`, and tests of terms beside it.

    A term is a key of places among the (sides, rows) `sides`, which were `seen` or else filled.
    """

    def __init__(
        self, basis: Floats, roots: Floats, residuals: Floats, sides: Singles, seen: Bools
    ) -> None:
        self.basis, self.roots, self.residuals = basis, roots, residuals
        self._sides, self._seen, self._admitted = sides, seen, list[Floats]()
        self._observed = sides * seen
        self._squares = np.square(self._observed)
        self._weights = np.square(roots).astype(np.float32)

    def rough(self, some: Ints) -> Floats:
        """Chi-squares, not adjusted for the fit, of `some` sides' products with every side."""
        return self._rough(self._observed[some])

    def rough_with(self, key: tuple[int, ...]) -> Floats:
        return self._rough(self._observed[list(key)].prod(axis=0, keepdims=True))[0]

    def _rough(self, left: Singles) -> Floats:
        scores = (left * (self.residuals * self.roots).astype(np.float32)) @ self._observed.T
        variances = (left * left * self._weights) @ self._squares.T
        return scores**2 / (variances * (self.residuals @ self.residuals / len(self.roots)) + 1e-9)

    def terms(self, keys: list[tuple[int, ...]]) -> Floats:
        """What the fit leaves of each product, and 0 where a factor was not observed."""
        if not keys:
            return np.empty((0, len(self.roots)))
        factors = np.array(keys).T
        terms = self._sides[factors].prod(axis=0) * self.roots
        terms -= (terms @ self.basis.T) @ self.basis
        terms *= self._seen[factors].all(axis=0)
        for unit in self._admitted:
            terms -= np.outer(terms @ unit, unit)
        return terms

    def chi_squares(self, terms: Floats) -> Floats:
        """Robust ones (MacKinnon and White 1985)."""
        return chi_squares(terms, self.residuals, len(self.roots) - len(self.basis))

    def survives_filling(self, key: tuple[int, ...], term: Floats, chi_square: float) -> bool:
        """Whether a product also shows among all the rows, filled as if there were none.

        Gaps that depend on the response bend its regression among the observed rows alone.
        """
        whole = self._sides[list(key)].prod(axis=0) * self.roots
        whole -= (self.basis @ whole) @ self.basis
        scores = whole * self.residuals * np.sign(term @ self.residuals)
        z = scores.sum() / np.sqrt(scores @ scores + 1e-9)
        return bool(z > min(_CONFIRMING_Z, _CONFIRMING_SHARE * chi_square**0.5))

    def admit(self, terms: Floats, chosen: int) -> Floats:
        unit = terms[chosen] / np.linalg.norm(terms[chosen])
        self.residuals = self.residuals - (self.residuals @ unit) * unit
        terms -= np.outer(terms @ unit, unit)
        self._admitted.append(unit)
        return unit


def filled(x: Singles, sources: Ints, gaps: Bools, rng: np.random.Generator) -> Singles:
    """Stochastic EM for a normal model of the features."""
    ends = sources.searchsorted(np.arange(len(gaps) + 1))
    blocks = [(slice(*ends[j : j + 2]), rows) for j, rows in enumerate(map(np.flatnonzero, gaps))]
    blocks = [(block, rows) for block, rows in blocks if len(rows)]
    by_row = np.ascontiguousarray(x.T)
    # The more gaps, the longer the fills remember their start.
    share = max((len(rows) for _, rows in blocks), default=0) / len(by_row)
    for _ in range(min(math.ceil(_SWEEPS_A_SHARE * share**0.5), _FILLING_SWEEPS)):
        gram = (by_row.T @ by_row).astype(float)
        # With few rows for each feature, the fills would wander off along chance correlations.
        ridge = RIDGE + (1e-4 + (len(gram) / len(by_row)) ** 2) * gram.diagonal()
        precision = np.linalg.inv(gram + np.diag(ridge)) * len(by_row)
        for block, rows in blocks:
            root = inverse_root(precision[block, block])
            some = by_row[rows]
            noise = rng.standard_normal((len(rows), len(root)))
            by_row[rows, block] = (
                some[:, block] + (noise - some @ precision[:, block] @ root) @ root.T
            )
    return np.ascontiguousarray(by_row.T)


def forward_squares(gram: Floats, cross: Floats, rows: int) -> Floats:
    """Each feature's chi-square as it enters by forward selection, or beside all that did.

    The response is standardised, and the first feature is the constant.
    """
    units, squares, left = np.empty((0, len(cross))), np.zeros(len(cross)), float(rows)
    sizes, best = gram.diagonal().copy(), 0
    for _ in range(_MOST_FORWARD):
        unit = (gram[best] - units[:, best] @ units) / sizes[best] ** 0.5
        step = cross[best] / sizes[best] ** 0.5
        units, cross, left = np.vstack([units, unit]), cross - step * unit, left - step**2
        sizes = np.maximum(sizes - unit**2, RIDGE)
        gains = cross**2 / sizes * (rows / max(left, 1e-6))
        if gains[best := int(gains.argmax())] < 2 * np.log(len(cross)):
            break
        squares[best] = gains[best]
    return np.maximum(squares, gains)


def logistic_residuals(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The weights' roots and Pearson's residuals, after a few Newton steps."""
    slopes = np.zeros(len(x))
    slopes[0] = np.log(y.mean() / (1 - y.mean()))
    prior = np.append(0, np.full(len(x) - 1, RIDGE))
    for _ in range(_NEWTON_STEPS):
        chances = 1 / (1 + np.exp(-(slopes @ x).clip(-8, 8)))
        roots = np.sqrt(chances * (1 - chances))
        score, weighted = x @ (y - chances) - prior * slopes, x * roots
        move = np.linalg.solve(weighted @ weighted.T + np.diag(prior), score)
        if move @ score < _SETTLED:
            break
        slopes += move / max(np.std(move @ x) / 1.5, 1)
    return roots, (y - chances) / roots
