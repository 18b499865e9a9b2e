"""R's .rds and .rda files, through rdata."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyimpute.errors import InputError, import_extra, listed, require_choice
from pyimpute.files.formats import readable_as
from pyimpute.files.labels import labelled_source
from pyimpute.files.missing_codes import mask_frame
from pyimpute.files.source import ROW_NAMES, ReadOptions, Source

OPTIONS = ("encoding", "sheet")

_REMEDY = (
    'Save a data frame with saveRDS; for a mids object, save complete(imp, "long", include = TRUE).'
)


@dataclass(frozen=True, eq=False)
class _Labelled:
    """One of haven's columns, with its labels by code."""

    codes: Any
    labels: dict[Any, str]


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
    if labels := data.attrs.get("value_labels"):
        return labelled_source(path, data, options.na, labels, {})
    return Source(path, mask_frame(data, options.na))


def _parse(path: Path, encoding: str | None) -> Any:
    rdata = import_extra("rdata", "files")
    usual = rdata.conversion.DEFAULT_CLASS_MAP

    def data_frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> pd.DataFrame:
        labelled = {name: each for name, each in columns.items() if isinstance(each, _Labelled)}
        codes = {name: each.codes for name, each in labelled.items()}
        frame = usual["data.frame"]({**columns, **codes}, attributes)
        if labelled:
            frame.attrs["value_labels"] = {
                str(name): each.labels for name, each in labelled.items()
            }
        return frame

    constructors = {
        **usual,
        "data.frame": data_frame,
        "Date": lambda days, _: _times(days, "D"),
        "POSIXct": lambda seconds, _: _times(seconds, "s"),
        "haven_labelled": _labelled,
    }
    reader = rdata.read_rds if path.suffix.lower() == ".rds" else rdata.read_rda
    # rdata warns of each class that it leaves as a plain list or vector.
    with readable_as(path, "R data", _REMEDY), warnings.catch_warnings(action="ignore"):
        return reader(path, constructor_dict=constructors, default_encoding=encoding or "utf-8")


def _floats(values: Any) -> np.ndarray:
    """R's NA is a signalling NaN, which NumPy's `fmin` and `nanmin` fail to pass over."""
    numbers = np.ma.filled(np.ma.asarray(values).astype(float), np.nan)
    return np.where(np.isnan(numbers), np.nan, numbers)


def _times(values: Any, unit: str) -> Any:
    return pd.to_datetime(_floats(values), unit=unit).to_numpy()


def _labelled(values: Any, attributes: Mapping[str, Any]) -> _Labelled:
    """The codes that SPSS declared missing become gaps, and lose their labels."""

    def answers(given: Any) -> pd.Series:
        codes = pd.Series(_floats(given) if given.dtype.kind in "iuf" else np.asarray(given))
        if (span := attributes.get("na_range")) is not None:
            codes = codes.mask(codes.between(*span))
        return codes.mask(codes.isin(attributes.get("na_values", [])))

    labels = {}
    # rdata keeps the names of numbers, but not of text.
    if hasattr(named := attributes.get("labels", ()), "to_series"):
        pairs = zip(answers(named), named.to_series().index, strict=True)
        labels = {code: str(label) for code, label in pairs if pd.notna(code)}
    return _Labelled(answers(values).array, labels)


def _frame(found: Any) -> pd.DataFrame:
    if getattr(found, "ndim", None) != 2:
        raise InputError(f"The file holds no data frame, or not only data frames. {_REMEDY}")
    if not isinstance(found, pd.DataFrame):
        found = found.to_pandas() if hasattr(found, "to_pandas") else pd.DataFrame(found)
    frame = found.rename(columns=str).rename_axis(columns=None)
    if ROW_NAMES not in frame and not frame.index.astype(str).str.fullmatch(r"[\d.]+").all():
        frame.insert(0, ROW_NAMES, frame.index.astype("str"))
    for position in np.flatnonzero(frame.dtypes == np.float64).tolist():
        frame.isetitem(position, _floats(frame.iloc[:, position]))
    texts = dict.fromkeys(frame.select_dtypes("string"), "str")
    return frame.astype(texts).reset_index(drop=True)


def _stack(frames: list[pd.DataFrame], first: int) -> pd.DataFrame:
    if any(not frame.columns.equals(frames[0].columns) for frame in frames):
        raise InputError(f"The file holds a list of data frames with different columns. {_REMEDY}")
    stacked = pd.concat(frames, keys=range(first, first + len(frames)), names=[".imp", None])
    return stacked.reset_index(".imp").reset_index(drop=True)
