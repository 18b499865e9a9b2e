import json

import numpy as np
import pytest
from typer.testing import CliRunner

import pyimpute
from pyimpute._support.engine import NATIVE
from pyimpute_cli.app import app
from validation import Execution
from validation.agreement.calibration import calibrate, uniformity
from validation.cases import cases_by_group
from validation.faults.catalogue import FAULTS
from validation.faults.planting import Fault
from validation.faults.run import plant


def test_faults_are_caught_through_the_command(tmp_path):
    options = ["--only", "polr", "--only", "maxsel", "--only", "pooling", "--out", str(tmp_path)]
    result = CliRunner().invoke(app, ["validate", "--sensitivity", *options])
    assert result.exit_code == 0, result.output
    saved = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))
    assert [fault["caught"] for fault in saved["faults"]] == [True] * 6
    assert saved["control"]["passed"]
    assert "6 of 6 planted faults" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_each_fault_names_real_functions_and_cases(fault, seams):
    names = [case.name for group in cases_by_group().values() for case in group]
    assert fault.cases or fault.samplers
    assert all(any(name.startswith(start) for name in names) for start in fault.cases)
    for model, _, function in (key.rpartition(".") for key in fault.replaces):
        assert hasattr(NATIVE[seams[model]] if model else pyimpute, function)


def crash(real, *arguments):
    raise pyimpute.FitError("broken")


@pytest.mark.parametrize(
    "faulty",
    [lambda real, *given: real(*given), crash, lambda real, *given: np.nan],
    ids=["harmless", "crash", "NaN"],
)
def test_only_a_measured_difference_is_a_catch(faulty):
    fault = Fault("maxsel: trial", {"maxsel.log_p_value": faulty}, ("maxsel: 30 rows",))
    result = plant([fault], seed=1, require_r=False, execution=Execution())
    assert result.control.passed
    assert not result.passed and result.missed == ["maxsel: trial"]


def test_planting_leaves_the_real_library_alone(tyrbs):
    fault = next(fault for fault in FAULTS if "sign flipped" in fault.name)
    flipped = fault.library.polr("Q39 ~ Q44", tyrbs).slopes
    assert (flipped < 0).all()
    np.testing.assert_allclose(pyimpute.polr("Q39 ~ Q44", tyrbs).slopes, -flipped)


def test_calibration_fails_under_a_wrong_prior():
    fault = next(fault for fault in FAULTS if "cat.da" in fault.samplers)
    checks, _ = calibrate(["cat.da"], 1, Execution(workers=1), fault.engine)
    assert "disagree" in {check.verdict for check in checks}


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        (np.full(20, 100), "agree"),
        (np.full(20, 2), "inconclusive"),
        (np.arange(20) * 10 + 5, "disagree"),
        (np.array([250, *[83] * 18, 250]), "disagree"),
    ],
    ids=["uniform", "too few", "biased", "too narrow"],
)
def test_uniformity_of_ranks(counts, verdict):
    assert uniformity("ranks", counts).verdict == verdict
