"""Data and settings that could give a wrong answer without a word."""

import warnings

import numpy as np
import pandas as pd
import pytest

import pyimpute
from pyimpute import ConvergenceWarning, InputError

ROWS = np.arange(120)
COMPOSED, COMBINING = "caf\u00e9", "cafe\u0301"


def notes(imps):
    return " ".join(imps.notes)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x = rng.normal(size=len(ROWS))
    frame = pd.DataFrame({"x": x, "y": 0.7 * x + rng.normal(0, 0.7, len(ROWS))})
    return frame.assign(x=frame.x.mask(ROWS % 5 == 1), y=frame.y.mask(ROWS % 5 == 2))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("caseid", ROWS + 1000),
        ("caseid", ROWS + 0.5),
        ("CaseID", pd.array(ROWS // 2)),
        ("person_id", ROWS // 12),
        ("school_id", ROWS // 3),
        ("respondent_id", [f"R{row // 4}" for row in ROWS]),
        ("id", pd.Categorical(ROWS // 4)),
        ("index", ROWS),
    ],
)
def test_an_identifier_keeps_its_blank_and_changes_no_draw(data, name, values):
    ids = pd.Series(values).mask(ROWS == 7)
    imps = pyimpute.impute(data.assign(**{name: ids}), "emb", m=2, seed=1)
    pd.testing.assert_series_equal(imps[0][name], ids, check_names=False)
    pd.testing.assert_frame_equal(imps[0][["x", "y"]], pyimpute.impute(data, "emb", m=2, seed=1)[0])
    assert f"{name}: carried through" in notes(imps)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("region_id", ROWS % 4),
        ("region_id", list("abcd") * 30),
        ("case", ROWS % 2),
        ("paid", ROWS),
        ("resp", ROWS % 20 + 10),
        ("pipe_id", ROWS / 7),
    ],
)
def test_groups_and_measurements_with_like_names_are_still_imputed(data, name, values):
    data[name] = pd.Series(values).mask(ROWS == 7)
    assert pyimpute.impute(data, "emb", m=2, seed=1)[0][name].notna().all()


@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_a_combining_accent_makes_no_extra_level(pi, data, dtype):
    typed = pd.Series([COMPOSED, "tea", COMBINING, None] * 30, dtype=dtype)
    mixed, clean = data.assign(g=typed), data.assign(g=[COMPOSED, "tea", COMPOSED, None] * 30)
    imps, expected = (pi.impute(each, "emb", m=2, seed=1) for each in (mixed, clean))
    assert imps[0].g.tolist() == expected[0].g.tolist()
    assert imps[0].g.dtype.name == typed.dtype.name
    assert len(pi.analyze(mixed, "y ~ g").table) == len(pi.shares(mixed, "g").table) == 2
    assert mixed.g[2] == COMBINING


def test_a_lone_encoding_is_kept_and_options_may_use_the_other(data):
    data["g"] = [COMBINING, "tea", "milk", None] * 30
    imps = pyimpute.impute(data, "emb", m=2, seed=1, ordinal={"g": ["tea", COMPOSED, "milk"]})
    assert set(imps[0].g) == {COMBINING, "tea", "milk"}


@pytest.mark.parametrize("twin", ["Yes.", "\uff39\uff45\uff53", "yes", "Yes "])
def test_labels_that_look_alike_get_a_note(data, twin):
    imps = pyimpute.impute(data.assign(g=["Yes", "No", twin] * 40), "emb", m=2, seed=1)
    assert f"'Yes', {twin!r} look alike" in notes(imps)


@pytest.fixture
def apart(data):
    items = (data.fillna(0) > 0).astype(float)
    return items.assign(x=items.x.mask(ROWS < 60), y=items.y.mask(ROWS >= 60), z=ROWS % 2)


@pytest.mark.filterwarnings("ignore::pyimpute.ConvergenceWarning")
@pytest.mark.parametrize(
    ("method", "assumption"),
    [
        ("emb", {"ridge": 5}),
        ("norm", {"prior": pyimpute.norm.Ridge(5), "steps": 20}),
        ("cat", {"margins": [("x", "z"), ("y", "z")]}),
    ],
)
def test_columns_never_seen_together_need_an_assumption(pi, apart, method, assumption):
    with pytest.raises(InputError, match="'x' and 'y' are never observed together"):
        pi.impute(apart, method, m=2, seed=1)
    assert "never observed together" in notes(pi.impute(apart, method, m=2, seed=1, **assumption))


def test_chained_equations_warn_of_columns_never_seen_together(pi, apart):
    with pytest.warns(ConvergenceWarning) as caught:
        pi.impute(apart, m=2, seed=1, iterations=4)
    assert any("'x' and 'y' are never observed" in str(each.message) for each in caught)


def test_the_normal_models_own_chain_warns_of_them_too(apart):
    with pytest.warns(ConvergenceWarning, match="'x', 'y' are never observed together"):
        pyimpute.norm.da(apart, steps=2, seed=1)


def test_three_forms_that_show_every_pair_are_enough():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(600, 1)) + rng.normal(size=(600, 3))
    values[np.arange(600), np.arange(600) % 3] = np.nan
    imps = pyimpute.impute(pd.DataFrame(values), "emb", m=5, seed=1)
    assert np.mean([each[0].corr(each[1]) for each in imps]) == pytest.approx(0.5, abs=0.15)


def test_one_iteration_has_not_converged_unless_one_pass_is_exact(pi, data):
    with pytest.warns(ConvergenceWarning, match="iterations=1 is too few"):
        assert not pi.impute(data, m=2, seed=1, iterations=1).diagnostics["models"].converged
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        assert pi.impute(data.dropna(subset="x"), m=2, iterations=1).diagnostics["models"].converged
        assert pi.impute(data, m=5, seed=1, iterations=20).diagnostics["models"].converged


@pytest.mark.parametrize("method", ["norm", "cat"])
def test_a_chain_cut_short_says_so(pi, data, method):
    items = data.round().clip(-1, 1)
    with pytest.warns(ConvergenceWarning, match="steps"):
        assert not pi.impute(items, method, m=2, seed=1, steps=1).diagnostics["converged"]
    assert pi.impute(items, method, m=2, seed=1).diagnostics["converged"]


def test_cat_warns_at_its_own_cap(data, monkeypatch):
    monkeypatch.setattr("pyimpute.sampling.mixing.MOST_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="too few"):
        pyimpute.impute(data.round().clip(-1, 1), "cat", m=2, seed=1)


@pytest.mark.parametrize("method", ["norm", "emb"])
def test_values_of_a_sign_never_observed_are_counted(pi, data, method):
    skewed = data.assign(y=np.exp(2 * data.y))
    imps = pi.impute(skewed, method, m=3, seed=1)
    (note,) = (note for note in imps.notes if "no observed one" in note)
    assert note.startswith(f"y: {(imps.imputed('y') < 0).sum().sum()} of 72 imputed values are neg")
    assert "logs=" in note and "bounds=" in note
    assert "are positive" in notes(pi.impute(-skewed, method, m=3, seed=1))
    for remedy in ({"logs": "y"}, {"bounds": {"y": (0, None)}}):
        assert "negative" not in notes(pi.impute(skewed, method, m=3, seed=1, **remedy))


@pytest.mark.parametrize("options", [{"iterations": 2}, {"method": "norm", "steps": 1}])
def test_a_warning_points_at_the_caller(data, options):
    with pytest.warns(ConvergenceWarning) as caught:
        pyimpute.impute(data, m=2, seed=1, **options)
    assert {each.filename for each in caught} == {__file__}


def test_groups_that_read_alike_are_refused_rather_than_left_unimputed(data):
    with pytest.raises(InputError, match="reads as wave = 1"):
        pyimpute.impute(data.assign(wave=[1, "1", 2] * 40), "norm", m=2, by="wave")


def test_groups_may_be_an_arrays_first_column(data):
    imps = pyimpute.impute(np.column_stack([ROWS // 6, data]), "norm", m=2, seed=1, groups=0)
    assert imps.types.loc[0, "reason"] == "given as groups"


def test_a_matrix_of_bounds_is_told_the_form_to_take(data):
    with pytest.raises(InputError, match="an entry for each column"):
        pyimpute.impute(data, bounds=np.array([[1, 0, 10]]))
