"""A survival time and its event, as an outcome that weighs its predictors' draws.

The event and the censoring each have a proportional hazard with Breslow's baseline, so that
censoring may depend on the predictors too.
"""

from dataclasses import dataclass

import numpy as np

from pyimpute._support.arrays import Floats, Ints, Singles
from pyimpute.chained.analyses import Carried
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.kernels.features import take_cells
from pyimpute.chained.links import Link, Predictive, Restriction
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.risk_sets import RiskSets, log_risks
from pyimpute.chained.terms import plain_prior
from pyimpute.chained.ties import Visit

_EVENTS_A_SLOPE = 20


class Hazards(Link):
    """Its carried features are the stratum, any entry, the time, and last the event."""

    def __init__(self, problem: ChainedProblem, layout: Layout, visit: Visit) -> None:
        super().__init__(problem, layout, visit)
        source = problem.structure.hazards[self.target]
        self.place, carried = layout.places[source], layout.extra(source)
        assert isinstance(carried, Carried)
        self._carried, self._entered = carried, len(carried.terms) > 2
        rows = int(np.count_nonzero(~np.isnan(self.known)))
        features, precisions = plain_prior(layout, self.predictors, self.firm, rows)
        self.features, self.precisions = features[1:], precisions[1:]
        self._modes = np.zeros((2, len(self.features)))
        self._spells: _Spells | None = None

    def spells(self, carried: Singles) -> tuple[np.ndarray, np.ndarray, Floats]:
        """Each case's entry and exit, as `RiskSets` reads them, and which cause ended it."""
        sizes, own = self._carried.sizes, carried.astype(float)
        times = (own[1:] * sizes + self._carried.centres)[: 1 + self._entered]
        # Single precision must not part an entry from the exit that it equals.
        entries = times[0] + 1e-6 * sizes[0] if self._entered else -1e300
        ended = own[-1] > 0
        return own[0] + 1j * entries, own[0] + 1j * times[-1], 1.0 * np.array([ended, ~ended])

    def tune(self, cases: Cases, learn: Floats | None, rounds: int) -> float:
        rows, self._spells = self._fitted(cases, learn)
        x = take_cells(cases.features, self.features, rows).astype(float).T
        fits = [
            self._spells.sets.fit(x, events, self.precisions, start)
            for events, start in zip(self._spells.causes, self._modes, strict=True)
        ]
        self._modes, self._informations = (np.array([fit[i] for fit in fits]) for i in (0, 1))
        return 0.0

    def refit(self, cases: Cases, learn: Floats | None) -> float:
        return self.tune(cases, learn, 1)

    def draw(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive:
        rows, spells = self._fitted(cases, learn)
        x = take_cells(cases.features, self.features, rows).astype(float).T
        sets, drawn, baselines = spells.sets, [], []
        for events, start, known in zip(
            spells.causes, self._modes, self._informations, strict=True
        ):
            # With many events, the pilot's curvature serves every chain.
            shared = known if events.sum() > _EVENTS_A_SLOPE * len(start) else None
            slopes, information, _ = sets.fit(x, events, self.precisions, start, shared)
            root = np.linalg.cholesky(information).T
            drawn.append(slopes + np.linalg.solve(root, rng.standard_normal(len(slopes))))
            baselines.append(sets.baseline(events, x @ drawn[-1], rng))
        return DrawnHazards.of(self, np.array(drawn), sets, baselines)

    def predict(self, cases: Cases, coefficients: Floats) -> Floats:
        """(causes, cases) log relative risks."""
        return cases.combined(self.features, coefficients)

    def _fitted(self, cases: Cases, learn: Floats | None) -> tuple[Ints, "_Spells"]:
        """The fitted rows and their spells. Complete spells never change."""
        rows = np.flatnonzero(~np.isnan(self.with_learned(learn)))
        carried, spells = cases.features[self.place].take(rows, axis=1), self._spells
        if spells is None or not np.array_equal(carried, spells.carried):
            entries, exits, causes = self.spells(carried)
            spells = _Spells(carried, RiskSets(entries, exits), causes)
        return rows, spells


@dataclass(frozen=True, eq=False)
class _Spells:
    carried: Singles
    sets: RiskSets
    causes: Floats


@dataclass(frozen=True, eq=False)
class DrawnHazards:
    """For each cause, `coefficients` and the cumulative `baselines` before each of `times`."""

    link: Hazards
    coefficients: Floats
    times: np.ndarray
    baselines: Floats
    deviance: float = 0.0

    @classmethod
    def of(
        cls, link: Hazards, coefficients: Floats, sets: RiskSets, steps: list[Floats]
    ) -> "DrawnHazards":
        return cls(link, coefficients, sets.times, np.insert(np.cumsum(steps, 1), 0, 0, 1))

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        causes, exposures = cases.computed(self._exposed, self.link.place)
        linear = log_risks(self.link.predict(cases, self.coefficients))
        return (causes * linear - exposures * np.exp(linear)).sum(axis=0)

    def _exposed(self, carried: Singles) -> Floats:
        """(causes, cases) events, and the baseline hazards that the cases were exposed to."""
        entries, exits, causes = self.link.spells(carried)
        entered, left = (
            self.baselines[:, self.times.searchsorted(each, "right")] for each in (entries, exits)
        )
        return np.array([causes, left - entered])

    def chances(self, cases: Cases) -> None:
        return None

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        raise NotImplementedError("A time's own gaps are filled by its ordinary model.")
