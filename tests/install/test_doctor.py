import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from rbridge import doctor, session
from rbridge.errors import RError, RStartError

ROOT = Path(__file__).parents[2]


def run_doctor(*options, hidden=(), **variables):
    """The command's output in a new process, where the `hidden` modules cannot be imported."""
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({hidden!r})); "
        "import pyimpute_cli; pyimpute_cli.main()"
    )
    command = [sys.executable, "-c", script, "doctor", *options]
    return subprocess.check_output(command, text=True, env=os.environ | variables)


def remedies(**setting):
    findings = json.loads(run_doctor("--json", **setting))
    return {each["name"]: each["remedy"] for each in findings if not each["found"]}


@pytest.mark.r(*doctor.PACKAGES)
def test_everything_is_found():
    lines = run_doctor().splitlines()
    assert lines[-1] == "Everything is in place."
    for name, version in session.versions(*doctor.PACKAGES).items():
        assert any(line.split()[-2:] == [name, version] for line in lines)


def test_a_wrong_r_home_is_named(tmp_path):
    assert f"R_HOME ({tmp_path}) holds no R" in remedies(R_HOME=str(tmp_path))["R"]


def test_a_missing_library_is_given_its_extra():
    missing = remedies(hidden=("sklearn", "pyarrow", "rpy2"))
    for name, extra in {"scikit-learn": "sklearn", "pyarrow": "files", "rpy2": "r"}.items():
        assert missing[name].endswith(f'-m pip install "pyimpute-rbridge[{extra}]"')


@pytest.mark.r
def test_a_missing_r_package_is_given_its_command(monkeypatch, tmp_path):
    session.versions()
    monkeypatch.setenv("R_HOME", str(doctor.r_home() or ""))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(doctor, "PACKAGES", ("stats", "notInstalled"))
    *_, present, absent = doctor.examine_r()
    assert present.found
    assert absent.remedy.endswith("-e \"install.packages('notInstalled')\"")


@pytest.mark.r
@pytest.mark.parametrize(
    ("reason", "ending"),
    [
        ("libR.so: undefined symbol: R_getVar", '-m pip install "rpy2-rinterface<3.6.6"'),
        (
            "cannot load library '/R/libR.so': libblas.so.3: cannot open shared object file",
            "R needs libblas.so.3. Install it, or add its folder to LD_LIBRARY_PATH.",
        ),
        ("/R/libR.so: cannot open shared object file", "built with --enable-R-shlib."),
        ("something new", "did not start: something new"),
    ],
)
def test_a_failure_to_start_r_gets_its_own_cause_and_remedy(monkeypatch, reason, ending):
    def fail(*_, **__):
        raise RStartError(reason)

    monkeypatch.setattr(session, "call", fail)
    assert doctor.examine_r()[-1].remedy.endswith(ending)


def test_the_lock_and_the_environment_agree_on_the_reference_packages():
    locked = json.loads((ROOT / "renv.lock").read_text())["Packages"]
    environment = (ROOT / "environment.yml").read_text().split()
    built_by_renv = {"cat", "Amelia", "mix", "smcfcs", "svylme"}
    for name in set(doctor.PACKAGES) - built_by_renv:
        assert f"r-{name.lower()}={locked[name]['Version'].replace('-', '_')}" in environment
    assert built_by_renv <= set(locked)


@pytest.mark.parametrize("name", ["renv.lock", "environment.yml"])
def test_the_user_chooses_the_mirrors(name):
    assert "://" not in (ROOT / name).read_text()


def test_an_r_that_cannot_run_counts_as_absent(monkeypatch):
    def fail(*_, **__):
        raise RError("R died")

    monkeypatch.setattr(session, "call", fail)
    assert session.versions("norm") == {}
