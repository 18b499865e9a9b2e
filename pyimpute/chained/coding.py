"""Columns as regression features, in units that do not depend on their scale or labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints, Singles
from pyimpute.chained.curves import Curves, find_curves
from pyimpute.chained.extras import Extra, OfLine, Product, Stale, View, recipe
from pyimpute.chained.kernels.features import multiply
from pyimpute.data.columns import Column

# How a feature's coefficients are treated: barely penalised; shrunk by as much as the data
# suggest; or shrunk likewise, and left out of a large model where they add nothing.
MAIN, SHRUNK, OPTIONAL = 0, 1, 2

# An ordinal column's departures from linearity are ordered by smoothness; the roughest are dropped.
MOST_SHAPES = 11


@dataclass(frozen=True, eq=False)
class Coding:
    """One column's features: `basis` is (features, levels), or None for a continuous column.

    One with `curves` has a long tail, in which its features stay level past the answers' `ends`.
    A value imputed out there would otherwise call for wilder ones in the columns that it predicts.
    """

    centre: float
    spread: float
    basis: Floats | None = None
    roles: tuple[int, ...] = (MAIN,)
    curves: Curves | None = None
    ends: tuple[float, float] = (-np.inf, np.inf)

    def standardise(self, values: Floats) -> Floats:
        return (values - self.centre) / self.spread

    def features(self, values: Floats) -> Floats:
        if self.basis is None:
            line = self.standardise(values)
            if self.curves is None:
                return line[None]
            return np.vstack([line := line.clip(*self.ends), self.curves.at(line)])
        return self.basis[: len(self.roles)].take(values.astype(np.int64), axis=1)

    def with_blanks(self, values: Floats) -> Floats:
        """The features, with 0 at a blank."""
        if not (blank := np.isnan(values)).any():
            return self.features(values)
        return self.features(np.where(blank, self.centre, values)) * ~blank


def code_numbers(observed: Floats) -> Coding:
    # The sign comes from the data, so that reversing a scale changes no draw either.
    sign = np.sign(observed[(observed != observed[0]).argmax()] - observed[0])
    size = np.abs(observed).max()
    return Coding(float((observed / size).mean() * size), sign * (observed / size).std() * size)


def code_column(column: Column, observed: Floats) -> Coding:
    if not column.categorical:
        coding = code_numbers(observed)
        if (curves := find_curves(line := coding.standardise(observed))) is None:
            return coding
        roles = (MAIN, *[OPTIONAL] * len(curves.slopes))
        return replace(coding, roles=roles, curves=curves, ends=(line.min(), line.max()))
    counts = np.bincount(observed.astype(np.int64), minlength=len(column.levels))
    if column.kind == "ordinal":
        basis, roles = ordinal_basis(counts), (MAIN, *[OPTIONAL] * (len(counts) - 2))[:MOST_SHAPES]
    else:
        basis = nominal_basis(counts)
        roles = (MAIN if len(basis) <= MOST_SHAPES else SHRUNK,) * len(basis)
    return Coding(float(observed.mean()), float(observed.std()), basis, roles)


def ordinal_basis(counts: Ints) -> Floats:
    """A linear score, then shapes uncorrelated with it.

    Equal variances on the shapes make the steps between adjacent levels vary independently.
    """
    shares, positions = counts / counts.sum(), np.arange(len(counts))
    score = positions - shares @ positions
    variance = shares @ score**2
    steps = np.triu(np.ones((len(counts) - 1, len(counts))), 1)
    steps -= (steps @ shares)[:, None] + np.outer(steps @ (shares * score), score / variance)
    rotation = np.linalg.svd(steps * np.sqrt(shares), full_matrices=False)[0]
    return np.vstack([score / np.sqrt(np.maximum(variance, 1)), rotation.T[:-1] @ steps])


def nominal_basis(counts: Ints) -> Floats:
    """Centred Helmert contrasts: with equal variances on them, no level is a baseline."""
    levels = len(counts)
    later = np.arange(1, levels)[:, None]
    basis = (np.arange(levels) < later) - later * (np.arange(levels) == later)
    basis = basis / np.sqrt(later * (later + 1))
    return basis - (basis @ counts / counts.sum())[:, None]


@dataclass(frozen=True, eq=False)
class Layout:
    """Feature 0 is the constant. Those of each column follow, and then the design's.

    Then come the cluster means of the columns in `averaged`, and last the `extras`. `presences`
    are the codings that say whether some columns apply, with those columns. `indicators` are those
    and any other source that tells only whether a row is in the sample.
    """

    codings: Sequence[Coding]
    names: Sequence[str]
    averaged: Sequence[int] = ()
    presences: Mapping[int, list[int]] = field(default_factory=dict)
    indicators: Sequence[int] = ()
    extras: Sequence[Extra] = ()

    def with_extras(self, extras: Sequence[Extra]) -> "Layout":
        codings = [Coding(0, 1, roles=(SHRUNK,) * extra.size) for extra in extras]
        names = [*self.names, *(extra.name for extra in extras)]
        return replace(self, codings=[*self.codings, *codings], names=names, extras=extras)

    @property
    def first_extra(self) -> int:
        return len(self.codings) - len(self.extras)

    def extra(self, source: int) -> Extra:
        return self.extras[source - self.first_extra]

    def place_of(self, extra: Extra) -> slice:
        return self.places[self.first_extra + self.extras.index(extra)]

    @cached_property
    def resting_on(self) -> dict[int, list[int]]:
        """For each source, the extras that are computed from it."""
        found: dict[int, list[int]] = {}
        for source, extra in enumerate(self.extras, self.first_extra):
            for each in extra.sources:
                found.setdefault(each, []).append(source)
        return found

    @cached_property
    def read_whole(self) -> set[int]:
        """The columns whose own values some extra reads, and not just their features."""
        return {
            j
            for extra in self.extras
            if not isinstance(extra, Product | OfLine)
            for j in extra.sources
        }

    def refresh(self, view: View, changed: tuple[int, ...] | None = None) -> None:
        """Compute the extras again: those that rest on the `changed` columns, or all."""
        stale = self.stale(changed)
        if stale.products is not None:
            at = np.arange(view.features.shape[1]) if isinstance(view.at, slice) else view.at
            multiply(view.features, at, stale.products)
        for first, extra in stale.others.items():
            view.features[first : first + extra.size, view.at] = extra.at(view)

    def stale(self, changed: tuple[int, ...] | None) -> Stale:
        if changed not in self._stale:
            sources: Sequence[int] = range(self.first_extra, len(self.codings))
            if changed is not None:
                sources = sorted({s for column in changed for s in self.resting_on.get(column, ())})
            extras = {self.places[source].start: self.extra(source) for source in sources}
            products = {at: each for at, each in extras.items() if isinstance(each, Product)}
            written = {*sources, *(changed or ())}
            read = {source for each in extras.values() for source in each.sources}
            if not all(isinstance(each, Product | OfLine) for each in extras.values()):
                read = set(range(-1, len(self.codings)))
            self._stale[changed] = Stale(
                recipe(products) if products else None,
                {at: each for at, each in extras.items() if at not in products},
                self._features_of(read - written),
                self._features_of(written),
            )
        return self._stale[changed]

    def _features_of(self, sources: set[int]) -> Ints:
        chosen = np.zeros(len(self.codings) + 1, dtype=bool)
        chosen[list(sources)] = True
        return chosen[self.sources].nonzero()[0]

    @cached_property
    def _stale(self) -> dict[tuple[int, ...] | None, Stale]:
        return {}

    def extras_of(self, kind: type) -> Bools:
        """Which sources are extras of that kind."""
        return np.array([False] * self.first_extra + [isinstance(x, kind) for x in self.extras])

    @cached_property
    def mean_of(self) -> dict[int, int]:
        """The feature that holds each averaged column's cluster mean."""
        first = self.first_extra - len(self.averaged)
        return {column: self.places[at].start for at, column in enumerate(self.averaged, first)}

    @cached_property
    def presence_of(self) -> dict[int, int]:
        return {column: source for source, members in self.presences.items() for column in members}

    @cached_property
    def places(self) -> list[slice]:
        ends = 1 + np.cumsum([len(coding.roles) for coding in self.codings])
        return [slice(end - len(c.roles), end) for c, end in zip(self.codings, ends, strict=True)]

    @cached_property
    def sources(self) -> Ints:
        """Each feature's column, or -1 for the constant."""
        sizes = [1, *(len(coding.roles) for coding in self.codings)]
        return np.repeat(np.arange(len(sizes)) - 1, sizes)

    @cached_property
    def roles(self) -> Ints:
        return np.concatenate([[MAIN], *(coding.roles for coding in self.codings)])

    def features(self, columns: Sequence[Floats]) -> Singles:
        """(features, rows), with 0 at the gaps and for the sources after `columns`."""
        features = np.zeros((len(self.sources), len(columns[0])), dtype=np.float32)
        features[0] = 1
        for coding, place, values in zip(self.codings, self.places, columns, strict=False):
            features[place] = coding.with_blanks(values)
        return features
