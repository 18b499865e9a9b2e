"""EM, then data augmentation under the multivariate normal (Schafer 1997, chapter 5)."""

from typing import Any

import pandas as pd

from pyimpute._support.errors import option
from pyimpute.data.overlap import pairs_never_together, require_overlap
from pyimpute.norm.draws import NormalDraws, NormProblem
from pyimpute.norm.engine import NORM
from pyimpute.norm.imputing.beliefs import with_beliefs
from pyimpute.norm.imputing.completion import complete
from pyimpute.norm.imputing.matrix import NormalModel, build_model
from pyimpute.norm.imputing.ridge import fit_with_ridge, ridge_variances
from pyimpute.norm.method_options import NormOptions
from pyimpute.norm.prior import NONINFORMATIVE, RIDGE, NormalInverseWishart
from pyimpute.norm.scale import Prior, Scale
from pyimpute.sampling.job import Draws, Job


def sample(job: Job, options: NormOptions) -> Draws:
    model = with_beliefs(job, build_model(job, options, ddof=0), options.bounds)
    pairs = pairs_never_together(job.table)
    apart = require_overlap(pairs, f"{option('prior')}", assumed=options.prior is not None)

    def fit(prior: Prior | int) -> NormalDraws:
        problem = NormProblem(model.y, _standardised(prior, model), model.constraints)
        return job.engine[NORM].imputations(problem, job.run, options.steps)

    draws, ridge, notes = fit_with_ridge(model, fit, options.prior, f", or give a stronger {RIDGE}")
    settings: dict[str, Any] = {"steps": draws.steps}
    if options.prior is None:
        settings["prior"] = f"ridge {ridge}" if ridge else "noninformative"
    return complete(model, draws, job.run, settings, apart + notes)


def _standardised(prior: Prior | int, model: NormalModel) -> NormalInverseWishart:
    """The caller's prior, or a ridge of so many rows that was added."""
    if prior is NONINFORMATIVE or prior == 0:  # It is the same on every scale.
        return NONINFORMATIVE
    if isinstance(prior, int):
        return NormalInverseWishart(df=prior, scale=prior * ridge_variances(model))
    return Scale(pd.Index(model.names, dtype=object), model.centre, model.scale).prior(prior)
