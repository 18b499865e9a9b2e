"""Excel workbooks, through openpyxl."""

import datetime
import errno
import io
import math
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.errors import InputError, col, import_extra, listed, option, require_choice
from pyimpute.data.stacks import MARK
from pyimpute.files.capacity import refuse_lists, refuse_lost_levels
from pyimpute.files.cells import type_cells
from pyimpute.files.embedding import LONG_LINE, as_lines, from_lines
from pyimpute.files.formats import readable_as
from pyimpute.files.grid import GRID_OPTIONS, arrange
from pyimpute.files.output import Output
from pyimpute.files.source import ReadOptions, Source

OPTIONS = (*GRID_OPTIONS, "sheet")
KEYS = (".imp", ".id")

_SHEET = "imputations"
_MOST_ROWS = 1_048_575
_MOST_COLUMNS = 16_384 - len(KEYS)
_MOST_CHARACTERS = 32_767
_LARGEST_WHOLE = 10**15
_RESTORED = {"boolean": "boolean", "datetime": "datetime64[us]", "time": object}


def read(path: Path, options: ReadOptions) -> Source:
    decimal = options.decimal or "."
    values = _values(path, options.sheet)
    texts = ([_text(value, decimal) for value in row] for row in values)
    grid = arrange(enumerate(texts, 1), options)
    typed = type_cells(path, grid, options, decimal)
    for name, column in zip(grid.names, grid.columns, strict=True):
        answered = typed.data[name].notna()
        cells = pd.Series(values[grid.rows - 1, column], dtype=object).where(answered)
        if dtype := _RESTORED.get(pd.api.types.infer_dtype(cells)):
            typed.data[name] = cells.astype(dtype)
    return Source(path, typed.data, typed.notes, missing=typed.missing)


def _values(path: Path, name: str | None) -> np.ndarray:
    """The cells as Excel shows them: formulas give their results, merged cells share a value."""
    sheet = _sheet(path, name, results=False)
    formulas = [cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"]
    if formulas:
        results = _sheet(path, name, results=True)
        for cell in formulas:
            result = results[cell.coordinate]
            # One that was never calculated stays as its text, and does not pass for a gap.
            if result.value is not None or result.data_type != "n":
                cell.value = result.value
    values = np.array(list(sheet.values), dtype=object, ndmin=2)
    for merged in sheet.merged_cells.ranges:
        column = values[merged.min_row - 1 : merged.max_row, merged.min_col - 1]
        column[:] = column[0]
    return values


def _sheet(path: Path, name: str | None, *, results: bool) -> Any:
    openpyxl = import_extra("openpyxl", "files")
    with readable_as(path, "an Excel workbook"), warnings.catch_warnings(action="ignore"):
        sheets = openpyxl.load_workbook(path, data_only=results).worksheets
    if name is not None:
        require_choice(f"sheet in {option('sheet')}:", name, [sheet.title for sheet in sheets])
        return next(sheet for sheet in sheets if sheet.title == name)
    used = [sheet for sheet in sheets if sheet.max_row > 1 and sheet.sheet_state == "visible"]
    if len(used) > 1:
        titles = listed(sheet.title for sheet in used)
        raise InputError(
            f"The workbook has the sheets {titles}. Choose one with {option('sheet')}."
        )
    return (used or sheets)[0]


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return "" if value is None else str(value)


def description(path: Path, options: ReadOptions) -> str | None:
    if options.sheet not in (None, _SHEET):
        return None
    openpyxl = import_extra("openpyxl", "files")
    with (
        readable_as(path, "an Excel workbook"),
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(path, read_only=True)) as book,
    ):
        return from_lines(row[0] for row in book[MARK].values if row) if MARK in book else None


def check(frame: pd.DataFrame, rows: int) -> None:
    illegal = import_extra("openpyxl.cell.cell", "files").ILLEGAL_CHARACTERS_RE
    if rows > _MOST_ROWS or frame.shape[1] > _MOST_COLUMNS:
        raise InputError(
            f"An Excel sheet holds {_MOST_ROWS:,} rows by {_MOST_COLUMNS:,} columns of data, not "
            f"{rows:,} by {frame.shape[1]:,}. Set {option('separate')}, or write CSV or Parquet."
        )
    refuse_lists(frame, "Excel")
    refuse_lost_levels(frame, "Excel", _as_read)
    for name, series in frame.items():
        words = series.dropna().unique() if series.dtype.kind == "O" else []
        for word in map(str, [name, *words]):
            if len(word) > _MOST_CHARACTERS or illegal.search(word):
                raise InputError(
                    f"Column {col(name)} holds text that is too long for Excel or has control "
                    f"characters: {word[:40]!r}. Mend it, or write CSV or Parquet."
                )


@contextmanager
def _spooling() -> Iterator[None]:
    """openpyxl writes through lxml if it is there, which has its own error for a full disk."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ != "SerialisationError":
            raise
        raise OSError(
            errno.EIO, f"Writing failed ({error}); check the space on the disk"
        ) from error


def _as_read(label: str) -> str | None:
    return label.strip() or None


def write(path: Path, output: Output) -> None:
    refuse_lost_levels(output, "Excel", _as_read)
    openpyxl = import_extra("openpyxl", "files")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(_SHEET)

    def forced(text: str, data_type: str) -> Any:
        cell = openpyxl.cell.WriteOnlyCell(sheet, text)
        cell.data_type = data_type
        return cell

    def stored(value: Any) -> Any:
        if isinstance(value, float) and math.isfinite(value):
            # Left to itself, openpyxl keeps 16 digits.
            return value if float(f"{value:.16g}") == value else forced(repr(value), "n")
        if value is None or (isinstance(value, int) and abs(value) < _LARGEST_WHOLE):
            return value
        if isinstance(value, datetime.date | datetime.time) and not getattr(value, "tzinfo", None):
            return value
        # openpyxl would store "=1+1" as a formula and "#N/A" as an error.
        text = str(value)
        return forced(text, "s") if text.startswith(("=", "#")) else text

    frame = output.frame()
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    # The sheet spools to disk. Left open after a failure, it or the archive would fail again later.
    with _spooling(), closing(sheet):
        for row in [frame.columns, *rows]:
            sheet.append(list(map(stored, row)))
    with closing(book.create_sheet(MARK)) as hidden:
        hidden.sheet_state = "hidden"
        for line in as_lines(output.description(), LONG_LINE):
            hidden.append([line])
    archive = io.BytesIO()
    book.save(archive)
    path.write_bytes(archive.getbuffer())
