"""What the bridge needs, what is found, and the command that mends the rest."""

import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from pyimpute.errors import install_command
from rbridge import session
from rbridge.errors import RError
from rbridge.process import r_home

PACKAGES = ("norm", "cat", "Amelia", "MASS", "mice", "mitml", "mitools", "survey", "ordinal")


@dataclass(frozen=True)
class Finding:
    """`found` is a version, or None with a `remedy`."""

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
    except RError as error:
        remedy = (
            f"rpy2 {findings[1].found} does not work with R {findings[0].found}. Upgrade R, set "
            f"R_HOME to a newer one, or use ./run, which brings a matching pair. ({error})"
        )
        return [*findings, Finding("rpy2 with this R", None, remedy)]
    home = r_home()
    managed = Path(sys.prefix, ".set-up").exists() and home == Path(sys.prefix, "lib", "R")
    rscript = shlex.quote(str(home / "bin" / "Rscript")) if home else "Rscript"
    for name in PACKAGES:
        mend = "scripts/set-up" if managed else f"{rscript} -e 'install.packages(\"{name}\")'"
        found = installed[name][0] if name in installed else None
        findings.append(Finding(f"R package {name}", found, None if found else f"run: {mend}"))
    return findings


def _r_itself() -> Finding:
    home = r_home()
    program = shutil.which("R", path=home / "bin" if home else None)
    if program is None:
        where = f"R_HOME ({home}) holds no R" if home else "no R is on PATH"
        return Finding(
            "R", None, f"{where}: install R and set R_HOME, or use ./run with micromamba"
        )
    banner = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    number = banner.stdout.partition("R version ")[2].partition(" ")[0]
    return Finding("R", number or None, None if number else f"{program} does not run: reinstall R")
