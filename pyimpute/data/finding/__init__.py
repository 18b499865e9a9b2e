"""Finding a questionnaire's rules in its answers. Each kind of rule has a file."""

from collections.abc import Collection, Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Ints
from pyimpute._support.limits import MAX_LEVELS
from pyimpute.data.columns import Column
from pyimpute.data.finding.derivations import as_findings
from pyimpute.data.finding.forced import find_forced
from pyimpute.data.finding.grouping import collapsed, find_cluster_level, find_groups, group_codes
from pyimpute.data.finding.identities import Identity, find_identities
from pyimpute.data.finding.items import Item
from pyimpute.data.finding.needs import Needs
from pyimpute.data.finding.not_asked import find_not_asked, find_tick_boxes
from pyimpute.data.finding.orders import find_orders
from pyimpute.data.finding.recodes import find_recodes
from pyimpute.data.finding.weights import find_weights
from pyimpute.data.rules import Finding, Rules, operands
from pyimpute.data.table import Table, encode, encode_column
from pyimpute.formulas import parse_expression


def find_rules(
    frame: pd.DataFrame,
    columns: Sequence[Column],
    *,
    declared: Rules,
    clusters: Ints | None,
    unasked: Mapping[Hashable, Bools],
    typed: Collection[Hashable],
    context: Collection[Hashable],
    table: Table | None = None,
    every_column: bool = False,
) -> list[Finding]:
    """The rules that the data show and `declared` does not settle. None is circular.

    Args:
        frame: The data.
        columns: Every column's type.
        declared: The user's own rules.
        clusters: Each row's cluster, numbered from 0.
        unasked: The blank cells that a file's codes say were not asked.
        typed: The columns whose type the user gave.
        context: Ignored columns that conditions may still name.
        table: The columns as numbers, if they have been encoded already.
        every_column: Whether to seek rules among complete columns too, for the gaps of other rows.
    """
    table = table or encode(frame, columns)
    pairs = zip(table.columns, table.values.T, strict=True)
    items = [Item(column, values, unasked.get(column.name)) for column, values in pairs]
    items = [each for each in items if each.answers]
    needs = Needs(declared, [each.name for each in columns])
    ruled = {*declared.applies, *declared.derived, *declared.bounds, *declared.censored}
    named = {*typed, *ruled, *(name for each in needs.direct.values() for name in each)}

    found = find_weights([each for each in items if each.name not in named])
    weights = {each.column for each in found}
    items = [each for each in items if each.name not in weights]
    if clusters is None:
        if declared.groups is None:
            found += find_groups(frame, [each for each in columns if each.name not in context])
        if (groups := declared.with_found(found).groups) is not None and groups is not False:
            clusters = group_codes(frame, groups)

    # A censored column's blanks are explained, and a declared result's are computed.
    computed = {name for name, text in declared.derived.items() if text}
    explained = {*declared.applies, *declared.censored, *computed}
    found += (boxes := find_tick_boxes([each for each in items if each.name not in explained]))
    varying = [each for each in items if len(each.distinct) > 1]
    if not varying:
        return found

    free = [each for each in varying if each.name not in computed]
    settled = {*declared.derived, *declared.censored}
    identities = find_identities(free, settled)
    settled |= {each.result.name for each in identities}
    shared = {} if clusters is None else collapsed(free, clusters)
    identities += _recodes(free, settled, shared)
    needs.parts = {each.result.name: [part.name for part in each.parts] for each in identities}

    absent = _declared_absent(frame, columns, declared, unasked)
    ticked = {each.column for each in boxes} | {n for n, v in declared.applies.items() if not v}
    gates = [each for each in items if len(each.distinct) > 1 or each.name in ticked]
    gates.sort(key=lambda each: (each.gaps, each.name in needs.parts))
    gates += _context_items(frame, context, clusters)
    targets = [each for each in varying if each.name not in explained]
    found += find_not_asked(targets, gates, clusters, needs, absent)
    for identity in identities:
        fresh = as_findings(identity, needs, absent)
        found += [e for e in fresh if e.option != "bounds" or e.column not in declared.bounds]

    derived = {each.column for each in found if each.option == "derived"}
    drawn = [each for each in free if each.name not in derived]
    found += find_orders(drawn, {*declared.bounds, *declared.censored}, shared, every_column)
    known = {frozenset([each.result, *each.parts]) for each in identities}
    found += find_forced(drawn, known, shared, every_column)
    undeclared = [each for each in drawn if each.gaps and each.name not in declared.cluster_level]
    return found + find_cluster_level(undeclared, shared)


def _recodes(
    items: Sequence[Item], settled: Collection[Hashable], shared: Mapping[Hashable, Item]
) -> list[Identity]:
    """Between two cluster-level columns, the evidence is the clusters and not the rows."""
    confirmed = {each.result.name for each in find_recodes(list(shared.values()), settled)}
    return [
        each
        for each in find_recodes(items, settled)
        if each.result.name in confirmed or not {each.result.name, each.parts[0].name} <= {*shared}
    ]


def _declared_absent(
    frame: pd.DataFrame,
    columns: Sequence[Column],
    declared: Rules,
    unasked: Mapping[Hashable, Bools],
) -> dict[Hashable, Bools]:
    """The blank cells that are known not to apply."""
    absent = dict(unasked)
    spelled = {str(each.name): each for each in columns}
    for name in declared.order([each.name for each in columns]) if declared.applies else ():
        if (rule := declared.applies.get(name, True)) is True:
            continue
        blank = frame[name].isna().to_numpy()
        if isinstance(rule, str):
            condition = parse_expression(rule)
            gates = [spelled[each] for each in condition.columns]
            blank = blank & ~condition.holds(operands(frame, gates) or frame)
            unknown = condition.evaluate(operands(frame, gates) or frame).isna().to_numpy()
            lacking = [absent[each.name] for each in gates if each.name in absent]
            blank &= np.logical_or.reduce([~unknown, *lacking])
        absent[name] = blank | absent.get(name, np.False_)
    return absent


def _context_items(
    frame: pd.DataFrame, context: Collection[Hashable], clusters: Ints | None
) -> list[Item]:
    """Strata and groups. Blanks that follow the weights or the clusters are nonresponse."""
    items = []
    for name in frame.columns[frame.columns.isin(list(context))] if context else ():
        levels = pd.Index(np.asarray(frame[name].dropna().unique()))
        fractions = levels.dtype.kind == "f" and (levels % 1).any()
        most = MAX_LEVELS if clusters is None else min(MAX_LEVELS, int(clusters.max()))
        if 1 < len(levels) <= min(most, len(frame) / 20) and not fractions:
            column = Column(name, "nominal", "context", pd.factorize(levels, sort=True)[1])
            items.append(Item(column, encode_column(frame[name], column)))
    return items
