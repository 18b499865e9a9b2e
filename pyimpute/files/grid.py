"""Finding the header and the data among the rows of a text file or a sheet."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from pyimpute._support.arrays import Ints
from pyimpute._support.errors import InputError, listed, option
from pyimpute.files.source import ROW_NAMES, ReadOptions

Row = tuple[int, Sequence[str]]
# The options that say how to arrange a grid and type its cells.
GRID_OPTIONS = ("keep_na", "decimal", "thousands", "skip_rows", "drop_rows", "empty_rows")

_NUMBER = re.compile(r"[-+]?[\d.,]+")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")
_ROWS_SEEN = 200
_ABOVE = f"If the header is further down, set {option('skip_rows')} to the number of rows above it."


@dataclass(frozen=True, eq=False)
class Grid:
    """The cells' stripped text is `words[codes]`, of shape (rows, names).

    `rows` and `columns` place the cells in the file.
    """

    names: list[str]
    words: NDArray
    codes: NDArray
    rows: Ints
    columns: Ints
    notes: list[str]


def arrange(rows: Iterable[Row], options: ReadOptions) -> Grid:
    """Check the layout of rows numbered from 1, and leave out what is blank."""
    dropped = set(options.drop_rows)
    wanted = (row for row in rows if row[0] > options.skip_rows and row[0] not in dropped)
    top, header = next((row for row in wanted if "".join(row[1]).strip()), (0, []))
    width = len(header)
    numbers: list[int] = []
    # Answers repeat, and a long file repeats whole rows, so each distinct word is held once.
    code_of: dict[str, int] = defaultdict(count().__next__)
    cells = array("I")
    for number, row in wanted:
        if len(row) != width:
            # In a file of one column, a blank line is all that a gap can be.
            if not "".join(row).strip() and width > 1:
                continue
            if "".join(row[width:]).strip() or 0 < len(row) < width:
                raise _ragged(top, header, number, row)
            row = row[:width] or [""]
        numbers.append(number)
        cells.extend(map(code_of.__getitem__, row))

    words = np.array(list(map(str.strip, code_of)), dtype=object)
    if not any(words):
        raise InputError("The file has no rows of data. It needs a header, then a row per case.")

    codes = np.frombuffer(cells, np.int32).reshape(-1, width)
    del cells, code_of
    filled = words.astype(bool)[codes]
    titles = np.array([name.strip() for name in header], dtype=object)
    columns = np.flatnonzero(titles.astype(bool) | filled.any(axis=0))
    names = _check_names(titles[columns].tolist(), columns, top)
    kept, notes = _rows_to_keep(words[codes[:, columns[0]]], filled, options)
    if _like_a_case(titles[columns], words[codes[:_ROWS_SEEN, columns]]):
        notes.append(
            f"Row {top} is read as names, though it looks like data. If it is a case, add a header."
        )
    codes = codes.T[columns].compress(kept, axis=1).T
    grid = Grid(names, words, codes, np.array(numbers)[kept], columns, notes)
    _refuse_other_rows(grid, filled[kept])
    return grid


def _like_a_case(titles: NDArray, cells: NDArray) -> bool:
    """Whether the names are all numbers, or half of them are fractions or recur as answers."""
    recurs = (cells == titles).any(axis=0)[titles != ""]
    named = [title for title in titles if title]
    fractions = np.array([bool(re.fullmatch(r"-?\d+[.,]\d+", title)) for title in named])
    return all(map(str.isdecimal, named)) or (recurs | fractions).mean() >= 0.5


def _ragged(top: int, header: Sequence[str], number: int, row: Sequence[str]) -> InputError:
    return InputError(
        f"Row {number} has {len(row)} cells, but the header (row {top}, which begins "
        f"{header[0][:40]!r}) has {len(header)}. {_ABOVE} If the delimiter is wrong, set "
        f"{option('sep')}. Otherwise mend that row, or list it in {option('drop_rows')}."
    )


def _check_names(names: list[str], columns: Ints, top: int) -> list[str]:
    numeric = all(_NUMBER.fullmatch(name) for name in names if name)
    if numeric and not all(name.isdecimal() for name in names if name):
        raise InputError(f"Row {top} holds numbers, not column names. Add a header. {_ABOVE}")
    if not names[0] and len(names) > 1:
        names[0] = ROW_NAMES if ROW_NAMES not in names else f"{ROW_NAMES}_id"
    if "" in names:
        raise InputError(
            f"Column {columns[names.index('')] + 1} has data but no name in row {top}, which "
            f"begins {names[0][:40]!r}. {_ABOVE} Otherwise name the column."
        )
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        remedy = "Add a header if there is none." if numeric else "Rename them."
        raise InputError(
            f"More than one column is named {listed(repeated)} in row {top}. {remedy} {_ABOVE}"
        )
    return names


def _rows_to_keep(
    first_column: NDArray, filled: NDArray, options: ReadOptions
) -> tuple[NDArray, list[str]]:
    """A row of empty cells is a spacer, or someone who answered nothing."""
    answered = filled.any(axis=1)
    everyone = np.ones_like(answered)
    if answered.all() or options.empty_rows:
        return (answered if options.empty_rows == "drop" else everyone), []
    empty = int((~answered).sum())
    first = first_column[answered].tolist()
    numbered = all(first) and len(set(first)) == len(first) and not re.search("[.,]", first[0])
    if numbered or answered[:-empty].all():
        return answered, [
            f"Empty rows left out: {empty:,}. To keep them, set {option('empty_rows')}."
        ]
    return everyone, [
        f"Empty rows kept as cases with no answers: {empty:,}. If they are only spacing, set "
        f"{option('empty_rows')} to 'drop'."
    ]


def _refuse_other_rows(grid: Grid, filled: NDArray) -> None:
    """A repeated header, a row of totals or a footnote would pass for a respondent."""
    remedy = f"If it is not a case, list it in {option('drop_rows')}."
    words, codes = grid.words, grid.codes
    same = np.flatnonzero((words == grid.names[-1])[codes[:, -1]])
    again = [row for row in same if words[codes[row, 1:]].tolist() == grid.names[1:]]
    if again and len(grid.names) > 1 and not _NUMBER.fullmatch(grid.names[-1]):
        raise InputError(f"Row {grid.rows[again[0]]} repeats the header. {remedy}")
    last = words[codes[-1, 0]]
    if _NUMBER.fullmatch(last) or last in words[codes[:-1, 0]]:
        return
    if _TOTAL.fullmatch(last):
        raise InputError(f"Row {grid.rows[-1]} begins {last!r}, like a row of totals. {remedy}")
    if " " in last and filled[-1].sum() == 1 and len(grid.names) > 1:
        grid.notes.append(f"The last row ({grid.rows[-1]}) holds only {last[:40]!r}. {remedy}")
