"""Reading columns of text as numbers, where every cell is one and nothing would be lost."""

import re
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyimpute._support.errors import InputError, col, listed, option
from pyimpute.data.unasked import Coded
from pyimpute.files.gap_reasons import coded_gaps
from pyimpute.files.grid import Grid
from pyimpute.files.missing_codes import codes_by_column, mask_codes
from pyimpute.files.source import ReadOptions, Source

# Stands for a cell whose answer is empty text. No text file that is read holds it.
EMPTY_ANSWER = "\0"

_GAPS_AMONG_NUMBERS = {"NA", "NaN", "nan"}
_SPACES = " \u00a0\u202f"
_LARGEST_EXACT = 2**53
_ROWS_SEEN = 200
# Tells whether the file puts a word in quotes.
Quoted = Callable[[str], bool]


def type_cells(
    path: Path, grid: Grid, options: ReadOptions, decimal: str, quoted: Quoted | None = None
) -> Source:
    """The source's `gap` is the mark that the file uses for a gap among numbers."""
    if decimal == options.thousands:
        raise InputError(
            f"{option('decimal')} and {option('thousands')} are both {decimal!r}. Set each to its "
            "own mark."
        )
    codes = codes_by_column(options, grid.names)
    columns, gap = {}, ""
    missing: dict[Hashable, Coded] = {}
    for name, cells in zip(grid.names, grid.codes.T, strict=True):
        positions, distinct = _renumbered(cells)
        words = grid.words[distinct]
        gaps = {"", *codes[name]}
        values = _numbers(words, gaps | _GAPS_AMONG_NUMBERS, decimal, options.thousands)
        if values is None:
            texts = [None if word in gaps else word.strip(EMPTY_ANSWER) for word in words]
            columns[name] = pd.Series(pd.Series(texts).array.take(positions), name=name, copy=False)
        else:
            if values.dtype.kind == "f" and (words == "NA").any():
                gap = "NA"
            # Codes that are numbers match by value, and spare an identifier.
            series = pd.Series(values[positions], name=name, copy=False)
            columns[name] = mask_codes(series, codes[name])
        if codes[name]:
            plain = pd.Index(words).isin({"", *_GAPS_AMONG_NUMBERS} - codes[name])
            held = columns[name].isna().to_numpy() & ~plain[positions]
            missing[name] = coded_gaps(pd.Series(words[positions], dtype=object).where(held), {})
    data = pd.DataFrame(columns, copy=False)
    answers = [] if options.keep_na else _settle_na(data, grid, gap, quoted)
    notes = [*grid.notes, *answers, *_text_notes(data, grid)]
    return Source(path, data, notes, decimal=decimal, gap=gap, missing=missing)


def _renumbered(cells: NDArray) -> tuple[NDArray, NDArray]:
    """As `factorize`. Where a column has a run of the words to itself, no hashing is needed."""
    if len(cells) and (count := cells.max() - (first := cells.min()) + 1) < len(cells):
        held = np.zeros(count, dtype=bool)
        held[positions := cells - first] = True
        if held.all():
            return positions, np.arange(count) + first
    return pd.factorize(cells)


def _text_notes(data: pd.DataFrame, grid: Grid) -> Iterator[str]:
    """Why columns that look like numbers are text."""
    first, padded = [], []
    for name, series in data.head(_ROWS_SEEN).select_dtypes(exclude="number").items():
        numeric = series.dropna().str.fullmatch(r"[-+]?[.,]?\d+([.,]\d*)?")
        # Survey platforms put up to two rows of wording under the header.
        if not numeric.get(0, True) and len(rest := numeric.loc[2:]) and rest.all():
            first.append(series[0])
        elif numeric.all() and series.str.match(r"0\d").any() and series.duplicated().any():
            padded.append(name)
    if len(set(first)) > 1:
        yield (
            f"Row {grid.rows[0]} holds words above columns of numbers ({listed(first, 3)}). If it "
            f"is not a case, list it in {option('drop_rows')}."
        )
    if padded and ".imp" not in data:
        yield (
            f"Column {listed(padded)} is read as text, to keep its leading zeros. If it is a "
            f"measurement or a scale, list it in {option('continuous')}, or its levels in "
            f"{option('ordinal')}."
        )


def _numbers(words: NDArray, gaps: set[str], decimal: str, thousands: str | None) -> NDArray | None:
    """None for text, which includes `007` and whole numbers too long to hold exactly."""
    spacers = _SPACES if thousands and thousands.isspace() else thousands or ""
    grouped = rf"[1-9]\d{{0,2}}([{re.escape(spacers)}]\d{{3}})+|" if spacers else ""
    digits = rf"({grouped}[1-9]\d*|0)([{decimal}]\d*)?|[{decimal}]\d+"
    number = rf"[-+−]?(({digits})([eE][-+]?\d+)?|[Ii]nf)".replace("(", "(?:")
    # One search of the words as lines is far quicker than a match for each.
    lines = "\n".join(["", *words, ""])
    if lines.count("\n") > len(words) + 1:
        return None
    pieces, end = [], 0
    for other in re.finditer(rf"\n(?!{number}\n)([^\n]*)(?=\n)", lines, re.ASCII):
        if other[1] not in gaps:
            return None
        pieces += [lines[end : other.start(1)], "nan"]
        end = other.end()
    respelt = str.maketrans(f"{decimal}−", ".-", spacers)
    text = "".join([*pieces, lines[end:]]).translate(respelt)
    plain = text.split("\n")[1:-1]
    values = np.fromiter(map(float, plain), float, len(plain))
    whole, large = not re.search("[.eEf]", text), np.abs(values) >= _LARGEST_EXACT
    if whole and not pieces and np.abs(values).max() < 2**63:
        return np.array(list(map(int, plain)), np.int64) if large.any() else values.astype(np.int64)
    return None if whole and large.any() else values


def _settle_na(data: pd.DataFrame, grid: Grid, gap: str, quoted: Quoted | None) -> list[str]:
    """In a text column `NA` is R's gap or an answer. Only the file's own habits may decide.

    Gaps are made in `data` itself, and the notes are returned.
    """
    answers = []
    for name in data.select_dtypes(exclude="number"):
        found = (data[name] == "NA").to_numpy()
        if not found.any():
            continue
        others = data[name].take(np.flatnonzero(~found & data[name].notna().to_numpy())[:100])
        only_before_imputing = ".imp" in data and not data[".imp"][found].any()
        wordless = others.str.fullmatch(r"[-+\d.,: ]+|TRUE|FALSE").all()
        # R quotes every name and word, and leaves a gap bare.
        if (
            only_before_imputing
            or wordless
            or (quoted and all(map(quoted, [name, *others[:1]])) and not quoted("NA"))
        ):
            data[name] = data[name].mask(found)
        elif not gap and (".imp" in data or not grid.words.astype(bool)[grid.codes].all()):
            answers.append(name)
        else:
            raise InputError(
                f"Column {col(name)} holds 'NA' (first in row {grid.rows[found.argmax()]}), which "
                "may be a gap or an answer, such as North America. If it is a gap, list NA in "
                f"{option('na')}; if it is an answer, set {option('keep_na')}."
            )
    notes = [
        f"'NA' is read as an answer in column {listed(answers)}, since the file marks its gaps in "
        f"another way. If it is a gap, list NA in {option('na')}."
    ]
    return notes if answers else []
