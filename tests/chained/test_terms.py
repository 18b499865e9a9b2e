"""Each test compares imputed with complete data, by a margin that main effects alone would miss."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.special import expit

import pyimpute
from pyimpute import InputError, files
from pyimpute.chained.kernels.draws import challenge
from pyimpute.chained.reach import Reach
from validation.terms.populations import product
from validation.terms.study import SCENARIOS

pytestmark = pytest.mark.filterwarnings(
    "ignore::pyimpute.ConvergenceWarning", "ignore::pyimpute.ImputationWarning"
)


def impute(data, **options):
    return pyimpute.impute(
        data, **{"m": 2, "seed": 1, "iterations": 4, "find_rules": False} | options
    )


def sample(name, rows):
    rng = np.random.default_rng(1)
    complete = SCENARIOS[name].make(rng, rows)
    return complete, SCENARIOS[name].hide(complete, rng)


def has_hazards(data):
    return any("Cox" in note for note in impute(data, m=1, iterations=1).notes)


def miss(imps, complete, formula, terms, model="auto", **design):
    """The largest relative distance from the complete data's estimates."""
    fits = (pyimpute.analyze(each, formula, model, **design) for each in (imps, complete))
    ours, wanted = (fit.table["estimate"][list(terms)] for fit in fits)
    return (ours / wanted - 1).abs().max()


@pytest.mark.parametrize(
    ("name", "margin"),
    [
        ("effect by sex; gaps in y", 0.2),
        ("product; gaps in x", 0.12),
        ("U-shape; gaps in x", 0.1),
        ("two items, logistic", 0.25),
        ("weighted slope", 0.08),
        ("county codes", 0.1),
        ("skewed amounts", 0.03),
    ],
)
def test_terms_are_found_untold(name, margin):
    scenario, (complete, data) = SCENARIOS[name], sample(name, 4000)
    analysis = complete, scenario.formula, scenario.truth
    found, plain = (
        miss(impute(data, find_terms=each, **scenario.design), *analysis, **scenario.design)
        for each in (True, False)
    )
    assert found < margin < plain


@pytest.mark.parametrize("name", ["Cox covariate", "Poisson product", "random slopes"])
def test_a_formula_brings_its_own_likelihood(name):
    scenario, (complete, data) = SCENARIOS[name], sample(name, 3000)
    options = {"m": 4, "iterations": 8, "find_terms": False, **scenario.told, **scenario.design}
    imps = impute(data, formula=scenario.formula, **options)
    assert miss(imps, complete, scenario.formula, scenario.truth, scenario.model) < 0.12
    assert "x" in imps.settings["outcomes"]


def test_a_slope_that_varies_among_many_small_clusters_keeps_its_variance():
    scenario, (complete, data) = SCENARIOS["random slopes"], sample("random slopes", 10_000)
    imps = impute(data, **scenario.design)
    assert miss(imps, complete, scenario.formula, ["var(x | school)"]) < 0.2


@pytest.mark.parametrize("alive", [0, 1])
def test_a_trial_in_whole_days_with_no_drop_outs_keeps_its_hazard_ratio(alive):
    rng = np.random.default_rng(1)
    x, z = rng.standard_normal((2, 10_000))
    days = np.ceil(20 * rng.exponential(size=len(x)) / np.exp(x + z / 2)).clip(max=28)
    complete = pd.DataFrame({"time": days, "status": alive + (days < 28), "x": x, "z": z})
    data = complete.assign(x=complete.x.mask(rng.random(len(x)) < expit(days / 10 - 1.8)))
    imps = impute(data, m=4, find_rules=True)
    assert "status" in imps.rules.derived and "status" in imps.settings["outcomes"]["x"]
    assert miss(imps, complete, "Surv(time, status) ~ x + z", ["x"]) < 0.02


def test_a_small_count_keeps_its_slope_where_its_rare_values_lack_the_predictor():
    rng = np.random.default_rng(1)
    x = rng.standard_normal(10_000)
    y = rng.poisson(np.exp(0.3 * x + 0.3 * rng.standard_normal(len(x))))
    complete = pd.DataFrame({"y": y, "x": x})
    data = complete.assign(x=complete.x.mask(rng.random(len(x)) < expit(y - 1.5)))
    assert miss(impute(data, m=4, formula="y ~ x"), complete, "y ~ x", ["x"], "poisson") < 0.08


