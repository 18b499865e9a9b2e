"""Rows of features, as a model reads them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from pyimpute._support.arrays import Floats, Ints, Singles
from pyimpute.chained.kernels.features import take_cells
from pyimpute.chained.posterior import Likelihood

_NO_FEATURES = np.empty(0, np.int64)


class Cases:
    """Some rows' (features, rows), and their clusters, which are empty if there are none."""

    def __init__(self, features: Singles, clusters: Ints) -> None:
        self.features, self.clusters = features, clusters

    def take(self, rows: Ints) -> "Cases":
        """Rows may repeat, as they do when each has several tries."""
        if len(rows) > self.features.shape[1]:
            return Variants(self, rows)
        return _Taken(
            take_cells(self.features, np.arange(len(self.features)), rows), self._clusters_of(rows)
        )

    def between(self, part: slice) -> "Cases":
        whole = part.stop - part.start == self.features.shape[1]
        return self if whole else Cases(self.features[:, part].copy(), self.clusters[part])

    def linear(self, likelihood: Likelihood, coefficients: Floats) -> Floats:
        """(channels, cases) linear predictors."""
        return likelihood.predict(self.features, coefficients, self.clusters)

    def combined(self, chosen: Ints, slopes: Floats) -> Floats:
        """(channels, cases) sums of the `chosen` features, by (channels, chosen) `slopes`."""
        return slopes @ self.features[chosen]

    def read(self, place: slice) -> Singles:
        return self.features[place]

    def spread(self, by_row: np.ndarray) -> np.ndarray:
        """From a value for each row to one for each case."""
        return by_row

    def computed(self, compute: Callable[[Singles], Floats], place: slice) -> Floats:
        """A costly function of the features at `place`, with the cases on its last axis."""
        return compute(self.read(place))

    def _clusters_of(self, rows: Ints) -> Ints:
        return self.clusters[rows] if len(self.clusters) else self.clusters


class _Taken(Cases):
    """A copy, which never changes. So values and their densities can share one prediction."""

    _first: tuple[Floats, Floats] | None = None

    def linear(self, likelihood: Likelihood, coefficients: Floats) -> Floats:
        if self._first is not None and self._first[0] is coefficients:
            return self._first[1]
        linear = likelihood.predict(self.features, coefficients, self.clusters)
        self._first = self._first or (coefficients, linear)
        return linear


class Variants(Cases):
    """The rows `at` of `base`, with other `values` for the features that are `changed`.

    A model reads the unchanged features once for all of a row's variants.
    """

    def __init__(
        self, base: Cases, at: Ints, changed: Ints = _NO_FEATURES, values: Singles | None = None
    ) -> None:
        self._base, self._at, self._changed = base, at, changed
        self._values = np.empty((0, len(at)), np.float32) if values is None else values
        self.clusters = base._clusters_of(at)

    @cached_property
    def features(self) -> Singles:  # type: ignore[override]
        return self.read(slice(0, len(self._base.features)))

    def take(self, rows: Ints) -> Cases:
        if not len(self._changed):
            return self._base.take(self._at[rows])
        return Variants(self._base, self._at[rows], self._changed, self._values[:, rows])

    def linear(self, likelihood: Likelihood, coefficients: Floats) -> Floats:
        linear, terms = self._base.linear(likelihood, coefficients), likelihood.terms
        if not len(self._changed):
            return self.spread(linear)
        slopes = np.zeros((len(linear), len(self._base.features)))
        slopes[terms.channels, terms.features] = likelihood.split(coefficients)[0]
        return self._varied(linear, slopes)

    def combined(self, chosen: Ints, slopes: Floats) -> Floats:
        every = np.zeros((len(slopes), len(self._base.features)))
        every[:, chosen] = slopes
        return self._varied(self._base.combined(chosen, slopes), every)

    def read(self, place: slice) -> Singles:
        features = take_cells(self._base.features, np.arange(place.start, place.stop), self._at)
        inside = self._inside(place)
        features[self._changed[inside] - place.start] = self._values[inside]
        return features

    def spread(self, by_row: np.ndarray) -> np.ndarray:
        return by_row.take(self._at, axis=-1)

    def computed(self, compute: Callable[[Singles], Floats], place: slice) -> Floats:
        if self._inside(place).any():
            return compute(self.read(place))
        return self.spread(compute(self._base.read(place)))

    def _inside(self, place: slice) -> np.ndarray:
        return (self._changed >= place.start) & (self._changed < place.stop)

    def _varied(self, linear: Floats, slopes: Floats) -> Floats:
        """The variants' sums from their rows', given the (channels, features) `slopes`."""
        slopes = slopes[:, self._changed].astype(np.float32)
        linear = self.spread(linear - slopes @ self._base.features[self._changed])
        linear += slopes @ self._values
        return linear
