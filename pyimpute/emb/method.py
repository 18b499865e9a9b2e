"""Bootstrap, EM on each resample, then a draw from its estimate (Honaker and King 2010)."""

from pyimpute._support.errors import option
from pyimpute.data.overlap import pairs_never_together, require_overlap
from pyimpute.emb.engine import EMB, EmbProblem
from pyimpute.emb.method_options import EmbOptions
from pyimpute.norm.draws import NormalDraws
from pyimpute.norm.imputing.beliefs import anchor_latent, prior_entries, with_beliefs
from pyimpute.norm.imputing.completion import complete
from pyimpute.norm.imputing.matrix import build_model
from pyimpute.norm.imputing.ridge import fit_with_ridge
from pyimpute.sampling.job import Draws, Job


def sample(job: Job, options: EmbOptions) -> Draws:
    model = anchor_latent(job, build_model(job, options, ddof=1), options.cell_priors)
    model = with_beliefs(job, model, options.bounds, options.cell_priors)
    believed = {entry[1] for entry in prior_entries(options.cell_priors)}
    pairs = pairs_never_together(job.table)
    assumed = bool(options.ridge) or all(believed.intersection(pair) for pair in pairs)
    apart = require_overlap(
        pairs, f"{option('ridge')}, which pulls them to unrelated", assumed=assumed
    )

    def fit(ridge: float) -> NormalDraws:
        cells = model.cell_priors, model.constraints
        problem = EmbProblem(model.y, float(ridge), options.tol, *cells, bool(options.bootstrap))
        return job.engine[EMB].imputations(problem, job.run)

    remedy = f", or give a stronger ridge prior, such as {option('ridge')} 1% of the rows"
    draws, ridge, notes = fit_with_ridge(model, fit, options.ridge, remedy)
    if not options.bootstrap:
        notes.append("Without the bootstrap, pooled standard errors are too small.")
    return complete(model, draws, job.run, {"ridge": ridge}, apart + notes)
