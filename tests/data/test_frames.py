"""polars and Arrow tables give pandas's results, and come back as they came."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import pyimpute
import validation
from pyimpute import InputError
from pyimpute.data.columns import as_frame
from pyimpute.data.frames import kind_of

pytestmark = pytest.mark.filterwarnings("ignore::pyimpute.ConvergenceWarning")

ROWS = 120
TIMES = ["seconds", "seconds_se"]
LEVELS = ["low", "mid", "high"]
DESIGN = {"weights": "w", "cluster": "school"}
QUICK = {"m": 3, "seed": 1, "iterations": 2}


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x = rng.normal(size=ROWS)
    frame = pd.DataFrame(
        {
            "x": x,
            "y": x + rng.normal(size=ROWS),
            "grade": pd.cut(x + rng.normal(size=ROWS), [-9, -0.5, 0.5, 9], labels=LEVELS),
            "region": rng.integers(1, 4, ROWS),
            "w": rng.uniform(1, 9, ROWS),
            "school": np.arange(ROWS) % 20,
        }
    )
    return frame.assign(y=frame.y.mask(rng.random(ROWS) < 0.2), grade=frame.grade.mask(x > 1.2))


def to_polars(frame):
    enums = (
        {"grade": pl.Enum(LEVELS)} if frame.get("grade", frame.index).dtype == "category" else {}
    )
    return pl.from_pandas(frame).cast(enums)


@pytest.fixture(params=[to_polars, pa.Table.from_pandas], ids=["polars", "arrow"])
def convert(request):
    return request.param


@pytest.fixture
def every_type():
    rng = np.random.default_rng(1)

    def column(values, dtype):
        drawn = [values[i] for i in rng.integers(len(values), size=ROWS)]
        return pl.Series([None if rng.random() < 0.1 else each for each in drawn], dtype=dtype)

    return pl.DataFrame(
        {
            "enum": column(LEVELS, pl.Enum([*LEVELS, "unused"])),
            "categorical": column(["z", "a", "m"], pl.Categorical),
            "text": column(["NA", "None", "é"], pl.String),
            "flag": column([True, False], pl.Boolean),
            "small": column(range(100), pl.UInt8),
            "single": column(rng.normal(size=99).tolist(), pl.Float32),
            "price": column([Decimal(i) / 100 for i in range(999)], pl.Decimal(9, 2)),
            "fine": column([Decimal(i) / 10 for i in range(999)], pl.Decimal(38, 18)),
            "case_id": pl.Series([None, *range(2**60, 2**60 + ROWS - 1)]),
            "long": column([Decimal(10**20 + i) for i in range(999)], pl.Decimal(38, 0)),
            "day": column([datetime.date(1, 1, 1), datetime.date(9999, 12, 31)], pl.Date),
            "when": column([datetime.datetime(2020, 3, 1)], pl.Datetime("ns", "Asia/Tokyo")),
            "hour": column([datetime.time(9, 30)], pl.Time),
            "wait": column([datetime.timedelta(3)], pl.Duration("ms")),
            "items": column([[1, None], [], [2]], pl.List(pl.Int16)),
            "record": column([{"a": 1}, {"a": None}], pl.Struct({"a": pl.Int8})),
            "nothing": column([None], pl.Null),
        }
    )


@pytest.mark.parametrize("arrow", [False, True])
def test_every_type_comes_back_with_its_observed_cells(every_type, arrow):
    table = every_type.to_arrow() if arrow else every_type
    imps = pyimpute.impute(table, ignore=["long", "nothing"], **QUICK)
    kinds = imps.types["type"]
    assert kinds[["enum", "categorical", "flag", "price", "day"]].tolist() == [
        *("ordinal", "nominal", "nominal", "continuous", "ignored")
    ]
    for made in (imps[1], pyimpute.files.from_long(imps.long(include=True))[1]):
        assert type(made) is type(table) and made.schema == table.schema
        for series in pl.from_arrow(made) if arrow else made:
            before = every_type[series.name]
            assert series.filter(before.is_not_null()).equals(before.drop_nulls())
            assert series.null_count() == (before.null_count() * (kinds[series.name] == "ignored"))
    assert as_frame(imps[1])["price"].equals(imps.to_pandas()[1]["price"].round(2))


def test_levels_keep_their_order_and_nans_are_gaps(every_type):
    frame = as_frame(every_type)
    assert frame["enum"].cat.categories.tolist() == [*LEVELS, "unused"]
    assert frame["categorical"].cat.categories.tolist() == ["a", "m", "z"]
    assert frame["case_id"][2] == 2**60 + 1
    gaps = as_frame(pl.DataFrame({"x": [1.0, None, np.nan]}))["x"].isna()
    assert gaps.tolist() == [False, True, True]


def test_chunks_may_have_their_own_dictionaries_with_gaps_in_them():
    chunks = [["b", None, "a"], ["c", "b"]]
    coded = [pa.array(each).dictionary_encode(null_encoding="encode") for each in chunks]
    table = pa.table({"q": pa.chunked_array(coded), "n": pa.chunked_array([[1, None], [3, 4, 5]])})
    frame = as_frame(table)
    assert frame["q"].cat.codes.tolist() == [0, -1, 1, 2, 0] and frame["n"].dtype == "Int64"
    assert kind_of(table).make(frame).to_pydict() == table.to_pydict()
    assert as_frame(table.select(["n"]).combine_chunks().to_batches()[0]).equals(frame[["n"]])


@pytest.mark.parametrize("method", ["chained", "mice", "norm", "emb"])
def test_one_seed_gives_the_imputations_of_pandas(data, convert, method):
    expected, made = (pyimpute.impute(d, method, m=2, seed=1) for d in (data, convert(data)))
    assert type(made.long()) is type(convert(data))
    pd.testing.assert_frame_equal(as_frame(made.long(), stacked=True), expected.long())


def test_both_engines_take_and_return_them(pi, data, convert):
    table = convert(data[["x", "y"]])
    assert pi.impute(table, "norm", m=2, seed=1)[0].schema == table.schema
    assert pi.norm.impute(table, pi.norm.em(table), seed=1).schema == table.schema
    table = convert(data[["grade", "region"]])
    assert pi.cat.impute(table, pi.cat.em(table).probabilities, seed=1).schema == table.schema
    table = convert(data[["grade", "x"]])
    assert pi.mix.impute(table, pi.mix.em(table), seed=1).schema == table.schema


CALLS = {
    "polr": lambda d, to: pyimpute.polr("grade ~ x", to(d), weights=to(d)["w"]).params,
    "mixed": lambda d, to: pyimpute.polr("grade ~ x", d[::-1], weights=to(d)["w"][::-1]).params,
    "offset": lambda d, to: pyimpute.polr("grade ~ x", to(d), offset=to(d)["w"]).params,
    "new rows": lambda d, to: pyimpute.polr("grade ~ x", d).predict(to(d)),
    "maxsel": lambda d, to: pyimpute.maxsel(to(d)["grade"], to(d.assign(b=d.x > 0))["b"]).table,
    "ipf": lambda d, to: pyimpute.cat.ipf(to(d[["region", "school"]]), "saturated").probabilities,
    "flux": lambda d, to: pyimpute.diagnostics.flux(to(d)),
    "quickpred": lambda d, to: pyimpute.mice.quickpred(to(d)),
    "plan": lambda d, to: pyimpute.plan(to(d)).table,
    "means": lambda d, to: pyimpute.means(to(d), "x", by=to(d)["region"]).table.rename_axis("g"),
    "replicates": lambda d, to: (
        pyimpute.means(
            to(d),
            "x",
            design=pyimpute.Design(
                weights=to(d)["w"], replicates=to(d[["w", "region"]] * 2), replicate_type="brr"
            ),
        ).table
    ),
    "pool": lambda d, to: pyimpute.pool_estimates(to(d[["x"]]), to(d[["x"]].abs())).table,
    "ampute": lambda d, to: as_frame(
        pyimpute.ampute(to(d[["x", "w"]]), patterns=to(pd.DataFrame({"w": [0]})), seed=1)
    ),
    "compare": lambda d, to: (
        validation.compare(
            to(d[["x", "y"]]),
            methods=["norm"],
            replicates=4,
            seed=1,
            execution=validation.Execution(workers=1),
        ).table
    ),
}


@pytest.mark.parametrize("call", CALLS)
def test_results_are_those_of_pandas(data, convert, call):
    made, expected = (CALLS[call](data, to) for to in (convert, pd.DataFrame))
    made, expected = (
        pd.DataFrame(x).drop(columns=TIMES, errors="ignore") for x in (made, expected)
    )
    pd.testing.assert_frame_equal(made, expected)


def test_options_may_be_tables(data, convert):
    matrix = pyimpute.mice.predictor_matrix(data).assign(x=0)
    options = {"where": data[["y"]].isna(), "start": data.ffill().bfill(), "predictors": matrix}
    expected = pyimpute.impute(data, "mice", **QUICK, **options).long()
    for labelled in (matrix.reset_index(drop=True), matrix[::-1].reset_index()):
        given = {name: convert(each) for name, each in (options | {"predictors": labelled}).items()}
        made = pyimpute.impute(data.set_axis(data.index + 7), "mice", **QUICK, **given)
        assert made.long().equals(expected)


def test_functions_are_given_and_may_return_the_callers_kind(data):
    imps = pyimpute.impute(to_polars(data), **QUICK, **DESIGN)
    expected = imps.to_pandas().assign(z="y * 2").subset("z > 0")
    made = imps.map(lambda d: d.with_columns(z=pl.col("y") * 2)).subset(lambda d: d["z"] > 0)
    assert pyimpute.means(made, "z").table.equals(pyimpute.means(expected, "z").table)
    again = made.map(lambda d: d.with_columns(k=pl.col("region").cast(pl.Int8)))
    assert again[0].schema["k"] == pl.Int8 and again[0]["z"].min() > 0
    banded = imps.assign(y="cut(y, c(-9, 0, 9), ordered_result = TRUE)")[0]
    assert isinstance(banded.schema["y"], pl.Enum)
    ordered = imps.map(lambda d: d.sort("y"))
    assert_frame_equal(ordered[2], imps[2].sort("y"))
    joined = pyimpute.combine(imps, pl.DataFrame({"n": range(ROWS)}), along="columns")
    for result in (imps[:2], imps.extend(1), imps.resume(1), joined):
        assert result[0].select(data.columns).schema == imps[0].schema


def test_a_computed_column_is_not_forced_into_its_old_type(every_type):
    imps = pyimpute.impute(every_type.select("price", "single"), **QUICK)
    assert np.allclose(
        imps.assign(price="price / 7")[0]["price"] * 7, imps[0]["price"].to_numpy().astype(float)
    )


def test_the_design_and_types_travel_with_the_frames(data, convert):
    imps = pyimpute.impute(convert(data), **QUICK, **DESIGN, nominal="region")
    expected = pyimpute.analyze(imps.to_pandas(), "y ~ x + region").table
    for held in (imps, list(imps), imps[:], imps.long(), pyimpute.files.from_long(imps.long())):
        pd.testing.assert_frame_equal(pyimpute.analyze(held, "y ~ x + region").table, expected)
    fit = pyimpute.analyze(imps, "y ~ x")
    assert pyimpute.predict(fit, convert(data)).table.equals(pyimpute.predict(fit, data).table)
    assert len(pyimpute.table1(imps, ["y", "grade"]).table) > 1


CHANGES = {
    "added": lambda d: d.with_columns(z=1),
    "selected": lambda d: d.select(pl.exclude("w", "school")),
    "filtered": lambda d: d.filter(pl.col("x") > 0),
    "sorted": lambda d: d.sort("x"),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_changed_polars_frame_never_loses_the_design_silently(data, change):
    imps = pyimpute.impute(to_polars(data), **QUICK, **DESIGN)
    for held in ([change(frame) for frame in imps], change(imps.long())):
        with pytest.raises(InputError, match="seem to come from imputations with a design"):
            pyimpute.means(held, "y")
        assert "carry no design" in pyimpute.means(held, "y", survey=False).notes[0]


def test_other_imputations_of_the_same_data_are_not_refused(data):
    list(pyimpute.impute(to_polars(data), **QUICK, **DESIGN))
    plain = pyimpute.impute(to_polars(data), **QUICK | {"seed": 2})
    made = pyimpute.means([frame.with_columns(z=1) for frame in plain], "y")
    assert made.table.equals(pyimpute.means(plain, "y").table)


def test_a_stack_never_passes_for_cases(data, convert):
    imps = pyimpute.impute(convert(data), **QUICK)
    long, join = imps.long(), pl.concat if convert is to_polars else pa.concat_tables
    for stack in (long, long.select(["grade", "x"]), join(list(imps))):
        with pytest.raises(InputError, match="several imputations"):
            pyimpute.polr("grade ~ x", stack)
    with pytest.raises(InputError, match="several imputations"):
        pyimpute.maxsel(long["grade"], as_frame(long, stacked=True)["x"].to_numpy() > 0)


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_the_imputer_returns_the_kind_that_is_asked_for(every_type, output):
    table = every_type.select("enum", "text", "flag", "small", "price")
    imputer = pyimpute.Imputer(iterations=2, random_state=1).set_output(transform=output)
    made = imputer.fit_transform(table)
    assert imputer.get_feature_names_out().tolist() == table.columns
    assert not as_frame(made).isna().any(axis=None) and as_frame(made)["enum"].cat.ordered
    assert isinstance(made, pd.DataFrame) if output == "pandas" else made.schema == table.schema
    if output == "polars":
        assert imputer.transform(as_frame(table)).schema["enum"] == table.schema["enum"]


def test_what_has_no_rows_yet_gets_a_remedy(data):
    table = to_polars(data)
    for call in (pyimpute.impute, pyimpute.Imputer().fit, lambda d: pyimpute.means(d, "x")):
        with pytest.raises(InputError, match=r"\.collect\(\)"):
            call(table.lazy())
    with pytest.raises(InputError, match="polars expression"):
        pyimpute.means(table, "x", subset=pl.col("x") > 0)
    with pytest.raises(InputError, match="'o' is of type Object"):
        pyimpute.impute(pl.DataFrame({"o": [object()]}))
    with pytest.raises(InputError, match="More than one column"):
        pyimpute.impute(pa.table([[1], [2]], names=["a", "a"]))
