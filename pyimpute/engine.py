"""The seam between labelled data and arithmetic.

A public function checks and encodes its input, calls `engine.<model>.<function>` on arrays, and
labels the result. `pyimpute.native` is one engine; another is any package whose modules have the
same functions.
"""

import importlib
from dataclasses import dataclass
from types import ModuleType


@dataclass(frozen=True)
class Engine:
    """A package of array-level modules, each imported on first use."""

    name: str
    package: str

    def __getattr__(self, model: str) -> ModuleType:
        if model.startswith("_"):
            raise AttributeError(model)
        return importlib.import_module(f"{self.package}.{model}")


NATIVE = Engine("python", "pyimpute.native")
