"""Clusters and checkpoints change where and when the work is done, and never its result."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import pyimpute as pi
import rbridge
from pyimpute._support import progress
from pyimpute._support.pieces import load_piece, save_piece
from pyimpute.sampling import spreading
from pyimpute_cli.app import app

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore::pyimpute.ConvergenceWarning")

ITEMS = pi.datasets.tyrbs().iloc[::5, :3].assign(arm=lambda data: np.arange(len(data)) % 2)
CHAINS = {
    "chained": {},
    "mice": {"iterations": 12},
    "norm": {},
    "emb": {},
    "cat": {"steps": 20},
    "mix": {"steps": 20, "continuous": ITEMS.columns[0]},
}


def measurements(rows=120):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(rows, 3)).cumsum(axis=1), columns=list("xyz"))
    return data.mask(rng.random(data.shape) < 0.2).assign(site=np.arange(rows) % 12)


def assert_same(left, right):
    pd.testing.assert_frame_equal(left.long(), right.long(), check_exact=True)
    assert left.notes == right.notes
    assert left.seed == right.seed
    if left.traces is not None:
        np.testing.assert_array_equal(left.traces.values, right.traces.values)


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def held(client):
    names = client.run(lambda dask_worker: list(dask_worker.plugins))
    return [name for own in names.values() for name in own if name.startswith("pyimpute")]


@pytest.mark.parametrize("by", [None, "arm"])
@pytest.mark.parametrize("method", [*CHAINS, "method_a"])
def test_a_cluster_gives_the_local_result(client, method, by):
    options = {"seed": 3, "by": by, **CHAINS.get(method, {})}
    with distributed.get_task_stream(client) as stream:
        spread = pi.impute(ITEMS, method, 3, scheduler=client, **options)
    assert_same(spread, local := pi.impute(ITEMS, method, 3, **options))
    assert len(stream.data) >= (2 if by else 3 * (method in CHAINS))
    assert not held(client)
    if method in ("chained", "mice"):
        assert_same(spread.resume(2), local.resume(2))


def test_a_killed_worker_changes_nothing_and_each_worker_gets_the_data_once(client, tmp_path):
    arrivals, fuse, caller = tmp_path / "arrivals", tmp_path / "fuse", os.getpid()
    fuse.touch()

    class Fatal(pi.Conditional):
        """It travels with the data, so it can count their journeys."""

        def __init__(self):
            self.fits = 0

        def __setstate__(self, state):
            vars(self).update(state)
            if os.getpid() != caller:
                with arrivals.open("a") as log:
                    print(os.getpid(), file=log)

        def fit(self, rows):
            self.fits += 1
            if os.getpid() != caller and self.fits > 15:
                try:
                    fuse.unlink()
                except FileNotFoundError:
                    return rows.y
                os.kill(os.getpid(), signal.SIGKILL)
            return rows.y

        def draw_parameters(self, fit, rng):
            return fit

        def draw_values(self, parameters, rows, rng):
            return rng.choice(parameters, len(rows.x))

    options = {"m": 6, "seed": 1, "iterations": 25, "models": {"y": Fatal()}}
    spread = pi.impute(measurements(), scheduler=client.scheduler.address, **options)
    assert_same(spread, pi.impute(measurements(), **options))
    assert not fuse.exists()
    workers = arrivals.read_text().split()
    assert 2 <= len(workers) == len(set(workers)) <= 3
    client.wait_for_workers(2)


def test_a_workers_warnings_and_errors_reach_the_caller(client):
    with pytest.warns(pi.ConvergenceWarning, match="too few"):
        pi.impute(ITEMS, m=2, by="arm", iterations=1, scheduler=client)
    with pytest.raises(pi.InputError, match=r"Where arm.*steps") as caught:
        pi.impute(ITEMS, "cat", 2, by="arm", steps=0, scheduler=client)
    assert caught.value.option == "steps"
    assert not held(client)


def test_a_client_that_vanishes_leaves_no_data_behind(client):
    from pyimpute._support.cluster import Cluster

    with distributed.Client(client.scheduler.address, set_as_default=False) as other:
        assert dict(Cluster(other).run(abs, [-1])) == {0: 1}
        assert len(held(client)) == 2
    deadline = time.monotonic() + 10
    while held(client) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not held(client)


@pytest.mark.parametrize(
    "options", [{}, {"cluster": "site", "by": "x > 0"}, {"cluster": "site", "subset": "z > -1"}]
)
def test_analyses_on_a_cluster_are_the_local_ones(client, options):
    imps = pi.impute(measurements(), "norm", 3, seed=1, ignore="site")
    spread = pi.analyze(imps, "y ~ x + I(z^2)", scheduler=client, **options)
    local = pi.analyze(imps, "y ~ x + I(z^2)", **options)
    pd.testing.assert_frame_equal(spread.table, local.table, check_exact=True)
    assert spread.notes == local.notes
    assert "scheduler" not in spread.call.options
    if "by" not in options:
        slopes = [pi.margins(fit, "z").table for fit in (spread, local)]
        pd.testing.assert_frame_equal(*slopes, check_exact=True)


def test_what_cannot_be_spread_is_refused(client):
    with pytest.raises(pi.InputError, match="address or a Client"):
        pi.impute(ITEMS, scheduler=4)
    with pytest.raises(pi.InputError, match="Python engine"):
        rbridge.impute(ITEMS, scheduler=client)
    lock, imps = threading.Lock(), pi.impute(measurements(), "norm", 2)
    with pytest.raises(pi.InputError, match="cannot be sent"):
        pi.analyze(imps, "y ~ x", lambda data: lock, scheduler=client)


class KilledError(Exception):
    pass


def saves(monkeypatch, most=np.inf):
    """The pieces that are saved from now on; the run dies after `most`."""
    saved = []

    def save(path, piece):
        if len(saved) >= most:
            raise KilledError
        saved.append(path)
        save_piece(path, piece)

    monkeypatch.setattr(spreading, "save_piece", save)
    return saved


@pytest.mark.parametrize(
    ("method", "data", "options"),
    [
        *((method, ITEMS, {"by": "arm", **options}) for method, options in CHAINS.items()),
        ("chained", measurements(), {"iterations": 25}),
        ("mice", measurements(), {"cluster": "site", "models": {"y": "2l.pan"}, "iterations": 11}),
        (
            "mice",
            measurements(),
            {"blocks": [["x", "y"], "z"], "models": ["jomoImpute", "pmm"], "iterations": 11},
        ),
    ],
)
def test_a_stopped_run_resumes_to_the_same_result(method, data, options, tmp_path, monkeypatch):
    def run(folder, **more):
        return pi.impute(data, method, 3, checkpoint=folder, workers=1, **options, **more)

    every = saves(monkeypatch)
    run(tmp_path / "whole", seed=5)
    saves(monkeypatch, len(every) - 2)
    with pytest.raises(KilledError):
        run(tmp_path / "cut", seed=5)
    redone = saves(monkeypatch)
    assert_same(run(tmp_path / "cut"), run(None, seed=5))
    assert len(redone) == 2


STALLING_RUN = """
import sys, time
import pandas as pd
import pyimpute as pi
from pyimpute.sampling import spreading

