"""Adds a power product times a factor, such as one that the formula has, to any of its sums.

Matrix products give the gain of every such pair at once. Least squares judges them, so noise does
not hide a term as it does from the moves that invert the target.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.sites import Site, sites, splice
from symdiff_jax.formulas.terms import Factor, Sum, Term, call, monomial, values_of, walk
from symdiff_jax.search.entries import Candidate, Entry
from symdiff_jax.search.pursuit import Insertion, can_use_dictionary
from symdiff_jax.search.state import Rounds, State

_HIGHEST_DEGREE = 4


def extend(state: State) -> Rounds:
    """The leader has a turn when it is new, and other parents while it leaves structure."""
    settings, visited = state.settings, set[float]()
    products = functools.cache(lambda: _Products.of(state.problem.data.x, settings.most_products))
    while can_use_dictionary(state):
        children = list[Candidate]()
        if state.budget.spent >= settings.extend_after and not state.is_solved:
            parents = state.leader, *state.parents(3 * (not state.leader.leaves_noise))
            if parent := next((each for each in parents if each.nats not in visited), None):
                visited.add(parent.nats)
                trials = sorted(_trials(parent, products(), state), key=lambda trial: -trial[0])
                children = [*at.children(term) for _, at, term in trials[: settings.extensions]]
        yield children


class _Products(NamedTuple):
    """Power products with whole exponents, and their values as shares of the largest."""

    exponents: np.ndarray
    values: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, most: int) -> _Products:
        """Of as high a degree as keeps their number within `most`."""
        steps, exponents = np.vstack([np.eye(len(x)), -np.eye(len(x))]), np.zeros((1, len(x)))
        for _ in range(_HIGHEST_DEGREE):
            more = np.unique(np.vstack([exponents, *(exponents + step for step in steps)]), axis=0)
            exponents = more if len(more) <= most else exponents
        values = np.array([values_of((Term(1.0, tuple(e)),), x) for e in exponents.tolist()])
        sizes = np.abs(values).max(axis=1)
        return cls(exponents, (values / sizes[:, None]).astype(np.float32), sizes)


def _trials(
    parent: Entry, products: _Products, state: State
) -> Iterator[tuple[float, Insertion, Term]]:
    """The best term for each place, and the nats that it would gain."""
    x, formula, settings = parent.likelihood.data.x, parent.parts[0], state.settings
    exponents, values, sizes = products
    factors, places = [*dict.fromkeys(_factors(formula, state))], [*_places(formula)]
    left = np.delete(values, parent.likelihood.outliers, axis=1)
    right = np.array([values_of((factor,), x) for factor in factors])
    costs = np.add.outer(np.abs(exponents).sum(axis=1), [2 * len(f.factors) for f in factors])
    for site, times in state.rng.sample(places, min(len(places), settings.extended_places)):
        with contextlib.suppress(ArithmeticError):
            at = Insertion(parent, 0, site, times)
            gains, steps = at.pair_gains(left, right)
            nats = -settings.extend_rows / 2 * np.log(np.maximum(1 - gains, 1e-6))
            nats -= settings.cost_nats * costs
            i, j = np.unravel_index(nats.argmax(), nats.shape)
            term = Term(float(steps[i, j] / sizes[i]), tuple(exponents[i].tolist()))
            yield nats[i, j], at, term._replace(factors=factors[j].factors)


def _places(formula: Sum) -> Iterator[tuple[Site, Term | None]]:
    """Each sum, alone or with a term to multiply, and each term's rest without some factors."""
    for site in sites(formula):
        yield site, None
        for i, term in enumerate(site.terms):
            if any(term.exponents):
                yield site, term._replace(coefficient=1.0)
            for shared in dict.fromkeys(filter(None, (term.factors, *zip(term.factors)))):
                yield _bracket(site, i, shared), None


def _bracket(site: Site, i: int, shared: tuple[Factor, ...]) -> Site:
    """Around term i without these factors, so that a new term shares them and their constants."""
    term = site.terms[i]

    def rebuild(terms: Sum) -> Sum:
        whole = Term(1.0, (0.0,) * len(term.exponents), (Factor("", terms), *shared))
        return site.rebuild(splice(site.terms, i, whole))

    rest = tuple(factor for factor in term.factors if factor not in shared)
    return Site((term._replace(factors=rest),), rebuild, "")


def _factors(formula: Sum, state: State) -> Iterator[Term]:
    """1, the formula's own, and functions of their arguments and of the user's columns."""
    count, sizes = state.problem.num_variables, state.problem.x_sizes.tolist()
    own: list[Factor] = [*term.factors for term in walk(formula)]
    yield (one := monomial(1.0, count))
    yield from (one._replace(factors=(factor,)) for factor in own)
    arguments: list[Sum] = [(monomial(size, count, (k, 1.0)),) for k, size in enumerate(sizes)]
    arguments += [factor.argument for factor in own if factor.function]
    for function, argument in itertools.product(("sin", "cos", "exp", "ln"), arguments):
        if state.problem.limits.allow((term := call(1.0, function, *argument),)):
            yield term
