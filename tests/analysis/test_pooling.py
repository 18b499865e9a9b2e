from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import pyimpute
from pyimpute import InputError
from pyimpute.analysis.rubin import rubin
from validation.completed_samples import hot_deck, survey_sample

COLUMNS = ["estimate", "std_error", "df", "statistic", "p_value", "ci_low", "ci_high", "riv", "fmi"]


@pytest.fixture(scope="module")
def imps():
    return hot_deck(survey_sample(100), 5)


@pytest.fixture(scope="module")
def fits(imps):
    return [smf.ols("y ~ x + flag", frame).fit() for frame in imps]


def subset(fit, terms):
    covariance = fit.cov_params().loc[terms, terms]
    return SimpleNamespace(params=fit.params[terms], cov_params=lambda: covariance, df_resid=97)


def test_textbook_values(pi):
    table = pi.pool_estimates([1, 2, 3, 4, 5], [5] * 5).table
    assert list(table.columns) == COLUMNS
    df, t = 256 / 9, 3 / 8**0.5
    low, high = stats.t.interval(0.95, df, 3, 8**0.5)
    expected = [3, 8**0.5, df, t, 2 * stats.t.sf(t, df), low, high, 0.6, (0.6 + 2 / (df + 3)) / 1.6]
    np.testing.assert_allclose(table.iloc[0], expected, rtol=1e-12)


def test_barnard_rubin_df_as_mice_prints_them():
    table = pyimpute.pool_estimates([1, 1.2, 1.1], [0.25] * 3, df_complete=18).table
    np.testing.assert_allclose(table[["df", "fmi"]].iloc[0], [15.160656, 0.155185], atol=1e-6)


def test_no_between_variance_has_no_floor(pi):
    assert pi.pool_estimates([0.1] * 3, [1] * 3).table.loc[0, "riv"] < 1e-30
    assert pi.pool_estimates([1] * 3, [1] * 3).table.loc[0, "df"] == np.inf
    assert pi.pool_estimates([1] * 3, [1] * 3, 20).table.loc[0, "df"] == pytest.approx(420 / 23)


def test_no_within_variance_leaves_no_df():
    row = pyimpute.pool_estimates([1, 2], [0, 0], df_complete=10).table.iloc[0]
    assert row[["df", "p_value", "ci_high", "fmi"]].tolist() == [0, 1, np.inf, 1]


def test_df_complete_overrides_the_fits(pi, fits):
    assert pi.pool(iter(fits)).estimates.df_complete == 97
    pooled = pi.pool(fits, df_complete=12)
    assert (pooled.table["df"] < 12).all()
    raw = pi.pool_estimates([f.params for f in fits], [f.bse**2 for f in fits], df_complete=12)
    pd.testing.assert_frame_equal(pooled.table, raw.table)


def test_terms_are_matched_by_name(pi, fits):
    shuffled = pi.pool([*fits[:4], subset(fits[4], ["flag", "Intercept", "x"])])
    pd.testing.assert_frame_equal(shuffled.table, pi.pool(fits).table)
    pd.testing.assert_frame_equal(shuffled.total, pi.pool(fits).total)


def test_variances_are_matched_by_name(fits):
    estimates = pd.DataFrame([fit.params for fit in fits])
    reversed_ = [fit.cov_params().iloc[::-1, ::-1] for fit in fits]
    pooled = pyimpute.pool_estimates(estimates, reversed_, 97)
    pd.testing.assert_frame_equal(pooled.total, pyimpute.pool(fits).total)


@pytest.mark.parametrize("which", [0, 3])
def test_a_missing_term_is_named_with_its_imputation(pi, fits, which):
    lacking = [*fits[:which], subset(fits[which], ["Intercept", "x"]), *fits[which + 1 :]]
    with pytest.raises(InputError, match=f"'flag' is missing from imputation {which + 1} of 5"):
        pi.pool(lacking)


def test_a_missing_threshold_is_named(imps):
    frames = [frame.astype({"item": int}) for frame in imps]
    frames[1] = frames[1][frames[1]["item"] < 4]
    with pytest.raises(InputError, match=r"'3\|4' is missing from imputation 2"):
        pyimpute.pool(pyimpute.polr("item ~ x", frame) for frame in frames)


def test_covariances_follow_their_definitions(fits):
    pooled = pyimpute.pool(fits)
    between = np.cov([fit.params for fit in fits], rowvar=False)
    np.testing.assert_allclose(pooled.between, between)
    np.testing.assert_allclose(pooled.total, sum(f.cov_params() for f in fits) / 5 + 1.2 * between)
    np.testing.assert_allclose(np.diag(pooled.total), pooled.table["std_error"] ** 2)
    assert np.isnan(pyimpute.pool_estimates(np.eye(2), np.ones((2, 2))).within.iloc[0, 1])


