"""R's .rds and .rda files, through rdata."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyimpute.errors import InputError, import_extra, listed, require_choice
from pyimpute.files.formats import readable_as
from pyimpute.files.missing_codes import mask_frame
from pyimpute.files.source import ROW_NAMES, ReadOptions, Source

OPTIONS = ("encoding", "sheet")

_REMEDY = (
    'Save a data frame with saveRDS; for a mids object, save complete(imp, "long", include = TRUE).'
)


def read(path: Path, options: ReadOptions) -> Source:
    """A data frame or matrix; Amelia's output or a list of completed frames, in long format."""
    found = _parse(path, options.encoding)
    if path.suffix.lower() != ".rds":
        if options.sheet is None and len(found) != 1:
            raise InputError(f"The file holds {listed(map(str, found))}. Choose one with sheet=.")
        name = options.sheet or next(iter(found))
        require_choice("object in sheet=:", name, map(str, found))
        found = found[name]
    if isinstance(found, Mapping) and "missMatrix" in found:
        completed = [_frame(each) for each in found["imputations"].values()]
        gaps = np.asarray(found["missMatrix"])
        # Row names, if kept, stand before the columns that the matrix describes.
        gaps = np.pad(gaps, [(0, 0), (completed[0].shape[1] - gaps.shape[1], 0)])
        data = _stack([completed[0].mask(gaps), *completed], first=0)
    elif isinstance(found, Mapping | list) and found:
        parts = found.values() if isinstance(found, Mapping) else found
        data = _stack(list(map(_frame, parts)), first=int("0" not in list(map(str, found))))
    else:
        data = _frame(found)
    return Source(path, mask_frame(data, options.na))


def _parse(path: Path, encoding: str | None) -> Any:
    rdata = import_extra("rdata", "files")
    constructors = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: _times(days, "D"),
        "POSIXct": lambda seconds, _: _times(seconds, "s"),
        "haven_labelled": _labelled,
    }
    reader = rdata.read_rds if path.suffix.lower() == ".rds" else rdata.read_rda
    # rdata warns of each class that it leaves as a plain list or vector.
    with readable_as(path, "R data", _REMEDY), warnings.catch_warnings(action="ignore"):
        return reader(path, constructor_dict=constructors, default_encoding=encoding or "utf-8")


def _floats(values: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(values).astype(float), np.nan)


def _times(values: Any, unit: str) -> Any:
    return pd.to_datetime(_floats(values), unit=unit).to_numpy()


def _labelled(values: Any, attributes: Mapping[str, Any]) -> Any:
    """haven's columns keep their codes, and lose those that SPSS declared missing."""
    if values.dtype.kind not in "iuf":
        return values
    codes = _floats(values)
    low, high = attributes.get("na_range", (np.inf, np.inf))
    missing = np.isin(codes, attributes.get("na_values", [])) | ((codes >= low) & (codes <= high))
    return np.where(missing, np.nan, codes)


def _frame(found: Any) -> pd.DataFrame:
    if getattr(found, "ndim", None) != 2:
        raise InputError(f"The file holds no data frame, or not only data frames. {_REMEDY}")
    if not isinstance(found, pd.DataFrame):
        found = found.to_pandas() if hasattr(found, "to_pandas") else pd.DataFrame(found)
    frame = found.rename(columns=str).rename_axis(columns=None)
    if ROW_NAMES not in frame and not frame.index.astype(str).str.fullmatch(r"[\d.]+").all():
        frame.insert(0, ROW_NAMES, frame.index.astype("str"))
    texts = dict.fromkeys(frame.select_dtypes("string"), "str")
    return frame.astype(texts).reset_index(drop=True)


def _stack(frames: list[pd.DataFrame], first: int) -> pd.DataFrame:
    if any(not frame.columns.equals(frames[0].columns) for frame in frames):
        raise InputError(f"The file holds a list of data frames with different columns. {_REMEDY}")
    stacked = pd.concat(frames, keys=range(first, first + len(frames)), names=[".imp", None])
    return stacked.reset_index(".imp").reset_index(drop=True)
