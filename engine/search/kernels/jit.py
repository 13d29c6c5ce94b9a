"""Decorators that compile and cache kernels."""

from collections.abc import Callable
from typing import Any, cast

import numba

from wavepick.engine.search.kernels.cache import KernelCache, get_cache_directory


def _compile_function[Function: Callable[..., Any]](function: Function, **options: Any) -> Any:
    # Kernels allocate nothing, so they need no reference counting.
    return numba.njit(
        error_model="numpy", nogil=True, _nrt=False, no_cfunc_wrapper=True, **options
    )(function)


def jit_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache the machine code on disk."""
    dispatcher = _compile_function(function)
    module_name = function.__module__.rpartition(".")[2]
    dispatcher._cache = KernelCache(get_cache_directory(), f"{module_name}.{function.__name__}")
    return cast(Function, dispatcher)


def jit_helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, _compile_function(function, no_cpython_wrapper=True))


def jit_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call, and force it to be inlined."""
    return cast(Function, _compile_function(function, no_cpython_wrapper=True, forceinline=True))
