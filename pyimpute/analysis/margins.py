"""`margins`: what a pooled model predicts, on the response's own scale."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import InputError, col, listed, option, require_choice
from pyimpute.analysis.averaging import averages
from pyimpute.analysis.calls import remembered
from pyimpute.analysis.contrasts import differences, transformed
from pyimpute.analysis.margins_grid import is_measured, read_grid, settings_of
from pyimpute.analysis.pooled_predictions import bounded, gathered, predicting, quantity_of
from pyimpute.analysis.pooling.estimates import Estimates
from pyimpute.analysis.pooling.pooled import Pooled, combine

Comparison = Literal["difference", "ratio"]
Variance = Literal["auto", "conditional", "unconditional"]

_VARIANCES = {
    True: "Variances are unconditional: they allow for the sampling of the covariates too.",
    False: "Variances are conditional: they take the covariates as fixed.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Margins(Pooled):
    """The result of `margins`.

    Attributes:
        column: The predictor.
        grid: The values that each column was set to.
        quantity: What is predicted, such as ("probability", "smokes = yes").
        slope, compare: As they were asked for.
        unconditional: Whether the variances allow for the sampling of the covariates.
        measured: Whether the rows are points along a measurement, rather than levels.
        over_time: Whether they are of survival, with the times as the table's last level.
        logged: For ratios, the pooled logarithms that the table comes from.
    """

    column: Hashable = None
    grid: Mapping[Hashable, Sequence[Any]] = field(default_factory=dict)
    quantity: tuple[str, str] = ("", "")
    slope: bool = False
    compare: Comparison | None = None
    unconditional: bool = False
    measured: bool = False
    over_time: bool = False
    logged: Pooled | None = None

    @property
    def kind(self) -> str:
        return self.compare or ("slope" if self.slope else "margin")

    def described(self, label: Callable[[Hashable], str] = str) -> str:
        """What the rows are, with each column's name as `label` gives it."""
        measure, (response, *level) = self.quantity[0], self.quantity[1].partition(" = ")
        text = f"predicted {measure} of {label(response)}{''.join(level)}"
        text = f"average slope of the {text}" if self.slope else text
        lead = {"difference": "Difference in the ", "ratio": "Ratio of the "}.get(self.kind, "")
        return lead + text if lead else text[0].upper() + text[1:]

    def monte_carlo_errors(self) -> pd.DataFrame:
        if self.logged is None:
            return super().monte_carlo_errors()
        errors, ratios = self.logged.monte_carlo_errors(), self.table["estimate"]
        return errors.assign(**{name: errors[name] * ratios for name in ("estimate", "std_error")})


@remembered
def margins(
    fit: Pooled,
    column: Hashable,
    *,
    at: Any = None,
    compare: Comparison | None = None,
    reference: Any = None,
    slope: bool = False,
    time: Any = None,
    variance: Variance = "auto",
    level: float | None = None,
    engine: Engine = NATIVE,
) -> Margins:
    """Predictive margins: the mean prediction if every case had each level of a column.

    The mean is over the fitted cases, with their sampling weights. It is taken in each imputation,
    and then pooled.

    Args:
        fit: The result of `analyze`.
        column: One of the formula's predictors.
        at: Its values; by default its levels, or five percentiles of a measurement. A mapping from
            columns to values sets other columns too.
        compare: "difference" or "ratio" sets each margin against the first.
        reference: Another level to compare with.
        slope: Average the prediction's derivative by the column, in place of the prediction.
        time: After a Cox model, average survival to this time or these, not the relative hazard.
        variance: "conditional" takes the covariates as fixed. "unconditional" allows for their
            sampling too, and "auto" chooses it under a design.
        level: The confidence level; by default the fit's.

    Returns:
        A `Pooled`, whose `table` has a row for each level; or for each level and outcome, in a
        model of several outcomes.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> fit = pi.analyze(imps, "I(Q39 > 4) ~ Q30 + Q44")
    >>> pi.margins(fit, "Q30", at=[1, 7], compare="ratio").table.index.tolist()
    ['7 vs 1']
    """
    require_choice("compare", compare, (None, *get_args(Comparison)))
    require_choice("variance", variance, get_args(Variance))
    if reference is not None and compare is None:
        raise InputError(f"{option('reference')} needs {option('compare')}.")
    joints = predicting(fit, time)
    fits = [each for joint in joints for each in joint.groups.values()]
    grid = read_grid(fits, column, at, slope=slope)
    if time is None and any(column in each.columns for each in fits[0].data.formula.strata):
        raise InputError(
            f"Each stratum of {col(column)} has its own baseline, so their hazards have no one "
            f"ratio. Compare their survival to a {option('time')}."
        )
    if compare and column not in grid:
        raise InputError(f"One average slope has nothing to compare. Add values in {option('at')}.")
    designed = fits[0].data.design is not None
    unconditional = designed if variance == "auto" else variance == "unconditional"
    settings, slope_of = settings_of(grid), column if slope else None
    found = [averages(each, settings, slope_of, unconditional=unconditional) for each in joints]
    labels = [pd.Index(values, name=name) for name, values in grid.items()]
    estimates = gathered(joints, labels or [pd.Index([column], name="slope")], found)

    level, logged = fit.level if level is None else level, None
    if compare == "ratio":
        logged = combine(_compared(_logged(estimates), column, reference), level, engine)
        pooled = _unlogged(logged)
    else:
        estimates = _compared(estimates, column, reference) if compare else estimates
        pooled = combine(estimates, level, engine)
    result = Margins(
        pooled.table if compare or slope else bounded(pooled, fits[0]),
        pooled.estimates,
        level,
        notes=[*fit.notes, _VARIANCES[unconditional]],
        column=column,
        grid=grid,
        quantity=quantity_of(fits[0]),
        slope=slope,
        compare=compare,
        unconditional=unconditional,
        measured=not compare and len(grid.get(column, ())) > 2 and is_measured(fits[0], column),
        over_time=time is not None,
        logged=logged,
    )
    return replace(result, title=f"{result.described()} by {column}, from {fit.title}")


def _compared(estimates: Estimates, column: Hashable, reference: Any) -> Estimates:
    terms, weights = differences(estimates.terms, column, reference)
    return transformed(estimates, terms, estimates.values @ weights.T, weights[None])


def _logged(estimates: Estimates) -> Estimates:
    if (unfit := (estimates.values <= 0).any(axis=0)).any():
        raise InputError(
            f"A ratio needs positive margins, and that of {listed(estimates.terms[unfit])} is not. "
            f"Set {option('compare', 'difference')}."
        )
    return _mapped(estimates, np.log(estimates.values), 1 / estimates.values)


def _mapped(estimates: Estimates, values: Floats, slopes: Floats) -> Estimates:
    gradients = slopes[:, :, None] * np.eye(slopes.shape[1])
    return transformed(estimates, estimates.terms, values, gradients)


def _unlogged(logged: Pooled) -> Pooled:
    """A ratio's logarithm is nearer normal, so that is what is pooled and tested."""
    table, ratios = logged.table.copy(), np.exp(logged.estimates.values)
    table[["estimate", "ci_low", "ci_high"]] = np.exp(table[["estimate", "ci_low", "ci_high"]])
    table["std_error"] *= table["estimate"]
    return replace(logged, table=table, estimates=_mapped(logged.estimates, ratios, ratios))
