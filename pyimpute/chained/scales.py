"""The scale on which a column's regression is fitted (Box and Cox 1964)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.sampling.truncation import mirrored

_POWERS = (1.0, 0.5, 0.0)
_EM_STEPS, _LOWEST = 25, 10
# The gain in log-likelihood that a root or logarithm must show.
_LEAST_GAIN = 2.0
_HEAVY_SKEW, _HEAVY_GROWTH, _FEWEST_SKEWED, _LEAST_GAIN_A_ROW = 1.0, 0.3, 30, 0.08
# How far beyond the last answer a logarithm's origin may lie, in distances to the median.
_ORIGINS = 2.0 ** np.arange(-11, 3)
_LARGEST_LOG = np.log(np.finfo(float).max) - 1
_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True)
class Scale:
    """(x ** power - centre) / spread, with the logarithm for power 0. `spread` may be < 0.

    x is the value's distance from `origin`, in the direction `way`.
    """

    centre: float
    spread: float
    power: float = 1.0
    origin: float = 0.0
    way: float = 1.0

    @classmethod
    def of(cls, observed: Floats, power: float, origin: float = 0, way: float = 1) -> "Scale":
        plain = cls(0, 1, power, origin, way).forward(observed)
        return cls(float(plain.mean()), float(plain.std()), power, origin, way)

    def forward(self, values: Floats) -> Floats:
        if self.power != 1:
            with np.errstate(divide="ignore"):
                positive = np.maximum((values - self.origin) * self.way, 0)
                values = positive**self.power if self.power else np.log(positive)
            # A rule can solve a cell to a value that has no logarithm.
            values = np.where(np.isneginf(values), self.centre - _LOWEST * abs(self.spread), values)
        return (values - self.centre) / self.spread

    def back(self, scaled: Floats) -> Floats:
        values = self.centre + self.spread * scaled
        if self.power == 1:
            return values
        if not self.power:
            return self.origin + self.way * np.exp(np.minimum(values, _LARGEST_LOG))
        return self.origin + self.way * np.maximum(values, 0) ** (1 / self.power)

    def log_slope(self, values: Floats) -> Any:
        """The log of `forward`'s derivative, which turns a density into one of the values.

        For the power 1 it is one number.
        """
        level = math.log((self.power or 1) / abs(self.spread))
        if self.power == 1:
            return level
        distances = (values - self.origin) * self.way
        # The slope is infinite at the origin, which would make values there the likeliest of all.
        # Instead their density falls away past it, which leads them back.
        usual = np.abs(self.back(np.zeros(1)) - self.origin)
        logs = np.log(np.where(distances <= 0, usual, distances))
        return (self.power - 1) * logs + level + np.minimum(distances, 0) / usual


def normal_log_density(standard: Floats | float) -> Floats:
    return -0.5 * np.square(standard) - _LOG_ROOT_TWO_PI


def skewed_scale(design: Floats, values: Floats, every: Floats) -> Scale | None:
    """A logarithm, if it suits the regression of `values` on an orthonormal design.

    It is tried if they are heavily skewed, or if their errors grow with their mean. Its origin is
    fitted, beyond `every` answer, so that shifting a column changes nothing.
    """
    values = values[~np.isnan(values)]
    if len(values) < _FEWEST_SKEWED or not np.ptp(values):
        return None
    plain = Scale.of(values / (size := np.abs(values).max()), 1)
    plain = Scale(plain.centre * size, plain.spread * size)
    standard = plain.forward(values)
    means = (design @ standard) @ design
    errors, skew = np.abs(standard - means), standard**2 @ standard / len(values)
    # By how much the errors' size grows, for a standard deviation of the mean.
    growth = errors @ means / (errors.sum() * (means @ means / len(means)) ** 0.5 + 1e-9)
    if abs(skew) < _HEAVY_SKEW and abs(growth) < _HEAVY_GROWTH:
        return None
    way = int(np.sign(skew if abs(skew) >= _HEAVY_SKEW else growth))
    answers = np.unique(every[~np.isnan(every)])
    end, next_in = answers[::way][:2]
    offsets = (_ORIGINS * abs(np.median(values) - end)).clip(abs(next_in - end) / 2)
    scales = [plain, *(Scale.of(values, 0, end - way * offset, way) for offset in offsets)]
    scaled = np.array([scale.forward(values) for scale in scales])
    variances = (scaled - (scaled @ design.T) @ design).var(axis=1).clip(1e-12)
    fits = np.array([np.mean(scale.log_slope(values)) for scale in scales]) - np.log(variances) / 2
    fits[0] += _LEAST_GAIN_A_ROW + _LEAST_GAIN / len(values)
    return scales[best] if (best := int(fits.argmax())) else None


def choose_scale(x: Floats, y: Floats, low: Floats, high: Floats) -> Scale:
    """By the likelihood of a normal regression on `x`. Where `y` is NaN, it lies within limits."""
    seen = ~np.isnan(y)
    powers = _POWERS if y[seen].min() > 0 and (high[~seen] > 0).all() else _POWERS[:1]
    scales = [Scale.of(y[seen], power) for power in powers]
    solve = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T)
    fits = [_log_likelihood(scale, x, solve, y, low[~seen], high[~seen]) for scale in scales]
    fits[0] += _LEAST_GAIN
    return scales[int(np.nanargmax(fits))]


def _log_likelihood(
    scale: Scale, x: Floats, solve: Floats, y: Floats, low: Floats, high: Floats
) -> float:
    """Its maximum, by EM for the censored rows (Aitkin 1981)."""
    seen, scaled = ~np.isnan(y), np.nan_to_num(scale.forward(y))
    ends, variances, log_chance = scale.forward(np.array([low, high])), 0.0, np.zeros(0)
    for _ in range(1 if seen.all() else _EM_STEPS):
        mean = x @ (solve @ scaled)
        sd = max(np.sqrt((np.sum((scaled - mean) ** 2) + np.sum(variances)) / len(y)), 1e-6)
        a, b = ((ends - mean[~seen]) / sd).clip(-30, 30)
        _, lower, upper = mirrored(a, b)
        log_chance = upper + np.log(-np.expm1(np.minimum(lower - upper, -1e-12)))
        at_a, at_b = (np.exp(normal_log_density(end) - log_chance) for end in (a, b))
        scaled[~seen] = mean[~seen] + sd * (at_a - at_b).clip(a, b)
        variances = sd**2 * (1 + a * at_a - b * at_b - (at_a - at_b) ** 2).clip(0, 1)
    densities = normal_log_density((scaled - mean)[seen] / sd) + scale.log_slope(y[seen])
    return float(densities.sum() - seen.sum() * np.log(sd) + log_chance.sum())
