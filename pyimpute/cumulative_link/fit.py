"""`polr`: proportional odds and the other cumulative link models (McCullagh 1980)."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import (
    FitError,
    InputError,
    listed,
    option,
    require_choice,
    warn,
)
from pyimpute.cumulative_link.engine import POLR
from pyimpute.cumulative_link.problem import Estimate, Link, PolrProblem, with_pseudo_rows
from pyimpute.cumulative_link.result import PolrResult
from pyimpute.cumulative_link.sample import Sample, read_offset, read_sample
from pyimpute.cumulative_link.separation import SeparationError, separating_columns
from pyimpute.data.columns import borrow_frame
from pyimpute.data.frames import Frame
from pyimpute.formulas import Formula, ModelFrame, read_formula
from pyimpute.survey.design import Design, DesignArrays, as_design
from pyimpute.survey.variance import degrees_of_freedom, subpopulation


def polr(
    formula: str | Formula,
    data: Frame,
    *,
    link: Link = "logistic",
    weights: Any = None,
    offset: Any = None,
    strata: Any = None,
    cluster: Any = None,
    design: Design | None = None,
    survey: bool = False,
    augment: bool = False,
    engine: Engine = NATIVE,
) -> PolrResult:
    """Fit P(Y <= k | x) = F(threshold_k - x'slopes - offset) to the rows that have no gap.

    Args:
        formula: As in R, such as "Q39 ~ Q44 + log(age)". Factors get treatment contrasts.
        link: F is "logistic", "probit", "loglog", "cloglog" or "cauchit".
        weights: Frequencies, as in R; sampling weights in a survey fit.
        offset: Added to the linear predictor, as is any `offset(x)` in the formula.
        strata, cluster: The survey's design. Either makes this a survey fit, whose covariance is
            design-based. These, `weights` and `offset` name a column or give a value per row.
        design: Or the whole of it, as a `Design`, which always makes a survey fit.
        survey: Make a survey fit from `weights` alone.
        augment: Add a few light pseudo-rows, which keep the estimates finite under separation.

    Returns:
        A `PolrResult`, with `params`, `bse`, `summary()`, `conf_int()` and `predict()`.

    >>> pi.polr("Q39 ~ Q30", pi.datasets.tyrbs()).converged
    True
    """
    require_choice("link", link, get_args(Link))
    frame = borrow_frame(data)
    given = as_design(design, weights=weights, strata=strata, cluster=cluster).among(frame)
    if not isinstance(formula, Formula):
        named = [*given.columns, offset] if isinstance(offset, Hashable) else [*given.columns]
        formula = read_formula(formula, frame.columns, reserved=named)
    survey = survey or bool(design) or strata is not None or cluster is not None
    return fit_polr(formula, frame, given.read(frame), link, survey, augment, engine, offset)


def fit_polr(
    formula: Formula,
    frame: pd.DataFrame,
    design: DesignArrays | None,
    link: Link,
    survey: bool,
    augment: bool,
    engine: Engine,
    offset: Any = None,
    cases: ModelFrame | None = None,
) -> PolrResult:
    """`polr`, once its formula and design, and perhaps its `cases`, have been read."""
    arrays = design or DesignArrays()
    if survey and augment:
        raise InputError(
            f"{option('augment')} has no design-based variance. Merge sparse levels instead."
        )
    sample = read_sample(formula, frame, link, arrays.weights, read_offset(frame, offset), cases)
    rows = len(sample.groups)
    if survey:
        arrays, mean_weight = subpopulation(arrays, sample.model.rows, len(frame))
        scaled = replace(sample.problem, weights=sample.problem.weights / mean_weight)
        sample = replace(sample, problem=scaled)

    problem = with_pseudo_rows(sample.problem) if augment else sample.problem
    estimate = engine[POLR].fit(problem)
    _require_maximum(sample, problem, estimate)
    covariance, notes = estimate.covariance, sample.notes()
    nobs = rows if survey or arrays.weights is None else float(sample.problem.weights.sum())
    df_resid = nobs - len(estimate.params)
    if survey:
        source = np.full(len(frame), -1)
        source[sample.model.rows] = sample.groups
        df_resid = degrees_of_freedom(arrays)
        covariance = engine[POLR].survey_covariance(problem, estimate, source, arrays)
    elif arrays.weights is not None and (arrays.weights % 1).any():
        notes.append(f"Fractional weights were taken as frequencies; see {option('survey', True)}.")
    if augment:
        notes.append(f"Penalised by pseudo-rows with a total weight of {problem.slopes + 1}.")

    change = sample.scaling.to_original(len(estimate.params))
    return PolrResult(
        values=change @ estimate.params,
        covariance=change @ covariance @ change.T,
        llf=engine[POLR].log_likelihood(sample.problem, estimate.params)
        if augment
        else estimate.loglik,
        nobs=nobs,
        df_resid=df_resid,
        converged=estimate.converged,
        survey=survey,
        augmented=augment,
        notes=notes,
        sample=sample,
        estimate=estimate,
        offset=offset if isinstance(offset, Hashable) else np.array(offset),
        engine=engine,
    )


def _require_maximum(sample: Sample, problem: PolrProblem, estimate: Estimate) -> None:
    response = sample.response.name
    row_weight = float(sample.problem.weights.sum()) / len(sample.groups)
    if len(columns := separating_columns(problem, estimate, row_weight)):
        names = sample.names
        raise SeparationError(
            f"The levels of {response} are separated by {listed(names[at] for at in columns)}: "
            "some are predicted perfectly, so no finite estimate exists. Merge sparse levels, drop "
            f"that predictor, or pass {option('augment', True)} for a weakly penalised fit."
        )
    if not all(each > 0 for each in estimate.covariance.diagonal().tolist()):
        raise FitError(
            f"No maximum was found for {response} with the {problem.link} link. Check the offset "
            "and the predictors for extreme values, or try the logistic link."
        )
    if not estimate.converged:
        warn(f"The fit of {response} stopped before it converged; do not rely on it.")
