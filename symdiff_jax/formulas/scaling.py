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
    terms = []
    for coefficient, exponents, factors in formula:
        logarithm = math.log(abs(y_size)) - float(np.log(np.abs(x_sizes)) @ exponents)
        sign = math.copysign(1, y_size) * (-1) ** round((x_sizes < 0) @ np.array(exponents))
        inner = (Factor(name, in_units(terms, x_sizes), power) for name, terms, power in factors)
        terms.append(Term(times_power(sign * coefficient, math.e, logarithm), exponents, (*inner,)))
    return tuple(terms)
