"""Columns that mask an outcome's terms by following from it, as a second measurement of it does.

Left in the model of the outcome's predictor, one would need those terms' mirror images there. So it
becomes an outcome too, and is modelled given the first.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from pyimpute.chained.draft import Draft
from pyimpute.chained.screening import FIRM_MAIN, Needs

# Of a mask: its least squared partial correlation with the outcome, alone and beside another.
_CLOSE, _CLOSE_BESIDE, _MOST_MASKS = 0.25, 0.1, 3
# Without its masks, the outcome's model must be so many times clearer, and by so many errors.
_CLEARER, _LEAST_GAIN = 1.15, 2.0
# Given the outcome, a mask keeps at most this part of the outcome's dependence on the predictor.
_MOST_LEFT = 0.4


def told_to_bend(draft: Draft) -> list[int]:
    """The formulas' responses that weigh some draws, by more than a plain regression."""
    told = (j for j in sorted(draft.told) if j not in draft.hazards and draft.weighed_by(j))
    return [j for j in told if not draft.is_linear(j)]


@dataclass(frozen=True, eq=False)
class Masks:
    """Looks among the `free` columns, given what each one `needs`: as it is, and `without` some."""

    draft: Draft
    free: Collection[int]
    needs: Callable[[int], Needs]
    without: Callable[[int, set[int]], Needs]

    def of(self, outcome: int, around: Collection[int]) -> tuple[Needs, set[int]]:
        """Its needs without the columns that mask its terms `around` those, and the columns.

        Leaving out a cause only adds noise.
        """
        found, weighed = self.needs(outcome), [*around]
        before = self._clarity(outcome, found, around)
        for best, masks in reversed(self._stages(outcome, self._possible(outcome, around))):
            left = max(self.needs(j).strengths[weighed].max() for j in masks)
            least = max(_CLEARER * before, before + _LEAST_GAIN)
            clearer = self._clarity(outcome, best, around) > least
            little = left < _MOST_LEFT * best.strengths[weighed].max()
            # A formula vouches for the model without them, where few rows could not.
            if (clearer and little) or (outcome in told_to_bend(self.draft) and left < FIRM_MAIN):
                return best, masks
        return found, set()

    def _possible(self, outcome: int, around: Collection[int]) -> set[int]:
        problem, columns = self.draft.problem, self.draft.problem.table.columns
        named = problem.logic.parts_of({j for each in problem.analyses for j in each.predictors})
        taken = {outcome, *around, *named}.union(*self.draft.along.values())
        return {
            j for j in self.free if columns[j].has_order and len(columns[j].levels) != 2
        } - taken

    def _stages(self, outcome: int, possible: set[int]) -> list[tuple[Needs, set[int]]]:
        """Its needs without its closest column, and then without the next as well."""
        best, masks, stages = self.needs(outcome), set[int](), []
        for _ in range(_MOST_MASKS):
            column = max(possible - masks, key=best.strengths.__getitem__, default=None)
            if column is None or (share := _share(best, column)) < _CLOSE_BESIDE:
                break
            again = self.without(outcome, masks | {column})
            # One of two masks may stand in for the other.
            twinned = any(_share(again, j) > _CLOSE for j in possible - {column})
            if not (twinned or share > _CLOSE):
                break
            stages.append((again, masks := masks | {column}))
            best = again
        return stages

    def _clarity(self, outcome: int, found: Needs, around: Collection[int]) -> float:
        terms = [
            x for term, (x, _) in found.evidence.items() if not term.sources.isdisjoint(around)
        ]
        mains = np.square(found.strengths[self.draft.weighed_by(outcome)]).sum()
        return float(np.sqrt(max(terms, default=0) + mains))


def _share(found: Needs, column: int) -> float:
    square = np.square(found.strengths[column])
    return float(square / (square + len(found.rows)))
