"""A linear model with random intercepts and slopes, drawn by a short Gibbs run at every visit."""

import numpy as np
from scipy.sparse import csr_array

from pyimpute._support.arrays import Floats
from pyimpute.chained.analyses import Carried
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.equation import Equation
from pyimpute.chained.kernels.descent import inverse_roots
from pyimpute.chained.kernels.features import take_cells
from pyimpute.chained.links import Link, Predictive
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.regression import Parameters
from pyimpute.chained.terms import plain_prior
from pyimpute.chained.ties import Visit

_STEPS, _TUNING_STEPS = 8, 25
# The inverse Wishart prior's scale, for a standardised response.
_PRIOR_SCALE = 0.02


class Mixed(Equation):
    """Coefficients are the slopes, and then each part's (groups, terms) effects."""

    settle, learn_shape = Link.settle, Link.learn_shape

    def __init__(
        self, problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit, part: float
    ) -> None:
        super().__init__(problem, layout, cases, visit, part)
        # A lent residual would smear a spike, which donors' own values keep.
        self.lends = self.lends or self.spike is None
        self.regressions, self.spike = [], None
        self._parts_at = []
        for source in problem.structure.random[self.target]:
            carried = layout.extra(source)
            assert isinstance(carried, Carried)
            self._parts_at.append((layout.places[source], len(carried.groups)))
            grouping = carried.reader.analysis.positions(carried.grouping)
            self.predictors[grouping] = False
        rows = int(np.count_nonzero(~np.isnan(self.known)))
        self._features, self._precisions = plain_prior(layout, self.predictors, self.firm, rows)
        self._variances = [0.1 * np.eye(at.stop - at.start) for at, _ in self._parts_at]
        self._variance = 0.5

    def tune(self, cases: Cases, learn: Floats | None, rounds: int) -> float:
        # Tuning only finds where each visit's run starts, so any fixed stream will do.
        found = self._gibbs(cases, learn, np.random.default_rng(0), _TUNING_STEPS)
        self._variance, self._variances = found[0].sd ** 2, found[1]
        return 0.0

    def refit(self, cases: Cases, learn: Floats | None) -> float:
        return 0.0

    def estimate(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive:
        return self._drawn(cases, learn, [self._gibbs(cases, learn, rng, 1)[0]], rng)

    def draw(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive:
        return self._drawn(cases, learn, [self._gibbs(cases, learn, rng, _STEPS)[0]], rng)

    def predict(self, cases: Cases, coefficients: Floats, part: int = 0) -> Floats:
        done = len(self._features)
        linear = cases.combined(self._features, coefficients[None, :done])[0]
        for place, count in self._parts_at:
            groups, z = _varying(cases, place)
            effects = coefficients[done : (done := done + count * z.shape[1])].reshape(count, -1)
            linear += sum(own.take(groups) * side for own, side in zip(effects.T, z.T, strict=True))
        return linear[None]

    def _gibbs(
        self, cases: Cases, learn: Floats | None, rng: np.random.Generator, steps: int
    ) -> tuple[Parameters, list[Floats]]:
        """Each part's effects are drawn with the slopes, which would otherwise mix slowly."""
        y = self.scale.forward(self.with_learned(learn))
        fitted = np.flatnonzero(~np.isnan(y))
        x, y = take_cells(cases.features, self._features, fitted).T.astype(float, "C"), y[fitted]
        gram, parts = x.T @ x, []
        for place, count in self._parts_at:
            groups, z = (each[fitted] for each in _varying(cases, place))
            cells = (groups[:, None] * z.shape[1] + np.arange(z.shape[1])).ravel()
            rows = np.arange(len(y)).repeat(z.shape[1])
            design = csr_array((z.ravel(), (cells, rows)), (count * z.shape[1], len(y)))
            products = ((design @ each).reshape(count, z.shape[1], -1) for each in (z, x))
            parts.append((design, design.T, *products))
        variance, variances = self._variance, list(self._variances)
        effects, shifts = [np.empty(0)] * len(parts), np.zeros((len(parts), len(y)))
        for _ in range(steps):
            for i, (design, spread, zz, zx) in enumerate(parts):
                left = (y - shifts.sum(axis=0) + shifts[i]) / variance
                roots = inverse_roots(zz / variance + np.linalg.inv(variances[i]))
                mixed = (roots @ zx / variance).reshape(-1, len(gram))
                own = (roots @ (design @ left).reshape(len(zz), -1, 1)).ravel()
                root = np.linalg.cholesky(
                    gram / variance + np.diag(self._precisions) - mixed.T @ mixed
                )
                pull = np.linalg.solve(root, left @ x - own @ mixed)
                slopes = np.linalg.solve(root.T, pull + rng.standard_normal(len(pull)))
                own += rng.standard_normal(len(own)) - mixed @ slopes
                drawn = (own.reshape(len(zz), 1, -1) @ roots)[:, 0]
                effects[i], shifts[i] = drawn.ravel(), spread @ drawn.ravel()
                variances[i] = _inverse_wishart(drawn, rng)
            residuals = y - x @ slopes - shifts.sum(axis=0)
            variance = max((squares := float(residuals @ residuals)) / rng.chisquare(len(y)), 1e-8)
        coefficients = np.concatenate([slopes, *effects])
        return Parameters(coefficients, coefficients, variance**0.5, squares), variances


def _varying(cases: Cases, place: slice) -> tuple[np.ndarray, Floats]:
    """Each case's group, and its (cases, terms) with the intercept first."""
    z = cases.read(place).astype(float).T
    groups, z[:, 0] = z[:, 0].astype(np.int64), 1
    return groups, z


def _inverse_wishart(effects: Floats, rng: np.random.Generator) -> Floats:
    count, size = effects.shape
    root = np.linalg.cholesky(effects.T @ effects + _PRIOR_SCALE * np.eye(size))
    normal = rng.standard_normal((max(count, size + 1), size))
    return root @ np.linalg.solve(normal.T @ normal, root.T)
