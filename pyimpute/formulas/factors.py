"""Making factors, and taking them apart. `memory` keeps the levels for new rows."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.errors import InputError, listed
from pyimpute._support.limits import MAX_LEVELS
from pyimpute.formulas.vectors import (
    FALSE,
    TRUE,
    Vector,
    constants,
    number,
    numbers,
    recoded,
    relabelled,
    require_one_sorting,
    single,
    spelled,
    whole,
    with_levels,
)

Memory = dict[str, Any]


def in_known_levels(x: Vector, levels: list[Any]) -> Vector:
    """New rows in the levels that the first rows had."""
    x = with_levels(x)
    known = set(map(spelled, levels))
    if unseen := [level for level in _occurring(x) if spelled(level) not in known]:
        raise InputError(
            f"it holds {listed(unseen)}, which the fit never saw. Its levels are {listed(levels)}."
        )
    return replace(recoded(x, levels), kind="factor")


def _occurring(x: Vector) -> list[Any]:
    return [x.levels[int(code)] for code in np.unique(x.data[~np.isnan(x.data)])]


def as_factor(memory: Memory, /, x: Vector) -> Vector:
    if "levels" not in memory:
        levels = with_levels(x).levels
        if x.kind == "text":
            levels = pd.factorize(pd.Index(_occurring(x), dtype=object), sort=True)[1].tolist()
        memory["levels"] = list({spelled(level): level for level in levels}.values())
    return in_known_levels(x, memory["levels"])


def factor(
    memory: Memory,
    /,
    x: Vector,
    levels: Vector | None = None,
    labels: Vector | None = None,
    *,
    ordered: Vector | None = None,
) -> Vector:
    is_ordered = single(ordered, "ordered") if ordered else x.order == "ordered"
    if levels:
        given = constants(levels, "levels")
        if len(set(map(spelled, given))) < len(given):
            raise InputError("its levels hold a value twice.")
        x = replace(recoded(with_levels(x), given), kind="factor", order="given")
    else:
        if x.kind == "factor":
            memory.setdefault("levels", _occurring(x))
        x = as_factor(memory, x)
    if is_ordered:
        x = replace(_with_known_order(x), order="ordered")
    elif x.order == "ordered":
        x = replace(x, order="given")
    return _labelled(x, labels) if labels else x


def ordered(
    memory: Memory, /, x: Vector, levels: Vector | None = None, labels: Vector | None = None
) -> Vector:
    return factor(memory, x, levels, labels, ordered=TRUE)


def as_ordered(memory: Memory, /, x: Vector) -> Vector:
    return x if x.order == "ordered" else ordered(memory, x)


def _labelled(x: Vector, labels: Vector) -> Vector:
    given = constants(labels, "labels")
    if len(given) != len(x.levels):
        raise InputError(f"it has {len(given)} labels for the levels {listed(x.levels)}.")
    return relabelled(_by_position(x), given)


def _by_position(x: Vector) -> Vector:
    if x.order == "unknown":
        require_one_sorting(x.levels)
    return x


def _with_known_order(x: Vector) -> Vector:
    """Text that is merely sorted, as it is after a CSV file, would pass for a scale."""
    levels = list(x.levels)
    is_text = all(isinstance(level, str) for level in levels)
    if x.order == "unknown" and len(levels) > 2 and is_text and levels == sorted(levels):
        raise InputError(
            f"the order of {listed(levels)} is not known. Give it, as in "
            "ordered(x, levels=c(lowest, ..., highest))."
        )
    return _by_position(x)


def relevel(memory: Memory, /, x: Vector, ref: Vector) -> Vector:
    """A number is a level's position, unless `x` is itself numbers, which R does not allow."""
    by_position = memory.setdefault("by position", ref.kind == "number" and x.kind != "number")
    x = as_factor(memory, x)
    levels, wanted = list(x.levels), constants(ref, "ref")
    if by_position:
        _by_position(x)
        at = whole(ref, "ref, which is a level's position unless it is in quotes,", 1, len(levels))
        at -= 1
    elif len(wanted) == 1 and spelled(wanted[0]) in map(spelled, levels):
        at = list(map(spelled, levels)).index(spelled(wanted[0]))
    else:
        raise InputError(f"ref must be one of the levels, {listed(levels)}.")
    levels.insert(0, levels.pop(at))
    return Vector("factor", recoded(x, levels).data, levels)


def cut(
    memory: Memory,
    /,
    x: Vector,
    breaks: Vector,
    labels: Vector | None = None,
    include_lowest: Vector = FALSE,
    right: Vector = TRUE,
    *,
    ordered_result: Vector = FALSE,
) -> Vector:
    values, edges = numbers(x), np.sort(np.array(constants(breaks, "breaks"), dtype=float))
    if len(edges) == 1:
        if "edges" not in memory:
            low, high = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
            memory["edges"] = np.linspace(low, high, whole(breaks, "breaks", 2, MAX_LEVELS) + 1)
            memory["edges"][[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
        edges = memory["edges"]
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise InputError("its breaks must be two or more different numbers.")
    closed_right, closed_end = single(right, "right"), single(include_lowest, "include.lowest")
    codes = edges.searchsorted(values, "left" if closed_right else "right").astype(float) - 1
    ends = [f"{edge + 0.0:.12g}".replace("inf", "Inf") for edge in edges]
    names = [f"({a},{b}]" if closed_right else f"[{a},{b})" for a, b in itertools.pairwise(ends)]
    if closed_end:
        end = 0 if closed_right else -1
        codes[values == edges[end]] = end % len(names)
        names[end] = f"[{names[end][1:-1]}]"
    codes[(codes < 0) | (codes >= len(names))] = np.nan
    if labels and labels.kind == "logical" and not single(labels, "labels"):
        return number(codes + 1)
    order: Any = "ordered" if single(ordered_result, "ordered_result") else "given"
    intervals = Vector("factor", codes, names, order)
    return _labelled(intervals, labels) if labels else intervals


def as_numeric(memory: Memory, /, x: Vector) -> Vector:
    """A factor gives its levels' positions from 1, and text the numbers that it spells."""
    if x.kind == "factor":
        memory.setdefault("levels", list(x.levels))
        memory.setdefault("order", x.order)
    if "levels" in memory:
        x = replace(in_known_levels(x, memory["levels"]), order=memory["order"])
        return number(_with_known_order(x).data + 1)
    if x.kind == "text":
        return number(x.look_up(pd.to_numeric(list(map(spelled, x.levels)), errors="coerce")))
    return number(numbers(x))


def as_integer(memory: Memory, /, x: Vector) -> Vector:
    values = np.trunc(as_numeric(memory, x).data) + 0.0
    return number(np.where(np.abs(values) < 2**31, values, np.nan))


def contrasts(name: str, /, **options: Any) -> Vector:
    from formulaic.transforms import TRANSFORMS

    coding = getattr(TRANSFORMS["contr"], name.removeprefix("contr."))(**options)
    return Vector("contrasts", np.zeros(1), contrasts=coding)


def treatment(base: Vector) -> Vector:
    (level,) = constants(base, "base")
    return contrasts("treatment", base=level)


def with_contrasts(
    memory: Memory, /, x: Vector, contr: Vector | None = None, *, levels: Vector | None = None
) -> Vector:
    if contr and contr.kind != "contrasts":
        raise InputError("its second argument must be contrasts, such as contr.sum.")
    x = factor(memory, x, levels) if levels else as_factor(memory, x)
    return replace(x, contrasts=contr.contrasts if contr else None)
