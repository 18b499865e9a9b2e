"""mice's calls that impute. The model is read from the result, as that version of mice built it."""

from typing import Any

import numpy as np
import pandas as pd

from pyimpute.conditionals import JOINT_NAMES, NAMES, arguments_of
from pyimpute.conditionals.registry import defaults_of
from pyimpute.formulas import parse_expression
from pyimpute.mice.method_options import MiceOptions
from validation.agreement.case import Margin
from validation.migration.calls.changes import saved_data
from validation.migration.code import Name, invoke, method, source
from validation.migration.port import Arguments, Port, UnportableError, one_or_all
from validation.migration.record import Call, Earlier, as_list

_IN_THE_RESULT = "data m method predictorMatrix where blocks formulas calltype visitSequence post"
_OWN_MODEL = "Write it as a pi.Conditional (docs/architecture.md), and give that in models=."


def mice(port: Port, call: Call) -> None:
    given, result = Arguments(port, call), call.result
    data = saved_data(port, call, result["data"], call.label)
    models = _models(port, call)
    seed = given.take("seed")
    options = {
        "iterations": None if result["iterations"] == 5 else result["iterations"],
        "ignore": one_or_all(result["text"]),
        **_structure(port, call, models),
        "post": _post(port, call),
        **_tables(port, given),
        **{key: given.take(key.replace("_", ".")) for key in _SCREENING},
    }
    given.used(*_IN_THE_RESULT.split(), "defaultMethod", "maxit")
    given.idle("printFlag", "print", "pri")
    options["model_options"] = _model_options(port, given, models)
    given.finish()
    if any(model in JOINT_NAMES[1:] for model in models.values()):
        port.note(call, "jomoImpute and panImpute are pyimpute's own samplers of the same models.")

    _note_old_polr(port, call, models)

    def drawing(times: int, seed: int) -> Any:
        return invoke("pi.impute", data, "mice", m=times * result["m"], seed=seed, **options)

    first = drawing(1, abs(seed) if isinstance(seed, int) else port.seed + len(port.sources))
    port.add_drawn(call, first, redraw=drawing, wanted=result["iterations"] > 0)


_SCREENING = ("eps", "remove_constant", "remove_collinear")


def resume(port: Port, call: Call) -> None:
    given = Arguments(port, call)
    earlier = _drawn(port, given.take("obj"))
    if given.take("newdata") is not None:
        raise UnportableError(
            "`newdata` applies a fitted sampler to other rows.",
            "Impute both sets of rows together, with the new ones in holdout=; or use pi.Imputer.",
        )
    value = method(earlier, "resume", given.take("maxit", 1))
    given.idle("printFlag", "print")
    given.finish()
    port.add_drawn(call, value)


def bind(port: Port, call: Call) -> None:
    along = {"cbind.mids": "columns", "rbind.mids": "rows"}.get(call.name)
    first, *others = (each for each in call.arguments.values() if each is not None)
    parts = [_drawn(port, first), *(_drawn(port, x) for x in others if isinstance(x, Earlier))]
    if len(parts) == 1:
        whole, known = call.result["data"], port.source_of(first).call.result["data"]
        extra = whole.iloc[len(known) :] if along == "rows" else whole.iloc[:, known.shape[1] :]
        parts.append(port.program.data(extra.reset_index(drop=True), "extra", call.line))
    port.add_drawn(call, invoke("pi.combine", *parts, along=along))


def quickpred(port: Port, call: Call) -> None:
    given = Arguments(port, call)
    frame = given.take("data")
    data = saved_data(port, call, frame, call.label)
    limits = {key: given.take(key) for key in ("mincor", "minpuc")}
    options = {
        key: x if np.isscalar(x) or x is None else np.asarray(x).tolist()
        for key, x in limits.items()
    }
    for key in ("include", "exclude"):
        options[key] = one_or_all(name for name in as_list(given.take(key)) if name in frame)
    value = invoke("pi.mice.quickpred", data, **options, method=given.take("method"))
    given.finish()
    name = port.program.add(port.name_for(call), "predictors", value, call.line)
    ours = port.program.evaluate(name, port.own)
    port.compare(call, "quickpred: predictor matrix", ours, call.result["value"], Margin(1e-9))
    port.made[call.id] = name


