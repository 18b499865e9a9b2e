"""Parquet files, through pyarrow."""

from pathlib import Path

import pandas as pd

from pyimpute.errors import InputError, import_extra
from pyimpute.files.formats import readable_as
from pyimpute.files.missing_codes import mask_frame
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
    data = data.reset_index(drop=not any(data.index.names))
    return Source(path, mask_frame(data, options.na))


def write(path: Path, output: Output) -> None:
    arrow = import_extra("pyarrow", "files")
    try:
        output.frame().to_parquet(path, index=False)
    except arrow.ArrowException as error:
        raise InputError(f"Parquet cannot hold these data ({error}). Write CSV.") from error


def check(frame: pd.DataFrame, rows: int) -> None:
    import_extra("pyarrow", "files")
