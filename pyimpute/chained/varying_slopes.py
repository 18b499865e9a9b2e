"""Finding a slope that varies between clusters, by the score test of its variance."""

from collections.abc import Iterable

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.screening import Needs, Screen
from pyimpute.data.codes import group_means

_PREDICTORS_TRIED, _FEWEST_CLUSTERS = 3, 10
_LEAST_EVIDENCE = 1.0


def varying_slopes(
    screen: Screen, clusters: Ints, needs: Iterable[tuple[int, Needs]], ordered: list[int]
) -> list[tuple[float, int, int]]:
    """The z, response and predictor of each clear slope in an `ordered` column, best first."""
    found = []
    for response, own in needs:
        strongest = sorted(ordered, key=lambda j: -own.strengths[j])[:_PREDICTORS_TRIED]
        for predictor in (j for j in strongest if own.strengths[j]):
            seen = screen.seen[predictor, own.rows]
            rows = own.rows[seen]
            x = screen.x[screen.sources.searchsorted(predictor), rows]
            z = _score_test(clusters[screen.rows[rows]], x, own.residuals[seen])
            found.append((z, response, predictor))
    price = 2 * np.log(len(found) or 1) + _LEAST_EVIDENCE
    return sorted((each for each in found if each[0] > price**0.5), reverse=True)


def _score_test(clusters: Ints, x: Floats, residuals: Floats) -> float:
    """Within clusters, so that their intercepts play no part; robust to unequal variances."""
    sizes = np.bincount(clusters)
    if np.count_nonzero(sizes > 2) < _FEWEST_CLUSTERS:
        return 0.0
    x, residuals = (v - group_means(clusters, np.s_[:], v)[0][clusters] for v in (x, residuals))
    scores = x * (residuals - x * (x @ residuals) / (x @ x + 1e-9))
    # Centring makes a cluster's scores agree a little, which this factor allows for.
    squares = scores**2 * (sizes / (sizes - 1).clip(1))[clusters]
    expected = np.bincount(clusters, squares)
    excess = np.bincount(clusters, scores) ** 2 - expected
    # The excess holds only products of two rows' scores, so no row's own fourth power adds to it.
    variances = 2 * (expected**2 - np.bincount(clusters, squares**2))
    return float(excess[sizes > 2].sum() / np.sqrt(variances[sizes > 2].sum().clip(1e-12)))
