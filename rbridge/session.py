"""Calling R. Calls keep no state in R, so any idle process can serve one."""

import queue
import warnings
from typing import Any

import numpy as np

from pyimpute.workers import usable_cores
from rbridge.errors import RError, RUnavailableError, RWarning
from rbridge.process import RProcess

# Last in, first out: a second process starts only when two threads call R at once.
_idle: queue.LifoQueue[RProcess] = queue.LifoQueue()
for _ in range(usable_cores()):
    _idle.put(RProcess())


def call(function: str, /, **arguments: Any) -> Any:
    """Call a function from `rbridge/R` on data; nothing here is ever parsed as R code.

    Arrays keep their shape, NaN is NA, None is NULL, a dict is a named list and a list is a list.
    A length-one vector comes back as an array of one.
    """
    process = _idle.get()
    try:
        reply = process.run(function, arguments)
    finally:
        _idle.put(process)
    for message in reply["warnings"]:
        warnings.warn(str(message), RWarning, stacklevel=2)
    if reply["absent"] is not None:
        package = reply["absent"][0]
        raise RUnavailableError(f'R lacks {package}. In R, run: install.packages("{package}")')
    if reply["error"] is not None:
        raise RError(f"R failed in {function}: {reply['error'][0]}")
    return reply["value"]


def r_seed(stream: np.random.Generator) -> int:
    """A seed that is valid for R, norm and cat. Their streams are related when small seeds are."""
    return int(stream.integers(1, 2**31 - 1))


def versions(*packages: str) -> dict[str, str]:
    """The versions of R and of those packages that are installed; empty where R cannot start."""
    try:
        found = call("package_versions", packages=np.array(packages, dtype=str))
    except RError:
        return {}
    return {name: str(version[0]) for name, version in found.items()}
