"""Eliminating random effects from the cross-products of a mixed model (Bates et al. 2015).

Each class is called with every grouping's factor L, relative to the residual SD. It gives log |V|
and the Cholesky factor of [x y]' V^-1 [x y], for V over the residual variance.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpotrf

from pyimpute._support.arrays import Floats
from pyimpute._support.limits import require_storage
from pyimpute.analysis.models.random_effects import Grouping
from pyimpute.survey.shared import nested


def eliminator(both: Floats, groupings: Sequence[Grouping]) -> "Nested | Crossed":
    """`both` is [x y], and the groupings run from the most groups to the fewest."""
    chain = all(nested(inner.codes, outer.codes) for inner, outer in itertools.pairwise(groupings))
    return (Nested if chain else Crossed)(both, groupings)


class Nested:
    """Each grouping lies within the next, so all are eliminated group by group."""

    def __init__(self, both: Floats, groupings: Sequence[Grouping]) -> None:
        self._whole, self._blocks, self._adders = both.T @ both, [], []
        for at, each in enumerate(groupings):
            columns = np.hstack([*(outer.z for outer in groupings[at:]), both])
            products = (each.matrix.T @ columns).reshape(each.count, each.width, -1)
            self._blocks.append(products.transpose(1, 2, 0).copy())
            member = np.zeros(each.count, np.int64)
            member[each.codes] = np.arange(len(each.codes))
            self._adders.append([outer.codes[member] for outer in groupings[at + 1 :]])

    def __call__(self, factors: Sequence[Floats]) -> tuple[float, Floats]:
        blocks, left, total = list(self._blocks), self._whole, 0.0
        for at, factor in enumerate(factors):
            own, rest = np.split(blocks[at], [len(factor)], axis=1)
            log_determinant, shrinkage = _by_group(own, factor)
            shrunk, total = np.einsum("abg,bcg->acg", shrinkage, rest), total + log_determinant
            for above, parents in enumerate(self._adders[at], start=at + 1):
                width = len(factors[above])
                taken = np.einsum("abg,acg->bcg", rest[:, :width], shrunk)
                sums = [np.bincount(parents, each) for each in taken.reshape(-1, len(parents))]
                blocks[above] = blocks[above] - np.reshape(sums, blocks[above].shape)
                rest, shrunk = rest[:, width:], shrunk[:, width:]
            left = left - (rest @ shrunk.swapaxes(1, 2)).sum(axis=0)
        return total, np.linalg.cholesky(left)


class Crossed:
    """The first grouping is eliminated group by group, and the others with the fixed effects."""

    def __init__(self, both: Floats, groupings: Sequence[Grouping]) -> None:
        first, *self._others = groupings
        size = sum(each.size for each in self._others)
        require_storage(4 * size**2, "the random effects", "Use fewer groupings.")
        rest = sparse.hstack([*(each.matrix for each in self._others), both], format="csr")
        own = (first.matrix.T @ first.z).reshape(first.count, first.width, -1)
        self._own, self._rest = own.transpose(1, 2, 0).copy(), (rest.T @ rest).toarray()
        self._between = first.matrix.T.tocsr() @ rest
        self._back = self._between.T.tocsr()
        self._kept: tuple[Floats, float, Floats] | None = None

    def __call__(self, factors: Sequence[Floats]) -> tuple[float, Floats]:
        # A numerical gradient moves the other factors while the first stays.
        if self._kept is None or not np.array_equal(self._kept[0], factors[0]):
            log_determinant, shrinkage = _by_group(self._own, factors[0])
            steps = np.arange(shrinkage.shape[-1] + 1)
            diagonal = sparse.bsr_array((shrinkage.transpose(2, 0, 1), steps[:-1], steps)).tocsr()
            absorbed = (self._back @ (diagonal @ self._between)).toarray()
            self._kept = factors[0], log_determinant, np.subtract(self._rest, absorbed, absorbed)
        log_determinant, left, at = self._kept[1], self._kept[2].copy(), 0
        for factor, each in zip(factors[1:], self._others, strict=True):
            span = slice(at, at := at + each.size)
            if each.width == 1:
                left[span] *= factor.item()
                left[:, span] *= factor.item()
                continue
            for side in (left, left.T):
                block = side[span].reshape(each.count, each.width, -1)
                side[span] = (factor.T @ block).reshape(each.size, -1)
        left[range(at), range(at)] += 1
        root, failed = dpotrf(left.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError
        return log_determinant + 2 * np.log(root.diagonal()[:at]).sum(), root[at:, at:]


def _by_group(own: Floats, factor: Floats) -> tuple[float, Floats]:
    """For A = I + L'Z'ZL, from (width, width, groups) Z'Z: the sum of log |A|, and L A^-1 L'."""
    width, both = len(factor), np.kron(factor, factor)
    # With the groups on the last axis, one elimination serves them all.
    inner = (both.T @ own.reshape(width**2, -1)).reshape(own.shape) + np.eye(width)[:, :, None]
    log_determinant = 0.0
    for at in range(width):
        pivot = inner[at, at].copy()
        row = inner[at] / pivot
        inner -= inner[:, at, None] * row
        inner[at], inner[:, at], inner[at, at] = row, row, -1 / pivot
        log_determinant += np.log(pivot).sum()
    return log_determinant, -(both @ inner.reshape(width**2, -1)).reshape(own.shape)
