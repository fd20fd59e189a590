"""A command's start is mostly imports on one core. Some can go to another core, and some need not happen."""

import ctypes
import os
import sys
import threading
from importlib.util import find_spec
from pathlib import Path

BINARIES = {"numpy": "_core/_multiarray_umath*.so", "llvmlite": "binding/libllvmlite.*", "tokenizers": "*.so"}
# These work with lazy imports. PyTorch, for one, relies on what importing a module registers.
LIGHT = {"chardet", "click", "loomlet", "msgspec", "numpy", "platformdirs", "tokenizers", *sys.stdlib_module_names}


def preload() -> None:
    """Load the largest libraries' machine code. An import would hold the interpreter's lock, and ctypes does not."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # or NumPy's idle threads spin for a tenth of a second
    if os.name != "posix":
        return
    specs = filter(None, map(find_spec, BINARIES))
    files = [bytes(file) for spec in specs for file in Path(str(spec.origin)).parent.glob(BINARIES[spec.name])]
    dlopen = ctypes.CDLL(None).dlopen
    threading.Thread(target=lambda: [dlopen(file, os.RTLD_NOW) for file in files]).start()


def defer_imports() -> None:
    """From here on, an import among the light packages waits until its name is used, which is often never."""
    if sys.version_info >= (3, 15):
        sys.set_lazy_imports_filter(_may_wait)
        sys.set_lazy_imports("all")


def _may_wait(importer: str | None, imported: str, _names: object) -> bool:
    return {str(importer).partition(".")[0], imported.partition(".")[0]} <= LIGHT
