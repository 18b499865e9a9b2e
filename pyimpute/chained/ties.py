"""Columns that nearly determine one another, and drawing them together.

A row that lacks both "ever smoked" and "age at first cigarette" cannot move one cell at a time:
each holds the other where it started. Such a row draws the first from a model without the second,
and then the second given the first, which is a blocked Gibbs step (Liu, Wong and Kong 1994).
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyimpute._support.arrays import Bools, Ints

_EXTRA_VISITS_EACH = 2
_NEARLY_ALL = 0.9
_LEAST_SHARE = 0.0005


class Visit(NamedTuple):
    """Drawing `target` from a model that leaves out the columns in `without`.

    A gate's visit is `blind` to the follow-ups that its rows show no sign of having been asked,
    and a measurement's to the bands that its rows lack. That of an `outcome` fills no rows: its
    model weighs the draws of other visits.
    """

    target: int
    without: tuple[int, ...] = ()
    blind: tuple[int, ...] = ()
    outcome: bool = False


class Lacks(NamedTuple):
    """(columns, rows): the `gaps` that a model fills, which those of derived columns are not.

    The `free` gaps and the `unseen` cells leave out those that a bracket or a known result tells
    of, since a tied column that was drawn without them would lose what they tell.
    """

    gaps: Bools
    free: Bools
    unseen: Bools


@dataclass(frozen=True)
class Block:
    """The rows that lack exactly `lacking`, of the tied columns `members`, draw them together."""

    members: tuple[int, ...]
    lacking: tuple[int, ...]

    def visits(self, gaps: Bools, unseen: Bools) -> Iterator[tuple[Visit, Bools]]:
        pattern = np.isin(self.members, self.lacking)
        rows = (_lacks(self.members, gaps, unseen) == pattern[:, None]).all(axis=0)
        for done, target in enumerate(self.lacking[:-1], start=1):
            yield Visit(target, self.lacking[done:]), rows & gaps[target]


def _lacks(members: tuple[int, ...], gaps: Bools, unseen: Bools) -> Bools:
    """Beside two gaps, a blank counts as one: it tells nothing, and needs no pattern of its own."""
    own = gaps[list(members)]
    return own | unseen[list(members)] & (own.sum(axis=0) > 1)


class Total(Block):
    """The last member is derived from the others. Rows that lack it draw them without it."""

    def visits(self, gaps: Bools, unseen: Bools) -> Iterator[tuple[Visit, Bools]]:
        for item in self.members[:-1]:
            yield Visit(item, self.lacking), gaps[item] & gaps[self.members[-1]]


def connected_sets(links: Bools) -> list[tuple[int, ...]]:
    """The sets of two or more columns that a symmetric matrix of links joins."""
    labels = np.arange(len(links))
    for first, second in np.argwhere(np.triu(links)):
        labels[labels == labels[second]] = labels[first]
    sets = (np.flatnonzero(labels == label) for label in np.unique(labels))
    return sorted(tuple(members.tolist()) for members in sets if len(members) > 1)


def choose_blocks(
    direct: Bools, derived: Bools, lacking: Lacks, depths: Ints, leaders: Collection[int]
) -> list[Block]:
    """The blocks for each set of columns that ties of either kind join, with `leaders` first."""
    blocks, (_, gaps, unseen) = list[Block](), lacking
    for joined in connected_sets(direct | derived):
        members = tuple(sorted(joined, key=lambda j: (depths[j], j not in leaders)))
        lacks = gaps[list(members)]
        total = members[lacks.sum(axis=1).argmax()]
        items = [member for member in members if member != total]
        stuck = lacks.sum(axis=0) > 1
        if (
            len(items) > 1
            and depths[total] == depths[members[-1]]
            and not direct[np.ix_(items, items)].any()
            and gaps[total, stuck].sum() > _NEARLY_ALL * stuck.sum()
        ):
            blocks.append(Total((*items, total), (total,)))
        else:
            lacks = _lacks(members, gaps, unseen)
            blocks += [Block(members, members), *_partial_blocks(members, direct | derived, lacks)]
    return blocks


def _partial_blocks(members: tuple[int, ...], ties: Bools, lacks: Bools) -> Iterator[Block]:
    """The commonest patterns that lack a tied pair but not the whole set, within a budget."""
    partial = lacks[:, (lacks.sum(axis=0) > 1) & ~lacks.all(axis=0)]
    patterns, counts = np.unique(partial, axis=1, return_counts=True)
    room = _EXTRA_VISITS_EACH * len(members)
    for pattern in np.argsort(-counts, kind="stable")[:room]:
        lacking = np.array(members)[patterns[:, pattern]]
        common = counts[pattern] > _LEAST_SHARE * lacks.shape[1]
        if common and len(lacking) - 1 <= room and ties[np.ix_(lacking, lacking)].any():
            room -= len(lacking) - 1
            yield Block(members, tuple(lacking.tolist()))


def schedule(blocks: Sequence[Block], lacks: Lacks, depths: Ints) -> dict[Visit, Ints]:
    """Every visit in order, with the rows that it fills. Tied columns are visited together."""
    rows = {Visit(target): missing.copy() for target, missing in enumerate(lacks.gaps)}
    turns = {target: (target, 0) for target in range(len(rows))}
    for block in blocks:
        for visit, chosen in block.visits(lacks.free, lacks.unseen):
            rows[visit] = rows.get(visit, False) | chosen
            rows[Visit(visit.target)] &= ~chosen
        turns |= {member: (block.members[0], turn) for turn, member in enumerate(block.members)}
    order = sorted(rows, key=lambda each: (depths[each.target], turns[each.target], each.without))
    return {visit: np.flatnonzero(rows[visit]) for visit in order}
