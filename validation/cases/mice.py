"""mice's sampler against mice: everything but the elementary methods.

From given starting values, `norm.predict` draws nothing, so a chain is a fixed sequence of
regressions. Each feature of the sampler must then give mice's numbers to rounding error.
"""

import warnings
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute.mice.method import UnimputedWarning
from validation.agreement.case import Case, Margin, Measure, Values, is_native, measure, variance_of
from validation.synthetic import equal_groups, normal_data, with_gaps

_EXACT = Margin(absolute=1e-7)
# Stands for a cell that is left blank.
_BLANK = -999.0

Setting = tuple[pd.DataFrame, dict[str, Any]]


def _mixed(rows: int) -> pd.DataFrame:
    """Four measurements, three unordered groups and four ordered grades."""
    data = normal_data(rows, 6, correlation=0.6, seed=11)
    return data[["x1", "x2", "x3", "x4"]].assign(
        group=equal_groups(data["x5"], ["b", "c", "a"]).as_unordered(),
        grade=equal_groups(data["x6"], ["low", "fair", "good", "high"]),
    )


def _small() -> pd.DataFrame:
    data, rng = _mixed(60), np.random.default_rng(12)
    for name, share in (("x2", 0.3), ("x3", 0.1), ("x4", 0.2)):
        data[name] = data[name].mask(rng.random(len(data)) < share)
    return data


def _options(**options: Any) -> Callable[[], Setting]:
    return lambda: (_small(), options)


def _matrix() -> Setting:
    data = _small()
    codes = np.random.default_rng(13).random((6, 6)) < 0.6
    return data, {"predictors": pd.DataFrame(codes * 1, data.columns, data.columns)}


def _where() -> Setting:
    """Some observed cells are imputed again, and some gaps are left."""
    data = _small()
    where = data.isna()
    where.loc[:9, ["x1", "x2"]], where.loc[45:, "x4"] = True, False
    return data, {"where": where}


def _passive() -> Setting:
    data = _small()
    data["product"], data["high"] = (
        data["x2"] * data["x3"],
        pd.cut(data["x2"], [-99, 1, 99], labels=["no", "yes"]),
    )
    models = {"product": "~ I(x2 * x3)", "high": "~ ifelse(x2 > 1, 'yes', 'no')"}
    predictors = {"x2": ["x1", "x3", "x4"], "x3": ["x1", "x2", "x4"]}
    visits = ["x2", "high", "x3", "product", "x4"]
    return data, {"models": models, "predictors": predictors, "visits": visits}


def _passive_first() -> Setting:
    data, options = _passive()
    return data[data.columns[::-1]], options | {"visits": None}


def _constant_and_collinear(**options: Any) -> Setting:
    data = _small()
    data["fuller"] = (-2 * data["x4"]).where(data["x4"].notna() | (data.index % 2 == 0), 1.0)
    data["one"] = data["x2"] * 0 + 1
    return data, options


def _dependent() -> Setting:
    """A near sum, a tiny spread, a near copy of a target, and a level that nobody chose."""
    data, noise = _small(), np.random.default_rng(14).standard_normal((3, 60))
    data["other"] = noise[0]
    data["total"] = data["x1"] + 2 * data["other"] + 0.01 * noise[1]
    data["tiny"] = 0.005 * noise[2]
    data["near"] = data["x2"].fillna(0) + 0.1 * data["x2"].std() * noise[2]
    data["group"] = data["group"].cat.add_categories("unchosen")
    return data, {}


def _fixed(setting: Callable[[], Setting], more: int, pi: ModuleType, seed: int) -> Values:
    data, options = setting()
    options = {"iterations": 2, "default_models": ["norm.predict"] * 4, **options}
    with warnings.catch_warnings(action="ignore", category=UnimputedWarning):
        imps = pi.impute(data, "mice", 1, seed=seed, start=data.bfill().ffill(), **options)
        imps = imps.resume(more) if more else imps
    setup, completed = imps.diagnostics["mice"], imps[0].apply(_numbers)
    removed = setup.events.query("iteration > 0")["out"].str.split(", ").explode()
    return {
        "cells": completed.fillna(_BLANK).to_numpy(),
        "model": np.r_[
            setup.models != "",
            setup.predictors.to_numpy().ravel(),
            setup.models.index.get_indexer(setup.visits),
            (removed == "total").sum() + (removed == "groupunchosen").sum(),
        ],
        "traces": imps.traces.values,
    }


def _numbers(series: pd.Series) -> pd.Series:
    return series.cat.codes.where(series.notna()) if series.dtype == "category" else series


def _mean(draws: Floats, unit: Any = None) -> Measure:
    return measure(draws.mean(axis=0), draws.std(axis=0, ddof=1) / np.sqrt(len(draws)), unit)


def _defaults(pi: ModuleType, seed: int) -> Values:
    """Every type of column, each with its default model, over the default five iterations."""
    data = _mixed(1000).drop(columns="x4")
    data["x2"] = data["x2"].rank(pct=True).mul(4).round()
    data["x3"] = pd.Categorical(np.where(data["x3"] > data["x3"].median(), "yes", "no"))
    data = with_gaps(data, 0.25, "mar", seed=15)
    imps = pi.impute(data, "mice", 600 if is_native(pi) else 64, seed=seed)
    completed = np.array([frame.apply(_numbers).to_numpy(dtype=float) for frame in imps])
    pairs = np.triu_indices(data.shape[1], 1)
    return {
        "means": _mean(completed.mean(axis=1)[:, 1:], data.apply(_numbers).std()[1:]),
        "correlations": _mean(np.array([np.corrcoef(each.T)[pairs] for each in completed])),
    }


