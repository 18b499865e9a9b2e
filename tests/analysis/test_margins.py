"""Contrasts, margins and predictions against theory. `validate --only margins` sets them by R."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyimpute as pi
from validation.completed_samples import hot_deck, survey_sample

DESIGN = {"weights": "weight", "strata": "stratum", "cluster": "psu"}
POINT = ["estimate", "std_error", "df"]


@pytest.fixture(scope="module")
def imps():
    return hot_deck(survey_sample(400, seed=2), 3, **DESIGN)


@pytest.fixture(scope="module")
def linear(imps):
    return pi.analyze(imps, "y ~ x + group")


@pytest.fixture(scope="module")
def logistic(imps):
    return pi.analyze(imps, "flag ~ x + group")


def same(found, expected, columns=POINT):
    assert_allclose(found[columns].to_numpy(), expected[columns].to_numpy(), rtol=1e-7)


@pytest.mark.parametrize(
    "given",
    [
        "`group[T.c]` - `group[T.b]`",
        {"group[T.c]": 1, "group[T.b]": -1},
        {"c less b": {"group[T.c]": 1, "group[T.b]": -1}},
        [0, 0, -1, 1],
        np.array([[0, 0, -1, 1]]),
        pd.DataFrame({"group[T.b]": [-1], "group[T.c]": [1]}),
    ],
)
def test_a_contrast_is_the_coefficient_under_another_reference(imps, logistic, given):
    other = pi.analyze(imps, "flag ~ x + relevel(group, 'b')")
    found = pi.contrast(logistic, given)
    same(found.table, other.table.iloc[[-1]])
    assert_allclose(found.odds_ratios().iloc[0], other.odds_ratios().iloc[-1], rtol=1e-6)


def test_a_combination_is_transformed_before_it_is_pooled(linear):
    each = np.exp(linear.estimates.values[:, 1])
    expected = pi.pool_estimates(each, each**2 * linear.estimates.variances[:, 1], 15)
    same(pi.contrast(linear, "exp(x)").table, expected.table)


@pytest.mark.parametrize("given", ["exp(x)", "x + 1", "Intercept + x", "x * x / `group[T.b]`"])
def test_only_a_log_odds_ratio_has_an_odds_ratio(logistic, given):
    with pytest.raises(pi.InputError, match="log"):
        pi.contrast(logistic, given).odds_ratios()


def test_differences_between_groups_are_the_saturated_models(imps):
    found = pi.contrast(pi.means(imps, "y", by="group"), between="group", reference="a")
    assert list(found.table.index) == ["b vs a", "c vs a"]
    same(found.table, pi.analyze(imps, "y ~ group").table[1:], POINT[:2])
    slopes = pi.contrast(pi.analyze(imps, "y ~ x", by="group"), "`b:x` - `a:x`")
    same(slopes.table, pi.analyze(imps, "y ~ x * group").table.loc[["x:group[T.b]"]], POINT[:2])


@pytest.mark.parametrize("variance", ["conditional", "unconditional"])
def test_a_linear_models_differences_and_slopes_are_its_coefficients(linear, variance):
    differences = pi.margins(linear, "group", compare="difference", variance=variance)
    same(differences.table, linear.table[2:])
    same(pi.margins(linear, "x", slope=True, variance=variance).table, linear.table[1:2])


def test_the_margins_of_a_saturated_model_are_the_weighted_shares(imps):
    found = pi.margins(pi.analyze(imps, "flag ~ group"), "group").table
    same(found, pi.shares(imps, "flag", by="group").table.xs(1, level="flag"), POINT[:2])
    assert (found["ci_low"] > 0).all() and (found["ci_high"] < 1).all()


def test_only_the_unconditional_variance_holds_the_covariates_sampling():
    x = np.random.default_rng(1).normal(size=200)
    data = pd.DataFrame({"x": x, "g": np.arange(200) % 2, "y": x + 1e-6 * np.cos(np.arange(200))})
    fit = pi.analyze(data, "y ~ x + g")
    assert pi.margins(fit, "g").table["std_error"].max() < 1e-6
    found = pi.margins(fit, "g", variance="unconditional").table["std_error"]
    assert_allclose(found, data["x"].sem(), rtol=1e-4)


def test_each_outcome_has_a_margin_and_they_add_up(imps):
    fit = pi.analyze(imps, "item ~ x + group")
    table = pi.margins(fit, "group", at={"x": [0, 1]}).table
    assert table.index.names == ["x", "group", "item"]
    assert_allclose(table["estimate"].groupby(["x", "group"]).sum(), 1)
    assert abs(pi.margins(fit, "x", slope=True).table["estimate"].sum()) < 1e-9
    predicted = pi.predict(fit, pd.DataFrame({"x": [1, None], "group": "b"}))
    same(predicted.table, table.loc[1, "b"])
    assert "left out for their gaps: 1." in predicted.notes[-1]


def test_a_ratio_is_pooled_as_its_logarithm(logistic):
    logged = pi.contrast(pi.margins(logistic, "group"), "log(a / c)").table.iloc[0]
    ratio = pi.margins(logistic, "group", compare="ratio", reference="c").table.loc["a vs c"]
    limits = ["estimate", "ci_low", "ci_high"]
    assert_allclose(ratio[limits], np.exp(logged[limits]))
    assert ratio["p_value"] == pytest.approx(logged["p_value"])


def test_a_slope_follows_transforms_in_any_units(imps):
    wide = imps.assign(z="exp(4 * x)", far="x + 1e9")
    fit = pi.analyze(wide, "y ~ log(z)")
    inverse = [np.average(1 / frame["z"], weights=frame["weight"]) for frame in wide]
    expected = np.mean(fit.estimates.values[:, 1] * inverse)
    assert pi.margins(fit, "z", slope=True).table["estimate"].item() == pytest.approx(expected)
    near, far = (pi.margins(pi.analyze(wide, f"flag ~ {x}"), x, slope=True) for x in ("x", "far"))
    assert_allclose(far.table["estimate"], near.table["estimate"], rtol=1e-4)


def test_groups_get_the_margins_of_their_own_subpopulations(imps):
    imps = imps.assign(high="x > 0")
    found = pi.margins(pi.analyze(imps, "flag ~ y", by="high"), "y", at=[48, 52])
    alone = pi.margins(pi.analyze(imps, "flag ~ y", subset="high"), "y", at=[48, 52])
    same(found.table.loc[True], alone.table)
    assert found.within.iloc[0, 2] != 0


def test_default_values_are_levels_or_percentiles(imps, linear):
    assert len(pi.margins(linear, "x").table) == 5
    assert list(pi.margins(pi.analyze(imps, "y ~ flag"), "flag").table.index) == [0, 1]


def test_results_pickle_and_plot(imps, logistic):
    found = pickle.loads(pickle.dumps(pi.margins(pickle.loads(pickle.dumps(logistic)), "group")))
    axes = pi.plots.margins(found, labels={"group": "$5 to $9"}).axes[0]
    assert_allclose(axes.lines[0].get_ydata().astype(float), found.table["estimate"])
    assert axes.get_xlabel() == "$5 to $9"
    assert (
        len(pi.plots.margins(pi.margins(logistic, "x", at={"group": ["a", "b"]})).axes[0].lines)
        == 2
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: pi.contrast(f, "xx + 1"), "Did you mean 'x'"),
        (lambda f: pi.contrast(f, "log(-x)"), "undefined in imputation 1"),
        (lambda f: pi.contrast(f, "x == 0"), "must give a number"),
        (lambda f: pi.contrast(f, "x - mean(x)"), "must be arithmetic"),
        (lambda f: pi.contrast(f, [1, -1]), "2 weights for the 4 terms"),
        (lambda f: pi.contrast(f), "Give either"),
        (lambda f: pi.contrast(f, between="group"), "no groups"),
        (
            lambda f: pi.contrast(pi.pool_estimates([[1, 2]] * 2, [[1, 1]] * 2), [1, 1]),
            "covariances",
        ),
        (lambda f: pi.margins(f, "flag"), "Unknown predictor"),
        (lambda f: pi.margins(f, "group", at=["d"]), "Unknown level"),
        (lambda f: pi.margins(f, "x", at=["high"]), "finite numbers"),
        (lambda f: pi.margins(f, "group", slope=True), "no slope"),
        (lambda f: pi.margins(f, "x", at=[-99, 0], compare="ratio"), "positive margins"),
        (lambda f: pi.margins(pi.pool(f.fits), "x"), "result of analyze"),
        (lambda f: pi.predict(f, pd.DataFrame({"x": [1]})), "lack"),
    ],
)
def test_refusals(linear, call, message):
    with pytest.raises(pi.InputError, match=message):
        call(linear)


@pytest.mark.parametrize(
    ("model", "formula"),
    [
        ("poisson", "round(y) ~ group"),
        ("gamma", "y ~ group"),
        ("log_binomial", "flag ~ group"),
        ("modified_poisson", "flag ~ group"),
    ],
)
def test_a_log_link_models_ratios_of_margins_are_its_own_ratios(imps, model, formula):
    fit = pi.analyze(imps, formula, model)
    found = pi.margins(fit, "group", compare="ratio").table[["estimate", "ci_low", "ci_high"]]
    assert_allclose(found, fit.ratios().iloc[:, :3], rtol=1e-6)


def test_a_mixed_models_margins_are_its_fixed_effects(imps):
    mixed = pi.analyze(imps, "y ~ group + (1 | psu)", survey=False)
    found = pi.margins(mixed, "group", compare="difference").table
    same(found, mixed.table[1:3], POINT[:2])


def test_ratios_of_relative_hazards_are_hazard_ratios(imps):
    fit = pi.analyze(imps, "Surv(y, flag) ~ group + x + strata(stratum)")
    found = pi.margins(fit, "group", compare="ratio").table[["estimate", "ci_low", "ci_high"]]
    assert_allclose(found, fit.ratios().iloc[:2, :3], rtol=1e-6)


def test_survival_at_set_values_is_that_of_a_new_row(imps):
    fit, times = pi.analyze(imps, "Surv(y, flag) ~ x", survey=False), [0, 48, 52]
    found = pi.margins(fit, "x", at=0.5, time=times).table
    same(found, pi.predict(fit, pd.DataFrame({"x": [0.5]}), time=times).table, POINT)
    assert (
        found["estimate"].iloc[0] == pytest.approx(1) and found["estimate"].is_monotonic_decreasing
    )
    moved = pi.analyze(imps.assign(x="x + 1e6"), "Surv(y, flag) ~ x", survey=False)
    same(pi.margins(moved, "x", at=1e6 + 0.5, time=times).table, found, POINT)


@pytest.mark.parametrize(
    ("formula", "options", "said"),
    [
        ("y ~ x", {"column": "x", "time": 5}, "for a Cox model"),
        ("Surv(y, flag) ~ x", {"column": "x", "time": 500}, "Follow-up ends at"),
        ("Surv(y, flag) ~ x", {"column": "x", "time": "late"}, "a finite number"),
        ("Surv(y, flag) ~ x + strata(psu)", {"column": "psu"}, "its own baseline"),
        ("Surv(y, flag) ~ x + strata(psu)", {"column": "psu", "at": 9, "time": 50}, "No fitted"),
    ],
)
def test_survival_that_is_unknown_is_refused(imps, formula, options, said):
    with pytest.raises(pi.InputError, match=said):
        pi.margins(pi.analyze(imps, formula), **options)
