"""A faulty engine, and a stand-in for `pyimpute` that uses it. The real ones are never touched."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import pyimpute
from pyimpute._support.engine import NATIVE, Engine, Seam

Real = Callable[..., Any]  # the function that a faulty one stands in for


@dataclass(frozen=True, eq=False)
class Fault:
    """A mistake that an implementation could make.

    Attributes:
        name: The part that it is in, a colon, and what goes wrong.
        replaces: For an engine function such as "norm.da", the faulty one. It is given the real
            function and then the same arguments. A public function that does its own arithmetic
            is named alone, as "margins".
        cases: How the names of the ordinary cases that it can touch begin.
        samplers: The samplers whose calibration it can touch.
    """

    name: str
    replaces: Mapping[str, Callable[..., Any]]
    cases: tuple[str, ...] = ()
    samplers: tuple[str, ...] = ()

    @property
    def part(self) -> str:
        return self.name.partition(":")[0]

    @property
    def engine(self) -> Engine:
        return _FaultyEngine(NATIVE.name, replaces=self.replaces)

    @property
    def library(self) -> ModuleType:
        return _Served(pyimpute, self.engine, self.replaces)


@dataclass(frozen=True)
class _FaultyEngine(Engine):
    replaces: Mapping[str, Callable[..., Any]] = field(kw_only=True)

    def __getitem__(self, seam: Seam[Any]) -> Any:
        members = dict(vars(seam.native()))
        for name, real in members.items():
            if faulty := self.replaces.get(f"{seam.name}.{name}"):
                members[name] = partial(faulty, real)
        return SimpleNamespace(**members)


class _Served(ModuleType):
    """It keeps the original's name, so a case gets the seed that it has without the fault."""

    def __init__(self, original: ModuleType, engine: Engine, replaces: Mapping) -> None:
        super().__init__(original.__name__)
        self._original, self._engine, self._replaces = original, engine, replaces

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._original, name)
        if inspect.ismodule(found):
            return _Served(found, self._engine, {})
        if inspect.isfunction(found) and "engine" in inspect.signature(found).parameters:
            found = partial(found, engine=self._engine)
        return partial(self._replaces[name], found) if name in self._replaces else found
