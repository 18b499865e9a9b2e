"""Helpers that become part of the kernel that calls them."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np

from pyimpute.kernels import Function

# An unsigned index spares the inner loops their test for a negative one.
unsigned = cast(Callable[[int], int], np.uint32)


def inlined(function: Function) -> Function:
    """For a helper that is called for every row and allocates nothing.

    A real call, with its reference counting, costs three times the arithmetic on a small block.
    """
    options: dict[str, Any] = {"forceinline": True, "_nrt": False, "error_model": "numpy"}
    return cast(Function, numba.njit(fastmath={"reassoc", "contract", "nsz"}, **options)(function))
