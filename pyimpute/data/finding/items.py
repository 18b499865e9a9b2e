"""A column as the searches read it, and the standards of evidence that they share."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.kinds import NUMBERS
from pyimpute._support.searching import count_below
from pyimpute.data.columns import Column
from pyimpute.formulas import quote_name, quote_value

DOZENS = 24
SEARCHED_ROWS = 20_000
MOST_BANDS = 256
_MOST_DECIMALS = 6
_BAND_POWERS = np.linspace(1, -1, MOST_BANDS)


class Bands(NamedTuple):
    """Runs of a column's distinct values: each row's run, and each run's ends."""

    ranks: Ints
    lowest: Floats
    highest: Floats


@dataclass(frozen=True, eq=False)
class Item:
    """`values` are numbers or level codes, with NaN for a blank. `unasked` blanks are no gaps."""

    column: Column
    values: Floats
    unasked: Bools | None = None

    @property
    def name(self) -> Hashable:
        return self.column.name

    @property
    def quoted(self) -> str:
        return quote_name(self.name)

    @cached_property
    def seen(self) -> Bools:
        return ~np.isnan(self.values)

    @cached_property
    def answers(self) -> int:
        return int(np.count_nonzero(self.seen))

    @cached_property
    def gaps(self) -> int:
        """How many blanks might be filled."""
        if self.unasked is None:
            return len(self.values) - self.answers
        return int(np.count_nonzero(~self.seen & ~self.unasked))

    @cached_property
    def distinct(self) -> Floats:
        rising = np.sort(self.values)[: self.answers]
        fresh = rising[1:] != rising[:-1]
        return rising if fresh.all() else np.concatenate([rising[:1], rising[1:][fresh]])

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each row's place in `distinct`; a blank's is one past the end."""
        return self.places(self.distinct[1:], len(self.distinct))

    @cached_property
    def labels(self) -> pd.Index:
        """`distinct`, as the user wrote them."""
        if self.column.categorical:
            return self.column.levels[self.distinct.astype(int)]
        return pd.Index(self.distinct)

    @cached_property
    def numeric(self) -> bool:
        """Whether its order is that of its numbers, so that arithmetic and `<` mean something."""
        if self.column.kind != "ordinal":
            return not self.column.categorical
        levels = self.column.levels
        return levels.is_monotonic_increasing and levels.inferred_type in NUMBERS

    @cached_property
    def amounts(self) -> Floats:
        """`distinct` as numbers, if it is `numeric`."""
        return self.labels.to_numpy(dtype=float) if self.column.categorical else self.distinct

    @cached_property
    def bands(self) -> Bands:
        """They are narrowest in the tails, where the last values stand alone."""
        if (count := len(self.distinct)) <= MOST_BANDS:
            return Bands(self.ranks, self.amounts, self.amounts)
        starts = (count / (1 + float(count) ** _BAND_POWERS)).astype(int)
        lasts = np.append(starts[1:], count) - 1
        firsts, lasts = starts[starts <= lasts], lasts[starts <= lasts]
        ranks = self.places(self.distinct[firsts[1:]], len(firsts))
        return Bands(ranks, self.amounts[firsts], self.amounts[lasts])

    @cached_property
    def numbers(self) -> Floats:
        if not self.column.categorical:
            return self.values
        return np.append(self.amounts, np.nan).take(self.ranks)

    @cached_property
    def unit(self) -> float:
        """The last decimal place that it is recorded to, or 0 if it is not rounded."""
        for decimals in range(_MOST_DECIMALS + 1):
            if multiples(self.amounts, 10.0**-decimals).all():
                return 10.0**-decimals
        return 0.0

    def places(self, edges: Floats, blank: int) -> np.ndarray:
        """For each row, how many of the rising `edges` its value has reached."""
        found = np.zeros(len(self.values), np.int32)
        np.putmask(count_below(np.nextafter(edges, -np.inf), self.values, found), ~self.seen, blank)
        return found

    def among(self, chosen: Bools) -> str:
        """The condition that it has one of the `chosen` among its distinct values."""
        places, labels = chosen.nonzero()[0], self.labels
        if len(places) == 1:
            return f"{self.quoted} == {quote_value(labels[places[0]])}"
        if self.numeric and chosen[places[0] :].all():
            return f"{self.quoted} >= {quote_value(labels[places[0]])}"
        if self.numeric and chosen[: places[-1]].all():
            return f"{self.quoted} <= {quote_value(labels[places[-1]])}"
        if len(places) == len(chosen) - 1 > 2:
            return f"{self.quoted} != {quote_value(labels[~chosen][0])}"
        return f"{self.quoted} %in% {quote_value(labels[chosen].tolist())}"

    def below(self, last: int, following: int, *, opposite: bool = False) -> str:
        """The condition that it is under a round number between two of its distinct values."""
        low, high = self.labels[last], self.labels[following]
        edge = roundest(low, high)
        if high - low == 1 == self.unit:
            if low == last == 0 and not opposite:
                return f"{self.quoted} == 0"
            edge = high if opposite else low
        signs = ("<=", ">") if edge == low else ("<", ">=")
        return f"{self.quoted} {signs[opposite]} {quote_value(edge)}"


def independent(pair: Sequence[Item], shared: Mapping[Hashable, Item]) -> tuple[Item, Item]:
    """Two columns that are both `shared` within clusters count once for each cluster."""
    first, second = pair
    if first.name in shared and second.name in shared:
        return shared[first.name], shared[second.name]
    return first, second


def multiples(numbers: Floats, unit: float) -> Bools:
    """Allows for numbers that were once held in single precision."""
    scaled = numbers / unit
    return np.abs(scaled - np.rint(scaled)) <= np.minimum(2e-7 * np.abs(scaled), 0.01)


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`, and of those the most central."""
    if low <= 0 <= high:
        return 0.0
    middle = float(low + high) / 2
    first = -math.floor(math.log10(abs(middle))) - 1
    rounded = (round(middle, decimals) for decimals in range(first, first + 18))
    return next((each for each in rounded if low <= each <= high), float(high))


def strays_allowed(expected: float) -> int:
    """How many exceptions a rule survives, where that many rows would break it by chance."""
    return int(min(0.01 * expected, max(0.25 * math.sqrt(expected), 0.002 * expected)))


def but_for(strays: int) -> str:
    return f" (but for {strays:,}, kept as answered)" if strays else ""


def sampled_numbers(items: Sequence[Item], most: int = SEARCHED_ROWS) -> Floats:
    """(items, rows): their numbers in at most so many of the rows."""
    if (total := len(items[0].values)) <= most:
        return np.array([each.numbers for each in items])
    rows = _spread(most, total)
    return np.array([each.numbers.take(rows) for each in items])


def thinned(rows: Ints, most: int = SEARCHED_ROWS) -> Ints:
    """At most so many of the rows, spread evenly and in step with no period of the file."""
    if len(rows) <= most:
        return rows
    return rows[_spread(most, len(rows))]


def _spread(count: int, total: int) -> Ints:
    return (uneven_steps(count) * (total / count)).astype(int)


@cache
def uneven_steps(count: int) -> Floats:
    steps = np.arange(count)
    return steps + steps * 0.6180339887 % 1
