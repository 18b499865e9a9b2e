"""Helpers that become part of the kernel that calls them."""

from typing import cast

import numba

from pyimpute.kernels import Function


def inlined(function: Function) -> Function:
    """For a helper that is called for every row and allocates nothing.

    A real call, with its reference counting, costs three times the arithmetic on a small block.
    """
    compile_lazily = numba.njit(
        error_model="numpy", fastmath={"reassoc", "contract", "nsz"}, forceinline=True, _nrt=False
    )
    return cast(Function, compile_lazily(function))
