"""The steps that draw a mixed model's slopes, effects and variances, for any family.

A step visits each grouping. Its effects take a Metropolis step from Newton's (Gamerman 1997). The
slopes take a Newton step to a noisy score, and carry the effects along. The variance is drawn
given the effects, and again by stretching them, which mixes well whether a group says much or
little (Yu and Meng 2011).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pyimpute._support.arrays import Floats, Singles
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import MOST_SHAPES
from pyimpute.chained.groupings import Incidence
from pyimpute.chained.kernels.score import NORMAL, POISSON
from pyimpute.chained.posterior import Information, Likelihood, Root
from pyimpute.conditionals.gibbs import wishart

if TYPE_CHECKING:
    from pyimpute.chained.effects import Effects

# Each entry of a covariance's square root has a normal prior with this variance.
_PRIOR_VARIANCE = 4.0
MODEST_VARIANCE, _LEAST_SQUARES, _LEAST_DISPERSION = 0.1, 1e-6, 1e-8
# A stretch has the square of this many coefficients.
_MOST_STRETCHED = 8
_HALVINGS, _ROUNDING = 12, 1e-5
_MOST_CELLS = 4_000_000

# Given the (channels, rows) linear predictors, a draw of the rows' offsets.
Offsets = Callable[[Floats, np.random.Generator], Floats]


class Estimate(NamedTuple):
    """`effects` and `variances` have an entry for each grouping."""

    slopes: Floats
    effects: list[Floats]
    variances: list[Floats]
    dispersion: float
    loss: float = 0.0


@dataclass(frozen=True, eq=False)
class Answers:
    """What is fitted. With `offsets`, they account for any excess of variance."""

    cases: Cases
    response: Singles
    offsets: Offsets | None = None


class _Point(NamedTuple):
    """Slopes and (rows, channels) shifts, with the loss there and its derivatives by each."""

    slopes: Floats
    shifts: Floats
    loss: float
    by_slope: Floats
    by_shift: Floats


class ShortRun:
    """The curvature is that at the start throughout, so every proposal can be reversed."""

    def __init__(self, model: "Effects", answers: Answers, rng: np.random.Generator) -> None:
        self.answers, self.rng, self.precisions = answers, rng, model.precisions
        cases, start, channels = answers.cases, model.start, model.channels
        # So many levels share one covariance: a free one among them all would be overestimated.
        self.alike = channels if channels > MOST_SHAPES else 1
        self.likelihood = _by_row(model.likelihood, cases.count, channels)
        self.incidences = [Incidence(each, cases, channels) for each in model.groupings]
        self.effects, self.variances = list(start.effects), list(start.variances)
        self.dispersion, self.offsets, self.first = start.dispersion, np.zeros(1), True
        self.fitted = ~np.isnan(answers.response)
        shifts = np.sum(
            [d.shifts(b) for d, b in zip(self.incidences, self.effects, strict=True)], 0
        )
        self.point = self._at(start.slopes, shifts)
        self._draw_offsets()
        self.informations = self._informations()

    def _informations(self) -> list[Information]:
        """For each grouping. The rows' own are wide, so they are summed a block at a time."""
        slopes, shifts = self.point[:2]
        block = max(
            _MOST_CELLS // (len(slopes) * shifts.shape[1]), *(d.count for d in self.incidences)
        )
        found: list[Information] = []
        for part in (slice(low, low + block) for low in range(0, len(shifts), block)):
            features = np.ascontiguousarray(self.answers.cases.features[:, part])
            data = features, self.answers.response[part], np.append(slopes, shifts[part])
            rows = _by_row(self.likelihood, *shifts[part].shape).information(*data)
            sums = [incidence.information(rows, part) for incidence in self.incidences]
            found = list(map(Information.plus, found, sums)) if found else sums
        return found

    def step(self) -> Estimate:
        if not self.first:
            self._draw_offsets()
        for part, information in enumerate(self.informations):
            inverse = np.linalg.inv(self.variances[part])
            root = self._root(information, inverse)
            self._move_effects(part, root.parts[2], inverse)
            self._move_slopes(part, root, inverse)
            if len(inverse) <= _MOST_STRETCHED * self.alike:
                self._stretch(part)
            self._draw_variance(part)
        self._draw_dispersion()
        self.first, point = False, self.point
        return Estimate(
            point.slopes, [*self.effects], [*self.variances], self.dispersion, point.loss
        )

    def _root(self, information: Information, inverse: Floats) -> Root:
        whole = replace(information, effects=information.effects + self.dispersion * inverse)
        flat = np.zeros(whole.effects.size // len(inverse))
        return Root(whole, np.append(self.precisions, flat), self.dispersion)

    def _move_effects(self, part: int, roots: Floats, inverse: Floats) -> None:
        """`roots` whiten each group's score."""
        incidence, here, before = self.incidences[part], self.point, self.effects[part]
        exact = self.likelihood.family.code == NORMAL

        def pull(point: _Point, effects: Floats) -> Floats:
            score = self._scores(part, point) + effects @ inverse
            whitened = np.einsum("gij,gj->gi", roots, score)
            if exact:
                return whitened
            # Far from its mode, a Poisson effect's Newton step would overshoot without end.
            reach = np.linalg.norm(np.einsum("gij,gi->gj", roots, whitened), axis=1, keepdims=True)
            return whitened / reach.clip(1)

        noise = self.rng.standard_normal(before.shape)
        step = noise - pull(here, before)
        after = before + np.einsum("gij,gi->gj", roots, step)
        there = self._at(here.slopes, here.shifts + incidence.shifts(after - before))
        if not exact:
            losses = self._losses(there) - self._losses(here)
            rise = np.bincount(incidence.groups, losses, incidence.count) / self.dispersion
            rise += _dots((after + before) @ inverse, after - before) / 2
            back = pull(there, after) - step
            fall = (_dots(noise, noise) - _dots(back, back)) / 2 - rise
            taken = fall > -self.rng.standard_exponential(incidence.count)
            if self.first:
                # The start may be too far from these data's posterior for a way back to exist.
                taken |= rise < _dots(noise, step)
            after = np.where(taken[:, None], after, before)
            shifts = np.where(taken[incidence.groups, None], there.shifts, here.shifts)
            there = self._at(here.slopes, shifts)
        self.point, self.effects[part] = there, after

    def _move_slopes(self, part: int, root: Root, inverse: Floats) -> None:
        point, effects, count = self.point, self.effects[part], len(self.precisions)
        by_slope = point.by_slope / self.dispersion + self.precisions * point.slopes
        by_effect = self._scores(part, point) + effects @ inverse
        noise = self.rng.standard_normal(count)
        step = root.transpose_times(np.append(by_slope, by_effect))
        step[:count], step[count:] = noise - step[:count], 0
        move = root.times(step)
        slopes, carried = move[:count], move[count:].reshape(effects.shape)
        linear = (self.precisions * point.slopes) @ slopes + np.vdot(effects @ inverse, carried)
        square = self.precisions @ slopes**2 + np.vdot(carried @ inverse, carried)
        self._descend(part, slopes, carried, float(linear - noise @ step[:count]), float(square))

    def _stretch(self, part: int) -> None:
        """The effects b become b + A b, with A as the coefficients of a regression."""
        effects, variance = self._alike(part)
        size, prior = len(variance), variance / _PRIOR_VARIANCE
        by_group = effects.reshape(-1, self.alike, size)
        products = (by_group[:, :, None, :, None] * by_group[:, None, :, None]).reshape(-1, size**2)
        own = self.informations[part].effects.reshape(-1, self.alike, size, self.alike, size)
        information = own.swapaxes(2, 3).reshape(-1, size**2).T @ products
        information = information / self.dispersion + np.outer(np.eye(size), prior)
        information = information.reshape((size,) * 4).swapaxes(1, 2).reshape(size**2, -1)
        information.flat[:: size**2 + 1] *= 1 + _ROUNDING
        tilt = np.linalg.cholesky(information) @ self.rng.standard_normal(size**2)
        score = (self._scores(part, self.point).reshape(-1, size).T @ effects + prior).ravel()
        move = np.linalg.solve(information, tilt - score).reshape(size, size)
        penalty = float(np.vdot(prior.ravel() - tilt, move)), float(np.vdot(move @ prior, move))
        moves = (effects @ move.T).reshape(len(by_group), -1)
        stretch = np.eye(size) + move * self._descend(part, 0.0, moves, *penalty)
        self._set_variance(part, stretch @ variance @ stretch.T + _LEAST_SQUARES * np.eye(size))

    def _alike(self, part: int) -> tuple[Floats, Floats]:
        """The effects in rows that have one covariance, and that covariance."""
        size = len(self.variances[part]) // self.alike
        return self.effects[part].reshape(-1, size), self.variances[part][:size, :size]

    def _set_variance(self, part: int, variance: Floats) -> None:
        self.variances[part] = np.kron(np.eye(self.alike), variance).astype(float)

    def _descend(
        self, part: int, slopes: Floats | float, effects: Floats, linear: float, square: float
    ) -> float:
        """Take as much t of a move as lowers the loss plus `linear` t + `square` t² / 2."""
        here, shifts = self.point, self.incidences[part].shifts(effects)
        for t in 0.5 ** np.arange(_HALVINGS):
            there = self._at(here.slopes + t * slopes, here.shifts + t * shifts)
            rise = (there.loss - here.loss * (1 + _ROUNDING)) / self.dispersion
            if rise + t * linear + t * t * square / 2 <= 0:
                self.point, self.effects[part] = there, self.effects[part] + t * effects
                return float(t)
        return 0.0

    def _draw_variance(self, part: int) -> None:
        """An inverse Wishart proposal has all of the posterior but the prior's exponential."""
        effects, variance = self._alike(part)
        count, size = effects.shape
        # Too few groups to show a covariance are made up with some of a modest variance.
        made_up = max(2 * size + 1 - count, 0)
        squares = effects.T @ effects + (made_up * MODEST_VARIANCE + _LEAST_SQUARES) * np.eye(size)
        proposed = np.linalg.inv(wishart(squares, float(count + made_up - size), self.rng))
        rise = np.trace(proposed - variance) / (2 * _PRIOR_VARIANCE)
        if rise < self.rng.standard_exponential():
            self._set_variance(part, proposed)

    def _draw_dispersion(self) -> None:
        code, rows = self.likelihood.family.code, np.count_nonzero(self.fitted)
        if code == NORMAL:
            self.dispersion = max(2 * self.point.loss / self.rng.chisquare(rows), _LEAST_DISPERSION)
        elif code == POISSON and self.answers.offsets is None:
            errors, counts = self.point.by_shift[self.fitted, 0], self.answers.response[self.fitted]
            means = (errors + counts).clip(0)
            # Pearson's ratio, with less weight on the rows whose means are all but 0.
            ratio = (errors**2 / (1 + means)).sum() / (means / (1 + means)).sum()
            self.dispersion = max(float(ratio), 1.0)

    def _draw_offsets(self) -> None:
        if self.answers.offsets is not None:
            slopes, shifts = self.point.slopes, self.point.shifts - self.offsets
            self.offsets = self.answers.offsets(self._linear(slopes, shifts), self.rng).T
            self.point = self._at(slopes, shifts + self.offsets)

    def _scores(self, part: int, point: _Point) -> Floats:
        return self.incidences[part].totals(point.by_shift) / self.dispersion

    def _at(self, slopes: Floats, shifts: Floats) -> _Point:
        data = self.answers.cases.features, self.answers.response
        loss, gradient = self.likelihood.score(*data, np.append(slopes, shifts))
        return _Point(slopes, shifts, loss, *self.likelihood.split(gradient))

    def _linear(self, slopes: Floats, shifts: Floats) -> Floats:
        features, rows = self.answers.cases.features, self.likelihood.clusters
        return self.likelihood.predict(features, np.append(slopes, shifts), rows)

    def _losses(self, point: _Point) -> Floats:
        linear = self._linear(point.slopes, point.shifts)
        return self.likelihood.family.losses(linear, self.answers.response)


def _by_row(likelihood: Likelihood, rows: int, channels: int) -> Likelihood:
    """With a cluster for each row, a likelihood takes any shifts and gives derivatives by them."""
    return replace(likelihood, clusters=np.arange(rows), effect_shape=(rows, channels))


def _dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("gi,gi->g", first, second)
