"""Faults in the general location model."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyimpute._support.engine import NATIVE
from pyimpute.mix.engine import MIX
from pyimpute.mix.kernels.theta import Theta
from pyimpute.mix.model import Chains, MixModel, Sample
from pyimpute.sampling.job import Run
from validation.faults.planting import Fault, Real


def _no_margins(real: Real, sample: Sample, model: MixModel, *rest: Any) -> Any:
    return real(sample, replace(model, cells=replace(model.cells, margins=None)), *rest)


def _larger_prior(real: Real, sample: Sample, model: MixModel, *rest: Any) -> Any:
    cells = replace(model.cells, prior=model.cells.prior + 0.5)
    return real(sample, replace(model, cells=cells), *rest)


def _placed_rows(real: Real, sample: Sample, *rest: Any) -> Any:
    return real(sample.rows((sample.codes >= 0).all(axis=1)), *rest)


def _complete_rows(real: Real, sample: Sample, *rest: Any) -> Any:
    return real(sample.rows(~sample.incomplete), *rest)


def _effects_cost_no_df(real: Real, sample: Sample, model: MixModel, *rest: Any) -> Theta:
    draws, effects = real(sample, model, *rest), model.design.shape[1]  # type: ignore[union-attr]
    return draws._replace(cov=draws.cov * (1 - effects / len(sample.y)))


def _cells_first(real: Real, sample: Sample, model: MixModel, theta: Theta, stream: Any) -> Any:
    """Each row's cell is drawn without a look at its measurements."""
    cells, _ = real(Sample(sample.codes, sample.y * np.nan), model, theta, stream)
    codes = np.column_stack(np.unravel_index(cells, model.cells.levels))
    return real(Sample(codes, sample.y), model, theta, stream)


def _small_noise(real: Real, sample: Sample, model: MixModel, theta: Theta, stream: Any) -> Any:
    return real(sample, model, theta._replace(cov=0.81 * theta.cov), stream)


def _from_the_mode(
    real: Real, sample: Sample, model: MixModel, start: Theta, steps: int, run: Run
) -> Chains:
    rows = sample.rows(sample.incomplete)
    drawn = (NATIVE[MIX].impute(rows, model, start, run.stream(each)) for each in range(run.m))
    cells, y = map(np.array, zip(*drawn, strict=True))
    return replace(real(sample, model, start, steps, run), cells=cells, y=y)


_ECM, _IPF, _ONE = ("mix.em: margins and",), ("mix.da: 30 rows",), ("mix.impute",)

MIX_FAULTS = [
    Fault("mix: ECM ignores the margins", {"mix.maximiser": _no_margins}, _ECM),
    Fault("mix: EM drops rows of unknown cell", {"mix.maximiser": _placed_rows}, _ECM),
    Fault("mix: Bayesian IPF ignores the margins", {"mix.da": _no_margins}, _IPF),
    Fault("mix: prior too large by 0.5", {"mix.da": _larger_prior}, _IPF),
    Fault("mix: the means cost no df", {"mix.da": _effects_cost_no_df}, _IPF),
    Fault("mix: incomplete rows dropped", {"mix.da": _complete_rows}, samplers=("mix.da",)),
    Fault("mix: cells drawn without the measurements", {"mix.impute": _cells_first}, _ONE),
    Fault("mix: noise scaled by 0.9", {"mix.impute": _small_noise}, _ONE),
    Fault("mix: no parameter draw", {"mix.sample_chains": _from_the_mode}, ("impute mix",)),
]
