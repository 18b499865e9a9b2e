"""An outcome that a derived flag cuts in two, modelled as the flag and then the rest.

A predictor may move the shares of two humps, as of smokers by their cotinine. One regression would
move the humps instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.chained.cases import Cases
from pyimpute.chained.coding import Layout
from pyimpute.chained.equation import Equation
from pyimpute.chained.links import Composite, Link, Predictive, flag_log_density
from pyimpute.chained.problem import ChainedProblem
from pyimpute.chained.restriction import Restriction
from pyimpute.chained.ties import Visit

# The share of its variance between the halves. A normal one has at most 0.64, and a flat one 0.75.
_TWO_HUMPS = 0.8


def cutting_flag(problem: ChainedProblem, column: int) -> int | None:
    """One that is a formula's response in its place, or that parts two humps."""
    logic, values = problem.logic, problem.table.values.T
    told = {j for each in problem.analyses for j in each.responses}
    if problem.models[column] != "matching" or column in told | {*problem.structure.random}:
        return None
    for flag in logic.results.get(column, ()):
        own, marks = values[[column, flag]][:, ~np.isnan(values[column] + values[flag])]
        if logic.parts_of([flag]) != [column] or len(np.unique(marks)) != 2:
            continue
        scales = [own, np.log(own)] if own.min() > 0 else [own]
        if flag in told or max(np.corrcoef(x, marks)[0, 1] ** 2 for x in scales) > _TWO_HUMPS:
            return flag
    return None


class Halves(Composite):
    def __init__(
        self, problem: ChainedProblem, layout: Layout, cases: Cases, visit: Visit, flag: int
    ) -> None:
        super().__init__(problem, layout, visit)
        marks, at = problem.table.values[:, flag], self.target
        self._place = layout.places[flag]
        self._high = layout.codings[flag].features(np.nanmax(marks, keepdims=True))[0, 0]
        own = problem.with_flag(at, (marks == np.nanmax(marks)) + 0 * self.known)
        self._half = Equation(own, layout, cases, visit, np.inf)
        predicts, structure = problem.predicts.copy(), problem.structure
        predicts[at, flag] = True
        along = {**structure.along, at: structure.along[at] - {flag}}
        own = replace(problem, predicts=predicts, structure=replace(structure, along=along))
        self._within = Equation(own, layout, cases, visit, np.inf)

    def high(self, cases: Cases) -> Floats:
        return 1.0 * (cases.read(self._place)[0] * self._high > 0)

    def parts(self, cases: Cases, learn: Floats | None) -> list[tuple[Link, Floats | None]]:
        halves = None if learn is None else self.high(cases) + 0 * learn
        return [(self._half, halves), (self._within, learn)]

    def joined(self, cases: Cases, drawn: Sequence[Predictive]) -> Predictive:
        return _DrawnHalves(self, *drawn)


@dataclass(frozen=True, eq=False)
class _DrawnHalves:
    link: Halves
    half: Predictive
    within: Predictive

    @property
    def deviance(self) -> float:
        return self.half.deviance + self.within.deviance

    def chances(self, cases: Cases) -> None:
        return None

    def log_density(self, cases: Cases, values: Floats) -> Floats:
        half = flag_log_density(self.half, cases, values, self.link.high(cases) > 0)
        return half + self.within.log_density(cases, values)

    def values(self, cases: Cases, restriction: Restriction, rng: np.random.Generator) -> Floats:
        raise NotImplementedError("An outcome's visit fills no gaps.")
