"""The tuned CPU path: the functions of `ops/plain.py`, with the same signatures, on Numba kernels."""
