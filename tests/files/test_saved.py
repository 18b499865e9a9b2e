"""A saved result remembers what it is, in every format."""

import json
import shutil
import subprocess
import threading
import warnings
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import pyimpute as pi
from pyimpute import InputError, files
from pyimpute.files import delimited_writing

FORMATS = ["csv", "tsv", "xlsx", "parquet", "sav", "dta"]
FORMAT_1 = Path(__file__).with_name("format_1")
HEALTH = ["poor", "fair", "very good"]


@pytest.fixture(scope="module")
def imps():
    rng, n = np.random.default_rng(0), 120
    data = pd.DataFrame(
        {
            "y": rng.normal(size=n),
            "region": rng.integers(1, 5, n).astype(float),
            "health": rng.choice(HEALTH, n),
            "town": rng.choice(["NA", "007", "é x"], n),
            "code": rng.choice(["1", "2"], n),
            "size": pd.Categorical(rng.choice(["s", "m"], n), ["s", "unused", "m"], ordered=True),
            "band": pd.cut(rng.random(n), [0, 0.5, 1]),
            "flag": pd.array(rng.random(n) < 0.5, "boolean"),
            "count": pd.array(rng.integers(0, 50, n), "Int16"),
            "light": rng.normal(size=n).astype(np.float32),
        }
    )
    data = data.mask(rng.random(data.shape) < 0.08).assign(
        w=rng.uniform(1, 5, n), psu=np.arange(n) // 6, day=pd.date_range("2020-01-01", periods=n)
    )
    return pi.impute(
        data,
        m=3,
        seed=4,
        weights="w",
        cluster="psu",
        nominal=["region"],
        ordinal={"health": HEALTH},
        iterations=2,
        models={"y": "norm"},
        skips=[({"size": "s", "region": (1, 2)}, {"flag": [True, False]})],
    )


def assert_same_analyses(back, imps):
    for formula in ("y ~ region + health + size + town + flag", "health ~ count + band + code"):
        assert_frame_equal(pi.analyze(back, formula).table, pi.analyze(imps, formula).table)
    assert_frame_equal(pi.shares(back, "health").table, pi.shares(imps, "health").table)


@pytest.mark.parametrize("ending", FORMATS)
def test_everything_comes_back(imps, ending, tmp_path):
    (path,) = files.write(imps, tmp_path / f"long.{ending}")
    assert len(list(tmp_path.iterdir())) == (2 if ending in ("csv", "tsv") else 1)
    back = files.read_imputations(path)
    for name in ("design", "method", "seed", "settings", "notes", "version"):
        assert getattr(back, name) == getattr(imps, name)
    assert back.version == pi.__version__
    assert_frame_equal(back.types, imps.types)
    assert_frame_equal(back.long(include=True), imps.long(include=True))
    assert_same_analyses(back, imps)
    assert_same_analyses(files.read(path), imps)


@pytest.mark.parametrize("ending", FORMATS)
def test_separate_files_and_subpopulations_come_back(imps, ending, tmp_path):
    subset = imps.subset("y > -1")
    assert_same_analyses(
        files.read_imputations(files.write(subset, tmp_path / f"s.{ending}")), subset
    )
    paths = files.write(imps, tmp_path / f"imp.{ending}", separate=True)
    assert_same_analyses(files.read_imputations(paths), imps)
    assert_same_analyses(files.read_imputations(paths[1:]), imps[1:])


def test_a_saved_result_can_be_extended(imps, tmp_path):
    back = files.read_imputations(files.write(imps, tmp_path / "long.csv"))
    assert_frame_equal(back.extend(1).long(), imps.extend(1).long())


def test_a_prior_and_a_decimal_comma_come_back(tmp_path):
    (path := tmp_path / "in.tsv").write_text("a\tb\n1,5\t2\n\t3,5\n2,5\t1\n3\t\n1\t7\n4\t4\n")
    source = files.load(path, decimal=",")
    imps = pi.impute(
        source.data, "norm", 2, seed=1, prior=pi.norm.Ridge(3), bounds={"a": (0, None)}
    )
    back = files.read_imputations(files.write(imps, tmp_path / "long.tsv", source=source))
    assert back.settings == imps.settings
    assert_frame_equal(back[1], imps[1])


