"""Iterating: EM and data augmentation differ only in whether each half draws."""

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.compiling import kernel
from pyimpute.cat.kernels.da import first_level_shares
from pyimpute.cat.kernels.loglinear import Scratch
from pyimpute.mix.kernels.parameters import FINE, IMPOSSIBLE, Form, update_cells, update_normal
from pyimpute.mix.kernels.rows import Natural, Rows, Totals, to_natural, visit
from pyimpute.mix.kernels.theta import Theta


@kernel
def _copy(source: Floats, target: Floats) -> None:
    """Slice assignment takes seconds to compile."""
    flat_source, flat_target = source.reshape(-1), target.reshape(-1)
    for k in range(len(flat_source)):
        flat_target[k] = flat_source[k]


@kernel
def advance(
    theta: Theta,
    data: tuple[Rows, Totals, int],
    form: Form,
    scratch: Scratch,
    drawing: bool,
    steps: tuple[int, int, int],
    draws: Theta,
    watch: tuple[Ints, Floats],
    rng: np.random.Generator,
) -> int:
    """Take `theta` from one step to another, and return a status.

    `data` is the incomplete rows, the observed totals and the number of rows. `steps` is (start,
    stop, thin), and every thin-th value goes into `draws` unless that is empty. `watch` is the
    table's shape and a row of zeros for each step's trace, or no rows.
    """
    (rows, known, count), (start, stop, thin), (shape, traces) = data, steps, watch
    (probabilities, mean, cov), width = theta, len(theta.cov)
    natural = Natural(cov.copy(), mean.copy(), probabilities.copy())
    totals = Totals(probabilities.copy(), mean.copy(), cov.copy())
    nothing, whole = (np.empty(0, dtype=np.int64), np.empty((0, 0))), np.ones(1)
    for step in range(start, stop):
        _copy(known.counts, totals.counts)
        _copy(known.sums, totals.sums)
        _copy(known.products, totals.products)
        status = to_natural(theta, natural)
        if status != FINE:
            return status
        if not np.isfinite(visit(rows, natural, totals, drawing, nothing, rng)):
            return IMPOSSIBLE
        update_cells(totals.counts, form, scratch, drawing, probabilities, rng)
        status = update_normal(totals, count, form, drawing, theta, rng)
        if status != FINE:
            return status
        if len(traces):
            for j in range(width):
                traces[step, width + j] = np.sqrt(cov[j, j])
                for cell in range(len(mean)):
                    traces[step, j] += probabilities[cell] * mean[cell, j]
            first_level_shares(probabilities, shape, whole, traces[step, 2 * width :])
        if len(draws.cov) and (step + 1) % thin == 0:
            _copy(probabilities, draws.probabilities[step // thin])
            _copy(mean, draws.mean[step // thin])
            _copy(cov, draws.cov[step // thin])
    return FINE