def save(path, piece, saved=[], real=spreading.save_piece):
    if len(saved) == 4:
        print("stalled", flush=True)
        time.sleep(60)
    saved.append(real(path, piece))

spreading.save_piece = save
pi.impute(pd.read_pickle(sys.argv[1]), m=3, iterations=25, checkpoint=sys.argv[2], workers=1)
"""


def test_a_killed_process_resumes_to_the_same_result(tmp_path, monkeypatch):
    """The child is held after four pieces, so that the kill always lands within the run."""
    data, folder = measurements(), tmp_path / "saved"
    data.to_pickle(file := tmp_path / "data.pickle")
    command = [sys.executable, "-c", STALLING_RUN, file, folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        said = child.stdout.readline()
        child.kill()
    assert said == "stalled\n"
    assert child.returncode != 0

    def run(checkpoint, **seed):
        pieces = saves(monkeypatch)
        return pi.impute(data, m=3, iterations=25, checkpoint=checkpoint, **seed), len(pieces)

    resumed, redone = run(folder)
    whole, every = run(tmp_path / "whole", seed=resumed.seed)
    assert_same(resumed, whole)
    assert redone == every - 4 > 0


def test_a_cluster_resumes_a_local_run_and_redoes_a_damaged_piece(client, tmp_path, monkeypatch):
    saves(monkeypatch, 4)
    with pytest.raises(KilledError):
        pi.impute(ITEMS, m=3, iterations=25, checkpoint=tmp_path, workers=1)
    (tmp_path / "group0-chain-1.npz").write_bytes(b"PK\x03\x04 cut short")
    redone = saves(monkeypatch)
    resumed = pi.impute(ITEMS, m=3, iterations=25, checkpoint=tmp_path, scheduler=client)
    assert_same(resumed, pi.impute(ITEMS, m=3, iterations=25, seed=resumed.seed))
    assert len(redone) == 9


def test_another_runs_checkpoint_is_refused(tmp_path):
    data = measurements().assign(notes=[[1]] * 120)
    call = {"data": data, "method": "norm", "m": 2, "seed": 1, "ignore": "notes"}
    pi.impute(**call, checkpoint=tmp_path)
    others = {
        "data": {"data": data.assign(x=data["x"] + 1e-9)},
        "options": {"steps": 7},
        "seed": {"seed": 2},
        "m": {"m": 3},
        "method": {"method": "emb"},
    }
    for what, change in others.items():
        with pytest.raises(pi.InputError, match=rf"differs in its {what}\."):
            pi.impute(**call | change, checkpoint=tmp_path)
    record = tmp_path / "pyimpute-checkpoint.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"versions": "pyimpute 0.0"}))
    with pytest.raises(pi.InputError, match="differs in its versions"):
        pi.impute(**call, checkpoint=tmp_path)
    with pytest.raises(pi.InputError, match="is a file"):
        pi.impute(**call, checkpoint=record)
    record.unlink()
    with pytest.raises(pi.InputError, match="lost the record"):
        pi.impute(**call, checkpoint=tmp_path)


def test_the_commands_take_a_cluster_and_a_checkpoint(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    measurements().to_csv("data.csv", index=False)
    there = f"--scheduler {client.scheduler.address}"
    impute = "impute data.csv --method norm --m 3 --checkpoint work --out"
    with distributed.get_task_stream(client) as stream:
        for line in (f"{impute} a.csv {there}", f"{impute} b.csv", f"analyze a.csv y~x {there}"):
            assert CliRunner().invoke(app, line).exit_code == 0
    assert len(stream.data) == 6
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()


def test_a_piece_is_never_pickled_or_unpickled(tmp_path):
    path = tmp_path / "piece.npz"
    with pytest.raises(pi.InputError, match="cannot be kept"):
        save_piece(path, np.array([{}]))
    np.savez(path, np.array([{}]), outline=np.frombuffer(b'{"array": "arr_0"}', np.uint8))
    assert load_piece(path) is None


def test_the_time_left_is_that_of_the_whole_run(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])
    with progress.whole_run() as whole:
        whole.reached = 0.5
        for label, last in (("Fitting", False), ("Drawing", True)):
            with progress.track(label, 6, last=last) as bar:
                bar.skip(4)
                clock[0] += 20
                bar.advance()
    assert capsys.readouterr().err.splitlines() == [
        "Fitting: 5 of 6 in 20 s, at least 60 s left",
        "Drawing: 5 of 6 in 20 s, about 80 s left",
    ]
