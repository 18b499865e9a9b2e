"""`sensitivity`: run the ordinary checks without each fault, and then with it."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from pyimpute._support.errors import require_choice
from pyimpute._support.progress import track
from pyimpute._support.workers import run_each
from validation.agreement.calibration import calibrate
from validation.agreement.checks import checks_of, compute_side
from validation.agreement.run import run_cases
from validation.agreement.verdict import Check
from validation.cases import cases_by_group
from validation.faults.catalogue import FAULTS
from validation.faults.planting import Fault
from validation.faults.result import Finding, Sensitivity
from validation.simulation.runner import Execution


def sensitivity(
    *,
    seed: int = 1,
    only: Sequence[str] = (),
    require_r: bool = False,
    execution: Execution | None = None,
) -> Sensitivity:
    """Plant realistic faults, one at a time, and see whether the checks catch each.

    Args:
        only: The parts to plant faults in, such as "polr"; by default all.
        require_r: Fail unless every R package that is used is live.

    Returns:
        A `Sensitivity`: a `table` of the faults, those `missed`, and whether it `passed`.

    >>> validation.sensitivity(only=["pooling"]).passed
    True
    """
    parts = [only] if isinstance(only, str) else only
    for part in parts:
        require_choice("group of faults", part, dict.fromkeys(fault.part for fault in FAULTS))
    faults = [fault for fault in FAULTS if fault.part in parts or not parts]
    return plant(faults, seed=seed, require_r=require_r, execution=execution or Execution())


def plant(
    faults: Sequence[Fault], *, seed: int, require_r: bool, execution: Execution
) -> Sensitivity:
    starts = tuple(start for fault in faults for start in fault.cases)
    groups = cases_by_group().values()
    cases = [case for group in groups for case in group if case.name.startswith(starts)]
    control, theirs = run_cases(cases, seed=seed, require_r=require_r, execution=execution)
    if samplers := sorted({sampler for fault in faults for sampler in fault.samplers}):
        checks, ranks = calibrate(samplers, control.seed, execution)
        control = replace(control, calibration_checks=checks, ranks=ranks)

    def against_r(fault: Fault) -> list[Check]:
        touched = [case for case in cases if case.name.startswith(fault.cases)]
        sides = {case: compute_side(case, fault.library, control.seed) for case in touched}
        return [each for case in sides for each in checks_of(case, sides[case], theirs[case.name])]

    with (
        track("Planting faults", len(faults), execution.progress) as bar,
        warnings.catch_warnings(action="ignore"),
    ):
        compared = run_each(against_r, faults, workers=execution.workers, progress=bar)
    findings = []
    for fault, with_r in zip(faults, compared, strict=True):
        checks, ranks = calibrate(fault.samplers, control.seed, execution, fault.engine)
        findings.append(Finding(fault.name, with_r + checks, ranks))
    return Sensitivity(findings, control, control.versions, control.seed)
