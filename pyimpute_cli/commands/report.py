from typing import Annotated

import typer

from pyimpute._support.errors import InputError
from pyimpute_cli import option_values as values
from pyimpute_cli.engines import EngineName
from pyimpute_cli.imputed_files import ImputedFiles
from pyimpute_cli.option_groups import Texts, option
from pyimpute_cli.paper_options import PaperOptions
from rbridge.engines import library


def report(
    files: ImputedFiles,
    *,
    formula: Annotated[Texts, option("TEXT", "A model to fit; may be repeated.")] = None,
    model: Annotated[str, typer.Option(help="As in analyze; auto suits each response.")] = "auto",
    margins: Annotated[Texts, option("COLUMNS", "Predictors whose margins are wanted.")] = None,
    level: Annotated[float, typer.Option(help="The confidence level.")] = 0.95,
    title: Annotated[str | None, option("TEXT", "The report's title.")] = None,
    engine: EngineName = "python",
    options: PaperOptions,
) -> None:
    """Write the methods paragraph, Table 1, each model beside its complete cases, and diagnostics.

    \b
    Examples:
      pyimpute report long.csv --formula 'Q39 ~ Q44 + Q30' --out report.html
      pyimpute report long.dta --formula 'diabetes ~ sex + age' --margins sex --out paper.docx
    """
    pi, imps = library(engine), options.read(files)
    results = [options.table1(imps, files[0])]
    unused = dict.fromkeys(wanted := values.names(margins or (), list(imps.data.columns)))
    for text in formula or ():
        fit = pi.analyze(imps, text, model, level=level, **options.imputed.design_keywords(imps))
        results.append(fit)
        predictors = {name for each in fit.call.formula.predictors for name in each.columns}
        for name in filter(predictors.__contains__, wanted):
            results.append(pi.margins(fit, name))
            unused.pop(name, None)
    if unused:
        raise InputError(
            f"--margins names {next(iter(unused))!r}, which no --formula predicts from."
        )
    options.deliver(pi.report(imps, *results, **({"title": title} if title else {})))
