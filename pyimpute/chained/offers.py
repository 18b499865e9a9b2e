"""The terms that each model is offered, and those that the table can afford.

A term left out biases its coefficient by about its chi-square's root times the share of gaps, in
standard errors, while a needless one costs a little width. So some enter without a test.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from pyimpute._support.arrays import Bools
from pyimpute.chained.draft import Draft
from pyimpute.chained.extras import Bends, Codes, Extra, Product
from pyimpute.chained.factors import broken_line
from pyimpute.chained.screening import FIRM_MAIN, MOST_UNTESTED, Needs, Screen

# The bias, in standard errors, that is worth a term; and in one of a column's several visits.
_WORTH_A_TERM, _WORTH_IN_A_VISIT = 0.15, 0.08
# And that which is worth more than a term: a broken line, a spread or a varying slope.
NOTABLE = 0.25
# The size, in standard errors, that a term without evidence is feared to have.
_UNSEEN_SIZE, _ROWS_A_TERM = 2.5, 25
STRONG_MAIN = 2.0
# The part of a curve that its square is feared to miss.
_MISFIT, _MOST_CROSSED = 0.07, 2
_FEATURES_A_COLUMN, _FEWEST_FEATURES, _MOST_CELLS = 2, 150, 60_000_000
# The errors' size is looked at once the gaps' share times the root of the rows reaches this.
_SPREAD_AT_STAKE = 2.5
_MOST_SIZES, _UNTESTED_SIZES, _FEW_FEATURES = 6, 3, 5


class Offers:
    """`growth` turns a size in the screen's sample into one in the table."""

    def __init__(self, draft: Draft, screen: Screen) -> None:
        self.draft, self.screen, self.paired = draft, screen, draft.problem.logic.paired
        self.growth = np.sqrt(len(draft.problem.table.values) / len(screen.rows))
        self._worth: dict[Extra, dict[int, float]] = defaultdict(dict)
        self._lines: dict[int, Bends | None] = {}

    def keep(self, column: int, found: Needs, share: float, *, untested: bool) -> None:
        for term, (size, _) in found.evidence.items():
            self.offer(term, column, size**0.5 * self.growth * share, firm=True)
        self.draft.firm[column] |= {*np.flatnonzero(found.strengths > FIRM_MAIN).tolist()}
        rows = np.count_nonzero(self.screen.seen[column]) * self.growth**2
        room = min(rows // _ROWS_A_TERM, MOST_UNTESTED) * untested
        for rank, term in enumerate(found.likely):
            if (room := room - term.size) < 0:
                break
            self.offer(term, column, _UNSEEN_SIZE * share / (1 + rank / MOST_UNTESTED))

    def widened(self, column: int, found: Needs, needs: Mapping[int, Needs]) -> list[Extra]:
        """Its likely terms, with two kinds that its own main effects would not rank.

        A product of this column and z, in y's model, shows here as one of y and z. And three clear
        main effects may well interact all together.
        """
        clear = _clear(found)
        images = [
            self.screen.product_of(y, z)
            for y in clear[:2]
            if y in needs
            for z in [each for each in _clear(needs[y]) if each != column][:1]
        ]
        triple = [self.screen.product_of(*clear[:3])] if len(clear) > 2 else []
        ranked = [*images, *found.likely[:2], *triple, *found.likely]
        return [term for term in dict.fromkeys(ranked) if term and term not in found.evidence]

    def bend(self, column: int, found: Needs, share: float) -> None:
        """No polynomial follows a clear curve all the way, so a broken line joins it.

        Nor need the curve keep its shape along a column whose slope it changes.
        """
        coded = {term.source for term in found.evidence if isinstance(term, Codes)}
        for term, (size, _) in found.evidence.items():
            bias = _MISFIT * size**0.5 * self.growth * share
            if bias <= NOTABLE or len(term.sources) > 1:
                continue
            (source,) = term.sources
            pairs = [
                x.sources for x in found.evidence if len(x.sources) == 2 and source in x.sources
            ]
            for (other,) in list(dict.fromkeys(pair - {source} for pair in pairs))[:_MOST_CROSSED]:
                for power in (2, 3) if self.draft.layout.codings[source].basis is None else ():
                    if crossed := self.screen.product_of(other, *[source] * power):
                        self.offer(crossed, column, bias)
            if source not in coded:
                if source not in self._lines:
                    line = self.screen.x[self.screen.sources.searchsorted(source)]
                    self._lines[source] = broken_line(self.draft.layout, source, line)
                if bends := self._lines[source]:
                    self.offer(bends, column, bias, firm=True)

    def spread(
        self, column: int, found: Needs, predictors: Bools, share: float, *, untested: bool
    ) -> None:
        """Choose the `predictors` on which the size of its errors depends.

        If another column bends in this one, this one's spread follows that. So, to first order,
        this keeps the curves that are too weak to be found.
        """
        stake, screen = share * self.growth, self.screen
        if column in self.paired or stake * len(found.rows) ** 0.5 < _SPREAD_AT_STAKE:
            return
        sizes = np.full(len(screen.rows), np.nan)
        sizes[found.rows] = np.abs(found.residuals)
        narrow = np.bincount(screen.sources[1:], minlength=len(predictors)) <= _FEW_FEATURES
        strengths = screen.main_effects(sizes, predictors := predictors & narrow)[1]
        count = min(int((strengths > max(FIRM_MAIN, NOTABLE / stake)).sum()), _MOST_SIZES)
        chosen = np.argsort(-strengths, kind="stable")[:count]
        if untested:
            likely = np.argsort(-np.hypot(strengths, found.strengths / 2), kind="stable")
            chosen = np.union1d(chosen, likely[predictors[likely]][:_UNTESTED_SIZES])
        if len(chosen):
            self.draft.spreads[column] = [-1, *chosen.tolist()]

    def offer(self, term: Extra, column: int, bias: float, *, firm: bool = False) -> None:
        # Parts that move together are judged by two models, which curves would let run away.
        if column in self.paired and not self.paired.isdisjoint(term.sources):
            return
        if (
            bias > _WORTH_A_TERM
            and column not in term.sources
            and not self.draft.has_already(column, term)
        ):
            self._worth[term][column] = max(bias, self._worth[term].get(column, 0))
            if firm:
                self.draft.firm_extras[column].add(term)
                self.draft.curved |= {column} if isinstance(term, Product) else set()

    def spend(self) -> None:
        """The terms that matter most for their size, within what the table can afford."""
        (rows, columns), worth = self.draft.problem.table.values.shape, self._worth
        room = min(max(_FEATURES_A_COLUMN * columns, _FEWEST_FEATURES), _MOST_CELLS // rows)
        for term in sorted(worth, key=lambda term: -max(worth[term].values()) / term.size):
            if term.size <= room:
                room -= term.size
                source = self.draft.add_term(term)
                for column, bias in worth[term].items():
                    self.draft.terms[column][source] = _WORTH_IN_A_VISIT / bias


def _clear(found: Needs) -> list[int]:
    order = np.argsort(-found.strengths, kind="stable")
    return order[found.strengths[order] > STRONG_MAIN].tolist()