def _drawn(port: Port, argument: Any) -> Name:
    if not (found := port.source_of(argument)).drawn_by:
        raise UnportableError(
            "It carries on from imputations that were changed or made elsewhere.",
            "Call imps.resume or pi.combine first, and change the data afterwards.",
        )
    return found.name


def _note_old_polr(port: Port, call: Call, models: dict[str, str]) -> None:
    version = port.record.versions["mice"]
    affected = [name for name in call.result["unsorted"] if models.get(name) == "polr"]
    if affected and tuple(map(int, version.split(".")[:2])) < (3, 18):
        port.note(
            call,
            f"R is wrong: in mice {version}, polr takes the levels of {', '.join(affected)} in "
            "alphabetical order. The port keeps their own order, as newer mice does, so checks may "
            "not agree. Update mice, or number the labels.",
        )


def _default_model(data: pd.DataFrame, columns: list[str]) -> str:
    def of(column: pd.Series) -> int:
        if column.dtype != "category":
            return int(column.dtype == "boolean")
        return 1 if len(column.cat.categories) <= 2 else 3 if column.cat.ordered else 2

    types = {of(data[name]) for name in columns}
    return MiceOptions().default_models[types.pop() if len(types) == 1 else 0]


def _models(port: Port, call: Call) -> dict[str, str]:
    """The model of each block that has cells to impute."""
    result, models = call.result, {}
    for block, model in result["methods"].items():
        columns = result["blocks"][block]
        if not result["where"][columns].any(axis=None) or set(columns) <= set(result["text"]):
            continue
        known = model in ("", *NAMES, *JOINT_NAMES) and model not in result["own_methods"]
        if not known and not model.startswith("~"):
            default = _default_model(result["data"], columns)
            reason = f"{block} is imputed by mice.impute.{model}, an R function that is not mice's"
            port.problem(call, f"{reason}. The port uses {default} instead.", _OWN_MODEL)
            model = default
        models[block] = model
    return models


def _structure(port: Port, call: Call, models: dict[str, str]) -> dict[str, Any]:
    result, data = call.result, call.result["data"]
    text = set(result["text"])
    blocks = {
        name: kept
        for name, all_ in result["blocks"].items()
        if (kept := [c for c in all_ if c not in text])
    }
    plain = blocks == {name: [name] for name in data if name not in text}
    drawn = [block for block, model in models.items() if model]
    formulas = {b: result["formulas"][b] for b in result["by_formula"] if b in drawn}
    formulas = {b: formula for b, formula in formulas.items() if not models[b].startswith("~")}
    unusual = {b: m for b, m in models.items() if m != _default_model(data, blocks[b])}
    alike = len(unusual) == len(models) > 1 and len(set(unusual.values())) == 1

    visits = [block for block in result["visits"] if block in drawn]
    usual = sorted(drawn, key=lambda block: models[block].startswith("~"))
    if visits != usual and "visitSequence" not in call.arguments:
        port.note(
            call,
            f"mice {port.record.versions['mice']} visits a passive term in its column's place, and "
            "pyimpute after the others. The port keeps that mice's order.",
        )
    by_matrix = [b for b in drawn if b not in formulas and not models[b].startswith("~")]
    only_formulas = bool(formulas) and set(formulas) == set(blocks)
    return {
        "models": next(iter(unusual.values())) if alike else unusual or None,
        "blocks": None if only_formulas or (plain and not formulas) else blocks,
        "formulas": formulas or None,
        "predictors": _predictors(port, call, {block: blocks[block] for block in by_matrix}),
        "visits": visits if visits != usual and visits else None,
    }


