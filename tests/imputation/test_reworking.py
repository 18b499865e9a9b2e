"""Working on a result keeps it whole, and a stack is never taken for cases."""

import pickle
import subprocess

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pyimpute
import validation
from pyimpute import InputError, analyze, combine, files, impute, means

FORMULA = "y ~ x + region"
DESIGN = {"weights": "w", "cluster": "psu", "strata": "stratum"}


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(1), 240
    frame = pd.DataFrame({"x": rng.normal(size=n), "region": rng.integers(1, 5, n).astype(float)})
    frame["y"] = frame["x"] + frame["region"] % 2 + rng.normal(size=n)
    frame = frame.mask(rng.random(frame.shape) < 0.15)
    rows = np.arange(n)
    return frame.assign(
        w=rng.uniform(1, 9, n), psu=rows // 10, stratum=rows // 60, age=rows % 37 + rows // 5
    )


@pytest.fixture(scope="module")
def imps(data):
    return impute(data, "norm", 4, seed=1, nominal=["region"], **DESIGN)


@pytest.mark.parametrize(
    "route",
    [
        lambda imps: files.from_long(imps.long()),
        lambda imps: files.from_long(imps.long(include=True).assign(z=lambda d: d["x"] ** 2)),
        lambda imps: imps.long(),
        lambda imps: imps.long(include=True).set_index([".imp", ".id"]),
        list,
        lambda imps: (frame.assign(z=1) for frame in imps),
        lambda imps: combine(imps[:1], imps[1:]),
        lambda imps: imps.assign(z="x^2"),
        lambda imps: imps.map(lambda frame: frame.sort_values("x").drop(columns="age")),
        lambda imps: pickle.loads(pickle.dumps(imps)),
    ],
)
def test_the_design_and_types_survive(pi, imps, route):
    expected = pi.analyze(imps, FORMULA)
    assert len(expected.table) == 5
    assert "design-based" in expected.title
    assert_frame_equal(pi.analyze(route(imps), FORMULA).table, expected.table)
    assert_frame_equal(pi.means(route(imps), "y").table, pi.means(imps, "y").table)


def test_a_slice_is_imputations(imps):
    part = imps[1:]
    assert (part.m, part.design) == (3, imps.design)
    assert_frame_equal(part[0], imps[1])
    assert len(analyze(part, FORMULA).table) == 5


@pytest.mark.parametrize(
    "route",
    [
        lambda imps: [frame[frame["age"] > 40] for frame in imps],
        lambda imps: [frame.drop(columns="w") for frame in imps],
        lambda imps: imps.long().query("age > 40"),
        lambda imps: imps.subset("age > 40").long(),
        lambda imps: list(imps.subset("age > 40")),
        lambda imps: imps.map(lambda frame: frame[frame["age"] > 40]),
        lambda imps: imps.map(lambda frame: frame.drop(columns="psu")),
    ],
)
def test_where_the_design_cannot_travel_they_are_told(imps, route):
    with pytest.raises(InputError, match="design"):
        analyze(route(imps), FORMULA)


def test_assign_takes_expressions_functions_and_values(imps):
    new = imps.assign(
        ratio="y / (x + 10)",
        high=lambda d: d["ratio"] > 0,
        area="region",
        one=1,
        old=imps.data["age"],
    )
    for frame, before in zip(new, imps, strict=True):
        np.testing.assert_allclose(frame["ratio"], before["y"] / (before["x"] + 10))
        assert frame["high"].tolist() == (frame["ratio"] > 0).tolist()
    assert new.data["ratio"].isna().equals(imps.data[["x", "y"]].isna().any(axis=1))
    assert new.types.loc["area", "type"] == "nominal"
    assert new.types.loc["old", "imputed"] == 0
    assert "ratio" not in imps.data
    merged = imps.assign(region=lambda d: d["region"].replace(4, 7))
    assert len(analyze(merged, FORMULA).table) == 5


def test_a_column_may_be_blank_in_some_imputations_only(imps):
    new = imps.assign(positive="ifelse(x > 0, y, NA)", word="ifelse(x > 0, 'up', NA)")
    for frame in new:
        assert frame["positive"].isna().equals(frame["x"] <= 0)
        assert frame["word"].isna().equals(frame["x"] <= 0)


def test_map_may_reshape(imps):
    tall = imps.map(lambda d: d.melt(["w", "psu", "stratum"], ["x", "y"], "item", "score"))
    by_item = means(tall, "score", by="item").table
    for item in "xy":
        expected = means(imps, item).table.iloc[0]
        np.testing.assert_allclose(by_item.loc[item].iloc[:2], expected.iloc[:2])


