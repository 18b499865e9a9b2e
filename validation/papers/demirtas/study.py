"""`reproduce_demirtas`: run any part of the paper's grid, and measure both strategies."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyimpute._support.errors import InputError, option, require_choice, require_count
from pyimpute._support.limits import require_storage
from rbridge.engines import ENGINES
from validation.missingness import MECHANISMS, mechanism_slopes
from validation.papers.demirtas.counts import count, with_references
from validation.papers.demirtas.design import CUTOFFS, DISTRIBUTIONS, LEVELS, METHODS, SIZES
from validation.papers.demirtas.result import Demirtas
from validation.papers.demirtas.trial import Scenario, trials
from validation.simulation.performance import performance
from validation.simulation.runner import Execution, Outcomes, Together, replicate
from validation.versions import python_versions, required_versions

_KEYS = ["size", "distribution", "mechanism"]
_FEWEST_ROWS = 50
_BLOCK = {"python": 250, "r": 10}


def reproduce_demirtas(
    *,
    distributions: Sequence[str] = tuple(DISTRIBUTIONS),
    sizes: Sequence[int] = SIZES,
    mechanisms: Sequence[str] = MECHANISMS,
    cutoffs: Sequence[str] = tuple(CUTOFFS),
    replicates: int = 1000,
    m: int = 10,
    mar_slope: float = 1.0,
    engine: Literal["python", "r"] = "python",
    seed: int = 1,
    execution: Execution | None = None,
) -> Demirtas:
    """Demirtas's (2006) comparison of IMVNO and OILLM; by default, all 480 scenarios.

    A scenario's data depend only on the seed, so parts of the grid and both engines share them.

    Args:
        m: Imputations of each data set, which the paper does not give.
        mar_slope: The log odds of a gap per SD of the complete column, which it does not give.

    Returns:
        A `Demirtas`: every measure in `table`, the paper's `table2`, and `save` for a report.

    >>> one = {"distributions": ["normal"], "mechanisms": ["MCAR"], "cutoffs": ["equal"]}
    >>> study = validation.reproduce_demirtas(sizes=[100], replicates=2, m=2, **one)
    >>> set(study.table["replicates"])
    {2}
    """
    distributions = _chosen("distribution", distributions, DISTRIBUTIONS)
    mechanisms = _chosen("mechanism", mechanisms, MECHANISMS)
    cutoffs = _chosen("cutoff set", cutoffs, CUTOFFS)
    sizes = _sizes(sizes)
    require_count("replicates", replicates, least=2)
    require_count("m", m, least=2)
    require_storage(4 * m * max(sizes), "one replicate's imputations", "Lower m or the sizes.")
    slopes = mechanism_slopes(mar_slope)
    versions = python_versions() | required_versions(engine, "norm", "cat")

    grid = list(itertools.product(sizes, distributions, mechanisms))
    scenarios = {
        f"{name} {mechanism} {size}": Scenario(
            name, size, slopes[mechanism], cutoffs, m, ENGINES[engine]
        )
        for size, name, mechanism in grid
    }
    outcomes = replicate(
        Together(trials),
        scenarios,
        replicates,
        seed=seed,
        block=_BLOCK[engine],
        execution=execution,
    )
    measures, counts = zip(*(_measure(each, cutoffs) for each in outcomes.values()), strict=True)
    return Demirtas(
        table=pd.concat(measures, keys=grid, names=_KEYS),
        counts=with_references(pd.concat(counts, keys=grid, names=_KEYS), cutoffs),
        settings={"replicates": replicates, "m": m, "mar_slope": mar_slope, "engine": engine},
        versions=versions,
        seed=seed,
    )


def _chosen(what: str, names: Sequence[str], known: Iterable[str]) -> tuple[str, ...]:
    """The names, each once, in the paper's order."""
    names = [names] if isinstance(names, str) else list(names)
    for name in names or [""]:
        require_choice(what, name, known)
    return tuple(name for name in known if name in names)


def _sizes(sizes: Any) -> list[int]:
    sizes = np.ravel(sizes).tolist()
    if not sizes:
        raise InputError(f"{option('sizes')} needs at least one number of rows.")
    for size in sizes:
        require_count("sizes", size, least=_FEWEST_ROWS)
    return sorted(set(sizes))


def _measure(outcomes: Outcomes, cutoffs: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One scenario's measures for each share, and its counts for Table 2."""
    finished = ~np.isnan(outcomes["estimate"]).any(axis=(1, 2, 3))
    estimate, half_width = outcomes["estimate"][finished], outcomes["half_width"][finished]
    truth = np.array([CUTOFFS[cutoff] for cutoff in cutoffs])[:, None]
    low, high = estimate - half_width, estimate + half_width
    measures = performance(estimate, low, high, truth)
    index = pd.MultiIndex.from_product(
        [cutoffs, METHODS, LEVELS], names=["cutoffs", "method", "level"]
    )
    table = pd.DataFrame({name: values.ravel() for name, values in measures.items()}, index)
    return table, count(estimate - truth, (low <= truth) & (truth <= high), truth)
