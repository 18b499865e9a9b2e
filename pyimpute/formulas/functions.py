"""The functions that a formula may call: formulaic's transforms, and R's names for the rest."""

import ast
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_eval

from pyimpute.errors import InputError, listed
from pyimpute.formulas.parsing import Variable

_TRUTHS = {"TRUE": True, "FALSE": False}
_OFFERED = "factor, ordered, relevel, cut, ifelse, log, sqrt, center, scale, poly, bs and cr"


def evaluate(variable: Variable, columns: Sequence[pd.Series], state: dict[str, Any]) -> Any:
    """Run the variable's code. `state` keeps what `scale`, `poly` and splines learn at first."""
    names = _FUNCTIONS | dict(zip(variable.aliases, columns, strict=True))
    try:
        with np.errstate(all="ignore"):
            value = stateful_eval(_row_by_row(str(variable.code)), names, None, state, None)
    except NameError as error:
        raise InputError(
            f"The formula's {variable.name} calls {error.name!r}, which formulas lack. Add it to "
            f"the data as a column, or use one of {_OFFERED}."
        ) from error
    except Exception as error:
        raise InputError(f"The formula's {variable.name} cannot be computed: {error}") from error
    value = getattr(value, "__wrapped__", value)
    return np.column_stack(list(value.values())) if isinstance(value, dict) else value


class _RowByRow(ast.NodeTransformer):
    """`and`, `or`, `not` and `in` bind as R's operators do, but must apply to each row."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        function = "np.logical_and" if isinstance(node.op, ast.And) else "np.logical_or"
        conditions = [_call("as_logical", self.visit(value)) for value in node.values]
        return functools.reduce(functools.partial(_call, function), conditions)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        negation = _call("np.logical_not", _call("as_logical", node.operand))
        return negation if isinstance(node.op, ast.Not) else node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        operators = [type(operator) for operator in node.ops]
        if operators == [ast.In]:
            return _call("is_among", node.left, *node.comparators)
        if operators in ([ast.Eq], [ast.NotEq]):
            node.comparators = [_call("spelled_as", node.left, *node.comparators)]
        return node


def _call(function: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.parse(function, mode="eval").body, list(arguments), [])


@functools.lru_cache(maxsize=64)
def _row_by_row(code: str) -> str:
    return ast.unparse(_RowByRow().visit(ast.parse(code, mode="eval")))


def _spelled_as(x: Any, value: Any) -> Any:
    """As in R, 2 and "2" are the same value, and so are TRUE and "TRUE". Gives x's own form."""
    if np.ndim(value) or not np.ndim(x) or value in (held := pd.Series(x).unique().tolist()):
        return value
    return next((own for own in held if _as_text(own) == _as_text(value)), value)


def _as_text(value: Any) -> str:
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return text.upper() if text.upper() in _TRUTHS else text


def _as_logical(x: Any) -> Any:
    """To NumPy all text is true, even the FALSE of a CSV file."""
    if not np.ndim(x) or (values := np.asarray(x)).dtype.kind in "biuf":
        return np.asarray(x)
    truths = pd.Series(values).map(_as_text).map(_TRUTHS)
    if truths.hasnans:
        word = listed(values[truths.isna()][:1])
        raise InputError(f"{word} is not TRUE or FALSE. Compare the column, as in x == {word}.")
    return truths.to_numpy(dtype=bool)


def _with_known_order(series: pd.Series) -> pd.Series:
    """Text that is merely sorted, as it is after a CSV file, would pass for a scale."""
    levels = series.cat.categories
    sorted_text = levels.inferred_type == "string" and levels.is_monotonic_increasing
    if sorted_text and len(levels) > 2 and not series.cat.ordered:
        raise InputError(
            f"the order of {listed(levels)} is not known. Give it, as in "
            "ordered(x, levels=c(lowest, ..., highest))."
        )
    return series


def _factor(
    x: Any,
    levels: Sequence[Any] | None = None,
    labels: Sequence[Any] | None = None,
    ordered: bool = False,
) -> pd.Series:
    series = pd.Series(x).astype("category")
    if levels is None and ordered:
        series = _with_known_order(series)
    if levels is not None:
        levels = [_spelled_as(x, level) for level in levels]
        if unlisted := [value for value in series.unique() if value not in levels]:
            raise InputError(f"its levels lack {listed(unlisted)}.")
        series = series.cat.set_categories(levels)
    if labels is not None:
        series = series.cat.rename_categories(labels)
    return series.cat.as_ordered() if ordered or levels is not None else series


def _with_contrasts(x: Any, contrasts: Any = None, levels: Sequence[Any] | None = None) -> Any:
    series = _factor(x, levels)
    series.attrs["contrasts"] = contrasts() if isinstance(contrasts, type) else contrasts
    return series


def _relevel(x: Any, ref: Any) -> pd.Series:
    return _with_contrasts(x, TRANSFORMS["contr"].treatment(base=_spelled_as(x, ref)))


def _as_numeric(x: Any) -> pd.Series:
    """A categorical gives its level positions from 1, as in R."""
    series = pd.Series(x)
    if series.dtype == "category":
        return _with_known_order(series).cat.codes + 1.0
    return series.astype(float)


def _cut(
    x: Any,
    breaks: Sequence[float],
    labels: Sequence[Any] | None = None,
    include_lowest: bool = False,
    right: bool = True,
) -> pd.Series:
    if np.ndim(breaks) != 1:
        raise InputError(
            "give its breaks, as in cut(x, c(0, 18, 65, Inf)), so new rows share them."
        )
    edges, values = np.sort(breaks), pd.Series(x)
    if labels is None:
        pattern = "({:.12g},{:.12g}]" if right else "[{:.12g},{:.12g})"
        labels = list(map(pattern.format, edges[:-1], edges[1:]))
    if include_lowest:
        values = values.mask(values == edges[0 if right else -1], edges[1 if right else -2])
    return pd.cut(values, edges, right=right, labels=labels)


def _log(x: Any, base: float = np.e) -> Any:
    return np.log(x) / np.log(base)


_BORROWED = (
    "np",
    "I",
    "contr",
    "log2",
    "log10",
    "exp",
    "center",
    "scale",
    "poly",
    "bs",
    "cr",
)
_FUNCTIONS = {name: TRANSFORMS[name] for name in _BORROWED} | {
    "C": _with_contrasts,
    "factor": _factor,
    "as_factor": _factor,
    "ordered": functools.partial(_factor, ordered=True),
    "as_ordered": lambda x: _factor(x, ordered=True),
    "cut": _cut,
    "is_among": lambda x, values: pd.Series(x).isin([_spelled_as(x, v) for v in values]),
    "spelled_as": _spelled_as,
    "as_logical": _as_logical,
    "log": _log,
    "relevel": _relevel,
    "as_numeric": _as_numeric,
    "as_integer": lambda x: np.trunc(_as_numeric(x)),
    "offset": lambda x: x,
    "c": lambda *values: list(values),
    "ifelse": lambda test, yes, no: np.where(_as_logical(test), yes, no),
    "pmin": np.minimum,
    "pmax": np.maximum,
    "sqrt": np.sqrt,
    "log1p": np.log1p,
    "Inf": np.inf,
    "TRUE": True,
    "FALSE": False,
}
