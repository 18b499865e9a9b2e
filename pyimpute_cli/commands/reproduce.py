from pathlib import Path
from typing import Annotated

import typer

from pyimpute._support.errors import InputError
from pyimpute_cli import option_values as values
from pyimpute_cli.engines import EngineName
from pyimpute_cli.option_groups import Texts, option, with_groups
from pyimpute_cli.study_options import StudyOptions

Imputations = Annotated[int, typer.Option("--m", help="Imputations of each data set.")]
Replicates = Annotated[int, typer.Option(help="Data sets in each scenario.")]
MarSlope = Annotated[float, typer.Option(help="Under MAR, the log odds of a gap per SD.")]

reproduce = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@reproduce.callback()
def overview() -> None:
    """Run a paper's study again, beside its published tables.

    \b
    Examples:
      pyimpute reproduce demirtas --out demirtas
      pyimpute reproduce ahmed --out ahmed
    """


@reproduce.command()
@with_groups
def demirtas(
    *,
    distributions: Annotated[
        Texts, option("NAMES", "Such as normal,t,laplace; by default all 16.")
    ] = None,
    sizes: Annotated[Texts, option("ROWS", "By default 100,500,1000.")] = None,
    mechanisms: Annotated[Texts, option("NAMES", "By default MCAR,MAR.")] = None,
    cutoffs: Annotated[
        Texts, option("NAMES", "By default equal,falling,rising,ends,middle.")
    ] = None,
    replicates: Replicates = 1000,
    m: Imputations = 10,
    mar_slope: MarSlope = 1.0,
    engine: EngineName = "python",
    study: StudyOptions,
) -> None:
    """Demirtas (2006): impute and then cut, or cut and then impute?

    By default this runs all 480 scenarios, which takes some minutes.

    \b
    Examples:
      pyimpute reproduce demirtas --out report
      pyimpute reproduce demirtas --distributions normal,laplace --sizes 500
      pyimpute reproduce demirtas --distributions t --sizes 500 --replicates 100 --engine r
    """
    import validation

    part: dict[str, list] = {
        "distributions": values.names(distributions),
        "sizes": [_rows(text) for text in values.names(sizes)],
        "mechanisms": [name.upper() for name in values.names(mechanisms)],
        "cutoffs": values.names(cutoffs),
    }
    study.run(
        validation.reproduce_demirtas,
        **{name: chosen for name, chosen in part.items() if chosen},
        replicates=replicates,
        m=m,
        mar_slope=mar_slope,
        engine=engine,
    )


@reproduce.command()
@with_groups
def ahmed(
    *,
    data: Annotated[
        Path | None, option("FILE", "CDC's fixed-width file; by default a reconstruction.")
    ] = None,
    layout: Annotated[
        str | None, option("EDITION", "The file's: sadc2013, sadc2015, sadc2017 or national2005.")
    ] = None,
    hidden: Annotated[Texts, option("SHARES", "Of Q39; by default 0.1,0.2,0.3,0.4,0.5.")] = None,
    replicates: Replicates = 200,
    m: Imputations = 5,
    mar_slope: MarSlope = 1.0,
    draws: Annotated[int, typer.Option(help="Single imputations behind Tables 7 and 8.")] = 100,
    engine: EngineName = "python",
    study: StudyOptions,
) -> None:
    """Ahmed (2007): Tables 1 to 8, then the methods against a hidden truth.

    The tables use both engines wherever R is live; --engine chooses that of the simulation.

    \b
    Examples:
      pyimpute reproduce ahmed --out report
      pyimpute reproduce ahmed --data sadc_2017_state_n_z.dat --layout sadc2017
    """
    import pyimpute
    import validation
    from validation.papers.ahmed.hiding import HIDDEN

    if (data is None) != (layout is None):
        raise InputError("Give --data and --layout together: CDC's columns move in each edition.")
    study.run(
        validation.reproduce_ahmed,
        data and pyimpute.datasets.read_cdc(data, layout),  # type: ignore[arg-type]
        hidden=[values.number("hidden", text) for text in values.names(hidden)] or HIDDEN,
        replicates=replicates,
        m=m,
        mar_slope=mar_slope,
        draws=draws,
        engine=engine,
    )


def _rows(text: str) -> int:
    if not text.isdecimal():
        raise InputError(f"--sizes takes whole numbers of rows, not {text!r}.")
    return int(text)
