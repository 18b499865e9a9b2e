"""From each group's draws to the result's fills, with the deduced and derived cells."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import FitError, col
from pyimpute.data.codes import whole_codes
from pyimpute.data.columns import Column
from pyimpute.data.cutpoints import cut_codes, cut_columns
from pyimpute.data.fills import Fill, fill_of, filled, make_fill
from pyimpute.data.questionnaire import breaches, named_columns, with_values
from pyimpute.data.rules import operands
from pyimpute.data.table import encode_column
from pyimpute.formulas import parse_expression
from pyimpute.imputation.groups import Group
from pyimpute.imputation.preparation import Prepared
from pyimpute.imputation.retyping import retyped
from pyimpute.sampling.job import Draws, Traces

Piece = tuple[Ints, Floats]


@dataclass(frozen=True, eq=False)
class Assembled:
    data: pd.DataFrame
    columns: list[Column]
    fills: dict[Hashable, Fill]
    notes: list[str]


def assemble(prepared: Prepared, draws: Sequence[Draws], m: int) -> Assembled:
    data, columns = prepared.data.copy(deep=False), {c.name: c for c in prepared.columns}
    pieces: dict[Hashable, list[Piece]] = {}
    for group, own in zip(prepared.groups, draws, strict=True):
        for column, rows, cells in _drawn(group, own):
            whole = columns[column.name]
            if column.categorical and not column.levels.equals(whole.levels):
                codes = np.append(whole.levels.get_indexer(column.levels), np.nan)
                cells = codes[whole_codes(cells)]
            pieces.setdefault(column.name, []).append((group.rows[rows], cells))
    for column in named_columns(prepared.known.rules, prepared.columns):
        name, deduced = column.name, prepared.deduced[column.name]
        gaps = data[name].isna().to_numpy()
        rows = np.flatnonzero(gaps & deduced.notna())
        if len(rows) and name not in prepared.known.identities:
            cells = np.tile(encode_column(deduced.iloc[rows], column), (m, 1))
            pieces.setdefault(name, []).append((rows, cells))
            data[name] = deduced.mask(gaps)
    fills = {}
    for name in pieces:
        rows, cells = _wanted(prepared, name, pieces[name])
        if len(rows):
            fills[name] = make_fill(data[name], columns[name], rows, cells)
    for name in prepared.known.identities:
        _derive(prepared, name, data, columns, fills, m)
    notes = list(_breach_notes(prepared, data, list(columns.values()), fills, m))

    for name, cuts in prepared.cuts.items():
        column = Column(name, "ordinal", "cutpoints", pd.Index(np.arange(len(cuts) + 1) + 1))
        drawn, columns[name] = name in fills and fills[name].encoded(columns[name]), column
        data = cut_columns(data, {name: cuts})
        if drawn is not False:
            fills[name] = make_fill(data[name], column, fills[name].rows, cut_codes(drawn, cuts))
    ordered = {name: fills[name] for name in data.columns.tolist() if name in fills}
    return Assembled(data, list(columns.values()), ordered, notes)


def _drawn(group: Group, draws: Draws) -> Iterator[tuple[Column, Ints, Floats]]:
    table, constant = group.screened.varying, group.screened.constant
    finite, undrawn = np.isfinite(draws.cells).all(), [*draws.left, *group.known.identities]
    for column, rows, gaps in zip(table.columns, table.gap_rows, table.gap_slices, strict=True):
        if not len(rows) or column.name in undrawn:
            continue
        cells = draws.cells[:, gaps]
        blanks = draws.blanks or column.name in group.known.varying
        if not finite and (np.isinf(cells) if blanks else ~np.isfinite(cells)).any():
            raise FitError(
                f"The model gave no finite value for column {col(column.name)}. Check it for "
                "extreme values, or try another method."
            )
        yield column, rows, cells
    for column, rows, values in zip(
        constant.columns, constant.gap_rows, constant.values.T, strict=True
    ):
        if len(rows):
            yield column, rows, np.full((len(draws.cells), len(rows)), np.nanmin(values))


def _wanted(prepared: Prepared, name: Hashable, pieces: Sequence[Piece]) -> Piece:
    """In the order of the rows, without those that stay blank."""
    rows, cells = pieces[0] if len(pieces) == 1 else _merged(pieces)
    # Only a cell that the first imputation left blank can be blank in all.
    if not (kept := cells[0] == cells[0]).all():
        kept = ~np.isnan(cells).all(axis=0)
    if name in prepared.where:
        kept &= prepared.where[name][rows]
    if name in prepared.known.blank:
        kept &= ~prepared.known.blank[name][rows]
    return (rows, cells) if kept.all() else (rows[kept], cells[:, kept])


def _merged(pieces: Sequence[Piece]) -> Piece:
    rows = np.concatenate([piece[0] for piece in pieces])
    first = np.unique(rows, return_index=True)[1]
    return rows[first], np.hstack([piece[1] for piece in pieces])[:, first]


def _derive(
    prepared: Prepared,
    name: Hashable,
    data: pd.DataFrame,
    columns: dict[Hashable, Column],
    fills: dict[Hashable, Fill],
    m: int,
) -> None:
    """Compute a derived column's gaps from each imputation's parts."""
    known, series = prepared.known, data[name]
    rows = np.flatnonzero(prepared.where.get(name, known.gaps(series)))
    needs = set(known.rules.needs(name))
    parts = [column for column in columns.values() if str(column.name) in needs]
    found = []
    for each in range(m if len(rows) else 0):
        frame = filled(data[[part.name for part in parts]], fills, each).iloc[rows]
        values = operands(frame, parts) or {"": rows}
        found.append(pd.Series(known.identities[name].values(values)))
        if isinstance(condition := known.rules.applies.get(name), str):
            found[-1] = found[-1].where(parse_expression(condition).holds(values))
    if not found or not (there := np.any([each.notna() for each in found], axis=0)).any():
        return
    cells = pd.concat([each[there] for each in found], ignore_index=True)
    # One array holds the observed and the derived cells, so that its dtype suits both.
    room = series.reset_index(drop=True).reindex(range(len(series) + len(cells)))
    room = room.astype(series.convert_dtypes().dtype) if series.dtype.kind in "iub" else room
    both = with_values(room, np.arange(len(series), len(room)), cells).rename(name)
    data[name] = both[: len(series)].set_axis(data.index)
    fills[name] = fill_of(both[len(series) :], rows[there])
    columns[name] = retyped(both, columns[name] if series.notna().any() else None, series.dtype)


def _breach_notes(
    prepared: Prepared,
    data: pd.DataFrame,
    columns: list[Column],
    fills: dict[Hashable, Fill],
    m: int,
) -> Iterator[str]:
    """Observed cells that break a rule are kept, and may leave an imputed one no way to obey."""
    if not (named := named_columns(prepared.known.rules, columns)):
        return
    frame = data[[column.name for column in named]]

    def broken(frame: pd.DataFrame, *, completed: bool = True) -> list[tuple[Hashable, str, Any]]:
        return list(breaches(frame, named, prepared.known, prepared.clusters, completed=completed))

    if not (observed := broken(frame, completed=False)):
        return
    completed = [broken(filled(frame, fills, each)) for each in range(m)]
    for at, (name, breach, rows) in enumerate(observed):
        if rows.any():
            yield f"{name}: {rows.sum():,} observed rows {breach}; they are kept as they are."
        if (forced := np.any([each[at][2] for each in completed], axis=0) & ~rows).any():
            yield (
                f"{name}: {forced.sum():,} more rows {breach} in some imputation, since their "
                "observed answers leave no value that obeys every rule."
            )


def joined(groups: Sequence[Group], draws: Sequence[Draws]) -> Draws:
    """What the groups' methods report, each under its label."""
    if not groups[0].label:
        return draws[0]
    pairs = [(group.label, own) for group, own in zip(groups, draws, strict=True)]
    traces = [(label, own.traces) for label, own in pairs if own.traces is not None]
    length = min((each.values.shape[1] for _, each in traces), default=0)
    names = [f"{name} ({label})" for label, each in traces for name in each.names]
    values = [each.values[:, -length:] for _, each in traces]
    keys = {key: None for own in draws for key in own.settings}
    return replace(
        draws[0],
        settings={key: {label: own.settings.get(key) for label, own in pairs} for key in keys},
        notes=[f"{label}: {note}" for label, own in pairs for note in own.notes],
        diagnostics={(label, k): v for label, own in pairs for k, v in own.diagnostics.items()},
        traces=Traces(names, np.concatenate(values, axis=2)) if traces else None,
    )
