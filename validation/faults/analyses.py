"""Faults in the analyses: their designs, their models, and what is derived from a fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.analysis.models.cox import CoxProblem
from pyimpute.analysis.models.problem import Problem
from pyimpute.analysis.models.random_effects import Grouping
from pyimpute.analysis.pooling.pooled import Pooled
from pyimpute.survey.design import DesignArrays
from pyimpute.survey.domains import Domains
from validation.faults.planting import Fault

Real = Callable[..., Any]


def _design_fault(
    mistake: str, design: str, change: Callable[[DesignArrays], DesignArrays]
) -> Fault:
    def means(real: Real, values: Floats, domains: Domains) -> Any:
        return real(values, replace(domains, design=change(domains.design)))

    return Fault(f"designs: {mistake}", {"survey.means": means}, (f"design: {design}",))


def _first_stage(design: DesignArrays) -> DesignArrays:
    assert design.fractions is not None
    return replace(design, fractions=design.fractions[:, :1])


def _plain_halves(design: DesignArrays) -> DesignArrays:
    assert design.scales is not None
    return replace(design, scales=np.full(len(design.scales), 1 / len(design.scales)))


def _outsiders_dropped(real: Real, values: Floats, domains: Domains) -> Any:
    rows = domains.rows
    parts = {name: part[rows] for name, part in vars(domains.design).items() if part is not None}
    return real(values[rows], Domains(domains.groups[rows], domains.count, DesignArrays(**parts)))


def _no_offset(real: Real, problem: Problem, start: Floats | None) -> Any:
    return real(replace(problem, offset=0 * problem.offset), start)


def _no_entry(real: Real, problem: CoxProblem, start: Floats | None) -> Any:
    return real(replace(problem, entry=0 * problem.entry), start)


def _uncorrelated(real: Real, x: Floats, y: Floats, groupings: list[Grouping]) -> Any:
    return real(x, y, [replace(each, parts=np.arange(each.width)) for each in groupings])


def _fixed_covariates(real: Real, *arguments: Any, **options: Any) -> Any:
    return real(*arguments, **options | {"variance": "conditional"})


def _independent_terms(real: Real, fit: Pooled, *rest: Any, **options: Any) -> Any:
    variances = fit.estimates.variances
    diagonal = variances[:, :, None] * np.eye(variances.shape[1])
    estimates = replace(fit.estimates, covariances=diagonal)
    return real(replace(fit, estimates=estimates), *rest, **options)


def _unweighted(real: Real, *arguments: Any, **options: Any) -> Any:
    return real(*arguments, **options | {"weights": None})


def _known_baseline(real: Real, fit: Pooled, *rest: Any, **options: Any) -> Any:
    """With every weight a million times larger, the baseline is the same but has no error."""
    fits = []
    for each in fit.fits:
        problem = replace(each.predictor.problem, weights=1e6 * each.predictor.problem.weights)
        fits.append(replace(each, predictor=replace(each.predictor, problem=problem)))
    return real(replace(fit, fits=fits), *rest, **options)


ANALYSIS_FAULTS = [
    _design_fault(
        "no finite population correction", "corrected clusters", partial(replace, fractions=None)
    ),
    _design_fault("the second stage adds no variance", "two stages", _first_stage),
    _design_fault("Fay's replicates are scaled as half samples", "fay", _plain_halves),
    Fault(
        "designs: rows outside a subpopulation are dropped",
        {"survey.means": _outsiders_dropped},
        ("design: corrected rows",),
    ),
    Fault("models: the offset is lost", {"likelihood.maximise": _no_offset}, ("poisson: pooled",)),
    Fault(
        "models: Cox's cases are at risk before they enter",
        {"likelihood.maximise": _no_entry},
        ("delayed_cox: pooled",),
    ),
    Fault(
        "models: random slopes are independent of the intercepts",
        {"mixed.fit": _uncorrelated},
        ("mixed model: slopes",),
    ),
    Fault(
        "models: a mixed model ignores the weights",
        {"analyze": _unweighted},
        ("mixed model: weighted",),
    ),
    Fault(
        "margins: survival takes the baseline hazard as known",
        {"predict": _known_baseline},
        ("survival: cox",),
    ),
    Fault(
        "margins: the covariates are taken as fixed under a design",
        {"margins": _fixed_covariates},
        ("margins: unconditional",),
    ),
    Fault(
        "margins: contrasts ignore the terms' covariances",
        {"contrast": _independent_terms},
        ("contrast: linear", "contrast: nonlinear"),
    ),
]
