"""Turn the kernels into machine code. Only a first run imports this file, and with it Numba.

Each kernel gets an entry point that OpenMP can call on every thread: it takes one array of 64-bit
words, and unpacks it by the kernel's annotations.
"""

import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any

from joblib import Parallel, cpu_count, delayed, parallel_config
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock

from .kernels.lanes import I32, I64, call, inline
from .kernels.memory import FLOATS, INTS, Floats, Ints
from .kernels.pipeline import CODEGEN
from .launch import target_machine

# The slowest to compile come first, so that the cores finish together.
MODULES = (
    "attention",
    "cached",
    "product",
    "sampling",
    "integer_product",
    "logits",
    "shortening",
    "norm",
    "cells",
    "updates",
    "beams",
    "embedding",
    "replay",
)
CODES = {int: "q", float: "d", Floats: "F", Ints: "I"}  # the letters in which `launch` gets a signature
TYPES = {"q": types.int64, "d": types.float64, "F": FLOATS, "I": INTS}


def _unpack(context: Any, builder: ir.IRBuilder, word: ir.Value, code: str) -> ir.Value:
    kind = context.get_value_type(TYPES[code])
    if code == "F":  # the lowest bit of the address marks bf16
        address = builder.inttoptr(builder.and_(word, I64(-2)), kind.elements[0])
        return cgutils.make_anonymous_struct(builder, [address, builder.trunc(word, ir.IntType(1))])
    return builder.inttoptr(word, kind) if code == "I" else builder.bitcast(word, kind)


@global_compiler_lock
def _entry_point(kernel: Callable[..., None], codes: str) -> str:
    """Its optimised IR. Numba's `cfunc` would report errors through Numba, which a warm start does not load."""
    body = inline(kernel).get_compile_result(types.void(*(TYPES[code] for code in "qq" + codes)))
    context, library = body.target_context, CODEGEN.create_library(kernel.__name__)
    module = library.create_ir_module(kernel.__name__)
    entry = ir.Function(module, ir.FunctionType(ir.VoidType(), [I64.as_pointer()]), f"loomlet_{kernel.__name__}")
    builder = ir.IRBuilder(entry.append_basic_block())
    team = [builder.sext(call(builder, f"omp_get_{name}", I32), I64) for name in ("thread_num", "num_threads")]
    words = (builder.load(builder.gep(entry.args[0], [I64(i)])) for i in range(len(codes)))
    values = [_unpack(context, builder, word, code) for word, code in zip(words, codes, strict=True)]
    context.call_internal_no_propagate(builder, body.fndesc, body.signature, team + values)
    builder.ret_void()
    library.add_ir_module(module)
    library.add_linking_library(body.library)
    library.finalize()
    return library.get_llvm_str()


def _compile(module: str) -> dict[str, bytes]:
    objects = {}
    for kernel in import_module(f"{__package__}.kernels.{module}").KERNELS:
        parameters = list(inspect.signature(kernel).parameters.values())[2:]
        codes = "".join(CODES[parameter.annotation] for parameter in parameters)
        code = binding.parse_assembly(_entry_point(kernel, codes))
        objects[f"{kernel.__name__} {codes}"] = target_machine().emit_object(code)
    return objects


def compile_kernels() -> dict[str, bytes]:
    """Each kernel's object code, under its name and signature. Its symbol is `loomlet_` and its name."""
    with parallel_config("loky", n_jobs=min(cpu_count(), 4), idle_worker_timeout=1):
        compiled = Parallel(batch_size=1)(map(delayed(_compile), MODULES))
    return {name: code for objects in compiled for name, code in objects.items()}
