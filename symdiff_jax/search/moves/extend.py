"""Adds a power product times a factor, such as one that the formula has, to any of its sums.

Matrix products give the gain of every such pair at once. Least squares judges them, so noise does
not hide a term as it does from the moves that invert the target.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterator

import numpy as np

from symdiff_jax.formulas.sites import Site, sites
from symdiff_jax.formulas.terms import Factor, Sum, Term, call, monomial, values_of, walk
from symdiff_jax.search.entries import Candidate, Entry
from symdiff_jax.search.pursuit import Insertion, can_use_dictionary
from symdiff_jax.search.state import Rounds, State


def extend(state: State) -> Rounds:
    """The leader has a turn when it is new, and other parents while it leaves structure."""
    visited = set[float]()
    while can_use_dictionary(state):
        children = list[Candidate]()
        if state.budget.spent >= state.settings.extend_after and not state.is_solved:
            parents = state.leader, *state.parents(3 * (not state.leader.leaves_noise))
            for parent in [each for each in parents if each.nats not in visited][:1]:
                visited.add(parent.nats)
                trials = sorted(_trials(parent, state), key=lambda trial: -trial[0])
                for _, at, term in trials[: state.settings.extensions]:
                    children += at.children(term)
        yield children


def _trials(parent: Entry, state: State) -> Iterator[tuple[float, Insertion, Term]]:
    """The best term for each place, and the nats that it would gain."""
    x, formula, settings = parent.likelihood.data.x, parent.parts[0], state.settings
    exponents = _exponents(len(x), settings.most_products)
    products = np.prod(x[None] ** exponents[:, :, None], axis=1)
    factors = [*dict.fromkeys(_factors(formula, state))]
    values = np.array([values_of((factor,), x) for factor in factors])
    costs = np.add.outer(np.abs(exponents).sum(axis=1), [2 * len(f.factors) for f in factors])
    places = [*_places(formula)]
    for site, times in state.rng.sample(places, min(len(places), settings.extended_places)):
        with contextlib.suppress(ArithmeticError):
            at = Insertion(parent, 0, site, times)
            gains, steps = at.pair_gains(products, values)
            left = np.maximum(1 - gains / (at.residuals @ at.residuals), 1e-9)
            nats = -settings.extend_rows / 2 * np.log(left) - settings.cost_nats * costs
            i, j = np.unravel_index(np.nan_to_num(nats, nan=-np.inf).argmax(), nats.shape)
            yield (
                nats[i, j],
                at,
                Term(float(steps[i, j]), tuple(exponents[i].tolist()), factors[j].factors),
            )


def _places(formula: Sum) -> Iterator[tuple[Site, Term | None]]:
    """Each sum, with what a new term there may share with another: all, its factors, or one."""
    for site in sites(formula):
        shared: list[Term | None] = [None]
        for term in site.terms:
            bare = Term(1.0, (0.0,) * len(term.exponents))
            groups = filter(None, (term.factors, *zip(term.factors)))
            shared += [bare._replace(factors=group) for group in groups]
            shared += [term._replace(coefficient=1.0)] * any(term.exponents)
        yield from ((site, times) for times in dict.fromkeys(shared))


def _factors(formula: Sum, state: State) -> Iterator[Term]:
    """1, the formula's own, and functions of their arguments and of the user's columns."""
    count, sizes = state.problem.num_variables, state.problem.x_sizes.tolist()
    own: list[Factor] = [*term.factors for term in walk(formula)]
    yield (one := monomial(1.0, count))
    yield from (one._replace(factors=(factor,)) for factor in own)
    arguments = [(monomial(size, count, (k, 1.0)),) for k, size in enumerate(sizes)]
    arguments += [factor.argument for factor in own if factor.function]
    for function, argument in itertools.product(("sin", "cos", "exp", "ln"), arguments):
        if state.problem.limits.allow((term := call(1.0, function, *argument),)):
            yield term


@functools.cache
def _exponents(count: int, most: int) -> np.ndarray:
    """Whole ones, of as high a degree as keeps their number within `most`."""
    steps, found = np.vstack([np.eye(count), -np.eye(count)]), np.zeros((1, count))
    for _ in range(4):
        more = np.unique(np.vstack([found, *(found + step for step in steps)]) + 0.0, axis=0)
        found = more if len(more) <= most else found
    return found
