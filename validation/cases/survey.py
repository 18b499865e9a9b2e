"""Design-based shares, means and regressions against survey and mitools."""

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import numpy as np

from pyimpute.analysis.pooling.pooled import Pooled
from pyimpute.survey.design import Design
from rbridge import session
from validation.agreement.case import Case, Margin, Values, is_native
from validation.cases.pooling import columns_of
from validation.completed_samples import hot_deck, survey_sample

_DESIGN: dict[str, Any] = {"weights": "weight", "strata": "stratum", "cluster": "psu"}
_EXACT = Margin(absolute=1e-10, units=1e-10)
_POINT = dict.fromkeys(("estimate", "std_error"), _EXACT)
_INTERVAL = dict.fromkeys(("df", "ci_low", "ci_high"), _EXACT)

_ANALYSES: dict[str, Callable[..., Pooled]] = {
    "shares": lambda pi, imps: pi.shares(imps, "item"),
    "means": lambda pi, imps: pi.means(imps, "y", by="group"),
    "linear": lambda pi, imps: pi.analyze(imps, "y ~ x + group"),
    "logistic": lambda pi, imps: pi.analyze(imps, "flag ~ x + group"),
}


def _both_engines(analysis: str, label: str) -> Case:
    def compute(pi: ModuleType, seed: int) -> Values:
        data, design = survey_sample(150), {part: _DESIGN[part] for part in _PARTS[label]}
        # A stratum with one cluster, and one with one row.
        data.loc[data["stratum"] == 0, "psu"] = 0
        data.loc[0, "stratum"] = 9
        return columns_of(_ANALYSES[analysis](pi, hot_deck(data, 3, seed=0, **design)).table)

    return Case(f"{analysis}: {label}", "survey", compute, _POINT | _INTERVAL, needs=("mice",))


def _with_mitools(analysis: str, margins: Mapping[str, Margin] = _POINT) -> Case:
    def compute(pi: ModuleType, seed: int) -> Values:
        imps = hot_deck(survey_sample(400, seed=1), 4, seed=0, **_DESIGN)
        if is_native(pi):
            return columns_of(_ANALYSES[analysis](pi, imps).table)
        frames = [{name: np.asarray(frame[name]) for name in frame} for frame in imps]
        return session.call("survey_mitools", frames=frames, analysis=analysis)

    return Case(f"{analysis}: survey with mitools", "mitools", compute, margins, needs=("survey",))


def _wilson(pi: ModuleType, seed: int) -> Values:
    """The rarest group reaches only some clusters, so it has fewer df."""
    data = survey_sample(200, missing=0, seed=2)
    if is_native(pi):
        return columns_of(
            pi.shares(data, "flag", by="group", **_DESIGN).table.xs(1.0, level="flag")
        )
    return session.call(
        "survey_wilson",
        flag=data["flag"].to_numpy(),
        group=np.asarray(data["group"]),
        design=vars(Design(**_DESIGN).read(data)),
    )


_PARTS = {
    "no design": (),
    "weights and strata": ("weights", "strata"),
    "clusters": ("cluster",),
    "a full design with lonely clusters": tuple(_DESIGN),
}

_CLOSED_FORM = ("shares", "means", "linear")

CASES = [
    *(_both_engines(analysis, label) for analysis in _CLOSED_FORM for label in _PARTS),
    *map(_with_mitools, _CLOSED_FORM),
    # Both sides iterate, so this has polr's margins.
    _with_mitools("logistic", {"estimate": Margin(absolute=1e-6), "std_error": Margin(units=1e-4)}),
    Case("shares: Wilson intervals and df by group", "survey", _wilson, _INTERVAL),
]
