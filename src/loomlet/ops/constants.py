"""What the kernels and their plain twins must agree on."""

ACTIVATIONS = ("relu", "gelu", "gelu_tanh", "swish", "tanh")

# Dropout hashes `seed + row · ROW_STRIDE + column` to 32 bits, by these three odd multipliers.
ROW_STRIDE = 0x3779B1
MIXERS = (0x2C1B3C6D, 0x297A2D39, 0x68E31DA5)

BLOCK = 64  # channels that are rotated together, in int8


def activation_number(name: str | None) -> int:
    """As kernels know it; -1 is none."""
    return ACTIVATIONS.index(name) if name else -1
