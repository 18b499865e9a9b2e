"""The general location model's arithmetic, in Numba."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import FitError
from pyimpute._support.progress import Progress
from pyimpute._support.workers import slices
from pyimpute.cat.indexing import make_layout, make_scratch
from pyimpute.mix.arranging import arrange, summarise
from pyimpute.mix.kernels.chain import advance
from pyimpute.mix.kernels.parameters import FINE, IMPOSSIBLE, SPARSE, Form
from pyimpute.mix.kernels.rows import Natural, Rows, Totals, to_natural, visit
from pyimpute.mix.kernels.theta import Theta
from pyimpute.mix.model import EFFECT_ROWS, Chains, MixModel, Sample, SparseCellsError
from pyimpute.norm.draws import SingularError
from pyimpute.sampling.job import ChainRun, Run
from pyimpute.sampling.spreading import each_imputation

_SECONDS_PER_VISIT = 2e-8
# By a cost that errs high, the first run of steps is no longer than this.
_FIRST_SECONDS = 0.1
_UNUSED = np.random.default_rng(0)
_NO_DRAWS = Theta(np.empty((0, 0)), np.empty((0, 0, 0)), np.empty((0, 0, 0)))
_NO_DESIGN = sparse.csr_array((0, 0))
_NO_TRACES = np.empty((0, 0))


def maximiser(sample: Sample, model: MixModel) -> Callable[[Theta, int], Theta]:
    """A function that takes parameters through so many iterations of EM, or of ECM."""
    return _Iteration(sample, model).run


def loglik(sample: Sample, model: MixModel, theta: Theta) -> float:
    """The observed-data log-likelihood, without the terms in 2 pi."""
    (rows, known, count), natural = summarise(sample, model.cells.levels), _natural(theta)
    total = visit(rows, natural, _zeros(theta), False, (np.empty(0, np.int64), _NO_TRACES), _UNUSED)
    held = known.counts > 0
    total += float(known.counts[held] @ natural.levels[held] + np.vdot(known.sums, natural.slopes))
    total -= (
        np.vdot(natural.precision, known.products) + count * np.linalg.slogdet(theta.cov)[1] / 2
    )
    return -np.inf if np.isnan(total) else float(total)


def da(sample: Sample, model: MixModel, start: Theta, chain: ChainRun) -> Theta:
    """The kept values of a chain."""
    draws = Theta(*(np.empty((chain.kept, *part.shape)) for part in start))
    _Iteration(sample, model).run(start, chain.steps, chain.stream, chain.thin, draws)
    return draws


def impute(
    sample: Sample, model: MixModel, theta: Theta, stream: np.random.Generator
) -> tuple[Ints, Floats]:
    """Each row's cell and measurements, with the gaps drawn given `theta`."""
    return _complete(*arrange(sample, model.cells.levels), theta, stream)


def sample_chains(sample: Sample, model: MixModel, start: Theta, steps: int, run: Run) -> Chains:
    """m chains from `start`, and an imputation from the end of each."""
    iteration = _Iteration(sample.answered(), model)
    rows, order = arrange(sample.rows(sample.incomplete), model.cells.levels)
    width, count = sample.y.shape[1], len(order)

    def chain(number: int, drawn: Floats, progress: Progress) -> Floats:
        stream, traces = run.stream(number), np.zeros((steps, 2 * width + sample.codes.shape[1]))
        theta = iteration.run(start, steps, stream, traces=traces)
        cells, y = _complete(rows, order, theta, stream)
        drawn[:count], drawn[count:] = cells, y.ravel()
        progress.advance()
        return traces

    drawn = np.empty((run.m, count * (1 + width)))
    seconds = _SECONDS_PER_VISIT * steps * (rows.sizes.sum() + start.mean.size)
    traces = each_imputation(chain, drawn, run, "Imputing", seconds_each=seconds)
    y = drawn[:, count:].reshape(run.m, count, width)
    return Chains(drawn[:, :count].astype(np.int64), y, np.array(traces))


class _Iteration:
    """Data and a model as the kernels take them. Threads may share one."""

    def __init__(self, sample: Sample, model: MixModel) -> None:
        self.data = summarise(sample, model.cells.levels)
        self.shape = np.array(model.cells.prior.shape)
        design = _NO_DESIGN if model.design is None else model.design
        design = design if design.has_sorted_indices else design.sorted_indices()
        self.form = Form(
            model.cells.prior.ravel(),
            make_layout(model.cells),
            design.shape[1],
            design.indptr.astype(np.int64),
            design.indices.astype(np.int64),
            design.data.astype(float),
            float(model.ridge),
            EFFECT_ROWS * bool(model.ridge),
        )
        rows, known, _ = self.data
        work = (rows.sizes.sum() + len(known.sums)) * known.products.size + self.form.effects**3
        self.seconds = _SECONDS_PER_VISIT * work * max(len(self.form.layout.heights), 1)

    def run(
        self,
        start: Theta,
        steps: int,
        stream: np.random.Generator = _UNUSED,
        thin: int = 1,
        draws: Theta = _NO_DRAWS,
        traces: Floats = _NO_TRACES,
    ) -> Theta:
        """The last value: of a chain if there is a `stream`, and otherwise of EM."""
        theta, drawing = _own(start), stream is not _UNUSED
        fixed = self.data, self.form, make_scratch(self.form.layout), drawing
        for span in slices(steps, int(_FIRST_SECONDS / self.seconds)):
            _require(advance(theta, *fixed, (*span, thin), draws, (self.shape, traces), stream))
        return theta


def _complete(
    rows: Rows, order: Ints, theta: Theta, stream: np.random.Generator
) -> tuple[Ints, Floats]:
    cells, y = np.empty(len(order), dtype=np.int64), rows.y.copy()
    if not np.isfinite(visit(rows, _natural(theta), _zeros(theta), True, (cells, y), stream)):
        _require(IMPOSSIBLE)
    places = order.argsort()
    return cells[places], y[places]


def _own(theta: Theta) -> Theta:
    return Theta(*(np.array(part, dtype=float, order="C") for part in theta))


def _zeros(theta: Theta) -> Totals:
    return Totals(*(np.zeros(part.shape) for part in theta))


def _natural(theta: Theta) -> Natural:
    natural = Natural(*(np.empty(part.shape) for part in theta[::-1]))
    _require(to_natural(_own(theta), natural))
    return natural


def _require(status: int) -> None:
    if status == SPARSE:
        raise SparseCellsError
    if status == IMPOSSIBLE:
        raise FitError("The cell probabilities give some row no chance. Use other parameters.")
    if status != FINE:
        raise SingularError(status)
