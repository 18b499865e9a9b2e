"""The array-level samplers under `impute`."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

from pyimpute import ConvergenceWarning, norm
from pyimpute._support.engine import NATIVE
from pyimpute.emb import native as emb
from pyimpute.emb.engine import EmbProblem
from pyimpute.norm import convergence, native
from pyimpute.norm.draws import CellPriors, Constraints, NormProblem, SingularError
from pyimpute.norm.engine import NORM
from pyimpute.norm.prior import NONINFORMATIVE
from pyimpute.sampling import mixing
from pyimpute.sampling.job import Run
from rbridge.engines import R
from validation.synthetic import normal_data, with_gaps


def standardised(data):
    return np.asfortranarray((data - data.mean()) / data.std(ddof=0))


Y = standardised(with_gaps(normal_data(200, 4), 0.3))
GAP_COLUMNS, GAP_ROWS = np.isnan(Y.T).nonzero()


def normal(engine, y, run, steps=None, **options):
    return engine[NORM].imputations(NormProblem(y, NONINFORMATIVE, **options), run, steps)


def bootstrapped(y, run, **options):
    return emb.imputations(EmbProblem(y, **options), run)


SAMPLERS = [
    partial(normal, NATIVE),
    bootstrapped,
    pytest.param(partial(normal, R), marks=pytest.mark.r("norm")),
]
each_sampler = pytest.mark.parametrize("sample", SAMPLERS, ids=["norm", "emb", "r"])
each_engine = pytest.mark.parametrize(
    "engine", [NATIVE, pytest.param(R, marks=pytest.mark.r("norm"))], ids=["python", "r"]
)


@each_sampler
@pytest.mark.parametrize("monotone", [False, True])
def test_cells_go_down_each_column_in_turn(sample, monotone):
    data = normal_data(200, 4, correlation=0.9999).iloc[:, ::-1]
    y = standardised(with_gaps(data, 0.2, monotone=monotone))
    cells = sample(y, Run(2, seed=1)).cells
    columns, rows = np.isnan(y.T).nonzero()
    for column in range(1, 4):
        here = columns == column
        assert np.corrcoef(cells[1, here], y[rows[here], 0])[0, 1] > 0.99


@each_sampler
def test_workers_and_m_change_no_draw(sample):
    three = sample(Y, Run(3, seed=1, workers=1))
    assert_array_equal(sample(Y, Run(4, seed=1, workers=2)).cells[:3], three.cells)
    assert len(np.unique(three.cells)) == three.cells.size


def test_batches_change_no_exact_draw(monkeypatch):
    y = standardised(with_gaps(normal_data(5_000, 4), 0.2, monotone=True))
    bounds = Constraints(np.full(4, -2.0), np.full(4, 2.0))
    monkeypatch.setattr(native, "_SECONDS_TOGETHER", 60)
    together = normal(NATIVE, y, Run(5, seed=1), constraints=bounds)
    monkeypatch.setattr(native, "_SECONDS_TOGETHER", 0)
    alone = normal(NATIVE, y, Run(3, seed=1, workers=2, first=2), constraints=bounds)
    assert together.steps == 0
    assert_array_equal(together.cells[2:], alone.cells)


@each_sampler
def test_bounds_truncate_by_redrawing(sample):
    y = standardised(with_gaps(normal_data(2_000, 2, correlation=0), 0.5))
    bounds = Constraints(np.array([-np.inf, -0.5]), np.array([np.inf, 1.0]))
    drawn = sample(y, Run(1, seed=1), constraints=bounds)
    mean, sd = drawn.means[0, 1], drawn.covs[0, 1, 1] ** 0.5
    truncated = stats.truncnorm((-0.5 - mean) / sd, (1 - mean) / sd, mean, sd)
    assert drawn.clamped == 0
    assert stats.kstest(drawn.cells[0], truncated.cdf).pvalue > 1e-4


@each_sampler
def test_unreachable_bounds_clamp(sample):
    bounds = Constraints(np.array([-9.0, -9, 50, -9]), np.full(4, 60.0), max_redraws=2)
    drawn = sample(Y, Run(2, seed=1), constraints=bounds)
    assert (drawn.cells[:, GAP_COLUMNS == 2] == 50).all()
    assert drawn.clamped == 2 * (GAP_COLUMNS == 2).sum()


@each_sampler
def test_a_singular_model_names_its_column(sample):
    with pytest.raises(SingularError) as caught:
        sample(np.asfortranarray(Y[:, [0, 1, 0, 2]]), Run(2, seed=1))
    assert pickle.loads(pickle.dumps(caught.value)).position == 2


@each_engine
def test_chains_are_as_long_as_the_rate_asks(engine):
    y = standardised(with_gaps(normal_data(200, 3), 0.6))
    drawn = normal(engine, y, Run(2, seed=1))
    assert drawn.rate**drawn.steps <= 1e-3 < drawn.rate ** (drawn.steps - 1)
    assert drawn.traced == (1, 2)
    assert drawn.traces.shape == (2, drawn.steps, 4)
    sds = np.sqrt(drawn.covs.diagonal(axis1=1, axis2=2))
    assert_allclose(drawn.traces[:, -1], np.hstack([drawn.means[:, 1:], sds[:, 1:]]))
    assert normal(engine, y, Run(2, seed=1), steps=3).steps == 3


def test_a_chain_that_is_cut_short_warns():
    with pytest.warns(ConvergenceWarning, match="ridge"):
        assert convergence.chain_length(1.0) == (mixing.MOST_STEPS, False)


def test_a_resample_is_fitted_as_if_its_rows_were_copied():
    run = Run(1, seed=1)
    expected = norm.em(Y[run.stream(0).integers(len(Y), size=len(Y))], tol=1e-12)
    drawn = bootstrapped(Y, run, tol=1e-12)
    assert_allclose(drawn.means[0], expected.mean, atol=1e-9)
    assert_allclose(drawn.covs[0], expected.cov, atol=1e-9)


def test_a_fractional_ridge_counts():
    drawn = bootstrapped(Y, Run(2, seed=1), ridge=0.9, bootstrap=False, tol=1e-12)
    assert_allclose(drawn.covs[1], norm.em(Y, prior=norm.Ridge(0.9), tol=1e-12).cov, atol=1e-9)


def test_resamples_without_a_rare_flag_are_redrawn_and_counted():
    data = normal_data(25, 7).assign(flag=np.eye(25)[0])
    data.iloc[20:, 1] = np.nan
    drawn = bootstrapped(standardised(data), Run(50, seed=1))
    assert drawn.redraws > 10
    assert np.isfinite(drawn.cells).all()


def test_hopeless_resampling_suggests_a_ridge():
    data = normal_data(24, 21)
    data.iloc[0, 1] = np.nan
    with pytest.raises(SingularError, match=r"bootstrap.*ridge"):
        bootstrapped(standardised(data), Run(2, seed=1))
    assert bootstrapped(standardised(data), Run(2, seed=1), ridge=1).redraws == 0


@pytest.mark.parametrize("bounded", [False, True])
def test_a_cell_prior_adds_its_precision_to_the_draw(bounded):
    y = np.asfortranarray(Y[:, :2])
    priors = CellPriors(GAP_ROWS[3:4], np.array([1]), np.array([2.0]), np.array([0.5]))
    lowest = 1.0 if bounded else -np.inf
    bounds = Constraints(np.array([-np.inf, lowest]), np.full(2, np.inf), 6) if bounded else None
    drawn = bootstrapped(
        y, Run(500, seed=1), bootstrap=False, constraints=bounds, cell_priors=priors
    )
    mean, cov = drawn.means[0], drawn.covs[0]
    slope = cov[0, 1] / cov[0, 0]
    own = 1 / (cov[1, 1] - slope * cov[0, 1])
    centre = (own * (mean[1] + slope * (y[GAP_ROWS[3], 0] - mean[0])) + 4 * 2) / (own + 4)
    sd = (own + 4) ** -0.5
    expected = stats.truncnorm((lowest - centre) / sd, np.inf, centre, sd)
    assert stats.kstest(drawn.cells[:, 3], expected.cdf).pvalue > 1e-4


def test_cell_priors_act_as_noisy_measurements_in_em():
    y = np.array([[-1.0], [0], [0.5], [1], [np.nan], [np.nan], [np.nan]])
    priors = CellPriors(np.array([5, 4]), np.zeros(2, int), np.array([3.0, -2]), np.array([0.5, 2]))

    def deviance(at):
        sds = np.hypot(at[1], [0, 0, 0, 0, 0.5, 2])
        return -stats.norm.logpdf([-1, 0, 0.5, 1, 3, -2], at[0], sds).sum()

    best = optimize.minimize(deviance, [0, 1], tol=1e-9).x
    drawn = bootstrapped(y, Run(1, seed=1), bootstrap=False, tol=1e-10, cell_priors=priors)
    assert_allclose([drawn.means[0, 0], drawn.covs[0, 0, 0] ** 0.5], best, atol=1e-5)
