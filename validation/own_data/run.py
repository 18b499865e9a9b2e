"""`validate_data`: plan the checks that apply to the data, then run them on both engines."""

import warnings
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pyimpute._support.errors import InputError, listed, option, require_choice
from pyimpute._support.progress import track
from pyimpute._support.seeds import resolve_seed
from pyimpute.data.columns import Names, OrdinalNames, as_frame, decide_columns
from pyimpute.data.frames import Frame
from pyimpute.data.table import as_factors
from pyimpute.formulas import read_formula
from validation.agreement.result import Validation
from validation.agreement.run import run_cases
from validation.own_data import analyses, categorical, mice, normal
from validation.own_data.plan import Plan
from validation.own_data.samples import usable_columns
from validation.simulation.checkpoint import Checkpoint
from validation.simulation.runner import Execution
from validation.versions import r_versions

_SCOPE = "The default method, survey designs and joint tests are not among these checks."
_FORMULA = "formula"
# The slowest in R come first, so that the workers finish together.
_PLANNERS = {
    "emb": [normal.add_bootstrap],
    "mice": [mice.add_sampler],
    "norm": [normal.add_imputations, normal.add_estimates, normal.add_posterior],
    "cat": [categorical.add_draws, categorical.add_estimates],
    "mix": [categorical.add_general_location],
    "polr": [analyses.add_regressions],
    "maxsel": [analyses.add_maxsel],
    "pooling": [analyses.add_pooling],
}


def validate_data(
    data: Frame,
    *,
    seed: int = 1,
    formula: str | None = None,
    only: Sequence[str] = (),
    ordinal: OrdinalNames = None,
    nominal: Names = None,
    continuous: Names = None,
    ignore: Names = None,
    execution: Execution | None = None,
) -> Validation:
    """Check that pyimpute agrees with live R on these data.

    Each check takes as many rows and columns as R can carry; the result's `chosen` says which, and
    `left_out` what was not checked. It holds summaries only, never a row or a cell.

    Args:
        formula: An analysis, to check its fit and pooling, and its estimates after mice.
        only: Groups of checks to run, such as "mice" or "norm"; by default all. A `formula` is
            always checked.
        execution: With its `checkpoint`, a killed run resumes.
        ordinal, nominal, continuous, ignore: Override columns' types, as in `impute`.

    Returns:
        A `Validation`: a `table` of the checks, whether they `passed`, and `save` for a report.

    >>> validation.validate_data(pi.datasets.tyrbs()[["Q39", "Q30"]], only=["polr"]).passed
    True
    """
    frame, plan, groups = as_frame(data), Plan(resolve_seed(seed)), _groups(only, formula)
    columns = decide_columns(
        frame, ordinal=ordinal, nominal=nominal, continuous=continuous, ignore=ignore
    )
    usable, unusable = usable_columns(frame, columns)
    plan.left_out |= {listed(names, 30): reason for reason, names in unusable.items()}
    if usable.empty:
        reasons = "; ".join(f"{names}: {reason}" for names, reason in plan.left_out.items())
        raise InputError(f"No column can be checked. {reasons}.")
    r_versions(required=True)

    execution = execution or Execution()
    with (
        track("Planning", len(groups), execution.progress) as bar,
        warnings.catch_warnings(action="ignore"),
    ):
        for group in groups:
            # A group takes the same rows whichever others are run.
            stream = np.random.default_rng([plan.seed, zlib.crc32(group.encode())])
            if group == _FORMULA:
                typed = as_factors(frame, columns)
                mice.add_analysis(plan, _analysed(typed, str(formula)), str(formula), stream)
            for add_checks in _PLANNERS.get(group, ()):
                add_checks(plan, usable, stream)
            bar.advance()
    kept = None
    if execution.checkpoint is not None:
        versions = r_versions(*sorted({case.package for case in plan.cases}), required=True)
        study = usable, as_factors(frame, columns) if formula else None, sorted(versions.items())
        kept = Checkpoint(Path(execution.checkpoint), study, plan.chosen, plan.seed)
    result, _ = run_cases(
        plan.cases, seed=plan.seed, require_r=True, execution=execution, kept=kept
    )
    notes = [f"Rows in the data: {len(frame):,}. Columns: {frame.shape[1]:,}.", _SCOPE]
    return replace(result, notes=notes, chosen=plan.chosen, left_out=plan.left_out)


def _groups(only: Sequence[str], formula: str | None) -> list[str]:
    asked = [only] if isinstance(only, str) else list(only)
    for name in asked:
        require_choice("group of checks", name, [_FORMULA, *_PLANNERS])
    if _FORMULA in asked and formula is None:
        raise InputError(f"{option('only', _FORMULA)} needs {option('formula')}.")
    return [_FORMULA] * (formula is not None) + [g for g in _PLANNERS if g in asked or not asked]


def _analysed(frame: pd.DataFrame, formula: str) -> pd.DataFrame:
    """The formula's columns, with text as categories, which mice would otherwise leave out."""
    named = read_formula(formula, frame.columns).columns
    used = frame[[name for name in frame if name in named]]
    text = [name for name, series in used.items() if series.dtype.kind not in "iufb"]
    return used.astype(dict.fromkeys(text, "category")).reset_index(drop=True)
