"""Compiled inner loops. Kernels take arrays and return arrays and a status; they never raise."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., object])

# Reordering sums lets loops vectorise; NaN and infinity keep their meaning.
_ARITHMETIC: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}

# An unsigned index spares the inner loops their test for a negative one.
unsigned = cast(Callable[[int], int], np.uint32)


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that threads run in parallel."""
    return cast(Function, numba.njit(cache=True, nogil=True, **_ARITHMETIC)(function))


def inlined(function: Function) -> Function:
    """For a kernel's helper that is called for every row and allocates nothing.

    A real call, with its reference counting, costs three times the arithmetic on a small block.
    """
    options: dict[str, Any] = _ARITHMETIC | {"forceinline": True, "_nrt": False}
    return cast(Function, numba.njit(**options)(function))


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
