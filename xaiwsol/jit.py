"""One way to compile kernels: without the GIL, so that plain threads run them in parallel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.extending import register_jitable


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no writable cache folder: compile in each process
        compiled.enable_caching()
    return compiled


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """For helpers of a kernel's inner loop, where a call would count array references."""
    return numba.njit(inline="always", error_model="numpy")(function)


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a part of a kernel that makes no array, and so need not count references to any."""
    return register_jitable(_nrt=False, error_model="numpy")(function)
