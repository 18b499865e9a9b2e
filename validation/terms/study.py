"""Bias and coverage for analyses that are not additive, beside mice in R."""

import functools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from numpy.random import Generator

import pyimpute
from pyimpute._support.errors import InputError, option, require_choice, require_count
from rbridge import session
from rbridge.engines import library
from validation.simulation.runner import Execution
from validation.simulation.study import simulate
from validation.terms.held_out import HELD_OUT
from validation.terms.result import TermsCoverage
from validation.terms.scenario import Scenario
from validation.terms.tuned import TUNED
from validation.versions import python_versions

SCENARIOS = TUNED | HELD_OUT

# Each contender's engine and options. "told" also gets the formula; "complete" has no gaps.
CONTENDERS: dict[str, tuple[str, dict[str, Any]]] = {
    "chained": ("python", {}),
    "told": ("python", {}),
    "main effects": ("python", {"find_terms": False}),
    "complete": ("python", {}),
    "R mice": ("r", {"method": "mice"}),
    "R cart": ("r", {"method": "mice", "default_models": ["cart"] * 4}),
}


def terms_study(
    *,
    nhanes: pd.DataFrame | None = None,
    yrbs: pd.DataFrame | None = None,
    scenarios: Sequence[str] = (),
    rows: Sequence[int] = (200, 1000, 10_000),
    contenders: Sequence[str] = tuple(CONTENDERS),
    m: int = 5,
    replicates: int = 500,
    r_replicates: int = 40,
    seed: int = 1,
    execution: Execution | None = None,
) -> TermsCoverage:
    """Judge the default on interactions, curves, skew and survival, told the analysis or not.

    Args:
        nhanes, yrbs: The real surveys. Without one, the scenarios drawn from it are not run.
        scenarios: Parts of the names of those to run; by default all.
        rows: The sizes of the samples.
        r_replicates: R runs on this many of the same samples.

    Returns:
        A `TermsCoverage`: every measure in `table`, a `summary`, and whether it `passed`.

    >>> few = {"scenarios": ["effect by sex"], "rows": [200], "contenders": ["chained"]}
    >>> validation.terms_study(**few, m=2, replicates=2).table["replicates"].tolist()
    [2]
    """
    for name in contenders or [""]:
        require_choice("contender", name, CONTENDERS)
    for size in rows or [0]:
        require_count("rows", size, least=100)
    require_count("m", m, least=2)
    require_count("replicates", replicates, least=2)
    require_count("r_replicates", r_replicates, least=0)
    for part in scenarios:
        if not any(part in name for name in SCENARIOS):
            require_choice("scenario", part, SCENARIOS)
    asked = [name for name in SCENARIOS if any(part in name for part in scenarios or [""])]
    surveys = {"nhanes": nhanes, "yrbs": yrbs}
    absent = [n for n in asked if SCENARIOS[n].survey and surveys[SCENARIOS[n].survey] is None]
    populations = {n: _population(SCENARIOS[n], surveys) for n in asked if n not in absent}
    truths = {name: _truth(SCENARIOS[name], each) for name, each in populations.items()}
    in_r = [name for name in contenders if CONTENDERS[name][0] == "r"]
    installed = session.versions("mice") if in_r and r_replicates else {}
    absent += [] if "mice" in installed or not r_replicates else in_r
    running = [name for name in contenders if name not in in_r or "mice" in installed]
    if not (populations and running):
        raise InputError(
            f"Nothing can be run. Give {option('nhanes')} or {option('yrbs')} for a survey's "
            "scenarios, and have R's mice for R's contenders."
        )

    # A run for each size and contender, so that a checkpoint serves any choice among them.
    studies = {
        (size, contender): simulate(
            _sample,
            {contender: functools.partial(_estimate, contender, m)},
            lambda name, **_: truths[name],
            scenarios={
                name: {"name": name, "rows": size, "population": population}
                for name, population in populations.items()
            },
            replicates=r_replicates if contender in in_r else replicates,
            seed=seed,
            execution=execution,
        )
        for size in sorted(rows)
        for contender in running
    }
    tables = {key: study.table.droplevel("method") for key, study in studies.items()}
    return TermsCoverage(
        table=pd.concat(tables, names=["rows", "method"]),
        failures=pd.concat([s.failures.assign(rows=size) for (size, _), s in studies.items()]),
        additive=[name for name in populations if SCENARIOS[name].additive],
        held_out=[name for name in populations if name in HELD_OUT],
        absent=absent,
        m=m,
        versions=python_versions() | installed,
        seed=seed,
    )


def _population(scenario: Scenario, surveys: Mapping[str, Any]) -> pd.DataFrame | None:
    if not scenario.survey:
        return None
    try:
        return scenario.make(surveys[scenario.survey]).reset_index(drop=True)
    except KeyError as error:
        raise InputError(f"{option(scenario.survey)} is not that survey: {error}.") from error


def _truth(scenario: Scenario, population: pd.DataFrame | None) -> Mapping[Any, Any]:
    if isinstance(scenario.truth, Mapping):
        return scenario.truth
    return _analysed(scenario, population)["estimate"][scenario.truth].to_dict()


def _sample(
    rng: Generator, name: str, rows: int, population: pd.DataFrame | None
) -> tuple[str, pd.DataFrame, pd.DataFrame]:
    scenario = SCENARIOS[name]
    if population is None:
        complete = scenario.make(rng, rows)
    else:
        complete = population.iloc[rng.integers(len(population), size=rows)].reset_index(drop=True)
    return name, complete, scenario.hide(complete, rng)


def _estimate(
    contender: str, m: int, sample: tuple[str, pd.DataFrame, pd.DataFrame], seed: int
) -> pd.DataFrame:
    scenario, (engine, options) = SCENARIOS[sample[0]], CONTENDERS[contender]
    if contender == "complete":
        return _analysed(scenario, sample[1])
    if contender == "told":
        options = {"formula": scenario.formula, **scenario.told}
    if engine == "python":
        options = {**options, **scenario.design}
    with warnings.catch_warnings(action="ignore"):
        imps = library(engine).impute(
            sample[2], m=m, seed=seed, workers=1, progress=False, **options
        )
        return _analysed(scenario, imps)


def _analysed(scenario: Scenario, data: Any) -> pd.DataFrame:
    weights = scenario.design.get("weights")
    return pyimpute.analyze(data, scenario.formula, scenario.model, weights=weights).table
