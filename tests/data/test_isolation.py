"""Edits on one side never reach the other, with or without pandas's copy-on-write."""

import numpy as np
import pandas as pd
import pytest

import pyimpute


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 3)), columns=["x", "y", "z"])
    return frame.assign(y=frame.y.mask(frame.x > 1), w=rng.uniform(1, 2, 60), k=np.arange(60.0) % 3)


def overwrite(held):
    (held.iloc if isinstance(held, pd.DataFrame | pd.Series) else held)[:] = 1


def imputed(data, **options):
    return pyimpute.impute(data, "norm", m=2, seed=1, **options)


RESULTS = {
    "impute": lambda d: imputed(d, weights="w").long,
    "extend": lambda d: lambda imps=imputed(d): imps.extend(1).long(),  # noqa: B008
    "assign": lambda d: imputed(d.copy()).assign(v=d["x"]).long,
    "map": lambda d: imputed(d.copy()).map(lambda frame: d).long,
    "combine": lambda d: pyimpute.combine(imputed(d.copy()), d, along="columns").long,
    "norm": lambda d: pyimpute.norm.impute(d, pyimpute.norm.em(d), seed=1).copy,
    "polr": lambda d: lambda f=pyimpute.polr("k ~ x", d, weights=d["w"]): f.predict(),  # noqa: B008
}


@pytest.mark.parametrize("call", RESULTS.values(), ids=RESULTS)
def test_the_data_are_left_alone_and_their_edits_reach_no_result(data, call):
    before = data.copy()
    read = call(data)
    expected = read().copy()
    pd.testing.assert_frame_equal(data, before)
    overwrite(data)
    pd.testing.assert_frame_equal(read(), expected)


@pytest.mark.parametrize("hold", [np.array, lambda d: {k: np.array(v) for k, v in d.items()}])
def test_nor_do_edits_to_arrays(data, hold):
    imps = imputed(held := hold(data))
    expected = imps.long()
    for each in held.values() if isinstance(held, dict) else [held]:
        overwrite(each)
    pd.testing.assert_frame_equal(imps.long(), expected)


def test_edits_to_what_comes_out_reach_neither_the_imputations_nor_the_data(data):
    imps = imputed(data)
    before, expected = data.copy(), imps.long()
    for frame in (imps[0], imps.long(), imps.imputed("y"), imps[:1][0]):
        overwrite(frame)
    imps.map(lambda frame: overwrite(frame) or frame)
    pd.testing.assert_frame_equal(imps.long(), expected)
    pd.testing.assert_frame_equal(data, before)


def test_a_call_that_borrows_the_frame_neither_changes_it_nor_keeps_its_numbers():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=90), "y": rng.integers(3, size=90)})
    data["town"] = rng.choice(["Z\u00fcrich", "Zu\u0308rich", "Bern"], 90)
    data["z"] = pd.arrays.SparseArray(rng.normal(size=90))
    before = data.copy()
    assert len(pyimpute.polr("y ~ x + town + z", data).slopes) == 3
    pd.testing.assert_frame_equal(data, before)

    numbers = data[["x", "y"]].copy()
    fit = pyimpute.polr("y ~ x", numbers)
    numbers.loc[:, "x"] = 0.0
    np.testing.assert_array_equal(fit.sample.model.matrix()[:, 0], before["x"])
    complete = before[["x", "y"]].copy()
    assert not np.shares_memory(
        pyimpute.norm.impute(complete, ([0, 0], np.eye(2)))["x"], complete["x"]
    )
    assert fit.predict().index is not numbers.index
