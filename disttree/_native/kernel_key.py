"""Name a kernel's machine code by all that it is made from, and by no path, line number or date.

numba freezes the globals that a function reads, and links in the functions that it calls. So the key covers
each function that a kernel can reach. It cannot see a `numba.extending.overload`; use an intrinsic instead.
"""

import hashlib
import sys
from collections.abc import Iterator
from enum import EnumType
from functools import cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np

# The versions in the key stand for the code of these packages.
_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}
_SETTINGS = (
    "BOUNDSCHECK",
    "DEBUGINFO_DEFAULT",
    "DEBUG_JIT",
    "DEBUG_NRT",
    "DISABLE_INTEL_SVML",
    "ENABLE_AVX",
    "EXTEND_VARIABLE_LIFETIMES",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
)


def kernel_key(kernel: Any, signature: Any, machine: object, *, afresh: bool = False) -> str:
    """A SHA-256 in hex. Raises TypeError if the kernel reaches a value whose content cannot be told.

    Globals and settings count as this process first saw them, as they do for numba, or as they are now if
    `afresh` is set.
    """
    toolchain, summary = (each.__wrapped__ if afresh else each for each in (_toolchain, _summary))
    reached: list[FunctionType] = []
    parts = [toolchain(), _describe((kernel, signature, machine), (), reached)]
    for function in reached:  # the list grows as it is walked
        digest, callees = summary(function)
        reached += [each for each in callees if each not in reached]
        parts.append((digest, [reached.index(each) for each in callees]))
    return _digest(parts)


def reached_functions(kernel: Any) -> list[FunctionType]:
    """The kernel's own function, and all that it may call."""
    reached: list[FunctionType] = [kernel.py_func]
    for function in reached:
        reached += [each for each in _summary(function)[1] if each not in reached]
    return reached


def _digest(description: object) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()


@cache
def _toolchain() -> Any:
    versions = [each.__version__ for each in (llvmlite, numba, np)]
    return sys.version, versions, [repr(getattr(numba.config, name, None)) for name in _SETTINGS]


@cache
def _summary(function: FunctionType) -> Any:
    """A digest of one function with its constants, and the functions that it refers to."""
    names = tuple(dict.fromkeys(_names(function.__code__)))
    used = {name: function.__globals__[name] for name in names if name in function.__globals__}
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    content = (function.__module__, function.__code__, function.__defaults__, function.__kwdefaults__)
    callees: list[FunctionType] = []
    return _digest(_describe((content, used, cells), names, callees)), callees


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that the code mentions, in its nested functions too."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _describe(value: Any, names: tuple[str, ...], functions: list[FunctionType]) -> Any:
    """Plain data whose `repr` is the same in every process. Functions are added to `functions`.

    Of a module, only the attributes in `names` count.
    """
    inside = partial(_describe, names=names, functions=functions)
    if value is None or type(value) in (bool, int, str, bytes):
        return value
    if isinstance(value, float | np.generic | np.ndarray):
        array = np.asarray(value)
        layout = (str(array.dtype), array.shape, array.strides)
        return type(value).__name__, layout, hashlib.sha256(array.tobytes()).hexdigest()
    if isinstance(value, tuple | list):
        return inside(type(value)) if hasattr(value, "_fields") else type(value), [*map(inside, value)]
    if isinstance(value, dict):
        return {repr(inside(key)): inside(each) for key, each in value.items()}
    if isinstance(value, set | frozenset):
        return "set", sorted(repr(inside(each)) for each in value)
    if isinstance(value, CodeType):
        arguments = (value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_varnames)
        body = (value.co_code, value.co_exceptiontable, value.co_names, value.co_freevars)
        return value.co_qualname, arguments, body, inside(value.co_consts)
    if isinstance(value, ModuleType):
        if _is_library(value.__name__):
            return "module", value.__name__
        # Each name is followed once, since modules can refer to each other.
        found = {name: vars(value)[name] for name in names if name in vars(value)}
        return {
            name: _describe(each, tuple(other for other in names if other != name), functions)
            for name, each in found.items()
        }
    if isinstance(value, numba.types.BaseTuple):
        return str(value), inside(getattr(value, "instance_class", None)), inside(list(value))
    if isinstance(value, type) and hasattr(value, "_fields"):
        return value.__module__, value.__qualname__, value._fields, inside(value.__new__.__defaults__)
    if isinstance(value, EnumType):
        members: dict[str, Any] = dict(value.__members__)
        return (
            value.__module__,
            value.__qualname__,
            inside({name: each.value for name, each in members.items()}),
        )
    if callable(value) and hasattr(value, "__name__") and _is_library(getattr(value, "__module__", "")):
        return value.__module__, value.__name__
    if isinstance(value, FunctionType):
        if value not in functions:
            functions.append(value)
        return "function", functions.index(value)
    if hasattr(value, "__wrapped__"):  # a kernel or an intrinsic
        return type(value).__name__, inside(getattr(value, "targetoptions", None)), inside(value.__wrapped__)
    if not _is_library(type(value).__module__) or isinstance(value, type) or " at 0x" in repr(value):
        raise TypeError(f"The content of {value!r} cannot be part of a key.")
    return repr(value)


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES
