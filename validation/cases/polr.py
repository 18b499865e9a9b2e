"""Cumulative link models against MASS::polr, ordinal::clm and survey::svyolr."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, get_args

import numpy as np
import pandas as pd
from scipy.special import expit

import pyimpute
from pyimpute._support.arrays import Floats
from pyimpute.cumulative_link.problem import Link
from pyimpute.formulas import Formula
from rbridge import session
from validation.agreement.case import Case, Data, Margin, Values, is_native
from validation.r_data import coded, r_data
from validation.synthetic import normal_data, ordinal_data, with_gaps

_ESTIMATES = {"estimates": Margin(absolute=1e-6), "standard errors": Margin(units=1e-4)}
FIT = _ESTIMATES | {"log-likelihood": Margin(units=1e-8)}
_HOUSING, _housing = "Sat ~ Infl + Type + Cont", partial(r_data, "housing")
_OPTIM_TOLERANCE = np.finfo(float).eps ** 0.5


def _simulated(rows: int) -> pd.DataFrame:
    """A skewed item y, two numbers, a factor g, an offset and a survey design."""
    stream = np.random.default_rng(rows)
    items, numbers = ordinal_data(rows, [4, 3], seed=rows), normal_data(rows, 3, seed=rows)
    return pd.DataFrame(
        {
            "y": items["x1"],
            "x": numbers["x1"] + stream.standard_normal(rows),
            "z": numbers["x3"],
            "g": items["x2"],
            "shift": stream.uniform(0, 1, rows),
            "count": stream.integers(0, 4, rows),
            "weight": stream.uniform(10, 90, rows) * (1 + items["x1"].cat.codes),
            "stratum": stream.integers(5, size=rows),
            "psu": stream.integers(4, size=rows),
        }
    )


def _incomplete(mechanism: Any) -> pd.DataFrame:
    data = _simulated(600)
    return data.assign(**with_gaps(data[["x", "y", "z", "g"]], 0.1, mechanism))


def summarise_fit(
    formula: str | Formula, data: Data, pi: ModuleType, _: int, **options: Any
) -> Values:
    fit = pi.polr(formula, data(), **options)
    return {
        "estimates": fit.params,
        "standard errors": fit.bse,
        "log-likelihood": fit.llf,
        "correlations": fit.covariance / np.outer(fit.bse, fit.bse),
    }


def _fit_case(name: str, formula: str, data: Data, quick: bool = False, **options: Any) -> Case:
    package = "ordinal" if options.get("link") == "cauchit" or formula.startswith("I(") else "MASS"
    compute = partial(summarise_fit, formula, data, **options)
    if options.keys() & {"strata", "cluster", "survey"}:
        margins = _ESTIMATES | {"correlations": Margin(absolute=1e-4)}
        return Case(f"polr: {name}", "survey", compute, margins, quick=quick, needs=(package,))
    return Case(f"polr: {name}", package, compute, FIT, quick=quick)


def _each_link(name: str, formula: str, data: Data, quick: str = "", **options: Any) -> list[Case]:
    """`quick` names the link whose case is a quick one. R's survey has no cauchit."""
    links = [link for link in get_args(Link) if link != "cauchit" or "strata" not in options]
    return [_fit_case(f"{name}, {x}", formula, data, x == quick, link=x, **options) for x in links]


def _profile(name: str, package: str, formula: str, data: Data, **options: Any) -> Case:
    def compute(pi: ModuleType, _: int) -> Values:
        return {"limits": pi.polr(formula, data(), **options).conf_int(method="profile")}

    # R interpolates the limits along a grid, so they are looser than the estimates.
    return Case(f"polr: profile intervals, {name}", package, compute, {"limits": Margin(1e-4)})


def _as_scripted(
    pi: ModuleType,
    data: pd.DataFrame,
    link: Link = "logistic",
    *,
    reltol: float = 1e-15,
    interactions: bool = False,
) -> Values:
    """The first column on the rest. R's side shares no code with Python's: not even the formula."""
    weights = np.asarray(data.get("Freq", np.ones(len(data))), dtype=float)
    data = data.drop(columns="Freq", errors="ignore")
    if not is_native(pi):
        y, *rest = coded(data).values()
        columns = {f"x{at}": column for at, column in enumerate(rest)}
        options = {"link": link, "reltol": reltol, "interactions": interactions}
        return session.call("polr_unguarded", y=y, columns=columns, weights=weights, **options)
    fit = additive = pyimpute.polr(f"{data.columns[0]} ~ .", data, link=link, weights=weights)
    found = {}
    if interactions:
        fit = pyimpute.polr(f"{data.columns[0]} ~ .^2", data, weights=weights)
        test = pyimpute.lr_test(additive, fit)
        found = {"likelihood ratio": test.statistic, "p-value": test.p_value}
    found |= {"estimates": fit.params, "standard errors": fit.bse, "AIC": fit.aic}
    return found | {"predictions": fit.predict(data)}