@pytest.fixture
def csv(imps, tmp_path):
    return files.write(imps, tmp_path / "long.csv")[0]


def resave(path, change):
    text = pd.read_csv(path, dtype=str, keep_default_na=False)
    change(text).to_csv(path, index=False)


def test_added_columns_and_sorted_rows_are_fine(imps, csv):
    resave(
        csv,
        lambda text: text.assign(case=text[".id"]).sort_values(
            ".imp", kind="stable", ascending=False
        ),
    )
    back = files.read_imputations(csv)
    assert back[0]["case"].tolist() == list(range(1, 121))
    assert_same_analyses(back, imps)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.rename(columns={"region": "area"}), "no column 'region'"),
        (lambda text: text[text[".imp"] != "3"], "240 completed rows, not 360"),
        (lambda text: text.replace("fair", "so-so"), "'health' holds 'so-so'"),
        (lambda text: text.assign(w=text["w"].to_numpy()[::-1]), "cells of 'w'"),
    ],
)
def test_a_changed_file_is_an_error_with_a_way_out(csv, change, cause):
    resave(csv, change)
    with pytest.raises(InputError, match=cause):
        files.read_imputations(csv)
    assert not files.read_imputations(csv, ignore_description=True, keep_na=True).design


def test_another_run_in_its_place_is_an_error(imps, csv, tmp_path):
    other = files.write(imps.extend(3)[3:], tmp_path / "other.csv")[0]
    shutil.copy(other, csv)
    with pytest.raises(InputError, match="have changed"):
        files.read_imputations(csv)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: json.dumps(json.loads(text) | {"format": 3}), "format 3, from a newer"),
        (lambda text: text[:200], "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"seed": {"eval": ["1"]}}), "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"sums": None}), "damaged"),
    ],
)
def test_a_newer_or_damaged_description_is_refused(csv, edit, cause):
    beside = csv.with_name("long.csv.pyimpute.json")
    beside.write_text(edit(beside.read_text()))
    with pytest.raises(InputError, match=cause):
        files.read_imputations(csv)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "sav", "dta"])
def test_format_1_opens_whole_and_says_that_it_has_no_design(ending):
    imps = files.read_imputations(FORMAT_1 / f"long.{ending}")
    assert (imps.m, imps.data.shape) == (3, (60, 4))
    written = pd.read_csv(FORMAT_1 / "long.csv")
    assert (
        imps.long(include=True).astype(object).fillna("").to_numpy().tolist()
        == written.astype(object).fillna("").to_numpy().tolist()
    )
    fit, expected = pi.analyze(imps, "y ~ x"), pd.read_csv(FORMAT_1 / "expected.csv", index_col=0)
    np.testing.assert_allclose(fit.table[expected.columns], expected, rtol=1e-12)
    assert any("no design" in note for note in imps.notes)
    assert any("no design" in note for note in fit.notes)


