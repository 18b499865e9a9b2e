"""Bounds and cell priors, from the data's own scale to the model's."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import InputError, col, option
from pyimpute.norm.draws import CellPriors, Constraints
from pyimpute.norm.imputing.matrix import Block, NormalModel
from pyimpute.norm.imputing.transforms import modelled_positions
from pyimpute.norm.method_options import Bounds
from pyimpute.sampling.job import Job

# (row, column, mean, sd) or (row, column, low, high, confidence); row None is the whole column.
CellPriorRows = Sequence[Sequence[Any]]


def with_beliefs(
    job: Job, model: NormalModel, bounds: Bounds | None, cell_priors: CellPriorRows | None = None
) -> NormalModel:
    model = replace(model, cell_priors=_read_priors(job, model, cell_priors))
    if not bounds:
        return model
    limits = {}
    edges = np.tile([-np.inf, np.inf], (len(model.names), 1))
    for position in modelled_positions(job, "bounds", bounds):
        block = model.blocks[position]
        limits[block] = ends = _read_limits(block, bounds[block.column.name])
        if block.column.categorical:
            inner = ends != (0, len(block.column.levels) - 1)
            ends = ends + np.where(inner, 0.5, np.inf) * (-1, 1)
        with np.errstate(divide="ignore"):
            edges[block.span] = model.standardise(block, ends)
    return replace(model, limits=limits, constraints=Constraints(*edges.T.copy()))


def prior_entries(given: CellPriorRows | None) -> list[Any]:
    """`cell_priors=` as a list, with the form of each entry checked."""
    if given is None:
        return []
    entries = list(given) if isinstance(given, Sequence | np.ndarray) else [given]
    for entry in entries:
        if not isinstance(entry, tuple | list | np.ndarray) or len(entry) not in (4, 5):
            raise InputError(
                f"{option('cell_priors')} is a list of (row, column, mean, sd) or (row, column, "
                "low, high, confidence), where row is an index label or None for every gap; not "
                f"{entry!r}."
            )
    return entries


def anchor_latent(job: Job, model: NormalModel, given: CellPriorRows | None) -> NormalModel:
    """A column with no observed value takes its centre, scale and count from its cell priors."""
    if not (latent := model.observed == 0).any():
        return model
    centre, scale, observed = model.centre.copy(), model.scale + latent, model.observed.copy()
    priors = _read_priors(job, replace(model, scale=scale), given)
    assert priors is not None
    for term in np.flatnonzero(latent).tolist():
        own = priors.columns == term
        means, weights = priors.means[own], priors.sds[own] ** -2
        # Otherwise the likelihood is highest at a variance of 0.
        if weights**2 @ (means - np.average(means, weights=weights)) ** 2 <= weights.sum():
            raise InputError(
                f"Column {col(model.names[term])} has no observed value, and the means of its cell "
                "priors vary no more than their sds explain, which leaves it no variance. Give "
                "each row its own measurement as the mean, with a smaller sd."
            )
        centre[term], scale[term], observed[term] = means.mean(), means.std(ddof=1), len(means)
    return replace(model, centre=centre, scale=scale, observed=observed)


def _read_limits(block: Block, given: Any) -> Floats:
    column = block.column
    _require_ordered(block, "bounds")
    try:
        low, high = given
        ends = np.array([-np.inf if low is None else low, np.inf if high is None else high], float)
    except (TypeError, ValueError):
        ends = np.full(2, np.nan)
    if column.categorical:
        allowed = np.flatnonzero((ends[0] <= column.scores) & (column.scores <= ends[1]))
        if allowed.size:
            return allowed[[0, -1]].astype(float)
    else:
        ends = ends.clip(block.transform.lowest, block.transform.highest)
        if ends[0] < ends[1]:
            return ends
    raise InputError(
        f"The bounds of column {col(column.name)} must be two numbers (low, high) that leave it "
        f"some value, not {given!r}."
    )


def _read_priors(job: Job, model: NormalModel, given: CellPriorRows | None) -> CellPriors | None:
    cells: dict[tuple[int, int], tuple[float, float]] = {}
    # A cell's own prior comes last, so that it replaces its column's.
    for row, name, *numbers in sorted(prior_entries(given), key=lambda entry: entry[0] is not None):
        for position in modelled_positions(job, "cell_priors", [name]):
            block = model.blocks[position]
            moments = _standardised_prior(model, block, numbers)
            rows = block.rows if row is None else _labelled(job, model, block, row)
            cells.update({(block.span.start, each): moments for each in rows.tolist()})
    if not cells:
        return None
    columns, rows = np.array(list(cells)).T.copy()
    return CellPriors(rows, columns, *np.array(list(cells.values())).T.copy())


def _labelled(job: Job, model: NormalModel, block: Block, label: Any) -> Ints:
    """The block's gaps in the rows with that index label."""
    index = pd.RangeIndex(len(model.y)) if job.frame is None else job.frame.index
    found = index.get_indexer_for([label] if isinstance(label, Hashable) else [])
    found = found[(found >= 0) & np.isnan(model.y[found, block.span.start])]
    if not found.size:
        raise InputError(
            f"{option('cell_priors')} names row {label!r} of column {col(block.column.name)}, "
            "which is not a gap. Use the row's index label; to replace an observed value, make it "
            "a gap first."
        )
    return found


def _standardised_prior(
    model: NormalModel, block: Block, given: Sequence[Any]
) -> tuple[float, float]:
    """A transformed column's prior is carried over by the delta method."""
    _require_ordered(block, "cell_priors")
    try:
        mean, sd, *confidence = map(float, given)
        if confidence:
            half_width = NormalDist().inv_cdf(0.5 + confidence[0] / 2) if confidence[0] > 0 else 0
            mean, sd = (mean + sd) / 2, (sd - mean) / (2 * half_width)
    except (TypeError, ValueError, ZeroDivisionError):
        mean = sd = np.nan
    if not (0 < sd < np.inf and block.transform.lowest < mean < block.transform.highest):
        raise InputError(
            f"The cell prior {tuple(given)!r} of column {col(block.column.name)} needs a mean that "
            "the column can take and an sd above 0, or low < high and a confidence inside (0, 1)."
        )
    if block.column.categorical:
        scores = block.column.scores
        below = np.clip(scores.searchsorted(mean) - 1, 0, len(scores) - 2)
        step = scores[below + 1] - scores[below]
        mean, sd = below + (mean - scores[below]) / step, sd / step
    at = np.array([mean])
    spread = sd * block.transform.slope(at) / model.scale[block.span]
    return model.standardise(block, at).item(), spread.item()


def _require_ordered(block: Block, keyword: str) -> None:
    if block.column.kind == "nominal":
        raise InputError(
            f"Column {col(block.column.name)} in {option(keyword)} is nominal, so its levels have "
            f"no order. Remove it from that option, or list it in {option('ordinal')}."
        )
