"""An expression's tree, and the way back to text that both this language and R read."""

import math
import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

RESERVED = frozenset({"TRUE", "FALSE", "NA", "NaN", "Inf"})
CONTRASTS = tuple(
    f"contr.{name}" for name in ("treatment", "sum", "poly", "helmert", "SAS", "diff")
)
# A column may have one of these names too.
PREDEFINED = frozenset(
    {"T", "F", "True", "False", "pi", "np.pi", "np.e", "np.inf", "np.nan", *CONTRASTS}
)
_WORDS_OF_R = {"if", "else", "repeat", "while", "function", "for", "in", "next", "break", "NULL"}

_NOT, _COMPARISON, _SIGN, _POWER, _ATOM = 3, 4, 9, 10, 11
_PRECEDENCE = {
    "~": 0,
    "|": 1,
    "&": 2,
    **dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], _COMPARISON),
    **dict.fromkeys(["+", "-"], 5),
    **dict.fromkeys(["*", "/"], 6),
    **dict.fromkeys(["%%", "%/%", "%in%"], 7),
    ":": 8,
    "^": _POWER,
}


@dataclass(frozen=True)
class Name:
    """A column."""

    name: str


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Text:
    value: str


@dataclass(frozen=True)
class Constant:
    """One of `RESERVED` or `PREDEFINED`, such as TRUE, NA or pi."""

    name: str


@dataclass(frozen=True)
class Unary:
    operator: str
    operand: "Node"


@dataclass(frozen=True)
class Binary:
    operator: str
    left: "Node"
    right: "Node"


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple["Node", ...] = ()
    keywords: tuple[tuple[str, "Node"], ...] = ()


Node: TypeAlias = Name | Number | Text | Constant | Unary | Binary | Call


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Unary():
            return (node.operand,)
        case Binary():
            return node.left, node.right
        case Call():
            return (*node.arguments, *(value for _, value in node.keywords))
    return ()


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, in the order of the text."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(children(node))


def summands(node: Node) -> list[tuple[str, Node]]:
    """A sum's parts with their signs. A loop, since a thousand terms are a tree a thousand deep."""
    parts = []
    while isinstance(node, Binary) and node.operator in ("+", "-"):
        parts.append((node.operator, node.right))
        node = node.left
    return [("+", node), *reversed(parts)]


def quote_name(name: Hashable) -> str:
    """A column's name as an expression, in backticks if it needs them."""
    text = str(name)
    taken = text in RESERVED or text in PREDEFINED or text in _WORDS_OF_R
    if re.fullmatch(r"(?:[^\W\d_]|\.[^\W\d])[\w.]*", text) and not taken:
        return text
    return "`" + re.sub(r"([`\\])", r"\\\1", text) + "`"


def quote_value(value: Any) -> str:
    """A number, truth, gap, text or date as an expression; a list of them as `c(...)`."""
    if pd.api.types.is_list_like(value):
        return f"c({', '.join(map(quote_value, value))})"
    if pd.isna(value):
        return "NA"
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, Real):
        text = repr(float(value))
        return text.replace("inf", "Inf") if math.isinf(value) else text.removesuffix(".0")
    escaped = re.sub(r"(['\\])", r"\\\1", str(value))
    return "'" + re.sub(r"[\x00-\x1f]", lambda found: f"\\u{ord(found[0]):04x}", escaped) + "'"


def _quoted(leaf: Name | Constant) -> str:
    return quote_name(leaf.name) if isinstance(leaf, Name) else leaf.name


def to_text(node: Node, spell: Callable[[Name | Constant], str] = _quoted) -> str:
    """Text that parses to the same tree. `spell` writes the columns and constants."""

    def inside(part: Node, least: int) -> str:
        text = to_text(part, spell)
        return text if _precedence(part) >= least else f"({text})"

    match node:
        case Name() | Constant():
            return spell(node)
        case Number() | Text():
            return quote_value(node.value)
        case Unary(operator, operand):
            return operator + inside(operand, _precedence(node))
        case Binary(operator, left, right):
            own = _PRECEDENCE[operator]
            space = "" if operator in ("^", ":") else " "
            first = inside(left, own + (own in (_POWER, _COMPARISON)))
            second = inside(right, _SIGN if own == _POWER else own + 1)
            return space.join([first, operator, second])
    parts = [to_text(each, spell) for each in node.arguments]
    parts += [f"{key}={to_text(each, spell)}" for key, each in node.keywords]
    return f"{node.function}({', '.join(parts)})"


def _precedence(node: Node) -> int:
    if isinstance(node, Unary):
        return _NOT if node.operator == "!" else _SIGN
    return _PRECEDENCE[node.operator] if isinstance(node, Binary) else _ATOM
