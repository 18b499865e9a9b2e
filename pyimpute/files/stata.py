"""Stata files, through pyreadstat."""

import re
from functools import partial
from pathlib import Path

import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import InputError, col, import_extra
from pyimpute.files.dates import DAY, SECONDS_FROM_1960
from pyimpute.files.declared_codes import for_stata
from pyimpute.files.embedding import LONG_LINE, add_stata_notes, as_lines, from_notes
from pyimpute.files.formats import readable_as
from pyimpute.files.labels import labelled_source
from pyimpute.files.output import Output
from pyimpute.files.readstat import ENCODING_REMEDY, Program, Untagging, read_table, write_labelled
from pyimpute.files.source import ReadOptions, Source

# Nothing says whether a labelled column's codes are in any order.
ORDER_UNSTATED = True
OPTIONS = ("encoding",)
KEYS = ("Imputation_", "Row_")

_NAME = re.compile(r"(?!(byte|double|float|if|in|int|long|str(L|\d+)|using|with)$)[^\W\d_]\w{0,31}")
_LARGEST_NUMBER = 8.988e307
_MOST_COLUMNS_IN_118 = 32_767


def _clock(seconds: pd.Series) -> pd.Series:
    return (seconds + SECONDS_FROM_1960) * 1000


_STATA = Program("Stata", "dta", 32_000, "missing_user_values", for_stata, _clock, "%tc")


def read(path: Path, options: ReadOptions) -> Source:
    readstat = import_extra("pyreadstat", "files")
    with readable_as(path, "a Stata file", ENCODING_REMEDY):
        reader = Untagging(partial(readstat.read_dta, path, encoding=options.encoding))
        frame, meta, notes = read_table(reader, _seconds)
    labels, titles = meta.variable_value_labels, meta.column_names_to_labels
    missing = reader.missing(labels)
    return labelled_source(path, frame, options, labels, titles, notes=notes, declared=missing)


def _seconds(stored: Floats, display: str) -> Floats:
    return (stored / 1000 if "tc" in display.lower() else stored * DAY) - SECONDS_FROM_1960


def description(path: Path, options: ReadOptions) -> str | None:
    with readable_as(path, "a Stata file", ENCODING_REMEDY):
        return from_notes(path, "dta", options.encoding)


def check(frame: pd.DataFrame, rows: int) -> None:
    rule = "start with a letter, be up to 32 letters, digits and underscores, and not be a keyword"
    _STATA.check(frame, _NAME.fullmatch, rule)
    for name, series in frame.items():
        if series.dtype.kind == "f" and (series.astype(float).abs() > _LARGEST_NUMBER).any():
            raise InputError(
                f"Column {col(name)} holds a number that is infinite, or too large for Stata. Make "
                "it a gap, or write CSV or Parquet."
            )


def write(path: Path, output: Output) -> None:
    # Stata 14's format is 118. Stata 15's is 119, which only Stata/MP opens.
    wide = output.imps.data.shape[1] + len(output.keys) > _MOST_COLUMNS_IN_118
    write_labelled(path, output, _STATA, version=15 if wide else 14)
    imputed = " ".join(str(name) for name in output.imps.data if name in output.imps.fills)
    command = f"mi import flong, m({KEYS[0]}) id({KEYS[1]}) imputed({imputed}) clear"
    shown = output.keys and imputed and len(command) < LONG_LINE
    add_stata_notes(path, [*[command] * bool(shown), *as_lines(output.description(), LONG_LINE)])
