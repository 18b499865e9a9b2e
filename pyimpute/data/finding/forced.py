"""Answers that the questionnaire's logic forces: empty cells that no correlation explains."""

import itertools
import math
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.data.finding.copula import fitted_table
from pyimpute.data.finding.items import (
    SEARCHED_ROWS,
    Item,
    but_for,
    independent,
    strays_allowed,
    thinned,
)
from pyimpute.data.rules import Finding

_MOST_LEVELS = 30
# With two levels, any empty corner fits a perfect correlation, so only a lesser one is an excuse.
_STRONGEST, _STRONGEST_OF_TWO = 0.99, 0.9
_FURTHER = 7.0


@dataclass(frozen=True, eq=False)
class _States:
    """An item's levels; or, for an amount, its zero and all the rest, which has no label."""

    item: Item
    count: int
    labels: list[Any]


@dataclass(frozen=True, eq=False)
class _Logic:
    first: _States
    second: _States
    allowed: Bools
    findings: list[Finding]
    expected: float


def find_forced(
    items: Sequence[Item],
    known: Collection[frozenset[Item]],
    shared: Mapping[Hashable, Item],
    every_column: bool,
) -> list[Finding]:
    """Pairs in `known` are explained already."""
    states = [each for each in map(_states, items) if each]
    if len(states) < 2:
        return []
    needed = 8 + 2 * math.log(len(states))
    found = [
        logic
        for first, second in _sparse_pairs(states, needed)
        if (every_column or first.item.gaps or second.item.gaps)
        and frozenset([first.item, second.item]) not in known
        and (logic := _logic(first, second, needed, shared))
    ]
    for logic in sorted(found, key=lambda each: each.expected):
        if _implied(logic, others := [each for each in found if each is not logic]):
            found = others
    return [finding for logic in found for finding in logic.findings]


def _states(item: Item) -> _States | None:
    count = len(item.distinct)
    if item.column.categorical:
        return _States(item, count, item.labels.tolist()) if count <= _MOST_LEVELS else None
    return _States(item, 2, [0]) if item.distinct[0] == 0 else None


def _codes(item: Item) -> Ints:
    """Each row's state; a blank's is one past the end."""
    return item.ranks if item.column.categorical else np.where(item.seen, item.values > 0, 2)


def _sparse_pairs(states: list[_States], needed: float) -> Iterator[tuple[_States, _States]]:
    """Those with cells that are all but empty in a sample, and would not be if independent."""
    total = len(states[0].item.seen)
    rows = thinned(np.arange(total), SEARCHED_ROWS)
    blocks = [np.arange(each.count)[:, None] == _codes(each.item)[rows] for each in states]
    marks = np.vstack(blocks, dtype="f4")
    counts, sizes = marks @ marks.T, [each.count for each in states]
    starts = np.cumsum([0, *sizes[:-1]])
    margins = np.add.reduceat(counts, starts, axis=1)
    shares = margins / np.maximum(np.add.reduceat(margins, starts, axis=0), 1).repeat(sizes, axis=0)
    expected = margins.repeat(sizes, axis=1) * shares.repeat(sizes, axis=1).T
    lacking = np.add.reduceat(np.where(counts <= 0.02 * expected, expected, 0), starts, axis=1)
    most = np.maximum.reduceat(lacking, starts, axis=0)
    enough = max(needed * len(rows) / total, 5)
    for i, j in np.argwhere(np.triu(np.maximum(most, most.T) >= enough, 1)):
        yield states[i], states[j]


def _logic(
    first: _States, second: _States, needed: float, shared: Mapping[Hashable, Item]
) -> _Logic | None:
    shape = first.count + 1, second.count + 1
    one, other = map(_codes, independent([first.item, second.item], shared))
    cells = one.astype(np.int64) * shape[1] + other
    table = np.bincount(cells, minlength=math.prod(shape)).reshape(shape)[:-1, :-1]
    held = np.ix_(table.any(axis=1), table.any(axis=0))
    if min(table[held].shape) < 2:
        return None
    expected = np.zeros(table.shape)
    expected[held] = _expected(table[held])
    allowed = np.ones(table.shape, dtype=bool)
    offers = [
        *_offers(first, second, table, expected, allowed),
        *_offers(second, first, table.T, expected.T, allowed.T),
    ]
    findings: list[Finding] = []
    total = 0.0
    offers.sort(key=lambda offer: -offer[0])
    for _, given, level, follower, shut, counts, means, open_cells in offers:
        if (fresh := means[shut & open_cells].sum()) < (_FURTHER if findings else needed):
            continue
        open_cells &= ~shut
        total += fresh
        kept = list(itertools.compress(follower.labels, ~shut))
        pair = {given.item.name: given.labels[level]}, {follower.item.name: _one_or_all(kept)}
        evidence = (
            f"So in all {counts.sum():,} such rows{but_for(counts[shut].sum())}, where a "
            f"correlation alone would give {means[shut].sum():,.0f} exceptions."
        )
        findings.append(Finding("skips", follower.item.name, pair, evidence))
    return _Logic(first, second, allowed, findings, total) if findings else None


def _one_or_all(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def _offers(
    given: _States, follower: _States, table: Ints, expected: Floats, allowed: Bools
) -> Iterator[tuple]:
    """For each level, the answers that it rules out: all but one, or one end of an order."""
    places = np.arange(follower.count)
    for level in range(len(given.labels)):
        counts, means = table[level], expected[level]
        shapes = [places != counts.argmax()]
        if follower.item.column.kind == given.item.column.kind == "ordinal":
            shapes += [side for end in places[1:] for side in (places < end, places >= end)]
        fitting = [
            shut
            for shut in shapes
            if shut[len(follower.labels) :].all()
            and counts[shut].sum() <= strays_allowed(2 * means[shut].sum())
        ]
        if fitting:
            shut = max(fitting, key=lambda each: means[each].sum() - 50 * counts[each].sum())
            yield means[shut].sum(), given, level, follower, shut, counts, means, allowed[level]


def _expected(table: Ints) -> Floats:
    """Under a correlation in the levels' own order or, if that fits better, in their best order."""
    strongest = _STRONGEST if min(table.shape) > 2 else _STRONGEST_OF_TWO
    rows, columns = np.sqrt(table.sum(axis=1)), np.sqrt(table.sum(axis=0))
    residuals = table / np.outer(rows, columns) - np.outer(rows, columns) / table.sum()
    left, _, right = np.linalg.svd(residuals)
    best = np.ix_(np.argsort(left[:, 0] / rows), np.argsort(right[0] / columns))
    reordered = np.empty(table.shape)
    reordered[best] = fitted_table(table[best], strongest)
    fits = fitted_table(table, strongest), reordered
    return max(fits, key=lambda each: (table * np.log(each)).sum())


def _implied(logic: _Logic, others: Sequence[_Logic]) -> bool:
    """Whether it follows from two others, through a third column that is seldom blank."""
    links = {(each.first, each.second): each.allowed for each in others}
    links |= {(second, first): allowed.T for (first, second), allowed in links.items()}
    ends = logic.first.item.seen & logic.second.item.seen
    return any(
        not (allowed @ links[middle, logic.second] & ~logic.allowed).any()
        and middle.item.seen[ends].mean() > 0.8
        for (start, middle), allowed in links.items()
        if start is logic.first and (middle, logic.second) in links
    )
