"""Skewed amounts, spikes, strong MAR and clusters, judged against the data before hiding."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pyimpute

ROWS = 8000


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def slopes(y, *predictors):
    matrix = np.column_stack([np.ones(len(y)), *predictors])
    return np.linalg.lstsq(matrix, np.asarray(y, dtype=float))[0][1:]


def hide(data, rng, **chances):
    return data.assign(
        **{name: data[name].mask(rng.random(len(data)) < p) for name, p in chances.items()}
    )


def error(statistic, imputations, complete):
    """The largest distance of the pooled statistics from the complete data's."""
    pooled = np.mean([statistic(each) for each in imputations], axis=0)
    return np.abs(pooled - statistic(complete)).max()


def amounts(rng):
    z, u, noise = rng.standard_normal((3, ROWS))
    return pd.DataFrame({"z": z, "u": u, "y": (rng.random(ROWS) < expit(z)) * np.exp(u + noise)})


def test_a_skewed_predictor_may_act_through_its_logarithm(rng):
    z, own, noise = rng.standard_normal((3, ROWS))
    data = pd.DataFrame({"x": np.exp(z / 2 + own), "z": z, "y": z + own + noise})
    imputations = pyimpute.impute(hide(data, rng, y=expit(z)), m=5, seed=1)
    assert error(lambda d: slopes(d.y, np.log(d.x), d.z), imputations, data) < 0.05


def test_whether_and_how_much_have_their_own_predictors(rng):
    data = amounts(rng)
    gappy = hide(data, rng, y=expit(data.z - 0.5))

    def statistic(d):
        return [(d.y == 0).mean(), *slopes(d.y > 0, d.z, d.u)]

    imputations = pyimpute.impute(gappy, m=5, seed=1)
    assert "y: many rows hold 0" in imputations.notes[0]
    assert error(statistic, imputations, data) < 0.02
    assert error(statistic, pyimpute.impute(gappy, m=5, seed=1, models={"y": "pmm"}), data) > 0.04


def test_a_spike_predicts_and_survives_a_chain(rng):
    data = amounts(rng).assign(v=lambda d: (d.y > 0) + rng.standard_normal(ROWS))
    gappy = hide(data, rng, y=0.3, v=0.3)
    imputations = pyimpute.impute(gappy, m=3, seed=1)
    assert error(lambda d: slopes(d.v, d.y > 0, d.z), imputations, data) < 0.08
    few = gappy[:2000]
    imputations, mirrored = (
        pyimpute.impute(d, m=3, seed=1) for d in (few, few.assign(y=100 - few.y))
    )
    assert mirrored.imputed("v").equals(imputations.imputed("v"))


def test_the_transformer_imputes_spikes(rng):
    data = amounts(rng)
    imputer = pyimpute.Imputer(random_state=1).fit(data)
    filled = imputer.transform(data.assign(y=np.nan))
    expected = slopes(data.y > 0, data.z, data.u)
    assert slopes(filled.y > 0, data.z, data.u) == pytest.approx(expected, abs=0.03)


def test_matching_follows_the_model_past_its_donors(rng):
    z, noise = rng.standard_normal((2, ROWS))
    data = pd.DataFrame({"z": z, "y": z + noise})
    gappy = hide(data, rng, y=z > 0.5)
    imputations = pyimpute.impute(gappy, m=10, seed=1, applies={"y": True})
    assert (imputations.imputed("y").max() > gappy.y.max()).all()
    assert "100% of the gaps are predicted beyond" in imputations.notes[0]
    assert error(lambda d: [*slopes(d.y, d.z), d.y.mean()], imputations, data) < 0.07
    scattered = pyimpute.impute(gappy := hide(data, rng, y=0.3), m=1, seed=1)
    assert not scattered.notes and scattered[0].y.isin(gappy.y).all()


@pytest.fixture
def schools(rng):
    school = np.arange(ROWS) // 8
    climate, funding = rng.standard_normal((2, ROWS // 8))[:, school]
    x = climate + rng.standard_normal(ROWS)
    y = 0.3 * x + climate + funding + rng.standard_normal(ROWS)
    return pd.DataFrame({"school": school, "x": x, "y": y, "funding": funding})


def test_slopes_within_and_between_clusters_are_both_kept(rng, schools):
    data = schools.drop(columns="funding")

    def statistic(d):
        means = d.groupby("school").transform("mean")
        return [*slopes(d.y, d.x - means.x, means.x), (d.y - means.y).var()]

    imputations = pyimpute.impute(hide(data, rng, y=0.5), m=10, seed=1, cluster="school")
    assert error(statistic, imputations, data) < 0.04


@pytest.mark.parametrize("context", [0, 0.7, -0.7])
def test_an_outcome_counts_once_in_its_cluster_and_keeps_a_contextual_effect(rng, context):
    family = np.arange(ROWS) // 4
    shared, level = 0.6 * rng.standard_normal((2, ROWS // 4))[:, family]
    x = pd.Series(shared + rng.standard_normal(ROWS))
    y = level + 0.5 * x + context * x.groupby(family).transform("mean") + rng.standard_normal(ROWS)
    data = pd.DataFrame({"family": family, "x": x, "y": y})

    def statistic(d):
        means = d.groupby("family").transform("mean")
        within, between = slopes(d.y, d.x - means.x, means.x)
        return [within, between, (means.y - between * means.x).var()]

    gappy = hide(data, rng, x=expit(y / y.std() - 0.5))
    imputations = pyimpute.impute(gappy, m=5, seed=1, formula="y ~ x + (1 | family)")
    assert error(statistic, imputations, data) < 0.05


def test_a_property_of_the_cluster_keeps_its_variance(schools):
    gappy = schools.assign(funding=schools.funding.mask(schools.school % 3 == 0))
    imputations = pyimpute.impute(gappy, m=5, seed=1, cluster="school")
    assert imputations[0].groupby("school").funding.var().mean() < 1e-3
    assert error(lambda d: [d.funding.var(), d.funding.corr(d.y)], imputations, schools) < 0.08
