from pathlib import Path
from typing import Annotated

import typer

from pyimpute_cli.commands.impute import MethodName
from pyimpute_cli.engines import EngineName
from pyimpute_cli.file_options import DataFile, DesignOptions, FileOptions, TypeOptions
from pyimpute_cli.method_options import MethodFlags, method_options
from pyimpute_cli.option_groups import flag, option
from pyimpute_cli.output import AsJson, as_flags, show
from rbridge.engines import library


def plan(
    file: DataFile,
    *,
    out: Annotated[Path | None, option("FILE", "Save the plan as TOML, to edit.")] = None,
    force: Annotated[bool, flag("--force", "Replace a plan that exists.")] = False,
    method: Annotated[MethodName, typer.Option(help="How to impute.")] = "chained",
    m: Annotated[int | None, typer.Option("--m", min=1, help="How many imputations.")] = None,
    seed: Annotated[int | None, option("NUMBER", "Fixes the draws.")] = None,
    engine: EngineName = "python",
    as_json: AsJson = False,
    types: TypeOptions,
    design: DesignOptions,
    reading: FileOptions,
    options: MethodFlags,
) -> None:
    """Show what impute would do with the same options, and why. Nothing is drawn.

    \b
    Examples:
      pyimpute plan survey.csv
      pyimpute plan survey.sav --weights weight --out plan.toml
      pyimpute impute survey.sav --plan plan.toml
    """
    from pyimpute._support.errors import InputError
    from pyimpute.data.columns import as_frame

    if out and out.exists() and out.samefile(file):
        raise InputError(f"{str(out)!r} is the data file. Choose another name for the plan.")
    data = as_frame(reading.load(file).data)
    made = library(engine).plan(
        data,
        method,
        m,
        seed=seed,
        **types.resolve(data),
        **design.keywords(data),
        **method_options(options, data, method),
    )
    if out:
        made.save(out, force=force)
    show(
        made.to_text(as_flags) + (f"\n\nWrote {out}" if out else ""),
        lambda: {
            "file": out,
            "method": made.method,
            "rules": [vars(each) for each in made.findings],
            "columns": made.table.rename_axis("column"),
            "notes": [as_flags(note) for note in made.notes],
        },
        as_json=as_json,
    )
