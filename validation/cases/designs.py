"""Every estimator under every design, against survey and mitools as a user of R would call them."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from pyimpute.analysis.pooling.pooled import Pooled
from rbridge import session
from validation.agreement.case import Case, Margin, Values, is_native, measure
from validation.completed_samples import hot_deck
from validation.designed_samples import DESIGNS, designed_sample

_EXACT = Margin(units=1e-6)

# The subsets and groups rest on imputed columns. rbridge/R/designs.R has R's side, by name.
_POOLED: dict[str, Callable[[Any, Any], Pooled]] = {
    "totals": lambda pi, imps: pi.totals(imps, "y", by="group"),
    "counts": lambda pi, imps: pi.totals(imps, "item", subset="flag == 1"),
    "means": lambda pi, imps: pi.means(imps, "y", by="group", subset="x > -1"),
    "shares": lambda pi, imps: pi.shares(imps, "item", subset="y > 49"),
    "correlation": lambda pi, imps: pi.correlations(imps, ["x", "y"]),
    "linear": lambda pi, imps: pi.analyze(imps, "y ~ x", subset="flag == 1"),
    "linear by group": lambda pi, imps: pi.analyze(imps, "y ~ x", by="flag"),
    "logistic": lambda pi, imps: pi.analyze(imps, "flag ~ x + y"),
    "ordinal": lambda pi, imps: pi.analyze(imps, "item ~ x"),
    "mixed": lambda pi, imps: pi.analyze(imps, "y ~ x + (1 | stratum:psu)", subset="x > -1"),
    "quantiles": lambda pi, imps: pi.quantiles(imps, "y", [0.3, 0.5], subset="flag == 0"),
}


def _every_estimator(name: str, pi: ModuleType, seed: int) -> Values:
    data = designed_sample()
    imps = hot_deck(data, 3, seed=0, **DESIGNS[name].among(data))
    if is_native(pi):
        found = _native_side(pi, imps)
    else:
        frames = [{column: np.asarray(frame[column]) for column in frame} for frame in imps]
        found = session.call("designs_side", frames=frames, name=name)
    values = {quantity: found[quantity] for quantity in ("Rao-Scott", "df")}
    for analysis in _POOLED:
        estimate, covariance = found[analysis]
        errors = np.sqrt(np.diagonal(covariance := np.atleast_2d(covariance)))
        values[analysis] = measure(estimate, unit=errors)
        # svyquantile gives no covariances.
        covariance = np.diag(errors**2) if analysis == "quantiles" else covariance
        upper = np.triu_indices(len(errors))
        values[f"{analysis}: covariance"] = measure(
            covariance[upper], unit=np.outer(errors, errors)[upper]
        )
    return values


def _native_side(pi: ModuleType, imps: Any) -> dict[str, Any]:
    pooled = {analysis: run(pi, imps) for analysis, run in _POOLED.items()}
    table = pi.crosstab(imps[0], "item", "flag", design=imps.design)
    return {
        **{name: (x.estimates.values.mean(axis=0), x.total) for name, x in pooled.items()},
        "Rao-Scott": table.tests.iloc[0].to_numpy(),
        "df": np.append(
            pooled["totals"].estimates.df_complete, pooled["linear"].estimates.df_complete
        ),
    }


_MARGINS = dict.fromkeys(
    [*_POOLED, *(f"{analysis}: covariance" for analysis in _POOLED), "Rao-Scott", "df"], _EXACT
)
# svyolr stops sooner than that, and differentiates numerically, so this has polr's margins.
_MARGINS |= dict.fromkeys(("ordinal", "ordinal: covariance"), Margin(units=1e-4))


def _plain_correlation(pi: ModuleType, seed: int) -> Values:
    data = designed_sample(60)[["x", "y"]]
    if is_native(pi):
        table = pi.correlations(data).table
        return {"r and interval": table[["estimate", "ci_low", "ci_high"]].to_numpy()}
    x, y = data.to_numpy().T
    return {"r and interval": session.call("designs_correlation", x=x, y=y)}


CASES = [
    *(
        Case(
            f"design: {name}",
            "survey",
            partial(_every_estimator, name),
            _MARGINS,
            needs=("mitools", "MASS", "ordinal"),
            newer="centred_lonely" if name in ("lonely clusters", "two stages") else None,
        )
        for name in DESIGNS
    ),
    Case("correlation with no design", "stats", _plain_correlation, {"r and interval": _EXACT}),
]
