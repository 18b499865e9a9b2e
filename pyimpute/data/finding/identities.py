"""Sums, means, differences, products and ratios that hold to the columns' rounding."""

import re
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import InputError
from pyimpute.data.finding.items import Item, multiples, roundest, thinned
from pyimpute.data.finding.relations import SPARE_ROWS, Relations
from pyimpute.data.identities import learn_identity
from pyimpute.formulas import quote_value

_RESULT = re.compile(r"(?i)bmi|tot|sum|score|mean|ave|avg|index|ratio|rate|pct|percent|diff|change")


@dataclass(frozen=True, eq=False)
class Identity:
    """`result` is the expression `text` of the `parts`, in all the `rows` that have them."""

    result: Item
    parts: Sequence[Item]
    text: str
    rows: int
    subtracts: bool = False


def find_identities(items: Sequence[Item], settled: Collection[Hashable]) -> list[Identity]:
    """Columns that are `settled` may be parts, but not results."""
    found: dict[Hashable, Identity] = {}
    numeric = [each for each in items if each.numeric]
    for logs in (False, True):
        usable = [each for each in numeric if not logs or each.amounts[0] >= 0 < each.amounts[-2]]
        if len(usable) < 2:
            continue
        relations, tried = Relations(usable, logs=logs), set()
        for known in found.values():
            if len(known.parts) == 1 and known.result in usable:
                relations.retire(known.result)
        for members in relations:
            key = frozenset(members)
            if key in tried or any(key == {f.result, *f.parts} for f in found.values()):
                continue
            tried.add(key)
            if identity := _best(members, {*settled, *found}, logs):
                found[identity.result.name] = identity
                relations.retire(identity.result)
    return list(found.values())


def _best(members: list[Item], settled: Collection[Hashable], logs: bool) -> Identity | None:
    """The result is the likeliest member that its parts give exactly, or else to their rounding."""
    rows = np.logical_and.reduce([each.seen for each in members]).nonzero()[0]
    sample = np.array([each.numbers[thinned(rows, 2000)] for each in members])
    if logs:
        sample = np.log(sample[:, (sample > 0).all(axis=0)])
    if sample.shape[1] < len(members) + SPARE_ROWS or not np.ptp(sample, axis=1).all():
        return None
    signs = np.sign(np.linalg.eigh(np.corrcoef(sample))[1][:, 0])

    def likelihood(place: int) -> tuple:
        item, alone = members[place], np.count_nonzero(signs == signs[place]) == 1
        computed = item.answers == len(rows) < len(item.seen)
        named = bool(_RESULT.search(str(item.name)))
        if len(members) == 2:
            return item.gaps, named, place
        return alone and not logs, computed, named, place

    places = [place for place, each in enumerate(members) if each.name not in settled]
    places = sorted(places, key=likelihood, reverse=True)[:3]
    for exact in (True, False):
        for place in places:
            result, parts = members[place], members[:place] + members[place + 1 :]
            for slopes in _slopes(sample[place], np.delete(sample, place, axis=0), logs):
                constant = _constant(result, parts, slopes, rows, logs=logs, exact=exact)
                if constant is None:
                    continue
                text = (_product if logs else _sum)(parts, slopes, constant)
                if exact or _can_be_kept(result, text, members, rows):
                    subtracts = not logs and bool(slopes.min() < 0)
                    return Identity(result, parts, text, len(rows), subtracts)
    return None


def _can_be_kept(result: Item, text: str, members: list[Item], rows: Ints) -> bool:
    """Parts may be too coarse to give their result, as rounded years are for days."""
    try:
        learn_identity(str(result.name), text, {str(x.name): x.numbers[rows] for x in members})
    except InputError:
        return False
    return True


def _slopes(result: Floats, parts: Floats, logs: bool) -> Iterator[Floats]:
    """The regression's slopes as simple fractions, and then as short decimals."""
    scale = parts.std(axis=1)
    x, y = (parts - parts.mean(axis=1, keepdims=True)) / scale[:, None], result - result.mean()
    inverse = np.linalg.pinv(x @ x.T)
    fitted = inverse @ (x @ y)
    errors = np.sqrt(np.mean((y - fitted @ x) ** 2) * inverse.diagonal()) / scale
    fitted /= scale
    errors += 1e-9 * np.abs(fitted)
    for most in (1, 4) if logs else (1, len(parts), max(12, len(parts))):
        simple = np.array([float(Fraction(each).limit_denominator(most)) for each in fitted])
        if simple.all() and (np.abs(simple - fitted) <= 6 * errors + 0.01 * np.abs(fitted)).all():
            yield simple
    # Many free slopes could fit a few coarse values by chance.
    if len(y) >= 20 * len(parts) and len(np.unique(result)) > 12:
        for width in (3, 0.3):
            yield np.array(list(map(roundest, fitted - width * errors, fitted + width * errors)))


