"""A matrix sorted by missingness pattern once, for any number of fits and imputations."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.workers import slices, stop_if_cancelled
from pyimpute.norm.draws import CellPriors, Constraints, SingularError
from pyimpute.norm.kernels import gaps as normal_gaps
from pyimpute.norm.kernels import patterns as normal_patterns
from pyimpute.norm.kernels.gaps import Visits
from pyimpute.norm.kernels.patterns import Condensed, Gaps, Span

_OPERATIONS_PER_SECOND = 2e9
_UNINTERRUPTED_SECONDS = 0.05


class Patterns:
    """Patterns go by falling `reaches`, the number of columns up to their last observed one.

    A row with a cell prior is a pattern of its own. `missing` is (patterns, columns).
    """

    def __init__(
        self, y: Floats, cell_priors: CellPriors | None = None, bounds: Constraints | None = None
    ) -> None:
        self.y, self.cell_priors, self.bounds = y, cell_priors, bounds
        self.columns = np.ascontiguousarray(y.T)
        self.p, rows = self.columns.shape
        # Rows padded to whole vector registers leave the inner loops no remainder.
        self.width = (self.p + 4) // 4 * 4

        keys = np.zeros((-(-self.p // 64) + (cell_priors is not None), rows), np.int64)
        normal_patterns.mark_gaps(self.columns, keys)
        if cell_priors is not None:
            keys[-1, cell_priors.rows] = cell_priors.rows + 1
        numbers, examples, self.order = (np.empty(rows, np.int64) for _ in range(3))
        table = np.zeros(2 << rows.bit_length(), np.int64)
        self.count = normal_patterns.number_patterns(keys, table, numbers, examples)

        bits = np.ascontiguousarray(keys[:, examples[: self.count]].T, "<i8").view(np.uint8)
        missing = np.unpackbits(bits, axis=1, count=self.p, bitorder="little").view(bool)
        sizes = missing.sum(axis=1)
        reaches = (self.p - missing[:, ::-1].argmin(axis=1)) * (sizes < self.p)
        ranked = (sizes - reaches * self.width).argsort(kind="stable")
        self.missing, self.sizes, self.reaches = missing[ranked], sizes[ranked], reaches[ranked]
        self.row_counts = np.bincount(numbers)[ranked]
        self.starts = _starts(self.row_counts)
        places = ranked.argsort()
        normal_patterns.sort_rows(numbers, self.starts[places], self.order)

        lacking = self.missing.nonzero()[1].astype(np.uint32) + 1
        self.gaps = Gaps(
            _starts(self.sizes).astype(np.uint32),
            lacking,
            np.zeros(len(lacking)),
            np.zeros(len(lacking)),
        )
        self.cell_count = int(self.sizes @ self.row_counts)
        if cell_priors is not None:
            self._attach(cell_priors, places[numbers[cell_priors.rows]])

        # Rough costs, for deciding on threads and on how often to look for Ctrl-C.
        self.seconds = (
            int(self.sizes**2 @ self.sizes) / 3 + self.cell_count * self.width + self.p**3
        ) / _OPERATIONS_PER_SECOND + 2e-8 * rows
        self.run_length = max(1, int(self.count * _UNINTERRUPTED_SECONDS / self.seconds))

    def _attach(self, priors: CellPriors, patterns: Ints) -> None:
        owners = np.arange(self.count).repeat(self.sizes)
        places = (owners * self.width + self.gaps.columns).searchsorted(
            patterns * self.width + priors.columns + 1
        )
        self.gaps.precisions[places] = priors.sds**-2.0
        self.gaps.pulls[places] = priors.means * priors.sds**-2.0

    def runs(self, total: int) -> Iterable[Span]:
        """All the patterns, or all the rows, in runs short enough to interrupt."""
        if self.seconds > _UNINTERRUPTED_SECONDS:
            return slices(total, int(total * _UNINTERRUPTED_SECONDS / self.seconds))
        stop_if_cancelled()
        return [(0, total)]

    def unit_weights(self) -> Floats:
        """1 for each row, but 0 for a blank one, which would only slow convergence."""
        weights = np.ones(len(self.order))
        if self.reaches[-1] == 0:
            weights[self.order[self.starts[(self.reaches > 0).sum()] :]] = 0
            if self.cell_priors is not None:
                weights[self.cell_priors.rows] = 1
        return weights

    def condense(self, weights: Floats | None = None) -> Condensed:
        """No more rows for a pattern than its observed columns and the constant."""
        weights = self.unit_weights() if weights is None else weights
        present = np.add.reduceat((weights > 0)[self.order], self.starts[:-1], dtype=np.int64)
        starts = _starts(np.minimum(present, self.p + 1 - self.sizes))
        counts = np.add.reduceat(weights[self.order], self.starts[:-1])
        into = Condensed(
            starts.astype(np.uint32), aligned_zeros(int(starts[-1]), self.width), counts
        )
        roots = np.sqrt(weights)
        for run in self.runs(self.count):
            normal_patterns.condense(self.columns, self.order, self.starts, roots, into, run)
        return into

    @cached_property
    def visits(self) -> Visits:
        """The order in which an imputation is written."""
        by_row = np.empty((3, len(self.order)), np.uint32)
        visits = Visits(by_row[0], by_row[1], by_row[2], np.empty(self.cell_count, np.uint32))
        normal_gaps.plan_visits(self.columns, self.order, self.starts, self.sizes, visits)
        return visits

    def impute(self, precision: Floats, stream: np.random.Generator, cells: Floats) -> int:
        """Draw every gap into `cells`. Returns how many had to be clamped."""
        return self.impute_each(precision[None], [stream], cells[None])

    def impute_each(
        self, precisions: Floats, streams: Sequence[np.random.Generator], cells: Floats
    ) -> int:
        """The same for several imputations, which share one pass over the rows."""
        for stream, own in zip(streams, cells, strict=True):
            stream.standard_normal(out=own)
        layout = self.columns, self.visits, self.gaps
        for run in self.runs(len(self.order)):
            require_regular(normal_gaps.fill(*layout, precisions, cells, run))
        if self.bounds is None:
            return 0

        def redraw(each: int, rows: Ints) -> Floats:
            some = Patterns(self.y[rows], self.cell_priors and self.cell_priors.of_rows(rows))
            fresh = np.empty(some.cell_count)
            some.impute(precisions[each], streams[each], fresh)
            return fresh

        enforce = partial(self.bounds.enforce, self.y)
        return sum(enforce(own, partial(redraw, each)) for each, own in enumerate(cells))


def require_regular(status: int) -> None:
    """Turn a kernel's failed column into an error."""
    if status >= 0:
        raise SingularError(status)


def aligned_zeros(rows: int, width: int) -> Floats:
    """Starting on a cache line, so that no vector load straddles two."""
    spare = np.zeros(rows * width + 7)
    skip = -spare.ctypes.data % 64 // 8
    return spare[skip : skip + rows * width].reshape(rows, width)


def _starts(sizes: Ints) -> Ints:
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, out=starts[1:])
    return starts
