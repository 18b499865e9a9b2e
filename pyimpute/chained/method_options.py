"""The options of `impute(method="chained")`."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pyimpute._support.errors import InputError, option, require_count
from pyimpute.sampling.options import MethodOptions, flag

if TYPE_CHECKING:
    from pyimpute.chained.skips import Skips
    from pyimpute.conditionals.conditional import Conditional
    from pyimpute.data.columns import Names


@dataclass(frozen=True, kw_only=True)
class ChainedOptions(MethodOptions):
    """The options of `impute(method="chained")`.

    Attributes:
        predictors: Maps a column to the columns that predict it; by default all the others.
        models: Maps a column to "ordinal", "polr", "logistic", "multinomial", "matching", "pmm"
            "norm", "poisson", another of mice's methods such as "cart", or a `Conditional`.
        skips: Pairs of (if, then), each mapping columns to a value or a list of values.
        iterations: Sweeps through the columns; by default, until the chains have mixed.
        donors: How many nearest rows predictive mean matching chooses among.
        formula: An analysis, or a list of them, that the imputations are to be compatible with.
        find_terms: False keeps to main effects, and to the terms of `formula`.
    """

    predictors: Mapping[Hashable, Names] | None = flag("[COLUMN=]COLUMNS", "a column's predictors")
    models: Mapping[Hashable, str | Conditional] | None = flag("COLUMN=NAME", "a column's model")
    skips: Skips | None = flag("IF->THEN", "a rule, such as 'Q57=2 -> Q59=1'")
    iterations: int | None = flag("COUNT", "sweeps of the columns")
    donors: int = flag("COUNT", "donors for matching", 5)
    formula: str | Sequence[str] | None = flag("FORMULA", "an analysis to be compatible with")
    find_terms: bool = flag("", "look for products, curves and scales", True)

    @property
    def formulas(self) -> list[str]:
        given = [self.formula] if isinstance(self.formula, str) else self.formula or []
        if not isinstance(given, list | tuple) or not all(isinstance(x, str) for x in given):
            raise InputError(
                f"{option('formula')} takes text such as 'y ~ x * z', or a list of such. Name a "
                f"response's model in {option('models')}."
            )
        return list(given)

    def __post_init__(self) -> None:
        require_count("iterations", 1 if self.iterations is None else self.iterations)
        require_count("donors", self.donors)

    def orders(self, columns: list[Hashable]) -> list[tuple[Hashable, Hashable]]:
        """A spell's entry and its exit."""
        # The commands read these options at start-up, which must not load pandas.
        from pyimpute.formulas import read_formula
        from pyimpute.formulas.nodes import Binary, Call, Name, Node, Number

        def unscaled(node: Node) -> Node:
            match node:
                case (
                    Binary("/" | "*", inner, Number())
                    | Binary("*", Number(), inner)
                    | Binary("+", inner, Number(0.5 | 1))
                    | Call("I" | "as.numeric" | "log" | "sqrt", (inner,))
                ):
                    return unscaled(inner)
            return node

        found, spelled = [], {str(name): name for name in columns}
        for formula in (read_formula(text, columns) for text in self.formulas):
            time, entry = formula.response, formula.entry
            match formula.event and time.code and unscaled(time.code.tree):
                case Binary("-", Name(left), Name(entered)):
                    found.append((spelled[entered], spelled[left]))
                case None if entry and not entry.code:
                    found.append((entry.columns[0], time.columns[0]))
        return found

    def drawn_columns(self) -> list[Hashable]:
        # Options of the wrong shape are refused later, with their remedy.
        pairs = (
            [pair for pair in self.skips or () if isinstance(pair, list | tuple)]
            if isinstance(self.skips, list | tuple)
            else []
        )
        sides = [self.models, self.predictors, *(side for pair in pairs for side in pair)]
        return [name for side in sides if isinstance(side, Mapping) for name in side]