def _predictors(port: Port, call: Call, blocks: dict[str, list[str]]) -> Any:
    asked = call.arguments.get("predictorMatrix")
    matrix = call.result["predictors"].drop(columns=call.result["text"])
    if isinstance(asked, Earlier) and asked.id in port.made and not call.result["text"]:
        quick = port.record.calls[asked.id].result["value"]
        if matrix.loc[list(blocks)].equals(quick.reindex(list(blocks))):
            return port.made[asked.id]
    rows: dict[str, Any] = {}
    for block, columns in blocks.items():
        codes = {name: int(code) for name, code in matrix.loc[block].items() if code}
        if len(columns) > 1 or codes != {name: 1 for name in matrix if name not in columns}:
            rows[block] = list(codes) if set(codes.values()) <= {1} else codes
    return rows or None


def _post(port: Port, call: Call) -> dict[str, str] | None:
    steps = {}
    for column, text in dict(call.result["post"] or {}).items():
        with port.attempting(call):
            if text is None or not set(parse_expression(str(text)).columns) <= set(
                call.result["data"]
            ):
                raise UnportableError(
                    f"`post` for {column} is R code that does more than replace its draws. The "
                    "port runs without it.",
                    "Give post= an expression, or a Python function of the rows just imputed.",
                )
            steps[column] = str(text)
    return steps or None


def _tables(port: Port, given: Arguments) -> dict[str, Any]:
    call, data, options = given.call, given.call.result["data"], dict[str, Any]()
    where = call.result["where"][data.columns].reset_index(drop=True)
    if not where.equals(data.isna()):
        options["where"] = port.program.data(where, "where", call.line)
    if any(held := as_list(given.take("ignore"))):
        rows = port.program.data(pd.DataFrame({"holdout": held}), "rows", call.line)
        options["holdout"] = source('{}["holdout"]', rows)
    if (start := given.take("data.init")) is not None:
        options["start"] = port.program.data(start, "start", call.line)
    return options


def _model_options(port: Port, given: Arguments, models: dict[str, str]) -> dict[str, Any] | None:
    call, options = given.call, dict[str, dict[str, Any]]()
    used = [name for name in dict.fromkeys(models.values()) if name in (*NAMES, *JOINT_NAMES)]

    def taken(model: str, arguments: Arguments) -> dict[str, Any]:
        known = [key for key in arguments.left if key.replace(".", "_") in arguments_of(model)]
        return {key: _plain(port, call, arguments.left[key]) for key in known}

    for model in used:
        options[model] = taken(model, given)
        options[model] |= _other_defaults(port, call, model, options[model])
    given.used(*(key for each in options.values() for key in each))
    for block, blot in dict(given.take("blots") or {}).items():
        if blot and models.get(block) in used:
            arguments = Arguments(port, call, blot)
            options[block] = taken(models[block], arguments)
            arguments.used(*options[block])
            arguments.finish()
    return {key: each for key, each in options.items() if each} or None


def _plain(port: Port, call: Call, value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return port.program.data(value.rename(columns=str), "auxiliary", call.line)
    if not all(np.isscalar(each) for each in as_list(value)):
        raise UnportableError("A model's argument is an R function or object.", _OWN_MODEL)
    return value if np.isscalar(value) else as_list(value)


def _other_defaults(port: Port, call: Call, model: str, given: dict[str, Any]) -> dict[str, Any]:
    """Where this mice's defaults for a method differ from pyimpute's, the port states mice's."""
    ours, other = defaults_of(model), {}
    theirs = dict(dict(call.result["defaults"] or {}).get(model) or {})
    if model == "pmm" and theirs and "quantify" not in theirs:
        result = call.result
        matched = [
            b for b, each in result["methods"].items() if each == "pmm" and b in result["data"]
        ]
        if any(result["data"][block].dtype == "category" for block in matched):
            theirs["quantify"] = False
    for key, value in theirs.items():
        own = ours.get(key.replace(".", "_"))
        if own is not None and value is not None and value != own and key not in given:
            other[key] = value
            port.note(
                call,
                f"In mice {port.record.versions['mice']}, {model} has {key} = {value!r}; "
                f"pyimpute's default is {own!r}. The port keeps that mice's.",
            )
    return other
