from pathlib import Path
from typing import Annotated

import typer

from pyimpute_cli.output import AsJson, show


def validate(
    seed: Annotated[int, typer.Option(help="Seed of the random checks.")] = 1,
    quick: Annotated[bool, typer.Option("--quick", help="Run a representative few.")] = False,
    only: Annotated[
        list[str] | None, typer.Option(help="Run one group of checks, such as norm; repeatable.")
    ] = None,
    require_r: Annotated[
        bool, typer.Option("--require-r", help="Fail unless every R package is live.")
    ] = False,
    record: Annotated[
        bool, typer.Option("--record", help="Refresh the recorded R output from live R.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(help="Folder for results.json and report.html.")
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Add each case's seconds and false-alarm bounds.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check that the native methods agree with R. The status is 0 only if all do."""
    import pandas as pd

    import validation

    result = validation.validate(
        seed=seed, quick=quick, only=only or (), require_r=require_r, record=record
    )
    if out is not None:
        result.save(out)
    if only or verbose:
        typer.echo(pd.DataFrame(result.seconds).T.round(2).to_string(), err=True)
    if verbose:
        for check in [*result.checks, *result.truth_checks]:
            if check.false_alarm > 1e-6:
                typer.echo(f"false alarm {check.false_alarm:.1e}  {check.name}", err=True)
        typer.echo(f"false alarm {result.false_alarm:.1e}  in all", err=True)
    show(result, result.record, as_json=as_json)
    raise typer.Exit(0 if result.passed else 1)
