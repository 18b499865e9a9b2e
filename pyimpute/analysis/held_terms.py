"""What an imputation model held, as far as its result records."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping
from itertools import product as combinations
from typing import Any

import pandas as pd

from pyimpute.formulas import Formula, parse_expression, read_formula
from pyimpute.formulas.formula import Term
from pyimpute.formulas.nodes import Binary, Call, Name, Node, Number, Unary
from pyimpute.imputation.registry import entry_of
from pyimpute.imputation.result import Imputations
from pyimpute.sampling.job import of_columns, of_groups

# Columns multiplied together. A curve names its column twice.
Product = tuple[Hashable, ...]

_CURVES = ("poly", "ns", "bs", "cr", "abs")
_REGRESSIONS = {"", "derived", "mixed", "poisson", "norm", "pmm", "matching", "ordinal", "polr"}
_REGRESSIONS |= {"logistic", "logreg", "multinomial", "polyreg"}


def names_in(value: Any) -> list[Hashable]:
    return [] if value is None else list(value) if pd.api.types.is_list_like(value) else [value]


class Held:
    """`computed` has the expression of each column that was worked out from modelled ones."""

    def __init__(self, imps: Imputations) -> None:
        self.imps, self.by = imps, set(names_in(imps.settings.get("by")))
        self.method = entry_of(imps.method)
        self.labels: dict[Hashable, Hashable] = {str(name): name for name in imps.data}
        self.computed = {
            name: text
            for each in (imps.rules.derived, imps.settings.get("assigned", {}))
            for name, text in each.items()
            if isinstance(text, str) and name not in imps.modelled
        }
        texts = names_in(imps.settings.get("formula"))
        known = [*dict.fromkeys([*imps.data, *imps.modelled, *imps.design.columns])]
        self.told = [each for text in texts if (each := _readable(text, known))]

    def products(self, term: Term) -> list[Product]:
        """A term as a sum of products of the columns that were there when it was imputed."""
        sums = [
            self._expanded(each.code.tree) if each.code else self._column(each.columns[0])
            for each in term
        ]
        return list(dict.fromkeys(sum(parts, ()) for parts in combinations(*sums)))

    def columns(self, term: Term) -> set[Hashable]:
        return {name for each in term for own in self.products((each,)) for name in own}

    def responses(self, formula: Formula) -> set[Hashable]:
        return self.columns(tuple(filter(None, (formula.response, formula.event, formula.entry))))

    def told_of(self, responses: Collection[Hashable]) -> list[Formula]:
        return [each for each in self.told if self.responses(each) & set(responses)]

    def holds(self, responses: Collection[Hashable], product: Product) -> bool | None:
        """Whether the responses could depend on that product. None if the result does not say."""
        imps = self.imps
        product = tuple(name for name in product if name not in self.by)
        if self.method.by_level:
            # Every level has its own effect there, which is any curve.
            levels = [n for n in product if imps.modelled.get(n, "continuous") != "continuous"]
            product = (*dict.fromkeys(levels), *(n for n in product if n not in levels))
        if len(product) <= 1:
            return True
        terms = (term for each in self.told_of(responses) for term in each.terms)
        if any(_within(product, own) for term in terms for own in self.products(term)):
            return True
        if not set(product) <= set(imps.modelled) or imps.settings.get("unit_effects"):
            return None
        if self.method.terms == "margins" and (margins := of_groups(imps.settings, "margins")):
            return all(
                terms == "saturated" or any({*product, *responses} <= set(term) for term in terms)
                for terms in margins
            )
        if self.method.terms == "models" and (kept := of_groups(imps.settings, "products")):
            groups = zip(kept, of_groups(imps.settings, "outcomes"), strict=True)
            if all(all(self._kept(responses, product, *group)) for group in groups):
                return True
        # A modelled column that was derived from these may be their product.
        needs = (imps.rules.needs(name) for name in imps.rules.derived if name in imps.modelled)
        if any(set(map(str, product)) <= set(each) for each in needs):
            return None
        if self.method.terms == "models":
            models = set(map(str, of_columns(imps.settings, "models")))
            plain = {each.removeprefix("mice ") for each in models} <= _REGRESSIONS
            return False if models and plain and not imps.settings.get("formulas") else None
        return False if self.method.terms == "main effects" else None

    def _kept(
        self,
        responses: Collection[Hashable],
        product: Product,
        products: Mapping[Hashable, list[Product]],
        outcomes: Mapping[Hashable, list[Hashable]],
    ) -> Iterator[bool]:
        """For each of these columns with gaps that matter, whether its draws kept the product."""

        def in_model(column: Hashable, wanted: Product) -> bool:
            coded = len(set(wanted)) == 1 and wanted[:1] in products.get(column, ())
            return coded or any(_within(wanted, own) for own in products.get(column, ()))

        for name in {*responses, *product}:
            if self.share([name]) < NOTABLE_SHARE:
                continue
            parts = self.imps.rules.needs(name) if self.imps.rules.derived.get(name) else ()
            drawn = [self.labels.get(part, part) for part in parts] or [name]
            if name in responses:
                yield any(in_model(each, product) for each in drawn)
                continue
            # In a factor's own model, the response takes that factor's place.
            rest = tuple(other for other in product if other != name)
            swaps = product.count(name) == 1
            yield any(
                (y in outcomes.get(each, ()) and in_model(y, product))
                or (swaps and in_model(each, (*rest, y)))
                for each in drawn
                for y in responses
            )

    def share(self, names: Collection[Hashable]) -> float:
        """Of the rows, those in which any of these columns was imputed."""
        fills = self.imps.fills
        rows = {row for name in names if name in fills for row in fills[name].rows.tolist()}
        return len(rows) / len(self.imps.data)

    def _column(self, name: Hashable, within: tuple[Hashable, ...] = ()) -> list[Product]:
        if name in self.computed and name not in within:
            return self._expanded(parse_expression(self.computed[name]).tree, (*within, name))
        return [(name,)]

    def _expanded(self, node: Node, within: tuple[Hashable, ...] = ()) -> list[Product]:
        """A ratio, logarithm or band counts as its columns: a line keeps most of it."""

        def inner(*nodes: Node) -> list[Product]:
            return [*dict.fromkeys(x for each in nodes for x in self._expanded(each, within))]

        def singly(*nodes: Node) -> list[Product]:
            return [*dict.fromkeys((name,) for each in inner(*nodes) for name in each)]

        match node:
            case Name(name):
                return self._column(self.labels.get(name, name), within)
            case Binary("*" | "&" as operator, left, right):
                pairs = combinations(inner(left) or [()], inner(right) or [()])
                found = [a + b if operator == "*" else (*dict.fromkeys(a + b),) for a, b in pairs]
                return [each for each in found if each]
            case Binary("^", base, Number(power)) if power >= 2:
                return [each * 2 for each in singly(base)]
            case Binary("/", above, below):
                return inner(above) + singly(below)
            case Binary(_, left, right):
                return inner(left, right)
            case Unary(_, operand):
                return inner(operand)
            case Call(function, (first, *_)) if function in _CURVES:
                return [each * 2 for each in singly(first)]
            case Call(_, arguments):
                return inner(*arguments)
        return []


# With fewer rows imputed, a term that was lacking loses less than this share of its size.
NOTABLE_SHARE = 0.05


def _within(wanted: Product, held: Product) -> bool:
    """A curve's degree is not judged."""
    return not Counter({name: min(wanted.count(name), 2) for name in wanted}) - Counter(held)


def _readable(text: Any, columns: list[Hashable]) -> Formula | None:
    """None once a column that it names has been dropped."""
    try:
        return read_formula(text, columns)
    except ValueError:
        return None
