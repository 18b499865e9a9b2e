"""SPSS files, through pyreadstat."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd

from pyimpute.errors import import_extra
from pyimpute.files.formats import readable_as
from pyimpute.files.labels import labelled_source
from pyimpute.files.output import Output
from pyimpute.files.readstat import ENCODING_REMEDY, require_names, write_labelled
from pyimpute.files.source import ReadOptions, Source

OPTIONS = ("encoding",)
# SPSS pools over a file that is split by `Imputation_`.
KEYS = ("Imputation_", "Row_")

_NAME = re.compile(r"(?!(?i:all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with)$)[^\W\d_][\w.@#$]*")
_MEASURES = {"continuous": "scale", "ordinal": "ordinal", "nominal": "nominal"}


def read(path: Path, options: ReadOptions) -> Source:
    readstat = import_extra("pyreadstat", "files")
    with readable_as(path, "an SPSS file", ENCODING_REMEDY):
        frame, meta = readstat.read_sav(path, user_missing=True, encoding=options.encoding)
    labels = dict(meta.variable_value_labels)
    for name, ranges in meta.missing_ranges.items():
        for span in ranges:
            low, high = span["lo"], span["hi"]
            frame[name] = frame[name].mask(frame[name].between(low, high))
            own = labels.get(name, {}).items()
            labels[name] = {code: label for code, label in own if not low <= code <= high}
    nominal = [name for name, measure in meta.variable_measure.items() if measure == "nominal"]
    return labelled_source(path, frame, options.na, labels, meta.column_names_to_labels, nominal)


def check(frame: pd.DataFrame, rows: int) -> None:
    uses = Counter(str(name).lower() for name in frame)
    require_names(
        frame,
        "SPSS",
        lambda name: uses[name.lower()] == 1 and len(name.encode()) <= 64 and _NAME.fullmatch(name),
        "start with a letter, have no spaces, fit in 64 bytes, not be a keyword, and differ from "
        "the others by more than case",
    )


def write(path: Path, output: Output) -> None:
    measures = {
        str(column.name): _MEASURES[column.kind]
        for column in output.imps.columns
        if column.kind in _MEASURES
    }
    write_labelled(path, output, "sav", variable_measure=measures, row_compress=True)
