"""Judging a difference by equivalence (two one-sided tests), so that noise is never a pass."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri

from validation.agreement.case import Margin, Measure

Verdict = Literal["agree", "disagree", "inconclusive"]

Source = Literal["live", "recorded"]

ALPHA = 0.05


@dataclass(frozen=True)
class Check:
    """One quantity's verdict. Of several elements, the figures are those nearest to failing.

    `difference` is Python less R, or less `truth` where R is known to be wrong; `error` is its
    Monte Carlo standard error. `false_alarm` bounds the chance that a correct build would not
    agree, given this much noise.
    """

    name: str
    package: str
    source: Source
    verdict: Verdict = "inconclusive"
    python: float = np.nan
    r: float = np.nan
    difference: float = np.nan
    error: float = np.nan
    margin: float = np.nan
    elements: int = 0
    false_alarm: float = 0.0
    truth: float | None = None
    r_verdict: Verdict | None = None
    failure: str | None = None


_UNNAMED = Check("", "", "live")


def judge(python: Measure, reference: Measure, margin: Margin, check: Check = _UNNAMED) -> Check:
    """Agree if every difference is shown inside the margin; disagree if one is shown outside.

    The verdict and its figures are filled into a copy of `check`, with the reference as `r`.
    """
    return judge_with_worst(python, reference, margin, check)[0]


def judge_with_worst(
    python: Measure, reference: Measure, margin: Margin, check: Check
) -> tuple[Check, int]:
    """Also which element is nearest to failing."""
    count = python.value.size
    if count != reference.value.size or not count:
        return replace(check, verdict="disagree", elements=count), 0
    error = np.hypot(python.error, reference.error)
    allowed = margin.absolute + margin.units * np.nan_to_num(reference.unit, posinf=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        difference = np.where(python.value == reference.value, 0, python.value - reference.value)
        distance = np.where(np.isnan(difference + error), np.inf, np.abs(difference))
        error = np.nan_to_num(error)
        # All must be inside, so that test needs no correction; any may be outside, so this does.
        farthest = distance + ndtri(1 - ALPHA) * error
        nearest = distance - ndtri(1 - ALPHA / (2 * count)) * error
        outside = nearest > allowed
        worst = int(np.argmax(np.nan_to_num((nearest if outside.any() else farthest) / allowed)))
        slack = (allowed / error)[error > 0] - ndtri(1 - ALPHA)
    inside = (farthest <= allowed).all()
    return replace(
        check,
        verdict="agree" if inside else "disagree" if outside.any() else "inconclusive",
        python=float(python.value[worst]),
        r=float(reference.value[worst]),
        difference=float(difference[worst]),
        error=float(error[worst]),
        margin=float(allowed[worst]),
        elements=count,
        false_alarm=min(1.0, float(2 * ndtr(-slack).sum())),
    ), worst
