"""Cox's (1972) proportional hazards, with Efron's (1977) ties, strata and delayed entry.

The influence values are the score residuals of Binder (1992), times the inverse information.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import FitError, InputError
from pyimpute.analysis.fit import LOG_HAZARD, Fit, cox_df
from pyimpute.analysis.models.columns import columns_within, numeric_response
from pyimpute.analysis.models.fitting import ModelData
from pyimpute.analysis.models.maximum import maximum_likelihood
from pyimpute.analysis.models.problem import Derivatives, Problem, Solution
from pyimpute.analysis.models.risk_sets import RiskSets, time_ranks
from pyimpute.analysis.models.survival import Hazards
from pyimpute.formulas import ModelFrame, model_frame
from pyimpute.formulas.variables import as_numbers


def cox(data: ModelData) -> Fit:
    formula = data.formula
    formula.require_plain("Cox", survival=True)
    if formula.event is None:
        raise InputError(
            f"A Cox model needs a time and an event, as in Surv({formula.response.name}, died) ~ x."
        )
    cases = data.cases
    if not formula.intercept:
        # The baseline hazard is the intercept, whatever the formula says.
        cases = model_frame(replace(formula, intercept=True), data.frame, data.sampled)
    events, strata = cases.events(), cases.groups(formula.strata)
    if not events.any():
        raise FitError(f"No row used has the event {formula.event.name}, so nothing can be fitted.")
    if not cases.names or not (columns := columns_within(cases, strata)).names:
        raise InputError("A Cox model needs a predictor that varies within its strata. Add one.")
    entry, end = _intervals(cases)
    problem = CoxProblem(columns.x, end, data.weights, cases.offset, entry, events, strata)
    return maximum_likelihood(
        data,
        columns,
        problem,
        df_resid=cox_df(events, len(columns.names)),
        scale=LOG_HAZARD,
        predictor=Hazards(cases, columns.names, "log", problem=problem),
    )


def _intervals(cases: ModelFrame) -> tuple[Floats, Floats]:
    """The ranks of the times after which, and until which, each case is at risk."""
    end, variable = numeric_response(cases), cases.formula.entry
    if variable is None:
        return np.zeros(len(end)), time_ranks(end)
    entry = as_numbers(variable.name, cases.specials[variable], cases.index)[0]
    first, last = np.split(time_ranks(np.append(entry, end)), 2)
    if (empty := first >= last).any():
        at, name = empty.argmax(), cases.formula.response.name
        raise InputError(
            f"In row {cases.index[at]}, {name} ({end[at]:g}) is not after {variable.name} "
            f"({entry[at]:g}), so the row is never at risk. Correct it, or drop such rows."
        )
    return first, last


class Baselines(NamedTuple):
    """Cumulative hazards, and their derivatives `by_slopes`. The rest takes the slopes as known."""

    values: Floats
    by_slopes: Floats
    covariance: Floats
    influence: Floats


@dataclass(frozen=True, eq=False)
class CoxProblem(Problem):
    """A case is at risk after `entry` and until `y`; both are whole numbers from 0."""

    kind = "cox"

    entry: Floats
    events: Bools
    strata: Ints

    def start(self) -> Floats:
        return np.zeros(self.x.shape[1])

    def derivatives(self, params: Floats) -> Derivatives:
        linear, risks, hazards, means = self._at_events(params)
        shares, observed = self._shares, self.weights * self.events
        expected = risks * self._sets.accumulated(hazards[None])[0]
        return Derivatives(
            float(observed @ linear + shares @ np.log(hazards / shares)),
            (observed - self.weights * expected) @ self.x,
            self.crossed(expected) - (means * shares) @ means.T,
        )

    def solution(self, params: Floats) -> Solution:
        _, risks, hazards, means = self._at_events(params)
        sets, x = self._sets, self.x.T
        expected = risks * sets.accumulated(hazards[None])[0]
        inverse = np.linalg.inv(self.crossed(expected) - (means * self._shares) @ means.T)
        residuals = risks * sets.accumulated(means * hazards) + x * (self.events - expected)
        residuals[:, sets.events] -= sets.averaged_over_ties(means)
        return Solution(params, inverse, (inverse @ residuals * self.weights).T)

    def cumulative_hazards(self, params: Floats, until: Floats, strata: int) -> Floats:
        """For each of the strata, and within it each time `until`, where the log risk is zero."""
        return self._steps(params, until, strata)[0].sum(axis=1)

    def baselines(self, params: Floats, until: Floats, strata: int) -> Baselines:
        steps, risks, hazards, means = self._steps(params, until, strata)
        shares, sets = self._shares, self._sets
        influence = -risks * sets.accumulated(steps * hazards / shares)
        influence[:, sets.events] += sets.averaged_over_ties(steps / shares)
        covariance = steps / shares @ steps.T
        return Baselines(
            steps.sum(axis=1), -steps @ means.T, covariance, (influence * self.weights).T
        )

    def _steps(self, params: Floats, until: Floats, strata: int) -> tuple[Floats, ...]:
        """What each event adds to each cumulative hazard; then the rest of `_at_events`."""
        linear, risks, hazards, means = self._at_events(params)
        events = self._sets.events
        shift = (linear - self.x @ params - self.offset)[events]
        own = self.strata[events] == np.arange(strata)[:, None, None]
        counted = (own & (self.y[events] <= until[:, None])).reshape(-1, len(events))
        return counted * (hazards * np.exp(shift)), risks, hazards, means

    def _at_events(self, params: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Each case's log risk and risk; each event's step in the hazard, and its set's mean x."""
        linear = self.x @ params + self.offset
        linear -= self._sets.stratum_maxima(linear)
        sums = self._sets.sums(self._with_ones, self.weights * (risks := np.exp(linear)))
        return linear, risks, self._shares / sums[0], sums[1:] / sums[0]

    @cached_property
    def _with_ones(self) -> Floats:
        return np.ascontiguousarray(np.column_stack([np.ones(len(self.x)), self.x]))

    @cached_property
    def _sets(self) -> RiskSets:
        return RiskSets(self.entry, self.y, self.events, self.strata)

    @cached_property
    def _shares(self) -> Floats:
        """Tied events share their weight equally."""
        return self._sets.averaged_over_ties(self.weights[None, self._sets.events])[0]
