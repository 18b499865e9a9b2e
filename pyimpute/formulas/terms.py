"""From the tree of a formula's right side to its terms, by the rules of R's ?formula."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from pyimpute._support.limits import MAX_COLUMNS
from pyimpute.formulas.grammar import MAX_DEPTH, UnreadableError
from pyimpute.formulas.nodes import Binary, Name, Node, Number, Unary, summands

# A term is a set of variables, each known by its number.
Terms = list[frozenset[int]]

_MAX_PRODUCTS = 100_000
_TOO_MANY = f"its terms are past the limit of {MAX_COLUMNS:,}. Use fewer interactions."


@dataclass
class Expansion:
    """`number` gives the variable that a node stands for, and `dot` those that `.` does."""

    number: Callable[[Node], int]
    dot: Callable[[], list[int]]
    intercept: bool = True
    products: int = 0

    def terms(self, node: Node, depth: int = 0, adding: bool = True) -> Terms:
        if depth > MAX_DEPTH:
            raise UnreadableError(f"it is nested past the limit of {MAX_DEPTH}.")
        inner = functools.partial(self.terms, depth=depth + 1, adding=adding)
        match node:
            case Binary("+" | "-"):
                return self._sum(node, depth + 1, adding)
            case Unary("+", operand):
                return inner(operand)
            case Unary("-", operand):
                inner(operand, adding=not adding)
                return []
            case Number(0 | 1):
                self.intercept = bool(node.value) == adding
                return []
            case Binary("*" | ":" | "/" as operator, left, right):
                return self._product(inner(left), operator, inner(right))
            case Binary("%in%", left, right):
                nested, within = inner(left), inner(right)
                return self._product(nested, ":", within and [frozenset().union(*within)])
            case Binary("^", left, right):
                return self._power(inner(left), right)
            case Binary("|"):
                raise UnreadableError("a random effect is a term of its own: y ~ x + (1 | g).")
            case Name("."):
                return [frozenset([each]) for each in self.dot()]
        return [frozenset([self.number(node)])]

    def _sum(self, node: Node, depth: int, adding: bool) -> Terms:
        total: dict[frozenset[int], None] = {}
        for sign, part in summands(node):
            for term in self.terms(part, depth, adding == (sign == "+")):
                if sign == "+":
                    total[term] = None
                else:
                    total.pop(term, None)
        return list(total)

    def _power(self, base: Terms, exponent: Node) -> Terms:
        if not (isinstance(exponent, Number) and exponent.value >= 1 and exponent.value % 1 == 0):
            raise UnreadableError("a power of terms must be 1, 2, 3... For arithmetic, use I().")
        terms = base
        for _ in range(min(int(exponent.value), len(base)) - 1):
            terms = self._product(base, ":", terms)
        return terms

    def _product(self, left: Terms, operator: str, right: Terms) -> Terms:
        if not left or not right:
            raise UnreadableError(
                "each side of an interaction needs a term. For arithmetic, use I()."
            )
        self.products += len(left) * len(right)
        if self.products > _MAX_PRODUCTS or len(left) * len(right) > 10 * MAX_COLUMNS:
            raise UnreadableError(_TOO_MANY)
        outer = [frozenset().union(*left)] if operator == "/" else left
        kept = {":": [], "/": left, "*": left + right}[operator]
        terms = list(dict.fromkeys(kept + [a | b for a in outer for b in right]))
        if len(terms) > MAX_COLUMNS:
            raise UnreadableError(_TOO_MANY)
        return terms
