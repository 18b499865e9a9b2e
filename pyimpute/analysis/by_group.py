"""One model in each of several groups, as one fit with the covariances between the groups."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import FitError, InputError, listed, option
from pyimpute._support.messages import Message, marked
from pyimpute.analysis.fit import Fit
from pyimpute.analysis.foreign import as_fit
from pyimpute.analysis.models.fitting import ModelData, influence_of
from pyimpute.analysis.pooling.estimates import Estimates
from pyimpute.analysis.subpopulations import Groups, crossed
from pyimpute.survey.variance import design_covariance


def fit_groups(
    fit_one: Callable[[ModelData], Any], sample: ModelData, codes: Ints, groups: Groups
) -> Fit:
    """`codes` has the group of each row of the sample. `source` maps each group to its own fit."""
    labels = groups.labels()
    notes: list[str] = []
    parts, fits = [], {}
    for code in np.unique(codes[sample.sampled & (codes < groups.count)]):
        parts.append(sample.within(codes == code))
        try:
            fits[labels[code]] = fit = as_fit(fit_one(parts[-1]))
        except (FitError, InputError) as error:
            raise type(error)(f"In group {listed([labels[code]])}: {marked(error)}") from error
        notes += [Message(f"Group {listed([labels[code]])}: {marked(note)}") for note in fit.notes]
    if not fits:
        raise InputError(f"No row is in any group. Check {option('by')} and its gaps.")
    if gaps := int((sample.sampled & (codes == groups.count)).sum()):
        notes.append(f"Rows in no group: {gaps:,}.")

    terms = {
        label: crossed(labels[[labels.get_loc(label)]], fit.params.index.rename("term"))
        for label, fit in fits.items()
    }
    each, (index, *others) = list(fits.values()), terms.values()
    index, own = index.append(others), each[0].ancillary
    ancillary = {term for fit in each for term in fit.ancillary or ()}
    return Fit(
        pd.Series(np.concatenate([fit.params for fit in each]), index),
        covariance_of_groups(sample, parts, each),
        min(fit.df_resid for fit in each),
        nobs=sum(len(part.cases.rows) for part in parts),
        ancillary=None if own is None else [term for term in index if term[-1] in ancillary],
        positive=each[0].positive,
        scale=each[0].scale,
        outcome=each[0].outcome,
        notes=notes,
        survey=sample.design is not None,
        parts=parts,
        source=fits,
    )


def with_group_df(estimates: Estimates, fits: Sequence[Fit]) -> Estimates:
    """Each term has the complete-data df of its own group."""
    groups = estimates.terms.droplevel(-1)
    df = {group: min(fit.source[group].df_resid for fit in fits) for group in groups.unique()}
    return replace(estimates, df_complete=np.array([df[group] for group in groups], float))


def covariance_of_groups(
    whole: ModelData, parts: Sequence[ModelData], fits: Sequence[Fit]
) -> Floats:
    """Each group's own covariance, and between them the design's."""
    covariance = block_diag(*(fit.covariance for fit in fits))
    if whole.design is not None and len(fits) > 1:
        apart = block_diag(*(np.ones_like(fit.covariance) for fit in fits)) == 0
        covariance[apart] = joint_covariance(whole, parts, fits)[apart]
    return covariance


def joint_covariance(whole: ModelData, parts: Sequence[ModelData], fits: Sequence[Fit]) -> Floats:
    """Groups that share clusters covary. Each keeps the scale of weights that it was fitted on."""
    assert whole.design is not None
    design = replace(whole.design, weights=np.sum([part.domain.weights for part in parts], axis=0))
    if whole.formula.random:
        design = replace(design, shared=whole.domain.shared)
    rows = [part.cases.rows for part in parts]

    def influence() -> Floats:
        return block_diag(*map(influence_of, fits, parts))

    def refit(weights: Floats) -> Floats:
        pieces = np.split(weights, np.cumsum([len(each) for each in rows])[:-1], axis=1)
        return np.hstack(
            [fit.refit(piece) for fit, piece in zip(fits, pieces, strict=True) if fit.refit]
        )

    estimate = np.concatenate([fit.params for fit in fits])
    return design_covariance(design, np.concatenate(rows), estimate, influence, refit)
