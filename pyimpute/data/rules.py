"""A questionnaire's rules, as a user declares them or as they are found."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pyimpute._support.errors import InputError, col, cols, option
from pyimpute._support.kinds import NUMBERS
from pyimpute.data.codes import categorical, whole_codes
from pyimpute.data.columns import Column, column_names
from pyimpute.data.table import encode_column
from pyimpute.formulas import parse_expression

Limit: TypeAlias = float | Hashable | None
Limits: TypeAlias = Mapping[Hashable, tuple[Limit, Limit]]


@dataclass(frozen=True)
class Finding:
    """A rule found in the data, as the option that would declare it.

    Attributes:
        option: A field of `Rules`; "skips", for one (if, then) pair; or "ignore".
        column: The column that it is about.
        value: That column's entry in the option.
        evidence: Why it is believed, in a sentence with counts.
    """

    option: Literal["applies", "derived", "bounds", "cluster_level", "groups", "skips", "ignore"]
    column: Hashable
    value: Any
    evidence: str


class FoundSkip(NamedTuple):
    """A pair for `skips=` that nobody declared, and that therefore never ends a run."""

    condition: Mapping[Hashable, Any]
    consequence: Mapping[Hashable, Any]


@dataclass(frozen=True)
class Rules:
    """What every completed row obeys, as `impute`'s options of the same names give it.

    Attributes:
        applies: Where each column exists: a condition, True for everywhere, or False for only
            where it was answered, as with a tick box.
        derived: Each column's expression, or False for none.
        bounds: Each column's (low, high): numbers, columns or None.
        censored: Likewise, where the gaps are known to lie between the two.
        cluster_level: Whether each column has one value in a cluster.
        groups: The repeated identifier whose rows share an effect, or False for none.
    """

    applies: Mapping[Hashable, str | bool] = field(default_factory=dict)
    derived: Mapping[Hashable, str | bool] = field(default_factory=dict)
    bounds: Limits = field(default_factory=dict)
    censored: Limits = field(default_factory=dict)
    cluster_level: Mapping[Hashable, bool] = field(default_factory=dict)
    groups: Hashable | None = None

    @property
    def grouped(self) -> bool:
        """Whether `groups` names a column. An array's first is named 0, which equals False."""
        return self.groups is not None and self.groups is not False

    @property
    def shared(self) -> list[Hashable]:
        """The columns that have one value in each cluster."""
        return [name for name, held in self.cluster_level.items() if held]

    def with_found(self, findings: Iterable[Finding]) -> "Rules":
        """What was declared of a column overrides what was found."""
        rules = self
        for each in findings:
            if each.option == "groups" and rules.groups is None:
                rules = replace(rules, groups=each.column)
            elif isinstance(own := getattr(rules, each.option, None), Mapping):
                merged: Any = {each.option: {**own, each.column: own.get(each.column, each.value)}}
                rules = replace(rules, **merged)
        return rules

    def needs(self, name: Hashable) -> list[Hashable]:
        """The columns, by their names as text, that settle where a column applies and its value."""
        rules = (self.applies.get(name), self.derived.get(name))
        expressions = [parse_expression(text) for text in rules if isinstance(text, str)]
        return [column for each in expressions for column in each.columns]

    def order(self, names: Sequence[Hashable]) -> list[Hashable]:
        """The columns with each after those that it needs. Circular rules are refused."""
        if not (self.applies or self.derived):
            return list(names)
        spelled = {str(name): name for name in names}
        graph = {name: [spelled[str(each)] for each in self.needs(name)] for name in names}
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            raise InputError(
                f"The rules of {cols(error.args[1][1:])} are circular: each rests on the next. "
                f"Drop one from {option('applies')} or {option('derived')}."
            ) from None


def read_rules(given: Mapping[str, Any], names: Sequence[Hashable]) -> Rules:
    """The rules among `impute`'s options, checked against the columns' names."""
    given = dict(given)
    if not isinstance(level := given.get("cluster_level"), Mapping | None):
        given["cluster_level"] = dict.fromkeys(column_names("cluster_level", level, names), True)
    examples = {
        "applies": "{'hours': \"has_job == 'yes'\"}",
        "derived": "{'bmi': 'kg / (cm / 100)^2'}",
        "bounds": "{'onset': (0, 'age')}",
        "censored": "{'lead': (None, 0.5)}",
        "cluster_level": "{'school_size': True}",
    }
    parts: dict[str, Any] = {}
    for keyword, example in examples.items():
        entries: Any = given.get(keyword)
        if not (entries.size if hasattr(entries, "size") else entries):
            continue
        if not isinstance(entries, Mapping):
            raise InputError(f"{option(keyword)} takes an entry for each column, as in {example}.")
        column_names(keyword, list(entries), names)
        check = _limits if keyword in ("bounds", "censored") else _expression
        parts[keyword] = {name: check(keyword, name, v, names) for name, v in entries.items()}
    if (groups := given.get("groups")) is not False:
        column_names("groups", None if groups is None else [groups], names)
    rules = Rules(**parts, groups=groups)
    rules.order(names)
    for name in rules.censored:
        if rules.derived.get(name):
            raise InputError(f"Column {col(name)} is both derived and censored. Keep one.")
    return rules


def _expression(keyword: str, name: Hashable, given: Any, names: Sequence[Hashable]) -> str | bool:
    if isinstance(given, bool) and (keyword != "derived" or not given):
        return given
    if keyword == "cluster_level" or not isinstance(given, str):
        raise InputError(f"{option(keyword)} cannot take {given!r} for column {col(name)}.")
    expression = parse_expression(given)
    column_names(keyword, expression.columns, map(str, names))
    if not expression.rowwise:
        raise InputError(
            f"The rule of column {col(name)}, {given!r}, looks at other rows. Write it with fixed "
            "numbers, or add the column after imputing, with assign."
        )
    return given


def _limits(keyword: str, name: Hashable, given: Any, names: Sequence[Hashable]) -> tuple:
    if not (isinstance(given, Sequence | np.ndarray) and len(given) == 2) or isinstance(given, str):
        raise InputError(
            f"{option(keyword)} needs (low, high) for column {col(name)}, not {given!r}. Each is a "
            "number, a column or None."
        )
    low, high = (None if isinstance(x, Real) and not math.isfinite(x) else x for x in given)
    if name in column_names(keyword, limiting_columns((low, high)), names):
        raise InputError(f"Column {col(name)} cannot limit itself. Mend {option(keyword)}.")
    if isinstance(low, Real) and isinstance(high, Real) and not float(low) < float(high):
        raise InputError(
            f"The low limit of column {col(name)} in {option(keyword)} must be under its high one."
        )
    return low, high


def limiting_columns(limits: Iterable[Limit]) -> Iterator[Hashable]:
    return (limit for limit in limits if not isinstance(limit, Real | None))


def as_operand(values: Any, column: Column) -> Any:
    """Numbers or level codes as a rule reads them. Levels that are numbers count as those."""
    if not column.categorical:
        return values
    if column.levels.inferred_type in NUMBERS:
        return np.append(column.levels.to_numpy(dtype=float), np.nan)[whole_codes(values)]
    if column.levels.inferred_type == "boolean":
        return column.levels.astype("boolean").array.take(whole_codes(values), allow_fill=True)
    return categorical(values, column.levels, ordered=column.kind == "ordinal")


def operands(frame: pd.DataFrame, columns: Iterable[Column]) -> dict[str, Any]:
    """The columns as a rule's expression takes them."""
    return {
        str(each.name): frame[each.name].array
        if each.kind == "ignored"
        else as_operand(encode_column(frame[each.name], each), each)
        for each in columns
    }
