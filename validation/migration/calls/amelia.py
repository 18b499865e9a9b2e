"""Amelia's calls that impute."""

from typing import Any

import pandas as pd

from validation.migration.calls.changes import saved_data
from validation.migration.code import invoke, method, source
from validation.migration.port import Arguments, Port, UnportableError, one_or_all
from validation.migration.record import Call, Earlier, as_list

_COLUMNS = {
    "idvars": "ignore",
    "noms": "nominal",
    "ords": "ordinal",
    "sqrts": "sqrts",
    "lgstc": "logistic",
    "ts": "time",
    "cs": "unit",
    "lags": "lags",
    "leads": "leads",
}
_NEAREST = {
    "max.resample": "A row is always redrawn up to 100 times, and then set to its bound.",
    "emburn": "EM runs to tol=. pi.norm.em takes max_iter=.",
    "arglist": "Give the same options to pi.impute again, as a dict.",
}
_MOST_WRITTEN = 8


def amelia(port: Port, call: Call) -> None:
    given, frame = Arguments(port, call), call.result["data"]
    first = given.take("x")
    given.idle("p2s", "frontend", "incheck", "collect", "parallel", "ncpus", "cl", "startvals")
    if isinstance(first, Earlier):
        raise UnportableError(
            "It adds imputations to an earlier run.",
            "Use imps.extend(m); or run amelia again on the data, and join the two by ameliabind.",
        )
    data, m = saved_data(port, call, frame, call.label), given.take("m", 5)
    columns = {ours: _names(frame, given.take(theirs)) for theirs, ours in _COLUMNS.items()}
    logs = _names(frame, given.take("logs"))
    typed = {c for key in ("ignore", "nominal", "ordinal", "time", "unit") for c in columns[key]}
    whole = [c for c in frame.select_dtypes(float) if not (frame[c].dropna() % 1).any()]
    few = [c for c in frame.select_dtypes(float) if frame[c].nunique() <= 2]
    changed = {*logs, *columns["sqrts"], *columns["logistic"]}
    priors = call.result.get("priors", given.take("priors"))
    options = {
        **{key: one_or_all(names) for key, names in columns.items()},
        "continuous": one_or_all(c for c in frame if c in {*whole, *few} - typed),
        "ordinal_rule": "binomial" if columns["ordinal"] else None,
        "nominal_rule": "clip" if columns["nominal"] else None,
        "logs": {name: 1 - min(float(frame[name].min()), 0) for name in logs} or None,
        "polytime": given.take("polytime"),
        "splinetime": given.take("splinetime"),
        "unit_effects": given.take("intercs") or None,
        "ridge": int(given.take("empri", 0)),
        "tol": given.take("tolerance"),
        "bootstrap": False if given.take("boot.type") == "none" else None,
        "bounds": _bounds(frame, given.take("bounds"), changed),
        "cell_priors": _priors(port, call, priors, changed),
    }
    given.used("overimp")
    given.at_default(max_resample=100, autopri=0.05, emburn=[0, 0])
    given.finish(_NEAREST)
    if (
        options["ridge"]
        and options["unit_effects"]
        and (options["polytime"] or options["splinetime"])
    ):
        port.note(
            call,
            "`empri` also shrinks each unit's curve. Amelia builds it from raw times and pyimpute "
            "from centred ones, so the two priors differ, and checks may not agree.",
        )
    if logs:
        port.note(call, "Amelia's imputed values under `logs` are 1 too large. The port's are not.")
    if (
        frame.drop(columns=[*columns["ignore"], *columns["time"], *columns["unit"]])
        .isna()
        .all(axis=1)
        .any()
    ):
        port.note(call, "Amelia leaves a row with no values empty. The port imputes it.")

    def drawing(times: int, seed: int) -> Any:
        return invoke("pi.impute", data, "emb", m=times * m, seed=seed, **options)

    port.add_drawn(call, drawing(1, port.seed + len(port.sources)), redraw=drawing)


def bind(port: Port, call: Call) -> None:
    parts = [port.source_of(each).name for each in call.arguments.values()]
    port.add_drawn(call, invoke("pi.combine", *parts))


def _names(frame: pd.DataFrame, given: Any) -> list[str]:
    return [each if isinstance(each, str) else frame.columns[each - 1] for each in as_list(given)]


def _require_plain_scale(argument: str, columns: set[str]) -> None:
    if columns:
        raise UnportableError(
            f"Amelia reads `{argument}` for {', '.join(sorted(columns))} on the transformed scale.",
            "Give bounds= or cell_priors= to pi.impute on the data's own scale.",
        )


def _bounds(frame: pd.DataFrame, rows: pd.DataFrame | None, changed: set[str]) -> Any:
    if rows is None:
        return None
    limits = {frame.columns[int(j) - 1]: (low, high) for j, low, high in rows.to_numpy()}
    _require_plain_scale("bounds", changed & set(limits))
    return limits


def _priors(port: Port, call: Call, rows: pd.DataFrame | None, changed: set[str]) -> Any:
    if rows is None:
        return None
    names = call.result["data"].columns
    priors = [
        (int(i) - 1 if i else None, names[int(j) - 1], *rest) for i, j, *rest in rows.to_numpy()
    ]
    _require_plain_scale("priors", changed & {prior[1] for prior in priors})
    if len(priors) <= _MOST_WRITTEN or any(prior[0] is None for prior in priors):
        return priors
    labels = ["mean", "sd"] if rows.shape[1] == 4 else ["low", "high", "confidence"]
    table = pd.DataFrame(priors, columns=["row", "column", *labels]).astype({"column": "category"})
    saved = port.program.data(table, "priors", call.line)
    return source("list({})", method(saved, "itertuples", index=False))
