"""Compiled inner loops. Kernels take arrays and return arrays and a status; they never raise."""

import sys
from collections.abc import Callable
from typing import TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that threads run in parallel."""
    # Reordering sums lets loops vectorise; NaN and infinity keep their meaning.
    options = {"reassoc", "contract", "nsz"}
    compile_lazily = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=options)
    return cast(Function, compile_lazily(function))


class _CompileNotice(event.Listener):
    """Explains the pause before a method's first-ever result."""

    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith(__name__):
            self.given = True
            print("pyimpute: compiling for first use; later runs skip this.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
