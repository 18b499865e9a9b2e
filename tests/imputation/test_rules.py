"""Declared rules: every completed row obeys them, and the draws come from the restricted model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import pyimpute
import validation
from pyimpute import InputError, analyze, files, means
from pyimpute_cli.app import app

pytestmark = pytest.mark.filterwarnings("ignore::pyimpute.ConvergenceWarning")


def impute(data, m=4, **options):
    return pyimpute.impute(data, m=m, seed=1, **{"find_rules": False} | options)


def hide(data, rng, **shares):
    hidden = {name: data[name].mask(rng.random(len(data)) < p) for name, p in shares.items()}
    return data.assign(**hidden)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def all_couples(rng):
    age = rng.integers(10, 80, 1500).astype(float)
    married = pd.Series(np.where(rng.random(1500) < 0.5, "yes", "no")).where(age >= 18)
    spouse = pd.Series(age + rng.normal(0, 3, 1500)).where(married == "yes")
    works = pd.Series(np.where(rng.random(1500) < 0.6, "yes", "no")).where(married == "yes")
    hours = pd.Series(rng.integers(5, 60, 1500), dtype="Int64").where(works == "yes")
    data = pd.DataFrame(
        {"hours": hours, "works": works, "spouse": spouse, "married": married, "age": age}
    )
    return data


@pytest.fixture
def couples(all_couples, rng):
    return hide(all_couples, rng, age=0.1, married=0.2, spouse=0.2, works=0.2, hours=0.2)


CHAIN = {
    "married": "age >= 18",
    "spouse": "married == 'yes'",
    "works": "married == 'yes'",
    "hours": "works == 'yes'",
}


def test_follow_ups_appear_and_disappear_with_imputed_gates(couples, all_couples):
    imps = impute(couples, applies=CHAIN)
    for frame in imps:
        assert frame["married"].notna().equals(frame["age"] >= 18)
        assert frame["spouse"].notna().equals(frame["married"] == "yes")
        assert frame["works"].notna().equals(frame["married"] == "yes")
        assert frame["hours"].notna().equals(frame["works"] == "yes")
        assert_frame_equal(frame.where(couples.notna()), couples)
    assert imps.imputed("spouse").isna().any(axis=None)
    for gate in ("married", "works"):
        share, whole = ((d[gate].dropna() == "yes").mean() for d in (imps.long(), all_couples))
        assert share == pytest.approx(whole, abs=0.02)


@pytest.mark.parametrize("answered_without_the_gate", [False, True])
def test_a_blank_follow_up_does_not_bias_its_gate(rng, answered_without_the_gate):
    gate = rng.random(4000) < 0.5
    data = pd.DataFrame({"gate": 1.0 * gate, "y": np.where(gate, rng.normal(size=4000), np.nan)})
    lacking = rng.random(4000) < 0.4
    data.loc[lacking, ["gate"] if answered_without_the_gate else ["gate", "y"]] = np.nan
    imps = impute(data, 10, applies={"y": "gate == 1"})
    # With follow-ups their answers show the share; without, the other rows are all there is.
    expected = gate[lacking if answered_without_the_gate else ~lacking].mean()
    assert imps.imputed("gate").mean(axis=None) == pytest.approx(expected, abs=0.03)


def test_nor_does_it_bias_a_gate_that_is_a_measurement(rng):
    age = rng.uniform(0, 60, 4000)
    data = pd.DataFrame({"age": age, "y": np.where(age >= 20, rng.normal(size=4000), np.nan)})
    imps = impute(hide(data, rng, age=0.4, y=0.2), applies={"y": "age >= 20"})
    assert (imps.long()["age"] >= 20).mean() == pytest.approx((age >= 20).mean(), abs=0.015)


def test_nor_a_measured_gate_that_is_mostly_missing(rng):
    age = rng.uniform(0, 60, 40_000)
    data = pd.DataFrame({"age": age, "y": np.where(age >= 10, rng.normal(size=40_000), np.nan)})
    imps = impute(hide(data, rng, age=0.6, y=0.1), applies={"y": "age >= 10"})
    assert (imps.long()["age"] >= 10).mean() == pytest.approx((age >= 10).mean(), abs=0.005)


def test_a_stray_answer_is_kept_and_counted(couples):
    row = couples.index[couples["married"] == "no"][0]
    couples.loc[row, "spouse"] = 40
    imps = impute(couples, 2, applies=CHAIN)
    assert imps[1].loc[row, ["married", "spouse"]].tolist() == ["no", 40]
    assert any(note.startswith("spouse: 1 observed rows have an answer") for note in imps.notes)


def test_an_answer_beside_a_gap_in_its_gate_is_no_stray(couples):
    imps = impute(couples, applies={"hours": "works %in% c('yes')"})
    assert (couples["works"].isna() & couples["hours"].notna()).any()
    assert not [note for note in imps.notes if "though not" in note]


@pytest.mark.parametrize("ending", ["csv", "parquet", "sav", "dta"])
def test_a_saved_result_keeps_its_rules_and_blanks(couples, tmp_path, ending):
    imps = impute(couples, 2, applies=CHAIN, bounds={"spouse": (16, None)}, iterations=2)
    back = files.read_imputations(files.write(imps, tmp_path / f"long.{ending}"))
    assert back.rules == imps.rules
    assert_frame_equal(back.long(include=True), imps.long(include=True))


@pytest.fixture
def bodies(rng):
    cm = rng.normal(170, 9, 1000).round(1)
    kg = (rng.normal(26, 4, 1000) * (cm / 100) ** 2).round(1)
    bmi = (kg / (cm / 100) ** 2).round(1)
    band = pd.cut(bmi, [0, 20, 25, 30, 99], labels=["thin", "fit", "over", "obese"])
    return pd.DataFrame(
        {"bmi": bmi, "band": band, "cm": cm, "kg": kg, "bp": 2 * bmi + rng.normal(70, 5, 1000)}
    )


BODY = {
    "bmi": "kg / (cm / 100)^2",
    "band": "cut(bmi, c(0, 20, 25, 30, 99), labels = c('thin', 'fit', 'over', 'obese'))",
}


def test_a_ratio_and_its_band_hold_whichever_is_known(bodies, rng):
    data = hide(bodies, rng, bmi=0.4, band=0.4, cm=0.3, kg=0.3, bp=0.3)
    imps = impute(data, derived=BODY)
    for frame in imps:
        assert frame.notna().all(axis=None)
        assert (frame["bmi"] - frame["kg"] / (frame["cm"] / 100) ** 2).abs().max() < 0.0501
        assert frame["bmi"].equals(frame["bmi"].round(1))
        assert frame["band"].equals(
            pd.cut(frame["bmi"], [0, 20, 25, 30, 99], labels=bodies["band"].cat.categories)
        )
    both = data["cm"].isna() & data["kg"].isna() & data["bmi"].notna()
    assert imps.imputed("cm")[both[data["cm"].isna()]].stack().std() == pytest.approx(9, rel=0.15)
    assert analyze(imps, "bp ~ bmi").table.loc["bmi", "estimate"] == pytest.approx(2, abs=0.15)


def test_counts_with_a_known_total_are_drawn_from_the_restricted_model(rng):
    counts = pd.DataFrame(rng.poisson([3, 10, 25], (1500, 3)), columns=list("abc"))
    data = hide(counts.astype("Int64"), rng, a=0.4, b=0.4, c=0.4).assign(total=counts.sum(axis=1))
    imps = impute(data, derived={"total": "a + b + c"})
    long = imps.long()
    assert (long[list("abc")].sum(axis=1) == long["total"]).all()
    assert (long[list("abc")] >= 0).all(axis=None)
    # Given their sum, independent Poisson counts are multinomial.
    rows = long[np.tile(data[list("abc")].isna().all(axis=1), 4)].astype(float)
    standard = (rows["b"] - rows["total"] * 10 / 38) / np.sqrt(rows["total"] * 10 / 38 * 28 / 38)
    assert (standard.mean(), standard.std()) == pytest.approx((0, 1), abs=0.2)


@pytest.mark.parametrize("method", ["chained", "norm", "emb", "cat"])
def test_a_score_is_the_sum_of_its_items_under_every_method(pi, rng, method):
    items = pd.DataFrame(rng.integers(1, 4, (300, 3)), columns=list("abc")).mask(
        rng.random((300, 3)) < 0.2
    )
    data = items.assign(score=items.sum(axis=1, skipna=False))
    imps = pi.impute(data, method, 2, seed=1, derived={"score": "a + b + c", "high": "score > 6"})
    assert imps[1]["score"].equals(imps[1][list("abc")].sum(axis=1))
    assert imps[1]["high"].tolist() == (imps[1]["score"] > 6).tolist()


@pytest.mark.parametrize("model", ["matching", "norm", "cart"])
def test_bounds_hold_both_ways_and_through_a_chain(rng, model):
    age = rng.uniform(16, 70, 800).round()
    onset = (age * rng.uniform(0.5, 1, 800)).round()
    data = pd.DataFrame(
        {"first": (onset * rng.uniform(0.8, 1, 800)).round(), "onset": onset, "age": age}
    )
    data = hide(data, rng, first=0.3, onset=0.3, age=0.3)
    bounds = {"first": (0, "onset"), "onset": (None, "age")}
    long = impute(data, 2, bounds=bounds, models=dict.fromkeys(data, model), iterations=4).long()
    assert (
        (long["first"] >= 0) & (long["first"] <= long["onset"]) & (long["onset"] <= long["age"])
    ).all()


@pytest.mark.parametrize("columns", [["onset"], ["age"], ["onset", "age"]])
def test_a_number_equals_its_limit_as_often_as_the_answers_do(rng, columns):
    x, first, second = rng.standard_normal((3, 6000))
    age = (40 + 8 * x + 8 * first).clip(18).round()
    onset = np.minimum(age, (25 + 5 * x + 10 * second).clip(5).round())
    complete, gone = pd.DataFrame({"x": x, "age": age, "onset": onset}), rng.random(6000) < 0.4
    data = complete.assign(**{name: complete[name].mask(gone) for name in columns})
    drawn = pd.concat(each[gone] for each in impute(data, bounds={"onset": (None, "age")}))
    assert (drawn.age == drawn.onset).mean() == pytest.approx((age == onset).mean(), abs=0.025)
    assert drawn.onset.mean() == pytest.approx(onset[gone].mean(), rel=0.02)


@pytest.mark.parametrize("told", [True, False])
def test_a_number_at_its_limit_agrees_with_its_outcome_too(rng, told):
    limit, free, noise = rng.uniform(1, 4, 4000), *rng.standard_normal((2, 4000))
    x, formula = np.minimum(limit, 2.5 + free), "y ~ x + I(x^2)"
    complete = pd.DataFrame({"x": x, "limit": limit, "y": (x - 2) ** 2 + 0.5 * noise})
    options = {"bounds": {"x": (None, "limit")}, "formula": formula if told else None}
    imps = impute(hide(complete, rng, x=0.4), **options)
    ours, wanted = (analyze(each, formula).table.estimate["I(x^2)"] for each in (imps, complete))
    assert ours == pytest.approx(wanted, abs=0.03)
    assert (imps[0].x == limit).mean() == pytest.approx((x == limit).mean(), abs=0.02)


def test_a_count_meets_a_limit_of_zero(rng):
    total = rng.poisson(rng.gamma(1, 8, 1500)).astype(float)
    data = pd.DataFrame({"total": total, "part": rng.binomial(total.astype(int), 0.8) * 1.0})
    imps = impute(hide(data, rng, part=0.4), bounds={"part": (None, "total")})
    assert all(each.part.between(0, total).all() for each in imps)


def test_bounded_draws_are_truncated_not_clipped(rng):
    data = pd.DataFrame({"y": np.append(rng.normal(size=20_000), np.full(2000, np.nan))})
    drawn = impute(data, 1, bounds={"y": (1, 2)}, models={"y": "norm"}).imputed("y")[1]
    assert stats.kstest(drawn, stats.truncnorm(1, 2).cdf).pvalue > 0.01


@pytest.mark.parametrize("skewed", [False, True])
def test_censored_values_lie_below_the_limit_and_leave_no_bias(rng, skewed):
    x = rng.normal(size=3000)
    latent = 0.7 * x + rng.normal(0, 0.7, 3000)
    y = np.exp(latent - 0.2) if skewed else 1 + latent
    data = pd.DataFrame({"x": x, "y": np.where(y < 0.5, np.nan, y)})
    imps = impute(data, 10, censored={"y": (None, 0.5)})
    assert imps.imputed("y").max(axis=None) <= 0.5
    response = "log(y)" if skewed else "y"
    whole = analyze(data.assign(y=y), f"{response} ~ x").table["estimate"]
    np.testing.assert_allclose(analyze(imps, f"{response} ~ x").table["estimate"], whole, atol=0.03)


def test_brackets_censor_only_their_own_rows(rng):
    income = pd.Series(rng.lognormal(3, 0.5, 600))
    bracketed = rng.random(600) < 0.3
    low = (income // 10 * 10).where(bracketed)
    data = pd.DataFrame(
        {"income": income.mask(bracketed | (rng.random(600) < 0.1)), "low": low, "high": low + 10}
    )
    done = impute(data, 2, censored={"income": ("low", "high")})[1]
    assert done["income"].notna().all()
    assert done["income"][bracketed].between(done["low"][bracketed], done["high"][bracketed]).all()
    assert done["low"].equals(low)


def test_a_cluster_has_one_value_and_the_known_one_if_any(rng):
    school = np.arange(1600) // 20
    size = rng.normal(500, 100, 80).round()[school]
    data = pd.DataFrame(
        {"school": school, "size": size, "score": size / 100 + rng.normal(size=1600)}
    )
    data["kind"] = np.array(["a", "b", "c"])[school % 3]
    gone = (school % 4 == 0) | (rng.random(1600) < 0.2)
    data.loc[gone, ["size", "kind"]] = np.nan
    imps = impute(data, cluster="school", cluster_level=["size", "kind"])
    for frame in imps:
        assert (frame.groupby("school")[["size", "kind"]].nunique() == 1).all(axis=None)
        assert (frame["size"] == size)[school % 4 > 0].all()
        assert np.corrcoef(frame["size"][school % 4 == 0], size[school % 4 == 0])[0, 1] > 0.8


def test_a_person_s_other_visits_inform_a_gap(rng):
    person = np.arange(1500) // 5
    y = 2 * rng.normal(size=300)[person] + rng.normal(size=1500)
    data = hide(pd.DataFrame({"who": person, "y": y, "x": rng.normal(size=1500)}), rng, y=0.2)
    imps = impute(data, groups="who")
    assert np.corrcoef(imps.imputed("y")[1], y[data["y"].isna()])[0, 1] > 0.65
    assert not imps.design


@pytest.mark.parametrize("method", ["chained", "norm"])
def test_each_arm_keeps_its_own_slope_and_spread(pi, rng, method):
    arm, x = rng.integers(2, size=1200), rng.normal(size=1200)
    y = np.where(arm, 2 * x + rng.normal(0, 3, 1200), -2 * x + rng.normal(0, 0.5, 1200))
    data = hide(pd.DataFrame({"arm": arm, "x": x, "y": y}), rng, y=0.4)
    imps = pi.impute(data, method, 4, seed=1, by="arm")
    for each, slope, sd in ((0, -2, 0.5), (1, 2, 3)):
        rows = imps.long().query(f"arm == {each}")
        assert np.polyfit(rows["x"], rows["y"], 1)[0] == pytest.approx(slope, abs=0.3)
        assert (rows["y"] - slope * rows["x"]).std() == pytest.approx(sd, rel=0.15)


def test_groups_of_by_work_with_rules_and_can_resume(couples):
    couples["wave"] = np.arange(len(couples)) % 2
    imps = pickle.loads(pickle.dumps(impute(couples, 2, by="wave", applies=CHAIN, iterations=2)))
    longer = impute(couples, 2, by="wave", applies=CHAIN, iterations=4)
    assert_frame_equal(imps.resume(2).long(), longer.long())
    assert longer[1]["hours"].notna().equals(longer[1]["works"] == "yes")


@pytest.mark.parametrize("method", ["chained", "emb"])
def test_where_chooses_the_cells(pi, bodies, rng, method, tmp_path):
    data = hide(bodies[["cm", "kg", "bp"]], rng, cm=0.3, kg=0.3)
    where = data[["cm"]].isna()
    where.iloc[:100], where.iloc[100:200] = False, True
    imps = pi.impute(data, method, 2, seed=1, where=where)
    done = imps[1]
    assert done["cm"][:100].equals(data["cm"][:100])
    assert (done["cm"][100:200] != data["cm"][100:200]).mean() > 0.9
    assert done[100:].notna().all(axis=None)
    assert_frame_equal(files.read_imputations(files.write(imps, tmp_path / "a.csv"))[1], done)


def test_a_tick_box_keeps_its_blanks_and_its_presence_predicts(rng):
    ticked = rng.random(600) < 0.4
    y = 3 * ticked + rng.normal(size=600)
    data = hide(pd.DataFrame({"box": np.where(ticked, "Checked", None), "y": y}), rng, y=0.4)
    imps = impute(data)
    assert imps[0]["box"].equals(data["box"])
    assert np.corrcoef(imps.imputed("y")[1], y[data["y"].isna()])[0, 1] > 0.5
    assert impute(data, applies={"box": True})[0]["box"].eq("Checked").all()


def test_rules_and_skips_work_together(couples):
    imps = impute(
        couples.assign(
            works=couples["works"].mask((couples["works"] == "yes") & (couples["age"] == 18))
        ),
        applies=CHAIN,
        skips=[({"age": 18}, {"works": "no"})],
        m=2,
    )
    free = couples["hours"].isna() & (imps[1]["age"] == 18) & (imps[1]["married"] == "yes")
    assert set(imps[1].loc[free, "works"]) == {"no"}


def test_a_zero_that_a_skip_ties_to_a_follow_up_stays_possible_where_that_is_not_asked(rng):
    spent = np.exp(rng.normal(4, 1, 2000)).round(2) * (rng.random(2000) < 0.6)
    full = pd.DataFrame({"spent": spent, "adult": rng.random(2000) < 0.5})
    full["on_wine"] = (full["spent"] * rng.uniform(0.1, 0.9, 2000)).round(2).where(full["adult"])
    data = hide(full, rng, spent=0.3, on_wine=0.3)
    skips = [({"spent": 0}, {"on_wine": 0}), ({"on_wine": 0}, {"spent": 0})]
    drawn = impute(data, applies={"on_wine": "adult"}, skips=skips).imputed("spent")
    for _, own in drawn.groupby(full["adult"]):
        assert (own == 0).mean(axis=None) == pytest.approx(0.4, abs=0.07)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"applies": {"age": "spouse > 0", **CHAIN}}, "'age'.* circular"),
        ({"derived": {"age": "spouse", "spouse": "age"}}, "circular"),
        ({"applies": {"spouse": "married == 'Yes'"}}, "none of the rows"),
        ({"applies": {"spouse": "marred == 'yes'"}}, "Did you mean 'married'"),
        ({"applies": {"spouse": "age > mean(age)"}}, "other rows"),
        ({"derived": {"spouse": "age * 12"}}, "not age \\* 12 in most"),
        ({"bounds": {"spouse": (90, "age"), "age": (None, 80)}}, "contradict"),
        ({"bounds": {"spouse": (0, 5)}, "censored": {"spouse": (9, None)}}, "contradict"),
        ({"bounds": {"works": (0, 1)}}, "no order"),
        ({"cluster_level": "age"}, "only with cluster="),
        ({"by": "married"}, "has gaps"),
        ({"where": [True]}, "frame of True and False"),
        ({"method": "norm", "applies": CHAIN}, "norm cannot obey"),
        ({"method": "emb", "censored": {"spouse": (None, 5)}}, "emb cannot obey"),
        ({"method": "norm", "bounds": {"spouse": (None, "age")}}, "norm cannot obey"),
    ],
)
def test_rules_that_cannot_hold_are_refused_by_name(couples, options, cause):
    with pytest.raises(InputError, match=cause):
        impute(couples, **options)


def test_rows_that_do_not_apply_are_outside_an_analysis(couples):
    imps = impute(couples, applies=CHAIN)
    expected = np.mean([frame["spouse"].mean() for frame in imps])
    assert means(imps, "spouse").table["estimate"].iloc[0] == pytest.approx(expected)


def test_the_imputer_obeys_identities_on_new_rows(bodies, rng):
    data = hide(bodies.drop(columns="band"), rng, bmi=0.3, cm=0.3, kg=0.3)
    imputer = pyimpute.Imputer(derived={"bmi": BODY["bmi"]}, iterations=3, random_state=1)
    done = imputer.fit(data[:700]).transform(data[700:])
    assert (done["bmi"] - done["kg"] / (done["cm"] / 100) ** 2).abs().max() < 0.0501


def test_a_shift_stops_at_limits_and_takes_derived_columns_along(bodies, rng):
    data = hide(bodies, rng, kg=0.4).assign(
        bmi=lambda d: d["bmi"].where(d["kg"].notna() | (d.index < 50))
    )
    data["band"] = data["band"].where(data["bmi"].notna())
    imps = impute(data, 2, derived=BODY, bounds={"kg": (40, 110)})
    shifted = pyimpute.tipping_point(imps, "kg", "bp ~ bmi", [20]).shifted(20)
    assert shifted.imputed("kg").max(axis=None) == 110
    moved = (shifted[1]["kg"] - imps[1]["kg"])[data["kg"].isna()]
    assert (moved[data["bmi"].notna()] == 0).all() and moved[
        data["bmi"].isna()
    ].median() == pytest.approx(20)
    errors = shifted[1]["bmi"] - shifted[1]["kg"] / (data["cm"] / 100) ** 2
    assert errors[data["bmi"].isna()].abs().max() < 0.0501
    with pytest.raises(InputError, match="Shift one of those"):
        pyimpute.tipping_point(imps, "bmi", "bp ~ bmi")


@pytest.mark.parametrize("delta", [-4, 4])
def test_a_shifted_gate_opens_and_closes_its_follow_ups(couples, delta):
    imps = impute(couples, 3, applies=CHAIN, iterations=3)
    shifted = pyimpute.tipping_point(imps, "married", lambda i: means(i, "age"), [0]).shifted(delta)
    share = [(each.imputed("married") == "yes").mean(axis=None) for each in (imps, shifted)]
    assert np.sign(share[1] - share[0]) == np.sign(delta)
    for frame in shifted:
        assert frame["married"].notna().equals(frame["age"] >= 18)
        assert frame["spouse"].notna().equals(frame["married"] == "yes")
        assert frame["hours"].notna().equals(frame["works"] == "yes")


def test_a_shift_obeys_skip_rules(tyrbs):
    data = tyrbs.assign(Q39=tyrbs["Q39"].mask((tyrbs["Q30"] == 1) & (tyrbs["Q39"] > 2)))
    imps = impute(data, 2, skips=[({"Q30": 1}, {"Q39": [1, 2]})], iterations=2)
    long = pyimpute.tipping_point(imps, "Q39", "Q39 ~ Q44", [0]).shifted(3).long()
    assert set(long.loc[long["Q30"] == 1, "Q39"]) == {1, 2}


def test_diagnostics_count_only_the_cells_that_apply(couples):
    imps = impute(couples, 3, applies=CHAIN, iterations=4)
    table = pyimpute.diagnostics.distributions(imps)
    assert table.loc["works", "imputed"].sum() == pytest.approx(1)
    assert table.loc[("spouse", "mean"), "imputed"] == pytest.approx(
        imps.imputed("spouse").mean().mean()
    )
    assert pyimpute.diagnostics.missing_information(imps).loc["hours", "missing"] == pytest.approx(
        0.2, abs=0.05
    )
    assert len(pyimpute.plots.distributions(imps).axes) >= 5


def test_compare_hides_and_scores_only_real_answers(couples):
    here = validation.Execution(workers=1)
    data = couples[:700].assign(months=couples["age"] * 12)
    found = validation.compare(data, methods=["chained"], m=3, replicates=4, execution=here)
    assert not found.failures
    assert found.scores.notna().all(axis=None) and len(found.scores) == 5


def test_every_rule_has_its_flag(couples, tmp_path):
    couples.assign(wave=np.arange(1500) % 2).to_csv(tmp_path / "a.csv", index=False)
    flags = [word for name, text in CHAIN.items() for word in ("--applies", f"{name}={text}")]
    flags += ["--derived", "gap=spouse - age", "--bounds", "hours=1,age", "--by", "wave"]
    flags += [
        "--no-find-rules",
        "--groups",
        "false",
        "--where",
        "age=is.na(age)",
        "--m",
        "2",
        "--iterations",
        "2",
    ]
    app(
        ["impute", str(tmp_path / "a.csv"), "--out", str(tmp_path / "b.csv"), *flags],
        standalone_mode=False,
    )
    imps = files.read_imputations(tmp_path / "b.csv")
    assert (imps.rules.applies, imps.rules.bounds) == (CHAIN, {"hours": (1, "age")})
    np.testing.assert_allclose(imps[1]["gap"], imps[1]["spouse"] - imps[1]["age"])
