"""A parsed expression, and its value on some columns. Nothing here runs the text as code."""

import functools
import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats
from pyimpute._support.errors import InputError, require_choice
from pyimpute._support.messages import marked
from pyimpute.formulas.factors import contrasts, in_known_levels
from pyimpute.formulas.functions import FUNCTIONS, OF_R
from pyimpute.formulas.grammar import UnreadableError, parse, require_shallow, shortened
from pyimpute.formulas.nodes import (
    PREDEFINED,
    Binary,
    Call,
    Constant,
    Name,
    Node,
    Number,
    Text,
    Unary,
    to_text,
    walk,
)
from pyimpute.formulas.operators import BINARY, UNARY
from pyimpute.formulas.vectors import (
    FALSE,
    TRUE,
    Vector,
    from_column,
    logical,
    number,
    to_series,
    truths,
)

Columns: TypeAlias = pd.DataFrame | Mapping[Any, Any]
State = dict[str, Any]

_CONSTANTS = {
    **dict.fromkeys(["TRUE", "True", "T"], TRUE),
    **dict.fromkeys(["FALSE", "False", "F"], FALSE),
    **dict.fromkeys(["NaN", "np.nan"], number(np.nan)),
    **dict.fromkeys(["Inf", "np.inf"], number(np.inf)),
    **dict.fromkeys(["pi", "np.pi"], number(np.pi)),
    "np.e": number(np.e),
    "NA": logical(np.nan),
}


@dataclass(frozen=True)
class Expression:
    """A condition or a derived column, from `parse_expression`.

    Attributes:
        columns: The names that it reads, in order of first use.
        rowwise: Whether each row's value follows from that row alone. It does not with `mean`,
            `scale`, or a factor whose levels are found in the data.
    """

    text: str
    tree: Node = field(compare=False, repr=False)
    columns: tuple[str, ...] = field(compare=False, repr=False)
    rowwise: bool = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[Any, ...]:
        return parse_expression, (self.text,)

    def evaluate(self, columns: Columns) -> pd.Series:
        """A value for each row of a frame, or of a mapping from names to equally long columns."""
        given = self._read(columns)
        index = _index(columns, given)
        return to_series(self._single_column(given, len(index)), index)

    def numbers(self, columns: Columns) -> Floats:
        """As `evaluate`, for an expression that gives numbers, without the cost of a Series."""
        given = self._read(columns)
        rows = len(next(iter(given.values())) if given else _index(columns, given))
        return self._single_column(given, rows).data[:, 0].astype(float)

    def holds(self, columns: Columns) -> Bools:
        """Where a condition is TRUE. NA counts as FALSE."""
        given = self._read(columns)
        rows = len(next(iter(given.values())) if given else _index(columns, given))
        value = self._single_column(given, rows)
        with suppress(InputError):
            if value.kind == "logical" or value.labelled:
                return truths(value)[:, 0] == 1
        raise InputError(
            f"{shortened(self.text)} is not a condition: it must give TRUE or FALSE. Compare it "
            "with a value, as in x == 1."
        )

    def vector(self, columns: Mapping[str, Any], state: State | None = None) -> Vector:
        """The raw value. An empty `state` is filled with what is learnt; a filled one is reused."""
        try:
            inputs = {name: _column(name, columns[name], state) for name in self.columns}
            if len({len(each.data) for each in inputs.values()}) > 1:
                raise InputError("its columns differ in length.")
            with np.errstate(all="ignore"):
                return _value(self.tree, inputs, state)
        except (ValueError, TypeError, IndexError) as error:
            raise InputError(
                f"{shortened(self.text)} cannot be computed: {marked(error)}"
            ) from error

    @functools.cached_property
    def _predefined(self) -> set[str]:
        return {node.name for node in walk(self.tree) if isinstance(node, Constant)} & PREDEFINED

    def _read(self, columns: Columns) -> dict[str, Any]:
        for name in self._predefined:
            if name in columns:
                raise InputError(
                    f"In {shortened(self.text)}, {name} is both a constant and a column. Write "
                    f"`{name}` for the column, or spell out the constant's value."
                )
        if all(name in columns for name in self.columns):
            return {name: columns[name] for name in self.columns}
        keys = {str(key): key for key in columns}
        for name in self.columns:
            require_choice(f"column in {shortened(self.text)}:", name, keys)
        return {name: columns[keys[name]] for name in self.columns}

    def _single_column(self, given: Mapping[str, Any], rows: int) -> Vector:
        value = self.vector(given)
        if value.kind == "contrasts" or value.data.shape not in ((1,), (rows, 1)):
            raise InputError(f"{shortened(self.text)} does not give one value for each row.")
        return value if value.per_row else replace(value, data=np.full((rows, 1), value.data[0]))


