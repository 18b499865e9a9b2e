"""Simulation-based calibration of the data augmentation samplers (Talts et al. 2018).

Parameters are drawn from the prior and data from the parameters, here and not by pyimpute. If a
sampler is right, the rank of the true value among its posterior draws is uniform.
"""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

import pyimpute
from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.engine import NATIVE, Engine
from pyimpute.cat.model import CellModel
from pyimpute.mix.engine import MIX
from pyimpute.mix.kernels.theta import Theta
from pyimpute.mix.model import EFFECT_ROWS, MixModel, Sample, design_of
from pyimpute.norm.prior import NormalInverseWishart
from pyimpute.sampling.job import ChainRun
from validation.agreement.case import Margin, measure
from validation.agreement.verdict import Check, judge
from validation.simulation.runner import Execution, replicate

REPLICATES = 2_000
DRAWS = 19

_THIN, _DISCARDED = 12, 2
# The truth should fall below each of these posterior quantiles in that share of the data sets.
_QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
# In SDs of that event: 0.033 at the 5% quantile and 0.075 at the median.
_MARGIN = Margin(units=0.15)

_NORMAL_ROWS, _TAU, _DF = 12, 1.5, 5
_MEAN, _SCALE = np.array([0.0, 2, -1]), np.array([[4.0, 3, -2], [3, 9, 1], [-2, 1, 16]])
_TABLE_ROWS, _LEVELS, _ALPHA = 20, (2, 3, 2), 0.5
_RIDGE, _LONG_THIN = 3, 30

Quantities = Mapping[str, Floats]  # the true value, then each draw


def calibrate(
    samplers: Iterable[str], seed: int, execution: Execution | None, engine: Engine = NATIVE
) -> tuple[list[Check], dict[str, Ints]]:
    """A check for each sampler and quantity, and under its name the counts of the truth's ranks."""
    scenarios = {name: (SAMPLERS[name], engine) for name in samplers}
    outcomes = replicate(_trial, scenarios, REPLICATES, seed=seed, block=250, execution=execution)
    ranks = {
        f"{sampler}: {quantity}": np.bincount(values, minlength=DRAWS + 1)
        for sampler, quantities in outcomes.items()
        for quantity, values in quantities.items()
    }
    return [uniformity(name, counts) for name, counts in ranks.items()], ranks


def uniformity(name: str, counts: Ints) -> Check:
    """Judge the counts of each rank by equivalence, so that too few data sets are no pass."""
    below = counts.cumsum()[np.rint(_QUANTILES * len(counts)).astype(int) - 1] / counts.sum()
    spread = np.sqrt(_QUANTILES * (1 - _QUANTILES))
    share = measure(below, spread / np.sqrt(counts.sum()))
    found = judge(share, measure(_QUANTILES, unit=spread), _MARGIN, Check(name, "pyimpute", "live"))
    return replace(found, truth=found.r, r=np.nan)


def _trial(
    scenario: tuple[Callable[..., Quantities], Engine], stream: np.random.Generator
) -> dict[str, int]:
    sample, engine = scenario
    return {name: (values[1:] < values[0]).sum() for name, values in sample(stream, engine).items()}


def _gaps(push: Floats, stream: np.random.Generator) -> Bools:
    """The first column is complete and decides the others' chances; no order makes it monotone."""
    hidden = stream.random((len(push), 3)) < expit(push - 1)[:, None] * [0, 0.8, 0.8]
    # Neither pattern contains the other, and each column keeps some values.
    hidden[:4] = [[0, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]]
    return hidden


def _normal(stream: np.random.Generator, engine: Engine) -> Quantities:
    root = stream.standard_normal((_DF, 3)) @ np.linalg.inv(np.linalg.cholesky(_SCALE))
    cov = np.linalg.inv(root.T @ root)
    noise = stream.standard_normal((_NORMAL_ROWS + 1, 3)) @ np.linalg.cholesky(cov).T
    mean = _MEAN + noise[0] / np.sqrt(_TAU)
    rows = mean + noise[1:]
    hidden = _gaps(2 * (rows[:, 0] - rows[:, 0].mean()) / rows[:, 0].std(), stream)
    chain = pyimpute.norm.da(
        pd.DataFrame(np.where(hidden, np.nan, rows)),
        steps=_THIN * (DRAWS + _DISCARDED),
        seed=int(stream.integers(2**31)),
        prior=NormalInverseWishart(_TAU, _DF, _MEAN, _SCALE),
        engine=engine,
    )
    means = np.vstack([mean, chain.mean[::-_THIN][:DRAWS]])
    covs = np.vstack([[cov], chain.cov[::-_THIN][:DRAWS]])
    residuals = rows[~hidden.any(axis=1)] - means[:, None]
    distances = (residuals @ np.linalg.inv(covs) * residuals).sum(axis=2)
    return {
        **{f"mean {j + 1}": means[:, j] for j in range(3)},
        **{f"variance {j + 1}": covs[:, j, j] for j in range(3)},
        **{f"covariance {i + 1}, {j + 1}": covs[:, i, j] for i, j in ((0, 1), (0, 2), (1, 2))},
        # A sampler that ignored the data would pass on the parameters alone, but not on this.
        "log-likelihood": -(distances + np.linalg.slogdet(covs)[1][:, None]).sum(axis=1),
    }


