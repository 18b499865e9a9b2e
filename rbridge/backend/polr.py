"""Cumulative link models by MASS::polr, ordinal::clm where that fails, and survey::svyolr."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import InputError
from pyimpute.cumulative_link.problem import Estimate, Link, PolrProblem
from pyimpute.survey.design import DesignArrays
from rbridge import session


def fit(problem: PolrProblem) -> Estimate:
    """The maximum likelihood estimate, with weights as frequencies."""
    start = problem.start()
    found = session.call("polr_fit", problem=vars(problem), start=start)
    if found is None:
        return Estimate.failed(start)
    return Estimate(
        found["params"], found["covariance"], float(found["loglik"][0]), bool(found["converged"][0])
    )


def survey_covariance(
    problem: PolrProblem, estimate: Estimate, source: Ints, design: DesignArrays
) -> Floats:
    """The sandwich of Binder (1983). `source` is each design row's row in the problem, or -1."""
    top = problem.y.max()
    if problem.link == "cauchit" or (top < 2 and problem.link != "logistic"):
        raise InputError(
            f"R's survey package has no matching {problem.link} fit for this response. Use the "
            "logistic link, or the Python engine."
        )
    params, order = estimate.params, np.arange(len(estimate.params))
    if problem.link == "cloglog":
        # svyolr lacks this link, which is loglog for the levels in reverse.
        problem = replace(problem, y=top - problem.y, offset=-problem.offset, link="loglog")
        order = np.append(order[:-top], order[-top:][::-1])
        params = -params[order]
    covariance = session.call(
        "polr_survey",
        problem=vars(problem),
        start=params,
        rows=np.where(source < 0, np.nan, source + 1),
        design=vars(design),
    )
    return covariance[np.ix_(order, order)]


def log_likelihood(problem: PolrProblem, params: Floats) -> float:
    slopes, thresholds = np.split(params, [problem.slopes])
    found = session.call(
        "polr_log_likelihood", problem=vars(problem), slopes=slopes, thresholds=thresholds
    )
    return float(found[0])


def probabilities(predictor: Floats, thresholds: Floats, link: Link) -> Floats:
    """(rows, levels), from each row's linear predictor."""
    return session.call("polr_probabilities", predictor=predictor, thresholds=thresholds, link=link)


def profile_intervals(problem: PolrProblem, estimate: Estimate, alpha: float) -> Floats:
    """(slopes, 2): where the root of the profile deviance reaches the normal quantile."""
    if not problem.slopes:
        return np.empty((0, 2))
    return session.call("polr_profile", problem=vars(problem), start=estimate.params, alpha=alpha)


def draw_levels(shares: Floats, count: int, streams: Sequence[np.random.Generator]) -> Ints:
    """(streams, count) level codes, each placed by one uniform among the cumulative shares."""
    seeds = session.r_seeds(streams)
    return np.array(session.call("polr_draw_levels", shares=shares, count=count, seeds=seeds))
