"""Imputation under a saturated or log-linear multinomial model (Schafer 1997, chapters 7, 8)."""

import math

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import option, require_count, warn
from pyimpute._support.limits import require_storage
from pyimpute.cat.borrowing import borrow, rows_to_borrow
from pyimpute.cat.engine import CAT
from pyimpute.cat.method_options import CatOptions
from pyimpute.cat.model import tabulate
from pyimpute.cat.options import name_margins
from pyimpute.cat.plan import Plan, make_plan
from pyimpute.cat.problem import CatProblem
from pyimpute.cat.simulation import centre
from pyimpute.data.overlap import pairs_never_together, require_overlap
from pyimpute.data.table import Table
from pyimpute.sampling.job import Draws, Job, Traces
from pyimpute.sampling.mixing import steps_for_rate

_START_REMAINING = 0.01
_FEWEST_STEPS = 50


def sample(job: Job, options: CatOptions) -> Draws:
    if options.steps is not None:
        require_count("steps", options.steps)
    plan = make_plan(job, options.margins, options.prior, options.structural_zeros)
    if options.structural_zeros is not None:
        problem = CatProblem(plan.levels, tabulate(plan.codes, plan.model.prior.shape), plan.model)
        problem.require_possible(plan.model.free, "is a structural zero")
    names, margins = list(plan.levels), plan.model.margins
    settings = {"margins": name_margins(margins, names) or "saturated", "prior": plan.prior}
    plan.notes.extend(_overlap_notes(job.table, plan, options))

    gaps = plan.codes < 0
    if margins is None and options.steps is None and (gaps[:, :-1] <= gaps[:, 1:]).all():
        cells = job.engine[CAT].sample_monotone(plan.codes, plan.model, job.run)
        drawn = _gap_levels(job.table, plan, gaps[:, -1].nonzero()[0], cells)
        note = "The gaps are monotone, so the draws are exact and need no chain."
        return Draws(drawn, settings | {"steps": 0}, [*plan.notes, note], {"converged": True})

    counts = tabulate(plan.codes, plan.model.prior.shape)
    mode = centre(counts, plan.model, job.engine)
    steps, notes = chain_length(mode.rate, options.steps)
    if not (converged := not notes):
        warn(notes[0])
    require_storage(job.run.m * steps * len(names), "the traces", f"Lower {option('steps')} or m.")
    borrowed = rows_to_borrow(job, plan) if margins and options.prior is None else 0
    if borrowed:
        notes.append(
            f"Some ordered levels are thin, so each imputation's prior also has {borrowed} rows "
            "from the normal model, which knows their order."
        )
    cells, shares = job.engine[CAT].sample_chains(
        counts, plan.model, mode.probabilities, steps, borrow(job, plan, borrowed), job.run
    )
    return Draws(
        _gap_levels(job.table, plan, counts.rows, cells),
        settings | {"steps": steps, "borrowed_rows": borrowed},
        [*plan.notes, *notes],
        diagnostics={"converged": converged, "convergence_rate": mode.rate},
        traces=_traces(plan, shares),
        python_parts=["the prior's borrowed rows, by the normal model"] * bool(borrowed),
    )


def _overlap_notes(table: Table, plan: Plan, options: CatOptions) -> list[str]:
    pairs, names = pairs_never_together(table), list(plan.levels)
    terms = name_margins(plan.model.margins, names) or [tuple(names)]
    related = any(set(pair) <= set(term) for pair in pairs for term in terms)
    assumed = options.prior is not None or not related
    return require_overlap(
        pairs, f"{option('margins')} that keep them apart, or {option('prior')}", assumed=assumed
    )


def chain_length(rate: float, asked: int | None) -> tuple[int, list[str]]:
    steps, enough = steps_for_rate(rate, asked, _START_REMAINING, _FEWEST_STEPS)
    if enough:
        return steps, []
    return steps, [
        f"EM converges at rate {rate:.4f}, so {steps:,} steps may be too few for the parameters "
        f"that the data say least about. Look at the traces, and raise {option('steps')} if they "
        "drift."
    ]


def _gap_levels(table: Table, plan: Plan, rows: Ints, cells: Ints) -> Floats:
    """From (m, rows) flat cells to the levels of the table's gaps."""
    place = np.empty(len(plan.codes), dtype=np.int64)
    place[rows] = np.arange(len(rows))
    drawn = np.empty((len(cells), table.gap_count))
    names, sizes = list(plan.levels), plan.model.levels
    for name, gap_rows, gaps in zip(table.names, table.gap_rows, table.gap_slices, strict=True):
        if len(gap_rows):
            column = names.index(name)
            stride = math.prod(sizes[column + 1 :])
            drawn[:, gaps] = cells.take(place[gap_rows], axis=1) // stride % sizes[column]
    return drawn


def _traces(plan: Plan, shares: Floats) -> Traces:
    columns = list(plan.levels.items())[plan.model.patterns.shape[1] :]
    incomplete = (plan.codes[:, 1:] < 0).any(axis=0).nonzero()[0]
    names = [f"share of {columns[axis][0]} = {columns[axis][1][0]}" for axis in incomplete]
    return Traces(names, shares[:, :, incomplete])
