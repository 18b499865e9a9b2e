"""The options and the one recipe of the commands that give descriptive estimates."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pyimpute_cli.after_fit import ContrastOptions
from pyimpute_cli.engines import EngineName
from pyimpute_cli.imputed_files import UNIMPUTED, ImputedOptions, Subpopulations, pooled_record
from pyimpute_cli.output import AsJson, as_flags, show
from rbridge.engines import library

if TYPE_CHECKING:
    import pandas as pd


ColumnName = Annotated[str, typer.Argument(metavar="COLUMN", help="The column to describe.")]


@dataclass(frozen=True, kw_only=True)
class Describing(Subpopulations):
    level: Annotated[float, typer.Option(help="The confidence level.")] = 0.95
    engine: EngineName = "python"
    as_json: AsJson = False
    contrasts: ContrastOptions
    imputed: ImputedOptions

    def run(self, function: str, files: list[Path], names: list[str], *arguments: Any) -> None:
        """Print what that function gives for the files; it reads the columns in `names`."""
        from pyimpute.data.table import as_factors

        def needed(long: "pd.DataFrame") -> list[Hashable] | None:
            return [*names, *self.columns(long)] if names else None

        imps, unimputed = self.imputed.read(files, needed)
        asked = [column for column in imps.columns if column.reason == "as asked"]
        pooled = getattr(library(self.engine), function)(
            as_factors(imps.data, asked) if unimputed else imps,
            *arguments,
            **self.keywords(imps.data),
            **self.imputed.design_keywords(imps),
            level=self.level,
        )
        pooled = replace(pooled, notes=[UNIMPUTED] * unimputed + list(pooled.notes))
        tests = {"tests": pooled.tests} if function == "crosstab" else {}
        pooled = self.contrasts.apply(library(self.engine), pooled)
        show(pooled.to_text(as_flags), lambda: pooled_record(pooled) | tests, as_json=self.as_json)
