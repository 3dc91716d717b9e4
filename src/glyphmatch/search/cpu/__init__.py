"""The CPU route: vectorised Numba kernels, pruned by exact lower bounds."""
