"""Runs the benchmarks and prints their tables as Markdown. Keep the machine otherwise idle."""

import importlib
import os
import platform
import re
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

import typer

from pyimpute._support.errors import require_choice

SECTIONS = (
    "versus_r",
    "designs",
    "models",
    "versus_others",
    "default_method",
    "small_jobs",
    "long_file",
    "growth",
    "threads",
    "scale",
    "start_up",
    "interfaces",
    "features",
)
# Run only when named.
LONG = ("whole_runs",)


def main(
    sections: Annotated[
        list[str] | None, typer.Argument(help=f"By default {', '.join(SECTIONS)}; also {LONG[0]}.")
    ] = None,
    match: Annotated[str, typer.Option(help="Only the rows whose name matches this pattern.")] = "",
) -> None:
    """Time pyimpute, with one BLAS thread throughout."""
    os.environ.update(dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1"))
    # An installed package has its bytecode, so no command should be timed compiling its source.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    warnings.simplefilter("ignore")
    for section in sections or ():
        require_choice("section", section, SECTIONS + LONG)
    print(_setting())
    for section in sections or SECTIONS:
        module = importlib.import_module(f"benchmarks.{section}")
        print(f"\n## {module.__doc__}\n")
        _print_table(
            {"job": name, **measure()}
            for name, measure in module.rows().items()
            if re.search(match, name)
        )


def _setting() -> str:
    from pyimpute._support.workers import usable_cores
    from rbridge import session
    from rbridge.doctor import PACKAGES
    from validation.versions import python_versions

    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    versions = python_versions() | session.versions(*PACKAGES)
    return f"{named[1] if named else platform.processor()}, {usable_cores()} cores. " + ", ".join(
        f"{name} {version}" for name, version in versions.items()
    )


def _print_table(rows: Iterable[Mapping[str, str]]) -> None:
    for number, row in enumerate(rows):
        if number == 0:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        print(f"| {' | '.join(row.values())} |", flush=True)


typer.run(main)
