"""numba's dispatcher, with the work cut out that our kernels do not need.

Left alone, numba optimises each helper, wraps it for Python and makes machine code of it, and then does all
that again inside each caller. It also sets up its whole compiler just to load cached code. This module
leans on numba's internals, so `jit.py` imports it only under the versions that it is known to work with.
"""

import gc
import hashlib
import pkgutil
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from disttree._native.kernel_cache import KernelCache

# A change to this file may change the machine code of every kernel.
_DIGEST = hashlib.sha256(pkgutil.get_data(__name__, Path(__file__).name) or b"").hexdigest()


class Kernel(CPUDispatcher):
    """Called from Python, it is compiled whole and cached. Called from a kernel, it is a `_Helper`."""

    def __init__(self, function: Callable[..., Any], options: dict[str, object]) -> None:
        super().__init__(function, targetoptions=options | {"nopython": True, "no_cfunc_wrapper": True})
        self._cache = KernelCache(self, rtsys.initialize, _DIGEST)

    @cached_property
    def _helper(self) -> "_Helper":
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return _Helper(self.py_func, targetoptions=options, pipeline_class=_HelperCompiler)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._helper)

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock:
            was_collecting = gc.isenabled()
            gc.disable()  # the compiler makes millions of objects, and few of them are garbage
            try:
                return super().compile(signature)
            finally:
                if was_collecting:
                    gc.enable()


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
