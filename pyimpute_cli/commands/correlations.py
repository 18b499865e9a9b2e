from typing import Annotated

from pyimpute_cli import option_values as values
from pyimpute_cli.describing import Describing
from pyimpute_cli.imputed_files import ImputedFiles
from pyimpute_cli.option_groups import Texts, option


def correlations(
    files: ImputedFiles,
    *,
    columns: Annotated[Texts, option("NAMES", "Two or more; by default all numbers.")] = None,
    options: Describing,
) -> None:
    """Pool Pearson's correlations, on Fisher's scale.

    \b
    Examples:
      pyimpute correlations long.csv --columns bmi,age,income
      pyimpute correlations long.csv --columns bmi,age --by sex
    """
    names = values.names(columns or (), ())
    options.run("correlations", files, names, names or None)
