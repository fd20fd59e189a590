"""Load the compiled kernels and run them on PyTorch's own OpenMP threads.

There is thus one pool, and no need of a system OpenMP library. Machine code is cached under a hash of
the kernels' source and the processor, so a warm start does not import Numba.
"""

import ctypes
import math
import os
import struct
import sys
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import llvmlite
import numpy as np
from llvmlite import binding
from msgspec import msgpack

from loomlet.arrays import BF16, Array
from loomlet.files import replacing
from loomlet.machine import cache_folder, cache_key, processor
from loomlet.messages import log
from loomlet.ops.engines import engine

from .arena import is_lent

SOURCES = "ops/cpu/kernels/*.py", "ops/cpu/blocking.py", "ops/cpu/compiler.py", "ops/constants.py", "ops/beams.py"
_first_byte = ctypes.c_char.from_buffer
_loading = threading.Lock()
_kernels: dict[str, tuple[int, str, struct.Struct]] = {}  # address, signature, packer
_linkers: list[binding.ExecutionEngine] = []  # own the machine code


@cache
def openmp() -> ctypes.CDLL | None:
    """PyTorch's OpenMP runtime, if it has GNU's entry points. One that comes in its package is loaded by itself."""
    spec = None if "torch" in sys.modules else find_spec("torch")
    bundled = spec and next(Path(str(spec.origin)).parent.glob("lib/libgomp*"), None)
    library = ctypes.CDLL(str(bundled or import_module("torch._C").__file__))
    if not hasattr(library, "GOMP_parallel"):
        return None
    library.GOMP_parallel.argtypes = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_uint, ctypes.c_uint
    library.GOMP_parallel.restype = None
    os.register_at_fork(before=_before_fork)
    return library


def link_openmp() -> None:
    for name in "omp_get_thread_num", "omp_get_num_threads":
        binding.add_symbol(name, ctypes.cast(getattr(openmp(), name), ctypes.c_void_p).value)


def dismiss_team() -> None:
    """End the OpenMP threads that have helped this one. With more of them than cores, all sleep between kernels."""
    if pause := getattr(openmp(), "omp_pause_resource_all", None):
        pause(1)


def _before_fork() -> None:
    """A child that went on to import PyTorch would wait for threads that it lacks. `engines.py` sees to the others."""
    if "torch" not in sys.modules:
        dismiss_team()


def target_machine() -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    # A name implies features that a virtual machine may have switched off, so those are named too.
    known = binding.get_host_cpu_features().keys() | processor().features
    features = ",".join(("+" if name in processor().features else "-") + name for name in sorted(known))
    if processor().name != binding.get_host_cpu_name():
        features = ",".join("+" + name for name in sorted(processor().features))
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(processor().name, features, opt=3, jit=True)


def _objects() -> dict[str, bytes]:
    """Object code under "name signature", from the cache or else compiled now."""
    facts = processor().name, sorted(processor().features), llvmlite.__version__
    path = cache_folder() / "kernels" / cache_key(facts, *SOURCES)
    with suppress(OSError, zlib.error):
        return msgpack.decode(zlib.decompress(path.read_bytes()))
    log.info("Compiling kernels for this processor. This happens once.")
    from .compiler import compile_kernels

    objects = compile_kernels()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(zlib.compress(msgpack.encode(objects), level=0))  # for its checksum alone
    except OSError as error:
        log.warning("Cannot keep the kernels in %s (%s), so each start compiles them.", path.parent, error)
    return objects


def load_kernels() -> None:
    with _loading:
        if _kernels:
            return
        link_openmp()
        objects = _objects()
        linker = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
        for code in objects.values():
            linker.add_object_file(binding.ObjectFileRef.from_data(code))
        linker.finalize_object()
        _linkers.append(linker)
        for name, codes in map(str.split, objects):
            packer = struct.Struct(codes.replace("F", "q").replace("I", "q"))
            _kernels[name] = linker.get_function_address(f"loomlet_{name}"), codes, packer


recorded: ContextVar[list[tuple[int, int, bytes, Any]] | None] = ContextVar("recorded", default=None)  # see `Tape`


@cache
def _tag(code: str, dtype: Any) -> int:
    """These are all that kernels take. They move integers about as if they were fp32 words."""
    tags = {"I": {"int64": 0}, "F": {"float32": 0, "bfloat16": 1, BF16.name: 1, "int8": 0, "int32": 0}}
    return tags[code][str(dtype).removeprefix("torch.")]


def address_of(x: Array) -> int:
    if not isinstance(x, np.ndarray):
        return x.data_ptr()
    return ctypes.addressof(_first_byte(x)) if x.size and x.flags.carray else x.ctypes.data  # the former is quicker


def _call(name: str, args: tuple[Any, ...]) -> tuple[int, bytes]:
    address, codes, packer = _kernels[name]
    words = [
        arg if code in "qd" else 0 if arg is None else address_of(arg) + _tag(code, arg.dtype)
        for code, arg in zip(codes, args, strict=True)
    ]
    return address, packer.pack(*words)


def launch(name: str, threads: int, *args: Any) -> None:
    """Run a kernel and wait for it; or, under a tape, note the call."""
    address, words = _call(name, args)
    if (calls := recorded.get()) is None:
        openmp().GOMP_parallel(address, words, threads, 0)  # type: ignore[union-attr]
    else:
        calls.append((address, threads, words, [x for x in args if isinstance(x, np.ndarray) and not is_lent(x)]))


def prepared(name: str, threads: int, *args: Any) -> Callable[[], None]:
    """A launch to make many times. The caller keeps its tensors."""
    return partial(openmp().GOMP_parallel, *_call(name, args), threads, 0)  # type: ignore[union-attr]


def threads_for(x: Array) -> int:
    """Waking a thread costs more than a short pass saves. On a tape they are all awake."""
    return engine().threads if math.prod(x.shape) >= 8192 or recorded.get() is not None else 1
