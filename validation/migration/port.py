"""A port in the making: the program, its imputations and analyses, and what must be said of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import PyimputeError
from pyimpute.data.fills import Fill
from pyimpute.imputation.result import Imputations
from validation.agreement.case import Margin, Measure, measure
from validation.agreement.verdict import Check, judge
from validation.migration.code import Name, names_in
from validation.migration.program import Program, Values
from validation.migration.record import Call, Earlier, Record


@dataclass(frozen=True)
class Unported:
    """Something that was not ported."""

    line: int
    call: str
    reason: str
    nearest: str

    def __str__(self) -> str:
        return f"Line {self.line}, {self.call}: {self.reason} Nearest way: {self.nearest}"


class UnportableError(Exception):
    """Takes the reason, and the nearest way."""


@dataclass(frozen=True, eq=False)
class Source:
    """Imputations in the program. `drawn_by` are the calls that R can repeat to make more."""

    name: Name
    call: Call
    drawn_by: Sequence[int] = ()
    root: "Source | None" = None

    @property
    def origin(self) -> "Source":
        return self.root or self


@dataclass(eq=False)
class Analysis:
    """One model, fitted by `calls` to each of a source's data sets, or else to one frame.

    Python's terms, taken in `order`, are R's `terms`, which are those at `places` in its fits.
    `precision` is how closely R's algorithm finds an estimate, in standard errors.
    """

    name: Name
    calls: Sequence[Call]
    source: Source | None
    title: str
    places: slice
    order: Ints
    precision: float

    @property
    def terms(self) -> list[str]:
        return self.calls[0].result["terms"][self.places]

    def in_r(self, part: str) -> Floats | None:
        """(fits, terms): R's "estimates" or "errors"."""
        if self.calls[0].result[part] is None:
            return None
        return np.array([call.result[part][self.places] for call in self.calls])


class Port:
    """`own` holds the program's variables as it runs; `with_r` the same on R's imputations."""

    def __init__(self, record: Record, program: Program, seed: int) -> None:
        self.record, self.program, self.seed = record, program, seed
        self.own: Values = {}
        self.with_r: Values = {}
        self.sources: dict[int, Source] = {}
        self.analyses: list[Analysis] = []
        self.made: dict[int, Any] = {}
        self.checks: list[Check] = []
        self.problems: dict[Unported, None] = {}
        self.notes: dict[tuple[int, str], None] = {}

    def problem(self, call: Call, reason: str, nearest: str) -> None:
        self.problems[Unported(call.line, call.name, reason, nearest)] = None

    def note(self, call: Call, text: str) -> None:
        self.notes[call.line, text] = None

    @contextmanager
    def attempting(self, call: Call) -> Iterator[None]:
        """A call that cannot be ported leaves no step behind, and the rest go on."""
        before = set(self.program.steps)
        try:
            yield
        # A script can hand a call anything, and one odd call must not lose the whole run.
        except (UnportableError, PyimputeError, LookupError, TypeError, ValueError) as error:
            known = isinstance(error, PyimputeError)
            reason = f"pyimpute says: {error}" if known else f"It was not understood: {error!r}."
            own = isinstance(error, UnportableError)
            self.problem(call, *(error.args if own else (reason, BY_HAND)))
            for name in set(self.program.steps) - before:
                self.program.steps[name].wanted = False

    def name_for(self, *calls: Call) -> str:
        """The script's own name for the result, if its statement ended with one of these calls."""
        statement = calls[-1].statement
        last = [c for c in self.record.calls.values() if c.statement == statement][-1]
        wraps = last.kind in ("with", "pooled") and calls[-1].kind in ("fit", "pooled")
        known = statement <= len(self.record.statements) and (last in calls or wraps)
        return self.record.statements[statement - 1][1] if known else ""

    def source_of(self, argument: Any) -> Source:
        if isinstance(argument, Earlier) and argument.id in self.sources:
            return self.sources[argument.id]
        raise UnportableError(
            "Its imputations were changed by other code, or come from a call that was not ported.",
            "Port that step first; pi.files.read_imputations reads imputations saved from R.",
        )

    def add_drawn(self, call: Call, value: Any, **how: Any) -> None:
        """Add the step that imputes as this call did, and run it."""
        name = self.program.add(self.name_for(call), "imps", value, call.line, **how)
        self.run_drawn([call], name, call.result)

    def run_drawn(self, calls: Sequence[Call], name: Name, drawn: Mapping[str, Any]) -> None:
        """Run a step that imputes, and keep R's imputations of the same data beside it."""
        self.with_r[name.text] = with_cells(self.program.evaluate(name, self.own), drawn)
        source = Source(name, calls[0], [call.id for call in calls])
        self.sources |= {call.id: source for call in calls}

    def final_sources(self) -> list[Source]:
        """Those that draw, but for dry runs and for runs that only go into a later one."""
        drawn = [each for each in dict.fromkeys(self.sources.values()) if each.drawn_by]
        steps = {each: self.program.steps[each.name.text] for each in drawn}
        passed_on = {name for step in steps.values() for name in names_in(step.value)}
        analysed = {each.source.origin for each in self.analyses if each.source}
        return [
            each
            for each, step in steps.items()
            if each in analysed or (step.wanted and step.name not in passed_on)
        ]

    def compare(self, call: Call, what: str, ours: Any, theirs: Any, margin: Margin) -> None:
        self.checks.append(checked(call, what, measure(ours), measure(theirs), margin))


