"""Dates that other programs store as numbers, which may lie outside Python's calendar."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyimpute._support.arrays import Floats

DAY = 86_400
# To 1970, from the day on which Stata and SAS start counting, and from SPSS's.
SECONDS_FROM_1960 = 3_653 * DAY
SECONDS_FROM_1582 = 141_428 * DAY

_FIRST, _END = np.array(["0001", "10000"], "datetime64[s]").astype(float)
_LARGEST_SECOND = 2.0**62


def to_seconds(moments: pd.Series) -> pd.Series:
    """Counted from 1970, in UTC if they have a time zone."""
    elapsed = pd.to_datetime(moments, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return elapsed.dt.total_seconds()


def from_seconds(seconds: Floats) -> NDArray:
    """Moments counted from 1970; as text if any is outside the years 1 to 9999."""
    if not ((seconds < _FIRST) | (seconds >= _END)).any():
        whole = np.floor(seconds)
        fractions = np.round((seconds - whole) * 1e6).astype("timedelta64[us]")
        return whole.astype("datetime64[s]") + fractions
    far = np.abs(seconds) > _LARGEST_SECOND
    moments = np.where(far, np.nan, seconds).astype("datetime64[s]")
    text = np.datetime_as_string(moments, unit="auto").astype(object)
    text[far] = seconds[far].astype(str)
    text[np.isnan(seconds)] = None
    return text


def kept_as_text(name: Hashable) -> str:
    return f"Column {name!r} is read as text, since it has a date outside the years 1 to 9999."
