"""The multinomial model, computed by the kernels. Tables have the shape of `CellModel.prior`."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.limits import MAX_TABLE_CELLS
from pyimpute._support.progress import Progress, track
from pyimpute._support.workers import run_each, slices
from pyimpute.cat.indexing import informative, make_layout, make_reach, make_scratch, prune
from pyimpute.cat.kernels import da as multinomial_da
from pyimpute.cat.kernels import em as multinomial_em
from pyimpute.cat.kernels import mda as multinomial_mda
from pyimpute.cat.kernels.groups import Reach, draw_cells, extend_cells, group_totals
from pyimpute.cat.model import CellModel, Counts, Mode
from pyimpute.sampling.job import ChainRun, Run
from pyimpute.sampling.spreading import each_imputation

_SECONDS_PER_CELL = 1e-8
_ITERATIONS_BEFORE_PRUNING = 300


def em(counts: Counts, model: CellModel, start: Floats, tol: float, max_iter: int) -> Mode:
    """The posterior mode, by EM or ECM."""
    theta = start.flatten()
    known = _plus_prior(counts.complete - 1, model).ravel()
    reach, layout = informative(make_reach(counts), counts), make_layout(model)
    scratch, one_row = make_scratch(layout), 1 / counts.total
    moves: list[float] = []

    def iterate(theta: Floats, known: Floats, reach: Reach, most: int) -> bool:
        for begin, end in _stretches("EM", min(most, max_iter - len(moves)), model, reach):
            moved = np.empty(end - begin)
            done, converged = multinomial_em.iterate(
                theta, known, reach, layout, scratch, one_row, tol, moved
            )
            moves.extend(moved[:done].tolist())
            if converged:
                return True
        return False

    prunable = model.margins is None and reach.sizes.sum() <= MAX_TABLE_CELLS
    converged = iterate(theta, known, reach, _ITERATIONS_BEFORE_PRUNING if prunable else max_iter)
    if prunable and not converged:
        # A sparse table is slow to converge, but by now most of its cells are zero for good.
        alive = (theta > 0) | (known > 0)
        survivors = theta[alive]
        converged = iterate(survivors, known[alive], prune(reach, alive), max_iter)
        theta[alive] = survivors
    rate = moves[-1] / moves[-2] if len(moves) > 1 and moves[-2] else 0.0
    return Mode(
        theta.reshape(start.shape),
        _loglik(counts.complete, reach, theta),
        len(moves),
        converged,
        rate,
    )


def logpost(counts: Counts, model: CellModel, theta: Floats) -> float:
    """The log-likelihood plus the log prior density, without their constants."""
    return _loglik(_plus_prior(counts.complete - 1, model), make_reach(counts), theta.flatten())


def da(counts: Counts, model: CellModel, start: Floats, chain: ChainRun) -> Floats:
    """The kept tables of a data augmentation chain."""
    steps, thin, stream = chain.steps, chain.thin, chain.stream
    if not chain.monotone:
        unwatched, none = np.empty((0, 0)), np.empty(0, dtype=np.int64)
        return _Chain(counts, model, start, steps).run(thin, stream, unwatched, none)
    last_seen = np.where(counts.codes >= 0, np.arange(start.ndim), 0).max(axis=1)
    reach = make_reach(counts).select(np.argsort(last_seen, kind="stable"))
    stages = np.array(start.shape), np.bincount(last_seen, minlength=start.ndim).cumsum()
    theta, known = start.flatten(), _plus_prior(counts.complete, model).ravel()
    draws = np.empty((steps // thin, start.size))
    for begin, end in _stretches("Drawing", steps, model, reach):
        multinomial_mda.advance(theta, known, reach, *stages, (begin, end, thin), draws, stream)
    return draws.reshape(-1, *start.shape)


def impute(counts: Counts, theta: Floats, stream: np.random.Generator) -> Ints:
    """A flat cell for each incomplete row, one group after another."""
    return _draw_cells(make_reach(counts), theta.flatten(), stream)


def sample_chains(
    counts: Counts, model: CellModel, start: Floats, steps: int, borrowed: Sequence[Ints], run: Run
) -> tuple[Ints, Floats]:
    """m chains' cells, as `impute` gives them, and (m, steps, later axes) first-level shares.

    `borrowed` holds, for each chain, flat cells whose prior it raises by one.
    """
    chain = _Chain(counts, model, start, steps)

    def one(imputation: int, cells: Ints, progress: Progress) -> Floats:
        stream, shares = run.stream(imputation), np.zeros((steps, start.ndim - 1))
        theta = chain.run(steps, stream, shares, borrowed[imputation])
        cells[:] = _draw_cells(chain.all_rows, theta.ravel(), stream)
        progress.advance()
        return shares

    cells = np.empty((run.m, chain.all_rows.counts.sum()), dtype=np.int64)
    seconds = steps * _work(model, chain.reach) * _SECONDS_PER_CELL
    return cells, np.array(each_imputation(one, cells, run, "Imputing", seconds_each=seconds))


def sample_monotone(codes: Ints, model: CellModel, run: Run) -> Ints:
    """Exact draws of (m, incomplete rows) flat cells, where a gap means that later axes are gaps.

    Each axis given the earlier ones has its own Dirichlet posterior, from the rows that show it.
    """
    prior, shape = np.fmax(model.prior, 0), model.prior.shape
    incomplete = codes[codes[:, -1] < 0].T.copy()
    stages, known = [], codes[:, 0]
    for axis in range(1, len(shape)):
        known = known * shape[axis] + codes[:, axis]
        size = math.prod(shape[: axis + 1])
        seen = np.bincount(known[codes[:, axis] >= 0], minlength=size)
        shapes = (seen + prior.reshape(size, -1).sum(axis=1)).reshape(-1, shape[axis])
        # The floor keeps a conditional distribution defined when all its gamma draws underflow.
        stages.append((shapes, multinomial_da.LEAST_CELL * shapes, incomplete[axis]))
    cells = incomplete[:1].repeat(run.m, axis=0)

    def one(imputation: int) -> None:
        stream = run.stream(imputation)
        for shapes, least, levels in stages:
            weights = stream.standard_gamma(shapes) + least
            extend_cells(weights, levels, stream.random(len(levels)), cells[imputation])

    seconds = (prior.size + incomplete.size) * _SECONDS_PER_CELL
    run_each(one, range(run.m), workers=run.workers, seconds_each=seconds)
    return cells


class _Chain:
    """What every chain with the same data, model, start and length shares."""

    def __init__(self, counts: Counts, model: CellModel, start: Floats, steps: int) -> None:
        self.model, self.layout, self.start, self.steps = model, make_layout(model), start, steps
        self.known = _plus_prior(counts.complete, model).ravel()
        self.all_rows = make_reach(counts)
        self.reach = informative(self.all_rows, counts)
        patterns = len(model.patterns)
        rows = counts.complete.reshape(patterns, -1).sum(axis=1)
        rows += np.bincount(counts.codes[:, 0], counts.counts, patterns)
        self.pattern_shares = rows / rows.sum()

    def run(self, thin: int, stream: np.random.Generator, shares: Floats, borrowed: Ints) -> Floats:
        start, steps = self.start, self.steps
        theta, draws = start.flatten(), np.empty((steps // thin, start.size))
        known = self.known + np.bincount(borrowed, minlength=start.size)
        tables = (theta, known, self.reach, self.layout, make_scratch(self.layout))
        watch = (np.array(start.shape), self.pattern_shares, shares)
        # A watched chain is one of m, which share a progress bar.
        shown = False if len(shares) else None
        for begin, end in _stretches("Drawing", steps, self.model, self.reach, shown):
            multinomial_da.advance(*tables, (begin, end, thin), draws, watch, stream)
        return draws.reshape(-1, *start.shape)


def _plus_prior(table: Floats, model: CellModel) -> Floats:
    return np.where(model.free, table + model.prior, 0.0)


def _loglik(table: Floats, reach: Reach, theta: Floats) -> float:
    totals, used = np.empty(len(reach.counts)), table.ravel() != 0
    group_totals(theta, reach, totals)
    with np.errstate(divide="ignore"):
        return float(table.ravel()[used] @ np.log(theta[used]) + reach.counts @ np.log(totals))


def _draw_cells(reach: Reach, theta: Floats, stream: np.random.Generator) -> Ints:
    cells = np.empty(reach.counts.sum(), dtype=np.int64)
    draw_cells(theta, reach, np.empty(len(theta)), stream.random(len(cells)), cells)
    return cells


def _work(model: CellModel, reach: Reach) -> int:
    """About what one step costs, in cells; a pass over a margin takes a tenth of a cell's draw."""
    return model.prior.size * (1 + len(model.margins or ()) // 10) + int(reach.sizes.sum())


def _stretches(
    label: str, steps: int, model: CellModel, reach: Reach, shown: bool | None = None
) -> Iterator[tuple[int, int]]:
    first = int(0.05 / _SECONDS_PER_CELL / (_work(model, reach) + 100))
    with track(label, steps, shown) as progress:
        for begin, end in slices(steps, first):
            yield begin, end
            progress.advance(end - begin)
