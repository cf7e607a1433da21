"""Decorators that compile functions with numba."""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core.compiler_lock import global_compiler_lock

from corpus_assets.resources.compute.sandbox import pause_timeout
from corpus_assets.text.kernel_cache import KernelCache

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[C: Callable[..., Any]](function: C, **options: Any) -> C:
    """Compile `function` on first use and cache the machine code on disk.

    `NUMBA_BOUNDSCHECK=1` enables bounds checking.
    """
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    if dispatcher is function:  # NUMBA_DISABLE_JIT
        return function
    kernel_cache = dispatcher._cache = KernelCache(function)
    load_or_compile = dispatcher.compile

    def compile_once(signature: Any) -> Any:
        with pause_timeout(), global_compiler_lock, kernel_cache.acquire_lock():
            return load_or_compile(signature)

    dispatcher.compile = compile_once
    return cast(C, dispatcher)


def tight_kernel[C: Callable[..., Any]](function: C) -> C:
    """Compile `function`, which must allocate no array, without numba's reference counting."""
    return kernel(function, _nrt=False)


def inline[C: Callable[..., Any]](function: C) -> C:
    """Compile `function` as an inlined helper that only kernels can call."""
    return cast(C, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))
