"""Turning a continuous column into levels 1, 2, ...; a value on a cutpoint takes the lower one."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import InputError, col, option
from pyimpute.data.codes import categorical
from pyimpute.data.columns import column_names
from pyimpute.data.table import as_numbers

Cutpoints = Mapping[Hashable, Sequence[float] | Floats]


def check_cutpoints(frame: pd.DataFrame, cutpoints: Cutpoints | None) -> dict[Hashable, Floats]:
    if cutpoints is None:
        return {}
    if not isinstance(cutpoints, Mapping):
        raise InputError(
            f"{option('cutpoints')} maps a column to its cuts, as in {{'bmi': [18.5, 25, 30]}}."
        )
    checked = {}
    for name in column_names("cutpoints", cutpoints, frame.columns):
        cuts = pd.to_numeric(np.ravel(cutpoints[name]), errors="coerce").astype(float)
        if not (cuts.size and np.isfinite(cuts).all() and (np.diff(cuts) > 0).all()):
            raise InputError(
                f"The cutpoints of column {col(name)} must be finite numbers in rising order, not "
                f"{cutpoints[name]!r}. Give only the inner cuts."
            )
        checked[name] = cuts
    return checked


def cut_codes(values: Floats, cuts: Floats) -> Floats:
    """Level codes from 0; gaps stay gaps."""
    # With the few cuts that are usual, this is several times as fast as bisection.
    passed = np.zeros_like(values, dtype=np.int32)
    for cut in cuts:
        passed += values > cut
    return np.where(np.isnan(values), np.nan, passed)


def cut_columns(frame: pd.DataFrame, cutpoints: Mapping[Hashable, Floats]) -> pd.DataFrame:
    """The frame with those columns as ordered categoricals."""
    frame = frame.copy(deep=False)
    for name, cuts in cutpoints.items():
        codes = cut_codes(as_numbers(frame[name]), cuts)
        frame[name] = categorical(codes, np.arange(len(cuts) + 1) + 1, ordered=True)
    return frame