def _anova(name: str, data: Data, *, quick: bool = False) -> Case:
    def compute(pi: ModuleType, _: int) -> Values:
        return _as_scripted(pi, data(), interactions=True)

    name = f"polr: R's own formula, predict and anova, {name}"
    return Case(name, "MASS", compute, _SCRIPTED, quick=quick)


def _scripted_shift(library: ModuleType, _: int) -> Values:
    data = _simulated(500)[["y", "x"]]
    found = _as_scripted(library, data.assign(x=data["x"] + 2000), reltol=_OPTIM_TOLERANCE)
    return {"slope's standard error": np.asarray(found["standard errors"])[0]}


def _exact_fit(cdf: Callable[[Floats], Floats]) -> Values:
    """y ~ x from the likelihood's definition, by differences: no analytic derivative is shared."""
    data = _simulated(500)
    x, y = data["x"].to_numpy(), data["y"].cat.codes.to_numpy()

    def loglik(params: Floats) -> float:
        bounds = np.concatenate([[-np.inf], params[1:], [np.inf]])
        return np.log(cdf(bounds[y + 1] - params[0] * x) - cdf(bounds[y] - params[0] * x)).sum()

    def slope(function: Callable[[Floats], Any], params: Floats) -> Floats:
        steps = 1e-4 * np.eye(len(params))
        return (
            np.array([function(params + step) - function(params - step) for step in steps]) / 2e-4
        )

    params = np.array([0.5, -0.5, 0.5, 1.5])
    for _ in range(40):
        covariance = np.linalg.inv(-slope(partial(slope, loglik), params))
        params = params + 0.5 * covariance @ slope(loglik, params)
    errors = np.sqrt(covariance.diagonal())
    return {"estimates": params, "standard errors": errors, "slope's standard error": errors[0]}


_SCRIPTED = _ESTIMATES | {
    "AIC": Margin(units=1e-8),
    "predictions": Margin(absolute=1e-6),
    "likelihood ratio": Margin(absolute=1e-6),
    "p-value": Margin(units=1e-6),
}
_DESIGN: dict[str, Any] = {"weights": "weight", "strata": "stratum", "cluster": "psu"}
_SMALL, _LARGE = partial(_simulated, 40), partial(_simulated, 10_000)
_MCAR, _MAR = partial(_incomplete, "mcar"), partial(_incomplete, "mar")

CASES = [
    *_each_link("TYRBS", "Q39 ~ .", pyimpute.datasets.tyrbs, quick="logistic"),
    *_each_link("housing", _HOUSING, _housing, quick="cloglog", weights="Freq"),
    *_each_link(
        "MAR with frequencies and an offset", "y ~ x * g + z + offset(shift)", _MAR, weights="count"
    ),
    _fit_case("40 rows", "y ~ x + z", _SMALL, quick=True),
    _fit_case("10,000 rows", "y ~ x + z + g", _LARGE, offset="shift"),
    _fit_case("no predictor", "y ~ 1", _SMALL),
    _fit_case("two levels, logistic", "I(y > 1) ~ x + g", _MCAR),
    _fit_case("two levels, cloglog", "I(y > 1) ~ x + g", _MCAR, link="cloglog"),
    _fit_case("separation, augmented", "y ~ x + I(y > 3)", _SMALL, augment=True),
    *_each_link("survey design", "y ~ x + g + offset(shift)", _MAR, **_DESIGN),
    _fit_case("survey weights alone", "y ~ x + g", _MCAR, weights="weight", survey=True),
    _fit_case("survey clusters alone", "y ~ x + g", _MCAR, cluster="stratum"),
    _fit_case("survey design, two levels", "I(y > 1) ~ x + g", _MAR, **_DESIGN),
    _profile("housing", "MASS", _HOUSING, _housing, weights="Freq"),
    *(
        _profile(f"40 rows, {link}", package, "y ~ x + z + offset(shift)", _SMALL, link=link)
        for link, package in {"probit": "MASS", "loglog": "MASS", "cauchit": "ordinal"}.items()
    ),
    _anova("housing", _housing),
    _anova("simulated", lambda: _simulated(150)[["y", "x", "g", "shift"]], quick=True),
    Case(
        "polr: MASS clips the cauchit likelihood",
        "MASS",
        lambda pi, _: _as_scripted(pi, _simulated(500)[["y", "x"]], "cauchit"),
        _ESTIMATES,
        truth=partial(_exact_fit, lambda t: 0.5 + np.arctan(t) / np.pi),
    ),
    Case(
        "polr: MASS's standard error when a predictor is shifted by 2,000",
        "MASS",
        _scripted_shift,
        {"slope's standard error": Margin(units=1e-4)},
        truth=partial(_exact_fit, expit),
    ),
]
