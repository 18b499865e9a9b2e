"""What a Cox model predicts: relative hazards, and the chance of surviving to given times.

For survival, the baseline's cumulative hazards join the params, so that their error is carried
with the slopes' into every prediction (Tsiatis 1981; under a design, Lin 2000).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import InputError, listed, option
from pyimpute._support.limits import require_storage
from pyimpute.analysis.fit import Fit
from pyimpute.analysis.models.columns import numeric_response
from pyimpute.analysis.models.fitting import ModelData
from pyimpute.analysis.prediction import Predictor, Rows
from pyimpute.formulas import ModelFrame
from pyimpute.survey.variance import design_covariance, sum_by

if TYPE_CHECKING:
    from pyimpute.analysis.models.cox import CoxProblem


@dataclass(frozen=True, eq=False, kw_only=True)
class Hazards(Predictor):
    """Each row's hazard over that of its stratum's mean row, as in R's `predict.coxph`."""

    problem: "CoxProblem"

    def rows_of(self, model: ModelFrame) -> Rows:
        rows, strata = super().rows_of(model), self._strata_of(model)
        return replace(rows, matrix=rows.matrix - self._centres[strata], strata=strata)

    @cached_property
    def _centres(self) -> Floats:
        """With no strata, R leaves indicators at zero."""
        matrix = super().rows_of(self.cases).matrix
        weights, strata = self.problem.weights, self.problem.strata
        totals = np.bincount(strata, weights)
        means = sum_by(strata, matrix * weights[:, None], len(totals)) / totals[:, None]
        if self.cases.formula.strata:
            return means
        return means * ~np.isin(matrix, (-1, 0, 1)).all(axis=0)

    def _strata_of(self, model: ModelFrame) -> Ints:
        if not (variables := model.formula.strata):
            return np.zeros(len(model.rows), np.int64)
        first = np.unique(self.problem.strata, return_index=True)[1]
        known, wanted = (
            pd.MultiIndex.from_arrays([np.asarray(each.specials[v], object) for v in variables])
            for each in (self.cases, model)
        )
        if ((found := known[first].get_indexer(wanted)) < 0).any():
            raise InputError(
                f"No fitted row is in the stratum {listed(wanted[found.argmin()])} of "
                f"{listed(each.name for each in variables)}, so it has no baseline hazard."
            )
        return found


class Survival(Hazards):
    """`levels` are the times. After the slopes comes each stratum's cumulative hazard at each."""

    def values(self, rows: Rows, params: Floats) -> Floats:
        return np.exp(-np.exp(self.linear(rows, params)) * params[self._baselines(rows)])

    def gradient(self, rows: Rows, params: Floats) -> Floats:
        places = self._baselines(rows)
        by_baseline = -self.values(rows, params) * np.exp(self.linear(rows, params))
        found = np.zeros((*places.shape, len(params)))
        np.put_along_axis(found, places[:, :, None], by_baseline[:, :, None], axis=2)
        by_linear = by_baseline * params[places]
        found[:, :, : len(self.columns)] = by_linear[:, :, None] * rows.matrix[:, None]
        return found

    def _baselines(self, rows: Rows) -> Ints:
        assert rows.strata is not None
        count = len(self.levels)
        return len(self.columns) + count * rows.strata[:, None] + np.arange(count)


def surviving(fit: Fit, data: ModelData, times: Sequence[float]) -> Fit:
    """A Cox model's fit, with its baselines at those times among its params."""
    hazards, slopes = fit.predictor, fit.params.to_numpy()
    assert isinstance(hazards, Hazards) and fit.influence is not None
    ends, problem = numeric_response(hazards.cases), hazards.problem
    if max(times) > (last := pd.Series(ends).groupby(problem.strata).max().min()):
        where = " in one stratum" * bool(problem.strata.any())
        raise InputError(
            f"Follow-up ends at {last:g}{where}, so survival to {max(times):g} is unknown. Give an "
            f"earlier {option('time')}."
        )
    strata = int(problem.strata.max()) + 1
    require_storage(
        8 * strata * len(times) * len(ends), "the baselines", "Use fewer strata or times."
    )
    ranks = np.array([problem.y[ends <= time].max(initial=0) for time in times])
    problem = replace(problem, x=hazards.rows().matrix)
    found = problem.baselines(slopes, ranks, strata)

    params = np.append(slopes, found.values)
    through = np.vstack([np.eye(len(slopes)), found.by_slopes])
    influence = fit.influence @ through.T + np.pad(found.influence, ((0, 0), (len(slopes), 0)))
    refit = partial(_refit, fit, problem, ranks, strata)
    if data.design is None:
        covariance = through @ fit.covariance @ through.T
        covariance[len(slopes) :, len(slopes) :] += found.covariance
    else:
        rows = hazards.cases.rows
        covariance = design_covariance(data.domain, rows, params, influence.copy, refit)
    return Fit(
        pd.Series(params),
        covariance,
        fit.df_resid,
        influence=influence,
        refit=refit,
        predictor=Survival(hazards.cases, hazards.columns, "log", times, problem=hazards.problem),
    )


def _refit(fit: Any, problem: "CoxProblem", ranks: Floats, strata: int, weights: Floats) -> Floats:
    slopes = fit.refit(weights)
    baselines = [
        problem.reweighted(own).cumulative_hazards(params, ranks, strata)
        for own, params in zip(weights, slopes, strict=True)
    ]
    return np.hstack([slopes, baselines])
