"""Drawing parameters: by a chain in general, and in closed form from monotone data."""

from collections.abc import Iterator, Sequence

import numpy as np

from pyimpute._support import cholesky
from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.progress import Progress
from pyimpute._support.workers import slices
from pyimpute.norm.arithmetic.em import Posterior, cross_products, invert
from pyimpute.norm.arithmetic.patterns import Patterns, aligned_zeros, require_regular
from pyimpute.norm.draws import SingularError, residual_dfs
from pyimpute.norm.kernels import chain as normal_chain
from pyimpute.norm.kernels.chain import Stages, State
from pyimpute.norm.kernels.parameters import regress_each
from pyimpute.norm.prior import NormalInverseWishart


def plain_stages(posterior: Posterior) -> Stages:
    """Complete every row, then draw all the parameters."""
    p = posterior.patterns.p
    dfs = residual_dfs(np.full(p, posterior.rows), posterior.prior.df, np.arange(p))
    return Stages(
        np.array([posterior.patterns.count]), np.array([p, 0]), posterior.known[None], dfs
    )


def monotone_stages(posterior: Posterior) -> Stages:
    """Complete each row only up to its last observed column."""
    patterns, data = posterior.patterns, posterior.data
    ends = np.append(np.diff(patterns.reaches).nonzero()[0] + 1, patterns.count)
    parts = np.split(data.rows, data.starts[ends[:-1]])
    known = np.cumsum([cross_products(rows, patterns.p) for rows in parts], axis=0)
    counts = np.bincount(patterns.reaches, data.counts)[:0:-1].cumsum()[::-1]
    dfs = residual_dfs(counts, posterior.prior.df, np.arange(patterns.p))
    return Stages(ends, np.append(patterns.reaches[ends - 1], 0), known + posterior.believed, dfs)


class Sampler:
    """Data augmentation on one posterior, for any number of chains."""

    def __init__(self, posterior: Posterior, monotone: bool = False) -> None:
        self.patterns, self.data = posterior.patterns, posterior.data
        self.stages = (monotone_stages if monotone else plain_stages)(posterior)

    def run(
        self, start: Floats, steps: int, stream: np.random.Generator, progress: Progress
    ) -> Iterator[Floats]:
        """The thetas of `steps` steps, a batch at a time."""
        patterns, given = self.patterns, (self.data, self.patterns.gaps, self.stages)
        regressions, precision = invert(start, patterns.width)
        state = State(aligned_zeros(*precision.shape), aligned_zeros(*precision.shape), regressions)
        state.precision[:] = precision
        for begin, end in slices(steps * patterns.count, patterns.run_length):
            thetas = np.empty((end // patterns.count - begin // patterns.count, *start.shape))
            require_regular(normal_chain.advance(*given, state, stream, thetas, begin, end))
            progress.advance(len(thetas))
            yield thetas


def monotone_order(patterns: Patterns) -> Ints | None:
    """An order of the columns in which every row's gaps come last, if there is one."""
    if patterns.count > patterns.p + 1:
        return None
    order = patterns.missing.sum(axis=0).argsort(kind="stable")
    missing = patterns.missing[:, order]
    return None if (missing[:, :-1] > missing[:, 1:]).any() else order


def monotone_draws(
    patterns: Patterns,
    prior: NormalInverseWishart,
    order: Ints,
    streams: Sequence[np.random.Generator],
) -> Floats:
    """One exact draw for each stream, as regressions (streams, p, p + 1) in that order.

    Each column's regression on those before it has its own posterior, from the rows that have it.
    """
    data, p, places = patterns.condense(), patterns.p, np.concatenate([[0], order + 1])
    counts = (data.counts @ ~patterns.missing)[order]
    draws = bartlett_noise(residual_dfs(counts, prior.df, order), streams)
    products, sizes = prior.cross_products(p), patterns.sizes.tolist()
    ranked = sorted(range(patterns.count), key=sizes.__getitem__)
    reaches = [p - sizes[pattern] for pattern in ranked]
    for pattern, reach, next_reach in zip(ranked, reaches, [*reaches[1:], 0], strict=True):
        rows = data.rows[data.starts[pattern] : data.starts[pattern + 1]]
        products = products + cross_products(rows, p)
        factor = products.take(places, axis=0).take(places, axis=1)
        if (failed := cholesky.factorise(factor, reach + 1)) >= 0:
            raise SingularError(order[failed - 1])
        regress_each(factor, draws, next_reach, reach)
    return draws


def bartlett_noise(dfs: Floats, streams: Sequence[np.random.Generator]) -> Floats:
    """(streams, p, p + 1): row j has j + 1 standard normals, then a chi variate."""
    p = len(dfs)
    noise = np.empty((len(streams), p, p + 1))
    for stream, each in zip(streams, noise, strict=True):
        stream.standard_normal(out=each)
    for j, df in enumerate(dfs.tolist()):
        noise[:, j, j + 1] = [stream.chisquare(df) ** 0.5 for stream in streams]
        noise[:, j, j + 2 :] = 0
    return noise
