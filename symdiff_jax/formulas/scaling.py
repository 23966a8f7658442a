"""Natural units, where each column has a typical size of 1. Models and the search use them."""

import math

import numpy as np

from symdiff_jax.formulas.terms import Factor, Sum, Term, times_power

_STEEPEST = 12


def typical_sizes(columns: np.ndarray) -> np.ndarray:
    """The geometric mean of each row's non-zero magnitudes, negated if none is positive."""
    nonzero = columns != 0
    logs = np.log(np.abs(np.where(nonzero, columns, 1.0)))
    sizes = np.exp(logs.sum(axis=-1) / np.maximum(nonzero.sum(axis=-1), 1))
    return np.where(columns.max(axis=-1) > 0, sizes, -sizes)


def log_slopes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The exponents of the power law that fits best in logarithms, on the rows that have those."""
    logs = np.log(np.abs(np.vstack([x, y])))
    *inputs, target = logs[:, np.isfinite(logs).all(axis=0)]
    design = np.vstack([np.ones(len(target)), *inputs]).T
    return np.linalg.lstsq(design, target)[0][1:].clip(-_STEEPEST, _STEEPEST)


def in_units(formula: Sum, x_sizes: np.ndarray, y_size: float = 1.0) -> Sum:
    """The formula for columns `x * x_sizes` and a target `y * y_size`.

    A column whose size is negative must have whole exponents.
    """
    sizes = x_sizes.tolist()
    logs, negatives = [math.log(abs(size)) for size in sizes], [size < 0 for size in sizes]

    def converted(terms: Sum, size: float) -> Sum:
        found = []
        for coefficient, exponents, factors in terms:
            logarithm = math.log(abs(size)) - math.sumprod(logs, exponents)
            sign = math.copysign(1, size) * (-1) ** round(math.sumprod(negatives, exponents))
            inner = [Factor(name, converted(each, 1.0), power) for name, each, power in factors]
            coefficient = times_power(sign * coefficient, math.e, logarithm)
            found.append(Term(coefficient, exponents, tuple(inner)))
        return tuple(found)

    return converted(formula, y_size)
