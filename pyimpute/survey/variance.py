"""Design-based variances: `design_covariance` takes any estimator to any design.

Without clusters each row is its own cluster; without strata there is one stratum.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import FitError, InputError, option
from pyimpute.survey.design import DesignArrays

# From (replicates, cases) weights to (replicates, k) estimates; NaN for a fit that fails.
Refit: TypeAlias = Callable[[Floats], Floats]


def design_covariance(
    design: DesignArrays,
    rows: Ints,
    estimate: Floats,
    influence: Callable[[], Floats],
    refit: Refit | None,
) -> Floats:
    """The (k, k) covariance of an estimate whose cases are those `rows` of the design.

    `influence` gives each case's weighted share of the estimate's error, as (cases, k). Under
    replicate weights, `refit` is called in its place.
    """
    if design.replicates is None:
        assert design.weights is not None
        everywhere = np.zeros((len(design.weights), len(estimate)), order="F")
        everywhere[rows] = influence()
        own = total_covariance(everywhere, design)
    else:
        assert refit is not None
        own = replicate_covariance(_refitted(refit, design, rows) - estimate, design)
    return own if design.shared is None else _with_shared(own, design, rows, influence())


def _refitted(refit: Refit, design: DesignArrays, rows: Ints) -> Floats:
    estimates = np.asarray(refit(replicate_weights(design, rows)), float)
    if len(failed := np.flatnonzero(~np.isfinite(estimates).all(axis=1))):
        raise FitError(
            f"The fit fails under replicate weight {failed[0] + 1} of {len(estimates)}, which may "
            "leave out all of a rare level. Merge sparse levels, or drop a term."
        )
    return estimates


def _with_shared(own: Floats, design: DesignArrays, rows: Ints, influence: Floats) -> Floats:
    """Add the variance between groups, less what the design already finds within each.

    This is multiway clustering (Cameron, Gelbach and Miller 2011). Should that give a negative
    variance, as it may with few groups, nothing is taken off.
    """
    assert design.shared is not None
    upper, twice = own.copy(), np.zeros_like(own)
    for codes in design.shared[rows].T:
        codes = np.unique(codes, return_inverse=True)[1]
        totals = sum_by(codes, influence, count := int(codes.max()) + 1)
        upper += totals.T @ totals * count / max(count - 1, 1)
        twice += _within_groups(design, rows, codes, influence)
    errors = np.sqrt(upper.diagonal()).clip(1e-150)
    least = np.linalg.eigvalsh((upper - twice) / np.outer(errors, errors))[0]
    return upper - twice if least > -1e-10 else upper


def _within_groups(design: DesignArrays, rows: Ints, codes: Ints, influence: Floats) -> Floats:
    """The sum, over the groups, of the design's covariance for each one's own total."""
    assert design.weights is not None

    def squares(units: Ints, scales: Floats) -> Floats:
        _, first, cells = np.unique(units * len(codes) + codes, True, True)
        totals = sum_by(cells, influence, len(first))
        return (totals.T * scales[first]) @ totals

    found = np.zeros((influence.shape[1],) * 2)
    if design.replicates is not None and design.scales is not None:
        for factors, scale in zip(design.replicates[rows].T, design.scales, strict=True):
            moves = sum_by(codes, influence * (factors - 1)[:, None], int(codes.max()) + 1)
            found += scale * moves.T @ moves
        return found
    for stage in sampling_stages(design, len(design.weights)):
        units = rows if stage.clusters is None else stage.clusters[rows]
        strata = stage.strata[units]
        scales, sizes = stage.scales[strata], stage.sizes[strata]
        found += squares(units, scales) - squares(strata, scales * (sizes > 1) / sizes)
    return found


def replicate_weights(design: DesignArrays, rows: Ints) -> Floats:
    """(replicates, cases), on the scale of the design's weights."""
    assert design.replicates is not None and design.weights is not None
    weights = design.replicates.take(rows, axis=0)
    weights *= design.weights[rows, None]
    return weights.T


def replicate_covariance(deviations: Floats, design: DesignArrays) -> Floats:
    """From the (replicates, k) estimates less the full sample's."""
    assert design.scales is not None
    return (deviations.T * design.scales) @ deviations


def total_covariance(influence: Floats, design: DesignArrays) -> Floats:
    """The (k, k) covariance of the column totals of `influence`: (rows, k), already weighted.

    For a subpopulation, keep every row and give those outside it an influence of zero.
    """
    if design.replicates is not None:
        return replicate_covariance(design.replicates.T @ influence - influence.sum(axis=0), design)
    covariance = np.zeros((influence.shape[1],) * 2)
    for stage in sampling_stages(design, len(influence)):
        totals = influence
        if stage.clusters is not None:
            totals = sum_by(stage.clusters, influence, len(stage.strata))
        covariance += stage.covariance(totals)
    return covariance


