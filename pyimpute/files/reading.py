"""Reading a file of any known kind."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Unpack

import pandas as pd

from pyimpute._support.errors import InputError, cols, listed, option, require_choice, warn
from pyimpute._support.limits import MAX_LEVELS
from pyimpute._support.spelling import lookalikes, one_spelling
from pyimpute.data.code_order import remember_code_order
from pyimpute.data.columns import Names, OrdinalNames, as_frame
from pyimpute.data.stacks import IMPUTATION_KEYS, MARK, read_mark, stacking_key
from pyimpute.data.unasked import remember_codes
from pyimpute.files.capacity import holds_lists
from pyimpute.files.described import conform, narrowed
from pyimpute.files.formats import READABLE, format_of
from pyimpute.files.gap_reasons import settle_reasons
from pyimpute.files.long_text import Wanted, checksum, mentioned
from pyimpute.files.missing_codes import likely_code_notes, many
from pyimpute.files.source import (
    ROW_NAMES,
    FileWarning,
    ReadKeywords,
    ReadOptions,
    Source,
    showing_read_options,
)
from pyimpute.imputation.description import Description, from_text, intact, to_text
from pyimpute.imputation.long_format import MEMBER, from_long
from pyimpute.imputation.result import Imputations

FilePath = str | PathLike[str]

_OF_EACH_COLUMN = (
    *("columns", "sums", "observed_sums", "na", "missing"),
    *("notes", "settings", "options", "modelled"),
)


@showing_read_options
def read(path: FilePath, **options: Unpack[ReadKeywords]) -> pd.DataFrame:
    """A file's table, with a `FileWarning` for anything that deserves a second look.

    The name's ending gives the format. `ReadOptions` describes the options.

    Returns:
        The frame, with gaps as missing values.

    >>> pd.DataFrame({"age": [34, -99, 51]}).to_csv("ages.csv", index=False)
    >>> pi.files.read("ages.csv", na=-99)["age"].isna().tolist()
    [False, True, False]
    """
    source = load(path, **options)
    for note in source.notes:
        warn(note, FileWarning)
    return source.data


@showing_read_options
def load(path: FilePath, **options: Unpack[ReadKeywords]) -> Source:
    """As `read`, but the table comes with its notes, and with the spelling and labels of the file.

    Give the result to `write`, and observed cells go back out as they came in.

    Returns:
        A `Source`, with the frame as `data` and what deserves a second look as `notes`.

    >>> pd.DataFrame({"age": [34, -99, 51]}).to_csv("ages.csv", index=False)
    >>> pi.files.load("ages.csv", na=-99).data.shape
    (3, 1)
    """
    return load_columns(path, options, None)


def load_columns(path: FilePath, options: Mapping[str, Any], wanted: Wanted | None) -> Source:
    """As `load`, but a large text file may come without the columns that are not `wanted`."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{str(path)!r} is a folder. Name a file in it.")
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    kind = format_of(path, READABLE)
    defaults = {field.name: field.default for field in fields(ReadOptions)}
    usable = ("na", "not_applicable", "ignore_description", *kind.OPTIONS)
    for keyword, value in options.items():
        require_choice("option for reading:", keyword, defaults)
        if keyword not in usable and value != defaults[keyword]:
            raise InputError(
                f"{option(keyword)} does not apply to {path.suffix} files. Leave it out."
            )
    asked = ReadOptions(**options)
    by_column = any(isinstance(x, Mapping) for x in many(asked.na) + many(asked.not_applicable))
    partly = wanted if hasattr(kind, "READS_PARTLY") and not by_column else None
    sought = hasattr(kind, "description") and not asked.ignore_description
    if text := kind.description(path, asked) if sought else None:
        description = from_text(text, repr(path.name))
        with intact(repr(path.name)):
            layout = {o: mark for o, mark in description["layout"].items() if not options.get(o)}
            # In a long file every case has its numbers, so an empty row is only spacing.
            empty: Literal["keep", "drop"] = "drop" if description["keys"] else "keep"
            asked = replace(asked, keep_na=True, empty_rows=empty, **layout)
            # Only a file that is byte for byte as written can go without each column's check.
            if partly and description.get("crc32") == checksum(path):
                source = kind.read(path, asked, partial(_with_described, partly, description))
                return _marked(conform(source, narrowed(description, source.data), unchanged=True))
            return _marked(conform(kind.read(path, asked), description))
    source = kind.read(path, asked, partly) if partly else kind.read(path, asked)
    if source.description and not asked.ignore_description:
        with intact(repr(path.name)):
            return _marked(conform(source, from_text(source.description, repr(path.name))))
    source = settle_reasons(_merge_accents(source), asked)
    data = as_frame(source.data, stacked=True)
    source.data.attrs = _stack_mark(data)
    if hasattr(kind, "ORDER_UNSTATED"):
        remember_code_order(source.data, source.value_labels)
    notes = [*source.notes, *likely_code_notes(data), *_alike_notes(data)]
    return _marked(replace(source, notes=notes))


