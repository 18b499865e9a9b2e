import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logit
from typer.testing import CliRunner

import pyimpute as pi
import validation
from pyimpute._support.engine import NATIVE
from pyimpute_cli.app import app
from validation.papers.demirtas import counts, trial
from validation.papers.demirtas.design import CUTOFFS, DISTRIBUTIONS


def run(**options):
    small = {"distributions": "laplace", "sizes": 100, "mechanisms": "MCAR", "replicates": 5}
    return validation.reproduce_demirtas(**small | options, execution=validation.Execution(1))


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_each_distribution_has_its_shares_moments_and_three_quarters_missing(name):
    distribution, rows = DISTRIBUTIONS[name], 100_000
    first, second = distribution.draw(rows, 1.0, [np.random.default_rng(1)])[0].T
    assert np.isnan(second).mean() == pytest.approx(0.75, abs=0.006)
    assert first[np.isnan(second)].mean() > first.mean()
    assert first.std() == pytest.approx(distribution.moments[1], rel=0.1 if name == "t" else 0.02)
    second = distribution.draw(4 * rows, 0.0, [np.random.default_rng(2)])[0, :, 1]
    for cutoff, shares in CUTOFFS.items():
        for values in (first, second[~np.isnan(second)]):
            found = np.bincount(distribution.cuts[cutoff].searchsorted(values)) / len(values)
            assert found == pytest.approx(shares, abs=0.007)


def test_the_normal_is_correlated_and_the_slope_is_in_log_odds_per_sd():
    rng = np.random.default_rng(1)
    normal = pd.DataFrame(DISTRIBUTIONS["normal"].draw(200_000, 0.0, [rng])[0])
    assert normal[0].corr(normal[1]) == pytest.approx(0.2, abs=0.02)
    first, second = DISTRIBUTIONS["uniform"].draw(400_000, 0.7, [rng])[0].T
    low, high = (np.isnan(second[abs(first - at) < 0.05]).mean() for at in (0.1, 0.9))
    assert (logit(high) - logit(low)) / (0.8 * 12**0.5) == pytest.approx(0.7, abs=0.03)


def test_the_study_draws_what_impute_draws():
    cuts = DISTRIBUTIONS["t"].cuts["falling"]
    values = DISTRIBUTIONS["t"].draw(200, 1.0, [np.random.default_rng(1)])
    scenario = trial.Scenario("t", 200, 1.0, ("falling",), 3, NATIVE)
    runs = trial.seeded_runs(3, np.random.default_rng(2))
    shares = trial.completed_shares(values, scenario, runs)[:, 0, 0]
    seeds = np.random.default_rng(2).integers(2**62, size=6)
    data = pd.DataFrame(values[0], columns=["a", "b"])
    both = {"a": cuts, "b": cuts}
    imvno = pi.impute(data, "norm", 3, seed=seeds[0], cutpoints=both)
    oillm = pi.impute(data, "cat", 3, seed=seeds[2], cutpoints=both, prior=0.5)
    for place, imputations in enumerate([imvno, oillm]):
        expected = [frame["b"].value_counts(normalize=True, sort=False) for frame in imputations]
        np.testing.assert_allclose(shares[:, place], expected)


def test_stacked_data_sets_learn_nothing_from_each_other():
    rng = np.random.default_rng(1)
    data = DISTRIBUTIONS["normal"].draw(2000, 0.0, rng.spawn(3))
    data[0, :, 1] -= 20
    data[1, :, 1] = rng.normal(1, 1, 2000)
    data[2, :, 1] += 20
    scenario = trial.Scenario("normal", 2000, 0.0, ("equal",), 4, NATIVE)
    shares = trial.completed_shares(data, scenario, trial.seeded_runs(4, rng))[:, :, 0]
    np.testing.assert_allclose(shares.sum(axis=-1), 1)
    assert min(shares[:, 0, :, 0].min(), shares[:, 2, :, -1].min()) > 0.95
    assert (shares[:, 1] == shares[0, 1, 0]).all()


def test_oillm_has_the_exact_bias_of_its_prior():
    found = run(cutoffs="falling", replicates=1500, m=2).table.xs("OILLM", level="method")
    shares, seen = np.array(CUTOFFS["falling"]), np.arange(100)
    # A gap's level comes from the observed rows that share its first column's level.
    chances = shares @ stats.binom.pmf(seen, 99, shares[:, None] / 4)
    imputed = chances @ ((np.outer(seen, shares) + 0.5) / (seen[:, None] + 2))
    assert (abs(found["bias"] - 0.75 * (imputed - shares)) < 4 * found["bias_mcse"]).all()
    assert found["bias"].iloc[-1] > 10 * found["bias_mcse"].iloc[-1]


