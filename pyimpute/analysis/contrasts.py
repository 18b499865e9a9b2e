"""`contrast`: functions of a result's terms, computed in each imputation and then pooled."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import InputError, listed, option, require_choice
from pyimpute.analysis.calls import remembered
from pyimpute.analysis.delta_method import jacobian, steps_for
from pyimpute.analysis.pooling.estimates import Estimates
from pyimpute.analysis.pooling.pooled import Pooled, combine
from pyimpute.data.frames import as_matrix
from pyimpute.formulas import parse_expression

_OTHER_SCALE = "The terms are contrasted on the scale that they were pooled on, such as Fisher's z."
_FORMS = "an expression such as \"`x[T.c]` - `x[T.b]`\", or weights such as {'a': 1, 'b': -1}"


@remembered
def contrast(
    fit: Pooled,
    *contrasts: Any,
    between: Hashable | None = None,
    reference: Any = None,
    level: float | None = None,
    engine: Engine = NATIVE,
) -> Pooled:
    """Linear contrasts and nonlinear combinations of a pooled result's terms.

    Each is computed in every imputation, with its variance by the delta method, and then pooled.

    Args:
        fit: Any pooled result, such as that of `analyze`, `means` or `margins`.
        contrasts: Each is an expression of the terms, with backticks around awkward names; or
            weights, by term or in the table's order; or a list of these, or a mapping that names
            them. A row with several labels is written `group:term`.
        between: One of the table's groupings, such as a `by` column: each group less the first.
        reference: Another group to subtract.
        level: The confidence level; by default the fit's.

    Returns:
        A `Pooled`, whose `table` has a row for each contrast.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> fit = pi.analyze(imps, "Q39 ~ Q30")
    >>> pi.contrast(fit, {"step": "`Q30[T.3]` - `Q30[T.2]`"}).table.index.tolist()
    ['step']
    """
    if not isinstance(fit, Pooled):
        raise InputError(f"contrast takes a pooled result, not a {type(fit).__name__}. Pool first.")
    if bool(contrasts) == (between is not None) or (between is None and reference is not None):
        raise InputError(
            f"Give either contrasts, each {_FORMS}; or {option('between')}, with any "
            f"{option('reference')}."
        )
    source = fit.estimates
    if between is None:
        names = [term_name(term) for term in source.terms]
        given = [pair for each in contrasts for pair in _named(each, source.terms)]
        if not given:
            raise InputError(f"There is no contrast. Give {_FORMS}.")
        labels = pd.Index([label for label, _ in given], tupleize_cols=False)
        if labels.has_duplicates:
            raise InputError(f"Contrast {listed(labels[labels.duplicated()])} is given twice.")
        parts = [_evaluated(each, source, names) for _, each in given]
        values, gradients = (np.stack(each, axis=1) for each in zip(*parts, strict=True))
    else:
        labels, weights = differences(source.terms, between, reference)
        values = source.values @ weights.T
        gradients = np.broadcast_to(weights, (fit.m, *weights.shape))
    estimates = transformed(source, labels, values, gradients)
    if _keeps_scale(source, values, gradients):
        estimates = replace(estimates, scale=source.scale)
    pooled = combine(estimates, fit.level if level is None else level, engine)
    shown = np.allclose(fit.table["estimate"], source.values.mean(axis=0))
    notes = [*fit.notes, *([] if shown or getattr(fit, "logged", None) else [_OTHER_SCALE])]
    return replace(pooled, title=f"Contrasts of {fit.title}", notes=notes)


def term_name(term: Hashable) -> str:
    """A row's label as an expression names it."""
    parts = term if isinstance(term, tuple) else (term,)
    return ":".join(str(p).removesuffix(".0") if isinstance(p, float) else str(p) for p in parts)


def differences(terms: pd.Index, between: Hashable, reference: Any) -> tuple[pd.Index, Floats]:
    """The labels and (contrasts, terms) weights that take one group from each of the others."""
    if not (groupings := [name for name in terms.names if name is not None]):
        raise InputError(f"This result has no groups to compare. Make it with {option('by')}.")
    require_choice("grouping", between, groupings)
    at, rows = list(terms.names).index(between), list(terms.to_frame().itertuples(False, None))
    groups = {term_name(row[at]): row[at] for row in rows}
    chosen = next(iter(groups)) if reference is None else term_name(reference)
    require_choice("reference", chosen, groups)
    places, labels, weights = {row: place for place, row in enumerate(rows)}, [], []
    for row, place in places.items():
        base = places.get((*row[:at], groups[chosen], *row[at + 1 :]), place)
        if base != place:
            labels.append((*row[:at], f"{term_name(row[at])} vs {chosen}", *row[at + 1 :]))
            weights.append(np.zeros(len(rows)))
            weights[-1][[place, base]] = 1, -1
    if not labels:
        raise InputError(f"No other group of {between!r} has a row to compare with {chosen!r}.")
    index = pd.MultiIndex.from_tuples(labels, names=terms.names)
    return index if terms.nlevels > 1 else index.get_level_values(0), np.array(weights)


