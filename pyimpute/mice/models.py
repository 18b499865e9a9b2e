"""Each block's model: the one asked for, or mice's default for its type."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.errors import InputError, col, option, require_choice
from pyimpute.conditionals import JOINT_NAMES, NAMES, arguments_of
from pyimpute.conditionals.conditional import Model
from pyimpute.data.columns import Column, column_names
from pyimpute.data.table import Table
from pyimpute.formulas import Expression, parse_expression
from pyimpute.mice.method_options import MiceOptions
from pyimpute.mice.problem import Block, to_fill
from pyimpute.sampling.job import Job


def with_models(job: Job, blocks: Sequence[Block], options: MiceOptions) -> list[Block]:
    """A derived column's model is its passive term."""
    assert job.frame is not None
    table = job.table
    defaults = list(options.default_models)
    asked = _asked(table, list(job.frame.columns), blocks, options.models)
    asked |= {name: f"~{each.expression}" for name, each in job.known.identities.items()}
    chosen = []
    for block in blocks:
        types = {_type(table.columns[j]) for j in block.columns}
        model = asked.get(block.name, defaults[types.pop() if len(types) == 1 else 0])
        model = _read(table, block, model)
        chosen.append(replace(block, model=model if to_fill(table, block) else ""))
    chosen = _with_arguments(chosen, options)
    for block in chosen:
        for j in block.columns:
            if block.conditional is not None and len(table.gap_rows[j]):
                block.conditional.require_suitable(as_modelled(table, j, block.conditional))
    return chosen


def as_modelled(table: Table, position: int, model: Model) -> Column:
    """A column of the numbers 0 and 1 may have a logistic model, as in mice."""
    column, values = table.columns[position], table.values[:, position]
    if (
        model.suitable(column)
        or column.categorical
        or not np.isin(values[~np.isnan(values)], [0, 1]).all()
    ):
        return column
    return replace(column, kind="nominal", levels=pd.Index([0.0, 1.0]))


def _type(column: Column) -> int:
    if not column.categorical:
        return 0
    return 1 if len(column.levels) <= 2 else 3 if column.kind == "ordinal" else 2


def _asked(
    table: Table, columns: list[Hashable], blocks: Sequence[Block], given: Any
) -> dict[Hashable, Any]:
    """`columns` are all the data's, since a method vector may cover some that are not modelled."""
    names = [block.name for block in blocks]
    if given is None or isinstance(given, str | Model):
        return {} if given is None else dict.fromkeys(names, given)
    if not isinstance(given, Mapping | pd.Series):
        given = list(given) if pd.api.types.is_list_like(given) else [given]
        keys = columns if names == table.names and len(given) == len(columns) else names
        if len(given) not in (1, len(keys)):
            raise InputError(
                f"{option('models')} has {len(given)} entries for {len(keys)} blocks. Give one for "
                "all, one for each, or a mapping by name."
            )
        given = dict(zip(keys, given * len(keys), strict=False))
    column_names("models", [name for name, model in given.items() if model != ""], names)
    column_names("models", list(given.keys()), dict.fromkeys([*names, *columns]))
    return dict(given)


def _read(table: Table, block: Block, model: Any) -> Any:
    if not isinstance(model, str | Model):
        raise InputError(
            f"The model of {col(block.name)} in {option('models')} must be a name, '~ expression' "
            f"or a Conditional, not {model!r}."
        )
    if isinstance(model, str) and model.lstrip().startswith("~"):
        return read_expression(table, "models", model.lstrip()[1:].strip())
    if isinstance(model, str) and model:
        require_choice(f"model in {option('models')}:", model, (*NAMES, *JOINT_NAMES))
    return model


def read_expression(table: Table, keyword: str, text: str) -> Expression:
    """An expression that reads only columns of the model."""
    expression = parse_expression(text)
    column_names(keyword, expression.columns, map(str, table.names))
    return expression


def _with_arguments(blocks: list[Block], options: MiceOptions) -> list[Block]:
    given = options.model_options or {}
    if not isinstance(given, Mapping) or not all(isinstance(v, Mapping) for v in given.values()):
        raise InputError(
            f"{option('model_options')} maps a block or a model's name to arguments, as in "
            "{'rf': {'ntree': 20}}."
        )
    known = dict.fromkeys(key for b in blocks for key in (b.name, b.label) if key != "")
    for key in given:
        require_choice(f"block or model in {option('model_options')}:", key, known)
    done = []
    for block in blocks:
        arguments = {**given.get(block.label, {}), **given.get(block.name, {})}
        if isinstance(block.model, str):
            if options.donors and block.model and "donors" in arguments_of(block.model):
                arguments.setdefault("donors", options.donors)
        elif arguments:
            raise InputError(
                f"The model of {col(block.name)} takes nothing from {option('model_options')}."
            )
        done.append(replace(block, arguments=arguments))
    return done
