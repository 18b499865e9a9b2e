"""How to read a file, and what reading it gives."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypedDict, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyimpute._support.errors import InputError, option, require_choice, require_count
from pyimpute._support.messages import Noted, Worded
from pyimpute.data.unasked import Coded

# The name given to a first column that has none, as R and pandas write their row names.
ROW_NAMES = "row"

Reader = TypeVar("Reader", bound=Callable)


class FileWarning(Worded, UserWarning):
    """Something in a file was read in one way and could have been meant in another."""


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read`, `load` and `read_imputations`.

    Attributes:
        na: Codes or labels that mean no answer: one, a list, a mapping from a column to its own,
            or a list that holds such mappings too, as in `[-99, {"Q1": [8, 9]}]`.
        not_applicable: Codes or labels that mean not asked, given as `na` is. They are gaps that
            `impute` leaves blank, as are missing codes whose labels say so, unless `na` has them.
        keep_na: Read `NA` in a text column as an answer, such as North America.
        sep: The delimiter; by default the one that `csv.Sniffer` finds.
        decimal: The decimal mark; by default a point, or a comma in a file with semicolons
            unless it plainly has points.
        thousands: The mark between groups of three digits.
        skip_rows: How many rows stand above the header.
        drop_rows: Rows below the header that are not data, numbered as the file numbers them.
        empty_rows: Whether rows with every cell empty are kept as respondents, or dropped.
        encoding: The text's encoding; by default UTF-8, or what the file declares.
        sheet: The workbook's sheet, or the object in an .rda file.
        catalog: The .sas7bcat file that holds a SAS file's value labels.
        ignore_description: Read a saved result without the description that was saved with it.
    """

    na: Any = None
    not_applicable: Any = None
    keep_na: bool = False
    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    skip_rows: int = 0
    drop_rows: Sequence[int] = ()
    empty_rows: Literal["keep", "drop"] | None = None
    encoding: str | None = None
    sheet: str | None = None
    catalog: str | Path | None = None
    ignore_description: bool = False

    def __post_init__(self) -> None:
        require_count("skip_rows", self.skip_rows, least=0)
        rows = () if self.drop_rows is None else self.drop_rows
        vars(self)["drop_rows"] = tuple(np.ravel(rows).tolist())
        for row in self.drop_rows:
            require_count("drop_rows", row)
        if self.empty_rows is not None:
            require_choice(f"value of {option('empty_rows')}:", self.empty_rows, ("keep", "drop"))
        if not isinstance(self.encoding, str | None):
            raise InputError(f"{option('encoding')} takes a name, such as 'cp1252' or 'utf-8'.")
        if self.decimal is not None:
            require_choice(f"mark in {option('decimal')}:", self.decimal, ".,")
        for keyword, mark in (("sep", self.sep), ("thousands", self.thousands)):
            single = isinstance(mark, str) and len(mark) == 1
            if mark is not None and (not single or mark.isalnum() or mark in '"\r\n'):
                raise InputError(
                    f"{option(keyword)} takes one punctuation mark or space, not {mark!r}."
                )


class ReadKeywords(TypedDict, total=False):
    """`ReadOptions`, as editors and type checkers see them in a reader's signature."""

    na: Any
    not_applicable: Any
    keep_na: bool
    sep: str | None
    decimal: str | None
    thousands: str | None
    skip_rows: int
    drop_rows: Sequence[int]
    empty_rows: Literal["keep", "drop"] | None
    encoding: str | None
    sheet: str | None
    catalog: str | Path | None
    ignore_description: bool


def showing_read_options(reader: Reader) -> Reader:
    """Let `help` show each of `ReadOptions`, with its default, in place of `**options`."""
    signature, options = inspect.signature(reader), inspect.signature(ReadOptions).parameters
    *own, _ = signature.parameters.values()
    own += [each.replace(kind=each.KEYWORD_ONLY) for each in options.values()]
    vars(reader)["__signature__"] = signature.replace(parameters=own)
    return reader


@dataclass(frozen=True, eq=False)
class Source(Noted):
    """A file's data, and what `write` needs to give its cells back as they were.

    Attributes:
        notes: What was decided on the way, and what deserves a second look.
        spelling: For delimited text, a function for each column that gives its cells as written.
        sep, decimal, gap: For delimited text, its delimiter, decimal mark and mark for a gap.
        value_labels: For labelled files, each column's labels by code.
        column_labels: For labelled files, each column's description.
        codes: For labelled columns in which two codes were read as one level, each row's code.
        missing: For each column, the codes that were read as gaps, and the cells that held them.
        description: That of a saved result, where it is found only by reading the data.
    """

    path: Path
    data: pd.DataFrame
    notes: Sequence[str] = ()
    spelling: Mapping[Hashable, Callable[[], NDArray]] = field(default_factory=dict, repr=False)
    sep: str | None = None
    decimal: str = "."
    gap: str = ""
    value_labels: Mapping[Hashable, Mapping[Any, str]] = field(default_factory=dict)
    column_labels: Mapping[Hashable, str] = field(default_factory=dict)
    codes: Mapping[Hashable, pd.Series] = field(default_factory=dict, repr=False)
    missing: Mapping[Hashable, Coded] = field(default_factory=dict, repr=False)
    description: str | None = field(default=None, repr=False)
