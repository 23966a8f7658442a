"""Takes plain terms off the target, undoes an outer function, and finds the rest as a sparse sum.

In `y = a*x + sqrt(u)`, the root hides u's terms from every search, and `(y - a*x)**2` shows them.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from symdiff_jax.formulas.canonical import pivoted
from symdiff_jax.formulas.scaling import in_units, log_slopes
from symdiff_jax.formulas.terms import (
    Sum,
    Term,
    add,
    constant,
    monomial,
    multiply,
    scale,
    values_of,
)
from symdiff_jax.problems.problem import Problem
from symdiff_jax.search.dictionary import Dictionary, dictionary_of
from symdiff_jax.search.entries import Candidate
from symdiff_jax.search.moves.rational import ratios
from symdiff_jax.search.pursuit import can_use_dictionary
from symdiff_jax.search.reduction import Reduction
from symdiff_jax.search.sparse import Regression
from symdiff_jax.search.state import Rounds, State
from symdiff_jax.support.compiled import clock

_LARGEST_LOGARITHM = 50
_LARGE_SECONDS = 0.7  # The time that a large dictionary must have left, to be of use.


def peel(state: State) -> Rounds:
    problem, rng, settings, peeled = state.problem, state.rng, state.settings, set[Reduction]()
    if can_use_dictionary(state) and state.budget.spent < settings.dictionary_after:
        small = dictionary_of(problem, settings.dictionary_sizes[0], 0)
        reductions = list(_reductions(_bare((), state, True), problem.data.y, small))
        yield [*_children(state, small, each, False) for each in reductions]
    for dictionary in _dictionaries(state):
        if not dictionary:
            yield []
            continue
        parent = rng.choice([state.leader, rng.choice(state.archive.front())])
        is_exact = rng.random() > settings.reuse
        bare = _bare(parent.parts[0], state, is_exact)
        reductions = list(_reductions(bare, problem.data.y, dictionary))
        if is_exact and bare not in peeled:  # This rest is a clean problem of its own.
            peeled.add(bare)
            wholes = map(bare.whole, ratios(problem.data.x, bare.inner(*problem.data[:2])))
            yield [
                *(state.leader.child(0, whole)._replace(parent=None) for whole in wholes),
                *[*_children(state, dictionary, each, True) for each in reductions],
            ]
        else:
            yield _children(state, dictionary, rng.choice(reductions), rng.random() < 0.5)


def _dictionaries(state: State) -> Iterator[Dictionary | None]:
    """For each turn, a dictionary if one is wanted. Most laws are found without."""
    settings, turns = state.settings, 0
    rests = itertools.cycle(range(1 if state.problem.signed.any() else settings.positive_every))
    while can_use_dictionary(state):
        is_idle = state.is_solved or (state.leader.leaves_noise and turns > settings.noisy_turns)
        if (
            is_idle
            or next(rests)
            or state.budget.is_nearly_over
            or state.fitted < settings.dictionary_after
        ):
            yield None
        else:
            turns, (small, large) = turns + 1, settings.dictionary_sizes
            is_large = turns % settings.large_every == 0 and state.fitted > settings.large_after
            is_large &= clock() + _LARGE_SECONDS < state.budget.deadline
            edition = state.budget.spent // settings.dictionary_life
            yield dictionary_of(state.problem, large if is_large else small, edition)


def _children(
    state: State, dictionary: Dictionary, reduction: Reduction, is_scaled: bool
) -> list[Candidate]:
    """If it `is_scaled`, the sum multiplies the power product that logarithms suggest."""
    (x, y, *_), children = state.problem.data, []
    few, rng = dictionary.x, state.rng
    with contextlib.suppress(ArithmeticError, np.linalg.LinAlgError):
        inner = reduction.inner(few, y[: few.shape[1]])
        times = (Term(1.0, _powers(few, inner) if is_scaled else (0.0,) * len(x)),)
        degree = rng.choice((1, 1, 2, 3))
        regression = Regression(dictionary, rng, inner, values_of(times, few), degree)
        for found in regression.sums(state.settings.peel_steps):
            spread = add(tuple([*multiply(times, (term,)) for term in found]))
            if reduction.outer.endswith(("sqrt", "ln")):
                spread = _lifted(spread, x)
            formula = pivoted(reduction.whole(spread), state.problem.positive)
            children.append(state.leader.child(0, formula)._replace(parent=None))
    return children


def _lifted(formula: Sum, x: np.ndarray) -> Sum:
    """Raised above zero, below which a near miss may dip on a few rows and so have no root."""
    least = float(values_of(formula, x).min())
    return add(formula, (constant(-2 * least, len(x)),)) if least < 0 else formula


def _powers(x: np.ndarray, y: np.ndarray) -> tuple[float, ...]:
    """Rounded mostly down, since the sum can make up for a power that is too low."""
    slopes = log_slopes(x, y)
    is_root = (x.min(axis=1) > 0) & (np.abs(slopes % 1 - 0.5) < 0.1)
    return tuple(
        (np.where(is_root, np.floor(slopes) + 0.5, np.floor(slopes + 0.25)) + 0.0).tolist()
    )


def _bare(formula: Sum, state: State, is_exact: bool) -> Reduction:
    """Without some of a formula's plain terms, or else without its first term's plain factors."""
    problem, rng, near = state.problem, state.rng, state.settings.nearly_whole
    count = problem.num_variables
    variables = tuple((monomial(1.0, count, (k, 1.0)),) for k in range(count))
    bare = Reduction(variables, (one := constant(1 / problem.y_size, count),))
    if not formula or rng.random() < state.settings.reuse:
        return bare
    terms = (_plain(term, problem, near, is_exact) for term in formula if not term.is_constant)
    if offset := tuple(sorted(filter(None, terms))):
        return bare._replace(offset=offset)
    alone = (one._replace(factors=(factor,)) for factor in formula[0].factors)
    factors = (term.factors[0] for each in alone if (term := _plain(each, problem, 4 * near)))
    return bare._replace(multiplier=(one._replace(factors=tuple(factors)),))


def _plain(term: Term, problem: Problem, slack: float, is_exact: bool = True) -> Term | None:
    """The term with whole coefficients in the user's units, if it nearly has those.

    Exponents must be within `slack` of halves. Unless it `is_exact`, its own coefficient is free.
    """

    def with_halves(term: Term) -> Term:
        wholes, halves = (np.rint(n * np.array(term.exponents)) / n + 0.0 for n in (1, 2))
        nearest = np.where(np.abs(wholes - term.exponents) < slack, wholes, halves)
        if np.abs(nearest - term.exponents).max() > slack:
            raise FloatingPointError
        return _within(term._replace(exponents=tuple(nearest.tolist())), with_halves)

    def with_wholes(term: Term, is_exact: bool = True) -> Term:
        whole = float(round(term.coefficient))
        is_near = whole and abs(whole - term.coefficient) < problem.settings.nearly_whole
        if is_exact and not is_near:
            raise FloatingPointError
        coefficient = whole if is_near else float(term.coefficient)
        return _within(term._replace(coefficient=coefficient), with_wholes)

    with contextlib.suppress(ArithmeticError):
        (scaled,) = in_units((with_halves(term),), problem.x_sizes, problem.y_size)
        exact = with_wholes(scaled, is_exact)
        return in_units((exact,), 1 / problem.x_sizes, 1 / problem.y_size)[0]
    return None


def _within(term: Term, change: Callable[[Term], Term]) -> Term:
    factors = (f._replace(argument=tuple(map(change, f.argument))) for f in term.factors)
    return term._replace(factors=tuple(factors))


def _reductions(bare: Reduction, y: np.ndarray, dictionary: Dictionary) -> Iterator[Reduction]:
    """One for each function that could be outermost in the rest, and first for none."""
    x = dictionary.x
    yield bare
    yield bare._replace(outer="reciprocal")
    if np.abs(rest := bare.inner(x, y[: x.shape[1]])).max() < _LARGEST_LOGARITHM:
        yield bare._replace(outer="ln")
    # A root or an exponential has one sign, so some variables must carry the target's.
    for product in dictionary.monomials(2):
        if abs(sign := np.sign(rest * dictionary.values(product)).mean()) > 0.9:
            times = multiply(
                bare.multiplier, scale(dictionary.formula(product), float(np.sign(sign)))
            )
            for outer in ("sqrt", "reciprocal sqrt", "exp"):
                yield bare._replace(multiplier=times, outer=outer)
            return
