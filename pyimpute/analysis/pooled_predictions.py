"""`predict`, and what it shares with `margins`: labelling and pooling each fit's predictions."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, get_args

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from pyimpute._support.arrays import Floats
from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import InputError, option
from pyimpute.analysis.averaging import Fitted, Joint
from pyimpute.analysis.calls import remembered
from pyimpute.analysis.foreign import as_fit
from pyimpute.analysis.models.survival import Hazards
from pyimpute.analysis.pooling.estimates import Estimates
from pyimpute.analysis.pooling.pooled import Pooled, combine, within_unit
from pyimpute.analysis.subpopulations import crossed
from pyimpute.cumulative_link.problem import Link
from pyimpute.data.columns import as_frame
from pyimpute.data.frames import Frame
from pyimpute.formulas.departures import require_same_summaries

_MOST_WITH_COVARIANCES = 200


@remembered
def predict(
    fit: Pooled,
    new_rows: Frame,
    *,
    time: Any = None,
    level: float | None = None,
    engine: Engine = NATIVE,
) -> Pooled:
    """Each imputation's prediction for new rows, pooled. The intervals are for the mean.

    Args:
        fit: The result of `analyze`.
        new_rows: A frame with the formula's predictors. Rows with a gap in one are left out.
        time: After a Cox model, predict survival to this time or these, not the relative hazard.
        level: The confidence level; by default the fit's.

    Returns:
        A `Pooled`, whose `table` has a row for each new row; or for each row and outcome, in a
        model of several outcomes.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> fit = pi.analyze(imps, "Q39 ~ Q30")
    >>> print(pi.predict(fit, pd.DataFrame({"Q30": [1]})).table["estimate"].sum().round(6))
    1.0
    """
    joints, frame, found = predicting(fit, time), as_frame(new_rows, stacked=True), []
    for joint in joints:
        values, gradients = [], []
        for each in joint.groups.values():
            require_same_summaries(each.predictor.cases, frame)
            if not len((rows := each.predictor.rows(frame)).positions):
                raise InputError("Every new row has a gap in a predictor. Fill them in.")
            values.append(each.predictor.values(rows, each.params).ravel())
            gradients.append(
                each.predictor.gradient(rows, each.params).reshape(len(values[-1]), -1)
            )
        gradient = block_diag(*gradients)
        half = gradient @ joint.covariance
        few = len(gradient) <= _MOST_WITH_COVARIANCES
        found.append(
            (np.hstack(values), half @ gradient.T if few else (half * gradient).sum(axis=1))
        )
    labels = frame.index[rows.positions].to_flat_index()
    estimates = gathered(joints, [labels.rename(labels.name or "row")], found)
    pooled = combine(estimates, fit.level if level is None else level, engine)
    gaps = len(frame) - len(rows.positions)
    notes = [*fit.notes, *[f"New rows left out for their gaps: {gaps:,}."] * bool(gaps)]
    title = f"Predicted {' of '.join(map(str, quantity_of(each)))}, from {fit.title}"
    return replace(pooled, table=bounded(pooled, each), title=title, notes=notes)


def predicting(fit: Pooled, time: Any = None) -> list[Joint]:
    if not (isinstance(fit, Pooled) and fit.samples):
        raise InputError("Predictions need the result of analyze, which keeps each fit's data.")
    joints = [Joint.of(as_fit(own), data) for own, data in zip(fit.fits, fit.samples, strict=True)]
    predictors = [each.fit.predictor for each in joints[0].groups.values()]
    if any(each is None for each in predictors):
        raise InputError(
            f"A {fit.model} model predicts no mean or probability here. Use contrast on its terms."
        )
    if time is None:
        return joints
    if not isinstance(predictors[0], Hazards):
        raise InputError(f"{option('time')} is for a Cox model's survival. Leave it out.")
    times = list(dict.fromkeys(time if pd.api.types.is_list_like(time) else [time]))
    if not (times and all(isinstance(each, Real) and np.isfinite(float(each)) for each in times)):
        raise InputError(f"{option('time')} takes a finite number or several, not {time!r}.")
    return [joint.surviving(times) for joint in joints]


def quantity_of(fitted: Fitted) -> tuple[str, str]:
    """Whether a mean or a probability is predicted, and of what."""
    name, outcome = fitted.data.formula.response.name, fitted.fit.outcome
    if isinstance(fitted.predictor, Hazards) and (event := fitted.data.formula.event):
        timed = len(fitted.predictor.levels)
        return ("probability", "survival") if timed else ("relative hazard", event.name)
    if len(fitted.predictor.levels):
        return "probability", name
    return ("probability", outcome) if outcome else ("mean", name)


def gathered(
    joints: Sequence[Joint],
    labels: Sequence[pd.Index],
    found: Sequence[tuple[Floats, Floats]],
) -> Estimates:
    """From each imputation's values, by group, label and outcome, and their (co)variances."""
    terms, dfs = [], []
    for label, each in joints[0].groups.items():
        own = list(labels)
        if len(outcomes := each.predictor.levels):
            own.append(pd.Index(outcomes, name=each.data.formula.response.name))
        if label is not None:
            names = joints[0].names
            parts = label if isinstance(label, tuple) else (label,)
            own = [pd.Index([part], name=n) for part, n in zip(parts, names, strict=False)] + own
        terms.append(functools.reduce(crossed, own))
        dfs += [min(joint.groups[label].fit.df_resid for joint in joints)] * len(terms[-1])
    values, spreads = (np.array(each) for each in zip(*found, strict=True))
    covariances = spreads if spreads.ndim == 3 else None
    variances = spreads if covariances is None else covariances.diagonal(axis1=1, axis2=2)
    index, df = terms[0].append(terms[1:]), np.array(dfs, float)
    return Estimates(index, values, np.maximum(variances, 0), covariances, df, scale=None)


def bounded(pooled: Pooled, fitted: Fitted) -> pd.DataFrame:
    """A probability's interval is found on the logit scale, and a relative hazard's on the log."""
    table, predictor = pooled.table, fitted.predictor
    if isinstance(predictor, Hazards) and not len(predictor.levels):
        factor = np.exp(table["ci_high"] / table["estimate"] - 1)
        return table.assign(ci_low=table["estimate"] / factor, ci_high=table["estimate"] * factor)
    if not (len(predictor.levels) or predictor.link in get_args(Link)):
        return table
    return within_unit(table)
