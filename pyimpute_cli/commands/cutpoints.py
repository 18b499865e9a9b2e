from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pyimpute._support.errors import InputError, listed
from pyimpute._support.messages import marked
from pyimpute_cli import option_values as values
from pyimpute_cli.engines import EngineName
from pyimpute_cli.file_options import DataFile, FileOptions, TypeOptions
from pyimpute_cli.option_groups import Texts, option
from pyimpute_cli.output import AsJson, show
from rbridge.engines import library

if TYPE_CHECKING:
    import pandas as pd

    from pyimpute.data.columns import Column


def cutpoints(
    file: DataFile,
    *,
    y: Annotated[str, typer.Option("--y", "--target", metavar="COLUMN", help="The outcome.")],
    above: Annotated[
        str | None, option("LEVEL", "Split an outcome of many levels above this one.")
    ] = None,
    x: Annotated[
        Texts,
        typer.Option(
            "--x", "--predictors", metavar="COLUMNS", help="What to cut; by default all with order."
        ),
    ] = None,
    statistic: Annotated[Literal["g2", "pearson"], typer.Option(help="What to maximise.")] = "g2",
    weights: Annotated[str | None, option("COLUMN", "Whole-number frequencies.")] = None,
    engine: EngineName = "python",
    as_json: AsJson = False,
    types: TypeOptions,
    reading: FileOptions,
) -> None:
    """Find each column's best cut against a two-valued outcome, with an exact p-value.

    \b
    Examples:
      pyimpute cutpoints survey.csv --y Q39 --above 1
      pyimpute cutpoints survey.sav --y smoker --x age,grade --statistic pearson --json
    """
    from pyimpute.data.columns import as_frame, column_names, decide_columns
    from pyimpute.data.table import as_categorical

    data = as_frame(reading.load(file).data)
    known = list(data.columns)
    taken = column_names("y", y, known) + column_names("weights", weights, known)
    chosen = column_names("x", values.names(x or (), known), known)
    typed = types.resolve(data, needed=[y, *chosen] if chosen else known)
    columns = {column.name: column for column in decide_columns(data, **typed)}
    chosen = chosen or [name for name in known if name not in taken and columns[name].has_order]
    if not chosen:
        raise InputError("No other column has an order. Give a text column's levels in --ordinal.")
    for name in (y, *chosen):
        if columns[name].categorical:
            data[name] = as_categorical(data[name], columns[name])
    outcome = _two_valued(data[y], columns[y], above)

    results = {}
    for name in chosen:
        if not columns[name].has_order:
            raise InputError(
                f"Column {name!r} has no order to cut ({columns[name].reason}). List it in "
                "--continuous, or its levels in --ordinal."
            )
        try:
            results[name] = library(engine).maxsel(
                data[name], outcome, statistic=statistic, weights=weights and data[weights]
            )
        except InputError as error:
            raise InputError(f"Cutting column {name!r}: {marked(error)}") from error
    against = y if above is None else f"{y} > {above}"
    show(
        "\n\n".join(f"x = {name}, against {against}\n{found}" for name, found in results.items()),
        lambda: {"y": y, "above": above, "columns": results},
        as_json=as_json,
    )


def _two_valued(series: "pd.Series", column: "Column", above: str | None) -> "pd.Series":
    if above is None:
        if series.nunique() != 2:
            raise InputError(
                f"Column {series.name!r} takes {series.nunique():,} values, and the outcome needs "
                "two. Split it with --above, which takes the highest level of the lower group."
            )
        return series
    if column.kind not in ("ordinal", "continuous"):
        raise InputError(f"Column {series.name!r} has no order. List its levels in --ordinal.")
    level = values.level("above", series, above)
    if column.categorical and level not in column.levels:
        raise InputError(f"--above must be one of {listed(column.levels)}, not {above!r}.")
    return (series > level).where(series.notna())
