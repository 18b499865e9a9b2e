"""Sets of columns of which one is a linear function of the rest, or is so in logarithms."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from pyimpute._support.arrays import Bools, Floats
from pyimpute.data.finding.items import Item, sampled_numbers, thinned

SPARE_ROWS = 15
_MOST_PARTS = 60
# Rounding a mean of a few items to a whole number leaves about this share of its variance.
_MOST_UNEXPLAINED = 0.15


class Relations:
    """Proposes sets from a sample of the rows. Whether they hold is for the caller to check."""

    def __init__(self, items: Sequence[Item], *, logs: bool) -> None:
        self.items, self.numbers = items, sampled_numbers(items)
        if logs:
            self.numbers[self.numbers <= 0] = np.nan
            np.log(self.numbers, out=self.numbers)
        self.seen = self.numbers == self.numbers
        self.free = np.ones(len(items), dtype=bool)

    @cached_property
    def values(self) -> Floats:
        """Centred, with 0 for a blank."""
        values = np.where(self.seen, self.numbers, 0)
        counts = np.maximum(np.count_nonzero(self.seen, axis=1, keepdims=True), 1)
        values -= values.sum(axis=1, keepdims=True) / counts
        values *= self.seen
        return values

    @cached_property
    def bits(self) -> list[int]:
        return [int.from_bytes(each) for each in np.packbits(self.seen, axis=1)]

    def retire(self, item: Item) -> None:
        """Keep a result out of later sets, so that its identity is not found again."""
        self.free[self.items.index(item)] = False

    def __iter__(self) -> Iterator[list[Item]]:
        suspects = self._suspects()
        if not suspects.any():
            return
        both = self.seen.astype(float)
        squares = self.values**2 @ both.T
        likeness = np.abs(self.values @ self.values.T) / np.sqrt(squares * squares.T + 1e-300)
        for target in np.flatnonzero(suspects)[::-1]:
            if self.free[target] and (parts := self._parts(target, np.argsort(-likeness[target]))):
                yield [self.items[each] for each in sorted([target, *parts])]

    def _suspects(self) -> Bools:
        """With enough complete rows, one inverse clears the columns that nothing determines."""
        complete = self.numbers.compress(self.seen.all(axis=0), axis=1)
        if complete.shape[1] < 2 * len(complete) + SPARE_ROWS:
            return self.free.copy()
        gram = _correlations(complete)
        constant = gram.diagonal() < 0.5
        gram.ravel()[:: len(gram) + 1] += 1e-9
        return constant | (np.linalg.inv(gram).diagonal() > 1 / _MOST_UNEXPLAINED)

    def _parts(self, target: int, ranked: np.ndarray) -> list[int]:
        # Rows are bits, since every column is tried against every other.
        rows, chosen = self.bits[target], [target]
        enough = min(rows.bit_count() // 4, 200)
        for other in ranked[self.free[ranked] & (ranked != target)].tolist():
            shared = rows & self.bits[other]
            if shared.bit_count() >= max(enough, len(chosen) + SPARE_ROWS):
                rows = shared
                chosen.append(other)
                if len(chosen) > _MOST_PARTS:
                    break
        if len(chosen) == 1:
            return []
        sample = thinned(self.seen[chosen].all(axis=0).nonzero()[0], 1000)
        gram = _correlations(self.values[np.ix_(chosen, sample)])
        return [chosen[each] for each in _select(gram, len(sample))]


@np.errstate(over="ignore", invalid="ignore")
def _correlations(values: Floats) -> Floats:
    """A constant column gets zeros. One too vast to square gets NaN, and so joins no set."""
    centred = values - values[:, :1]
    centred -= centred.sum(axis=1, keepdims=True) / values.shape[1]
    products = centred @ centred.T
    lengths = np.sqrt(products.diagonal()) + 1e-300
    return products / lengths / lengths[:, None]


def _select(gram: Floats, rows: int) -> list[int]:
    """Stepwise regression of the first column: none, unless they leave little unexplained."""
    left, chosen = gram.copy(), []
    while left[0, 0] > 1e-12:
        spread = left.diagonal()[1:]
        gains = np.where(spread > 1e-9, left[0, 1:] ** 2 / np.maximum(spread, 1e-9), 0)
        # A sum of many items gains little from each of the first, so weak steps are taken too.
        if gains.max() < left[0, 0] * min(4 / rows, 0.02):
            break
        chosen.append(best := int(gains.argmax()) + 1)
        left -= np.outer(left[best], left[best] / left[best, best])
    if left[0, 0] > _MOST_UNEXPLAINED:
        return []
    noise = max(left[0, 0], 1e-12) * max(0.1, 20 / (rows - len(chosen)))
    while chosen:
        inverse = np.linalg.inv(gram[np.ix_(chosen, chosen)])
        losses = (inverse @ gram[0, chosen]) ** 2 / inverse.diagonal()
        if losses.min() > noise:
            break
        del chosen[losses.argmin()]
    return chosen
