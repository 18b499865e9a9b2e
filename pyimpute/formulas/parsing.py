"""From a formula's text to its response, terms, offsets, strata and random effects."""

import functools
import itertools
import re
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace

from pyimpute._support.errors import InputError, option, require_choice
from pyimpute._support.messages import marked
from pyimpute.formulas.expression import parse_expression
from pyimpute.formulas.formula import Formula, RandomEffects, Term, Variable, term_name
from pyimpute.formulas.grammar import UnreadableError, parse, require_shallow, shortened
from pyimpute.formulas.nodes import (
    PREDEFINED,
    Binary,
    Call,
    Constant,
    Name,
    Node,
    Number,
    quote_name,
    summands,
    to_text,
    walk,
)
from pyimpute.formulas.terms import Expansion


def read_formula(
    text: str, columns: Collection[Hashable], reserved: Collection[Hashable] = ()
) -> Formula:
    """Parse `response ~ terms`. A `.` is every column but the response and those `reserved`."""
    if not isinstance(text, str):
        raise InputError(
            f"The formula must be text such as 'y ~ x + z', not {type(text).__name__}."
        )
    names = columns.tolist() if hasattr(columns, "tolist") else columns
    try:
        return _formula(text, tuple((str(name), name) for name in names), tuple(reserved))
    except UnreadableError as error:
        raise InputError(
            f"The formula {shortened(text)} cannot be read: {marked(error)} Write it as 'y ~ x + "
            "z', with `backticks` round a name that holds spaces or symbols."
        ) from None


def spellings(text: str) -> list[set[str]]:
    """For each term of a formula's right side, its names in any order; none if it is unreadable."""

    def named(node: Node) -> Variable:
        require_shallow(node)
        return Variable(to_text(node, lambda leaf: leaf.name), ())

    try:
        terms = _expanded(parse(text), named)[0]
    except UnreadableError:
        return []
    return [set(map(term_name, itertools.islice(itertools.permutations(t), 720))) for t in terms]


def _sides(text: str) -> tuple[Node, Node]:
    match parse(text) if "~" in text.lstrip()[1:] else None:
        case Binary("~", left, right) if not (isinstance(left, Binary) and left.operator == "+"):
            return left, right
    raise UnreadableError("it needs one response, before a ~.")


@functools.lru_cache(maxsize=64)
def _formula(
    text: str, columns: tuple[tuple[str, Hashable], ...], reserved: tuple[Hashable, ...]
) -> Formula:
    (left, right), labels = _sides(text), dict(columns)
    read = functools.partial(_variable, labels=labels)
    outcome = {role: read(node) for role, node in _outcome(left).items()}
    if isinstance(right, Binary) and right.operator == "|" and not re.search(r"~\s*\(", text):
        raise UnreadableError("a random effect needs its brackets: y ~ x + (1 | g).")
    right, strata, bars = _without_specials(right)
    layers = tuple(dict.fromkeys(map(read, strata)))
    random = tuple(part for bar in bars for part in _random_effects(bar, read))
    # As in R, `.` leaves out every column that the response is computed from.
    apart = [*outcome.values(), *layers, *(each for part in random for each in part.group)]
    taken = {name for variable in apart for name in variable.columns}
    rest = [name for name in labels.values() if name not in taken and name not in reserved]
    terms, offsets, intercept, named = _expanded(right, read, rest, outcome["response"])
    formula = Formula(text, outcome.pop("response"), terms, offsets, intercept)
    formula = replace(formula, strata=layers, random=random, **outcome)  # type: ignore[arg-type]
    kept, seen = set(formula.variables), {*taken, *(each.name for each in named)}
    unseen = (name for name in labels.values() if name in reserved and name not in seen)
    return replace(
        formula,
        removed=tuple(each for each in named if each not in kept),
        passed_over=tuple(unseen) if Name(".") in walk(right) else (),
    )


