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


def evaluate(variable: Variable, columns: Sequence[pd.Series], state: dict[str, Any]) -> Any:
    """Run the variable's code. `state` keeps what `scale`, `poly` and splines learn at first."""
    names = _FUNCTIONS | dict(zip(variable.aliases, columns, strict=True))
    try:
        with np.errstate(all="ignore"):
            value = stateful_eval(_row_by_row(str(variable.code)), names, None, state, None)
    except Exception as error:
        raise InputError(f"The formula's {variable.name} cannot be computed: {error}") from error
    value = getattr(value, "__wrapped__", value)
    return np.column_stack(list(value.values())) if isinstance(value, dict) else value


class _RowByRow(ast.NodeTransformer):
    """`and`, `or`, `not` and `in` bind as R's operators do, but must apply to each row."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        function = "np.logical_and" if isinstance(node.op, ast.And) else "np.logical_or"
        return functools.reduce(functools.partial(_call, function), map(self.visit, node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return _call("np.logical_not", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if [type(operator) for operator in node.ops] == [ast.In]:
            return _call("is_among", node.left, *node.comparators)
        return node


def _call(function: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.parse(function, mode="eval").body, list(arguments), [])


@functools.lru_cache(maxsize=64)
def _row_by_row(code: str) -> str:
    return ast.unparse(_RowByRow().visit(ast.parse(code, mode="eval")))


def _factor(x: Any, levels: Sequence[Any] | None = None, ordered: bool = False) -> pd.Series:
    series = pd.Series(x).astype("category")
    if levels is not None:
        if unlisted := [value for value in series.unique() if value not in levels]:
            raise InputError(f"its levels lack {listed(unlisted)}.")
        series = series.cat.set_categories(levels)
    return series.cat.as_ordered() if ordered or levels is not None else series


def _with_contrasts(x: Any, contrasts: Any = None, levels: Sequence[Any] | None = None) -> Any:
    series = _factor(x, levels)
    series.attrs["contrasts"] = contrasts() if isinstance(contrasts, type) else contrasts
    return series


def _relevel(x: Any, ref: Any) -> pd.Series:
    return _with_contrasts(x, TRANSFORMS["contr"].treatment(base=ref))


def _as_numeric(x: Any) -> pd.Series:
    """A categorical gives its level positions from 1, as in R."""
    series = pd.Series(x)
    return series.cat.codes + 1.0 if series.dtype == "category" else series.astype(float)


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
    "ordered": lambda x, levels=None: _factor(x, levels, ordered=True),
    "as_ordered": lambda x: _factor(x, ordered=True),
    "cut": _cut,
    "is_among": lambda x, values: pd.Series(x).isin(values),
    "log": _log,
    "relevel": _relevel,
    "as_numeric": _as_numeric,
    "as_integer": lambda x: np.trunc(_as_numeric(x)),
    "offset": lambda x: x,
    "c": lambda *values: list(values),
    "ifelse": np.where,
    "pmin": np.minimum,
    "pmax": np.maximum,
    "sqrt": np.sqrt,
    "log1p": np.log1p,
    "Inf": np.inf,
    "TRUE": True,
    "FALSE": False,
}