def parse_expression(text: str) -> Expression:
    """Read a condition or a derived column, with R's meaning and precedence.

    >>> adult = parse_expression("age >= 20 & sex == 'female'")
    >>> adult.holds({"age": [19, 45, None], "sex": ["female"] * 3}).tolist()
    [False, True, False]
    """
    if not isinstance(text, str):
        raise InputError(f"An expression must be text such as 'age >= 20', not {text!r}.")
    return _parsed(text)


@functools.lru_cache(maxsize=1024)
def _parsed(text: str) -> Expression:
    try:
        tree = parse(text)
        if isinstance(tree, Binary) and tree.operator == "~":
            raise UnreadableError("a ~ belongs in a model's formula.")
        require_shallow(tree)
        calls = [node for node in walk(tree) if isinstance(node, Call)]
        # Every call is checked, so this is a list and not a generator that stops early.
        learning = [_learns(call) for call in calls]
    except UnreadableError as error:
        raise InputError(f"{shortened(text)} cannot be read: {marked(error)}") from None
    names = dict.fromkeys(node.name for node in walk(tree) if isinstance(node, Name))
    return Expression(text, tree, tuple(names), not any(learning))


@functools.cache
def _signature(function: str) -> inspect.Signature:
    return inspect.signature(FUNCTIONS[function])


def _learns(call: Call) -> bool:
    """Check the call against its function, and say whether it looks at other rows."""
    if call.function not in FUNCTIONS:
        nearest = get_close_matches(call.function, FUNCTIONS, n=1, cutoff=0.75)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise UnreadableError(
            f"it calls {call.function!r}, which formulas lack.{hint} Add it to the data as a "
            f"column, or use one of {', '.join(sorted(OF_R, key=str.lower))}."
        )
    signature, keywords = _signature(call.function), _keywords(call)
    remembers = "memory" in signature.parameters
    try:
        if len(keywords) < len(call.keywords):
            raise TypeError("an argument is given twice")
        given = signature.bind(*[None] * remembers, *call.arguments, **keywords).arguments
    except TypeError as error:
        takes = ", ".join(name for name in signature.parameters if name != "memory")
        takes = takes.replace("first, others", "...").replace("_", ".").replace("d.res", "d_res")
        raise UnreadableError(f"{call.function}() takes ({takes}); {error}.") from None
    if call.function in ("factor", "ordered", "C"):
        return "levels" not in given
    if call.function == "cut":
        breaks = given["breaks"]
        return not (isinstance(breaks, Call) and len(breaks.arguments) > 1) and not (
            isinstance(breaks, Binary) and breaks.operator == ":"
        )
    return remembers and call.function not in ("as.numeric", "as.integer")


def _keywords(call: Call) -> dict[str, Node]:
    return {key.replace(".", "_"): value for key, value in call.keywords}


def _index(columns: Columns, given: Mapping[str, Any]) -> pd.Index:
    if isinstance(columns, pd.DataFrame):
        return columns.index
    first = next(iter((given or columns).values()), ())
    return first.index if isinstance(first, pd.Series) else pd.RangeIndex(len(first))


def _column(name: str, column: Any, state: State | None) -> Vector:
    """New rows take an ordered column's first order, whatever type they come in."""
    value, key = from_column(name, column), f"order of {name}"
    if state is None:
        return value
    if key in state:
        return replace(in_known_levels(value, state[key]), order="ordered")
    if value.order == "ordered":
        state[key] = value.levels
    return value


def _value(node: Node, inputs: Mapping[str, Vector], state: State | None) -> Vector:
    match node:
        case Name(name):
            return inputs[name]
        case Number(value):
            return Vector("number", np.array([value]))
        case Text(text):
            return Vector("text", np.zeros(1), [text])
        case Constant(name):
            return _CONSTANTS.get(name) or contrasts(name)
        case Unary(operator, operand):
            return UNARY[operator](_value(operand, inputs, state))
        case Binary("%in%", left, right):
            values, table = _value(left, inputs, state), _value(right, inputs, state)
            computed = values.kind == "number" and not isinstance(left, Name)
            undefined = computed and np.isnan(values.data).any() and np.isnan(table.data).any()
            if undefined or Constant("NaN") in walk(right):
                raise InputError("R's %in% tells NaN from NA, which are one here. Use is.na().")
            return BINARY["%in%"](values, table)
        case Binary(operator, left, right):
            return BINARY[operator](_value(left, inputs, state), _value(right, inputs, state))
    arguments: list[Any] = [_value(each, inputs, state) for each in node.arguments]
    keywords = {key: _value(each, inputs, state) for key, each in _keywords(node).items()}
    if "memory" in _signature(node.function).parameters:
        arguments.insert(0, {} if state is None else state.setdefault(to_text(node), {}))
    return FUNCTIONS[node.function](*arguments, **keywords)
