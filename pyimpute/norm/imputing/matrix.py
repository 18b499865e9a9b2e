"""The table as one standardised matrix: its own columns, then the predictors that options add."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.collinearity import unexplained
from pyimpute._support.errors import InputError, option
from pyimpute._support.limits import MAX_COLUMNS, require_storage
from pyimpute.data.codes import dummies
from pyimpute.data.columns import Column
from pyimpute.data.table import Table
from pyimpute.norm.draws import CellPriors, Constraints
from pyimpute.norm.imputing import panel
from pyimpute.norm.imputing.groups import Grouping, design_terms
from pyimpute.norm.imputing.transforms import (
    IDENTITY,
    POSITION,
    Transform,
    choose_transforms,
    modelled_positions,
)
from pyimpute.norm.method_options import GaussianOptions
from pyimpute.norm.standardising import standardise
from pyimpute.sampling.job import Job

Term = tuple[str, Floats]

# A predictor with less of its variance left by the others adds nothing to them.
_REDUNDANT = 1e-9


@dataclass(frozen=True, eq=False)
class Block:
    """One column of the table: its `span` of the matrix, its gaps' `rows`, and their `cells`.

    An ordinal column is its level's position from 1; a nominal one has a dummy for each level
    after the first. `cells` is its place among the matrix's gaps. `values` are the table's, and
    `rule` turns a draw into a level.
    """

    column: Column
    values: Floats
    rule: str | None
    transform: Transform
    span: slice
    rows: Ints
    cells: slice

    @property
    def width(self) -> int:
        return self.span.stop - self.span.start

    def terms(self, values: Floats) -> Iterator[Term]:
        name = str(self.column.name)
        if self.column.kind != "nominal":
            yield name, self.transform.forward(values)
            return
        for code, level in enumerate(self.column.levels[1:], 1):
            yield f"{name} = {level}", dummies(values, code)


@dataclass(frozen=True, eq=False)
class NormalModel:
    """`y` is (rows, terms) in Fortran order, each term less its `centre` and over its `scale`.

    `observed` counts each term's values. The last `fixed` terms come from the design and time.
    `limits` maps a bounded block to its lowest and highest number or level code.
    """

    table: Table
    blocks: Sequence[Block]
    y: Floats
    names: Sequence[str]
    centre: Floats
    scale: Floats
    observed: Ints
    fixed: int
    groupings: Sequence[Grouping]
    notes: Sequence[str]
    ddof: int
    limits: dict[Block, Floats] = field(default_factory=dict)
    constraints: Constraints | None = None
    cell_priors: CellPriors | None = None

    def standardise(self, block: Block, values: Floats) -> Floats:
        """Numbers or ordinal codes, on the matrix's scale."""
        return (block.transform.forward(values) - self.centre[block.span]) / self.scale[block.span]

    def restore(self, block: Block, standardised: Floats) -> Floats:
        """The inverse of `standardise`, for a block of one term."""
        term = block.span.start
        return block.transform.inverse(standardised * self.scale[term] + self.centre[term])

    def normal_prior(self, block: Block) -> tuple[Floats, Floats]:
        """For each of a block's gaps, the prior's mean and precision, which is 0 without one."""
        means, precisions = np.zeros((2, len(block.rows)))
        if (priors := self.cell_priors) is not None:
            own = priors.columns == block.span.start
            gaps = block.rows.searchsorted(priors.rows[own])
            means[gaps], precisions[gaps] = priors.means[own], priors.sds[own] ** -2
        return means, precisions


def build_model(job: Job, options: GaussianOptions, *, ddof: int) -> NormalModel:
    """`ddof` sets the variances that a ridge shrinks towards: 0 as in norm, 1 as in Amelia."""
    table = job.table
    blocks = _lay_out(job, options)
    design = design_terms(job.design, table)
    shifted = [*_shifted_terms(job, blocks, options)]
    fixed = design.predictors
    if job.frame is not None:
        fixed = [*fixed, *panel.time_terms(job.frame, options)]
    own, rows = blocks[-1].span.stop, len(table.values)
    _require_room(rows, own + len(shifted) + len(fixed))

    notes = list(design.notes)
    if fixed:
        kept = _independent(fixed, blocks)
        if dropped := len(fixed) - len(kept):
            notes.append(f"{dropped} design or time terms repeat other columns and were left out.")
        fixed = kept
    y, names = np.empty((rows, own + len(shifted) + len(fixed)), order="F"), []
    columns = (block.terms(block.values) for block in blocks)
    for term, (name, values) in enumerate(chain(*columns, shifted, fixed)):
        names.append(name)
        y[:, term] = values
    observed, centre, scale = standardise(y, ddof)
    return NormalModel(
        table, blocks, y, names, centre, scale, observed, len(fixed), design.groupings, notes, ddof
    )


def _lay_out(job: Job, options: GaussianOptions) -> list[Block]:
    table, transforms = job.table, choose_transforms(job, options)
    rules = {"ordinal": options.ordinal_rule, "nominal": options.nominal_rule}
    blocks, term, cell = [], 0, 0
    for position, (column, rows) in enumerate(zip(table.columns, table.gap_rows, strict=True)):
        width = len(column.levels) - 1 if column.kind == "nominal" else 1
        transform = transforms.get(position, POSITION if column.kind == "ordinal" else IDENTITY)
        span, cells = slice(term, term + width), slice(cell, cell + width * len(rows))
        values, rule = table.values[:, position], rules.get(column.kind)
        blocks.append(Block(column, values, rule, transform, span, rows, cells))
        term, cell = span.stop, cells.stop
    return blocks


def _require_room(rows: int, terms: int) -> None:
    remedy = f"Merge the levels of nominal columns, or list some columns in {option('ignore')}."
    if terms > MAX_COLUMNS:
        raise InputError(
            f"With its dummies and added terms the model has {terms:,} columns, past the limit of "
            f"{MAX_COLUMNS:,}. {remedy}"
        )
    require_storage(rows * terms, "the model's columns", remedy)


def _shifted_terms(job: Job, blocks: Sequence[Block], options: GaussianOptions) -> Iterator[Term]:
    if job.frame is None or (options.lags is None and options.leads is None):
        return
    earlier, later = panel.neighbours(job.frame, options)
    for kind, source, target in (("lag", earlier, later), ("lead", later, earlier)):
        for position in modelled_positions(job, f"{kind}s", getattr(options, f"{kind}s")):
            shifted = np.full(len(job.frame), np.nan)
            shifted[target] = job.table.values[source, position]
            for name, values in blocks[position].terms(shifted):
                if not np.fmin.reduce(values) < np.fmax.reduce(values):
                    raise InputError(
                        f"The {kind} of {name!r} has under two distinct values, since the units "
                        f"have too few rows. Remove it from {option(kind + 's')}."
                    )
                yield f"{kind} of {name}", values


def _independent(candidates: Sequence[Term], blocks: Sequence[Block]) -> list[Term]:
    """The candidates that add something to the table's complete columns and to one another."""
    complete = [term for each in blocks if not len(each.rows) for term in each.terms(each.values)]
    terms = [*complete, *(term for term in candidates if term[1].min() < term[1].max())]
    if len(terms) == len(complete):
        return []
    shares = unexplained(np.atleast_2d(np.corrcoef([values for _, values in terms])), _REDUNDANT)
    return [terms[position] for position in shares.nonzero()[0] if position >= len(complete)]
