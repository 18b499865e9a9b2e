"""A column with one value in a cluster: a regression on the clusters' mean predictors."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from pyimpute._support.arrays import Floats
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.links import Link, Predictive
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.restriction import Restriction
from pyimpute.chained.ties import Visit
from pyimpute.chained.units import Units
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
        self._answers = values[:, self.target].copy()
        np.fmax.at(self._answers, clusters, problem.table.values[:, self.target])
        np.fmax.at(values[:, self.target], clusters, self.known)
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
        return _Shared(self.inner.draw(means, None, rng), means, self._answers)


@dataclass(frozen=True, eq=False)
class _Shared:
    inner: Predictive
    means: Cases
    answers: Floats

    @property
    def deviance(self) -> float:
        return self.inner.deviance

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        """One value for each cluster: its answer if it has any, or one that all its rows allow."""
        units, (allowed, interval) = Units(cases.clusters), restriction
        if interval is not None:
            low, high = interval
            interval = np.array([units.reduced(np.maximum, low), units.reduced(np.minimum, high)])
        if allowed is not None:
            shared = units.reduced(np.minimum, allowed.astype(float))
            allowed = np.where(shared.any(axis=0), shared, 1.0)
        clusters = cases.clusters[units.heads]
        values = self.inner.values(self.means.take(clusters), Restriction(allowed, interval), rng)
        return np.where(np.isnan(known := self.answers[clusters]), values, known)[units.own]

    def chances(self, cases: Cases) -> Floats | None:
        return self.inner.chances(self.means.take(cases.clusters))

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        """Given the cases as they now stand, since a balance moves two parts in turn."""
        means = Units(cases.clusters).means(cases.features)
        current = Cases(np.ascontiguousarray(means, np.float32), _NO_CLUSTERS)
        return self.inner.log_density(current, cases.spread(values))
