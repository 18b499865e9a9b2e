"""Completed data however they are held: imputations, a sequence of frames, or one frame."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats
from pyimpute._support.errors import ImputationWarning, InputError, col, option, warn
from pyimpute._support.limits import MAX_LEVELS
from pyimpute.analysis.calls import Unimputed
from pyimpute.analysis.lacking import lacking_notes
from pyimpute.analysis.pooling.estimates import require_several
from pyimpute.data.columns import Column, as_frame, column_names
from pyimpute.data.fills import filled, with_factors
from pyimpute.data.frames import Frame, as_pandas, is_frame, kind_of
from pyimpute.data.overlap import pairs_never_together, unknown
from pyimpute.data.stacks import read_mark, stacking_key
from pyimpute.data.table import Table, as_factors, encode_column
from pyimpute.formulas import Formula, parse_expression
from pyimpute.imputation.description import described_columns, described_fields
from pyimpute.imputation.leaving import refuse_lost_design
from pyimpute.imputation.long_format import (
    NO_DESCRIPTION,
    from_long,
    parts_by_row,
    require_first_order,
    require_whole_design,
)
from pyimpute.imputation.result import Imputations
from pyimpute.imputation.retyping import retyped
from pyimpute.imputation.reworking import (
    SUBPOPULATION,
    per_row,
    subset_mask,
    subset_note,
)
from pyimpute.survey.design import Design, DesignArrays, as_design

Data: TypeAlias = Imputations | Iterable[Frame] | Frame


class Completed:
    """Reads a column in every imputation, without building frames where the fills serve."""

    def __init__(self, data: Data) -> None:
        if isinstance(data, Imputations):
            frames, self._kind = [], data.frame_kind
        else:
            given = _listed(data)
            frames, self._kind = [*map(as_pandas, given)], kind_of(next(iter(given), None))
        if is_frame(data) and (key := stacking_key(frames[0])) is not None:
            data = replace(from_long(frames[0], imp=key), frame_kind=self._kind)
        self.imps = data if isinstance(data, Imputations) else None
        self.frames: Sequence[pd.DataFrame] = (
            [as_frame(frame) for frame in frames] if self.imps is None else self.imps.to_pandas()
        )
        self.members: Bools | list[Bools] | None = self.imps.members if self.imps else None
        self._notes = self.imps.notes if self.imps else ()
        # Frames taken from imputations still say what their design and declared types were.
        several = self.imps is None and len(self.frames) > 1
        self._mark = read_mark(self.frames[0]) if several else {}
        if several and not self._mark and self._kind.library != "pandas":
            self._notes = [NO_DESCRIPTION]

    @property
    def first(self) -> pd.DataFrame:
        """A frame with every row and column."""
        return self.imps.data if self.imps else self.frames[0]

    def insides(self) -> Sequence[Bools]:
        """The rows of each imputation that are in the subpopulation."""
        if self.members is not None:
            return list(self.members)
        frames = [self.imps.data] * self.imps.m if self.imps else self.frames
        return [np.ones(len(frame), bool) for frame in frames]

    def subset(self, condition: Any) -> "Completed":
        """Those rows, as `Imputations.subset` chooses them; the rest stay in the design."""
        if self.imps:
            return Completed(self.imps.subset(condition))
        chosen = copy(self)
        values = self._evaluated("subset", condition)
        chosen.members = [subset_mask(holds, each) for each, holds in enumerate(values)]
        chosen._notes = [*self._notes, subset_note(condition, chosen.members)]
        return chosen

    def with_columns(self, columns: Mapping[str, Any]) -> "Completed":
        """With more columns, each an expression, a function or a value for each row."""
        if self.imps:
            return Completed(self.imps.assign(**columns))
        values = {name: self._evaluated("by", given) for name, given in columns.items()}
        wider = copy(self)
        wider.frames = [
            frame.assign(**{name: each[at] for name, each in values.items()})
            for at, frame in enumerate(self.frames)
        ]
        return wider

    def _evaluated(self, keyword: str, given: Any) -> list[pd.Series]:
        if isinstance(given, str):
            expression = parse_expression(given)
            typed = self._typed_frames(expression.columns)
            return [per_row(each, keyword, expression.evaluate(each)) for each in typed]
        if callable(given):
            return [per_row(f, keyword, given(self._kind.make(f.copy()))) for f in self.frames]
        return [per_row(each, keyword, given) for each in self.frames]

    def design(self, survey: bool, whole: Design | None, **parts: Any) -> Design:
        """The `whole` design if it is given; else the parts, over those that `impute` was given."""
        given = as_design(whole, **parts).among(self.first)
        own = self.own_design if survey and whole is None else {}
        inherited = Design(**{part: own[part] for part in own if part not in given})
        if "replicates" in inherited and not np.array_equal(
            given.get("weights", own["weights"]), own["weights"]
        ):
            raise InputError(
                f"The saved replicate weights belong to other {option('weights')}. Give the whole "
                f"design, with its own {option('replicates')}."
            )
        unmarked = NO_DESCRIPTION in self._notes and self._kind.library != "pandas"
        if unmarked and survey and whole is None:
            refuse_lost_design(self.frames[0], len(self.frames), given)
        for frame in self.frames if self._mark else ():
            require_whole_design(inherited, frame, self._mark["rows"])
            if "orders" in self._mark and parts_by_row(inherited, len(frame)):
                require_first_order(frame, self._mark["orders"])
        return Design(**inherited, **given)

    @property
    def own_design(self) -> Design:
        return (self.imps and self.imps.design) or described_fields(self._mark).get(
            "design", Design()
        )

    def notes(self, design: Design) -> list[str]:
        """What the reader of an analysis should know of where its data came from."""
        notes = self._notes
        undescribed = [NO_DESCRIPTION] if NO_DESCRIPTION in notes and not design else []
        return undescribed + [note for note in notes if note.startswith(SUBPOPULATION)]

    def require_overlap(self, names: Collection[Hashable]) -> None:
        """Refuse to relate imputed columns that no row has both of: the data say nothing there."""
        if not self.imps or len(imputed := [name for name in self.imps.fills if name in names]) < 2:
            return
        blanks = [self.imps.data[name].array.isna() for name in imputed]
        gaps = np.where(blanks, np.nan, 0).T
        table = Table(tuple(Column(name, "continuous", "gaps") for name in imputed), gaps)
        if pairs := pairs_never_together(table):
            raise InputError(
                f"{unknown(pairs)}. Leave one of each pair out; or, to accept what the imputation "
                "model assumed of them, fit each frame and pool."
            )

    def lacking(self, formula: Formula, by: Iterable[Hashable] = ()) -> list[str]:
        """Warn of the terms that the imputation model lacked, and return the same as notes."""
        notes = lacking_notes(self.imps, formula, by) if self.imps else []
        for note in notes:
            warn(note, ImputationWarning)
        return notes

    def designs(self, parts: Design) -> list[DesignArrays | None]:
        """Each imputation's design. Rows outside a subpopulation stay in it, with no weight."""
        named = parts.columns
        if self.imps is None:
            designs = [parts.read(frame) for frame in self.frames]
        elif any(name in self.imps.fills for name in named):
            designs = [parts.read(self.imps.whole(i, named)) for i in range(self.imps.m)]
        else:
            designs = [parts.read(self.imps.data)] * len(self.frames)
        if self.members is None:
            return designs
        same = all(np.array_equal(inside, self.members[0]) for inside in self.members)
        if same and designs[0] and designs[0] is designs[-1]:
            return [designs[0].within(self.members[0])] * len(designs)
        pairs = zip(designs, self.members, strict=True)
        return [design and design.within(inside) for design, inside in pairs]

    @property
    def names(self) -> pd.Index:
        return self.first.columns

    def typed(self, name: Hashable) -> Column | None:
        """The column as `impute` typed it, if it was modelled."""
        if self.imps:
            return next(
                (c for c in self.imps.columns if c.name == name and c.kind != "ignored"), None
            )
        if (known := self._declared.get(name)) is None or name not in self.names:
            return None
        column = retyped(self.every_value("column", name), *known)
        return None if column.kind == "ignored" else column

    @cached_property
    def _declared(self) -> Mapping[Hashable, tuple[Column, Any]]:
        return described_columns(self._mark)

    def samples(
        self, names: Collection[Hashable], design: Design
    ) -> Iterator[tuple[pd.DataFrame, DesignArrays | None]]:
        """Each frame, with at least those columns and their declared levels, and its design.

        Only a design keeps the rows that are outside a subpopulation.
        """
        frames = self._typed_frames(names)
        if self.members is not None and not design:
            frames = [frame[inside] for frame, inside in zip(frames, self.members, strict=True)]
        return zip(frames, self.designs(design), strict=True)

    def _typed_frames(self, names: Collection[Hashable]) -> Sequence[pd.DataFrame]:
        if self.imps:
            data = self.imps.data[[name for name in self.names if name in names]]
            data, fills = with_factors(data, self.imps.fills, self.imps.columns)
            return [filled(data, fills, each) for each in range(self.imps.m)]
        columns = [column for name in names if (column := self.typed(name))]
        return [as_factors(frame, columns) if columns else frame for frame in self.frames]

    def leveled(self, keyword: str, name: Hashable) -> Column:
        """The column with its distinct values as levels, in order."""
        if (typed := self.typed(name)) and typed.categorical:
            return typed
        values = self.every_value(keyword, name)
        categorical = isinstance(values.dtype, pd.CategoricalDtype)
        levels = values.cat.categories if categorical else pd.factorize(values, sort=True)[1]
        if not 0 < len(levels) <= MAX_LEVELS:
            raise InputError(
                f"Column {col(name)} has {len(levels):,} distinct values, and {option(keyword)} "
                f"needs from 1 to {MAX_LEVELS}. Cut it into groups, or take its mean."
            )
        ordered = categorical and values.cat.ordered
        return Column(name, "ordinal" if ordered else "nominal", keyword, levels)

    def every_value(self, keyword: str, name: Hashable) -> pd.Series:
        """All that the column holds in any imputation."""
        parts = []
        for frame in [self.imps.data] if self.imps else self.frames:
            parts.append(frame[column_names(keyword, [name], frame.columns)[0]])
        if self.imps and (fill := self.imps.fills.get(name)):
            parts.append(pd.Series(fill.values(slice(None)), dtype=parts[0].dtype))
        return pd.concat(parts, ignore_index=True)

    def encoded(self, column: Column) -> Iterator[Floats]:
        """The column's numbers or level codes in each imputation; NaN where a gap remains.

        Rows outside a subpopulation are NaN too.
        """
        if self.members is None:
            return self._encoded(column)
        pairs = zip(self.members, self._encoded(column), strict=True)
        return (np.where(inside, values, np.nan) for inside, values in pairs)

    def _encoded(self, column: Column) -> Iterator[Floats]:
        if not self.imps:
            yield from (encode_column(frame[column.name], column) for frame in self.frames)
            return
        observed = encode_column(self.imps.data[column.name], column)
        if (fill := self.imps.fills.get(column.name)) is None:
            yield from [observed] * len(self.frames)
            return
        for cells in fill.encoded(column):
            values = observed.copy()
            values[fill.rows] = cells
            yield values


def design_title(title: str, design: Design) -> str:
    return f"{title} (design-based: {design.outline()})" if design else title


def read_completed(data: Data, subset: Any = None) -> Completed:
    """For inference, which one imputation would overstate: only a plain frame may come alone."""
    completed = Completed(data)
    alone = completed.imps is None if is_frame(data) else isinstance(data, Unimputed)
    if not alone:
        require_several(len(completed.frames))
    return completed if subset is None else completed.subset(subset)


def _listed(data: Data) -> list[Frame]:
    several = isinstance(data, Iterable) and not is_frame(data)
    frames = list(data) if several else [data]
    if not all(map(is_frame, frames)):
        raise InputError("Give the result of impute, a sequence of frames, or one frame.")
    return frames
