"""Sampling from a survey's complete rows, hiding part of one item, and judging the intervals."""

import functools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

import pyimpute
from pyimpute._support.errors import InputError, option, require_choice, require_count
from pyimpute.data.columns import as_frame, column_names, decide_columns
from pyimpute.data.frames import Frame
from rbridge import session
from rbridge.engines import library
from validation.coverage.result import TERMS, Coverage
from validation.missingness import gap_chances, mechanism_slopes
from validation.simulation.runner import Execution
from validation.simulation.study import simulate
from validation.versions import python_versions

ITEMS = ("Q39", "Q44", "Q30", "Q12", "Q59")
_FORMULAS = {"y ~ x1 + x2": ["x1"], "y ~ x1 * x2 + I(x1^2)": ["x1:x2", "I(x1^2)"]}

METHODS = tuple(name for name, method in pyimpute.METHODS.items() if method.proper)
_R_DEFAULTS: dict[str, dict[str, Any]] = {
    "mice": {"method": "chained", "find_rules": False},
    "cat": {"method": "cat", "margins": "saturated", "prior": 0.5},
    "Amelia": {"method": "emb", "ordinal_rule": "binomial"},
}


def coverage_study(
    data: Frame,
    *,
    items: Sequence[str] = ITEMS,
    methods: Sequence[str] = METHODS,
    rows: int = 1540,
    hidden: Sequence[float] = (0.3, 0.5),
    m: int = 20,
    replicates: int = 500,
    r_replicates: int = 40,
    seed: int = 1,
    execution: Execution | None = None,
) -> Coverage:
    """Bias and coverage of each method's defaults, with R's defaults beside them.

    Args:
        items: Ordinal columns. The first is hidden, completely at random and at random given the
            second. The estimands are its shares, and the second's slope in a polr of the first on
            the second and third as scores; and in a second polr, their product and the second's
            square.
        rows: The size of each sample, drawn with replacement from the rows complete on `items`.
        hidden: The shares of the first item to hide.
        r_replicates: R runs on this many of the same samples; 0 leaves it out.

    Returns:
        A `Coverage`: every measure in `table`, a `summary`, and whether it `passed`.

    >>> small = {"methods": ["norm"], "m": 2, "replicates": 2, "r_replicates": 0}
    >>> study = validation.coverage_study(pi.datasets.tyrbs(), hidden=[0.3], **small)
    >>> study.summary["replicates"].tolist()
    [2, 2]
    """
    for method in methods or [""]:
        require_choice("method", method, METHODS)
    require_count("rows", rows, least=50)
    require_count("m", m, least=2)
    require_count("replicates", replicates, least=2)
    require_count("r_replicates", r_replicates, least=0)
    if not all(0 < share < 1 for share in hidden):
        raise InputError(f"{option('hidden')} takes shares between 0 and 1, not {hidden!r}.")
    population = _population(as_frame(data), items)
    shares = population.iloc[:, 0].value_counts(normalize=True, sort=False)
    truth = dict(
        zip(_estimands(population), [*shares, *_terms([population])["estimate"]], strict=True)
    )
    cause = population.iloc[:, 1].to_numpy(dtype=float)
    scenarios = {
        f"{mechanism} {share:.0%}": {"chance": gap_chances(cause, share, slope)}
        for mechanism, slope in mechanism_slopes(1.0).items()
        for share in hidden
    }
    run = functools.partial(
        simulate,
        functools.partial(_sample, population, rows),
        truth=truth,
        scenarios=scenarios,
        seed=seed,
        execution=execution,
    )
    native = {x: functools.partial(_estimate, "python", m, {"method": x}) for x in methods}
    studies = [run(native, replicates=replicates)]

    installed = session.versions(*_R_DEFAULTS) if r_replicates else {}
    if live := [name for name in _R_DEFAULTS if name in installed]:
        in_r = {f"R {x}": functools.partial(_estimate, "r", m, _R_DEFAULTS[x]) for x in live}
        studies.append(run(in_r, replicates=r_replicates, block=2))
    return Coverage(
        table=pd.concat([study.table for study in studies]),
        failures=pd.concat([study.failures for study in studies], ignore_index=True),
        settings={"population": len(population), "rows": rows, "m": m, "items": list(items)},
        absent=[name for name in _R_DEFAULTS if r_replicates and name not in installed],
        versions=python_versions() | installed,
        seed=seed,
    )


def _population(frame: pd.DataFrame, items: Sequence[str]) -> pd.DataFrame:
    complete = frame[column_names("items", items, frame.columns)].dropna()
    if complete.shape[1] < 3 or len(complete) < 50:
        raise InputError(
            f"{option('items')} needs at least 3 ordinal columns, with 50 rows complete on all."
        )
    types = {
        column.name: pd.CategoricalDtype(np.arange(len(column.levels)) + 1, ordered=True)
        for column in decide_columns(complete, ordinal=items)
    }
    codes = complete.apply(lambda values: pd.factorize(values, sort=True)[0] + 1)
    return codes.astype(types).reset_index(drop=True)


def _sample(
    population: pd.DataFrame, rows: int, rng: np.random.Generator, chance: np.ndarray
) -> pd.DataFrame:
    drawn = rng.integers(len(population), size=rows)
    sample = population.iloc[drawn].reset_index(drop=True)
    sample.iloc[rng.random(rows) < chance[drawn], 0] = np.nan
    return sample


def _estimate(engine: str, m: int, options: Mapping, data: pd.DataFrame, seed: int) -> pd.DataFrame:
    impute = library(engine).impute
    with warnings.catch_warnings(action="ignore"):
        imputations = impute(data, m=m, seed=seed, workers=1, progress=False, **options)
    shares = pyimpute.shares(imputations, data.columns[0]).table
    return pd.concat(
        [shares.reindex(data.iloc[:, 0].cat.categories), _terms(imputations)]
    ).set_axis(_estimands(data))


def _terms(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The slope, the interaction and the curve: pooled, or from the one population."""
    tables = []
    for formula, terms in _FORMULAS.items():
        fits = [_fit(formula, frame) for frame in frames]
        pooled = pyimpute.pool(fits).table if fits[1:] else fits[0].params.to_frame("estimate")
        tables.append(pooled.loc[terms])
    return pd.concat(tables)


def _fit(formula: str, frame: pd.DataFrame) -> pyimpute.PolrResult:
    y, x1, x2 = (frame[name].array for name in frame.columns[:3])
    return pyimpute.polr(formula, pd.DataFrame({"y": y, "x1": x1.codes, "x2": x2.codes}))


def _estimands(frame: pd.DataFrame) -> list[str]:
    return [*(f"share {level}" for level in frame.iloc[:, 0].cat.categories), *TERMS]
