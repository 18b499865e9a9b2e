"""Columns that nearly determine one another, and drawing them together.

A row that lacks both "ever smoked" and "age at first cigarette" cannot move one cell at a time:
each holds the other where it started. Such a row draws the first from a model without the second,
and then the second given the first, which is a blocked Gibbs step (Liu, Wong and Kong 1994).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyimpute.arrays import Bools, Floats, Ints

# The squared canonical correlation of a pair is the autocorrelation of drawing them in turn.
_TIGHT = 0.8
# Rows' worth of ridge, so that a coincidence of rare levels is no tie.
_RIDGE = 1.0
_MOST_PARTIAL_BLOCKS = 4
_LEAST_SHARE = 0.0005


@dataclass(frozen=True)
class Block:
    """The rows that lack exactly `lacking`, of the tied columns `members`, draw them together."""

    members: tuple[int, ...]
    lacking: tuple[int, ...]


@dataclass(frozen=True)
class Visit:
    """Drawing `target` from a model that leaves out the columns in `without`."""

    target: int
    without: tuple[int, ...] = ()


def connected_sets(links: Bools) -> list[tuple[int, ...]]:
    """The sets of two or more columns that a symmetric matrix of links joins."""
    labels = np.arange(len(links))
    for first, second in np.argwhere(np.triu(links)):
        labels[labels == labels[second]] = labels[first]
    sets = (np.flatnonzero(labels == label) for label in np.unique(labels))
    return sorted(tuple(members.tolist()) for members in sets if len(members) > 1)


def tight_pairs(features: Floats, places: Sequence[slice], gaps: Bools, candidates: Bools) -> Bools:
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
    likely = squares > _TIGHT / 3 * (seen @ seen.T).astype(float) ** 2
    for first, second in np.argwhere(np.triu(candidates & likely)):
        both = ~(gaps[first] | gaps[second])
        left, right = (features[places[each]][:, both].astype(float) for each in (first, second))
        left, right = (side - side.mean(axis=1, keepdims=True) for side in (left, right))
        cross = _whitener(left @ left.T) @ (left @ right.T) @ _whitener(right @ right.T).T
        tight[first, second] = np.linalg.norm(cross, 2) ** 2 > _TIGHT
    return tight | tight.T


def _whitener(products: Floats) -> Floats:
    ridge = _RIDGE + 1e-5 * products.diagonal()
    return np.linalg.inv(np.linalg.cholesky(products + np.diag(ridge)))


def choose_blocks(ties: Bools, gaps: Bools) -> list[Block]:
    """For each tied set: all of it, and its commonest other patterns that hold a tie."""
    blocks = []
    for members in connected_sets(ties):
        blocks.append(Block(members, members))
        lacks = gaps[list(members)]
        partial = lacks[:, (lacks.sum(axis=0) > 1) & ~lacks.all(axis=0)]
        patterns, counts = np.unique(partial, axis=1, return_counts=True)
        for pattern in np.argsort(-counts, kind="stable")[:_MOST_PARTIAL_BLOCKS]:
            lacking = np.array(members)[patterns[:, pattern]]
            if counts[pattern] > _LEAST_SHARE * gaps.shape[1] and ties[lacking][:, lacking].any():
                blocks.append(Block(members, tuple(lacking.tolist())))
    return blocks


def schedule(blocks: Sequence[Block], gaps: Bools) -> dict[Visit, Ints]:
    """Every visit in order, with the rows that it fills. Tied columns are visited together."""
    rows = {Visit(target): missing.copy() for target, missing in enumerate(gaps)}
    leader = list(range(len(gaps)))
    for block in blocks:
        pattern = np.isin(block.members, block.lacking)
        chosen = (gaps[list(block.members)] == pattern[:, None]).all(axis=0)
        for done, target in enumerate(block.lacking[:-1], start=1):
            visit = Visit(target, block.lacking[done:])
            rows[visit] = rows.get(visit, False) | chosen
            rows[Visit(target)] &= ~chosen
        for member in block.members:
            leader[member] = block.members[0]
    order = sorted(rows, key=lambda visit: (leader[visit.target], visit.target, visit.without))
    return {visit: np.flatnonzero(rows[visit]) for visit in order}
