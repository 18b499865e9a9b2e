"""A linear mixed model under sampling weights, from pairs of rows that share a group.

For a random intercept these are the score equations of a weighted pairwise likelihood (Rao, Verret
and Hidiroglou 2013). That needs each pair's probability, which public files lack. So each row
keeps its own weight, and meets its partners through their weighted mean, from which a group's own
weight cancels. With r for the residuals and C for the model's covariance, the equations are

    sum_i w_i r_i (x_i - sum_groupings rho mean_j x_j) = 0    for the fixed effects,
    sum_i w_i mean_j dC_ij (r_i r_j - C_ij) = 0               for each variance or covariance,
    sum_i w_i sum_j Q_ij (r_i r_j - C_ij) = 0                 for the residual variance,

where rho is a grouping's mean correlation, and Q sweeps out the effects of the finest grouping.
Every term has r_i as a factor, under row i's true weight, so informative sampling of its partners
leaves the mean at zero. The sums over pairs come from groups' totals, and cost only the rows.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import FitError
from pyimpute.analysis.models.random_effects import Grouping

_TOLERANCE, _MOST_STEPS = 1e-11, 200


class _Solution(NamedTuple):
    """`variances` has each grouping's free cells and then the residual's, all unconstrained."""

    fixed: Floats
    variances: Floats
    correlations: Floats


class _Equations(NamedTuple):
    """Sums over a row's group: sum_j K_ij v_j, for K_ij = left_i . right_j, and K_ii = `own`.

    `left` is (equations, cases, width), `right` (cases, width) and `own` (equations, cases).
    """

    codes: Ints
    left: Floats
    right: Floats
    own: Floats

    def sums(self, values: Floats, within: Ints | None = None) -> Floats:
        """(equations, cases, k) from (cases, k) values. Rows in other parts of `within` are 0."""
        codes = self.codes if within is None else within
        found = self.own[:, :, None] * values
        for left, right in zip(self.left.transpose(2, 0, 1), self.right.T, strict=True):
            weighted = values.T * right
            totals = np.array([np.bincount(codes, each).take(codes) for each in weighted])
            found += left[:, :, None] * (totals - weighted).T
        return found


def _between(each: Grouping, weights: Floats) -> tuple[_Equations, _Equations]:
    """The equations of the free cells; and the plain mean of the partners, or a lone row itself."""
    codes, ones = each.codes, np.ones((1, len(weights), 1))
    alone = np.bincount(codes)[codes] == 1
    others = np.bincount(codes, weights)[codes] - weights
    scale = np.divide(1, others, out=np.zeros(len(codes)), where=~alone)[:, None]
    slopes = each.z @ each.units * scale
    return (
        _Equations(codes, slopes, each.z * weights[:, None], np.zeros(slopes.shape[:2])),
        _Equations(codes, ones * scale, weights[:, None], 1.0 * alone[None]),
    )


def _within(each: Grouping) -> _Equations:
    """Each group's residual projection, scaled to a trace of its rows."""
    squares = (each.matrix.T @ each.z).reshape(each.count, each.width, each.width)
    inverse = np.linalg.pinv(squares, 1e-10, hermitian=True)
    sizes, ranks = np.bincount(each.codes), np.einsum("gab,gab->g", squares, inverse).round()
    scale = (sizes * (sizes > ranks) / np.maximum(sizes - ranks, 1))[each.codes]
    solved = np.einsum("iab,ib->ia", inverse[each.codes], each.z)
    own = scale * (1 - (solved * each.z).sum(axis=1))
    return _Equations(each.codes, -(solved * scale[:, None])[None], each.z, own[None])


