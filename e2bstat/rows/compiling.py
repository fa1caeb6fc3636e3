"""Compile a Numba kernel on first use, once, for one signature.

Where no folder can be written, the kernels compile again in each process.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba import types

# Read-only types accept writable arrays too, so that one signature serves both.
TYPES: dict[str, Any] = {
    "vector": types.Array(types.float64, 1, "C", readonly=True),
    "matrix": types.Array(types.float64, 2, "C", readonly=True),
    "single": types.Array(types.float32, 2, "C", readonly=True),
    "strided": types.Array(types.float64, 2, "A", readonly=True),
    "places": types.Array(types.uint64, 1, "C", readonly=True),
    "codes": types.Array(types.uint16, 2, "C", readonly=True),
    "out_places": types.uint64[::1],
    "out_vector": types.float64[::1],
    "out_matrix": types.float64[:, ::1],
    "out_single": types.float32[:, ::1],
    "float": types.float64,
    "int": types.int64,
}
OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def matrix_type(matrix: Any) -> str:
    """The matrix's key in TYPES, for a kernel that takes either precision."""
    return "single" if matrix.itemsize == 4 else "matrix"


@cache
def compiled(function: Callable[..., Any], arguments: str) -> Any:
    """The compiled function. `arguments` gives its types, as keys of TYPES separated by spaces."""
    signature = tuple(TYPES[name] for name in arguments.split())
    # A damaged cache raises whatever unpickling it does. A fault in the kernel is raised by the last line.
    with suppress(Exception):
        try:
            return numba.njit(signature, cache=True, **OPTIONS)(function)
        except Exception:
            numba.njit(cache=True, **OPTIONS)(function).recompile()  # which starts the cache's index afresh
            return numba.njit(signature, cache=True, **OPTIONS)(function)
    return numba.njit(signature, **OPTIONS)(function)  # no folder can be written, so compile in each process
