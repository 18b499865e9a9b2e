"""Which rules a run obeys: those declared, those found, and what its method can do."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Ints
from pyimpute._support.display import Part, bullets
from pyimpute._support.errors import InputError, col, cols, listed, option
from pyimpute.data.columns import Column, column_names
from pyimpute.data.identities import is_number
from pyimpute.data.questionnaire import Questionnaire
from pyimpute.data.rules import Finding, Rules, limiting_columns

_UNDOING: dict[str, Any] = {
    "applies": True,
    "derived": False,
    "bounds": (None, None),
    "cluster_level": False,
}


def said(finding: Finding) -> str:
    """What a found rule says."""
    name, value = finding.column, finding.value
    match finding.option:
        case "applies":
            return f"{name} applies only where {value}" if value else f"{name} keeps its blanks"
        case "derived":
            return f"{name} is {value}"
        case "bounds":
            ends = zip(("at least", "at most"), value, strict=True)
            return f"{name} is " + " and ".join(f"{side} {x}" for side, x in ends if x is not None)
        case "cluster_level":
            return f"{name} has one value in a cluster"
        case "groups":
            return f"Rows with the same {name} share an effect"
        case "skips":
            sides = (
                " and ".join(f"{k} is {listed(np.ravel(v).tolist())}" for k, v in s.items())
                for s in value
            )
            return "If {}, then {}".format(*sides)
    return f"{name} is not modelled"


def undoing(finding: Finding) -> str:
    """The option that sets a found rule aside."""
    keyword, name = finding.option, finding.column
    if keyword in _UNDOING:
        value = _UNDOING[keyword]
        text = f"{name}={',' if keyword == 'bounds' else str(value).lower()}"
        return option(keyword, text, spelled=f"{keyword}={ ({name: value})!r}")
    if keyword == "ignore":
        return option("continuous", name)
    return option("groups" if keyword == "groups" else "find_rules", False)


def finding_parts(findings: Sequence[Finding]) -> Iterator[Part]:
    """The rules found, as a result or a plan prints them."""
    if findings:
        yield "Rules found in the data:"
        yield from bullets([f"{said(f)}. {f.evidence} To undo: {undoing(f)}" for f in findings])


def with_order(
    findings: list[Finding], declared: Rules, frame: pd.DataFrame, low: Hashable, high: Hashable
) -> list[Finding]:
    """With the rule that a formula implies, however few the rows, if their answers keep it."""
    pair, rules = frame[[low, high]], declared.with_found(findings)
    limits = {name: [*rules.bounds.get(name, (None, None))] for name in (low, high)}
    needless = limits[low][1] == high or limits[high][0] == low or not pair.isna().any(axis=None)
    if (
        needless
        or not all(map(is_number, (frame[low], frame[high])))
        or (pair[low] > pair[high]).any()
    ):
        return findings
    for name, side, other in ((high, 0, low), (low, 1, high)):
        if name not in declared.bounds and limits[name][side] is None and isinstance(other, str):
            limits[name][side] = other
            own = [x for x in findings if (x.option, x.column) == ("bounds", name)]
            why = " ".join([*(x.evidence for x in own), f"The formula counts {high} from {low}."])
            kept = [each for each in findings if each not in own]
            return [*kept, Finding("bounds", name, tuple(limits[name]), why)]
    return findings


def unmet(
    known: Questionnaire, frame: pd.DataFrame, obeys: Sequence[str]
) -> Iterator[tuple[str, Hashable, str]]:
    """The rules that need a sampler's help and would not get it: option, column and cause."""
    rules, spelled = known.rules, {str(name): name for name in frame} if known.identities else {}
    needed = [("applies", name, "rests on an imputed column") for name in known.varying]
    for name, identity in known.identities.items():
        parts = [known.gaps(frame[spelled[part]]) for part in identity.expression.columns]
        if (np.any(parts, axis=0) & frame[name].notna().to_numpy()).any():
            needed.append(("derived", name, "is known in rows that lack some of its parts"))
    needed += [("bounds", n, "has limits") for n, x in rules.bounds.items() if x != (None, None)]
    needed += [("censored", name, "is censored") for name in rules.censored]
    for name in rules.shared:
        if known.gaps(frame[name]).any():
            needed.append(("cluster_level", name, "needs one draw for each cluster"))
    if rules.grouped:
        needed.append(("groups", rules.groups, "groups the rows"))
    return (each for each in needed if each[0] not in obeys)


def refusal(keyword: str, name: Hashable, cause: str, method: str) -> InputError:
    return InputError(
        f"Column {col(name)} {cause} ({option(keyword)}), which {method} cannot obey. Use "
        f"{option('method', 'chained')} on the Python engine, or drop that rule."
    )


def rule_roles(rules: Rules) -> dict[Hashable, str]:
    """The columns that rules use and that are never imputed."""
    brackets = [name for each in rules.censored.values() for name in limiting_columns(each)]
    groups = [rules.groups] if rules.grouped else []
    return dict.fromkeys(brackets, "a censoring limit") | dict.fromkeys(groups, "groups")


def with_groups(frame: pd.DataFrame, rules: Rules, clusters: Ints | None) -> Ints | None:
    """The clusters that the model sees. A row with no identifier is a group of its own."""
    if not rules.grouped:
        if clusters is None and (level := rules.shared):
            raise InputError(f"{cols(level)} can be cluster-level only with {option('cluster')}.")
        return clusters
    if clusters is not None:
        raise InputError(f"Give {option('cluster')} or {option('groups')}, not both.")
    codes = pd.factorize(frame[rules.groups])[0]
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def read_where(frame: pd.DataFrame, where: Any) -> Mapping[Hashable, Bools]:
    """For each column that `where` has, the cells to impute."""
    if where is None:
        return {}
    if isinstance(where, np.ndarray) and where.shape == frame.shape:
        where = pd.DataFrame(where, frame.index, frame.columns)
    aligned = isinstance(where, pd.DataFrame) and where.index.equals(frame.index)
    if not aligned or any(d.kind != "b" for d in where.dtypes) or where.isna().any(axis=None):
        raise InputError(
            f"{option('where')} takes a frame of True and False, with the data's index and some or "
            "all of its columns."
        )
    names = column_names("where", where.columns, frame.columns)
    return {name: where[name].to_numpy(dtype=bool) for name in names}


def group_rows(frame: pd.DataFrame, by: Sequence[Hashable]) -> dict[str, Ints]:
    """Each group's label and rows; one, with no label, if there is no `by`."""
    if not by:
        return {"": np.arange(len(frame))}
    if incomplete := [name for name in by if frame[name].isna().any()]:
        raise InputError(
            f"Column {cols(incomplete)} has gaps, and {option('by')} needs every row's group. Fill "
            "them in, or make them a group of their own."
        )
    groups = frame.groupby(list(by), observed=True, sort=False).ngroup().to_numpy()
    rows = np.split(groups.argsort(kind="stable"), np.bincount(groups).cumsum()[:-1])
    labels = [", ".join(f"{name} = {frame[name].iloc[own[0]]}" for name in by) for own in rows]
    if alike := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(
            f"More than one group of {option('by')} reads as {alike[0]}, as a number and its text "
            f"would. Give column {cols(by)} values of one kind."
        )
    return dict(zip(labels, rows, strict=True))


def as_carried(columns: Sequence[Column], reasons: Mapping[Hashable, str]) -> list[Column]:
    return [
        replace(each, kind="ignored", reason=reasons[each.name], levels=each.levels[:0])
        if each.name in reasons
        else each
        for each in columns
    ]
