"""A table's columns on one scale, so that errors in any of them can be added up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.data.codes import dummies
from pyimpute.data.columns import Column
from pyimpute.data.table import Table

_MOST_FACTORS = 12


class Scale:
    """Centres a column's numbers, or its levels' indicators, and gives them total variance 1."""

    def __init__(self, column: Column, values: Floats, *, by_level: bool) -> None:
        self.levels = len(column.levels) if by_level else 0
        observed = self._expand(values[~np.isnan(values)])
        self.centre, self.spread = observed.mean(axis=0), np.sqrt(observed.var(axis=0).sum())

    def __call__(self, values: Floats) -> Floats:
        """Adds a last axis of features."""
        return (self._expand(values) - self.centre) / self.spread

    def _expand(self, values: Floats) -> Floats:
        return dummies(values, np.arange(self.levels)) if self.levels else values[..., None]


@dataclass(frozen=True, eq=False)
class Features:
    """`values` is (rows, features), 0 at gaps; `column` says where each feature came from.

    A continuous or ordinal column is one feature, and a nominal one has a feature per level.
    """

    table: Table
    scales: list[Scale]
    values: Floats
    column: Ints
    observed: Bools

    @cached_property
    def bends(self) -> list["Bends"]:
        """Each feature's strongest interaction, and then its strongest curve, among the others."""
        x, seen = self.values, self.observed[:, self.column]
        gram = x.T @ x
        precision = np.linalg.inv(gram + np.diag(1 + 0.01 * gram.diagonal()))
        curved = np.array([len(c.levels) != 2 and c.has_order for c in self.table.columns])
        found: list[list[Any]] = [[], []]
        for own, residuals in enumerate((x @ precision * seen).T):
            others = np.flatnonzero(self.column != self.column[own])
            others = others[np.argsort(-np.abs(precision[own, others]))[:_MOST_FACTORS]]
            sides, source = x[:, others], self.column[others]
            variances = ((sides**2).T * residuals**2) @ sides**2
            sizes = ((sides.T * residuals) @ sides) ** 2 / (variances + 1e-12)
            for kind, allowed in zip(
                found, (source[:, None] != source, np.diag(curved[source])), strict=True
            ):
                if allowed.any():
                    best = np.unravel_index(np.where(allowed, sizes, -1).argmax(), sizes.shape)
                    kind.append([own, *others[list(best)]])
        return [Bends.of(self, np.array(kind, np.int64).reshape(-1, 3).T) for kind in found]


@dataclass(frozen=True, eq=False)
class Bends:
    """(3, terms) `features`: a response and two factors. `slopes` take out what lines explain.

    They are (2, terms, 3): of the response and of the product, on a constant and the factors.
    """

    features: Ints
    slopes: Floats
    sizes: Floats

    @classmethod
    def of(cls, every: Features, features: Ints) -> "Bends":
        seen = every.observed[:, every.column[features]].all(axis=1)
        lines, targets = _lines_and_targets(every.values, features)
        gram = np.einsum("irt,jrt->tij", lines * seen, lines) + 1e-6 * np.eye(3)
        slopes = np.linalg.solve(gram, np.einsum("irt,krt->kti", lines * seen, targets)[..., None])
        left = cls(features, slopes[..., 0], np.ones(1))._left(every.values) * seen
        sizes = np.sqrt((left**2).sum(axis=1) / seen.sum(axis=0).clip(1)).prod(axis=0)
        return cls(features, slopes[..., 0], sizes.clip(0.05))

    def at(self, values: Floats) -> Floats:
        """(rows, terms), whose mean is each response's partial correlation with its product."""
        return self._left(values).prod(axis=0) / self.sizes

    def _left(self, values: Floats) -> Floats:
        lines, targets = _lines_and_targets(values, self.features)
        return targets - np.einsum("irt,kti->krt", lines, self.slopes)


def _lines_and_targets(values: Floats, features: Ints) -> tuple[Floats, Floats]:
    y, a, b = (values[:, each] for each in features)
    return np.array([np.ones_like(a), a, b]), np.array([y, a * b])


def features_of(table: Table) -> Features:
    scales, blocks = [], []
    for column, values in zip(table.columns, table.values.T, strict=True):
        scales.append(Scale(column, values, by_level=column.kind == "nominal"))
        blocks.append(np.where(np.isnan(values)[:, None], 0, scales[-1](values)))
    owner = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    return Features(table, scales, np.hstack(blocks), owner, ~np.isnan(table.values))
