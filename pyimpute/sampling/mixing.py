"""How well Markov chains mix. Draws have shape (chains, iterations, quantities).

Split R-hat and effective sample size follow Gelman et al., Bayesian Data Analysis, 3rd edition.
"""

import math

import numpy as np

from pyimpute._support.arrays import Floats

MOST_STEPS = 5_000
FEWEST_TO_JUDGE = 4
# A chain worth this many independent draws has kept at most about 5% correlation with its start.
_ENOUGH_DRAWS = 2.0


def steps_for_rate(
    rate: float, asked: int | None, remembered: float, fewest: int
) -> tuple[int, bool]:
    """The steps to take, and whether at most `remembered` of the start is then left.

    A chain forgets its start about as fast as EM converges (Schafer 1997).
    """
    needed = math.log(remembered) / math.log(min(max(rate, 1e-3), 1 - 1e-9))
    steps = int(asked or min(max(math.ceil(needed), fewest), MOST_STEPS))
    return steps, steps >= needed


def lagged_products(draws: Floats) -> Floats:
    """The autocovariance of centred draws, averaged over chains: (lags, quantities)."""
    length = draws.shape[1]
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(draws, padded, axis=1)
    return np.fft.irfft((np.abs(spectrum) ** 2).mean(axis=0), padded, axis=0)[:length] / length


def r_hat(draws: Floats) -> Floats:
    """Potential scale reduction over half-chains; 1 for a quantity that never moves."""
    length = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :length], draws[:, -length:]])
    within = halves.var(axis=1, ddof=1).mean(axis=0)
    pooled = within * (length - 1) / length + halves.mean(axis=1).var(axis=0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.ptp(draws, axis=(0, 1)) > 0, np.sqrt(pooled / within), 1.0)


def effective_size(draws: Floats) -> Floats:
    """The number of independent draws that would estimate the mean as well."""
    from pyimpute.sampling.kernels import effective_sizes

    chains, length, count = draws.shape
    sizes, halves = np.empty(count), np.empty((2 * chains, length // 2))
    effective_sizes(np.array(draws.transpose(2, 0, 1), float, order="C"), halves, sizes)
    return sizes


def have_mixed(traces: Floats) -> bool:
    """Whether every trace, on any further axes, shows that the chains have left their starts."""
    draws = traces.reshape(*traces.shape[:2], -1)
    if draws.shape[1] < FEWEST_TO_JUDGE:
        return False
    return bool(effective_size(draws).min() >= _ENOUGH_DRAWS * len(draws))
