import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import pyimpute as pi
from pyimpute_cli.app import app

pytestmark = pytest.mark.filterwarnings("ignore::pyimpute.ConvergenceWarning")

QUICK = {"m": 2, "seed": 1, "iterations": 2}


@pytest.fixture
def data():
    rng, n = np.random.default_rng(0), 600
    frame = pd.DataFrame(
        {
            "person_id": np.arange(n) // 3,
            "finalwgt": rng.gamma(3, 50, n),
            "age": rng.integers(18, 80, n),
            "arm": rng.choice(["a", "b"], n),
            "married": rng.choice(["no", "yes"], n),
            "health": rng.choice(["poor", "fair", "good"], n),
            "kg": rng.normal(75, 12, n).round(1),
            "cm": rng.normal(170, 9, n).round(1),
            "days": rng.integers(1, 5, n),
        }
    )
    frame["ever"] = np.where(frame.days == 1, "no", "yes")
    frame["bmi"] = (frame.kg / (frame.cm / 100) ** 2).round(1)
    frame["first_job"] = np.minimum(frame.age, rng.integers(15, 35, n))
    frame["spouse_age"] = rng.normal(frame.age, 4).round().astype(float)
    frame["spouse_age"] = frame.spouse_age.where(frame.married == "yes")
    for name in frame.columns[4:]:
        frame[name] = frame[name].mask(rng.random(n) < 0.06)
    return frame


def test_a_plan_shows_rules_evidence_undoing_models_and_predictors(data):
    plan = pi.plan(data, predictors={"kg": ["age", "cm"]})
    kinds = {"applies", "derived", "bounds", "skips", "groups", "ignore"}
    assert {each.option for each in plan.findings} == kinds
    assert "spouse_age applies only where married == 'yes'. Blank in all" in str(plan)
    assert "applies={'spouse_age': True}" in str(plan)
    table = plan.table
    assert table.model[["married", "bmi", "age"]].tolist() == ["logistic", "derived", ""]
    assert table.predictors.kg == "age, cm"
    assert table.not_asked.spouse_age == (data.married == "no").sum()


@pytest.mark.parametrize(
    "options",
    [
        QUICK,
        QUICK | {"by": "arm", "groups": False, "ordinal": {"health": ["poor", "fair", "good"]}},
        QUICK | {"weights": "finalwgt", "nominal": "days", "derived": {"twice": "2 * kg"}},
        QUICK | {"method": "mice", "models": {"kg": "norm"}, "ignore": ["bmi", "ever"]},
        {"method": "norm", "m": 2, "seed": 1, "steps": 3, "bounds": {"kg": (60, None)}}
        | {"ignore": ["bmi", "ever", "spouse_age"], "cutpoints": {"cm": [160, 180]}},
    ],
)
def test_a_plan_and_its_file_give_what_impute_gives(data, options, tmp_path):
    expected, plan = pi.impute(data, **options).long(), pi.plan(data, **options)
    plan.save(path := tmp_path / "plan.toml")
    tomllib.loads(path.read_text())
    for each in (plan, path):
        pd.testing.assert_frame_equal(pi.impute(data, plan=each).long(), expected)


def test_edits_are_followed_and_nothing_more_is_found(data, tmp_path):
    text = pi.plan(data, **QUICK).to_toml().replace("applies = \"married == 'yes'\"\n", "")
    (path := tmp_path / "plan.toml").write_text(text.replace('"kg"\n', '"kg"\nmodel = "norm"\n'))
    imps = pi.impute(data, plan=str(path), nominal="days", m=3)
    assert len(imps) == 3
    assert imps[0].spouse_age.notna().all()
    assert imps.plan.models == {"kg": "norm"}
    assert imps.types.type.days == "nominal"

    plan = pi.plan(data, **QUICK)
    plan.applies["spouse_age"], plan.types["finalwgt"] = "age >= 30", "continuous"
    imps = pi.impute(data, plan=plan)
    assert imps.imputed("spouse_age").index.isin(data.index[data.age >= 30]).all()
    assert not {"applies", "ignore"} & {each.option for each in imps.findings}


def test_a_saved_result_carries_its_plan(data, tmp_path):
    imps = pi.impute(data, weights="finalwgt", m=2, iterations=2)
    pi.files.write(imps, path := tmp_path / "long.parquet")
    plan = pi.plan(data, weights="finalwgt", iterations=2)
    assert imps.plan.to_toml() == plan.to_toml()
    assert pi.files.from_long(pi.files.read(path)).plan.to_toml() == plan.to_toml()
    changed = imps.map(lambda frame: frame).plan
    assert (changed.applies, changed.options["weights"]) == (plan.applies, "finalwgt")


