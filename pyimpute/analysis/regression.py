"""`analyze`: fit a formula to every completed frame, and pool."""

import inspect
from dataclasses import replace
from functools import partial
from typing import Any

from pyimpute._support.engine import NATIVE, Engine, require_native
from pyimpute._support.errors import InputError, option, require_choice
from pyimpute.analysis.by_group import with_group_df
from pyimpute.analysis.calls import remembered
from pyimpute.analysis.completed import Data, design_title, read_completed
from pyimpute.analysis.each_fit import fit_each
from pyimpute.analysis.foreign import as_fit
from pyimpute.analysis.models.choice import entry_notes, suitable_model
from pyimpute.analysis.models.fitting import AnalysisModel, ModelData, fit_model
from pyimpute.analysis.models.registry import model_names, named_model, usual_link
from pyimpute.analysis.pooling.estimates import read_fits
from pyimpute.analysis.pooling.pooled import Pooled, combine
from pyimpute.analysis.subpopulations import read_groups
from pyimpute.analysis.unasked import asked_samples
from pyimpute.formulas import read_formula
from pyimpute.formulas.departures import departure_notes
from pyimpute.survey.design import Design

_UNORDERED = "{} has no order, so the model is multinomial. If it has one, declare it ordinal."


@remembered
def analyze(
    imps: Data,
    formula: str,
    model: str | AnalysisModel = "auto",
    *,
    link: str | None = None,
    subset: Any = None,
    by: Any = None,
    weights: Any = None,
    strata: Any = None,
    cluster: Any = None,
    design: Design | None = None,
    survey: bool = True,
    augment: bool = False,
    level: float = 0.95,
    scheduler: Any = None,
    engine: Engine = NATIVE,
) -> Pooled:
    """Fit a regression to each imputation and pool. The fits are kept in the result's `fits`.

    Args:
        imps: The result of `impute` or a sequence of completed frames; or one frame with gaps,
            for an analysis of its complete cases.
        formula: As in R, such as "Q39 ~ Q44 + log(age)", "Surv(time, died) ~ x + strata(site)"
            or "score ~ x + (1 | school)".
        model: "linear", "logistic", "polr", "multinomial", "poisson", "negative_binomial",
            "log_binomial", "modified_poisson", "gamma", "cox" or "mixed". "auto" follows the
            formula and the response. Or your own: a function from a `ModelData` to a `Fit`.
        link: One of polr's, for "polr" and "logistic"; "log" or "inverse" for "gamma".
        subset: A subpopulation: a condition such as "age >= 20", a function of a completed frame,
            or True or False for each row. The other rows stay in the design.
        by: Columns, expressions or functions, whose groups each get their own fit. The table's
            rows are then (group, term), with covariances between the groups.
        weights, strata, cluster: The design, as columns or values; by default `imps.design`.
            Weights are sampling weights, and any part makes the variances design-based.
        design: Or a whole `Design`, in place of `imps.design`.
        survey: False sets `imps.design` aside.
        augment: Penalise "polr" and "logistic" weakly, which keeps separated fits finite.
        level: The confidence level.
        scheduler: A Dask scheduler's address, or a `Client`, whose workers share the fits.

    Returns:
        A `Pooled`, whose `table` has a row for each term: its estimate, standard error, interval
        and missing information.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> fit = pi.analyze(imps, "Q39 ~ Q30")
    >>> bool((fit.table["estimate"].filter(like="Q30") > 0).all())
    True
    """
    if not callable(model):
        require_choice("model", model, model_names())
    require_native(engine, scheduler=scheduler)
    data = read_completed(imps, subset)
    design = data.design(survey, design, weights=weights, strata=strata, cluster=cluster)
    groups = read_groups(data, by)
    reserved = [*data.own_design.columns, *design.columns, *(f.name for f in groups.factors)]
    parsed = read_formula(formula, data.names, reserved=reserved)
    data.require_overlap({name for variable in parsed.variables for name in variable.columns})
    samples = [ModelData(parsed, *each, engine) for each in data.samples(parsed.columns, design)]
    samples, groups, unasked = asked_samples(samples, groups, parsed.columns)
    chosen = []
    if model == "auto" and (model := suitable_model(samples[0], data)) == "multinomial":
        chosen = [_UNORDERED.format(parsed.response.name)]
    model = "log_binomial" if (model, link) == ("logistic", "log") else model
    name = model if isinstance(model, str) else getattr(model, "__name__", "custom")
    options = {"link": link != usual_link(name) and link, "augment": augment}
    function = named_model(model) if isinstance(model, str) else model
    fits = fit_each(_with_options(function, name, options), samples, groups, scheduler)

    title = f"{formula}: {name} model" + (f", {link} link" if options["link"] else "")
    title += f" for {outcome}" if (outcome := as_fit(fits[0]).outcome) else ""
    estimates = read_fits(fits)
    pooled = combine(with_group_df(estimates, fits) if groups.factors else estimates, level, engine)
    notes = [*data.notes(design), *unasked, *chosen, *pooled.notes, *_entered(fits[0], samples[0])]
    notes += data.lacking(parsed, [factor.name for factor in groups.factors])
    title, notes = design_title(title, design), list(dict.fromkeys(notes))
    return replace(pooled, title=title, notes=notes, fits=fits, samples=samples, model=name)


def _entered(fit: Any, sample: ModelData) -> list[str]:
    predictor = as_fit(fit).predictor
    cases = predictor.cases if predictor else sample.cases
    return [*entry_notes(cases), *departure_notes(cases)]


def _with_options(model: AnalysisModel, name: str, options: dict[str, Any]) -> AnalysisModel:
    options = {keyword: value for keyword, value in options.items() if value}
    if refused := [each for each in options if each not in inspect.signature(model).parameters]:
        raise InputError(f"{option(refused[0])} is not an option of a {name} model. Leave it out.")
    return partial(fit_model, model, **options)
