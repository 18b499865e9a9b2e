"""A column that repeats another, merges its levels or cuts it into bands."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np

from pyimpute._support.arrays import Ints
from pyimpute.data.finding.identities import Identity
from pyimpute.data.finding.items import DOZENS, Item, thinned
from pyimpute.formulas import quote_value

_MOST_LEVELS = 60
_FEWEST_ROWS = 60


def find_recodes(items: Sequence[Item], settled: Collection[Hashable]) -> list[Identity]:
    """Each column's best source. Of two that give each other, the one with more gaps yields."""
    results = [e for e in items if len(e.distinct) <= _MOST_LEVELS and e.name not in settled]
    if not results:
        return []
    rows = thinned(np.arange(len(items[0].values)), 1000)
    # Rows first, so that putting them in a source's order moves whole lines of memory.
    sample = np.column_stack(
        [np.where(each.seen[rows], each.ranks[rows], np.nan).astype(np.float32) for each in results]
    )
    counts = np.array([len(each.distinct) for each in results])
    offers: dict[Item, list[Item]] = {each: [] for each in results}
    for source in items:
        for place in _following(source, rows, sample, counts):
            offers[results[place]].append(source)

    found: dict[Item, Identity] = {}
    for result in sorted(results, key=lambda each: each.gaps)[::-1]:
        for source in sorted(offers[result], key=lambda each: (each.gaps, len(each.distinct))):
            root = source
            while root in found:
                root = found[root].parts[0]
            if root is not result and (identity := _recode(result, source)):
                found[result] = identity
                break
    return list(found.values())


def _following(source: Item, rows: Ints, sample: np.ndarray, counts: Ints) -> Ints:
    """The results that, in the source's order, change seldom and only when it does."""
    order = np.argsort(held := source.values[rows])[: np.count_nonzero(source.seen[rows])]
    ordered = sample[order]
    changes = (ordered[1:] > ordered[:-1]) | (ordered[1:] < ordered[:-1])
    tied = changes[np.diff(held[order]) == 0].any(axis=0)
    if source.column.categorical or tied.all():
        return np.flatnonzero(~tied)
    return np.flatnonzero(~tied & (changes.sum(axis=0) < counts))


def _recode(result: Item, source: Item) -> Identity | None:
    both = result.seen & source.seen
    given, taken = source.ranks[both], result.ranks[both]
    counts = np.bincount(taken, minlength=len(result.distinct))
    if len(given) < _FEWEST_ROWS or len(given) - counts.max() < DOZENS or not counts.all():
        return None
    mapped = np.full(len(source.distinct), -1)
    mapped[given] = taken
    if (mapped[given] != taken).any():
        return None
    held = np.flatnonzero(mapped >= 0)
    if source.column.categorical:
        if len(held) < len(mapped) or len(given) < 3 * len(held):
            return None
        if len(mapped) == len(counts) and source.labels.tolist() == result.labels[mapped].tolist():
            return Identity(result, [source], source.quoted, len(given))
        outcomes = list(dict.fromkeys(mapped.tolist()))
        tests = [source.among(mapped == each) for each in outcomes[:-1]]
    else:
        steps = np.flatnonzero(np.diff(mapped[held]))
        if len(steps) >= len(counts) or len(given) < 10 * len(counts):
            return None
        outcomes = mapped[held[np.append(0, steps + 1)]].tolist()
        tests = [source.below(held[step], held[step + 1]) for step in steps]
    labels = [quote_value(result.labels[each]) for each in outcomes]
    opened = "".join(map("ifelse({}, {}, ".format, tests, labels))
    return Identity(result, [source], opened + labels[-1] + ")" * len(tests), len(given))
