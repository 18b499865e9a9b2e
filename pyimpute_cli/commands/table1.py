from pyimpute_cli.imputed_files import ImputedFiles
from pyimpute_cli.paper_options import PaperOptions


def table1(files: ImputedFiles, *, options: PaperOptions) -> None:
    """Describe the imputed sample, as a paper's first table.

    \b
    Examples:
      pyimpute table1 long.csv --columns age,sex,bmi --by smoker --tests
      pyimpute table1 long.dta --medians income --labels 'income=Income, $' --out table1.docx
    """
    options.deliver(options.table1(options.read(files), files[0]))
