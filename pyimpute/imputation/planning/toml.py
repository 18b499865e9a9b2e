"""A plan as commented TOML, and back. Only plain values are built, so reading runs no code."""

import textwrap
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit

from pyimpute._support.errors import (
    InputError,
    PyimputeError,
    option,
    require_choice,
    require_count,
)
from pyimpute.imputation.plain_values import from_plain, to_plain
from pyimpute.imputation.planning.record import BY_COLUMN, Plan
from pyimpute.imputation.registry import METHODS

FORMAT = 1

_PREFACE = """\
A plan for pyimpute. Edit it, and follow it with
  pyimpute impute FILE --plan THIS_FILE   or   pi.impute(data, plan=THIS_FILE)
Only the rules that stand here are obeyed: delete one to undo it. A column takes
  type           "continuous", "ordinal", "nominal" or "ignored"
  levels         ["poor", "fair", "good"], for an ordinal column
  applies        "age >= 20"; true for everywhere, or false to keep every blank
  derived        "kg / (cm / 100)^2"
  bounds         {low = 0, high = "age"}; and censored likewise
  cluster_level  true
  model          "pmm"
  predictors     ["age", "sex"]"""
_KEYS = {"model" if name == "models" else name: name for name in ("levels", *BY_COLUMN)}
_LIMITS, _ENDS = ("bounds", "censored"), ("low", "high")


def plan_text(plan: Plan) -> str:
    lines = [f"# {line}" for line in _PREFACE.splitlines()]
    lines += ["", _entry("format", FORMAT), _entry("method", plan.method), "", "[options]"]
    evidence: dict[tuple, str] = {(f.option, f.column): f.evidence for f in plan.standing}
    for name, value in plan.options.items():
        if name == "groups":
            lines += _found(evidence.get((name, value)))
        lines.append(_entry(name, value))
    named = [*plan.types, *(name for each in _KEYS.values() for name in getattr(plan, each))]
    for name in dict.fromkeys(named):
        lines += ["", "[[column]]", *_column(plan, name, evidence)]
    for pair in plan.skips:
        lines += ["", "[[skip]]"]
        lines += _found(next((f.evidence for f in plan.findings if f.value == pair), None))
        lines += [_entry("if", pair[0]), _entry("then", pair[1])]
    return "\n".join([*lines, ""])


def _column(plan: Plan, name: Hashable, evidence: Mapping[tuple, str]) -> Iterator[str]:
    yield _entry("name", name)
    was = plan.decisions.get(name)
    was = was if was and was.kind == plan.types.get(name) else None
    yield from _found(evidence.get(("ignore", name)))
    if name in plan.types:
        yield _entry("type", plan.types[name]) + (f"  {_comment(was.reason)[0]}" if was else "")
    for key, keyword in _KEYS.items():
        if name in (entries := getattr(plan, keyword)):
            value = entries[name]
            if key in _LIMITS:
                value = {end: x for end, x in zip(_ENDS, value, strict=True) if x is not None}
            yield from _found(evidence.get((keyword, name)))
            yield _entry(key, value, keyword)
    if was and (was.gaps or was.not_asked):
        told = [f"Gaps: {was.gaps:,}.", f"Not asked: {was.not_asked:,}." * bool(was.not_asked)]
        if was.model and name not in plan.models:
            told.append(f"Model: {was.model}.")
        if was.predictors and name not in plan.predictors:
            told.append(f"Predictors: {was.predictors}.")
        yield from _comment(" ".join(filter(None, told)))


def _found(evidence: str | None) -> list[str]:
    return _comment(f"Found: {evidence}") if evidence else []


def _comment(text: str) -> list[str]:
    """A name or a label cannot end the comment that quotes it."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return [f"# {line}" for line in textwrap.wrap(printable, 98)]


def _entry(key: str, value: Any, keyword: str = "") -> str:
    if not _is_plain(value):
        raise InputError(
            f"A plan's file cannot hold this {option(keyword or key)}: it takes names, numbers and "
            "labels, and no tables or functions. Leave it out of the plan, and give it to impute "
            f"beside {option('plan')}."
        )
    return f"{tomlkit.key(key).as_string()} = {_written(to_plain(value)).as_string()}"


def _is_plain(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(map(_is_plain, (*value, *value.values())))
    if isinstance(value, list | tuple | set):
        return all(map(_is_plain, value))
    if isinstance(value, pd.DataFrame | pd.Series):
        return False
    return isinstance(value, str) or not isinstance(to_plain(value), str)


def _written(plain: Any) -> Any:
    """What TOML has no form for is a table with one key, its kind after a dollar sign."""
    if isinstance(plain, list):
        array = tomlkit.array()
        array.extend(map(_written, plain))
        return array
    if not isinstance(plain, dict | None):
        return tomlkit.item(plain)
    ((kind, parts),) = (plain or {"none": []}).items()
    if kind != "mapping" or any(not isinstance(k, str) or k.startswith("$") for k, _ in parts):
        parts = [(f"${kind}", parts)]
    table = tomlkit.inline_table()
    table.update({key: _written(item) for key, item in parts})
    return table


def _plain(written: Any) -> Any:
    if isinstance(written, list):
        return list(map(_plain, written))
    if not isinstance(written, dict):
        return written
    if len(written) == 1 and (key := next(iter(written))).startswith("$"):
        return None if key == "$none" else {key[1:]: _plain(written[key])}
    return {"mapping": [[key, _plain(item)] for key, item in written.items()]}


def read_plan(path: Path) -> Plan:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return _plan(from_plain(_plain(tomlkit.parse(text).unwrap())))
    except PyimputeError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{str(path)!r} cannot be read as a plan: {cause}. Mend it.") from error
    except (OSError, tomlkit.exceptions.TOMLKitError) as error:
        why = getattr(error, "strerror", error)
        raise InputError(f"The plan {str(path)!r} cannot be read: {why}.") from error


def _plan(document: dict[str, Any]) -> Plan:
    if document["format"] > FORMAT:
        raise InputError(f"The plan is in format {document['format']}. Upgrade pyimpute.")
    _require_keys(document, ["format", "method", "options", "column", "skip"])
    plan = Plan(document["method"], options=dict(document.get("options", {})))
    require_choice("method in the plan:", plan.method, METHODS)
    require_count("m", plan.options.get("m", 1))
    named = set()
    for entry in document["column"]:
        _require_keys(entry, ["name", "type", *_KEYS])
        if (name := entry["name"]) in named:
            raise ValueError(f"column {name!r} is there twice")
        named.add(name)
        if "type" in entry:
            plan.types[name] = entry["type"]
        for key in _KEYS.keys() & entry.keys():
            if key in _LIMITS and isinstance(limits := entry[key], dict):
                _require_keys(limits, _ENDS)
                entry[key] = tuple(map(limits.get, _ENDS))
            getattr(plan, _KEYS[key])[name] = entry[key]
    for entry in document.get("skip", ()):
        _require_keys(entry, ["if", "then"])
        plan.skips.append((entry["if"], entry["then"]))
    return plan


def _require_keys(table: Mapping[str, Any], known: Any) -> None:
    for key in table:
        require_choice("key in the plan:", key, known)
