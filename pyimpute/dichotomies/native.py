"""Maximally selected statistics. `events` and `sizes` are running totals over the levels of x."""

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.workers import slices
from pyimpute.dichotomies import kernels


def statistics(events: Ints, sizes: Ints, pearson: bool) -> Floats:
    """G² or Pearson's statistic at each cut."""
    return kernels.statistics(events, sizes, pearson)


def log_p_value(sizes: Ints, events: int, pearson: bool, level: float) -> float:
    """The log chance that some cut's statistic reaches `level`, given both margins."""
    alive, edges = np.empty((2, events + 1)), (0, 0, 0, 0)
    log_rejected = np.full((len(sizes) - 1, 2), -np.inf)
    for first, last in slices(len(log_rejected)):
        edges = kernels.advance(
            sizes, events, pearson, level, first, last, alive, edges, log_rejected
        )
    logs = log_rejected.ravel()
    return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))
