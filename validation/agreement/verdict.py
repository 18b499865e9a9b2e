"""Judging a difference by equivalence (two one-sided tests), so that noise is never a pass."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri

from validation.agreement.case import Margin, Measure

Verdict = Literal["agree", "disagree", "inconclusive"]

ALPHA = 0.05


@dataclass(frozen=True)
class Judgement:
    """The verdict on every element, with the figures of the one nearest to failing.

    `false_alarm` bounds the chance that a correct build would not agree, given this much noise.
    """

    verdict: Verdict
    element: int
    python: float
    reference: float
    difference: float
    error: float
    margin: float
    elements: int
    false_alarm: float


def judge(python: Measure, reference: Measure, margin: Margin) -> Judgement:
    """Agree if every difference is shown inside the margin; disagree if one is shown outside."""
    count = python.value.size
    if count != reference.value.size or not count:
        return Judgement("disagree", 0, np.nan, np.nan, np.nan, np.nan, np.nan, count, 0.0)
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
    return Judgement(
        verdict="agree" if inside else "disagree" if outside.any() else "inconclusive",
        element=worst,
        python=float(python.value[worst]),
        reference=float(reference.value[worst]),
        difference=float(difference[worst]),
        error=float(error[worst]),
        margin=float(allowed[worst]),
        elements=count,
        false_alarm=min(1.0, float(2 * ndtr(-slack).sum())),
    )
