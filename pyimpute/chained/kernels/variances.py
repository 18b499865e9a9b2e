"""One step of MacKay's (1992) rule for the prior variances of groups of coefficients."""

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.compiling import kernel

FLAT_VARIANCE = 400.0


@kernel
def learn_variances(
    groups: Ints,
    estimates: Floats,
    posterior_variances: Floats,
    information: Floats,
    priors: tuple[Floats, Floats, Floats, Floats],
    variances: Floats,
    doubts: Floats,
) -> float:
    """Update each group's variance and doubt. Returns the largest change in a log variance.

    For each group, `priors` has a guess, its limit in squared standard errors, a floor and a size.
    """
    guesses, limits, floors, sizes = priors
    totals, change = np.zeros((3, len(variances))), 0.0
    for term in range(len(groups)):
        group = groups[term]
        totals[0, group] += 1 - posterior_variances[term] / variances[group]
        totals[1, group] += estimates[term] ** 2
        totals[2, group] += information[term] if term < len(information) else 0.0
    for group in range(len(variances)):
        determined, squares, known = totals[0, group], totals[1, group], totals[2, group]
        guess = min(guesses[group], limits[group] * (sizes[group] + 1e-9) / (known + 1e-9))
        learned = min(max((squares + guess) / (determined + 1), floors[group]), FLAT_VARIANCE)
        change, variances[group] = max(change, abs(np.log(learned / variances[group]))), learned
        doubts[group] = np.sqrt(2 / (max(determined, 0) + 1)) if limits[group] < np.inf else 0.0
    return change
