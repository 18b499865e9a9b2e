"""Holding a file to its description: giving back its columns' types, and checking its cells."""

import unicodedata
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import InputError, listed, option
from pyimpute.data.columns import Column
from pyimpute.data.stacks import MARK
from pyimpute.data.table import encode_column
from pyimpute.data.unasked import Coded
from pyimpute.files.source import ROW_NAMES, Source
from pyimpute.imputation.description import Description, describe, described_columns, to_text
from pyimpute.imputation.long_format import MEMBER
from pyimpute.imputation.result import Imputations

# Room for a program that saves the file again with 15 digits.
_TOLERANCE = 1e-11


def describe_file(imps: Imputations, numbers: Sequence[int], keys: Sequence[str]) -> Description:
    """The description of a file that holds those imputations, with a sum for each column."""
    by_row = _weights(np.arange(1, len(imps.data) + 1))
    drawn = np.array([number for number in numbers if number])
    sums, observed_sums = {}, {}
    for column in _summed(imps.columns, imps.design.columns, imps.data):
        observed = np.nan_to_num(_scores(imps.data[column.name], column))
        total = observed @ by_row * _weights(drawn).sum()
        if (fill := imps.fills.get(column.name)) is not None:
            cells = np.nan_to_num(_scores(pd.Series(fill.values(slice(None))), column))
            # `where=` may have replaced observed cells.
            changes = cells.reshape(imps.m, -1)[drawn - 1] - observed[fill.rows]
            total += _weights(drawn) @ changes @ by_row[fill.rows]
        sums[str(column.name)] = float(total) if np.isfinite(total) else None
        observed_sums[str(column.name)] = float(observed @ by_row) if np.isfinite(total) else None
    words = [str(name) for name, series in imps.data.items() if _holds_na_as_word(series)]
    checks = {"sums": sums, "observed_sums": observed_sums}
    return describe(imps) | {"keys": keys, "numbers": drawn.tolist(), **checks, "na": words}


def _weights(numbers: Any) -> Floats:
    """Irregular, so that cells that change places change the sum."""
    return 1.5 + np.sin(np.asarray(numbers, dtype=float))


def _summed(columns: Sequence[Column], design: Any, data: pd.DataFrame) -> list[Column]:
    """The modelled columns, and the design's numbers."""
    numeric = {name for name in design if data[name].dtype.kind in "iuf"}
    return [column for column in columns if column.kind != "ignored" or column.name in numeric]


def _scores(series: pd.Series, column: Column) -> Floats:
    return encode_column(series, column) + column.categorical


def _holds_na_as_word(series: pd.Series) -> bool:
    return series.dtype.kind == "O" and any(isinstance(v, str) and v == "NA" for v in series.array)


def narrowed(description: Description, data: pd.DataFrame) -> Description:
    """The description of those columns alone."""
    names = described_columns(description)
    entries = zip(names, description["columns"], strict=True)
    missing = description.get("missing", {})
    return description | {
        "columns": [entry for name, entry in entries if str(name) in data],
        "missing": {name: entry for name, entry in missing.items() if name in data},
    }


def conform(source: Source, description: Description, *, unchanged: bool = False) -> Source:
    """The file's table with the described types, marked with the description."""
    data, known = source.data.copy(deep=False), described_columns(description)
    data.attrs = {}
    if lost := [name for name in (*description["keys"], *map(str, known)) if name not in data]:
        raise _misfit(source, f"it has no column {listed(lost)}")
    if source.sep or source.path.suffix.lower().startswith(".xls"):
        for name, series in data.items():
            if series.dtype.kind == "O" and name not in description["na"]:
                data[name] = series.mask(series == "NA")
    for name, (column, dtype) in known.items():
        data[str(name)] = _restored(data[str(name)], column, dtype, source)
    data = data.rename(columns={str(name): name for name in known})
    if ROW_NAMES in data and ROW_NAMES not in known:
        data = data.drop(columns=ROW_NAMES)
    if not unchanged:
        _verify(data, description, source)
    # The flags of a subpopulation are no column of the data.
    entries = [entry for entry in description["columns"] if entry["name"] != MEMBER]
    columns = entries if description.get("subset") else description["columns"]
    mark = {"verified": True, "stacked": bool(description["keys"]), "columns": columns}
    brief = {key: value for key, value in description.items() if key != "missing"}
    data.attrs = {MARK: to_text(brief | mark)}
    return replace(source, data=data, notes=[], missing=_missing(data, description))


def _missing(data: pd.DataFrame, description: Description) -> dict[Hashable, Coded]:
    """The codes of each case, in the order in which the cases first come."""
    if not (entries := description.get("missing")):
        return {}
    keys = description["keys"]
    cases = data[keys[1]].unique().astype(int) - 1 if keys else slice(None)
    names = {str(name): name for name in data.columns}
    coded = {names[name]: Coded.from_plain(entry) for name, entry in entries.items()}
    return {name: Coded(own.codes, own.cells[cases]) for name, own in coded.items()}


