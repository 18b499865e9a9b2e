"""What holds for every method, on either engine."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpute
from validation.synthetic import normal_data, ordinal_data, with_gaps

METHODS = list(pyimpute.METHODS)
# mice takes labels and scales as they come, so its draws depend on both.
SCREENING = {name: method for name, method in pyimpute.METHODS.items() if not method.as_stored}
PROPER = [name for name, method in SCREENING.items() if method.proper]
MEASURING = [name for name, method in SCREENING.items() if method.continuous]
NAMES = ["how often?", "é \"quoted\" 'x'", "`stop()`", "<b>=1+1", "a.b"]

ORDINAL = {
    "ordered": lambda codes: pd.Categorical.from_codes(codes, ["low", "mid", "high"], ordered=True),
    "nullable codes": lambda codes: pd.array(np.array([1, 2, 4])[codes], dtype="Int8"),
    "float codes": lambda codes: np.array([-3.0, 0.0, 9.0])[codes],
}
NOMINAL = {
    "text": lambda codes: pd.array(np.array(["None", "NA", "007x"])[codes], dtype="str"),
    "object": lambda codes: pd.Series(np.array(["b", "a", "c"])[codes], dtype=object),
    "categorical": lambda codes: pd.Categorical.from_codes(codes, ["z", "y", "x", "unchosen"]),
    "boolean": lambda codes: pd.array(codes > 0, dtype="boolean"),
}
CONTINUOUS = {
    "float": lambda values: values,
    "float32": lambda values: values.astype("float32"),
    "nullable float": lambda values: pd.array(values, dtype="Float64"),
    "count": lambda values: pd.array((np.abs(values) * 30).round(), dtype="UInt16"),
}


def kinds_for(method):
    extra = {"method_a": {}, "cat": NOMINAL}.get(method, NOMINAL | CONTINUOUS)
    return ORDINAL | extra


def survey(kinds, seed, share=0.2, rows=150):
    latent = normal_data(rows, len(kinds) + 1, correlation=0.4, seed=seed)
    columns = {"first": ORDINAL["float codes"](pd.qcut(latent["x1"], 3, labels=False).to_numpy())}
    for name, kind, (_, values) in zip(NAMES, kinds, latent.iloc[:, 1:].items(), strict=False):
        source = values if kind in CONTINUOUS else pd.qcut(values, 3, labels=False)
        columns[name] = (ORDINAL | NOMINAL | CONTINUOUS)[kind](source.to_numpy())
    data = with_gaps(pd.DataFrame(columns), share, seed=seed)
    return data.set_axis(pd.Index([f"row {row % 100}" for row in range(rows)], name="who"))


def assert_faithful(imputations, data):
    for completed in imputations:
        pd.testing.assert_series_equal(completed.dtypes, data.dtypes)
        pd.testing.assert_frame_equal(
            completed.mask(data.isna().to_numpy()), data, check_exact=True
        )
        assert not completed.isna().any().any()
        for column in imputations.columns:
            if column.categorical:
                assert set(completed[column.name]) == set(data[column.name].dropna())


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=12)
@given(choice=st.data(), seed=st.integers(0, 10**6), share=st.sampled_from([0.05, 0.4]))
def test_only_gaps_change_and_only_to_legal_values(method, choice, seed, share):
    kinds = choice.draw(st.lists(st.sampled_from(list(kinds_for(method))), min_size=1, max_size=4))
    data = survey(kinds, seed, share)
    before, state = data.copy(deep=True), np.random.get_state()  # noqa: NPY002
    imputations = pyimpute.impute(data, method, m=2, seed=seed)
    assert_faithful(imputations, data)
    pd.testing.assert_frame_equal(data, before)
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002


@pytest.mark.parametrize("method", METHODS)
def test_awkward_names_and_dtypes_survive_and_a_seed_replays(pi, method):
    wanted = ["nullable codes", "boolean", "text", "count", "float codes"]
    data = survey([kind for kind in wanted if kind in kinds_for(method)], seed=3)
    first = pi.impute(data, method, m=2, workers=1)
    assert_faithful(first, data)
    replayed = pi.impute(data, method, m=2, seed=first.seed, workers=2)
    pd.testing.assert_frame_equal(replayed.long(), first.long(), check_exact=True)
    assert not pi.impute(data, method, m=2, seed=first.seed + 1).long().equals(first.long())
    assert not first[0].equals(first[1])


@pytest.mark.parametrize("method", METHODS)
def test_labels_change_no_imputed_position(pi, method):
    data = with_gaps(ordinal_data(200, [3, 4, 3]), 0.2)
    labels = {1: "never", 2: "rarely", 3: "often", 4: "always"}
    relabelled = data.apply(lambda column: column.cat.rename_categories(labels))
    one, other = (pi.impute(each, method, m=2, seed=1)[1] for each in (data, relabelled))
    for name in data:
        np.testing.assert_array_equal(one[name].cat.codes, other[name].cat.codes)


@pytest.mark.parametrize("method", PROPER)
def test_nominal_labels_change_no_imputed_position(method):
    data = survey(["text", "ordered"], seed=4)
    labels = {"None": "a", "NA": "c", "007x": "b"}
    one, other = (
        pyimpute.impute(each, method, m=2, seed=1) for each in (data, data.replace(labels))
    )
    pd.testing.assert_frame_equal(one.long().replace(labels), other.long())


@pytest.mark.parametrize("method", MEASURING)
@pytest.mark.parametrize(("scale", "shift"), [(1e4, 5e4), (1, 2000), (1, 1e9), (1e-8, 0)])
def test_scale_and_shift_change_nothing_else(pi, method, scale, shift):
    data = with_gaps(normal_data(120, 3), 0.2)
    plain, moved = (pi.impute(each, method, m=2, seed=1) for each in (data, data * scale + shift))
    np.testing.assert_allclose((moved[1] - shift) / scale, plain[1], atol=1e-3)


def test_later_edits_reach_neither_the_result_nor_the_data(tyrbs):
    imputations = pyimpute.impute(tyrbs, "norm", m=2, seed=1)
    kept, completed = imputations[0].copy(deep=True), imputations[0]
    completed.iloc[:, :] = 1
    tyrbs.iloc[:, :] = 2
    pd.testing.assert_frame_equal(imputations[0], kept)


def test_long_format_stacks_the_frames(tyrbs):
    imputations = pyimpute.impute(tyrbs, "norm", m=3, seed=1)
    stacked = imputations.long(include=True)
    assert list(stacked.columns) == [".imp", ".id", *tyrbs.columns]
    assert list(imputations.long()[".imp"].unique()) == [1, 2, 3]
    for expected, (_, rows) in zip([tyrbs, *imputations], stacked.groupby(".imp"), strict=True):
        assert list(rows[".id"]) == list(range(1, 1541))
        pd.testing.assert_frame_equal(rows.iloc[:, 2:].reset_index(drop=True), expected)


@pytest.mark.parametrize("method", [*MEASURING, "mice"])
def test_rows_of_weight_zero_are_not_imputed_from_beyond_the_weights(method):
    """y follows the log weight, and nobody outside the sample answered it."""
    rng = np.random.default_rng(1)
    logs, x, noise = rng.standard_normal((3, 1000))
    outside = np.arange(1000) < 100
    data = pd.DataFrame({"x": x, "y": logs + x + noise, "w": np.exp(logs / 2) * ~outside})
    data.loc[outside, "y"] = np.nan
    imps = pyimpute.impute(data, m=5, seed=1, method=method, weights="w")
    assert abs(np.mean([(each.y - each.x)[outside].mean() for each in imps])) < 0.3
