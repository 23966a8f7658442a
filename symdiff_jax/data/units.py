"""Natural units, where each column has a typical size of 1. Models and the search use them."""

import math

import numpy as np

from symdiff_jax.expressions.terms import Factor, Sum, Term, times_power


def typical_sizes(columns: np.ndarray) -> np.ndarray:
    """The geometric mean of each row's non-zero magnitudes, negated if none is positive."""
    nonzero = columns != 0
    logs = np.log(np.abs(np.where(nonzero, columns, 1.0)))
    sizes = np.exp(logs.sum(axis=-1) / np.maximum(nonzero.sum(axis=-1), 1))
    return np.where(columns.max(axis=-1) > 0, sizes, -sizes)


def in_units(formula: Sum, x_sizes: np.ndarray, y_size: float = 1.0) -> Sum:
    """The formula for columns `x * x_sizes` and a target `y * y_size`. The sizes are positive."""
    return tuple(
        Term(
            times_power(coefficient, math.e, math.log(y_size) - float(np.log(x_sizes) @ exponents)),
            exponents,
            tuple(Factor(name, in_units(inner, x_sizes), power) for name, inner, power in factors),
        )
        for coefficient, exponents, factors in formula
    )