def _misfit(source: Source, cause: str) -> InputError:
    return InputError(
        f"{source.path.name!r} no longer fits the description that was saved with it: {cause}. "
        f"Restore the file; or set {option('ignore_description')}, and give the design and types "
        "again."
    )


def _restored(series: pd.Series, column: Column, dtype: Any, source: Source) -> pd.Series:
    categorical = isinstance(dtype, pd.CategoricalDtype)
    if isinstance(series.dtype, pd.CategoricalDtype) and not (categorical or column.categorical):
        coded = {label: code for code, label in source.value_labels.get(series.name, {}).items()}
        series = series.map(coded).astype(float) if coded else series
    if categorical:
        codes = _positions(series, dtype.categories, source)
        return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype), series.index)
    if column.categorical:
        positions = _positions(series, column.levels, source)
        levels = pd.Series(column.levels)
        if (positions < 0).any():
            # The last place is for a gap, which must not turn whole numbers to floats.
            levels = levels.convert_dtypes() if levels.dtype.kind in "iu" else levels
            levels = levels.reindex(range(len(levels) + 1))
        series = levels.take(positions).set_axis(series.index)
    elif dtype in ("str", "string") and series.dtype.kind in "iuf":
        if column.kind == "ignored" and series.name in source.spelling:
            words = pd.Series(source.spelling[series.name](), series.index).where(series.notna())
        else:
            words = series.map(lambda value: str(value).removesuffix(".0"), na_action="ignore")
        return words.infer_objects()
    elif dtype == "boolean" or dtype == "bool":
        series = series.map(lambda value: _loosely(value) == 1, na_action="ignore")
    # A dtype that no longer suits the cells is not worth an error: the sums judge the cells.
    with suppress(ValueError, TypeError, ImportError, NotImplementedError):
        if dtype != "str":
            wanted = pd.api.types.pandas_dtype(dtype)
            if wanted.kind == "M" and series.dtype.kind in "OM":
                # A format that has no time zones holds such moments in UTC.
                zoned = isinstance(wanted, pd.DatetimeTZDtype)
                series = pd.to_datetime(series, format="ISO8601", utc=zoned)
            fractions = wanted.kind in "iu" and series.dtype.kind == "f" and (series % 1).any()
            return series if fractions else series.astype(wanted)
    return series


def _positions(series: pd.Series, levels: pd.Index, source: Source) -> np.ndarray:
    """Each cell's level, or -1 for a gap, however the format spelled it."""
    codes, held = pd.factorize(series)
    labels = source.value_labels.get(series.name, {})
    by_label = {label: code for code, label in labels.items()}
    exact = {str(level): position for position, level in enumerate(levels)}
    loose = {_loosely(level): position for position, level in enumerate(levels)}
    found = []
    for value in held:
        spellings = (value, by_label.get(value, value), labels.get(value, value))
        near = (loose[key] for key in map(_loosely, spellings) if key in loose)
        position = exact.get(value) if isinstance(value, str) else None
        if (position := next(near, None) if position is None else position) is None:
            raise _misfit(source, f"column {series.name!r} holds {listed([value])}")
        found.append(position)
    return np.array([*found, -1])[codes]


def _loosely(value: Any) -> Hashable:
    if isinstance(value, bool | np.bool_):
        return float(value)
    text = unicodedata.normalize("NFC", str(value)).strip()
    with suppress(ValueError):
        if text.removeprefix("-").isdecimal():
            return int(text)  # as floats, long codes would merge
        return float({"TRUE": "1", "FALSE": "0"}.get(text.upper(), text).replace("nan", "_"))
    return text


def _adds_up(parts: Floats, expected: float) -> bool:
    return bool(abs(parts.sum() - expected) <= _TOLERANCE * np.abs(parts).sum())


def _verify(data: pd.DataFrame, description: Description, source: Source) -> None:
    numbers, rows = description["numbers"], description["rows"]
    checks = {}
    if description["keys"]:
        imp, case = (pd.to_numeric(data[key], errors="coerce") for key in description["keys"])
        weights = np.where(imp > 0, _weights(imp) * _weights(case), 0)
        if (imp == 0).any() and "observed_sums" in description:
            checks["observed_sums"] = np.where(imp == 0, _weights(case), 0)
    else:
        weights = _weights(numbers[0]) * _weights(np.arange(1, len(data) + 1))
    if (held := np.count_nonzero(weights)) != rows * len(numbers):
        raise _misfit(source, f"it has {held:,} completed rows, not {rows * len(numbers):,}")
    checks["sums"] = weights
    changed = []
    for name, (column, _) in described_columns(description).items():
        if description["sums"].get(str(name)) is None:
            continue
        if not column.categorical and data[name].dtype.kind == "O":
            data = data.assign(**{str(name): pd.to_numeric(data[name].astype(object), "coerce")})
        scores = np.nan_to_num(_scores(data[name], column))
        adding_up = (_adds_up(scores * by, description[k][str(name)]) for k, by in checks.items())
        if not all(adding_up):
            changed.append(name)
    if changed:
        raise _misfit(source, f"the cells of {listed(changed)} have changed")
