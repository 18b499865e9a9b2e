"""A result remembers the call that made it, so that a report can repeat it on complete cases."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator, KeysView, Mapping, ValuesView
from dataclasses import dataclass, fields, replace
from typing import Any, ParamSpec, TypeVar

from pyimpute.analysis.answers import holds_functions, with_answers
from pyimpute.formulas import Formula
from pyimpute.imputation.result import Imputations

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Unimputed(Imputations):
    """The incomplete data as one frame, with the imputations' design, types and subpopulation."""


def unimputed(imps: Imputations) -> Unimputed:
    """A row is in a subpopulation only if every imputation puts it there."""
    members = None if imps.members is None else imps.members.all(axis=0, keepdims=True)
    same = {each.name: getattr(imps, each.name) for each in fields(imps) if each.init}
    return replace(Unimputed(**same), fills={}, m=1, members=members, notes=())


@dataclass(frozen=True, eq=False)
class Call:
    """`function(source, *more, **options)`. The source is imputations, or another call's result."""

    function: Callable[..., Any]
    source: "Imputations | Call"
    more: tuple[Any, ...]
    options: Mapping[str, Any]
    formula: Formula | None = None
    model: str | None = None

    @property
    def first(self) -> "Call":
        """The call that read the imputations."""
        return self.source.first if isinstance(self.source, Call) else self

    @property
    def imps(self) -> Imputations:
        return self.source.imps if isinstance(self.source, Call) else self.source

    @property
    def arguments(self) -> dict[str, Any]:
        """Every argument by name, with the defaults."""
        bound = inspect.signature(self.function).bind(self.source, *self.more, **self.options)
        bound.apply_defaults()
        return dict(bound.arguments)

    def on_complete_cases(self, **changes: Any) -> Any:
        source = self.source
        data = source.on_complete_cases() if isinstance(source, Call) else unimputed(source)
        return self.function(data, *self.more, **{**self.options, **changes})


def remembered(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Give the result its `call`, where the first argument is imputations or has a call."""
    first = next(iter(inspect.signature(function).parameters))

    @functools.wraps(function)
    def remembering(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        source = args[0] if args else kwargs.pop(first, None)
        more = tuple(map(_own, args[1:]))
        # Where the work is done is no part of the call, and its cluster may be gone by the report.
        place = {"scheduler": kwargs.pop("scheduler")} if "scheduler" in kwargs else {}
        options = {name: _own(value) for name, value in kwargs.items()}
        run: Callable[..., Any] = function
        result = run(source, *more, **options, **place)
        if not isinstance(source, Imputations):
            source = getattr(source, "call", None)
        if not isinstance(source, Imputations | Call):
            return replace(result, call=None)
        if isinstance(source, Imputations) and holds_functions(options):
            options = with_answers(options, unimputed(source))
        formula = result.samples[0].formula if result.samples else None
        return replace(result, call=Call(remembering, source, more, options, formula, result.model))

    return remembering


def _own(value: Any) -> Any:
    """A copy that the caller's later edits cannot reach. A function is kept as it is."""
    if isinstance(value, Iterator | KeysView | ValuesView):
        return list(value)
    return value if callable(value) else copy.deepcopy(value)
