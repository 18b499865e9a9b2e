"""Contrasts, margins and predictions against survey and marginaleffects, pooled by mitools.

R fits, transforms and pools its side from the completed frames alone.
"""

from collections.abc import Callable
from functools import cache, partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from pyimpute.analysis.pooling.pooled import Pooled
from pyimpute.imputation.result import Imputations
from pyimpute.survey.design import Design
from rbridge import session
from validation.agreement.case import Case, Margin, Values, is_native
from validation.cases.pooling import columns_of
from validation.completed_samples import hot_deck, survey_sample

_CLOSE = dict.fromkeys(("estimate", "std_error"), Margin(units=1e-6))
_FORMULAS = {
    "linear": "y ~ x * arm + I(x^2)",
    "logistic": "flag ~ x * arm",
    "poisson": "count ~ x + arm + offset(log(weight))",
    "polr": "item ~ x + arm",
    "multinomial": "item ~ x + arm",
    "cox": "Surv(time, died) ~ x * arm",
    "stratified cox": "Surv(entry, time, died) ~ x + arm + strata(flag)",
}
_MARGINS: dict[str, dict[str, Any]] = {
    "levels": {"column": "arm"},
    "values": {"column": "x", "at": [-1, 0.5]},
    "difference": {"column": "arm", "compare": "difference"},
    "ratio": {"column": "arm", "compare": "ratio"},
    "slope": {"column": "x", "slope": True},
}
_CONTRASTS = {
    "linear": [{"arm[T.c]": 1, "arm[T.b]": -1}, "2 * x + `arm[T.b]` / 2"],
    "nonlinear": ["`arm[T.b]` / x", "exp(x / 10) * log(Intercept)"],
}


@cache
def _imputations() -> Imputations:
    # marginaleffects keeps the name "group" for itself.
    data = survey_sample(300, seed=4).rename(columns={"group": "arm"})
    data["count"] = np.random.default_rng(4).poisson(data["weight"] * np.exp(data["x"] / 3) / 2)
    stream = np.random.default_rng(5)
    data["time"] = np.ceil(stream.exponential(8 * np.exp(-0.5 * data["x"])))
    data["entry"] = np.floor(data["time"] * stream.uniform(0, 0.5, len(data)))
    data["died"] = (stream.random(len(data)) < 0.7).astype(int)
    # The first rows are predicted for, so every imputation must agree on them.
    data.loc[:3, "arm"] = ["a", "b", "c", "a"]
    data.loc[:3, "flag"] = data.loc[:3, "flag"].fillna(0)
    return hot_deck(data, 2, weights="weight", strata="stratum", cluster="psu")


def _case(
    name: str, package: str, native: Callable[[ModuleType, Imputations], Any], r: str, **given: Any
) -> Case:
    def compute(pi: ModuleType, seed: int) -> Values:
        if is_native(pi):
            return columns_of(native(pi, _imputations()).table)
        frames = [{name: np.asarray(frame[name]) for name in frame} for frame in _imputations()]
        return session.call(r, frames=frames, **given)

    return Case(name, package, compute, _CLOSE, needs=("mitools", "survey", "ordinal", "survival"))


def _conditional(model: str, what: str, survey: bool, pi: ModuleType, imps: Imputations) -> Pooled:
    fit = pi.analyze(imps, _FORMULAS[model], model.split()[-1], survey=survey)
    if what == "predict":
        return pi.predict(fit, imps[0].head(4))
    found = pi.margins(fit, **_MARGINS[what], variance="conditional")
    return found.logged or found


def _jackknife(imps: Imputations) -> Design:
    data = imps.data
    clusters, columns = data.groupby("stratum")["psu"].transform("nunique"), {}
    for (stratum, psu), rows in data.groupby(["stratum", "psu"]):
        factor = np.where(data["stratum"] == stratum, clusters / (clusters - 1), 1)
        columns[stratum, psu] = data["weight"] * factor * ~data.index.isin(rows.index)
    sizes = clusters.groupby([data["stratum"], data["psu"]]).first().to_numpy()
    replicates = pd.DataFrame(columns).to_numpy()
    return Design(
        weights="weight",
        replicates=replicates,
        replicate_type="jkn",
        replicate_scales=1 - 1 / sizes,
    )


def _jackknifed(pi: ModuleType, imps: Imputations) -> Pooled:
    return pi.margins(pi.analyze(imps, _FORMULAS["logistic"], design=_jackknife(imps)), "arm")


def _survival_of_rows(model: str, pi: ModuleType, imps: Imputations) -> Pooled:
    fit = pi.analyze(imps, _FORMULAS[model], survey=False)
    return pi.predict(fit, imps[0].head(4), time=[3, 8])


def _mean_survival(replicates: bool, pi: ModuleType, imps: Imputations) -> Pooled:
    design = _jackknife(imps) if replicates else None
    return pi.margins(pi.analyze(imps, _FORMULAS["stratified cox"], design=design), "arm", time=5)


def _two_parts(pi: ModuleType, imps: Imputations) -> Pooled:
    """svypredmeans adds the mean prediction's variance to the conditional one, as unrelated."""
    fit = pi.analyze(imps, "y ~ x + arm")
    fixed = pi.margins(fit, "arm", variance="conditional").estimates
    slopes = fit.estimates.values[:, [fit.table.index.get_loc("x")]]
    sampling = slopes**2 * pi.means(imps, "x").estimates.variances
    return pi.pool_estimates(fixed.values, fixed.variances + sampling)


def _contrasts(what: str, pi: ModuleType, imps: Imputations) -> Pooled:
    if what == "groups":
        return pi.contrast(pi.means(imps, "y", by="arm"), between="arm")
    return pi.contrast(pi.analyze(imps, "y ~ x + arm"), _CONTRASTS[what])


_COMPARED = [
    *(("logistic", what, True) for what in (*_MARGINS, "predict")),
    ("linear", "values", True),
    ("linear", "slope", False),
    ("polr", "levels", False),
    ("polr", "slope", False),
    ("poisson", "levels", False),
    ("multinomial", "difference", False),
    *(("cox", what, False) for what in ("levels", "ratio", "slope")),
    ("stratified cox", "predict", False),
]

CASES = [
    *(
        _case(
            f"contrast: {what}",
            "survey",
            partial(_contrasts, what),
            "margins_svycontrast",
            what=what,
        )
        for what in (*_CONTRASTS, "groups")
    ),
    *(
        _case(
            f"margins: {model}, {what}" + ", with a design" * survey,
            "marginaleffects",
            partial(_conditional, model, what, survey),
            "margins_marginaleffects",
            model=model,
            what=what,
            survey=survey,
        )
        for model, what, survey in _COMPARED
    ),
    _case(
        "margins: unconditional, linearised",
        "survey",
        lambda pi, imps: pi.margins(pi.analyze(imps, _FORMULAS["logistic"]), "arm"),
        "margins_linearised",
    ),
    _case("margins: unconditional, jackknife", "survey", _jackknifed, "margins_replicated"),
    _case("margins: svypredmeans, as its two parts", "survey", _two_parts, "margins_svypredmeans"),
    *(
        _case(
            f"survival: {model}, new rows",
            "survival",
            partial(_survival_of_rows, model),
            "margins_survfit",
            stratified=model != "cox",
        )
        for model in ("cox", "stratified cox")
    ),
    *(
        _case(
            f"survival: margins, {'jackknife' if replicates else 'linearised'}",
            "survey",
            partial(_mean_survival, replicates),
            "margins_survival",
            replicates=replicates,
        )
        for replicates in (False, True)
    ),
]
