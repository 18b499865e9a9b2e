"""Columns that nearly determine one another, and are missing together."""

import numpy as np
import pandas as pd
import pytest

import pyimpute
from validation.questionnaire import questionnaire
from validation.synthetic import ordinal_data, with_gaps


def test_tied_items_missing_together_keep_their_other_associations():
    survey = questionnaire(4000, 8, missing=0)
    gone = (survey.complete.q6.astype(float) > 3) & (np.arange(4000) % 3 > 0)
    data = survey.complete.copy()
    data.loc[gone, ["q3", "q4", "q5"]] = np.nan
    imputations = pyimpute.impute(data, m=5, seed=1)
    assert "draw them together" in " ".join(imputations.notes)
    no, skipped = imputations.imputed("q3") == "no", imputations.imputed("q4") == 1
    assert (no != skipped).mean(axis=None) < 0.01
    assert no.mean(axis=None) == pytest.approx((survey.complete.q3[gone] == "no").mean(), abs=0.06)


@pytest.mark.parametrize("find_rules", [True, False])
def test_a_total_missing_with_its_items_does_not_freeze_them(find_rules):
    complete = ordinal_data(2000, [5] * 5, correlation=0.6).astype(float)
    data = with_gaps(complete, 0.1, "mar")
    data["total"] = data.iloc[:, 1:].sum(axis=1, skipna=False)
    imputations = pyimpute.impute(data, m=5, seed=1, find_rules=find_rules)
    said = "total is x2 + x3 + x4 + x5" if find_rules else "'total' are closely tied"
    assert said in " ".join(str(imputations).split())
    assert imputations.settings["iterations"] <= 24
    assert imputations.long().total.mean() == pytest.approx(
        complete.iloc[:, 1:].sum(axis=1).mean(), abs=0.1
    )


@pytest.mark.parametrize("model", ["norm", "matching"])
def test_one_pattern_of_a_tie_learns_rightly_from_the_cells_of_another(model):
    """Many rows lack all three, and a few lack a and c. Those few must still follow their b."""
    rng = np.random.default_rng(1)
    noise = rng.standard_normal((4000, 4))
    data = pd.DataFrame(noise[:, :1] + 0.15 * noise[:, 1:], columns=[*"abc"])
    whole, few = data.copy(), data.index < 300
    data.loc[few, ["a", "c"]] = np.nan
    data.loc[(data.index >= 300) & (data.index < 2000), ["a", "b", "c"]] = np.nan
    imps = pyimpute.impute(data, m=5, seed=1, iterations=8, models=dict.fromkeys("abc", model))
    spread = np.mean([(each.a - each.b)[few].std() for each in imps])
    assert spread == pytest.approx((whole.a - whole.b).std(), rel=0.1)


def test_an_average_of_tied_readings_does_not_hold_them_at_their_starts():
    rng = np.random.default_rng(1)
    age, level = rng.standard_normal((2, 3000))
    complete = pd.DataFrame({k: age + level + rng.normal(0, 0.2, 3000) for k in "abc"})
    data = complete.assign(mean=(complete.b + complete.c) / 2)
    data[rng.random(3000) < 1 / (1 + np.exp(1 - 2 * age))] = np.nan
    imps = pyimpute.impute(data.assign(age=age), m=5, seed=1, derived={"mean": "(b + c) / 2"})
    assert imps.settings["iterations"] == 8
    assert imps.long().a.mean() == pytest.approx(complete.a.mean(), abs=0.06)


def test_the_first_column_of_a_tie_gets_the_curve_that_the_second_hid():
    rng = np.random.default_rng(1)
    age, own, noise = rng.standard_normal((3, 3000))
    height = np.abs(age) + 0.3 * own
    whole = pd.DataFrame({"age": age, "weight": height + 0.1 * noise, "height": height})
    data, lost = whole.copy(), rng.random(3000) < 0.1
    data.loc[lost, ["weight", "height"]] = np.nan
    imps = pyimpute.impute(data, m=3, seed=1, models=dict.fromkeys(["weight", "height"], "norm"))
    errors = np.mean([(each.weight - np.abs(age))[lost].std() for each in imps])
    assert errors == pytest.approx(np.hypot(0.3, 0.1), rel=0.15)


def test_a_band_of_a_derived_column_is_drawn_with_its_parts():
    rng = np.random.default_rng(1)
    age, a, b = rng.standard_normal((3, 3000))
    data = pd.DataFrame({"age": age, "a": a + age / 3, "b": b, "total": a + age / 3 + b})
    data["band"] = np.searchsorted([-1.0, 0.5, 1.5], a + b)
    data.loc[:299, ["a", "b", "total", "band"]] = np.nan
    imps = pyimpute.impute(data, m=2, seed=1, derived={"total": "a + b"})
    assert "'a', 'b', 'band' are closely tied" in " ".join(imps.notes)


def test_a_tie_s_first_column_is_not_drawn_from_those_that_the_second_selected():
    """High values of b hide a. Rows that lack both are like everyone, not like those who gave a."""
    rng = np.random.default_rng(1)
    z, shared, *own = rng.standard_normal((4, 6000))
    whole = pd.DataFrame({"z": z, "a": z + shared + 0.3 * own[0], "b": z + shared + 0.3 * own[1]})
    both = rng.random(6000) < 0.2
    alone = rng.random(6000) < 1 / (1 + np.exp(-1.5 * whole.b))
    imps = pyimpute.impute(whole.mask(np.c_[z > 9, both | alone, both]), m=3, seed=1)
    imputed = np.mean([each.a[both].mean() for each in imps])
    assert imputed == pytest.approx(whole.a[both].mean(), abs=0.1)
