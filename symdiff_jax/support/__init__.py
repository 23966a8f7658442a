"""Numba decorators, small linear algebra, files, flags and errors."""
