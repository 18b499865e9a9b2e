"""Replicates: incomplete data sets, imputed both ways by pyimpute's samplers, and pooled."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.engine import Engine
from pyimpute.analysis.rubin import Combined, rubin
from pyimpute.cat.engine import CAT
from pyimpute.cat.model import CellModel
from pyimpute.data.codes import level_counts, whole_codes
from pyimpute.data.cutpoints import cut_codes
from pyimpute.norm.draws import NormProblem
from pyimpute.norm.engine import NORM
from pyimpute.norm.prior import NONINFORMATIVE
from pyimpute.sampling.job import Run
from pyimpute.sampling.streams import DRAWING
from validation.papers.demirtas.design import CUTOFFS, DISTRIBUTIONS, LEVELS, METHODS

CELL_PRIOR = 0.5

# A line through fewer points leaves no residual variance.
_FEWEST_OBSERVED = 3
# Data sets are imputed together, as many as keep their imputations in the processor's cache.
_STACKED_VALUES = 2**16


@dataclass(frozen=True)
class Scenario:
    """The cutoff sets share each data set, and IMVNO's draws from it."""

    distribution: str
    rows: int
    slope: float
    cutoffs: tuple[str, ...]
    m: int
    engine: Engine


@dataclass(frozen=True)
class _ContinuedRun(Run):
    """Each imputation's stream goes on from one data set to the next, which spares its seeding."""

    begun: dict[tuple[int, int], np.random.Generator] = field(default_factory=dict)

    def stream(self, imputation: int, stage: int = DRAWING) -> np.random.Generator:
        if (imputation, stage) not in self.begun:
            self.begun[imputation, stage] = super().stream(imputation, stage)
        return self.begun[imputation, stage]


def trials(scenario: Scenario, rngs: Sequence[np.random.Generator]) -> dict[str, Floats]:
    """The pooled shares and their 95% half-widths: (replicates, cutoffs, methods, levels)."""
    distribution = DISTRIBUTIONS[scenario.distribution]
    runs = seeded_runs(scenario.m, *rngs[0].spawn(1))
    shape = len(rngs), len(scenario.cutoffs), len(METHODS), len(LEVELS)
    shares = np.full((scenario.m, *shape), np.nan)
    step = max(_STACKED_VALUES // (scenario.rows * scenario.m), 1)
    for first in range(0, len(rngs), step):
        data = distribution.draw(scenario.rows, scenario.slope, rngs[first : first + step])
        usable = np.flatnonzero((~np.isnan(data[..., 1])).sum(axis=1) >= _FEWEST_OBSERVED)
        if len(usable):
            shares[:, first + usable] = completed_shares(data[usable], scenario, runs)
    pooled = pooled_shares(shares, scenario.rows)
    return {"estimate": pooled.estimate, "half_width": pooled.half_width()}


def seeded_runs(m: int, rng: np.random.Generator) -> dict[str, Run]:
    """IMVNO's, and one for every cutoff set, so that a part of the grid repeats the whole's."""
    seeds = zip(["norm", *CUTOFFS], rng.integers(2**62, size=1 + len(CUTOFFS)), strict=True)
    return {name: _ContinuedRun(m, int(seed), workers=1, progress=False) for name, seed in seeds}


def completed_shares(data: Floats, scenario: Scenario, runs: Mapping[str, Run]) -> Floats:
    """From (data sets, rows, 2), the second column's: (m, data sets, cutoffs, methods, levels)."""
    distribution, (count, rows, _) = DISTRIBUTIONS[scenario.distribution], data.shape
    (mean, sd), engine, levels = distribution.moments, scenario.engine, len(LEVELS)
    problems = (NormProblem(y, NONINFORMATIVE) for y in (data - mean) / sd)
    normal = np.hstack([engine[NORM].imputations(x, runs["norm"], None).cells for x in problems])

    # Each data set has its own rows of one saturated table, and so a posterior of its own.
    shape, values = (count * levels, levels), data.transpose(2, 0, 1).reshape(2, -1)
    model = CellModel(shape, np.full(shape, CELL_PRIOR), patterns=np.arange(shape[0])[:, None])
    firsts, gaps = np.arange(count).repeat(rows) * levels, np.isnan(values[1])
    counts = np.empty((scenario.m, count, len(scenario.cutoffs), len(METHODS), levels))
    for place, cutoff in enumerate(scenario.cutoffs):
        codes = whole_codes(cut_codes(values, cuts := distribution.cuts[cutoff]))
        codes[0] += firsts
        passed = sum((normal > cut).view(np.int8) for cut in (cuts - mean) / sd)
        cells = engine[CAT].sample_monotone(codes.T, model, runs[cutoff])
        counts[:, :, place, 0] = _tally(firsts[gaps] + passed, count, levels)
        counts[:, :, place, 1] = _tally(cells, count, levels, levels).sum(axis=2)
        counts[:, :, place] += level_counts(codes[1].reshape(count, 1, rows), levels)
    return counts / rows


def _tally(cells: Ints, *shape: int) -> Ints:
    """For each imputation, a table of this shape, from its flat cells."""
    return np.reshape([np.bincount(x, minlength=math.prod(shape)) for x in cells], (-1, *shape))


def pooled_shares(shares: Floats, rows: int) -> Combined:
    """Rubin's (1987) rules with binomial variances; imputations are on the first axis."""
    return rubin(shares, shares * (1 - shares) / rows)
