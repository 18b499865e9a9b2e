"""A survey's design in the normal model: predictors, and random effects on the residuals."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import listed
from pyimpute.data.codes import dummies, group_means
from pyimpute.data.table import Table
from pyimpute.sampling.design_predictors import design_predictors
from pyimpute.survey.design import SAMPLED, DesignArrays

_MOST_FIXED_STRATA = 30
_ROWS_PER_FIXED_EFFECT = 10
_NEARLY_COMPLETE = 0.95
# The share of a column's variance that lies between clusters, beyond what chance gives.
_LEAST_BETWEEN = 0.02
_CLUSTERS_PER_MEAN = 5


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each row's group, and the degrees of freedom between groups that the model has used."""

    codes: Ints
    used: int


@dataclass(frozen=True, eq=False)
class DesignTerms:
    """Named predictors, the groups that get random effects, and the same in words."""

    predictors: list[tuple[str, Floats]] = field(default_factory=list)
    groupings: list[Grouping] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def design_terms(design: DesignArrays | None, table: Table) -> DesignTerms:
    """Strata are dummies where every column can carry that; clusters are always random."""
    terms = DesignTerms()
    if design is None:
        return terms
    parts, strata, varying = [], 1, design_predictors(design)
    if SAMPLED in varying.weights and not _estimable(varying.weights[SAMPLED].astype(int), table):
        del varying.weights[SAMPLED]
    if weights := varying.weights:
        terms.predictors.extend(weights.items())
        parts.append(f"{' and '.join(weights)} as predictors")
    if varying.strata is not None:
        strata = int(varying.strata.max()) + 1
        if strata <= _MOST_FIXED_STRATA and _estimable(varying.strata, table):
            terms.predictors.extend(
                (f"stratum {each + 1}", dummies(varying.strata, each)) for each in range(1, strata)
            )
            parts.append(f"{strata:,} strata as fixed effects")
        else:
            terms.groupings.append(Grouping(varying.strata, 1))
            parts.append(f"{strata:,} strata as random effects")
    if varying.clusters is not None:
        means = _cluster_means(varying.clusters, table, strata)
        terms.predictors.extend((f"cluster mean of {name}", each) for name, each in means.items())
        terms.groupings.append(Grouping(varying.clusters, strata + len(means)))
        parts.append(f"{varying.clusters.max() + 1:,} clusters as random effects")
        parts += [f"the cluster means of {listed(means)}"] * bool(means)
    terms.notes.append(
        f"The design enters the model: {'; '.join(parts) or 'nothing in it varies'}."
    )
    return terms


def _estimable(codes: Ints, table: Table) -> bool:
    """Whether every column has enough answers in each group for a fixed effect."""
    sizes = np.bincount(codes)
    gaps = (np.bincount(codes[rows], minlength=len(sizes)) for rows in table.gap_rows)
    return all((sizes - each).min() >= _ROWS_PER_FIXED_EFFECT for each in gaps)


def _cluster_means(clusters: Ints, table: Table, strata: int) -> dict[Hashable, Floats]:
    """Without these, slopes within and between clusters are blended (Mundlak 1978).

    A joint model would let a mean predict the values that it was made from, so only nearly
    complete columns get one: those that differ most between clusters, as many as can be carried.
    """
    count, found = int(clusters.max()) + 1, []
    for column, values in zip(table.columns, table.values.T, strict=True):
        seen = ~np.isnan(values)
        means, sizes = group_means(clusters, seen, values[seen])
        unordered = column.kind == "nominal" and len(column.levels) > 2
        if unordered or seen.mean() < _NEARLY_COMPLETE or not sizes.all():
            continue
        means = means[clusters]
        between = means[seen].var() / values[seen].var()
        if _LEAST_BETWEEN + count / seen.sum() < between < 1 - _LEAST_BETWEEN:
            found.append((between, column.name, means))
    found.sort(key=lambda each: -each[0])
    return {name: means for _, name, means in found[: (count - strata) // _CLUSTERS_PER_MEAN]}


def draw_effects(
    grouping: Grouping, observed: Ints, residuals: Floats, stream: np.random.Generator
) -> tuple[Floats, float]:
    """Each row's drawn group effect, and the share of residual variance left within groups.

    This is the one-way random-effects model for the `residuals` of the `observed` rows. A group
    without such rows draws its effect from the others' distribution.
    """
    codes = grouping.codes[observed]
    means, sizes = group_means(grouping.codes, observed, residuals)
    rows, seen = len(codes), int(np.count_nonzero(sizes))
    if seen < 2 or seen == rows:
        return np.zeros(len(grouping.codes)), 1.0
    # Floored, since an item may be a property of the group, with no variance within it.
    within = max(np.square(residuals - means[codes]).sum() / (rows - seen), 1e-12)

    between_squares = sizes @ np.square(means - residuals.mean())
    mean_square = between_squares / stream.chisquare(max(seen - grouping.used, 1))
    typical_size = (rows - sizes @ sizes / rows) / (seen - 1)
    # Few groups give this draw a heavy tail; it cannot exceed the standardised column's variance.
    between = np.clip((mean_square - within) / typical_size, 0, 1)

    precisions = sizes / (within + sizes * between)
    centre = stream.normal(precisions @ means / precisions.sum(), precisions.sum() ** -0.5)
    reliability = between * precisions
    spread = np.sqrt(between * within / (within + sizes * between))
    effects = stream.normal(centre + reliability * (means - centre), spread)
    return effects[grouping.codes], min(within / max(residuals.var(ddof=1), 1e-12), 1.0)
