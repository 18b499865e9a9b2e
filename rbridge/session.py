"""Calling R. Calls keep no state in R, so any idle process can serve one."""

import contextlib
import multiprocessing.process
import os
import queue
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from pyimpute._support.errors import warn
from pyimpute._support.workers import usable_cores
from rbridge.errors import RError, ROutdatedError, RUnavailableError, RWarning
from rbridge.process import RProcess

_idle: queue.LifoQueue[RProcess]
_current_only = ContextVar("current_only", default=False)


def _begin() -> None:
    global _idle
    # Last in, first out: a second process starts only when two threads call R at once.
    _idle = queue.LifoQueue()
    for _ in range(usable_cores()):
        _idle.put(RProcess())


def _after_fork() -> None:
    """A forked child lacks the threads that talk to its parent's R, so it starts its own."""
    _begin()
    # After a bare os.fork, multiprocessing would try at exit to wait for the parent's R.
    multiprocessing.process._children.clear()  # type: ignore[attr-defined]


_begin()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@contextlib.contextmanager
def current_only() -> Iterator[None]:
    """Within this, a result that a newer package would compute otherwise is `ROutdatedError`."""
    token = _current_only.set(True)
    try:
        yield
    finally:
        _current_only.reset(token)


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
        warn(str(message), RWarning)
    if reply["absent"] is not None:
        package = reply["absent"][0]
        raise RUnavailableError(f'R lacks {package}. In R, run: install.packages("{package}")')
    if reply["outdated"] is not None and (reply["error"] is not None or _current_only.get()):
        raise ROutdatedError(reply["outdated"][0])
    if reply["error"] is not None:
        raise RError(f"R failed in {function}: {reply['error'][0]}")
    return reply["value"]


def r_seed(stream: np.random.Generator) -> int:
    """A seed that is valid for R, norm and cat. Their streams are related when small seeds are."""
    return int(stream.integers(1, 2**31 - 1))


def r_seeds(streams: Iterable[np.random.Generator]) -> np.ndarray:
    return np.array([r_seed(stream) for stream in streams])


def versions(*packages: str) -> dict[str, str]:
    """The versions of R and of those packages that are installed; empty where R cannot start."""
    try:
        found = call("package_versions", packages=np.array(packages, dtype=str))
    except RError:
        return {}
    return {name: str(version[0]) for name, version in found.items()}
