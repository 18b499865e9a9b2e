"""`compare`: try every method on the user's own data, where the answers are known."""

import time
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from pyimpute import Imputations, analyze, impute
from pyimpute._support.arrays import Bools, Floats
from pyimpute._support.engine import NATIVE
from pyimpute._support.errors import (
    FitError,
    InputError,
    PyimputeError,
    listed,
    option,
    require_choice,
    require_count,
)
from pyimpute._support.limits import require_storage
from pyimpute._support.messages import Message, marked
from pyimpute.analysis.calls import Unimputed
from pyimpute.data.codes import categorical
from pyimpute.data.columns import Names, OrdinalNames, as_frame, column_names, decide_columns
from pyimpute.data.frames import Frame
from pyimpute.data.rules import Rules
from pyimpute.data.screening import screen
from pyimpute.data.table import Table
from pyimpute.formulas.frame import NoCompleteRowError
from pyimpute.imputation.preparation import prepare
from pyimpute.imputation.registry import METHODS
from pyimpute.survey.design import Design, as_design
from rbridge import session
from rbridge.doctor import PACKAGES
from rbridge.engines import ENGINES
from validation.comparison.features import features_of
from validation.comparison.hiding import Hider, learn_hider
from validation.comparison.ranking import by_column, rank
from validation.comparison.result import Comparison
from validation.comparison.scoring import score
from validation.simulation.runner import Execution, replicate
from validation.versions import python_versions

Engines = Literal["python", "r", "both"]
# Under each label, the options of `impute`, with its engine.
Contenders = Mapping[str, dict[str, Any]]


def compare(
    data: Frame,
    *,
    methods: Sequence[str] | Mapping[str, Mapping[str, Any]] | None = None,
    engine: Engines = "python",
    formula: str | None = None,
    m: int = 10,
    replicates: int = 20,
    max_rows: int = 5000,
    seed: int = 1,
    ordinal: OrdinalNames = None,
    nominal: Names = None,
    continuous: Names = None,
    ignore: Names = None,
    weights: Hashable | None = None,
    strata: Hashable | None = None,
    cluster: Hashable | None = None,
    design: Design | None = None,
    execution: Execution | None = None,
) -> Comparison:
    """Hide observed cells in the data's own patterns, impute them, and rank the methods.

    Args:
        methods: Names, by default all; or labels mapped to `impute`'s options, `method` included.
        formula: The user's own analysis, pooled under each method beside complete cases.
        replicates: How many times to hide cells afresh.
        max_rows: Larger data are ranked on a random sample of this many rows.

    The other options are those of `impute`.

    Returns:
        A `Comparison`: the ranking in `table`, the `best` method, and `save` for a report.

    >>> data = pi.datasets.tyrbs()
    >>> ranked = validation.compare(data, methods=["norm", "emb"], m=2, replicates=4)
    >>> sorted(ranked.table.index)
    ['emb', 'norm']
    """
    require_count("m", m, least=2)
    require_count("replicates", replicates, least=4)
    require_count("max_rows", max_rows, least=20)
    require_count("seed", seed, least=0)
    frame = as_frame(data)
    design = as_design(design, weights=weights, strata=strata, cluster=cluster).among(frame)
    design.read(frame)
    types: dict[str, Any] = {"ordinal": ordinal, "nominal": nominal, "continuous": continuous}
    types["ignore"] = [*column_names("ignore", ignore, frame.columns), *design.columns]
    contenders = _contenders(methods, engine, m, design)
    columns = decide_columns(frame, **types)
    # First, so that a mistake in the formula costs no waiting.
    analyses, unfitted = {}, {}
    if formula:
        try:
            unimputed = Unimputed(frame, {}, 1, columns, "none", design=design)
            analyses["complete cases"] = analyze(unimputed, formula).table
        except (FitError, NoCompleteRowError) as error:
            unfitted["complete cases"] = str(error)

    sample = frame if len(frame) <= max_rows else frame.sample(max_rows, random_state=seed % 2**32)
    known = prepare(sample, "chained", {**types, **design}).known
    # A derived column would give its parts away, and no method need draw it.
    table = screen(sample, [each for each in columns if each.name not in known.identities]).varying
    if not table.columns:
        raise InputError("No column varies, so there is nothing to impute or compare.")
    features = features_of(table)
    stored = 2 * len(features.column) ** 2 * replicates * len(contenders)
    require_storage(stored, "the associations", f"List some columns in {option('ignore')}.")
    typed = _typed_frame(table, sample[list(design.columns)])
    applies = _conditions_within(known.rules, typed)
    blank = np.column_stack([known.blank.get(n, np.zeros(len(typed), bool)) for n in table.names])
    trial = _Trial(typed, learn_hider(features, blank, Rules(applies)), contenders)
    outcomes = replicate(trial, {"data": None}, replicates, seed=seed, block=1, execution=execution)

    sums, failures = _separate(outcomes["data"], contenders)
    if not sums:
        raise InputError(
            "No method could run. " + " ".join(f"{k}: {marked(v)}" for k, v in failures.items())
        )
    for label in sums if formula else ():
        options: dict[str, Any] = {**contenders[label], **types, "seed": seed}
        try:
            pooled = analyze(impute(frame, **options), str(formula), engine=options["engine"])
            analyses[label] = pooled.table
        except PyimputeError as error:
            failures[f"{label}, for the formula"] = str(error)

    def per_column(name: str, per: str) -> pd.DataFrame:
        ratios = {label: by_column(each, name, per) for label, each in sums.items()}
        return pd.DataFrame(ratios, index=pd.Index(table.names, name="column")).dropna(how="all")

    return Comparison(
        table=rank(sums, features),
        coverage=100 * per_column("covered", "intervals"),
        scores=per_column("score", "cells"),
        failures=failures | unfitted,
        formula=formula,
        analysis=pd.concat(analyses, names=["method", "term"]) if analyses else None,
        settings={
            "rows": len(frame),
            "rows_used": len(sample),
            "hidden_cells": round(next(iter(sums.values()))["cells"].sum(axis=1).mean()),
            "m": m,
            "replicates": replicates,
        },
        versions=python_versions() | ({} if engine == "python" else session.versions(*PACKAGES)),
        seed=seed,
    )