BY_HAND = "Write this step by hand; docs/migration.md gives each call's Python form."


def checked(call: Call, what: str, ours: Measure, theirs: Measure, margin: Margin) -> Check:
    return judge(ours, theirs, margin, Check(check_name(call, what), call.package, "live"))


def check_name(call: Call, what: str) -> str:
    return f"line {call.line}, {what}"


def with_cells(like: Imputations, drawn: Mapping[str, Any]) -> Imputations:
    """R's imputed cells, in imputations that are otherwise the program's own."""
    fills = {}
    for name, cells in dict(drawn["cells"] or {}).items():
        rows, column = cells["rows"].astype(np.int64) - 1, like.data[name]
        values = cells["values"].reshape(drawn["m"], len(rows))
        if column.dtype == "category" or column.dtype == "boolean":
            known = column.cat.categories if column.dtype == "category" else pd.Index([0.0, 1.0])
            codes = known.get_indexer(values.ravel()).reshape(values.shape)
            fills[name] = Fill(rows, codes, pd.array(known, column.dtype))
        else:
            fills[name] = Fill(rows, values.astype(float))
    data = like.data.astype({name: float for name, fill in fills.items() if fill.levels is None})
    return replace(
        like,
        data=data,
        fills=fills,
        m=drawn["m"],
        recipe=None,
        fitted=None,
        traces=None,
        origins=(),
    )


class Arguments:
    """A call's arguments. Each must be taken, or be said to change no result; the rest are told."""

    def __init__(self, port: Port, call: Call, given: Mapping[str, Any] | None = None) -> None:
        self.port, self.call = port, call
        given = call.arguments if given is None else given
        self.left = {name: value for name, value in given.items() if value is not None}

    def take(self, name: str, default: Any = None) -> Any:
        return self.left.pop(name, default)

    def used(self, *names: str) -> None:
        for name in names:
            self.take(name)

    def at_default(self, **defaults: Any) -> None:
        """Those with a value that pyimpute has too. Python's `_` stands for R's dot."""
        for name in list(self.left):
            value, key = self.left[name], name.replace(".", "_")
            if isinstance(value, str | int | float | list) and value == defaults.get(key):
                self.take(name)

    def idle(self, *names: str) -> None:
        if found := [name for name in names if self.take(name) is not None]:
            listing = ", ".join(found)
            self.port.note(self.call, f"{self.call.name}: left out, changing no result: {listing}.")

    def finish(self, nearest: Mapping[str, str] | None = None) -> None:
        for name in self.left:
            shown = f"in place {name[2:]} of ..." if name.startswith("..") else f"`{name}`"
            self.port.problem(
                self.call,
                f"The argument {shown} has no counterpart, and the port runs without it.",
                (nearest or {}).get(name, "Check its spelling, or see docs/migration.md."),
            )


def one_or_all(names: Iterable[Any]) -> Any:
    """As a person would write an option that takes columns."""
    listing = list(names)
    return listing[0] if len(listing) == 1 else listing or None
