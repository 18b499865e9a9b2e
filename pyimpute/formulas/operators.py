"""R's operators, with its rules for NA and for values of unlike kinds."""

import functools
from collections.abc import Callable

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import InputError, listed
from pyimpute.formulas.vectors import (
    TRUTHS,
    Vector,
    logical,
    number,
    numbers,
    recoded,
    require_aligned,
    require_one_sorting,
    seconds,
    shared_text,
    single,
    spelled,
    truths,
    with_levels,
)

MAX_SEQUENCE = 10_000


def elementwise(function: Callable[..., Floats], /, *parts: Vector) -> Vector:
    require_aligned(*parts)
    result = function(*map(numbers, parts))
    return logical(result) if result.dtype.kind == "b" else number(result)


def _quotient(a: Floats, b: Floats) -> Floats:
    return np.where(np.isinf(a), a / b, np.floor_divide(a, b))


def _power(a: Floats, b: Floats) -> Floats:
    return np.where(np.isneginf(a) & (np.floor(b) != b), np.nan, (a + 0.0) ** b)


def _connect(deciding: float, a: Vector, b: Vector) -> Vector:
    """One FALSE decides `&`, and one TRUE decides `|`, even if the other side is NA."""
    require_aligned(a, b)
    first, second = truths(a), truths(b)
    decided = (first == deciding) | (second == deciding)
    return Vector("logical", np.where(decided, deciding, first * second))


def _comparable(a: Vector, b: Vector) -> tuple[Floats, Floats]:
    """Numbers that are equal where R holds the values to be equal."""
    kinds = {a.kind, b.kind}
    if "date" in kinds and kinds <= {"date", "text"}:
        first, second = (x.look_up(seconds(x.levels)) if x.labelled else x.data for x in (a, b))
    elif not (a.labelled or b.labelled):
        first, second = numbers(a), numbers(b)
    elif "logical" in kinds:
        first, second = (
            x.look_up(TRUTHS.get(spelled(level), -1) for level in x.levels)
            if x.labelled
            else x.data
            for x in (a, b)
        )
    else:
        first, second = (x.data for x in shared_text(a, b))
    return first, second


def _ranks(a: Vector, b: Vector) -> tuple[Floats, Floats]:
    if "factor" not in (a.kind, b.kind):
        if a.labelled != b.labelled and "date" not in (a.kind, b.kind):
            raise InputError("text and numbers have no common order. Use as.numeric(x).")
        if a.labelled and b.labelled:
            require_one_sorting(shared_text(a, b)[0].levels)
        return _comparable(a, b)
    factors = [x for x in (a, b) if x.kind == "factor"]
    if any(x.order != "ordered" for x in factors):
        raise InputError(
            "a factor with no order has no < or >. Use %in%, or ordered(x, levels=c(...))."
        )
    levels = factors[0].levels
    known = list(map(spelled, levels))
    if list(map(spelled, factors[-1].levels)) != known:
        raise InputError("the two ordered factors have different levels.")
    first, second = with_levels(a), with_levels(b)
    if others := [each for each in (*first.levels, *second.levels) if spelled(each) not in known]:
        raise InputError(f"{listed(others)} is not among the levels, {listed(levels)}.")
    return recoded(first, levels).data, recoded(second, levels).data


def _compare(function: np.ufunc, a: Vector, b: Vector) -> Vector:
    require_aligned(a, b)
    first, second = (_comparable if function in (np.equal, np.not_equal) else _ranks)(a, b)
    return logical(function(first, second), np.isnan(first) | np.isnan(second))


def _among(x: Vector, table: Vector) -> Vector:
    """Never NA: a gap matches only an NA in the table."""
    if table.per_row:
        raise InputError("%in% needs fixed values on its right. To compare columns, use ==.")
    values, wanted = _comparable(x, table)
    return logical(np.isin(values, wanted) | (np.isnan(values) & np.isnan(wanted).any()))


def sequence(start: Vector, to: Vector, by: Vector | None = None) -> Vector:
    first, last = single(start, "a sequence's start"), single(to, "a sequence's end")
    step = single(by, "by") if by else 1.0 if last >= first else -1.0
    steps = np.divide(last - first, step) + 1e-10
    if not 0 <= steps < MAX_SEQUENCE:
        raise InputError(f"a sequence must hold from 1 to {MAX_SEQUENCE:,} numbers.")
    values = first + step * np.arange(int(steps) + 1)
    return number((np.minimum if step > 0 else np.maximum)(values, last))


UNARY: dict[str, Callable[[Vector], Vector]] = {
    "+": lambda x: number(numbers(x)),
    "-": lambda x: number(0 - x.data if x.kind == "logical" else -numbers(x)),
    "!": lambda x: logical(1 - truths(x)),
}
BINARY: dict[str, Callable[[Vector, Vector], Vector]] = {
    "+": functools.partial(elementwise, np.add),
    "-": functools.partial(elementwise, np.subtract),
    "*": functools.partial(elementwise, np.multiply),
    "/": functools.partial(elementwise, np.divide),
    "^": functools.partial(elementwise, _power),
    "%%": functools.partial(elementwise, lambda a, b: a % b + 0.0),
    "%/%": functools.partial(elementwise, _quotient),
    "==": functools.partial(_compare, np.equal),
    "!=": functools.partial(_compare, np.not_equal),
    "<": functools.partial(_compare, np.less),
    "<=": functools.partial(_compare, np.less_equal),
    ">": functools.partial(_compare, np.greater),
    ">=": functools.partial(_compare, np.greater_equal),
    "&": functools.partial(_connect, 0.0),
    "|": functools.partial(_connect, 1.0),
    "%in%": _among,
    ":": sequence,
}
