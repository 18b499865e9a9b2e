"""Reading, writing and testing the rows of a (features, rows) table."""

import numpy as np

from pyimpute._support.arrays import Floats, Ints, Singles
from pyimpute._support.compiling import kernel, unsigned

# (sides, parts) features and their weights, (sides, 2) limits, and a row for each product: its own
# feature, and then its sides or -1.
Recipe = tuple[Ints, Singles, Singles, Ints]

# So many rows at a time stay in the cache while their products are taken.
_BLOCK = 256


@kernel
def take_cells(features: Singles, chosen: Ints, rows: Ints) -> Singles:
    """Four features at a time, which share each row's index."""
    taken, last = np.empty((len(chosen), len(rows)), np.float32), len(chosen) - 1
    for first in range(0, len(chosen), 4):
        a, b, c, d = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        x0, x1 = features[chosen[a]], features[chosen[b]]
        x2, x3 = features[chosen[c]], features[chosen[d]]
        y0, y1, y2, y3 = taken[a], taken[b], taken[c], taken[d]
        for i in range(len(rows)):
            row = unsigned(rows[i])
            y0[i], y1[i], y2[i], y3[i] = x0[row], x1[row], x2[row], x3[row]
    return taken


@kernel
def put_rows(features: Singles, first: int, rows: Ints, values: Floats) -> None:
    """Write (features, rows) `values` from feature `first` on."""
    for feature in range(len(values)):
        source, place = values[feature], features[first + feature]
        for i in range(len(rows)):
            place[unsigned(rows[i])] = source[i]


@kernel
def multiply(features: Singles, rows: Ints, recipe: Recipe) -> None:
    """Compute products of sides, each of which is a weighted sum of features, within limits."""
    parts, weights, limits, products = recipe
    sides, total = np.empty((len(parts), _BLOCK), np.float32), np.empty(_BLOCK, np.float32)
    for low in range(0, len(rows), _BLOCK):
        some = rows[low : low + _BLOCK]
        for number in range(len(parts)):
            side = sides[number]
            for i in range(len(some)):
                side[i] = 0.0
            for part in range(parts.shape[1]):
                source, weight = features[parts[number, part]], weights[number, part]
                for i in range(len(some) if weight else 0):
                    side[i] += weight * source[unsigned(some[i])]
            least, most = limits[number, 0], limits[number, 1]
            for i in range(len(some)):
                side[i] = min(max(side[i], least), most)
        for product in products:
            for i in range(len(some)):
                total[i] = 1.0
            for number in product[1:]:
                side = sides[number]
                for i in range(len(some) if number >= 0 else 0):
                    total[i] *= side[i]
            place = features[product[0]]
            for i in range(len(some)):
                place[unsigned(some[i])] = total[i]


@kernel
def chi_squares(terms: Floats, residuals: Floats, df: int) -> Floats:
    """Each term's score test, with the larger of the usual variance and the jackknife's."""
    found = np.empty(len(terms))
    for number in range(len(terms)):
        term, size, score, robust, usual = terms[number], 1e-2, 0.0, 0.0, 0.0
        for i in range(len(term)):
            size += term[i] ** 2
            score += term[i] * residuals[i]
        slope, share = score / size, 1 / size
        for i in range(len(term)):
            left = (residuals[i] - slope * term[i]) ** 2
            robust += left * term[i] ** 2 / (1 - share * term[i] ** 2) ** 2
            usual += left
        found[number] = score**2 / (max(robust, usual * size / df) + 1e-9)
    return found