def test_a_survival_pair_is_found_without_names():
    assert impute(sample("Cox covariate", 1000)[1]).settings["outcomes"] == {"x": ["t", "d"]}


@pytest.mark.parametrize("name", ["NHANES cholesterol curve", "NHANES urine, log on log"])
def test_a_measurement_and_sex_are_no_survival_pair(name, nhanes):
    scenario = SCENARIOS[name]
    data = scenario.hide(scenario.make(nhanes), np.random.default_rng(1))
    assert not has_hazards(data.rename(columns={"male": "group"}))


def test_an_amount_with_many_zeros_is_no_survival_time():
    data = sample("Cox covariate", 1000)[1]
    assert has_hazards(data) and not has_hazards(data.assign(t=(data.t - 0.15).clip(0)))


def test_sex_is_no_event_whatever_the_evidence():
    assert not has_hazards(sample("Cox covariate", 1000)[1].rename(columns={"d": "Sex"}))


def test_a_hormone_with_other_slopes_in_each_group_is_no_survival_time(nhanes):
    data = nhanes.query("Age >= 16")[["Testosterone", "Sex", "Age", "BMI"]]
    assert not has_hazards(data.dropna(subset="Testosterone").rename(columns={"Sex": "group"}))


@pytest.mark.parametrize("name", ["U-shape, errors skewed right", "U-shape, errors skewed left"])
def test_skewed_errors_do_not_flatten_a_curve_whose_ends_are_gaps(name):
    scenario, ratios = SCENARIOS[name], []
    for rng in map(np.random.default_rng, range(16)):
        complete = scenario.make(rng, 2000)
        imps = impute(scenario.hide(complete, rng), formula=scenario.formula, iterations=8)
        ours, wanted = (pyimpute.analyze(each, scenario.formula).table for each in (imps, complete))
        ratios.append(ours["estimate"]["I(x^2)"] / wanted["estimate"]["I(x^2)"])
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)


def test_a_row_whose_outcome_is_too_high_for_its_errors_gets_a_value_in_the_tail():
    _, data = sample("U-shape, errors skewed left", 40_000)
    imps = impute(data, formula="y ~ x + I(x^2) + z", iterations=8)
    rows = data.x.isna() & (data.y - data.z / 2 > 5)
    assert np.mean([each.x[rows].abs() < 2.5 for each in imps]) < 0.02


def test_skewed_errors_alone_do_not_put_an_outcome_on_a_log_scale():
    scenario, logged = SCENARIOS["U-shape, errors skewed right"], 0
    for rng in map(np.random.default_rng, range(20)):
        data = scenario.hide(scenario.make(rng, 1000), rng)
        notes = impute(data.assign(y=data.y[10:]), m=1, iterations=1).notes
        logged += any("logarithm" in note for note in notes)
    assert logged <= 2


@pytest.mark.parametrize("name", ["skewed amounts", "gaps at one end"])
def test_a_curve_that_only_rises_needs_no_outcome(name):
    assert impute(sample(name, 5000)[1]).settings["outcomes"] == {}


@pytest.mark.parametrize("name", ["U-shape among 20; gaps in y", "curved counts; gaps in y"])
def test_a_column_keeps_its_own_curve_though_the_reverse_regression_bends_too(name):
    scenario = SCENARIOS[name]
    for rng in map(np.random.default_rng, range(12)):
        imps = impute(scenario.hide(scenario.make(rng, 1000), rng), m=1, iterations=1)
        assert "x^2" in imps.settings["terms"]["y"]


def test_a_broken_line_follows_a_threshold_where_a_cubic_would_not():
    scenario, (complete, data) = SCENARIOS[name := "threshold; gaps in y"], sample(name, 40_000)
    imps = impute(data)
    assert "bends in x" in imps.settings["terms"]["y"]
    assert miss(imps, complete, scenario.formula, scenario.truth) < 0.07


