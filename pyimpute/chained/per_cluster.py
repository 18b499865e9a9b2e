"""A column with one value in a cluster: a regression on the clusters' mean predictors."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.links import Link, Predictive, Restriction
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.ties import Visit
from pyimpute.data.table import Table

_NO_CLUSTERS = np.empty(0, dtype=np.int64)


class PerCluster(Link):
    """`inner` is the same column's link on a table with a row for each cluster."""

    def __init__(
        self,
        problem: ChainedProblem,
        layout: Layout,
        cases: Cases,
        visit: Visit,
        make: Callable[[ChainedProblem, Layout, Cases, Visit], Link],
    ) -> None:
        super().__init__(problem, layout, visit)
        clusters, rows = cases.clusters, np.arange(len(cases.clusters))
        shares = (1 / np.bincount(clusters))[clusters].astype(np.float32)
        self._averaging = csr_array((shares, (clusters, rows)))
        # Every predictor counts as changing, since its cluster's mean may rest on a gap.
        values = np.full((clusters.max() + 1, len(problem.models)), np.nan, order="F")
        seen = np.flatnonzero(~np.isnan(self.known))[::-1]
        values[clusters[seen], self.target] = self.known[seen]
        own = replace(problem, table=Table(problem.table.columns, values))
        self.inner = make(own, layout, self._means(cases), visit)
        self.regressions = self.inner.regressions

    def _means(self, cases: Cases) -> Cases:
        return Cases(np.ascontiguousarray((self._averaging @ cases.features.T).T), _NO_CLUSTERS)

    def tune(self, cases: Cases, learn: Floats | None, rounds: int) -> float:
        return self.inner.tune(self._means(cases), None, rounds)

    def settle(
        self, cases: Cases, learn: Floats | None, rounds: int, rng: np.random.Generator
    ) -> None:
        self.inner.settle(self._means(cases), None, rounds, rng)

    def refit(self, cases: Cases, learn: Floats | None) -> float:
        return self.inner.refit(self._means(cases), None)

    def draw(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive:
        means = self._means(cases)
        return _Shared(self.inner.draw(means, None, rng), means)


@dataclass(frozen=True, eq=False)
class _Shared:
    inner: Predictive
    means: Cases

    @property
    def deviance(self) -> float:
        return self.inner.deviance

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        """One value for each cluster, which all its rows allow."""
        clusters, own = np.unique(cases.clusters, return_inverse=True)
        allowed, interval = restriction.allowed, restriction.interval
        if interval is not None:
            low, high = interval
            interval = np.array([_reduced(np.maximum, low, own), _reduced(np.minimum, high, own)])
        if allowed is not None:
            shared = _reduced(np.minimum, allowed.astype(float), own)
            allowed = np.where(shared.any(axis=0), shared, 1.0)
        values = self.inner.values(self.means.take(clusters), Restriction(allowed, interval), rng)
        return values[own]

    def chances(self, cases: Cases) -> None:
        return None

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        means = self.means.take(cases.clusters)
        return self.inner.log_density(Cases(means.features, _NO_CLUSTERS), cases.spread(values))


def _reduced(function: np.ufunc, values: Floats, groups: Ints) -> Floats:
    order = groups.argsort(kind="stable")
    starts = groups[order].searchsorted(np.arange(groups.max() + 1))
    return function.reduceat(values[..., order], starts, axis=-1)
