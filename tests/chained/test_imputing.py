"""What `impute(method="chained")` promises, on ordinary and on hard inputs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyimpute
import rbridge
from pyimpute import ConvergenceWarning, InputError
from pyimpute.chained import fitted
from validation.questionnaire import questionnaire
from validation.synthetic import normal_data, ordinal_data, with_gaps


def notes(imputations):
    return "\n".join(imputations.notes)


def flat(imputations):
    return " ".join(str(imputations).split())


def models(imputations):
    return imputations.diagnostics["models"].table


def same_draws(first, second):
    return all(np.array_equal(f.draws, second.fills[name].draws) for name, f in first.fills.items())


def test_mixed_columns_come_back_whole(pi):
    data = questionnaire(150, 11).data.drop(columns=["q4", "q5", "q8", "q9"])
    imputations = pi.impute(data, m=2, seed=1, iterations=2)
    for completed in imputations:
        assert completed.notna().all(axis=None)
        pd.testing.assert_frame_equal(completed.mask(data.isna()), data)
        assert completed.q7.isin(data.q7).all()
    trace = imputations.traces.values[:, -1, imputations.traces.names.index("mean q6")]
    assert trace == pytest.approx(imputations.imputed("q6").astype(float).mean())
    trace = imputations.traces.values[:, -1, imputations.traces.names.index("sd q7")]
    assert trace == pytest.approx(imputations.imputed("q7").std())


@given(st.integers(4, 60), st.integers(3, 12), st.sampled_from([0.1, 0.4]), st.integers(0, 99))
def test_any_small_questionnaire_is_completed_legally(rows, columns, missing, seed):
    data = questionnaire(rows, columns, missing=missing, seed=seed).data.dropna(axis=1, how="all")
    everywhere = dict.fromkeys(data, True)
    completed = pyimpute.impute(data, m=1, seed=seed, iterations=2, applies=everywhere)[0]
    pd.testing.assert_frame_equal(completed.mask(data.isna()), data)
    assert all(completed[name].isin(data[name].dropna()).all() for name in data)


def test_workers_change_nothing():
    data = questionnaire(400, 11).data
    one, two = (pyimpute.impute(data, m=4, seed=3, workers=count) for count in (1, 2))
    assert same_draws(one, two)
    assert not np.array_equal(*one.fills["q6"].draws[:2])


@pytest.mark.parametrize(("scale", "shift"), [(1, 2000), (1, 1e9), (50_000, 0), (-1e-6, 0)])
def test_scale_and_shift_change_nothing(scale, shift):
    data = questionnaire(200, 8).data
    options = {"m": 2, "seed": 1, "iterations": 2}
    moved = data.assign(age=data.age * scale + shift, q7=data.q7 * scale + shift)
    first, second = pyimpute.impute(data, **options), pyimpute.impute(moved, **options)
    assert first.imputed("q6").equals(second.imputed("q6"))
    assert (second.fills["q7"].draws - shift) / scale == pytest.approx(first.fills["q7"].draws)


def test_labels_change_nothing(pi):
    data = questionnaire(150, 10).data[["age", "q6", "q10"]]
    renamed = data.assign(
        q6=data.q6.cat.rename_categories(["never", "rarely", "at times", "often", "always"]),
        q10=data.q10.cat.rename_categories([*"zyxwv"]).astype(object).infer_objects(),
    )
    first, second = (pi.impute(each, m=2, seed=1, iterations=2).long() for each in (data, renamed))
    assert first.q6.cat.codes.equals(second.q6.cat.codes)
    assert first.q10.cat.rename_categories([*"zyxwv"]).tolist() == second.q10.tolist()


def test_a_long_table_s_rows_keep_their_places_though_they_are_sorted_inside():
    rng = np.random.default_rng(1)
    complete = normal_data(15_000, 4, correlation=0.99).assign(
        g=rng.integers(50, size=15_000), limit=lambda d: d.x1 + 0.1
    )
    data = complete.mask((rng.random(complete.shape) < 0.1) & (np.arange(6) < 3))
    options = {"cluster": "g", "ignore": "limit", "bounds": {"x1": (None, "limit")}}
    imps = pyimpute.impute(data, m=2, seed=1, iterations=4, **options)
    for each in (imps, imps.resume(1)):
        assert (each[1].x1 <= data.limit).all()
        assert all(each.imputed(x)[1].corr(complete[x]) > 0.95 for x in ("x1", "x2", "x3"))


def test_unused_codes_are_never_produced(pi):
    data = pd.DataFrame({"y": np.resize([1, 2, 4, np.nan], 80), "x": np.linspace(0, 1, 80)})
    assert set(pi.impute(data, m=3, seed=1).imputed("y").stack()) == {1, 2, 4}


def test_parameters_are_drawn():
    data = normal_data(400, 1).assign(y=pd.Series(np.resize([1, 2, 3], 40)))
    shares = (pyimpute.impute(data, m=150, seed=1).imputed("y") == 1).mean()
    assert 0.004 < shares.var() < 0.009


@pytest.mark.parametrize("model", ["ordinal", "polr", "multinomial"])
def test_separation_is_penalised_and_reported(model):
    data = pd.DataFrame(
        {"x": [*np.arange(30.0), 0.5, 14.5, 28.5], "y": pd.Series(np.repeat([1, 2, 3], 10))},
        index=range(33),
    )
    imputations = pyimpute.impute(data, m=50, seed=1, models={"y": model})
    assert "y: separation by 'x'" in notes(imputations)
    assert models(imputations).model["y"] == model
    assert (imputations.imputed("y").eq([1, 2, 3], axis=0).mean(axis=1) > 0.7).all()


@pytest.mark.parametrize("find_rules", [True, False])
def test_duplicated_and_collinear_columns(find_rules):
    data = normal_data(100, 2).assign(copy=lambda d: d.x1, twice=lambda d: 2 * d.x2)
    data.loc[80:, "x1"] = np.nan
    imputations = pyimpute.impute(data, m=3, seed=1, models={"x1": "norm"}, find_rules=find_rules)
    assert imputations[0].x1.to_numpy() == pytest.approx(data["copy"], abs=0.01)
    assert ("twice is 2 * x2" if find_rules else "'x2', 'twice' (collinear") in flat(imputations)


def test_more_columns_than_rows():
    data = with_gaps(normal_data(12, 20), 0.15)
    completed = pyimpute.impute(data, m=2, seed=1, iterations=3, models={"x2": "norm"})[0]
    assert (completed - data.mean()).abs().lt(20 * data.std()).all(axis=None)


def test_a_lone_flag_is_reported():
    data = with_gaps(normal_data(25, 7), 0.1).assign(flag=[1, np.nan] + [0] * 23)
    imputations = pyimpute.impute(data, m=5, seed=1, iterations=3)
    assert "flag: fewer than 5 rows chose 1" in notes(imputations)


def test_gaps_far_to_the_right():
    complete = normal_data(1500, 200, correlation=0.9)
    data = complete.assign(x200=complete.x200.where(complete.index < 1200))
    imputed = pyimpute.impute(data, m=10, seed=1).imputed("x200").mean(axis=1)
    assert imputed.corr(complete.x200) > 0.8


def test_most_cells_missing():
    complete = ordinal_data(3000, [4] * 5, correlation=0.7)
    imputations = pyimpute.impute(with_gaps(complete, 0.6), m=5, seed=1)
    correlations = np.mean([each.astype(float).corr() for each in imputations], axis=0)
    assert correlations == pytest.approx(complete.astype(float).corr(), abs=0.07)


def test_default_recovers_what_proportional_odds_cannot():
    rng = np.random.default_rng(1)
    x = rng.integers(1, 6, 6000)
    # The ends of x polarise y, which no shift of a latent scale can do.
    y = np.where(rng.random(6000) < np.where(x == 5, 0.9, 0.2), rng.choice([1, 3], 6000), 2)
    data = pd.DataFrame({"x": x, "y": np.where(rng.random(6000) < x / 7, np.nan, y)})
    errors = {
        model: (pyimpute.impute(data, seed=1, models={"y": model}).long().y == 2).mean()
        - (y == 2).mean()
        for model in ("ordinal", "polr")
    }
    assert abs(errors["ordinal"]) < 0.02 < 0.04 < errors["polr"]


def test_a_wide_model_finds_its_nonlinear_predictor():
    data = ordinal_data(2000, [5] * 30, correlation=0.2)
    noise = np.random.default_rng(2).normal(0, 0.6, 2000)
    truth = ((data.x17.astype(float) - 3).abs() + noise).round().clip(0, 3)
    imputations = pyimpute.impute(data.assign(y=truth[:1500]), m=5, seed=1)
    assert "score test" in notes(imputations)
    assert models(imputations).predictors["y"] == 30
    assert imputations.imputed("y").mean(axis=1).corr(truth) > 0.65


def test_rows_of_no_weight_are_not_imputed_from_the_far_end_of_a_curve():
    data = normal_data(4000, 2, correlation=0)
    data["w"] = np.random.default_rng(1).lognormal(0, 0.3, 4000) * (data.index >= 800)
    data.loc[:799, "x1"] = np.nan
    means = pyimpute.impute(data, m=20, seed=1, weights="w").imputed("x1").mean()
    # Alone, 800 residuals and the mean of 3,200 answers give 0.04.
    assert (means - data.x1.mean()).abs().max() < 0.15 * data.x1.std()


def test_national_items_stay_nearly_consistent(national):
    items = ["age", "sex", "Q39", "Q40", "Q41", "Q42", "Q57", "Q59"]
    data = national[items]
    completed = pyimpute.impute(data, m=2, seed=1, iterations=4).long()
    assert ((completed.Q57 == 2) != (completed.Q59 == 1)).sum() / 2 < 0.005 * data.Q59.isna().sum()
    assert ((completed.Q40 == 1) != (completed.Q39 == 1)).sum() / 2 < 0.005 * data.Q39.isna().sum()


def test_predictors_are_obeyed(pi):
    data = normal_data(400, 3, correlation=0.9)
    data.loc[200:, "x2"] = np.nan
    for chosen, low, high in ((["x1"], 0.7, 1), ([], -0.25, 0.25)):
        imputed = pi.impute(data, m=1, seed=1, predictors={"x2": chosen}).imputed("x2")[1]
        assert low < imputed.corr(data.x1) < high


def test_one_donor_is_the_nearest_row():
    data = pd.DataFrame({"x": [*np.arange(30.0), 7.1], "y": [*np.arange(30.0) ** 1.01, np.nan]})
    imputations = pyimpute.impute(data, seed=1, donors=1, find_rules=False)
    assert (imputations.imputed("y") == data.y[7]).all(axis=None)


def slow_to_mix():
    """Columns that are seldom seen together, and too loosely related to be tied."""
    return with_gaps(normal_data(2000, 5, correlation=0.5), 0.82)


def test_iterations_follow_the_mixing(tyrbs):
    assert pyimpute.impute(tyrbs.dropna(subset=tyrbs.columns[1:])).settings["iterations"] == 1
    quick = pyimpute.impute(tyrbs, seed=1)
    assert quick.traces.values.shape == (20, 8, 15)
    slow = pyimpute.impute(slow_to_mix(), m=10, seed=1)
    assert slow.settings["iterations"] > 8
    assert models(slow).draws_per_chain.min() >= 2


def test_chains_that_have_not_mixed_warn(monkeypatch):
    monkeypatch.setattr(fitted, "_CHECKPOINTS", (8,))
    with pytest.warns(ConvergenceWarning, match="had not mixed after 8"):
        imputations = pyimpute.impute(slow_to_mix(), m=10, seed=1)
    assert not imputations.diagnostics["models"].converged


def test_cluster_effects_are_kept_and_drawn_for_unseen_clusters():
    rng = np.random.default_rng(3)
    school = np.arange(6000) // 20
    effect = rng.standard_normal(300)[school]
    y = np.where((school < 10) | (np.arange(6000) % 2), np.nan, effect + rng.standard_normal(6000))
    data = pd.DataFrame({"school": school, "y": y})
    imputations = pyimpute.impute(data, m=60, seed=1, cluster="school", models={"y": "norm"})
    assert models(imputations).cluster_sd["y"] * np.nanstd(y) == pytest.approx(1, abs=0.15)
    means = imputations.imputed("y").groupby(data.school).mean()
    assert means[:10].var(axis=1).mean() == pytest.approx(1 + 1 / 20, rel=0.3)
    assert np.corrcoef(means[10:].mean(axis=1), effect[200::20])[0, 1] > 0.9


@pytest.mark.parametrize("part", ["weights", "strata", "cluster"])
def test_the_design_predicts(pi, part):
    rng = np.random.default_rng(4)
    group = rng.integers(1, 5, 800)
    y = np.where(rng.random(800) < 0.5, np.nan, rng.random(800) < 0.2 * group)
    imputed = pi.impute(pd.DataFrame({"g": group, "y": y}), m=4, seed=1, **{part: "g"}).imputed("y")
    assert imputed.mean(axis=1).groupby(group[np.isnan(y)]).mean().tolist() == pytest.approx(
        [0.2, 0.4, 0.6, 0.8], abs=0.15
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": {"Q39": "norm"}}, "model for ordinal 'Q39'"),
        ({"models": "polr"}, "an entry for each column"),
        ({"predictors": {"Q39": ["Q45"]}}, "Q45"),
        ({"predictors": {"Q39": ["Q39"]}}, "cannot predict itself"),
        ({"iterations": 0}, "iterations must be"),
        ({"donors": 2.5}, "donors must be"),
    ],
)
def test_bad_options_are_refused(tyrbs, options, message):
    with pytest.raises(InputError, match=message):
        pyimpute.impute(tyrbs, **options)


@pytest.mark.r("mice")
def test_r_says_what_mice_cannot_do(tyrbs):
    data = tyrbs[["Q12", "Q30"]][:200].assign(a=np.linspace(0, 1, 200), b=lambda d: 2 * d.a)
    imputations = rbridge.impute(data, m=1, seed=1, find_rules=False)
    assert set(models(imputations).model) == {"mice polr"}
    for said in ("draws no parameters", "no non-parallel", "5 iterations", "Q12: mice left out"):
        assert said in notes(imputations)
    with pytest.raises(InputError, match="mice has no skip rules"):
        rbridge.impute(data, skips=[({"Q12": 1}, {"Q30": 1})])


@pytest.mark.filterwarnings("ignore::pyimpute.ConvergenceWarning")
@pytest.mark.parametrize("first", [1, 4, 6])
def test_parameters_that_serve_several_sweeps_resume_exactly(first):
    data = with_gaps(normal_data(1500, 3), 0.1)
    whole, short = (pyimpute.impute(data, m=2, seed=1, iterations=n) for n in (11, first))
    resumed = short.resume(1).resume(10 - first)
    pd.testing.assert_frame_equal(resumed.long(), whole.long(), check_exact=True)
    np.testing.assert_array_equal(resumed.traces.values, whole.traces.values)


def test_kept_parameters_still_give_the_variance_between_imputations():
    rng, rows, gaps = np.random.default_rng(1), 1200, 150
    x, y = rng.standard_normal((2, rows))
    data = pd.DataFrame({"x": np.sort(x), "y": y})
    # At one end, the slope's error adds as much to the gaps' mean as the residuals do.
    data.loc[: gaps - 1, "y"] = data.loc[gaps::100, "x"] = np.nan
    options = {"models": {"x": "norm", "y": "norm"}, "find_terms": False, "find_rules": False}
    with pytest.warns(ConvergenceWarning):
        imps = pyimpute.impute(data, m=300, seed=1, iterations=3, **options)
    far = (data["x"][:gaps].mean() - data["x"][gaps:].mean()) ** 2 / data["x"][gaps:].var()
    wanted = data["y"].var() * (1 / gaps + (1 + far) / (rows - gaps))
    assert imps.fills["y"].draws.mean(axis=1).var() == pytest.approx(wanted, rel=0.25)
