"""Amelia's checks of a normal imputation model (Honaker, King and Blackwell 2011).

Both take the result of `impute(method="emb")`; `overimpute` also takes that of `method="norm"`.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.display import Part, Printable
from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import InputError, col, option, require_count, require_fraction
from pyimpute._support.limits import require_storage
from pyimpute._support.seeds import resolve_seed
from pyimpute.data.screening import screen
from pyimpute.emb.engine import EMB, EmbProblem
from pyimpute.emb.method_options import EmbOptions
from pyimpute.norm.draws import Parameters, SingularError
from pyimpute.norm.imputing.beliefs import anchor_latent, with_beliefs
from pyimpute.norm.imputing.completion import NormalFit
from pyimpute.norm.imputing.matrix import NormalModel, build_model
from pyimpute.norm.imputing.ridge import singular
from pyimpute.norm.method_options import GaussianOptions
from pyimpute.sampling.job import Imputed, Job, Run

_START_ROWS_PER_TERM = 2.5
_ROWS_AT_ONCE = 10_000
# EM stops within tol / (1 - rate) of its mode, so this allows rates up to 0.99.
_AGREEMENT_IN_TOLS = 200


@dataclass(frozen=True, eq=False, repr=False)
class Overimputation(Printable):
    """Each observed value of a column beside what the model would have imputed for it.

    Attributes:
        table: A row per observed cell, under the data's index: `observed`, `mean`, `lower`,
            `upper`, and `missing`, the share of the row's other modelled columns that are gaps.
        level: The chance that each interval is meant to hold its value.
    """

    column: Hashable
    table: pd.DataFrame
    level: float

    @property
    def coverage(self) -> float:
        """The share of intervals that hold the observed value."""
        table = self.table
        return float(table["observed"].between(table["lower"], table["upper"]).mean())

    def _parts(self) -> Iterator[Part]:
        yield (
            f"Overimputation of {self.column}: {self.coverage:.1%} of {len(self.table):,} observed "
            f"values lie in their {self.level:.0%} intervals"
        )
        yield self.table.head(10)


@dataclass(frozen=True, eq=False, repr=False)
class Dispersion(Printable):
    """EM's paths from scattered starts.

    Attributes:
        table: A row per iterate: `chain` from 1, `iteration` from 0, and `pc1` and `pc2`, its first
            principal components measured from the end of chain 1.
        means, covs: Where each chain ended, standardised: (chains, terms), (chains, terms, terms).
        spread: The largest difference between two chains' ends in any standardised parameter.
        agree: Whether that is as small as the tolerance allows.
    """

    table: pd.DataFrame
    means: Floats
    covs: Floats
    spread: float
    agree: bool

    def _parts(self) -> Iterator[Part]:
        verdict = "reach the same estimate" if self.agree else "END APART; consider a ridge prior"
        yield f"EM from {len(self.means)} starts: the chains {verdict} (spread {self.spread:.2g})"
        yield self.table.groupby("chain").last()


def overimpute(
    imputations: Imputed,
    column: Hashable,
    *,
    draws: int = 20,
    level: float = 0.9,
    seed: int | None = None,
) -> Overimputation:
    """Hide each observed value of `column` in turn, and draw it given the rest of its row.

    There are `draws` from each imputation's parameters, with no refit. As in Amelia, they are the
    normal model's own draws, without bounds, cell priors, group effects or the rule for levels.

    Returns:
        An `Overimputation`: a `table` of each value's interval, and their `coverage`.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "emb", m=2, seed=1)
    >>> 0.8 < pi.emb.overimpute(imps, "Q39", seed=1).coverage < 1
    True
    """
    require_count("draws", draws)
    require_fraction("level", level)
    require_storage(_ROWS_AT_ONCE * len(imputations) * draws, "the draws", "Lower draws.")
    _, model, fit = _recover(imputations, "overimpute", GaussianOptions, "a normal model")
    block = model.blocks[model.table.positions("column", [column])[0]]
    values = block.values
    if block.column.kind == "nominal":
        raise InputError(
            f"Column {col(column)} is nominal, so its values have no mean or interval."
        )

    if np.isnan(values).all():
        raise InputError(f"Column {col(column)} has no observed value to compare the draws with.")

    def as_data(numbers: Floats) -> Floats:
        scores = block.column.scores
        return np.interp(numbers, np.arange(len(scores)), scores) if len(scores) else numbers

    stream = np.random.default_rng(resolve_seed(seed))
    observed = np.flatnonzero(~np.isnan(values))
    found = np.empty((3, len(values)))
    for rows, means, sds in _conditionals(model, fit, block.span.start, observed):
        normal = stream.normal(means[..., None], sds[:, None], (*means.shape, draws))
        drawn = as_data(model.restore(block, normal.reshape(len(rows), -1)))
        found[0, rows] = drawn.mean(axis=1)
        found[1:, rows] = np.quantile(drawn, [0.5 - level / 2, 0.5 + level / 2], axis=1)

    others = max(len(model.blocks) - 1, 1)
    table = pd.DataFrame(
        {
            "observed": as_data(values),
            **dict(zip(("mean", "lower", "upper"), found, strict=True)),
            "missing": np.isnan(model.table.values).sum(axis=1) / others,
        },
        index=imputations.data.index,
    )
    return Overimputation(column, table.iloc[observed], level)


def disperse(
    imputations: Imputed, *, chains: int = 5, seed: int | None = None, engine: Engine = NATIVE
) -> Dispersion:
    """Run EM on the original rows from scattered starts, to see whether the start matters.

    The first start is the identity; each other is the moments of a few rows drawn from the fit.

    Returns:
        A `Dispersion`: the paths in `table`, and whether their ends `agree`.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "emb", m=2, seed=1)
    >>> pi.emb.disperse(imps, seed=1).agree
    True
    """
    require_count("chains", chains, least=2)
    job, model, fit = _recover(imputations, "disperse", EmbOptions, "the bootstrap and EM")
    ridge, tol, priors = (imputations.settings[key] for key in ("ridge", "tol", "cell_priors"))
    problem = EmbProblem(model.y, ridge, tol, with_beliefs(job, model, None, priors).cell_priors)
    starts = _starts(fit, chains, np.random.default_rng(resolve_seed(seed)))
    try:
        paths = [engine[EMB].em_path(problem, start) for start in starts]
    except SingularError as error:
        raise singular(model, error, f", or impute with a stronger {option('ridge')}") from error

    lower = np.tril_indices(len(model.names))
    flat = [np.hstack([means, covs[:, *lower]]) for means, covs in paths]
    moves = np.vstack(flat) - flat[0][-1]
    axes = np.linalg.svd(moves - moves.mean(axis=0), full_matrices=False)[2][:2]
    # A component's sign is arbitrary: make its largest loading positive.
    axes *= np.sign(axes[[0, 1], np.abs(axes).argmax(axis=1)])[:, None]
    table = pd.DataFrame(
        {
            "chain": np.repeat(np.arange(chains) + 1, [len(path) for path in flat]),
            "iteration": np.concatenate([np.arange(len(path)) for path in flat]),
            "pc1": moves @ axes[0],
            "pc2": moves @ axes[1],
        }
    )
    spread = float(np.ptp([path[-1] for path in flat], axis=0).max())
    means, covs = (np.array([path[part][-1] for path in paths]) for part in (0, 1))
    return Dispersion(table, means, covs, spread, spread <= _AGREEMENT_IN_TOLS * tol)


def _recover(
    imputations: Imputed, check: str, kind: type[GaussianOptions], wanted: str
) -> tuple[Job, NormalModel, NormalFit]:
    """Rebuild the model's matrix, which a result does not keep."""
    settings = imputations.settings if isinstance(imputations, Imputed) else {}
    if any(each.name not in settings for each in fields(kind)):
        raise InputError(f"{check} needs the result of {wanted}, as in {option('method', 'emb')}.")
    if "parameters" not in imputations.diagnostics:
        raise InputError(f"{check} needs a fitted model, and these data had no gap to fit one for.")
    if settings["cutpoints"]:
        raise InputError(
            f"{check} needs the uncut values. Impute again without {option('cutpoints')}."
        )
    frame, fit = imputations.data, imputations.diagnostics["parameters"]
    table = screen(frame, imputations.columns, latent=frame.columns).varying
    job = Job(table, Run(1, 0), design=imputations.design.read(frame), frame=frame)
    options = {each.name: settings[each.name] for each in fields(GaussianOptions)}
    model = build_model(job, GaussianOptions(**options), ddof=fit.ddof)
    return job, anchor_latent(job, model, settings.get("cell_priors")), fit


