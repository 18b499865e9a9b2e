from pyimpute_cli.describing import ColumnName, Describing
from pyimpute_cli.imputed_files import ImputedFiles


def means(files: ImputedFiles, column: ColumnName, *, options: Describing) -> None:
    """Pool a column's mean, overall or in groups.

    \b
    Examples:
      pyimpute means long.csv bmi --by sex --subset 'age >= 20'
      pyimpute means long.csv bmi --weights w --replicates '^w[0-9]+' --replicate-type sdr
    """
    options.run("means", files, [column], column)
