"""numba's dispatcher, with the work cut out that our kernels do not need.

Left alone, numba optimises each helper, wraps it for Python and makes machine code of it, and then does all
that again inside each caller. It also sets up its whole compiler just to load cached code. This is the only
module that leans on numba's internals, and the reason why its version has an upper bound.
"""

import gc
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

from numba import types
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from disttree.journal import explain_delay


class Kernel(CPUDispatcher):
    """Called from Python, it is compiled whole and cached. Called from a kernel, it is a `_Helper`."""

    def __init__(self, function: Callable[..., Any], options: dict[str, object]) -> None:
        super().__init__(function, targetoptions=options | {"nopython": True, "no_cfunc_wrapper": True})
        self._cache = _Cache(function)

    @cached_property
    def _helper(self) -> "_Helper":
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return _Helper(self.py_func, targetoptions=options, pipeline_class=_HelperCompiler)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._helper)

    def __reduce__(self) -> str:
        """By name, like a function."""
        return str(self.py_func.__name__)

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock:
            was_collecting = gc.isenabled()
            gc.disable()  # the compiler makes millions of objects, and few of them are garbage
            try:
                return super().compile(signature)
            finally:
                if was_collecting:
                    gc.enable()


class _Cache:
    """Looks for its folder only when its kernel is first called. If none is writable, nothing is cached."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _files(self) -> Any:
        with suppress(RuntimeError):
            return FunctionCache(self._function)
        return None

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        found = self._files and self._files._load_overload(signature, context)
        if found is None:
            _explain_the_wait(self._files is not None)
        return found

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._files is not None:
            with suppress(OSError):  # a full disk costs the next run time, and must not end this one
                self._files.save_overload(signature, compiled)


@cache
def _explain_the_wait(is_cached: bool) -> None:
    later = "Later runs reuse them" if is_cached else "To keep them, set NUMBA_CACHE_DIR to a writable folder"
    explain_delay(f"Compiling kernels for this machine, which takes some seconds. {later}.")


class _Helper(CPUDispatcher):
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """A constant argument would otherwise get a version of its own."""
        return super().get_call_template([types.unliteral(each) for each in arguments], keywords)

    def add_overload(self, compiled: Any) -> None:
        """It has no entry point, so callers find it by its description."""
        self.targetctx.insert_user_function(compiled.fndesc, compiled.fndesc, [compiled.library])
        self.overloads[compiled.signature.args] = compiled._replace(entry_point=compiled.fndesc)


class _HelperCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.flags.no_compile = True
        self.state.library = _Unoptimised(self.state.targetctx.codegen(), "helper")
        return super().define_pipelines()


class _Unoptimised(JITCodeLibrary):
    """Code that only ever runs as a part of its callers."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