def test_a_subset_without_a_design_is_its_rows(data):
    imps = impute(data, "norm", 3, seed=1)
    subset, frames = imps.subset("x > 0").subset(lambda d: d["age"] > 9), list(imps)
    frames = [frame[(frame["x"] > 0) & (frame["age"] > 9)] for frame in frames]
    assert len({len(frame) for frame in frames}) > 1
    assert_frame_equal(subset[1], frames[1])
    assert len(subset.long()) == sum(map(len, frames))
    assert_frame_equal(analyze(subset, "y ~ x").table, analyze(frames, "y ~ x").table)
    assert_frame_equal(means(subset, "y").table, means(frames, "y").table)
    centred = subset.assign(c="y - mean(y)")
    assert abs(centred[2]["c"].mean()) < 1e-12


@pytest.mark.r("survey")
def test_a_subset_is_the_subpopulation_of_r_s_survey(imps, tmp_path):
    subset = imps.subset("x > 0 & age > 45")
    assert subset[0]["psu"].nunique() < imps.data["psu"].nunique()
    imps[0].to_csv(tmp_path / "one.csv")
    script = """
        d <- survey::svydesign(~psu, strata = ~stratum, weights = ~w, data = read.csv("one.csv"))
        s <- subset(d, x > 0 & age > 45)
        fit <- survey::svyglm(y ~ x, s)
        mean <- survey::svymean(~y, s)
        cat(format(c(coef(fit), diag(vcov(fit)), coef(mean), vcov(mean)), digits = 15))
    """
    ran = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, text=True)
    found = [analyze(subset, "y ~ x").estimates, means(subset, "y").estimates]
    ours = np.concatenate([part[0] for each in found for part in (each.values, each.variances)])
    np.testing.assert_allclose(ours, np.array(ran.stdout.split(), dtype=float), rtol=1e-9)


def test_extend_draws_the_imputations_that_a_larger_m_would(pi, data):
    options = {"seed": 3, "nominal": ["region"], **DESIGN}
    few, many = (
        pi.impute(data, "emb", m, **options).assign(z="x * y").subset("z > 0") for m in (2, 5)
    )
    assert_frame_equal(few.extend(1).extend(2).long(), many.long())


@pytest.mark.parametrize("method", pyimpute.METHODS)
def test_extend_keeps_the_old_and_repeats_none(pi, tyrbs, method):
    imps = pi.impute(tyrbs[["Q39", "Q44", "Q30"]][::3], method, 2, seed=1)
    values = imps.extend(2).imputed("Q39")
    assert_frame_equal(values[[1, 2]], imps.imputed("Q39"))
    assert len(values.T.drop_duplicates()) == 4


def test_what_cannot_be_joined_or_repeated_is_refused(imps, data):
    with pytest.raises(InputError, match="same random numbers"):
        combine(imps, imps[:2])
    with pytest.raises(InputError, match="cells of 'age'"):
        combine(
            [imps, impute(data.assign(age=data["age"] + 1), "norm", 2, nominal="region", **DESIGN)]
        )
    with pytest.raises(InputError, match="different designs"):
        combine(
            imps, impute(data, "norm", 2, nominal="region", weights="w", ignore=["psu", "stratum"])
        )
    with pytest.raises(InputError, match="cannot be repeated"):
        imps.assign(z=lambda d: d["x"]).extend(1)


def test_a_result_does_not_alias_the_options_given(data):
    bounds, logs = {"x": [-9, 9]}, ["age"]
    imps = impute(data, "norm", 2, seed=1, bounds=bounds, logs=logs)
    bounds["x"][0], bounds["y"] = 0, (0, 1)
    logs.clear()
    assert (imps.settings["bounds"], imps.settings["logs"]) == ({"x": [-9, 9]}, ["age"])


STACKS = {
    "long": lambda imps: imps.long(),
    "foreign": lambda imps: pd.DataFrame(imps.long().to_dict()).rename(columns={".imp": "imp"}),
    "without its keys": lambda imps: imps.long().drop(columns=[".imp", ".id"]),
    "joined frames": lambda imps: pd.concat(list(imps), ignore_index=True),
}


@pytest.mark.parametrize("stack", STACKS.values(), ids=STACKS)
@pytest.mark.parametrize(
    "call",
    [
        lambda pi, d: pi.polr("region ~ x", d),
        lambda pi, d: pi.impute(d),
        lambda pi, d: pi.norm.em(d),
        lambda pi, d: pi.cat.em(d),
        lambda pi, d: pi.diagnostics.patterns(d),
        lambda pi, d: pi.diagnostics.little_mcar(d),
        lambda pi, d: pi.Imputer().fit(d),
        lambda pi, d: validation.compare(d),
        lambda pi, d: validation.validate_data(d),
    ],
)
def test_a_stack_is_never_taken_for_cases(imps, stack, call):
    with pytest.raises(InputError, match="several imputations"):
        call(pyimpute, stack(imps))


