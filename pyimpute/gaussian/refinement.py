"""Redrawing gaps from the normal model's regressions, for calibrated levels and group effects.

Each column in turn is predicted from the rest of its row under one imputation's parameters. Where
a row has several such gaps, a few sweeps let them settle together.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from pyimpute.arrays import Floats, Ints
from pyimpute.gaussian.beliefs import Beliefs
from pyimpute.gaussian.groups import draw_effects
from pyimpute.gaussian.model import Block, Model

_SWEEPS = 3


@dataclass(frozen=True, eq=False)
class _Levels:
    """A calibrated column's observed `counts`, each level's `terms`, and priors for its gaps.

    `quantiles` cut a standard normal in the observed shares. `log_prior` is (gaps, levels), or has
    no rows.
    """

    counts: Floats
    terms: Floats
    quantiles: Floats
    log_prior: Floats


class Refinement:
    """What all imputations share; `run` refines one."""

    def __init__(self, model: Model, beliefs: Beliefs, calibrated: list[Block]) -> None:
        self._model, self._beliefs = model, beliefs
        self._levels = {block: self._describe(block) for block in calibrated}
        self._blocks = [
            block
            for block in model.blocks
            if block in self._levels or (model.groupings and len(block.rows))
        ]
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
        fits = {block: self._start(block, completed, mean, cov) for block in self._levels}
        codes = {}
        for _ in range(self._sweeps):
            for block, (slopes, intercepts, spread) in zip(self._blocks, regressions, strict=True):
                predicted = slopes @ completed + intercepts
                if self._model.groupings:
                    spread = spread * self._add_effects(block, predicted, stream)
                if block in fits:
                    codes[block] = self._draw_levels(block, predicted, fits[block], stream)
                    drawn = self._levels[block].terms[:, codes[block]]
                else:
                    drawn = self._draw_normal(block, predicted[:, block.rows], spread, stream)
                    cells[block.cells] = drawn.ravel()
                completed[block.span, block.rows] = drawn
        return codes

    def _describe(self, block: Block) -> _Levels:
        model, count = self._model, len(block.column.levels)
        values = model.table.values[:, model.blocks.index(block)]
        counts = np.bincount(values[~np.isnan(values)].astype(int), minlength=count).astype(float)
        codes = np.arange(float(count))
        raw = np.eye(count)[:, 1:] if block.column.kind == "nominal" else codes[:, None]
        terms = model.standardise(block, raw).T
        shares = counts.cumsum()[:-1] / counts.sum()
        quantiles = np.array([NormalDist().inv_cdf(share) for share in shares])
        log_prior = np.zeros((0, count))
        if block in self._beliefs.limits or self._beliefs.cell_priors is not None:
            means, precisions = self._beliefs.normal_prior(block)
            log_prior = -0.5 * precisions[:, None] * (terms[0] - means[:, None]) ** 2
            low, high = self._beliefs.limits.get(block, (0, count))
            log_prior[:, (codes < low) | (codes > high)] = -np.inf
        return _Levels(counts, terms, quantiles, log_prior)

    def _start(self, block: Block, completed: Floats, mean: Floats, cov: Floats) -> Floats:
        """Cut the normal draws in the observed shares; return the calibration's first guess."""
        levels, term = self._levels[block], block.span.start
        if block.width == 1 and self._sweeps > 1:
            cuts = mean[term] + np.sqrt(cov[term, term]) * levels.quantiles
            codes = cuts.searchsorted(completed[term, block.rows])
            completed[term, block.rows] = levels.terms[0, codes]
        slopes = np.zeros(1 if block.width == 1 else len(levels.counts))
        return np.concatenate([np.log(levels.counts), slopes])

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

    def _draw_levels(
        self, block: Block, predicted: Floats, fit: Floats, stream: np.random.Generator
    ) -> Ints:
        from pyimpute.kernels.levels import draw_calibrated

        levels = self._levels[block]
        predicted *= self._model.scale[block.span, None]
        if block.width > 1:
            predicted = np.vstack([-predicted.sum(axis=0), predicted])
        normals = stream.standard_normal(len(levels.counts))
        uniforms = stream.random(len(block.rows))
        return draw_calibrated(
            predicted, block.rows, levels.counts, levels.log_prior, fit, normals, uniforms
        )

    def _draw_normal(
        self, block: Block, predicted: Floats, spread: Floats, stream: np.random.Generator
    ) -> Floats:
        if block.width > 1:
            return predicted + spread @ stream.standard_normal(predicted.shape)
        prior_means, prior_precisions = self._beliefs.normal_prior(block)
        variance = 1 / (spread[0] ** -2 + prior_precisions)
        centre = predicted + variance * prior_precisions * (prior_means - predicted)
        sd = np.sqrt(variance)
        if block not in self._beliefs.limits or (bounds := self._beliefs.constraints) is None:
            return stream.normal(centre, sd)
        return _truncated(centre, sd, bounds.lower[block.span], bounds.upper[block.span], stream)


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


def _truncated(
    centre: Floats, sd: Floats, low: Floats, high: Floats, stream: np.random.Generator
) -> Floats:
    from scipy.special import ndtr, ndtri

    # Mirrored so that the interval is in the lower tail, where chances keep their precision.
    sd = np.where(centre < low, -sd, sd)
    first, last = ndtr((low - centre) / sd), ndtr((high - centre) / sd)
    chance = first + (last - first) * stream.random(centre.shape)
    return (centre + sd * ndtri(chance.clip(min=1e-300))).clip(low, high)