def _constant(
    result: Item, parts: Sequence[Item], slopes: Floats, rows: Ints, *, logs: bool, exact: bool
) -> float | None:
    """The roundest term to add, or factor, with which every row agrees; None if there is none."""
    y, x = result.numbers[rows], np.array([each.numbers[rows] for each in parts])
    slack = _rounding(result, y)
    # The rounding of a coarse part, such as a rating, would excuse any close relation.
    fine = [not exact and each.unit < held.std() / 5 for each, held in zip(parts, x, strict=True)]
    loose = np.array(list(map(_rounding, parts, x, fine)))
    if logs:
        with np.errstate(all="ignore"):
            value = np.prod(x ** slopes[:, None], axis=0)
            slack = slack + np.abs(y) * (np.abs(slopes) @ (loose / x))
            used = np.isfinite(value) & (value > 0)
        if not used.any() or (np.abs(y[value == 0]) > 0).any():
            return None
        low, high = ((y - slack)[used] / value[used]).max(), ((y + slack)[used] / value[used]).min()
    else:
        value, slack = slopes @ x, slack + np.abs(slopes) @ loose
        low, high = (y - slack - value).max(), (y + slack - value).min()
    if not low <= high or not slopes.all() or _could_be_chance(y, len(parts)):
        return None
    if not exact and np.nanmedian(slack) > y.std() / 10:
        return None
    constant = 1.0 if logs and low <= 1 <= high else roundest(low, high)
    # Rounding to a few values is banding, unless the arithmetic is plain.
    plain = constant == logs or np.ptp(y - value) < result.unit / 2
    return constant if plain or len(result.distinct) > 12 else None


def _could_be_chance(result: Floats, parts: int) -> bool:
    """Columns that nearly always hold one value agree with little effort."""
    counts = np.unique(result, return_counts=True)[1]
    return len(result) - int(counts.max()) < SPARE_ROWS + parts + 20 * (len(counts) <= 12)


def _rounding(item: Item, held: Floats, counted: bool = True) -> Floats:
    """How far each number may be from the one that was rounded to give it."""
    precision = np.minimum(2e-7 * np.abs(held), 1e-3 * held.std()) + 1e-12 * held.std()
    if not (counted and item.unit):
        return precision
    # Files that were joined may differ by a decimal place.
    coarse = multiples(held, 10 * item.unit)
    mixed = item.unit < 1 and coarse.mean() > 0.3 and 10 * item.unit < held.std() / 5
    return precision + np.where(coarse & mixed, 5, 0.5) * item.unit


def _sum(parts: Sequence[Item], slopes: Floats, constant: float) -> str:
    divisor = round(1 / np.abs(slopes).min())
    whole = divisor > 1 and np.allclose(slopes * divisor, np.rint(slopes * divisor), atol=0)
    if not whole or (divisor > max(12, len(parts)) and np.ptp(slopes)):
        divisor = 1
    weights = np.rint(slopes * divisor) if divisor > 1 else slopes
    terms = [
        (weight, part.quoted if abs(weight) == 1 else f"{quote_value(abs(weight))} * {part.quoted}")
        for weight, part in zip(weights, parts, strict=True)
    ]
    if divisor > 1:
        terms = [(1, f"({_added(terms)})" if len(terms) > 1 else _added(terms))]
        terms = [(1, f"{terms[0][1]} / {divisor}")]
    return _added([*terms, (constant, quote_value(abs(constant)))] if constant else terms)


def _added(terms: list[tuple[float, str]]) -> str:
    ordered = sorted(terms, key=lambda term: term[0] < 0)
    text = "".join(f" {'-' if sign < 0 else '+'} {term}" for sign, term in ordered)
    return text[3:] if ordered[0][0] > 0 else f"-{text[3:]}"


def _product(parts: Sequence[Item], powers: Floats, constant: float) -> str:
    factors = [
        (power, part.quoted + ("" if abs(power) == 1 else f"^{quote_value(abs(power))}"))
        for power, part in zip(powers, parts, strict=True)
    ]
    above = [quote_value(constant)] * (constant != 1) + [text for p, text in factors if p > 0]
    return " / ".join([" * ".join(above) or "1", *(text for p, text in factors if p < 0)])
