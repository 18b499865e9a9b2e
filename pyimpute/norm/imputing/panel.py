"""Time-series cross-section predictors (Honaker and King 2010)."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import InputError, option
from pyimpute._support.limits import MAX_COLUMNS, require_storage
from pyimpute.data.columns import column_names
from pyimpute.data.table import as_numbers
from pyimpute.norm.method_options import GaussianOptions


def time_terms(frame: pd.DataFrame, options: GaussianOptions) -> Iterator[tuple[str, Floats]]:
    """Named powers and splines of time; with `unit_effects`, a level and a curve for each unit."""
    degree = options.polytime or options.splinetime or 0
    curve = {}
    if degree:
        time = _read_time(frame, options)
        time = 2 * (time - time.min()) / (np.ptp(time) or 1) - 1
        curve = {f"time^{power}": time**power for power in range(1, min(degree, 3) + 1)}
        for number, knot in enumerate(np.linspace(-1, 1, max(degree - 1, 2))[1:-1], 1):
            curve[f"time knot {number}"] = np.maximum(time - knot, 0) ** 3
    if not options.unit_effects:
        yield from curve.items()
        return
    units, labels = pd.factorize(_complete(frame, "unit", options.unit))
    remedy = f"Use {option('cluster')} for the units instead, which adds no columns."
    if (count := len(labels) * (degree + 1)) > MAX_COLUMNS:
        raise InputError(
            f"{option('unit_effects')} would add {count:,} columns for {options.unit!r}, past the "
            f"limit of {MAX_COLUMNS:,}. {remedy}"
        )
    require_storage(count * len(frame), "the unit effects", remedy)
    for unit, label in enumerate(labels):
        inside = (units == unit).astype(float)
        if unit:
            yield f"unit {label}", inside
        for name, values in curve.items():
            yield f"{name} in unit {label}", inside * values


def neighbours(frame: pd.DataFrame, options: GaussianOptions) -> tuple[Ints, Ints]:
    """Pairs of rows (earlier, later) that follow one another in a unit, however far apart."""
    time, units = _read_time(frame, options), np.zeros(len(frame))
    if options.unit is not None:
        units = pd.factorize(_complete(frame, "unit", options.unit))[0]
    order = np.lexsort((time, units))
    together = units[order[:-1]] == units[order[1:]]
    earlier, later = order[:-1][together], order[1:][together]
    if (tied := time[earlier] == time[later]).any():
        raise InputError(
            f"Row {frame.index[later[tied][0]]} repeats a time ({options.time!r}) within its unit, "
            f"so lags and leads are not defined. Name the units with {option('unit')}, or drop the "
            "repeat."
        )
    return earlier, later


def _read_time(frame: pd.DataFrame, options: GaussianOptions) -> Floats:
    series = _complete(frame, "time", options.time)
    if getattr(series.dtype, "ordered", False):
        return series.cat.codes.to_numpy(dtype=float)
    if series.dtype.kind in "mM" or isinstance(series.dtype, pd.PeriodDtype):
        return series.astype("int64").to_numpy(dtype=float)
    if not pd.api.types.is_numeric_dtype(series):
        raise InputError(
            f"The time ({options.time!r}) holds {series.dtype}, whose order cannot be known. "
            "Convert it to numbers, dates or an ordered categorical."
        )
    return as_numbers(series)


def _complete(frame: pd.DataFrame, keyword: str, name: Hashable) -> pd.Series:
    series = frame[column_names(keyword, [name], frame.columns)[0]]
    if gaps := int(series.isna().sum()):
        raise InputError(
            f"The {keyword} ({name!r}) is missing in {gaps} of {len(frame)} rows. Fill it in, or "
            "drop those rows."
        )
    return series
