"""From a frame and options to the tables that a method models."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import option, require_choice
from pyimpute.data.columns import Column, as_frame, column_names, decide_columns
from pyimpute.data.cutpoints import check_cutpoints, cut_columns
from pyimpute.data.finding import find_rules
from pyimpute.data.questionnaire import Questionnaire, deduce, read_questionnaire
from pyimpute.data.rules import Finding, Rules, read_rules
from pyimpute.data.table import Table, encode
from pyimpute.data.unasked import unasked_cells
from pyimpute.imputation import ruling
from pyimpute.imputation.groups import Group, Grouper
from pyimpute.imputation.registry import METHODS, RULES, Method
from pyimpute.sampling.options import MethodOptions
from pyimpute.survey.design import PARTS, Design, DesignArrays

TYPES = ("ordinal", "nominal", "continuous", "ignore")
COMMON = (*TYPES, "cutpoints", *RULES, "groups", "where", "by", "find_rules")


@dataclass(frozen=True, eq=False)
class Prepared:
    """A call, settled as far as it can be without drawing.

    Attributes:
        data: The incomplete data, as the method is to see them.
        deduced: The same with the cells that follow from the rules.
        columns: Their types, with those of derived columns as they were given.
        cuts: The cutpoints that are still to be applied.
        where: For the columns that `where=` has, the cells to impute.
        findings: The rules that were found and are obeyed. `known.rules` holds them too.
    """

    data: pd.DataFrame
    deduced: pd.DataFrame
    columns: list[Column]
    groups: list[Group]
    cuts: Mapping[Hashable, Floats]
    design: Design
    clusters: Ints | None
    options: MethodOptions
    known: Questionnaire
    where: Mapping[Hashable, Bools]
    findings: list[Finding]
    notes: list[str]


def prepare(
    frame: pd.DataFrame,
    method: str,
    given: Mapping[str, Any],
    *,
    native: bool = True,
    sought: Sequence[str] | None = None,
) -> Prepared:
    """Check the options, type the columns and settle the rules.

    Those `sought` are for other rows, in which any column may have gaps. No others are found.
    """
    require_choice("method", method, METHODS)
    entry = METHODS[method]
    design = Design(**{part: given.get(part) for part in PARTS}).among(frame)
    options, common = _options(entry, method, given, frame)
    obeys = entry.obeys if native else entry.obeys_in_r
    unasked, frame = unasked_cells(frame), options.storable(frame)
    if isinstance(derived := common.get("derived"), Mapping):
        frame = frame.reindex(columns=[*frame, *(name for name in derived if name not in frame)])
    declared = read_rules(common, frame.columns.tolist())
    cuts = check_cutpoints(frame, common.get("cutpoints"))
    data = cut_columns(frame, cuts) if entry.cuts_first else frame
    by = column_names("by", common.get("by"), frame.columns)
    roles = dict.fromkeys(by, "by") | design.columns | options.roles() | ruling.rule_roles(declared)
    latent = options.latent_columns(frame)
    columns = _typed(data, common, entry, roles, latent, cuts)
    arrays = design.read(frame)
    sampled = None if arrays is None else arrays.clusters
    table = None if entry.as_stored else encode(data, columns)

    findings: list[Finding] = []
    if isinstance(search := common.get("find_rules", True), list):
        findings = search  # A plan's, found when it was made.
    elif search and entry.found != "unsought":
        typed = [n for kind in TYPES for n in column_names(kind, common.get(kind), frame.columns)]
        findings = find_rules(
            data,
            columns,
            declared=declared,
            clusters=sampled,
            unasked=unasked,
            typed=typed,
            context=list(roles),
            table=table,
            every_column=sought is not None,
        )
        findings = [each for each in findings if sought is None or each.option in sought]
        drawn = options.drawn_columns()
        findings = [f for f in findings if f.option != "derived" or f.column not in drawn]
    if sought is None:
        for pair in options.orders(frame.columns.tolist()):
            findings = ruling.with_order(findings, declared, data, *pair)
    known = read_questionnaire(data, columns, declared, unasked)
    clusters = ruling.with_groups(frame, declared, sampled)
    for cause in ruling.unmet(known, deduce(data, columns, known, clusters), obeys):
        raise ruling.refusal(*cause, method if native else f"R's twin of {method}")
    findings, notes = _obeyable(findings, entry, obeys, data, columns, declared, unasked)
    if findings:
        known = read_questionnaire(data, columns, declared.with_found(findings), unasked)
        clusters = ruling.with_groups(frame, known.rules, sampled)
        weights = [each.column for each in findings if each.option == "ignore"]
        columns = ruling.as_carried(columns, dict.fromkeys(weights, "a survey weight"))
    if known.rules.grouped:
        arrays = replace(arrays or DesignArrays(), clusters=clusters)
    carried = [c for c in columns if c.kind == "ignored" and c.name not in known.identities]
    notes += [_carried_note(frame, each) for each in carried if each.name not in roles]
    if sought is None and table:
        known = _keeping_blanks(table, columns, known, cuts, notes)

    deduced = deduce(data, columns, known, clusters)
    columns = [_with_deduced_levels(each, data, deduced, known) for each in columns]
    where = ruling.read_where(frame, common.get("where"))
    modelled, encoded = [c for c in columns if c.name not in by], table if deduced is data else None
    grouper = Grouper(
        deduced, modelled, known, where, obeys, cuts, latent, findings, entry.as_stored, encoded
    )
    groups = []
    for label, rows in ruling.group_rows(frame, by).items():
        groups.append(group := grouper.group(label, rows, arrays, options))
        notes += [f"{label}: {note}" if label else note for note in group.screened.notes]
    left = {} if entry.cuts_first else cuts
    return Prepared(
        data,
        deduced,
        columns,
        groups,
        left,
        design,
        clusters,
        options,
        known,
        where,
        findings,
        notes,
    )


def findings_of(data: pd.DataFrame, types: Mapping[str, Any]) -> list[Finding]:
    """The rules that data show by themselves, given only the options that type columns."""
    frame = as_frame(data)
    return find_rules(
        frame,
        decide_columns(frame, **types),
        declared=Rules(),
        clusters=None,
        unasked=unasked_cells(data),
        typed=[name for kind in TYPES for name in column_names(kind, types.get(kind), frame)],
        context=(),
    )


def _options(
    entry: Method, method: str, given: Mapping[str, Any], frame: pd.DataFrame
) -> tuple[MethodOptions, dict[str, Any]]:
    """The method's own options, and those of every method."""
    own = [each.name for each in fields(entry.options)]
    for name in given:
        if name not in (*COMMON, *PARTS):
            require_choice(f"option of method {method}:", name, own)
    options = entry.options(**{name: value for name, value in given.items() if name in own})
    common = {name: value for name, value in given.items() if name in COMMON and value is not None}
    if "bounds" in own and "bounds" in common:
        # Such a method reads its own limits, which may be labels but not columns.
        ends = {name: np.ravel(np.array(x, dtype=object)) for name, x in common["bounds"].items()}
        for name, pair in ends.items():
            if any(end in frame for end in pair if isinstance(end, str)):
                raise ruling.refusal("bounds", name, "is limited by another", method)
        numbers = (name for name, x in ends.items() if all(isinstance(e, Real | None) for e in x))
        common["bounds"] = {name: common["bounds"][name] for name in numbers}
    return options, common


