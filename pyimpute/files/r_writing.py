"""Writing an .rds file: a data frame of factors, with the description as an attribute."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.errors import import_extra
from pyimpute.data.stacks import MARK
from pyimpute.data.table import as_categorical
from pyimpute.files.capacity import refuse_lists
from pyimpute.files.dates import DAY, to_seconds
from pyimpute.files.output import Output

KEYS = (".imp", ".id")

_LARGEST_INTEGER = 2**31 - 1
_LARGEST_EXACT = 2**53


@dataclass(frozen=True, eq=False)
class _Vector:
    values: Any
    attributes: dict[str, Any] = field(default_factory=dict)


def check(frame: pd.DataFrame, rows: int) -> None:
    import_extra("rdata", "files")
    refuse_lists(frame, "an .rds file")


def write(path: Path, output: Output) -> None:
    frame = output.frame()
    for column in output.imps.columns:
        series, ordered = frame[str(column.name)], column.kind == "ordinal"
        if column.categorical and series.dtype.kind != "b" and series.dtype != "category":
            frame[series.name] = as_categorical(series, column)
        elif column.categorical and series.dtype == "category":
            frame[series.name] = series.cat.as_ordered() if ordered else series.cat.as_unordered()
    titles = output.source.column_labels if output.source else {}
    columns = [_vector(series) for _, series in frame.items()]
    for name, vector in zip(frame.columns, columns, strict=True):
        vector.attributes.update({"label": titles[name]} if name in titles else {})
    attributes = {
        "names": _words(frame.columns),
        "class": "data.frame",
        # R's short form of the row names 1 to n.
        "row.names": np.ma.array([0, -len(frame)], np.int32, mask=[True, False]),
        MARK: output.description(),
    }
    rdata = import_extra("rdata", "files")
    rdata.write_rds(path, _Vector(columns, attributes), constructor_dict={_Vector: _as_r_object})


def _as_r_object(vector: _Vector, converter: Any) -> Any:
    bare = converter.convert_to_r_object(vector.values)
    if not vector.attributes:
        return bare
    info = replace(bare.info, attributes=True, object="class" in vector.attributes)
    return replace(bare, info=info, attributes=converter.convert_to_r_attributes(vector.attributes))


def _vector(series: pd.Series) -> _Vector:
    gaps, kind = series.isna().to_numpy(), series.dtype.kind
    if isinstance(series.dtype, pd.CategoricalDtype):
        classes = ["ordered", "factor"] if series.cat.ordered else ["factor"]
        return _Vector(
            np.ma.array(series.cat.codes.to_numpy(np.int32) + 1, mask=gaps),
            {"levels": _words(series.cat.categories), "class": _words(classes)},
        )
    largest = series.dropna().astype(float).abs().to_numpy().max(initial=0) if kind in "iu" else 0
    if kind in "biu" and largest <= _LARGEST_INTEGER:
        dtype = np.bool_ if kind == "b" else np.int32
        return _Vector(np.ma.array(series.to_numpy(dtype, na_value=dtype(0)), mask=gaps))
    if kind in "fiu" and largest < _LARGEST_EXACT:
        return _Vector(_doubles(series))
    if kind == "M" or pd.api.types.infer_dtype(series) == "date":
        seconds = to_seconds(series)
        if kind != "M":
            return _Vector(_doubles(seconds / DAY), {"class": "Date"})
        return _Vector(_doubles(seconds), {"class": _words(["POSIXct", "POSIXt"]), "tzone": "UTC"})
    return _Vector(np.where(gaps, None, _words(series.astype(object))))  # type: ignore[call-overload]


def _doubles(series: pd.Series) -> np.ndarray:
    """R's NA is one particular NaN."""
    values = series.to_numpy(float, na_value=np.nan, copy=True)
    values.view(np.uint64)[np.isnan(values)] = 0x7FF00000000007A2
    return values


def _words(values: Any) -> np.ndarray:
    return np.array(list(map(str, values)), dtype=object)
