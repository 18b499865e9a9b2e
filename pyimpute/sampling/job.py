"""What a method is given, and what it gives back."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import require_count
from pyimpute._support.seeds import resolve_seed
from pyimpute.data.columns import Column
from pyimpute.data.questionnaire import Questionnaire
from pyimpute.data.rules import Rules
from pyimpute.data.table import Table
from pyimpute.sampling.streams import DRAWING
from pyimpute.survey.design import Design, DesignArrays


@dataclass(frozen=True)
class Run:
    """How many imputations to make, from which seed, on how many threads (None: all that pay).

    `first` counts the imputations that this seed has made already.
    """

    m: int
    seed: int
    workers: int | None = None
    progress: bool | None = None
    first: int = 0

    def of_group(self, number: int) -> "Run":
        """The run of one group of `by`, with random numbers of its own."""
        key = np.random.SeedSequence([self.seed, number])
        return replace(self, seed=int(key.generate_state(1)[0] >> 1))

    def stream(self, imputation: int, stage: int = DRAWING) -> np.random.Generator:
        """An imputation's own random numbers, so that results do not depend on the workers.

        Each stage of a method (drawing, then mapping draws to levels) takes its own `stage`,
        from `streams`.
        """
        key = np.random.SeedSequence(self.seed, spawn_key=(stage, self.first + imputation))
        return np.random.Generator(np.random.PCG64(key))

    def streams(self, stage: int = DRAWING) -> list[np.random.Generator]:
        return [self.stream(imputation, stage) for imputation in range(self.m)]

    def shared(self, stage: int) -> np.random.Generator:
        """Random numbers that belong to the whole run: the same whatever `first` is."""
        return self.stream(-self.first, stage)


class ChainRun:
    """One chain of parameter draws, of which every `thin`-th is kept.

    A `monotone` one fills only the gaps that break a monotone pattern (Schafer 1997).
    """

    def __init__(self, steps: int, seed: int | None, thin: int = 1, monotone: bool = False) -> None:
        require_count("thin", thin)
        require_count("steps", steps, least=thin)
        self.steps, self.thin, self.monotone = int(steps), int(thin), monotone
        self.seed, self.kept = resolve_seed(seed), self.steps // self.thin
        self.stream = np.random.default_rng(self.seed)


@dataclass(frozen=True, eq=False)
class Recipe:
    """The call that made some imputations, and the `assign` and `subset` expressions since."""

    data: pd.DataFrame
    options: Mapping[str, Any]
    engine: Engine = NATIVE
    steps: Sequence[str | dict[str, str]] = ()


@dataclass(frozen=True, eq=False)
class Job:
    """`table` has gaps, and no empty or constant column. `frame` has the unmodelled columns too."""

    table: Table
    run: Run
    engine: Engine = NATIVE
    design: DesignArrays | None = None
    frame: pd.DataFrame | None = None
    known: Questionnaire = field(default_factory=Questionnaire)

    @property
    def rules(self) -> Rules:
        return self.known.rules


@dataclass(frozen=True, eq=False)
class Traces:
    """Monitored quantities along the chains: `values` is (chains, iterations, names)."""

    names: Sequence[str]
    values: Floats


@dataclass(frozen=True, eq=False)
class Draws:
    """`cells` is (m, gaps), in the table's order of gaps: numbers, or level codes.

    `settings` are the options as resolved, `notes` say what was done to make the model fit,
    `diagnostics` hold the method's own findings, and `left` names columns that it did not impute.
    `resume` keeps the fitted model, and gives the draws after more iterations. With `blanks`, a
    cell that is NaN was left on purpose. `python_parts` names what the method computed natively,
    whatever the engine.
    """

    cells: Floats
    settings: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    diagnostics: Mapping[Hashable, Any] = field(default_factory=dict)
    traces: Traces | None = None
    left: Sequence[Hashable] = ()
    resume: "Callable[[int], Draws] | None" = None
    blanks: bool = False
    python_parts: Sequence[str] = ()


@runtime_checkable
class Imputed(Protocol):
    """The result of `impute`, as a model's own checks read it."""

    data: pd.DataFrame
    columns: Sequence[Column]
    method: str
    settings: Mapping[str, Any]
    design: Design
    notes: Sequence[str]
    diagnostics: Mapping[Hashable, Any]

    def __len__(self) -> int: ...


def of_groups(settings: Mapping[str, Any], name: str) -> list[Any]:
    """A setting that the method resolved, once for each group that had its own model."""
    value: Any = settings.get(name)
    grouped = settings.get("by") is not None and isinstance(value, Mapping)
    return [each for each in (value.values() if grouped else [value]) if each is not None]


def of_columns(settings: Mapping[str, Any], name: str) -> list[Any]:
    """The values of a setting that has one for each column, in all the groups."""
    return [each for own in of_groups(settings, name) for each in own.values()]
