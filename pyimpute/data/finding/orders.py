"""One column that never exceeds another, though it often would if they were merely correlated."""

import math
import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.data.finding import kernels
from pyimpute.data.finding.copula import normal_scores, thresholds
from pyimpute.data.finding.items import (
    DOZENS,
    MOST_BANDS,
    Item,
    but_for,
    independent,
    sampled_numbers,
    strays_allowed,
    thinned,
)
from pyimpute.data.rules import Finding

_SCREENED_ROWS = 2000
_LEEWAY = 3
ENTRY = re.compile(r"(?<!c)ent(ry|er)|start|begin|enrol|base|_in$|^age$", re.IGNORECASE)
EXIT = re.compile(r"exit|stop|(^|[^a-z])(end|out|last|final)([^a-z]|$)", re.IGNORECASE)


def find_orders(
    items: Sequence[Item],
    settled: Collection[Hashable],
    shared: Mapping[Hashable, Item],
    every_column: bool,
) -> list[Finding]:
    """A column has room for one limit on each side, so an order may be written on either."""
    items = [each for each in items if each.numeric]
    if len(items) < 2:
        return []
    sample, counts = sampled_numbers(items, _SCREENED_ROWS), np.empty((len(items),) * 2, np.int64)
    kernels.exceedances(sample, counts)
    lows, highs = (places.tolist() for places in (counts <= sample.shape[1] // 200).nonzero())
    pairs = [(items[low], items[high]) for low, high in zip(lows, highs, strict=True)]
    pairs = [(low, high) for low, high in pairs if every_column or low.gaps or high.gaps]
    pairs = [pair for pair in pairs if _worth_testing(*pair)]
    needed = 7 + math.log(len(pairs) + 1)
    orders = [
        (*pair, *tested)
        for pair in pairs
        if (tested := _test(*independent(pair, shared), needed) or _named_so(*pair))
    ]

    limits: dict[Hashable, list[Any]] = {}
    reasons: dict[Hashable, list[str]] = {}
    for low, high, _, evidence in sorted(orders, key=lambda each: -each[2]):
        ways = sorted([(low, 1, high), (high, 0, low)], key=lambda way: -way[0].gaps)
        for item, side, other in ways:
            # A number among the limits is a number, even where it names a column.
            if item.name in settled or not isinstance(other.name, str):
                continue
            if limits.setdefault(item.name, [None, None])[side] is None:
                limits[item.name][side] = other.name
                reasons.setdefault(item.name, []).append(evidence)
                break
    return [Finding("bounds", n, tuple(limits[n]), " ".join(why)) for n, why in reasons.items()]


def _worth_testing(low: Item, high: Item) -> bool:
    """Two columns of a few levels each are a matter for skips."""
    coarse = low.column.categorical and high.column.categorical
    return low is not high and not coarse and low.amounts[-1] > high.amounts[0]


def _test(low: Item, high: Item, needed: float) -> tuple[float, str] | None:
    rows = (low.seen & high.seen).nonzero()[0]
    strays = int(np.count_nonzero(low.numbers > high.numbers))
    if len(rows) < DOZENS or strays > strays_allowed(len(rows)):
        return None
    sample = thinned(rows)

    def falls_short(expected: float) -> bool:
        return expected < needed or strays > strays_allowed(2 * expected)

    if falls_short(2 * _most_exceeding(low, high, sample) * len(rows) / len(sample)):
        return None
    if falls_short(_LEEWAY * _banded_share(low, high, sample) * len(rows)):
        return None
    under, over = (_Margin(each.ranks, each.amounts, sample) for each in (low, high))
    if falls_short(expected := _share_exceeding(under, over) * len(rows)):
        return None
    return expected, (
        f"{low.name} never exceeds {high.name} in {len(rows):,} rows{but_for(strays)}, where "
        f"their correlation alone would have it do so in {expected:,.0f}."
    )


def _named_so(low: Item, high: Item) -> tuple[float, str] | None:
    """An entry and an exit need no more evidence than that no row breaks their order."""
    rows = np.count_nonzero(low.seen & high.seen)
    named = ENTRY.search(str(low.name)) and EXIT.search(str(high.name))
    if not named or rows < DOZENS or (low.numbers > high.numbers).any():
        return None
    return 0, f"{low.name} never exceeds {high.name} in {rows:,} rows, as their names suggest."


def _most_exceeding(low: Item, high: Item, rows: Ints) -> int:
    """Under any dependence: such a row has the first above a given number, or the second below."""
    under, over = np.sort(low.numbers.take(rows))[::-1], np.sort(high.numbers.take(rows))
    above = np.arange(0, len(rows), len(rows) // 500 + 1)[:100]
    return int((above + over.searchsorted(under[above])).min())


def _banded_share(low: Item, high: Item, rows: Ints) -> float:
    """A cheap figure that leans high, by rounding the two towards each other; or else 1."""
    if max(len(low.distinct), len(high.distinct)) <= MOST_BANDS:
        return 1.0
    under = _Margin(low.bands.ranks, low.bands.highest, rows)
    over = _Margin(high.bands.ranks, high.bands.lowest, rows)
    for margin, item in ((under, low), (over, high)):
        if len(margin.values) < min(DOZENS, len(item.distinct)):
            return 1.0
    # Bands would overstate a close correlation, which matters greatly.
    return _share_exceeding(under, over, strongest=0.95)


def _share_exceeding(under: "_Margin", over: "_Margin", strongest: float = 0.999) -> float:
    from scipy.special import ndtr

    rows = len(under.by_row)
    if min(len(under.values), len(over.values)) < 2:
        return 0.0
    # Ties shrink the scores' variances, and their covariance by the product of the two.
    correlation = float(under.by_row @ over.by_row) / rows / (under.variance * over.variance)
    correlation = min(max(correlation, -0.999), strongest)
    within = slice(over.values.searchsorted(under.values[-1]))  # Nothing exceeds the rest.
    limit = under.parting[under.values.searchsorted(over.values[within], "right")]
    chances = ndtr((correlation * over.scores[within] - limit) / math.sqrt(1 - correlation**2))
    return float(chances @ over.counts[within]) / rows


class _Margin:
    """The values that an item has in some rows, with their counts and normal scores."""

    def __init__(self, ranks: Ints, values: Floats, rows: Ints) -> None:
        ranks = ranks.take(rows)
        counts = np.bincount(ranks)
        held = (counts > 0).nonzero()[0]
        self.values: Floats = values[held]
        self.counts = counts[held]
        self.parting = thresholds(self.counts)
        self.scores = normal_scores(self.counts, self.parting)
        by_rank = np.empty(len(counts))
        by_rank[held] = self.scores
        self.by_row = by_rank.take(ranks)
        self.variance = float(self.by_row @ self.by_row) / len(rows)
