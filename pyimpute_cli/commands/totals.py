from pyimpute_cli.describing import ColumnName, Describing
from pyimpute_cli.imputed_files import ImputedFiles


def totals(files: ImputedFiles, column: ColumnName, *, options: Describing) -> None:
    """Pool a column's weighted sum, or the weighted count of each label.

    \b
    Examples:
      pyimpute totals long.csv visits --by region
      pyimpute totals long.csv enrolled --cluster district --fpc districts
    """
    options.run("totals", files, [column], column)
