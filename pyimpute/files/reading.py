"""Reading a file of any known kind."""

import warnings
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from pyimpute.columns import Names, OrdinalNames, as_frame
from pyimpute.errors import InputError, listed, require_choice
from pyimpute.files.formats import READABLE, format_of
from pyimpute.files.long_format import IMPUTATION_KEYS, from_long
from pyimpute.files.missing_codes import likely_code_notes
from pyimpute.files.source import ROW_NAMES, FileWarning, ReadOptions, Source
from pyimpute.imputation.result import Imputations
from pyimpute.limits import MAX_LEVELS

FilePath = str | PathLike[str]


def read(path: FilePath, **options: Any) -> pd.DataFrame:
    """A file's table, with a `FileWarning` for anything that deserves a second look.

    The name's ending gives the format. `ReadOptions` describes the options.
    """
    source = load(path, **options)
    for note in source.notes:
        warnings.warn(note, FileWarning, stacklevel=2)
    return source.data


def load(path: FilePath, **options: Any) -> Source:
    """As `read`, but the table comes with its notes, and with the spelling and labels of the file.

    Give the result to `write`, and observed cells go back out as they came in.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{str(path)!r} is a folder. Name a file in it.")
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    kind = format_of(path, READABLE)
    defaults = {field.name: field.default for field in fields(ReadOptions)}
    for option, value in options.items():
        require_choice("option for reading:", option, defaults)
        if option not in ("na", *kind.OPTIONS) and value != defaults[option]:
            raise InputError(f"{option}= does not apply to {path.suffix} files. Leave it out.")
    source = kind.read(path, ReadOptions(**options))
    data = as_frame(source.data)
    return replace(source, notes=[*source.notes, *likely_code_notes(data), *_case_notes(data)])


def _case_notes(data: pd.DataFrame) -> Iterator[str]:
    """`yes` and `Yes` would be modelled as two levels."""
    for name, series in data.select_dtypes("str").items():
        words = pd.Series(series.dropna().unique())
        alike = words[words.str.lower().duplicated(keep=False)]
        if len(alike) and len(words) <= MAX_LEVELS:
            yield f"Column {name!r} has answers that differ only in case: {listed(alike, 6)}."


def read_imputations(
    paths: FilePath | Iterable[FilePath],
    *,
    imp: Hashable | None = None,
    ordinal: OrdinalNames = None,
    nominal: Names = None,
    continuous: Names = None,
    ignore: Names = None,
    **options: Any,
) -> Imputations:
    """Imputations from one file in long format, or from one file each.

    They may come from `write`, mice, Amelia, SPSS, Stata or SAS. `imp` and the column types are
    those of `from_long`; the other options are those of `read`.
    """
    several = [paths] if isinstance(paths, str | PathLike) else list(paths)
    sources = [load(path, **options) for path in several]
    imps = from_long(
        stack(sources, imp),
        imp=imp,
        ordinal=ordinal,
        nominal=nominal,
        continuous=continuous,
        ignore=ignore,
    )
    return replace(imps, notes=[*sources[0].notes, *imps.notes])


def stack(sources: list[Source], imp: Hashable | None = None) -> pd.DataFrame:
    """One long frame, from a long file or from a file for each imputation."""
    if not sources:
        raise InputError("No file of imputations was given.")
    first = sources[0]
    if len({source.path.resolve() for source in sources}) < len(sources):
        raise InputError("A file is given twice, which would count its imputation twice.")
    for source in sources[1:]:
        if odd := first.data.columns.symmetric_difference(source.data.columns).tolist():
            raise InputError(
                f"Only one of {first.path.name!r} and {source.path.name!r} has column "
                f"{listed(odd)}. Give only files that are imputations of the same data."
            )
    long = pd.concat([source.data for source in sources], keys=range(1, len(sources) + 1))
    if len(sources) > 1 and imp is None and not set(IMPUTATION_KEYS) & set(long.columns):
        long = long.rename_axis([".imp", None]).reset_index(".imp")
    # R numbers the rows of a stacked file straight through, which says nothing about a case.
    if long.columns[0] == ROW_NAMES and long[ROW_NAMES].is_unique:
        long = long.drop(columns=ROW_NAMES)
    return long.reset_index(drop=True)
