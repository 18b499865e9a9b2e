"""A table and its survey design, as features."""

from collections.abc import Iterable

import numpy as np

from pyimpute._support.arrays import Floats, Ints, Singles
from pyimpute._support.errors import option
from pyimpute._support.limits import MAX_LEVELS, require_storage
from pyimpute.chained.coding import (
    OPTIONAL,
    SHRUNK,
    Coding,
    Layout,
    code_column,
    code_numbers,
    nominal_basis,
)
from pyimpute.data.codes import group_means
from pyimpute.data.table import Table
from pyimpute.sampling.design_predictors import design_predictors
from pyimpute.survey.design import SAMPLED, DesignArrays

_LARGE_CLUSTER = 100


def _cluster_means(coding: Coding, values: Floats, clusters: Ints) -> Floats | None:
    """Each row's cluster's mean of the observed scores, if that differs from the score itself.

    Without it, a model would blend the slopes within and between clusters (Mundlak 1978).
    """
    seen = ~np.isnan(values)
    if set(coding.roles[1:]) - {OPTIONAL}:
        return None  # A nominal column has no one score.
    score = coding.features(values[seen])[0]
    means = group_means(clusters, seen, score)[0][clusters]
    return None if np.allclose(means[seen], score) else means


def _needs_means(table: Table, clusters: Ints | None) -> bool:
    """Large clusters fix their own effects, which means that outnumber them would only repeat."""
    if clusters is None:
        return False
    count = clusters.max() + 1
    return bool(count > len(table.columns) or len(clusters) < _LARGE_CLUSTER * count)


def lay_out(
    table: Table, design: DesignArrays | None, present: Iterable[tuple[str, list[int], Floats]] = ()
) -> tuple[Layout, Singles, Ints]:
    """The layout, the observed features, and each row's cluster (empty if there are none)."""
    columns = list(table.values.T)
    codings = [
        code_column(column, values[~np.isnan(values)])
        for column, values in zip(table.columns, columns, strict=True)
    ]
    names = [str(name) for name in table.names]
    presences = {}
    for name, members, values in present:
        presences[len(columns)] = members
        columns.append(values)
        codings.append(Coding(float(values.mean()), 1.0))
        names.append(name)
    weights, strata, clusters = design_predictors(design)
    indicators = range(len(table.columns), len(columns) + (SAMPLED in weights))
    for name, values in weights.items():
        columns.append(values)
        codings.append(Coding(values.mean(), 1.0) if name == SAMPLED else code_numbers(values))
        names.append(name)
    if strata is not None and strata.max() < MAX_LEVELS:
        basis = nominal_basis(np.bincount(strata))
        columns.append(strata.astype(float))
        codings.append(Coding(0, 1, basis, (SHRUNK,) * len(basis)))
        names.append("strata")
    elif clusters is None:
        # Too many for a factor. Where there are clusters, their effects carry the strata's too.
        clusters = strata
    averaged = []
    for position in range(len(table.columns) if _needs_means(table, clusters) else 0):
        assert clusters is not None
        if (means := _cluster_means(codings[position], columns[position], clusters)) is not None:
            averaged.append(position)
            columns.append(means)
            codings.append(Coding(0, 1, roles=(SHRUNK,)))
            names.append(f"the cluster mean of {names[position]}")
    layout = Layout(codings, names, averaged, presences, indicators)
    require_storage(
        len(layout.sources) * len(table.values),
        "the predictors",
        f"Merge levels, list columns in {option('ignore')}, or impute the rows in batches.",
    )
    clusters = np.array([] if clusters is None else clusters, np.int64)
    return layout, layout.features(columns), clusters
