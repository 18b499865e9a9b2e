"""A survey's design in the normal model: predictors, and random effects on the residuals."""

from dataclasses import dataclass, field

import numpy as np

from pyimpute.arrays import Floats, Ints
from pyimpute.design import Design
from pyimpute.table import Table

_MOST_FIXED_STRATA = 30
_ROWS_PER_FIXED_STRATUM = 10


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


def design_terms(design: Design | None, table: Table) -> DesignTerms:
    """Strata are dummies where every column can carry that; clusters are always random."""
    terms = DesignTerms()
    if design is None:
        return terms
    parts, strata = [], 1
    if design.weights is not None:
        terms.predictors.append(("weight", design.weights / design.weights.max()))
        parts.append("the weight as a predictor")
    if design.strata is not None:
        sizes = np.bincount(design.strata)
        strata = len(sizes)
        if strata <= _MOST_FIXED_STRATA and all(
            (sizes - np.bincount(design.strata[rows], minlength=strata)).min()
            >= _ROWS_PER_FIXED_STRATUM
            for rows in table.gap_rows
        ):
            terms.predictors.extend(
                (f"stratum {each + 1}", 1.0 * (design.strata == each)) for each in range(1, strata)
            )
            parts.append(f"{strata:,} strata as fixed effects")
        else:
            terms.groupings.append(Grouping(design.strata, 1))
            parts.append(f"{strata:,} strata as random effects")
    if design.clusters is not None:
        terms.groupings.append(Grouping(design.clusters, strata))
        parts.append(f"{design.clusters.max() + 1:,} clusters as random effects")
    terms.notes.append(f"The design enters the model: {'; '.join(parts)}.")
    return terms


def draw_effects(
    grouping: Grouping, observed: Ints, residuals: Floats, stream: np.random.Generator
) -> tuple[Floats, float]:
    """Each row's drawn group effect, and the share of residual variance left within groups.

    This is the one-way random-effects model for the `residuals` of the `observed` rows. A group
    without such rows draws its effect from the others' distribution.
    """
    codes = grouping.codes[observed]
    sizes = np.bincount(codes, minlength=grouping.codes.max() + 1)
    rows, seen = len(codes), int(np.count_nonzero(sizes))
    means = np.bincount(codes, residuals, len(sizes)) / np.maximum(sizes, 1)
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
