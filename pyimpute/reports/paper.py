"""`report`: a paper's methods paragraph, tables and figures, from the results themselves."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from pyimpute.analysis.margins import Margins
from pyimpute.analysis.pooling.joint_tests import JointTest
from pyimpute.analysis.pooling.pooled import Pooled
from pyimpute.analysis.sensitivity import TippingPoint
from pyimpute.imputation.result import Imputations
from pyimpute.reports import missing_tables
from pyimpute.reports.analyses import Analyses, formula_of, read_analyses
from pyimpute.reports.analysis_text import model_name
from pyimpute.reports.blocks import Block, Bullets, Heading, JournalTable, Plot
from pyimpute.reports.checking import diagnostic_lines, for_authors
from pyimpute.reports.document import Document, FilePath, writable
from pyimpute.reports.methods_text import methods_paragraphs
from pyimpute.reports.missing import require_imputations
from pyimpute.reports.result_tables import Beside, joint_tests_table, result_table, tipping_table
from pyimpute.reports.table_one import Table1
from pyimpute.reports.wording import Labels


@dataclass(frozen=True, eq=False, repr=False)
class Report(Document):
    """The result of `report`. `save(path)` writes HTML or Word, and `tables` has the frames.

    Attributes:
        methods: The text for a paper's methods section.
    """

    methods: str


def report(
    imps: Imputations,
    *results: Any,
    out: FilePath | None = None,
    title: str = "Analysis with multiple imputation",
    labels: Mapping[Hashable, str] | None = None,
    force: bool = False,
) -> Report:
    """The methods, each result beside its complete cases, and the gaps and diagnostics.

    Args:
        imps: The result of `impute`.
        results: From these imputations: those of `table1`, `analyze`, `margins` and other pooled
            estimates, joint tests and `tipping_point`.
        out: An .html or .docx file to write.
        labels: Maps columns to the text that the reader sees, over any that `table1` was given.
        force: Replace that file if it exists.

    Returns:
        A `Report`, with the `methods` as text and the `tables` as frames.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> made = pi.report(imps, pi.analyze(imps, "Q39 ~ Q30"), out="report.html")
    >>> "5 imputed data sets" in made.methods
    True
    """
    require_imputations(imps)
    if out is not None:
        writable(out, force=force)
    listed = [r for each in results for r in (each if isinstance(each, list | tuple) else [each])]
    analyses = read_analyses(imps, listed)
    given = [table.labels.given for table in analyses.of_kind(Table1)] + [Labels(labels).given]
    label = Labels({name: text for each in given for name, text in (each or {}).items()})
    methods = methods_paragraphs(imps, analyses, label)
    sections: dict[str, Sequence[Block]] = {
        "Methods": methods,
        "Results": _numbered(list(_results(analyses, label)), ""),
        "Missing data": _numbered(_gaps(imps, analyses, label), "S"),
        "Diagnostics": [Bullets(lines)] if (lines := [*diagnostic_lines(imps, analyses)]) else [],
        "Left for the authors": [Bullets(list(for_authors(imps, analyses)))],
    }
    blocks = [block for name, own in sections.items() if own for block in (Heading(name), *own)]
    made = Report(str(title), blocks, "\n\n".join(methods))
    if out is not None:
        made.save(out, force=force)
    return made


def _results(analyses: Analyses, label: Labels) -> Iterator[Block]:
    for result in analyses.results:
        if isinstance(result, Table1):
            yield from result.blocks
        elif isinstance(result, Beside):
            caption = _caption(result.pooled, label)
            yield result_table(result, caption, label)
            if isinstance(result.pooled, Margins) and len(result.pooled.table) > 1:
                yield _margins_plot(result.pooled, caption, label)
        elif isinstance(result, TippingPoint):
            yield tipping_table(result, label)
    if tests := analyses.of_kind(JointTest):
        yield joint_tests_table(tests)


def _caption(pooled: Pooled, label: Labels) -> str:
    if not (formula := formula_of(pooled)) or not (name := model_name(pooled)):
        column = pooled.call.arguments.get("column") if pooled.call else None
        return pooled.title.replace(f" of {column}", f" of {label(column)}", 1)
    if isinstance(pooled, Margins):
        return f"{pooled.described(label)}, by {label(pooled.column)}"
    model = f"{name} of {label(formula.response.name)}"
    if pooled.samples:
        return model[0].upper() + model[1:]
    return f"{pooled.title.split()[0].replace('Predicted', 'Predictions')} from the {model}"


def _margins_plot(result: Margins, caption: str, label: Labels) -> Plot:
    from matplotlib import pyplot

    from pyimpute.plots.estimates import margins

    figure = margins(result, labels=label.given)
    pyplot.close(figure)
    return Plot(figure, f"{caption}, with {100 * result.level:g}% confidence intervals")


def _gaps(imps: Imputations, analyses: Analyses, label: Labels) -> list[Block]:
    names = analyses.columns
    listed = [name for name in imps.data if name in names or name in imps.modelled]
    tables = [
        missing_tables.missing_values(imps, listed, label),
        missing_tables.complete_and_incomplete(imps, names, label),
        missing_tables.observed_and_imputed(imps, names, label),
    ]
    return [table for table in tables if table and table.rows]


def _numbered(blocks: Sequence[Block], prefix: str) -> list[Block]:
    numbers = {JournalTable: ("Table", count(1)), Plot: ("Figure", count(1))}
    numbered: list[Any] = list(blocks)
    for at, block in enumerate(numbered):
        word, number = numbers[type(block)]
        numbered[at] = replace(block, caption=f"{word} {prefix}{next(number)}. {block.caption}")
    return numbered
