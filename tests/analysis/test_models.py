import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import pyimpute as pi
import rbridge
from validation.cases.models import ANALYSES, DESIGNS, MIXED, imputations


@pytest.fixture(scope="module")
def imps():
    return imputations()


@pytest.fixture
def data(imps):
    return imps[0].copy()


def same_table(ours, theirs, tolerance=1e-6):
    assert_allclose(ours.table["estimate"], theirs.table["estimate"], tolerance, tolerance)
    assert_allclose(ours.table["std_error"], theirs.table["std_error"], tolerance)


@pytest.mark.r("MASS", "nnet", "survival", "survey")
@pytest.mark.parametrize("model", ANALYSES)
def test_r_fits_each_model_alike(data, model):
    for design in ("none", "clusters"):
        options = ANALYSES[model] | DESIGNS[design]
        same_table(pi.analyze(data, **options), rbridge.analyze(data, **options))


@pytest.mark.r("lme4")
@pytest.mark.parametrize("model", ["slopes", "uncorrelated", "crossed"])
def test_r_fits_each_mixed_model_alike(data, model):
    same_table(pi.analyze(data, MIXED[model]), rbridge.analyze(data, MIXED[model]), 1e-5)


@pytest.mark.parametrize("options", [*ANALYSES.values(), {"formula": MIXED["slopes"]}])
def test_fits_pool_to_the_table_and_predict_with_derivatives(imps, options):
    pooled = pickle.loads(pickle.dumps(pi.analyze(imps, **options)))
    pd.testing.assert_frame_equal(pi.pool(pooled.fits).table, pooled.table)
    predictor, params = pooled.fits[0].predictor, pooled.fits[0].params.to_numpy()
    rows, step = predictor.rows(imps[0].head()), np.linspace(1, 2, len(params)) * 1e-6
    change = predictor.values(rows, params + step) - predictor.values(rows, params - step)
    assert_allclose(predictor.gradient(rows, params) @ step, change / 2, atol=1e-12)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("poisson", "rate"),
        ("negative_binomial", "rate"),
        ("log_binomial", "prevalence"),
        ("modified_poisson", "prevalence"),
        ("gamma", "mean"),
        ("multinomial", "odds"),
        ("cox", "hazard"),
    ],
)
def test_ratios_are_named_for_what_they_are(data, model, name):
    pooled = pi.analyze(data, **ANALYSES[model])
    assert pooled.ratios().columns[0] == f"{name}_ratio"
    assert not pooled.ratios().index.str.contains("Intercept|theta").any()
    if name != "odds":
        with pytest.raises(pi.InputError, match="not log odds"):
            pooled.odds_ratios()


def test_a_binary_response_gets_prevalence_ratios(data):
    shares = data.groupby("flag")["rare"].mean()
    for options in ({"model": "poisson"}, {"link": "log"}):
        found = pi.analyze(data, "rare ~ flag", **options).ratios()
        assert_allclose(found["prevalence_ratio"], shares[1] / shares[0])


@pytest.mark.parametrize("model", [*ANALYSES])
def test_a_predictors_units_do_not_matter(data, model):
    options = ANALYSES[model] | {"formula": ANALYSES[model]["formula"].replace("*", "+")}
    plain = pi.analyze(data, **options).table["statistic"]
    moved = pi.analyze(data.assign(x=1e4 * data["x"] + 1e9), **options).table["statistic"]
    assert_allclose(*(each[~each.index.str.contains("Intercept")] for each in (plain, moved)), 1e-6)


@pytest.mark.parametrize(
    "model", ["poisson", "negative_binomial", "log_binomial", "modified_poisson", "cox"]
)
def test_separation_names_the_imputation_and_the_term(data, model):
    emptied = data.copy()
    emptied.loc[data["group"] == "c", ["count", "rare", "died"]] = 0
    with pytest.raises(pi.FitError, match=r"imputation 2 of 3.*for 'group\[T.c\]',"):
        pi.analyze([data, emptied, data], **ANALYSES[model])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("group ~ I(group == 'c')", {}, "no finite estimate|No maximum"),
        ("I(x > 0) ~ I(x + y / 9)", {"link": "log"}, "modified_poisson"),
        ("rare ~ x", {"model": "negative_binomial"}, "theta is infinite"),
        ("x ~ flag", {"model": "poisson"}, "cannot be negative"),
        ("cost ~ x", {"model": "poisson"}, "whole number"),
        ("count ~ x", {"model": "gamma"}, "positive amounts"),
        ("count ~ x", {"model": "log_binomial"}, "needs two"),
        ("time ~ x", {"model": "cox"}, "a time and an event"),
        ("Surv(time, died) ~ x", {"model": "linear"}, "takes no Surv"),
        ("Surv(time, group) ~ x", {}, "must be 0 or 1"),
        ("Surv(time, entry, died) ~ x", {}, "never at risk"),
        ("Surv(time, died) ~ flag + strata(flag)", {}, "varies within"),
        ("Surv(time) ~ x", {}, r"write Surv\(time, event\)"),
        ("y ~ x + strata(flag)", {}, "takes no Surv"),
        ("rare ~ x + (1 | school)", {"model": "logistic"}, "no random effects"),
        ("y ~ x + (1 | years)", {}, "more rows than effects"),
        ("y ~ (1 | school) + (x | school)", {}, "repeated or collinear"),
    ],
)
def test_what_cannot_be_fitted_is_refused(data, formula, options, message):
    with pytest.raises(pi.PyimputeError, match=message):
        pi.analyze(data, formula, **options)


