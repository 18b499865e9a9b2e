import numpy as np
import pandas as pd
import pytest

from pyimpute import InputError
from pyimpute.data.columns import as_frame, decide_columns
from pyimpute.data.table import encode

ROWS = np.arange(60)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("x", pd.Categorical(["lo", "hi"] * 30, ["lo", "hi"], ordered=True), "ordinal"),
        ("x", pd.Categorical(ROWS % 3), "nominal"),
        ("x", ROWS % 2 == 0, "nominal"),
        ("x", [True, None, False] * 20, "nominal"),
        ("x", ["None", "NA", "some"] * 20, "nominal"),
        ("x", ROWS % 12, "ordinal"),
        ("x", np.where(ROWS % 7, ROWS % 4, np.nan), "ordinal"),
        ("x", ROWS % 13, "continuous"),
        ("x", ROWS % 2 / 2, "continuous"),
        ("x", ROWS, "continuous"),
        ("paid", ROWS, "continuous"),
        ("student_id", ROWS, "ignored"),
        ("x", [f"{row:03}" for row in ROWS], "ignored"),
        ("x", [f"comment {row}" for row in ROWS], "ignored"),
        ("x", [["a", "b"], ["a"]] * 30, "ignored"),
        ("x", ["a", "b", "c", "1"] * 15, "nominal"),
        ("x", pd.arrays.SparseArray(ROWS % 3), "ordinal"),
        ("x", pd.date_range("2005-01-01", periods=60), "ignored"),
        ("x", ["2005-03-01", "2005-03-02"] * 30, "ignored"),
        ("x", ["18-Oct-24", "25-Nov-24"] * 30, "ignored"),
        ("x", ["18-to-24", "25-to-34"] * 30, "nominal"),
    ],
)
def test_types_follow_the_documented_rules(name, values, kind):
    assert decide_columns(as_frame({name: values}))[0].kind == kind


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["1", "2", "3", "refused"] * 15, {}, "mostly numbers, but also 'refused'"),
        ([*(f"{row}.5" for row in range(59)), "n/a"], {}, "mostly numbers, but also 'n/a'"),
        ([f"{row},5" for row in ROWS], {}, "numbers stored as text"),
        (["skipped"] * 60 + list("0123") * 5, {}, "but also 'skipped'"),
        (["45%", "12%"] * 30, {}, "numbers stored as text"),
        ([f"$1 {row:03}" for row in ROWS], {}, "numbers stored as text"),
        (["lo", "mid", "hi"], {"ordinal": "x"}, "order cannot be known"),
        (["lo", "mid", "hi"], {"ordinal": {"x": ["lo", "hi"]}}, "lacks or repeats 'mid'"),
        (["lo", "mid"], {"continuous": "x"}, "not numeric"),
        ([f"id{row}" for row in range(5000)], {"nominal": "x"}, "5,000 levels"),
        ([1.5, np.inf], {}, "infinite in row 1"),
        ([1.0, -np.inf], {}, "infinite in row 1"),
        ([1, 2], {"nominal": "x", "ignore": "x"}, "both nominal and ignored"),
        ([1, 2], {"ignore": ["xx"]}, "Did you mean 'x'"),
    ],
)
def test_what_cannot_be_typed_is_refused_by_name(values, options, message):
    frame = pd.DataFrame({"x": values})
    with pytest.raises(InputError, match=message) as refusal:
        encode(frame, decide_columns(frame, **options))
    assert "'x'" in str(refusal.value)


def test_a_given_order_sets_the_codes():
    frame = pd.DataFrame({"x": ["hi", None, "lo", "mid"]})
    table = encode(frame, decide_columns(frame, ordinal={"x": ["lo", "mid", "hi"]}))
    np.testing.assert_array_equal(table.values[:, 0], [2, np.nan, 0, 1])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("survey.csv", "must be a pandas DataFrame"),
        (pd.DataFrame({"x": []}), "empty"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "More than one column is named 'x'"),
    ],
)
def test_what_is_not_a_table_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        as_frame(data)
