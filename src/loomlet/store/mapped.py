"""A cache file of arrays: a line of JSON that says where each lies, and then their bytes.

They are used where they lie, each on a cache line, which safetensors and NumPy's archives do not offer.
"""

import json
import mmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loomlet.arrays import LINE
from loomlet.files import replacing

type Arrays = dict[str, NDArray[Any]]


def write_arrays(path: Path, arrays: Arrays, facts: Any) -> None:
    starts = np.cumsum([0, *(x.nbytes + -x.nbytes % LINE for x in arrays.values())]).tolist()
    index = {name: (x.shape, x.dtype.str, start) for (name, x), start in zip(arrays.items(), starts, strict=False)}
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(f"{json.dumps([index, facts])}\n".encode())
        for x in arrays.values():
            file.write(bytes(-file.tell() % LINE))
            file.write(np.ascontiguousarray(x).data)


def map_arrays(path: Path) -> tuple[Arrays, Any]:
    """A file that is cut short raises ValueError or TypeError."""
    with path.open("rb") as file:
        index, facts = json.loads(line := file.readline())
        memory, first = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), len(line) + -len(line) % LINE
    return {name: np.ndarray(shape, dtype, memory, first + at) for name, (shape, dtype, at) in index.items()}, facts
