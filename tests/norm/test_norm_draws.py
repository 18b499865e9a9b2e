"""Draws against closed-form posteriors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from pyimpute import norm
from pyimpute._support import workers
from pyimpute.norm import native
from pyimpute.norm.arithmetic import patterns
from pyimpute.norm.draws import NormProblem
from pyimpute.norm.kernels.gaps import STRETCH
from pyimpute.norm.prior import NONINFORMATIVE
from pyimpute.sampling.job import Run
from validation.synthetic import normal_data, with_gaps

PRIOR = norm.NormalInverseWishart(2.5, 4, [1, -1, 4], [[3, 2, -1], [2, 12, 4], [-1, 4, 30]])
COMPLETE = normal_data(8, 3)
# The pattern of eight rows is condensed; that of two is not.
MONOTONE = normal_data(24, 3)
MONOTONE.iloc[14:, 2] = MONOTONE.iloc[22:, 1] = np.nan


def assert_follows(draws, distribution):
    assert stats.kstest(draws, distribution.cdf).pvalue > 1e-4


def assert_posterior(means, covs, data, prior):
    """Each column's regression on those before it has the textbook Bayesian posterior."""
    values = np.column_stack([np.ones(len(data)), data])
    p = data.shape[1]
    for j in range(p):
        seen = values[~np.isnan(values[:, j + 1]), : j + 2]
        products = seen.T @ seen + prior.cross_products(p)[: j + 2, : j + 2]
        fitted = np.linalg.solve(products[:-1, :-1], products[:-1, -1])
        squares = products[-1, -1] - fitted @ products[:-1, -1]

        slopes = np.linalg.solve(covs[:, :j, :j], covs[:, :j, j, None])[:, :, 0]
        variances = covs[:, j, j] - (slopes * covs[:, :j, j]).sum(axis=1)
        intercepts = means[:, j] - (slopes * means[:, :j]).sum(axis=1)
        assert_follows(squares / variances, stats.chi2(len(seen) + prior.df - (p - 1 - j)))
        errors = np.column_stack([intercepts, slopes]) - fitted
        for scores in (errors @ np.linalg.cholesky(products[:-1, :-1])).T:
            assert_follows(scores / np.sqrt(variances), stats.norm)


@pytest.mark.parametrize("prior", [NONINFORMATIVE, PRIOR])
def test_da_on_complete_data(pi, prior):
    draws = pi.norm.da(COMPLETE, steps=5_000, seed=1, prior=prior)
    assert (draws.mean.shape, draws.cov.shape) == ((5_000, 3), (5_000, 3, 3))
    assert_posterior(draws.mean, draws.cov, COMPLETE, prior)


@pytest.mark.parametrize("prior", [NONINFORMATIVE, PRIOR])
def test_da_on_monotone_data(prior):
    draws = norm.da(MONOTONE, steps=300_000, seed=1, prior=prior)
    assert_posterior(draws.mean[::30], draws.cov[::30], MONOTONE, prior)


@pytest.mark.parametrize("prior", [NONINFORMATIVE, PRIOR])
def test_mda_on_monotone_data_draws_independently(prior):
    draws = norm.mda(MONOTONE, steps=20_000, seed=1, prior=prior)
    assert_posterior(draws.mean, draws.cov, MONOTONE, prior)
    assert abs(np.corrcoef(draws.mean[1:, 2], draws.mean[:-1, 2])[0, 1]) < 0.03


@pytest.mark.parametrize("prior", [NONINFORMATIVE, PRIOR])
def test_monotone_data_in_any_column_order_need_no_chain(prior):
    shuffle, back = np.array([2, 0, 1]), np.array([1, 2, 0])
    mean, scale = prior.arrays(3)
    shuffled = norm.NormalInverseWishart(
        prior.tau, prior.df, mean[shuffle], scale[np.ix_(shuffle, shuffle)]
    )
    y = np.asfortranarray(MONOTONE.iloc[:, shuffle])
    drawn = native.imputations(NormProblem(y, shuffled), Run(6_000, seed=1), None)
    assert drawn.steps == 0
    assert_posterior(drawn.means[:, back], drawn.covs[:, back[:, None], back], MONOTONE, prior)


