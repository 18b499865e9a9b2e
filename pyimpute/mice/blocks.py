"""Reading `blocks=` and `formulas=`."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from pandas.api.types import is_list_like

from pyimpute._support.errors import InputError, col, listed, option, require_choice
from pyimpute.data.table import Table
from pyimpute.formulas import quote_name, read_formula
from pyimpute.formulas.grammar import UnreadableError, parse, shortened
from pyimpute.formulas.nodes import Binary, Constant, Name, Node, to_text
from pyimpute.mice.problem import Block


def read_blocks(table: Table, blocks: Any, formulas: Any, has_predictors: bool) -> list[Block]:
    """As in mice, formulas alone are the only blocks; with predictors, other columns follow."""
    singles = [Block(name, (j,)) for j, name in enumerate(table.names)]
    stated = [_of_formula(table, *each) for each in _entries(formulas, "F")]
    if blocks is None:
        taken = {j for block in stated for j in block.columns}
        rest = [block for block in singles if block.columns[0] not in taken]
        return _distinct(stated + rest * (has_predictors or not stated))

    listing = []
    for name, spare, members in _entries(blocks, "B"):
        columns = tuple(dict.fromkeys(table.positions("blocks", members)))
        if not columns:
            raise InputError(f"A block in {option('blocks')} has no column. Drop it.")
        listing.append(Block(_name(table, name, spare, columns), columns))
    by_columns = {frozenset(block.columns): block for block in stated}
    for block in stated:
        if all(set(block.columns) != set(each.columns) for each in listing):
            raise InputError(
                f"The formula for {listed(table.names[j] for j in block.columns)} fits no block in "
                f"{option('blocks')}. Put a block's columns, and no others, before its ~."
            )
    return _distinct(
        [replace(b, formula=by_columns.get(frozenset(b.columns), b).formula) for b in listing]
    )


def _entries(given: Any, letter: str) -> Iterator[tuple[Hashable, str, Any]]:
    """Each entry's own name or None, the name that mice would make up for it, and its value."""
    if isinstance(given, Mapping):
        return ((name, "", value) for name, value in given.items())
    values = [] if given is None else given if is_list_like(given) else [given]
    return ((None, letter, value) for value in values)


def _name(table: Table, name: Hashable, letter: str, columns: tuple[int, ...]) -> Hashable:
    if name is not None:
        return name
    return table.names[columns[0]] if len(columns) == 1 else _Unnamed(letter)


class _Unnamed(str):
    """A letter that awaits its number."""

    __slots__ = ()


def _distinct(blocks: list[Block]) -> list[Block]:
    numbers = iter(range(1, len(blocks) + 1))
    blocks = [
        replace(b, name=f"{b.name}{next(numbers)}") if isinstance(b.name, _Unnamed) else b
        for b in blocks
    ]
    names = [block.name for block in blocks]
    if not blocks:
        raise InputError(f"{option('blocks')} is empty, so nothing would be imputed.")
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(
            f"Two blocks are named {col(twice)}. Name them in {option('blocks')}; or, to impute a "
            f"column twice in a sweep, repeat it in {option('visits')}."
        )
    return blocks


def _of_formula(table: Table, name: Hashable, letter: str, text: Any) -> Block:
    try:
        tree = parse(text) if isinstance(text, str) else None
    except UnreadableError:
        tree = None
    if not (isinstance(tree, Binary) and tree.operator == "~"):
        read_formula(text, table.names)
    assert isinstance(tree, Binary)
    labels = {str(label): j for j, label in enumerate(table.names)}
    columns = tuple(dict.fromkeys(_responses(tree.left, labels, text)))
    names = [table.names[j] for j in columns]
    formula = read_formula(f"{quote_name(names[0])} ~ {to_text(tree.right)}", table.names, names)
    if (
        formula.offsets
        or formula.strata
        or any(set(names) & set(each.columns) for each in formula.predictors)
    ):
        raise InputError(
            f"The formula {shortened(text)} in {option('formulas')} has an offset, strata, or a "
            "response among its predictors. Drop that term."
        )
    return Block(_name(table, name, letter, columns), columns, formula=replace(formula, removed=()))


def _responses(node: Node, labels: Mapping[str, int], text: str) -> list[int]:
    match node:
        case Binary("+", left, right):
            return _responses(left, labels, text) + _responses(right, labels, text)
        case Name(name) | Constant(name):
            require_choice(f"column in {option('formulas')}:", name, labels)
            return [labels[name]]
    raise InputError(
        f"The formula {shortened(text)} in {option('formulas')} must have columns before its ~, as "
        "in 'a + b ~ x'. To impute a transform, add it to the data."
    )