def _contenders(methods: Any, engine: Engines, m: int, design: Design) -> Contenders:
    require_choice("engine", engine, get_args(Engines))
    if not isinstance(methods, Mapping):
        names = [methods] if isinstance(methods, str) else methods or METHODS
        methods = {name: {"method": name} for name in names}
    given = {}
    for label, options in methods.items():
        require_choice("method", options.get("method", "chained"), METHODS)
        # A method's own options may set parts of the design.
        rest = Design(**{part: each for part, each in design.items() if part not in options})
        given[label] = {"design": rest, **options, "m": m}
    return {
        label + suffix: {"engine": ENGINES[name], **options}
        for name, suffix in (("python", ""), ("r", " (R)"))
        if engine in (name, "both")
        for label, options in given.items()
    }


def _typed_frame(table: Table, design: pd.DataFrame) -> pd.DataFrame:
    """Each type is held in the dtype, so that hiding cells cannot change it."""
    columns = {
        column.name: categorical(values, column.levels, ordered=column.kind == "ordinal")
        if column.categorical
        else values
        for column, values in zip(table.columns, table.values.T, strict=True)
    }
    return pd.concat([pd.DataFrame(columns), design.reset_index(drop=True)], axis=1)


def _conditions_within(rules: Rules, frame: pd.DataFrame) -> dict[Hashable, str | bool]:
    names = set(map(str, frame.columns))
    return {
        n: x for n, x in rules.applies.items() if x and names.issuperset([str(n), *rules.needs(n)])
    }


@dataclass(frozen=True, eq=False)
class _Trial:
    frame: pd.DataFrame
    hider: Hider
    contenders: Contenders

    def __call__(self, _: None, rng: np.random.Generator) -> dict[str, Any]:
        features = self.hider.features
        hidden, seed = self.hider.hide(rng), int(rng.integers(2**31 - 1))
        design_columns = self.frame.shape[1] - hidden.shape[1]
        frame = self.frame.mask(np.pad(hidden, [(0, 0), (0, design_columns)]))
        # Hiding cells must change no type: with blanks, `school_id` would be an identifier.
        types = {
            kind: [column.name for column in features.table.columns if column.kind == kind]
            for kind in ("continuous", "nominal")
        }
        outcomes: dict[str, Any] = {}
        # The rules are those of the whole sample, so that hiding cells cannot change them.
        shared = {"seed": seed, "workers": 1, "progress": False, "find_rules": False, **types}
        for position, options in enumerate(self.contenders.values()):
            method, native = METHODS[options.get("method", "chained")], options["engine"] == NATIVE
            applies = self.hider.rules.applies if native and "applies" in method.obeys else None
            given: dict[str, Any] = {**options, **shared, "applies": applies}
            began, failure = time.perf_counter(), ""
            try:
                with warnings.catch_warnings(action="ignore"):
                    imputations = impute(frame, **given)
                seconds = time.perf_counter() - began
                draws = _hidden_draws(imputations, features.table, hidden)
            except PyimputeError as error:
                failure, seconds = marked(error), np.nan
                draws = [np.zeros((2, count)) for count in hidden.sum(axis=0)]
            sums = score(features, hidden, draws) | {"seconds": seconds, "failure": failure}
            outcomes |= {f"{position} {name}": value for name, value in sums.items()}
        return outcomes


def _hidden_draws(imputations: Imputations, table: Table, hidden: Bools) -> list[Floats]:
    wanted = [name for name, cells in zip(table.names, hidden.T, strict=True) if cells.any()]
    if left := [name for name in wanted if name not in imputations.fills]:
        raise InputError(f"It leaves the gaps of {listed(left)} unfilled.")
    draws = []
    for column, cells in zip(table.columns, hidden.T, strict=True):
        if cells.any():
            fill = imputations.fills[column.name]
            draws.append(fill.encoded(column)[:, cells[fill.rows]])
        else:
            draws.append(np.empty((len(imputations), 0)))
    return draws


def _separate(
    outcomes: Mapping[str, Floats], labels: Contenders
) -> tuple[dict[str, dict[str, Floats]], dict[str, str]]:
    """The sums of each method that always ran, and why each other did not."""
    sums, failures = {}, dict[str, str]()
    for position, label in enumerate(labels):
        prefix = f"{position} "
        own = {k.removeprefix(prefix): v for k, v in outcomes.items() if k.startswith(prefix)}
        if reasons := [str(reason) for reason in own["failure"] if reason]:
            runs = len(own["failure"])
            partly = f" (In {len(reasons)} of {runs} replicates.)" if len(reasons) < runs else ""
            failures[label] = Message(reasons[0] + partly)
        else:
            sums[label] = own
    return sums, failures
