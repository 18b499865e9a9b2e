"""What two columns would do if they were merely correlated: a normal copula on their margins."""

import numpy as np

from pyimpute._support.arrays import Floats, Ints


def thresholds(counts: Ints) -> Floats:
    """The normal deviates that part the ordered values, from -8 to 8. No count may be 0."""
    from scipy.special import ndtri

    parting, below = np.full(len(counts) + 1, 8.0), counts.cumsum()
    parting[0] = -8
    parting[1:-1] = ndtri(below[:-1] / below[-1])
    return parting


def normal_scores(counts: Ints, parting: Floats) -> Floats:
    """The mean deviate of each ordered value, between its `thresholds`."""
    density = np.exp(parting * parting * -0.5)
    return (density[:-1] - density[1:]) * (counts.sum() / np.sqrt(2 * np.pi)) / counts


def fitted_table(table: Ints, strongest: float) -> Floats:
    """The expected counts at the polychoric correlation, or at `strongest` if that is less."""
    from scipy.special import ndtr

    rows, columns = thresholds(table.sum(axis=1)), thresholds(table.sum(axis=0))
    limit = np.arcsin(strongest)
    # Plackett's identity: the distribution function grows with the correlation by the density.
    angles = np.linspace(0, limit, 61)
    middles, h, k = (angles[1:, None, None] - angles[1] / 2), rows[:, None], columns
    fits = []
    for sign in (1, -1):
        exponent = (2 * sign * h * k * np.sin(middles) - h**2 - k**2) / 2
        density = np.exp(exponent / np.cos(middles) ** 2)
        below = ndtr(h) * ndtr(k) + sign * density.cumsum(axis=0) * angles[1] / (2 * np.pi)
        fits.append(np.maximum(np.diff(np.diff(below, axis=1), axis=2), 1e-9))
    shares = np.concatenate(fits)
    return shares[(np.log(shares) * table).sum(axis=(1, 2)).argmax()] * table.sum()
