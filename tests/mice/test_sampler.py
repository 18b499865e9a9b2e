import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pyimpute as pi
from pyimpute import InputError
from pyimpute.conditionals.donors import in_order, matched
from pyimpute.data.columns import decide_columns
from pyimpute.data.table import encode
from pyimpute.mice.method import UnimputedWarning
from pyimpute.mice.sheet import Sheet


def impute(data, m=2, **options):
    return pi.impute(data, "mice", m, **{"seed": 1, "iterations": 2, **options})


class Spy(pi.Conditional):
    def __init__(self):
        self.seen = []

    def __deepcopy__(self, _):
        return self

    def fit(self, rows):
        self.seen.append(rows)

    def draw_values(self, parameters, rows, rng):
        return np.zeros(len(rows.x))


def test_a_dry_run_gives_mices_defaults_in_a_form_that_can_be_given_back(data):
    setup = impute(data, iterations=0).diagnostics["mice"]
    assert setup.models.tolist() == ["", "pmm", "pmm", "logreg", "polyreg", "polr"]
    assert_frame_equal(setup.predictors, pi.mice.predictor_matrix(data))
    again = impute(data, models=setup.models, predictors=setup.predictors, visits=setup.visits)
    assert_frame_equal(again.long(), impute(data).long())
    assert pi.impute(data, "mice", 1).settings["iterations"] == 5


