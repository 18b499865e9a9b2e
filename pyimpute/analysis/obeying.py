"""Keeping shifted imputations within the rules that the unshifted ones obey."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.data.columns import Column
from pyimpute.data.fills import fill_of, make_fill
from pyimpute.data.questionnaire import (
    Questionnaire,
    breaches,
    limits,
    named_columns,
    read_questionnaire,
    scores,
    with_values,
)
from pyimpute.data.rules import as_operand, operands
from pyimpute.formulas import parse_expression
from pyimpute.imputation.result import Imputations


@dataclass(frozen=True, eq=False)
class Obedience:
    """A shifted value stops at its limits, and takes its derived columns and follow-ups along.

    A row that would still break a rule keeps its unshifted values.
    """

    imps: Imputations
    column: Column
    seed: int

    @cached_property
    def skips(self) -> list[Any]:
        found = [each.value for each in self.imps.findings if each.option == "skips"]
        return [*(self.imps.settings.get("skips") or ()), *found]

    @cached_property
    def named(self) -> list[Column]:
        ruled = named_columns(self.imps.rules, self.imps.columns)
        skipping = {name for pair in self.skips for side in pair for name in side}
        return [each for each in self.imps.columns if each in ruled or each.name in skipping]

    @cached_property
    def known(self) -> Questionnaire:
        return read_questionnaire(self.imps.data, self.imps.columns, self.imps.rules, {})

    @cached_property
    def followers(self) -> list[Hashable]:
        rules, moved = self.imps.rules, [self.column.name]
        for name in rules.order([each.name for each in self.named]):
            moved += [name] * bool(set(rules.needs(name)) & set(map(str, moved)))
        return moved[1:]

    @cached_property
    def clusters(self) -> Ints | None:
        design, groups = self.imps.design.read(self.imps.data), self.imps.rules.groups
        if self.imps.rules.grouped:
            return pd.factorize(self.imps.data[groups])[0]
        return None if design is None else design.clusters

    def shifted(self, draws: Floats) -> Imputations:
        """The imputations with those (m, gaps) numbers or codes in the column, if allowed."""
        imps, name = self.imps, self.column.name
        rows = imps.fills[name].rows
        if self.column not in self.named:
            fill = make_fill(imps.data[name], self.column, rows, draws)
            return replace(imps, fills={**imps.fills, name: fill})
        rng = np.random.default_rng(self.seed)
        frames = [self._frame(each, rows, drawn, rng) for each, drawn in enumerate(draws)]
        data, fills = imps.data, dict(imps.fills)
        for moved in (name, *self.followers):
            filled = np.any([frame[moved].notna() for frame in frames], axis=0)
            filled &= data[moved].isna().to_numpy()
            own = np.union1d(
                np.flatnonzero(filled), fills[moved].rows if moved in fills else rows[:0]
            )
            if len(own):
                fills[moved] = fill_of(pd.concat([frame[moved].iloc[own] for frame in frames]), own)
        return replace(imps, fills=fills)

    def _frame(
        self, each: int, rows: Ints, drawn: Floats, rng: np.random.Generator
    ) -> pd.DataFrame:
        imps, name, rules = self.imps, self.column.name, self.imps.rules
        before = imps.whole(each, [column.name for column in self.named]).reset_index(drop=True)
        drawn = self._within_limits(drawn, operands(before.iloc[rows], self.named))
        if rules.cluster_level.get(name) and self.clusters is not None:
            drawn = pd.Series(drawn).groupby(self.clusters[rows]).transform("first").to_numpy()
        frame = before.copy()
        moved = make_fill(frame[name], self.column, rows, drawn[None]).values(0)
        frame[name] = with_values(frame[name], rows, moved)
        for follower in self.followers:
            blank = rows[imps.data[follower].isna().to_numpy()[rows]]
            frame[follower] = with_values(
                frame[follower], blank, self._following(follower, frame.iloc[blank], rng)
            )
        worse = np.any(
            [new & ~old for old, new in zip(*map(self._broken, (before, frame)), strict=True)],
            axis=0,
        )
        for column in frame if np.any(worse) else ():
            frame[column] = frame[column].mask(worse, before[column].astype(frame[column].dtype))
        return frame

    def _following(
        self, name: Hashable, frame: pd.DataFrame, rng: np.random.Generator
    ) -> pd.Series:
        """A follow-up that comes to apply takes a value from the row's other imputations.

        If it has none there, it takes an observed one.
        """
        values = operands(frame, self.named)
        answers = self.imps.data[name].dropna()
        held = frame[name]
        if identity := self.known.identities.get(name):
            held = pd.Series(identity.values(values), frame.index)
        elif len(answers):
            spare = pd.Series(
                answers.array.take(rng.integers(len(answers), size=len(frame))), frame.index
            )
            if (fill := self.imps.fills.get(name)) is not None:
                others = (
                    pd.Series(fill.values(i), fill.rows, held.dtype)
                    for i in rng.permutation(self.imps.m)
                )
                for other in others:
                    held = held.fillna(other)
            held = held.fillna(spare)
        condition = self.imps.rules.applies.get(name)
        return (
            held.where(parse_expression(condition).holds(values))
            if isinstance(condition, str)
            else held
        )

    def _within_limits(self, drawn: Floats, values: Mapping[str, Any]) -> Floats:
        name, rules = self.column.name, self.imps.rules
        ends = [each[name] for each in (rules.bounds, rules.censored) if name in each]
        for owner, (below, above) in rules.bounds.items():
            ends += [(None, owner)] * (below == name) + [(owner, None)] * (above == name)
        for given in ends:
            low, high = limits(given, values)
            if self.column.categorical:
                codes = np.arange(len(self.column.levels), dtype=float)
                ordered = scores(as_operand(codes, self.column), name)
                low = ordered.searchsorted(np.nan_to_num(low, nan=-np.inf)).astype(float)
                past = ordered.searchsorted(np.nan_to_num(high, nan=np.inf), "right")
                high = (past - 1).astype(float)
            drawn = np.where(drawn < low, low, np.where(drawn > high, high, drawn))
        return drawn.clip(0, len(self.column.levels) - 1) if self.column.categorical else drawn

    def _broken(self, frame: pd.DataFrame) -> Iterator[Bools]:
        yield np.zeros(len(frame), dtype=bool)
        yield from (rows for *_, rows in breaches(frame, self.named, self.known, self.clusters))
        for condition, consequence in self.skips:
            yield (
                _meets(frame, condition)
                & ~_meets(frame, consequence)
                & frame[list(consequence)].notna().all(axis=1).to_numpy()
            )


def _meets(frame: pd.DataFrame, side: Mapping[Hashable, Any | Sequence[Any]]) -> Bools:
    listed = {name: x if pd.api.types.is_list_like(x) else [x] for name, x in side.items()}
    return frame[list(side)].isin(listed).all(axis=1).to_numpy()
