"""A survival time and its event, as an outcome that weighs its predictors' draws.

Each event and the censoring have a proportional hazard with Breslow's baseline, so that
censoring may depend on the predictors too.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import exprel

from pyimpute._support.arrays import Floats, Ints, Singles
from pyimpute.chained.cases import Cases
from pyimpute.chained.causes import Cause
from pyimpute.chained.coding import Layout
from pyimpute.chained.kernels.features import take_cells
from pyimpute.chained.links import Link
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.restriction import Restriction
from pyimpute.chained.risk_sets import RiskSets, log_risks
from pyimpute.chained.stretches import Stretches
from pyimpute.chained.survival import Survival
from pyimpute.chained.terms import doubtful_variance, plain_prior
from pyimpute.chained.ties import Visit

_EVENTS_A_SLOPE, _FEW_DOUBTFUL, _SHRINKING_STEPS = 20, 8, 5
# A log-likelihood that is finite, so that a row's other draws can still be compared.
RULED_OUT = 1e4


class Hazards(Link):
    def __init__(
        self, problem: ChainedProblem, layout: Layout, visit: Visit, survival: Survival
    ) -> None:
        super().__init__(problem, layout, visit)
        self.survival, carried = survival, survival.carried
        strata = carried.reader.analysis.positions(carried.grouping)
        if survival.pooled is not None:
            self.firm[strata] = False
        # Whether a column that it weighs can change a spell.
        self.moves = any(
            self.target in problem.structure.outcomes.get(j, ())
            for j in problem.logic.parts_of(carried.sources)
        )
        # Without what it is counted from, a time is all but unknown.
        self._counted = ~np.isnan(problem.table.values[:, survival.origins]).any(axis=1)
        # A baseline that had learned a stratum's random starts would hold them there.
        self._placed = ~np.isnan(problem.table.values[:, strata]).any(axis=1)
        self._tunings = 0
        self.place = layout.place_of(carried)
        rows = int(np.count_nonzero(~np.isnan(self.known)))
        features, precisions = plain_prior(layout, self.predictors, self.firm, rows)
        self.features, self._weak = features[1:], precisions[1:]
        self.precisions = np.tile(self._weak, (len(survival.marks), 1))
        self._modes = np.zeros(self.precisions.shape)
        # Each needless slope adds noise to the hazards, which weakens the real ones.
        doubtful = np.flatnonzero(~self.firm[layout.sources[self.features]])
        self.doubtful = doubtful if len(doubtful) > _FEW_DOUBTFUL else doubtful[:0]
        self._spells: _Spells | None = None

    def tune(self, cases: Cases, learn: Floats | None, rounds: int) -> float:
        self._tunings += 1
        return self._tune(cases, learn)

    def _tune(self, cases: Cases, learn: Floats | None) -> float:
        rows, self._spells = self._fitted(cases, learn)
        x = self._predictors(cases, rows)
        self._informations = []
        for cause, mode, precisions in zip(
            self._spells.causes, self._modes, self.precisions, strict=True
        ):
            mode[:], information, _ = cause.sets(x @ mode).fit(x, cause.events, precisions, mode)
            if len(self.doubtful):
                self._shrink(mode, information, precisions, 1 / max(cause.events.sum(), 1))
            self._informations.append(information)
        return 0.0

    def _shrink(self, mode: Floats, information: Floats, precisions: Floats, error: float) -> None:
        """Learn the doubtful slopes' variance on the fit's quadratic, and update all in place."""
        at, score = self.doubtful, information @ mode
        for _ in range(_SHRINKING_STEPS):
            covariance = np.linalg.inv(information)
            doubts, prior = covariance.diagonal()[at], 1 / precisions[at]
            variance = doubtful_variance((covariance @ score)[at], doubts, prior, error)
            information[at, at] += (wanted := self._weak[at].clip(1 / variance)) - precisions[at]
            precisions[at] = wanted
        mode[:] = np.linalg.solve(information, score)

    def refit(self, cases: Cases, learn: Floats | None) -> float:
        return self.tune(cases, learn, 1)

    def estimate(
        self, cases: Cases, learn: Floats | None, rng: np.random.Generator
    ) -> "DrawnHazards":
        return self.draw(cases, learn, rng)

    def draw(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> "DrawnHazards":
        rows, spells = self._fitted(cases, learn)
        x = self._predictors(cases, rows)
        drawn, baselines = [], []
        tuned = zip(self._modes, self._informations, self.precisions, strict=True)
        for cause, (start, known, precisions) in zip(spells.causes, tuned, strict=True):
            # With many events, the pilot's curvature serves every chain.
            shared = known if cause.events.sum() > _EVENTS_A_SLOPE * len(start) else None
            sets = cause.sets(x @ start, rng)
            slopes, information, _ = sets.fit(x, cause.events, precisions, start, shared)
            root = np.linalg.cholesky(information).T
            drawn.append(slopes + np.linalg.solve(root, rng.standard_normal(len(slopes))))
            baselines.append(sets.baseline(cause.events, x @ drawn[-1], rng))
        return DrawnHazards(self, np.array(drawn), spells, np.array(baselines))

    def predict(self, cases: Cases, coefficients: Floats) -> Floats:
        """(causes, cases) log relative risks."""
        return cases.combined(self.features, coefficients)

    def tuned_risks(self, cases: Cases) -> Floats:
        """The first event's log relative risks."""
        return self.predict(cases, self._modes)[0]

    def _predictors(self, cases: Cases, rows: Ints) -> Floats:
        return take_cells(cases.features, self.features, rows).astype(float).T

    def _fitted(self, cases: Cases, learn: Floats | None) -> tuple[Ints, "_Spells"]:
        """The fitted rows and their spells. Complete spells never change."""
        usable = self._counted & (self._placed | (self._tunings > 1))
        timed = ~np.isnan(self.with_learned(learn))
        rows = np.flatnonzero(timed & usable if (timed & usable).any() else timed)
        carried, spells = cases.features[self.place].take(rows, axis=1), self._spells
        if spells is None or not np.array_equal(carried, spells.carried):
            survival, counted = self.survival, self.survival.counted(carried)
            sets, ended = RiskSets(counted.entries, counted.exits), counted.ended
            causes = [
                Cause(sets, *each) for each in zip(ended, survival.spared(counted), strict=True)
            ]
            spells = _Spells(carried, sets.times, sets.counts(np.ones(len(rows))), causes)
        return rows, spells