class Pairwise:
    """`params` has the fixed effects, each grouping's free cells, and the residual variance."""

    def __init__(
        self, x: Floats, y: Floats, weights: Floats, groupings: Sequence[Grouping]
    ) -> None:
        # Residuals keep the quadratic forms small, and move the estimates by a known amount.
        simple = np.linalg.solve(x.T @ x, y @ x)
        self._both = np.column_stack([x, y - x @ simple])
        self._weights, self._groupings = weights, groupings
        cells, means = zip(*(_between(each, weights) for each in groupings), strict=True)
        equations = [*cells, _within(max(groupings, key=lambda each: each.size))]
        self._expected = np.concatenate([self._expectation(each) for each in equations])
        self._swept = np.concatenate([each.sums(self._both) for each in equations])
        self._nearby = np.concatenate([each.sums(x) for each in means])
        # Under each grouping's covariance: a row's own variance, and that shared with its partners.
        self._moments = [
            np.einsum("ia,kab,sib->ski", each.z, each.units, [each.z, mean.sums(each.z)[0]])
            for each, mean in zip(groupings, means, strict=True)
        ]
        try:
            self._found = self._solve(weights, np.zeros(len(groupings)))
        except np.linalg.LinAlgError:
            raise FitError("The random effects cannot be told apart. Drop one.") from None
        self.random, variances = self._possible(self._constrained())
        fixed, residual = simple + self._found.fixed, self._found.variances[-1:]
        self.params = np.concatenate([fixed, *variances, residual])

    def influence(self) -> Floats:
        """(cases, params). In the mean, the fixed effects do not move with the variances."""
        fixed, variances, correlations = self._found
        x, to_residuals = self._both[:, :-1], np.append(-fixed, 1)
        residuals = self._both @ to_residuals
        instruments = (x - np.tensordot(correlations, self._nearby, 1)).T * self._weights
        errors = residuals * (self._swept @ to_residuals) - variances @ self._expected
        of_fixed = np.linalg.inv(instruments @ x) @ (instruments * residuals)
        forms = self._both.T * self._weights @ self._swept
        by_fixed = -((forms + forms.swapaxes(1, 2)) @ to_residuals)[:, :-1]
        errors = errors * self._weights + by_fixed @ of_fixed
        of_variances = np.linalg.inv(self._expected @ self._weights) @ errors
        return np.vstack([of_fixed, of_variances]).T

    def refit(self, weights: Floats) -> Floats:
        """Partners keep their shares. As in the influence, no variance is stopped at zero."""
        estimates = np.full((len(weights), len(self.params)), np.nan)
        for at, replicate in enumerate(weights):
            with suppress(FitError, np.linalg.LinAlgError):
                estimates[at] = np.concatenate(self._solve(replicate, self._found.correlations)[:2])
        return estimates - np.concatenate(self._found[:2]) + self.params

    def _expectation(self, equations: _Equations) -> Floats:
        """(equations, variances, cases): sum_j K_ij dC_ij."""
        parts = []
        for each in self._groupings:
            common = pd.factorize(equations.codes * each.count + each.codes)[0]
            sums = equations.sums(each.z, common)
            parts.append(np.einsum("kia,lia->kli", sums, each.z @ each.units))
        return np.concatenate([*parts, equations.own[:, None]], axis=1)

    def _solve(self, weights: Floats, correlations: Floats) -> _Solution:
        weighted, expected = self._both.T * weights, self._expected @ weights
        own, nearby = (weighted @ self._both)[:-1], (weighted @ self._nearby).swapaxes(1, 2)
        if not max(np.linalg.cond(own[:, :-1]), np.linalg.cond(expected)) < 1e13:
            raise np.linalg.LinAlgError
        forms = weighted @ self._swept
        moments = [each @ weights / weights.sum() for each in self._moments]
        for _ in range(_MOST_STEPS):
            normal = own - np.tensordot(correlations, nearby, 1)
            fixed = np.linalg.solve(normal[:, :-1], normal[:, -1])
            point = np.append(-fixed, 1)
            variances = np.linalg.solve(expected, forms @ point @ point)
            before, correlations = correlations, self._correlations(variances, moments)
            if np.abs(correlations - before).max() < _TOLERANCE:
                return _Solution(fixed, variances, correlations)
        raise FitError("The mixed model did not converge. Simplify its random effects.")

    def _constrained(self) -> Floats:
        """Where one grouping's variance is stopped at zero, the others are solved again."""
        found = self._found.variances
        cells = self._possible(found)[1]
        moves = np.append(np.concatenate(cells) - found[:-1], 0)
        owners = np.repeat(range(len(cells) + 1), [*map(len, cells), 1])
        free = ~np.isin(owners, owners[np.abs(moves) > 1e-12 * np.abs(found).max()])
        free[-1] = False
        expected = (self._expected @ self._weights)[free]
        moves[free] = -np.linalg.solve(expected[:, free], expected[:, ~free] @ moves[~free])
        return found + moves

    def _possible(self, variances: Floats) -> tuple[list[Floats], list[Floats]]:
        """Each grouping's covariance with no negative variance, and its free cells."""
        random, at = [], 0
        for each in self._groupings:
            cells = variances[at : (at := at + len(each.units))]
            spreads, axes = np.linalg.eigh(np.tensordot(cells, each.units, 1))
            random.append((axes * spreads.clip(0)) @ axes.T)
        return random, [g[each.free] for g, each in zip(random, self._groupings, strict=True)]

    def _correlations(self, variances: Floats, moments: list[Floats]) -> Floats:
        """Each grouping's mean covariance of partners, over the mean variance."""
        pairs = zip(moments, self._possible(variances)[1], strict=True)
        own, shared = np.transpose([moment @ cells for moment, cells in pairs]).clip(0)
        # A sum of 1 would leave the intercept no equation.
        return shared / max(own.sum() + variances[-1], shared.sum() / 0.999, 1e-300)
