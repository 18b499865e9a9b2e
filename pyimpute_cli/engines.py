"""The `--engine` option."""

import importlib
from types import ModuleType
from typing import Annotated, Literal

import typer

EngineName = Annotated[
    Literal["python", "r"], typer.Option("--engine", help="Compute natively, or in R.")
]


def library(engine: str) -> ModuleType:
    """`pyimpute` or `rbridge`, which have the same functions."""
    return importlib.import_module("rbridge" if engine == "r" else "pyimpute")
