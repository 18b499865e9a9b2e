"""A formula as it was read: its variables, terms and random effects."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pyimpute._support.errors import InputError, option
from pyimpute.formulas.expression import Expression
from pyimpute.formulas.nodes import (
    Call,
)


@dataclass(frozen=True)
class Variable:
    """A column, or `code` whose `columns` are these, under the labels that the data give them."""

    name: str
    columns: tuple[Hashable, ...]
    code: Expression | None = None

    @classmethod
    def of(cls, column: Hashable) -> "Variable":
        return cls(str(column), (column,))

    def __hash__(self) -> int:
        return hash(self.name)

    def calls(self, function: str) -> bool:
        tree = self.code and self.code.tree
        return isinstance(tree, Call) and tree.function == function


Term = tuple[Variable, ...]


def term_name(term: Term) -> str:
    return ":".join(variable.name for variable in term)


@dataclass(frozen=True)
class RandomEffects:
    """`(1 + x | g)`: an intercept and slopes that vary together between the levels of `group`."""

    group: Term
    terms: tuple[Term, ...] = ()
    intercept: bool = True

    @property
    def variables(self) -> list[Variable]:
        return [*self.group, *(variable for term in self.terms for variable in term)]


@dataclass(frozen=True)
class Formula:
    """Terms come in R's order: main effects, then interactions by degree.

    Attributes:
        event, entry: Given by `Surv(response, event)` or `Surv(entry, response, event)`.
        strata: The variables of every `strata()`, which are not among `terms`.
        random: Each `(terms | group)`. `(1 | a/b)` gives two, for a and for a:b.
        removed: Those that are in no term, as z is in `. - z`. As in R, their gaps drop rows.
        passed_over: The reserved columns that `.` would have stood for.
    """

    text: str
    response: Variable
    terms: tuple[Term, ...]
    offsets: tuple[Variable, ...] = ()
    intercept: bool = True
    event: Variable | None = None
    entry: Variable | None = None
    strata: tuple[Variable, ...] = ()
    random: tuple[RandomEffects, ...] = ()
    removed: tuple[Variable, ...] = ()
    passed_over: tuple[Hashable, ...] = ()

    @classmethod
    def additive(cls, response: Hashable, predictors: Sequence[Hashable]) -> "Formula":
        """`response ~ a + b + ...`, for any names and without loading the parser."""
        text = f"{response} ~ {' + '.join(map(str, predictors)) or 1}"
        return cls(text, Variable.of(response), tuple((Variable.of(name),) for name in predictors))

    @cached_property
    def predictors(self) -> list[Variable]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    @cached_property
    def variables(self) -> list[Variable]:
        return [self.response, *self.predictors, *self.offsets, *self.specials]

    @property
    def columns(self) -> list[Hashable]:
        """All that a model frame reads."""
        variables = (*self.variables, *self.removed)
        return list(dict.fromkeys(name for each in variables for name in each.columns))

    @cached_property
    def specials(self) -> list[Variable]:
        """The variables of `Surv()` beside the time, of `strata()` and of the random effects."""
        random = [variable for part in self.random for variable in part.variables]
        return [each for each in (self.event, self.entry, *self.strata, *random) if each]

    def require_plain(self, model: str, *, survival: bool = False, random: bool = False) -> None:
        """Refuse the parts that `model` would otherwise ignore."""
        if not survival and (self.event or self.strata):
            raise InputError(
                f"A {model} model takes no Surv() or strata(). They belong to a Cox model in "
                "analyze, as in Surv(time, died) ~ x + strata(site)."
            )
        if not random and self.random:
            raise InputError(
                f"A {model} model takes no random effects. Only analyze's linear mixed model "
                f"does; otherwise, for errors that allow for groups, set {option('cluster')}."
            )
