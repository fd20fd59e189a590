"""Numba's compiler, stopped at LLVM's IR.

Numba would optimise each function along with all that it calls, and make machine code of it. Only a whole kernel
needs either, and `ops/cpu/compiler.py` does both once.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.compiler import Compiler


class Codegen(JITCPUCodegen):
    """Optimises for the same processor as Numba's own, but gives its JIT nothing."""

    def _add_module(self, module: Any) -> None:
        pass

    def set_env(self, env_name: str, env: Any) -> None:
        pass


class Part(JITCodeLibrary):
    """A function that is simplified by itself, and otherwise left for the kernel that takes it in."""

    def _optimize_final_module(self) -> None:
        pass


CODEGEN = Codegen("loomlet")


class Pipeline(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = Part(CODEGEN, self.state.func_id.func_qualname)
        return super().define_pipelines()
