"""Codes from 0, with NaN for a gap: as categoricals, as dummies, and as groups of rows."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyimpute._support.arrays import Floats, Ints


def whole_codes(codes: Floats | Ints) -> Ints:
    """As integers, with -1 for a gap."""
    return np.fmax(codes, -1).astype(np.int64)


def categorical(codes: Floats | Ints, levels: Any, *, ordered: bool) -> pd.Categorical:
    return pd.Categorical.from_codes(whole_codes(codes), levels, ordered=ordered)


def dummies(codes: Floats | Ints, wanted: ArrayLike) -> Floats:
    """1 where the code is the one wanted, 0 elsewhere, and NaN at a gap. Several add an axis."""
    found = np.equal.outer(codes, wanted).astype(float)
    found[np.isnan(codes)] = np.nan
    return found


def level_counts(codes: Floats | Ints, levels: int) -> Ints:
    """From (..., rows) to (..., levels); a gap counts for no level."""
    wanted = np.arange(levels, dtype=codes.dtype)[:, None]
    return (codes[..., None, :] == wanted).sum(axis=-1, dtype=np.int32).astype(np.int64)


def group_means(groups: Ints, rows: Any, values: Floats) -> tuple[Floats, Ints]:
    """Each group's mean of the `values` that those `rows` have, or 0; and how many they are."""
    sizes = np.bincount(groups[rows], minlength=groups.max() + 1)
    return np.bincount(groups[rows], values, len(sizes)) / np.maximum(sizes, 1), sizes
