"""From an engine's standardised draws back to the table's numbers and levels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import option
from pyimpute._support.progress import track
from pyimpute._support.workers import run_each
from pyimpute.norm.draws import NormalDraws
from pyimpute.norm.imputing import levels
from pyimpute.norm.imputing.matrix import Block, NormalModel
from pyimpute.norm.imputing.refinement import Refinement
from pyimpute.sampling.job import Draws, Run, Traces
from pyimpute.sampling.streams import COMPLETION

_SECONDS_PER_VALUE = 2e-8
# Each refining thread holds half a copy of the matrix, so by default a large one gets one thread.
_MOST_VALUES_FOR_THREADS = 2**24


@dataclass(frozen=True, eq=False)
class NormalFit:
    """The parameters behind each imputation, for the model's terms on their transformed scale.

    Attributes:
        names: The terms: columns, dummies, then added predictors.
        means: (m, terms).
        covs: (m, terms, terms).
    """

    names: Sequence[str]
    standardised_means: Floats = field(repr=False)
    standardised_covs: Floats = field(repr=False)
    centre: Floats = field(repr=False)
    scale: Floats = field(repr=False)
    ddof: int = field(repr=False)

    @property
    def means(self) -> Floats:
        return self.centre + self.scale * self.standardised_means

    @property
    def covs(self) -> Floats:
        return self.standardised_covs * np.outer(self.scale, self.scale)


def complete(
    model: NormalModel, draws: NormalDraws, run: Run, settings: dict[str, Any], notes: list[str]
) -> Draws:
    """The method's result. It reuses the memory of `draws.cells`."""
    incomplete = [block for block in model.blocks if len(block.rows)]
    ordinal_or_nominal = [block for block in incomplete if block.column.categorical]
    if ordinal_or_nominal or model.groupings:
        _draw_levels(model, draws, run, ordinal_or_nominal)

    # Dummies take more cells than their column, so each block moves left, onto spent ones.
    cells, filled = draws.cells, 0
    notes = [*model.notes, *notes]
    for block in incomplete:
        drawn = cells[:, _codes_place(block)]
        if not block.column.categorical:
            drawn = model.restore(block, drawn)
        if block in model.limits:
            drawn = drawn.clip(*model.limits[block])
        if not block.column.categorical:
            notes += _sign_notes(block, drawn)
        cells[:, filled : filled + len(block.rows)] = drawn
        filled += len(block.rows)

    if draws.redraws:
        notes.append(f"{draws.redraws:,} bootstrap samples could not be fitted and were redrawn.")
    if draws.clamped:
        notes.append(
            f"{draws.clamped:,} draws kept falling outside the bounds and were set to one."
        )
    fit = NormalFit(model.names, draws.means, draws.covs, model.centre, model.scale, model.ddof)
    diagnostics: dict[Hashable, Any] = {"parameters": fit}
    for finding in ("converged", "rate", "redraws", "clamped"):
        diagnostics[finding] = getattr(draws, finding)
    parts = _python_parts(model, ordinal_or_nominal)
    traces = _traces(model, draws)
    return Draws(cells[:, :filled], settings, notes, diagnostics, traces, python_parts=parts)


def _python_parts(model: NormalModel, blocks: Sequence[Block]) -> list[str]:
    """What is drawn here, after the engine. Rounding only relabels the engine's own draws."""
    used = {block.rule for block in blocks}
    parts = {
        "the calibrated levels, drawn afresh under R's parameters": "calibrated" in used,
        "the levels, by Amelia's rule from R's normal draws": bool(used & {"binomial", "clip"}),
        "the groups' random effects, and the values that they move": bool(model.groupings),
    }
    return [part for part, done in parts.items() if done]


def _sign_notes(block: Block, drawn: Floats) -> list[str]:
    """A normal model knows nothing of an income or a count being never negative."""
    if np.fmin.reduce(block.values) >= 0:
        sign, count = "negative", np.count_nonzero(drawn < 0)
        remedy = (
            f"Use {option('logs')} to model its logarithm, or {option('bounds')} to keep it from "
            "falling below 0"
        )
    elif np.fmax.reduce(block.values) <= 0:
        sign, count = "positive", np.count_nonzero(drawn > 0)
        remedy = (
            f"Use {option('bounds')} to keep it from rising above 0, or {option('logs')} on its "
            "negative"
        )
    else:
        return []
    found = f"{count:,} of {drawn.size:,} imputed values are {sign}, though no observed one is"
    return [f"{block.column.name}: {found}. {remedy}."] if count else []


def _codes_place(block: Block) -> slice:
    return slice(block.cells.start, block.cells.start + len(block.rows))


def _draw_levels(model: NormalModel, draws: NormalDraws, run: Run, blocks: Sequence[Block]) -> None:
    """Add group effects, and overwrite the start of each block's cells with level codes."""
    refined = model.groupings or any(block.rule == "calibrated" for block in blocks)
    refinement = Refinement(model) if refined else None

    def finish(imputation: int) -> None:
        stream, cells = run.stream(imputation, COMPLETION), draws.cells[imputation]
        codes: dict[Block, Ints] = {}
        if refinement is not None:
            codes = refinement.run(cells, draws.means[imputation], draws.covs[imputation], stream)
        for block in blocks:
            drawn = codes[block] if block in codes else _classic(model, block, cells, stream)
            cells[_codes_place(block)] = drawn

    seconds = _SECONDS_PER_VALUE * (draws.cells.shape[1] if refinement is None else model.y.size)
    large = refinement is not None and model.y.size > _MOST_VALUES_FOR_THREADS
    workers = run.workers or (1 if large else None)
    with track("Drawing levels and effects", run.m, run.progress) as progress:
        run_each(finish, range(run.m), workers=workers, seconds_each=seconds, progress=progress)


def _classic(
    model: NormalModel, block: Block, cells: Floats, stream: np.random.Generator
) -> Floats:
    if block.rule == "clip":
        dummies = cells[block.cells].reshape(block.width, -1) * model.scale[block.span, None]
        return levels.clipped(dummies + model.centre[block.span, None], stream)
    positions, count = model.restore(block, cells[block.cells]), len(block.column.levels)
    if block.rule == "round":
        return levels.nearest(positions, count)
    return levels.binomial(positions, count, stream)


def _traces(model: NormalModel, draws: NormalDraws) -> Traces | None:
    if draws.traces is None:
        return None
    terms = list(draws.traced)
    values = draws.traces * model.scale[terms + terms]
    values[:, :, : len(terms)] += model.centre[terms]
    names = [f"{part} of {model.names[term]}" for part in ("mean", "sd") for term in terms]
    return Traces(names, values)
