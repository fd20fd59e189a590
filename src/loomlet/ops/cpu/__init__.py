"""The tuned CPU path: the functions of `ops/plain.py`, with the same signatures, on Numba kernels."""

from .attention import attend, attend_cached
from .logits import likeliest, output_loss
from .products import add_product, feed_forward, linear
from .rows import add_norm, drop, embed
from .updates import adam, descend, nesterov, normalise, squared_norm

__all__ = [
    "adam", "add_norm", "add_product", "attend", "attend_cached", "descend", "drop", "embed", "feed_forward",
    "likeliest", "linear", "nesterov", "normalise", "output_loss", "squared_norm",
]  # fmt: skip
