"""SPSS files, through pyreadstat."""

import math
import re
from collections import Counter
from functools import partial
from pathlib import Path

import pandas as pd

from pyimpute._support.errors import import_extra
from pyimpute.files.dates import SECONDS_FROM_1582
from pyimpute.files.declared_codes import for_spss
from pyimpute.files.embedding import SPSS_LINE, as_lines, from_notes
from pyimpute.files.formats import readable_as
from pyimpute.files.gap_reasons import coded_gaps
from pyimpute.files.labels import labelled_source
from pyimpute.files.output import Output
from pyimpute.files.readstat import ENCODING_REMEDY, Program, read_table, write_labelled
from pyimpute.files.source import ReadOptions, Source

OPTIONS = ("encoding",)
# SPSS pools over a file that is split by `Imputation_`.
KEYS = ("Imputation_", "Row_")

_SPSS = Program(
    "SPSS", "sav", 120, "missing_ranges", for_spss, lambda x: x + SECONDS_FROM_1582, "DATETIME20"
)
_NAME = re.compile(r"(?!(?i:all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with)$)[^\W\d_][\w.@#$]*")
_MEASURES = {"continuous": "scale", "ordinal": "ordinal", "nominal": "nominal"}


def read(path: Path, options: ReadOptions) -> Source:
    readstat = import_extra("pyreadstat", "files")
    with readable_as(path, "an SPSS file", ENCODING_REMEDY):
        reader = partial(readstat.read_sav, path, user_missing=True, encoding=options.encoding)
        frame, meta, notes = read_table(reader, lambda stored, _: stored - SECONDS_FROM_1582)
    labels = dict(meta.variable_value_labels)
    missing = {}
    for name in meta.missing_ranges:
        stored, ranges = frame[name], meta.missing_ranges[name]
        if stored.dtype.kind != "f" and meta.readstat_variable_types[name] != "string":
            # A date's missing values are declared as the numbers that store it.
            numbers, declared = reader(usecols=[name], disable_datetime_conversion=True)
            stored, ranges = numbers[name], declared.missing_ranges[name]
        gaps = pd.Series(False, frame.index)
        lost: dict[float | str, str] = {}
        for span in ranges:
            # pyreadstat gives NaN for LO and HI where they are the most extreme doubles.
            low = -math.inf if pd.isna(span["lo"]) else span["lo"]
            high = math.inf if pd.isna(span["hi"]) else span["hi"]
            gaps |= stored.between(low, high)
            own = labels.get(name, {}).items()
            lost |= {code: label for code, label in own if low <= code <= high}
            labels[name] = {code: label for code, label in own if code not in lost}
        missing[name] = coded_gaps(stored.where(gaps), lost)
        frame[name] = frame[name].mask(gaps)
    nominal = [name for name, measure in meta.variable_measure.items() if measure == "nominal"]
    titles = meta.column_names_to_labels
    return labelled_source(path, frame, options, labels, titles, nominal, notes, missing)


def description(path: Path, options: ReadOptions) -> str | None:
    with readable_as(path, "an SPSS file", ENCODING_REMEDY):
        return from_notes(path, "sav", options.encoding)


def check(frame: pd.DataFrame, rows: int) -> None:
    uses = Counter(str(name).lower() for name in frame)
    _SPSS.check(
        frame,
        lambda name: uses[name.lower()] == 1 and len(name.encode()) <= 64 and _NAME.fullmatch(name),
        "start with a letter, have no spaces, fit in 64 bytes, not be a keyword, and differ from "
        "the others by more than case",
    )


def write(path: Path, output: Output) -> None:
    measures = {str(c.name): _MEASURES[c.kind] for c in output.imps.columns if c.kind != "ignored"}
    lines = as_lines(output.description(), SPSS_LINE)
    write_labelled(path, output, _SPSS, variable_measure=measures, note=lines, row_compress=True)
