"""A scenario of Demirtas (2006) on both engines, with the same data sets for each."""

from types import ModuleType

import numpy as np

from rbridge.engines import ENGINES
from validation.agreement.case import Case, Margin, Values, is_native, measure
from validation.papers.demirtas.design import DISTRIBUTIONS, METHODS
from validation.papers.demirtas.trial import Scenario, completed_shares, pooled_shares, seeded_runs
from validation.simulation.performance import mean_and_error

_DATA_SETS = 4
# Each data set is imputed this many times over, with the study's m each time.
_REPEATS, _M = 40, 10


def _scenario(library: ModuleType, seed: int) -> Values:
    engine = ENGINES["python" if is_native(library) else "r"]
    scenario = Scenario("weibull-positive", 500, 1.0, ("falling",), _REPEATS * _M, engine)
    distribution = DISTRIBUTIONS[scenario.distribution]
    fixed, rng = np.random.default_rng(2006), np.random.default_rng(seed)
    data = [distribution.draw(scenario.rows, scenario.slope, [fixed])[0] for _ in range(_DATA_SETS)]
    shares = completed_shares(np.array(data), scenario, seeded_runs(scenario.m, rng))[:, :, 0]
    pooled = pooled_shares(shares.reshape(_M, _REPEATS, *shares.shape[1:]), scenario.rows)
    # Every imputation has a chain of its own, so these rows are independent.
    draws = {
        "pooled shares": shares.mean(axis=1),
        "interval width": 2 * pooled.half_width().mean(axis=(1, 3)),
    }
    return {
        f"{method}'s {name}": measure(*mean_and_error(values[:, place]))
        for name, values in draws.items()
        for place, method in enumerate(METHODS)
    }


_MARGINS = {"pooled shares": Margin(absolute=0.01), "interval width": Margin(units=0.1)}

CASES = [
    Case(
        "demirtas: skewed Weibull, MAR, 500 rows",
        "norm",
        _scenario,
        {f"{method}'s {name}": margin for method in METHODS for name, margin in _MARGINS.items()},
        needs=("cat",),
    )
]
