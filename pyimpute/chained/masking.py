"""Columns that mask an outcome's terms by following from it, as a second measurement of it does.

Left in the model of the outcome's predictor, one would need those terms' mirror images there. So it
becomes an outcome too, and is modelled given the first.
"""

from collections.abc import Callable, Mapping

import numpy as np

from pyimpute.chained.screening import Needs

# Of a mask: its least squared partial correlation with the outcome, alone and beside another.
_CLOSE, _CLOSE_BESIDE, _MOST_MASKS = 0.25, 0.1, 3
# Without its masks, the outcome's model must be so many times clearer, and by so many errors.
_CLEARER, _LEAST_GAIN = 1.15, 2.0
# Given the outcome, a mask keeps at most this part of the outcome's dependence on the predictor.
_MOST_LEFT = 0.4


def unmasked(
    found: Needs,
    weighed: list[int],
    possible: Mapping[int, Needs],
    without: Callable[[set[int]], Needs],
    clarity: Callable[[Needs], float],
) -> tuple[Needs, set[int]]:
    """The outcome's needs without its masks, and those. Leaving out a cause only adds noise."""
    best, masks, stages = found, set[int](), []
    for _ in range(_MOST_MASKS):
        column = max({*possible} - masks, key=best.strengths.__getitem__, default=None)
        if column is None or (share := _share(best, column)) < _CLOSE_BESIDE:
            break
        again = without(masks | {column})
        # One of two masks may stand in for the other.
        twinned = any(_share(again, j) > _CLOSE for j in {*possible} - {column})
        if not (twinned or share > _CLOSE):
            break
        stages.append((again, masks := masks | {column}))
        best = again
    for best, masks in reversed(stages):
        left = max(possible[j].strengths[weighed].max() for j in masks)
        clearer = clarity(best) > max(_CLEARER * clarity(found), clarity(found) + _LEAST_GAIN)
        if clearer and left < _MOST_LEFT * best.strengths[weighed].max():
            return best, masks
    return found, set()


def _share(found: Needs, column: int) -> float:
    square = np.square(found.strengths[column])
    return float(square / (square + len(found.rows)))
