"""What this computer offers: cores, instruction sets and a place for caches."""

import ctypes
import math
import os
import platform
import sys
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs
from msgspec import Struct

from .errors import LoomletError

CGROUP, CPUS = Path("/sys/fs/cgroup"), Path("/sys/devices/system/cpu")
AVX512 = frozenset({"avx512f", "avx512bw", "avx512dq", "avx512vl"})
# Each of these can hold a library to an older instruction set, and Loomlet follows suit.
ISA_LIMITS = ("ONEDNN_MAX_CPU_ISA", "ATEN_CPU_CAPABILITY", "MKL_ENABLE_INSTRUCTIONS")


class Processor(Struct, frozen=True):
    """The instructions that kernels may use, by LLVM's names."""

    name: str
    features: frozenset[str]

    @property
    def avx2(self) -> bool:
        return {"avx2", "fma"} <= self.features

    @property
    def avx512(self) -> bool:
        return self.features >= AVX512

    @property
    def bf16(self) -> bool:
        return self.avx512 and "avx512bf16" in self.features

    @property
    def int16(self) -> bool:
        """Whether training multiplies in int16. AVX-512's own products are at least as fast."""
        return self.avx2 and not self.avx512

    @property
    def vnni(self) -> bool:
        return (self.avx512 and "avx512vnni" in self.features) or "avxvnni" in self.features

    @property
    def amx(self) -> bool:
        return self.bf16 and "amx-bf16" in self.features

    @property
    def instructions(self) -> str:
        sets = {"AMX": self.amx, "AVX-512 BF16": self.bf16, "AVX-512": self.avx512, "AVX2": self.avx2}
        return next((name for name, present in sets.items() if present), platform.machine())


@cache
def processor() -> Processor:
    from llvmlite import binding

    name = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
    flags = os.environ.get("NUMBA_CPU_FEATURES") or binding.get_host_cpu_features().flatten()
    features = {flag[1:] for flag in flags.split(",") if flag.startswith("+")}
    if any(os.environ.get(limit, "").lower() == "avx2" for limit in ISA_LIMITS):
        name = "haswell"
        features &= {"avx", "avx2", "fma", "f16c"}
    return Processor(name, frozenset(features))


@cache
def has_gpu_driver() -> bool:
    """NVIDIA's, or AMD's, which PyTorch also calls CUDA. Without one, PyTorch need not be imported and asked."""
    with suppress(OSError):
        return bool(ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1"))
    return Path("/dev/kfd").exists()


def _quota() -> int:
    """In cores, by either version of cgroups. joblib knows it too, but takes a fifth of a short command to import."""
    for names in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((CGROUP / name).read_text() for name in names).split())
            if quota > 0:
                return math.ceil(quota / period)
    return sys.maxsize


def _physical_cores() -> int | None:
    """On Linux, psutil would read the same files, after taking a twentieth of a short command to import."""
    if cores := set(map(Path.read_text, CPUS.glob("cpu[0-9]*/topology/thread_siblings_list"))):
        return len(cores)
    import psutil

    return psutil.cpu_count(logical=False)


def default_threads() -> tuple[int, str]:
    """How many threads to use, and why: the tightest of the limits that apply."""
    threads, reason = min(os.process_cpu_count() or 1, _quota()), "the CPU quota or affinity of this process"
    if threads == (os.cpu_count() or 1):
        threads, reason = min(threads, _physical_cores() or threads), "one for each physical core"
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and 0 < int(asked) < threads:
        return int(asked), "set by OMP_NUM_THREADS"
    return threads, reason


@cache
def memory() -> float:
    """The bytes that this process may hold: the machine's, or less in a container or under `ulimit -v`."""
    import psutil

    limits = [psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_AS") and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        limits.append(cap)
    for name in "memory.max", "memory/memory.limit_in_bytes":
        with suppress(OSError, ValueError):
            limits.append(int((CGROUP / name).read_text()))
    return min(limits)


def cache_folder() -> Path:
    try:
        return platformdirs.user_cache_path("loomlet")
    except RuntimeError:
        raise LoomletError("This user has no home folder to keep a cache in. Set HOME to a folder.") from None


def cache_key(facts: object, *sources: str) -> str:
    """Changes with the facts, and with the files of Loomlet's that these patterns match."""
    files = sorted(file for pattern in sources for file in Path(__file__).parent.glob(pattern))
    data = b"".join([ascii(facts).encode(), *map(Path.read_bytes, files)])
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"  # hashlib would take a while to load OpenSSL
