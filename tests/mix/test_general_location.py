from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

import pyimpute
import rbridge
from pyimpute import FitError, InputError
from pyimpute.mix.method import design_parts
from validation.cases.mix import mixed_data
from validation.synthetic import normal_data

ADDITIVE = [("x1",), ("x2",)]


@pytest.fixture
def data():
    return mixed_data(150, [3, 2], 2, 0.2)


def test_complete_data_give_least_squares(pi, data):
    rows = data.dropna()
    fit = pi.mix.em(rows, margins=ADDITIVE, means=ADDITIVE, tol=1e-11)
    x = pd.get_dummies(rows[["x1", "x2"]]).to_numpy(float)
    fitted = x @ np.linalg.lstsq(x, rows[["x3", "x4"]], rcond=None)[0]
    assert_allclose(fit.mean.loc[list(zip(rows["x1"], rows["x2"], strict=True))], fitted)
    assert_allclose(fit.cov, np.cov((rows[["x3", "x4"]] - fitted).T, ddof=0))
    shares = (rows[name].value_counts(normalize=True, sort=False) for name in ("x1", "x2"))
    assert_allclose(fit.probabilities, np.outer(*shares))


def test_the_loglik_is_the_mixture_s_density(data):
    fit, total = pyimpute.mix.em(data[:60], means=ADDITIVE), 0.0
    for _, row in data[:60].iterrows():
        seen, density = row[["x3", "x4"]].dropna().astype(float), 0.0
        for cell, share in zip(fit.mean.index, fit.probabilities.ravel(), strict=True):
            if all(pd.isna(x) or x == level for x, level in zip(row, cell, strict=False)):
                moments = fit.mean.loc[cell, seen.index], fit.cov.loc[seen.index, seen.index]
                density += share * (multivariate_normal.pdf(seen, *moments) if len(seen) else 1)
        total += np.log(density)
    assert fit.loglik == pytest.approx(total) == pyimpute.mix.loglik(data[:60], fit)


def test_draws_have_the_exact_posterior_s_df(data):
    rows = data.dropna()[:25]
    chain = pyimpute.mix.da(rows, means=ADDITIVE, steps=20_000, seed=1)
    squares = len(rows) * np.diag(pyimpute.mix.em(rows, means=ADDITIVE).cov)
    # 25 rows, less 4 effects and 1 other measurement.
    assert_allclose((squares / np.diagonal(chain.cov, 0, 1, 2)).mean(axis=0), 20, atol=0.2)


def test_structural_zeros_are_never_imputed(pi, data):
    data = data[~((data["x1"] == 1) & (data["x2"] == 2))]
    zeros = {"structural_zeros": {"x1": 1, "x2": 2}}
    drawn = pi.mix.impute(data, pi.mix.da(data, steps=5, seed=1, **zeros)[-1], seed=1)
    imps = pi.impute(data, "mix", 3, seed=1, steps=50, means="saturated", **zeros)
    for completed in (drawn, *imps):
        assert not ((completed["x1"] == 1) & (completed["x2"] == 2)).any()
        pd.testing.assert_frame_equal(completed.mask(data.isna()), data)


def test_an_empty_cell_is_refused_by_da_and_restricted_by_impute(pi, data):
    data = data.dropna(subset=["x1", "x2"]).query("not (x1 == 1 and x2 == 2)")
    with pytest.raises(FitError, match="Some cells have no rows"):
        pi.mix.da(data, seed=1)
    assert pi.impute(data, "mix", 2, seed=1).settings["means"] == ADDITIVE


def test_a_duplicated_measurement_gets_a_reported_ridge(data):
    data["copy"] = 2 * data["x3"]
    with pytest.raises(FitError, match="'copy' is determined"):
        pyimpute.mix.em(data)
    assert pyimpute.impute(data, "mix", 2, seed=1, find_rules=False).settings["ridge"] == 1


