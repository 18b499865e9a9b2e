"""The seam between labelled data and arithmetic.

A public function checks and encodes its input, calls `engine[NORM].em(...)` on arrays, and labels
the result. Each model's `engine.py` holds the protocol that its arithmetic meets, and its `Seam`.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

from pyimpute._support.errors import InputError, option

Arithmetic = TypeVar("Arithmetic")


@dataclass(frozen=True)
class Seam(Generic[Arithmetic]):
    """A model's arithmetic: its module's `name` in other engines, and what imports its own."""

    name: str
    native: Callable[[], Arithmetic]


@dataclass(frozen=True)
class Engine:
    """Where the arithmetic is done: in a `backend` package with a module a model, or natively."""

    name: str
    backend: str | None = None

    def __getitem__(self, seam: Seam[Arithmetic]) -> Arithmetic:
        if self.backend is None:
            return seam.native()
        return cast(Arithmetic, importlib.import_module(f"{self.backend}.{seam.name}"))


NATIVE = Engine("python")


def require_native(engine: Engine, **options: object) -> None:
    """Refuse those of the options that were given, unless the arithmetic is our own."""
    if not isinstance(engine, Engine):
        raise InputError(f"Leave out {option('engine')}. To run R, import rbridge as pi instead.")
    for name, value in options.items():
        if value is not None and engine.name != NATIVE.name:
            raise InputError(
                f"{option(name)} is for the Python engine. Leave it out, or do not use R."
            )
