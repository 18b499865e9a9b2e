import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import pyimpute
import validation
from validation import Execution
from validation.simulation.performance import performance
from validation.simulation.runner import Together

SCENARIOS = {"low": 0.0, "high": 10.0}
COLUMNS = ["estimate", "ci_low", "ci_high"]


def slow_trial(log=None, seconds=0.0):
    def trial(centre, rng):
        time.sleep(seconds)
        if log is not None:
            with log.open("a") as calls:
                calls.write(f"{os.getpid()}\n")
        return {"x": rng.normal(centre, size=3)}

    return trial


def run(trial, replicates=24, scenarios=SCENARIOS, seed=5, block=2, **execution):
    outcomes = validation.replicate(
        trial, scenarios, replicates, seed=seed, block=block, execution=Execution(**execution)
    )
    return np.array([outcome["x"] for outcome in outcomes.values()])


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_results_depend_on_neither_workers_nor_blocks_nor_other_scenarios():
    alone = run(slow_trial(), workers=1)
    assert len(np.unique(alone)) == alone.size
    np.testing.assert_array_equal(run(slow_trial(), workers=2, block=5), alone)
    np.testing.assert_array_equal(run(slow_trial(), scenarios={"high": 10.0}, workers=1), alone[1:])


def test_a_block_taken_together_has_the_same_generators():
    def trials(centre, rngs):
        return {"x": np.array([rng.normal(centre, size=3) for rng in rngs])}

    together = run(Together(trials), block=5, workers=2)
    np.testing.assert_array_equal(together, run(slow_trial(), workers=1))


def test_a_checkpoint_serves_only_the_study_that_made_it(tmp_path):
    log, where = tmp_path / "calls", {"workers": 1, "checkpoint": tmp_path / "saved"}
    first = run(slow_trial(log), **where)
    np.testing.assert_array_equal(run(slow_trial(log), **where), first)
    assert len(log.read_text().split()) == 48
    assert not np.array_equal(run(slow_trial(log), seed=6, **where), first)
    assert run(slow_trial(log), scenarios={"low": 99.0}, **where).mean() > 90
    assert (run(lambda centre, rng: {"x": np.ones(3)}, **where) == 1).all()
    assert (run(lambda centre, rng: {"x": np.ones(3) * 2}, **where) == 2).all()


SCRIPT = """
import os, time, validation
def trial(centre, rng):
    time.sleep(0.02)
    with open("calls", "a") as calls:
        calls.write(f"{os.getpid()}\\n")
    return {"x": rng.normal(centre, size=3)}
execution = validation.Execution(workers=2, checkpoint="saved")
found = validation.replicate(trial, {"low": 0.0}, 100, seed=5, block=2, execution=execution)
print(found["low"]["x"].sum())
"""


def test_a_killed_run_leaves_no_worker_and_resumes(tmp_path):
    psutil = pytest.importorskip("psutil")
    command = [sys.executable, "-c", SCRIPT]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as first:
        wait_until(lambda: len(list(tmp_path.glob("saved/*.npz"))) >= 5)
        workers = psutil.Process(first.pid).children()
        first.kill()
    wait_until(lambda: all(not w.is_running() or w.status() == "zombie" for w in workers), 10)
    saved = len(list(tmp_path.glob("saved/*.npz")))
    (tmp_path / "calls").unlink()
    second = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert len((tmp_path / "calls").read_text().split()) == 100 - 2 * saved
    assert float(second.stdout) == run(slow_trial(), 100, {"low": 0.0}, workers=1).sum()


def test_a_dask_cluster_gives_the_same_results_though_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    log = tmp_path / "calls"
    log.touch()
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        ThreadPoolExecutor(1) as background,
    ):
        running = background.submit(
            run, slow_trial(log, 0.05), 40, scheduler=cluster.scheduler_address
        )
        wait_until(lambda: len(set(log.read_text().split())) == 2)
        assert not running.done()
        os.kill(int(log.read_text().split()[0]), signal.SIGKILL)
        np.testing.assert_array_equal(running.result(), run(slow_trial(), 40, workers=1))


def test_performance_measures_and_their_errors_match_theory():
    # 400 independent studies of an estimator with bias 0.3 and SD 1.
    estimate = np.random.default_rng(1).normal(2.3, 1, (500, 400))
    found = performance(estimate, estimate - 1.96, estimate + 1.96, 2.0)
    expected = {
        "bias": 0.3,
        "standardised_bias": 30,
        "percentage_bias": 15,
        "coverage": 93.96,
        "rmse": 1.09**0.5,
    }
    for name, value in expected.items():
        error = found[f"{name}_mcse"].mean()
        assert found[name].mean() == pytest.approx(value, abs=4 * error / 20)
        assert found[name].std() == pytest.approx(error, rel=0.15)


def test_simulate_gives_methods_the_same_data_and_counts_failures():
    def interval(data, seed):
        mean, half = data.mean(), 1.96 / len(data) ** 0.5
        return pd.DataFrame([[mean, mean - half, mean + half]], ["mean"], COLUMNS)

    def fussy(data, seed):
        if data[0] > 3:
            raise pyimpute.FitError("too high")
        return interval(data, seed)

    result = validation.simulate(
        lambda rng, centre: rng.normal(centre, size=25),
        {"plain": interval, "fussy": fussy},
        lambda centre: {"mean": centre},
        scenarios={"three": {"centre": 3}},
        replicates=200,
        execution=Execution(workers=1),
    )
    plain, picky = result.estimates["three"][:, :, 0, 0].T
    finished = ~np.isnan(picky)
    np.testing.assert_array_equal(plain[finished], picky[finished])
    assert result.failures.values.tolist() == [["three", "fussy", "too high", 200 - finished.sum()]]
    assert list(result.table["replicates"]) == [200, finished.sum()]
    assert result.table["coverage"].iloc[0] == pytest.approx(95, abs=5)