LABELS = st.text() | st.integers() | st.floats(allow_nan=False) | st.booleans() | st.dates()


@given(name=LABELS | st.tuples(LABELS, LABELS), levels=st.lists(LABELS))
def test_any_name_or_label_survives(tmp_path_factory, name, levels):
    plan = pi.Plan(
        types={name: "ordinal"},
        levels={name: levels},
        bounds={name: (None, name)},
        skips=[({name: levels}, {"$none": [pd.Interval(0, 1)], "a\n\x1b\x7f\"'": 1})],
    )
    plan.save(path := tmp_path_factory.mktemp("plan") / "plan.toml")
    assert vars(pi.Plan.read(path)) == vars(plan)


def test_a_name_cannot_leave_its_comment(data):
    name = 'x\n[options]\nm = 1\r"'
    written = tomllib.loads(pi.plan(data.rename(columns={"age": name})).to_toml())
    assert "m" not in written["options"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.drop(columns="kg"), "plan has column 'kg', which the data lack"),
        (lambda d: d.assign(new=1), "data have column 'new', which the plan lacks"),
        (lambda d: d.replace({"good": "great"}), "does not fit the data.*'great'"),
        (lambda d: d.assign(kg="heavy"), "'kg' is not numeric"),
        (lambda d: d.replace({"yes": "ja"}), "married == 'yes'"),
    ],
)
def test_a_plan_that_no_longer_fits_is_refused(data, change, message):
    plan = pi.plan(data, ordinal={"health": ["poor", "fair", "good"]})
    with pytest.raises(pi.InputError, match=message):
        pi.impute(change(data), plan=plan)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("applies =", "aplies =", "Did you mean 'applies'"),
        ('type = "ordinal"', 'type = "ordnal"', "Did you mean 'ordinal'"),
        ("[options]", "[options", "cannot be read"),
        ("[options]", "[options]\niteration = 3", "Did you mean 'iterations'"),
        ("[options]", '[options]\nx = {"$exec" = ["1"]}', "cannot be read"),
        ("format = 1", "format = 9", "Upgrade"),
        ("married == 'yes'", "__import__('os').getpid()", "cannot be read"),
    ],
)
def test_a_damaged_file_is_refused(data, tmp_path, old, new, message):
    (path := tmp_path / "plan.toml").write_text(pi.plan(data).to_toml().replace(old, new))
    with pytest.raises(pi.InputError, match=message):
        pi.impute(data, plan=path)


def test_what_a_file_cannot_hold_is_refused_and_edits_are_kept(data, tmp_path):
    with pytest.raises(pi.InputError, match="cannot hold this where="):
        pi.plan(data, where=data.isna()).save(path := tmp_path / "plan.toml")
    path.write_text("edited")
    with pytest.raises(pi.InputError, match="exists"):
        pi.plan(data).save(path)
    assert path.read_text() == "edited"
    with pytest.raises(pi.InputError, match="plan is for method='chained'"):
        pi.impute(data, "norm", plan=pi.plan(data))


def test_the_commands(data, tmp_path, monkeypatch):
    def run(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    data.to_csv("d.csv", index=False)
    shown = run("inspect d.csv")
    assert shown.index("Rules found") < shown.index("reason")
    assert "--applies spouse_age=true" in shown
    planned = json.loads(run("plan d.csv --out p.toml --iterations 2 --m 2 --seed 1 --json"))
    assert planned["rules"] == json.loads(run("inspect d.csv --json"))["rules"]
    run("impute d.csv --plan p.toml --out a.csv")
    run("impute d.csv --iterations 2 --m 2 --seed 1 --out b.csv")
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()


def test_paths_of_plans_and_checkpoints_are_read_as_those_of_files(data, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    plan = pi.plan(data)
    plan.save("~/plan.toml")
    pi.impute(data, plan="~/plan.toml", checkpoint="~/work", **QUICK)
    assert (tmp_path / "plan.toml").is_file() and (tmp_path / "work").is_dir()
    with pytest.raises(pi.InputError, match=r"folder .* does not exist"):
        plan.save(tmp_path / "absent" / "plan.toml")