@pytest.mark.r("lme4")
@pytest.mark.parametrize("inner", ["(1 | school:flag)", "(1 | rater)"])
def test_r_agrees_on_three_groupings_with_slopes(data, inner):
    formula = f"y ~ x + (1 | stratum) + (1 + x | school) + {inner}"
    same_table(pi.analyze(data, formula), rbridge.analyze(data, formula), 1e-5)


def test_a_balanced_mixed_model_is_the_analysis_of_variance():
    rng, groups, size = np.random.default_rng(0), 30, 5
    y = rng.normal(size=(groups, 1)) + rng.normal(size=(groups, size))
    between, within = size * y.mean(axis=1).var(ddof=1), y.var(axis=1, ddof=1).mean()
    frame = pd.DataFrame({"y": y.ravel(), "g": np.arange(groups).repeat(size)})
    fit = pi.analyze(frame, "y ~ (1 | g)", cluster="g")
    assert_allclose(fit.table["estimate"], [y.mean(), (between - within) / size, within], 1e-6)
    of_between, of_within = 2 * between**2 / (groups - 1), 2 * within**2 / (y.size - groups)
    variances = [between / y.size, (of_between + of_within) / size**2, of_within]
    assert_allclose(fit.table["std_error"] ** 2, variances, 1e-5)
    share = (between - within) / (between + (size - 1) * within)
    assert_allclose(pi.icc(fit).table["estimate"], share, 1e-6)
    # With equal groups, the estimate is the plain mean, under any clusters that hold them.
    pairs = frame["g"] // 2
    mixed, plain = (pi.analyze(frame, f, cluster=pairs) for f in ("y ~ (1 | g)", "y ~ 1"))
    assert_allclose(mixed.table.iloc[:1, :3], plain.table.iloc[:, :3])


def test_r_squared_under_a_design_has_the_jackknifes_error(data):
    def share(frame):
        return smf.wls("y ~ x", frame, weights=frame["years"]).fit().rsquared

    data = data.head(120)
    found = pi.r_squared(pi.analyze(data, "y ~ x", weights="years")).table.iloc[0]
    left_out = np.array([share(data.drop(at)) for at in data.index])
    assert found["estimate"] == pytest.approx(share(data))
    assert found["std_error"] == pytest.approx(np.sqrt(119 * left_out.var()), rel=0.05)


@pytest.mark.parametrize(
    ("terms", "count"),
    [("poly(x,2)", 2), ("group:flag", 2), ("flag * group", 5), ('I(group=="b"):y', 2)],
)
def test_d1_takes_terms_as_a_formula_spells_them(imps, terms, count):
    fit = pi.analyze(imps, "cost ~ poly(x, 2) + flag * group + y:I(group == 'b')")
    assert pi.d1(fit, terms=terms).df1 == count


def test_joint_tests_cover_the_new_models(imps):
    assert pi.d1(pi.analyze(imps, "group ~ x + flag"), terms="x").df1 == 2
    families = {
        "poisson": sm.families.Poisson(),
        "gamma": sm.families.Gamma(sm.families.links.Log()),
    }
    for model, family in families.items():
        formulas = ("time ~ x + flag", "time ~ x")
        ours = pi.d3(*(pi.analyze(imps, each, model) for each in formulas))
        theirs = pi.d3(*([smf.glm(f, d, family=family).fit() for d in imps] for f in formulas))
        assert ours.statistic == pytest.approx(theirs.statistic, rel=1e-4)


@pytest.mark.filterwarnings("ignore")
def test_other_packages_cox_fits_pool_to_ours(imps):
    lifelines = pytest.importorskip("lifelines")
    ours = pi.analyze(imps, "Surv(time, died) ~ x + flag")
    frames = [frame[["time", "died", "x", "flag"]] for frame in imps]
    for fits in (
        [lifelines.CoxPHFitter().fit(frame, "time", "died") for frame in frames],
        [smf.phreg("time ~ x + flag", d, status=d["died"], ties="efron").fit() for d in frames],
    ):
        theirs = pi.pool(fits)
        assert theirs.estimates.df_complete == imps[0]["died"].sum() - 2
        assert_allclose(theirs.ratios()["hazard_ratio"], ours.ratios()["hazard_ratio"], 1e-4)
    robust = lifelines.CoxPHFitter().fit(frames[0], "time", "died", robust=True)
    assert_allclose(pi.pool([robust, robust]).table["std_error"], robust.standard_errors_)


def test_notes_say_how_a_predictor_of_few_levels_entered(data):
    pooled = pi.analyze(data, "y ~ psu + group + x + flag")
    assert "with one slope: psu. For a term for each level, write factor(psu)" in pooled.notes[0]
    assert "each level: group." in pooled.notes[1]
    assert not pi.analyze(data, "y ~ factor(psu) + x").notes
