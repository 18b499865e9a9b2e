from pathlib import Path
from typing import Annotated

import typer

from pyimpute_cli import option_values as values
from pyimpute_cli.option_groups import option
from pyimpute_cli.study_options import StudyOptions


def terms(
    *,
    nhanes: Annotated[Path | None, option("FILE", "NHANES 2009-2012, for its scenarios.")] = None,
    yrbs: Annotated[Path | None, option("FILE", "The national YRBS of 2005, likewise.")] = None,
    scenarios: Annotated[
        list[str] | None, option("TEXT", "Part of the names of those to run; by default all.")
    ] = None,
    rows: Annotated[
        list[int] | None, option("COUNT", "A sample's size; by default 200, 1000 and 10000.")
    ] = None,
    contenders: Annotated[
        str, typer.Option(metavar="NAMES", help="Which to run.")
    ] = "chained,told,main effects,complete,R mice,R cart",
    m: Annotated[int, typer.Option("--m", help="How many imputations.")] = 5,
    replicates: Annotated[int, typer.Option(help="Samples in each scenario.")] = 500,
    r_replicates: Annotated[int, typer.Option(help="How many of them R imputes too.")] = 40,
    study: StudyOptions,
) -> None:
    """Test the default on interactions, curves, skew and survival.

    The status is 0 only if every target is met. The whole study takes many hours.

    \b
    Examples:
      pyimpute terms --scenarios product --rows 200 --replicates 100
      pyimpute terms --nhanes nhanes.parquet --yrbs yrbs2005_national.csv --out report
    """
    import validation
    from pyimpute import files

    study.run(
        validation.terms_study,
        nhanes=files.read(nhanes) if nhanes else None,
        yrbs=files.read(yrbs) if yrbs else None,
        scenarios=scenarios or (),
        rows=rows or (200, 1000, 10_000),
        contenders=values.names([contenders], ()),
        m=m,
        replicates=replicates,
        r_replicates=r_replicates,
    )
