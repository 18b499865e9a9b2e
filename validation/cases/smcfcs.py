"""`formula=` against smcfcs, told the same analysis and the same models for its predictors."""

from collections.abc import Callable
from functools import partial
from types import ModuleType

import numpy as np
import pandas as pd
from scipy.special import expit

import pyimpute
from rbridge import session
from validation.agreement.case import Case, Margin, Values, independent_mean, is_native
from validation.terms.populations import coin, normals, survival

_ROWS, _M, _M_IN_R, _ITERATIONS = 1000, 200, 40, 8
# In standard errors of the complete data. Leaving out a term costs three or more.
_ESTIMATES = Margin(units=1.0)

Outcome = Callable[[np.random.Generator, pd.DataFrame], dict[str, np.ndarray]]


def _data(outcome: Outcome) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A normal x and a binary b lose a third of their cells each, at random given z."""
    rng = np.random.default_rng(1)
    x, z, _ = normals(rng, _ROWS)
    complete = pd.DataFrame({"x": x, "z": z, "b": coin(rng, expit(z / 2))})
    complete = complete.assign(**outcome(rng, complete))
    gaps = rng.random((2, _ROWS)) < expit(np.array([z, -z]) / 2 - 0.7)
    return complete, complete.assign(x=complete["x"].mask(gaps[0]), b=complete["b"].mask(gaps[1]))


def _estimates(
    outcome: Outcome, formulas: list[str], kind: str, model: str, pi: ModuleType, seed: int
) -> Values:
    """Of the first of the `formulas`."""
    complete, data = _data(outcome)
    if is_native(pi):
        models = {"x": "norm"} | ({"y": "poisson"} if kind == "poisson" else {})
        options = {"models": models, "find_terms": False, "find_rules": False, "iterations": 12}
        frames = list(pi.impute(data, m=_M, seed=seed, formula=formulas, **options))
    else:
        completed = session.call(
            "smcfcs_direct",
            columns={name: values.to_numpy(float) for name, values in data.items()},
            kind=kind,
            formula=np.array(formulas),
            methods=np.array([{"x": "norm", "b": "logreg"}.get(name, "") for name in data]),
            m=_M_IN_R,
            iterations=_ITERATIONS,
            seed=session.r_seed(np.random.default_rng(seed)),
        )
        frames = [pd.DataFrame(each, columns=data.columns) for each in completed]
    tables = [
        pyimpute.analyze(pd.DataFrame(dict(each)), formulas[0], model).table
        for each in (complete, *frames)
    ]
    estimates = np.array([table["estimate"] for table in tables[1:]])
    return {"estimates": independent_mean(estimates, unit=tables[0]["std_error"])}


def _curved(rng: np.random.Generator, d: pd.DataFrame) -> dict[str, np.ndarray]:
    return {"y": d.x + d.b + 0.4 * d.x**2 + 0.5 * d.x * d.z + rng.standard_normal(_ROWS)}


def _binary(rng: np.random.Generator, d: pd.DataFrame) -> dict[str, np.ndarray]:
    return {"y": coin(rng, expit(0.5 * d.x + d.b + d.x * d.z - 0.5).to_numpy())}


def _counts(rng: np.random.Generator, d: pd.DataFrame) -> dict[str, np.ndarray]:
    return {"y": rng.poisson(np.exp(1 + 0.2 * (d.x + d.z + d.b) + 0.3 * d.x * d.b))}


def _times(rng: np.random.Generator, d: pd.DataFrame) -> dict[str, np.ndarray]:
    return survival(rng, (d.x + 0.5 * d.b + 0.5 * d.x * d.z).to_numpy())


def _competing(rng: np.random.Generator, d: pd.DataFrame) -> dict[str, np.ndarray]:
    """So many are censored that a hazard shared with the first cause would weaken its slopes."""
    risks = np.exp([d.x + 0.5 * d.b + 0.5 * d.x * d.z, -d.x])
    times = np.vstack([rng.uniform(0, 1.5, _ROWS), rng.exponential(size=risks.shape) / risks])
    return {"t": times.min(axis=0), "d": times.argmin(axis=0)}


_CAUSES = ["Surv(t, d == 1) ~ b + x * z", "Surv(t, d == 2) ~ b + x * z"]

CASES = [
    Case(f"smcfcs: {name}", "smcfcs", partial(_estimates, *how), {"estimates": _ESTIMATES})
    for name, how in {
        "linear, with a square and a product": (
            _curved,
            ["y ~ b + I(x^2) + x * z"],
            "lm",
            "linear",
        ),
        "logistic, with a product": (_binary, ["y ~ b + x * z"], "logistic", "logistic"),
        "Poisson, with a product of two gaps": (_counts, ["y ~ z + x * b"], "poisson", "poisson"),
        "Cox, with a product": (_times, ["Surv(t, d) ~ b + x * z"], "coxph", "cox"),
        "competing risks": (_competing, _CAUSES, "compet", "cox"),
    }.items()
]
