"""Testing several terms at once across imputations: D1, D2 and D3."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.display import Part, Printable
from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import (
    FitError,
    InputError,
    listed,
    option,
    require_choice,
    require_count,
)
from pyimpute.analysis.fit import Fit, Likelihood
from pyimpute.analysis.foreign import as_fit
from pyimpute.analysis.pooling.engine import POOLING
from pyimpute.analysis.pooling.estimates import Estimates, positions, read_fits, require_several
from pyimpute.analysis.pooling.pooled import Pooled
from pyimpute.data.columns import Names
from pyimpute.formulas.parsing import spellings

Fits = Iterable[Any] | Pooled


@dataclass(frozen=True, eq=False, repr=False)
class JointTest(Printable):
    """An F test that all of `terms` are zero. `riv` is their mean relative increase in variance."""

    method: str
    terms: list[Hashable]
    statistic: float
    df1: int
    df2: float
    p_value: float
    riv: float

    @property
    def table(self) -> pd.DataFrame:
        names = ("statistic", "df1", "df2", "p_value", "riv")
        return pd.DataFrame({name: getattr(self, name) for name in names}, index=[self.method])

    def _parts(self) -> Iterator[Part]:
        yield f"Joint test of {listed(self.terms) or f'{self.df1} parameters'}"
        yield self.table


def d1(
    fits: Fits,
    null: Fits | None = None,
    *,
    terms: Names = None,
    df_complete: float | None = None,
    engine: Engine = NATIVE,
) -> JointTest:
    """The pooled Wald test of Li, Raghunathan and Rubin (1991), with Reiter's (2007) df.

    Args:
        fits: One fit for each imputation, or a pooled result.
        null: Fits of a nested model; the terms that it lacks are tested.
        terms: Or spell the terms as in a formula, such as "race" or "ns(age, 3)". By default, all
            but the intercept, thresholds and dispersions.
        df_complete: By default the fits' residual df.

    Returns:
        A test with `statistic`, `df1`, `df2`, `p_value` and `riv`, the relative increase in
        variance.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> pi.d1(pi.analyze(imps, "Q39 ~ Q30"), terms="Q30").df1
    6
    """
    estimates = _estimates(fits)
    tested = _tested(estimates, null, terms)
    values, covariances = _standardised(estimates, tested)
    df = estimates.df(df_complete)
    return _result("D1", tested, len(tested), engine[POOLING].d1(values, covariances, df))


def d2(
    fits: Fits,
    null: Fits | None = None,
    *,
    terms: Names = None,
    df: int | None = None,
    engine: Engine = NATIVE,
) -> JointTest:
    """Pooled chi-square statistics (Li, Meng, Raghunathan and Rubin 1991).

    `fits`, `null` and `terms` are as for `d1`, and give Wald statistics. Or give any test's
    chi-square in each imputation as `fits`, and its `df`.

    Returns:
        A test with `statistic`, `df1`, `df2`, `p_value` and `riv`, the relative increase in
        variance.

    >>> test = pi.d2([6.0, 7.0, 8.0], df=1)
    >>> bool(test.p_value < 0.05)
    True
    """
    if df is None:
        estimates = _estimates(fits)
        tested = _tested(estimates, null, terms)
        values, covariances = _standardised(estimates, tested)
        solved = np.linalg.solve(covariances, values[..., None])[..., 0]
        statistics, df = (values * solved).sum(axis=1), len(tested)
    else:
        require_count("df", df)
        tested, statistics = [], _chi_squares(fits)
    return _result("D2", tested, df, engine[POOLING].d2(statistics, df))


def d3(fits: Fits, null: Fits, *, engine: Engine = NATIVE) -> JointTest:
    """The pooled likelihood-ratio test of Meng and Rubin (1992), of a model nested in another.

    Each has a polr or statsmodels fit for every imputation, or is a result of `analyze`.

    Returns:
        A test with `statistic`, `df1`, `df2`, `p_value` and `riv`, the relative increase in
        variance.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> test = pi.d3(pi.analyze(imps, "Q39 ~ Q30"), pi.analyze(imps, "Q39 ~ 1"))
    >>> bool(test.p_value < 0.001)
    True
    """
    full, reduced = _fits(fits), _fits(null)
    larger, smaller = read_fits(full), read_fits(reduced)
    if [fit.nobs for fit in full] != [fit.nobs for fit in reduced]:
        raise InputError("Both models must be fitted to the same rows of the same imputations.")
    require_several(len(full))
    tested = _dropped(larger, smaller)
    found = engine[POOLING].d3(
        [_likelihood(fit, larger.terms) for fit in full],
        [_likelihood(fit, smaller.terms) for fit in reduced],
    )
    return _result("D3", tested, len(tested), found)


def _result(method: str, terms: list[Hashable], count: int, found: Floats) -> JointTest:
    statistic, df2, p_value, riv = map(float, found)
    return JointTest(method, terms, statistic, count, df2, p_value, riv)


def _estimates(fits: Fits) -> Estimates:
    estimates = fits.estimates if isinstance(fits, Pooled) else read_fits(fits)
    require_several(len(estimates.values))
    return estimates


def _fits(fits: Fits) -> list[Fit]:
    if isinstance(fits, Pooled) and not fits.fits:
        raise InputError("d3 needs the fits themselves, or a result of analyze, which keeps them.")
    if not isinstance(fits, Pooled | Iterable):
        raise InputError("d3 needs a fit of each model to every imputation.")
    return [as_fit(fit) for fit in (fits.fits if isinstance(fits, Pooled) else fits)]


def _likelihood(fit: Fit, terms: pd.Index) -> Likelihood:
    if fit.survey:
        raise InputError("A likelihood ratio is not valid with design-based variances. Use d1.")
    if fit.likelihood is None:
        raise InputError("These fits have no likelihood. Use d1.")
    return fit.likelihood().reordered(positions(terms, fit.params.index, "a fit"))


def _chi_squares(given: Fits) -> Floats:
    statistics = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(each, Real) and 0 <= float(each) < np.inf for each in statistics):
        raise InputError(
            f"With {option('df')}, give one finite, non-negative chi-square per imputation."
        )
    require_several(len(statistics))
    return np.array(statistics, dtype=float)


def _tested(estimates: Estimates, null: Fits | None, terms: Names) -> list[Hashable]:
    if null is not None and terms is not None:
        raise InputError(f"Give the null model or {option('terms')}, not both.")
    if null is not None:
        return _dropped(estimates, _estimates(null))
    if terms is None:
        tested = estimates.slopes
    else:
        several = isinstance(terms, Iterable) and not isinstance(terms, str | tuple)
        names: Any = terms if several else [terms]
        tested = [term for name in names for term in _matching(name, estimates)]
    if not tested:
        raise InputError(
            f"No term to test. Name some of {listed(estimates.terms)} in {option('terms')}."
        )
    return list(dict.fromkeys(tested))


def _matching(name: Hashable, estimates: Estimates) -> list[Hashable]:
    """The estimate of that name, or all those of the terms that it spells, as a formula would."""
    if name in list(estimates.terms):
        return [name]
    known = estimates.by_term or _by_prefix(estimates.terms)
    if name in known:
        return list(known[str(name)])
    tidy = {_tidied(term): names for term, names in known.items()}
    wanted = [set(map(_tidied, term)) for term in spellings(str(name))]
    if not wanted or not all(tidy.keys() & term for term in wanted):
        require_choice("term", name, dict.fromkeys([*known, *estimates.terms]))
    return [each for term in wanted for each in tidy[min(tidy.keys() & term)]]


def _tidied(term: str) -> str:
    return term.replace(" ", "").replace('"', "'")


def _by_prefix(terms: pd.Index) -> dict[str, list[Hashable]]:
    """For fits that do not know their formula: names that differ only in their [levels]."""
    found: dict[str, list[Hashable]] = {}
    for term, last in zip(terms, terms.get_level_values(-1), strict=True):
        found.setdefault(re.sub(r"\[.*?\](?=:|$)", "", str(last)), []).append(term)
    return found


def _dropped(full: Estimates, null: Estimates) -> list[Hashable]:
    if extra := [term for term in null.terms if term not in full.terms]:
        raise InputError(
            f"The null model has {listed(extra)}, which the full model lacks. Give the larger "
            "model first, with all the terms of the smaller."
        )
    if len(null.terms) == len(full.terms):
        raise InputError("The two models have the same terms, so there is nothing to test.")
    return [term for term in full.terms if term not in null.terms]


def _standardised(estimates: Estimates, tested: list[Hashable]) -> tuple[Floats, Floats]:
    """The tested estimates and covariances in units of their standard errors."""
    at = estimates.terms.get_indexer(tested)
    if estimates.covariances is not None:
        covariances = estimates.covariances[:, at[:, None], at]
    elif len(at) == 1:
        covariances = estimates.variances[:, at, None]
    else:
        raise InputError("A joint test needs the terms' covariances, not only their variances.")
    scale = np.sqrt(estimates.variances[:, at].mean(axis=0))
    if not (scale > 0).all() or (
        np.linalg.eigvalsh(covariances := covariances / np.outer(scale, scale)).min() < 1e-12
    ):
        raise FitError(
            f"The covariance of {listed(tested)} is singular: they are collinear, or outnumber "
            "the design's degrees of freedom. Test fewer terms."
        )
    return estimates.values[:, at] / scale, covariances
