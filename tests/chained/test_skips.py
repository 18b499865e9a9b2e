"""Skip rules hold in every completed row, in both directions."""

import itertools

import numpy as np
import pandas as pd
import pytest

import pyimpute
from pyimpute import InputError
from validation.questionnaire import questionnaire


def test_the_questionnaire_obeys_its_rules_and_replays():
    survey = questionnaire(2000, 23, missing=0.3, seed=2)
    assert survey.data.shape == (2000, 23)
    assert survey.data.iloc[:, 2:].isna().mean(axis=None) == pytest.approx(0.3, abs=0.02)
    assert survey.data.equals(questionnaire(2000, 23, missing=0.3, seed=2).data)
    assert len(survey.skips) == 4
    for (gate,), (item,) in survey.skips:
        assert (survey.complete[item][survey.complete[gate] == "no"] == 1).all()


@pytest.mark.parametrize("model", ["ordinal", "polr", "multinomial", "pmm"])
def test_rules_hold_and_shares_are_kept(model):
    survey = questionnaire(2000, 8, missing=0.3)
    long = pyimpute.impute(
        survey.data, m=4, seed=1, iterations=3, skips=survey.skips, models={"q4": model}
    ).long()
    assert (long.loc[long.q3 == "no", ["q4", "q5"]] == 1).all(axis=None)
    for item in ("q3", "q4"):
        shares = [frame[item].value_counts(normalize=True) for frame in (long, survey.complete)]
        assert (shares[0] - shares[1]).abs().max() < 0.03


def every_pattern(rows):
    """The rows twice, and then with each pattern of gaps."""
    frame = pd.DataFrame(rows, columns=[*"abcd"][: len(rows[0])], dtype=float)
    patterns = itertools.product([False, True], repeat=frame.shape[1])
    masked = [frame.mask(np.tile(pattern, (len(frame), 1))) for pattern in patterns]
    return pd.concat([frame, *masked], ignore_index=True)


def test_chained_rules_with_several_conditions_hold_without_any_predictor():
    def legal(a, b, c, d):
        return ((a != 1) | (b == 1)) & ((b != 1) | (c != 3)) & ((a != 2) | (c != 1) | (d == 2))

    rows = [row for row in itertools.product([1, 2], [1, 2], [1, 2, 3], [1, 2]) if legal(*row)]
    skips = [({"a": 1}, {"b": 1}), ({"b": 1}, {"c": [1, 2]}), ({"a": 2, "c": 1}, {"d": 2})]
    alone = {name: [] for name in "abcd"}
    for iterations in (1, 3):
        long = pyimpute.impute(
            every_pattern(rows), m=5, seed=1, skips=skips, predictors=alone, iterations=iterations
        ).long()
        assert legal(long.a, long.b, long.c, long.d).all()


def test_observed_contradictions_are_reported_and_kept():
    data = every_pattern([(1, 1, 1), (2, 1, 1), (2, 2, 2), (2, 2, 1)])
    data.loc[len(data)], data.loc[len(data)] = (1, 2, 2), (1, np.nan, 2)
    skips = [({"a": 1}, {"b": 1}), ({"b": 1}, {"c": 1})]
    imputations = pyimpute.impute(data, m=2, seed=1, skips=skips, iterations=2)
    assert f"2 of {len(data)} rows break the skip rules on 'a', 'b'" in " ".join(imputations.notes)
    assert imputations[0].mask(data.isna()).equals(data)


@pytest.mark.parametrize("model", ["pmm", "norm"])
def test_rules_on_a_continuous_column(model):
    rng = np.random.default_rng(1)
    smokes = rng.random(1000) < 0.4
    data = pd.DataFrame({"smokes": smokes * 1.0, "spent": smokes * rng.normal(30, 5, 1000)})
    skips = [({"smokes": 0}, {"spent": 0}), ({"spent": 0}, {"smokes": 0})]
    long = pyimpute.impute(
        data.mask(rng.random(data.shape) < 0.3), m=5, seed=1, skips=skips, models={"spent": model}
    ).long()
    assert ((long.smokes == 0) == (long.spent == 0)).all()
    assert long.smokes.mean() == pytest.approx(smokes.mean(), abs=0.03)
    assert long.spent[long.smokes == 1].agg(["mean", "std"]).tolist() == pytest.approx(
        [30, 5], abs=1
    )


def test_a_count_avoids_a_barred_zero():
    rng = np.random.default_rng(1)
    x = rng.normal(size=3000)
    visits = rng.poisson(np.exp(0.7 + x))
    admitted = (visits > 0) & (rng.random(3000) < 0.6)
    hidden = rng.random(3000) < 0.3
    data = pd.DataFrame({"x": x, "visits": np.where(hidden, np.nan, visits), "admitted": admitted})
    skips = [({"visits": 0}, {"admitted": False})]
    long = pyimpute.impute(data, m=5, seed=1, skips=skips, models={"visits": "poisson"}).long()
    assert long.visits[long.admitted].min() == 1
    assert long.visits[long.admitted].mean() == pytest.approx(visits[admitted].mean(), rel=0.05)


def test_a_draw_pressed_against_its_bound_avoids_a_barred_value_there():
    rng = np.random.default_rng(1)
    age = rng.integers(10, 80, 1000).astype(float)
    data = pd.DataFrame({"age": age, "height": age + rng.normal(size=1000), "works": age > 18})
    data.loc[:19, ["age", "height", "works"]] = np.nan, 11.0, True
    options = {"bounds": {"age": (18, None)}, "skips": [({"age": 18}, {"works": False})]}
    imps = pyimpute.impute(data, m=2, seed=1, find_rules=False, find_terms=False, **options)
    assert imps.imputed("age").min(axis=None) == 19


@pytest.mark.parametrize(
    ("skips", "message"),
    [
        ("Q30 == 1", "pairs of"),
        ({"Q30": 1}, "pairs of"),
        (({"Q30": 1}, {"Q39": 1}), "pairs of"),
        ([({"Q31": 1}, {"Q39": 1})], "Q31"),
        ([({"Q30": 1}, {"Q39": 0})], "observed answers are"),
        ([({"Q30": 1}, {"Q39": None})], "left blank"),
        ([({"Q30": 1}, {"Q30": 2})], "both sides"),
    ],
)
def test_bad_rules_are_refused(tyrbs, skips, message):
    with pytest.raises(InputError, match=message):
        pyimpute.impute(tyrbs, skips=skips)
