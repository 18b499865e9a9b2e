"""The scikit-learn transformer."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_set_output_transform_pandas,
    check_transformer_get_feature_names_out_pandas,
    parametrize_with_checks,
)

from pyimpute import Imputer
from validation.questionnaire import questionnaire
from validation.synthetic import normal_data, with_gaps


@parametrize_with_checks([Imputer()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        check_dataframe_column_names_consistency,
        check_set_output_transform_pandas,
        check_transformer_get_feature_names_out_pandas,
    ],
)
def test_dataframe_checks(check):
    check("Imputer", Imputer())


@pytest.fixture(scope="module")
def survey():
    return questionnaire(2400, 11, missing=0.2)


@pytest.fixture(scope="module")
def fitted(survey):
    return Imputer(skips=survey.skips, random_state=1).fit(survey.complete[:1600])


def test_new_rows_are_imputed_in_columns_that_had_no_gaps(survey, fitted):
    new, truth = survey.data[1600:], survey.complete[1600:]
    completed = fitted.transform(new)
    assert completed.notna().all(axis=None)
    pd.testing.assert_frame_equal(completed.mask(new.isna()), new)
    assert (completed.q4[completed.q3 == "no"] == 1).all()
    # Over all 800 rows, this correlation has an error of about 0.03.
    drawn, trained = fitted.transform(truth.assign(q7=np.nan)), survey.complete[:1600]
    expected = trained.q7.corr(trained.q6.astype(float))
    assert drawn.q7.corr(truth.q6.astype(float)) == pytest.approx(expected, abs=0.1)
    assert completed.equals(pickle.loads(pickle.dumps(fitted)).transform(new))


def test_new_rows_obey_rules_among_columns_that_had_no_gaps():
    rng = np.random.default_rng(1)
    age = rng.uniform(18, 80, 2000)
    data = pd.DataFrame({"age": age, "onset": age * rng.random(2000) ** 0.2})
    data["smokes"] = 1.0 * (rng.random(2000) < 0.5)
    data["packs"] = data["smokes"] * rng.integers(4, size=2000)
    imputer = Imputer(random_state=1).fit(data[:1000])
    new = imputer.transform(data[1000:].assign(onset=np.nan, packs=np.nan))
    assert (new["onset"] <= new["age"]).all() and not new.query("smokes == 0")["packs"].any()


def test_new_rows_teach_the_models_nothing():
    train = normal_data(500, 2, correlation=0.9)
    opposite = normal_data(2000, 2, correlation=-0.9)
    opposite.loc[1800:, "x2"] = np.nan
    completed = Imputer(random_state=1).fit(train).transform(opposite)[1800:]
    assert completed.x1.corr(completed.x2) > 0.7


def test_single_rows_draw_independently():
    data = normal_data(400, 2, correlation=0)
    imputer = Imputer(random_state=1, models={1: "norm"}).fit(data.to_numpy())
    drawn = [imputer.transform([[x, np.nan]])[0, 1] for x in data.x1[:150]]
    assert np.std(drawn) == pytest.approx(data.x2.std(), rel=0.25)


def test_unseen_levels_and_columns_without_a_dtype():
    train = pd.DataFrame(
        {"pet": ["cat", "dog"] * 20, "big": [False, True] * 20, "n": np.arange(40), "one": 7.0}
    )
    new = pd.DataFrame(
        {"pet": pd.Categorical(["eel", None]), "big": np.nan, "n": None, "one": None}
    )
    completed = Imputer(random_state=1).fit(train).transform(new)
    assert completed.pet[0] == "eel"
    assert completed.pet[1] in ("cat", "dog")
    assert completed.dtypes[1:].equals(train.dtypes[1:])
    assert completed.one.tolist() == [7, 7]


def test_in_a_pipeline():
    complete = normal_data(400, 4, correlation=0.8)
    x, y = with_gaps(complete.iloc[:, :3], 0.2), complete.x4
    pipeline = make_pipeline(Imputer(random_state=0, iterations=3), LinearRegression())
    assert cross_val_score(pipeline, x, y, cv=2).mean() > 0.4
    framed = Imputer(iterations=1).set_output(transform="pandas").fit_transform(x.to_numpy())
    assert list(framed.columns) == ["x0", "x1", "x2"]


def test_the_global_random_state_is_untouched():
    before = np.random.get_state()[1].copy(), np.random.get_state()[2]  # noqa: NPY002
    Imputer(iterations=1).fit_transform(with_gaps(normal_data(30, 2), 0.2))
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


def test_without_scikit_learn_the_remedy_is_named():
    script = "import sys, pyimpute; sys.modules['sklearn'] = None; pyimpute.Imputer"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pyimpute-rbridge[sklearn]" in ended.stderr