def test_nor_are_its_columns(imps, tmp_path):
    (path,) = files.write(imps, tmp_path / "long.csv")
    for long in (imps.long(), files.read(path), files.read(path, ignore_description=True)):
        for rows in (long, long[long["age"] < 15]):
            with pytest.raises(InputError, match="several imputations"):
                pyimpute.maxsel(rows["region"], rows["x"] > 0)
        one = long[long[".imp"] == 2]
        assert pyimpute.maxsel(one["region"], one["x"] > 0).nobs == 240
        assert pyimpute.polr("region ~ x", one).nobs == 240


def test_a_question_named_imp_is_no_stack(data):
    asked = data.assign(imp=np.random.default_rng(0).permutation(np.arange(240) % 3))
    assert analyze(asked, "y ~ imp").m == 1


def test_columns_never_observed_together_are_not_related_by_an_analysis(data):
    halves = data[["x", "y", "age"]].mask(np.arange(240)[:, None] % 2 == [0, 1, 2])
    with pytest.warns(pyimpute.ConvergenceWarning):
        imps = impute(halves, m=2, seed=1, iterations=2)
    assert analyze(imps, "y ~ age").m == 2
    with pytest.raises(InputError, match="'x' and 'y' are never observed together"):
        analyze(imps, "y ~ x")


def test_resuming_gives_what_a_longer_run_would(tyrbs):
    short, long = (impute(tyrbs, m=3, seed=1, iterations=n).assign(z="Q39 > 1") for n in (8, 12))
    resumed = pickle.loads(pickle.dumps(short)).resume(4)
    assert_frame_equal(resumed.long(), long.long())
    np.testing.assert_array_equal(resumed.traces.values, long.traces.values)
    assert_frame_equal(short.resume(4).long(), long.long())
    with pytest.raises(InputError, match="no chains"):
        short[:2].resume(1)


@pytest.fixture(scope="module")
def by_row(data):
    """The weights are no column, and have the index of rows that were selected."""
    chosen = data[data["age"] > 3]
    return impute(chosen[["x", "y", "age"]], "norm", m=2, seed=1, weights=chosen["age"] ** 2)


def test_a_design_given_by_row_follows_the_rows_of_a_sorted_stack(by_row, tmp_path):
    expected = means(by_row, "age").table
    long = by_row.long().sort_values("age", ascending=False)
    assert_frame_equal(means(files.from_long(long), "age").table, expected)
    (path,) = files.write(by_row, tmp_path / "long.csv")
    pd.read_csv(path).sort_values("age").to_csv(path, index=False)
    back = files.read_imputations(path)
    assert_frame_equal(means(back, "age").table, expected)
    assert means(back.extend(1), "age").table.estimate.age == pytest.approx(expected.estimate.age)
    with pytest.raises(InputError, match="own numbers"):
        files.from_long(long.assign(**{".id": long[".id"] + 1}))


def test_map_refuses_a_sort_that_a_design_given_by_row_cannot_follow(data):
    imps = impute(data[["x", "y", "age"]], "norm", m=2, seed=1, weights=data["w"].to_numpy())
    with pytest.raises(InputError, match="changed the rows"):
        imps.map(lambda frame: frame.sort_values("age", ignore_index=True))
    labelled = imps.map(lambda frame: frame.sort_values("age"))
    assert_frame_equal(means(labelled, "age").table, means(imps, "age").table)


@pytest.mark.parametrize("along", ["imputations", "columns"])
def test_runs_with_weights_given_by_row_can_be_combined(data, along):
    first, second, other = (
        impute(data[["x", "y"]], "norm", m=2, seed=seed, weights=data["w"].to_numpy() ** power)
        for seed, power in [(1, 1), (2, 1), (3, 2)]
    )
    assert np.array_equal(combine(first, second, along=along).design.weights, data["w"])
    with pytest.raises(InputError, match="different designs"):
        combine(first, other, along=along)


@pytest.mark.parametrize("columns", [["x", "y", "age"], ["x"]])
def test_sorted_frames_are_refused_where_the_design_was_given_by_row(data, columns):
    imps = impute(data[["x", "y", "age"]], "norm", m=2, seed=1, weights=data["w"].to_numpy())
    frames = [frame[columns].assign(z=1.0) for frame in imps]
    assert_frame_equal(means(frames, "x").table, means(imps, "x").table)
    frames = [frame.sort_values("x", ignore_index=True) for frame in frames]
    with pytest.raises(InputError, match="have been sorted"):
        means(frames, "x")
    assert means(frames, "x", survey=False).table.estimate.x == pytest.approx(
        np.mean([frame.x.mean() for frame in frames])
    )