def test_other_statsmodels_fits(imps):
    arrays = pyimpute.pool(
        sm.OLS(d["y"].values, sm.add_constant(d["x"].values)).fit() for d in imps
    )
    assert list(arrays.table.index) == ["const", "x1"]
    multinomial = [smf.mnlogit("item ~ x", d.astype({"item": int})).fit(disp=0) for d in imps]
    slope = pyimpute.pool(multinomial).table.loc[("4", "x"), "estimate"]
    assert slope == pytest.approx(np.mean([fit.params.loc["x", 2] for fit in multinomial]))
    clustered = (smf.ols("y ~ x", d).fit("pinv", "cluster", {"groups": d["psu"]}) for d in imps)
    assert pyimpute.pool(clustered).estimates.df_complete == 3


def test_odds_ratios_leave_out_the_intercept(imps):
    pooled = pyimpute.pool(smf.logit("flag ~ x", frame).fit(disp=0) for frame in imps)
    ratios = pooled.odds_ratios()
    assert list(ratios.index) == ["x"]
    logs = pooled.table.loc["x", ["estimate", "ci_low", "ci_high"]]
    np.testing.assert_allclose(ratios.iloc[0, :3], np.exp(logs))


def test_odds_ratios_know_thresholds_and_links(imps):
    frames = [d.assign(band=pd.qcut(d["x"], 3), **{"mg/dl": d["y"]}) for d in imps]
    own = pyimpute.pool(pyimpute.polr("band ~ `mg/dl`", d) for d in frames).odds_ratios()
    models = [OrderedModel(d["band"].cat.codes, d[["mg/dl"]], distr="logit") for d in frames]
    theirs = pyimpute.pool(model.fit(method="bfgs", disp=0) for model in models).odds_ratios()
    pd.testing.assert_frame_equal(own.iloc[:, :1], theirs.iloc[:, :1], rtol=1e-3)
    for fits in (
        (pyimpute.polr("item ~ x", d, link="probit") for d in imps),
        (smf.glm("flag ~ x", d, family=sm.families.Poisson()).fit() for d in imps),
        pyimpute.analyze(imps, "y ~ x").fits,
    ):
        with pytest.raises(InputError, match="not log odds"):
            pyimpute.pool(fits).odds_ratios()


def test_monte_carlo_errors_are_the_jackknife(fits):
    pooled = pyimpute.pool(fits)
    errors = pooled.monte_carlo_errors()
    left_out = [pyimpute.pool(fits[:i] + fits[i + 1 :]).table[errors.columns] for i in range(5)]
    np.testing.assert_allclose(errors, 2 * np.std(left_out, axis=0), rtol=1e-7)
    np.testing.assert_allclose(errors["estimate"], np.sqrt(np.diag(pooled.between) / 5))


def test_the_imputations_needed_steady_the_standard_error():
    stream = np.random.default_rng(0)
    pilot = pyimpute.pool_estimates(stream.normal(size=400), np.ones(400))
    m = pilot.imputations_needed(cv=0.05)
    errors = rubin(stream.normal(size=(m, 4000)), np.ones((m, 4000))).std_error
    assert 0.04 < errors.std() / errors.mean() < 0.055
    assert pyimpute.pool_estimates([1, 1], [1, 1]).imputations_needed() == 2


@given(st.integers(2, 30), st.floats(1, 1e4), st.floats(1e-6, 1e6), st.integers(0, 99))
def test_rules_are_bounded_and_free_of_scale(m, df_complete, scale, seed):
    stream = np.random.default_rng(seed)
    estimates, variances = stream.normal(size=(m, 2, 3)), stream.gamma(2, size=(m, 2, 3))
    found = rubin(estimates, variances, df_complete)
    assert ((found.df > 0) & (found.df < df_complete) & (found.fmi > 0) & (found.fmi < 1)).all()
    scaled = rubin(estimates[::-1, 1, 2] * scale, variances[:, 1, 2] * scale**2, df_complete)
    assert scaled.p_value == pytest.approx(found.p_value[1, 2])


@pytest.mark.parametrize(
    ("estimates", "variances", "options", "message"),
    [
        ([1], [1], {}, "at least 2 imputations"),
        ([1, 2], [1], {}, "2 estimates but 1 variances"),
        ([1, np.nan], [1, 1], {}, "estimate nan .* imputation 2"),
        ([1, 2], [-1, 1], {}, "variance -1 in imputation 1"),
        ([[1, 2], [1, 2]], [1, 1], {}, "shape"),
        (["a", "b"], [1, 1], {}, "must be numbers"),
        (3, 1, {}, "must be numbers"),
        ([1, 2], [1, 1], {"df_complete": 0}, "positive"),
        ([1, 2], [1, 1], {"level": 95}, "between 0 and 1"),
    ],
)
def test_bad_numbers_are_refused(estimates, variances, options, message):
    with pytest.raises(InputError, match=message):
        pyimpute.pool_estimates(estimates, variances, **options)


def test_things_that_are_not_fits_are_refused(imps, fits):
    with pytest.raises(InputError, match="DataFrame is not a fitted model"):
        pyimpute.pool(imps)
    with pytest.raises(InputError, match="one fit for each imputation"):
        pyimpute.pool(fits[0])


def test_labels_stay_text_in_a_notebook():
    pooled = pyimpute.pool_estimates({"<b>": [1, 2]}, {"<b>": [1, 1]})
    assert "&lt;b&gt;" in pooled._repr_html_()
    assert "pooled over 2 imputations" in repr(pooled)
