"""Looking rows up in a table, and adding their gradients back."""

from .functions import load_if_given, share
from .lanes import LANES
from .memory import Floats, Ints, fp32, load, store


def embed(thread: int, threads: int, rows: int, width: int, table: Floats, ids: Ints, scale: float,
          onto: Floats, out: Floats) -> None:  # fmt: skip
    first, end = share(thread, threads, rows)
    for row in range(first, end):
        token = table + ids[row] * width
        for j in range(0, width, LANES):
            x = load(token + j, width - j) * scale + load_if_given(fp32(onto), row * width + j, width - j)
            store(fp32(out) + (row * width + j), width - j, x)


def embed_backward(thread: int, threads: int, rows: int, width: int, d_out: Floats, ids: Ints, scale: float,
                   entries: int, d_table: Floats) -> None:  # fmt: skip
    """Each thread owns a part of the table, so that every sum runs in token order."""
    d_out, d_table = fp32(d_out), fp32(d_table)
    first, end = share(thread, threads, entries)
    for at in range(first * width, end * width, LANES):
        store(d_table + at, end * width - at, 0.0)
    for row in range(rows):
        entry = d_table + ids[row] * width
        for j in range(0, width if first <= ids[row] < end else 0, LANES):
            d = load(d_out + (row * width + j), width - j)
            store(entry + j, width - j, load(entry + j, width - j) + d * scale)


KERNELS = embed, embed_backward
