"""A derived column: its value from its parts, and a part's value from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import InputError, col
from pyimpute.formulas import Expression, parse_expression
from pyimpute.formulas.nodes import Binary, Call, Constant, Name, Node, Number, Unary, to_text, walk

Operands = Mapping[str, Any]

_MOST_DIGITS = 6
_FEWEST_TO_JUDGE = 10
# Rounded parts may move a rounded result by a few units of its last digit.
_MOST_UNITS = 5
# Typical rounding beyond this share of a standard deviation would show in a solved part.
_COARSE = 0.05
_UNDOING = {"log": "exp", "exp": "log"}


def digits_of(values: Floats) -> int | None:
    """The decimals to which every value is rounded, if they are."""
    values = values[np.isfinite(values)]
    units = (10 ** np.arange(_MOST_DIGITS + 1)).astype(float)[:, None]

    def rounded(some: Floats, units: Floats) -> Bools:
        with np.errstate(over="ignore"):
            near = (some * units).round() / units
        return (np.abs(some - near) <= 1e-12 + 2e-7 * np.abs(some)).all(axis=-1)

    # A few values rule out most lengths.
    likely = rounded(values[:16], units).nonzero()[0] if len(values) else ()
    return next((int(digits) for digits in likely if rounded(values, units[digits])), None)


def is_number(operand: Any) -> bool:
    return operand.dtype.kind in "iuf"


def as_floats(operand: Any) -> Floats:
    plain = isinstance(operand, np.ndarray)
    return operand.astype(float) if plain else operand.to_numpy(dtype=float, na_value=np.nan)


@dataclass(frozen=True, eq=False)
class Identity:
    """Column `name` is `expression`, to `digits` decimals. Cells agree within `tolerance`.

    A `coarse` one is rounded so far that it only bands its parts, as a decade does an age.
    """

    name: str
    expression: Expression
    numeric: bool
    digits: int | None = None
    tolerance: float = 0.0
    coarse: bool = False

    def values(self, operands: Operands) -> Any:
        """Numbers, with NaN where there is none; or labels."""
        if not self.numeric:
            return self.expression.evaluate(operands).array
        values = np.where(np.isfinite(values := self.expression.numbers(operands)), values, np.nan)
        return values if self.digits is None else values.round(self.digits)

    def broken(self, operands: Operands) -> Bools:
        """Where the column and its parts are all there, and disagree."""
        held = operands[self.name]
        if self.numeric:
            return np.abs(self.expression.numbers(operands) - as_floats(held)) > self.tolerance
        (left, ours), (right, theirs) = map(_factorised, (self.values(operands), held))
        places = np.append(np.unique(np.append(ours, theirs), return_inverse=True)[1], -1)
        return (left >= 0) & (right >= 0) & (places[left] != places[right + len(ours)])

    @cached_property
    def solutions(self) -> dict[str, Expression]:
        """Each part from the result and the other parts; none unless every part has one."""
        tree = _spelled_out(self.expression.tree)
        trees = {part: _solved(tree, part, Name(self.name)) for part in self.expression.columns}
        if not self.numeric or self.coarse or None in trees.values():
            return {}
        return {part: parse_expression(to_text(tree)) for part, tree in trees.items() if tree}

    def opened_out(self, others: Mapping[str, "Identity"]) -> "Identity":
        """With the parts of each subtotal among the `others` in its place."""

        def spell(leaf: Name | Constant) -> str:
            if isinstance(leaf, Name) and (own := others.get(leaf.name)) and own.solutions:
                return f"({to_text(_spelled_out(own.expression.tree), spell)})"
            return to_text(leaf)

        return replace(self, expression=parse_expression(to_text(self.expression.tree, spell)))

    def solve(self, part: str, operands: Operands, digits: int | None) -> Floats:
        """The part that fits, rounded as its column is unless that would break the identity."""
        exact = self.solutions[part].numbers(operands)
        if digits is None:
            return exact
        rounded = exact.round(digits) + 0.0
        return np.where(self.broken({**operands, part: rounded}) & bool(digits), exact, rounded)


def _factorised(operand: Any) -> tuple[Ints, NDArray[np.str_]]:
    """Each row's code, with -1 for a gap, and each code's label as text."""
    codes, labels = pd.Series(operand).factorize()
    return codes, np.asarray(labels, dtype=object).astype(str)


def learn_identity(name: str, text: str, operands: Operands) -> Identity:
    """With the rounding that the observed cells show."""
    expression = parse_expression(text)
    values, held = expression.evaluate(operands), operands[name]
    seen = ~np.asarray(pd.isna(held))
    if values.dtype.kind == "b" and is_number(held) and seen.any():
        # As in R, a condition is 0 or 1 among numbers.
        values = (expression := parse_expression(f"as.numeric({text})")).evaluate(operands)
    if not (is_number(values) and (is_number(held) or not seen.any())):
        return Identity(name, expression, numeric=False)
    held = as_floats(held) if seen.any() else np.full(len(values), np.nan)
    errors = np.abs(as_floats(values) - held)
    errors, size = errors[np.isfinite(errors)], np.abs(held[seen]).max(initial=1)
    noise, digits = 2e-7 * size, digits_of(held)
    if digits is None or (seen.sum() < _FEWEST_TO_JUDGE and not (errors > noise).any()):
        identity = Identity(name, expression, True, None, noise)
    else:
        unit = 10.0**-digits
        # Whole parts that add up exactly leave no room: a difference of one is a broken rule.
        inexact = (errors > noise).mean() > 0.2
        usual = errors[errors <= _MOST_UNITS * unit].max(initial=0) if inexact else 0
        unrounded = parse_expression(to_text(_spelled_out(expression.tree))).numbers(operands)
        rounding = np.abs(unrounded - held)[np.isfinite(unrounded - held)]
        coarse = bool(len(rounding) and np.median(rounding) > _COARSE * held[seen].std())
        identity = Identity(name, expression, True, digits, max(unit / 2, usual) + noise, coarse)
    if len(errors) >= _FEWEST_TO_JUDGE and (errors > identity.tolerance).mean() > 0.5:
        raise InputError(
            f"Column {col(name)} is not {text} in most of the rows that have them all. Check the "
            "expression and its units."
        )
    return identity


def _spelled_out(node: Node) -> Node:
    """Without the calls that only group or round."""
    match node:
        case Call("I" | "round", (inner, *_)):
            return _spelled_out(inner)
        case Call("rowSums" | "rowMeans" as function, (Call("cbind", parts),), ()):
            total = reduce(lambda left, right: Binary("+", left, right), parts)
            return total if function == "rowSums" else Binary("/", total, Number(len(parts)))
    return node


def _solved(node: Node, part: str, target: Node) -> Node | None:
    """`part`, from node = target, if it stands there once and each step can be undone."""
    if sum(each == Name(part) for each in walk(node)) != 1:
        return None
    match node:
        case Name():
            return target
        case Unary("-" | "+" as sign, inner):
            return _solved(inner, part, Unary(sign, target))
        case Call("sqrt", (inner,), ()):
            return _solved(inner, part, Binary("^", target, Number(2)))
        case Call(function, (inner,), ()) if function in _UNDOING:
            return _solved(inner, part, Call(_UNDOING[function], (target,)))
        case Binary("+" | "-" | "*" | "/" | "^" as operator, left, right):
            undo = {"+": "-", "-": "+", "*": "/", "/": "*", "^": "^"}[operator]
            if Name(part) in walk(left):
                other = Binary("/", Number(1), right) if operator == "^" else right
                return _solved(left, part, Binary(undo, target, other))
            if operator in "+*":
                return _solved(right, part, Binary(undo, target, left))
            return None if operator == "^" else _solved(right, part, Binary(operator, left, target))
    return None
