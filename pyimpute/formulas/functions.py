"""The fixed list of functions that an expression may call.

Arguments are `Vector`s in R's order, and a dot in R's name for one is an underscore here. A
function whose first parameter is `memory` learns from whole columns.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import InputError
from pyimpute._support.limits import MAX_COLUMNS, require_storage
from pyimpute.formulas import bases, factors
from pyimpute.formulas.factors import Memory
from pyimpute.formulas.operators import BINARY, MAX_SEQUENCE, elementwise, sequence
from pyimpute.formulas.vectors import (
    FALSE,
    TRUTHS,
    Vector,
    constants,
    logical,
    number,
    numbers,
    require_aligned,
    shared_text,
    single,
    spelled,
    truths,
    whole,
)

Function = Callable[..., Vector]


def _of_one(function: Callable[[Floats], Any]) -> Function:
    return lambda x: elementwise(function, x)


def _common(*parts: Vector) -> list[Vector]:
    """The parts in the most general of their kinds."""
    if any(part.kind == "factor" for part in parts):
        raise InputError(
            "R would take a factor's positions for its values. Write as.character(x) for the "
            "labels, or as.numeric(x) for the positions."
        )
    if any(part.kind == "text" for part in parts):
        return shared_text(*parts)
    if all(part.kind == "logical" for part in parts):
        return list(parts)
    return [number(numbers(part)) for part in parts]


def _combine(*values: Vector) -> Vector:
    if any(part.per_row for part in values):
        raise InputError("c() takes fixed values. For columns, use cbind(), pmin() or pmax().")
    if sum(part.data.size for part in values) > MAX_SEQUENCE:
        raise InputError(f"c() takes {MAX_SEQUENCE:,} values at most.")
    parts = _common(logical([]), *values)
    return Vector(parts[0].kind, np.concatenate([part.data for part in parts]), parts[0].levels)


def _ifelse(test: Vector, yes: Vector, no: Vector) -> Vector:
    require_aligned(test, yes, no)
    if not test.per_row and max(yes.data.size, no.data.size) > test.data.size:
        raise InputError("its test must have a value for each row.")
    chosen, (yes, no) = truths(test), _common(yes, no)
    data = np.where(chosen == 1, yes.data, np.where(chosen == 0, no.data, np.nan))
    return Vector(yes.kind, data, yes.levels)


def _extreme(keeping_gaps: np.ufunc, skipping_gaps: np.ufunc) -> Function:
    def extreme(first: Vector, /, *others: Vector, na_rm: Vector = FALSE) -> Vector:
        pick = skipping_gaps if single(na_rm, "na.rm") else keeping_gaps
        return elementwise(lambda *parts: functools.reduce(pick, parts), first, *others)

    return extreme


def _log(x: Vector, base: Vector | None = None) -> Vector:
    if base is None:
        return elementwise(np.log, x)
    # Exact at the base's powers, so that floor(log(1000, 10)) is 3.
    exact = None if base.data.shape != (1,) else {2: np.log2, 10: np.log10}.get(numbers(base)[0])
    if exact:
        return elementwise(exact, x)
    return elementwise(lambda a, b: np.log(a) / np.log(b), x, base)


def _round(x: Vector, digits: Vector = FALSE) -> Vector:
    """As ?Round has it: the nearer of the two candidates as doubles, and the even one in a tie."""
    values, power = numbers(x), 10.0 ** whole(digits, "digits", -15, 15)
    size = np.abs(values)
    below = np.floor(size * power)
    down, up = below / power, np.ceil(size * power) / power
    upward = (up - size < size - down) | ((up - size == size - down) & (below % 2 == 1))
    return number(np.copysign(np.where(upward, up, down), values))


def _as_logical(x: Vector) -> Vector:
    if not x.labelled:
        return logical(truths(x))
    known = TRUTHS | {"T": 1.0, "F": 0.0}
    return logical(x.look_up(known.get(spelled(level), np.nan) for level in x.levels))


def _cbind(first: Vector, /, *others: Vector) -> Vector:
    parts = [numbers(part) for part in (first, *others)]
    if any(part.ndim != 2 for part in parts) or sum(p.shape[1] for p in parts) > MAX_COLUMNS:
        raise InputError(f"cbind() takes columns of the data, {MAX_COLUMNS:,} at most.")
    require_storage(sum(part.size for part in parts), "cbind()'s columns", "Use fewer.")
    return number(np.hstack(parts))


def _row_sums(x: Vector, na_rm: Vector = FALSE) -> Vector:
    if not x.per_row:
        raise InputError("it needs columns, as in rowSums(cbind(a, b)).")
    add: Any = np.nansum if single(na_rm, "na.rm") else np.sum
    return number(add(numbers(x), axis=1, keepdims=True, dtype=np.longdouble))


def _row_means(x: Vector, na_rm: Vector = FALSE) -> Vector:
    return number(_row_sums(x, na_rm).data / (~np.isnan(x.data)).sum(axis=1, keepdims=True))


def _summarised(memory: Memory, function: Callable[..., Any], x: Vector, na_rm: Vector) -> Vector:
    if not memory:
        values = numbers(x).ravel()
        seen = values[~np.isnan(values)]
        if len(seen) < len(values) and not single(na_rm, "na.rm"):
            raise InputError("a summary of values with gaps is NA. Add na.rm=TRUE.")
        if not len(seen):
            raise InputError("there is no value to summarise.")
        memory["value"] = function(seen)
    return number(memory["value"])


def _summary(function: Callable[[Floats], Any], skip_gaps: Vector = FALSE) -> Function:
    def summary(memory: Memory, /, x: Vector, *, na_rm: Vector = skip_gaps) -> Vector:
        return _summarised(memory, function, x, na_rm)

    return summary


def _quantile(
    memory: Memory, /, x: Vector, probs: Vector | None = None, na_rm: Vector = FALSE
) -> Vector:
    shares = np.array(constants(probs, "probs") if probs else np.linspace(0, 1, 5), dtype=float)
    return _summarised(memory, lambda seen: np.quantile(seen, shares), x, na_rm)


def _mean(values: Floats) -> Any:
    return values.mean(dtype=np.longdouble)


def _variance(values: Floats) -> Any:
    return ((values - _mean(values)) ** 2).sum() / (len(values) - 1)


def _special(name: str) -> Function:
    def special(x: Vector) -> Vector:
        import scipy.special

        return elementwise(getattr(scipy.special, name), x)

    return special


_AS_IN_NUMPY = ["abs", "sqrt", "exp", "expm1", "log2", "log10", "log1p", "sign", "floor", "trunc"]
_AS_IN_NUMPY += ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
_SUMMARIES: dict[str, Any] = {"median": np.median, "sum": np.sum, "min": np.min, "max": np.max}
_SUMMARIES["mean"] = _mean

OF_R: dict[str, Function] = {
    **{name: _of_one(getattr(np, name)) for name in _AS_IN_NUMPY},
    **{f"a{name}": _of_one(getattr(np, f"arc{name}")) for name in ("sin", "cos", "tan", "sinh")},
    **{name: _summary(function) for name, function in _SUMMARIES.items()},
    "I": lambda x: x,
    "offset": lambda x: x,
    "c": _combine,
    "seq": sequence,
    "log": _log,
    "ceiling": _of_one(np.ceil),
    "round": _round,
    "plogis": _special("expit"),
    "qlogis": _special("logit"),
    "pnorm": _special("ndtr"),
    "qnorm": _special("ndtri"),
    "pmin": _extreme(np.minimum, np.fmin),
    "pmax": _extreme(np.maximum, np.fmax),
    "ifelse": _ifelse,
    "is.na": lambda x: logical(np.isnan(x.data)),
    "is.finite": lambda x: logical(np.isfinite(x.data) & (x.kind != "text")),
    "xor": lambda x, y: BINARY["!="](logical(truths(x)), logical(truths(y))),
    "cbind": _cbind,
    "rowSums": _row_sums,
    "rowMeans": _row_means,
    "var": _summary(_variance),
    "sd": _summary(lambda values: np.sqrt(_variance(values))),
    "quantile": _quantile,
    "as.logical": _as_logical,
    "as.numeric": factors.as_numeric,
    "as.integer": factors.as_integer,
    "as.character": lambda x: shared_text(x)[0],
    "as.factor": factors.as_factor,
    "as.ordered": factors.as_ordered,
    "factor": factors.factor,
    "ordered": factors.ordered,
    "relevel": factors.relevel,
    "cut": factors.cut,
    "C": factors.with_contrasts,
    "contr.treatment": factors.treatment,
    "contr.poly": lambda *, scores: factors.contrasts("poly", scores=constants(scores, "scores")),
    "center": bases.center,
    "scale": bases.scale,
    "poly": bases.poly,
    "bs": bases.bs,
    "ns": bases.ns,
    "cr": bases.cr,
}


def _of_numpy(function: np.ufunc) -> Function:
    """A comparison would turn a gap into False, so gaps are put back."""

    def keeping_gaps(*parts: Vector) -> Vector:
        result = elementwise(function, *parts)
        if result.kind != "logical" or function.__name__.startswith("is"):
            return result
        return logical(
            result.data, functools.reduce(np.logical_or, (np.isnan(p.data) for p in parts))
        )

    return (lambda x: keeping_gaps(x)) if function.nin == 1 else (lambda x, y: keeping_gaps(x, y))


_OF_NUMPY: dict[str, Function] = {
    **{
        name: _of_numpy(function)
        for name, function in vars(np).items()
        if isinstance(function, np.ufunc) and function.nout == 1 and not function.signature
    },
    **{
        name: _summary(function, skip_gaps=logical(1))
        for name, function in (_SUMMARIES | {"std": np.std, "var": np.var}).items()
    },
    "where": _ifelse,
    "clip": lambda x, a_min, a_max: elementwise(np.clip, x, a_min, a_max),
    "round": lambda x, decimals=FALSE: number(
        numbers(x).round(whole(decimals, "decimals", -15, 15))
    ),
    "quantile": lambda memory, /, x, q: _quantile(memory, x, q, logical(1)),
    "digitize": lambda x, bins: number(
        np.digitize(numbers(x), constants(bins, "bins")) + 0 * x.data
    ),
    "isin": BINARY["%in%"],
}
FUNCTIONS = OF_R | {f"np.{name}": function for name, function in _OF_NUMPY.items()}
