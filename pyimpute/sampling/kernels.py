"""The effective sample size, which every run with chains asks for."""

import math

from pyimpute._support.arrays import Floats
from pyimpute._support.compiling import inlined, kernel


@inlined
def _autocovariance(halves: Floats, lag: int) -> float:
    total = 0.0
    for half in range(len(halves)):
        earlier, later = halves[half], halves[half, lag:]
        for at in range(len(later)):
            total += earlier[at] * later[at]
    return total / halves.size


@kernel
def effective_sizes(draws: Floats, halves: Floats, sizes: Floats) -> None:
    """`draws` is (quantities, chains, iterations). `halves` is room for one's half-chains."""
    (count, length), (_, chains, iterations) = halves.shape, draws.shape
    for quantity in range(len(sizes)):
        # About its first value, a quantity that never moves is exactly 0.
        origin, total, squares = draws[quantity, 0, 0], 0.0, 0.0
        for half in range(count):
            own, mean = draws[quantity, half // 2, half % 2 * (iterations - length) :], 0.0
            for at in range(length):
                mean += (own[at] - origin) / length
            for at in range(length):
                halves[half, at] = own[at] - origin - mean
            total, squares = total + mean, squares + mean * mean
        spread = _autocovariance(halves, 0)
        within = spread * length / (length - 1)
        pooled = spread + (squares - total * total / count) / (count - 1)
        # Geyer's initial monotone sequence: past the first negative pair there is only noise.
        least, steps_per_draw = math.inf, -1.0
        for lag in range(0, length - 1, 2):
            even = _autocovariance(halves, lag) if lag else within
            pair = 2 - (2 * within - even - _autocovariance(halves, lag + 1)) / pooled
            if not pair > 0:
                break
            least = min(least, pair)
            steps_per_draw += 2 * least
        sizes[quantity] = chains * iterations / max(steps_per_draw, 1.0)
