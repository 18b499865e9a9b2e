"""No formula gives other numbers than R's without a word."""

import pandas as pd
import pytest

import pyimpute as pi
from pyimpute.formulas import parse_expression


def test_a_subtracted_column_drops_its_gaps(data):
    gappy = data.assign(z=data["z"].mask(data.index < 40))
    found = pi.analyze(gappy, "y ~ . - z")
    assert found.table.equals(pi.analyze(gappy.dropna(), "y ~ x + g").table)
    assert "Rows dropped for their gaps: 40." in found.notes
    assert pi.polr("y ~ . - z", gappy).nobs == len(data) - 40


def test_a_subtracted_column_may_be_anything(data):
    imps = pi.impute(data.assign(x=data["x"].mask(data.index < 30)), "norm", m=2, seed=1)
    named = imps.assign(name=[f"person {at}" for at in data.index])
    assert pi.analyze(named, "y ~ . - name").table.equals(pi.analyze(imps, "y ~ .").table)


@pytest.mark.parametrize(
    "text",
    [
        *("tree < 'b'", "as.numeric(factor(tree))", "ordered(tree)", "factor(tree, labels=1:2)"),
        *("relevel(factor(tree), 2)", "as.numeric(factor(town))"),
    ],
)
def test_an_order_that_rests_on_the_locale_is_refused(text):
    mixed = {"tree": ["ash", "Elm"], "town": ["Évry", "Lyon"]}
    with pytest.raises(pi.InputError, match="depends on the locale"):
        parse_expression(text).evaluate(mixed)
    assert len(parse_expression(text).evaluate({"tree": ["ash", "elm"], "town": ["A", "B"]})) == 2


@pytest.mark.parametrize("text", ["x %in% NaN", "log(x) %in% c(0, NA)"])
def test_nan_is_not_taken_for_na(text):
    with pytest.raises(pi.InputError, match="NaN from NA"):
        parse_expression(text).evaluate({"x": [-1.0, 1.0, None]})


def test_new_rows_with_another_mean_are_refused(data):
    formula = "y ~ I(x - mean(x))"
    for predict in (
        pi.polr(formula, data).predict,
        lambda rows: pi.predict(pi.analyze(data, formula), rows),
    ):
        predict(data)
        with pytest.raises(pi.InputError, match=f"afresh.*{data['x'].mean():.10g}"):
            predict(data[:5])


def test_other_contrasts_and_a_shorter_dot_are_noted(data):
    data = data.assign(g=pd.Categorical(data["g"], ordered=True), w=1 + data.index % 3)
    for fit in (pi.polr("y ~ .", data, weights="w"), pi.analyze(data, "y ~ .", weights="w")):
        assert sum("C(g, contr.poly)" in note for note in fit.notes) == 1
        assert sum("leaves out 'w'" in note for note in fit.notes) == 1
    assert not pi.polr("y ~ . - w - g + C(g, contr.poly)", data, weights="w").notes
