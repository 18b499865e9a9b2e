"""The values that a built-in link imputes, once its parameters are drawn."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pyimpute._support.arrays import Bools, Floats
from pyimpute.chained.cases import Cases
from pyimpute.chained.kernels.donors import closest
from pyimpute.chained.kernels.draws import chances_of
from pyimpute.chained.matching import Donors
from pyimpute.chained.problem import NUMERIC_MODELS
from pyimpute.chained.reach import Reach
from pyimpute.chained.regression import Parameters
from pyimpute.chained.residuals import Shape, Spread
from pyimpute.chained.restriction import Restriction
from pyimpute.chained.scales import normal_log_density
from pyimpute.conditionals.kernels import pick_levels
from pyimpute.sampling.truncation import truncated_normal

if TYPE_CHECKING:
    from pyimpute.chained.equation import Equation

_TRIES = 8


@dataclass(eq=False, slots=True)
class Drawn:
    """An equation with the parameters of each of its regressions."""

    link: "Equation"
    parameters: list[Parameters]
    donors: Donors | None = None
    spread: Spread | None = None
    shape: Shape | None = None

    @property
    def deviance(self) -> float:
        return sum(each.deviance for each in self.parameters)

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        link, own, allowed = self.link, self.parameters[0], restriction.allowed
        if link.model not in NUMERIC_MODELS:
            return self._levels(cases, 0, allowed, rng)
        wanted = link.predict(cases, own.coefficients)[0]
        if self.donors is None:
            values = self._normal(wanted, restriction.interval, rng)
            if allowed is None:
                return values
            return np.where(allowed[-1], values, link.first_allowed(allowed))
        fitted = wanted if own.placing is own.coefficients else link.predict(cases, own.placing)[0]
        sizes = None if self.spread is None else self.spread.at(cases, wanted)
        if allowed is None:
            values = self.donors.match(wanted, fitted, sizes, rng)
        else:
            values = self._matched_by_state(wanted, fitted, sizes, allowed, rng)
        if link.spike is not None:
            values[self._levels(cases, 1, self._open_parts(allowed), rng) == 1] = link.spike
        if restriction.interval is None:
            return values
        return self._within(values, wanted, cases, restriction, rng)

    def _open_parts(self, allowed: Bools | Floats | None) -> Bools | None:
        """(2, cases): whether the skip rules allow a value off the spike, and the spike."""
        if allowed is None:
            return None
        link = self.link
        state = link.rules.states(link.target, np.array([link.spike]))[0]
        # The last state is any value that no rule names, and so is never the spike alone.
        off = np.delete(allowed, state, axis=0).any(axis=0) | (allowed[-1] > 0)
        return np.array([off, allowed[state] > 0])

    def chances(self, cases: Cases) -> Floats | None:
        if self.link.model in NUMERIC_MODELS:
            return None
        odds = self._odds(cases, 0)
        return odds / odds.sum(axis=0)

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        """For matching, that of the regression which it rests on."""
        link, own = self.link, self.parameters[0]
        if link.model not in NUMERIC_MODELS:
            return self._log_chances(cases, 0, values)
        means = link.predict(cases, own.coefficients)[0]
        sds = own.sd if self.spread is None else own.sd * self.spread.at(cases, means)
        errors = (cases.spread(link.scale.forward(values)) - means) / sds
        logs = normal_log_density(errors) if self.shape is None else self.shape.log_density(errors)
        stretch = link.scale.log_slope(values)
        logs += (stretch if link.scale.power == 1 else cases.spread(stretch)) - np.log(sds)
        if link.spike is None:
            return logs
        at_spike = values == link.spike
        logs = np.where(cases.spread(at_spike), 0, logs)
        return self._log_chances(cases, 1, 1.0 * at_spike) + logs

    def _log_chances(self, cases: Cases, part: int, levels: Floats) -> Floats:
        return np.log(chances_of(self._odds(cases, part), cases.spread(levels)))

    def _odds(self, cases: Cases, part: int) -> Floats:
        linear = self.link.predict(cases, self.parameters[part].coefficients, part)
        return self.link.regressions[part].likelihood.family.odds(linear)

    def _levels(
        self, cases: Cases, part: int, allowed: Bools | Floats | None, rng: np.random.Generator
    ) -> Floats:
        odds = self._odds(cases, part)
        if allowed is not None:
            odds *= allowed
        return pick_levels(odds, rng.random(len(odds[0]))).astype(float)

    def _normal(
        self,
        means: Floats,
        interval: Floats | None,
        rng: np.random.Generator,
        sizes: Floats | float = 1.0,
    ) -> Floats:
        scale, sd = self.link.scale, self.parameters[0].sd * sizes
        if interval is None:
            return scale.back(means + sd * rng.standard_normal(len(means)))
        low, high = np.sort(scale.forward(interval) - means, axis=0) / sd
        # Clipping only undoes rounding error.
        return scale.back(means + sd * truncated_normal(low, high, rng)).clip(*interval)

    def _within(
        self,
        values: Floats,
        wanted: Floats,
        cases: Cases,
        restriction: Restriction,
        rng: np.random.Generator,
    ) -> Floats:
        """Donors outside the limits are drawn again; if that fails, the regression stands in."""
        assert restriction.interval is not None and self.donors is not None
        low, high = restriction.interval
        if not len(rows := np.flatnonzero((values < low) | (values > high))):
            return values
        tried = np.tile(rows, _TRIES)
        again = self.values(cases.take(tried), restriction.take(tried)._replace(interval=None), rng)
        inside = ((again >= low[tried]) & (again <= high[tried])).reshape(_TRIES, -1)
        values[rows] = again.reshape(_TRIES, -1)[inside.argmax(axis=0), np.arange(len(rows))]
        if len(rows := rows[~inside.any(axis=0)]):
            sizes = 1.0 if self.spread is None else self.spread.at(cases, wanted)[rows]
            drawn = self._normal(wanted[rows], restriction.interval[:, rows], rng, sizes)
            answers = self.link.answers
            first = answers.searchsorted(low[rows])
            last = answers.searchsorted(high[rows], "right") - 1
            nearest = closest(answers, drawn).clip(*answers.take([first, last], mode="clip"))
            if not (found := first <= last).all():
                limits = restriction.interval[:, rows]
                drawn = Reach(answers, (-np.inf, np.inf)).rounded(drawn, *limits).clip(*limits)
            values[rows] = np.where(found, nearest, drawn)
        return values

    def _matched_by_state(
        self,
        wanted: Floats,
        fitted: Floats,
        sizes: Floats | None,
        allowed: Bools | Floats,
        rng: np.random.Generator,
    ) -> Floats:
        assert self.donors is not None
        values = self.link.first_allowed(allowed)
        states = self.link.rules.states(self.link.target, self.donors.values)
        waiting = np.ones(len(values), dtype=bool)
        while waiting.any():
            pattern = allowed[:, waiting.argmax()] > 0
            rows, pool = ((allowed > 0) == pattern[:, None]).all(axis=0), pattern[states]
            waiting &= ~rows
            if pool.any():
                some = wanted[rows], fitted[rows], None if sizes is None else sizes[rows]
                values[rows] = self.donors.among(pool).match(*some, rng)
        return values
