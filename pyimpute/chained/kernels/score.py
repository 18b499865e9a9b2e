"""Log-likelihoods and scores of the chained models, a cache-sized block of rows at a time.

A model has one linear predictor per channel. Its terms are sorted by channel: those of channel c
are `starts[c]:starts[c + 1]`, and term t multiplies row `terms[t]` of `features`. `effects` is
(clusters, leading channels). A row whose `response` is NaN takes no part.

A block's arithmetic is in single precision, like the features; sums over blocks are double.
"""

import numpy as np

from pyimpute._support.arrays import Floats, Ints, Singles
from pyimpute._support.compiling import inlined, kernel
from pyimpute.chained.kernels import losses

# EXACT is the normal family for residuals so small that they need double precision.
NORMAL, MULTINOMIAL, CUMULATIVE, POISSON, EXACT = range(5)

# The family's code and contrasts, `terms`, `starts`, each row's cluster, and the effects' shape.
Model = tuple[int, Singles, Ints, Ints, Ints, tuple[int, int]]

_BLOCK = 512
_ZERO = np.float32(0)


@kernel
def predict(
    features: Singles,
    terms: Ints,
    starts: Ints,
    coefficients: Floats,
    clusters: Ints,
    groups: int,
    shifted: int,
) -> Floats:
    """The (channels, rows) linear predictors. The effects' shape is (`groups`, `shifted`)."""
    rows, effects = features.shape[1], coefficients[len(terms) :].reshape(groups, shifted)
    linear = np.empty((len(starts) - 1, rows))
    for low in range(0, rows, _BLOCK):
        size = min(_BLOCK, rows - low)
        _predict(features, terms, starts, coefficients, clusters, effects, low, size, linear, low)
    return linear


@inlined
def _predict(
    features: Singles,
    terms: Ints,
    starts: Ints,
    slopes: Floats | Singles,
    clusters: Ints,
    effects: Floats,
    low: int,
    size: int,
    linear: Floats | Singles,
    at: int,
) -> None:
    high = low + size
    for channel in range(len(starts) - 1):
        total = linear[channel, at : at + size]
        for i in range(size):
            total[i] = 0.0
        t, end = starts[channel], starts[channel + 1]
        # Four terms at a time, since storing the total costs more than the products.
        while t + 4 <= end:
            x0, x1 = features[terms[t], low:high], features[terms[t + 1], low:high]
            x2, x3 = features[terms[t + 2], low:high], features[terms[t + 3], low:high]
            b0, b1, b2, b3 = slopes[t], slopes[t + 1], slopes[t + 2], slopes[t + 3]
            for i in range(size):
                total[i] += b0 * x0[i] + b1 * x1[i] + b2 * x2[i] + b3 * x3[i]
            t += 4
        for last in range(t, end):
            x0, b0 = features[terms[last], low:high], slopes[last]
            for i in range(size):
                total[i] += b0 * x0[i]
        if channel < effects.shape[1]:
            for i in range(size):
                total[i] += effects[clusters[low + i], channel]


@kernel
def score(
    features: Singles, response: Singles, model: Model, coefficients: Floats
) -> tuple[float, Floats]:
    """Minus the log-likelihood, and its gradient. Slopes come first, and then the effects."""
    family, contrasts, terms, starts, clusters, shape = model
    channels, count = len(starts) - 1, len(terms)
    gradient, slopes = np.zeros(len(coefficients)), np.empty(count, np.float32)
    for t in range(count):
        slopes[t] = coefficients[t]
    effects, by_effect = coefficients[count:].reshape(shape), gradient[count:].reshape(shape)
    linear, exact = np.empty((channels, _BLOCK), np.float32), np.empty((1, _BLOCK))
    work = np.empty((len(contrasts) + 1, _BLOCK), np.float32)
    loss, high = 0.0, 0
    while high < len(response):
        low, high = _next_block(response, high)
        answers, size = response[low:high], high - low
        if family == EXACT:
            _predict(features, terms, starts, coefficients, clusters, effects, low, size, exact, 0)
            for i in range(size):
                linear[0, i] = 0.0 if np.isnan(answers[i]) else exact[0, i] - answers[i]
                loss += linear[0, i] ** 2 / 2
        else:
            _predict(features, terms, starts, slopes, clusters, effects, low, size, linear, 0)
        if family == NORMAL:
            loss += losses.normal(linear, answers)
        elif family == MULTINOMIAL:
            loss += losses.multinomial(linear, answers, contrasts, work)
        elif family == POISSON:
            loss += losses.poisson(linear, answers)
        elif family == CUMULATIVE:
            loss += losses.cumulative(linear, answers)
        _add_products(features, terms, starts, low, size, linear, gradient)
        for channel in range(shape[1]):
            for i in range(size):
                by_effect[clusters[low + i], channel] += linear[channel, i]
    return loss, gradient


@inlined
def _next_block(response: Singles, low: int) -> tuple[int, int]:
    """From the next row that takes part, and so past a run of those that do not."""
    while low < len(response) - 1 and np.isnan(response[low]):
        low += 1
    high = min(low + _BLOCK, len(response))
    while high > low + 1 and np.isnan(response[high - 1]):
        high -= 1
    return low, high


@inlined
def _add_products(
    features: Singles,
    terms: Ints,
    starts: Ints,
    low: int,
    size: int,
    residuals: Singles,
    gradient: Floats,
) -> None:
    high = low + size
    for channel in range(len(starts) - 1):
        residual = residuals[channel]
        t, end = starts[channel], starts[channel + 1]
        while t + 4 <= end:
            x0, x1 = features[terms[t], low:high], features[terms[t + 1], low:high]
            x2, x3 = features[terms[t + 2], low:high], features[terms[t + 3], low:high]
            g0 = g1 = g2 = g3 = _ZERO
            for i in range(size):
                g0 += residual[i] * x0[i]
                g1 += residual[i] * x1[i]
                g2 += residual[i] * x2[i]
                g3 += residual[i] * x3[i]
            gradient[t] += g0
            gradient[t + 1] += g1
            gradient[t + 2] += g2
            gradient[t + 3] += g3
            t += 4
        for last in range(t, end):
            x0, g0 = features[terms[last], low:high], _ZERO
            for i in range(size):
                g0 += residual[i] * x0[i]
            gradient[last] += g0


@kernel
def weigh(
    features: Singles, terms: Ints, channels: Ints, weights: Floats, weighted: Floats
) -> None:
    """Fill (terms, rows) `weighted` with each term's feature times its channel's `weights`."""
    for t in range(len(terms)):
        source, weight, product = features[terms[t]], weights[channels[t]], weighted[t]
        for i in range(len(product)):
            product[i] = source[i] * weight[i]


@kernel
def add_by_cluster(values: Floats, clusters: Ints, channel: int, totals: Floats) -> None:
    """Add each column of `values` to `totals[its cluster, channel]`."""
    for i in range(len(clusters)):
        total = totals[clusters[i], channel]
        for t in range(len(values)):
            total[t] += values[t, i]
