"""From a matching model's drawn parameters to its donors, and to the size of its errors."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Singles
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import OPTIONAL, Layout
from pyimpute.chained.drawn import Drawn
from pyimpute.chained.matching import Donors, Lenders, line_up
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.ranks import Ranks
from pyimpute.chained.reach import Reach
from pyimpute.chained.regression import Parameters
from pyimpute.chained.residuals import Shape, Spread, pass_for_normal

if TYPE_CHECKING:
    from pyimpute.chained.equation import Equation

_ENOUGH_DONORS, _DONORS_EACH = 10_000, 2


class Donating:
    """For a link that `weighs` others' draws there are no donors, but the errors' `shape`."""

    shape: Shape | None = None

    def __init__(
        self, link: "Equation", problem: ChainedProblem, layout: Layout, *, weighs: bool
    ) -> None:
        self.link, self.weighs, self._count = link, weighs, problem.donors
        structure, table = problem.structure, problem.table
        self._gaps, self._curved = table.gap_rows[link.target], link.target in structure.curved
        varying = np.zeros(len(link.predictors) + 1, dtype=bool)
        varying[structure.spreads.get(link.target, [])] = True
        varying[:-1] &= link.predictors
        self._varying = (varying[layout.sources] & (layout.roles != OPTIONAL)).nonzero()[0]
        # In its tails, the answers lie further apart than a short time counted from it.
        self._origin = any(link.target in each.origins for each in structure.hazards.values())
        if weighs:
            weighed = structure.weighed_by(link.target)
            self._whole = ~np.isnan(table.values[:, [link.target, *weighed]]).any(axis=1)

    def widen(self) -> None:
        """Draws that are thinned by their value need enough donors to leave each row a choice."""
        self._count = max(self._count, int(np.count_nonzero(self._able) ** 0.5))

    def learn_shape(self, cases: Cases, mode: Floats, response: Singles) -> None:
        """Until emptied tails have filled, errors look skewed. So rows without a gap must agree."""
        rows, means = (~np.isnan(response)).nonzero()[0], self.link.predict(cases, mode)[0]
        residuals = response[rows] - means[rows]
        if len(self._varying):
            spread = Spread.of(self._varying, cases, means, rows, residuals, None)
            residuals /= spread.at(cases, means)[rows]
        normal = pass_for_normal(residuals[self._whole[rows]])
        self.shape = None if normal else Shape.of(residuals, self.shape)

    def drawn(
        self,
        cases: Cases,
        learn: Floats | None,
        parameters: list[Parameters],
        rng: np.random.Generator,
        *,
        warming: bool,
    ) -> Drawn:
        """Donors are placed by fitted slopes and recipients by drawn ones: type 1 matching."""
        link, own = self.link, parameters[0]
        reshaped = self.shape is not None and not warming
        if self.weighs and not (len(self._varying) or reshaped):
            return Drawn(link, parameters, shape=self.shape)
        values, able = link.known, self._able
        if link.lends:
            able = self._donating(values := link.with_learned(learn))
        elif link.learns_from_others and learn is not None and not warming:
            # The cells that the model learns from must donate too, or matching would undo that.
            values = link.with_learned(learn)
            able = able | self._donating(values) & ~np.isnan(learn)
        if (step := self._thinning) > 1:
            count = len(able) // step
            rows = np.arange(0, count * step, step) + rng.integers(step, size=count)
            rows = rows[able[rows]]
        else:
            rows = able.nonzero()[0]
        means, spread, sizes = link.predict(cases, own.placing)[0], None, None
        if len(self._varying) or reshaped:
            residuals = link.scale.forward(values[rows]) - means[rows]
        if len(self._varying):
            spread = Spread.of(
                self._varying, cases, means, rows, residuals, None if warming else rng
            )
            sizes = spread.at(cases, means, drawn=False)
            unequal, residuals = residuals, residuals / sizes[rows]
            left = np.mean(residuals**2) / (np.mean(unequal**2) + 1e-300)
            parameters[0] = own = own._replace(sd=own.sd * (left**0.5 or 1))
        if self.weighs:
            # Only gaps may show a tail, so a shape held fixed would make the intervals too short.
            shape = Shape.of(residuals, self.shape, rng) if reshaped else self.shape
            return Drawn(link, parameters, None, spread, shape)
        means, rows, masses = line_up(means, rows, rng)
        donors = means, values[rows], masses, self._count
        if link.model == "pmm" and not link.lends:
            return Drawn(link, parameters, Donors(*donors))
        kind, sizes = Lenders if link.lends else Donors, None if sizes is None else sizes[rows]
        found = kind(*donors, sizes, own.sd, link.scale, self._reach, self._curved, warming)
        found.ranks = ranks = self._ranks
        if ranks is not None and isinstance(found, Lenders):
            found.offsets = ranks.offsets(link.scale.forward(found.values), rng)
        return Drawn(link, parameters, found, spread)

    @cached_property
    def _reach(self) -> Reach:
        link = self.link
        values = link.known[~np.isnan(link.known)]
        reach = Reach.of(values, sharp_ends=link.lends, skewed=link.scale.power != 1)
        if link.model == "pmm":
            return replace(reach, limits=(reach.answers[0], reach.answers[-1]))
        if link.spike is not None:
            return replace(reach, answers=np.setdiff1d(values, link.spike))
        return replace(reach, between=self._origin)

    @cached_property
    def _ranks(self) -> Ranks | None:
        known = self.link.known
        return None if self._origin else Ranks.of(known[self._donating(known)], self.link.scale)

    def _donating(self, values: Floats) -> Bools:
        there, spike = ~np.isnan(values), self.link.spike
        return there if spike is None else there & (values != spike)

    @cached_property
    def _able(self) -> Bools:
        """An answer that is drawn again does not donate to itself, if enough others remain."""
        others = (every := self._donating(self.link.known)).copy()
        others[self._gaps] = False
        return others if 2 * np.count_nonzero(others) >= np.count_nonzero(every) else every

    @cached_property
    def _thinning(self) -> int:
        """Where donors far outnumber the gaps, one in so many is drawn to serve at a visit."""
        enough = max(_ENOUGH_DONORS, _DONORS_EACH * len(self._gaps))
        return int(np.count_nonzero(self._able)) // enough if self.link.model == "matching" else 1
