"""Stata files, through pyreadstat."""

import re
from pathlib import Path

import pandas as pd

from pyimpute.errors import import_extra
from pyimpute.files.formats import readable_as
from pyimpute.files.labels import labelled_source
from pyimpute.files.output import Output
from pyimpute.files.readstat import ENCODING_REMEDY, require_names, write_labelled
from pyimpute.files.source import ReadOptions, Source

OPTIONS = ("encoding",)
KEYS = ("Imputation_", "Row_")

_NAME = re.compile(r"(?!(byte|double|float|if|in|int|long|str(L|\d+)|using|with)$)[^\W\d_]\w{0,31}")


def read(path: Path, options: ReadOptions) -> Source:
    readstat = import_extra("pyreadstat", "files")
    with readable_as(path, "a Stata file", ENCODING_REMEDY):
        frame, meta = readstat.read_dta(path, encoding=options.encoding)
    return labelled_source(
        path, frame, options.na, meta.variable_value_labels, meta.column_names_to_labels
    )


def check(frame: pd.DataFrame, rows: int) -> None:
    require_names(
        frame,
        "Stata",
        _NAME.fullmatch,
        "start with a letter, be up to 32 letters, digits and underscores, and not be a keyword",
    )


def write(path: Path, output: Output) -> None:
    write_labelled(path, output, "dta")
