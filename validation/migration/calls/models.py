"""The Python call for each of R's fits."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pyimpute.formulas import parse_expression
from validation.migration.code import Name, invoke, method, source
from validation.migration.port import Arguments, Port, UnportableError, one_or_all
from validation.migration.record import Call, as_list

# How closely R finds an estimate, in standard errors: by algebra, by Newton's steps, or by `optim`.
_EXACT, _NEWTON, _SEARCH = 1e-6, 1e-3, 2e-2
_OWN_FIT = "Fit it to each completed frame with statsmodels or lifelines, and pi.pool the fits."
_FAMILIES = {
    ("gaussian", "identity"): ("linear", None),
    ("binomial", "logit"): ("logistic", None),
    ("binomial", "probit"): ("logistic", "probit"),
    ("binomial", "cloglog"): ("logistic", "cloglog"),
    ("binomial", "cauchit"): ("logistic", "cauchit"),
    ("binomial", "log"): ("log_binomial", None),
    ("poisson", "log"): ("poisson", None),
    ("Gamma", "log"): ("gamma", "log"),
    ("Gamma", "inverse"): ("gamma", "inverse"),
}
_MODELS = {
    "lm": ("linear", _EXACT),
    "glm.nb": ("negative_binomial", _SEARCH),
    "multinom": ("multinomial", _SEARCH),
    "lmer": ("mixed", _SEARCH),
    "coxph": ("cox", _NEWTON),
    "svycoxph": ("cox", _NEWTON),
    "polr": ("polr", _SEARCH),
    "svyolr": ("polr", _SEARCH),
}
_NEAREST = {
    "weights": "Multiply them into the design's weights.",
    "ties": "The Cox model has Efron's rule for ties.",
    "REML": "The mixed model is fitted by REML.",
    "deff": "Divide the variance by that of the same call with survey=False.",
}


@dataclass(frozen=True, eq=False)
class PortedModel:
    """`code` takes the data's variable, and whether that is several imputations."""

    code: Callable[[Any, bool], Any]
    title: str
    precision: float = _EXACT
    places: slice = field(default_factory=lambda: slice(None))
    grouped: bool = False


def models_of(port: Port, call: Call, design: Name | None) -> list[PortedModel]:
    given, result = Arguments(port, call), call.result
    given.used("formula", "x", "design", "subset", "family", "contrasts")
    given.idle("Hess", "model", "y", "qr", "trace", "control", "maxit", "start", "init")
    if (action := given.take("na.action")) is not None and not isinstance(action, str):
        port.note(call, f"{call.name}: rows with gaps are dropped, whatever `na.action` says.")
    if own := result["own_contrasts"]:
        raise UnportableError(
            f"{', '.join(own)} has a contrast matrix of its own.",
            "Write C(x, contr.sum) or the like in the formula, or use pi.contrast on the result.",
        )
    subset = None if result.get("subset") is None else str(result["subset"])
    options = {"design": design, "subset": subset}
    found = _descriptives(given, options) if result["outcomes"] else [_regression(given, options)]
    given.finish(_NEAREST)
    return found


def _regression(given: Arguments, options: dict[str, Any]) -> PortedModel:
    call, result = given.call, given.call.result
    formula, link = result["formula"], None
    if given.take("offset") is not None:
        formula += f" + offset({result['offset']})"
    if call.name in _MODELS:
        model, precision = _MODELS[call.name]
    else:
        family = result["family"].removeprefix("quasi") if options["design"] else result["family"]
        if (family, result["link"]) not in _FAMILIES:
            raise UnportableError(
                f"The family is {family}, with the {result['link']} link.", _OWN_FIT
            )
        model, link = _FAMILIES[family, result["link"]]
        precision = _NEWTON
    if model == "polr":
        link = given.take("method")
    given.at_default(ties="efron", method="efron", REML=True, robust=False, rescale=True)
    title = f"{call.name}({formula})"
    if call.name == "polr" and not options["subset"]:
        weights = given.take("weights") and result["weights"].strip("`")

        def looped(data: Any, several: bool) -> Any:
            fit = invoke(
                "pi.polr", formula, Name("d") if several else data, link=link, weights=weights
            )
            return invoke("pi.pool", source("{} for d in {}", fit, data)) if several else fit

        return PortedModel(looped, title, precision)
    if not options["design"] and given.take("weights") is not None:
        options |= {"weights": str(result["weights"]).strip("`")}
        given.port.problem(
            call,
            "R takes `weights` as precisions or counts. The port takes them as sampling weights, "
            "which gives the same estimates but other standard errors.",
            "For R's errors, fit each completed frame with statsmodels, and pi.pool the fits.",
        )
    return PortedModel(
        lambda data, _: invoke("pi.analyze", data, formula, model, link=link, **options),
        title,
        precision,
    )


