"""Reading each imputation's estimates, and lining their terms up by name."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import InputError, listed, option
from pyimpute.analysis.fit import INTERCEPTS, LOG_ODDS, Fit
from pyimpute.analysis.foreign import as_fit
from pyimpute.data.frames import as_matrix, as_pandas


@dataclass(frozen=True, eq=False)
class Estimates:
    """`values` and `variances` are (m, terms); `covariances` is (m, terms, terms) where known.

    `df_complete` is one number, or one for each term. `ancillary`, `positive` and `scale` are as
    in `Fit`; raw numbers are taken to be log odds. `by_term` has each formula term's estimates.
    """

    terms: pd.Index
    values: Floats
    variances: Floats
    covariances: Floats | None = None
    df_complete: float | Floats = np.inf
    ancillary: Sequence[Hashable] | None = ()
    scale: str | None = LOG_ODDS
    notes: Sequence[str] = ()
    positive: Sequence[Hashable] = ()
    by_term: Mapping[str, Sequence[Hashable]] = field(default_factory=dict)

    @property
    def slopes(self) -> list[Hashable]:
        """The terms that are neither an intercept nor ancillary."""
        if self.ancillary is None:
            raise InputError(
                f"These fits do not say which of {listed(self.terms)} are slopes. Name the terms "
                f"that you mean ({option('terms')} in d1 and d2, {option('term')} in "
                "tipping_point)."
            )
        terms = self.terms[~self.terms.get_level_values(-1).isin(INTERCEPTS)]
        return [term for term in terms if term not in self.ancillary]

    def df(self, given: float | None) -> float:
        """The complete-data df that was given, or else the estimates' own."""
        df = float(np.min(self.df_complete)) if given is None else given
        if not (isinstance(df, Real) and df > 0):
            raise InputError(
                f"The complete-data df must be a positive number, not {df!r}. Give "
                f"{option('df_complete')}, which may be infinite, or fit fewer terms."
            )
        return float(df)


def read_fits(fits: Iterable[Any]) -> Estimates:
    """No fitted model is kept, so a generator saves memory."""
    if not isinstance(fits, Iterable):
        raise InputError("Give one fit for each imputation, as in (polr(f, d) for d in imps).")
    fit, kept = None, []
    for each in fits:
        fit = as_fit(each, like=fit)
        kept.append(Fit(fit.params, fit.covariance, fit.df_resid, scale=fit.scale, notes=fit.notes))
    estimates = _lined_up(
        [fit.params.index for fit in kept],
        [fit.params.to_numpy(dtype=float) for fit in kept],
        [np.asarray(fit.covariance, dtype=float) for fit in kept],
    )
    assert fit is not None
    return replace(
        estimates,
        df_complete=float(min(fit.df_resid for fit in kept)),
        ancillary=fit.ancillary,
        positive=fit.positive,
        by_term=fit.terms,
        scale=kept[0].scale if len({fit.scale for fit in kept}) == 1 else None,
        notes=list(dict.fromkeys(note for fit in kept for note in fit.notes)),
    )


def read_numbers(estimates: Any, variances: Any) -> Estimates:
    """A row for each imputation: a number, or several that may be labelled."""
    names, values = _rows(estimates, "estimates")
    labels, spreads = _rows(variances, "variances")
    if len(values) != len(spreads):
        raise InputError(f"There are {len(values)} estimates but {len(spreads)} variances.")
    for each, (value, spread) in enumerate(zip(values, spreads, strict=True)):
        if value.ndim != 1 or spread.shape not in (value.shape, value.shape * 2):
            raise InputError(
                f"Imputation {each + 1} has estimates of shape {value.shape} and variances of "
                f"shape {spread.shape}. Give a variance for each estimate, or their covariance."
            )
        if names[each] is not None and labels[each] is not None:
            order = positions(names[each], labels[each], f"the variances of imputation {each + 1}")
            spreads[each] = spread[np.ix_(*[order] * spread.ndim)]
    if len({spread.ndim for spread in spreads}) > 1:
        raise InputError("Give variances for every imputation, or covariances for every one.")
    terms = [
        pd.RangeIndex(len(value)) if name is None else name
        for name, value in zip(names, values, strict=True)
    ]
    return _lined_up(terms, values, spreads)


def positions(terms: pd.Index, names: pd.Index, holder: str) -> Ints:
    """Where each of `terms` is among `names`."""
    if names.has_duplicates:
        raise InputError(f"Term {listed(names[names.duplicated()])} is repeated in {holder}.")
    if names.equals(terms):
        return np.arange(len(terms))
    order = names.get_indexer(terms)
    if (order < 0).any():
        raise InputError(
            f"Term {listed(terms[order < 0])} is missing from {holder}. Fit the same model to "
            "every imputation; if a rare level is absent from some, merge it with a neighbour."
        )
    return order


def require_several(m: int) -> None:
    if m < 2:
        remedy = "Raise m." if m else "A generator of fits can be read only once."
        raise InputError(
            f"Pooling needs at least 2 imputations to measure their variance, not {m}. {remedy}"
        )


def _rows(given: Any, what: str) -> tuple[list[Any], list[Floats]]:
    """Each row's labels, or None, and its numbers."""
    given = as_pandas(given)
    try:
        if isinstance(given, Mapping | pd.DataFrame):
            frame = pd.DataFrame(given)
            return [frame.columns] * len(frame), list(frame.to_numpy(dtype=float))
        rows = [pd.Series(row) if isinstance(row, Mapping) else as_matrix(row) for row in given]
        labels = [row.index if isinstance(row, pd.Series | pd.DataFrame) else None for row in rows]
        return labels, [np.atleast_1d(np.asarray(row, dtype=float)) for row in rows]
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be numbers, a row per imputation ({error}).") from error


def _lined_up(
    names: Sequence[pd.Index], values: Sequence[Floats], spreads: Sequence[Floats]
) -> Estimates:
    if not names:
        require_several(0)
    terms = max(names, key=len)
    orders = [
        positions(terms, own, f"imputation {each + 1} of {len(names)}")
        for each, own in enumerate(names)
    ]
    estimates = np.array([value[order] for value, order in zip(values, orders, strict=True)])
    stacked = np.array(
        [each[np.ix_(*[order] * each.ndim)] for each, order in zip(spreads, orders, strict=True)]
    )
    covariances = stacked if stacked.ndim == 3 else None
    variances = stacked if covariances is None else covariances.diagonal(axis1=1, axis2=2)
    if covariances is not None and np.isnan(covariances).any():
        covariances = None
    if (unusable := ~(np.isfinite(estimates) & np.isfinite(variances) & (variances >= 0))).any():
        each, term = np.argwhere(unusable)[0]
        raise InputError(
            f"Term {listed([terms[term]])} has estimate {estimates[each, term]:g} and variance "
            f"{variances[each, term]:g} in imputation {each + 1} of {len(names)}. Both must be "
            "finite and the variance not negative: check that fit."
        )
    return Estimates(terms, estimates, variances, covariances)
