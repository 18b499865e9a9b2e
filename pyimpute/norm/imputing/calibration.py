"""The default rule for levels: thresholds calibrated to the observed rows.

The idea is that of Yucel, He and Zaslavsky (2008). `kernels.levels` holds the equations.
"""

from statistics import NormalDist

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.norm.imputing.matrix import Block, NormalModel


class Calibration:
    """One column's observed levels and priors. `terms` is each level's row of the matrix.

    A column of one term, which includes any with two levels, is cut at thresholds.
    `first_guess` is the calibration where nothing predicts the column.
    """

    def __init__(self, model: NormalModel, block: Block) -> None:
        levels, values = len(block.column.levels), block.values
        counts = np.bincount(values[~np.isnan(values)].astype(int), minlength=levels).astype(float)
        self._block, self._scale = block, model.scale[block.span, None]
        if block.width == 1:
            self.terms = model.standardise(block, np.arange(levels, dtype=float))[None]
            below = counts.cumsum()[:-1]
            self._counts = counts.sum() - below
            self.first_guess = np.append(np.log(self._counts / below), 0)
            self._quantiles = np.array([*map(NormalDist().inv_cdf, below / counts.sum())])
        else:
            self.terms = model.standardise(block, np.eye(levels)[:, 1:]).T
            self._counts = counts
            self.first_guess = np.append(np.log(counts), np.zeros(levels))
        self._log_prior = _log_prior(model, block, self.terms[0])

    def cut_in_observed_shares(self, draws: Floats, mean: float, variance: float) -> Ints:
        """Codes for one term's normal draws, by thresholds that take no account of the row."""
        return (mean + np.sqrt(variance) * self._quantiles).searchsorted(draws)

    def draw(self, predicted: Floats, fit: Floats, stream: np.random.Generator) -> Ints:
        """A code for each gap, from the terms' predictions (terms, rows). Updates both arrays."""
        from pyimpute.norm.kernels.levels import calibrate

        gaps, events = self._block.rows, len(self._counts)
        predicted *= self._scale
        if self._block.width > 1:
            predicted = np.vstack([-predicted.sum(axis=0), predicted])
        intercepts = calibrate(predicted, gaps, self._counts, fit, stream.standard_normal(events))
        scores = fit[events:, None] * predicted[:, gaps]
        if self._block.width > 1:
            return _choose(intercepts[:, None] + scores, stream)
        # The drawn thresholds of a rare level may cross.
        thresholds = np.sort(-intercepts)
        if self._log_prior is None:
            return thresholds.searchsorted(stream.logistic(size=len(gaps)) + scores[0])
        below = (1 + np.tanh((thresholds[:, None] - scores) / 2)) / 2
        chances = np.diff(below, axis=0, prepend=0, append=1).clip(min=1e-300)
        return _choose(np.log(chances) + self._log_prior, stream)


def _choose(log_odds: Floats, stream: np.random.Generator) -> Ints:
    """A level for each column of `log_odds`, by the Gumbel-max rule."""
    return (log_odds + stream.gumbel(size=log_odds.shape)).argmax(axis=0)


def _log_prior(model: NormalModel, block: Block, positions: Floats) -> Floats | None:
    """What bounds and cell priors say of each level, (levels, gaps), if they say anything."""
    means, precisions = model.normal_prior(block)
    if block not in model.limits and not precisions.any():
        return None
    log_prior = -0.5 * precisions * (positions[:, None] - means) ** 2
    low, high = model.limits.get(block, (0, len(positions)))
    log_prior[: int(low)] = log_prior[int(high) + 1 :] = -np.inf
    return log_prior
