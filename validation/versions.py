"""The versions that really ran, for every report."""

import platform
from importlib.metadata import version

import pyimpute


def python_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas", "numba")}
    return {"pyimpute": pyimpute.__version__, "Python": platform.python_version(), **libraries}
