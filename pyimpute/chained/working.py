"""The arithmetic of the quick working models that choose terms."""

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints, Singles
from pyimpute.chained.kernels.features import chi_squares

RIDGE = 1.0
_FILLING_SWEEPS = 8
_CONFIRMING_Z, _CONFIRMING_SHARE = 2.5, 0.2


class WorkingFit:
    """A weighted least-squares fit on an orthonormal `basis`, and tests of terms beside it."""

    def __init__(
        self,
        basis: Floats,
        roots: Floats,
        residuals: Floats,
        sides: Singles,
        seen: Bools,
        rows: Ints,
    ) -> None:
        self.basis, self.roots, self.residuals, self.rows = basis, roots, residuals, rows
        self._sides, self._seen = sides, seen
        self._admitted: list[Floats] = []

    def rough(self, sides: Ints, times: tuple[int, ...] = ()) -> Floats:
        """Chi-squares, not adjusted for the fit, of each pair of sides or of each with a term."""
        left = self._observed(sides)
        right = self._observed(list(times)).prod(axis=0) if times else left
        scores = (left * (self.residuals * self.roots).astype(np.float32)) @ right.T
        variances = (left**2 * (self.roots**2).astype(np.float32)) @ (right**2).T
        return scores**2 / (variances * self.residuals.var() + 1e-9)

    def _observed(self, sides: Ints | list[int]) -> Singles:
        return (self._sides[sides] * self._seen[sides]).take(self.rows, axis=1)

    def terms(self, keys: list[tuple[int, ...]]) -> Floats:
        """What the fit leaves of each product, and 0 where a factor was not observed."""
        terms = np.empty((len(keys), len(self.rows)))
        for term, key in zip(terms, keys, strict=True):
            term[:] = self._sides[list(key)].prod(axis=0)[self.rows] * self.roots
        terms -= (terms @ self.basis.T) @ self.basis
        for term, key in zip(terms, keys, strict=True):
            term *= self._seen[list(key)].all(axis=0)[self.rows]
        for unit in self._admitted:
            terms -= np.outer(terms @ unit, unit)
        return terms

    def chi_squares(self, terms: Floats) -> Floats:
        """Robust ones (MacKinnon and White 1985)."""
        return chi_squares(terms, self.residuals, len(self.rows) - len(self.basis))

    def survives_filling(self, key: tuple[int, ...], term: Floats, chi_square: float) -> bool:
        """Whether a product also shows among all the rows, filled as if there were none.

        Gaps that depend on the response bend its regression among the observed rows alone.
        """
        whole = self._sides[list(key)].prod(axis=0)[self.rows] * self.roots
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
    blocks = [(sources == j, rows) for j, rows in enumerate(map(np.flatnonzero, gaps)) if len(rows)]
    by_row = np.ascontiguousarray(x.T)
    for _ in range(_FILLING_SWEEPS if blocks else 0):
        gram = (by_row.T @ by_row).astype(float)
        # With few rows for each feature, the fills would wander off along chance correlations.
        ridge = RIDGE + (1e-4 + (len(gram) / len(by_row)) ** 2) * gram.diagonal()
        precision = np.linalg.inv(gram + np.diag(ridge)) * len(by_row)
        for block, rows in blocks:
            variance = np.linalg.inv(precision[np.ix_(block, block)])
            noise = rng.standard_normal((len(rows), len(variance))) @ np.linalg.cholesky(variance).T
            by_row[np.ix_(rows, block)] += noise - by_row[rows] @ (precision[:, block] @ variance)
    return np.ascontiguousarray(by_row.T)


def logistic_residuals(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The weights' roots and Pearson's residuals, after a few Newton steps."""
    slopes = np.zeros(len(x))
    slopes[0] = np.log(y.mean() / (1 - y.mean()))
    prior = np.append(0, np.full(len(x) - 1, RIDGE))
    for step in range(6):
        chances = 1 / (1 + np.exp(-(slopes @ x).clip(-8, 8)))
        weights = chances * (1 - chances)
        if step < 5:
            information = (x * weights) @ x.T + np.diag(prior)
            move = np.linalg.solve(information, x @ (y - chances) - prior * slopes)
            slopes += move / max(np.std(move @ x) / 1.5, 1)
    return np.sqrt(weights), (y - chances) / np.sqrt(weights)
