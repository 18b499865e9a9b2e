import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pyimpute
from pyimpute import InputError


@pytest.mark.parametrize("link", ["logistic", "probit", "loglog", "cloglog", "cauchit"])
def test_profile_limits_are_where_the_deviance_rises_by_the_quantile(data, link):
    few = data.iloc[:25]
    fit = pyimpute.polr("y ~ x + z", few, link=link)
    low, high = fit.conf_int(0.01, method="profile").loc["x"]
    assert low < fit.params["x"] < high
    for limit in (low, high):
        held = pyimpute.polr("y ~ z", few, offset=limit * few.x, link=link)
        assert held.deviance - fit.deviance == pytest.approx(stats.chi2.ppf(0.99, 1), abs=1e-6)


def test_profile_of_a_single_slope(pi, data):
    fit = pi.polr("y ~ x", data)
    held = pyimpute.polr("y ~ 1", data, offset=fit.conf_int(method="profile").iloc[0, 1] * data.x)
    assert held.deviance - fit.deviance == pytest.approx(3.841459, abs=1e-3)


def test_wald_intervals_and_summary(data):
    fit = pyimpute.polr("y ~ x + g", data)
    assert_allclose(fit.conf_int(0.1)["ci_high"], fit.params + stats.norm.ppf(0.95) * fit.bse)
    assert_allclose(fit.summary().table["p_value"], 2 * stats.norm.sf(abs(fit.params / fit.bse)))
    assert fit.terms == {"x": ["x"], "g": ["g[T.b]", "g[T.c]"]}
    with pytest.raises(InputError, match="alpha"):
        fit.conf_int(0.95)


def test_loglike_matches_by_name(pi, data):
    fit = pi.polr("y ~ x + g", data)
    assert fit.loglike(fit.params[::-1]) == pytest.approx(fit.llf, rel=1e-12)
    assert fit.loglike(-fit.params) == -np.inf
    with pytest.raises(InputError, match="one value for each"):
        fit.loglike(fit.slopes)


def test_new_rows_use_the_fits_levels_and_transforms(pi, data):
    fit = pi.polr("y ~ scale(x) * g + bs(z, df=4) + offset(z / 2)", data, offset="x")
    new = data.drop(columns="y").iloc[[9, 4, 4, 7]].copy()
    new.iloc[3, 0] = np.nan
    chances = fit.predict(new)
    assert_allclose(chances.iloc[:3], fit.predict().loc[[9, 4, 4]])
    assert_allclose(chances.iloc[:3].sum(axis=1), 1)
    likeliest = fit.predict_class(new)
    assert list(likeliest.iloc[:3]) == list(chances.iloc[:3].idxmax(axis=1))
    assert chances.iloc[3].isna().all() and pd.isna(likeliest.iloc[3])


def test_new_rows_that_cannot_be_predicted(pi, data):
    fit = pi.polr("y ~ x + g", data)
    assert fit.predict(data.assign(x=np.nan)).isna().all(axis=None)
    with pytest.raises(InputError, match="'d', which the fit never saw"):
        fit.predict(data.assign(g="d"))
    with pytest.raises(InputError, match="needs 'x'"):
        fit.predict(data[["g"]])
    with pytest.raises(InputError, match="offset="):
        pi.polr("y ~ x", data, offset=data.z).predict(data)


def test_likelihood_ratio_of_a_saturated_binary_model_is_g2(pi, data):
    data["high"] = data.y > 2
    test = pi.lr_test(pi.polr("high ~ g", data), pi.polr("high ~ 1", data))
    table = stats.chi2_contingency(pd.crosstab(data.g, data.high), lambda_="log-likelihood")
    assert (test.statistic, test.df, test.p_value) == pytest.approx(
        (table.statistic, table.dof, table.pvalue)
    )


def test_likelihood_ratio_needs_nested_fits_to_the_same_rows(data):
    def fit(formula, rows=data, **options):
        return pyimpute.polr(formula, rows, **options)

    chain = pyimpute.lr_test(fit("y ~ x + z"), fit("y ~ offset(x)"), fit("y ~ I(x - 1)"))
    assert list(chain.table["parameters"]) == [3, 4, 5]
    for other, message in (
        (fit("y ~ z + g"), "not nested"),
        (fit("y ~ x"), "not nested"),
        (fit("y ~ x + z", link="probit"), "not nested"),
        (fit("y ~ x + z", data.iloc[1:]), "same responses"),
        (fit("y ~ x + z", survey=True), "not chi-square"),
    ):
        with pytest.raises(InputError, match=message):
            pyimpute.lr_test(fit("y ~ x"), other)


def test_copies_within_a_cluster_add_no_information(pi, data):
    single = pi.polr("y ~ x + g", data, survey=True)
    copied = pi.polr(
        "y ~ .", pd.concat([data] * 3).drop(columns="z").reset_index(), cluster="index"
    )
    assert_allclose(copied.covariance, single.covariance, atol=1e-7)
    assert copied.df_resid == single.df_resid == 299
    assert_allclose(single.bse, pyimpute.polr("y ~ x + g", data).bse, rtol=0.15)


def test_the_scale_of_sampling_weights_does_not_matter(data):
    design = {"strata": data.index % 4, "cluster": data.index % 12}
    small, large = (
        pyimpute.polr("y ~ x", data, weights=(data.y + 1) * scale, **design)
        for scale in (1e-6, 1e6)
    )
    assert_allclose(small.covariance, large.covariance, rtol=1e-9)
    assert (small.df_resid, small.nobs, small.llf) == (8, 300, pytest.approx(large.llf))
    assert_allclose(small.conf_int()["ci_high"], small.params + stats.t.ppf(0.975, 8) * small.bse)
    with pytest.raises(InputError, match="no likelihood to profile"):
        small.conf_int(method="profile")


@pytest.mark.r("survey", "MASS")
def test_national_survey_with_whole_clusters_missing(national):
    import rbridge

    design = {"weights": "weight", "strata": "stratum", "cluster": "psu"}
    ours, theirs = (
        pi.polr("Q59 ~ Q39 + factor(sex)", national, **design) for pi in (pyimpute, rbridge)
    )
    assert_allclose(ours.params, theirs.params, atol=1e-6)
    assert_allclose(ours.bse, theirs.bse, rtol=1e-4)
