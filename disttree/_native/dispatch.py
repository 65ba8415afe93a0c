"""numba's dispatcher, with the work cut out that our kernels do not need.

Left alone, numba optimises each helper, wraps it for Python and makes machine code of it, and then does all
that again inside each caller. It also sets up its whole compiler just to load cached code. This module
leans on numba's internals, so `jit.py` imports it only under the versions that it is known to work with.
"""

import gc
import hashlib
import pkgutil
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from numba import config, types
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import rtsys

from disttree._native.kernel_cache import KernelCache
from disttree._native.processor import Processor

# A change to this file may change the machine code of every kernel.
_DIGEST = hashlib.sha256(pkgutil.get_data(__name__, Path(__file__).name) or b"").hexdigest()
_IS_PORTABLE = config.CPU_NAME is None and config.CPU_FEATURES is None  # or else the user has chosen
_SETS_UP_EACH_TIME = hasattr(JITCPUCodegen, "_pass_builder")


class Kernel(CPUDispatcher):
    """Called from Python, it is compiled whole and cached. Called from a kernel, it is a `_Helper`."""

    def __init__(self, function: Callable[..., Any], options: dict[str, object]) -> None:
        options = options | {"nopython": True, "no_cfunc_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=_KernelCompiler)
        self._cache = KernelCache(self, rtsys.initialize, _DIGEST, _IS_PORTABLE)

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
                self._cache.unlock(signature)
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


class _KernelCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _Library(_codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


class _HelperCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.flags.no_compile = True
        self.state.library = _Unoptimised(_codegen(), "helper")
        return super().define_pipelines()


class _Library(JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        """The wrapper that unpacks Python's arguments is long and has no loop, so it is left as it is."""
        for function in filter(_is_wrapper, module.functions):
            function.attributes.add("noinline")
            function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """numba sets up its passes anew for each function, even for those that are only declared."""
        module.data_layout = self._codegen._data_layout
        super()._optimize_functions(_Definitions(module) if _SETS_UP_EACH_TIME else module)


class _Definitions:
    """Stands in for a module, and lists only the functions that are worth optimising."""

    def __init__(self, module: Any) -> None:
        self.functions = [each for each in module.functions if not (each.is_declaration or _is_wrapper(each))]


class _Unoptimised(_Library):
    """Code that only ever runs as a part of its callers."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _is_wrapper(function: Any) -> bool:
    return bool(function.name.startswith("_ZN7cpython"))


@cache
def _codegen() -> Any:
    """One of our own, so that the user's own numba code is still compiled for the host."""
    host = Processor(*cpu_target.target_context.codegen().magic_tuple())
    target = host.portable() if _IS_PORTABLE else host

    class Codegen(JITCPUCodegen):
        def _get_host_cpu_name(self) -> str:
            return target.name

        def _get_host_cpu_features(self) -> str:
            return target.features

    return Codegen("disttree")
