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

    @property
    def count(self) -> int:
        return self.features.shape[1]

    def take(self, rows: Ints) -> "Cases":
        """Rows may repeat, as they do when each has several tries."""
        return Variants(self, rows) if len(rows) > self.count else self._fewer(rows)

    def between(self, part: slice) -> "Cases":
        return self if part.stop - part.start == self.count else self.take(np.r_[part])

    def distinct(self) -> tuple["Cases", Ints]:
        """Cases that do not repeat, and each one's place among them."""
        return self, np.arange(self.count)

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

    def _fewer(self, rows: Ints) -> "Cases":
        return _Taken(self.features, rows, self._clusters_of(rows))

    def _clusters_of(self, rows: Ints) -> Ints:
        return self.clusters[rows] if len(self.clusters) else self.clusters


class _Taken(Cases):
    """Some rows, of which each feature is copied only when a model first reads it.

    So the rows' other columns must not change meanwhile. Values and their densities then share
    one prediction.
    """

    def __init__(self, whole: Singles, rows: Ints, clusters: Ints) -> None:
        self._whole, self._rows, self.clusters = whole, rows, clusters
        self._read: dict[Likelihood, tuple[Singles, Floats, Floats]] = {}

    @cached_property
    def features(self) -> Singles:  # type: ignore[override]
        return take_cells(self._whole, np.arange(len(self._whole)), self._rows)

    @property
    def count(self) -> int:
        return len(self._rows)

    def _fewer(self, rows: Ints) -> Cases:
        return _Taken(self._whole, self._rows[rows], self._clusters_of(rows))

    def linear(self, likelihood: Likelihood, coefficients: Floats) -> Floats:
        used, places = likelihood.used
        if first := self._read.get(likelihood):
            if first[1] is coefficients:
                return first[2]
            return likelihood.predict(first[0], coefficients, self.clusters, places)
        x = take_cells(self._whole, used, self._rows)
        linear = likelihood.predict(x, coefficients, self.clusters, places)
        self._read[likelihood] = x, coefficients, linear
        return linear

    def combined(self, chosen: Ints, slopes: Floats) -> Floats:
        return slopes @ take_cells(self._whole, chosen, self._rows)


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

    @property
    def count(self) -> int:
        return len(self._at)

    def take(self, rows: Ints) -> Cases:
        if not len(self._changed):
            return self._base.take(self._at[rows])
        return Variants(self._base, self._at[rows], self._changed, self._values[:, rows])

    def distinct(self) -> tuple[Cases, Ints]:
        return super().distinct() if len(self._changed) else (self._base, self._at)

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
