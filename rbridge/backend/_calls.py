"""Expressions and formulas as nested lists, from which `R/calls.R` builds R's calls."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pyimpute._support.errors import InputError
from pyimpute.formulas import Expression, Formula
from pyimpute.formulas.formula import Term
from pyimpute.formulas.functions import OF_R
from pyimpute.formulas.nodes import Binary, Call, Constant, Name, Node, Number, Text, Unary

# A column's name in R, which a level or contrast may follow.
MADE_UP_NAME = r"v(\d+)v(?=([\w.]?))"

_NOT_IN_R = ("center", "cr", "contr.diff")
_CONSTANTS = {"True": "TRUE", "T": "TRUE", "False": "FALSE", "F": "FALSE"}


def made_up(position: int) -> str:
    return f"v{position + 1}v"


def with_names(text: str, names: Sequence[object], space: str = " ") -> str:
    """R's words, with the columns' own names."""
    return re.sub(
        MADE_UP_NAME, lambda found: f"{names[int(found[1]) - 1]}{found[2] and space}", text
    )


def of_expression(expression: Expression, places: Mapping[str, int]) -> dict[str, Any]:
    return _of_node(expression.tree, places)


def of_formula(
    formula: Formula, responses: Sequence[int], places: Mapping[str, int]
) -> dict[str, Any]:
    def of_term(term: Term) -> dict[str, Any]:
        parts = [
            _of_node(each.code.tree if each.code else Name(str(each.columns[0])), places)
            for each in term
        ]
        return _joined(":", parts)

    def total(terms: Sequence[Term]) -> dict[str, Any]:
        return _joined("+", [{"value": 1.0}, *map(of_term, terms)])

    bars = [_call("|", total(part.terms), of_term(part.group)) for part in formula.random]
    right = _joined("+", [total(formula.terms), *(_call("(", bar) for bar in bars)])
    return _call("~", _joined("+", [{"column": made_up(j)} for j in responses]), right)


def _joined(operator: str, parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    joined = parts[0]
    for part in parts[1:]:
        joined = _call(operator, joined, part)
    return joined


def _call(function: str, /, *arguments: Any, **keywords: Any) -> dict[str, Any]:
    return {"call": function, "arguments": list(arguments), "keywords": keywords}


def _of_node(node: Node, places: Mapping[str, int]) -> dict[str, Any]:
    match node:
        case Name(name):
            return {"column": made_up(places[name])}
        case Number() | Text():
            return {"value": node.value}
        case Unary(operator, operand):
            return _call(operator, _of_node(operand, places))
        case Binary(operator, left, right):
            return _call(operator, _of_node(left, places), _of_node(right, places))
        case Constant(name) if not name.startswith("np.") and name not in _NOT_IN_R:
            return {"constant": _CONSTANTS.get(name, name)}
        case Call(function, arguments, keywords) if function in OF_R and function not in _NOT_IN_R:
            named = {key: _of_node(each, places) for key, each in keywords}
            return _call(function, *(_of_node(each, places) for each in arguments), **named)
    lacking = node.function if isinstance(node, Call) else node.name
    raise InputError(f"R has no {lacking}. Write that in R's terms, or use the Python engine.")
