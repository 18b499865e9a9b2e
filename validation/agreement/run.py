"""`validate`: run every case on both engines and judge the differences."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType

import pyimpute
import rbridge
from pyimpute._support.errors import InputError, listed, option, require_choice, require_count
from pyimpute._support.progress import track
from pyimpute._support.seeds import resolve_seed
from pyimpute._support.workers import run_each, stop_if_cancelled
from validation.agreement.calibration import SAMPLERS, calibrate
from validation.agreement.case import Case
from validation.agreement.checks import Side, checks_of, compute_side, scores_of
from validation.agreement.recording import load_recording, save_recording
from validation.agreement.result import Validation
from validation.agreement.resuming import load_side, save_side
from validation.agreement.verdict import Check
from validation.cases import GROUPS, cases_by_group
from validation.simulation.checkpoint import Checkpoint
from validation.simulation.runner import Execution
from validation.versions import python_versions, r_versions

_CALIBRATION = "calibration"
_RECONSTRUCTION = "The TYRBS rows are a reconstruction from published tables."


def validate(
    *,
    seed: int = 1,
    quick: bool = False,
    only: Sequence[str] = (),
    require_r: bool = False,
    record: bool = False,
    execution: Execution | None = None,
) -> Validation:
    """Check that pyimpute agrees with R: live where a package is new enough, else as recorded.

    Args:
        quick: Run a representative few, and no calibration.
        only: Groups of checks to run, such as "norm" or "calibration"; by default all.
        require_r: Fail unless every check is against live R.
        record: Refresh the recorded R output from live R.

    Returns:
        A `Validation`: a `table` of the checks, whether they `passed`, and `save` for a report.

    >>> validation.validate(only=["maxsel"], quick=True).passed
    True
    """
    if record and quick:
        raise InputError(
            f"{option('record')} needs every case of a group; leave out {option('quick')}."
        )
    asked = [only] if isinstance(only, str) else list(only) or [*GROUPS, _CALIBRATION]
    for name in asked:
        require_choice("group of checks", name, [*GROUPS, _CALIBRATION])
    groups = cases_by_group([name for name in asked if name != _CALIBRATION])
    cases = [case for group in groups.values() for case in group if case.quick or not quick]
    calibrating = _CALIBRATION in asked and not quick
    if not cases and not calibrating:
        raise InputError(
            f"No check of {listed(asked)} is a quick one. Leave out {option('quick')}."
        )
    result, sides = run_cases(cases, seed=seed, require_r=require_r or record, execution=execution)
    if record:
        for name, group in groups.items():
            versions = {each: result.versions[each] for each in ("R", *_packages(group))}
            save_recording(name, {case.name: sides[case.name] for case in group}, versions, seed)
    if calibrating:
        checks, ranks = calibrate(SAMPLERS, result.seed, execution)
        result = replace(result, calibration_checks=checks, ranks=ranks)
    return result


def run_cases(
    cases: Sequence[Case],
    *,
    seed: int,
    require_r: bool,
    execution: Execution | None = None,
    kept: Checkpoint | None = None,
) -> tuple[Validation, dict[str, Side]]:
    """The verdicts, and R's side of each case by its name. R's sides resume from `kept`."""
    seed, execution = resolve_seed(seed), execution or Execution()
    require_count("workers", 1 if execution.workers is None else execution.workers)
    installed = r_versions(*_packages(cases), required=require_r) if cases else {}
    live = [case for case in cases if installed.keys() >= {"R", case.package, *case.needs}]

    native, in_r = _compute_sides(cases, live, seed, execution, kept)
    ran = {
        case.name: side
        for case, side in zip(live, in_r, strict=True)
        if require_r or not side.outdated
    }
    recorded, recorded_versions = load_recording() if len(ran) < len(cases) else ({}, {})
    theirs = {case.name: Side(source="recorded") for case in cases} | recorded | ran

    checks, left_out, python_parts = defaultdict[str, list[Check]](list), {}, {}
    seconds, scores = {}, defaultdict[str, list[float]](list)
    for case, ours in zip(cases, native, strict=True):
        if ours.unavailable and not require_r:
            left_out[case.name] = str(ours.failure)
            continue
        r = theirs[case.name]
        kind = "truth" if case.truth else "partial" if r.python_parts else "whole"
        checks[kind] += checks_of(case, ours, r)
        if kind == "partial":
            python_parts[case.name] = "; ".join(r.python_parts)
        if kind == "whole":
            scores[case.package] += scores_of(ours, r)
        seconds[case.name] = {"python": ours.seconds, "r": r.seconds}
    versions = python_versions() | installed
    notes = [_RECONSTRUCTION] if any("tyrbs" in case.name.lower() for case in cases) else []
    outcome = "fail, since live R is required" if require_r else "use recorded output"
    shortfalls = sorted({side.failure or "" for side in in_r if side.outdated})
    notes += [f"{shortfall} Checks that need a newer one {outcome}." for shortfall in shortfalls]
    result = Validation(
        checks["whole"],
        checks["truth"],
        seed,
        versions,
        recorded_versions,
        seconds,
        dict(scores),
        notes,
        left_out=left_out,
        partial_checks=checks["partial"],
        python_parts=python_parts,
    )
    return result, theirs


def _compute_sides(
    cases: Sequence[Case],
    live: Sequence[Case],
    seed: int,
    execution: Execution,
    kept: Checkpoint | None,
) -> tuple[list[Side], list[Side]]:
    """Python's sides and R's. Numba compiles on one thread, so Python takes one and R the rest."""

    def compute(batch: tuple[Sequence[Case], ModuleType]) -> list[Side]:
        sides = []
        for case in batch[0]:
            stop_if_cancelled()
            if kept is None or batch[1] is pyimpute:
                side = compute_side(case, batch[1], seed)
            else:
                side = load_side(kept, case.name) or compute_side(case, batch[1], seed)
                save_side(kept, case.name, side)
            sides.append(side)
            bar.advance()
        return sides

    batches = [(cases, pyimpute), *(([case], rbridge) for case in live)]
    with (
        track("Validating", len(cases) + len(live), execution.progress) as bar,
        # Cases provoke warnings on purpose; a wrong value fails its check regardless.
        warnings.catch_warnings(action="ignore"),
    ):
        native, *in_r = run_each(compute, batches, workers=execution.workers)
    return native, [side for (side,) in in_r]


def _packages(cases: Sequence[Case]) -> list[str]:
    return sorted({package for case in cases for package in (case.package, *case.needs)})
