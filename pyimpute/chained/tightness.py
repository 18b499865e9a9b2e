"""Finding the pairs of columns that nearly determine one another."""

from collections.abc import Sequence

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Singles
from pyimpute.chained.coding import Layout
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.roots import inverse_root

# The squared canonical correlation of a pair is the autocorrelation of drawing them in turn.
_TIGHT = 0.8
# A measurement and what is mostly missing with it hold each other back sooner, and often in threes.
_TIGHT_TOGETHER, _MOSTLY = 0.5, 0.7
# Rows' worth of ridge, so that a coincidence of rare levels is no tie.
_RIDGE = 1.0
_ROWS_EACH = 5


def find_ties(
    problem: ChainedProblem, layout: Layout, features: Singles, drawn: Bools
) -> tuple[Bools, Bools]:
    """Among the `drawn` columns, the pairs that are tied directly, and given the other columns."""
    table, logic, results = problem.table, problem.logic, list(problem.logic.identities)
    drawn, unseen = drawn.copy(), np.isnan(table.values.T)
    drawn[[*results, *logic.per_cluster]] = False
    pairs = np.outer(drawn, drawn)
    mutual = pairs & problem.predicts & problem.predicts.T
    for column, followers in logic.followers.items():
        mutual[column, followers] = mutual[followers, column] = False
    candidates = mutual.copy()
    candidates[results] = problem.predicts.T[results] & drawn
    gaps, places = unseen if table.wanted is None else table.wanted.T, layout.places[: len(drawn)]
    least = _tightness(gaps, np.array([not column.categorical for column in table.columns]))
    direct = _tight_pairs(features, places, unseen, candidates | candidates.T, least)
    # A result holds its parts, as a band of BMI for age does height and weight.
    for part, own in logic.results.items():
        direct[part] |= direct[own].any(axis=0)
    # Drawn in turn, each would count the other's limit twice: as a predictor, and as a limit.
    for column in logic.tracked:
        limits = logic.positions(logic.limits.limiting(column))
        direct[column, limits] |= (gaps[column] & gaps[limits]).any(axis=1)
    direct = (direct | direct.T) & mutual | pairs & problem.rules.linked(len(drawn))
    unseen[results] = True
    return direct, _derived_pairs(features[[place.start for place in places]], unseen, mutual)


def _tightness(gaps: Bools, continuous: Bools) -> Floats:
    """For each pair of columns, the squared correlation from which they count as tied."""
    lacking = gaps.astype(np.float32)
    together = lacking @ lacking.T
    mostly = together > _MOSTLY * np.minimum.outer(together.diagonal(), together.diagonal())
    return np.where(mostly & (continuous | continuous[:, None]), _TIGHT_TOGETHER, _TIGHT)


def _tight_pairs(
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


def _derived_pairs(scores: Singles, gaps: Bools, candidates: Bools) -> Bools:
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
