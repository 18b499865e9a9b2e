"""The command's entry point: its subcommands, and how errors end it."""

import gc
import importlib
import pkgutil
import signal
import sys
import warnings
from typing import Annotated

import typer

import pyimpute
from pyimpute._support.errors import PyimputeError
from pyimpute_cli import commands
from pyimpute_cli.option_groups import with_groups
from pyimpute_cli.output import tell

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

for name in (module.name for module in pkgutil.iter_modules(commands.__path__)):
    command = getattr(importlib.import_module(f"{commands.__name__}.{name}"), name)
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=name)
    else:
        app.command()(with_groups(command))


@app.callback(invoke_without_command=True)
def overview(
    version: Annotated[bool, typer.Option("--version", help="Show the version and stop.")] = False,
) -> None:
    """Multiple imputation for survey data, with proof that it agrees with R.

    \b
    Examples:
      pyimpute inspect survey.csv
      pyimpute impute survey.csv --out long.csv --seed 1
      pyimpute analyze long.csv "Q39 ~ Q44 + Q30"
      pyimpute validate --quick
    """
    if version:
        typer.echo(pyimpute.__version__)
        raise typer.Exit


def main() -> None:
    # Unwinding on SIGTERM lets half-written drafts be removed and R be stopped.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    warnings.showwarning = lambda message, *_, **__: tell(message, "Warning: ")
    # Searching the imported libraries for garbage, then and at exit, takes a fifth of a short run.
    gc.set_threshold(500_000)
    try:
        app()
    except (PyimputeError, OSError, MemoryError) as error:
        tell(_described(error), "Error: ")
        sys.exit(1)
    finally:
        gc.freeze()


def _described(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Lower --m, or list some columns in --ignore."
    if isinstance(error, OSError) and error.strerror:
        return error.strerror + (f": {str(error.filename)!r}." if error.filename else ".")
    return str(error)