@dataclass(frozen=True, eq=False)
class Stage:
    """One stage of sampling, whose variance is a scaled sum of squares of its clusters' totals.

    Attributes:
        clusters: Each row's, numbered without gaps; or None where rows were drawn.
        strata: Each cluster's.
        sizes: The clusters in each stratum.
        scales: Each stratum's (1 - f) n / (n - 1), times the fractions f of the earlier stages.
        parents: Each stratum's cluster at the stage before; all 0 at the first.
    """

    clusters: Ints | None
    strata: Ints
    sizes: Ints
    scales: Floats
    parents: Ints

    def covariance(self, totals: Floats) -> Floats:
        """From the (clusters, k) totals."""
        centres = self.centres(sum_by(self.strata, totals, len(self.sizes)))
        deviations = totals - centres.take(self.strata, axis=0)
        deviations *= np.sqrt(self.scales)[self.strata, None]
        return deviations.T @ deviations

    def centres(self, sums: Floats) -> Floats:
        """Each stratum's mean total, from the (strata, k) sums.

        A stratum's only cluster has no neighbour, so it is compared with the mean of all the
        clusters, which errs towards a larger variance (R's `survey.lonely.psu = "adjust"`).
        """
        centres = sums / np.maximum(self.sizes, 1)[:, None]
        if (lonely := self.sizes == 1).any():
            counts, parents = np.bincount(self.parents, self.sizes), self.parents[lonely]
            centres[lonely] = (
                sum_by(self.parents, sums, len(counts))[parents] / counts[parents, None]
            )
        return centres


def sampling_stages(design: DesignArrays, rows: int) -> Iterator[Stage]:
    """The stages that add to a variance (Särndal, Swensson and Wretman 1992, section 4.4)."""
    fractions = np.zeros((rows, 1)) if design.fractions is None else design.fractions
    reached, parents = np.ones(rows), np.zeros(rows, np.int64)
    for stage, fraction in enumerate(fractions.T):
        if stage:
            assert design.later_strata is not None and design.later_clusters is not None
            codes = design.later_strata[:, stage - 1], design.later_clusters[:, stage - 1]
            design = replace(design, strata=codes[0], clusters=codes[1])
        clusters, strata = sampling_units(design, rows)
        sizes = np.bincount(strata)
        member = np.zeros(len(sizes), np.int64)
        member[strata[clusters]] = np.arange(rows)
        scales = reached[member] * (1 - fraction[member]) * sizes / np.maximum(sizes - 1, 1)
        drawn = None if design.clusters is None else clusters
        yield Stage(drawn, strata, sizes, scales, parents[member])
        reached, parents = reached * fraction, clusters


def degrees_of_freedom(design: DesignArrays) -> int:
    """Clusters minus strata, among rows with a positive weight. One part must be given.

    Under replicate weights it is their rank less one, as in R. Shared effects can lower it to
    their groups less one.
    """
    if design.replicates is not None:
        assert design.weights is not None
        df = replicate_df(replicate_weights(design, np.flatnonzero(design.weights)))
    else:
        parts = (design.weights, design.strata, design.clusters, design.fractions)
        rows = max(len(part) for part in parts if part is not None)
        clusters, strata = sampling_units(design, rows)
        sampled = strata[np.bincount(clusters, design.weights) > 0]
        df = len(sampled) - int(np.count_nonzero(np.bincount(sampled)))
    if df < 1:
        raise InputError(
            "No stratum has two clusters, so the design gives no variance. Check "
            f"{option('strata')} and {option('cluster')}, or merge similar strata."
        )
    if design.shared is None:
        return df
    return max(min(df, int(design.shared.max(axis=0).min())), 1)


def replicate_df(weights: Floats) -> int:
    """The rank of the (replicates, cases) weights, less one."""
    spreads = np.linalg.eigvalsh(weights @ weights.T)
    return max(int((spreads > 1e-12 * spreads[-1]).sum()) - 1, 0)


def subpopulation(design: DesignArrays, used: Ints, rows: int) -> tuple[DesignArrays, float]:
    """The design for a fit to the `used` rows, with weights that average 1, and their old mean.

    The other rows stay in the design, as outsiders with no weight.
    """
    weights = np.zeros(rows)
    weights[used] = 1 if design.weights is None else design.weights[used]
    mean = weights.sum() / len(used)
    return replace(design, weights=weights / mean), mean


def sampling_units(design: DesignArrays, rows: int) -> tuple[Ints, Ints]:
    """Each row's cluster and each cluster's stratum, with the clusters numbered without gaps."""
    strata = np.zeros(rows, np.int64) if design.strata is None else design.strata
    if design.clusters is None:
        return np.arange(rows), strata
    clusters = (np.cumsum(np.bincount(design.clusters) > 0) - 1)[design.clusters]
    cluster_strata = np.empty(clusters.max() + 1, np.int64)
    cluster_strata[clusters] = strata
    return clusters, cluster_strata


def with_errors(covariance: Floats, errors: Floats) -> Floats:
    """The covariance with the same correlations and those standard errors."""
    own = np.sqrt(covariance.diagonal())
    ratios = np.divide(errors, own, out=np.zeros(len(own)), where=own > 0)
    scaled = covariance * np.outer(ratios, ratios)
    np.fill_diagonal(scaled, errors**2)
    return scaled


def sum_by(codes: Ints, values: Floats, count: int) -> Floats:
    """The (count, k) sums of the rows of `values` that share a code."""
    return np.column_stack([np.bincount(codes, column, count) for column in values.T])
