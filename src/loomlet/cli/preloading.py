"""A command's start is mostly imports on one core, so another core loads the largest libraries' machine code."""

import ctypes
import os
import threading
from importlib.util import find_spec
from pathlib import Path

BINARIES = {"numpy": "_core/_multiarray_umath*.so", "llvmlite": "binding/libllvmlite.*", "tokenizers": "*.so"}


def preload() -> None:
    """An import holds the interpreter's lock while the system loads a library. A call through ctypes does not."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # or NumPy's idle threads spin for a tenth of a second
    if os.name != "posix":
        return
    specs = filter(None, map(find_spec, BINARIES))
    files = [bytes(file) for spec in specs for file in Path(str(spec.origin)).parent.glob(BINARIES[spec.name])]
    dlopen = ctypes.CDLL(None).dlopen
    threading.Thread(target=lambda: [dlopen(file, os.RTLD_NOW) for file in files]).start()
