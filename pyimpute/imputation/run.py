"""`impute`: check, type, screen, sample, and put the labels back."""

import importlib
from collections.abc import Hashable, Mapping
from dataclasses import fields
from typing import Any, get_args

import numpy as np
import pandas as pd

from pyimpute.arrays import Floats
from pyimpute.columns import Column, Names, OrdinalNames, as_frame, column_names, decide_columns
from pyimpute.design import read_design
from pyimpute.engine import NATIVE, Engine
from pyimpute.errors import FitError, require_choice, require_count
from pyimpute.imputation.cutpoints import Cutpoints, check_cutpoints, cut_codes, cut_columns
from pyimpute.imputation.fills import Fill, make_fill
from pyimpute.imputation.job import Draws, Job, Run
from pyimpute.imputation.result import Imputations
from pyimpute.imputation.screening import screen
from pyimpute.limits import require_storage
from pyimpute.methods import Method
from pyimpute.seeds import resolve_seed
from pyimpute.table import Table

# Options whose columns shape the model without being imputed themselves.
_STRUCTURE = ("weights", "strata", "cluster", "time", "unit")


def impute(
    data: pd.DataFrame,
    method: Method = "chained",
    m: int = 20,
    *,
    seed: int | None = None,
    ordinal: OrdinalNames = None,
    nominal: Names = None,
    continuous: Names = None,
    ignore: Names = None,
    cutpoints: Cutpoints | None = None,
    weights: Hashable | None = None,
    strata: Hashable | None = None,
    cluster: Hashable | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    engine: Engine = NATIVE,
    **options: Any,
) -> Imputations:
    """Fill the gaps in `data` m times. The data are left as they are.

    Args:
        method: "chained", "norm", "cat", "emb" or "method_a".
        seed: Replays the result on any number of workers. By default one is drawn and reported.
        ordinal, nominal, continuous: Override a column's type. `ordinal` may map a column to its
            levels in order.
        ignore: Columns to carry through without modelling them.
        cutpoints: Maps a continuous column to the cuts that make it ordinal. "cat" and "method_a"
            cut and then impute (OILLM); the others impute and then cut (IMVNO).
        weights, strata, cluster: The survey design's columns, which enter the imputation model.
        workers: Threads to use; by default every core, where that pays.
        progress: Show a bar for a long run; by default in terminals and notebooks.
        **options: The method's own options: see `pyimpute.methods.<method>.Options`.
    """
    require_choice("method", method, get_args(Method))
    sampler = importlib.import_module(f"pyimpute.methods.{method}")
    for option in options:
        require_choice(
            f"option of method {method}:", option, [f.name for f in fields(sampler.Options)]
        )
    settings = sampler.Options(**options)
    require_count("m", m)
    require_count("workers", 1 if workers is None else workers)
    run = Run(int(m), resolve_seed(seed), workers, progress)

    frame = as_frame(data)
    cuts = check_cutpoints(frame, cutpoints)
    ordinalised = cut_columns(frame, cuts)
    modelled, cut_after = (ordinalised, {}) if sampler.CUTS_FIRST else (frame, cuts)
    design = {"weights": weights, "strata": strata, "cluster": cluster}
    survey = read_design(frame, **design)
    structure = {
        name: role
        for role, name in (design | options).items()
        if role in _STRUCTURE and isinstance(name, Hashable) and name is not None
    }
    latent = settings.latent_columns(frame) if method == "emb" else []
    numeric = [*column_names("continuous", continuous, frame.columns), *latent]
    columns = decide_columns(
        modelled,
        ordinal=ordinal,
        nominal=nominal,
        continuous=[*(name for name in numeric if name not in cuts), *cut_after],
        ignore=[*column_names("ignore", ignore, frame.columns), *structure],
    )
    screened = screen(modelled, columns, keep_levels=cuts, latent=latent)
    table = screened.varying
    require_storage(run.m * table.gap_count, f"{m} imputations", "Lower m, or impute in batches.")

    if table.gap_count:
        draws = sampler.sample(Job(table, run, engine, survey, modelled), settings)
    else:
        draws = Draws(np.empty((run.m, 0)), notes=["No gap needed a model."])

    constants = _constant_draws(screened.constant, run.m)
    columns = [_as_returned(column, cuts, structure) for column in columns]
    return Imputations(
        data=ordinalised,
        fills=_fills(ordinalised, table, draws, cut_after)
        | _fills(ordinalised, screened.constant, constants, cut_after),
        m=run.m,
        columns=columns,
        method=method,
        seed=run.seed,
        settings={
            "engine": engine.name,
            **vars(settings),
            **draws.settings,
            "cutpoints": cutpoints,
        },
        design={part: given for part, given in design.items() if given is not None},
        notes=[*_carried_notes(frame, columns, structure), *screened.notes, *draws.notes],
        diagnostics=draws.diagnostics,
        traces=draws.traces,
    )


def _constant_draws(table: Table, m: int) -> Draws:
    cells = np.repeat(np.nanmin(table.values, axis=0), [len(rows) for rows in table.gap_rows] or 0)
    return Draws(np.tile(cells, (m, 1)))


def _as_returned(
    column: Column, cuts: Mapping[Hashable, Floats], structure: Mapping[Hashable, str]
) -> Column:
    if column.name in cuts:
        levels = pd.Index(np.arange(len(cuts[column.name]) + 1) + 1)
        return Column(column.name, "ordinal", "cutpoints", levels)
    if column.name in structure:
        return Column(column.name, "ignored", f"given as {structure[column.name]}=")
    return column


def _fills(
    frame: pd.DataFrame, table: Table, draws: Draws, cuts: Mapping[Hashable, Floats]
) -> dict[Hashable, Fill]:
    fills = {}
    for column, rows, gaps in zip(table.columns, table.gap_rows, table.gap_slices, strict=True):
        if not len(rows) or column.name in draws.left:
            continue
        cells = draws.cells[:, gaps]
        if not np.isfinite(cells).all():
            raise FitError(
                f"The model gave no finite value for column {column.name!r}. Check it for extreme "
                "values, or try another method."
            )
        if column.name in cuts:
            column, cells = _as_returned(column, cuts, {}), cut_codes(cells, cuts[column.name])
        fills[column.name] = make_fill(frame[column.name], column, rows, cells)
    return fills


def _carried_notes(
    frame: pd.DataFrame, columns: list[Column], structure: Mapping[Hashable, str]
) -> list[str]:
    notes = []
    for column in columns:
        if column.kind == "ignored" and column.name not in structure:
            gaps = int(frame[column.name].isna().sum())
            remain = f"; its {gaps:,} gaps remain" if gaps else ""
            notes.append(f"{column.name}: carried through, not modelled ({column.reason}){remain}.")
    return notes