def _descriptives(given: Arguments, options: dict[str, Any]) -> list[PortedModel]:
    """A call for each variable in the formula."""
    call, result = given.call, given.call.result
    function = (given.take("FUN") or given.take("..1")) if call.name == "svyby" else call.name
    if function not in ("svymean", "svytotal", "svyquantile", "svyciprop"):
        raise UnportableError("Its FUN is none of survey's means, totals or quantiles.", _OWN_FIT)
    given.used("by", "na.rm")
    given.idle("covmat", "keep.var", "vartype", "keep.names")
    given.at_default(ci=True, deff=False, qrule="math", alpha=0.05)
    extra: list[Any] = []
    if function == "svyquantile":
        extra = [as_list(given.take("quantiles", given.take("..2")))]
    if function == "svyciprop":
        given.used("method")
        given.port.note(call, "svyciprop: the estimate and its error are ported, not its interval.")
    groups = [term.strip("`") for term in result["groups"] or []]
    options = {"by": one_or_all(groups), **options}
    cells = (
        len(result["frame"].groupby([_values(result, g) for g in result["groups"]], observed=True))
        if groups
        else 1
    )
    models, start = [], 0
    for term in result["outcomes"]:
        values = _values(result, term)
        leveled = not pd.api.types.is_float_dtype(values) and not pd.api.types.is_integer_dtype(
            values
        )
        if function == "svyciprop":
            term, leveled = f"as.numeric({term})" + " - 1" * (values.dtype == "category"), False
        elif leveled and values.dtype != "category" and values.dtype.kind != "b":
            values = values.astype("category")
        levels = (len(values.cat.categories) if values.dtype == "category" else 2) if leveled else 1
        count = cells * levels * (len(extra[0]) if extra else 1)
        name = {"svytotal": "totals", "svyquantile": "quantiles"}.get(
            function, "shares" if leveled else "means"
        )
        code = _describing(f"pi.{name}", term, term.strip("`") in result["frame"], extra, options)
        title = f"{call.name}({term}{''.join(f', by {g}' for g in groups)})"
        models.append(
            PortedModel(code, title, places=slice(start, start + count), grouped=bool(groups))
        )
        start += count
    return models


def _values(result: dict[str, Any], term: str) -> pd.Series:
    return parse_expression(term).evaluate(result["frame"])


def _describing(
    function: str, term: str, is_column: bool, extra: list[Any], options: dict[str, Any]
) -> Callable[[Any, bool], Any]:
    def code(data: Any, several: bool) -> Any:
        if is_column:
            return invoke(function, data, term.strip("`"), *extra, **options)
        outcome = term if several else source("parse_expression({}).evaluate", term)
        return invoke(
            function, method(data, "assign", outcome=outcome), "outcome", *extra, **options
        )

    return code


def term_order(ours: pd.Index, theirs: list[str], *, grouped: bool) -> np.ndarray:
    """The place among Python's terms of each of R's."""
    if grouped and isinstance(ours, pd.MultiIndex):
        # svyby's first group varies fastest, and the outcome's level slowest.
        return np.lexsort([pd.factorize(ours.get_level_values(k))[0] for k in range(ours.nlevels)])
    plain = [_plain_term(str(term)) for term in ours]
    wanted = [_plain_term(term) for term in theirs]
    if len(set(plain)) == len(plain) and set(wanted) <= set(plain):
        return np.array([plain.index(term) for term in wanted])
    return np.arange(min(len(ours), len(theirs)))


def _plain_term(term: str) -> str:
    return re.sub(r"\[T\.|^C\(|(?<=:)C\(|, contr\.\w+\)|[][()` ]", "", term)
