"""Reads a ratio of polynomials from a null space, as implicit SINDy does.

If y**k is P/Q, then Q*y**k - P = 0 is linear in their coefficients. That takes exact data. The
polynomials may be in the sine and cosine of an angle, and y may be an angle itself.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from symdiff_jax.formulas.terms import (
    Sum,
    Term,
    apply,
    monomial,
    multiply,
    raise_to,
    scale,
    substitute,
    values_of,
)
from symdiff_jax.problems.problem import Problem
from symdiff_jax.search.state import Rounds, State

_MOST_MONOMIALS, _HIGHEST_DEGREE, _MOST_TERMS = 130, 10, 16
_NULL = 1e-10  # A column is dependent if so little of it lies outside the earlier ones.
_NEGLIGIBLE = 1e-7
_LARGEST_ANGLE = 50
# Each inverse, its function, and the range of targets that it can give.
_INVERSES = {
    "arcsin": (np.sin, -np.pi / 2, np.pi / 2),
    "arccos": (np.cos, 0, np.pi),
    "arctan": (np.tan, -np.pi / 2, np.pi / 2),
    "ln": (np.exp, -30, 30),
    "exp": (np.log, 0, np.inf),
}


def rational(state: State) -> Rounds:
    problem = state.problem
    trials = itertools.product([("", None), *_inverses(problem).items()], list(_bases(problem)))
    for batch in itertools.batched(trials, state.settings.ratio_trials, strict=False):
        if not problem.template.is_open or state.leader.leaves_noise:
            return
        (x, y, *_), found = state.leader.likelihood.data, list[Sum]()
        for (name, function), bases in batch:
            columns = np.array([values_of(base, x) for base in bases])
            target = function(y * problem.y_size) if function else y
            with contextlib.suppress(ArithmeticError):
                for ratio in ratios(columns, target, is_circle=len(bases) > len(x)):
                    inner = substitute(ratio, bases)
                    found.append(scale(apply(name, inner), 1 / problem.y_size) if name else inner)
        yield [state.leader.child(0, formula)._replace(parent=None) for formula in found]


def _inverses(problem: Problem) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    """The functions that could be outermost, each with what undoes it in the user's units."""
    y = problem.data.y * problem.y_size
    return {
        name: function
        for name, (function, low, high) in _INVERSES.items()
        if name not in problem.limits.banned
        and low < y.min()
        and y.max() < high
        and np.ptp(y) > 0.1
    }


def _bases(problem: Problem) -> Iterator[list[Sum]]:
    """The variables, and then with each one that could be an angle as its cosine, sine or both."""
    count, banned = problem.num_variables, problem.limits.banned
    variables: list[Sum] = [(monomial(1.0, count, (k, 1.0)),) for k in range(count)]
    yield variables
    largest = np.abs(problem.data.x * problem.x_sizes[:, None]).max(axis=1)
    for waves in (("cos",), ("cos", "sin"), ("sin",)):
        for k in np.flatnonzero((largest > 0.3) & (largest < _LARGEST_ANGLE)).tolist():
            angle = scale(variables[k], float(problem.x_sizes[k]))
            if not set(waves) & set(banned):
                yield [*variables[:k], *variables[k + 1 :], *(apply(w, angle) for w in waves)]


def ratios(x: np.ndarray, y: np.ndarray, is_circle: bool = False) -> list[Sum]:
    """Those that equal y, or whose root does. On a circle, the last row's square is not needed."""
    exponents = _exponents(len(x), min(_MOST_MONOMIALS, len(y) // 3), is_circle)
    if len(exponents) < 2:
        return []
    x, y = x[:, : 3 * len(exponents) + 20], y[: 3 * len(exponents) + 20]
    powers = x[:, None] ** np.arange(_HIGHEST_DEGREE + 1)[:, None]
    monomials = powers[np.arange(len(x)), exponents].prod(axis=1)
    roots = (1, 2, 3, 4) if len(x) == 1 else (1, 2)  # Higher ones need polynomials of high degree.
    found = (_ratio(exponents.astype(float), monomials, y, power) for power in roots)
    return list(itertools.islice(filter(None, found), 1))


@functools.cache
def _exponents(count: int, most: int, is_circle: bool) -> np.ndarray:
    """All monomials of each degree, for as long as they are no more than `most`."""
    rows: list[np.ndarray] = []
    for degree in range(_HIGHEST_DEGREE + 1):
        if math.comb(count + degree - 1, degree) > 4 * most:
            break
        products = itertools.combinations_with_replacement(range(count), degree)
        tallies = [np.bincount(np.array(p, int), minlength=count) for p in products]
        tallies = [tally for tally in tallies if not (is_circle and tally[-1] > 1)]
        if len(rows) + len(tallies) > most:
            break
        rows += tallies
    return np.array(rows)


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
