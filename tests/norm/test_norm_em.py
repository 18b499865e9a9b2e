"""EM and the log-likelihood against theory."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import invwishart, multivariate_normal

import pyimpute
from pyimpute import norm
from pyimpute.emb import native as emb
from pyimpute.emb.engine import EmbProblem
from validation.synthetic import normal_data, with_gaps

DATA = with_gaps(normal_data(60, 3), 0.3, "mar")
PRIOR = norm.NormalInverseWishart(2.5, 4, [1, -1, 4], [[3, 2, -1], [2, 12, 4], [-1, 4, 30]])


def loglik_by_row(values, mean, cov):
    return sum(
        multivariate_normal.logpdf(row[seen], mean[seen], cov[np.ix_(seen, seen)])
        for row, seen in zip(values, ~np.isnan(values), strict=True)
        if seen.any()
    )


def em_step_by_row(values, mean, cov):
    filled, spread = values.copy(), np.zeros_like(cov)
    for row, gap in zip(filled, np.isnan(values), strict=True):
        slopes = np.linalg.solve(cov[np.ix_(~gap, ~gap)], cov[np.ix_(~gap, gap)])
        row[gap] = mean[gap] + (row[~gap] - mean[~gap]) @ slopes
        spread[np.ix_(gap, gap)] += cov[np.ix_(gap, gap)] - cov[np.ix_(gap, ~gap)] @ slopes
    return filled.mean(axis=0), np.cov(filled.T, ddof=0) + spread / len(values)


def test_complete_data_give_the_sample_moments(pi):
    data = normal_data(20, 3)
    fit = pi.norm.em(data)
    pd.testing.assert_series_equal(fit.mean, data.mean())
    pd.testing.assert_frame_equal(fit.cov, data.cov() * 19 / 20)
    pd.testing.assert_frame_equal(fit.corr, data.corr())
    assert fit.converged
    assert fit.rate < 1e-6


def test_one_column(pi):
    fit = pi.norm.em(pd.DataFrame({"a": [1, np.nan, 2, 6]}))
    assert_allclose([fit.mean["a"], fit.cov.loc["a", "a"]], [3, 14 / 3])


def test_posterior_mode_of_complete_data(pi):
    data = normal_data(10, 3)
    away = data.mean().to_numpy() - PRIOR.mean
    scale = PRIOR.scale + 9 * np.cov(data.T) + 2.5 * 10 / 12.5 * np.outer(away, away)
    fit = pi.norm.em(data, prior=PRIOR)
    assert_allclose(fit.mean, PRIOR.mean + away * 10 / 12.5)
    assert_allclose(fit.cov, scale / (10 + 4 + 3 + 2))


def test_ridge_adds_rows_with_the_observed_variances(pi):
    spelled_out = norm.NormalInverseWishart(df=3, scale=3 * DATA.var(ddof=0))
    fits = [pi.norm.em(DATA, prior=prior, tol=1e-12) for prior in (norm.Ridge(3), spelled_out)]
    assert_allclose(fits[0].cov, fits[1].cov)


@given(st.integers(0, 999), st.integers(2, 9), st.sampled_from([0.05, 0.3, 0.6]), st.booleans())
def test_a_step_and_the_likelihood_match_the_row_by_row_formulas(seed, p, share, monotone):
    data = with_gaps(normal_data(40, p, seed=seed).round(), share, monotone=monotone, seed=seed)
    values = np.asfortranarray(data)
    mean, cov = np.arange(p) + 0.5, np.cov(normal_data(40, p, seed=seed + 1).T)
    assert_allclose(norm.loglik(data, (mean, cov)), loglik_by_row(values, mean, cov))
    means, covs = emb.em_path(EmbProblem(values, tol=np.inf), (mean, cov))
    for ours, expected in zip((means[1], covs[1]), em_step_by_row(values, mean, cov), strict=True):
        assert_allclose(ours, expected, atol=1e-9)


def test_hundreds_of_columns():
    data = with_gaps(normal_data(600, 150), 0.01)
    fit = norm.em(data, tol=1e-10)
    mean, cov = em_step_by_row(data.to_numpy(), fit.mean.to_numpy(), fit.cov.to_numpy())
    assert_allclose(fit.mean, mean, atol=1e-8)
    assert_allclose(fit.cov, cov, atol=1e-8)


def test_logpost_adds_the_priors_density(pi):
    def difference(mean, cov):
        density = invwishart.logpdf(cov, 4, PRIOR.scale)
        density += multivariate_normal.logpdf(mean, PRIOR.mean, cov / 2.5)
        at = mean, cov
        return pi.norm.logpost(DATA, at, prior=PRIOR) - pi.norm.loglik(DATA, at) - density

    assert_allclose(difference(np.zeros(3), np.eye(3)), difference(np.ones(3), np.eye(3) * 3 + 1))


def test_the_likelihood_never_falls_and_a_cap_is_reported(pi):
    with pytest.warns(pyimpute.ConvergenceWarning, match="max_iter"):
        fits = [pi.norm.em(DATA, max_iter=count, tol=1e-14) for count in range(1, 10)]
    assert [fit.iterations for fit in fits] == list(range(1, 10))
    assert not any(fit.converged for fit in fits)
    assert (np.diff([fit.loglik for fit in fits]) > 0).all()
    assert "NOT converged" in repr(fits[0])


def test_rate_is_the_largest_eigenvalue_of_the_em_map(pi):
    fit, upper = pi.norm.em(DATA, tol=1e-12), np.triu_indices(3)

    def step(vector):
        cov = np.zeros((3, 3))
        cov[upper] = cov.T[upper] = vector[3:]
        mean, cov = em_step_by_row(DATA.to_numpy(), vector[:3], cov)
        return np.append(mean, cov[upper])

    mode = np.append(fit.mean, fit.cov.to_numpy()[upper])
    jacobian = [(step(mode + 1e-6 * nudge) - mode) / 1e-6 for nudge in np.eye(9)]
    assert fit.rate == pytest.approx(np.linalg.eigvals(jacobian).real.max(), abs=2e-3)


def test_a_wide_table_has_the_same_rate_on_both_engines(pi):
    data = with_gaps(normal_data(200, 10), 0.2)
    assert pi.norm.em(data).rate == pytest.approx(norm.em(data).rate, abs=1e-4)


def test_acceleration_beats_plain_em():
    data = with_gaps(normal_data(300, 4), 0.7)
    data = (data - data.mean()) / data.std(ddof=0)
    means, _ = emb.em_path(EmbProblem(np.asfortranarray(data), tol=1e-8), (np.zeros(4), np.eye(4)))
    fit = norm.em(data)
    assert fit.iterations < len(means) / 3
    assert_allclose(fit.mean, means[-1], atol=1e-5)


def test_an_estimate_can_be_saved():
    fit = norm.em(DATA)
    assert pickle.loads(pickle.dumps(fit)).rate == fit.rate
