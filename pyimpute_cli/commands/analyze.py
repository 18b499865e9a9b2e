from pathlib import Path
from typing import Annotated

import typer

from pyimpute_cli.engines import EngineName, library
from pyimpute_cli.file_options import DesignOptions, FileOptions, TypeOptions, flag, option
from pyimpute_cli.option_groups import with_groups
from pyimpute_cli.output import AsJson, as_flags, show


@with_groups
def analyze(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="A long file, or one per imputation.")
    ],
    formula: Annotated[str, typer.Argument(metavar="FORMULA", help="Such as 'y ~ x + factor(z)'.")],
    *,
    model: Annotated[str | None, option("MODEL", "By default, what suits the response.")] = None,
    link: Annotated[str, typer.Option(help="The link of an ordinal model.")] = "logistic",
    odds_ratios: Annotated[bool, flag("--odds-ratios", "Add the slopes as odds ratios.")] = False,
    imp: Annotated[
        str | None, option("COLUMN", "What numbers the imputations, if not .imp.")
    ] = None,
    engine: EngineName = "python",
    as_json: AsJson = False,
    types: TypeOptions,
    design: DesignOptions,
    reading: FileOptions,
) -> None:
    """Fit a formula to each imputation, and pool by Rubin's rules.

    The imputations may come from pyimpute impute, mice, Amelia, SPSS, Stata or SAS.

    \b
    Examples:
      pyimpute analyze long.csv 'Q39 ~ Q44 + factor(Q30)' --odds-ratios
      pyimpute analyze long.csv 'health ~ age + sex' --ordinal health=poor,fair,good
      pyimpute analyze imp_*.dta 'bmi ~ age' --weights weight --strata stratum --cluster psu
    """
    from pyimpute.files import from_long
    from pyimpute.files.reading import stack
    from pyimpute.formulas.parsing import read_formula

    long = stack([reading.load(file, quiet=at > 0) for at, file in enumerate(files)], imp)
    parsed = read_formula(formula, long.columns)
    used = [
        name
        for variable in (parsed.response, *parsed.predictors, *parsed.offsets)
        for name in variable.columns
    ]
    imps = from_long(long, imp=imp, **types.resolve(long, needed=used))
    pooled = library(engine).analyze(imps, formula, model=model, link=link, **vars(design))
    ratios = pooled.odds_ratios() if odds_ratios else None
    show(
        as_flags(str(pooled))
        + ("" if ratios is None else f"\n\n{ratios.to_string(float_format='%.4g')}"),
        lambda: {
            "title": pooled.title,
            "m": pooled.m,
            "level": pooled.level,
            "table": pooled.table.rename_axis("term"),
            "odds_ratios": None if ratios is None else ratios.rename_axis("term"),
            "notes": [as_flags(note) for note in pooled.notes],
        },
        as_json=as_json,
    )
