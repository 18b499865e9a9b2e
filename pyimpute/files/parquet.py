"""Parquet files, through pyarrow."""

from pathlib import Path

import pandas as pd

from pyimpute._support.errors import InputError, col, import_extra
from pyimpute.data.stacks import MARK
from pyimpute.files.capacity import holds_lists
from pyimpute.files.formats import readable_as
from pyimpute.files.gap_reasons import without_codes
from pyimpute.files.output import Output
from pyimpute.files.source import ReadOptions, Source

OPTIONS = ()
KEYS = (".imp", ".id")


def read(path: Path, options: ReadOptions) -> Source:
    parquet = import_extra("pyarrow.parquet", "files")
    with readable_as(path, "Parquet"):
        table = parquet.read_table(path)
        data = table.to_pandas(integer_object_nulls=True)
    for name in data.columns[data.dtypes == "object"]:
        # Integers with gaps would lose their last digits as floats.
        if pd.api.types.infer_dtype(data[name]) in ("integer", "boolean"):
            data[name] = data[name].convert_dtypes()
        elif name in table.column_names and holds_lists(data[name]):
            data[name] = pd.Series(table[name].to_pylist(), data.index, dtype=object)
    data = data.reset_index(drop=not any(data.index.names))
    return without_codes(Source(path, data), options)


def description(path: Path, options: ReadOptions) -> str | None:
    with readable_as(path, "Parquet"):
        metadata = import_extra("pyarrow.parquet", "files").read_schema(path).metadata or {}
    return metadata.get(MARK.encode(), b"").decode(errors="replace") or None


def write(path: Path, output: Output) -> None:
    arrow, parquet = import_extra("pyarrow", "files"), import_extra("pyarrow.parquet", "files")
    try:
        table = arrow.Table.from_pandas(output.frame(), preserve_index=False)
        metadata = {**table.schema.metadata, MARK: output.description()}
        parquet.write_table(table.replace_schema_metadata(metadata), path)
    except arrow.ArrowException as error:
        raise InputError(f"Parquet cannot hold these data ({error}). Write CSV.") from error


def check(frame: pd.DataFrame, rows: int) -> None:
    arrow = import_extra("pyarrow", "files")
    for name, series in frame.items():
        try:
            if holds_lists(series):
                arrow.array(series, from_pandas=True)
        except (arrow.ArrowException, TypeError) as error:
            raise InputError(
                f"Column {col(name)} holds lists of more than one kind, which Parquet cannot. Drop "
                "the column, or make it text."
            ) from error
