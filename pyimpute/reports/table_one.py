"""`table1`: the characteristics of a sample, as a paper's first table."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools
from pyimpute._support.errors import InputError, option
from pyimpute.analysis.calls import unimputed
from pyimpute.analysis.completed import Completed
from pyimpute.data.columns import Column, Names, column_names
from pyimpute.imputation.result import Imputations
from pyimpute.reports.blocks import JournalTable, Row
from pyimpute.reports.describing import Summary, described_as, in_group, summarise
from pyimpute.reports.document import Document, FilePath, writable
from pyimpute.reports.group_tests import TESTS, p_between_groups
from pyimpute.reports.missing import cells_of, incomplete_rows, require_imputations
from pyimpute.reports.wording import Labels, count_of, counted, level_text, p_value
from pyimpute.survey.design import Design


@dataclass(frozen=True, eq=False, repr=False)
class Table1(Document):
    """The result of `table1`. `save(path)` writes HTML or Word, and `to_html()` gives the page.

    Attributes:
        numbers: The unrounded statistics, by variable and level, with a column for each group.
        columns: The columns that were described, and any that formed the groups.
        imps, design: What was described, and under which design.
    """

    numbers: pd.DataFrame
    columns: Sequence[Hashable]
    imps: Imputations
    design: Design
    labels: Labels

    TITLED: ClassVar[bool] = False

    @property
    def table(self) -> pd.DataFrame:
        """The printed cells, as text."""
        return self.tables[0]


def table1(
    imps: Imputations,
    columns: Names = None,
    by: Hashable | None = None,
    *,
    medians: Names = None,
    labels: Mapping[Hashable, str] | None = None,
    tests: bool = False,
    complete_cases: bool = False,
    weights: Any = None,
    strata: Any = None,
    cluster: Any = None,
    design: Design | None = None,
    survey: bool = True,
    out: FilePath | None = None,
    force: bool = False,
) -> Table1:
    """Each column's levels, or its mean and SD, pooled over the imputations; and its gaps.

    Counts are of rows. Percentages and the other statistics use the design's weights.

    Args:
        imps: The result of `impute`.
        columns: What to describe; by default every column that was modelled.
        by: A column whose groups are described side by side.
        medians: Columns to give as a median and quartiles.
        labels: Maps columns to the text that the reader sees.
        tests: Add the p-value of each column's difference between the groups.
        complete_cases: Add the rows that lack none of these columns.
        weights, strata, cluster, design, survey: As in `analyze`.
        out: An .html or .docx file to write.
        force: Replace that file if it exists.

    Returns:
        A `Table1`, whose `table` is a frame of the printed cells.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> pi.table1(imps, ["Q39", "Q30"]).table.columns.tolist()
    ['All (n = 1,540)', 'Missing, n (%)']
    """
    require_imputations(imps)
    if out is not None:
        writable(out, force=force)
    if tests and by is None:
        raise InputError(f"{option('tests')} compares groups. Name their column in {option('by')}.")
    data, label = Completed(imps), Labels(labels)
    design = data.design(survey, design, weights=weights, strata=strata, cluster=cluster)
    grouping = None if by is None else data.leveled("by", by)
    ranked = column_names("medians", medians, data.names)
    modelled = [c.name for c in imps.columns if c.kind != "ignored" or c.name in ranked]
    names = column_names("columns", columns, data.names) or modelled
    if not (names := [name for name in dict.fromkeys([*names, *ranked]) if name != by]):
        raise InputError(f"There is no column to describe. Name some in {option('columns')}.")
    used = names if by is None else [*names, by]

    groups = _groups(data, grouping, design, label)
    if complete_cases:
        everyone = _groups(Completed(unimputed(imps)), None, design, label)[0]
        complete = [everyone.rows[0] & ~incomplete_rows(imps, used)]
        groups.append(_Group("", "Complete cases", everyone.data, design, complete))
    summaries = {
        name: _summary(described_as(data, name, measured=name in ranked), groups) for name in names
    }
    rows: list[Row] = []
    for name, summary in summaries.items():
        cells = cells_of(imps, name)
        extra = [count_of(cells.missing.sum(), cells.applies.sum())]
        if grouping and tests:
            extra.append(p_value(p_between_groups(imps, summary.column, grouping, design)))
        for heading, level, texts in summary.rows(label(name), medians=name in ranked):
            rows.append((heading, level, [*texts, *([""] * len(extra) if level else extra)]))

    heads = [(group.spanner, f"{group.name} (n\u00a0=\u00a0{group.size:,.0f})") for group in groups]
    heads += [("", "Missing, n\u00a0(%)"), *[("", "p-value")] * tests]
    title = "Characteristics of the sample" + ("" if by is None else f", by {label(by)}")
    notes = [*_notes(imps, names, by, design, label), *[TESTS] * tests, *data.notes(design)]
    block = JournalTable(title, "Characteristic", heads, rows, notes)
    result = Table1(title, [block], _numbers(summaries, groups), used, imps, design, label)
    if out is not None:
        result.save(out, force=force)
    return result


class _Group:
    """One column of the table: its rows and their weights, in each frame of `data`."""

    def __init__(
        self, spanner: str, name: str, data: Completed, design: Design, rows: Sequence[Bools]
    ) -> None:
        self.spanner, self.name, self.data = spanner, name, data
        self.weights = [each.weights if each else None for each in data.designs(design)]
        pairs = zip(rows, self.weights, strict=True)
        self.rows = [own if weights is None else own & (weights > 0) for own, weights in pairs]
        self.size = np.mean([own.sum() for own in self.rows])


def _groups(data: Completed, by: Column | None, design: Design, label: Labels) -> list[_Group]:
    groups = [_Group("", "All", data, design, data.insides())]
    if by is not None:
        codes = list(data.encoded(by))
        for code, level in enumerate(by.levels):
            rows = [each == code for each in codes]
            groups.append(_Group(label(by.name), level_text(level), data, design, rows))
    return [groups[0], *(group for group in groups[1:] if group.size)]


def _summary(column: Column, groups: Sequence[_Group]) -> Summary:
    values = {data: list(data.encoded(column)) for data in {group.data for group in groups}}
    return summarise(column, [in_group(values[g.data], g.weights, g.rows) for g in groups])


def _numbers(summaries: Mapping[Hashable, Summary], groups: Sequence[_Group]) -> pd.DataFrame:
    parts = {name: pd.concat(map(pd.Series, s.numbers), axis=1) for name, s in summaries.items()}
    numbers = pd.concat(parts, names=["column", "level", "statistic"])
    return numbers.set_axis([group.name for group in groups], axis=1)


def _notes(
    imps: Imputations, names: Sequence[Hashable], by: Hashable, design: Design, label: Labels
) -> list[str]:
    cells = {name: cells_of(imps, name) for name in (names if by is None else [*names, by])}
    notes = []
    if any(each.imputed.any() for each in cells.values()):
        notes.append(f"Counts and statistics are averaged over {counted(imps.m, 'imputation')}.")
    if design.weights is not None or design.fpc is not None:
        notes.append("Counts are unweighted; percentages and other statistics are weighted.")
    if imps.members is not None and (imps.members != imps.members[0]).any():
        notes.append("Gaps are counted in the rows that any imputation puts in the subpopulation.")
    if by is not None and (missing := cells[by].missing).any():
        notes.append(f"{label(by)} was missing in {counted(missing.sum(), 'row')}.")
    if left := [name for name, each in cells.items() if (each.missing & ~each.imputed).any()]:
        notes.append(f"Gaps that were not imputed are left out of {label.of(left)}.")
    for name, each in cells.items():
        if outside := int(each.not_applicable.sum()):
            notes.append(
                f"{label(name)} leaves out {counted(outside, 'row')} where it does not apply."
            )
    return notes
