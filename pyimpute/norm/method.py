"""EM, then data augmentation under the multivariate normal (Schafer 1997, chapter 5)."""

import pandas as pd

from pyimpute._support.errors import option
from pyimpute.data.overlap import pairs_never_together, require_overlap
from pyimpute.norm.draws import NormalDraws, NormProblem, SingularError
from pyimpute.norm.engine import NORM
from pyimpute.norm.imputing.beliefs import with_beliefs
from pyimpute.norm.imputing.completion import complete
from pyimpute.norm.imputing.matrix import NormalModel, build_model
from pyimpute.norm.imputing.ridge import fit_with_ridge, ridge_variances, singular
from pyimpute.norm.method_options import NormOptions
from pyimpute.norm.prior import NONINFORMATIVE, RIDGE, NormalInverseWishart
from pyimpute.norm.scale import Prior, Scale
from pyimpute.sampling.job import Draws, Job


def sample(job: Job, options: NormOptions) -> Draws:
    model = with_beliefs(job, build_model(job, options, ddof=0), options.bounds)
    pairs = pairs_never_together(job.table)
    apart = require_overlap(pairs, f"{option('prior')}", assumed=options.prior is not None)

    def fit(prior: NormalInverseWishart) -> NormalDraws:
        problem = NormProblem(model.y, prior, model.constraints)
        return job.engine[NORM].imputations(problem, job.run, options.steps)

    if options.prior is None:
        draws, ridge, notes = fit_with_ridge(model, lambda ridge: fit(_added_ridge(model, ridge)))
        prior = f"ridge {ridge}" if ridge else "noninformative"
        settings = {"steps": draws.steps, "prior": prior}
    else:
        try:
            draws, notes = fit(_standardised(options.prior, model)), []
        except SingularError as error:
            raise singular(model, error, f", or give a stronger {RIDGE}") from error
        settings = {"steps": draws.steps}
    return complete(model, draws, job.run, settings, apart + notes)


def _standardised(prior: Prior, model: NormalModel) -> NormalInverseWishart:
    if prior is NONINFORMATIVE:  # It is the same on every scale.
        return NONINFORMATIVE
    return Scale(pd.Index(model.names, dtype=object), model.centre, model.scale).prior(prior)


def _added_ridge(model: NormalModel, ridge: int) -> NormalInverseWishart:
    if not ridge:
        return NONINFORMATIVE
    return NormalInverseWishart(df=ridge, scale=ridge * ridge_variances(model))