def test_imputed_values_vary_as_much_as_their_own_group_s_answers():
    rng = np.random.default_rng(1)
    group, x, noise = rng.integers(2, size=4000), *rng.standard_normal((2, 4000))
    y = np.where(rng.random(4000) < 0.4, np.nan, x + noise * (1 + group))
    errors = impute(pd.DataFrame({"y": y, "x": x, "group": group})).imputed("y")[1] - pd.Series(x)
    assert errors.groupby(group).std().tolist() == pytest.approx([1, 2], rel=0.1)


def test_a_skewed_outcome_s_outliers_are_not_explained_by_extreme_predictors(nhanes):
    scenario = SCENARIOS["NHANES lipids by weight and sex"]
    complete = scenario.make(nhanes)
    data = scenario.hide(complete, np.random.default_rng(1))
    imps = impute(data, formula=scenario.formula, iterations=30)
    # These men's outcomes are the outliers that a normal likelihood would chase.
    high = (complete.DirectChol > 2.5) & (complete.male == 1)
    assert imps[1].BMI[high].mean() == pytest.approx(complete.BMI[high].mean(), rel=0.2)
    assert miss(imps, complete, scenario.formula, ["BMI"]) < 0.15


def test_a_curve_stays_level_where_only_rows_with_gaps_carry_a_long_tail_on():
    rng = np.random.default_rng(1)
    x, z = np.append(rng.standard_normal(6000), np.full(30, 6.0)), rng.standard_normal(6030)
    y = np.where(x < 2.5, 0.2 * x**3 + 4 * z + rng.standard_normal(len(x)), np.nan)
    y[rng.random(len(y)) < 0.3] = np.nan
    far = impute(pd.DataFrame({"y": y, "x": x, "z": z})).imputed("y")[1].tail(30) - 4 * z[-30:]
    assert far.mean() < 0.2 * 6**3 / 2


@pytest.mark.parametrize("seed", range(4))
def test_an_outlying_predictor_does_not_blow_up_a_logarithm(seed):
    rng = np.random.default_rng(seed)
    x = np.append(rng.standard_normal(3000), np.full(20, 8.0))
    y = np.where(x < 8, np.exp((x + rng.standard_normal(len(x))) / 2), np.nan)
    y[rng.random(len(y)) < 0.3] = np.nan
    far = impute(pd.DataFrame({"y": y, "x": x}), m=10).imputed("y").tail(20)
    assert np.nanmedian(y) < far.median(axis=None) < 2 * np.nanmax(y)


def test_a_clear_curve_may_change_its_shape_along_a_column_that_it_interacts_with(nhanes):
    scenario = SCENARIOS["NHANES diastolic curve"]
    data = scenario.hide(scenario.make(nhanes), np.random.default_rng(1))
    assert "BPSysAve:age^3" in impute(data).settings["terms"]["BPDiaAve"]


@pytest.mark.parametrize("formula", [None, "outcome ~ hours + b"])
def test_heaps_at_round_numbers_keep_their_share(formula):
    rng = np.random.default_rng(1)
    a, b, noise, error = rng.standard_normal((4, 6000))
    exact = 50 + 8 * b + 10 * noise
    hours = np.where(rng.random(6000) < expit(a), exact.round(-1), exact.round())
    data = pd.DataFrame({"hours": hours, "a": a, "b": b, "outcome": hours / 20 + error})
    data.loc[rng.random(6000) < 0.35, "hours"] = np.nan
    imputed = impute(data, formula=formula).imputed("hours").to_numpy()
    assert (imputed % 10 == 0).mean() == pytest.approx((hours % 10 == 0).mean(), abs=0.04)


def test_a_spike_between_the_ends_follows_its_own_predictors():
    rng = np.random.default_rng(1)
    a, b, noise = rng.standard_normal((3, 6000))
    hours = np.where(rng.random(6000) < expit(1.5 * a - 0.5), 40, (40 + 6 * b + 10 * noise).round())
    gaps = rng.random(6000) < expit(a - 0.7)
    imps = impute(pd.DataFrame({"hours": np.where(gaps, np.nan, hours), "a": a, "b": b}), m=4)
    share = (imps.imputed("hours") == 40).mean(axis=None)
    assert share == pytest.approx((hours[gaps] == 40).mean(), abs=0.04)


