"""Predictive mean matching: each recipient takes the value of a donor predicted to be like it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.chained.kernels.draws import (
    GATHERED,
    closest,
    match_donors,
    mend_edges,
    pick_lenders,
    read_keys,
    sort_keys,
)
from pyimpute.chained.reach import Reach
from pyimpute.chained.scales import Scale

_LENDERS, _LENDERS_A_ROOT = 250, 6
_LEAST_BLUR, _BLURRED_ROWS, _MORE_BLUR = 0.25, 200, 3.0
# What passes for normal: a chi-square, and a skewness that is excused up to so many rows.
_NORMAL_CHI_SQUARE, _NORMAL_SKEW, _MOST_EXCUSED, _AS_NORMAL = 4.0, 0.35, 1000, 0.5
# A column with so few values may hold codes, whose shares a blur would even out.
_MOST_CODES = 30


@dataclass(frozen=True, eq=False)
class Donors:
    """Observed values, sorted by their predictions; a recipient chooses among `count`.

    Among tied donors the drawn slopes change nothing, so the cumulative `masses` of a Bayesian
    bootstrap weigh them. `scale`, that of the predictions, and `reach` are given where the edges
    are to be mended.
    """

    predictions: Floats
    values: Floats
    masses: Floats
    count: int
    scale: Scale | None = None
    reach: Reach | None = None

    def among(self, pool: Bools) -> "Donors":
        """Some of them, whose values are then the only ones given."""
        values, reach = self.values[pool], self.reach
        if reach is not None:
            answers = np.unique(values)
            reach = replace(reach, answers=answers, limits=(answers[0], answers[-1]))
        predictions = self.predictions[pool]
        masses = np.append(0, np.diff(self.masses)[pool].cumsum())
        return replace(self, predictions=predictions, values=values, masses=masses, reach=reach)

    def match(self, wanted: Floats, fitted: Floats, rng: np.random.Generator) -> Floats:
        """A value for each recipient, from its drawn and its fitted prediction."""
        donors, count = (self.predictions, self.masses), min(self.count, len(self.values))
        uniforms = rng.random((2, len(wanted)))
        picked = match_donors(*donors, wanted, count, uniforms)
        if self.scale is None or self.reach is None:
            return self.values[picked]
        served, most = mend_edges(*donors, fitted, count, uniforms[1], picked)
        matched = self.values[picked]
        if most:
            rows = served.nonzero()[0]
            drawn = self.scale.back(wanted[rows] + self._residuals(picked[rows]))
            matched[rows] = closest(self.reach.answers, drawn)
            if most == GATHERED:
                gathered = served[rows] == GATHERED
                matched[rows[gathered]] = self.reach.nearest(drawn[gathered])
        return matched

    def _residuals(self, lenders: Ints | slice) -> Floats:
        assert self.scale is not None
        return self.scale.forward(self.values[lenders]) - self.predictions[lenders]


def line_up(
    predictions: Floats, values: Floats, rows: Ints, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """The predictions, values and masses of `Donors`, from those `rows`, which ascend."""
    keys, masses = sort_keys(predictions, rows), rng.standard_exponential(len(rows) + 1)
    keys.sort()
    return keys, read_keys(keys, rows, values, masses), masses


@dataclass(frozen=True, eq=False)
class Lenders(Donors):
    """Each recipient adds to its prediction a residual from a wide neighbourhood.

    A handful of donors would leave an outcome's likelihood too little to choose among. While a
    chain warms up, the residuals' `tuned_sd` stands in for that of its starting values.
    """

    tuned_sd: float | None = None

    def match(self, wanted: Floats, fitted: Floats, rng: np.random.Generator) -> Floats:
        assert self.scale is not None and self.reach is not None
        every, spread, blur = self._lent
        residuals = rng.standard_normal(len(wanted)) * (spread * blur)
        if blur < 1:
            count = len(self.predictions)
            width = min(max(_LENDERS, int(_LENDERS_A_ROOT * count**0.5)), count)
            lenders = self.predictions, self.masses, fitted, width, rng.random(len(wanted))
            residuals += every[pick_lenders(*lenders)] * (1 - blur**2) ** 0.5
        return self.reach.nearest(self.scale.back(wanted + residuals))

    @cached_property
    def _lent(self) -> tuple[Floats, float, float]:
        """Every donor's residual, their drawn standard deviation, and normal noise's share of it.

        The blur lets a tail grow past the last answer. Gaps may have emptied the tails, so
        residuals that look normal are taken to be so. Both allowances fade as the rows grow, the
        second only once a warm-up has filled the tails.
        """
        assert self.reach is not None
        every, count = self._residuals(slice(None)), len(self.predictions)
        centred = every - every.sum() / count
        squares = centred * centred
        variance = squares.sum() / count
        if len(self.reach.answers) <= _MOST_CODES or self.reach.closed or not variance:
            return every, 0.0, 0.0
        skew = squares @ centred / count / variance**1.5
        kurtosis = squares @ squares / count / variance**2 - 3
        halves = squares[: count // 2].sum() / variance / count - 0.5
        # Jarque and Bera's (1987) statistic, and a term for unequal variances.
        chi_square = count * (skew**2 / 6 + kurtosis**2 / 24 + 2 * halves**2)
        excused = count if self.tuned_sd else min(count, _MOST_EXCUSED)
        unlike = chi_square / (_NORMAL_CHI_SQUARE + excused * _NORMAL_SKEW**2 / 6)
        blur = _LEAST_BLUR * min(_BLURRED_ROWS / count, 1) ** 0.5 + _MORE_BLUR * np.exp(
            -(unlike**2)
        )
        spread = self.tuned_sd or float(np.diff(self.masses) @ squares / self.masses[-1]) ** 0.5
        return every, spread, 1.0 if unlike < _AS_NORMAL else float(blur / np.hypot(1, blur))
