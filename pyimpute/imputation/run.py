"""`impute`: check, prepare, sample, and put the labels back."""

import copy
from collections.abc import Hashable, ItemsView, Iterator, KeysView, Mapping, Sequence, ValuesView
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from pyimpute import __version__
from pyimpute._support.engine import NATIVE, Engine, require_native
from pyimpute._support.errors import InputError, option, require_choice, require_count
from pyimpute._support.limits import require_storage
from pyimpute._support.seeds import resolve_seed
from pyimpute._support.workers import cluster_of
from pyimpute.data.columns import Names, OrdinalNames, as_frame
from pyimpute.data.cutpoints import Cutpoints
from pyimpute.data.frames import Frame, as_matrix, as_pandas, is_foreign, kind_of
from pyimpute.data.rules import Limits
from pyimpute.data.stacks import MARK
from pyimpute.imputation.assembly import assemble, joined
from pyimpute.imputation.attribution import attribution
from pyimpute.imputation.checkpoint import Checkpoint
from pyimpute.imputation.drawing import draw_groups
from pyimpute.imputation.preparation import Prepared, prepare
from pyimpute.imputation.registry import METHODS
from pyimpute.imputation.result import Imputations
from pyimpute.norm.method_options import NominalRule, OrdinalRule
from pyimpute.sampling.job import Draws, Recipe, Run
from pyimpute.survey.design import Design, as_design

if TYPE_CHECKING:
    from pyimpute._support.cluster import Cluster
    from pyimpute.cat.options import NamedMargins, Zeros
    from pyimpute.chained.skips import Skips
    from pyimpute.imputation.planning.record import Plan
    from pyimpute.mice.method_options import Blocks, Formulas, Models, Post
    from pyimpute.mix.problem import Means
    from pyimpute.norm.imputing.beliefs import CellPriorRows
    from pyimpute.norm.prior import NormalInverseWishart, Ridge

# These say how a call is carried out, so no plan holds them.
OF_THE_RUN = ("plan", "workers", "scheduler", "checkpoint", "progress")
_NOT_OPTIONS = ("data", "method", *OF_THE_RUN, "engine", "options")
_BY_ROW = ("where", "start", "holdout", "weights", "strata", "cluster")


