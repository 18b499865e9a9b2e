"""Weighing the values that a cell could take, and summing up those that were drawn."""

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.compiling import kernel, unsigned
from pyimpute.chained.kernels.losses import small_exp


@kernel
def level_odds(logits: Floats) -> Floats:
    """From (levels, rows) log odds, in their place: odds that are never 0, and 1 at the most."""
    top = logits[0].copy()
    for level in range(1, len(logits)):
        for i in range(len(top)):
            top[i] = logits[level, i] if logits[level, i] > top[i] else top[i]
    for level in range(len(logits)):
        for i in range(len(top)):
            logits[level, i] = small_exp(np.float32(logits[level, i] - top[i]))
    return logits


@kernel
def chances_of(odds: Floats, levels: Floats) -> Floats:
    """The chance of each row's level."""
    chances = np.zeros(len(levels))
    for level in range(len(odds)):
        for i in range(len(levels)):
            chances[i] += odds[level, i]
    for i in range(len(levels)):
        chances[i] = odds[unsigned(levels[i]), i] / chances[i]
    return chances


@kernel
def look_up(table: Floats, first: float, step: float, values: Floats) -> Floats:
    """The broken line through a `table` of heights at even steps, continued at both ends."""
    found = np.empty(len(values))
    for i in range(len(values)):
        point = (values[i] - first) / step
        below = unsigned(min(point, len(table) - 2) if point > 0 else 0)
        found[i] = table[below] + (point - below) * (table[below + 1] - table[below])
    return found


@kernel
def challenge(logs: Floats, tries: Ints, lapsed: Bools, uniforms: Floats, stays: Floats) -> Ints:
    """Each row's winner among `logs`, which holds the present values' and then each row's `tries`.

    Writes each present value's chance of staying to `stays`.
    """
    winners, first = np.empty(len(tries), np.int64), len(tries)
    for row in range(len(tries)):
        weights, best, total = logs[first : first + tries[row]], -1e30, 0.0
        for i in range(len(weights)):
            best = weights[i] if weights[i] > best else best
        for i in range(len(weights)):
            weights[i] = small_exp(np.float32(weights[i] - best))
            total += weights[i]
        point, place, passed = uniforms[0, row] * total, 0, 0.0
        for i in range(len(weights) - 1):
            passed += weights[i]
            place += passed < point
        held = 0.0 if lapsed[row] else np.exp(logs[row] - best)
        stays[row] = 1 - total / max(total - weights[place] + held, total)
        winners[row] = row if uniforms[1, row] < stays[row] else first + place
        first += len(weights)
    return winners


@kernel
def moments(cells: Floats, ends: Ints, found: Floats) -> None:
    """Write each stretch's mean and standard deviation, without its NaN, to a row of `found`."""
    for part in range(len(ends)):
        some, count, total, squares = cells[ends[part - 1] if part else 0 : ends[part]], 0, 0.0, 0.0
        for i in range(len(some)):
            count += not np.isnan(some[i])
            total += 0.0 if np.isnan(some[i]) else some[i]
        mean = total / max(count, 1)
        for i in range(len(some)):
            squares += 0.0 if np.isnan(some[i]) else (some[i] - mean) ** 2
        found[part, 0], found[part, 1] = mean, np.sqrt(squares / max(count - 1, 1))