def test_a_rare_answer_that_stands_alone_stays_rare(nhanes):
    complete = nhanes.loc[nhanes.AlcoholYear > 0, ["AlcoholYear", "Poverty", "Age"]].dropna()
    gaps = np.random.default_rng(1).random(len(complete)) < 0.4
    data = complete.assign(AlcoholYear=complete.AlcoholYear.mask(gaps))
    imputed = impute(data, formula="Poverty ~ AlcoholYear + Age").imputed("AlcoholYear").stack()
    shares = [each.value_counts(normalize=True) for each in (imputed, complete.AlcoholYear)]
    assert shares[0].sub(shares[1], fill_value=0).abs().sum() / 2 < 0.08


def test_a_response_that_crowds_its_floor_does_not_shift_its_predictor(nhanes):
    complete = nhanes[["SexNumPartnLife", "Height", "Age"]].dropna()
    gaps = np.random.default_rng(1).random(len(complete)) < 0.45
    data = complete.assign(Height=complete.Height.mask(gaps))
    imps = impute(data, formula="SexNumPartnLife ~ Height + Age", iterations=8)
    shift = imps.imputed("Height").mean(axis=None) - complete.Height[gaps].mean()
    assert abs(shift) < 0.1 * complete.Height.std()


def test_the_transformer_repeats_its_draws_of_a_weighed_column_of_few_values():
    data = sample("U-shape; gaps in x", 1000)[1]
    data["x"] = data.x.round(1).clip(-1.4, 1.4)
    imputer = pyimpute.Imputer(random_state=1, iterations=2).fit(data)
    assert_frame_equal(imputer.transform(data), imputer.transform(data))


def test_small_children_get_no_adult_s_size(nhanes):
    data = nhanes[["Sex", "Age", "Weight", "Length", "Height"]]
    children = pyimpute.impute(data, m=3, seed=1).long().query("Age <= 4")
    assert children.Height.max() < 135 and children.Length.min() > 40
    assert (children.Weight > data.Weight[data.Age <= 4].max()).mean() < 0.001


def test_a_challenge_leaves_the_posterior_as_it_is():
    # N(0, 1) proposals weighed by exp(x - x²/2) give N(1/2, 1/2), with any number of tries.
    rng = np.random.default_rng(1)
    tries = rng.integers(1, 6, 200_000)
    present = 0.5 + 0.5**0.5 * rng.standard_normal(len(tries))
    x, stays = np.append(present, rng.standard_normal(tries.sum())), np.empty(len(tries))
    lapsed, uniforms = np.zeros(len(tries), bool), rng.random((2, len(tries)))
    drawn = x[challenge(x - x**2 / 2, tries, lapsed, uniforms, stays)]
    assert (drawn.mean(), drawn.var()) == pytest.approx((0.5, 0.5), abs=0.006)
    assert (drawn == present).mean() == pytest.approx(stays.mean(), abs=0.004)
    assert stays[tries == 5].mean() < stays[tries == 1].mean() / 2


def test_the_tails_that_gaps_emptied_are_filled_before_the_chains_start():
    complete, data = sample("U-shape; gaps in x", 10_000)
    spread = impute(data, m=4, iterations=1).long()["x"].std()
    assert abs(spread - complete["x"].std()) < (complete["x"].std() - data["x"].std()) / 4


def test_many_needless_predictors_do_not_weaken_a_slope():
    scenario, ratios = SCENARIOS["additive among 60; gaps in y"], []
    for rng in map(np.random.default_rng, range(6)):
        complete = scenario.make(rng, 200)
        imps = impute(scenario.hide(complete, rng), m=5, models={"y": "norm"})
        ratios.append(imps.long()["y"].var() / complete["y"].var())
    # Under the weak prior alone, 59 slopes from 120 rows add 15% to the variance.
    assert np.mean(ratios) == pytest.approx(1, abs=0.1)


def test_additive_data_need_no_outcome_and_one_pass():
    imps = pyimpute.impute(sample("additive; gaps in x", 2000)[1], m=2, seed=1)
    assert not imps.settings["outcomes"] and imps.settings["iterations"] == 1


