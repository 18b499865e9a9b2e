"""Imputation under the general location model (Schafer 1997, chapter 9)."""

from collections.abc import Hashable
from dataclasses import fields, replace
from typing import Any

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import InputError, option, warn
from pyimpute._support.limits import require_storage
from pyimpute.cat import method as multinomial
from pyimpute.cat.method_options import CatOptions
from pyimpute.data.overlap import pairs_never_together, require_overlap
from pyimpute.data.table import Table
from pyimpute.mix.choice import choose_model, thin_data
from pyimpute.mix.engine import MIX
from pyimpute.mix.fitting import centre
from pyimpute.mix.method_options import MixOptions
from pyimpute.mix.model import Chains, MixModel, SparseCellsError
from pyimpute.mix.problem import MixedData, split
from pyimpute.norm import method as normal
from pyimpute.norm.draws import SingularError
from pyimpute.norm.imputing.groups import design_terms
from pyimpute.norm.imputing.transforms import IDENTITY, Transform, choose_transforms
from pyimpute.norm.method_options import GaussianOptions, NormOptions
from pyimpute.sampling.design_predictors import design_predictors
from pyimpute.sampling.job import Draws, Imputed, Job, Traces, of_groups

_NEEDED_RIDGE = 1.0


def sample(job: Job, options: MixOptions) -> Draws:
    table = job.table
    if len({column.categorical for column in table.columns}) == 1:
        return _one_kind(job, options)
    scales = GaussianOptions(logs=options.logs, sqrts=options.sqrts, logistic=options.logistic)
    transforms = choose_transforms(job, scales)
    measured = [
        (column.name, transforms.get(position, IDENTITY).forward(table.values[:, position]))
        for position, column in enumerate(table.columns)
        if not column.categorical
    ]
    added, parts, design_notes = _design(job)
    mixed = split(table, [*measured, *added])
    model, settings, notes = choose_model(mixed, options)
    pairs, assumed = pairs_never_together(table), options.ridge is not None
    notes += [*design_notes, *require_overlap(pairs, option("ridge"), assumed=assumed)]

    with mixed.named_in_errors():
        if not model.ridge and thin_data(mixed, model):
            model = replace(model, ridge=_NEEDED_RIDGE)
        try:
            chains, rate, doubts = _run(job, mixed, model, options.steps)
        except (SingularError, SparseCellsError):
            if model.ridge:
                raise
            model = replace(model, ridge=_NEEDED_RIDGE)
            chains, rate, doubts = _run(job, mixed, model, options.steps)
    if model.ridge and options.ridge is None:
        notes.append(
            "A ridge prior worth 1 row was added: some level has too few measurements, or some "
            "column is determined by the others."
        )
    if doubts:
        warn(doubts[0])
    return Draws(
        _gap_values(table, mixed, transforms, chains),
        settings
        | {"ridge": model.ridge or None, "steps": chains.traces.shape[1], "design_parts": parts},
        [*notes, *doubts],
        {"converged": not doubts, "convergence_rate": rate},
        _traces(mixed, chains.traces),
    )


def _one_kind(job: Job, options: MixOptions) -> Draws:
    """With no measurement the model is the multinomial, and with no category the normal."""
    categorical = job.table.columns[0].categorical
    name, kind, other = (
        ("cat", "categorical", CatOptions) if categorical else ("norm", "continuous", NormOptions)
    )
    own = {each.name for each in fields(other)} - (set() if categorical else {"prior"})
    given: dict[str, Any] = {k: v for k, v in vars(options).items() if v is not None}
    if unused := [key for key in given if key not in own]:
        raise InputError(
            f"Every column is {kind}, so {option(unused[0])} cannot apply. Leave it out."
        )
    draws = (
        multinomial.sample(job, CatOptions(**given))
        if categorical
        else normal.sample(job, NormOptions(**given))
    )
    note = f"Every column is {kind}, so the model is that of {option('method', name)}."
    return replace(
        draws, settings={**draws.settings, "reduced_to": name}, notes=[note, *draws.notes]
    )


def _design(job: Job) -> tuple[list[tuple[Hashable, Floats]], list[str], list[str]]:
    """The design joins the measurements, where it predicts both kinds and adds no cells.

    Returns those terms, the parts of the design that they stand for, and notes.
    """
    terms = design_terms(job.design, job.table)
    added: list[tuple[Hashable, Floats]] = [(f"({name})", x) for name, x in terms.predictors]
    kinds = dict.fromkeys("strata" if n.startswith("stratum") else n for n, _ in terms.predictors)
    notes = [f"The design enters the model as predictors: {', '.join(kinds)}."] if added else []
    if terms.groupings:
        clusters = design_predictors(job.design).clusters is not None
        left = ["Strata"] * (len(terms.groupings) > clusters) + ["Clusters"] * clusters
        notes.append(
            f"{' and '.join(left).capitalize()} have no effects of their own, so imputed values "
            f"are less alike within one than observed ones. {option('method', 'chained')} models "
            "them."
        )
    return added, [part for part in ("weights", "strata") if part in kinds], notes


def design_parts(result: Imputed) -> list[str] | None:
    """Those that a result's model held, unless it was another method's or groups differ."""
    held = of_groups(result.settings, "design_parts")
    agreed = held and all(each == held[0] for each in held)
    return list(held[0]) if agreed and "reduced_to" not in result.settings else None


def _run(
    job: Job, mixed: MixedData, model: MixModel, asked: int | None
) -> tuple[Chains, float, list[str]]:
    mode = centre(mixed.sample.answered(), model, job.engine)
    steps, doubts = multinomial.chain_length(mode.rate, asked)
    width = 2 * len(mixed.names) + len(mixed.levels)
    size = job.run.m * width * (steps + int(mixed.sample.incomplete.sum()))
    require_storage(size, "the chains", f"Lower {option('steps')} or m.")
    chains = job.engine[MIX].sample_chains(mixed.sample, model, mode.theta, steps, job.run)
    return chains, mode.rate, doubts


def _gap_values(
    table: Table, mixed: MixedData, transforms: dict[int, Transform], chains: Chains
) -> Floats:
    places, drawn = mixed.sample.incomplete.cumsum() - 1, list[Any]()
    for position, (column, rows) in enumerate(zip(table.columns, table.gap_rows, strict=True)):
        if column.categorical:
            axis = list(mixed.levels).index(column.name)
            stride = int(np.prod(mixed.shape[axis + 1 :]))
            drawn.append(chains.cells[:, places[rows]] // stride % mixed.shape[axis])
        else:
            j = mixed.names.index(column.name)
            values = mixed.centre[j] + mixed.scale[j] * chains.y[:, places[rows], j]
            drawn.append(transforms.get(position, IDENTITY).inverse(values))
    return np.hstack(drawn, dtype=float)


def _traces(mixed: MixedData, values: Floats) -> Traces:
    names = [f"{part} of {name}" for part in ("mean", "sd") for name in mixed.names]
    names += [f"share of {name} = {levels[0]}" for name, levels in mixed.levels.items()]
    values[:, :, : 2 * len(mixed.names)] *= np.tile(mixed.scale, 2)
    values[:, :, : len(mixed.names)] += mixed.centre
    gaps = np.isnan(mixed.sample.y).any(axis=0)
    kept = np.flatnonzero(np.r_[gaps, gaps, (mixed.sample.codes < 0).any(axis=0)])
    return Traces([names[k] for k in kept], values[:, :, kept])
