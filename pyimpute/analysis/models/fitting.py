"""What an analysis model is given, and how its fit comes to allow for the design."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats
from pyimpute._support.engine import Engine
from pyimpute._support.errors import FitError, InputError, option
from pyimpute.analysis.fit import Fit
from pyimpute.analysis.foreign import as_fit
from pyimpute.formulas import Formula, ModelFrame, model_frame
from pyimpute.survey.design import DesignArrays
from pyimpute.survey.shared import with_shared_effects
from pyimpute.survey.variance import degrees_of_freedom, design_covariance, subpopulation

# Takes a ModelData, and by keyword any of analyze's options. Returns what `pool` takes.
AnalysisModel: TypeAlias = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class ModelData:
    """One completed frame, as a model for `analyze` is given it. Fit `cases` with `weights`.

    Attributes:
        frame: Under a design, this still has the rows that are outside the subpopulation.
        design: An entry for each row of `frame`, or None. Outsiders have a weight of zero.
    """

    formula: Formula
    frame: pd.DataFrame
    design: DesignArrays | None
    engine: Engine

    @property
    def sampled(self) -> Bools:
        """The rows of `frame` that count."""
        weights = self.design.weights if self.design else None
        return np.ones(len(self.frame), bool) if weights is None else weights > 0

    @cached_property
    def cases(self) -> ModelFrame:
        """Those with no gap: their `response`, `offset` and `matrix()`, and its `names`."""
        return model_frame(self.formula, self.frame, self.sampled)

    @cached_property
    def domain(self) -> DesignArrays:
        """The design with no weight outside `cases`, and with the random effects' groups."""
        rows = self.cases.rows
        design = subpopulation(self.design or DesignArrays(), rows, len(self.frame))[0]
        if groups := dict.fromkeys(part.group for part in self.formula.random):
            return with_shared_effects(design, rows, map(self.cases.groups, groups))
        return design

    @property
    def weights(self) -> Floats:
        """The sampling weights of `cases`, which average 1."""
        return np.asarray(self.domain.weights)[self.cases.rows]

    @property
    def replicated(self) -> bool:
        """Whether the design has replicate weights."""
        return self.design is not None and self.design.replicates is not None

    def within(self, inside: Bools) -> "ModelData":
        """For a subpopulation of `frame`."""
        if self.design is None:
            return replace(self, frame=self.frame[inside])
        return replace(self, design=self.design.within(inside))

    def response(self) -> pd.Series:
        """The response alone, in the rows that count and have one."""
        alone = replace(self.formula, terms=(), offsets=())
        return pd.Series(model_frame(alone, self.frame, self.sampled).response)


def fit_model(model: AnalysisModel, data: ModelData, **options: Any) -> Any:
    """The model's fit, with the design's covariance and df if there is a design."""
    fitted = model(data, **options)
    if data.design is None:
        return fitted
    if (fit := as_fit(fitted)).refit is None and data.replicated:
        fitted = fit = replace(
            fit, refit=partial(_run_again, model, data, fit.params.index, options)
        )
    if fit.survey:
        return fitted
    rows, params = data.cases.rows, fit.params.to_numpy()
    covariance = design_covariance(
        data.domain, rows, params, partial(influence_of, fit, data), fit.refit
    )
    return replace(
        fit, covariance=covariance, df_resid=degrees_of_freedom(data.domain), survey=True
    )


def influence_of(fit: Fit, data: ModelData) -> Floats:
    shape = (len(data.cases.rows), len(fit.params))
    if fit.influence is None or np.shape(fit.influence) != shape:
        raise InputError(
            f"Under a design, the model's Fit needs influence values of shape {shape}, a row for "
            f"each case. Add them, or set the design aside with {option('survey', False)}."
        )
    return fit.influence


def _run_again(
    model: AnalysisModel, data: ModelData, terms: pd.Index, options: dict[str, Any], weights: Floats
) -> Floats:
    """The refit of a model that has none of its own. Its terms keep the full sample's coding."""
    estimates = np.full((len(weights), len(terms)), np.nan)
    for at, replicate in enumerate(weights):
        everywhere = np.zeros(len(data.frame))
        everywhere[data.cases.rows] = replicate
        again = replace(data, design=DesignArrays(everywhere))
        vars(again).update(cases=data.cases, domain=again.design)
        with suppress(FitError, np.linalg.LinAlgError):
            estimates[at] = as_fit(model(again, **options)).params.reindex(terms)
    return estimates
