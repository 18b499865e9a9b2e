"""Moving a column's imputed values by a delta, as if its gaps were not missing at random."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpute.analysis.estimates import require_several
from pyimpute.arrays import Bools, Floats, Ints
from pyimpute.columns import Column, column_names
from pyimpute.errors import InputError
from pyimpute.imputation.fills import Fill, make_fill
from pyimpute.imputation.job import Run
from pyimpute.imputation.result import Imputations
from pyimpute.limits import require_storage
from pyimpute.seeds import resolve_seed
from pyimpute.table import encode_column

# Apart from the stages that the imputation methods draw from under the same seed.
_STAGE = 2**16


@dataclass(frozen=True, eq=False)
class Shifter:
    """Called with a delta, gives the shifted imputations. All deltas share their random numbers.

    `unit` says what delta measures, and `scale` is a moderate delta.
    """

    imps: Imputations
    column: Column
    chosen: Bools
    move: Callable[[float], Floats]
    unit: str
    scale: float

    def __call__(self, delta: float) -> Imputations:
        if delta == 0:
            return self.imps
        name = self.column.name
        draws = np.where(self.chosen, self.move(delta), self.move(0))
        fill = make_fill(self.imps.data[name], self.column, self.imps.fills[name].rows, draws)
        note = f"{name}: imputed values shifted by {delta:g} ({self.unit})."
        return replace(
            self.imps, fills={**self.imps.fills, name: fill}, notes=[*self.imps.notes, note]
        )


def make_shifter(imps: Imputations, name: Hashable, where: Any, seed: int | None) -> Shifter:
    if not isinstance(imps, Imputations):
        raise InputError("A shift needs the result of impute, which knows the imputed cells.")
    require_several(imps.m)
    column_names("column", [name], imps.data.columns)
    if name not in imps.fills:
        raise InputError(f"Column {name!r} has no imputed cell to shift. Choose one that has.")
    column = next(each for each in imps.columns if each.name == name)
    if column.kind == "nominal" and len(column.levels) > 2:
        raise InputError(
            f"Column {name!r} has {len(column.levels)} unordered levels, so a shift has no "
            "direction. Impute it as ordinal, or as one level against the rest."
        )
    fill, series = imps.fills[name], imps.data[name]
    stream = Run(imps.m, resolve_seed((imps.seed or 0) if seed is None else seed)).stream(0, _STAGE)
    observed = encode_column(series.dropna(), column)
    draws = encode_column(pd.Series(fill.values(slice(None))), column).reshape(fill.draws.shape)
    chosen = _chosen(imps.data, fill, where)
    if column.categorical:
        move = _log_odds_move(draws.astype(np.int64), observed.astype(np.int64), stream)
        return Shifter(imps, column, chosen, move, f"log odds towards {column.levels[-1]}", 1.0)
    # Rounding at random keeps a fractional shift of whole numbers right on average.
    rounding = stream.random(draws.shape) if series.dtype.kind in "iu" else None

    def add(delta: float) -> Floats:
        return draws + (delta if rounding is None else np.floor(delta + rounding))

    return Shifter(imps, column, chosen, add, f"units of {name}", float(observed.std()) or 1.0)


def _chosen(data: pd.DataFrame, fill: Fill, where: Any) -> Bools:
    mask = np.ones(len(data), bool) if where is None else np.asarray(where)
    misaligned = isinstance(where, pd.Series) and not where.index.equals(data.index)
    if mask.dtype != bool or mask.shape != (len(data),) or misaligned:
        raise InputError(f"where= needs True or False for each of the data's {len(data)} rows.")
    if not mask[fill.rows].any():
        raise InputError("where= picks no row with an imputed cell in that column.")
    return mask[fill.rows]


def _log_odds_move(
    draws: Ints, observed: Ints, stream: np.random.Generator
) -> Callable[[float], Floats]:
    """Adds delta to every cumulative log odds of each cell's own predictive distribution.

    That distribution is drawn from its Dirichlet posterior given the cell's m imputations, so
    any method's imputations serve. The imputed level is then a logistic variate between two of
    its cuts; the variate is drawn there, moved by delta, and cut again.
    """
    levels = np.union1d(draws, observed)
    require_storage(4 * draws.size * len(levels), "the shift's cuts", "Lower m.")
    at_level = draws[..., None] == levels
    counts = at_level.sum(axis=0)
    observed_shares = np.bincount(observed, minlength=levels[-1] + 1)[levels] / len(observed)
    centre = (counts.sum(axis=0) / len(draws) + observed_shares) / (len(counts) + 1)
    prior = _concentration(counts) * centre
    mass = stream.standard_gamma(prior + counts, at_level.shape)

    below, above = mass.cumsum(axis=2), mass[..., ::-1].cumsum(axis=2)[..., ::-1]
    own = mass[at_level].reshape(draws.shape)
    part = stream.random(draws.shape) * own
    under = (mass * (levels < draws[..., None])).sum(axis=2) + part
    over = (mass * (levels > draws[..., None])).sum(axis=2) + (own - part)
    with np.errstate(divide="ignore"):
        cuts = np.log(below[..., :-1]) - np.log(above[..., 1:])
    distances = cuts - np.log(under / over)[..., None]
    return lambda delta: levels[(distances < delta).sum(axis=2)].astype(float)


def _concentration(counts: Ints) -> float:
    """The Dirichlet's total, from how far a cell's imputations agree (intraclass correlation)."""
    m = counts[0].sum()
    lower = counts.cumsum(axis=1)[:, :-1] / m
    within = (lower * (1 - lower)).mean(axis=0).sum() * m / (m - 1)
    overall = (lower.mean(axis=0) * (1 - lower.mean(axis=0))).sum()
    # The two are equal when all the cells share one distribution.
    correlation = np.clip(1 - within / overall, 1e-3, 1 - 1e-3) if overall else 0.5
    return float(1 / correlation - 1)