def test_several_formulas_share_a_predictor_and_an_auxiliary_helps():
    complete, data = sample("product; gaps in x", 3000)
    rng = np.random.default_rng(2)
    v, proxy = complete.x**2 + rng.normal(size=3000), complete.x + rng.normal(0, 0.5, 3000)
    formulas = ["y ~ x * z", "v ~ poly(x, 2)"]
    alone, helped = (
        impute(data.assign(v=v, **more), formula=formulas, find_terms=False)
        for more in ({}, {"proxy": proxy})
    )
    assert miss(helped, complete, "y ~ x * z", ["x:z"]) < 0.08
    assert miss(helped, complete.assign(v=v), "v ~ I(x^2)", ["I(x^2)"]) < 0.05
    errors = [(imps[0].x - complete.x).std() for imps in (alone, helped)]
    assert errors[1] < 0.8 * errors[0]


def test_weighed_draws_obey_the_rules():
    rng = np.random.default_rng(3)
    a, b, z, noise = rng.standard_normal((4, 2000))
    complete = pd.DataFrame({"a": np.abs(a), "b": b, "z": z, "total": np.abs(a) + b})
    complete["y"] = complete.total * z + noise
    gone = rng.random(2000) < expit(z - 0.5)
    data = complete.assign(a=complete.a.mask(gone), total=complete.total.mask(gone))
    imps = impute(data, formula="y ~ total * z", derived={"total": "a + b"}, bounds={"a": (0.1, 3)})
    assert imps.imputed("a").stack().between(0.1, 3).all()
    assert imps[1].total.to_numpy() == pytest.approx(imps[1].a + imps[1].b)
    assert miss(imps, complete, "y ~ total * z", ["total:z"]) < 0.05


@pytest.mark.parametrize(
    ("levels", "share", "options"),
    [
        (False, 0.1, {}),
        (True, 0.4, {}),
        (False, 0.4, {"formula": "y ~ x * z", "find_terms": False}),
    ],
)
def test_an_outcome_that_was_measured_twice_keeps_its_product(levels, share, options):
    rng = np.random.default_rng(1)
    x, z, noise, error = rng.standard_normal((4, 10_000))
    x = (1.2 * x).round().clip(-2, 2) if levels else x
    y = 0.5 * (x + z + x * z) + noise
    complete = pd.DataFrame({"y": y, "x": x, "z": z, "again": y + 0.5 * error})
    data = complete.assign(x=complete.x.mask(rng.random(len(x)) < 2 * share * expit(z)))
    imps = impute(data, m=4, **options)
    assert imps.settings["outcomes"] == {"x": ["again", "y"]}
    assert miss(imps, complete, "y ~ x * z", ["x:z"]) < 0.04


def test_weighed_draws_depend_on_neither_workers_nor_units_and_resume():
    data = sample("product; gaps in both", 400)[1]
    imps = impute(data, workers=1)
    assert imps.settings["outcomes"] == {"x": ["y"]}
    assert_frame_equal(impute(data, workers=2, iterations=2).resume(2).long(), imps.long())
    assert impute(data.assign(x=data.x * -3))[1].x.to_numpy() == pytest.approx(imps[1].x * -3)


def test_the_transformer_draws_new_rows_against_the_outcome():
    train, new = (product(np.random.default_rng(seed), 2000) for seed in (1, 2))
    train["x"] = train.x.mask(train.index % 3 == 0)
    filled = (
        pyimpute.Imputer(iterations=4, random_state=1).fit(train).transform(new.assign(x=np.nan))
    )
    assert miss(filled, new, "y ~ x * z", ["x:z"]) < 0.2


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_transformer_draws_a_row_that_lacks_the_outcome_too():
    data = sample("product; gaps in x", 1000)[1]
    imputer = pyimpute.Imputer(iterations=2, random_state=1).fit(data)
    assert imputer.transform(data[:1].assign(x=np.nan, y=np.nan)).notna().all(axis=None)