@pytest.mark.parametrize("steps", [None, 40])
def test_an_imputed_cell_follows_its_predictive_t(steps):
    y = np.array(normal_data(14, 2), order="F")
    y[9:, 1] = np.nan
    line = stats.linregress(*y[:9].T)
    residuals = y[:9, 1] - line.intercept - line.slope * y[:9, 0]
    cells = native.imputations(NormProblem(y, NONINFORMATIVE), Run(3_000, seed=1), steps).cells
    for x, draws in zip(y[9:, 0], cells.T, strict=True):
        leverage = 1 / 9 + (x - y[:9, 0].mean()) ** 2 / (9 * y[:9, 0].var())
        spread = np.sqrt(residuals @ residuals / 8 * (1 + leverage))
        assert_follows(draws, stats.t(8, line.intercept + line.slope * x, spread))


def test_draw_parameters(pi):
    draws = pi.norm.draw_parameters(PRIOR, size=3_000, seed=1)
    assert_posterior(draws.mean, draws.cov, COMPLETE.iloc[:0], PRIOR)


def test_impute_draws_from_the_conditional_normal(pi):
    data = pd.DataFrame({"a": np.nan, "b": np.linspace(-9, 9, 3_000)})
    completed = pi.norm.impute(data, ([10, 1], [[5, 2], [2, 4]]), seed=1)
    assert_follows(completed["a"] - (data["b"] - 1) / 2, stats.norm(10, 2))


@pytest.mark.parametrize("gaps", [20, 21])
def test_a_seed_replays_after_an_odd_or_even_number_of_draws(pi, gaps):
    data = normal_data(50, 2)
    data.iloc[:gaps, 1] = np.nan
    fit = pi.norm.em(data)
    first, second, third = (pi.norm.impute(data, fit, seed=seed) for seed in (1, 1, 2))
    assert first.equals(second)
    assert not first.equals(third)
    chain = pi.norm.da(data, steps=3)
    assert_array_equal(chain.cov, pi.norm.da(data, steps=3, seed=chain.seed).cov)


@pytest.mark.parametrize("sampler", [norm.da, norm.mda])
def test_where_a_chain_is_interrupted_changes_nothing(sampler, monkeypatch):
    data = with_gaps(normal_data(50, 4), 0.3)
    whole = sampler(data, steps=20, seed=1)
    monkeypatch.setattr(patterns, "_UNINTERRUPTED_SECONDS", 0)
    monkeypatch.setattr(workers, "_SLICE_SECONDS", 0)
    assert_array_equal(sampler(data, steps=20, seed=1).cov, whole.cov)


def test_a_chain_goes_on_from_its_last_draw(pi):
    chain = pi.norm.da(MONOTONE, steps=5, seed=1)
    results = [pi.norm.da(MONOTONE, steps=2, seed=2, start=start) for start in (chain, chain[-1])]
    assert_allclose(results[0].mean, results[1].mean)
    assert not np.allclose(results[0].mean, pi.norm.da(MONOTONE, steps=2, seed=2).mean)
    assert "5 draws" in repr(chain)


@pytest.mark.parametrize("uninterrupted_seconds", [1, 1e-6])
def test_every_row_of_a_long_table_is_drawn_from_its_own_conditional(
    monkeypatch, uninterrupted_seconds
):
    monkeypatch.setattr(patterns, "_UNINTERRUPTED_SECONDS", uninterrupted_seconds)
    y = np.asfortranarray(with_gaps(normal_data(2 * STRETCH + 77, 4), 0.3))
    mean, cov = np.arange(4.0), np.eye(4) + 1
    gaps, noise, drawn = np.isnan(y), np.zeros(y.shape), y.copy()
    noise.T[gaps.T] = np.random.default_rng(1).standard_normal(gaps.sum())
    drawn.T[gaps.T] = native.impute(y, (mean, cov), np.random.default_rng(1))
    precision = np.linalg.inv(cov)
    for pattern in np.unique(gaps, axis=0):
        rows = (gaps == pattern).all(axis=1)
        root = np.linalg.cholesky(precision[np.ix_(pattern, pattern)])
        scores = (drawn[rows] - mean) @ precision[:, pattern]
        assert_allclose(scores, noise[rows][:, pattern] @ root.T, atol=1e-9)
