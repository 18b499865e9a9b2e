"""Awkward and bad input, on both engines."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rbridge
from pyimpute import ConvergenceWarning, FitError, InputError, norm
from rbridge.errors import RWarning
from validation.synthetic import normal_data, with_gaps

DATA = with_gaps(normal_data(40, 3), 0.25)


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (-1000, 1e-3), (50_000, 1e6)])
def test_scale_and_offset_do_not_matter(pi, shift, factor):
    moved, prior = DATA * factor + shift, norm.Ridge(2)
    fit, moved_fit = pi.norm.em(DATA, prior=prior), pi.norm.em(moved, prior=prior)
    assert_allclose((moved_fit.mean - shift) / factor, fit.mean, atol=1e-5)
    assert_allclose(moved_fit.cov / factor**2, fit.cov, atol=1e-5)
    completed = pi.norm.impute(moved, moved_fit, seed=1)
    assert_allclose((completed - shift) / factor, pi.norm.impute(DATA, fit, seed=1), atol=1e-5)


def test_a_value_on_rs_missing_code_stays_observed(pi):
    # The code is the largest value plus 1000, here 1, which is also -999 once standardised.
    data = pd.DataFrame({"a": [-999.0, -1001, -999, -1001, np.nan]})
    assert pi.norm.em(data).mean["a"] == pytest.approx(-1000)


def test_completed_frames_keep_their_types(pi):
    data = DATA.assign(
        grade=pd.Categorical.from_codes(
            np.arange(40) % 4 - 1, ["low", "mid", "high"], ordered=True
        ),
        code=pd.Categorical.from_codes(np.arange(40) // 3 % 4 - 1, [1, 2, 4], ordered=True),
        flag=pd.array([True, None, False, False, True] * 8),
        count=pd.array([1, 5, 9, None, 2, 2, 7, 3] * 5),
        day=pd.date_range("2005-01-01", periods=40),
    ).rename(columns={"x1": 'é "1" `q()`'}, index=lambda row: f"r{row // 2}")
    before = data.copy()
    fit = pi.norm.em(data, prior=norm.Ridge(1))
    assert list(fit.mean.index) == list(data.columns[:-1])
    completed = pi.norm.impute(data, fit, seed=1)
    assert completed.notna().all(axis=None)
    pd.testing.assert_frame_equal(completed.mask(data.isna()), before)
    pd.testing.assert_frame_equal(data, before)


def test_levels_enter_by_their_scores(pi):
    levels = pd.Categorical([1, 2, 10, 10], ordered=True)
    labels = pd.Categorical(list("zzya"), list("zya"), ordered=True)
    assert_allclose(pi.norm.em(pd.DataFrame({"a": levels, "b": labels})).mean, [5.75, 1.75])


def test_blank_rows_change_no_estimate_and_are_imputed(pi):
    padded = DATA.reindex(range(45))
    fit = pi.norm.em(padded)
    assert_allclose(fit.cov, pi.norm.em(DATA).cov)
    assert pi.norm.impute(padded.tail(2), fit, seed=1).notna().all(axis=None)


def test_labelled_parameters_are_matched_by_name():
    fit = norm.em(DATA)
    assert norm.loglik(DATA[["x3", "x1", "x2"]], fit) == pytest.approx(fit.loglik)
    with pytest.raises(InputError, match="x3"):
        norm.loglik(DATA[["x1", "x2"]], fit)


@pytest.mark.parametrize(
    ("odd", "error"),
    [
        (0.1, InputError),
        (np.nan, InputError),
        ([1.0] + [np.nan] * 39, InputError),
        ([np.inf, 1.0] * 20, InputError),
        ([1e200, 1.0] * 20, InputError),
        (list("abcd") * 10, InputError),
        ([1.0, 4, 2] + [np.nan] * 37, FitError),
        (DATA["x1"] * 2, FitError),
        (DATA["x1"].mask(DATA.index < 15), FitError),
    ],
)
@pytest.mark.parametrize("function", ["em", "da"])
def test_a_useless_column_is_named(pi, function, odd, error):
    with pytest.raises(error, match="'odd'"):
        getattr(pi.norm, function)(DATA.assign(odd=odd))


def test_a_covariance_that_the_data_cannot_tell_is_reported(pi):
    data = normal_data(40, 3)
    data.iloc[:20, 1] = data.iloc[20:, 2] = np.nan
    with pytest.warns(ConvergenceWarning, match="'x2', 'x3' are never observed together"):
        assert pi.norm.em(data).rate == pytest.approx(1, abs=1e-3)


def test_a_loose_tolerance_does_not_hide_a_singularity(pi):
    with pytest.raises(FitError, match="'odd'"):
        pi.norm.em(DATA.assign(odd=DATA["x1"].mask(DATA.index < 15)), tol=1e-3)


def test_a_chain_that_turns_singular_is_an_error(pi):
    data = DATA.assign(odd=DATA["x1"].mask(DATA.index < 15))
    with pytest.raises(FitError, match="'odd'"):
        pi.norm.da(data, seed=1, start=(np.zeros(4), np.eye(4)))


@pytest.mark.parametrize("function", ["em", "da"])
def test_more_columns_than_rows_need_a_ridge(pi, function):
    data, fit = with_gaps(normal_data(6, 8), 0.1), getattr(pi.norm, function)
    with pytest.raises(FitError, match="Ridge"):
        fit(data)
    assert np.isfinite(np.asarray(fit(data, prior=norm.Ridge(8)).cov)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tol": 0}, "tol"),
        ({"max_iter": 0}, "max_iter"),
        ({"prior": 0.5}, "Ridge"),
        ({"prior": norm.NormalInverseWishart(scale=[1, 2])}, "3 columns"),
        ({"prior": norm.NormalInverseWishart(scale=-1)}, "semidefinite"),
        ({"prior": norm.NormalInverseWishart(mean=np.nan)}, "finite"),
        ({"start": np.zeros(3)}, "pair"),
        ({"start": (np.zeros(2), np.eye(2))}, "3 columns"),
        ({"start": (np.zeros(3), np.ones((3, 3)))}, "positive definite"),
        ({"start": (np.zeros(3), np.tri(3))}, "symmetric"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        norm.em(DATA, **options)


def test_refusals_before_any_draw():
    with pytest.raises(InputError, match="GiB"):
        norm.da(DATA, steps=10**9)
    with pytest.raises(InputError, match="df above 4"):
        norm.draw_parameters(norm.NormalInverseWishart(1, 0.5, np.zeros(5), 0.5))


@pytest.mark.r("norm")
def test_r_is_refused_gaps_after_column_31():
    data = normal_data(100, 33)
    data.iloc[:10, 30] = np.nan
    fit = rbridge.norm.em(data, tol=1e-10)
    assert_allclose(fit.cov, norm.em(data, tol=1e-10).cov, atol=1e-7)
    data.iloc[5:15, 31] = np.nan
    for call in (rbridge.norm.em, rbridge.norm.da, lambda data: rbridge.norm.impute(data, fit)):
        with pytest.raises(InputError, match="column 31"):
            call(data)


@pytest.mark.r("norm")
def test_rs_mda_comes_with_a_warning_and_no_prior():
    with pytest.warns(RWarning, match="too narrow"):
        rbridge.norm.mda(DATA, steps=2)
    with pytest.raises(InputError, match="no prior"):
        rbridge.norm.mda(DATA, prior=norm.Ridge(1))
