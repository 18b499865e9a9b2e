"""More imputations of the same data: joining results, and drawing further ones."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.errors import InputError, listed, option, require_choice, require_count
from pyimpute.data.fills import Fill, split_completed, varying_rows
from pyimpute.data.frames import Frame
from pyimpute.imputation.binding import bind, same_design
from pyimpute.imputation.result import Imputations
from pyimpute.imputation.run import follow, labelled
from pyimpute.sampling.job import Recipe, Run, Traces


def combine(
    *results: Imputations | Frame | Iterable[Imputations], along: str = "imputations"
) -> Imputations:
    """One `Imputations` that holds those of several runs on the same data, as mice's `ibind`.

    Args:
        along: Or "columns" or "rows", to join results that have the same number of imputations,
            as its `cbind` and `rbind` do. All but the first may then be plain frames. A name
            that is taken gets ".1".

    Returns:
        The runs' imputations, in the order given.

    >>> data = pi.datasets.tyrbs()
    >>> len(pi.combine(pi.impute(data, m=2, seed=1), pi.impute(data, m=3, seed=2)))
    5
    """
    parts: list[Any] = [
        part
        for given in results
        for part in (given if isinstance(given, list | tuple | Iterator) else [given])
    ]
    require_choice(f"way in {option('along')}:", along, ("imputations", "columns", "rows"))
    if along != "imputations":
        return bind(parts, along)
    if not parts or not all(isinstance(part, Imputations) for part in parts):
        raise InputError("combine takes results of impute.")
    first = parts[0]
    for part in parts[1:]:
        _require_alike(first, part)
    origins = [origin for part in parts for origin in part.origins]
    if len(set(origins)) < len(origins):
        raise InputError(
            "Some imputations come from the same random numbers, which would hide their variance. "
            "Give each run its own seed, or use extend."
        )
    methods = list(dict.fromkeys(part.method for part in parts))
    names = [name for name in first.data if any(name in part.fills for part in parts)]
    data, fills = first.data.copy(deep=False), {}
    for name in names:
        data[name], fills[name] = _joined(parts, name)
    return replace(
        first,
        data=data,
        fills=fills,
        m=sum(part.m for part in parts),
        method=" and ".join(methods),
        seed=first.seed if len({part.seed for part in parts}) == 1 else None,
        settings={
            name: value
            for name, value in first.settings.items()
            if all(repr(part.settings.get(name)) == repr(value) for part in parts)
        },
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        traces=_joined_traces(parts),
        members=None if first.members is None else np.vstack([part.members for part in parts]),
        origins=origins if all(part.origins for part in parts) else (),
        fitted=None,
        recipe=first.recipe if len(methods) == 1 else None,
    )


def extend(imps: Imputations, m: int) -> Imputations:
    require_count("m", m)
    if imps.recipe is None or not imps.origins:
        raise InputError(
            "The call that made these imputations cannot be repeated: they were imported, changed "
            "by a function, or saved after cutpoints, assign or subset. Extend the result of "
            "impute itself; or impute again with another seed, and combine the two."
        )
    seed = imps.origins[0][0]
    drawn = 1 + max(number for origin, number in imps.origins if origin == seed)
    more = follow(imps.recipe, imps.method, Run(int(m), seed, first=drawn))
    return combine(imps, _with_steps(more, imps.recipe))


def resume(imps: Imputations, iterations: int) -> Imputations:
    require_count("iterations", iterations)
    if imps.recipe is None or imps.fitted is None:
        raise InputError(
            "These imputations hold no chains to resume: they were saved, sliced, combined or "
            "changed by a function, or their method keeps none. Impute again with more iterations."
        )
    run, prepared, groups = imps.fitted
    draws = [go_on(iterations) if callable(go_on) else go_on for go_on in groups]
    more = labelled(imps.recipe, imps.method, run, prepared, draws)
    return replace(_with_steps(more, imps.recipe), frame_kind=imps.frame_kind)


def _with_steps(imps: Imputations, recipe: Recipe) -> Imputations:
    for step in recipe.steps:
        imps = imps.assign(**step) if isinstance(step, dict) else imps.subset(step)
    return replace(imps, recipe=recipe)


def _require_alike(first: Imputations, other: Imputations) -> None:
    if not (first.data.columns.equals(other.data.columns) and len(first.data) == len(other.data)):
        raise InputError("These are imputations of different rows or columns, so they cannot join.")
    if unlike := [name for name in first.data if not _same_cells(first, other, name)]:
        raise InputError(
            f"The observed cells of {listed(unlike)} differ, so these are not imputations of the "
            "same data."
        )
    types = zip(first.columns, other.columns, strict=True)
    if unlike := [a.name for a, b in types if a.kind != b.kind]:
        raise InputError(f"The runs give {listed(unlike)} different types. Impute them alike.")
    both_or_neither = (first.members is None) == (other.members is None)
    if not (same_design(first.design, other.design) and both_or_neither):
        raise InputError("The runs have different designs or subsets. Impute them alike.")


def _same_cells(first: Imputations, other: Imputations, name: Hashable) -> bool:
    """Imported or derived cells count as imputed only if they vary, so the gaps may differ."""
    if first.data[name].equals(other.data[name]):
        return True
    imputed = np.zeros(len(first.data), dtype=bool)
    for part in (first, other):
        if name in part.fills:
            imputed[part.fills[name].rows] = True
    left, right = (part.data[name].array[~imputed].astype(object) for part in (first, other))
    gaps = pd.isna(left)
    same_gaps = np.array_equal(gaps, pd.isna(right))
    return same_gaps and pd.Series(left[~gaps]).equals(pd.Series(right[~gaps]))


def _joined(parts: Sequence[Imputations], name: Hashable) -> tuple[pd.Series, Fill]:
    if (own := parts[0].fills.get(name)) and all(_same_gaps(parts[0], p, name) for p in parts):
        draws = np.concatenate([part.fills[name].draws for part in parts])
        return parts[0].data[name], replace(own, draws=draws)
    frames = [part.whole(each, [name]) for part in parts for each in range(part.m)]
    stacked = pd.concat(frames, ignore_index=True)[name]
    completed = np.arange(len(stacked)).reshape(len(frames), -1)
    gaps = [part.fills[name].rows for part in parts if name in part.fills]
    imputed = np.union1d(varying_rows(stacked, completed, completed[0]), np.concatenate(gaps))
    observed, fill = split_completed(stacked, completed, imputed)
    assert fill is not None
    return observed.set_axis(parts[0].data.index), fill


def _same_gaps(first: Imputations, other: Imputations, name: Hashable) -> bool:
    """Whether their draws are of the same cells in the same coding, as those of one call are."""
    left, right = first.fills[name], other.fills.get(name)
    if right is None or not np.array_equal(left.rows, right.rows):
        return False
    if left.draws.dtype != right.draws.dtype or not first.data[name].equals(other.data[name]):
        return False
    if left.levels is None or right.levels is None:
        return left.levels is right.levels
    return bool(left.levels.equals(right.levels))


def _joined_traces(parts: Sequence[Imputations]) -> Traces | None:
    """The chains side by side, as far as they all go."""
    traces = [part.traces for part in parts if part.traces is not None]
    if len(traces) < len(parts) or len({tuple(each.names) for each in traces}) > 1:
        return None
    length = min(each.values.shape[1] for each in traces)
    return Traces(traces[0].names, np.concatenate([each.values[:, :length] for each in traces]))
