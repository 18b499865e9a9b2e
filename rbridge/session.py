"""The one worker process that holds R. A crash or hang there is an exception here."""

import atexit
import functools
import os
import shutil
import sys
import threading
import warnings
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any

import numpy as np

from pyimpute.errors import MissingExtraError, import_extra
from rbridge import worker
from rbridge.errors import RError, RUnavailableError, RWarning

TIMEOUT_VARIABLE = "PYIMPUTE_R_TIMEOUT"
_DEFAULT_TIMEOUT_SECONDS = 3600

_lock = threading.Lock()


def call(function: str, /, **arguments: Any) -> Any:
    """Call a function from `rbridge/R` on data; nothing here is ever parsed as R code.

    Arrays keep their shape, NaN is NA, None is NULL, a dict is a named list and a list is a list.
    A length-one vector comes back as an array of one.
    """
    timeout = float(os.environ.get(TIMEOUT_VARIABLE, _DEFAULT_TIMEOUT_SECONDS))
    with _lock:
        executor = _executor()
        try:
            reply = executor.submit(worker.run, function, arguments).result(timeout)
        except BrokenExecutor as error:
            stop()
            raise RError(f"R died during {function}. The next call starts a new R.") from error
        except TimeoutError:
            stop()
            raise RError(
                f"R was stopped after {timeout:g} s in {function}. To wait longer, set "
                f"{TIMEOUT_VARIABLE} to a number of seconds."
            ) from None
        except KeyboardInterrupt:
            stop()
            raise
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
    """The versions of R and of those packages that load; empty where R cannot start."""
    try:
        found = call("package_versions", packages=np.array(packages, dtype=str))
    except RUnavailableError:
        return {}
    return {name: str(version[0]) for name, version in found.items()}


def r_home() -> Path | None:
    """`R_HOME`, else the R beside this Python: a notebook often has another R first on PATH."""
    if given := os.environ.get("R_HOME"):
        return Path(given)
    beside = Path(sys.prefix, "lib", "R")
    return beside if beside.is_dir() else None


def stop() -> None:
    """End the worker, if there is one."""
    if _executor.cache_info().currsize:
        _executor().shutdown(kill_workers=True)
        _executor.cache_clear()


@functools.cache
def _executor() -> Any:
    try:
        loky = import_extra("loky", "r")
    except MissingExtraError as error:
        raise RUnavailableError(str(error)) from error
    home = r_home()
    if not (home.is_dir() if home else shutil.which("R")):
        raise RUnavailableError(
            f"R was not found {f'in {home}' if home else 'on PATH'}. Install R, or set R_HOME to "
            "its folder; `pyimpute doctor` shows what is missing."
        )
    executor = loky.ProcessPoolExecutor(
        1,
        initializer=worker.follow_parent,
        initargs=(os.getpid(),),
        env={"R_HOME": str(home)} if home else {},
    )
    atexit.register(executor.shutdown, kill_workers=True)
    return executor
