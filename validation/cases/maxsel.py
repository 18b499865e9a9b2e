"""Maximally selected statistics against base R, and their p-values against full enumeration."""

import itertools
import math
from fractions import Fraction
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import pyimpute
from validation.agreement.case import Case, Margin, Values

MARGINS = dict.fromkeys(("statistics", "cutpoint", "log p-value"), Margin(absolute=1e-8))
_SMALL_TABLES = [
    ([3, 2, 1, 0], [0, 1, 2, 3]),
    ([4, 1, 2], [1, 3, 5]),
    ([1, 0, 2, 1, 5], [2, 1, 0, 1, 0]),
    ([2, 2, 2], [2, 1, 3]),
]


def _on_counts(library: ModuleType, never: ArrayLike, ever: ArrayLike, statistic: str) -> Any:
    counts = np.array([never, ever])
    y, x = np.indices(counts.shape)
    return library.maxsel(x.ravel(), y.ravel(), weights=counts.ravel(), statistic=statistic)


def summarise(results: list[Any]) -> Values:
    return {
        "statistics": np.concatenate([result.table["statistic"] for result in results]),
        "cutpoint": [result.cutpoint for result in results],
        "log p-value": [result.log_p_value for result in results],
    }


def _crosstabs(statistic: str, library: ModuleType, _: int) -> Values:
    tables = pyimpute.datasets.tyrbs_crosstabs().groupby("item")
    return summarise([_on_counts(library, t["never"], t["ever"], statistic) for _, t in tables])


def _simulated(rows: int, levels: int, slope: float, library: ModuleType, _: int) -> Values:
    stream = np.random.default_rng(rows)
    x = np.floor(levels * stream.random(rows) ** 2)
    y = slope * x / levels + stream.logistic(size=rows) > 1
    return summarise([library.maxsel(x, y, statistic=each) for each in ("g2", "pearson")])


def _small_tables(library: ModuleType, _: int) -> Values:
    return {"p-value": [_on_counts(library, *table, "pearson").p_value for table in _SMALL_TABLES]}


def _enumerated() -> Values:
    """P(T >= t) over every table with the same margins, in whole numbers and exact fractions."""

    def largest(events: Any, sizes: list[int]) -> Fraction:
        total, all_events = sum(sizes), sum(events)
        cuts = zip(itertools.accumulate(events), itertools.accumulate(sizes[:-1]), strict=False)
        return max(Fraction((s * total - n * all_events) ** 2, n * (total - n)) for s, n in cuts)

    p_values = []
    for never, ever in _SMALL_TABLES:
        sizes = [a + b for a, b in zip(never, ever, strict=True)]
        ways = sum(
            math.prod(map(math.comb, sizes, events))
            for events in itertools.product(*(range(size + 1) for size in sizes))
            if sum(events) == sum(ever) and largest(events, sizes) >= largest(ever, sizes)
        )
        p_values.append(ways / math.comb(sum(sizes), sum(ever)))
    return {"p-value": p_values}


CASES = [
    Case("maxsel: TYRBS cross-tables, G²", "stats", partial(_crosstabs, "g2"), MARGINS, quick=True),
    Case("maxsel: TYRBS cross-tables, Pearson", "stats", partial(_crosstabs, "pearson"), MARGINS),
    Case("maxsel: 30 rows", "stats", partial(_simulated, 30, 5, 1), MARGINS, quick=True),
    Case("maxsel: 200 distinct values", "stats", partial(_simulated, 200, 10**9, 1), MARGINS),
    Case("maxsel: far tail, 2,000 rows", "stats", partial(_simulated, 2000, 5, 7), MARGINS),
    Case("maxsel: 100,000 rows", "stats", partial(_simulated, 100_000, 4, 0.1), MARGINS),
    Case(
        "maxsel: the exact p-value includes the observed table",
        "stats",
        _small_tables,
        {"p-value": Margin(units=1e-10)},
        truth=_enumerated,
    ),
]
