"""Value labels: from codes to categoricals, and back."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.errors import listed, option
from pyimpute.data.unasked import Coded
from pyimpute.files.gap_reasons import coded_gaps
from pyimpute.files.missing_codes import codes_by_column, mask_codes
from pyimpute.files.source import ReadOptions, Source

ValueLabels = Mapping[Hashable, Mapping[Any, str]]

_LARGEST_EXACT = 2**53


def labelled_source(
    path: Path,
    frame: pd.DataFrame,
    options: ReadOptions,
    value_labels: ValueLabels,
    column_labels: Mapping[Hashable, str | None],
    nominal: Collection[Hashable] = (),
    notes: Iterable[str] = (),
    declared: Mapping[Hashable, Coded] | None = None,
) -> Source:
    """A column whose every value has a label becomes a categorical, in the order of its codes.

    `declared` has the file's own missing codes, whose cells are gaps already.
    """
    codes = codes_by_column(options, frame.columns)
    columns, kept, notes = {}, {}, list(notes)
    missing = dict(declared or {})
    for name, series in frame.items():
        if pd.api.types.infer_dtype(series) == "string" and series.dtype != "category":
            series = as_text(series).mask(lambda text: text == "")
        given = value_labels.get(name, {})
        # Stata and SAS can also label their missing values, .a to .z.
        text = series.dtype.kind == "O"
        usable = [code for code in given if isinstance(code, str) == text and code != ""]
        labels = pd.Series({code: given[code] for code in sorted(usable)}, dtype=object)
        by_code = mask_codes(labels.index.to_series(), codes[name]).isna()
        unanswered = labels.isin(codes[name]) | by_code
        held = series
        series = mask_codes(series.mask(series.isin(labels.index[unanswered])), codes[name])
        if codes[name]:
            lost = labels[unanswered].to_dict()
            missing[name] = coded_gaps(held.where(series.isna()), lost, missing.get(name))
        labels = labels[~unanswered]
        columns[name] = series
        if labels.empty:
            continue
        kept[name] = labels.to_dict()
        positions = labels.index.get_indexer(series)
        if labels.is_unique and np.array_equal(positions < 0, series.isna()):
            ordered = name not in nominal and not text
            levels = pd.Index(labels.tolist())
            columns[name] = pd.Series(pd.Categorical.from_codes(positions, levels, ordered))
        elif (positions >= 0).any():
            used = labels.iloc[np.unique(positions[positions >= 0])]
            notes.append(
                f"Column {name!r} keeps its codes, since its labels ({listed(used, 5)}) do not "
                f"name each one. List in {option('na')} any that mean no answer."
            )
    described = {name: label for name, label in column_labels.items() if label}
    data = pd.DataFrame(columns)
    return Source(path, data, notes, value_labels=kept, column_labels=described, missing=missing)


def as_text(series: pd.Series) -> pd.Series:
    """Text in the dtype that this version of pandas gives it, with NaN for a gap."""
    return series.astype(object).where(series.notna(), np.nan).infer_objects()


def as_codes(frame: pd.DataFrame, known: ValueLabels) -> tuple[pd.DataFrame, dict]:
    """Columns that SPSS and Stata can hold, and their labels, under any known codes."""
    columns, value_labels = {}, {}
    for name, series in frame.items():
        labels = known.get(name, {})
        if isinstance(series.dtype, pd.CategoricalDtype):
            levels = series.cat.categories
            if levels.dtype.kind in "iuf":
                codes, labels = levels.tolist(), {}
            else:
                if not set(levels) <= set(labels.values()):
                    labels = dict(enumerate(map(str, levels), 1))
                by_label = {label: code for code, label in labels.items()}
                codes = [by_label[str(level)] for level in levels]
            series = pd.Series(codes).reindex(series.cat.codes).reset_index(drop=True)
        columns[name] = _storable(series)
        if labels:
            value_labels[name] = labels
    return pd.DataFrame(columns), value_labels


def _storable(series: pd.Series) -> pd.Series:
    kind = series.dtype.kind
    if kind in "fb" or (kind in "iu" and not (series.abs() > _LARGEST_EXACT).any()):
        return series.astype(float)
    if kind == "M" or pd.api.types.infer_dtype(series) in ("date", "datetime", "time"):
        return series
    return series.astype(object).map(str).where(series.notna(), "")
