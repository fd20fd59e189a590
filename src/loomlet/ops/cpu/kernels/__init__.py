"""The Numba source of every CPU kernel. Imported only to compile: see `ops/cpu/compiler.py`.

A kernel is called once on each thread as `kernel(thread, threads, ...)` and does that thread's share.
Its definition is the function of the same purpose in `ops/plain.py`.
"""
