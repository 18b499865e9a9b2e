"""Method A against MASS::polr and base R's draws."""

from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

import pyimpute
from validation.agreement.case import Case, Data, Margin, Values, mean_of, variance_of
from validation.synthetic import ordinal_data, with_gaps

MARGINS = {
    "cutpoints": Margin(absolute=1e-8),
    "G²": Margin(absolute=1e-8),
    "estimates": Margin(absolute=1e-6),
    "averaged probabilities": Margin(absolute=1e-6),
    "imputed shares": Margin(absolute=0.01),
    "between-imputation variance": Margin(units=0.15),
}


def _simulated(rows: int, mechanism: Any, monotone: bool = False) -> Data:
    complete = partial(ordinal_data, rows, [5, 3, 4], correlation=0.6, seed=rows)
    return lambda: with_gaps(complete(), 0.3, mechanism, monotone=monotone, seed=rows)


def summarise(data: Data, library: ModuleType, seed: int, m: int = 2000, **options: Any) -> Values:
    imputations = library.impute(data(), "method_a", m=m, seed=seed, **options)
    models = imputations.diagnostics.values()
    shares = np.column_stack(
        [
            (imputations.fills[model.target].draws == code).mean(axis=1)
            for model in models
            for code in range(len(model.probabilities))
        ]
    )
    return {
        "cutpoints": np.concatenate([model.cutpoints for model in models]),
        "G²": np.concatenate([model.statistics for model in models]),
        "estimates": np.concatenate([model.fit.params for model in models]),
        "averaged probabilities": np.concatenate([model.probabilities for model in models]),
        "imputed shares": mean_of(shares),
        "between-imputation variance": variance_of(shares, averaged=True),
    }


def _case(name: str, data: Data, quick: bool = False, **options: Any) -> Case:
    compute = partial(summarise, data, **options)
    return Case(f"method_a: {name}", "MASS", compute, MARGINS, quick=quick)


_SMALL = _simulated(150, "mcar", monotone=True)

CASES = [
    _case("Q39 in the TYRBS", pyimpute.datasets.tyrbs, target="Q39", quick=True),
    _case("each column in turn, MAR", _simulated(1000, "mar")),
    _case("150 rows, monotone MCAR, one predictor", _SMALL, target="x3", predictors="x1"),
]
