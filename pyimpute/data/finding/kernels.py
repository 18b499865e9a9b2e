"""The searches' passes over every row of every pair of columns."""

import math

import numpy as np
from numpy.typing import NDArray

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.compiling import inlined, kernel, unsigned

_STRAY_COST = math.log(500)
# A gate is looked into at this log-likelihood ratio of a zone, from this many rows.
_PROMISING, _FEWEST_ROWS = 4, 12
# The z-score from which a gate is short of answers.
SHORT = 4


@kernel
def count_answers(ranks: Ints, rows: Ints, answered: Bools, sizes: Ints, hits: Ints) -> None:
    """Add those rows to `sizes`, and their answers to `hits`, by the gate's value."""
    for row in rows:
        rank = unsigned(ranks[unsigned(row)])
        sizes[rank] += 1
        hits[rank] += answered[unsigned(row)]


@kernel
def blankness(rows: Ints, answers: Ints, evidence: Floats) -> None:
    """For each of a gate's values, the log-likelihood ratio of not being asked."""
    # The rate among those asked: of the rows that share an answer's value, how many answered.
    local, total, size = 0.0, 0, 0
    for at in range(len(rows)):
        local += answers[at] * (answers[at] - 1) / max(rows[at] - 1, 1)
        total += answers[at]
        size += rows[at]
    silence = math.log1p(-min(max(total / (size + 1), local / (total + 1)), 0.95))
    for at in range(len(rows)):
        evidence[at] = (answers[at] - rows[at]) * silence - _STRAY_COST * answers[at]


@kernel
def exceedances(sample: Floats, counts: Ints) -> None:
    """For each pair of `sample`'s (columns, rows), the rows in which the first is greater."""
    for first in range(len(sample)):
        for second in range(len(sample)):
            one, other, count = sample[first], sample[second], 0
            for row in range(len(one)):
                count += one[row] > other[row]
            counts[first, second] = count


@inlined
def _tally(bins: NDArray, rows: Ints, steps: Floats, counts: Ints) -> None:
    """Add those rows of `bins` to `counts`; or as many as there are `steps`, as in `thinned`."""
    stride = len(rows) / len(steps)
    for at in range(min(len(rows), len(steps))):
        row = unsigned(rows[int(steps[at] * stride) if stride > 1 else at])
        for gate in range(bins.shape[1]):
            counts[unsigned(gate), bins[row, unsigned(gate)]] += 1


@inlined
def _is_promising(sizes: Ints, hits: Ints, unordered: bool, evidence: Floats) -> bool:
    """Whether some run of a gate's bins has evidence of a zone, and enough rows add to that."""
    blankness(sizes, hits, evidence)
    promise = run = reach = 0.0
    for at in range(len(sizes)):
        run = run + max(evidence[at], 0.0) if unordered else max(run + evidence[at], 0.0)
        promise = max(promise, run)
        reach += sizes[at] * (evidence[at] > 0)
    return promise > _PROMISING and reach > _FEWEST_ROWS


@inlined
def _shortfalls(sizes: Ints, hits: Ints, scores: Floats, ends: Ints) -> None:
    """A gate's greatest lack of answers, as a z-score: in one bin, up to one, and from one."""
    rows = answers = 0
    for at in range(len(sizes)):
        rows, answers = rows + sizes[at], answers + hits[at]
    rate = answers / max(rows, 1)
    for way in range(3):
        # Squares are compared as fractions, which spares each bin a root and a division.
        most, under = -math.inf, 1.0
        before = answered = 0
        for at in range(len(sizes)):
            n = sizes[at] if way == 0 else before + sizes[at] if way == 1 else rows - before
            k = hits[at] if way == 0 else answered + hits[at] if way == 1 else answers - answered
            square, variance = (n * rate - k) * abs(n * rate - k), n * (rate * (1 - rate)) + 1
            if square * under > most * variance:
                most = square
                under = variance
                ends[way] = at
            before += sizes[at]
            answered += hits[at]
        scores[way] = math.sqrt(max(most, 0.0) / under)


@kernel
def scan(
    bins: NDArray,
    widths: Ints,
    unordered: Bools,
    steps: Floats,
    rows: Ints,
    answered: Bools,
    sizes: Ints,
    promising: Bools,
    scores: Floats,
    ends: Ints,
) -> bool:
    """Weigh every gate on a sample of those rows' blanks and one of their answers.

    `bins` is (rows, gates). The last four are filled, as `gates.Leads` describes them; `sizes`
    must come as zeros. Return whether any gate is promising or short of answers.
    """
    parted, count = np.empty((2, len(rows)), np.int64), 0
    for at in range(len(rows)):
        parted[0, unsigned(count)] = parted[1, unsigned(at - count)] = rows[at]
        count += answered[unsigned(rows[at])]
    _tally(bins, parted[0, :count], steps, sizes)
    hits, evidence, found = sizes.copy(), np.empty(sizes.shape[1]), False
    _tally(bins, parted[1, : len(rows) - count], steps, sizes)
    for gate in range(len(widths)):
        n, k = sizes[gate, : widths[gate]], hits[gate, : widths[gate]]
        promising[gate] = _is_promising(n, k, unordered[gate], evidence)
        _shortfalls(n, k, scores[gate], ends[gate])
        found |= promising[gate] or max(scores[gate, 0], scores[gate, 1], scores[gate, 2]) >= SHORT
    return found
