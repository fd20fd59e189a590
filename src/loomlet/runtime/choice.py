"""Choosing the device, precision, threads and kernels, each with its reason."""

from typing import Literal

from msgspec import Struct

from loomlet.config.hardware import Hardware
from loomlet.errors import LoomletError
from loomlet.machine import default_threads, has_gpu_driver, memory, processor
from loomlet.ops import Engine
from loomlet.ops.cpu.launch import load_kernels, openmp

ASKED = "as asked"


class Choice(Struct, frozen=True):
    engine: Engine
    reasons: dict[str, tuple[str | int, str]]  # for each setting, its value and why
    speed: float

    def ready(self) -> Engine:
        """The engine, with its kernels loaded. The first time on a machine, this compiles them."""
        if self.engine.path == "kernels":
            load_kernels()
        return self.engine


def choose(hardware: Hardware, *, training: bool = False) -> Choice:
    device, precision = _device(hardware), _precision(hardware, training)
    threads = (hardware.threads, ASKED) if hardware.threads else default_threads()
    path, products = _path(device[0], precision[0]), _products(device[0], precision[0])
    engine = Engine(
        device=device[0],
        bf16=precision[0] in ("bf16", "int8"),
        threads=threads[0],
        path=path[0],
        products=products[0],
        int16=precision[0] == "int16",
        int8=precision[0] == "int8",
        graphs=device[0] == "cuda" and not training,
        gpu_memory=_gpu_memory(device[0]),
    )
    return Choice(
        engine,
        {"device": device, "path": path, "precision": precision, "products": products, "threads": threads},
        _speed(engine),
    )


def _speed(engine: Engine) -> float:
    """A rough rate of training, in floating-point operations a second, for sizing a run.

    It comes from the kind of machine and not from a timing, so that a command always picks the same model.
    """
    if engine.device != "cpu":
        return 2e12
    cpu = processor()
    core = 300e9 if engine.bf16 and cpu.bf16 else 150e9 if cpu.avx512 else 105e9 if engine.int16 else 70e9
    return core * engine.threads**0.9


def _device(hardware: Hardware) -> tuple[str, str]:
    if hardware.device == "cpu":
        return "cpu", ASKED
    if hardware.device == "auto" and not has_gpu_driver():
        return "cpu", "there is no driver for a CUDA GPU"
    import torch

    if hardware.device == "auto":
        return ("cuda", "PyTorch sees a GPU") if torch.cuda.is_available() else ("cpu", "PyTorch sees no CUDA GPU")
    if not getattr(torch, hardware.device).is_available():
        raise LoomletError(f"PyTorch sees no {hardware.device} device here. Use --device cpu.")
    return hardware.device, ASKED


def _gpu_memory(device: str) -> float:
    if device != "cuda":
        return 0 if device == "cpu" else memory() / 2  # Apple's shares the machine's
    import torch

    return torch.cuda.get_device_properties().total_memory


def _precision(hardware: Hardware, training: bool) -> tuple[str, str]:
    device = _device(hardware)[0]
    if hardware.precision == "int8" and (training or device != "cpu"):
        raise LoomletError("int8 is for running a Transformer on a CPU. Here, use --precision auto, bf16 or fp32.")
    has_int16 = _path(device)[0] == "kernels" and processor().int16
    if hardware.precision == "int16" and not has_int16:
        raise LoomletError("int16 is for a CPU with AVX2 and no AVX-512. Here, use --precision auto, bf16 or fp32.")
    if hardware.precision != "auto":
        return hardware.precision, ASKED
    if not training and _path(device)[0] == "kernels":
        return "int8", f"the fastest way to run a model on a CPU; training uses {_precision(hardware, True)[0]}"
    if processor().bf16 if device == "cpu" else device == "cuda" and _has_cuda_bf16():
        return "bf16", "the processor multiplies bf16 natively; weights and sums stay fp32"
    if has_int16:
        return "int16", "AVX2 multiplies it faster than fp32, and it is finer than bf16; weights and sums stay fp32"
    return "fp32", "no bf16 instructions are in use, so bf16 would be slower"


def _has_cuda_bf16() -> bool:
    import torch

    return torch.cuda.is_bf16_supported(including_emulation=False)


def _has_flash_attention() -> bool:
    import torch

    return torch.backends.cuda.is_flash_attention_available() and torch.cuda.get_device_capability() >= (8, 0)


def _path(device: str, precision: str = "auto") -> tuple[Literal["kernels", "cuda", "plain"], str]:
    if device == "cuda" and precision == "bf16" and _has_flash_attention():
        return "cuda", "fused attention, and in training a compiled block"
    if device != "cpu":
        return "plain", "the fused paths are for CPUs, and for bf16 on CUDA GPUs from Ampere on"
    if openmp() is None:
        return "plain", "this build of PyTorch has no OpenMP pool for the fused kernels to run on"
    return "kernels", f"fused Numba kernels, compiled for {processor().instructions}"


def _products(device: str, precision: str) -> tuple[Literal["tiles", "library"], str]:
    if _path(device)[0] == "plain" or not processor().avx2:
        return "library", "PyTorch's; Loomlet's own are tuned for AVX2 and AVX-512"
    if processor().amx and precision == "bf16":
        return "library", "oneDNN, which uses the processor's AMX units"
    return "tiles", "Loomlet's own, which fuse the bias, activation and dropout"
