"""Single models against theory, other libraries, and the exact parts of mice."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import approx_fprime
from scipy.special import expit

import pyimpute as pi
import rbridge
from pyimpute.conditionals import Block, Column, draw, named, named_joint
from pyimpute.conditionals.categorical import fit_levels
from pyimpute.conditionals.least_squares import Line
from pyimpute.conditionals.likelihoods import Cumulative, Multinomial
from validation import column_problems as problems


@pytest.mark.parametrize("kind", [Cumulative, Multinomial])
def test_gradient_and_information_are_the_likelihoods(kind):
    fit = fit_levels(kind, replace(problems.unordered().given, memory={}))
    likelihood, point = fit.likelihood, fit.params * 0.9
    slope = approx_fprime(point, lambda params: likelihood.score(params)[0], 1e-6)
    bend = approx_fprime(point, lambda params: likelihood.score(params)[1], 1e-6)
    np.testing.assert_allclose(likelihood.score(point)[1], slope, atol=1e-3)
    np.testing.assert_allclose(likelihood.information(point), -bend, atol=1e-2)


def test_the_multinomial_maximum_is_statsmodels():
    rows = replace(problems.unordered().given, memory={})
    fit = fit_levels(Multinomial, rows, augmented=False)
    theirs = sm.MNLogit(rows.y, np.column_stack([rows.x - fit.centre, np.ones(300)])).fit(disp=0)
    np.testing.assert_allclose(fit.params, theirs.params.T.ravel(), atol=2e-3)


@pytest.mark.parametrize("kind", [Cumulative, Multinomial])
@pytest.mark.parametrize("stale", [[1.1, 0.9], [-40, 300]], ids=["near", "far"])
def test_a_warm_start_changes_no_fit(kind, stale):
    rows = replace(problems.unordered().given, memory={})
    cold = fit_levels(kind, replace(rows, memory={}))
    fit_levels(kind, replace(rows, x=rows.x / stale))
    np.testing.assert_allclose(fit_levels(kind, rows).params, cold.params, atol=5e-3)


def test_a_level_that_nobody_chose_is_never_drawn():
    rows = problems.unordered().given
    rows = replace(rows, y=2 * rows.y, column=replace(rows.column, levels=pd.RangeIndex(6)))
    for name in ("polr", "polyreg", "lda", "pmm", "cart"):
        assert set(draw(name, rows, seed=1)[0]) == {0, 2, 4}


def test_pmm_leaves_out_excluded_and_rare_donors():
    assert not {0, 1} & set(draw("pmm", problems.counts().given, seed=1, exclude=[0, 1])[0])
    rows = problems.unordered().given
    rarest = np.bincount(rows.y.astype(int))
    assert rarest.argmin() not in draw("pmm", rows, seed=1, trim=int(rarest.min()) + 1)
    with pytest.raises(pi.FitError, match="no donor"):
        draw("pmm", rows, exclude=[0, 1, 2])


def test_a_shift_takes_predictors_and_auxiliary_columns():
    rows, even = problems.regression(60).given, np.arange(960) % 2
    shifted = draw("mnar.norm", rows, seed=1, ums="2*x1 - 1e-1 + .5*even", umx={"even": even})
    expected = 2 * rows.rest.x[:, 0] - 0.1 + 0.5 * even[60:]
    np.testing.assert_allclose((shifted - draw("norm", rows, seed=1))[0], expected)
    with pytest.raises(pi.InputError, match="Did you mean 'x1'"):
        draw("mnar.norm", rows, ums="1 + 2*x11")


def test_lmer_is_statsmodels_reml():
    rows = problems.nested(10, 36).given
    fit, x = named("2l.lmer").fit(rows), sm.add_constant(rows.x)
    theirs = sm.MixedLM(rows.y, x, rows.clusters, x).fit()
    np.testing.assert_allclose(fit.sample.x @ fit.fixed, x @ theirs.fe_params, atol=2e-3)
    np.testing.assert_allclose(fit.effects, list(theirs.random_effects.values()), atol=5e-3)


@pytest.mark.parametrize("centred", [False, True])
def test_cluster_means_carry_a_contextual_effect(centred):
    rng = np.random.default_rng(2)
    clusters = np.arange(60).repeat(5)
    x = rng.normal(size=60)[clusters] + rng.normal(size=300)
    means = np.bincount(clusters, x)[clusters] / 5
    y, column = x - 3 * means + 0.3 * rng.normal(size=300), Column("y", "continuous", "")
    every = pi.conditionals.Rows(column, x[:, None], ("x",), y, clusters, np.array([3]))
    rows = replace(every.take(np.arange(200)), rest=every.take(np.arange(200, 300)))
    drawn = draw("2l.pan", rows, 5, seed=1, groupcenter_slope=centred).mean(axis=0)
    assert np.corrcoef(drawn, y[200:])[0, 1] > 0.95


def test_a_cluster_level_model_refuses_partly_known_clusters():
    with pytest.raises(pi.InputError, match="partly missing in 10 clusters"):
        draw("2lonly.norm", problems.nested(10, 36).given)


def test_the_joint_model_of_levels_recovers_their_links_and_resumes():
    rng = np.random.default_rng(3)
    x, shared = rng.normal(size=(2, 1200))
    level = np.column_stack([2 * shared, x, 0 * x]) + rng.normal(size=(1200, 3))
    whole = np.column_stack([x + shared, level.argmax(axis=1), rng.random(1200) < expit(x)])
    columns = [Column(k, "nominal" if k else "continuous", "", pd.RangeIndex(k)) for k in (0, 3, 2)]
    block = Block(tuple(columns), np.where(rng.random((1200, 3)) < 0.4, np.nan, whole), x[:, None])

    def moments(y):
        table = np.column_stack([x, y[:, 0], y[:, 1] == 0, y[:, 1] == 1, y[:, 2]])
        return np.append(np.corrcoef(table.T), table[:, 2:].mean(axis=0))

    model, known = named_joint("jomoImpute", n_burn=200, n_iter=20), ~np.isnan(block.y)
    filled = [model.draw_block(block, rng) for _ in range(5)]
    assert all((each[known] == whole[known]).all() for each in filled)
    np.testing.assert_allclose(np.mean([*map(moments, filled)], 0), moments(whole), atol=0.06)


@pytest.mark.r("mice", "rpart")
@pytest.mark.parametrize("make", [problems.unordered, lambda: problems.regression(300)])
def test_cart_has_rparts_leaves(make):
    """Each recipient then draws from the same donors."""
    rows = make().given
    rows = replace(rows, rest=rows.rest.take(np.arange(60)))
    ours, theirs = (each.conditionals.draw("cart", rows, 60, seed=1) for each in (pi, rbridge))
    assert np.isin(ours.T[:, :, None] - theirs.T[:, None], 0).any(axis=2).mean() > 0.93


@pytest.mark.parametrize("shape", [(0, 3), (1, 3), (6, 0), (7, 19)])
def test_a_line_predicts_any_number_of_rows(shape):
    rng = np.random.default_rng(1)
    x, (centre, slopes) = np.asfortranarray(rng.normal(size=shape)), rng.normal(size=(2, shape[1]))
    np.testing.assert_allclose(Line(centre, 2.0, slopes).at(x), 2 + (x - centre) @ slopes)
