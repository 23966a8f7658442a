"""Keeps the plain outside of a large formula, and evolves what is within it afresh.

A law that is too deep to find whole is often approximated by its right outside around a series.
"""

import collections
import contextlib
import functools
from collections.abc import Callable, Iterator

from symdiff_jax.formulas.canonical import pivoted
from symdiff_jax.formulas.terms import Sum, used_variables, values_of, walk
from symdiff_jax.search.entries import Candidate
from symdiff_jax.search.evolver import Evolver, can_evolve, is_wanted
from symdiff_jax.search.parts import Part, parts_of
from symdiff_jax.search.state import Rounds, State


def dissect(state: State) -> Rounds:
    """The outside that has had the fewest turns gets the next."""
    settings, turns, children = state.settings, collections.Counter[object](), list[Candidate]()
    parts = functools.lru_cache(2 * settings.dissected)(lambda entry: [*parts_of(entry)])
    while can_evolve(state):
        parents = state.archive.front()[-settings.dissected :] * is_wanted(state)
        if not (choices := [*parts(parent) for parent in parents]):
            yield children
            children = []
            continue
        part = min(choices, key=lambda part: turns[_outline(part)] + state.rng.random())
        turns[_outline(part)] += 1
        due, collect = state.budget.spent + settings.dissect_wait, _order(state, part)
        yield children  # Those of the last order, while this one runs.
        yield from state.pause(due)
        children = [*_children(part, formula) for formula in collect().values()]


def _order(state: State, part: Part) -> Callable[[], dict[bytes, Sum]]:
    with contextlib.suppress(ArithmeticError):
        target, settings = part.target(), state.settings
        if len(target.y) >= settings.invert_rows[0]:
            evolver = Evolver(state, target, sorted(used_variables(part.terms)))
            misfit = target.y - values_of(part.terms, target.x)
            return evolver.order(settings.dissect_stints, misfit)
    return dict


def _outline(part: Part) -> object:
    terms = (term for term in walk(part.outside) if not term.is_constant)
    return frozenset((*map(round, t.exponents), *(f.function for f in t.factors)) for t in terms)


def _children(part: Part, formula: Sum) -> Iterator[Candidate]:
    with contextlib.suppress(ArithmeticError):
        yield part.entry.child(0, pivoted(part.rebuild(formula), part.entry.problem.positive))
