"""Which cells are missing. A question that does not apply to a row is blank, and is not missing."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools
from pyimpute._support.errors import InputError
from pyimpute.data.rules import operands
from pyimpute.formulas import parse_expression
from pyimpute.imputation.result import Imputations


@dataclass(frozen=True, eq=False)
class Cells:
    """One column's rows, among those that any imputation puts in the subpopulation.

    A gap is missing if the question applies to its row in any imputation.
    """

    applies: Bools
    not_applicable: Bools
    missing: Bools
    imputed: Bools


def require_imputations(imps: Any) -> None:
    if not isinstance(imps, Imputations):
        raise InputError(
            f"This takes the result of impute, not a {type(imps).__name__}. For imputations made "
            "elsewhere, use files.from_long or files.read_imputations."
        )


def inside(imps: Imputations) -> Bools:
    return np.ones(len(imps.data), bool) if imps.members is None else imps.members.any(axis=0)


def cells_of(imps: Imputations, name: Hashable) -> Cells:
    gaps, imputed = imps.data[name].isna().to_numpy(), np.zeros(len(imps.data), bool)
    if (fill := imps.fills.get(name)) is not None:
        filled = ~np.asarray(pd.isna(fill.values(slice(None))))
        imputed[fill.rows] = filled.reshape(fill.draws.shape).any(axis=0)
    rows = inside(imps)
    applies = rows & (~gaps | imputed | _asked(imps, name))
    return Cells(applies, rows & ~applies, applies & gaps, rows & imputed)


def incomplete_rows(imps: Imputations, names: Iterable[Hashable]) -> Bools:
    missing = [cells_of(imps, name).missing for name in names]
    return np.any([np.zeros(len(imps.data), bool), *missing], axis=0)


def _asked(imps: Imputations, name: Hashable) -> Bools:
    """The rows whose gaps are missing answers, even where they were left unimputed."""
    rule = imps.rules.applies.get(name, True)
    if isinstance(source := imps.rules.derived.get(name), str) and rule is True:
        parts = [each for each in imps.data if str(each) in parse_expression(source).columns]
        return ~np.logical_or.reduce([cells_of(imps, part).not_applicable for part in parts])
    if isinstance(rule, bool):
        return np.full(len(imps.data), rule)
    condition = parse_expression(rule)
    gates = [column for column in imps.columns if str(column.name) in condition.columns]
    if len(gates) < len(condition.columns):
        # The gate was dropped afterwards. Wherever it held, the gap was imputed.
        return np.zeros(len(imps.data), bool)
    names = [gate.name for gate in gates]
    differing = imps.m if set(names) & {*imps.fills} else 1
    frames = (imps.whole(each, names) for each in range(differing))
    return np.any([condition.holds(operands(frame, gates) or frame) for frame in frames], axis=0)
