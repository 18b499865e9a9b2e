"""What the formats that pyreadstat handles have in common."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import InputError, import_extra, listed, option
from pyimpute.data.table import as_categorical
from pyimpute.data.unasked import Coded
from pyimpute.files import declared_codes
from pyimpute.files.capacity import refuse_lists, refuse_long_labels, refuse_lost_levels
from pyimpute.files.dates import from_seconds, kept_as_text, to_seconds
from pyimpute.files.gap_reasons import coded_gaps
from pyimpute.files.labels import ValueLabels, as_codes
from pyimpute.files.output import Output

ENCODING_REMEDY = f"Save it again, or set {option('encoding')} if its text is the cause."


@dataclass(frozen=True)
class Program:
    """SPSS or Stata, with the bytes that it keeps of a value label.

    `declare` gives a column's missing codes, as pyreadstat takes them under `codes_keyword`.
    `clock` turns seconds from 1970 into the numbers that `clock_format` shows as moments.
    """

    name: str
    ending: Literal["sav", "dta"]
    label_bytes: int
    codes_keyword: str
    declare: Callable[..., declared_codes.Declared]
    clock: Callable[[pd.Series], pd.Series]
    clock_format: str

    def require_cells(self, held: pd.DataFrame) -> None:
        refuse_lists(held, self.name)
        refuse_long_labels(held, self.name, self.label_bytes)
        refuse_lost_levels(held, self.name, lambda label: label.rstrip(" "))

    def check(self, frame: pd.DataFrame, legal: Callable[[str], object], rule: str) -> None:
        """Refuse names that are not `legal`, as the `rule` explains, and cells it would lose."""
        import_extra("pyreadstat", "files")
        if refused := [name for name in map(str, frame.columns) if not legal(name)]:
            raise InputError(
                f"{self.name} cannot have a column named {listed(refused)}: a name must {rule}. "
                "Rename that, or write CSV or Parquet."
            )
        self.require_cells(frame)


@dataclass
class Untagging:
    """A reader of Stata or SAS files that sets aside `.a` to `.z`, which come as bare letters."""

    reader: Callable[..., Any]
    tagged: bool = True
    tags: dict[str, pd.Series] = field(default_factory=dict)

    def __call__(self, **options: Any) -> tuple[pd.DataFrame, Any]:
        frame, meta = self.reader(**options, **({"user_missing": True} if self.tagged else {}))
        for name, letters in meta.missing_user_values.items():
            found = frame[name].isin(letters)
            self.tags[name] = frame[name].where(found).map(_tag, na_action="ignore")
            numbers = frame[name].astype(object).mask(found).infer_objects()
            frame[name] = numbers.astype(float) if numbers.isna().all() else numbers
        return frame, meta

    def missing(self, labels: ValueLabels) -> dict[Hashable, Coded]:
        found: dict[Hashable, Coded] = {}
        for name, held in self.tags.items():
            own = labels.get(name, {}).items()
            found[name] = coded_gaps(held, {_tag(c): text for c, text in own if isinstance(c, str)})
        return found


def _tag(letter: str) -> str:
    return f".{letter.lower()}"


def read_table(
    reader: Callable[..., Any], seconds: Callable[[Floats, str], Floats]
) -> tuple[pd.DataFrame, Any, list[str]]:
    """The table, pyreadstat's description of it, and notes.

    `seconds` counts from 1970 the dates that are stored under a given display format.
    """
    notes = []
    try:
        frame, meta = reader()
    except OverflowError:
        frame, meta = reader(disable_datetime_conversion=True)
        far = _overflowing(reader, list(frame))
        if rest := [name for name in frame if name not in far]:
            frame[rest] = reader(usecols=rest)[0]
        for name in far:
            stored = frame[name].to_numpy(dtype=float)
            frame[name] = from_seconds(seconds(stored, meta.original_variable_types[name]))
            notes.append(kept_as_text(name))
    if moments := [name for name, dtype in frame.dtypes.items() if dtype.kind == "M"]:
        # pyreadstat may drop fractions of a second. A stored number holds five digits of them.
        numbers = reader(usecols=moments, disable_datetime_conversion=True)[0]
        for name in moments:
            exact = seconds(numbers[name].to_numpy(dtype=float), meta.original_variable_types[name])
            frame[name] = from_seconds(exact.round(5))
    for name in frame.columns[frame.dtypes == "object"]:
        # Stata's whole numbers come as objects if they have a gap.
        if pd.api.types.infer_dtype(frame[name]) in ("integer", "integer-na", "empty"):
            frame[name] = frame[name].astype(float)
    return frame, meta, notes


def _overflowing(reader: Callable[..., Any], names: list[str]) -> list[str]:
    """pyreadstat does not say which column holds the date that it cannot convert."""
    try:
        reader(usecols=names)
    except OverflowError:
        if not (half := len(names) // 2):
            return names
        return _overflowing(reader, names[:half]) + _overflowing(reader, names[half:])
    return []


def write_labelled(path: Path, output: Output, program: Program, **options: Any) -> None:
    readstat, kind = import_extra("pyreadstat", "files"), program.ending
    frame = output.frame()
    for column in output.imps.columns:
        # Empty text is these programs' gap, but a code may have an empty label.
        if column.kind == "nominal" and column.levels.dtype.kind == "O" and "" in column.levels:
            frame[str(column.name)] = as_categorical(frame[str(column.name)], column)
    program.require_cells(frame)
    known = dict(output.source.value_labels) if output.source else {}
    if kind == "dta":
        # A categorical that loses a label here is coded afresh, as by Stata's `encode`.
        known = {
            name: {int(code): label for code, label in labels.items() if _stata_labels(code)}
            for name, labels in known.items()
        }
    frame, value_labels = as_codes(frame, known)
    if source := output.source:
        for name, codes in source.codes.items():
            own_codes = value_labels.get(name) == source.value_labels[name]
            if own_codes and output.imps.data[name].equals(source.data[name]):
                observed = pd.Series(np.tile(codes, len(output.numbers)))
                frame[name] = frame[name].mask(observed.notna(), observed)
    if kind == "dta":
        value_labels = {n: own for n, own in value_labels.items() if frame[n].dtype == float}
    options[program.codes_keyword] = _put_codes_back(frame, value_labels, output, program)
    # pyreadstat drops fractions of a second, and writes nonsense for pandas' coarsest unit.
    moments = [name for name, dtype in frame.dtypes.items() if dtype.kind == "M"]
    for name in moments:
        frame[name] = program.clock(to_seconds(frame[name]))
    described = output.source.column_labels if output.source else {}
    try:
        getattr(readstat, f"write_{kind}")(
            frame,
            path,
            column_labels=[described.get(name) for name in frame],
            variable_value_labels=value_labels,
            variable_format=dict.fromkeys(moments, program.clock_format),
            **options,
        )
    except Exception as error:  # pyreadstat does not export every error that it raises.
        raise InputError(
            f"{path.name!r} could not be written ({error}). Check the space on the disk, or write "
            "CSV or Parquet."
        ) from error


def _put_codes_back(
    frame: pd.DataFrame, value_labels: dict[Hashable, Any], output: Output, program: Program
) -> dict[str, list[Any]]:
    """Changes the frame and the labels, and returns each column's declaration."""
    declarations = {}
    for name, coded in output.missing.items():
        series, labels = frame[str(name)], value_labels.get(str(name), {})
        if series.dtype != float and pd.api.types.infer_dtype(series) != "string":
            continue
        if program.ending == "dta" and (fill := output.imps.fills.get(name)) is not None:
            # To `mi`, .a to .z are never imputed: it would blank those cells in each imputation.
            drawn = pd.notna(fill.values(slice(None))).reshape(fill.draws.shape).any(axis=0)
            coded = Coded(coded.codes, coded.cells.copy())
            coded.cells[fill.rows[drawn]] = -1
        values, declared = program.declare(series, list(labels), list(coded.codes))
        if declared:
            frame[str(name)] = declared_codes.with_codes(series, coded, values)
            declarations[str(name)] = declared
            if labels := {**labels, **declared_codes.labels_of(list(coded.codes), values)}:
                value_labels[str(name)] = labels
    return declarations


def _stata_labels(code: float | str) -> bool:
    """Stata labels only the whole numbers that fit its `long`."""
    return not isinstance(code, str) and code % 1 == 0 and -2_147_483_647 <= code <= 2_147_483_620