def test_a_model_sees_rs_contrasts_and_the_codes_of_its_row(data):
    spy, data["school"] = Spy(), [f"s{row // 2}" for row in range(120)]
    codes = {"x": 2, "town": 1, "grade": 1, "school": -2}
    impute(data, 1, models={"y": spy}, predictors={"y": codes}, ignore="school", holdout="x > 1")
    rows = spy.seen[0]
    assert rows.names == ("x", "townc", "towna", "grade.L", "grade.Q")
    assert rows.roles.tolist() == [2, 1, 1, 1, 1]
    assert np.unique(rows.x[:, 3].round(4)).tolist() == [-0.7071, 0, 0.7071]
    assert rows.positions.tolist() == data.query("x <= 1")["y"].dropna().index.tolist()
    assert pd.crosstab(rows.clusters, rows.positions // 2).gt(0).sum().eq(1).all()


def test_cross_products_stay_those_of_the_features(data):
    table, rng = encode(data, decide_columns(data, as_stored=True)), np.random.default_rng(1)
    sheet = Sheet(table)
    for j in [*range(1, 6), *range(1, 6)]:
        sheet.put(j, rng.choice([0, 1, np.nan], len(table.gap_rows[j])))
    centred = sheet.features - sheet.centre
    np.testing.assert_allclose(sheet.products, centred.T @ centred, atol=1e-9)


def test_the_moments_that_a_model_is_given_are_those_of_its_rows(data):
    data["town"], spy = data["town"].cat.add_categories("none"), Spy()
    impute(data, 1, models={"y": spy})
    for rows in spy.seen:
        np.testing.assert_allclose(rows.moments.means, rows.x.mean(axis=0))
        deviations, known = rows.y - rows.y.mean(), rows.moments
        np.testing.assert_allclose(known.cross, deviations @ rows.x)
        np.testing.assert_allclose(
            [known.level, known.squares], [rows.y.mean(), sum(deviations**2)]
        )
        np.testing.assert_allclose(rows.moments.products, np.cov(rows.x.T) * (len(rows.x) - 1))


@pytest.mark.parametrize("size", [1, 2, 7, 64])
def test_a_match_is_any_of_the_nearest_donors(size):
    rng = np.random.default_rng(size)
    offered, wanted = 1e9 + rng.normal(size=size), 1e9 + np.repeat(np.r_[-3:3:0.5], 100)
    ordered, rows = in_order(offered, np.arange(size) * 1.0, rng)
    np.testing.assert_array_equal(rows, offered.argsort())
    picked = matched(ordered, rows, wanted, 3, rng.random(len(wanted)))
    for value in np.unique(wanted):
        assert set(picked[wanted == value]) == set(np.abs(offered - value).argsort()[:3])


def test_tied_donors_come_in_any_order():
    rng, offered = np.random.default_rng(1), np.array([2.0, 1, 2, 3, 2])
    orders = {tuple(in_order(offered, np.arange(5.0), rng)[1]) for _ in range(100)}
    assert len(orders) == 6
    assert {(each[0], each[-1]) for each in orders} == {(1, 3)}


def test_resuming_is_one_longer_run_however_often(data):
    short, long = (impute(data, models={"y": "norm"}, iterations=n) for n in (2, 5))
    for resumed in (
        short.resume(3),
        short.resume(1).resume(2),
        impute(data, models={"y": "norm"}, iterations=0).resume(5),
    ):
        assert_frame_equal(resumed.long(), long.long(), check_exact=True)
        np.testing.assert_allclose(resumed.traces.values, long.traces.values)


def test_constant_and_collinear_columns_are_left_with_a_warning_and_its_remedy(data):
    data = data.assign(copy=data["y"].fillna(data["x"]), one=data["y"] * 0)
    with pytest.warns(UnimputedWarning, match="'y', 'one'.*remove_collinear=False"):
        imps = impute(data)
    assert imps.diagnostics["mice"].events[["model", "out"]].to_numpy().tolist() == [
        ["constant", "one"],
        ["collinear", "y"],
    ]
    assert imps[0].columns[imps[0].isna().any()].tolist() == ["y", "one"]
    assert impute(data, remove_constant=False, remove_collinear=False)[0].notna().all(axis=None)


def test_a_predictor_that_is_not_imputed_leaves_gaps_in_its_rows(data):
    with pytest.warns(UnimputedWarning, match="one of its predictors has no value"):
        completed = impute(data, models={"sex": ""})[0]
    assert completed["y"].isna().equals(data["y"].isna() & data["sex"].isna())


def test_a_level_that_nobody_chose_and_too_few_rows_are_logged(data):
    data["town"] = data["town"].cat.add_categories("none")
    imps = impute(data)
    assert set(imps.diagnostics["mice"].events["out"]) == {"townnone"}
    assert "none" not in set(imps.long()["town"])
    wide = pd.DataFrame(np.random.default_rng(1).normal(size=(7, 10))).mask(np.eye(7, 10) == 1)
    imps = impute(wide)
    assert imps[0].notna().all(axis=None)
    assert any("only 6 observed cases for 9 predictors" in note for note in imps.notes)


def test_integers_stay_whole_unless_their_model_gives_fractions(data):
    assert impute(data)[0]["count"].dtype == "Int64"
    mean = impute(data, models={"count": "mean"})
    assert mean.imputed("count").to_numpy() == pytest.approx(data["count"].mean())
    assert any("improper" in note for note in mean.notes if "count" in note)


def test_zeros_and_ones_may_have_a_logistic_model(data):
    data["y"] = (data["y"] > 1).astype(float).where(data["y"].notna())
    assert set(impute(data, models={"y": "logreg"}).long()["y"]) == {0, 1}


def test_post_processing_by_a_function_is_that_of_its_expression(data):
    by_text = impute(data, post={"y": "y + (x > 0)"})
    by_function = impute(data, post={"y": lambda rows: rows["y"] + (rows["x"] > 0)})
    assert_frame_equal(by_function.long(), by_text.long())
    assert not by_text.long().equals(impute(data).long())


def test_a_derived_column_is_a_passive_term_that_does_not_predict_its_parts(data):
    imps = impute(data, derived={"product": "x * y"})
    setup = imps.diagnostics["mice"]
    assert setup.models["product"] == "~x * y"
    assert setup.predictors.loc[["y", "sex"], "product"].tolist() == [0, 1]
    np.testing.assert_allclose(imps[1]["product"], imps[1]["x"] * imps[1]["y"])


def test_the_design_predicts_and_its_clusters_are_the_class(data):
    data = data.assign(w=np.arange(120) % 7 + 1.0, school=np.arange(120) // 10)
    options = {"weights": "w", "cluster": "school", "where": data.isna()}
    imps = impute(data, models={"y": "2l.pan"}, **options)
    matrix = imps.diagnostics["mice"].predictors
    assert matrix.loc[["y", "sex"], ["(weights)", "(cluster)"]].to_numpy().tolist() == [
        [1, -2],
        [1, 0],
    ]
    again = impute(data, models={"y": "2l.pan"}, predictors=matrix, **options)
    assert_frame_equal(again.long(), imps.long())


def test_a_joint_model_takes_its_class_from_the_matrix_or_the_formula(data):
    data = data[["x", "y", "count"]].astype(float).assign(school=np.arange(120) // 10)
    by_formula = impute(data, formulas="y + count ~ x + (1 | school)", models="panImpute")
    by_codes = impute(
        data, blocks=[["y", "count"]], predictors={"B1": {"x": 2, "school": -2}}, models="panImpute"
    )
    assert by_formula[0].notna().all(axis=None)
    assert_frame_equal(by_formula.long(), by_codes.long())


def test_a_saved_result_extends_under_its_matrix_and_models(data, tmp_path):
    models = pd.Series({"count": "sample", "y": "norm"})
    imps = impute(data, predictors=pi.mice.quickpred(data, 0.4), models=models)
    back = pi.files.read_imputations(pi.files.write(imps, tmp_path / "long.parquet"))
    assert_frame_equal(back.extend(1)[2], imps.extend(1)[2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "pmn"}, "Did you mean 'pmm'"),
        ({"models": "norm"}, "norm is for numbers, and column 'sex' is nominal"),
        ({"models": ["pmm"] * 3}, "3 entries for 6 blocks"),
        ({"models": {"z": "pmm"}}, "Unknown column in models=: 'z'"),
        ({"models": {"y": "~ system('ls')"}}, "calls 'system', which formulas lack"),
        ({"models": {"town": "~ 'd'"}}, "gives 'd', but it holds the levels"),
        ({"model_options": {"y": {"donor": 1}}}, "Did you mean 'donors'"),
        ({"predictors": {"y": {"x": 5}}}, "holds 5. Its codes are"),
        ({"predictors": pd.DataFrame({"x": {"y": 1}})}, "it lacks 'x', 'count'"),
        ({"predictors": np.ones((2, 2))}, "needs 6 rows and 6 columns"),
        ({"predictors": "x", "quickpred": 0.1}, "not both"),
        ({"visits": "monotonic"}, "Did you mean 'monotone'"),
        ({"formulas": "log(y) ~ x"}, "must have columns before its ~"),
        ({"formulas": "y"}, "needs one response"),
        ({"formulas": "y ~ x", "blocks": ["count"]}, "fits no block"),
        ({"blocks": ["y", "y"]}, "Two blocks are named 'y'"),
        ({"holdout": "x > -99"}, "leaves no row"),
        ({"holdout": "x"}, "True or False for each row"),
        ({"start": pd.DataFrame({"y": [1]})}, "a complete frame with the data's rows"),
        ({"post": "y + 1"}, "maps a column"),
        ({"post": {"y": "y / 0"}}, "values that it cannot hold"),
    ],
)
def test_bad_options_are_refused_with_the_remedy(data, options, message):
    with pytest.raises((InputError, pi.FitError), match=message):
        impute(data, **options)
