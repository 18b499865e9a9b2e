"""What the formats that pyreadstat handles have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from pyimpute.errors import InputError, import_extra, listed
from pyimpute.files.labels import as_codes
from pyimpute.files.output import Output

ENCODING_REMEDY = "Save it again, or set encoding= if its text is the cause."


def require_names(
    frame: pd.DataFrame, program: str, legal: Callable[[str], object], rule: str
) -> None:
    import_extra("pyreadstat", "files")
    if refused := [name for name in map(str, frame.columns) if not legal(name)]:
        raise InputError(
            f"{program} cannot have a column named {listed(refused)}: a name must {rule}. "
            "Rename that, or write CSV or Parquet."
        )


def write_labelled(path: Path, output: Output, kind: Literal["sav", "dta"], **options: Any) -> None:
    readstat = import_extra("pyreadstat", "files")
    frame, value_labels = as_codes(output.frame(), output.source)
    if kind == "dta":
        # Stata labels only whole numbers.
        value_labels = {
            name: {int(code): label for code, label in labels.items() if code % 1 == 0}
            for name, labels in value_labels.items()
            if frame[name].dtype.kind == "f"
        }
    described = output.source.column_labels if output.source else {}
    try:
        getattr(readstat, f"write_{kind}")(
            frame,
            path,
            column_labels=[described.get(name) for name in frame],
            variable_value_labels=value_labels,
            **options,
        )
    except Exception as error:  # pyreadstat does not export every error that it raises.
        raise InputError(
            f"{path.name!r} could not be written ({error}). Check the space on the disk, or write "
            "CSV or Parquet."
        ) from error