def _with_described(wanted: Wanted, description: Description, names: Sequence[str]) -> list[str]:
    """With the columns that the design, the rules or a subpopulation rest on."""
    about = {key: value for key, value in description.items() if key not in _OF_EACH_COLUMN}
    return [*wanted(names), *mentioned(names, str(about)), MEMBER]


def _marked(source: Source) -> Source:
    """Missing codes go with the frame, if its rows are cases."""
    if not read_mark(source.data).get("stacked"):
        remember_codes(source.data, source.missing)
    # pandas 2.2 keeps each column that was taken, with the `attrs` of that moment.
    return replace(source, data=source.data.copy(deep=False))


def _merge_accents(source: Source) -> Source:
    """`é` is one character or two, which look the same. Where a column has both, keep the one."""
    data, spelling, codes = source.data.copy(deep=False), dict(source.spelling), {}
    for name, series in source.data.items():
        if (spelt := one_spelling(series)) is series:
            continue
        data[name] = spelt
        spelling.pop(name, None)
        if hasattr(series, "cat") and (labels := source.value_labels.get(name)):
            codes[name] = series.astype(object).map({label: code for code, label in labels.items()})
    return replace(source, data=data, spelling=spelling, codes=codes)


def _alike_notes(data: pd.DataFrame) -> Iterator[str]:
    """`yes`, `Yes` and `yes.` would be modelled as three levels."""
    for name, series in data.items():
        if series.dtype.kind != "O" or holds_lists(series):
            continue
        words = series.dropna().unique()
        if len(words) <= MAX_LEVELS and (alike := lookalikes(words)):
            yield (
                f"Column {name!r} has answers that differ only in case, width, spacing or a final "
                f"full stop: {listed(alike, 6)}. Each is a level of its own until you merge them."
            )


def _stack_mark(data: pd.DataFrame) -> dict[str, str]:
    """So that a column taken from a stack is known for one."""
    if (key := stacking_key(data)) is None:
        return {}
    return {MARK: to_text({"rows": int(data[key].value_counts().max()), "stacked": True})}


@showing_read_options
def read_imputations(
    paths: FilePath | Iterable[FilePath],
    *,
    imp: Hashable | None = None,
    ordinal: OrdinalNames = None,
    nominal: Names = None,
    continuous: Names = None,
    ignore: Names = None,
    **options: Unpack[ReadKeywords],
) -> Imputations:
    """Imputations from one file in long format, or from one file each.

    They may come from `write`, mice, Amelia, SPSS, Stata or SAS. `imp` and the column types are
    those of `from_long`; the other options are those of `read`.

    Returns:
        The `Imputations`, with the design and types if they were saved.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> pi.files.read_imputations(pi.files.write(imps, "long.csv")).m
    5
    """
    several = [paths] if isinstance(paths, str | PathLike) else list(paths)
    sources = [load(path, **options) for path in several]
    long = stack(sources, imp)
    imps = from_long(
        long, imp=imp, ordinal=ordinal, nominal=nominal, continuous=continuous, ignore=ignore
    )
    if read_mark(sources[0].data).get("verified"):
        remember_codes(imps.data, sources[0].missing)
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
                f"Only one of {first.path.name!r} and {source.path.name!r} has column {cols(odd)}. "
                "Give only files that are imputations of the same data."
            )
    marks = [read_mark(source.data) for source in sources]
    if any(mark.get("design") != marks[0].get("design") for mark in marks):
        raise InputError(
            "The files were saved with different designs, or some have lost their description. "
            f"Give the files of one run; or set {option('ignore_description')}, and give the "
            "design again."
        )
    long = first.data
    if len(sources) > 1 or marks[0].get("numbers"):
        numbers = [mark.get("numbers", [0])[0] for mark in marks]
        if 0 in numbers or len(set(numbers)) < len(numbers):
            numbers, marks[0]["origins"] = list(range(1, len(sources) + 1)), []
        frames = [source.data for source in sources]
        if imp is None and not any(set(IMPUTATION_KEYS) & set(each.columns) for each in frames):
            long = pd.concat(frames, keys=numbers).rename_axis([".imp", None]).reset_index(".imp")
        elif len(frames) > 1:
            long = pd.concat(frames)
    long = long.reset_index(drop=True)
    # R numbers the rows of a stacked file straight through, which says nothing about a case.
    if long.columns[0] == ROW_NAMES and long[ROW_NAMES].is_unique:
        long = long.drop(columns=ROW_NAMES)
    long.attrs = {MARK: to_text(marks[0] | {"stacked": True})} if "rows" in marks[0] else {}
    return long
