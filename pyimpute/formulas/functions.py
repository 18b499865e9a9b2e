"""The functions that a formula may call: formulaic's transforms, and R's names for the rest."""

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
            value = stateful_eval(str(variable.code), names, None, state, None)
    except Exception as error:
        raise InputError(f"The formula's {variable.name} cannot be computed: {error}") from error
    value = getattr(value, "__wrapped__", value)
    return np.column_stack(list(value.values())) if isinstance(value, dict) else value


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


_BORROWED = (
    "np",
    "I",
    "contr",
    "log",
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
    "TRUE": True,
    "FALSE": False,
}