def _typed(
    data: pd.DataFrame,
    common: Mapping[str, Any],
    entry: Method,
    roles: Mapping[Hashable, str],
    latent: Sequence[Hashable],
    cuts: Mapping[Hashable, Floats],
) -> list[Column]:
    named = {kind: column_names(kind, common.get(kind), data.columns) for kind in TYPES}
    carried = {name: f"given as {role}" for name, role in roles.items() if role != "by"}
    measured = [*latent, *(() if entry.cuts_first else cuts)]
    ordinal = common.get("ordinal")
    columns = decide_columns(
        data,
        ordinal=ordinal if isinstance(ordinal, Mapping) else named["ordinal"],
        nominal=named["nominal"],
        continuous=[*(name for name in named["continuous"] if name not in cuts), *measured],
        ignore=[*named["ignore"], *carried],
        as_stored=entry.as_stored,
    )
    return ruling.as_carried(columns, carried)


def _obeyable(
    findings: list[Finding],
    entry: Method,
    obeys: Sequence[str],
    data: pd.DataFrame,
    columns: Sequence[Column],
    declared: Rules,
    unasked: Mapping[Hashable, Bools],
) -> tuple[list[Finding], list[str]]:
    """The found rules that this run will obey, and a note on the others."""
    kept = [each for each in findings if entry.found == "obeyed"]
    kept = [each for each in kept if each.option != "skips" or "skips" in obeys]
    while kept and "applies" not in obeys:
        known = read_questionnaire(data, columns, declared.with_found(kept), unasked)
        unmet = {cause[:2] for cause in ruling.unmet(known, data, obeys)}
        if not (lost := [each for each in kept if (each.option, each.column) in unmet]):
            break
        kept = [each for each in kept if each not in lost]
    if not (left := [ruling.said(each) for each in findings if each not in kept]):
        return kept, []
    return kept, [
        f"The data suggest rules that this run does not obey: {'; '.join(left)}. "
        f"{option('method', 'chained')} on the Python engine does."
    ]


def _keeping_blanks(
    table: Table,
    columns: Sequence[Column],
    known: Questionnaire,
    cuts: Mapping[Hashable, Floats],
    notes: list[str],
) -> Questionnaire:
    """One value and blanks may be a tick box, so those blanks stay unless a rule says otherwise."""
    carried = (each.name for each in columns if each.kind == "ignored")
    ruled = {*known.rules.applies, *known.identities, *known.rules.censored, *cuts, *carried}
    blank = dict(known.blank)
    for at, (name, low, high) in enumerate(zip(table.names, *table.extremes, strict=True)):
        if low == high and name not in ruled and (gaps := np.isnan(table.values[:, at])).any():
            blank[name] = gaps
            undo = ruling.undoing(Finding("applies", name, False, ""))
            notes.append(f"{name}: one value and blanks, which stay; {undo} fills them.")
    return replace(known, blank=blank)


def _with_deduced_levels(
    column: Column, data: pd.DataFrame, deduced: pd.DataFrame, known: Questionnaire
) -> Column:
    name = column.name
    if not column.categorical or not (known.identities or known.rules.cluster_level):
        return column
    if deduced[name].dropna().isin(column.levels).all():
        return column
    kind: Any = {"nominal" if deduced[name].dtype == object else column.kind: [name]}
    kind = {} if data[name].isna().all() else kind
    return replace(decide_columns(deduced[[name]], **kind)[0], reason=column.reason)


def _carried_note(frame: pd.DataFrame, column: Column) -> str:
    gaps = int(frame[column.name].isna().sum())
    remain = f"; its {gaps:,} gaps remain" if gaps else ""
    return f"{column.name}: carried through, not modelled ({column.reason}){remain}."
