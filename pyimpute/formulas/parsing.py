"""From a formula's text to its terms. Columns get made-up names first, so none is read as code."""

import functools
import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from pyimpute.errors import InputError, require_choice

_TEXT = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_WORD = re.compile(
    rf"""(?P<operator>\^|&|\||!(?!=)|%in%(?=\s*(?:c\(|\[)))
    |(?P<text>{_TEXT}|%in%)
    |`(?P<quoted>(?:\\.|[^`\\])*)`
    |(?<![\w.)\]])(?P<name>\.?[^\W\d][\w.]*)(?P<called>(?=\s*(?:\(|=(?!=))))?""",
    re.VERBOSE | re.DOTALL,
)
# Python would read ^ as "exclusive or", and a & b > 2 as (a & b) > 2, and say nothing.
_OPERATORS = {"^": "**", "&": " and ", "|": " or ", "!": " not ", "%in%": " in "}
_R_SPELLINGS = {
    " and ": " & ",
    " or ": " | ",
    " not in ": " not in ",
    "not ": "!",
    " in ": " %in% ",
}
_RESPELLED = re.compile(rf"{_TEXT}| (?:and|or|not in|in) |\bnot ")
_ALIAS = re.compile(r"\b_column(\d+)_\b")
_NOT_COLUMNS = {"np", "contr", "True", "False", "TRUE", "FALSE", "None", "Inf"}
_KEYWORDS = {"and", "or", "not", "in", "is", "if", "else"}


@dataclass(frozen=True)
class Variable:
    """A column, or `code` in which `columns[i]` goes by `aliases[i]`."""

    name: str
    columns: tuple[Hashable, ...]
    code: str | None = None
    aliases: tuple[str, ...] = ()

    @classmethod
    def of(cls, column: Hashable) -> "Variable":
        return cls(str(column), (column,))


Term = tuple[Variable, ...]


@dataclass(frozen=True)
class Formula:
    """Terms come in R's order: main effects, then interactions by degree."""

    text: str
    response: Variable
    terms: tuple[Term, ...]
    offsets: tuple[Variable, ...] = ()
    intercept: bool = True

    @classmethod
    def additive(cls, response: Hashable, predictors: Sequence[Hashable]) -> "Formula":
        """`response ~ a + b + ...`, for any names and without loading the parser."""
        text = f"{response} ~ {' + '.join(map(str, predictors)) or 1}"
        return cls(text, Variable.of(response), tuple((Variable.of(name),) for name in predictors))

    @property
    def predictors(self) -> list[Variable]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    @property
    def variables(self) -> list[Variable]:
        return [self.response, *self.predictors, *self.offsets]


def read_formula(
    text: str, columns: Collection[Hashable], reserved: Collection[Hashable] = ()
) -> Formula:
    """Parse `response ~ terms`. A `.` is every column but the response and those `reserved`."""
    if not isinstance(text, str):
        raise InputError(
            f"The formula must be text such as 'y ~ x + z', not {type(text).__name__}."
        )
    columns = list(columns)
    aliases = {str(name): f"_column{position}_" for position, name in enumerate(columns)}
    available = [f"_column{at}_" for at, name in enumerate(columns) if name not in reserved]
    try:
        response, parsed = _parse(_WORD.sub(lambda word: _rewrite(word, aliases), text), *available)
    except SyntaxError as error:
        raise InputError(
            f"The formula {text!r} cannot be read: {_restore(error.msg, columns)} Write it as "
            "'y ~ x + z', with `backticks` round a name that holds spaces or symbols."
        ) from None

    terms: list[Term] = []
    offsets: list[Variable] = []
    for codes in parsed:
        term = tuple(_variable(code, columns) for code in codes if code != "1")
        if any(code.startswith("offset(") for code in codes):
            if len(term) > 1:
                raise InputError(f"In {text!r}, an offset cannot be part of an interaction.")
            offsets += term
        elif term:
            terms.append(term)
    return Formula(
        text, _variable(response, columns), tuple(terms), tuple(offsets), ("1",) in parsed
    )


def _rewrite(word: re.Match[str], aliases: dict[str, str]) -> str:
    if word["text"]:
        return word["text"]
    if word["operator"]:
        return _OPERATORS[word["operator"]]
    if (name := word["name"]) is None:
        name = re.sub(r"\\([`\\])", r"\1", word["quoted"])
    elif word["called"] is not None or name not in aliases:
        root, dot, attribute = name.partition(".")
        if root in ("as", "include") and dot:
            return f"{root}_{attribute}"
        if dot and root in aliases and root not in _NOT_COLUMNS and word["called"] is not None:
            return f"{aliases[root]}.{attribute}"
        if word["called"] is not None or root in _NOT_COLUMNS | _KEYWORDS:
            return name
    require_choice("column in the formula:", name, aliases)
    return aliases[name]


@functools.lru_cache(maxsize=64)
def _parse(text: str, *available: str) -> tuple[str, list[tuple[str, ...]]]:
    import formulaic
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.TWOSIDED)
    # As in R, `.` leaves out every column that the response is computed from.
    unused = [alias for alias in available if alias not in text.partition("~")[0]]
    try:
        parsed: Any = formulaic.Formula(
            text, _parser=parser, _context={"__formulaic_variables_available__": unused}
        )
    except FormulaicError as error:
        if "`or`" in str(error):
            raise SyntaxError("there are no random effects; for groups, set cluster=.") from None
        raise SyntaxError(str(error).partition("\n")[0]) from None
    except SyntaxError as error:
        raise SyntaxError(f"{error.msg}.") from None
    if [len(term.factors) for term in getattr(parsed, "lhs", ())] != [1]:
        raise SyntaxError("it needs one response, before a ~.")
    terms = [tuple(factor.expr for factor in term.factors) for term in parsed.rhs]
    return parsed.lhs[0].factors[0].expr, terms


def _variable(code: str, columns: Sequence[Hashable]) -> Variable:
    if plain := _ALIAS.fullmatch(code):
        return Variable.of(columns[int(plain[1])])
    used = {alias[0]: columns[int(alias[1])] for alias in _ALIAS.finditer(code)}
    as_in_r = _RESPELLED.sub(lambda word: _R_SPELLINGS.get(word[0], word[0]), code)
    return Variable(_restore(as_in_r, columns), tuple(used.values()), code, tuple(used))


def _restore(code: str, columns: Sequence[Hashable]) -> str:
    spelled = re.sub(r"\b(as(?=_\w+\()|include(?=_lowest=))_", r"\1.", code)
    return _ALIAS.sub(lambda alias: str(columns[int(alias[1])]), spelled)
