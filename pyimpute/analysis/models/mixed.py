"""Linear mixed models. The table has the fixed effects, and then the variances."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.engine import NATIVE
from pyimpute._support.errors import FitError, InputError, option
from pyimpute.analysis.fit import Fit
from pyimpute.analysis.models.columns import model_columns, numeric_response
from pyimpute.analysis.models.engine import MIXED
from pyimpute.analysis.models.fitting import ModelData
from pyimpute.analysis.models.pairwise import Pairwise
from pyimpute.analysis.models.random_effects import Grouping, Precision, variances_covariance
from pyimpute.analysis.prediction import Predictor
from pyimpute.formulas import ModelFrame
from pyimpute.formulas.formula import RandomEffects, term_name
from pyimpute.survey.shared import nested

RESIDUAL = "var(Residual)"
BY_PAIRS = "Fitted to weighted pairs of rows, in place of REML, to allow for the design."
_BY_MODEL = "The random effects stand for the design's clusters, so the errors are the model's."
_ZERO = 1e-10


class _Found(NamedTuple):
    """On scaled columns. `params` has the fixed effects, the free cells and the residual."""

    params: Floats
    covariance: Floats
    influence: Floats
    random: Sequence[Floats]
    refit: Any = None


def mixed(data: ModelData) -> Fit:
    """By REML, with mice's df, unless the design has more to it than the model's own groups."""
    from scipy.linalg import block_diag

    data.formula.require_plain("mixed", random=True)
    if not data.formula.random:
        raise InputError("A mixed model needs a random effect, as in y ~ x + (1 | school).")
    cases, columns = data.cases, model_columns(data.cases)
    x, y = columns.x, numeric_response(cases) - cases.offset
    by_name: dict[str, list[RandomEffects]] = {}
    for part in data.formula.random:
        by_name.setdefault(term_name(part.group), []).append(part)
    groupings, changes, labels = zip(*(_grouping(cases, p) for p in by_name.values()), strict=True)
    described = _describes_design(data, groupings)
    found = (_by_reml if described else _by_pairs)(data, x, y, groupings)

    notes = columns.notes(data) + [
        f"The random effects of {name} have no variance in some direction (a singular fit)."
        for name, matrix in zip(by_name, found.random, strict=True)
        if np.linalg.eigvalsh(matrix)[0] <= _ZERO * found.params[-1]
    ]
    change = block_diag(columns.change, *changes, 1)
    variances = [*(label for each in labels for label in each), RESIDUAL]
    return Fit(
        pd.Series(change @ found.params, [*columns.names, *variances]),
        change @ found.covariance @ change.T,
        len(y) - len(change),
        nobs=len(y),
        positive=[name for name in variances if name.startswith("var")],
        ancillary=[*columns.intercepts, *variances],
        notes=notes + [_BY_MODEL if described else BY_PAIRS] * (data.design is not None),
        influence=found.influence @ change.T,
        refit=found.refit and partial(_in_units, found.refit, change),
        survey=described and data.design is not None,
        predictor=Predictor(cases, columns.names),
    )


def _by_reml(data: ModelData, x: Floats, y: Floats, groupings: Sequence[Grouping]) -> _Found:
    from scipy.linalg import block_diag

    found = data.engine[MIXED].fit(x, y, groupings)
    # The optimiser only comes near a variance of zero.
    found = found._replace(random=[g * (abs(g) > _ZERO * found.residual) for g in found.random])
    precision = Precision(groupings, found)
    try:
        spread = variances_covariance(x, y, groupings, found, precision)
    except np.linalg.LinAlgError:
        raise FitError("The random effects cannot be told apart. Drop one.") from None
    cells = [matrix[each.free] for each, matrix in zip(groupings, found.random, strict=True)]
    # Margins and groups relate only the fixed effects to the sample.
    influence = (x * precision(y - x @ found.params)[:, None]) @ found.covariance
    return _Found(
        np.concatenate([found.params, *cells, [found.residual]]),
        block_diag(found.covariance, spread),
        np.pad(influence, ((0, 0), (0, len(spread)))),
        found.random,
    )


def _by_pairs(data: ModelData, x: Floats, y: Floats, groupings: Sequence[Grouping]) -> _Found:
    if data.engine.name != NATIVE.name:
        raise InputError(
            "R has no mixed model for a design with one final weight. Use the Python engine, or "
            f"set {option('survey', False)}."
        )
    found = Pairwise(x, y, data.weights, groupings)
    if not found.params[-1] > _ZERO * y.var():
        raise FitError(
            "The residual variance is too small to estimate under these weights. Simplify the "
            f"model, or set {option('survey', False)}."
        )
    influence = found.influence()
    return _Found(found.params, influence.T @ influence, influence, found.random, found.refit)


def _in_units(refit: Any, change: Floats, weights: Floats) -> Floats:
    return refit(weights) @ change.T


def _grouping(cases: ModelFrame, parts: list[RandomEffects]) -> tuple[Grouping, Floats, list[str]]:
    """On scaled columns; with what takes its free cells to the data's units, and their names."""
    from scipy.linalg import block_diag

    group, codes = term_name(parts[0].group), cases.groups(parts[0].group)
    frames = [cases.varying(part) for part in parts]
    blocks = [model_columns(frame) for frame in frames]
    names = [name for block in blocks for name in block.names]
    which = np.repeat(range(len(blocks)), [len(block.names) for block in blocks])
    grouping = Grouping(codes, np.hstack([block.x for block in blocks]), which)
    wanted = sum(len(frame.names) + frame.formula.intercept for frame in frames)
    if len(set(names)) < wanted:
        raise InputError(f"The random effects of {group} are repeated or collinear. Drop one.")
    if grouping.count < 2 or grouping.size >= len(codes):
        raise FitError(
            f"{group} has {grouping.count:,} groups among {len(codes):,} rows. Its random effects "
            "need two groups or more, and more rows than effects."
        )
    change, free = block_diag(*(block.change for block in blocks)), grouping.free
    cells = (change @ grouping.units @ change.T)[:, free].T
    labels = [
        f"var({names[a]} | {group})" if a == b else f"cov({names[b]}, {names[a]} | {group})"
        for a, b in np.argwhere(free)
    ]
    return grouping, cells, labels


def _describes_design(data: ModelData, groupings: Sequence[Grouping]) -> bool:
    """Whether the design has at most equal weights, and clusters that are one of the groupings."""
    if (design := data.design) is None:
        return True
    others = (design.strata, design.fractions, design.replicates)
    if np.ptp(data.weights) > 1e-12 or any(part is not None for part in others):
        return False
    if design.clusters is None:
        return True
    clusters = design.clusters[data.cases.rows]
    return any(nested(g.codes, clusters) and nested(clusters, g.codes) for g in groupings)
