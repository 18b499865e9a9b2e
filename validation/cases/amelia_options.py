"""Our transforms, levels, priors and time terms against Amelia's own.

Both engines share those, so here R's side does not go through `rbridge.impute`: it gives the raw
columns and Amelia's own options to Amelia.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import pyimpute
from pyimpute._support.arrays import Floats
from rbridge import session
from validation.agreement.case import Case, Data, Margin, Values, is_native, mean_of, measure
from validation.r_data import coded, r_data
from validation.synthetic import normal_data, with_gaps

_TOL = 1e-12
_ONE_PLAIN_RUN = {"m": 1, "boot.type": "none", "tolerance": _TOL, "emburn": np.array([0, 20_000])}
_EXACT = {"standardised means": Margin(1e-8), "standardised covariances": Margin(1e-8)}


@dataclass(frozen=True, eq=False)
class _Twins:
    """One job, as our options and as Amelia's."""

    data: Data
    ours: Mapping[str, Any]
    amelias: Mapping[str, Any]

    def python(self, m: int, seed: int, **more: Any) -> pyimpute.Imputations:
        options = {"ridge": 0, "bootstrap": False, "tol": _TOL, **self.ours, **more}
        return pyimpute.impute(self.data(), "emb", m, seed=seed, progress=False, **options)

    def amelia(self, calls: int, seed: int, **diagnostics: Any) -> list[dict[str, Any]]:
        job = {"columns": coded(self.data()), "options": {**_ONE_PLAIN_RUN, **self.amelias}}
        seeds = list(session.r_seeds([np.random.default_rng(seed)] * calls))
        return session.call("emb_direct", **job, seeds=seeds, **diagnostics)

    def cells(self, pi: ModuleType, m: int, seed: int, column: str) -> Floats:
        """A column's imputed values, (m, gaps)."""
        if is_native(pi):
            values = self.python(m, seed).fills[column].values(slice(None))
            return np.asarray(values, dtype=float).reshape(m, -1)
        data = self.data()
        place = data[column].isna().to_numpy(), data.columns.get_loc(column)
        calls = self.amelia(m // self.amelias.get("m", 1), seed)
        return np.array([each[place] for call in calls for each in call["imputations"]])

    def estimate(self, pi: ModuleType, seed: int) -> Values:
        """The incomplete terms' parameters, which do not depend on the basis of the time terms.

        They are sorted, since Amelia does not label them.
        """
        if is_native(pi):
            fit = self.python(1, seed).diagnostics["parameters"]
            mean, cov = fit.standardised_means[0], fit.standardised_covs[0]
        else:
            found = self.amelia(1, seed)[0]
            mean, cov = found["mean"], found["cov"]
        # Standardising leaves a complete term a mean of exactly 0.
        kept = np.abs(mean) > 1e-10
        parts = np.sort(mean[kept]), np.sort(cov[np.ix_(kept, kept)], axis=None)
        return dict(zip(_EXACT, parts, strict=True))


def _shaped(rows: int = 80) -> pd.DataFrame:
    """A normal column; skewed, signed, squared and share columns; an ordinal and a nominal one."""
    x = normal_data(rows, 7, correlation=0.6, seed=8)
    z = (x - x.mean()) / x.std()
    data = pd.DataFrame(
        {
            "x": z["x1"],
            "skewed": np.exp(1.2 + 0.3 * z["x2"]) - 1,
            "signed": np.exp(z["x3"]) - 2,
            "squared": (2.5 + z["x4"]) ** 2,
            "share": expit(z["x5"] - 1),
            "ordinal": np.searchsorted([0.5, 1, 1.5, 1.9], z["x6"]) + 1.0,
            "nominal": np.searchsorted([0.3, 1], z["x7"]) + 1.0,
        }
    )
    return with_gaps(data, 0.3, seed=8)


def _pair(column: str, ours: Mapping[str, Any], amelias: Mapping[str, Any]) -> _Twins:
    return _Twins(lambda: _shaped(1500)[["x", "signed", column]], ours, amelias)


def _panel(ours: Mapping[str, Any], amelias: Mapping[str, Any]) -> _Twins:
    """Years count from 1990: Amelia's powers of raw years are too collinear for it to converge."""
    return _Twins(
        lambda: r_data("freetrade").assign(year=lambda data: data["year"] - 1990),
        {"time": "year", "unit": "country", "continuous": ["polity", "signed"], **ours},
        {"ts": "year", "cs": "country", **amelias},
    )


def _moments(name: str, column: str, ours: Mapping[str, Any], amelias: Any) -> Case:
    """`amelias` is the value of Amelia's option of that `name`."""
    twins = _pair(column, ours, {name: amelias})

    def compute(pi: ModuleType, seed: int) -> Values:
        observed = twins.data()[column]
        drawn = twins.cells(pi, 300 if is_native(pi) else 50, seed, column)
        cells = (drawn - observed.mean()) / observed.std()
        quantiles = np.quantile(cells, [0.1, 0.5, 0.9], axis=1).T
        return {"imputed mean": mean_of(cells.mean(axis=1)), "quantiles": mean_of(quantiles)}

    margins = {"imputed mean": Margin(0.05), "quantiles": Margin(0.15)}
    return Case(f"Amelia's own options, draws: {name}", "Amelia", compute, margins)


def _shares(name: str, column: str, calls: int, **rule: str) -> Case:
    """Given Amelia's `rule` for levels, we must agree with it; with our own, keep the shares."""
    ours = {"nominal": "nominal", **rule} if column == "nominal" else rule
    twins = _pair(column, ours, {"noms" if column == "nominal" else "ords": column})

    def compute(pi: ModuleType, seed: int) -> Values:
        m = 600 if is_native(pi) else calls
        levels = np.unique(twins.data()[column].dropna())
        chosen = twins.cells(pi, m, seed, column)[:, :, None] == levels
        return {"imputed shares": mean_of(chosen.mean(axis=1))}

    def observed() -> Values:
        return {"imputed shares": twins.data()[column].value_counts(normalize=True).sort_index()}

    truth = None if rule else observed
    return Case(name, "Amelia", compute, {"imputed shares": Margin(0.02)}, truth)


def _overimpute(pi: ModuleType, seed: int) -> Values:
    twins, draws = _Twins(lambda: _shaped(40)[["x", "signed", "squared", "share"]], {}, {}), 20_000
    if is_native(pi):
        table = pi.emb.overimpute(twins.python(1, seed), "share", draws=draws, seed=seed).table
        mean, lower, upper = table[["mean", "lower", "upper"]].to_numpy().T
    else:
        found = twins.amelia(1, seed, overimpute={"var": "share", "draws": draws})[0]["overimpute"]
        order = found["row"].argsort()
        mean, lower, upper = (
            found[f"{part}.overimputed"][order] for part in ("mean", "lower", "upper")
        )
    # A normal's 90% interval is 3.29 SDs wide, and its ends are 2.11 times as noisy as its mean.
    sd = (upper - lower) / 3.29
    error = sd / np.sqrt(draws)
    return {"mean": measure(mean, error, sd), "interval": measure([lower, upper], 2.11 * error, sd)}


def _disperse(pi: ModuleType, seed: int) -> Values:
    twins = _Twins(lambda: _shaped()[["x", "signed", "squared"]], {}, {})
    if is_native(pi):
        found = pi.emb.disperse(twins.python(1, seed), chains=2, seed=seed)
        ends = np.hstack([found.means, found.covs[:, *np.tril_indices(3)]])
    else:
        paths = twins.amelia(1, seed, disperse=True)[0]["disperse"]
        ends = paths["impdat"].T[paths["iters"].cumsum().astype(int) - 1]
    return {"where each chain ends": np.sort(ends, axis=1)}


_LOGGED = _Twins(
    lambda: _shaped(1500)[["x", "skewed"]], {"logs": {"skewed": 1}}, {"logs": "skewed"}
)


def _log_mean(pi: ModuleType, seed: int) -> Values:
    cells = _LOGGED.cells(pi, 100 if is_native(pi) else 10, seed, "skewed")
    return {"imputed mean": mean_of(cells.mean(axis=1))}


def _log_truth() -> Values:
    """The mean of a lognormal, less 1, at the regression that the complete rows give."""
    x, y = _LOGGED.data().to_numpy().T
    seen = ~np.isnan(y)
    line = np.polynomial.Polynomial.fit(x[seen], np.log1p(y[seen]), 1)
    variance = np.var(np.log1p(y[seen]) - line(x[seen]))
    return {"imputed mean": np.expm1(line(x[~seen]) + variance / 2).mean()}


def _noise(pi: ModuleType, seed: int) -> Values:
    """One Amelia call for all m, as its users make it."""
    m = 5000 if is_native(pi) else 400
    data = normal_data(200, 2, correlation=0, seed=9)
    data.loc[:139, "x2"] = np.nan
    amelias = {"m": m, "boot.type": "ordinary", "tolerance": 1e-4}
    twins = _Twins(lambda: data, {"bootstrap": True, "tol": 1e-4}, amelias)
    cells = twins.cells(pi, m, seed, "x2")
    # Taking out each imputation's own line leaves its noise, in units of that noise's SD.
    basis = np.linalg.qr(np.vander(data["x1"][:140], 2))[0]
    noise = cells - cells @ basis @ basis.T
    noise /= noise.std(axis=1, keepdims=True)
    # Reused deviates land in other cells, so compare a summary that ignores their order.
    skew = (noise**3).mean(axis=1)
    skew = (skew - skew.mean()) / skew.std()
    return {"correlation between successive imputations' noise": mean_of(skew[1:] * skew[:-1])}


_ALL_SHAPES = _Twins(
    _shaped,
    {"logs": {"skewed": 1}, "sqrts": "squared", "logistic": "share", "nominal": "nominal"},
    {"logs": "skewed", "sqrts": "squared", "lgstc": "share", "noms": "nominal", "ords": "ordinal"},
)
_FIRST_GAP = int(np.isnan(_shaped()["share"].to_numpy()).argmax())
_ESTIMATES = {
    "logs, sqrts, lgstc, ords and noms": _ALL_SHAPES,
    "logs of negative values": _Twins(
        lambda: _shaped().iloc[:, :4], {"logs": "signed"}, {"logs": "signed", "incheck": False}
    ),
    "priors by mean and SD": _Twins(
        lambda: _shaped().iloc[:, :5],
        {"cell_priors": [(_FIRST_GAP, "share", 0.9, 0.05), (None, "share", 0.4, 0.2)]},
        {"priors": np.array([[_FIRST_GAP + 1, 5, 0.9, 0.05], [0, 5, 0.4, 0.2]])},
    ),
    "priors by range": _Twins(
        lambda: _shaped().iloc[:, :5],
        {"cell_priors": [(None, "squared", 2, 6, 0.8)]},
        {"priors": np.array([[0, 4, 2, 6, 0.8]])},
    ),
    "africa, as in the help page": _Twins(
        lambda: r_data("africa"),
        {"time": "year", "unit": "country", "logs": {"gdp_pc": 1}},
        {"ts": "year", "cs": "country", "logs": "gdp_pc"},
    ),
    "freetrade, empri": _panel({"ridge": 5}, {"empri": 5}),
    "freetrade, polytime": _panel({"polytime": 3}, {"polytime": 3}),
    "freetrade, splinetime": _panel({"splinetime": 6}, {"splinetime": 6}),
    "freetrade, intercs": _panel({"unit_effects": True}, {"intercs": True}),
    "freetrade, polytime by unit": _panel(
        {"polytime": 1, "unit_effects": True}, {"polytime": 1, "intercs": True}
    ),
    "freetrade, lags and leads": _panel(
        {"lags": ["tariff", "fiveop"], "leads": "tariff", "logs": {"tariff": 1}},
        {"lags": np.array(["tariff", "fiveop"]), "leads": "tariff", "logs": "tariff"},
    ),
}

CASES = [
    *(
        Case(f"Amelia's own options, EM: {name}", "Amelia", twins.estimate, _EXACT, quick=True)
        for name, twins in _ESTIMATES.items()
    ),
    _moments("sqrts", "squared", {"sqrts": "squared"}, "squared"),
    _moments("lgstc", "share", {"logistic": "share"}, "share"),
    _moments("bounds", "share", {"bounds": {"share": (0.2, 0.6)}}, np.array([[3, 0.2, 0.6]])),
    _shares("Amelia's own options, draws: ords", "ordinal", 80, ordinal_rule="binomial"),
    _shares("Amelia's own options, draws: noms", "nominal", 90, nominal_rule="clip"),
    Case(
        "Amelia's own overimpute",
        "Amelia",
        _overimpute,
        {"mean": Margin(units=0.07), "interval": Margin(units=0.15)},
    ),
    Case("Amelia's own disperse", "Amelia", _disperse, {"where each chain ends": Margin(1e-8)}),
    Case(
        "Amelia's logs come back 1 too large",
        "Amelia",
        _log_mean,
        {"imputed mean": Margin(0.05)},
        truth=_log_truth,
    ),
    _shares("Amelia's ords distort a skewed item, MCAR", "ordinal", 10),
    _shares("Amelia's noms distort uneven shares, MCAR", "nominal", 10),
    Case(
        "Amelia reuses noise across imputations",
        "Amelia",
        _noise,
        {"correlation between successive imputations' noise": Margin(0.1)},
        truth=lambda: {"correlation between successive imputations' noise": 0.0},
    ),
]
