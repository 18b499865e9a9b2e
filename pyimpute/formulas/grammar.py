"""From text to a tree, with the precedence of R's ?Syntax."""

import functools
import re
from typing import Any

from pyimpute._support.messages import Worded
from pyimpute.formulas.nodes import (
    PREDEFINED,
    RESERVED,
    Binary,
    Call,
    Constant,
    Name,
    Node,
    Number,
    Text,
    Unary,
    children,
)

MAX_LENGTH, MAX_DEPTH = 100_000, 150

# `!` may start any operand and takes all that follows up to `&` or `|`, since the parser shifts.
_GRAMMAR = r"""
?start: either | either TILDE either -> binary
?either: both | either OR both -> binary
?both: comparison | both AND comparison -> binary
?comparison: sum | sum COMPARE sum -> binary
?sum: product | sum SIGN product -> binary
?product: special | product TIMES special -> binary
?special: range | special SPECIAL range -> binary
?range: signed | range COLON signed -> binary
?signed: power | SIGN signed -> unary | NOT comparison -> unary
?power: atom | atom POWER signed -> binary
?atom: NUMBER -> number
    | TEXT -> text
    | NAME -> name
    | QUOTED -> quoted
    | NAME "(" (argument ("," argument)*)? ")" -> call
    | "[" (either ("," either)*)? "]" -> list
    | "(" either ")"
?argument: either | NAME "=" either -> keyword

TILDE: "~"
OR: /\|\|?/
AND: /&&?/
COMPARE.2: /[<>=!]=|<-|[<>]/
SIGN: /[-+]/
POWER.2: /\^|\*\*/
SPECIAL.2: /%[\w*\/>]*%/
TIMES: /\/\/|[*\/%]/
COLON: ":"
NOT: "!"
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?L?/
NAME: /([^\W\d]|\.(?![0-9]))[\w.]*/
QUOTED: /`(\\.|[^`\\])*`/s
TEXT: /"(\\.|[^"\\])*"|'(\\.|[^'\\])*'/s
%ignore /\s+/
"""
_FROM_PYTHON = {"**": "^", "%": "%%", "//": "%/%"}
_MISTAKES = {
    "&&": "write & for &&, so that it applies to each row.",
    "||": "write | for ||, so that it applies to each row; or for uncorrelated random effects, "
    "(1 | g) + (0 + x | g).",
    "<-": "<- would assign. To compare with a negative number, write x < -1.",
}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"', "`": "`"}


class UnreadableError(Worded):
    """Why a text cannot be parsed. The caller says which text it was."""


def parse(text: str) -> Node:
    """The tree of an expression, or of a whole formula, whose root is then `~`."""
    if len(text) > MAX_LENGTH:
        raise UnreadableError(f"it is past the limit of {MAX_LENGTH:,} characters.")
    from lark import UnexpectedInput

    try:
        return _parser().parse(text)
    except UnexpectedInput as error:
        if getattr(getattr(error, "token", None), "type", None) == "$END":
            raise UnreadableError("it ends too soon.") from None
        rest = text[error.pos_in_stream :]
        hint = " To compare, write ==." if re.match("=(?!=)", rest) else ""
        raise UnreadableError(f"{shortened(rest, 20)} is not expected there.{hint}") from None


def require_shallow(node: Node) -> None:
    """Refuse a tree that is too deep to follow by recursion."""
    level = [node]
    for _ in range(MAX_DEPTH):
        if not (level := [child for each in level for child in children(each)]):
            return
    raise UnreadableError(
        f"it is nested past the limit of {MAX_DEPTH}. For a long sum, use rowSums(cbind(...))."
    )


def shortened(text: str, most: int = 200) -> str:
    return repr(text if len(text) <= most else text[:most] + "...")


@functools.cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


class _Builder:
    """lark calls the method that a rule names as it reduces the rule, so nothing recurses."""

    def binary(self, parts: list[Any]) -> Node:
        left, operator, right = parts
        if operator in _MISTAKES:
            raise UnreadableError(_MISTAKES[operator])
        operator = _FROM_PYTHON.get(operator, str(operator))
        if operator[0] == "%" and operator not in ("%%", "%/%", "%in%"):
            raise UnreadableError(f"there is no operator {operator}.")
        return Binary(operator, left, right)

    def unary(self, parts: list[Any]) -> Node:
        return Unary(str(parts[0]), parts[1])

    def number(self, parts: list[str]) -> Node:
        return Number(float(parts[0].removesuffix("L")))

    def text(self, parts: list[str]) -> Node:
        return Text(re.sub(r"(?s)\\(u[0-9a-fA-F]{4}|.)", _unescaped, parts[0][1:-1]))

    def name(self, parts: list[str]) -> Node:
        name = str(parts[0])
        return Constant(name) if name in RESERVED or name in PREDEFINED else Name(name)

    def quoted(self, parts: list[str]) -> Node:
        return Name(re.sub(r"\\([`\\])", r"\1", parts[0][1:-1]))

    def keyword(self, parts: list[Any]) -> tuple[str, Node]:
        return str(parts[0]), parts[1]

    def call(self, parts: list[Any]) -> Node:
        function, *given = parts
        keywords = tuple(each for each in given if isinstance(each, tuple))
        return Call(str(function), tuple(e for e in given if not isinstance(e, tuple)), keywords)

    def list(self, parts: Any) -> Node:
        return Call("c", tuple(parts))


def _unescaped(found: re.Match[str]) -> str:
    if len(found[1]) > 1:
        return chr(int(found[1][1:], 16))
    if found[1] not in _ESCAPES:
        raise UnreadableError(f"{found[0]} is not an escape. Write a backslash as \\\\.")
    return _ESCAPES[found[1]]
