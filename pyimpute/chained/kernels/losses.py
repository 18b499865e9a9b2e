"""Each family returns a block's loss, and replaces `linear` by the loss's derivatives."""

import numpy as np

from pyimpute._support.arrays import Singles
from pyimpute._support.compiling import inlined, kernel
from pyimpute.cumulative_link.kernels import LOGISTIC, interval

_ZERO, _ONE, _LOWEST = np.float32(0), np.float32(1), np.float32(-40)
_LOG2_E, _LOG_2 = np.float32(1 / np.log(2)), np.float32(np.log(2))
_TAYLOR = tuple(np.float32(1 / each) for each in (720, 120, 24, 6, 2, 1, 1))


@inlined
def normal(linear: Singles, response: Singles) -> float:
    mean, loss = linear[0], _ZERO
    for i in range(len(response)):
        mean[i] = _ZERO if np.isnan(response[i]) else mean[i] - response[i]
        loss += mean[i] * mean[i]
    return float(loss / 2)


@kernel
def poisson(linear: Singles, response: Singles) -> float:
    """Half the deviance."""
    logs, loss = linear[0], 0.0
    for i in range(len(response)):
        count, mean = response[i], np.exp(min(logs[i], 60.0))
        if count >= 0:
            loss += mean - count + count * (np.log(max(count, 1.0)) - logs[i])
        logs[i] = mean - count if count >= 0 else 0.0
    return loss


@inlined
def multinomial(linear: Singles, response: Singles, contrasts: Singles, work: Singles) -> float:
    """With as many channels as levels, the channels are the log-odds themselves."""
    levels, channels = contrasts.shape
    size, loss, shared = len(response), _ZERO, work[levels]
    logits = linear if levels == channels else work
    if levels > channels:
        _combine(contrasts, linear, logits, size)
    for i in range(size):
        shared[i] = -np.inf
    for level in range(levels):
        logit = logits[level]
        for i in range(size):
            shared[i] = logit[i] if logit[i] > shared[i] else shared[i]
    for level in range(levels):
        odds, code = logits[level], np.float32(level)
        for i in range(size):
            below_top = odds[i] - shared[i]
            loss -= below_top if response[i] == code else _ZERO
            odds[i] = small_exp(below_top)
    for i in range(size):
        shared[i] = 0.0
    for level in range(levels):
        odds = logits[level]
        for i in range(size):
            shared[i] += odds[i]
    # Totals lie between 1 and the number of levels, so that one logarithm serves 64 rows.
    logs = 0.0
    for low in range(0, size, 64):
        totals, answers, product = shared[low : low + 64], response[low : low + 64], 1.0
        for i in range(len(answers)):
            product *= 1.0 if np.isnan(answers[i]) else totals[i]
        logs += np.log(product)
    for i in range(size):
        shared[i] = _ZERO if np.isnan(response[i]) else _ONE / shared[i]
    for level in range(levels):
        odds, code = logits[level], np.float32(level)
        for i in range(size):
            odds[i] = odds[i] * shared[i] - (_ONE if response[i] == code else _ZERO)
    if levels > channels:
        _combine(contrasts.T, logits, linear, size)
    return float(loss + logs)


@inlined
def _combine(weights: Singles, sources: Singles, totals: Singles, size: int) -> None:
    """`weights @ sources`, in the first `size` columns."""
    for row in range(weights.shape[0]):
        total = totals[row]
        for i in range(size):
            total[i] = 0.0
        for column in range(weights.shape[1]):
            weight, source = weights[row, column], sources[column]
            for i in range(size):
                total[i] += weight * source[i]


@inlined
def small_exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, in single precision. Unlike the C library's, it vectorises."""
    x = x if x > _LOWEST else _LOWEST
    twos = np.rint(x * _LOG2_E)
    x, power = x - twos * _LOG_2, _ZERO
    for factor in _TAYLOR:
        power = power * x + factor
    return power * np.int32((np.int32(twos) + 127) << 23).view(np.float32)


@kernel
def cumulative(linear: Singles, response: Singles) -> float:
    """Channel 0 is x'b, and channel k the threshold under level k."""
    levels, loss = len(linear), 0.0
    for i in range(len(response)):
        level, upper, lower = -1, np.inf, -np.inf
        if not np.isnan(response[i]):
            level = int(response[i])
            upper = linear[level + 1, i] - linear[0, i] if level + 1 < levels else np.inf
            lower = linear[level, i] - linear[0, i] if level > 0 else -np.inf
        chance, lower_density, _, upper_density, _ = interval(lower, upper, LOGISTIC)
        if not chance > 0:
            return np.inf
        loss -= np.log(chance)
        by_upper, by_lower = -upper_density / chance, lower_density / chance
        for channel in range(1, levels):
            linear[channel, i] = by_upper * (channel == level + 1) + by_lower * (channel == level)
        linear[0, i] = -by_upper - by_lower
    return loss
