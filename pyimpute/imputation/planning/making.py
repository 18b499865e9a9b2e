"""`plan`: everything that `impute` would decide, without drawing."""

import inspect
import pkgutil
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import listed
from pyimpute.data.columns import Column, as_frame, column_names
from pyimpute.data.frames import Frame
from pyimpute.data.rules import Finding, Rules
from pyimpute.imputation.groups import naming_group
from pyimpute.imputation.planning.record import Decision, Plan
from pyimpute.imputation.preparation import TYPES, Prepared, prepare
from pyimpute.imputation.registry import METHODS, RULES
from pyimpute.imputation.result import Imputations
from pyimpute.imputation.run import OF_THE_RUN, gathered, impute
from pyimpute.sampling.job import Run


def plan(
    data: Frame,
    method: str = "chained",
    m: int | None = None,
    *,
    engine: Engine = NATIVE,
    **options: Any,
) -> Plan:
    """Show what `impute` would do with the same arguments, and why. Nothing is drawn.

    Returns:
        A `Plan`: the types, the rules with their evidence, the models and the predictors. Edit it
        or `save` it, and give it or its path to `impute(data, plan=)`.

    >>> plan = pi.plan(pi.datasets.tyrbs())
    >>> plan.types["Q12"], plan.table.model["Q12"]
    ('ordinal', 'ordinal')
    >>> plan.models["Q12"] = "pmm"
    >>> pi.impute(pi.datasets.tyrbs(), m=2, plan=plan).plan.models
    {'Q12': 'pmm'}
    """
    frame = as_frame(data)
    given = gathered({k: v for k, v in options.items() if k not in OF_THE_RUN}, frame.index)
    run = {"m": m, "seed": given.pop("seed", None)}
    made = _planned(frame, method, given, engine)
    made.options |= {name: value for name, value in run.items() if value is not None}
    return made


# The options are `impute`'s, and `help` shows them so.
plan.__signature__ = inspect.signature(plan).replace(  # type: ignore[attr-defined]
    parameters=[
        inspect.signature(plan).parameters.get(name, each)
        for name, each in inspect.signature(impute).parameters.items()
        if name not in (*OF_THE_RUN, "options")
    ]
)


def plan_of(imps: Imputations) -> Plan | None:
    """The plan that a result followed; None if it was made elsewhere."""
    if imps.method not in METHODS:
        return None
    if recipe := imps.recipe:
        given = {**recipe.options, "find_rules": list(imps.findings)}
        return _planned(recipe.data, imps.method, given, recipe.engine)
    # The data have changed since the call, so it is told from what the result holds.
    defaults = {each.name: each.default for each in fields(METHODS[imps.method].options)}
    given = {
        name: value
        for name, default in (defaults | {"by": None}).items()
        if (value := imps.settings.get(name)) is not None and value is not default
    }
    given["ordinal"] = {each.name: list(each.levels) for each in imps.columns if each.categorical}
    decisions = {each.name: Decision(each.kind, each.reason) for each in imps.columns}
    given |= imps.design
    made = _recorded(imps.method, given, imps.columns, imps.rules, imps.findings)
    return replace(made, decisions=decisions)


def _planned(frame: pd.DataFrame, method: str, given: Mapping[str, Any], engine: Engine) -> Plan:
    prepared = prepare(frame, method, given, native=engine.name == NATIVE.name)
    columns = [each for each in prepared.columns if each.name in frame]
    made = _recorded(method, given, columns, prepared.known.rules, prepared.findings)
    models, decisions = _foreseen(prepared, method, engine), {}
    for column in columns:
        blanks = int((series := frame[column.name]).isna().sum())
        gaps = int(np.count_nonzero(prepared.known.gaps(series)))
        model = ("derived", "") if column.name in prepared.known.identities else ("", "")
        decisions[column.name] = Decision(
            column.kind, column.reason, gaps, blanks - gaps, *models.get(column.name, model)
        )
    return replace(made, decisions=decisions, notes=prepared.notes)


def _recorded(
    method: str,
    given: Mapping[str, Any],
    columns: Sequence[Column],
    rules: Rules,
    findings: Sequence[Finding],
) -> Plan:
    options = {k: v for k, v in given.items() if k not in (*TYPES, *RULES, "find_rules")}
    if rules.groups is not None:
        options["groups"] = rules.groups
    names = [each.name for each in columns]
    by_column: dict[str, Any] = {keyword: dict(getattr(rules, keyword)) for keyword in RULES}
    # A method's own limits may be labels, which are no rule's.
    by_column["bounds"] |= {name: tuple(each) for name, each in given.get("bounds", {}).items()}
    if isinstance(options.get("models"), Mapping):
        by_column["models"] = dict(options.pop("models"))
    if isinstance(chosen := options.get("predictors"), Mapping) and set(chosen) <= set(names):
        by_column["predictors"] = {
            name: dict(each)
            if isinstance(each, Mapping)
            else column_names("predictors", each, names)
            for name, each in options.pop("predictors").items()
        }
    orders = given["ordinal"] if isinstance(given.get("ordinal"), Mapping) else {}
    return Plan(
        method,
        types={each.name: each.kind for each in columns},
        levels={
            each.name: each.levels.tolist()
            for each in columns
            if each.kind == "ordinal" and orders.get(each.name) is not None
        },
        skips=[*options.pop("skips", ()), *(f.value for f in findings if f.option == "skips")],
        options=options,
        findings=list(findings),
        **by_column,
    )


def _foreseen(prepared: Prepared, method: str, engine: Engine) -> dict[Hashable, tuple[str, str]]:
    """Each imputed column's model and predictors, in the first group of `by` that imputes it."""
    found: dict[Hashable, tuple[str, str]] = {}
    for group in prepared.groups:
        if not (table := group.screened.varying).gap_count:
            continue
        names, models = table.names, {}
        if foresee := METHODS[method].foresee:
            with naming_group(group.label):
                models = pkgutil.resolve_name(foresee)(group.job(Run(1, 0), engine), group.options)
        for name, rows in zip(names, table.gap_rows, strict=True):
            if len(rows) and name not in prepared.known.identities:
                model, predictors = models.get(name, (method, None))
                found.setdefault(name, (model, _in_words(name, predictors, names)))
    return found


def _in_words(name: Hashable, predictors: Sequence[Hashable] | None, names: list[Hashable]) -> str:
    if predictors is None:
        return ""
    unused = [each for each in names if each != name and each not in predictors]
    if len(predictors) <= len(unused):
        return listed(predictors, 4, quote=str) or "none"
    return f"all but {listed(unused, 4, quote=str)}" if unused else "all"
