"""Compile kernels with numba, the same way everywhere."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numpy.typing import NDArray

from disttree import intrinsics
from disttree.dispatch import Kernel

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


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
    # numba notices edits to a kernel's own file only. Its cache files are named after the kernel,
    # so a digest in the name also covers the kernels that this one calls in other files.
    function.__qualname__ += f"_{_source_digest(function.__module__)}"
    return cast(Function, Kernel(function, options | {"nogil": True, "error_model": "numpy"}))


@cache
def _source_digest(module_name: str) -> str:
    module = sys.modules[module_name]
    callees = {value.py_func.__module__ for value in vars(module).values() if isinstance(value, Kernel)}
    callees.add(intrinsics.__name__)
    source = Path(module.__file__ or "")
    digest = hashlib.sha256(source.read_bytes() if source.is_file() else b"")
    for callee in sorted(callees - {module_name}):
        digest.update(_source_digest(callee).encode())
    return digest.hexdigest()[:8]
