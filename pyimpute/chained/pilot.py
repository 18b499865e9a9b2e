"""Tuning a system's links, side by side, on one pilot chain that moves between the rounds."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.progress import SILENT, Progress, track
from pyimpute._support.workers import run_each
from pyimpute.chained.chain import Chain
from pyimpute.chained.gated import ungated
from pyimpute.chained.hazards import Hazards
from pyimpute.chained.links import Link
from pyimpute.chained.system import System
from pyimpute.chained.ties import Visit
from pyimpute.chained.timed import Timed
from pyimpute.sampling.job import Run
from pyimpute.sampling.streams import PILOT

_FIRST_ROUNDS, _FINAL_ROUNDS, _UNPILOTED_ROUNDS = 2, 3, 10
_MOST_SWEEPS, _FALL_PER_CELL = 30, 2e-3
# Weighed columns have settled once half the sweeps have moved them by so few standard errors.
_FEWEST_WEIGHED_SWEEPS, _SETTLED = 5, 1.5
# A shape moves too slowly for that test to see.
_FEWEST_SHAPED_SWEEPS = 15


class Pilot:
    def __init__(self, system: System, run: Run) -> None:
        self.system, self.run, self.rng = system, run, run.shared(PILOT)
        cells = system.sheet.start(self.rng)
        self.chain = Chain(system.sheet, cells, self.rng, fresh=True, pilot=True)
        self._each = partial(run_each, workers=run.workers, seconds_each=system.seconds_each)

    def tune(self) -> None:
        links, used = self.system.links, self.system.used
        # A lone pass needs no pilot, unless its column predicts in the links for other rows.
        piloted = used if self.system.problem.needs_chain or len(links) > len(used) else {}
        seeds = dict(zip(links, self.rng.integers(2**62, size=len(links)), strict=True))

        def finish(visit: Visit) -> None:
            rounds, link = _FINAL_ROUNDS if visit in piloted else _UNPILOTED_ROUNDS, links[visit]
            rng = np.random.default_rng(seeds[visit])
            link.settle(self.chain.cases, self.chain.learned(visit, link), rounds, rng)

        with track("Fitting the models", 2 * len(piloted) + len(links), self.run.progress) as bar:
            if piloted:
                self._each(partial(self._tune, rounds=_FIRST_ROUNDS), list(used), progress=bar)
                self._improve(used, bar)
                self._settle_weighed(used)
            self._each(finish, list(links), progress=bar)
        sheet = self.system.sheet
        slow = list(sheet.tries)
        if _moving_hazards(used):
            slow = [visit for visit in used if used[visit].learns_from_all and not visit.outcome]
        sheet.settled.update({visit: self.chain.cells[sheet.places[visit]] for visit in slow})

    def _improve(self, used: Mapping[Visit, Link], progress: Progress) -> None:
        """Go on until the imputed predictors stop improving the fit."""
        cells = sum(np.count_nonzero(~np.isnan(link.known)) for link in used.values())
        before = np.inf
        for done in range(_MOST_SWEEPS):
            self.chain.warm_up(used)
            refit = partial(self._refit, first=not done)
            loss = sum(self._each(refit, list(used), progress=SILENT if done else progress))
            if before - loss < _FALL_PER_CELL * cells:
                return
            before = loss

    def _settle_weighed(self, used: Mapping[Visit, Link]) -> None:
        """These columns' models learn from their own draws, and so may drift for long.

        Errors are normal until the tails that gaps have emptied are filled. A shape learned sooner
        would take those rows for outliers, and then hold them so.
        """
        links = {visit: link for visit, link in used.items() if link.learns_from_all}
        self._sweep_until_still(links, _FEWEST_WEIGHED_SWEEPS)
        if shaped := [visit for visit in links if self._learn_shape(visit)]:
            self._sweep_until_still(links, _FEWEST_SHAPED_SWEEPS, shaped)

    def _sweep_until_still(
        self, links: Mapping[Visit, Link], fewest: int, shaped: Sequence[Visit] = ()
    ) -> None:
        places = [self.system.sheet.places[visit] for visit in links if not visit.outcome]
        history: list[Floats] = []
        for done in range(_MOST_SWEEPS if places else 0):
            self.chain.warm_up(links, 1)
            self._each(self._refit, list(links))
            self._each(self._learn_shape, shaped)
            watched = [self.chain.cells[each] for each in places]
            watched += [each.tuned_risks(self.chain.cases) for each in _moving_hazards(links)]
            history.append(np.array([_moments(each) for each in watched]))
            moved = np.abs(history[-1] - history[done // 2])[:, :2] / history[-1][:, 2:]
            if done >= fewest and moved.max() < _SETTLED + np.log(len(places)):
                break

    def _learn_shape(self, visit: Visit) -> bool:
        link = self.system.links[visit]
        return link.learn_shape(self.chain.cases, self.chain.learned(visit, link))

    def _tune(self, visit: Visit, rounds: int) -> float:
        link = self.system.links[visit]
        return link.tune(self.chain.cases, self.chain.learned(visit, link), rounds)

    def _refit(self, visit: Visit, *, first: bool = False) -> float:
        link = self.system.links[visit]
        # The spread of an outcome's regression shapes the very draws that it is fitted to.
        if first or (link.learns_from_all and not link.column.categorical):
            return self._tune(visit, 1)
        return link.refit(self.chain.cases, self.chain.learned(visit, link))


def _moving_hazards(links: Mapping[Visit, Link]) -> list[Hazards]:
    """Those whose spells are drawn. They settle slowly, and no column's moments show it."""
    timed = [link.hazards for link in map(ungated, links.values()) if isinstance(link, Timed)]
    return timed + [link for link in links.values() if isinstance(link, Hazards) and link.moves]


def _moments(cells: Floats) -> tuple[float, float, float]:
    """Their mean and standard deviation, and the mean's standard error."""
    if not len(cells := cells[~np.isnan(cells)]):
        return 0, 0, 1
    return cells.mean(), (sd := cells.std()), sd / len(cells) ** 0.5 or 1
