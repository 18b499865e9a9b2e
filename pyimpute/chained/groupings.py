"""The groupings of a mixed model: each case's group, and the terms that vary between groups."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.analyses import Carried
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.posterior import Information
from pyimpute.chained.problem import ChainedProblem


@dataclass(frozen=True)
class Grouping:
    """`count` groups, carried by the features at `place`, or else the cases' own clusters.

    Their effects are (groups, channels * terms).
    """

    count: int
    place: slice | None = None

    @property
    def terms(self) -> int:
        return 1 if self.place is None else self.place.stop - self.place.start

    def read(self, cases: Cases) -> tuple[Ints, Floats]:
        """Each case's group, and the (terms, cases) with the intercept first."""
        if self.place is None:
            return cases.clusters, np.ones((1, cases.count))
        z = cases.read(self.place).astype(float)
        groups, z[0] = z[0].astype(np.int64), 1
        return groups, z

    def shifts(self, cases: Cases, effects: Floats) -> Floats:
        """(channels, cases): what the effects add to the linear predictors."""
        groups, z = self.read(cases)
        own = effects.T.take(groups, axis=1).reshape(-1, *z.shape)
        return np.einsum("ctn,tn->cn", own, z)


class Incidence:
    """A grouping in one table, as the sparse matrix from effects to (rows, channels) shifts."""

    def __init__(self, grouping: Grouping, cases: Cases, channels: int) -> None:
        self.groups, z = grouping.read(cases)
        self.count, self.size, self._z = grouping.count, channels * len(z), z.T
        cells = (self.groups[:, None] * self.size + np.arange(self.size)).ravel()
        values = np.tile(self._z, channels).ravel()
        shape = cases.count * channels, self.count * self.size
        self._spread = csr_array((values, cells, np.arange(0, len(cells) + 1, len(z))), shape)
        self._gather = self._spread.T

    def shifts(self, effects: Floats) -> Floats:
        return (self._spread @ effects.ravel()).reshape(len(self.groups), -1)

    def totals(self, by_row: Floats) -> Floats:
        """From derivatives by (rows, channels) to those by (groups, effects)."""
        return (self._gather @ by_row.ravel()).reshape(self.count, self.size)

    def information(self, by_row: Information, part: slice) -> Information:
        """From that of a `part` of the rows, each with effects of its own, to the groups'."""
        rows, channels = by_row.effects.shape[:2]
        gather = self._gather[:, part.start * channels : part.stop * channels]
        products = by_row.effects[..., None] * self._z[part, None, None]
        mixed, effects = (
            (gather @ each.reshape(rows * channels, -1)).reshape(self.count, self.size, -1)
            for each in (by_row.mixed, products)
        )
        return replace(by_row, mixed=mixed, effects=effects)


def groupings_of(
    column: int, problem: ChainedProblem, layout: Layout, cases: Cases
) -> list[Grouping]:
    """Those that were declared for it, and the clusters unless they are among them."""
    found, clustered = [], bool(len(cases.clusters))
    for source in problem.structure.random.get(column, ()):
        carried = layout.extra(source)
        assert isinstance(carried, Carried)
        found.append(Grouping(len(carried.groups), layout.places[source]))
        clustered &= not carried.reader.analysis.groups_are(carried.grouping, cases.clusters)
    return [*found, Grouping(int(cases.clusters.max()) + 1)] if clustered else found
