"""Shared fixtures. A test that needs R is skipped without it, or fails if R is required."""

import functools
import importlib
import os
import signal
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import pyimpute
from pyimpute._support.engine import Seam
from rbridge import session

NATIONAL = Path(__file__).parents[2] / "shared" / "data" / "yrbs2005_national.csv"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# A script's background job ignores Ctrl-C, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

r_versions = functools.cache(session.versions)


@functools.cache
def pyreadstat_version():
    return next((each.version for each in distributions(name="pyreadstat")), "")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("r"):
        absent = [name for name in ("R", *marker.args) if name not in r_versions(*marker.args)]
        if absent:
            give_up = pytest.fail if os.environ.get("PYIMPUTE_REQUIRE_R") else pytest.skip
            give_up(f"needs live R; missing: {', '.join(absent)}")


@pytest.fixture(autouse=True)
def spss_needs_a_supported_pyreadstat(monkeypatch):
    """Some mirrors have only 1.2 for Python 3.11. It reads everything, but writes no long note."""
    if pyreadstat_version().startswith("1.2."):
        reason = "writing SPSS needs the pyreadstat that pyproject.toml asks for"
        monkeypatch.setattr("pyimpute.files.spss.write", lambda *_: pytest.skip(reason))


@pytest.fixture(
    params=[
        "pyimpute",
        pytest.param(
            "rbridge", marks=pytest.mark.r("norm", "cat", "mix", "Amelia", "MASS", "mice")
        ),
    ]
)
def pi(request):
    """Each engine in turn."""
    return importlib.import_module(request.param)


@pytest.fixture
def tyrbs():
    return pyimpute.datasets.tyrbs()


@pytest.fixture
def national():
    if not NATIONAL.exists():
        pytest.skip("the national 2005 survey is not distributed with the project")
    return pd.read_csv(NATIONAL)


@pytest.fixture
def nhanes():
    if not (path := NATIONAL.with_name("nhanes_2009_2012.parquet")).exists():
        pytest.skip("NHANES is not distributed with the project")
    return pd.read_parquet(path)


@pytest.fixture(scope="session")
def seams():
    """Every model's seam, by the name of its module in the R engine."""
    package = Path(pyimpute.__file__).parent
    folders = [path.parent.relative_to(package.parent) for path in package.rglob("engine.py")]
    modules = [importlib.import_module(".".join([*each.parts, "engine"])) for each in folders]
    members = [member for module in modules for member in vars(module).values()]
    return {member.name: member for member in members if isinstance(member, Seam)}


@pytest.fixture
def data():
    """An ordinal response, two measurements and a factor. Some modules have their own."""
    stream = np.random.default_rng(3)
    x, z = stream.standard_normal((2, 300))
    g = stream.choice(["a", "b", "c"], 300)
    y = np.searchsorted([-1, 0.3, 1.5], x - 0.5 * z + (g == "b") + stream.logistic(size=300)) + 1
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": g})
