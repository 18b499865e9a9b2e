"""One method's errors on one set of hidden cells, as sums that add up over replicates."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import stdtrit

from pyimpute._support.arrays import Bools, Floats
from validation.comparison.features import Features, Scale


def score(features: Features, hidden: Bools, draws: Sequence[Floats]) -> dict[str, Floats]:
    """`draws[j]` is (m, hidden cells of column j). Each result has a row per column or feature."""
    table, count = features.table, len(draws)
    sums = {name: np.zeros(count) for name in ("intervals", "covered", "score")}
    errors = []
    for position, (column, values) in enumerate(zip(table.columns, table.values.T, strict=True)):
        truth, drawn = values[hidden[:, position]], draws[position]
        scale = Scale(column, values, by_level=column.categorical)
        misses = scale(drawn).sum(axis=1) - scale(truth).sum(axis=0)
        errors.append(misses.mean(axis=0))
        if truth.size:
            sums["intervals"][position] = misses.shape[1]
            sums["covered"][position] = _covered(misses).sum()
            nominal = column.kind == "nominal"
            ignorant = _mean_distance(values[~np.isnan(values), None], nominal)[0] / 2
            sums["score"][position] = _proper_score(drawn, truth, nominal).sum() / ignorant
    sums["cells"], sums["margin_errors"] = hidden.sum(axis=0).astype(float), np.concatenate(errors)
    return sums | _cross_products(features, hidden, draws) | _bend_errors(features, hidden, draws)


def _covered(misses: Floats) -> Bools:
    """The truth is the sample's own, so only the between-imputation variance applies.

    See Vink and van Buuren (2014), "Pooling multiple imputations when the sample happens to be
    the population".
    """
    m = len(misses)
    half_width = stdtrit(m - 1, 0.975) * np.sqrt((1 + 1 / m) * misses.var(axis=0, ddof=1))
    return np.abs(misses.mean(axis=0)) <= half_width + 1e-9


def _proper_score(drawn: Floats, truth: Floats, nominal: bool) -> Floats:
    """The ranked probability score, or if nominal Brier's; unbiased at any m (Ferro 2014)."""
    distance = drawn != truth if nominal else np.abs(drawn - truth)
    return distance.mean(axis=0) - _mean_distance(drawn, nominal) / 2


def _mean_distance(values: Floats, nominal: bool) -> Floats:
    """Between two different entries along the first axis."""
    count = len(values)
    if nominal:
        tallies = np.array([(values == level).sum(axis=0) for level in np.unique(values)])
        return 1 - (tallies * (tallies - 1)).sum(axis=0) / (count * (count - 1))
    return (2 * np.arange(count) - count + 1) @ np.sort(values, axis=0) * 2 / (count * (count - 1))


def _cross_products(
    features: Features, hidden: Bools, draws: Sequence[Floats]
) -> dict[str, Floats]:
    """Of each feature's hidden cells with the other columns: the truth, and the imputed less it."""
    rows = hidden.any(axis=1)
    values, mask = features.values[rows], hidden[rows][:, features.column]
    true = (values * mask).T @ values
    imputed = sum((each * mask).T @ each for each in _completed(features, hidden, draws))
    across = features.column[:, None] != features.column
    errors = imputed / len(draws[0]) - true
    return {"true_products": true * across, "product_errors": errors * across}


def _bend_errors(features: Features, hidden: Bools, draws: Sequence[Floats]) -> dict[str, Floats]:
    """The imputed less the true partial correlations, in the rows where a term lost a cell."""
    rows, errors = hidden.any(axis=1), {}
    for name, bends in zip(("interaction_errors", "curve_errors"), features.bends, strict=True):
        columns = features.column[bends.features]
        used = hidden[rows][:, columns].any(axis=1) & features.observed[rows][:, columns].all(
            axis=1
        )
        imputed = sum(bends.at(each) for each in _completed(features, hidden, draws))
        misses = (imputed / len(draws[0]) - bends.at(features.values[rows])) * used
        # Weighed so that their squares add up to a mean over those rows.
        errors[name] = misses.sum(axis=0) / np.sqrt(used.sum(axis=0).clip(1) * max(used.sum(), 1))
    return errors


def _completed(features: Features, hidden: Bools, draws: Sequence[Floats]) -> Iterator[Floats]:
    """Each imputation's features in the rows with a hidden cell, in one array that is reused."""
    rows = hidden.any(axis=1)
    values, hidden = features.values[rows], hidden[rows]
    for imputation in range(len(draws[0])):
        for position, (scale, drawn) in enumerate(zip(features.scales, draws, strict=True)):
            cells = np.ix_(hidden[:, position], features.column == position)
            values[cells] = scale(drawn[imputation])
        yield values
