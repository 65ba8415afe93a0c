"""Compile kernels with numba, the same way everywhere."""

import os
import uuid
from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any, TypeVar, cast

import numba

from disttree._native.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

KNOWN_NUMBAS = [(0, minor) for minor in range(61, 69)]
"""`dispatch.py` works with these versions. Any other compiles the same kernels, only more slowly."""

IS_KNOWN_NUMBA = numba.version_info.short in KNOWN_NUMBAS and not os.getenv("DISTTREE_PLAIN_NUMBA")
KERNELS: list[Any] = []  # of the modules that have been imported
_PROCESS = uuid.uuid4().hex[:8]


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and cache the machine code wherever a folder allows.

    There is no `fastmath`, since results must not depend on the processor, and no `prange`, since the
    engine owns the threads. Kernels check no bounds: each states what its caller must guarantee.
    """
    return _compiled(function, _nrt=True)


def inner(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to the arrays that it slices."""
    return _compiled(function, _nrt=False)


def inlined(function: Function) -> Function:
    """An `inner` kernel for the innermost loops, where a call would cost more than the work."""
    return _compiled(function, _nrt=False, forceinline=True)


def _compiled(function: Function, **options: object) -> Function:
    # numba numbers its symbols anew in each process, so code that two processes cached could share a name.
    function.__qualname__ += f"_{_PROCESS}"
    options |= {"nogil": True, "error_model": "numpy"}
    if IS_KNOWN_NUMBA:
        from disttree._native.dispatch import Kernel

        dispatcher: Any = Kernel(function, options)
    else:
        dispatcher = _plain(function, options)
    dispatcher.__reduce__ = lambda: function.__name__  # it is pickled by name, like a function
    KERNELS.append(dispatcher)
    return cast(Function, dispatcher)


def _plain(function: Function, options: dict[str, object]) -> Any:
    """`numba.njit`, with our cache and the private option `_nrt` only if numba still has a place for them."""
    probe = numba.njit(function)
    offered = getattr(getattr(probe, "targetdescr", None), "options", None)
    if not hasattr(offered, "_nrt"):
        del options["_nrt"]
    if hasattr(offered, "no_cfunc_wrapper"):
        options["no_cfunc_wrapper"] = True  # no C code calls a kernel
    dispatcher = numba.njit(**options)(function)
    ours = KernelCache(dispatcher, lambda context: context.refresh(), "njit")
    if _has_same_methods(ours, getattr(dispatcher, "_cache", None)):
        dispatcher._cache = ours
        dispatcher.compile = partial(_compile_and_unlock, dispatcher.compile, ours)
    return dispatcher


def _compile_and_unlock(compile_: Callable[[Any], Any], cache: KernelCache, signature: Any) -> Any:
    try:
        return compile_(signature)
    finally:
        cache.unlock(signature)


def _has_same_methods(ours: KernelCache, theirs: object) -> bool:
    return all(
        hasattr(theirs, name)
        and len(signature(getattr(theirs, name)).parameters) == len(signature(getattr(ours, name)).parameters)
        for name in ("load_overload", "save_overload")
    )
