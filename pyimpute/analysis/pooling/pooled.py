"""Pooling the analyses of completed data by Rubin's rules."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from pyimpute._support.arrays import Bools, Floats
from pyimpute._support.display import Part, Printable, bullets
from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import InputError, require_fraction
from pyimpute._support.messages import Noted
from pyimpute.analysis.calls import Call
from pyimpute.analysis.fit import LOG_ODDS
from pyimpute.analysis.pooling.engine import POOLING
from pyimpute.analysis.pooling.estimates import Estimates, read_fits, read_numbers, require_several
from pyimpute.analysis.rubin import Combined, centred, leaving_each_out


@dataclass(frozen=True, eq=False, repr=False)
class Pooled(Noted, Printable):
    """Estimates combined over imputations.

    Attributes:
        table: A row per term: estimate, std_error, df, statistic, p_value, ci_low, ci_high, riv
            (relative increase in variance) and fmi (fraction of missing information).
        estimates: What was combined: each imputation's values and variances.
        level: The confidence level of the intervals.
        title: What was estimated.
        notes: What a reader of the table should know.
        fits: Each imputation's fitted model, where `analyze` made them.
        samples: The `ModelData` that each of `fits` was given, for `margins`.
        model: The name of the model that `analyze` fitted.
        call: The call that made this from imputations, which `report` repeats on complete cases.
    """

    table: pd.DataFrame
    estimates: Estimates
    level: float = 0.95
    title: str = "Estimates"
    notes: Sequence[str] = ()
    fits: Sequence[Any] = ()
    samples: Sequence[Any] = ()
    model: str | None = None
    call: Call | None = None

    @property
    def m(self) -> int:
        return len(self.estimates.values)

    @property
    def within(self) -> pd.DataFrame:
        """The mean complete-data covariance; NaN off the diagonal if only variances were given."""
        if self.estimates.covariances is not None:
            return self._square(self.estimates.covariances.mean(axis=0))
        diagonal = np.eye(len(self.table), dtype=bool)
        return self._square(np.where(diagonal, self.estimates.variances.mean(axis=0), np.nan))

    @property
    def between(self) -> pd.DataFrame:
        """The covariance of the estimates across imputations."""
        deviations = centred(self.estimates.values)[1]
        return self._square(deviations.T @ deviations / max(self.m - 1, 1))

    @property
    def total(self) -> pd.DataFrame:
        """within + (1 + 1/m) between."""
        return self.within + (1 + 1 / self.m) * self.between

    def odds_ratios(self) -> pd.DataFrame:
        """exp of each slope and of its interval, for a model with the logistic link.

        >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
        >>> len(pi.analyze(imps, "Q39 ~ Q30").odds_ratios())
        6
        """
        if self.estimates.scale != LOG_ODDS:
            raise InputError(
                "These estimates are not log odds, or their fit does not say that they are. For "
                "rate, prevalence or hazard ratios, ask for ratios in place of odds ratios."
            )
        return self.ratios()

    def ratios(self) -> pd.DataFrame:
        """exp of each slope and of its interval, in a column named for what it is.

        That is `odds_ratio`, `rate_ratio`, `prevalence_ratio`, `hazard_ratio` or `mean_ratio`.

        >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
        >>> pi.analyze(imps, "I(Q39 > 1) ~ Q30", "modified_poisson").ratios().columns[0]
        'prevalence_ratio'
        """
        if not (scale := self.estimates.scale or "").startswith("log "):
            raise InputError(
                "These estimates are not logarithms of ratios, or their fit does not say that "
                "they are. Fit with the log or logistic link, or take exp of the table yourself."
            )
        slopes = self.table.loc[self.estimates.slopes]
        ratios = np.exp(slopes[["estimate", "ci_low", "ci_high"]])
        name = f"{scale.removeprefix('log ')}_ratio"
        return ratios.rename(columns={"estimate": name}).assign(p_value=slopes["p_value"])

    def monte_carlo_errors(self) -> pd.DataFrame:
        """How far the table would move under another seed: a jackknife over the imputations.

        >>> pooled = pi.pool_estimates([1.0, 2.0, 3.0], [0.5, 0.5, 0.5])
        >>> pooled.monte_carlo_errors()["estimate"].round(3).tolist()
        [0.577]
        """
        if self.m < 3:
            raise InputError(f"Monte Carlo errors need at least 3 imputations, not {self.m}.")
        each = leaving_each_out(
            self.estimates.values, self.estimates.variances, self.estimates.df_complete
        )
        errors = {
            name: np.sqrt((self.m - 1) * getattr(each, name).var(axis=0))
            for name in ("estimate", "std_error", "statistic", "p_value", "fmi")
        }
        return pd.DataFrame(errors, index=self.table.index)

    def imputations_needed(self, cv: float = 0.05) -> int:
        """The m at which no standard error varies from seed to seed by more than `cv` of itself.

        von Hippel's (2020) rule, at the upper 95% limit of the largest fmi.

        >>> pi.pool_estimates([1.0, 2.0, 3.0], [0.5, 0.5, 0.5]).imputations_needed() > 100
        True
        """
        require_fraction("cv", cv)
        if self.m < 2:
            raise InputError("This analysis is of one frame. Impute first, with m of about 20.")
        upper = expit(logit(self.table["fmi"].max()) + ndtri(0.975) * math.sqrt(2 / self.m))
        return max(2, math.ceil(1 + (upper / cv) ** 2 / 2))

    def _square(self, matrix: Floats) -> pd.DataFrame:
        return pd.DataFrame(matrix, index=self.table.index, columns=self.table.index)

    def _parts(self) -> Iterator[Part]:
        source = f"pooled over {self.m} imputations" if self.m > 1 else "from complete cases"
        yield f"{self.title}, {source}, with {100 * self.level:g}% intervals"
        yield self.table if self.m > 1 else self.table.drop(columns=["riv", "fmi"])
        yield from bullets(self.notes)


def pool(
    fits: Iterable[Any] | Pooled,
    df_complete: float | None = None,
    *,
    level: float = 0.95,
    engine: Engine = NATIVE,
) -> Pooled:
    """Combine a polr, statsmodels or lifelines fit, or `Fit`, of each imputation, by terms' names.

    Args:
        fits: Or a pooled result, to combine again under other df or at another level.
        df_complete: The df that the analysis would have with no gaps; by default the fits'
            smallest residual df.
        level: The confidence level.

    Returns:
        A `Pooled`, whose `table` has a row for each term: its estimate, standard error, interval
        and missing information.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> fits = [pi.polr("Q39 ~ Q30", completed) for completed in imps]
    >>> pi.pool(fits).table.index.equals(fits[0].params.index)
    True
    """
    if isinstance(fits, Pooled):
        again = _pool_several(fits.estimates, df_complete, level, engine)
        return replace(fits, table=again.table, estimates=again.estimates, level=level)
    return _pool_several(read_fits(fits), df_complete, level, engine)


def pool_estimates(
    estimates: Any,
    variances: Any,
    df_complete: float | None = None,
    *,
    level: float = 0.95,
    engine: Engine = NATIVE,
) -> Pooled:
    """Combine raw estimates, which have a row for each imputation.

    Args:
        estimates: (m,) or (m, terms). A frame, or a Series for each imputation, names the terms.
        variances: Squared standard errors in the same shape, or (m, terms, terms) covariances.
        df_complete: The df that the analysis would have with no gaps; by default infinite.
        level: The confidence level.

    Returns:
        A `Pooled`, whose `table` has a row for each term: its estimate, standard error, interval
        and missing information.

    >>> pooled = pi.pool_estimates([1.0, 2.0, 3.0], [0.5, 0.5, 0.5])
    >>> pooled.table["estimate"].tolist()
    [2.0]
    """
    return _pool_several(read_numbers(estimates, variances), df_complete, level, engine)


def within_unit(table: pd.DataFrame) -> pd.DataFrame:
    """A table of proportions, with its intervals found on the logit scale to stay within [0, 1]."""
    share = table["estimate"].clip(1e-300, 1 - 1e-16)
    reach = (table["ci_high"] - table["estimate"]) / (share * (1 - share))
    low, high = expit(logit(share) - reach), expit(logit(share) + reach)
    # An estimate at either end has no logit, and keeps its plain interval.
    inside, plain = table["estimate"].between(0, 1, "neither"), table.clip(0, 1)
    low, high = low.where(inside, plain["ci_low"]), high.where(inside, plain["ci_high"])
    return table.assign(estimate=plain["estimate"], ci_low=low, ci_high=high)


def _pool_several(
    estimates: Estimates, df_complete: float | None, level: float, engine: Engine
) -> Pooled:
    require_several(len(estimates.values))
    return combine(replace(estimates, df_complete=estimates.df(df_complete)), level, engine)


def combine(estimates: Estimates, level: float, engine: Engine) -> Pooled:
    """One set of estimates keeps its own t inference, and has no riv or fmi."""
    require_fraction("level", level)
    values, variances = estimates.values, estimates.variances
    df = np.broadcast_to(estimates.df_complete, len(estimates.terms))
    if len(values) > 1:
        columns = engine[POOLING].combine(values, variances, df, level)
    else:
        unknown = np.full(len(df), np.nan)
        columns = Combined(values[0], variances[0], unknown, df, unknown).columns(level)
    table = pd.DataFrame(np.column_stack([*columns.values()]), estimates.terms, [*columns])
    if estimates.positive:
        _keep_positive(table, table.index.get_level_values(-1).isin(estimates.positive))
    return Pooled(table, estimates, level, notes=estimates.notes)


def _keep_positive(table: pd.DataFrame, rows: Bools) -> None:
    """Zero is at the edge of these estimates' range, so they have no Wald test either."""
    table.loc[rows, ["statistic", "p_value", "ci_low"]] = np.nan, np.nan, 0.0
    estimate = table["estimate"][rows := rows & (table["estimate"].to_numpy() > 0)]
    with np.errstate(over="ignore"):
        factor = np.exp(table["ci_high"][rows] / estimate - 1)
    table.loc[rows, "ci_low"], table.loc[rows, "ci_high"] = estimate / factor, estimate * factor