def transformed(source: Estimates, terms: pd.Index, values: Floats, gradients: Floats) -> Estimates:
    """New estimates with (m, terms, old terms) gradients. Each takes its old terms' least df."""
    used = (gradients != 0).any(axis=0)
    if source.covariances is not None:
        covariances = gradients @ source.covariances @ gradients.swapaxes(1, 2)
        variances = np.maximum(covariances.diagonal(axis1=1, axis2=2), 0)
    elif (used.sum(axis=1) > 1).any():
        raise InputError(
            "Combining terms needs their covariances, and this result holds only variances. Give "
            "pool_estimates each imputation's covariance matrix."
        )
    else:
        covariances, variances = None, np.einsum("mkt,mt->mk", gradients**2, source.variances)
    df = np.where(used, source.df_complete, np.max(source.df_complete)).min(axis=1)
    return Estimates(terms, values, variances, covariances, df, scale=None)


def _named(given: Any, terms: pd.Index) -> Iterator[tuple[Hashable, str | Floats]]:
    """Each contrast's label, and its expression or its weight for every term."""
    if isinstance(given := as_matrix(given), pd.DataFrame):
        given = dict(given.iterrows())
    if isinstance(given, str):
        yield given.replace("`", ""), given
    elif not pd.api.types.is_list_like(given):
        raise InputError(f"A contrast is {_FORMS}; not {given!r}.")
    elif not (items := dict(given.items() if hasattr(given, "items") else enumerate(given))):
        return
    elif all(isinstance(each, Real) for each in items.values()):
        weights = _weights(items, terms, by_name=isinstance(given, Mapping | pd.Series))
        yield _spelled(weights, terms), weights
    else:
        for name, each in items.items():
            inner = list(_named(each, terms))
            renamed = isinstance(given, Mapping | pd.Series) and len(inner) == 1
            yield from [(name, inner[0][1])] if renamed else inner


def _weights(items: Mapping[Any, float], terms: pd.Index, *, by_name: bool) -> Floats:
    if by_name:
        names, weights = [term_name(term) for term in terms], np.zeros(len(terms))
        for term, weight in items.items():
            weights[_position(term_name(term), names)] += weight
    elif len(weights := np.array([*items.values()], float)) != len(terms):
        raise InputError(
            f"There are {len(weights)} weights for the {len(terms)} terms {listed(terms)}. Give "
            "one for each, or name them in a mapping."
        )
    if not (np.isfinite(weights).all() and weights.any()):
        raise InputError("A contrast's weights must be finite, and not all zero.")
    return weights


def _spelled(weights: Floats, terms: pd.Index) -> str:
    parts = []
    for at in [*np.flatnonzero(weights > 0), *np.flatnonzero(weights < 0)]:
        times = "" if abs(weights[at]) == 1 else f"{abs(weights[at]):g} * "
        parts.append(f"{'+' if weights[at] > 0 else '-'} {times}{term_name(terms[at])}")
    return " ".join(parts).removeprefix("+ ")


def _position(name: str, names: list[str]) -> int:
    require_choice("term", name, names)
    if names.count(name) > 1:
        raise InputError(f"Several rows are named {name!r}. Give weights in the table's order.")
    return names.index(name)


def _evaluated(given: str | Floats, source: Estimates, names: list[str]) -> tuple[Floats, Floats]:
    """One contrast's (m,) values and (m, terms) gradients."""
    if not isinstance(given, str):
        return source.values @ given, np.broadcast_to(given, source.values.shape)
    expression = parse_expression(f"`{given}`" if given in names else given)
    if not (expression.columns and expression.rowwise):
        raise InputError(
            f"The contrast {given!r} must be arithmetic on the terms {listed(names)}. Put "
            "backticks around a name that is a number or has other characters."
        )
    used = [_position(name, names) for name in expression.columns]

    def at(points: Floats) -> Floats:
        found = expression.evaluate(dict(zip(expression.columns, points.T, strict=True)))
        if found.dtype.kind not in "fiu":
            raise InputError(f"The contrast {given!r} must give a number; it is tested against 0.")
        return found.to_numpy(dtype=float, na_value=np.nan)

    points, gradients = source.values[:, used], np.zeros(source.values.shape)
    values = at(points)
    gradients[:, used] = jacobian(at, points, steps_for(points, source.variances[:, used]))
    if not (finite := np.isfinite(values) & np.isfinite(gradients).all(axis=1)).all():
        raise InputError(
            f"The contrast {given!r} is undefined in imputation {finite.argmin() + 1} of "
            f"{len(values)}, where its terms are {listed(points[finite.argmin()].round(6))}."
        )
    return values, gradients


def _keeps_scale(source: Estimates, values: Floats, gradients: Floats) -> bool:
    """Whether each is a weighted sum in which intercepts cancel, and so is a log ratio still."""
    if source.ancillary is None:
        return False
    weights, others = gradients[0], ~source.terms.isin(source.slopes)
    linear = np.allclose(gradients, weights) and np.allclose(values, source.values @ weights.T)
    return linear and np.allclose(weights[:, others].sum(axis=1), 0)