def impute(
    data: Frame,
    method: str | None = None,
    m: int | None = None,
    *,
    seed: int | None = None,
    plan: "Plan | str | PathLike[str] | None" = None,
    ordinal: OrdinalNames = None,
    nominal: Names = None,
    continuous: Names = None,
    ignore: Names = None,
    cutpoints: Cutpoints | None = None,
    weights: Hashable | None = None,
    strata: Hashable | None = None,
    cluster: Hashable | None = None,
    design: Design | None = None,
    applies: Mapping[Hashable, str | bool] | None = None,
    derived: Mapping[Hashable, str | bool] | None = None,
    bounds: Limits | None = None,
    censored: Limits | None = None,
    cluster_level: Names | Mapping[Hashable, bool] = None,
    groups: Hashable | None = None,
    where: Frame | None = None,
    by: Names = None,
    find_rules: bool | None = None,
    predictors: Frame | Mapping[Hashable, Names] | Names = None,
    models: "Models | None" = None,
    skips: "Skips | None" = None,
    iterations: int | None = None,
    donors: int | None = None,
    formula: str | Sequence[str] | None = None,
    find_terms: bool | None = None,
    default_models: Sequence[str] | None = None,
    model_options: Mapping[Hashable, Mapping[str, Any]] | None = None,
    quickpred: float | None = None,
    blocks: "Blocks | None" = None,
    formulas: "Formulas | None" = None,
    visits: str | Sequence[Hashable] | None = None,
    post: "Post | None" = None,
    holdout: Any = None,
    start: Frame | None = None,
    remove_constant: bool | None = None,
    remove_collinear: bool | None = None,
    eps: float | None = None,
    ordinal_rule: OrdinalRule | None = None,
    nominal_rule: NominalRule | None = None,
    logs: Names | Mapping[Hashable, float] = None,
    sqrts: Names = None,
    logistic: Names = None,
    time: Hashable | None = None,
    unit: Hashable | None = None,
    polytime: int | None = None,
    splinetime: int | None = None,
    unit_effects: bool | None = None,
    lags: Names = None,
    leads: Names = None,
    ridge: float | None = None,
    prior: "NormalInverseWishart | Ridge | float | None" = None,
    steps: int | None = None,
    bootstrap: bool | None = None,
    tol: float | None = None,
    cell_priors: "CellPriorRows | None" = None,
    margins: "NamedMargins" = None,
    structural_zeros: "Zeros" = None,
    means: "Means" = None,
    target: Names = None,
    workers: int | None = None,
    scheduler: Any = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool | None = None,
    engine: Engine = NATIVE,
    **options: Any,
) -> Imputations:
    """Fill the gaps in `data` m times. The data are left as they are.

    Args:
        method: "chained" (the default), "norm", "cat", "mix", "emb", "mice", "method_a", or
            another name in `METHODS`.
        m: How many imputations; by default 20.
        seed: Replays the result on any number of workers. By default one is drawn and reported.
        plan: A `Plan`, or its file's path, to follow in place of the defaults. No more rules are
            found. Other options override it, column by column.
        ordinal, nominal, continuous: Override a column's type. `ordinal` may map a column to its
            levels in order.
        ignore: Columns to carry through without modelling them.
        cutpoints: Maps a continuous column to the cuts that make it ordinal. "cat" and "method_a"
            cut and then impute (OILLM); the others impute and then cut (IMVNO).
        weights, strata, cluster: The survey design's columns, which enter the imputation model.
        design: Or the whole of it, as a `Design`.
        applies: Maps a column to the condition under which it exists; elsewhere it stays blank.
            True means everywhere, and False only where it was answered.
        derived: Maps a column to the expression that it equals. False drops a rule that was found.
        bounds: Maps a column to (low, high) limits on its imputed values: numbers, columns or None.
        censored: Likewise, where its gaps are known to lie there and the fit should use that.
        cluster_level: Columns that have one value in each cluster.
        groups: An identifier that repeats, whose rows share an effect. False for none.
        where: True for each cell to impute, as in mice; by default every gap.
        by: Columns within whose groups the models are fitted separately.
        find_rules: False obeys only the rules declared. By default "chained" finds more.
        formula: For "chained": an analysis, or a list, that the draws are to be compatible with.
        find_terms: False stops "chained" from looking for products, curves and scales.
        predictors, models, skips, iterations, donors: For "chained". Each method's options are
            explained by `help(METHODS[method].options)`; None takes its default.
        default_models, model_options, quickpred, blocks, formulas, visits, post, holdout, start,
        remove_constant, remove_collinear, eps: For "mice", which takes `predictors`, `models`,
            `iterations` and `donors` too.
        ordinal_rule, nominal_rule, logs, sqrts, logistic, time, unit, polytime,
        splinetime, unit_effects, lags, leads, ridge: For "norm" and "emb".
        prior, steps: For "norm" and "cat".
        bootstrap, tol, cell_priors: For "emb".
        margins, structural_zeros: For "cat".
        means: For "mix", which takes those of "cat", `ridge`, `logs`, `sqrts` and `logistic` too.
        target: For "method_a", which takes `predictors` too.
        workers: Threads to use; by default every core, where that pays.
        scheduler: A Dask scheduler's address, or a `Client`. Its workers run the chains and the
            groups of `by`, with the same result.
        checkpoint: A folder for finished work. The same call resumes from it, with the same result.
        progress: False silences a long run's bar, or its lines in a log.
        **options: Those of a method of your own.

    Returns:
        `Imputations`: a sequence of m completed frames, with the design, types and notes.

    >>> imps = pi.impute(pi.datasets.tyrbs(), m=2, seed=1)
    >>> len(imps), int(imps[0].isna().sum().sum())
    (2, 0)
    """
    given = {k: v for k, v in locals().items() if v is not None and k not in _NOT_OPTIONS}
    require_count("workers", 1 if workers is None else workers)
    if not isinstance(method, str | None):
        raise InputError(
            f"{option('method')} is one name for the whole table. Give each column's own model in "
            f"{option('models')}, as in {{'age': 'pmm'}}."
        )
    require_choice(f"value of {option('find_rules')}:", find_rules or False, (True, False))
    frame = as_frame(data)
    given = gathered(given | options, frame.index)
    frame.attrs.pop(MARK, None)
    if plan is not None:
        from pyimpute.imputation.planning.following import followed

        method, given = followed(plan, frame, method, given)
    m, seed = given.pop("m", 20), given.pop("seed", None)
    require_count("m", m)
    recipe, method = Recipe(frame, given, engine), "chained" if method is None else method
    require_native(engine, scheduler=scheduler, checkpoint=checkpoint)
    saved = None if checkpoint is None else Checkpoint(checkpoint, recipe, method, int(m), seed)
    run = Run(int(m), saved.seed if saved else resolve_seed(seed), workers, progress)
    with cluster_of(scheduler) as cluster:
        imps = follow(recipe, method, run, cluster, saved)
    if not is_foreign(data):
        return imps
    return replace(imps, frame_kind=kind_of(data).without(*given.get("cutpoints", ())))