def _multinomial(stream: np.random.Generator, engine: Engine) -> Quantities:
    table = stream.dirichlet(np.full(np.prod(_LEVELS), _ALPHA))
    cells = stream.choice(table.size, _TABLE_ROWS, p=table)
    codes = np.column_stack(np.unravel_index(cells, _LEVELS))
    hidden = _gaps(np.where(codes[:, 0], 2.0, -1.0), stream)
    items = map(pd.Categorical.from_codes, np.where(hidden, -1, codes).T, map(range, _LEVELS))
    chain = pyimpute.cat.da(
        pd.DataFrame(dict(enumerate(items))),
        steps=_THIN * (DRAWS + _DISCARDED),
        thin=_THIN,
        seed=int(stream.integers(2**31)),
        prior=_ALPHA,
        engine=engine,
    )
    flat = np.vstack([table, chain.probabilities[_DISCARDED:].reshape(DRAWS, -1)])
    tables = flat.reshape(-1, *_LEVELS)
    return {
        **{f"share of item {j + 1}": tables.take(0, j + 1).sum(axis=(1, 2)) for j in range(3)},
        "first cell": flat[:, 0],
        "last cell": flat[:, -1],
        "log-likelihood": np.log(flat[:, cells[~hidden.any(axis=1)]]).sum(axis=1),
    }


def _general_location(stream: np.random.Generator, engine: Engine) -> Quantities:
    """Two independent items and additive means, under the ridge: the one proper prior."""
    model, design = _location_model()
    # Each margin's Dirichlet sums the prior of its cells.
    table = np.outer(*stream.dirichlet([2 * _ALPHA] * 2, size=2)).ravel()
    root = stream.standard_normal((_RIDGE + 3, 2)) / np.sqrt(_RIDGE)
    cov = np.linalg.inv(root.T @ root)
    noise = stream.standard_normal((3 + _TABLE_ROWS, 2)) @ np.linalg.cholesky(cov).T
    mean, cells = design @ noise[:3] / np.sqrt(EFFECT_ROWS), stream.choice(4, _TABLE_ROWS, p=table)
    codes, y = np.column_stack(np.divmod(cells, 2)), mean[cells] + noise[3:]
    hidden = _gaps(2 * (y[:, 0] - y[:, 0].mean()) / y[:, 0].std(), stream)
    sample = Sample(codes.copy(), y.copy())
    sample.codes[hidden[:, 1], 1], sample.y[hidden[:, 2], 1] = -1, np.nan
    # The truth is a draw from the posterior, so a chain from it needs no burn-in; a wrong sampler
    # still leaves it for its own limit.
    truth = Theta(table, mean, cov)
    run = ChainRun(_LONG_THIN * DRAWS, int(stream.integers(2**31)), _LONG_THIN)
    chain = engine[MIX].da(sample, model, truth, run)
    tables, means, covs = (np.concatenate([[a], b]) for a, b in zip(truth, chain, strict=True))
    residuals = y[~sample.incomplete] - means[:, cells[~sample.incomplete]]
    distances = (residuals @ np.linalg.inv(covs) * residuals).sum(axis=2)
    return {
        "first cell": tables[:, 0],
        **{f"mean {j + 1} of the last cell": means[:, -1, j] for j in range(2)},
        **{f"variance {j + 1}": covs[:, j, j] for j in range(2)},
        "covariance": covs[:, 0, 1],
        "log-likelihood": -(distances + np.linalg.slogdet(covs)[1][:, None]).sum(axis=1),
    }


@functools.cache
def _location_model() -> tuple[MixModel, Floats]:
    cells = CellModel((2, 2), np.full((1, 2, 2), _ALPHA), ((0,), (1,)))
    design = np.array([[1.0, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1]])
    return MixModel(cells, design_of(((0,), (1,)), cells), _RIDGE), design


SAMPLERS = {"norm.da": _normal, "cat.da": _multinomial, "mix.da": _general_location}
