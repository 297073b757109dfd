"""How every kernel is compiled.

Numba refreshes its cache only when a kernel's own file changes. So a kernel calls only kernels
of its own file, and after editing the options here you must delete the `*.nbi` files.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums vectorise only with "reassoc". The flags that assume away NaN and infinity stay off.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile on first call as a serial kernel that releases the GIL, cached where possible."""
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Numba found no folder that it can write its cache to.
        return njit(**_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Compile a small helper into the kernels that call it."""
    return njit(forceinline=True, **_OPTIONS)(function)
