import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import pyimpute as pi
from pyimpute_cli.app import app


def test_the_paragraph_has_sternes_items(imps):
    made = pi.report(imps, pi.analyze(imps, "bmi ~ age + health"))
    for said in (
        "350 (87.5%) were complete on the 3 variables analysed",
        "40 (10.0%) for bmi and 20 (5.0%) for health",
        f"3 imputed data sets by chained equations (pyimpute {pi.__version__}; seed 1)",
        "missing at random",
        "sex, job and hours were auxiliary",
        "allowed for the sampling weights and clusters",
        "ordinal logistic regression for health",
        "a linear regression of bmi on age and health",
        "Rubin's rules",
        "No row was excluded from the model",
        "complete cases (350 rows",
    ):
        assert said in made.methods
    assert "None is in this report" in str(made) and "sensitivity" not in made.methods


def test_the_paragraph_says_why_values_are_missing_and_who_is_left_out(people, tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    data = people[["age", "w"]].assign(kg=people["w"] + people["age"] / 9, note=people["bmi"])
    old = data["age"] > 60
    data.loc[old, "kg"] = np.resize([-1, -2, np.nan], old.sum())
    labels = {"kg": {-1: "Refused", -2: "No scales"}}
    path = tmp_path / "survey.sav"
    pyreadstat.write_sav(data, path, variable_value_labels=labels, missing_ranges={"kg": [-1, -2]})
    imps = pi.impute(pi.files.read(path), "norm", m=2, seed=1, ignore=["note"])
    made = pi.report(imps, pi.analyze(imps, "kg ~ . - note")).methods
    refused, lacking = (data["kg"] == -1).sum(), data["kg"].isna().sum()
    assert f"“Refused” for {refused}" in made and f"none for {lacking}." in made
    ages = data["age"].groupby(old)
    size = np.ptp(ages.mean()) / np.sqrt(ages.var(ddof=0).mean())
    assert f"least like complete ones in age ({size:.2f})" in made
    assert "40 rows with gaps that remained had to be excluded" in made


def test_complete_cases_have_the_same_design_and_subpopulation(imps, people):
    fit = pi.analyze(imps, "I(bmi > 27) ~ age + sex", subset="age > 30")
    alone = pi.analyze(people, "I(bmi > 27) ~ age + sex", subset="age > 30", design=imps.design)
    pd.testing.assert_frame_equal(fit.call.on_complete_cases().table, alone.table)
    row = pi.report(imps, fit).tables[0].loc["sex", "male"].to_list()
    for cell, result in ((row[0], fit), (row[3], alone)):
        assert cell == "{:.2f} ({:.2f} to {:.2f})".format(*result.odds_ratios().iloc[-1])


def test_complete_cases_that_lack_a_level_are_not_set_beside(imps, people):
    rare = imps.assign(
        site=np.where(np.arange(400) < 20, "a", np.where(people["age"] > 40, "b", "c"))
    )
    made = pi.report(rare, pi.analyze(rare, "bmi ~ site"))
    assert "Complete cases are not shown" in str(made) and "complete cases" not in made.methods
    assert "It did not include site" in made.methods


def test_every_kind_of_result_has_a_table(imps):
    fit = pi.analyze(imps, "health ~ age + sex")
    results = [
        pi.table1(imps),
        fit,
        pi.analyze(imps, "bmi ~ age", by="sex"),
        pi.pool(fit.fits),
        pi.contrast(fit, "10 * age"),
        pi.margins(fit, "age", slope=True),
        pi.predict(fit, imps[0].head(1)),
        pi.shares(imps, "health"),
        pi.totals(imps, "bmi"),
        pi.quantiles(imps, "bmi"),
        pi.correlations(imps, ["bmi", "age"]),
        pi.crosstab(imps, "health", "sex"),
        pi.tipping_point(imps, "bmi", "bmi ~ age", [-1, 1]),
        pi.d1(fit),
    ]
    made = pi.report(imps, results)
    assert len(made.tables) == len(results) + 3
    assert str(made).count("Complete cases are not shown") == 1
    assert "we shifted the imputed values of bmi by -1 to 1" in made.methods
    assert made.to_html().count("<img") == 1


@pytest.mark.parametrize("method", pi.METHODS)
def test_every_method_is_described_alike_after_saving(people, method, tmp_path):
    data = people[["sex", "job", "health", "w"]]
    imps = pi.impute(data, method, m=2, seed=2, weights="w")
    back = pi.files.read_imputations(pi.files.write(imps, tmp_path / "long.csv"))
    first, again = (
        pi.report(each, pi.analyze(each, "health ~ sex * job")) for each in (imps, back)
    )
    unmixed = " The algorithm was not shown to have converged."
    assert first.methods.replace(unmixed, "") == again.methods.replace(unmixed, "")
    assert "the method " not in first.methods
    assert ("missing at random" in first.methods) == (method != "method_a")
    assert "R-hat" not in str(again) and "convergence passed" not in str(again)


@pytest.mark.r("norm")
def test_the_r_engine_is_credited(people):
    import rbridge

    imps = rbridge.impute(people[["age", "bmi"]], "norm", m=2, seed=1, logs="bmi")
    assert "computed by the R package norm" in (text := pi.report(imps).methods)
    assert "bmi on the logarithmic scale" in text and "Rubin" not in text
    halves = people[["age", "bmi"]].assign(half=[k % 2 for k in range(len(people))])
    reduced = rbridge.impute(halves, "mix", m=2, seed=1, by="half")
    assert "computed by the R package norm;" in pi.report(reduced).methods


def test_nothing_is_claimed_of_another_programs_imputations(imps):
    long = imps.long()[[".imp", "age", "bmi"]]
    long.attrs.clear()
    made = pi.report(pi.files.from_long(long))
    assert "only if they differ" in made.methods and "Describe the imputation" in str(made)
    assert not any(word in made.methods for word in ("at random", "chained", "pyimpute", "seed"))


def test_rules_and_groups_are_told(people):
    data = people.assign(twice=2 * people["bmi"])[["age", "sex", "bmi", "twice"]]
    options = {"derived": {"twice": "2 * bmi"}, "bounds": {"bmi": (10, None)}, "by": "sex"}
    imps = pi.impute(data, m=2, seed=1, **options)
    text = pi.report(imps, pi.analyze(imps, "bmi ~ age * sex")).methods
    for said in ("twice = 2 * bmi", "bmi is at least 10", "within groups of sex"):
        assert said in text
    assert "allowed for the analysed interaction age × sex" in text


def test_an_interaction_is_said_to_be_imputed_just_when_it_survives():
    a, b, noise = np.random.default_rng(1).normal(size=(3, 600))
    data = pd.DataFrame({"a": a, "b": b, "y": a + b + a * b + noise / 2})
    data.loc[:299, "y"] = np.nan
    imps = pi.impute(data, m=3, seed=1)
    fit = pi.analyze(imps, "y ~ a * b")
    verb = "allowed" if fit.table.loc["a:b", "estimate"] > 0.8 else "did not allow"
    assert f"{verb} for the analysed interaction a × b" in pi.report(imps, fit).methods


def test_results_of_other_imputations_are_refused(imps, people):
    other = pi.impute(people[["age", "bmi"]], "norm", m=3, seed=1)
    with pytest.raises(pi.InputError, match="other imputations"):
        pi.report(imps, pi.means(other, "bmi"))
    with pytest.raises(pi.InputError, match="Result 1 is a DataFrame"):
        pi.report(imps, people)


def test_the_commands_give_what_the_functions_do(imps, people, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pi.files.write(imps, "long.csv")
    people.head(2).to_csv("new.csv", index=False)

    def run(*arguments):
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    def estimates(*arguments):
        return pd.DataFrame(json.loads(run(*arguments, "--json"))["table"])["estimate"].to_numpy()

    fit, analyze = pi.analyze(imps, "bmi ~ age * sex"), ("analyze", "long.csv", "bmi ~ age * sex")
    for flags, expected in {
        ("--contrast", "10 * age"): pi.contrast(fit, "10 * age"),
        ("--predict", "new.csv"): pi.predict(fit, people.head(2)),
        ("--margins", "age", "--slope"): pi.margins(fit, "age", slope=True),
        ("--margins", "sex", "--at", "age=30,60", "--compare", "ratio", "--plot", "m.png"): (
            pi.margins(fit, "sex", at={"age": [30, 60]}, compare="ratio")
        ),
    }.items():
        assert estimates(*analyze, *flags) == pytest.approx(expected.table["estimate"].to_numpy())
    between = pi.contrast(pi.means(imps, "bmi", by="sex"), between="sex").table["estimate"].item()
    assert estimates(
        "means", "long.csv", "bmi", "--by", "sex", "--between", "sex"
    ) == pytest.approx(between)
    assert (tmp_path / "m.png").read_bytes().startswith(b"\x89PNG")

    assert run("table1", "long.csv", "--by", "sex").strip() == str(pi.table1(imps, by="sex"))
    report = ("report", "long.csv", "--formula", "bmi ~ sex", "--margins", "sex", "--out", "r.html")
    run(*report, "--labels", "bmi=Mass, kg/m²")
    assert "Linear regression of Mass, kg/m²" in (tmp_path / "r.html").read_text(encoding="utf-8")
    with pytest.raises(pi.InputError, match="exists"):
        run(*report)
