"""The result of `impute`: a sequence of completed frames that stores only the imputed cells."""

import operator
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools
from pyimpute._support.display import Part, Printable, bullets
from pyimpute._support.errors import InputError, listed
from pyimpute._support.limits import require_storage
from pyimpute._support.messages import Noted
from pyimpute.data.columns import Column, column_names, describe_columns
from pyimpute.data.fills import Fill, filled
from pyimpute.data.frames import Frame, FrameKind
from pyimpute.data.rules import Finding, Rules
from pyimpute.data.stacks import MARK
from pyimpute.data.table import as_factors
from pyimpute.data.tracing import RECENT, Trace
from pyimpute.imputation.leaving import trace_of
from pyimpute.imputation.ruling import finding_parts
from pyimpute.sampling.job import Recipe, Traces
from pyimpute.survey.design import Design

if TYPE_CHECKING:
    from pyimpute.imputation.planning.record import Plan

# The table of models lists the terms, and the notes the outcomes and the design.
_UNPRINTED = ("terms", "products", "outcomes", "assigned", "design_parts")


@dataclass(frozen=True, eq=False, repr=False)
class Imputations(Noted, Printable, Sequence[Frame]):
    """`imps[i]` builds completed frame i, `len(imps)` is m, and `imps.long()` stacks them.

    Attributes:
        data: The incomplete data.
        columns: How each column was typed; `types` shows the same as a table.
        settings: The engine and every option, as resolved.
        design: A `Design`, of the `weights`, `strata` and `cluster` that were given.
        rules: The questionnaire's rules that were obeyed, declared or found.
        findings: Those that were found, each with its evidence.
        modelled: The type of each column that was in the model, whatever has changed since.
        notes: Everything that was done to the data or the model on the way.
        diagnostics: The method's own findings, by name.
        traces: Monitored quantities along the chains, for methods that have chains.
        members: After `subset`, the (m, rows) that are in the subpopulation. `data` keeps them all.
        origins: Each imputation's seed, and its number under that seed.
        recipe: What `extend` needs to draw more.
        fitted: What `resume` needs: the run, its preparation and its fitted model.
        version: The release of pyimpute that drew them.
        frame_kind: pandas, polars or Arrow, as the data came. `data` itself is always pandas.
    """

    data: pd.DataFrame
    fills: Mapping[Hashable, Fill]
    m: int
    columns: Sequence[Column]
    method: str
    seed: int | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    design: Design = field(default_factory=Design)
    notes: Sequence[str] = ()
    diagnostics: Mapping[Hashable, Any] = field(default_factory=dict)
    traces: Traces | None = None
    members: Bools | None = None
    origins: Sequence[tuple[int, int]] = ()
    recipe: Recipe | None = None
    fitted: tuple[Any, ...] | None = None
    version: str | None = None
    rules: Rules = field(default_factory=Rules)
    findings: Sequence[Finding] = ()
    modelled: Mapping[Hashable, str] = field(default_factory=dict)
    frame_kind: FrameKind = field(default_factory=FrameKind)

    def __len__(self) -> int:
        return self.m

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> "Imputations": ...
    def __getitem__(self, index: int | slice) -> "Frame | Imputations":
        if isinstance(index, slice):
            return self._sliced(index)
        if not -self.m <= operator.index(index) < self.m:
            raise IndexError(f"There are {self.m} imputations, numbered from 0; not {index}.")
        frame = self.whole(index)
        frame = (frame if self.members is None else frame[self.members[index]]).copy()
        frame.attrs[MARK] = self._frame_mark
        return self._handed_out(frame)

    def to_pandas(self) -> "Imputations":
        """The same imputations, with pandas frames whatever kind of table the data were.

        >>> type(pi.impute(pi.datasets.tyrbs(), m=2, seed=1).to_pandas()[0]).__name__
        'DataFrame'
        """
        return replace(self, frame_kind=FrameKind())

    def whole(self, index: int, names: Collection[Hashable] | None = None) -> pd.DataFrame:
        """A completed frame with every row, in a subpopulation or not, and the columns named."""
        data = self.data if names is None else self.data[[n for n in self.data if n in names]]
        return filled(data, self.fills, index)

    def typed(self, index: int, names: Collection[Hashable]) -> pd.DataFrame:
        """As `whole`, with declared levels in the columns' dtypes."""
        return as_factors(self.whole(index, names), self.columns)

    def imputed(self, column: Hashable) -> pd.DataFrame:
        """A column's imputed values: a row per gap, a column per imputation from 1.

        >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
        >>> imps.imputed("Q39").columns.tolist()
        [1, 2, 3, 4, 5]
        """
        imps = self.without_outsiders()
        fill = imps.fills[column_names("imputed", [column], imps.fills)[0]]
        values = {each + 1: fill.values(each) for each in range(self.m)}
        return pd.DataFrame(values, index=imps.data.index[fill.rows])

    def long(self, *, include: bool = False) -> Frame:
        """mice's long format: `.imp` from 1, then `.id` from 1, then the columns.

        `include=True` puts the incomplete data first, as `.imp` 0, which `mice::as.mids` needs.
        The design and types go with it, for `files.from_long`.

        >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
        >>> imps.long().columns[:3].tolist()
        ['.imp', '.id', 'Q12']
        """
        from pyimpute.imputation.description import describe, to_text

        if taken := [name for name in (".imp", ".id") if name in self.data.columns]:
            raise InputError(f"Long format adds {listed(taken)}, which the data have. Rename that.")
        rows, numbers = len(self.data), np.arange(0 if include else 1, self.m + 1)
        require_storage(
            self.data.size * len(numbers), "the long format", "Take one frame at a time."
        )
        source = np.tile(np.arange(rows), len(numbers))
        stacked = {".imp": pd.Series(numbers.repeat(rows)), ".id": pd.Series(source + 1)}
        for name, series in self.data.items():
            values = series.array.take(source)
            if (fill := self.fills.get(name)) is not None:
                starts = rows * (np.arange(self.m) + include)
                values[(starts[:, None] + fill.rows).ravel()] = fill.values(slice(None))
            stacked[name] = pd.Series(values, dtype=series.dtype, copy=False)
        long = pd.DataFrame(stacked, copy=False)
        if self.members is not None:
            long = long[np.append(self.members.any(axis=0) if include else [], self.members) > 0]
        long.attrs[MARK] = to_text(describe(self) | {"stacked": True})
        return self._handed_out(long)

    def assign(self, **columns: Any) -> "Imputations":
        """New imputations with columns added or replaced, in the order given.

        Each is an expression, a function of a completed frame, or values that all frames share.

        >>> imps = pi.impute(pi.datasets.tyrbs(), m=2, seed=1)
        >>> imps.assign(smokes="Q30 > 1").types.loc["smokes", "type"]
        'nominal'
        """
        from pyimpute.imputation.reworking import assign

        return assign(self, columns)

    def subset(self, condition: Any) -> "Imputations":
        """A subpopulation. Its frames hold its own rows; the design keeps the others too.

        `condition` is an expression, a function of a completed frame, or True or False for each
        row. It may rest on imputed columns, and then the rows differ between imputations.

        >>> imps = pi.impute(pi.datasets.tyrbs(), m=2, seed=1)
        >>> int(imps.subset("Q39 > 1")[0]["Q39"].min())
        2
        """
        from pyimpute.imputation.reworking import subset

        return subset(self, condition)

    def map(self, function: Callable[[Frame], Frame]) -> "Imputations":
        """New imputations from a function that takes a completed frame and returns one.

        >>> imps = pi.impute(pi.datasets.tyrbs(), m=2, seed=1)
        >>> list(imps.map(lambda frame: frame[["Q39", "Q44"]]).data)
        ['Q39', 'Q44']
        """
        from pyimpute.imputation.reworking import map_frames

        return map_frames(self, function)

    def extend(self, m: int) -> "Imputations":
        """These imputations and m more from the same model.

        >>> len(pi.impute(pi.datasets.tyrbs(), m=2, seed=1).extend(3))
        5
        """
        from pyimpute.imputation.combining import extend

        return extend(self, m)

    def resume(self, iterations: int) -> "Imputations":
        """These imputations after their chains have run for more iterations.

        >>> imps = pi.impute(pi.datasets.tyrbs(), m=2, seed=1, iterations=8)
        >>> imps.resume(4).settings["iterations"]
        12
        """
        from pyimpute.imputation.combining import resume

        return resume(self, iterations)

    def without_outsiders(self) -> "Imputations":
        """Without the rows that are never in the subpopulation, which only a design needs."""
        if self.members is None:
            return self
        kept, fills = self.members.any(axis=0), {}
        for name, fill in self.fills.items():
            if (own := kept[fill.rows]).any():
                rows = kept.cumsum()[fill.rows[own]] - 1
                fills[name] = replace(fill, rows=rows, draws=fill.draws[:, own])
        members = None if (members := self.members[:, kept]).all() else members
        return replace(self, data=self.data[kept], fills=fills, members=members, recipe=None)

    def _sliced(self, index: slice) -> "Imputations":
        traces = self.traces
        if traces is not None and len(traces.values) == self.m:
            traces = replace(traces, values=traces.values[index])
        return replace(
            self,
            fills={name: replace(f, draws=f.draws[index]) for name, f in self.fills.items()},
            m=len(range(self.m)[index]),
            traces=traces,
            members=None if self.members is None else self.members[index],
            origins=self.origins[index],
            fitted=None,
        )

    def _handed_out(self, frame: pd.DataFrame) -> Frame:
        if self.frame_kind.library != "pandas" and self._trace not in RECENT:
            RECENT.appendleft(self._trace)
        return self.frame_kind.make(frame)

    @cached_property
    def _trace(self) -> Trace:
        return trace_of(self)

    @cached_property
    def _frame_mark(self) -> str:
        from pyimpute.imputation.description import describe_briefly, to_text
        from pyimpute.imputation.long_format import row_orders

        return to_text(describe_briefly(self) | row_orders(self))

    @property
    def types(self) -> pd.DataFrame:
        """A row per column: its type, why, its levels, and how many cells were imputed."""
        imputed = [len(self.fills[name].rows) if name in self.fills else 0 for name in self.data]
        return describe_columns(self.data, self.columns).assign(imputed=imputed)

    @property
    def plan(self) -> "Plan | None":
        """The plan that was followed, to edit or use again; None if they were made elsewhere."""
        from pyimpute.imputation.planning.making import plan_of

        return plan_of(self)

    def _parts(self) -> Iterator[Part]:
        rows, columns = self.data.shape
        seed = "" if self.seed is None else f", seed {self.seed}"
        yield f"{self.m} imputations of {rows:,} rows by {columns} columns: {self.method}{seed}"
        yield from finding_parts(self.findings)
        if self.design:
            yield "Design: " + self.design.brief()
        yield self.types
        shown = {
            name: str(value)
            for name, value in self.settings.items()
            if value is not None and name not in _UNPRINTED
        }
        if shown:
            yield "Settings: " + ", ".join(
                f"{name}={value if len(value) <= 80 else '...'}" for name, value in shown.items()
            )
        for finding in self.diagnostics.values():
            if isinstance(finding, Printable):
                yield from finding._parts()
        yield from bullets(self.notes)
