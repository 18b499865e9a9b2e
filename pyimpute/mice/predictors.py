"""Reading `predictors=` as mice's predictor matrix."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import InputError, col, cols, listed, option
from pyimpute.data.columns import Column, column_names
from pyimpute.data.table import Table
from pyimpute.mice.problem import CLASS, Block
from pyimpute.sampling.design_predictors import design_predictors
from pyimpute.sampling.job import Job

CLUSTER = "(cluster)"

_CODES = (CLASS, 0, 1, 2, 3, 4)


def read_predictors(job: Job, blocks: Sequence[Block], given: Any) -> tuple[Table, Ints]:
    """The (blocks, columns) codes, and the table with the design and any class that it lacked."""
    assert job.frame is not None
    table, extras, columns = job.table, _of_design(job), list(job.frame.columns)
    names, own = [block.name for block in blocks], {}
    if isinstance(given, pd.DataFrame):
        own = {name: given[name] for name in extras if name in given}
        given = given.drop(columns=list(own))
    codes = _codes(table, columns, names, given)
    for row, block in zip(codes, blocks, strict=True):
        if len(block.columns) == 1:
            row[columns.index(table.names[block.columns[0]])] = 0
        if (row == CLASS).sum() > 1:
            raise InputError(
                f"{option('predictors')} gives {col(block.name)} more than one class variable "
                f"({CLASS}). Keep one."
            )
    # A derived column that predicted its own parts would feed their last draws back to them.
    for name, identity in () if isinstance(given, pd.DataFrame) else job.known.identities.items():
        parts = [at for at, each in enumerate(names) if str(each) in identity.expression.columns]
        codes[parts, columns.index(name)] = 0
    kept: list[Any] = [codes[:, [columns.index(name) for name in table.names]]]
    added = []
    # Labels of clusters are often text, which is carried through unless it has this use.
    for j in np.flatnonzero((codes == CLASS).any(axis=0)):
        if columns[j] not in table.names:
            added.append(_class_variable(job.frame[columns[j]]))
            kept.append(CLASS * (codes[:, j] == CLASS))
    for name, extra in extras.items():
        usual = [1] * len(blocks)
        if name == CLUSTER:
            usual = [
                CLASS * (b.two_level and CLASS not in r) for b, r in zip(blocks, codes, strict=True)
            ]
        added.append(extra)
        kept.append(own[name].loc[names] if name in own else usual)
    if added:
        values = np.asfortranarray(np.column_stack([table.values, *(x for _, x in added)]))
        wanted = None if table.wanted is None else np.pad(table.wanted, [(0, 0), (0, len(added))])
        table = Table((*table.columns, *(column for column, _ in added)), values, wanted)
    return table, np.column_stack(kept).astype(np.int64)


def _of_design(job: Job) -> dict[Hashable, tuple[Column, Floats]]:
    weights, strata, clusters = design_predictors(job.design)
    extras = [(Column(f"({name})", "continuous", "design"), x) for name, x in weights.items()]
    if strata is not None:
        levels = pd.RangeIndex(1, strata.max() + 2)
        extras.append((Column("(strata)", "nominal", "design", levels), strata.astype(float)))
    if clusters is not None:
        extras.append((Column(CLUSTER, "continuous", "design"), clusters.astype(float) + 1))
    return {column.name: (column, values) for column, values in extras}


def _codes(table: Table, columns: list[Hashable], names: list[Hashable], given: Any) -> Ints:
    codes = np.ones((len(names), len(columns)))
    if isinstance(given, np.ndarray) and given.ndim == 2:
        rows = columns if names == table.names and len(given) == len(columns) else names
        if given.shape != (len(rows), len(columns)):
            raise InputError(
                f"{option('predictors')} needs {len(rows)} rows and {len(columns)} columns, not "
                f"{given.shape}. Or give a frame, with labels."
            )
        given = pd.DataFrame(given, pd.Index(rows, tupleize_cols=False), columns)
    if isinstance(given, pd.DataFrame):
        codes = _of_matrix(table, columns, names, given)
    elif given is not None:
        by_block = given if isinstance(given, Mapping) else dict.fromkeys(names, given)
        for name in column_names("predictors", list(by_block), names):
            own = by_block[name]
            if not isinstance(own, Mapping):
                own = dict.fromkeys(column_names("predictors", own, table.names), 1)
            column_names("predictors", list(own), columns)
            codes[names.index(name)] = _numbers([own.get(column, 0) for column in columns])
    if odd := sorted(set(np.unique(codes).tolist()) - set(_CODES)):
        raise InputError(
            f"{option('predictors')} holds {listed(odd)}. Its codes are 0 and 1, and for two-level "
            f"models {CLASS} (the class), 2 (a random slope), 3 (with the class mean) and 4 (both)."
        )
    return codes.astype(np.int64)


def _of_matrix(
    table: Table, columns: list[Hashable], names: list[Hashable], matrix: pd.DataFrame
) -> np.ndarray:
    column_names("predictors", matrix.columns, columns)
    column_names("predictors", matrix.index, dict.fromkeys([*names, *columns]))
    absent = [name for name in names if name not in matrix.index]
    absent += [name for name in table.names if name not in matrix.columns]
    if absent or matrix.index.has_duplicates or matrix.columns.has_duplicates:
        raise InputError(
            f"{option('predictors')} needs one row for each block and one column for each column"
            f"{'; it lacks ' + cols(dict.fromkeys(absent)) if absent else ''}. Start from "
            "pi.mice.predictor_matrix, or map only some blocks to their predictors."
        )
    return _numbers(matrix.reindex(index=names, columns=columns, fill_value=0))


def _numbers(codes: Any) -> np.ndarray:
    try:
        return np.array(codes, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{option('predictors')} must hold numbers ({error}).") from None


def _class_variable(labels: pd.Series) -> tuple[Column, Floats]:
    if labels.hasnans:
        raise InputError(
            f"The class variable {col(labels.name)} has gaps. Fill them in, or drop those rows."
        )
    numbers = pd.factorize(labels, sort=True)[0] + 1.0
    return Column(labels.name, "continuous", "class variable"), numbers
