"""Reading CSV and TSV files."""

import csv
import io
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from numpy.typing import NDArray

from pyimpute._support.errors import InputError, option
from pyimpute.files import long_text
from pyimpute.files.cells import EMPTY_ANSWER, type_cells
from pyimpute.files.embedding import beside
from pyimpute.files.grid import GRID_OPTIONS, Grid, Row, arrange
from pyimpute.files.long_text import Wanted
from pyimpute.files.source import ReadOptions, Source

OPTIONS = (*GRID_OPTIONS, "sep", "encoding")
KEYS = (".imp", ".id")
READS_PARTLY = True

_SNIFFED = 100_000
_DELIMITERS = ",;\t|"
# A cell such as 1.5 or 1.2345, where the point cannot be grouping thousands.
_DECIMAL_POINT = re.compile(r'(?m)(^|;)[ "]*-?(0\.\d+|\d+\.(\d\d?|\d{4,}))[ "\r]*(;|$)')
_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"')


def read(path: Path, options: ReadOptions, wanted: Wanted | None = None) -> Source:
    """The columns that are not `wanted` may be left out."""
    if long_text.suits(path, options):
        # Whatever is wrong with the file, reading it row by row will say where.
        with suppress(ValueError, InputError):
            if source := _read_long(path, options, wanted):
                return source
    text = _decode(path, options.encoding or "utf-8")
    sep = options.sep or _sniff(text, options.skip_rows) or usual_sep(path)
    decimal = options.decimal or ("," if sep == ";" and not _DECIMAL_POINT.search(text) else ".")
    # A long file that quotes only where it must, as `write` does, means an answer by "".
    has_empty_answers = text.startswith(KEYS[0] + sep) and f'{sep}""' in text
    if has_empty_answers:
        text = _QUOTED.sub(lambda cell: EMPTY_ANSWER if cell[0] == '""' else cell[0], text)
    grid = arrange(_rows(text, sep), options)
    typed = type_cells(path, grid, options, decimal, quoted=lambda word: f'"{word}"' in text)
    kinds = [dtype.kind for dtype in typed.data.dtypes]
    unsplit = kinds == ["O"] and set(grid.names[0]) & set(_DELIMITERS + " ")
    if unsplit and not options.sep:
        raise InputError(
            f"The header reads as a single column, {grid.names[0][:60]!r}. Set {option('sep')} to "
            "the file's delimiter (to a comma if there really is one column)."
        )
    # Grouped digits beside imputed numbers that have none would only mislead the next reader.
    respelt = options.thousands or has_empty_answers
    return _as_text_file(typed, grid, sep, spelled_as_read=not respelt)


def _as_text_file(typed: Source, grid: Grid, sep: str, *, spelled_as_read: bool) -> Source:
    spelling: dict[Hashable, Callable[[], NDArray]] = {
        name: partial(grid.words.take, codes)
        for name, codes in zip(grid.names, grid.codes.T, strict=True)
    }
    return replace(typed, spelling=spelling if spelled_as_read else {}, sep=sep)


def _read_long(path: Path, options: ReadOptions, wanted: Wanted | None) -> Source | None:
    with path.open(encoding="utf-8-sig", newline="") as file:
        start = file.read(_SNIFFED)
    sep = options.sep or _sniff(start, 0) or usual_sep(path)
    decimal = options.decimal or ("." if sep != ";" or _DECIMAL_POINT.search(start) else None)
    header = list(next(_rows(start, sep))[1])
    if not decimal or not header or not all(header[1:]) or re.search("[\r\n]", "".join(header)):
        return None
    if start.startswith(KEYS[0] + sep) and long_text.holds(path, f'{sep}""'):
        return None
    if (grid := long_text.split(path, sep, header, wanted)) is None:
        return None
    typed = type_cells(
        path, grid, options, decimal, quoted=lambda word: long_text.holds(path, f'"{word}"')
    )
    # What NA means among words can rest on the columns that were left out.
    if typed.notes and wanted:
        return None
    return _as_text_file(typed, grid, sep, spelled_as_read=not (options.thousands or wanted))


def _decode(path: Path, encoding: str) -> str:
    remedy = (
        f"Set {option('encoding')} to the file's own: cp1252 is usual on Western Windows, and "
        "utf-16 for Excel's Unicode text."
    )
    try:
        text = path.read_bytes().decode(encoding).removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f"There is no text encoding {encoding!r}. {remedy}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"Row {line} is not {encoding} text. {remedy}") from error
    if "\0" in text:
        raise InputError(f"The file is not {encoding} text: it holds null characters. {remedy}")
    return text


def usual_sep(path: Path) -> str:
    return "\t" if path.suffix.lower() in (".tsv", ".tab") else ","


def _sniff(text: str, skip_rows: int) -> str | None:
    lines = islice(io.StringIO(text[:_SNIFFED], newline=None), skip_rows, None)
    sample = "".join(islice(filter(str.strip, lines), 10))[:10_000]
    marks = "".join(mark for mark in _DELIMITERS if mark in sample.partition("\n")[0])
    with suppress(csv.Error):
        return csv.Sniffer().sniff(sample, marks).delimiter
    return None


def _rows(text: str, sep: str) -> Iterator[Row]:
    # StringIO would hold four bytes for each character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True)
    start = 1
    try:
        for row in reader:
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Row {start} cannot be split at {sep!r} ({error}). Mend its quotes, or set "
            f"{option('sep')} to the file's delimiter."
        ) from error


def description(path: Path, options: ReadOptions) -> str | None:
    return beside(path).read_text("utf-8-sig", "replace") if beside(path).is_file() else None
