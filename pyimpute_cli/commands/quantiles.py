from typing import Annotated

import typer

from pyimpute_cli import option_values as values
from pyimpute_cli.describing import ColumnName, Describing
from pyimpute_cli.imputed_files import ImputedFiles


def quantiles(
    files: ImputedFiles,
    column: ColumnName,
    *,
    probabilities: Annotated[
        str, typer.Option(metavar="NUMBERS", help="From 0 to 1.")
    ] = "0.25,0.5,0.75",
    options: Describing,
) -> None:
    """Pool a column's quantiles.

    \b
    Examples:
      pyimpute quantiles long.csv income --by sex
      pyimpute quantiles long.csv income --probabilities 0.1,0.5,0.9
    """
    wanted = [values.number("probabilities", text) for text in values.split(probabilities)]
    options.run("quantiles", files, [column], column, wanted)
