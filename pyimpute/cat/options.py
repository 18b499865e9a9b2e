"""Checking the options that name columns, levels or cells."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import InputError, option, require_choice
from pyimpute.cat.model import Margins
from pyimpute.data.columns import column_names

Levels = Mapping[Hashable, pd.Index]
NamedMargins = Iterable[Iterable[Hashable]] | Literal["saturated"] | None
Rule = Mapping[Hashable, Any]
Zeros = Rule | Sequence[Rule] | ArrayLike | None


def read_margins(
    margins: NamedMargins, names: Sequence[Hashable], keyword: str = "margins"
) -> Margins | None:
    """Each margin as column positions; None for the saturated model."""
    if margins is None or (isinstance(margins, str) and margins == "saturated"):
        return None
    terms = list(margins) if isinstance(margins, Iterable) and not isinstance(margins, str) else []
    if not terms or not all(isinstance(term, tuple | list) and term for term in terms):
        raise InputError(
            f"{option(keyword)} takes 'saturated' or a list of tuples of columns, such as [('a', "
            f"'b'), ('c',)], not {margins!r}."
        )
    chosen = [column_names(keyword, term, names) for term in terms]
    return simplest([[names.index(name) for name in term] for term in chosen], len(names))


def name_margins(
    margins: Margins | None, names: Sequence[Hashable]
) -> list[tuple[Hashable, ...]] | None:
    return None if margins is None else [tuple(names[k] for k in margin) for margin in margins]


def simplest(terms: Iterable[Iterable[int]], columns: int) -> Margins | None:
    """The terms without repeats; None if one holds every column."""
    margins = tuple(dict.fromkeys(tuple(sorted(set(term))) for term in terms))
    return None if any(len(margin) == columns for margin in margins) else margins


def read_cells(keyword: str, given: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """A number for each cell, from one for all or from a table. NaN is kept."""
    try:
        cells = np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{keyword} must hold numbers ({error}).") from error
    if cells.shape not in ((), shape):
        raise InputError(
            f"{keyword} must have an axis for each column and an entry for each level, so shape "
            f"{shape}, not {cells.shape}. Reshape a vector from R with order='F'."
        )
    if (cells < 0).any() or np.isinf(cells).any() or np.isnan(cells).all():
        raise InputError(f"{keyword} must hold finite numbers that are not negative.")
    return np.full(shape, cells)


def read_rules(rules: Zeros, levels: Levels) -> list[dict[Hashable, Bools]]:
    """Each rule as, for every column that it names, which levels it covers."""
    listed = [rules] if isinstance(rules, Mapping) else rules
    if not isinstance(listed, list | tuple) or not all(
        isinstance(rule, Mapping) and rule for rule in listed
    ):
        raise InputError(
            f"{option('structural_zeros')} lists the combinations that cannot occur, such as "
            "[{'sex': 'male', 'pregnant': 'yes'}]; a column may be given a list of levels."
        )
    return [
        {
            name: _covered(name, rule[name], levels[name])
            for name in column_names("structural_zeros", rule, levels)
        }
        for rule in listed
    ]


def read_zeros(zeros: Zeros, levels: Levels) -> Bools:
    """Which cells cannot occur, from rules or from a table of booleans."""
    shape = tuple(map(len, levels.values()))
    if isinstance(zeros, np.ndarray) and zeros.dtype == bool:
        return read_cells(f"{option('structural_zeros')}", zeros, shape) > 0
    codes = dict(zip(levels, np.indices(shape, sparse=True), strict=True))
    return ruled_out([] if zeros is None else read_rules(zeros, levels), codes, shape)


def ruled_out(
    rules: Iterable[Mapping[Hashable, Bools]],
    codes: Mapping[Hashable, Ints],
    shape: tuple[int, ...],
) -> Bools:
    """The cells that some rule covers. `codes` gives each column's level, broadcast over cells."""
    excluded = np.zeros(shape, dtype=bool)
    for rule in rules:
        covered = np.broadcast_arrays(*(levels[codes[name]] for name, levels in rule.items()))
        excluded |= np.all(covered, axis=0)
    return excluded


def describe_row(codes: Iterable[int], levels: Levels) -> str:
    shown = zip(levels.items(), codes, strict=True)
    parts = [f"{name} = {labels[code]}" for (name, labels), code in shown if code >= 0]
    return ", ".join(parts) or "no answers"


def _covered(name: Hashable, chosen: Any, levels: pd.Index) -> Bools:
    labels = list(chosen) if pd.api.types.is_list_like(chosen) else [chosen]
    for label in labels:
        require_choice(f"level of column {name!r} in {option('structural_zeros')}:", label, levels)
    return np.array([level in labels for level in levels])
