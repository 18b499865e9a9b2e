import signal
import subprocess
import sys
import time
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import pyimpute
from validation.synthetic import normal_data, ordinal_data, with_gaps

# mice has its own rules for awkward columns, which tests/mice holds it to.
METHODS = [name for name, method in pyimpute.METHODS.items() if not method.as_stored]
PROPER = [name for name, method in pyimpute.METHODS.items() if method.proper]
MEASURING = [name for name in METHODS if pyimpute.METHODS[name].continuous]


@pytest.fixture
def items():
    return with_gaps(ordinal_data(200, [3, 4, 3]), 0.2)


@pytest.mark.parametrize("method", METHODS)
def test_constant_columns_unchosen_levels_and_carried_columns_are_reported(pi, method, items):
    data = items.assign(
        x2=items["x2"].cat.set_categories([1, 2, 2.5, 3, 4]),
        constant=np.where(items["x3"].isna(), np.nan, 7.5),
        lone=[3.0, *[np.nan] * 199],
        respondent=[f"{row:03}" for row in range(200)],
        date=pd.date_range("2005-01-01", periods=200).where(items["x2"].notna()),
    )
    imputations = pi.impute(data, method, m=3, seed=1)
    stacked = imputations.long()
    assert set(stacked["x2"]) == {1, 2, 3, 4}
    pd.testing.assert_frame_equal(imputations[0][["constant", "lone"]], data[["constant", "lone"]])
    filled = pi.impute(data, method, m=1, seed=1, applies={"constant": True, "lone": True})[0]
    assert (set(filled["constant"]), set(filled["lone"])) == ({7.5}, {3})
    pd.testing.assert_frame_equal(imputations[0].iloc[:, -2:], data.iloc[:, -2:])
    reported = {note.partition(":")[0] for note in imputations.notes}
    reported |= {finding.column for finding in imputations.findings}
    assert {"x2", "constant", "lone", "respondent", "date"} <= reported


@pytest.mark.parametrize("method", METHODS)
def test_a_copy_of_a_column_and_a_blank_row_leave_no_gap(pi, method, items):
    data = items.assign(copy=items["x2"].fillna(1))
    data.iloc[0] = np.nan
    assert not pi.impute(data, method, m=2, seed=1).long().isna().any().any()


@pytest.mark.parametrize("method", MEASURING)
def test_fewer_rows_than_columns_are_completed_under_a_penalty_that_is_reported(pi, method):
    data = with_gaps(normal_data(8, 10), 0.1)
    imps = pi.impute(data, method, m=2, seed=1)
    for completed in imps:
        pd.testing.assert_frame_equal(completed.where(data.notna()), data)
        assert ((completed - data.mean()).abs() < 10 * data.std()).all(axis=None)
    assert not imps[0].equals(imps[1])
    said = "penalty" if method == "chained" else "A ridge prior worth 10 rows was added"
    assert any(said in note for note in imps.notes)


@pytest.mark.parametrize("method", PROPER)
def test_cutpoints_return_an_ordinal_column(method):
    data = with_gaps(normal_data(300, 2), 0.3)
    cuts = {"x1": [0], "x2": [-1, data["x2"].max(), 100]}
    completed = pyimpute.impute(data, method, m=2, seed=1, cutpoints=cuts)[0]["x2"]
    assert completed.dtype == pd.CategoricalDtype([1, 2, 3, 4], ordered=True)
    observed = data["x2"].dropna()
    np.testing.assert_array_equal(completed[observed.index], 1 + (observed > -1))
    assert completed.notna().all()


def test_decimals_give_the_results_of_the_same_floats():
    floats = with_gaps(normal_data(200, 3), 0.2).mul(20).round()
    decimals = floats.assign(x1=floats["x1"].map(Decimal, na_action="ignore"))
    ours, plain = (pyimpute.impute(data, m=2, seed=1) for data in (decimals, floats))
    assert set(map(type, ours[0]["x1"])) == {Decimal}
    for analysis, what in (("analyze", "x2 ~ x1"), ("means", "x1"), ("totals", "x1")):
        tables = (getattr(pyimpute, analysis)(imps, what).table for imps in (ours, plain))
        pd.testing.assert_frame_equal(*tables)


