"""Pooled shares, means and totals, with design-based variances."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pyimpute._support.arrays import Floats
from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.kinds import holds_numbers
from pyimpute.analysis.calls import remembered
from pyimpute.analysis.completed import Data
from pyimpute.analysis.descriptives.grouped import describe
from pyimpute.analysis.pooling.pooled import Pooled, combine
from pyimpute.survey.design import Design
from pyimpute.survey.domains import Domains
from pyimpute.survey.engine import SURVEY


@remembered
def shares(
    imps: Data,
    column: Hashable,
    by: Any = None,
    *,
    subset: Any = None,
    weights: Any = None,
    strata: Any = None,
    cluster: Any = None,
    design: Design | None = None,
    survey: bool = True,
    level: float = 0.95,
    engine: Engine = NATIVE,
) -> Pooled:
    """The share of each of a column's levels, with Wilson intervals, which stay within [0, 1].

    Args:
        imps: The result of `impute`, a sequence of completed frames, or one frame with gaps.
        by: One or more columns, expressions or functions, whose groups each get their own shares.
        subset: A subpopulation: a condition such as "age >= 20", a function of a completed frame,
            or True or False for each row. The other rows stay in the design.
        weights, strata, cluster: The design, as columns or values; by default `imps.design`.
        design: Or a whole `Design`, in place of `imps.design`.
        survey: False sets `imps.design` aside.
        level: The confidence level.

    Returns:
        A `Pooled`, whose `table` has a row for each level in each group: its estimate, standard
        error, interval and missing information.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> print(pi.shares(imps, "Q39").table["estimate"].sum().round(6))
    1.0
    """
    call = describe(
        imps, subset, by, survey, design, weights=weights, strata=strata, cluster=cluster
    )
    counted = call.data.leveled("column", column)

    def estimator(codes: Floats, domains: Domains) -> tuple[Floats, Floats]:
        found = engine[SURVEY].shares(codes[:, 0].astype(np.int64), len(counted.levels), domains)
        return found[0], call.own_samples(found[1], domains)

    estimates, sizes = call.estimate([counted], counted.levels.rename(column), estimator)
    pooled = combine(estimates, level, engine)
    return replace(
        pooled, table=with_wilson(pooled, sizes), title=call.title(f"Shares of {column}")
    )


@remembered
def means(
    imps: Data,
    column: Hashable,
    by: Any = None,
    *,
    subset: Any = None,
    weights: Any = None,
    strata: Any = None,
    cluster: Any = None,
    design: Design | None = None,
    survey: bool = True,
    level: float = 0.95,
    engine: Engine = NATIVE,
) -> Pooled:
    """A column's mean. Ordered labels count as 1, 2, ...; the options are those of `shares`.

    Returns:
        A `Pooled`, whose `table` has a row for each group: its estimate, standard error, interval
        and missing information.

    >>> print(pi.means(pd.DataFrame({"x": [1.5, 2.5, 5.0, None]}), "x").table["estimate"].item())
    3.0
    """
    call = describe(
        imps, subset, by, survey, design, weights=weights, strata=strata, cluster=cluster
    )
    averaged = call.measured(column)

    def estimator(values: Floats, domains: Domains) -> tuple[Floats, Floats]:
        estimate, covariance = engine[SURVEY].means(values + averaged.categorical, domains)
        return estimate, call.own_samples(covariance, domains)

    label = None if call.groups.factors else pd.Index([column])
    title = f"Mean of {column}" + (" (levels counted from 1)" if averaged.categorical else "")
    estimates, _ = call.estimate([averaged], label, estimator)
    return replace(combine(estimates, level, engine), title=call.title(title))


@remembered
def totals(
    imps: Data,
    column: Hashable,
    by: Any = None,
    *,
    subset: Any = None,
    weights: Any = None,
    strata: Any = None,
    cluster: Any = None,
    design: Design | None = None,
    survey: bool = True,
    level: float = 0.95,
    engine: Engine = NATIVE,
) -> Pooled:
    """A column's weighted sum, or the weighted count of each label, with the options of `shares`.

    Returns:
        A `Pooled`, whose `table` has a row for each group, or for each label in each group.

    >>> data = pd.DataFrame({"x": [1.0, 2.0, 4.0], "w": [10, 10, 5]})
    >>> print(pi.totals(data, "x", weights="w").table["estimate"].item())
    50.0
    """
    call = describe(
        imps, subset, by, survey, design, weights=weights, strata=strata, cluster=cluster
    )
    held, typed = call.data.every_value("column", column), call.data.typed(column)
    codes = typed and typed.kind == "nominal" and len(typed.levels) > 2
    if holds_numbers(held) and not codes:
        label = None if call.groups.factors else pd.Index([column])
        estimates, _ = call.estimate([call.measured(column)], label, engine[SURVEY].totals)
    else:
        counted = call.data.leveled("column", column)

        def estimator(codes: Floats, domains: Domains) -> tuple[Floats, Floats]:
            return engine[SURVEY].counts(codes[:, 0].astype(np.int64), len(counted.levels), domains)

        estimates, _ = call.estimate([counted], counted.levels.rename(column), estimator)
    return replace(combine(estimates, level, engine), title=call.title(f"Total of {column}"))


def with_wilson(pooled: Pooled, sizes: Floats) -> pd.DataFrame:
    """Wilson's interval at the sample size that gives the total variance (Lott and Reiter 2020).

    A share of 0 or 1 has no variance, so it takes the group's effective size and df.
    """
    share, error, df = (pooled.table[name].to_numpy() for name in ("estimate", "std_error", "df"))
    spread = share * (1 - share)
    inner = spread > 1e-12
    df = np.where(inner & (df > 0), df, pooled.estimates.df_complete)
    per_row = np.divide(error**2, spread, out=1 / sizes, where=inner)
    pull = stdtrit(df, (1 + pooled.level) / 2) ** 2 * per_row
    half_width = np.sqrt(pull * np.maximum(spread, 0) + pull**2 / 4)
    low, high = ((share + pull / 2 + side * half_width) / (1 + pull) for side in (-1, 1))
    return pooled.table.assign(ci_low=low.clip(0, share), ci_high=high.clip(share, 1))
