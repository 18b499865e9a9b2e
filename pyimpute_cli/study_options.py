"""The options that every simulation study shares."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pyimpute._support.errors import InputError
from pyimpute_cli.engines import Scheduler
from pyimpute_cli.option_groups import option
from pyimpute_cli.output import AsJson, as_flags, show, tell

if TYPE_CHECKING:
    from validation.report.page import Reportable

_CHECKPOINT = ".pyimpute-unfinished"
_SAVED = ("report.html", "results.json")


@dataclass(frozen=True)
class StudyOptions:
    seed: Annotated[int, typer.Option(metavar="NUMBER", help="Replays a run.")] = 1
    out: Annotated[
        Path | None, option("DIR", "Write report.html and results.json; a killed run resumes.")
    ] = None
    workers: Annotated[int | None, option("COUNT", "Processes; by default one a core.")] = None
    scheduler: Scheduler = None
    as_json: AsJson = False

    def __post_init__(self) -> None:
        """Refuse now an `out` that could not be written at the end."""
        if self.out is None:
            return
        nearest = next(path for path in (self.out, *self.out.parents) if os.path.lexists(path))
        named_as_file = nearest != self.out and self.out.suffix.lower() in (".html", ".json")
        if named_as_file or not nearest.is_dir():
            raise InputError(
                f"--out names a folder to hold {' and '.join(_SAVED)}, but "
                f"{str(self.out if named_as_file else nearest)!r} is a file's name. Choose another."
            )
        if not os.access(nearest, os.W_OK) or any((self.out / name).is_dir() for name in _SAVED):
            raise InputError(f"The report cannot be written in {str(nearest)!r}. Change --out.")

    def run(self, study: Callable[..., "Reportable"], *arguments: Any, **options: Any) -> None:
        """Print its result, and save it if asked. A verdict that fails gives status 1."""
        from validation import Execution

        execution = Execution(self.workers, self.scheduler, self.out and self.out / _CHECKPOINT)
        result = study(*arguments, **options, seed=self.seed, execution=execution)
        show(result.to_text(as_flags), result.record, as_json=self.as_json)
        if self.out is not None:
            tell(f"Wrote {result.save(self.out)}")
            shutil.rmtree(self.out / _CHECKPOINT, ignore_errors=True)
        raise typer.Exit(0 if getattr(result, "passed", True) else 1)
