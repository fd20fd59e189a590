"""The tuned CPU path: the functions of `ops/plain.py`, with the same signatures, on Numba kernels."""

from .attention import attend, attend_cached, remember
from .logits import extend_beams, likeliest, likelihoods, output_loss, sample
from .products import add_product, feed_forward, integer_linear, linear
from .recurrence import cell, repeated
from .rows import add_norm, drop, embed
from .updates import adam, descend, nesterov, normalise, squared_norm

__all__ = [
    "adam", "add_norm", "add_product", "attend", "attend_cached", "cell", "descend", "drop", "embed", "extend_beams",
    "feed_forward", "integer_linear", "likeliest", "likelihoods", "linear", "nesterov", "normalise", "output_loss",
    "remember", "repeated", "sample", "squared_norm",
]  # fmt: skip