@dataclass(frozen=True, eq=False)
class _Spells:
    carried: Singles
    times: np.ndarray
    counts: Floats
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
        if self.link.moves:
            logs[0] += cases.computed(self._log_baseline, self.link.place)
        return logs.sum(axis=0)

    def _log_baseline(self, carried: Singles) -> Floats:
        survival = self.link.survival
        entries, exits, ended, *_ = survival.counted(carried)
        logs = self.stretches.log_rates(exits, ended.argmax(axis=0), survival.rounding)
        # To end at a cap is a chance, which a density must be spread over one step to equal.
        capped = -np.log(self.stretches.finest(survival.rounding))
        logs = np.where(ended.any(axis=0), logs.clip(-RULED_OUT), capped)
        return np.where(exits.imag > entries.imag, logs, -RULED_OUT)

    def _exposed(self, carried: Singles) -> Floats:
        """(causes, cases) events, the baseline outlived, and any tied step that was not."""
        entries, exits, ended, *_ = spells = self.link.survival.counted(carried)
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
        unlived = (ended > 0) | self.link.survival.spared(spells)
        return np.array([ended * ~certain, exposures - own * unlived, own * ended])

    @cached_property
    def stretches(self) -> Stretches:
        certain = np.array([each.certain for each in self.spells.causes])
        return Stretches(self.spells.times, self.spells.counts, self.steps, certain)

    def risks(self, cases: Cases) -> Floats:
        return np.exp(log_risks(self.link.predict(cases, self.coefficients)))

    def exits(self, cases: Cases, low: Floats, high: Floats, rng: np.random.Generator) -> Floats:
        """Within those limits, by any cause, if there are no strata."""
        risks, margin = self.risks(cases), self.link.survival.rounding
        span = self.stretches.between(0 * low, low - margin, high + margin)
        exits = self.stretches.draw(span, risks, np.ones(risks.shape), np.arange(len(low)), rng)
        # The first step is spread back past the limit, where draws would pile up.
        return low + np.abs(exits - low)

    def chances(self, cases: Cases) -> None:
        return None

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        raise NotImplementedError("An outcome's visit fills no gaps: `Timed` does.")
