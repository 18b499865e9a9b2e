"""What `table1` and `report` share: their options, and reading the imputations."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pyimpute._support.errors import InputError
from pyimpute_cli import option_values as values
from pyimpute_cli.imputed_files import UNIMPUTED, ImputedOptions
from pyimpute_cli.option_groups import Texts, flag, option
from pyimpute_cli.output import as_flags, show

if TYPE_CHECKING:
    from pyimpute import Imputations
    from pyimpute.reports.document import Document
    from pyimpute.reports.table_one import Table1

_WITH_LABELS = (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt")


@dataclass(frozen=True, kw_only=True)
class PaperOptions:
    out: Annotated[Path | None, option("FILE", "An .html or .docx file; else it prints.")] = None
    force: Annotated[bool, flag("--force", "Replace output that exists.")] = False
    columns: Annotated[Texts, option("NAMES", "What Table 1 describes; by default all.")] = None
    by: Annotated[str | None, option("COLUMN", "Table 1's groups.")] = None
    medians: Annotated[Texts, option("COLUMNS", "Give these as medians and quartiles.")] = None
    labels: Annotated[Texts, option("COLUMN=TEXT", "What the reader sees for a column.")] = None
    tests: Annotated[bool, flag("--tests", "Test the differences between groups.")] = False
    complete_cases: Annotated[bool, flag("--complete-cases", "Add those to Table 1.")] = False
    subset: Annotated[str | None, option("CONDITION", "A subpopulation of the rows.")] = None
    imputed: ImputedOptions

    def read(self, files: list[Path]) -> "Imputations":
        from pyimpute.reports.document import writable

        if self.out is not None:
            writable(self.out, force=self.force)
        imps, unimputed = self.imputed.read(files, lambda _: None)
        if unimputed:
            raise InputError(UNIMPUTED)
        return imps if self.subset is None else imps.subset(self.subset)

    def table1(self, imps: "Imputations", file: Path) -> "Table1":
        from pyimpute import table1

        known = list(imps.data.columns)
        return table1(
            imps,
            values.names(self.columns or (), known) or None,
            self.by,
            medians=values.names(self.medians or (), known),
            labels=self._labels(known, file),
            tests=self.tests,
            complete_cases=self.complete_cases,
            **self.imputed.design_keywords(imps),
        )

    def deliver(self, document: "Document") -> None:
        if self.out is None:
            show(document.to_text(as_flags), dict, as_json=False)
        else:
            show(f"Wrote {document.save(self.out, force=self.force)}", dict, as_json=False)

    def _labels(self, known: list[str], file: Path) -> dict[Hashable, str]:
        """The file's own variable labels, under those that were given."""
        own = file.suffix.lower() in _WITH_LABELS
        labels = dict(self.imputed.reading.load(file, quiet=True).column_labels) if own else {}
        for text in self.labels or ():
            name = values.assignment("labels", text, known)[0]
            labels[name] = text[len(name) + 1 :]
        return labels
