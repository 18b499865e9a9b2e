from pyimpute_cli.describing import ColumnName, Describing
from pyimpute_cli.imputed_files import ImputedFiles


def shares(files: ImputedFiles, column: ColumnName, *, options: Describing) -> None:
    """Pool the share of each of a column's levels.

    \b
    Examples:
      pyimpute shares long.csv Q39 --by Q12
      pyimpute shares long.csv smokes --weights weight --strata stratum --cluster psu
    """
    options.run("shares", files, [column], column)
