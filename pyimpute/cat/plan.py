"""From a job and its options to the table, model and prior that `impute` samples from."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Ints
from pyimpute._support.errors import InputError, cols, option
from pyimpute.cat.choice import PRIOR_ROWS, choose_margins, design_columns
from pyimpute.cat.model import CellModel, Margins, distinct_rows, require_cells
from pyimpute.cat.options import (
    Levels,
    NamedMargins,
    Zeros,
    read_margins,
    read_rules,
    ruled_out,
    simplest,
)
from pyimpute.data.codes import whole_codes
from pyimpute.sampling.job import Job


@dataclass(frozen=True, eq=False)
class Plan:
    """The model's columns: the design's, then the table's from most to least observed.

    `codes` is (rows, axes of `model.prior`), with -1 for a gap. `prior` is the model's, as a
    constant for each cell of the table's own columns.
    """

    levels: Levels
    codes: Ints
    model: CellModel
    prior: float
    notes: list[str]


def make_plan(job: Job, margins: NamedMargins, prior: float | None, zeros: Zeros) -> Plan:
    table = job.table
    _check(job, prior)
    design, design_notes = design_columns(job.design)
    order = sorted(range(len(table.columns)), key=lambda column: len(table.gap_rows[column]))
    levels: dict[Hashable, pd.Index] = {
        name: pd.RangeIndex(classes.max() + 1) for name, classes in design.items()
    } | {table.columns[column].name: table.columns[column].levels for column in order}
    sizes = tuple(map(len, levels.values()))
    whole = len(design) + sum(not len(rows) for rows in table.gap_rows)
    values = whole_codes(table.values.T[order])
    values = np.vstack([*design.values(), values]) if design else values

    items, complete = sizes[len(design) :], int((values.min(axis=0) >= 0).sum())
    if margins is None:
        require_cells(sizes[whole:])
        terms, reason = choose_margins(items, whole - len(design), complete)
        notes = [reason]
    else:
        terms, notes = _given_margins(job, margins, list(levels)[len(design) :])
        require_cells(items if terms is None else sizes[whole:])
    terms = _with_design(terms, len(design), whole, len(sizes), free=margins is None)

    # Complete columns only condition the rest when one term holds them all. A constant prior in a
    # log-linear model also weighs the combinations that nobody shows, so those then need cells.
    conditions = terms is None or (
        prior is None and any(term[:whole] == tuple(range(whole)) for term in terms)
    )
    given = whole if conditions else 0
    patterns, places = distinct_rows(values[:given].T)
    shape = (len(patterns), *sizes[given:])
    require_cells(shape)
    codes = np.concatenate([places[None], values[given:]]).T
    if prior is None:
        cells = np.full(shape, PRIOR_ROWS / math.prod(shape))
        prior = PRIOR_ROWS / math.prod(items)
        notes.append(f"The prior is worth {PRIOR_ROWS} rows, spread evenly over the cells.")
    else:
        cells = np.full(shape, prior / math.prod(sizes[: len(design)]))
        notes += _heavy_prior_note(prior * math.prod(items), len(codes))
    if zeros is not None:
        cells[_excluded(job, zeros, levels, patterns, shape)] = np.nan
    return Plan(
        levels, codes, CellModel(sizes, cells, terms, patterns), prior, notes + design_notes
    )


def _check(job: Job, prior: float | None) -> None:
    if continuous := [column.name for column in job.table.columns if not column.categorical]:
        raise InputError(
            f"{option('method', 'cat')} models categories, but these are continuous: "
            f"{cols(continuous)}. Cut each with {option('cutpoints')}, list it in "
            f"{option('ordinal')} or {option('ignore')}, or use {option('method', 'chained')}."
        )
    if prior is not None and not (isinstance(prior, Real) and 0 < prior < math.inf):
        raise InputError(
            f"{option('prior')} takes one positive number, the Dirichlet parameter of every cell. "
            "For a table of them, use cat.da and cat.impute."
        )


def _given_margins(
    job: Job, margins: NamedMargins, names: Sequence[Hashable]
) -> tuple[Margins | None, list[str]]:
    """The caller's terms. Columns that were set aside drop out, and forgotten ones come in."""
    aside = [] if job.frame is None else [name for name in job.frame if name not in names]
    terms = read_margins(margins, [*names, *aside])
    if terms is None:
        return None, []
    kept = [[column for column in term if column < len(names)] for term in terms]
    alone = [[k] for k in range(len(names)) if not any(k in term for term in kept)]
    notes = [f"{names[k]}: in no margin, so modelled as unrelated to the rest." for (k,) in alone]
    return simplest(filter(None, kept + alone), len(names)), notes


def _with_design(
    terms: Margins | None, added: int, whole: int, columns: int, *, free: bool
) -> Margins | None:
    """Put the design's columns first, each tied to the incomplete ones.

    `free` leaves the complete columns' joint distribution unrestricted.
    """
    if terms is None and not added:
        return None
    shifted = [[added + k for k in term] for term in terms or [range(columns - added)]]
    ties = [[design, column] for design in range(added) for column in range(whole, columns)]
    together = [range(whole)] if whole and (free or added) else []
    return simplest([*shifted, *ties, *together], columns)


def _excluded(
    job: Job, zeros: Zeros, levels: Levels, patterns: Ints, shape: tuple[int, ...]
) -> Bools:
    """The cells that the rules cover. They may name levels and columns that screening set aside."""
    declared = dict(levels)
    for name, series in () if job.frame is None else job.frame.items():
        known = levels.get(name, pd.Index(series.dropna().unique()).astype(object))
        if name in levels or len(known) == 1:
            unchosen = [k for k in getattr(series.dtype, "categories", ()) if k not in known]
            declared[name] = pd.Index([*known, *unchosen], dtype=object)
    axes = np.indices(shape, sparse=True)
    codes = dict(zip(levels, [*patterns.T[:, axes[0]], *axes[1:]], strict=True))
    constant = dict.fromkeys(declared, np.zeros(1, dtype=np.int64))
    return ruled_out(read_rules(zeros, declared), constant | codes, shape)


def _heavy_prior_note(pseudo_rows: float, rows: int) -> list[str]:
    if pseudo_rows <= rows / 10:
        return []
    return [
        f"{option('prior')} adds {pseudo_rows:,.0f} rows' worth to {rows:,} real rows, which evens "
        "out shares and weakens associations. Leave it out for a weak prior."
    ]
