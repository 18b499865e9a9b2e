"""Faults in mice's sampler, each a misreading of one line of its help."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.mice.amputing import Amputation
from pyimpute.mice.problem import MiceProblem
from pyimpute.sampling.job import Run
from validation.faults.planting import Fault, Real

Change = Callable[[MiceProblem], dict[str, Any]]


def _misread(change: Change, real: Real, problem: MiceProblem, *rest: Any) -> Any:
    return real(replace(problem, **change(problem)), *rest)


def _fault(name: str, case: str, change: Change) -> Fault:
    return Fault(f"mice: {name}", {"mice.sample": partial(_misread, change)}, (f"mice: {case}",))


def _main_effects(problem: MiceProblem) -> dict[str, Any]:
    def additive(formula: Any) -> Any:
        return formula and replace(formula, terms=tuple(t for t in formula.terms if len(t) == 1))

    return {"blocks": [replace(b, formula=additive(b.formula)) for b in problem.blocks]}


def _redrawn_cells_hidden(problem: MiceProblem) -> dict[str, Any]:
    table = problem.table
    assert table.wanted is not None
    return {"table": replace(table, values=np.where(table.wanted, np.nan, table.values))}


def _restarted(real: Real, problem: MiceProblem, run: Run, iterations: int) -> Any:
    """The count of iterations is kept, but the chains begin again."""
    first = real(problem, run, iterations)

    def resume(more: int) -> Any:
        return replace(first.resume(more), cells=real(problem, run, more).cells)

    return replace(first, resume=resume)


def _one_stream(real: Real, problem: MiceProblem, run: Run, iterations: int) -> Any:
    sampled = real(problem, run, iterations)
    return replace(sampled, cells=np.repeat(sampled.cells[:1], run.m, axis=0))


def _one_sweep(real: Real, problem: MiceProblem, run: Run, _: int) -> Any:
    return real(problem, run, 1)


def _any_usable_share(real: Real, values: Floats, mincor: Floats, minpuc: Floats, how: str) -> Any:
    return real(values, mincor, 0 * minpuc, how)


def _raw_scores(real: Real, values: Floats, amputation: Amputation, seed: int) -> Any:
    return real(values, replace(amputation, standardise=False), seed)


MICE_FAULTS = [
    _fault("predictor matrix transposed", "a predictor", lambda p: {"predictors": p.predictors.T}),
    _fault("visits always from the left", "visits from", lambda _: {"visits": "roman"}),
    _fault(
        "monotone pass keeps later predictors",
        "one monotone",
        lambda _: {"visits": [0, 4, 5, 2, 3, 1]},
    ),
    _fault("formulas lose their interactions", "formulas", _main_effects),
    _fault("held-out rows are fitted", "rows held", lambda p: {"holdout": p.holdout & False}),
    _fault("held-out rows give starts", "starting", lambda p: {"holdout": p.holdout & False}),
    _fault("cells imputed again leave the fit", "other cells", _redrawn_cells_hidden),
    _fault("passive terms wait for the sweep's end", "passive terms", lambda _: {"visits": None}),
    _fault(
        "passive terms are not put last",
        "passive terms last",
        lambda p: {"visits": range(len(p.blocks))},
    ),
    _fault("no post-processing", "post-processing", lambda _: {"post": {}}),
    _fault("collinear columns stay", "constant and", lambda _: {"remove_collinear": False}),
    _fault("dependent predictors' bar is 1e-6", "dependent", lambda _: {"eps": 1e-6}),
    Fault("mice: resuming starts afresh", {"mice.sample": _restarted}, ("mice: resumed",)),
    Fault("mice: chains share one stream", {"mice.sample": _one_stream}, ("mice: starting",)),
    Fault(
        "mice: one iteration, whatever is asked", {"mice.sample": _one_sweep}, ("mice: one sweep",)
    ),
    Fault(
        "mice: quickpred ignores minpuc",
        {"mice.quickpred": _any_usable_share},
        ("mice: quickpred",),
    ),
    Fault("mice: ampute does not standardise", {"mice.ampute": _raw_scores}, ("ampute: defaults",)),
]