def gathered(options: Mapping[str, Any], index: pd.Index) -> dict[str, Any]:
    """Our own copy of the options that were given, with the design as its parts."""
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        given[name] = as_pandas(value, index) if name in _BY_ROW else as_matrix(value)
    parts = {name: given.pop(name, None) for name in ("weights", "strata", "cluster")}
    design = as_design(given.pop("design", None), **parts)
    return _own_copy(given | dict(design))


def _own_copy(value: Any) -> Any:
    """A copy that the caller's later edits cannot reach. Iterators and views become lists."""
    if type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        return {key: _own_copy(item) for key, item in value.items()}
    if isinstance(value, list | Iterator | KeysView | ValuesView | ItemsView):
        return [_own_copy(item) for item in value]
    return tuple(map(_own_copy, value)) if type(value) is tuple else copy.deepcopy(value)


def follow(
    recipe: Recipe,
    method: str,
    run: Run,
    cluster: "Cluster | None" = None,
    saved: Checkpoint | None = None,
) -> Imputations:
    """Make the imputations of a run by that call."""
    native = recipe.engine.name == NATIVE.name
    if method in METHODS and not (native or METHODS[method].in_r):
        raise InputError(f"R has no twin of {option('method', method)}. Use the Python engine.")
    prepared = prepare(recipe.data, method, recipe.options, native=native)
    gaps = sum(group.screened.varying.gap_count for group in prepared.groups)
    require_storage(run.m * gaps, f"{run.m} imputations", "Lower m, or impute in batches.")
    folder = saved.opened() if saved else None
    draws = draw_groups(METHODS[method], prepared.groups, run, recipe.engine, cluster, folder)
    return labelled(recipe, method, run, prepared, draws)


def labelled(
    recipe: Recipe, method: str, run: Run, prepared: Prepared, draws: Sequence[Draws]
) -> Imputations:
    made, told = assemble(prepared, draws, run.m), joined(prepared.groups, draws)
    given = {name: recipe.options.get(name) for name in ("cutpoints", "by")}
    asked = {"engine": recipe.engine.name, **vars(prepared.options)}
    shares, said = attribution(recipe.engine, prepared, draws)
    resumable = all(each.resume or not each.cells.size for each in draws)
    return Imputations(
        data=made.data,
        fills=made.fills,
        m=run.m,
        columns=made.columns,
        method=method,
        seed=run.seed,
        settings=asked | dict(told.settings) | given | shares,
        design=prepared.design,
        rules=prepared.known.rules,
        findings=prepared.findings,
        modelled={
            column.name: column.kind
            for group, own in zip(prepared.groups, draws, strict=True)
            for column in group.screened.varying.columns
            if column.name not in own.left or recipe.data[column.name].notna().all()
        },
        notes=[*prepared.notes, *made.notes, *told.notes, *said],
        diagnostics=told.diagnostics,
        traces=told.traces,
        origins=[(run.seed, run.first + each) for each in range(run.m)],
        recipe=recipe,
        fitted=(run, prepared, [each.resume or each for each in draws]) if resumable else None,
        version=__version__,
    )