def _conditionals(
    model: NormalModel, fit: NormalFit, term: int, rows: Ints
) -> Iterator[tuple[Ints, Floats, Floats]]:
    """For rows that share their gaps: the term's means (rows, m) and SDs (m) given the rest."""
    hidden = np.isnan(model.y)[rows]
    hidden[:, term] = True
    means, precisions = fit.standardised_means, np.linalg.inv(fit.standardised_covs)
    for alike in pd.DataFrame(hidden).groupby(list(range(hidden.shape[1]))).indices.values():
        unknown = np.flatnonzero(hidden[alike[0]])
        own = np.linalg.inv(precisions[:, unknown[:, None], unknown])[:, unknown.searchsorted(term)]
        slopes = -np.einsum("mu,mup->mp", own, precisions[:, unknown])
        slopes[:, unknown] = 0
        intercepts = means[:, term] - (slopes * means).sum(axis=1)
        sds = np.sqrt(own[:, unknown.searchsorted(term)])
        for first in range(0, len(alike), _ROWS_AT_ONCE):
            some = rows[alike[first : first + _ROWS_AT_ONCE]]
            yield some, np.nan_to_num(model.y[some]) @ slopes.T + intercepts, sds


def _starts(fit: NormalFit, chains: int, stream: np.random.Generator) -> list[Parameters]:
    mean, cov = fit.standardised_means.mean(axis=0), fit.standardised_covs.mean(axis=0)
    starts: list[Parameters] = [(np.zeros(len(mean)), np.eye(len(mean)))]
    for _ in range(chains - 1):
        count = round(_START_ROWS_PER_TERM * len(mean))
        rows = stream.multivariate_normal(mean, cov, count, method="cholesky")
        starts.append((rows.mean(axis=0), np.atleast_2d(np.cov(rows.T))))
    return starts
