"""Mixed models under a design, against the truth of a population that is sampled unevenly."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyimpute as pi
import rbridge

FORMULA = "y ~ x + (1 + x | school)"
# The fixed effects, the intercepts' variance, the covariance, the slopes' variance, the residual's.
TRUTH = np.array([1, 2, 1, 0, 0.25, 1])


def informative_sample(stream, schools=800, pupils=12):
    """Good schools, and good pupils in any school, are drawn more often: five pupils a school."""
    school = np.arange(schools).repeat(pupils)
    level, slope = stream.normal(size=(2, schools))[:, school]
    x, error = stream.normal(size=(2, len(school)))
    first, second = np.where(level > 0, 0.45, 0.15), np.where(error > 0, 0.6, 0.25)
    drawn = (stream.random(schools)[school] < first) & (stream.random(len(school)) < second)
    y = 1 + level + (2 + slope / 2) * x + error
    return pd.DataFrame({"y": y, "x": x, "school": school, "w": 1 / (first * second)})[drawn]


@pytest.fixture
def sample():
    return informative_sample(np.random.default_rng(1))


def test_one_final_weight_undoes_informative_sampling_at_both_levels(sample):
    stream, runs = np.random.default_rng(0), 200
    tables = [
        pi.analyze(informative_sample(stream), FORMULA, weights="w", cluster="school").table
        for _ in range(runs)
    ]
    estimates, low, high = (
        np.array([table[name] for table in tables]) for name in ("estimate", "ci_low", "ci_high")
    )
    assert (abs(estimates.mean(axis=0) - TRUTH) < 3.5 * estimates.std(axis=0) / runs**0.5).all()
    assert 0.92 < ((low < TRUTH) & (high > TRUTH)).mean() < 0.98
    assert pi.analyze(sample, FORMULA).table["ci_low"].iloc[0] > TRUTH[0] + 0.4


def test_groups_count_as_clusters_where_the_design_lacks_them(sample):
    named = pi.analyze(sample, FORMULA, weights="w", cluster="school").table
    assert_allclose(pi.analyze(sample, FORMULA, weights="w").table["df"], named["df"])
    assert_allclose(
        pi.analyze(sample, FORMULA, weights="w").table["std_error"], named["std_error"], 1e-3
    )
    crossing = pi.analyze(sample, FORMULA, weights="w", cluster=np.arange(len(sample)) % 200)
    assert_allclose(crossing.table["std_error"], named["std_error"], 0.15)


def test_units_and_the_order_of_rows_do_not_matter(sample):
    plain = pi.analyze(sample, FORMULA, weights="w").table
    moved = sample.assign(y=sample["y"] + 1e7, w=sample["w"] * 1e4).sample(frac=1, random_state=0)
    found = pi.analyze(moved, FORMULA, weights="w").table
    assert_allclose(found["estimate"][1:], plain["estimate"][1:], 1e-6)
    assert_allclose(found["std_error"], plain["std_error"], 1e-6)


def test_a_variance_stops_at_zero_and_keeps_its_error(sample):
    sample["y"] -= sample.groupby("school")["y"].transform("mean")
    fit = pi.analyze(sample, "y ~ 1 + (1 | school)", weights="w")
    assert fit.table["estimate"].iloc[1] == 0 < fit.table["std_error"].iloc[1]
    assert "singular fit" in fit.notes[0]


def test_effects_that_are_one_and_the_same_are_refused(sample):
    with pytest.raises(pi.FitError, match="cannot be told apart"):
        pi.analyze(
            sample.assign(again=-sample["school"]), "y ~ (1 | school) + (1 | again)", weights="w"
        )


@pytest.mark.r
def test_the_r_engine_says_that_it_has_no_twin(sample):
    with pytest.raises(pi.InputError, match="R has no mixed model"):
        rbridge.analyze(sample, FORMULA, weights="w")


def test_a_variance_at_zero_leaves_the_others_as_they_are_without_it(sample):
    sample["area"] = sample["school"] // 16
    sample["y"] -= sample.groupby("area")["y"].transform("mean")
    both = pi.analyze(sample, "y ~ 1 + (1 | area/school)", weights="w")
    alone = pi.analyze(sample, "y ~ 1 + (1 | school)", weights="w").table["estimate"]
    assert both.table["estimate"].iloc[1] == 0
    assert_allclose(both.table["estimate"][2:], alone[1:], 1e-3)
    assert 0 < pi.icc(both).table.loc["area", "ci_high"] < 0.1
