"""What mice's sampler is given, and what it gives back. Columns are positions in the table."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.conditionals import JOINT_NAMES, Conditional, JointConditional, named, named_joint
from pyimpute.data.table import Table
from pyimpute.formulas import Expression, Formula

# The predictor matrix's code for a two-level model's class variable.
CLASS = -2
ORDERS = ("roman", "arabic", "monotone", "revmonotone")


@dataclass(frozen=True, eq=False)
class Block:
    """Columns that share a model: a method's name, "" for none, a passive term or a user's own.

    `formula`, if given, stands in for the block's row of the predictor matrix.
    """

    name: Hashable
    columns: tuple[int, ...]
    model: str | Expression | Conditional | JointConditional = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    formula: Formula | None = None

    @property
    def label(self) -> str:
        """The model as mice's method vector shows it."""
        return f"~{self.model}" if self.passive else str(self.model)

    @cached_property
    def conditional(self) -> Conditional | JointConditional | None:
        """None for no model, and for a passive term."""
        if not isinstance(model := self.model, str):
            return None if isinstance(model, Expression) else model
        make = named_joint if model in JOINT_NAMES else named
        return make(model, **self.arguments) if model else None

    @property
    def passive(self) -> bool:
        return isinstance(self.model, Expression)

    @property
    def joint(self) -> bool:
        return isinstance(self.conditional, JointConditional)

    @property
    def two_level(self) -> bool:
        """Whether it takes its class variable as clusters, and not as a predictor."""
        return self.joint or self.label.startswith("2l") or isinstance(self.model, Conditional)


@dataclass(frozen=True, eq=False)
class MiceProblem:
    """The model as it was asked for. Each engine then makes mice's edits to it.

    Attributes:
        table: Its `gap_rows` are the cells to impute.
        predictors: (blocks, columns) codes.
        visits: One of `ORDERS`, positions among the blocks, or None for the default.
        holdout: The rows that inform no model.
        start: (rows, columns) starting values, or None for random draws from the observed ones.
    """

    table: Table
    blocks: Sequence[Block]
    predictors: Ints
    visits: str | Sequence[int] | None
    post: Mapping[int, Expression | Callable[[pd.DataFrame], Any]]
    holdout: Bools
    start: Floats | None
    remove_constant: bool
    remove_collinear: bool
    eps: float


class Event(NamedTuple):
    """A row of mice's `loggedEvents`. Iteration 0 is the set-up."""

    iteration: int
    imputation: int
    column: Hashable
    model: str
    out: str


@dataclass(frozen=True, eq=False)
class Sampled:
    """The draws, and the model as it was run.

    Attributes:
        cells: (m, gaps), with NaN where nothing could be imputed.
        traces: (m, iterations, columns, 2): the mean and variance of the imputed cells.
        models: Each block's label.
        visits: Positions among the blocks.
    """

    cells: Floats
    traces: Floats
    models: Sequence[str]
    predictors: Ints
    visits: Sequence[int]
    events: Sequence[Event]
    resume: "Callable[[int], Sampled]"


def to_fill(table: Table, block: Block) -> int:
    """How many of a block's cells are to be imputed."""
    return sum(len(table.gap_rows[column]) for column in block.columns)