def test_codes_in_half_precision_are_imputed_as_in_double(items):
    half, double = (pyimpute.impute(items.astype(t), m=2, seed=1)[0] for t in ("float16", float))
    pd.testing.assert_frame_equal(half.astype(float), double)


def test_complete_data_come_back_as_they_are(pi):
    data = normal_data(20, 2)
    pd.testing.assert_frame_equal(pi.impute(data, m=2)[1], data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "nrom"}, "Did you mean 'norm'"),
        ({"method": "norm", "step": 3}, "Did you mean 'steps'"),
        ({"method": ["pmm", "polr", "polr"]}, "own model in models="),
        ({"engine": "r"}, "import rbridge"),
        ({"method": "mice", "blocks": 3}, "Unknown column in blocks="),
        ({"method": "mice", "formulas": 3}, "formula must be text"),
        ({"method": "mice", "default_models": 3}, "takes four names"),
        ({"method": "mice", "default_models": ["pmm"]}, "takes four names"),
        ({"find_rules": "no"}, "Choose from True, False"),
        ({"groups": ["x1", "x2"]}, "Unknown column in groups="),
        ({"ordinal": {"x1": 3}}, "levels of column 'x1'"),
        ({"m": 0}, "m must be a whole number"),
        ({"m": 2.5}, "m must be a whole number"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"cutpoints": {"x1": [2, 1]}}, "'x1' must be finite numbers in rising order"),
        ({"weights": "x2"}, r"weights \('x2'\) are missing"),
    ],
)
def test_bad_options_are_refused_with_the_remedy(items, options, message):
    with pytest.raises(pyimpute.InputError, match=message):
        pyimpute.impute(items, **options)


def test_an_empty_column_is_refused_by_name(pi, items):
    with pytest.raises(pyimpute.InputError, match=r"'blank' has no observed value.*ignore="):
        pi.impute(items.assign(blank=np.nan))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (
            ordinal_data(300, [5] * 14),
            {"method": "cat", "margins": "saturated"},
            r"[\d,]{13} cells",
        ),
        (normal_data(10, 2001), {}, "2,001 columns"),
        (normal_data(300, 2), {"m": 10**9}, "GiB"),
    ],
)
def test_a_job_past_a_limit_is_refused_before_allocating(pi, data, options, message):
    data = with_gaps(data, 0.2)
    tracemalloc.start()
    with pytest.raises(pyimpute.InputError, match=message):
        pi.impute(data, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def test_names_stay_text_in_a_notebook(items):
    shown = pyimpute.impute(items.assign(**{"<script>": 1}), m=2)._repr_html_()
    assert "&lt;script&gt;" in shown
    assert "<script>" not in shown


@pytest.mark.parametrize(
    "call",
    [
        "pi.impute(data, 'norm', m=2, steps=size)",
        "pi.impute(data, 'cat', m=2, steps=size)",
        "pi.impute(data, 'chained', m=2, iterations=size // 10)",
        "pi.cat.da(data, steps=size, thin=size)",
    ],
)
def test_ctrl_c_ends_a_long_run(call):
    script = f"""
import pyimpute as pi
data = pi.datasets.tyrbs()
for size in (20, 30_000_000 if "norm" in {call!r} else 3_000_000):
    print(flush=True)
    {call}
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        process.stdout.readline(), process.stdout.readline()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        try:
            assert "KeyboardInterrupt" in process.communicate(timeout=10)[1]
        finally:
            process.kill()


@pytest.mark.filterwarnings("error")
def test_the_na_of_r_is_a_gap_like_any_other():
    data = with_gaps(normal_data(60, 3), 0.2)
    r_na = np.array(0x7FF00000000007A2, dtype=np.uint64).view(float)
    from_r = pd.DataFrame(np.where(data.isna(), r_na, data), columns=data.columns)
    one, other = (pyimpute.impute(each, "norm", m=2, seed=1)[0] for each in (data, from_r))
    pd.testing.assert_frame_equal(one, other)
