from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from pyimpute._support.errors import InputError, listed
from pyimpute.analysis.models.registry import BUILT_IN
from pyimpute_cli.after_fit import AfterFit
from pyimpute_cli.engines import EngineName, Scheduler
from pyimpute_cli.imputed_files import (
    UNIMPUTED,
    ImputedFiles,
    ImputedOptions,
    Subpopulations,
    labelled,
    pooled_record,
)
from pyimpute_cli.option_groups import flag, option
from pyimpute_cli.output import AsJson, as_flags, show
from rbridge.engines import library

if TYPE_CHECKING:
    import pandas as pd

    from pyimpute import Imputations


def analyze(
    files: ImputedFiles,
    formula: Annotated[str, typer.Argument(metavar="FORMULA", help="Such as 'y ~ x + factor(z)'.")],
    *,
    model: Annotated[
        str, option("NAME", f"auto follows the formula and the response; or {', '.join(BUILT_IN)}.")
    ] = "auto",
    link: Annotated[str | None, option("NAME", "The link of polr, logistic or gamma.")] = None,
    augment: Annotated[bool, flag("--augment", "Keep a separated fit finite.")] = False,
    level: Annotated[float, typer.Option(help="The confidence level.")] = 0.95,
    ratios: Annotated[
        bool, flag("--ratios", "Add odds, rate, prevalence or hazard ratios.")
    ] = False,
    odds_ratios: Annotated[bool, flag("--odds-ratios", "Add the slopes as odds ratios.")] = False,
    engine: EngineName = "python",
    scheduler: Scheduler = None,
    as_json: AsJson = False,
    after: AfterFit,
    groups: Subpopulations,
    imputed: ImputedOptions,
) -> None:
    """Fit a formula to each imputation, and pool by Rubin's rules.

    The imputations may come from pyimpute impute, mice, Amelia, SPSS, Stata or SAS. A file
    without imputations gets the analysis of its complete cases.

    \b
    Examples:
      pyimpute analyze long.csv 'Q39 ~ Q44 + factor(Q30)' --odds-ratios
      pyimpute analyze long.csv 'health ~ age + sex' --ordinal health=poor,fair,good
      pyimpute analyze long.csv 'Surv(years, died) ~ smokes + strata(sex)' --ratios
      pyimpute analyze long.csv 'diabetes ~ sex + age' --margins sex --compare ratio
      pyimpute analyze imp_*.dta 'bmi ~ age' --weights weight --strata stratum --cluster psu
    """
    from pyimpute.analysis import calls
    from pyimpute.formulas import read_formula

    if "~" not in formula:
        raise InputError(f"The formula, such as 'y ~ x + z', comes last; not {formula!r}.")

    def needed(long: "pd.DataFrame") -> list[Hashable]:
        return [*read_formula(formula, long.columns).columns, *groups.columns(long)]

    imps, unimputed = imputed.read(files, needed)
    if model == "polr":
        _require_order(imps, read_formula(formula, imps.data.columns).response.name)
    options = {"link": link, "augment": augment, "level": level}
    options |= {"scheduler": scheduler} if scheduler else {}
    options |= groups.keywords(imps.data) | imputed.design_keywords(imps)
    data = calls.unimputed(imps) if unimputed else imps
    pooled = library(engine).analyze(data, formula, model, **options)
    if unimputed:
        pooled = replace(pooled, notes=[UNIMPUTED, *pooled.notes])
    pooled = after.apply(library(engine), pooled, imps.data)
    found = {
        "odds_ratios": pooled.odds_ratios() if odds_ratios else None,
        "ratios": pooled.ratios() if ratios else None,
    }
    shown = found["ratios" if ratios else "odds_ratios"]
    show(
        pooled.to_text(as_flags)
        + ("" if shown is None else f"\n\n{shown.to_string(float_format='%.4g')}"),
        lambda: (
            pooled_record(pooled)
            | {name: None if table is None else labelled(table) for name, table in found.items()}
        ),
        as_json=as_json,
    )


def _require_order(imps: "Imputations", response: str) -> None:
    """Other programs' text files lose the order of levels, which is never taken as alphabetical."""
    for column in imps.columns:
        if column.name == response and column.kind == "nominal" and len(column.levels) > 2:
            raise InputError(
                f"The response {response!r} has no order ({listed(column.levels)}). Add --ordinal "
                f"{response}=LOWEST,...,HIGHEST, or, if it has none, --model multinomial."
            )