def test_of_two_runs_that_race_for_a_new_file_the_later_refuses(imps, tmp_path, monkeypatch):
    both, write, outcomes = threading.Barrier(2), delimited_writing.write, {}
    monkeypatch.setattr(delimited_writing, "write", lambda *given: (write(*given), both.wait(10)))

    def run(m):
        try:
            outcomes[m] = files.write(imps[:m], tmp_path / "long.csv")
        except InputError as error:
            outcomes["refused"] = str(error)

    threads = [threading.Thread(target=run, args=[m]) for m in (2, 3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert "meanwhile" in outcomes.pop("refused")
    assert [files.read_imputations(tmp_path / "long.csv").m] == list(outcomes)


@pytest.mark.r("mice", "haven")
def test_r_opens_the_data(imps, csv, tmp_path):
    for ending in ("sav", "dta"):
        files.write(imps, tmp_path / f"long.{ending}")
    script = """
        long <- read.csv("long.csv", stringsAsFactors = TRUE, na.strings = c("", "NA"))
        cat(suppressWarnings(mice::as.mids(long))$m, nrow(haven::read_sav("long.sav")),
            nrow(haven::read_dta("long.dta")))
    """
    ran = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout.split() == ["3", "480", "480"], ran.stderr
    assert len(pd.read_stata(tmp_path / "long.dta")) == 480


@pytest.mark.parametrize("ending", [*FORMATS, "rds"])
def test_moments_come_back_in_their_time_zone(tmp_path, ending):
    days = pd.date_range("2020-03-20", periods=30, tz="Europe/Paris").as_unit("us")
    x = pd.Series(np.sin(np.arange(30)))
    data = pd.DataFrame({"day": days, "x": x.mask(x > 0.8), "y": x**3}).mask(x < -0.95)
    imps = pi.impute(data, "norm", m=2, seed=1)
    back = files.read_imputations(files.write(imps, tmp_path / f"long.{ending}"))
    pd.testing.assert_series_equal(back[0]["day"], data["day"])


def test_an_index_of_identifiers_is_not_dropped_in_silence(tmp_path):
    data = pi.datasets.tyrbs().rename_axis("person")
    imps = pi.impute(data, "norm", m=2, seed=1)
    with pytest.warns(files.FileWarning, match="index .'person'. is not written"):
        files.write(imps, tmp_path / "lost.csv")
    with warnings.catch_warnings(action="error"):
        paths = files.write(imps.assign(person=data.index), tmp_path / "kept.csv")
    assert files.read_imputations(paths)[0]["person"].tolist() == data.index.tolist()


@pytest.mark.parametrize("ending", ["sav", "dta", "rds"])
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_moments_keep_their_value_in_any_unit(tmp_path, ending, unit):
    days = pd.date_range("1959-12-20 01:02:03", periods=30, freq="86400007ms").as_unit(unit)
    x = pd.Series(np.sin(np.arange(30)))
    data = pd.DataFrame({"day": days, "x": x.mask(x > 0.8), "y": x**3}).mask(x < -0.95)
    imps = pi.impute(data, "norm", m=2, seed=1)
    back = files.read_imputations(files.write(imps, tmp_path / f"long.{ending}"))
    pd.testing.assert_series_equal(back[0]["day"], data["day"])


@pytest.mark.parametrize("ending", [*FORMATS, "rds"])
def test_arrow_backed_decimals_and_truths_come_back(tmp_path, ending):
    x = pd.Series(np.sin(np.arange(30)))
    data = pd.DataFrame({"x": x.mask(x > 0.8), "y": x**3})
    data["price"] = (x**2).round(2).astype(pd.ArrowDtype(pa.decimal128(9, 2))).mask(x < -0.9)
    data["paid"] = (x > 0).astype("bool[pyarrow]").mask(x < -0.95)
    imps = pi.impute(data, "norm", m=2, seed=1, ignore="paid")
    back = files.read_imputations(files.write(imps, tmp_path / f"long.{ending}"))[0]
    assert back["price"].astype(float).tolist() == imps[0]["price"].astype(float).tolist()
    pd.testing.assert_series_equal(back["paid"], data["paid"])


@pytest.mark.parametrize("ending", ["csv", "parquet", "sav"])
@pytest.mark.parametrize("kind", [int, Decimal])
def test_an_item_of_python_numbers_is_analysed_as_numbers(tmp_path, ending, kind):
    rng = np.random.default_rng(1)
    item = pd.Series(rng.integers(1, 5, 100)).mask(rng.random(100) < 0.2)
    floats = pd.DataFrame({"item": item, "y": rng.standard_normal(100)})
    objects = pd.Series([x if np.isnan(x) else kind(x) for x in item], dtype=object)
    plain, ours = (pi.impute(floats.assign(item=x), m=2, seed=1) for x in (item, objects))
    back = files.read_imputations(files.write(ours, tmp_path / f"long.{ending}"))
    for formula in ("y ~ item", "item ~ y"):
        expected = pi.analyze(plain, formula).table["estimate"].to_numpy()
        for imps in (ours, back):
            np.testing.assert_allclose(pi.analyze(imps, formula).table["estimate"], expected)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_long_codes_that_floats_would_merge_come_back(tmp_path, ending):
    rng = np.random.default_rng(1)
    code = pd.Series(2**60 + rng.integers(4, size=60), dtype="Int64").mask(np.arange(60) < 9)
    imps = pi.impute(pd.DataFrame({"code": code, "y": rng.standard_normal(60)}), m=2, seed=1)
    back = files.read_imputations(files.write(imps, tmp_path / f"long.{ending}"))
    assert_frame_equal(back.long(), imps.long(), check_exact=True)
