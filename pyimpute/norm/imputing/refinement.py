"""Redrawing gaps from the normal model's regressions, for calibrated levels and group effects.

Each column in turn is predicted from the rest of its row under one imputation's parameters. Where
a row has several such gaps, a few sweeps let them settle together.
"""

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.norm.imputing.calibration import Calibration
from pyimpute.norm.imputing.groups import draw_effects
from pyimpute.norm.imputing.matrix import Block, NormalModel

_SWEEPS = 3


class Refinement:
    """What all imputations share; `run` refines one."""

    def __init__(self, model: NormalModel) -> None:
        self._model, incomplete = model, [block for block in model.blocks if len(block.rows)]
        self._levels = {x: Calibration(model, x) for x in incomplete if x.rule == "calibrated"}
        self._blocks = incomplete if model.groupings else list(self._levels)
        gaps_per_row = np.bincount(np.concatenate([block.rows for block in self._blocks]))
        self._sweeps = _SWEEPS if gaps_per_row.max() > 1 else 1
        self._gaps = np.flatnonzero(np.isnan(model.y.T))

    def run(
        self, cells: Floats, mean: Floats, cov: Floats, stream: np.random.Generator
    ) -> dict[Block, Ints]:
        """Update `cells` in place, and return the calibrated columns' codes."""
        # Single precision halves the copy that each thread holds, and only feeds predictions.
        completed = self._model.y.T.astype(np.float32, order="C")
        completed.put(self._gaps, cells)
        precision = np.linalg.inv(cov)
        regressions = [_regression(block, mean, precision) for block in self._blocks]
        fits = {block: levels.first_guess.copy() for block, levels in self._levels.items()}
        if self._sweeps > 1:
            self._start_levels(completed, mean, cov)
        codes = {}
        for _ in range(self._sweeps):
            for block, (slopes, intercepts, spread) in zip(self._blocks, regressions, strict=True):
                predicted = slopes @ completed + intercepts
                if self._model.groupings:
                    spread = spread * self._add_effects(block, predicted, stream)
                if block in fits:
                    codes[block] = self._levels[block].draw(predicted, fits[block], stream)
                    drawn = self._levels[block].terms[:, codes[block]]
                else:
                    drawn = self._draw_normal(block, predicted[:, block.rows], spread, stream)
                    cells[block.cells] = drawn.ravel()
                completed[block.span, block.rows] = drawn
        return codes

    def _start_levels(self, completed: np.ndarray, mean: Floats, cov: Floats) -> None:
        """Normal draws lack an item's skew, which the first sweep's predictions should have."""
        for block, levels in self._levels.items():
            if block.width == 1:
                term = block.span.start
                draws = completed[term, block.rows]
                codes = levels.cut_in_observed_shares(draws, mean[term], cov[term, term])
                completed[term, block.rows] = levels.terms[0, codes]

    def _add_effects(self, block: Block, predicted: Floats, stream: np.random.Generator) -> Floats:
        """Add drawn group effects in place; return the factor that each term's noise keeps."""
        values = self._model.y.T[block.span]
        observed = np.flatnonzero(~np.isnan(values[0]))
        kept = np.ones((block.width, 1))
        for term in range(block.width):
            for grouping in self._model.groupings:
                residuals = (values[term] - predicted[term])[observed]
                effects, within = draw_effects(grouping, observed, residuals, stream)
                predicted[term] += effects
                kept[term] *= np.sqrt(within)
        return kept

    def _draw_normal(
        self, block: Block, predicted: Floats, spread: Floats, stream: np.random.Generator
    ) -> Floats:
        if block.width > 1:
            return predicted + spread @ stream.standard_normal(predicted.shape)
        prior_means, prior_precisions = self._model.normal_prior(block)
        variance = 1 / (spread[0] ** -2 + prior_precisions)
        centre = predicted + variance * prior_precisions * (prior_means - predicted)
        sd = np.sqrt(variance)
        if block not in self._model.limits or (bounds := self._model.constraints) is None:
            return stream.normal(centre, sd)
        from pyimpute.sampling.truncation import truncated_normal

        low, high = bounds.lower[block.span], bounds.upper[block.span]
        return centre + sd * truncated_normal((low - centre) / sd, (high - centre) / sd, stream)


def _regression(block: Block, mean: Floats, precision: Floats) -> tuple[Floats, Floats, Floats]:
    """The block given the rest: slopes, intercepts, and a root of the residual covariance."""
    own = precision[block.span, block.span]
    if block.width == 1:
        residual, spread = 1 / own, own**-0.5
    else:
        residual = np.linalg.inv(own)
        spread = np.linalg.cholesky(residual)
    slopes = -residual @ precision[block.span]
    slopes[:, block.span] = 0
    return slopes.astype(np.float32), (mean[block.span] - slopes @ mean)[:, None], spread
