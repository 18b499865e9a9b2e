"""One link of the chain, whatever its model, as the sampler sees it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Protocol

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import FitError, col
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.regression import Regression
from pyimpute.chained.restriction import Restriction
from pyimpute.chained.skips import UNKNOWN, Memory
from pyimpute.chained.ties import Visit
from pyimpute.conditionals.conditional import Conditional, Rows

_MOST_REDRAWS = 50


class Predictive(Protocol):
    """A link with its parameters drawn."""

    @property
    def deviance(self) -> float: ...

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        """A value for each case, from the model restricted so."""

    def chances(self, cases: Cases) -> Floats | None:
        """(levels, cases), if the model has them."""

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        """Of each case, given a value for each of their rows. Up to a constant; 0 if none."""


def flag_log_density(drawn: Predictive, cases: Cases, rows: Floats, flags: Bools) -> Floats:
    """Of a flag that may differ between the cases of one of the `rows`."""
    low, high = (drawn.log_density(cases, 0 * rows + each) for each in (0, 1))
    return np.where(flags, high, low)


class Link(ABC):
    """`known` is the target in the rows that are fitted, and NaN elsewhere.

    Its methods take the whole table's `cases`, and any imputed values to `learn` from as well.
    """

    regressions: Sequence[Regression] = ()

    def __init__(
        self, problem: ChainedProblem, layout: Layout, visit: Visit, part: float = 1.0
    ) -> None:
        """The visit fills that `part` of its column's gaps."""
        self.target, self.model = visit.target, problem.models[visit.target]
        if visit.outcome and self.model == "matching" and self.target in problem.structure.counts:
            self.model = "poisson"
        self.column, self.rules = problem.table.columns[visit.target], problem.rules
        self.known = problem.table.values[:, visit.target]
        if visit.target in problem.rules.state_counts:
            self.known = self.known.copy()
            self.known[self._unfitted(problem, visit)] = np.nan
        structure, weighing = problem.structure, problem.weighing(visit)
        without = [*visit.without, *visit.blind]
        without += [j for tied in visit.without for j in problem.logic.results.get(tied, ())]
        for outcome in [*(each.target for each in weighing), *[self.target] * visit.outcome]:
            without += structure.along[outcome]
        counted = [self.target, *visit.without] if visit.outcome else [v.target for v in weighing]
        self.predictors = problem.predictors(layout, self.target, without, counted)
        # With an outcome left out, the observed rows alone no longer show this column's model.
        self.learns_from_all = bool(weighing) or visit.outcome
        # Nor do they without a tied column or a band, on which the gaps may depend.
        bands = set(visit.blind).intersection(problem.logic.results.get(self.target, ()))
        self.learns_from_others = bool(visit.without) or 0 < len(bands) == len(visit.blind)
        # Gaps known to lie in an interval are no less informative than answers.
        self.censored = problem.censored_rows(self.target)
        self.predictors[[*structure.grouped.get(self.target, ())]] = False
        for source, least in structure.terms.get(self.target, {}).items():
            usable = all(self.predictors[each] for each in layout.extra(source).sources)
            self.predictors[source] = usable and part >= least
        self.firm = np.zeros_like(self.predictors)
        self.firm[[*structure.firm.get(self.target, ())]] = True

    def tune(self, cases: Cases, learn: Floats | None, rounds: int) -> float:
        """Learn what all the chains share, and return the loss on the pilot chain."""
        return 0.0

    def settle(
        self, cases: Cases, learn: Floats | None, rounds: int, rng: np.random.Generator
    ) -> None:
        """Tune for the last time, and prepare what makes a draw cheap."""
        self.tune(cases, learn, rounds)

    def learn_shape(self, cases: Cases, learn: Floats | None) -> bool:
        """Follow the density of an outcome's errors, and say whether it is other than normal."""
        return False

    def refit(self, cases: Cases, learn: Floats | None) -> float:
        """Follow the pilot chain, and return the loss there."""
        return 0.0

    def estimate(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive:
        """With the tuned parameters, where that costs less than a draw."""
        return self.draw(cases, learn, rng)

    @abstractmethod
    def draw(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive: ...

    @cached_property
    def answers(self) -> Floats:
        """The distinct observed values, in order."""
        return np.unique(self.known[~np.isnan(self.known)])

    def with_learned(self, learn: Floats | None) -> Floats:
        return self.known if learn is None else np.where(np.isnan(learn), self.known, learn)

    def first_allowed(self, allowed: Bools | Floats) -> Floats:
        """The level or named value of each case's first allowed state."""
        states = allowed.argmax(axis=0)
        if self.column.categorical:
            return states.astype(float)
        return np.append(self.rules.named[self.target], np.nanmean(self.known))[states]

    def dictated(
        self, states: Mapping[int, Ints], visit: Visit, rows: Ints, memory: Memory
    ) -> Bools:
        """Which rows' answers the rules dictate, so that they say nothing about the others."""
        unknown = {j: np.full_like(states[j], UNKNOWN) for j in visit.without if j in states}
        allowed = self.rules.allowed(self.target, {**states, **unknown}, rows, memory)
        return (allowed.sum(axis=0) == 1) & (self.column.categorical | ~allowed[-1])

    def _unfitted(self, problem: ChainedProblem, visit: Visit) -> Ints:
        states, categorical = self.rules.all_states(problem.table.values), self.column.categorical
        rows = np.flatnonzero(~np.isnan(self.known))
        skipped = self.dictated(states, visit, rows, {})
        if self.model in ("norm", "matching"):
            # Beside a gate's gap, a dictated value would still flatten the slopes and the errors.
            values, linked = self.known[rows], self.rules.linked(len(problem.models))[self.target]
            gaps = compress(problem.table.gap_rows, linked)
            unsure = np.isin(rows, np.concatenate([rows[:0], *gaps]))
            dictated = values[skipped]
            if self.model == "matching":
                # A value that is also given freely must keep its share.
                dictated = np.setdiff1d(dictated, values[~skipped & ~unsure])
            skipped |= unsure & np.isin(values, dictated)
        # One row stays for any level that would vanish, since a family needs them all.
        kinds = states[self.target][rows] * categorical
        for kind in np.setdiff1d(kinds, kinds[~skipped]):
            skipped[(kinds == kind).argmax()] = False
        return rows[skipped]


class Composite(Link):
    """A link whose parts are links."""

    @abstractmethod
    def parts(self, cases: Cases, learn: Floats | None) -> list[tuple[Link, Floats | None]]:
        """Each with the values that it learns from."""

    @abstractmethod
    def joined(self, cases: Cases, drawn: Sequence[Predictive]) -> Predictive: ...

    def tune(self, cases: Cases, learn: Floats | None, rounds: int) -> float:
        return sum(part.tune(cases, own, rounds) for part, own in self.parts(cases, learn))

    def settle(
        self, cases: Cases, learn: Floats | None, rounds: int, rng: np.random.Generator
    ) -> None:
        for part, own in self.parts(cases, learn):
            part.settle(cases, own, rounds, rng)

    def learn_shape(self, cases: Cases, learn: Floats | None) -> bool:
        return sum(part.learn_shape(cases, own) for part, own in self.parts(cases, learn)) > 0

    def refit(self, cases: Cases, learn: Floats | None) -> float:
        return sum(part.refit(cases, own) for part, own in self.parts(cases, learn))

    def estimate(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive:
        parts = self.parts(cases, learn)
        return self.joined(cases, [part.estimate(cases, own, rng) for part, own in parts])

    def draw(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive:
        parts = self.parts(cases, learn)
        return self.joined(cases, [part.draw(cases, own, rng) for part, own in parts])


class Hosted(Link):
    """A `Conditional`, refitted at every visit."""

    model: Conditional

    def __init__(self, problem: ChainedProblem, layout: Layout, visit: Visit) -> None:
        super().__init__(problem, layout, visit)
        self._features = np.flatnonzero(self.predictors[layout.sources] & (layout.sources >= 0))
        self._sources = tuple(layout.names[source] for source in layout.sources[self._features])

    def rows(self, cases: Cases, y: Floats | None = None) -> Rows:
        x = cases.features[self._features].T.astype(float)
        return Rows(
            self.column, x, self._sources, y, cases.clusters if len(cases.clusters) else None
        )

    def draw(self, cases: Cases, learn: Floats | None, rng: np.random.Generator) -> Predictive:
        known = self.with_learned(learn)
        fitted = np.flatnonzero(~np.isnan(known))
        rest = self.rows(cases.take(np.flatnonzero(np.isnan(known))))
        rows = replace(self.rows(cases.take(fitted), known[fitted]), rest=rest)
        parameters = self.model.draw_parameters(self.model.fit(rows), rng)
        densities = self.model.log_likelihood(parameters, rows)
        return _HostedDraw(self, parameters, 0.0 if densities is None else -2 * densities.sum())


@dataclass(frozen=True, eq=False)
class _HostedDraw:
    link: Hosted
    parameters: Any
    deviance: float

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        link, values = self.link, self._drawn(cases, rng)
        waiting = np.arange(len(values))
        for _ in range(_MOST_REDRAWS):
            odds = self._odds(values[waiting], restriction.take(waiting))
            if not len(waiting := waiting[rng.random(len(odds)) >= odds]):
                return values
            values[waiting] = self._drawn(cases.take(waiting), rng)
        # The model all but rules out what the rules demand: take an answer that they allow.
        answers = link.answers
        for row in waiting:
            odds = self._odds(answers, restriction.take(np.full(len(answers), row)))
            if odds.any():
                values[row] = answers[odds > 0][np.abs(answers[odds > 0] - values[row]).argmin()]
            elif restriction.interval is not None:
                values[row] = values[row].clip(*restriction.interval[:, row])
        return values

    def _odds(self, values: Floats, restriction: Restriction) -> Floats:
        odds, link = np.ones(len(values)), self.link
        if restriction.allowed is not None:
            odds *= restriction.allowed[
                link.rules.states(link.target, values), np.arange(len(values))
            ]
        if restriction.interval is not None:
            odds *= (values >= restriction.interval[0]) & (values <= restriction.interval[1])
        return odds

    def chances(self, cases: Cases) -> None:
        return None

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        values = cases.spread(values)
        found = self.link.model.log_likelihood(self.parameters, self.link.rows(cases, values))
        return np.zeros(len(values)) if found is None else found

    def _drawn(self, cases: Cases, rng: np.random.Generator) -> Floats:
        link, count = self.link, cases.count
        values = np.array(link.model.draw_values(self.parameters, link.rows(cases), rng), float)
        codes = np.arange(len(link.column.levels))
        usable = np.isin(values, codes) if link.column.categorical else np.isfinite(values)
        if values.shape != (count,) or not usable.all():
            raise FitError(
                f"The model {link.model!r} of column {col(link.column.name)} must draw a finite "
                "number, or a level's code from 0, for each row. Mend its draw_values."
            )
        return values
