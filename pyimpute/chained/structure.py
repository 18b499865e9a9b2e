"""What the models hold beyond main effects, and which columns are drawn against which outcomes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from pyimpute.chained.distance import Distance
from pyimpute.chained.scales import Scale
from pyimpute.chained.survival import Survival
from pyimpute.chained.ties import Visit


@dataclass(frozen=True, eq=False)
class Structure:
    """Each mapping is by column. Terms are sources of the layout.

    Attributes:
        terms: The extras that its model may use, each with the least part of its gaps that a
            visit must fill for that extra to matter.
        firm: The sources that it is known to need, which are not shrunk.
        scales: The scale of its regression, if that is not its own.
        spreads: The sources on which its errors' size depends, with -1 for the constant.
        curved: The columns that need a product or a curve.
        outcomes: Those whose likelihoods weigh its draws. Each is modelled without those before it.
        along: For an outcome, the columns that leave other models with it, itself included.
        hazards: For the column that stands for a survival time, its spells.
        random: For an outcome, the sources that each carry a group and then its varying terms.
        grouped: For an outcome, the grouping columns that its effects stand in for.
        counts: The columns that fit as counts. As outcomes, those of many values are modelled so.
        distances: For a column that limits a survival time, its distance from it.
        stops: For an echo that a time often equals, the spells that are given it, and its side.
        after: The columns that a row draws before it, and without it, if it lacks both.
    """

    terms: Mapping[int, Mapping[int, float]] = field(default_factory=dict)
    firm: Mapping[int, set[int]] = field(default_factory=dict)
    scales: Mapping[int, Scale] = field(default_factory=dict)
    spreads: Mapping[int, list[int]] = field(default_factory=dict)
    curved: Collection[int] = ()
    outcomes: Mapping[int, list[int]] = field(default_factory=dict)
    along: Mapping[int, set[int]] = field(default_factory=dict)
    hazards: Mapping[int, Survival] = field(default_factory=dict)
    random: Mapping[int, list[int]] = field(default_factory=dict)
    grouped: Mapping[int, set[int]] = field(default_factory=dict)
    counts: Collection[int] = ()
    distances: Mapping[int, Distance] = field(default_factory=dict)
    stops: Mapping[int, tuple[Survival, int]] = field(default_factory=dict)
    after: Mapping[int, set[int]] = field(default_factory=dict)

    def weighed_by(self, outcome: int) -> list[int]:
        return [j for j, own in self.outcomes.items() if outcome in own]

    def weighing(self, visit: Visit, hidden: Iterable[int] = ()) -> list[Visit]:
        """The outcomes' models for a visit. They too leave out the columns `hidden` from it."""
        left, found = {*visit.without, *hidden}, []
        for outcome in () if visit.outcome else self.outcomes.get(visit.target, ()):
            if outcome not in left:
                found.append(Visit(outcome, tuple(sorted(left)), outcome=True))
                left |= self.along[outcome]
        return found
