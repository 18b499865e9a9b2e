"""Finding a slope that varies between clusters, by the score test of its variance."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.screening import Needs, Screen
from pyimpute.data.codes import group_means

_PREDICTORS_TRIED, _FEWEST_CLUSTERS = 3, 10
_LEAST_EVIDENCE = 1.0


def varying_slopes(
    screen: Screen,
    clusters: Ints,
    needs: Iterable[tuple[int, Needs]],
    ordered: list[int],
    nominal: list[int],
) -> list[tuple[float, int, int]]:
    """The z, response and predictor of each clear slope in those columns, best first."""
    found = []
    for (response, own), columns in product(needs, (ordered, nominal)):
        strongest = sorted(columns, key=lambda j: -own.strengths[j])[:_PREDICTORS_TRIED]
        for predictor in (j for j in strongest if own.strengths[j]):
            seen = screen.seen[predictor, own.rows]
            rows, features = own.rows[seen], np.flatnonzero(screen.sources == predictor)
            x = screen.x[features if columns is nominal else features[:1]][:, rows]
            z = _score_test(clusters[screen.rows[rows]], x.astype(float), own.residuals[seen])
            found.append((z, response, predictor))
    price = 2 * np.log(len(found) or 1) + _LEAST_EVIDENCE
    return sorted((each for each in found if each[0] > price**0.5), reverse=True)


def _score_test(clusters: Ints, x: Floats, residuals: Floats) -> float:
    """Of one variance for the slopes of (features, rows) `x`.

    Within clusters, so that their intercepts play no part; robust to unequal variances.
    """
    sizes = np.bincount(clusters)
    if np.count_nonzero(sizes > 2) < _FEWEST_CLUSTERS:
        return 0.0

    def totals(values: Floats) -> Floats:
        return np.array([np.bincount(clusters, each)[sizes > 2] for each in values])

    own = np.array([v - group_means(clusters, np.s_[:], v)[0][clusters] for v in (*x, residuals)])
    x, residuals = own[:-1], own[-1]
    scores = x * (residuals - np.linalg.lstsq(x @ x.T, x @ residuals, rcond=1e-9)[0] @ x)
    # Centring makes a cluster's scores agree a little, which this factor allows for.
    widened = scores * np.sqrt(sizes / (sizes - 1).clip(1))[clusters]
    squares = (widened**2).sum(axis=0, keepdims=True)
    excess = (totals(scores) ** 2).sum() - totals(squares).sum()
    # The excess holds only products of two rows' scores, so no row's own fourth power adds to it.
    products = sum((totals(each * widened) ** 2).sum() for each in widened)
    return float(excess / np.sqrt(max(2 * (products - totals(squares**2).sum()), 1e-12)))
