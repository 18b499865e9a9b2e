"""The tables about the gaps that Sterne et al. (2009) ask for. They count rows, without weights."""

from collections.abc import Hashable, Sequence
from contextlib import suppress

from pyimpute._support.errors import InputError
from pyimpute.analysis.completed import Completed
from pyimpute.data.columns import Column
from pyimpute.data.table import encode_column
from pyimpute.imputation.result import Imputations
from pyimpute.reports.blocks import JournalTable, Row
from pyimpute.reports.describing import described_as, in_group, summarise
from pyimpute.reports.imputation_model import column_models
from pyimpute.reports.missing import cells_of, incomplete_rows, inside
from pyimpute.reports.wording import NOTHING, Labels, count_of, counted

_MOST_LEVELS = 20


def missing_values(imps: Imputations, names: Sequence[Hashable], label: Labels) -> JournalTable:
    cells, models = {name: cells_of(imps, name) for name in names}, column_models(imps)
    columns = {
        "Observed": [f"{(c.applies & ~c.missing).sum():,}" for c in cells.values()],
        "Missing, n\u00a0(%)": [count_of(c.missing.sum(), c.applies.sum()) for c in cells.values()],
    }
    notes = []
    if any(each.not_applicable.any() for each in cells.values()):
        columns["Not applicable"] = [f"{c.not_applicable.sum():,}" for c in cells.values()]
        notes.append("Percentages are of the rows where the variable applies, or may apply.")
    if any((each.imputed != each.missing).any() for each in cells.values()):
        columns["Imputed"] = [f"{c.imputed.sum():,}" for c in cells.values()]
    if models:
        columns["Imputed by"] = [
            models.get(name, NOTHING) if cells[name].imputed.any() else "" for name in names
        ]
    lines = zip(names, zip(*columns.values(), strict=True), strict=True)
    rows = [(label(name), "", texts) for name, texts in lines]
    caption = f"Missing values among {counted(inside(imps).sum(), 'row')}"
    return JournalTable(caption, "Variable", [("", name) for name in columns], rows, notes)


def complete_and_incomplete(
    imps: Imputations, names: Sequence[Hashable], label: Labels
) -> JournalTable | None:
    incomplete = incomplete_rows(imps, names)
    groups = {"Complete": inside(imps) & ~incomplete, "Incomplete": incomplete}
    if not all(rows.any() for rows in groups.values()):
        return None
    rows: list[Row] = []
    for column in describable(imps, names):
        observed = [encode_column(imps.data[column.name], column)]
        samples = [in_group(observed, [None], [each]) for each in groups.values()]
        rows += summarise(column, samples).rows(label(column.name))
    heads = [("", f"{name} (n\u00a0=\u00a0{each.sum():,})") for name, each in groups.items()]
    note = (
        "Observed values only, unweighted. An incomplete row lacks one of the variables analysed."
    )
    caption = "Rows with complete data and the others"
    return JournalTable(caption, "Variable", heads, rows, [note]) if rows else None


def observed_and_imputed(
    imps: Imputations, names: Sequence[Hashable], label: Labels
) -> JournalTable | None:
    data, unweighted = Completed(imps), [None] * imps.m
    rows: list[Row] = []
    for column in describable(imps, names):
        if (imputed := cells_of(imps, column.name).imputed).any():
            values = list(data.encoded(column))
            samples = [in_group(values, unweighted, [own] * imps.m) for own in (~imputed, imputed)]
            rows += summarise(column, samples).rows(label(column.name))
    note = (
        f"Unweighted, and averaged over {counted(imps.m, 'imputation')}. Under missing at random "
        "the two may rightly differ, as far as the other variables explain it."
    )
    heads = [("", "Observed"), ("", "Imputed")]
    caption = "Observed and imputed values"
    return JournalTable(caption, "Variable", heads, rows, [note]) if rows else None


def describable(imps: Imputations, names: Sequence[Hashable]) -> list[Column]:
    """Not those with a level for every few rows, such as an identifier, whose values would show."""
    data, columns = Completed(imps), []
    for name in names:
        with suppress(InputError):
            columns.append(described_as(data, name))
    return [column for column in columns if len(column.levels) <= _MOST_LEVELS]
