"""Takes plain terms off the target, undoes an outer function, and finds the rest as a sparse sum.

In `y = a*x + sqrt(u)`, the root hides u's terms from every search, and `(y - a*x)**2` shows them.
"""

import contextlib
import functools
import random
from collections.abc import Callable, Iterator

import numpy as np

from symdiff_jax.formulas.canonical import pivoted
from symdiff_jax.formulas.parameters import is_free
from symdiff_jax.formulas.scaling import log_slopes
from symdiff_jax.formulas.terms import Sum, Term, add, apply, multiply, raise_to, scale, values_of
from symdiff_jax.problems.problem import Problem
from symdiff_jax.search.dictionary import Dictionary, dictionary_of
from symdiff_jax.search.entries import Candidate
from symdiff_jax.search.moves.rational import ratios
from symdiff_jax.search.pursuit import can_use_dictionary, dictionaries
from symdiff_jax.search.sparse import Regression
from symdiff_jax.search.state import Rounds, State

type _Inversion = tuple[np.ndarray, Callable[[Sum], Sum]]  # What lies inside a function, and that.

_STEPS, _NEAR, _LARGEST_LOGARITHM = 20, 0.07, 50


def peel(state: State) -> Rounds:
    problem, rng, seen = state.problem, state.rng, set[object]()
    if can_use_dictionary(state) and state.budget.spent < state.settings.dictionary_after:
        small = dictionary_of(problem, state.settings.dictionary_sizes[0], 0)
        inversions = [*_inversions(problem.data.y[: small.x.shape[1]], problem.y_size, small)]
        yield [*_children(state, small, (), inversion, False) for inversion in inversions]
    for dictionary in dictionaries(state):
        if not dictionary:
            yield []
            continue
        parent = rng.choice([state.leader, rng.choice(state.archive.front())])
        plain = tuple(_plain_terms(parent.parts[0], problem, rng)) * (rng.random() < 0.7)
        rest = problem.data.y - (values_of(plain, problem.data.x) if plain else 0)
        inversions = list(_inversions(rest[: dictionary.x.shape[1]], problem.y_size, dictionary))
        if (key := frozenset(t.exponents for t in plain)) in seen or any(
            is_free(t[0]) for t in plain
        ):
            yield _children(state, dictionary, plain, rng.choice(inversions), rng.random() < 0.5)
            continue
        seen.add(key)  # The terms are exact, so this rest is a clean problem of its own.
        wholes = (add(ratio, plain) for ratio in ratios(problem.data.x, rest))
        yield [
            *(state.leader.child(0, whole)._replace(parent=None) for whole in wholes),
            *[*_children(state, dictionary, plain, each, True) for each in inversions],
        ]


def _children(
    state: State, dictionary: Dictionary, plain: Sum, inversion: _Inversion, is_scaled: bool
) -> list[Candidate]:
    """If it `is_scaled`, the sum multiplies the power product that logarithms suggest."""
    (y, outer), x, children = inversion, dictionary.x, []
    with contextlib.suppress(ArithmeticError, np.linalg.LinAlgError):
        times = (Term(1.0, _powers(x, y) if is_scaled else (0.0,) * len(x)),)
        given = y, values_of(times, x), np.empty((0, len(y))), state.rng.choice((1, 1, 2, 3))
        for inner in Regression(dictionary, state.rng, *given).sums(_STEPS):
            spread = [*multiply(times, (term,)) for term in inner]
            formula = pivoted(add(outer(add(tuple(spread))), plain), state.problem.positive)
            children.append(state.leader.child(0, formula)._replace(parent=None))
    return children


def _powers(x: np.ndarray, y: np.ndarray) -> tuple[float, ...]:
    """Rounded mostly down, since the sum can make up for a power that is too low."""
    slopes = log_slopes(x, y)
    is_root = (x.min(axis=1) > 0) & (np.abs(slopes % 1 - 0.5) < 0.1)
    return tuple(
        (np.where(is_root, np.floor(slopes) + 0.5, np.floor(slopes + 0.25)) + 0.0).tolist()
    )


def _plain_terms(formula: Sum, problem: Problem, rng: random.Random) -> Iterator[Term]:
    """Power products, made exact where they nearly are so in the user's units."""
    takes_others = rng.random() < 0.3
    for coefficient, exponents, factors in formula:
        whole = np.rint(exponents)
        if factors or not whole.any() or np.abs(whole - exponents).max() > _NEAR:
            continue
        unit = float(np.prod(problem.x_sizes**whole) / problem.y_size)
        exact = np.rint(coefficient / unit) * unit
        if (is_near := abs(exact - coefficient) < _NEAR * abs(unit) and exact) or takes_others:
            yield Term(float(exact) if is_near else coefficient, tuple((whole + 0.0).tolist()))


def _inversions(rest: np.ndarray, size: float, dictionary: Dictionary) -> Iterator[_Inversion]:
    yield rest, lambda inner: inner
    yield 1 / rest, functools.partial(raise_to, power=-1.0)
    if np.abs(rest * size).max() < _LARGEST_LOGARITHM:
        yield np.exp(rest * size), lambda inner: scale(apply("ln", inner), 1 / size)
    # A root or an exponential has one sign, so some variables must carry the target's.
    signs = {
        term: np.sign(rest * dictionary.values(term)).mean() for term in dictionary.monomials(2)
    }
    if term := next((term for term, sign in signs.items() if abs(sign) > 0.9), None):
        times = scale(dictionary.formula(term), float(np.sign(signs[term])))
        ratio = np.abs(rest / dictionary.values(term))
        yield ratio**2, lambda inner: multiply(times, raise_to(inner, 0.5))
        yield np.log(ratio), lambda inner: multiply(times, apply("exp", inner))
