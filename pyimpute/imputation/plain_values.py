"""Labels and options as JSON and back. Only the kinds listed here are built, so no code runs."""

import datetime
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from pyimpute.data.rules import Finding, Rules
from pyimpute.norm.prior import NormalInverseWishart, Ridge

_BUILDERS: dict[str, Callable[..., Any]] = {
    "tuple": lambda *items: items,
    "mapping": lambda *pairs: dict(pairs),
    "array": lambda *items: np.array(items),
    "frame": lambda rows, index, columns: pd.DataFrame(rows, _labels(index), _labels(columns)),
    "series": lambda values, index: pd.Series(values, _labels(index)),
    "number": float,
    "date": datetime.date.fromisoformat,
    "timestamp": pd.Timestamp,
    "interval": pd.Interval,
    "Rules": Rules,
    "Finding": Finding,
    "Ridge": Ridge,
    "NormalInverseWishart": NormalInverseWishart,
}


def to_plain(value: Any) -> Any:
    """What JSON cannot hold becomes {kind: parts}; an unknown kind becomes its text."""
    match value:
        case Decimal():
            whole = value.is_finite() and value == int(value)
            return int(value) if whole else to_plain(float(value))
        case np.generic():
            return to_plain(value.item())
        case float() if not math.isfinite(value):
            return {"number": [str(value)]}
        case None | str() | int() | float():
            return value
        case Mapping():
            return {"mapping": [[to_plain(key), to_plain(item)] for key, item in value.items()]}
        case tuple():
            return {"tuple": to_plain(list(value))}
        case np.ndarray():
            return {"array": to_plain(value.tolist())} if value.ndim else to_plain(value.item())
        case datetime.date():
            kind = "timestamp" if isinstance(value, datetime.datetime) else "date"
            return {kind: [value.isoformat()]}
        case pd.Interval():
            return {"interval": to_plain([value.left, value.right, value.closed])}
        case Rules() | Finding() | Ridge() | NormalInverseWishart():
            return {type(value).__name__: [to_plain(getattr(value, f.name)) for f in fields(value)]}
        case pd.DataFrame():
            return {"frame": to_plain([value.astype(object).to_numpy().tolist(), *value.axes])}
        case pd.Series():
            return {"series": to_plain([value.tolist(), value.index])}
        case Iterable():
            return [to_plain(item) for item in value]
    return str(value)


def from_plain(value: Any) -> Any:
    if isinstance(value, list):
        return [from_plain(item) for item in value]
    if isinstance(value, dict):
        ((kind, parts),) = value.items()
        return _BUILDERS[kind](*from_plain(parts))
    return value


def _labels(labels: list[Any]) -> pd.Index:
    return pd.Index(labels, tupleize_cols=False)
