"""The seam for a column's model: all that chained equations ask of one."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import InputError, col, cols
from pyimpute.data.columns import Column

Suits = Literal["any column", "numbers", "levels", "two levels", "numbers or levels in order"]


class Moments(NamedTuple):
    """The means of `x` and its cross-products about them. They hold for that very array only.

    Likewise for `y`: its mean or `level`, its `cross` products with `x`, and its sum of `squares`.
    """

    x: Floats
    means: Floats
    products: Floats
    y: Floats
    level: float
    cross: Floats
    squares: float


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows, as a column's model sees them.

    Attributes:
        column: The column to impute, with its `name`, `kind` and `levels`.
        x: (rows, predictors) numbers with no gap and no constant. Levels come as contrasts.
        sources: For each predictor, the name of the column that it comes from.
        y: The column's numbers, or its level codes from 0. None in the rows to fill.
        clusters: Each row's cluster, from 0, if there are clusters. This is mice's class
            variable, which is not in `x`.
        roles: For each predictor, mice's code: 1 for a fixed effect, 2 for a random one too, and
            3 and 4 for the same with its cluster means. None means all 1.
        names: Each predictor's own name, such as "age" or "sexmale", if `x` is in the data's units
            and R's contrasts.
        positions: Each row's place in the data, from 0.
        rest: With the rows to fit, all the other rows, which have no `y`.
        memory: With the rows to fit, a place to keep a starting point for the next visit of this
            chain to this column. It may be empty at any visit.
        moments: What the sampler already knows of `x`, if anything.
    """

    column: Column
    x: Floats
    sources: tuple[str, ...]
    y: Floats | None = None
    clusters: Ints | None = None
    roles: Ints | None = None
    names: tuple[str, ...] | None = None
    positions: Ints | None = None
    rest: "Rows | None" = None
    memory: dict[str, Any] = field(default_factory=dict)
    moments: Moments | None = None

    @property
    def observed(self) -> Floats:
        """`y`, in rows that have it."""
        assert self.y is not None
        return self.y

    @property
    def others(self) -> "Rows":
        """`rest`, or no rows if there is none."""
        return self.rest or replace(self.take(np.arange(0)), y=None)

    def take(self, rows: Ints) -> "Rows":
        """These of the rows, as in a bootstrap sample."""
        parts = {name: getattr(self, name) for name in ("x", "y", "clusters", "positions")}
        return replace(
            self, moments=None, **{name: a[rows] for name, a in parts.items() if a is not None}
        )


@dataclass(frozen=True, eq=False)
class Block:
    """Every row of several columns that are imputed together.

    Attributes:
        columns: The columns to impute.
        y: (rows, columns) numbers or level codes from 0, with NaN in the cells to fill.
        x: (rows, predictors) from outside the block. It, `clusters` and `roles` are as in `Rows`.
    """

    columns: tuple[Column, ...]
    y: Floats
    x: Floats
    clusters: Ints | None = None
    roles: Ints | None = None
    memory: dict[str, Any] = field(default_factory=dict)


class Model:
    """What a model of one column or of several says of itself.

    Attributes:
        suits: The columns that it can impute.
        caveat: What the result's notes must say of it, such as that it is improper.
        uses_predictors: False if it never looks at `x`.
    """

    suits: ClassVar[Suits] = "any column"
    caveat: ClassVar[str | None] = None
    uses_predictors: ClassVar[bool] = True

    def suitable(self, column: Column) -> bool:
        return {
            "any column": True,
            "numbers": not column.categorical,
            "levels": column.categorical,
            "two levels": column.categorical and len(column.levels) <= 2,
            "numbers or levels in order": column.has_order,
        }[self.suits]

    def require_suitable(self, column: Column) -> None:
        if not self.suitable(column):
            raise InputError(
                f"The model {self!r} is for {self.suits}, and column {col(column.name)} is "
                f"{column.kind}. Choose another model, or change the column's type."
            )

    def __repr__(self) -> str:
        return getattr(self, "name", type(self).__name__)


class Conditional(Model, ABC):
    """A model of one column given the others. Give an instance in `impute(models={column: ...})`.

    The three steps run at every visit of every chain, perhaps on several threads at once, so they
    keep no state: each is handed what the one before returned.

    >>> class HotDeck(pi.Conditional):
    ...     def fit(self, rows):
    ...         return rows.y
    ...
    ...     def draw_parameters(self, fit, rng):
    ...         return rng.choice(fit, len(fit))
    ...
    ...     def draw_values(self, parameters, rows, rng):
    ...         return rng.choice(parameters, len(rows.x))
    >>> imps = pi.impute(pi.datasets.tyrbs(), m=2, seed=1, models={"Q39": HotDeck()})
    >>> imps.diagnostics["models"].table.loc["Q39", "model"]
    'HotDeck'
    """

    @abstractmethod
    def fit(self, rows: Rows) -> Any:
        """Whatever the model learns from the rows that have the column."""

    def draw_parameters(self, fit: Any, rng: np.random.Generator) -> Any:
        """A draw from their posterior. With none, the default, intervals come out too narrow."""
        return fit

    @abstractmethod
    def draw_values(self, parameters: Any, rows: Rows, rng: np.random.Generator) -> Floats:
        """A number or level code for each row."""

    def log_likelihood(self, parameters: Any, rows: Rows) -> Floats | None:
        """Each row's log density of `rows.y`, if the model has one."""
        return None


class JointConditional(Model, ABC):
    """A model of a block of columns given the others."""

    @abstractmethod
    def draw_block(self, block: Block, rng: np.random.Generator) -> Floats:
        """`block.y` with its gaps filled."""


def caveats(models: Mapping[Hashable, object]) -> list[str]:
    """What a result owes its reader, given each column's model.

    Returns:
        A note for each model that has a caveat.

    >>> (note,) = pi.conditionals.caveats({"age": pi.conditionals.named("norm.nob")})
    >>> "improper" in note
    True
    """
    columns: dict[str, list[Hashable]] = {}
    for name, model in models.items():
        if isinstance(model, Model) and model.caveat:
            columns.setdefault(f"{model!r} {model.caveat}", []).append(name)
    return [f"{cols(names)}: {note}" for note, names in columns.items()]
