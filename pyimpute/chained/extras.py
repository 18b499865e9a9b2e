"""Sources of features that are computed from other sources: products, codes and curves."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np

from pyimpute._support.arrays import Floats, Ints, Singles
from pyimpute.chained.curves import Curves
from pyimpute.chained.kernels.features import Recipe, multiply, take_cells


class View(NamedTuple):
    """Some cases: their places `at` in `features`, their `rows`, and each column's `values`.

    The columns that rules name, but that are not modelled, are `fixed`, and whole.
    """

    features: Singles
    at: Ints | slice
    rows: Ints | slice
    values: Callable[[int], Floats]
    fixed: Mapping[str, Any] = {}

    @classmethod
    def of(
        cls,
        values: Callable[[int], Floats],
        fixed: Mapping[str, Any],
        rows: Ints | slice = np.s_[:],
    ) -> "View":
        """With no features."""
        return cls(np.empty((0, 0), np.float32), slice(None), rows, values, fixed)

    def chosen(self, features: Ints) -> Singles:
        if isinstance(self.at, slice):
            return self.features[features, self.at]
        return take_cells(self.features, features, self.at)


class Extra(Protocol):
    """`sources` are those that it rests on, and must be computed again after."""

    @property
    def name(self) -> str: ...

    @property
    def sources(self) -> frozenset[int]: ...

    @property
    def size(self) -> int: ...

    def at(self, view: View) -> Floats:
        """(size, cases)."""


@dataclass(frozen=True, eq=False)
class Factor:
    """One side of a product: `basis` times the features at `place`, with a variance near 1.

    A `tame` one has no heavy tail, and may enter a product without evidence. It stays within
    `limits`, or columns that predict each other's squares could feed on them without end.
    """

    name: str
    source: int
    place: slice
    basis: Singles
    tame: bool = True
    limits: tuple[float, float] = (-np.inf, np.inf)

    def at(self, view: View) -> Singles:
        return (self.basis @ view.features[self.place, view.at]).clip(*self.limits)


@dataclass(frozen=True)
class Product:
    factors: tuple[Factor, ...]

    @property
    def name(self) -> str:
        names = [factor.name for factor in self.factors]
        powers = {name: names.count(name) for name in names}
        return ":".join(name + f"^{power}" * (power > 1) for name, power in powers.items())

    @property
    def sources(self) -> frozenset[int]:
        return frozenset(factor.source for factor in self.factors)

    @property
    def size(self) -> int:
        return math.prod(len(factor.basis) for factor in self.factors)

    def at(self, view: View) -> Floats:
        features = np.pad(view.features[:, view.at], ((0, self.size), (0, 0)))
        multiply(features, np.arange(features.shape[1]), recipe({len(view.features): self}))
        return features[len(view.features) :].astype(float)


@dataclass(frozen=True, eq=False)
class Stale:
    """What a change to some columns calls for.

    Attributes:
        products: The products to compute again, if any.
        others: The other such extras, by their first features.
        read, written: The features that they read but that stay, and all those that change.
    """

    products: Recipe | None
    others: Mapping[int, Extra]
    read: Ints
    written: Ints


def recipe(products: Mapping[int, Product]) -> Recipe:
    """For the kernel `multiply`, given each product's first feature."""
    sides: dict[tuple[Factor, int], int] = {}
    rows = [
        [feature, *(sides.setdefault(side, len(sides)) for side in chosen)]
        for first, each in products.items()
        for feature, chosen in enumerate(
            product(*([(f, i) for i in range(len(f.basis))] for f in each.factors)), first
        )
    ]
    width = max(len(factor.basis.T) for factor, _ in sides)
    parts, weights = np.zeros((len(sides), width), int), np.zeros((len(sides), width), np.float32)
    for number, (factor, row) in enumerate(sides):
        count = len(factor.basis.T)
        parts[number, :count] = range(factor.place.start, factor.place.stop)
        weights[number, :count] = factor.basis[row]
    longest = max(map(len, rows))
    limits = np.array([factor.limits for factor, _ in sides], np.float32)
    return parts, weights, limits, np.array([row + [-1] * (longest - len(row)) for row in rows])


@dataclass(frozen=True, eq=False)
class OfLine:
    """A function of one continuous column, whose standardised values are at `feature`."""

    name: str
    source: int
    feature: int

    @property
    def sources(self) -> frozenset[int]:
        return frozenset([self.source])


@dataclass(frozen=True, eq=False)
class Codes(OfLine):
    """Numbers as unordered levels, which `edges` separate. `basis` is (features, levels)."""

    edges: Floats
    basis: Floats

    @property
    def size(self) -> int:
        return len(self.basis)

    def levels(self, line: Singles) -> Ints:
        return self.edges.searchsorted(line)

    def at(self, view: View) -> Floats:
        return self.basis.take(self.levels(view.features[self.feature, view.at]), axis=1)


@dataclass(frozen=True, eq=False)
class Bends(OfLine):
    curves: Curves

    @property
    def size(self) -> int:
        return len(self.curves.slopes)

    def at(self, view: View) -> Floats:
        return self.curves.at(view.features[self.feature, view.at].astype(float))
