import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyimpute
from pyimpute import FitError, InputError


@pytest.fixture
def items():
    stream = np.random.default_rng(0)
    x = stream.normal(size=200)
    y = np.array([1.0, 2, 4])[np.searchsorted([-1, 1], x + stream.logistic(size=200))]
    return pd.DataFrame({"y": np.where(np.arange(200) < 50, np.nan, y), "x": x})


def test_the_published_recipe(pi, tyrbs):
    imps = pi.impute(tyrbs, "method_a", m=2, seed=1, target="Q39")
    model = imps.diagnostics["Q39"]
    assert model.cutpoints.to_dict() == {"Q12": 1, "Q30": 1, "Q44": 1, "Q59": 1}
    ever = (tyrbs.Q39 > 1).where(tyrbs.Q39.notna())
    assert model.statistics["Q44"] == pytest.approx(pyimpute.maxsel(tyrbs.Q44, ever).statistic)
    fit = pyimpute.polr("Q39 ~ I(Q12 > 1) + I(Q30 > 1) + I(Q44 > 1) + I(Q59 > 1)", tyrbs)
    assert_allclose(model.fit.params, fit.params, atol=1e-6)
    assert_allclose(model.probabilities, fit.predict(tyrbs).mean(), atol=1e-7)
    assert imps[0].Q39.notna().all()
    pd.testing.assert_frame_equal(imps[0].drop(columns="Q39"), tyrbs.drop(columns="Q39"))
    for told in ("one margin only", "chained", "gaps remain: 'Q12', 'Q30', 'Q44', 'Q59'", "G²"):
        assert told in repr(imps)


def test_every_column_in_turn_and_a_seed_replays(pi, tyrbs):
    one, two = (pi.impute(tyrbs, "method_a", m=3, seed=5, workers=workers) for workers in (1, 2))
    assert list(one.diagnostics) == list(tyrbs)
    assert one.long().equals(two.long()) and one.long().notna().all(axis=None)
    assert not one[0].equals(one[1])


def test_draws_ignore_the_row_and_vary_only_binomially(pi):
    x = np.random.default_rng(1).normal(size=400)
    data = pd.DataFrame(
        {"y": np.where(np.arange(400) < 40, np.arange(400) % 3 + 1, np.nan), "x": x}
    )
    imps = pi.impute(data, "method_a", m=150, seed=1)
    lowest, share = imps.imputed("y") == 1, imps.diagnostics["y"].probabilities.iloc[0]
    assert lowest.mean().var() == pytest.approx(share * (1 - share) / 360, rel=0.4)
    assert lowest.mean(axis=1).var() == pytest.approx(share * (1 - share) / 150, rel=0.3)


def test_labels_and_scales_change_no_draw(pi, items):
    plain = pi.impute(items, "method_a", m=5, seed=1).imputed("y")
    assert set(plain.to_numpy().ravel()) == {1, 2, 4}
    labels = {1: "never", 2: "often", 3: "unchosen", 4: "always"}
    said = pd.Categorical(items.y.map(labels), list(labels.values()), ordered=True)
    other = pi.impute(items.assign(y=said, x=items.x * 50 + 1e9), "method_a", m=5, seed=1)
    assert (other.imputed("y").to_numpy() == plain.map(labels.get).to_numpy()).all()


def test_separation_gives_a_penalised_fit_that_is_reported(pi):
    data = pd.DataFrame({"y": np.repeat([1.0, 2, 3], 10), "x": np.arange(30.0)})
    data.loc[[3, 15, 27], "y"] = np.nan
    imps = pi.impute(data, "method_a", m=2, seed=1)
    assert imps[0].notna().all(axis=None)
    assert any("penalised" in note for note in imps.notes)
    assert_allclose(imps.diagnostics["y"].probabilities, 1 / 3, atol=0.04)


def test_awkward_predictors_are_reported(pi, items):
    data = items.assign(
        twin=items.x,
        race=np.resize(["a", "b", "c", None], 200),
        elsewhere=items.x.where(items.y.isna()),
    )
    imps = pi.impute(data, "method_a", m=2, seed=1)
    assert imps[0].y.notna().all()
    for told in (
        "no order to cut: 'race'",
        "y: 'elsewhere' left out",
        "remain: 'race', 'elsewhere'",
    ):
        assert told in repr(imps)


def test_two_levels_count_as_ordered(pi, items):
    data = items.assign(flag=pd.array(np.resize([True, False, None], 200), "boolean"))
    completed = pi.impute(data, "method_a", m=1, seed=1)[0]
    assert completed.notna().all(axis=None) and completed.dtypes.equals(data.dtypes)


def test_a_lone_column_keeps_its_observed_shares(pi, items):
    imps = pi.impute(items[["y"]], "method_a", m=1, seed=1)
    observed = items.y.value_counts(normalize=True).sort_index()
    assert_allclose(imps.diagnostics["y"].probabilities, observed, atol=1e-7)


def test_cutpoints_make_a_continuous_target_ordinal(items):
    data = items.assign(x=items.x.where(items.index < 190))
    imps = pyimpute.impute(data, "method_a", seed=1, target="x", cutpoints={"x": [-99, 0, 1]})
    assert set(imps.imputed("x").to_numpy().ravel()) == {2, 3, 4}


def test_bad_input(items):
    data = items.assign(race=np.resize(["a", "b", "c"], 200))
    for options, message in (
        ({"target": "x"}, "'x' is not"),
        ({"target": "yy"}, "Did you mean 'y'"),
        ({"predictors": "race"}, "has no order"),
        ({"continuous": "y"}, "none has a gap"),
    ):
        with pytest.raises(InputError, match=message):
            pyimpute.impute(data, "method_a", **options)
    apart = items.assign(
        a=items.x.where(items.index % 2 == 0), b=items.x.where(items.index % 2 == 1)
    )
    with pytest.raises(FitError, match="predictors="):
        pyimpute.impute(apart, "method_a")


def test_no_formula_parser_is_loaded():
    script = (
        "import sys, pyimpute as pi; pi.impute(pi.datasets.tyrbs(), 'method_a', m=1);"
        "sys.exit('formulaic' in sys.modules or 'scipy.stats' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
