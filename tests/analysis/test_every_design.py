"""Every estimator reaches every design."""

import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyimpute as pi
from pyimpute.analysis.models.registry import BUILT_IN
from validation.designed_samples import DESIGNS, designed_sample

FORMULAS = {
    "linear": "y ~ x",
    "logistic": "flag ~ x",
    "polr": "item ~ x",
    "multinomial": "item ~ x",
    "poisson": "count ~ x",
    "negative_binomial": "count ~ x",
    "log_binomial": "rare ~ x",
    "modified_poisson": "rare ~ x",
    "gamma": "y ~ x",
    "cox": "Surv(time, flag) ~ x",
    "mixed": "y ~ x + (1 | stratum:psu)",
}


def fitted(model, data, **options):
    return pi.analyze(data, FORMULAS[model], model, **options)


def margins(model, data, **options):
    return pi.margins(fitted(model, data, **options), "x", at=1, time=3 if model == "cox" else None)


ESTIMATORS = {
    **{model: functools.partial(fitted, model) for model in BUILT_IN},
    **{f"margins of {model}": functools.partial(margins, model) for model in BUILT_IN},
    "shares": functools.partial(pi.shares, column="item"),
    "means": functools.partial(pi.means, column="y"),
    "totals": functools.partial(pi.totals, column="y"),
    "quantiles": functools.partial(pi.quantiles, column="x"),
    "correlations": functools.partial(pi.correlations, columns=["x", "y"]),
    "crosstab": functools.partial(pi.crosstab, row="item", column="flag"),
}
OF_ONE_FIT = {
    "r_squared": lambda data, **options: pi.r_squared(fitted("linear", data, **options)),
    "icc": lambda data, **options: pi.icc(fitted("mixed", data, **options)),
}
EVERY = ESTIMATORS | OF_ONE_FIT


@pytest.fixture(scope="module")
def sample():
    data, stream = designed_sample(700, missing=0), np.random.default_rng(0)
    return data.assign(
        count=stream.negative_binomial(1, 1 / (1 + 3 * np.exp(0.3 * data["x"]))),
        rare=stream.random(len(data)) < 0.25,
        time=np.ceil(stream.exponential(8, len(data))),
        half=np.arange(len(data)) % 2,
    )


@pytest.mark.parametrize("estimator", EVERY)
def test_each_design_gives_the_weighted_estimate_and_its_own_errors(sample, estimator):
    run = functools.partial(EVERY[estimator], sample, subset="x > -1.5")
    tables = {name: run(design=design).table for name, design in DESIGNS.items()}
    errors = pd.DataFrame({name: table["std_error"] for name, table in tables.items()})
    assert (np.isfinite(errors) & (errors > 0)).all(axis=None)
    # A quantile's errors move in steps, and a linear statistic's jackknife is its linearisation.
    assert errors.round(12).T.duplicated().sum() <= 2 * (estimator in ("quantiles", "r_squared"))
    for name, design in DESIGNS.items():
        if "weights" in design:
            assert_allclose(tables[name]["estimate"], tables["clusters"]["estimate"], 1e-7)
    assert_allclose(errors["jkn"], errors["clusters"], rtol=0.25)
    assert (errors["corrected clusters"] < errors["clusters"]).all()


@pytest.mark.parametrize("design", ["two stages", "fay"])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_group_is_its_own_subpopulation(sample, estimator, design):
    run = functools.partial(ESTIMATORS[estimator], sample, design=DESIGNS[design])
    both, alone = run(by="half"), run(subset="half == 1").table
    columns = ["estimate", "std_error"]
    assert_allclose(both.table[columns][-len(alone) :], alone[columns], 1e-6)
    assert both.total.to_numpy()[0, -1] != 0
