from dataclasses import dataclass
from typing import Annotated, Literal

import typer

from pyimpute_cli import option_values as values
from pyimpute_cli.file_options import DataFile, FileOptions, StudyDesignOptions, TypeOptions
from pyimpute_cli.option_groups import Texts, option
from pyimpute_cli.study_options import StudyOptions


@dataclass(frozen=True)
class _Trial:
    engine: Annotated[
        Literal["python", "r", "both"], typer.Option(help="Run them natively, in R, or both.")
    ] = "python"
    formula: Annotated[str | None, option("TEXT", "Your analysis, to pool under each.")] = None
    m: Annotated[int, typer.Option("--m", help="How many imputations.")] = 10
    replicates: Annotated[int, typer.Option(help="How many times to hide cells afresh.")] = 20
    max_rows: Annotated[int, typer.Option(help="Rank on a sample of at most this many.")] = 5000


def compare(
    file: DataFile,
    *,
    methods: Annotated[Texts, option("NAMES", "The methods to try; by default all.")] = None,
    trial: _Trial,
    study: StudyOptions,
    types: TypeOptions,
    design: StudyDesignOptions,
    reading: FileOptions,
) -> None:
    """Rank the methods on your own data, by hiding known cells.

    \b
    Examples:
      pyimpute compare survey.csv --out report
      pyimpute compare survey.csv --formula "Q39 ~ Q44 + Q30"
      pyimpute compare survey.csv --methods norm,emb --engine both
    """
    import validation

    data = reading.load(file).data
    columns = types.resolve(data) | design.keywords(data)
    study.run(validation.compare, data, methods=values.names(methods), **vars(trial), **columns)