def test_a_saved_result_keeps_its_terms_and_formulas(tmp_path):
    imps = impute(sample("U-shape; gaps in x", 400)[1], formula="y ~ x * z")
    assert "x^2" in imps.settings["terms"]["y"] and "x:z" not in imps.settings["terms"]["y"]
    saved = files.read_imputations(files.write(imps, tmp_path / "a.csv"))
    for name in ("formula", "terms", "products", "outcomes"):
        assert saved.settings[name] == imps.settings[name]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"formula": "y ~ x * w"}, "Unknown column in the formula"),
        ({"formula": {"y ~ x": "linear"}}, "takes text"),
        ({"formula": "y ~ log(x)"}, "undefined in row"),
        ({"formula": "y ~ x * z", "ignore": "x"}, "'x', which has gaps but is not modelled"),
        ({"models": {"x": "poisson"}}, "needs counts"),
    ],
)
def test_a_bad_formula_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        impute(sample("product; gaps in both", 100)[1], **options)


@pytest.mark.parametrize(
    ("observed", "beyond"),
    [
        ([3.0, 5, 6, 9], [2, 12]),
        ([0.25, 0.5, 0.75], [0.25, 1]),
        ([-2.5, 1, 1.5], [-4.5, 3.5]),
        ([0.0, 4, 10, 10, 10], [0, 10]),
    ],
)
def test_values_past_the_answers_keep_their_sign_step_and_ceiling_and_stay_near(observed, beyond):
    reach = Reach.of(np.array(observed), sharp_ends=False)
    assert reach.nearest(np.array([-7.4, 12.2])).tolist() == beyond


def product_ratio(complete, rng, formula=None, model="auto", **options):
    """The imputed estimate of x:z over that with no gaps in x."""
    gone = rng.random(len(complete)) < 1 / (1 + np.exp(0.5 - complete.z))
    data = complete.assign(x=complete.x.mask(gone))
    imps = pyimpute.impute(data, m=5, seed=1, formula=formula, **options)
    fits = (pyimpute.analyze(each, "y ~ x * z", model=model) for each in (imps, complete))
    ours, wanted = (each.table["estimate"]["x:z"] for each in fits)
    return ours / wanted


@pytest.mark.parametrize("formula", ["y ~ x * z", None])
@pytest.mark.parametrize("errors", [[0.3], [1.0], [0.3, 0.3]])
def test_other_measurements_of_an_outcome_do_not_weaken_its_product(errors, formula):
    rng = np.random.default_rng(1)
    x, z, noise = rng.standard_normal((3, 6000))
    y = 0.5 * (x + z + x * z) + noise
    others = {f"y{i}": y + sd * rng.standard_normal(6000) for i, sd in enumerate(errors)}
    complete = pd.DataFrame({"y": y, "x": x, "z": z, **others})
    assert abs(product_ratio(complete, rng, formula) - 1) < 0.05


@pytest.mark.parametrize(("mean", "size"), [(1, np.inf), (3, np.inf), (3, 2)])
def test_a_product_in_a_count_is_kept_untold(mean, size):
    rng = np.random.default_rng(1)
    x, z = rng.standard_normal((2, 10_000))
    frailties = rng.gamma(size, 1 / size, 10_000) if size < np.inf else 1
    y = rng.poisson(mean * frailties * np.exp(0.3 * x + 0.3 * z + 0.2 * x * z))
    complete = pd.DataFrame({"y": y, "x": x, "z": z})
    assert abs(product_ratio(complete, rng, model="poisson") - 1) < 0.12


def test_one_large_count_is_not_held_at_its_random_start():
    rng = np.random.default_rng(3)
    x, z, *_ = rng.standard_normal((4, 3000))
    y = rng.poisson(np.exp(2.5 + 0.3 * x + 0.3 * z + 0.2 * x * z))
    complete, told = pd.DataFrame({"y": y, "x": x, "z": z}), {"models": {"y": "poisson"}}
    assert abs(product_ratio(complete, rng, "y ~ x * z", "poisson", **told) - 1) < 0.05


@pytest.mark.parametrize("formula", ["y ~ x * z", None])
def test_a_flag_cut_from_two_humps_keeps_its_product(formula):
    rng = np.random.default_rng(1)
    x, z, noise = rng.standard_normal((3, 6000))
    smokes = 0.75 * (x + z + x * z) > rng.logistic(size=6000)
    cotinine = np.exp(8 * smokes - 3 + noise)
    complete = pd.DataFrame({"y": 1.0 * (cotinine > 3), "x": x, "z": z, "cotinine": cotinine})
    assert abs(product_ratio(complete, rng, formula) - 1) < 0.12
