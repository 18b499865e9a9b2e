from typing import Annotated

import typer

from pyimpute_cli.describing import Describing
from pyimpute_cli.imputed_files import ImputedFiles


def crosstab(
    files: ImputedFiles,
    row: Annotated[str, typer.Argument(metavar="ROW", help="The column down the side.")],
    column: Annotated[str, typer.Argument(metavar="COLUMN", help="The column along the top.")],
    *,
    options: Describing,
) -> None:
    """Pool a table of two columns, with Rao and Scott's test of independence.

    \b
    Examples:
      pyimpute crosstab long.csv Q39 Q30
      pyimpute crosstab long.csv smokes sex --by region --json
    """
    options.run("crosstab", files, [row, column], row, column)
