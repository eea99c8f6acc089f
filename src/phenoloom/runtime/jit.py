"""The one way a function is compiled. Import it from kernel files only: Numba is slow to load."""

from collections.abc import Callable
from typing import Any

import numba

# Full fastmath would also assume that no value is NaN or infinite.
_REORDERED_SUMS = {"reassoc", "contract", "nsz"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, serial and free of the GIL, for our own thread pool.

    Numba's cache does not see edits to another file, so a kernel's helpers stay beside it.
    """
    options = {"nogil": True, "fastmath": _REORDERED_SUMS, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No cache folder is writable.
        return numba.njit(**options)(function)
