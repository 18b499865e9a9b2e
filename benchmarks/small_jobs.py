"""Small jobs, in CPU time on one thread: against commit 0e69be0, and against smcfcs"""

import functools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import pyimpute
from benchmarks.release import ours_and_released
from benchmarks.shapes import normal
from benchmarks.timing import Rows, race, run
from rbridge import session
from validation.synthetic import normal_data

# Run in each commit's own folder. The first call, which may compile, is not the quickest.
_TIMING = """
import sys, time, timeit, warnings, pandas, pyimpute
warnings.simplefilter("ignore")
data = pandas.read_pickle(sys.argv[1])
if "y" in data:
    formula = "y ~ " + " + ".join(data.columns[:-1])
    work = lambda: pyimpute.polr(formula, data).bse
else:
    work = lambda: pyimpute.impute(data, m=5, iterations=5, seed=1, workers=1, progress=False)
print(min(timeit.repeat(work, timer=time.process_time, number=1, repeat=int(sys.argv[2]))))
"""
_FORMULA, _M, _SWEEPS = "y ~ x + z + x:z", 20, 10


def rows() -> Rows:
    """smcfcs is timed only where it is installed."""
    outcomes = ("lm", "logistic") if "smcfcs" in session.versions("smcfcs") else ()
    return {
        "0e69be0, m = 5, 5 sweeps: 500 x 5": lambda: _against_release(normal(500, 5, 0.1), 4),
        "0e69be0, m = 5, 5 sweeps: 2,000 x 10": lambda: _against_release(normal(2000, 10, 0.1), 3),
        "0e69be0, polr with standard errors: 1,000 x 5": lambda: _against_release(
            _graded(1000, 5), 3, 2000
        ),
        "0e69be0, polr with standard errors: 200,000 x 20": lambda: _against_release(
            _graded(200_000, 20), 1.4, 5
        ),
        **{
            f"smcfcs, m = {_M}, {_SWEEPS} sweeps: {kind}, 1,000 x 3": functools.partial(
                _against_smcfcs, kind
            )
            for kind in outcomes
        },
    }


def _graded(rows: int, columns: int) -> pd.DataFrame:
    """Measurements, and a response of five ordered levels."""
    data, noise = normal_data(rows, columns), np.random.default_rng(1).logistic(size=rows)
    latent = ((data - data.mean()) / data.std()).mean(axis=1) + noise
    return data.assign(y=pd.qcut(latent, 5, labels=range(5)))


def _against_release(data: pd.DataFrame, goal: float, repeats: int = 40) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        data.to_pickle(file := Path(folder, "data.pickle"))
        command = sys.executable, "-Pc", _TIMING, file, repeats
        ours, theirs = (float(run(*command, env=env)) for env in ours_and_released())
    return race(ours, theirs, goal)


def _against_smcfcs(kind: str) -> dict[str, str]:
    """Each factor of a product lacks 30% of its cells."""
    rng, data = np.random.default_rng(1), normal_data(1000, 2).set_axis(["x", "z"], axis=1)
    data = (data - data.mean()) / data.std()
    linear = data.x + data.z + data.x * data.z / 2
    y = linear + rng.standard_normal(1000) if kind == "lm" else rng.random(1000) < expit(linear)
    data = data.mask(rng.random(data.shape) < 0.3).assign(y=y.astype(float))
    spent = []
    for _ in range(3):
        began = time.process_time()
        pyimpute.impute(
            data, m=_M, iterations=_SWEEPS, formula=_FORMULA, seed=1, workers=1, progress=False
        )
        spent.append(time.process_time() - began)
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(file := Path(folder, "data.csv"), index=False)
        script = Path(__file__).with_suffix(".R")
        theirs = float(run("Rscript", script, file, kind, _FORMULA, _M, _SWEEPS))
    return race(min(spent), theirs, 30)
