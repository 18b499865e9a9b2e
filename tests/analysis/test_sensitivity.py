from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pyimpute
from pyimpute import InputError
from pyimpute.analysis.shifting import make_shifter
from validation.completed_samples import hot_deck, survey_sample


@pytest.fixture(scope="module")
def imps():
    return hot_deck(survey_sample(200), 5)


def mean_y(imps):
    return pyimpute.means(imps, "y")


@pytest.mark.parametrize("column", ["y", "item", "flag"])
def test_only_imputed_cells_move_and_only_one_way(imps, column):
    shifted, before = make_shifter(imps, column, None, None), imps.long()
    imputed = np.tile(imps.data[column].isna(), 5)
    levels = []
    for delta in (-2, -1e-12, 0, 1e-12, 0.5, 2):
        after = shifted(delta).long()
        pd.testing.assert_frame_equal(after[~imputed], before[~imputed], check_exact=True)
        pd.testing.assert_frame_equal(after.drop(columns=column), before.drop(columns=column))
        levels.append(after[column].astype(float))
    np.testing.assert_array_equal(levels[2], before[column].astype(float))
    np.testing.assert_allclose(levels[1], levels[3], atol=1e-11)
    assert (np.diff(levels, axis=0) >= 0).all()
    assert levels[0].sum() < levels[2].sum() < levels[4].sum() < levels[5].sum()
    pd.testing.assert_frame_equal(imps.long(), before)


@pytest.mark.parametrize("cuts", [[0.8], [-1.0, 0.5, 2.0]])
@pytest.mark.parametrize("delta", [-1.0, 1.0])
def test_the_shift_is_the_imputation_models_log_odds(cuts, delta):
    stream, gaps, m = np.random.default_rng(0), 3000, 20
    signal = 1.5 * stream.normal(size=gaps)
    imps = hot_deck(pd.DataFrame({"item": [np.nan] * gaps + [*range(len(cuts) + 1)]}), m)
    draws = np.searchsorted(cuts, signal + stream.logistic(size=(m, gaps)))
    imps = replace(imps, fills={"item": replace(imps.fills["item"], draws=draws)})
    higher = make_shifter(imps, "item", None, 1)(delta).fills["item"].draws[..., None] > np.arange(
        len(cuts)
    )
    truth = expit(signal[:, None] + delta - cuts)
    for rows in (signal < 0, signal > 0):
        np.testing.assert_allclose(higher[:, rows].mean((0, 1)), truth[rows].mean(0), atol=0.015)


def test_an_unchosen_level_is_never_reached():
    item = pd.Categorical([1, 2, 4, None, None] * 10, [1, 2, 3, 4, 5], ordered=True)
    shifted = make_shifter(hot_deck(pd.DataFrame({"item": item}), 4), "item", None, None)
    assert all(set(shifted(delta).long()["item"]) == {1, 2, 4} for delta in (-9, 1, 9))


def test_whole_numbers_shift_by_a_fraction_on_average():
    imps = hot_deck(pd.DataFrame({"age": pd.array([*range(20), *[None] * 500], "Int64")}), 10)
    shifted = make_shifter(imps, "age", None, None)(0.3)
    assert shifted[0]["age"].dtype == "Int64"
    moved = shifted.fills["age"].draws - imps.fills["age"].draws
    assert moved.mean() == pytest.approx(0.3, abs=0.03)


def test_the_tipping_point_of_a_mean_is_where_its_interval_meets_the_null(imps):
    start = mean_y(imps).table.loc["y"]
    null, missing = start["ci_low"] - 0.3, imps.data["y"].isna().mean()
    found = pyimpute.tipping_point(imps, "y", mean_y, [-4, -1, 2], null=null)
    expected = start["estimate"] + missing * np.array([-4, -1, 0, 2])
    np.testing.assert_allclose(found.table["estimate"], expected)
    assert (found.above, found.delta) == (None, found.below)
    assert mean_y(found.shifted(found.delta)).table.loc["y", "ci_low"] == pytest.approx(
        null, abs=0.01
    )
    assert f"changes at delta {found.delta:.3g}" in repr(found)


def test_a_formula_and_one_arm(pi, imps):
    arm = imps.data["x"] > 0
    found = pi.tipping_point(imps, "y", "y ~ x", [5], where=arm)
    pd.testing.assert_frame_equal(found.results[0].table, pi.analyze(imps, "y ~ x").table)
    assert (found.term, found.delta) == ("x", None)
    assert found.table["estimate"].diff().iloc[1] > 0
    pd.testing.assert_frame_equal(found.shifted(5)[0][~arm], imps[0][~arm])


def test_a_seed_replays(imps):
    first, again, other = (make_shifter(imps, "item", None, seed)(1).long() for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ("x", {}, "no imputed cell"),
        ("group", {}, "no direction"),
        ("y", {"deltas": [np.nan]}, "finite"),
        ("y", {"term": "z"}, "Unknown term"),
        ("y", {"where": [True]}, "each of the data's 200 rows"),
        ("y", {"analysis": len}, "to a pooled result"),
    ],
)
def test_bad_input_is_refused(imps, column, options, message):
    with pytest.raises(InputError, match=message):
        pyimpute.tipping_point(imps, column, **{"analysis": mean_y} | options)