def test_the_weights_enter_the_model():
    stream = np.random.default_rng(1)
    weight = stream.uniform(1, 5, 600)
    full = pd.DataFrame(
        {"w": weight, "y": weight + stream.normal(0, 0.5, 600), "g": ["a", "b"] * 300}
    )
    data = full.assign(y=full["y"].mask(stream.random(600) < weight / 6))
    imps = pyimpute.impute(data, "mix", 5, seed=1, weights="w")
    assert design_parts(replace(imps, notes=[])) == ["weights"]
    imputed = imps.imputed("y")
    assert imputed.mean(axis=None) == pytest.approx(full["y"][imputed.index].mean(), abs=0.15)


def test_a_real_survey_gets_a_restricted_model_and_all_of_it_is_refused(national):
    design = {"weights": "weight", "strata": "stratum", "cluster": "psu"}
    part = national[[*design.values(), "sex", "grade", "race", "height_m", "weight_kg"]]
    imps = pyimpute.impute(part, "mix", 2, seed=1, nominal=["race"], logs="weight_kg", **design)
    assert imps.settings["means"] != "saturated" and imps.diagnostics["converged"]
    assert imps[0].notna().all(axis=None) and imps[0]["weight_kg"].min() > 0
    with pytest.raises(InputError, match="cells, past the limit"):
        pyimpute.impute(national.drop(columns="row"), "mix", **design)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"means": [("x3",)]}, "x3"),
        ({"means": np.ones((5, 1))}, "a row for each of the 6 cells"),
        ({"means": np.arange(6)[:, None]}, "column of ones"),
        ({"start": (1, 2, 3)}, "of shapes"),
        ({"categorical": []}, "No column is categorical"),
    ],
)
def test_bad_options_are_refused(data, options, message):
    with pytest.raises(InputError, match=message):
        pyimpute.mix.em(data, **options)


@pytest.mark.r("mix")
def test_r_s_traps_are_guarded(data):
    wide = normal_data(100, 33).assign(g=["a", "b"] * 50)
    with pytest.raises(InputError, match="at most 30 columns"):
        rbridge.mix.em(wide)
    with pytest.raises(InputError, match="last level"):
        rbridge.mix.em(data.assign(x2=data["x2"].cat.add_categories(3)))
    with pytest.raises(InputError, match="no ridge"):
        rbridge.impute(data, "mix", ridge=1)


def test_the_likelihood_of_rows_that_could_be_in_hundreds_of_cells():
    """More cells than a block of the kernel holds, with weights down to 0, against plain sums."""
    rng, shape = np.random.default_rng(1), (30, 25)
    table, mean = rng.dirichlet(np.ones(750)), 20 * rng.normal(size=(750, 2))
    cov, cells = np.array([[1, 0.5], [0.5, 2]]), rng.integers(750, size=300)
    values = np.column_stack(
        [*np.unravel_index(cells, shape), mean[cells] + rng.normal(size=(300, 2))]
    )
    values[rng.random(values.shape) < 0.4] = np.nan
    codes, expected = np.indices(shape).reshape(2, -1).T, 0.0
    for row in values:
        could, seen = ((codes == row[:2]) | np.isnan(row[:2])).all(axis=1), ~np.isnan(row[2:])
        apart, own = (mean[could] - row[2:])[:, seen], cov[np.ix_(seen, seen)]
        density = np.exp(-(apart @ np.linalg.inv(own) * apart).sum(axis=1) / 2)
        expected += np.log(table[could] @ density / np.sqrt(np.linalg.det(2 * np.pi * own)))
    data = pd.DataFrame(values, columns=list("abxy"))
    for name, count in zip("ab", shape, strict=True):
        data[name] = pd.Categorical(data[name], np.arange(count, dtype=float))
    found = pyimpute.mix.loglik(data, (table.reshape(shape), mean, cov))
    assert found == pytest.approx(expected, rel=1e-11)
