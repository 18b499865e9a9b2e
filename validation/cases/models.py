"""`analyze`'s models against what an R user would write with glm, survival, lme4 and survey.

R is given the raw columns, and so makes its own model matrices, designs and pooling.
"""

from functools import partial
from statistics import NormalDist
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from pyimpute import Design, Imputations
from rbridge import session
from validation.agreement.case import Case, Margin, Values, is_native, measure
from validation.completed_samples import hot_deck
from validation.outcome_samples import outcome_sample

_COUNT = "count ~ x + group + offset(log(years))"

# models.R has R's side, under the same names.
ANALYSES: dict[str, dict[str, Any]] = {
    "poisson": {"formula": _COUNT},
    "negative_binomial": {"formula": _COUNT, "model": "negative_binomial"},
    "log_binomial": {"formula": "rare ~ x + group", "model": "log_binomial"},
    "modified_poisson": {"formula": "rare ~ x + group", "model": "modified_poisson"},
    "gamma": {"formula": "cost ~ x + group", "model": "gamma"},
    "inverse_gamma": {"formula": "cost ~ x + group", "model": "gamma", "link": "inverse"},
    "multinomial": {"formula": "group ~ x + flag"},
    "cox": {"formula": "Surv(time, died) ~ x + group"},
    "delayed_cox": {"formula": "Surv(entry, time, died) ~ x * flag + strata(group)"},
}
MIXED = {
    "intercepts": "y ~ x + group + (1 | school)",
    "slopes": "y ~ x + group + (1 + x | school)",
    "uncorrelated": "y ~ x + (1 | school) + (0 + x | school)",
    "nested": "y ~ x + (1 | stratum/psu)",
    "crossed": "y ~ x + (1 | school) + (1 | rater)",
}
DESIGNS: dict[str, dict[str, Any]] = {
    "none": {},
    "clusters": {
        "weights": "weight",
        "strata": "stratum",
        "cluster": "psu",
        "subset": "inside == 1",
    },
    "replicates": {
        "design": Design(weights="weight", replicates="^fay", replicate_type="fay", rho=0.5)
    },
}
_LABELS = {
    "none": "robust errors",
    "clusters": "a subpopulation, with lonely clusters and zero weights",
    "replicates": "Fay's replicates",
}
_PACKAGES = {
    "negative_binomial": ("MASS",),
    "multinomial": ("nnet", "survival"),
    "cox": ("survival",),
    "delayed_cox": ("survival",),
}

_POINT = {"estimate": Margin(absolute=1e-6), "std_error": Margin(units=1e-6)}
# The df rest on differences between imputations, which magnify an optimiser's last digits.
_DF = {"df": Margin(units=1e-5)}


def imputations() -> Imputations:
    return hot_deck(outcome_sample(), 3)


def _frames() -> list[dict[str, Any]]:
    return [{name: np.asarray(frame[name]) for name in frame} for frame in imputations()]


def _coefficients(pooled: Any) -> dict[str, Any]:
    """R's tables have no rows for dispersions and variances."""
    table = pooled.table[~pooled.table.index.str.match(r"log\(theta|var\(|cov\(")]
    return {name: measure(table[name]) for name in ("estimate", "std_error", "df")}


def _pooled(model: str, design: str | None, pi: ModuleType, seed: int) -> Values:
    if is_native(pi):
        options = ANALYSES[model] | DESIGNS[design or "none"]
        return _coefficients(pi.analyze(imputations(), **options))
    if design is None:
        return session.call("models_with_mice", frames=_frames(), model=model)
    return session.call("models_with_survey", frames=_frames(), model=model, kind=design)


def _mixed(model: str, pi: ModuleType, seed: int) -> Values:
    if not is_native(pi):
        return session.call("models_with_lme4", frames=_frames(), model=model)
    pooled = pi.analyze(imputations(), MIXED[model])
    found = _coefficients(pooled) | {
        "variances": np.sort(pooled.table["estimate"].filter(like="("))
    }
    return found | ({"icc": np.sort(pi.icc(pooled).table["estimate"])} if _has_icc(model) else {})


def _mixed_by_pairs(model: str, design: str, pi: ModuleType, seed: int) -> Values:
    if not is_native(pi):
        return session.call("models_with_survey", frames=_frames(), model=model, kind=design)
    table = pi.analyze(imputations(), MIXED[model], **DESIGNS[design]).table
    return {name: table[name] for name in _POINT}


def _pairwise_likelihood(pi: ModuleType, seed: int) -> Values:
    if not is_native(pi):
        return session.call("models_with_svylme", frames=_frames())
    school = imputations().data["school"]
    paired = school.duplicated(keep=False)
    frames = [pd.DataFrame(each)[paired] for each in _frames()]
    weights = 1 + school[paired] % 4
    pooled = pi.analyze(frames, MIXED["intercepts"], weights=weights, cluster="school")
    return _coefficients(pooled) | {"variances": pooled.table["estimate"].filter(like="(")}


def _has_icc(model: str) -> bool:
    return "x |" not in MIXED[model]


def _r_squared(adjusted: bool, pi: ModuleType, seed: int) -> Values:
    if not is_native(pi):
        return session.call("models_r_squared", frames=_frames(), adjusted=adjusted)
    # mice's interval reaches 1.96 standard errors, which is a shade over 95%.
    fit, level = pi.analyze(imputations(), "y ~ x + group"), 2 * NormalDist().cdf(1.96) - 1
    row = pi.r_squared(fit, adjusted=adjusted, level=level).table.iloc[0]
    return {"estimate": row["estimate"], "interval": row[["ci_low", "ci_high"]], "fmi": row["fmi"]}


def _under_design(model: str, design: str) -> Case:
    needs = ("mitools", *_PACKAGES.get(model, ()))
    compute = partial(_pooled, model, design)
    return Case(f"{model}: {_LABELS[design]}", "survey", compute, _POINT, needs=needs)


CASES = [
    *(
        Case(
            f"{model}: pooled by mice",
            "mice",
            partial(_pooled, model, None),
            _POINT | _DF,
            needs=_PACKAGES.get(model, ()),
        )
        for model in ANALYSES
        if model != "modified_poisson"
    ),
    _under_design("modified_poisson", "none"),
    *(_under_design(model, "clusters") for model in ANALYSES),
    *(_under_design(model, "replicates") for model in ("poisson", "gamma", "delayed_cox")),
    *(
        Case(
            f"mixed model: {model}",
            "lme4",
            partial(_mixed, model),
            _POINT
            | _DF
            # Both sides search a flat criterion without its derivatives.
            | {"variances": Margin(units=1e-5)}
            | ({"icc": Margin(absolute=1e-6)} if _has_icc(model) else {}),
            needs=("mice",),
        )
        for model in MIXED
    ),
    Case(
        "mixed model: weighted pairwise likelihood",
        "svylme",
        _pairwise_likelihood,
        _POINT | {"variances": Margin(units=1e-5)},
        needs=("mitools",),
    ),
    *(
        Case(
            f"mixed model by pairs: {model}, {_LABELS[design]}",
            "survey",
            partial(_mixed_by_pairs, model, design),
            _POINT,
            needs=("mitools",),
        )
        for model in ("slopes", "nested", "crossed")
        for design in ("clusters", "replicates")
    ),
    *(
        Case(
            f"{'adjusted ' * adjusted}R-squared",
            "mice",
            partial(_r_squared, adjusted),
            dict.fromkeys(("estimate", "interval", "fmi"), Margin(absolute=1e-6)),
        )
        for adjusted in (False, True)
    ),
]
