"""One module for each contender, imported only where it is wanted. Each has these functions:

options(job)                  the values that tuning tries for each option, the default first
convert(job, source, out)     creates a folder with the model in its own format; absent if it needs none
load(job, folder, **setting)  returns a function from texts to outputs
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType

PEERS = {
    "ctranslate2": "CTranslate2",
    "llama_cpp": "llama.cpp",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "pytorch": "PyTorch",
    "transformers": "transformers",
}

Setting = dict[str, str | int | bool]
Options = dict[str, list[str] | list[int] | list[bool]]
# Texts; the probability of the second label; the first number of each vector; or the tokens trained in a second.
Outputs = list[str] | list[float]
Run = Callable[[list[str]], Outputs]


def contender(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")


def described(setting: Setting) -> str:
    return ", ".join(f"{option}={value}" for option, value in setting.items())
