"""A shorter way through numba's compiler, which a first run waits for.

numba optimises each function three times, mostly to prune reference counts that the kernels do not
keep, and makes machine code for routines that are only ever linked into others. These classes
override private methods, so with a numba that lacks those, compiling is merely slower.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        codegen: Any = self._codegen
        manager = codegen._module_pass_manager()
        if isinstance(manager, tuple):  # LLVM's new pass manager, with its builder
            manager[0].run(self._final_module, manager[1])
        else:
            manager.run(self._final_module)


class _RoutineLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        """Each kernel that links it optimises its own copy."""

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, *_: Any) -> None:
        """There is no machine code to give an environment to."""


class KernelCompiler(Compiler):
    _library: Any = _KernelLibrary

    def define_pipelines(self) -> Any:
        state: Any = self.state
        state.library = self._library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()


class RoutineCompiler(KernelCompiler):
    _library = _RoutineLibrary
