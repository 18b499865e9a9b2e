"""Predictive mean matching: each recipient takes the value of a donor predicted to be like it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute.chained.kernels.donors import (
    EDGE,
    GATHERED,
    POOR,
    closest,
    match_donors,
    match_in_plane,
    mend_matches,
    pick_lenders,
    read_keys,
    sort_keys,
)
from pyimpute.chained.ranks import Ranks
from pyimpute.chained.reach import Reach
from pyimpute.chained.residuals import unlike_normal
from pyimpute.chained.scales import Scale

# A donor whose prediction is off by more than so many residual standard deviations is a poor match.
_NEAR = 0.25
# A difference in the errors' sizes counts so many times more, since a poor mean can be mended.
_SIZE_WEIGHT = 4.0
# A donor whose errors are so many times larger or smaller is a poor match too.
_UNLIKE_SIZES = 1.25
# Times the donors. Fewer rows than this at the edges lose nothing by staying within the answers.
_MANY_AT_EDGES = 0.02
# On a log scale, a prediction passes the donors' by at most this part of their range.
_PAST_DONORS = 0.25
_LENDERS, _LENDERS_A_ROOT = 250, 6
_LEAST_BLUR, _BLURRED_ROWS, _MORE_BLUR = 0.25, 200, 3.0
# What passes for normal: a chi-square, and a skewness that is excused up to so many rows.
_NORMAL_CHI_SQUARE, _NORMAL_SKEW, _MOST_EXCUSED, _AS_NORMAL = 4.0, 0.35, 1000, 0.5
# A column with so few values may hold codes, whose shares a blur would even out.
_MOST_CODES = 30


@dataclass(eq=False)
class Donors:
    """Observed values, sorted by their predictions; a recipient chooses among `count`.

    Attributes:
        masses: The cumulative weights of a Bayesian bootstrap. Among tied donors the drawn slopes
            change nothing, so these weigh them.
        sizes: The expected sizes of their residuals, relative to 1, if those vary.
        sd, scale, reach: The residuals' standard deviation, the predictions' scale and the possible
            values, which are given where poor matches are to be mended.
        curved: Whether the predictions have long tails, so that values must follow them outwards.
        warming: Whether the chain is still leaving its random start, and must not extrapolate it.
        ranks: Where many rows share each answer, what moves a mended match along them.
    """

    predictions: Floats
    values: Floats
    masses: Floats
    count: int
    sizes: Floats | None = None
    sd: float = 1.0
    scale: Scale | None = None
    reach: Reach | None = None
    curved: bool = False
    warming: bool = False
    ranks: Ranks | None = None

    def among(self, pool: Bools) -> "Donors":
        """Some of them, whose values are then the only ones given."""
        some = replace(self, predictions=self.predictions[pool], values=self.values[pool])
        some.masses, some.ranks = np.append(0, np.diff(self.masses)[pool].cumsum()), None
        some.sizes = None if self.sizes is None else self.sizes[pool]
        if self.reach is not None:
            answers = np.unique(some.values)
            some.reach = replace(self.reach, answers=answers, limits=(answers[0], answers[-1]))
        return some

    def match(
        self, wanted: Floats, fitted: Floats, sizes: Floats | None, rng: np.random.Generator
    ) -> Floats:
        """A value for each recipient, by its drawn and fitted predictions and error's size."""
        donors, count = (self.predictions, self.masses), min(self.count, len(self.values))
        uniforms = rng.random(len(wanted))
        if sizes is None or self.sizes is None:
            picked = match_donors(*donors, wanted, count, uniforms)
        else:
            weight = _SIZE_WEIGHT * self.sd
            second = self.sizes * weight, sizes * weight
            picked = match_in_plane(*donors, wanted, count, uniforms, second)
        if self.scale is None or self.reach is None:
            return self.values[picked]
        rows, ways = mend_matches(
            *donors, (wanted, fitted), count, _NEAR * self.sd, uniforms, picked
        )
        if sizes is not None and self.sizes is not None:
            # Where predictions barely differ, the nearest donors may all be of another group.
            unlike = np.abs(np.log(self.sizes[picked] / sizes)) > np.log(_UNLIKE_SIZES)
            unlike[rows] = False
            rows = np.append(rows, unlike.nonzero()[0])
            ways = np.append(ways, np.full(np.count_nonzero(unlike), POOR))
        matched = self.values[picked]
        if len(rows):
            lent = self._residuals(picked[rows])
            scaled = self._moved(wanted[rows], lent, None if sizes is None else sizes[rows])
            values = closest(self.reach.answers, drawn := self.scale.back(scaled))
            many = self.curved and np.count_nonzero(ways) > _MANY_AT_EDGES * len(self.values)
            if not self.warming and (free := ways >= (EDGE if many else GATHERED)).any():
                values[free] = self.reach.nearest(drawn[free])
            if self.ranks is not None:
                offsets = self.ranks.offsets(self.scale.forward(matched[rows]), rng)
                values = self.ranks.moved(scaled, offsets, values)
            matched[rows] = values
        return matched

    def _moved(self, wanted: Floats, residuals: Floats, sizes: Floats | None) -> Floats:
        """Predictions plus residuals.

        Undoing a logarithm would blow up whatever an outlying predictor had extrapolated.
        """
        assert self.scale is not None
        if not self.scale.power:
            low, high = self.predictions[0], self.predictions[-1]
            wanted = wanted.clip(low - (room := _PAST_DONORS * (high - low)), high + room)
            if sizes is not None and self.sizes is not None:
                sizes = np.minimum(sizes, self.sizes.max())
        return wanted + (residuals if sizes is None else residuals * sizes)

    def _residuals(self, lenders: Ints | slice) -> Floats:
        """As they would be at a size of 1."""
        assert self.scale is not None
        residuals = self.scale.forward(self.values[lenders]) - self.predictions[lenders]
        return residuals if self.sizes is None else residuals / self.sizes[lenders]