@pytest.mark.parametrize("mechanism", ["MCAR", "MAR"])
def test_imvno_approaches_its_large_sample_bias(mechanism):
    result = run(sizes=10_000, mechanisms=mechanism, cutoffs="ends", replicates=60)
    found = result.table.xs("IMVNO", level="method")
    limit = DISTRIBUTIONS["laplace"].limiting_bias("ends")
    assert (abs(found["percentage_bias"] - limit) < 4 * found["percentage_bias_mcse"]).all()
    assert (found["coverage"] < 50).all()


def test_a_part_of_the_grid_repeats_the_larger_run():
    whole = run(distributions=["t", "laplace"], mechanisms=["MAR", "MCAR"]).table
    part = run(cutoffs=["middle", "rising"]).table
    pd.testing.assert_frame_equal(part, whole.loc[part.index])


def test_the_counts_follow_from_the_measures():
    result = run(replicates=40, sizes=500)
    table = result.table.droplevel([0, 1, 2]).unstack("method")
    size = table["standardised_bias"].abs()
    expected = [
        (size["IMVNO"] < size["OILLM"]).sum(),
        (size["OILLM"] < size["IMVNO"]).sum(),
        *(table["percentage_bias"].abs() < 5).sum(),
        *(table["coverage"] > 90).sum(),
    ]
    assert result.counts["count"].tolist() == expected
    assert result.counts["published"].tolist() == [0, 20, 9, 16, 11, 20]
    assert result.table2.iloc[0]["PB paper"] == "9–16"
    assert "theory gives 0" in result.differences["cause"].tolist()


def test_a_count_on_its_threshold_has_the_error_of_a_coin():
    miss = np.zeros((1000, 1, 2, 1))
    miss[:, 0, 0, 0] = 0.05 + np.tile([-0.1, 0.1], 500)
    errors = counts.count(miss, np.ones(miss.shape), np.ones(1))["mcse"]["PB"]
    assert errors.tolist() == pytest.approx([0.5, 0], abs=0.02)


def test_the_published_table_covers_the_grid_and_needs_its_design():
    printed = counts.published()
    assert printed.index.unique("distribution").tolist() == list(DISTRIBUTIONS)
    assert len(printed) == 16 * 2 * 6
    assert printed["mixture-negative", "MCAR", "SB", "OILLM"] == 18
    for result in (run(sizes=100), run(sizes=500, cutoffs="equal")):
        assert result.counts["published"].isna().all()
        assert "not beside" in result.headline


def test_a_replicate_with_almost_nothing_observed_is_left_out():
    scenario = trial.Scenario("t", 2, 0.0, ("equal",), 2, NATIVE)
    assert np.isnan(trial.trials(scenario, [np.random.default_rng(1)])["estimate"]).all()
    rngs = np.random.default_rng(1).spawn(40)
    failed = np.isnan(trial.trials(replace(scenario, rows=10), rngs)["estimate"])
    data = DISTRIBUTIONS["t"].draw(10, 0.0, np.random.default_rng(1).spawn(40))
    sparse = (~np.isnan(data[..., 1])).sum(axis=1) < 3
    assert 0 < sparse.sum() < 40
    assert (sparse == failed.T).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distributions": "lapalce"}, "Did you mean 'laplace'"),
        ({"cutoffs": []}, "cutoff set"),
        ({"sizes": [10]}, "at least 50"),
        ({"m": 1}, "at least 2"),
        ({"m": 10**9}, "past the limit"),
        ({"mar_slope": np.nan}, "log odds"),
        ({"engine": "sas"}, "Unknown engine"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(pi.InputError, match=message):
        run(**options)


@pytest.mark.r("norm", "cat")
def test_r_imputes_the_same_data_sets():
    options = {"cutoffs": "falling", "replicates": 3, "m": 60}
    ours, theirs = run(**options), run(**options, engine="r")
    assert {"R", "norm", "cat"} <= set(theirs.versions)
    distance = (ours.table["bias"] - theirs.table["bias"]).abs()
    assert 0 < distance.min() <= distance.max() < 0.035


def test_the_command_prints_table_2_and_writes_its_report(tmp_path):
    grid = "--distributions normal,t --sizes 500 --mechanisms mar --replicates 4 --workers 1"
    arguments = ["reproduce", "demirtas", *grid.split(), "--out", str(tmp_path)]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert "19–10" in printed
    assert "m = 10" in printed
    assert len(json.loads((tmp_path / "results.json").read_text())["table"]) == 2 * 5 * 2 * 4
    assert (tmp_path / "report.html").read_text().count("<img") == 2
    assert {path.name for path in tmp_path.iterdir()} == {"report.html", "results.json"}
