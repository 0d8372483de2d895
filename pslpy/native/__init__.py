"""Numba kernels that load without importing Numba."""