def _starts(pi: ModuleType, seed: int) -> Values:
    """Each chain starts from its own draws of the observed values that are not held out."""
    data = normal_data(400, 2, seed=16)
    data["x2"] = data["x2"].mask(data.index % 2 == 0)
    imps = pi.impute(data, "mice", 400, seed=seed, iterations=0, holdout="x1 > 0")
    draws = imps.imputed("x2").to_numpy().T
    return {
        "mean": _mean(draws.mean(axis=1), data["x2"].std()),
        "variance of a cell": variance_of(draws, averaged=True),
    }


def _quickpred(pi: ModuleType, _: int) -> Values:
    data = with_gaps(
        _mixed(80).join(normal_data(80, 3, correlation=0, seed=17).add_prefix("n")),
        0.3,
        "mar",
        seed=18,
    )
    choose = partial(pi.mice.quickpred, data)
    matrices = [
        choose(),
        choose(0.3, 0.7),
        choose(np.linspace(0.1, 0.6, 9), include="nx1", exclude=["nx1", "x2"]),
        choose(0.3, method="spearman"),
        choose(0.2, method="kendall"),
    ]
    return {"matrices": np.array(matrices)}


def _ampute(options: dict[str, Any], pi: ModuleType, seed: int) -> Values:
    data = normal_data(3000, 3, correlation=0.3, seed=19) * [1, 5, 0.2]
    scores = ((data - data.mean()) / data.std()).to_numpy()
    seeds = np.random.default_rng(seed).integers(2**31, size=100 if is_native(pi) else 40)
    gaps = np.array([pi.ampute(data, seed=int(each), **options).isna() for each in seeds])
    moments = gaps.transpose(0, 2, 1) @ np.hstack([scores, scores**2 - 1]) / len(data)
    return {"shares": _mean(gaps.mean(axis=1)), "moments of the rows that lose": _mean(moments)}


_SETTINGS: dict[str, Callable[[], Setting]] = {
    "one sweep after another": _options(),
    "a predictor matrix": _matrix,
    "quickpred's predictors": _options(quickpred=0.45),
    "a column with no model": _options(models={"x3": ""}),
    "visits from the right": _options(visits="arabic"),
    "visits repeated and left out": _options(visits=["x4", "x2", "x4"]),
    "visits from the most gaps": _options(visits="revmonotone"),
    "one monotone pass": _options(visits="monotone", iterations=1),
    "blocks": _options(blocks={"late": ["x4", "x2"], "early": ["x3", "x2"]}),
    "formulas": _options(formulas=["x2 ~ x3 * group + I(x1^2)", "x4 + x3 ~ poly(x2, 2) + grade"]),
    "a formula beside predictors": _options(formulas="x3 ~ x1 * x4", predictors={"x2": "x3"}),
    "rows held out": _options(holdout="x1 > 0.5"),
    "other cells than the gaps": _where,
    "passive terms": _passive,
    "passive terms last, by default": _passive_first,
    "post-processing": _options(post={"x2": "pmin(x2, 1)", "x4": "x4 + (group == 'a')"}),
    "constant and collinear columns": _constant_and_collinear,
    "constant and collinear columns kept": partial(
        _constant_and_collinear, remove_constant=False, remove_collinear=False
    ),
    "dependent predictors": _dependent,
}
_FIXED = dict.fromkeys(["cells", "model", "traces"], _EXACT)
_AMPUTATIONS: dict[str, dict[str, Any]] = {
    "defaults": {},
    "each shape, not at random": {"prop": 0.3, "mech": "MNAR", "type": ["LEFT", "MID", "TAIL"]},
    "raw weights, and a share of cells": {
        "prop": 0.2,
        "bycases": False,
        "patterns": [[0, 1, 1], [0, 1, 0]],
        "freq": [0.7, 0.3],
        "weights": [[0, 1, -9], [0, 1, 0]],
        "std": False,
    },
    "steps": {"prop": 0.3, "cont": False, "patterns": [1, 1, 0], "odds": [4, 1, 2]},
    "completely at random": {"prop": 0.4, "mech": "MCAR"},
}

CASES = [
    *(
        Case(
            f"mice: {name}",
            "mice",
            partial(_fixed, setting, 0),
            _FIXED,
            quick=name == "passive terms",
            newer="passive_last" if setting is _passive_first else None,
        )
        for name, setting in _SETTINGS.items()
    ),
    Case("mice: resumed", "mice", partial(_fixed, _passive, 2), _FIXED),
    Case(
        "mice: default models on mixed columns",
        "mice",
        _defaults,
        {"means": Margin(units=0.03), "correlations": Margin(absolute=0.025)},
        newer="level_order",
    ),
    Case(
        "mice: starting values",
        "mice",
        _starts,
        {"mean": Margin(units=0.05), "variance of a cell": Margin(units=0.05)},
    ),
    Case("mice: quickpred", "mice", _quickpred, {"matrices": _EXACT}),
    *(
        Case(
            f"ampute: {name}",
            "mice",
            partial(_ampute, options),
            {
                "shares": Margin(absolute=0.015),
                "moments of the rows that lose": Margin(absolute=0.02),
            },
        )
        for name, options in _AMPUTATIONS.items()
    ),
]
