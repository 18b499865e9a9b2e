"""Pooled models of NHANES at m = 20, against glm, MASS, nnet, survival, lme4 and survey"""

import functools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import pyimpute as pi
from benchmarks.shapes import NHANES, examined_adults
from benchmarks.timing import Rows, race, run, seconds
from validation.completed_samples import hot_deck

_DESIGN = {"weights": "WTMEC2YR", "strata": "SDMVSTRA", "cluster": "SDMVPSU"}
_TERMS = "Gender + Race1 + BMI + Poverty"
_OTHERS = ["Age", "Education", "BPSysAve", "Diabetes", "DaysMentHlthBad"]

# model: (formula, whether it is raced under the design too). models.R has R's side.
_JOBS = {
    "poisson": (f"DaysMentHlthBad ~ Age + {_TERMS}", True),
    "modified_poisson": (f"I(Diabetes == 'Yes') ~ Age + {_TERMS}", True),
    "log_binomial": ("I(Diabetes == 'Yes') ~ Gender + Race1 + Poverty", True),
    "gamma": (f"BPSysAve ~ Age + {_TERMS}", True),
    "cox": (f"Surv(Age, Diabetes == 'Yes') ~ {_TERMS}", True),
    "negative_binomial": (f"DaysMentHlthBad ~ Age + {_TERMS}", False),
    "multinomial": (f"Education ~ Age + {_TERMS}", False),
    "mixed": (f"BPSysAve ~ Age + {_TERMS} + (1 + Age | SDMVSTRA:SDMVPSU)", True),
}
_PUPILS = {"nested": "y ~ x + (1 | school/class)", "crossed": "y ~ x + (1 | school) + (1 | rater)"}


def rows() -> Rows:
    return {
        model + ": design-based" * survey: functools.partial(
            _measure, _imputations, model, formula, survey
        )
        for model, (formula, in_survey) in (_JOBS.items() if NHANES.exists() else ())
        for survey in (False, True)[: 1 + in_survey]
    } | {
        f"mixed: 20,000 pupils, {name}": functools.partial(_measure, _pupils, "mixed", formula)
        for name, formula in _PUPILS.items()
    }


@functools.cache
def _imputations() -> pi.Imputations:
    """How the gaps were filled does not matter to the time."""
    data = examined_adults()
    return hot_deck(data[[*_TERMS.split(" + "), *_OTHERS, *_DESIGN.values()]], 20, **_DESIGN)


def _pupils(rows: int = 20_000) -> pi.Imputations:
    """500 schools of four classes, and 300 raters who work across them."""
    stream = np.random.default_rng(1)
    room, rater = stream.integers(2000, size=rows), stream.integers(300, size=rows)
    effects, (x, y) = stream.normal(size=(3, 2000)), stream.normal(size=(2, rows))
    y += x + effects[0, room // 4] + effects[1, room] / 2 + effects[2, rater] / 2
    data = pd.DataFrame({"y": y, "x": x, "school": room // 4, "class": room % 4, "rater": rater})
    return hot_deck(data.assign(x=data["x"].mask(data.index % 10 == 0)), 20)


def _measure(
    imputations: Callable[[], pi.Imputations], model: str, formula: str, survey: bool = False
) -> dict[str, str]:
    imps, goal = imputations(), 5 if survey else 1
    ours = seconds(lambda: pi.analyze(imps, formula, model, survey=survey), time.process_time)
    with tempfile.TemporaryDirectory() as folder:
        imps.long().to_csv(long := Path(folder, "long.csv"), index=False)
        script = Path(__file__).with_suffix(".R")
        theirs = float(run("Rscript", script, model, formula, survey, long))
    return race(ours, theirs, goal, "R")
