"""What observed answers require of the cells that are imputed beside them."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools
from pyimpute.chained.bounding import HIGH, LOW
from pyimpute.data.identities import Identity
from pyimpute.data.rules import Limit
from pyimpute.formulas import Expression, parse_expression, quote_name, quote_value
from pyimpute.formulas.nodes import Binary, Node, to_text

if TYPE_CHECKING:
    from pyimpute.chained.logic import Logic


@dataclass(frozen=True, eq=False)
class Demand:
    """What observed answers require of imputed ones in some `rows`: a condition or an identity."""

    test: Expression | Identity
    rows: Bools
    columns: frozenset[str]

    def broken(self, values: Mapping[str, Any]) -> Bools:
        test = self.test
        return test.broken(values) if isinstance(test, Identity) else ~test.holds(values)


def read_demands(logic: "Logic") -> list[Demand]:
    """An answer shows that its question was asked, and a result what its parts came to."""
    asked: dict[str, Bools] = {}
    there = {j: ~np.isnan(values) & ~logic.open[j] for j, values in logic.observed.items()}
    for name, text in logic.known.rules.applies.items():
        if isinstance(text, str) and str(name) not in logic.place:
            for test in _conjuncts(parse_expression(text).tree):
                asked[test] = asked.get(test, False) | ~np.asarray(pd.isna(logic.fixed[str(name)]))
    needed = dict(there)
    for j in reversed(logic.order):
        for part in _required_parts(logic, j, there[j]):
            needed[part] = needed[part] | needed[j]
        for test in _conjuncts(logic.conditions[j].tree) if j in logic.conditions else ():
            asked[test] = asked.get(test, False) | needed[j]
            gates = logic.positions(parse_expression(test).columns)
            if len(gates) == 1 and "is.na" not in test:
                needed[gates[0]] = needed[gates[0]] | (needed[j] & logic.open[gates[0]])
    tests = [(parse_expression(test), rows) for test, rows in asked.items()]
    found = [Demand(test, rows, frozenset(test.columns)) for test, rows in tests]
    for name, identity in logic.known.identities.items():
        at = logic.place.get(str(name))
        rows = ~np.asarray(pd.isna(logic.fixed[str(name)])) if at is None else there[at]
        found.append(Demand(identity, rows, frozenset([str(name), *identity.expression.columns])))
    for j in logic.identities:
        for side, sign in ((LOW, ">="), (HIGH, "<=")):
            for limit in logic.limits.of.get((name := str(logic.table.names[j]), side), ()):
                found.append(_derived_limit(name, sign, limit, logic.open[j]))
                if (bracket := logic.limits.bracket(str(limit), side)) is not None:
                    rows = logic.open[j] & logic.open[logic.place[str(limit)]]
                    found.append(_derived_limit(name, sign, bracket, rows))
    return found


def _required_parts(logic: "Logic", result: int, given: Bools) -> list[int]:
    """A result shows that its parts were asked, unless some row gave it beside a blank one."""
    parts = logic.identities[result].solutions if result in logic.identities else ()
    blank, names = logic.known.blank, logic.table.names
    return [j for j in logic.positions(parts) if not (blank.get(names[j], False) & given).any()]


def _derived_limit(name: str, sign: str, limit: Limit, rows: Bools) -> Demand:
    own, other = quote_name(name), (quote_value if isinstance(limit, Real) else quote_name)(limit)
    test = parse_expression(f"{own} {sign} {other} | is.na({own} - {other})")
    return Demand(test, rows, frozenset(test.columns))


def _conjuncts(node: Node) -> list[str]:
    if isinstance(node, Binary) and node.operator == "&":
        return _conjuncts(node.left) + _conjuncts(node.right)
    return [to_text(node)]
