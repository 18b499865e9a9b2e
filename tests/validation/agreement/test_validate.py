import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import validation
from pyimpute import InputError
from pyimpute_cli.app import app
from validation.agreement.case import Case, Margin, measure
from validation.agreement.recording import load_recording
from validation.agreement.run import run_cases
from validation.agreement.verdict import judge
from validation.cases import cases_by_group

CASES = [case for group in cases_by_group().values() for case in group]
REFERENCES = ("norm", "cat", "Amelia", "MASS")


def without_r(tmp_path, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "pyimpute_cli", "validate", *map(str, arguments)],
        env=os.environ | {"R_HOME": str(tmp_path / "absent")},
        capture_output=True,
        text=True,
        check=False,
    )


def assert_passed(folder, source):
    results = json.loads((folder / "results.json").read_text(encoding="utf-8"))
    checks = results["checks"]
    assert results["passed"] and results["seed"] == 1
    assert {(check["source"], check["verdict"]) for check in checks} == {(source, "agree")}
    assert {check["package"] for check in checks} >= set(REFERENCES)
    assert all(check.keys() >= {"name", "python", "r", "margin"} for check in checks)
    assert results["versions" if source == "live" else "recorded_versions"].keys() >= {*REFERENCES}
    assert f"{source.capitalize()}: R " in (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.r(*sorted({name for case in CASES for name in (case.package, *case.needs)}))
def test_the_quick_checks_agree_with_live_r(tmp_path):
    arguments = ["validate", "--quick", "--require-r", "--out", str(tmp_path)]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert_passed(tmp_path, "live")


def test_without_r_the_recording_is_used_and_named(tmp_path):
    done = without_r(tmp_path, "--quick", "--out", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert_passed(tmp_path, "recorded")
    assert len(done.stdout.splitlines()) <= 35


@pytest.mark.parametrize("option", ["--require-r", "--record", "--data"])
def test_what_needs_live_r_is_refused_without_it(tmp_path, tyrbs, option):
    tyrbs.to_csv(file := tmp_path / "survey.csv", index=False)
    rest = [file] if option == "--data" else ["--only", "maxsel"]
    done = without_r(tmp_path, option, *rest, "--out", tmp_path / "out")
    assert done.returncode == 1
    assert "Live R is required" in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()


def test_the_recording_holds_exactly_the_cases():
    assert len({case.name for case in CASES}) == len(CASES)
    recorded = {name: set(side.measures) for name, side in load_recording()[0].items()}
    assert recorded == {case.name: set(case.margins) for case in CASES}


@pytest.mark.parametrize("case", [case for case in CASES if case.truth], ids=lambda case: case.name)
def test_r_is_really_wrong_where_that_is_claimed(case):
    truth, recorded = case.truth(), load_recording()[0][case.name].measures
    verdicts = {
        judge(recorded[quantity], measure(truth[quantity]), margin).verdict
        for quantity, margin in case.margins.items()
    }
    # exactmaxsel is not on CRAN, and the base R that stands in for it is right.
    assert verdicts == {"agree" if case.name.startswith("maxsel") else "disagree"}


def test_a_case_that_cannot_run_is_no_pass():
    def refuse(pi, seed):
        raise InputError("no such model")

    case = Case("refused", "stats", refuse, {"value": Margin(1)})
    result, _ = run_cases([case], seed=1, require_r=False)
    assert not result.passed
    assert result.failures == ["refused: value: pyimpute: no such model"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--only", "nrom"], "Did you mean 'norm'"),
        (["--only", "calibration", "--quick"], "Leave out quick"),
        (["--record", "--quick"], "leave out quick"),
        (["--sensitivity", "--record"], "cannot go with"),
        (["--sensitivity", "--only", "plor"], "Did you mean 'polr'"),
        (["--data", "survey.csv", "--quick"], "cannot go with"),
        (["--na", "-99"], "need --data"),
        (["--workers", "0"], "workers must be"),
    ],
)
def test_options_that_cannot_work_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, ["validate", *arguments], catch_exceptions=False)


def test_calibration_is_listed_apart(tmp_path):
    result = validation.validate(only="calibration", execution=validation.Execution(workers=1))
    assert result.passed and not result.checks
    assert {name.partition(":")[0] for name in result.ranks} == {"norm.da", "cat.da", "mix.da"}
    assert "Calibration of the samplers" in result.save(tmp_path).read_text(encoding="utf-8")
