"""Rules set against the data, before any model: which cells exist, and which follow by logic."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import InputError, col, option
from pyimpute.data.columns import Column
from pyimpute.data.identities import Identity, as_floats, digits_of, is_number, learn_identity
from pyimpute.data.rules import Limit, Rules, limiting_columns, operands
from pyimpute.formulas import Expression, parse_expression


@dataclass(frozen=True, eq=False)
class Questionnaire:
    """What the rules say of a frame's cells.

    Attributes:
        blank: For each column that has any, the blank cells that are sure not to apply.
        varying: The columns whose cells may apply in one imputation and not in another.
        identities: Of the derived columns, each after those that it needs.
    """

    rules: Rules = field(default_factory=Rules)
    blank: Mapping[Hashable, Bools] = field(default_factory=dict)
    varying: Sequence[Hashable] = ()
    identities: Mapping[Hashable, Identity] = field(default_factory=dict)

    def gaps(self, series: pd.Series) -> Bools:
        """The blank cells that may need a value."""
        return series.isna().to_numpy() & ~self.blank.get(series.name, np.False_)

    def take(self, rows: Ints) -> "Questionnaire":
        blank = {name: cells[rows] for name, cells in self.blank.items()}
        return Questionnaire(self.rules, blank, self.varying, self.identities)


def named_columns(rules: Rules, columns: Sequence[Column]) -> list[Column]:
    """Those that some rule is about, or reads."""
    limits = [*rules.bounds.values(), *rules.censored.values()]
    owners = [*rules.applies, *rules.derived, *rules.bounds, *rules.censored, *rules.cluster_level]
    read = [name for owner in owners for name in rules.needs(owner)]
    read += [name for each in limits for name in limiting_columns(each)]
    names = set(map(str, [*owners, *read]))
    return [column for column in columns if str(column.name) in names] if names else []


def read_questionnaire(
    frame: pd.DataFrame, columns: Sequence[Column], rules: Rules, unasked: Mapping[Hashable, Bools]
) -> Questionnaire:
    named = {column.name: column for column in named_columns(rules, columns)}
    values = operands(frame, named.values())
    blank = {name: cells for name, cells in unasked.items() if rules.applies.get(name) is not True}
    open_cells: dict[str, Bools] = {}
    varying, identities = [], {}
    for name in rules.order(list(named)):
        empty, condition = frame[name].isna().to_numpy(), rules.applies.get(name, True)
        if condition is False:
            blank[name] = empty
        elif isinstance(condition, str):
            never, unsure = _where_false(parse_expression(condition), values, open_cells)
            _require_answers(name, condition, never[~empty], unsure[~empty])
            blank[name] = blank.get(name, False) | (empty & never)
            varying += [name] * bool((unsure & empty & ~blank[name]).any())
        gaps = empty & ~blank.get(name, np.False_)
        if isinstance(text := rules.derived.get(name), str):
            identities[name] = learn_identity(str(name), text, values)
        elif named[name].kind == "ignored":
            gaps = np.zeros(len(frame), dtype=bool)
        open_cells[str(name)] = gaps
    blank = {name: cells for name, cells in blank.items() if cells.any()}
    return Questionnaire(rules, blank, varying, identities)


def _where_false(
    condition: Expression, values: Mapping[str, Any], open_cells: Mapping[str, Bools]
) -> tuple[Bools, Bools]:
    """The rows where a condition cannot come true, and those where it rests on a gap."""
    holds, text = condition.holds(values), condition.text
    gaps = [open_cells[each] for each in condition.columns]
    unsure = np.any([np.zeros_like(holds), *gaps], axis=0)
    if "is.na" not in text and "%in%" not in text:
        # Under R's logic, what is true or false beside a gap is so whatever fills it.
        unsure &= ~(holds | parse_expression(f"!({text})").holds(values))
    return ~(holds | unsure), unsure


def _require_answers(name: Hashable, text: str, never: Bools, unsure: Bools) -> None:
    if (never | unsure).all() and never.any():
        raise InputError(
            f"Column {col(name)} is said to apply where {text}, but that holds in none of the rows "
            f"that answered it. Check the condition in {option('applies')}, and its spelling."
        )


def deduce(
    frame: pd.DataFrame, columns: Sequence[Column], known: Questionnaire, clusters: Ints | None
) -> pd.DataFrame:
    """The frame with the gaps filled that the rules leave no doubt about."""
    if not (known.identities or known.rules.cluster_level):
        return frame
    frame, named = frame.copy(deep=False), {c.name: c for c in named_columns(known.rules, columns)}
    values, spelled = operands(frame, named.values()), {str(name): name for name in named}

    def fill(name: Hashable, rows: Bools, found: Any) -> None:
        rows = rows & known.gaps(frame[name]) & ~np.asarray(pd.isna(found))
        if isinstance(condition := known.rules.applies.get(name), str):
            rows &= parse_expression(condition).holds(values)
        if rows.any():
            frame[name] = series = with_values(frame[name], np.flatnonzero(rows), found[rows])
            numeric = is_number(values[str(name)]) and is_number(found)
            values[str(name)] = as_floats(series.astype(float)) if numeric else series.array

    everywhere, shared = np.ones(len(frame), dtype=bool), known.rules.shared
    for name in shared:
        fill(name, everywhere, frame[name].groupby(clusters).transform("first").array)
    for identity in reversed(list(known.identities.values())):
        for part in sorted(identity.solutions, key=lambda each: spelled[each] not in shared):
            if named[name := spelled[part]].kind != "ignored" and is_number(held := values[part]):
                found = identity.solve(part, values, digits_of(held))
                fits = ~identity.broken({**values, part: found})
                fits &= _can_hold(frame[name], held, found)
                fits &= ~_out_of_bounds(part, known.rules, values | {part: found})
                solved = pd.Series(np.where(fits, found, np.nan))
                if name in shared:
                    solved = solved.groupby(clusters).transform("first")
                fill(name, everywhere, solved.to_numpy())
    for name, identity in known.identities.items():
        fill(name, everywhere, identity.values(values))
    return frame


def _out_of_bounds(name: str, rules: Rules, values: Mapping[str, Any]) -> Bools:
    """Where it breaks its own limits, or is a limit that another column breaks."""
    outside = np.zeros(len(values[name]), dtype=bool)
    for owner, given in rules.bounds.items():
        for side, limit in enumerate(limits(given, values)):
            if name in (str(owner), str(given[side])):
                held = scores(values[str(owner)], owner)
                outside |= held > limit if side else held < limit
    return outside


def _can_hold(series: pd.Series, held: Floats, found: Floats) -> Bools:
    if isinstance(series.dtype, pd.CategoricalDtype):
        return np.isin(found, series.cat.categories)
    return np.isfinite(found) & ((found >= 0) | (held < 0).any())


def with_values(series: pd.Series, rows: Ints, values: Any) -> pd.Series:
    """A copy with those cells, in its own dtype if that can hold them."""
    values, series = pd.Series(values), series.copy()
    if not len(rows):
        return series
    if series.isna().all():
        return values.set_axis(rows).reindex(range(len(series))).set_axis(series.index)
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = series.cat.categories
        if levels.inferred_type in ("interval", "string"):
            spelled = {str(level): level for level in levels}
            values = values.map(lambda v: spelled.get(str(v), v), na_action="ignore")
        new = pd.Index(values.dropna().astype(object).unique()).difference(levels)
        series = series.cat.add_categories(new)
        if len(new) and is_number(levels):
            series = series.cat.reorder_categories(series.cat.categories.sort_values())
    elif series.dtype.kind in "iu" and is_number(values) and (values.dropna() % 1).any():
        series = series.astype(float)
    cells = values.astype(object).where(values.notna(), None)
    series.iloc[rows] = pd.array(cells, dtype=series.dtype)
    return series


def limits(given: tuple[Limit, Limit], values: Mapping[str, Any]) -> Iterator[Floats | float]:
    """The low and the high limit, with NaN for none."""
    for limit in given:
        if isinstance(limit, Real | None):
            yield np.nan if limit is None else float(limit)
        else:
            yield scores(values[str(limit)], limit)


def scores(operand: Any, name: Hashable) -> Floats:
    """What a limit is compared with: numbers, or the positions of ordered labels from 1."""
    if getattr(operand, "ordered", False):
        return np.where(operand.codes < 0, np.nan, operand.codes + 1.0)
    if not is_number(operand):
        raise InputError(f"Column {col(name)} has no order, so it can neither have nor be a limit.")
    return as_floats(operand)


def breaches(
    frame: pd.DataFrame,
    columns: Sequence[Column],
    known: Questionnaire,
    clusters: Ints | None,
    *,
    completed: bool = True,
) -> Iterator[tuple[Hashable, str, Bools]]:
    """For each rule: its column, what its breach is called, and the rows that break it."""
    rules, named = known.rules, named_columns(known.rules, columns)
    values = operands(frame, named)
    open_cells = {
        str(c.name): known.gaps(frame[c.name]) & (c.kind != "ignored")
        for c in (() if completed else named)
    }
    for name, text in rules.applies.items():
        if isinstance(text, str):
            condition = parse_expression(text)
            if completed:
                false = ~condition.holds(values)
            else:
                false = _where_false(condition, values, open_cells)[0]
            yield name, f"have an answer though not {text}", frame[name].notna().to_numpy() & false
    for name, identity in known.identities.items():
        yield name, f"are not {identity.expression}", identity.broken(values)
    for name, given in rules.bounds.items():
        (low, high), held = limits(given, values), scores(values[str(name)], name)
        yield name, f"lie outside {given}", (held < low) | (held > high)
    for name in rules.shared:
        mixed = frame[name].groupby(clusters).transform("nunique").to_numpy() > 1
        yield name, "differ within their cluster", mixed & frame[name].notna().to_numpy()
