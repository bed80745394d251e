"""numba's compiler, for every kernel of the package."""

from collections.abc import Callable
from typing import Any

import numba


def njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return `numba.njit(**options)`, with a cache on disk wherever there is a place for one."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # a read-only install with no writable home: compile in each process
            return numba.njit(**options)(function)

    return compile_lazily
