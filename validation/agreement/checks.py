"""Computing one side of a case, and turning two sides into checks."""

import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import ModuleType

import numpy as np

from pyimpute._support.errors import MissingExtraError, PyimputeError
from rbridge import session
from rbridge.errors import ROutdatedError
from validation.agreement.attribution import Watched
from validation.agreement.case import Case, Measure, is_native, measure
from validation.agreement.verdict import Check, Source, judge, judge_with_worst
from validation.r_data import ExampleUnavailableError


@dataclass(frozen=True)
class Side:
    """One engine's measures for a case, or why there are none.

    `python_parts` are what Python computed of R's side. `unavailable` means that it lacks
    the data or the extra that it needs.
    """

    measures: Mapping[str, Measure] = field(default_factory=dict)
    failure: str | None = None
    seconds: float = 0.0
    source: Source = "live"
    outdated: bool = False
    python_parts: tuple[str, ...] = ()
    unavailable: bool = False


def compute_side(case: Case, library: ModuleType, seed: int) -> Side:
    """Every case and engine has its own seed, so that the two sides' noise is independent."""
    key = zlib.crc32(f"{library.__name__} {case.name}".encode())
    own_seed = int(np.random.SeedSequence([seed, key]).generate_state(1)[0] >> 1)
    began, watched = time.perf_counter(), Watched(library)
    try:
        with session.current_only():
            if case.newer and not is_native(library):
                session.call("note_if_old", need=case.newer)
            values = case.compute(watched, own_seed)
    except (ExampleUnavailableError, MissingExtraError) as error:
        return Side(failure=str(error), unavailable=True)
    except ROutdatedError as error:
        return Side(failure=str(error), outdated=True)
    except PyimputeError as error:
        return Side(failure=f"{library.__name__}: {error}")
    measures = {quantity: measure(values[quantity]) for quantity in case.margins}
    seconds = time.perf_counter() - began
    return Side(measures, seconds=seconds, python_parts=tuple(watched.python_parts))


def checks_of(case: Case, python: Side, r: Side) -> list[Check]:
    truth = case.truth() if case.truth else None
    return [_check(case, quantity, python, r, truth) for quantity in case.margins]


def scores_of(python: Side, r: Side) -> list[float]:
    """Random quantities' differences over their errors; the first few of each, for a Q-Q plot."""
    scores = []
    for quantity, ours in python.measures.items():
        theirs = r.measures.get(quantity)
        if theirs is not None and theirs.value.size == ours.value.size:
            error = np.hypot(ours.error, theirs.error)
            # A quantity that no draw affects still varies by rounding.
            random = error > 1e-12 * np.maximum(theirs.unit, np.abs(theirs.value))
            differences = ours.value[random] - theirs.value[random]
            scores += (differences / error[random])[:10].round(3).tolist()
    return scores


def _check(case: Case, quantity: str, python: Side, r: Side, truth: Mapping | None) -> Check:
    named = Check(f"{case.name}: {quantity}", case.package, r.source)
    if quantity not in python.measures or quantity not in r.measures:
        failure = python.failure or r.failure or "No R output is recorded for this check."
        return replace(named, failure=failure)
    ours, theirs, margin = python.measures[quantity], r.measures[quantity], case.margins[quantity]
    if truth is None:
        return judge(ours, theirs, margin, named)
    reference = measure(truth[quantity])
    found, our_worst = judge_with_worst(ours, reference, margin, named)
    of_r, their_worst = judge_with_worst(theirs, reference, margin, named)
    # Show the element where R is furthest out, unless Python itself fails.
    element = their_worst if found.verdict == "agree" else our_worst
    shown = judge(ours.at(element), reference.at(element), margin, named)
    overall = {part: getattr(found, part) for part in ("verdict", "elements", "false_alarm")}
    r_value = float(theirs.value[element])
    return replace(shown, **overall, truth=shown.r, r=r_value, r_verdict=of_r.verdict)
