from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pyimpute.imputation.registry import METHODS
from pyimpute_cli.engines import EngineName, Scheduler
from pyimpute_cli.file_options import DataFile, DesignOptions, FileOptions, TypeOptions
from pyimpute_cli.method_options import MethodFlags, method_options
from pyimpute_cli.option_groups import flag, option
from pyimpute_cli.output import AsJson, as_flags, show
from rbridge.engines import library

MethodName: Any = Literal[*METHODS]


def impute(
    file: DataFile,
    *,
    out: Annotated[
        Path | None,
        option("FILE", "A .csv, .xlsx, .parquet, .sav, .dta or .rds. [default: NAME_imputed.csv]"),
    ] = None,
    separate: Annotated[bool, flag("--separate", "Write a file for each imputation.")] = False,
    force: Annotated[bool, flag("--force", "Replace output that exists.")] = False,
    plan: Annotated[Path | None, option("FILE", "Follow this file from pyimpute plan.")] = None,
    method: Annotated[
        MethodName | None, typer.Option(help="How to impute. [default: chained]")
    ] = None,
    m: Annotated[
        int | None, typer.Option("--m", min=1, help="How many imputations. [default: 20]")
    ] = None,
    seed: Annotated[int | None, option("NUMBER", "Replays a run; by default drawn.")] = None,
    engine: EngineName = "python",
    workers: Annotated[int | None, option("COUNT", "Threads; by default all that pay.")] = None,
    scheduler: Scheduler = None,
    checkpoint: Annotated[
        Path | None, option("DIR", "Keep finished work here; the same command resumes.")
    ] = None,
    as_json: AsJson = False,
    types: TypeOptions,
    design: DesignOptions,
    reading: FileOptions,
    options: MethodFlags,
) -> None:
    """Fill a file's gaps m times, and write the result.

    The output is mice's long format, with the incomplete data as .imp 0. Separate the items of a
    list by commas, and repeat an option for each column or rule.

    \b
    Examples:
      pyimpute impute survey.csv --out long.csv --seed 1
      pyimpute impute survey.csv --na -99 --ordinal health=poor,fair,good --ignore comment
      pyimpute impute survey.sav --out long.sav --weights weight --skips 'Q57=no -> Q59=never'
      pyimpute impute survey.csv --method cat --margins Q12,Q39 --margins Q39,Q44 --engine r
    """
    from pyimpute.data.columns import as_frame
    from pyimpute.files import writing
    from pyimpute.imputation.planning.record import Plan

    source = reading.load(file)
    data, out = as_frame(source.data), out or Path(f"{file.stem}_imputed.csv")
    followed = Plan.read(plan) if plan else Plan()
    method = method or followed.method
    m = m or followed.options.get("m", 20)
    writing.plan(data, m, out, source=source, separate=separate, force=force)
    imps = library(engine).impute(
        data,
        method,
        m,
        seed=seed,
        plan=followed if plan else None,
        workers=workers,
        scheduler=scheduler,
        checkpoint=checkpoint,
        **types.resolve(data),
        **design.keywords(data),
        **method_options(options, data, method),
    )
    paths = writing.write(imps, out, source=source, separate=separate, force=force)
    written = " to ".join(map(str, dict.fromkeys([paths[0], paths[-1]])))
    show(
        f"{imps.to_text(as_flags)}\n\nWrote {written}",
        lambda: {
            "files": paths,
            "rows": len(data),
            "m": imps.m,
            "method": imps.method,
            "seed": imps.seed,
            "settings": imps.settings,
            "design": dict(imps.design),
            "columns": imps.types.rename_axis("column"),
            "notes": [as_flags(note) for note in (*source.notes, *imps.notes)],
        },
        as_json=as_json,
    )
