"""A fitted cumulative link model, under the attribute names that statsmodels uses."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.display import Part, Printable, bullets
from pyimpute._support.engine import Engine
from pyimpute._support.errors import InputError, listed, option, require_choice
from pyimpute._support.messages import Noted
from pyimpute.cumulative_link.engine import POLR
from pyimpute.cumulative_link.problem import Estimate, Link, with_pseudo_rows
from pyimpute.cumulative_link.sample import Sample, read_offset
from pyimpute.data.columns import as_frame
from pyimpute.data.frames import Frame
from pyimpute.formulas.departures import require_same_summaries
from pyimpute.formulas.frame import labelled


@dataclass(frozen=True, eq=False, repr=False)
class PolrSummary(Noted, Printable):
    """`table` has a row per parameter, with Wald tests and intervals."""

    heading: str
    table: pd.DataFrame
    notes: Sequence[str]

    def _parts(self) -> Iterator[Part]:
        yield self.heading
        yield self.table
        yield from bullets(self.notes)


@dataclass(frozen=True, eq=False, repr=False)
class PolrResult(Noted, Printable):
    """A fit of P(Y <= k | x) = F(threshold_k - x'slopes - offset).

    Attributes:
        values: The numbers of `params`, which adds the labels.
        covariance: (params, params); `cov_params()` adds the labels.
        llf: The log-likelihood; in a survey fit, with weights scaled to average 1.
        nobs: The sum of the frequencies; in a survey fit, the number of rows.
        df_resid: `nobs` less the parameters; in a survey fit, clusters less strata.
        notes: The rows, levels and terms that were dropped.
        sample, estimate: The data and the estimate as the engine saw them, on scaled columns.
    """

    values: Floats
    covariance: Floats
    llf: float
    nobs: float
    df_resid: float
    converged: bool
    survey: bool
    augmented: bool
    notes: Sequence[str]
    sample: Sample
    estimate: Estimate
    offset: Any
    engine: Engine

    @cached_property
    def params(self) -> pd.Series:
        """The slopes, then the thresholds, which are named like "1|2"."""
        return labelled(self.values, self.sample.names)

    @property
    def formula(self) -> str:
        return self.sample.model.formula.text

    @property
    def link(self) -> Link:
        return self.sample.problem.link

    @property
    def levels(self) -> pd.Index:
        """The response's levels that occur, from the lowest."""
        return self.sample.levels

    @property
    def slopes(self) -> pd.Series:
        return self.params.iloc[: self.sample.problem.slopes]

    @property
    def thresholds(self) -> pd.Series:
        return self.params.iloc[self.sample.problem.slopes :]

    @property
    def terms(self) -> dict[str, list[str]]:
        """The names of each term's slopes."""
        fitted = set(self.slopes.index)
        terms = self.sample.model.terms
        return {term: [name for name in names if name in fitted] for term, names in terms.items()}

    @property
    def dropped_rows(self) -> int:
        """How many rows were left out for their gaps."""
        return self.sample.incomplete

    @cached_property
    def influence(self) -> Floats:
        """(rows, params): each fitted row's weighted share of the estimates' error."""
        from pyimpute.cumulative_link.newton import scores

        sample, change = self.sample, self.sample.scaling.to_original(len(self.params))
        merged = scores(sample.problem, self.estimate.params) * sample.problem.weights[:, None]
        merged = change @ self.estimate.covariance @ merged.T
        return (merged.take(sample.groups, axis=1) * sample.shares).T

    def refit(self, weights: Floats) -> Floats:
        """(replicates, params), under those (replicates, rows) weights of the fitted rows."""
        from pyimpute.cumulative_link.newton import refit_replicates

        found = refit_replicates(self.sample.problem, self.estimate, self.sample.groups, weights)
        return found @ self.sample.scaling.to_original(len(self.params)).T

    @property
    def bse(self) -> pd.Series:
        return labelled(np.sqrt(self.covariance.diagonal()), self.sample.names)

    @property
    def deviance(self) -> float:
        return -2 * self.llf

    @property
    def aic(self) -> float:
        """NaN for a survey fit, which has no true likelihood."""
        return np.nan if self.survey else self.deviance + 2 * len(self.params)

    def cov_params(self) -> pd.DataFrame:
        """The covariance of `params`, labelled as they are."""
        return pd.DataFrame(self.covariance, self.params.index, self.params.index)

    def loglike(self, params: pd.Series | Sequence[float] | Floats) -> float:
        """The log-likelihood of this fit's data at other parameters, matched by name if named.

        >>> fit = pi.polr("Q39 ~ Q30", pi.datasets.tyrbs())
        >>> bool(np.isclose(fit.loglike(fit.params), fit.llf))
        True
        """
        names = self.params.index
        if isinstance(params, pd.Series) and set(params.index) == set(names):
            params = params[names].to_numpy()
        if isinstance(params, pd.Series) or np.shape(params) != names.shape:
            raise InputError(f"loglike needs one value for each of {listed(names)}.")
        scaled = self.sample.scaling.to_scaled(np.asarray(params, dtype=float))
        if (np.diff(scaled[len(self.slopes) :]) <= 0).any():
            return -np.inf
        return self.engine[POLR].log_likelihood(self.sample.problem, scaled)

    def predict(self, new_rows: Frame | None = None, *, offset: Any = None) -> pd.DataFrame:
        """Each level's probability, for the rows that were fitted or for new ones.

        A new row with a gap gives NaN. Pass `offset` if the fit's was not a column's name.

        >>> fit = pi.polr("Q39 ~ Q30", pi.datasets.tyrbs())
        >>> np.allclose(fit.predict().sum(axis=1), 1)
        True
        """
        sample = self.sample
        if new_rows is None:
            chances = self._probabilities(sample.problem.x, sample.problem.offset)
            return pd.DataFrame(chances[sample.groups], sample.model.index, self.levels)
        if offset is None and not isinstance(self.offset, Hashable):
            raise InputError(
                f"This fit has an offset, so give the new rows' in {option('offset')}."
            )
        frame = as_frame(new_rows, stacked=True)
        shift = read_offset(frame, self.offset if offset is None else offset)
        shift = np.zeros(len(frame)) if shift is None else shift
        require_same_summaries(sample.model, frame)
        model = sample.model.for_new_rows(frame, ~np.isnan(shift))
        chances = np.full((len(frame), len(self.levels)), np.nan)
        chances[model.rows] = self._probabilities(
            sample.scaling.apply(model.matrix()), model.offset + shift[model.rows]
        )
        return pd.DataFrame(chances, frame.index, self.levels)

    def predict_class(self, new_rows: Frame | None = None, *, offset: Any = None) -> pd.Series:
        """The likeliest level of each row, as an ordered categorical.

        >>> fit = pi.polr("Q39 ~ Q30", pi.datasets.tyrbs())
        >>> fit.predict_class(pd.DataFrame({"Q30": [1]})).tolist()
        [1]
        """
        chances = self.predict(new_rows, offset=offset)
        codes = np.where(chances.iloc[:, 0].isna(), -1, chances.to_numpy().argmax(axis=1))
        likeliest = pd.Categorical.from_codes(codes, self.levels, ordered=True)
        return pd.Series(likeliest, chances.index, name=self.sample.response.name)

    def conf_int(
        self, alpha: float = 0.05, *, method: Literal["wald", "profile"] = "wald"
    ) -> pd.DataFrame:
        """Intervals of level 1 - alpha. As in R, "profile" gives them for the slopes alone.

        >>> fit = pi.polr("Q39 ~ Q30", pi.datasets.tyrbs())
        >>> fit.conf_int().shape
        (12, 2)
        """
        from scipy.special import stdtrit

        require_choice("method", method, ("wald", "profile"))
        if not 0 < alpha <= 0.5:
            raise InputError(f"alpha must be in (0, 0.5], as 0.05 is for 95%; not {alpha!r}.")
        if method == "wald":
            reach = -stdtrit(self._reference_df, alpha / 2) * self.bse
            return pd.DataFrame({"ci_low": self.params - reach, "ci_high": self.params + reach})
        if self.survey:
            raise InputError(
                f"A survey fit has no likelihood to profile. Use {option('method', 'wald')}."
            )
        problem = with_pseudo_rows(self.sample.problem) if self.augmented else self.sample.problem
        limits = self.engine[POLR].profile_intervals(problem, self.estimate, alpha)
        limits = limits / self.sample.scaling.scales[:, None]
        return pd.DataFrame(limits, self.slopes.index, ["ci_low", "ci_high"])

    def summary(self, alpha: float = 0.05) -> PolrSummary:
        """The printable table of estimates, tests and intervals of level 1 - alpha."""
        from scipy.special import stdtr

        statistic = self.params / self.bse
        tests = {
            "estimate": self.params,
            "std_error": self.bse,
            "statistic": statistic,
            "p_value": 2 * stdtr(self._reference_df, -statistic.abs()),
        }
        fit = (
            f"design-based errors on {self.df_resid:g} df"
            if self.survey
            else f"deviance {self.deviance:.3f}, AIC {self.aic:.3f}"
        )
        heading = f"{self.formula}\n{self.link} link, {self.nobs:,.10g} observations, {fit}"
        notes = [*self.notes, *([] if self.converged else ["The fit did not converge."])]
        return PolrSummary(heading, pd.DataFrame(tests | dict(self.conf_int(alpha))), notes)

    @property
    def _reference_df(self) -> float:
        return float(self.df_resid) if self.survey else np.inf

    def _probabilities(self, x: Floats, offset: Floats) -> Floats:
        slopes, thresholds = np.split(self.estimate.params, [x.shape[1]])
        return self.engine[POLR].probabilities(x @ slopes + offset, thresholds, self.link)

    def _parts(self) -> Iterator[Part]:
        return self.summary()._parts()
