from typing import Annotated

import typer

from pyimpute_cli import option_values as values
from pyimpute_cli.file_options import DataFile, FileOptions
from pyimpute_cli.option_groups import option
from pyimpute_cli.study_options import StudyOptions


def coverage(
    file: DataFile,
    *,
    items: Annotated[
        str, typer.Option(metavar="COLUMNS", help="Ordinal columns; the first is hidden.")
    ] = "Q39,Q44,Q30,Q12,Q59",
    methods: Annotated[
        str, typer.Option(metavar="NAMES", help="The native methods to test.")
    ] = "chained,cat,norm,emb",
    rows: Annotated[int, typer.Option(help="The size of each sample.")] = 1540,
    hidden: Annotated[
        list[float] | None, option("SHARE", "A share to hide; by default 0.3 and 0.5.")
    ] = None,
    m: Annotated[int, typer.Option("--m", help="How many imputations.")] = 20,
    replicates: Annotated[int, typer.Option(help="Samples in each scenario.")] = 500,
    r_replicates: Annotated[int, typer.Option(help="How many of them R imputes too.")] = 40,
    study: StudyOptions,
    reading: FileOptions,
) -> None:
    """Test the defaults' bias and coverage on a real survey.

    The file's complete rows serve as the population. The status is 0 only if every target is met.

    \b
    Examples:
      pyimpute coverage yrbs2005_national.csv --out report
      pyimpute coverage survey.csv --items health,income,education --r-replicates 0
    """
    import validation

    data = reading.load(file).data
    study.run(
        validation.coverage_study,
        data,
        items=values.names([items], list(data.columns)),
        methods=values.names([methods], ()),
        rows=rows,
        hidden=hidden or (0.3, 0.5),
        m=m,
        replicates=replicates,
        r_replicates=r_replicates,
    )
