"""Which columns become outcomes, whose likelihoods weigh the draws of their predictors.

The column that most needs a term comes first, and then leaves the others' models. Without that, a
product in one regression would show as products in all the others. One that weighs no draws stays
in them, and only explains such mirror images away.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.chained.draft import Draft
from pyimpute.chained.extras import Extra, Product
from pyimpute.chained.masking import Masks, told_to_bend
from pyimpute.chained.screening import FIRM_MAIN, Needs

# The bias, in standard errors, that is worth an outcome. A column's own products and spread
# would remove most of it. With so large a share of gaps, any clear term is worth one.
_WORTH_AN_OUTCOME, _MANY_GAPS = 0.8, 0.15
_EVIDENCE, _MOST_OUTCOMES, _MOST_EACH, _MOST_TRIED, _MOST_UNMASKED = 0.5, 8, 3, 16, 4
# A term must be so many times the size of its mirror image, of a fainter one, and of a rival curve.
_MIRRORED, _REFLECTED, _OUTWEIGHS = 1.4, 0.75, 1.5
# Of two columns that tie, a measurement is the outcome.
_LEVELS_DISCOUNT = 0.9
# Beside its main effect: the size of a power, and of a product's effect on the factor's spread.
_BENT_ENOUGH, _UNEQUAL_ENOUGH = 0.33, 0.2
# Past a main effect this great, a slight misfit of the outcome's model is itself a clear bias.
_GREAT_MAIN, _BENT_BEYOND = 20, 0.27


class Outcomes:
    """Sizes are in the standard errors of the screen's sample, and `growth` gives the table's.

    `strong` gathers the sizes of each tried column's strong terms.
    """

    def __init__(
        self,
        draft: Draft,
        needs: Mapping[int, Needs],
        weighable: set[int],
        shares: Floats,
        growth: float,
    ) -> None:
        self.draft, self.needs, self.weighable = draft, needs, weighable
        self.shares, self.growth = shares, growth
        self.columns = draft.problem.table.columns
        self.strong: dict[int, dict[Extra, float]] = {}

    def choose(
        self, free: Collection[int], needs_without: Callable[[int, set[int]], Needs]
    ) -> Iterator[tuple[int, Needs]]:
        """Add each outcome to the draft, and yield it with what it needs."""
        draft, waiting = self.draft, {j: (self.needs[j], 0) for j in free}
        masks: dict[int, set[int]] = {}
        search = Masks(draft, free, self.needs.__getitem__, needs_without)
        for j, around in self._perhaps_masked(free).items():
            found, masks[j] = search.of(j, around)
            waiting[j] = found, 0

        def gain(column: int) -> float:
            size = max(self._strong(column, waiting[column][0]).values(), default=0)
            return size * (_LEVELS_DISCOUNT if self.columns[column].categorical else 1)

        while (
            len(draft.along) < _MOST_OUTCOMES + len(draft.told) and len(self.strong) < _MOST_TRIED
        ):
            gone = {j for along in draft.along.values() for j in along}
            told = [j for j in draft.along if j in waiting and j not in draft.hazards]
            best = next(iter(told), None)
            if best is None:
                best = max(set(waiting) - gone, key=gain, default=None)
                if best is None or not gain(best):
                    return
                if waiting[best][1] < len(gone):
                    waiting[best] = needs_without(best, gone | masks.get(best, set())), len(gone)
                    continue
            found = waiting.pop(best)[0]
            self.strong[best] = self._strong(best, found)
            if (drawn := self._weighed(best, found)) or told:
                draft.add_outcome(best, [], drawn)
                yield best, found
                for mask in sorted(masks.get(best, set()) - gone - drawn):
                    draft.add_mask(mask, best)

    def _perhaps_masked(self, free: Collection[int]) -> dict[int, Collection[int]]:
        """The told outcomes and the factors of the clearest terms, with what each might weigh."""
        draft, sizes, around = self.draft, dict[int, float](), defaultdict[int, set[int]](set)
        for j, found in self.needs.items():
            for term, (_, excess) in found.evidence.items():
                involved = {j, *term.sources}
                for k in involved.intersection(free) if excess > _EVIDENCE else ():
                    if drawn := {i for i in involved - {k} if self._may_be_bent(i, k, excess)}:
                        sizes[k] = max(excess, sizes.get(k, 0))
                        around[k] |= drawn
        bending = [j for j in told_to_bend(draft) if j in free]
        plain = {j for j in draft.told - {*bending, *draft.hazards} if draft.weighed_by(j)}
        suspects = sorted({*sizes} - {*draft.along} | {*sizes} & plain, key=lambda j: -sizes[j])
        return {j: draft.weighed_by(j) or around[j] for j in [*bending, *suspects[:_MOST_UNMASKED]]}

    def _may_be_bent(self, column: int, outcome: int, excess: float) -> bool:
        """A flag's own model can hold any mirror image, as can one of levels beside levels."""
        if column not in self.weighable or not self._matters(column, excess):
            return False
        own, other = self.columns[column], self.columns[outcome]
        return not own.categorical or (
            own.has_order and len(own.levels) > 2 and not other.categorical
        )

    def _strong(self, column: int, found: Needs) -> dict[Extra, float]:
        return {
            term: size**0.5
            for term, (size, excess) in found.evidence.items()
            if excess > self._price(column, term) and self._explained(column, term) < size**0.5
        }

    def _price(self, column: int, term: Extra) -> float:
        """Of looking in every column. It falls for the few that a factor clearly predicts."""
        own, every = self.needs[column].strengths, self.needs.values()
        ranks = [
            sum(each.strengths[j] >= own[j] for each in every) + 2
            for j in self.draft.drawn_for(term.sources)
            if own[j] > FIRM_MAIN
        ]
        return 3 * np.log(min([len(every), *ranks])) + _EVIDENCE

    def _explained(self, column: int, term: Extra) -> float:
        """The size up to which a term may only reflect what its factors need of this column.

        In a mirror image, a factor and the response swap. Other terms reflect more faintly.
        """
        images = (
            size * (_MIRRORED if other.sources == term.sources - {j} | {column} else _REFLECTED)
            for j in term.sources
            for other, size in self.strong.get(j, {}).items()
            if column in other.sources
        )
        return max(images, default=0.0)

    def _weighed(self, outcome: int, found: Needs) -> set[int]:
        return {
            j
            for term, size in self.strong[outcome].items()
            for j in self.draft.drawn_for(term.sources) & self.weighable
            if self._matters(j, found.evidence[term][1])
            # A few large counts decide their fit, and no regression follows those rows.
            and (outcome in self.draft.counts or self._changes_spread(j, term, size, found))
            and size > _OUTWEIGHS * self._own_curve(j, outcome)
            and len(self.draft.outcomes.get(j, ())) < _MOST_EACH
            and self.draft.problem.predicts[j, outcome]
            # Its likelihood would count again the limit that the draws already obey.
            and str(self.columns[outcome].name) not in self.draft.problem.logic.limits.limiting(j)
            # Among levels alone, the same products serve in either direction. And a nominal
            # column's curves and products are just the other's spreads and slopes at each level.
            and not (self.columns[j].categorical and self.columns[outcome].categorical)
            and self.columns[outcome].has_order
        }

    def _matters(self, column: int, excess: float) -> bool:
        share = self.shares[column]
        return bool(share > _MANY_GAPS or excess**0.5 * self.growth * share >= _WORTH_AN_OUTCOME)

    def _own_curve(self, column: int, other: int) -> float:
        """The size of a column's turning curve in another, which it would lose if weighed by it."""
        found = self.needs[column]
        curves = (
            size**0.5
            for term, (size, excess) in found.evidence.items()
            if excess
            and term.sources == {other}
            and size**0.5 > _BENT_ENOUGH * found.strengths[other]
        )
        return max(curves, default=0.0)

    def _changes_spread(self, column: int, term: Extra, size: float, found: Needs) -> bool:
        """Whether a term changes the spread of one of its factors, given the outcome.

        The factor's own regression can follow any change in its mean, and does so more safely:
        weighing leans on the shapes of both models, in proportion to the main effect.
        """
        main, rows = found.strengths[column], len(found.rows)
        if not self.columns[column].has_order:
            return True
        if not isinstance(term, Product) or sum(f.source == column for f in term.factors) != 1:
            return size > _BENT_ENOUGH * main + _BENT_BEYOND * max(main - _GREAT_MAIN, 0)
        # The factor's precision grows with its squared slope, which the product makes vary.
        spread = size * np.sqrt((2 * main**2 + size**2) / rows) / (1 + (main**2 + size**2) / rows)
        return bool(spread > _UNEQUAL_ENOUGH * np.hypot(main, size))
