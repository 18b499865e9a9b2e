"""The searches' passes over every row of every pair of columns."""

import math

from numpy.typing import NDArray

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.compiling import inlined, kernel, unsigned

_BLOCK = 512
_STRAY_COST = math.log(500)


@kernel
def locate(edges: Floats, values: Floats, blank: int, places: NDArray) -> None:
    """How many of the rising `edges` each value has reached; `blank` for NaN.

    A block of rows is bisected in step, with no branch, several times as fast as `searchsorted`.
    """
    for start in range(0, len(values), _BLOCK):
        block, found = values[start : start + _BLOCK], places[start : start + _BLOCK]
        left = len(edges) + 1
        for row in range(len(block)):
            found[row] = 0
        while left > 1:
            half = left >> 1
            for row in range(len(block)):
                found[row] += half * (edges[unsigned(found[row] + half - 1)] <= block[row])
            left -= half
        for row in range(len(block)):
            found[row] = found[row] if block[row] == block[row] else blank


@kernel
def tally(bins: NDArray, rows: Ints, counts: Ints) -> None:
    """Add those rows of `bins`, which is (rows, gates), to `counts`, which is (gates, bins)."""
    for row in rows:
        for gate in range(bins.shape[1]):
            counts[unsigned(gate), bins[unsigned(row), unsigned(gate)]] += 1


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
def weigh_gates(
    sizes: Ints, hits: Ints, widths: Ints, unordered: Bools, evidence: Floats, weights: Floats
) -> None:
    """Each gate's most evidence of a zone, and how many rows add to it: `weights` is (2, gates)."""
    for gate in range(len(widths)):
        width = widths[gate]
        blankness(sizes[gate, :width], hits[gate, :width], evidence)
        promise = run = reach = 0.0
        for at in range(width):
            run = run + max(evidence[at], 0.0) if unordered[gate] else max(run + evidence[at], 0.0)
            promise = max(promise, run)
            reach += sizes[gate, at] * (evidence[at] > 0)
        weights[0, gate], weights[1, gate] = promise, reach


@inlined
def _shortfall(rows: int, answers: int, rate: float) -> float:
    return (rows * rate - answers) / math.sqrt(rows * rate * (1 - rate) + 1)


@kernel
def shortfalls(sizes: Ints, hits: Ints, widths: Ints, scores: Floats, ends: Ints) -> None:
    """Each gate's greatest lack of answers, as a z-score: in one bin, up to one, and from one.

    `scores` and those bins, `ends`, are (gates, 3).
    """
    for gate in range(len(widths)):
        rows = answers = rows_before = answers_before = 0
        for at in range(widths[gate]):
            rows += sizes[gate, at]
            answers += hits[gate, at]
        rate = answers / max(rows, 1)
        for at in range(widths[gate]):
            n, k = sizes[gate, at], hits[gate, at]
            ways = (
                _shortfall(n, k, rate),
                _shortfall(rows_before + n, answers_before + k, rate),
                _shortfall(rows - rows_before, answers - answers_before, rate),
            )
            for way in range(3):
                if at == 0 or ways[way] > scores[gate, way]:
                    scores[gate, way], ends[gate, way] = ways[way], at
            rows_before += n
            answers_before += k
