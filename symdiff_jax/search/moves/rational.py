"""Reads a ratio of polynomials from a null space, as implicit SINDy does.

If y**k is P/Q, then Q*y**k - P = 0 is linear in their coefficients. That takes exact data.
"""

import collections
import itertools
import math

import numpy as np

from symdiff_jax.formulas.terms import Sum, Term, multiply, raise_to
from symdiff_jax.search.state import Rounds, State

_MOST_MONOMIALS, _HIGHEST_DEGREE, _MOST_TERMS = 60, 10, 16
_NULL = 1e-10  # A column is dependent if so little of it lies outside the earlier ones.
_NEGLIGIBLE = 1e-7


def rational(state: State) -> Rounds:
    if state.problem.template.is_open:
        found = ratios(*state.leader.likelihood.data[:2])
        yield [state.leader.child(0, ratio)._replace(parent=None) for ratio in found]


def ratios(x: np.ndarray, y: np.ndarray) -> list[Sum]:
    """Those that equal y, or whose root does."""
    count = len(x)
    most = min(_MOST_MONOMIALS, len(y) // 3)
    degrees = [n for n in range(_HIGHEST_DEGREE + 1) if math.comb(count + n, n) <= most]
    if not any(degrees):
        return []
    products = (itertools.combinations_with_replacement(range(count), n) for n in degrees)
    tallies = map(collections.Counter, itertools.chain.from_iterable(products))
    exponents = np.array([[tally[k] for k in range(count)] for tally in tallies], float)
    x, y = x[:, : 5 * len(exponents)], y[: 5 * len(exponents)]
    monomials = (x ** exponents[:, :, None]).prod(axis=1)
    return [ratio for power in (1, 2) if (ratio := _ratio(exponents, monomials, y, power))]


def _ratio(exponents: np.ndarray, monomials: np.ndarray, y: np.ndarray, power: int) -> Sum:
    """The first dependence among the columns, in order of degree, is the one in lowest terms."""
    columns = np.stack([monomials, monomials * y**power], axis=1).reshape(-1, len(y)).T
    columns /= np.abs(columns).max(axis=1, keepdims=True)
    sizes = np.linalg.norm(columns, axis=0)
    if not np.isfinite(columns / sizes).all():
        return ()
    triangle = np.linalg.qr(columns / sizes, mode="r")
    if not (end := int(np.argmax(np.abs(triangle.diagonal()) < _NULL))):
        return ()
    weights = np.append(-np.linalg.solve(triangle[:end, :end], triangle[:end, end]), 1.0)
    present = np.flatnonzero(np.abs(weights) > _NEGLIGIBLE * np.abs(weights).max()).tolist()
    above, below = (
        tuple(
            Term(float(sign * weights[k] / sizes[k]), tuple(exponents[k // 2].tolist()))
            for k in present
            if k % 2 == side
        )
        for side, sign in enumerate((-1, 1))
    )
    if not (above and below and len(present) <= _MOST_TERMS):
        return ()
    try:
        return raise_to(multiply(above, raise_to(below, -1.0)), 1 / power)
    except ArithmeticError:
        return ()
