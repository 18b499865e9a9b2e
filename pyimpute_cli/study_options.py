"""The options that every simulation study shares."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pyimpute_cli.file_options import option
from pyimpute_cli.output import AsJson, as_flags, show, tell

if TYPE_CHECKING:
    from validation import Execution
    from validation.report.page import Reportable

_CHECKPOINT = ".pyimpute-unfinished"


@dataclass(frozen=True)
class StudyOptions:
    seed: Annotated[int, typer.Option(metavar="NUMBER", help="Replays a run.")] = 1
    out: Annotated[
        Path | None, option("DIR", "Write report.html and results.json; a killed run resumes.")
    ] = None
    workers: Annotated[int | None, option("COUNT", "Processes; by default one a core.")] = None
    scheduler: Annotated[str | None, option("ADDRESS", "Run on this Dask cluster.")] = None
    as_json: AsJson = False

    def execution(self) -> "Execution":
        from validation import Execution

        return Execution(self.workers, self.scheduler, self.out and self.out / _CHECKPOINT)

    def finish(self, result: "Reportable") -> None:
        """Print the result, and save it if asked."""
        show(as_flags(str(result)), result.record, as_json=self.as_json)
        if self.out is not None:
            tell(f"Wrote {result.save(self.out)}")
            shutil.rmtree(self.out / _CHECKPOINT, ignore_errors=True)
