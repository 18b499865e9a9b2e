"""A survival time and its event, as an outcome that weighs its predictors' draws.

The event and the censoring each have a proportional hazard with Breslow's baseline, so that
censoring may depend on the predictors too.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import exprel

from pyimpute._support.arrays import Floats, Ints, Singles
from pyimpute.chained.analyses import Carried
from pyimpute.chained.cases import Cases
from pyimpute.chained.causes import Cause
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
        x = self._predictors(cases, rows)
        fits = [
            cause.sets(x @ start).fit(x, cause.events, self.precisions, start)
            for cause, start in zip(self._spells.causes, self._modes, strict=True)
        ]
        self._modes, self._informations = (np.array([fit[i] for fit in fits]) for i in (0, 1))
        return 0.0

    def refit(self, cases: Cases, learn: Floats | None) -> float:
        return self.tune(cases, learn, 1)

    def draw(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive:
        rows, spells = self._fitted(cases, learn)
        x = self._predictors(cases, rows)
        drawn, baselines = [], []
        for cause, start, known in zip(spells.causes, self._modes, self._informations, strict=True):
            # With many events, the pilot's curvature serves every chain.
            shared = known if cause.events.sum() > _EVENTS_A_SLOPE * len(start) else None
            sets = cause.sets(x @ start, rng)
            slopes, information, _ = sets.fit(x, cause.events, self.precisions, start, shared)
            root = np.linalg.cholesky(information).T
            drawn.append(slopes + np.linalg.solve(root, rng.standard_normal(len(slopes))))
            baselines.append(sets.baseline(cause.events, x @ drawn[-1], rng))
        return DrawnHazards(self, np.array(drawn), spells, np.array(baselines))

    def predict(self, cases: Cases, coefficients: Floats) -> Floats:
        """(causes, cases) log relative risks."""
        return cases.combined(self.features, coefficients)

    def _predictors(self, cases: Cases, rows: Ints) -> Floats:
        return take_cells(cases.features, self.features, rows).astype(float).T

    def _fitted(self, cases: Cases, learn: Floats | None) -> tuple[Ints, "_Spells"]:
        """The fitted rows and their spells. Complete spells never change."""
        rows = np.flatnonzero(~np.isnan(self.with_learned(learn)))
        carried, spells = cases.features[self.place].take(rows, axis=1), self._spells
        if spells is None or not np.array_equal(carried, spells.carried):
            entries, exits, ended = self.spells(carried)
            sets = RiskSets(entries, exits)
            # At a shared time, the event comes before the censoring.
            earlier = ended.cumsum(axis=0) > ended
            causes = [Cause(sets, *each) for each in zip(ended, earlier, strict=True)]
            spells = _Spells(carried, sets.times, causes)
        return rows, spells


@dataclass(frozen=True, eq=False)
class _Spells:
    carried: Singles
    times: np.ndarray
    causes: list[Cause]


@dataclass(frozen=True, eq=False)
class DrawnHazards:
    """For each cause, `coefficients` and the baseline's `steps` at the spells' times."""

    link: Hazards
    coefficients: Floats
    spells: _Spells
    steps: Floats
    deviance: float = 0.0

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        ended, exposures, *tied = cases.computed(self._exposed, self.link.place)
        linear = log_risks(self.link.predict(cases, self.coefficients))
        logs = ended * linear - exposures * (risks := np.exp(linear))
        for steps in tied:
            # The chance of ending somewhere in the step, over the density at its start.
            logs += np.log(exprel(-steps * risks))
        return logs.sum(axis=0)

    def _exposed(self, carried: Singles) -> Floats:
        """(causes, cases) events, the baseline outlived, and any tied step that was not."""
        entries, exits, ended = self.link.spells(carried)
        times, causes = self.spells.times, self.spells.causes
        first, stop = (times.searchsorted(each, "right") for each in (entries, exits))
        baselines = np.insert(self.steps.cumsum(axis=1), 0, 0, axis=1)
        exposures = baselines.take(stop, axis=1) - baselines.take(first, axis=1)
        known = times[stop - 1] == exits
        certain = np.array([each.certain[stop - 1] for each in causes]) & known
        if not any(each.tied.any() for each in causes):
            return np.array([ended * ~certain, exposures])
        tied = np.array([each.tied for each in causes])
        own = (self.steps * tied).take(stop - 1, axis=1) * known
        return np.array([ended * ~certain, exposures - own * ended.cumsum(axis=0), own * ended])

    def chances(self, cases: Cases) -> None:
        return None

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        raise NotImplementedError("A time's own gaps are filled by its ordinary model.")
