"""Columns that nearly determine one another, and drawing them together.

A row that lacks both "ever smoked" and "age at first cigarette" cannot move one cell at a time:
each holds the other where it started. Such a row draws the first from a model without the second,
and then the second given the first, which is a blocked Gibbs step (Liu, Wong and Kong 1994).
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.chained.coding import Singles
from pyimpute.chained.roots import inverse_root

# The squared canonical correlation of a pair is the autocorrelation of drawing them in turn.
_TIGHT = 0.8
# Measurements that are mostly missing together hold each other back sooner, and often in threes.
_TIGHT_TOGETHER, _MOSTLY = 0.55, 0.7
# Rows' worth of ridge, so that a coincidence of rare levels is no tie.
_RIDGE = 1.0
_EXTRA_VISITS_EACH = 2
_ROWS_EACH = 5
_NEARLY_ALL = 0.9
_LEAST_SHARE = 0.0005


class Visit(NamedTuple):
    """Drawing `target` from a model that leaves out the columns in `without`.

    A `blind` visit is to the rows that answered none of a gate's follow-ups, and leaves those out.
    That of an `outcome` fills no rows: its model weighs the draws of other visits.
    """

    target: int
    without: tuple[int, ...] = ()
    blind: bool = False
    outcome: bool = False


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


def tightness(gaps: Bools, continuous: Bools) -> Floats:
    """For each pair of columns, the squared correlation from which they count as tied."""
    least, lacking = np.full((len(gaps), len(gaps)), _TIGHT), gaps[continuous].astype(np.float32)
    together = lacking @ lacking.T
    mostly = together > _MOSTLY * np.minimum.outer(together.diagonal(), together.diagonal())
    least[np.ix_(continuous, continuous)] = np.where(mostly, _TIGHT_TOGETHER, _TIGHT)
    return least


def tight_pairs(
    features: Singles, places: Sequence[slice], gaps: Bools, candidates: Bools, least: Floats
) -> Bools:
    """Which candidate pairs are tied. `gaps` is (columns, rows), and `features` is 0 there."""
    tight = np.zeros_like(candidates)
    if not candidates.any():
        return tight
    # One cross-product of whitened features rules out nearly every pair.
    products = (features @ features.T).astype(float)
    for place, missing in zip(places, gaps, strict=True):
        white = _whitener(products[place, place]) * np.sqrt(np.count_nonzero(~missing))
        products[place] = white @ products[place]
        products[:, place] = products[:, place] @ white.T
    starts, end = [place.start for place in places], places[-1].stop
    squares = np.add.reduceat(np.add.reduceat(products[:end, :end] ** 2, starts), starts, axis=1)
    seen = (~gaps).astype(np.float32)
    shared = seen @ seen.T
    likely = squares > least / 3 * shared.astype(float) ** 2
    # A column that few rows have may follow another closely in a narrow part of its range.
    likely |= _squared_correlations(features[starts], seen, shared) > least / 2
    for first, second in np.argwhere(np.triu(candidates & likely)):
        both = ~(gaps[first] | gaps[second])
        left, right = (features[places[each]][:, both].astype(float) for each in (first, second))
        left, right = (side - side.mean(axis=1, keepdims=True) for side in (left, right))
        cross = _whitener(left @ left.T) @ (left @ right.T) @ _whitener(right @ right.T).T
        tight[first, second] = np.linalg.norm(cross, 2) ** 2 > least[first, second]
    return tight | tight.T


def _squared_correlations(scores: Singles, seen: Singles, shared: Singles) -> Floats:
    """Of each pair of columns, in the `shared` rows that have both."""
    counts, sums = shared.clip(1), scores @ seen.T
    squares = np.square(scores) @ seen.T - sums**2 / counts + _RIDGE
    return (scores @ scores.T - sums * sums.T / counts) ** 2 / (squares * squares.T)


def derived_pairs(scores: Singles, gaps: Bools, candidates: Bools) -> Bools:
    """Which candidate pairs are tied given the other columns, as a total is with its items.

    That takes rows complete on them all, so the columns with most gaps may have to sit out.
    """
    order = np.argsort(gaps.sum(axis=1), kind="stable")
    complete = np.logical_and.accumulate(~gaps[order])
    enough = complete.sum(axis=1) > _ROWS_EACH * (np.arange(len(order)) + 2)
    tight, used = np.zeros((len(gaps), len(gaps)), dtype=bool), order[enough]
    if len(used) > 2 and candidates.any():
        covariance = np.cov(scores[used][:, complete[len(used) - 1]])
        precision = np.linalg.inv(covariance + 1e-6 * np.eye(len(used)))
        tight[np.ix_(used, used)] = precision**2 > _TIGHT * np.outer(*[precision.diagonal()] * 2)
    return tight & candidates


def _whitener(products: Floats) -> Floats:
    ridge = _RIDGE + 1e-5 * products.diagonal()
    return inverse_root(products + np.diag(ridge)).T


def choose_blocks(
    direct: Bools,
    derived: Bools,
    gaps: Bools,
    unseen: Bools,
    depths: Ints,
    leaders: Collection[int],
) -> list[Block]:
    """The blocks for each set of columns that ties of either kind join, with `leaders` first."""
    blocks: list[Block] = []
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


def schedule(
    blocks: Sequence[Block], gaps: Bools, unseen: Bools, depths: Ints
) -> dict[Visit, Ints]:
    """Every visit in order, with the rows that it fills. Tied columns are visited together."""
    rows = {Visit(target): missing.copy() for target, missing in enumerate(gaps)}
    turns = {target: (target, 0) for target in range(len(gaps))}
    for block in blocks:
        for visit, chosen in block.visits(gaps, unseen):
            rows[visit] = rows.get(visit, False) | chosen
            rows[Visit(visit.target)] &= ~chosen
        turns |= {member: (block.members[0], turn) for turn, member in enumerate(block.members)}
    order = sorted(
        rows, key=lambda visit: (depths[visit.target], turns[visit.target], visit.without)
    )
    return {visit: np.flatnonzero(rows[visit]) for visit in order}
