"""Every operation, with its gradient if it has one."""

from .attention import attend
from .loss import output_loss
from .products import add_product, feed_forward, integer_linear, linear
from .recurrence import cell, repeated
from .rows import add_norm, drop, embed
from .running import attend_cached, ban, extend_beams, likeliest, likelihoods, offers, remember, sample
from .updates import adam, descend, nesterov, normalise, squared_norm

__all__ = [
    "adam", "add_norm", "add_product", "attend", "attend_cached", "ban", "cell", "descend", "drop", "embed",
    "extend_beams", "feed_forward", "integer_linear", "likeliest", "likelihoods", "linear", "nesterov",
    "normalise", "offers", "output_loss", "remember", "repeated", "sample", "squared_norm",
]  # fmt: skip
