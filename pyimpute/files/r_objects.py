"""R's .rds and .rda files, through rdata."""

import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.errors import InputError, import_extra, listed, option, require_choice
from pyimpute.data.stacks import MARK
from pyimpute.data.unasked import Coded
from pyimpute.files import r_mids
from pyimpute.files.formats import readable_as
from pyimpute.files.gap_reasons import without_codes
from pyimpute.files.labels import as_text, labelled_source
from pyimpute.files.r_columns import constructors, floats
from pyimpute.files.source import ROW_NAMES, ReadOptions, Source

# Nothing says whether a labelled column's codes are in any order.
ORDER_UNSTATED = True
OPTIONS = ("encoding", "sheet")

_REMEDY = "Save a data frame or a mids object with saveRDS."


def read(path: Path, options: ReadOptions) -> Source:
    """A data frame or matrix; or in long format, mice's or Amelia's output or a list of frames."""
    found = _parse(path, options.encoding)
    if path.suffix.lower() != ".rds":
        if options.sheet is None and len(found) != 1:
            raise InputError(
                f"The file holds {listed(map(str, found))}. Choose one with {option('sheet')}."
            )
        name = options.sheet or next(iter(found))
        require_choice(f"object in {option('sheet')}:", name, map(str, found))
        found = found[name]
    if r_mids.is_mids(found):
        frames = r_mids.frames_of(found, _frame)
        found = _stack(frames, first=0)
        found.insert(1, ".id", np.tile(np.arange(len(frames[0])) + 1, len(frames)))
        data, found.attrs = found, frames[0].attrs
    elif isinstance(found, Mapping) and "missMatrix" in found:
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
    about, data.attrs = data.attrs, {}
    notes = about.get("notes", ())
    single = isinstance(found, pd.DataFrame)
    entries = json.loads(about.get("missing", "{}")) if single else {}
    missing = {name: Coded.from_plain(entry) for name, entry in entries.items()}
    if (labels := about.get("value_labels", {})) or missing:
        titles = about["column_labels"]
        return labelled_source(path, data, options, labels, titles, notes=notes, declared=missing)
    source = Source(path, data, notes, description=about.get(MARK) if single else None)
    return without_codes(source, options)


def _parse(path: Path, encoding: str | None) -> Any:
    rdata = import_extra("rdata", "files")
    known = constructors(rdata.conversion.DEFAULT_CLASS_MAP)
    r_mids.allow_environments(rdata.parser.RObjectType)
    # rdata warns of each class that it leaves as a plain list or vector.
    with readable_as(path, "R data", _REMEDY), warnings.catch_warnings(action="ignore"):
        ending = ".rds" if path.suffix.lower() == ".rds" else ".rda"
        parsed = rdata.parser.parse_file(path, extension=ending)
        r_mids.strip_models(parsed.object)
        return rdata.conversion.convert(parsed, known, default_encoding=encoding or "utf-8")


def _frame(found: Any) -> pd.DataFrame:
    if getattr(found, "ndim", None) != 2:
        raise InputError(f"The file holds no data frame, or not only data frames. {_REMEDY}")
    if not isinstance(found, pd.DataFrame):
        found = found.to_pandas() if hasattr(found, "to_pandas") else pd.DataFrame(found)
    frame = found.rename(columns=str).rename_axis(columns=None)
    if ROW_NAMES not in frame and not frame.index.astype(str).str.fullmatch(r"[\d.]+").all():
        frame.insert(0, ROW_NAMES, frame.index.astype("str"))
    for position, dtype in enumerate(frame.dtypes):
        if dtype == np.float64:
            frame.isetitem(position, floats(frame.iloc[:, position]))
        elif isinstance(dtype, pd.StringDtype):
            frame.isetitem(position, as_text(frame.iloc[:, position]))
    return frame.reset_index(drop=True)


def _stack(frames: list[pd.DataFrame], first: int) -> pd.DataFrame:
    if any(not frame.columns.equals(frames[0].columns) for frame in frames):
        raise InputError(f"The file holds a list of data frames with different columns. {_REMEDY}")
    stacked = pd.concat(frames, keys=range(first, first + len(frames)), names=[".imp", None])
    return stacked.reset_index(".imp").reset_index(drop=True)