def _expanded(
    node: Node, read: Callable[[Node], Variable], rest: Sequence[Hashable] = (), *first: Variable
) -> tuple[tuple[Term, ...], tuple[Variable, ...], bool, list[Variable]]:
    """The terms, offsets, intercept and every variable named. `.` stands for `rest`."""
    numbers = {variable: at for at, variable in enumerate(first)}

    def number(variable: Variable) -> int:
        return numbers.setdefault(variable, len(numbers))

    expansion = Expansion(
        lambda node: number(read(node)), lambda: [number(Variable.of(name)) for name in rest]
    )
    found = sorted(expansion.terms(node), key=len)
    variables = list(numbers)
    terms = [tuple(variables[at] for at in sorted(term)) for term in found]
    offsets = tuple(variable for variable in variables[len(first) :] if variable.calls("offset"))
    if offsets:
        holding = [term for term in terms if not set(term).isdisjoint(offsets)]
        if len(holding) != len(offsets) or any(len(term) > 1 for term in holding):
            raise UnreadableError("an offset cannot be subtracted, or be part of an interaction.")
        terms = [term for term in terms if term not in holding]
    return tuple(terms), offsets, expansion.intercept, variables


def _outcome(left: Node) -> dict[str, Node]:
    """The response; or, from `Surv()`, the time with its event and any time of entry."""
    if not (isinstance(left, Call) and left.function == "Surv"):
        return {"response": left}
    named = dict(left.keywords)
    slots = {2: ["time", "event"], 3: ["time", "time2", "event"]}
    names = slots.get(len(left.arguments) + len(left.keywords), [])
    free = [name for name in names if name not in named]
    if not names or len(free) != len(left.arguments):
        raise UnreadableError("write Surv(time, event), or Surv(start, stop, event).")
    named |= zip(free, left.arguments, strict=True)
    roles = ["entry", "response", "event"][-len(names) :]
    return {role: named[name] for role, name in zip(roles, names, strict=True)}


def _without_specials(right: Node) -> tuple[Node, list[Node], list[Binary]]:
    """The sum with its `strata()` and `(terms | group)` taken out; then their contents."""
    rest: Node = Number(1)
    strata: list[Node] = []
    bars = []
    for sign, part in summands(right):
        match sign, part:
            case "+", Call("strata", (_, *_) as arguments, ()):
                strata += arguments
            case "+", Binary("|") as bar:
                bars.append(bar)
            case _:
                rest = Binary(sign, rest, part)
    return rest, strata, bars


def _random_effects(bar: Binary, read: Callable[[Node], Variable]) -> list[RandomEffects]:
    terms, offsets, intercept, _ = _expanded(bar.left, read)
    groups = _expanded(bar.right, read)[0]
    if offsets or not groups or not (terms or intercept):
        raise UnreadableError("write a random effect as (1 | group) or (1 + x | group).")
    return [RandomEffects(group, terms, intercept) for group in groups]


def _variable(node: Node, labels: Mapping[str, Hashable]) -> Variable:
    def is_column(leaf: Name | Constant) -> bool:
        return isinstance(leaf, Name) or (leaf.name in PREDEFINED and leaf.name in labels)

    def label(name: str) -> Hashable:
        if name not in labels:
            require_choice("column in the formula:", name, labels)
        return labels[name]

    if isinstance(node, Name | Constant) and is_column(node):
        return Variable.of(label(node.name))
    if isinstance(node, Call) and node.function in ("Surv", "strata"):
        raise UnreadableError("Surv() is the whole response, and strata() a term of its own.")
    if isinstance(node, Call) and node.function == "cluster":
        raise UnreadableError(f"give its clusters in {option('cluster')}, not as a term.")
    require_shallow(node)
    code = parse_expression(
        to_text(node, lambda leaf: quote_name(leaf.name) if is_column(leaf) else leaf.name)
    )
    return Variable(to_text(node, lambda leaf: leaf.name), tuple(map(label, code.columns)), code)
