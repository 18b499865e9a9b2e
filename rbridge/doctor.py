"""What the bridge needs, what is found, and the command that mends the rest."""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from pyimpute._support.errors import install_command
from rbridge import session
from rbridge.errors import RError, RStartError
from rbridge.process import r_home

PACKAGES = (
    "norm",
    "cat",
    "mix",
    "Amelia",
    "MASS",
    "mice",
    "mitml",
    "mitools",
    "survey",
    "ordinal",
    "marginaleffects",
    "nnet",
    "survival",
    "lme4",
    "svylme",
    "ranger",
    "smcfcs",
)


@dataclass(frozen=True)
class Finding:
    """`found` is a version or None; `remedy` mends what is missing or too old."""

    name: str
    found: str | None
    remedy: str | None = None


def python_library(module: str, extra: str, distribution: str | None = None) -> Finding:
    name = distribution or module
    if find_spec(module):
        return Finding(name, version(name))
    return Finding(name, None, f"run: {install_command(extra)}")


def examine_r() -> list[Finding]:
    """R, the libraries that reach it, and then each R package."""
    findings = [_r_itself(), python_library("rpy2", "r"), python_library("loky", "r")]
    if not all(finding.found for finding in findings):
        return findings
    try:
        installed = session.call("package_versions", packages=np.array(PACKAGES))
        shortfalls = session.call("shortfalls") or {}
    except RError as error:
        reason = error.args[0] if isinstance(error, RStartError) else str(error)
        return [*findings, Finding("rpy2 with this R", None, _start_remedy(reason, findings[0]))]
    for name in PACKAGES:
        found = installed[name][0] if name in installed else None
        remedy = None if found else f"run: {_install_in_r(name)}"
        if name in shortfalls:
            remedy = (
                f"{shortfalls[name][0]} Those checks use recorded output. "
                f"For live ones, run: {_install_in_r(name)}"
            )
        findings.append(Finding(f"R package {name}", found, remedy))
    return findings


def _start_remedy(reason: str, r: Finding) -> str:
    """The cause of a failure to start R, and the smallest change that mends it."""
    if "R_getVar" in reason:
        pin = f'{_quoted(sys.executable)} -m pip install "rpy2-rinterface<3.6.6"'
        return f"rpy2-rinterface 3.6.6 and later need a newer R than {r.found}. Run: {pin}"
    if absent := re.search(r"([^\s:']+): cannot open shared object file", reason):
        if Path(absent[1]).name == "libR.so":
            return f"this R has no {absent[1]}. Use one that was built with --enable-R-shlib."
        return f"R needs {absent[1]}. Install it, or add its folder to LD_LIBRARY_PATH."
    return f"R {r.found} did not start: {reason}"


def _install_in_r(package: str) -> str:
    home = r_home()
    if Path(sys.prefix, ".set-up").exists() and home == Path(sys.prefix, "lib", "R").resolve():
        return "scripts/set-up"
    rscript = _quoted(str(home / "bin" / "Rscript")) if home else "Rscript"
    return f"{rscript} -e \"install.packages('{package}')\""


def _quoted(path: str) -> str:
    """Double quotes, which Windows' shell reads too."""
    return f'"{path}"' if " " in path else path


def _r_itself() -> Finding:
    home = r_home()
    program = shutil.which("R", path=home / "bin" if home else None)
    if program is None:
        where = f"R_HOME ({home}) holds no R" if home else "no R is on PATH"
        return Finding(
            "R", None, f"{where}: install R and set R_HOME, or use ./run with micromamba"
        )
    banner = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    number = (banner.stdout + banner.stderr).partition("R version ")[2].partition(" ")[0]
    return Finding("R", number or None, None if number else f"{program} does not run: reinstall R")