def line_up(
    predictions: Floats, rows: Ints, rng: np.random.Generator
) -> tuple[Floats, Ints, Floats]:
    """The predictions, rows and masses of `Donors`, from those `rows`, which ascend."""
    keys, masses = sort_keys(predictions, rows), rng.standard_exponential(len(rows) + 1)
    keys.sort()
    return keys, read_keys(keys, rows, masses), masses


@dataclass(eq=False)
class Lenders(Donors):
    """Each recipient adds to its prediction a residual from a wide neighbourhood.

    A handful of donors would leave an outcome's likelihood too little to choose among. While a
    chain is `warming` up, the tuned `sd` stands in for that of its starting values.
    """

    # Each donor's, along the `ranks`.
    offsets: Floats | None = None

    def match(
        self, wanted: Floats, fitted: Floats, sizes: Floats | None, rng: np.random.Generator
    ) -> Floats:
        assert self.scale is not None and self.reach is not None
        every, spread, blur = self._lent
        residuals = rng.standard_normal(len(wanted)) * (spread * blur)
        offsets: Floats | float = 0.0
        if blur < 1:
            count = len(self.predictions)
            width = min(max(_LENDERS, int(_LENDERS_A_ROOT * count**0.5)), count)
            lenders = self.predictions, self.masses, fitted, width, rng.random(len(wanted))
            residuals += every[picked := pick_lenders(*lenders)] * (1 - blur**2) ** 0.5
            offsets = 0.0 if self.offsets is None else self.offsets[picked]
        scaled = self._moved(wanted, residuals, sizes)
        values = self.reach.nearest(self.scale.back(scaled))
        return values if self.ranks is None else self.ranks.moved(scaled, offsets, values)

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
        # The second term is for unequal variances.
        halves = squares[: count // 2].sum() / variance / count - 0.5
        chi_square = count * (unlike_normal(centred / variance**0.5) + 2 * halves**2)
        excused = count if self.warming else min(count, _MOST_EXCUSED)
        unlike = chi_square / (_NORMAL_CHI_SQUARE + excused * _NORMAL_SKEW**2 / 6)
        least = _LEAST_BLUR * min(_BLURRED_ROWS / count, 1) ** 0.5
        blur = least + _MORE_BLUR * np.exp(-(unlike**2))
        spread = float(np.diff(self.masses) @ squares / self.masses[-1]) ** 0.5
        spread = self.sd if self.warming else spread
        return every, spread, 1.0 if unlike < _AS_NORMAL else float(blur / np.hypot(1, blur))
