"""Counts from a Poisson regression, or a negative binomial one where they vary more."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.chained.cases import Cases
from pyimpute.chained.count_fit import excess_variance
from pyimpute.chained.regression import Parameters
from pyimpute.chained.restriction import Restriction

if TYPE_CHECKING:
    from pyimpute.chained.equation import Equation

_TRIES = 20


@dataclass(frozen=True, eq=False)
class Counts:
    """A count with mean m has the variance m + `excess` m²."""

    link: "Equation"
    parameters: Parameters
    excess: float

    @classmethod
    def of(cls, link: "Equation", parameters: Parameters, cases: Cases, y: Floats) -> "Counts":
        means = _means(link, cases, parameters.placing)[~np.isnan(y)]
        return cls(link, parameters, excess_variance(y[~np.isnan(y)], means))

    @property
    def deviance(self) -> float:
        return self.parameters.deviance

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        means = _means(self.link, cases, self.parameters.coefficients)
        values, waiting = np.empty(len(means)), np.arange(len(means))
        low, high = (0, np.inf) if restriction.interval is None else restriction.interval
        link, allowed = self.link, restriction.allowed
        for _ in range(_TRIES):
            values[waiting] = rng.poisson(rng.gamma(1 / self.excess, self.excess * means[waiting]))
            barred = allowed is not None and link.rules.bars(link.target, allowed, values)
            if not len(waiting := np.flatnonzero((values < low) | (values > high) | barred)):
                break
        values = values.clip(np.ceil(low), np.floor(high))
        if allowed is None:
            return values
        return np.where(allowed[-1], values, link.first_allowed(allowed))

    def chances(self, cases: Cases) -> None:
        return None

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        from scipy.special import betaln

        size = 1 / self.excess
        scaled = self.excess * _means(self.link, cases, self.parameters.coefficients)
        ways = -betaln(size, values + 1) - np.log(size + values)
        ways, values = cases.spread(ways), cases.spread(values)
        return ways + values * np.log(scaled) - (values + size) * np.log1p(scaled)


def _means(link: "Equation", cases: Cases, coefficients: Floats) -> Floats:
    return np.exp(link.predict(cases, coefficients)[0].clip(-30, np.log(10 * link.answers[-1])))
