"""Adds to any sum within a good formula, or rebuilds a part of it, from the large dictionary."""

import contextlib
import copy
import random
from collections.abc import Iterator

import numpy as np

from symdiff_jax.formulas.canonical import pivoted
from symdiff_jax.formulas.sites import sites
from symdiff_jax.formulas.terms import Factor, Sum, Term, add, constant, multiply, values_of, walk
from symdiff_jax.search.dictionary import Dictionary
from symdiff_jax.search.entries import Candidate, Entry
from symdiff_jax.search.pursuit import Insertion, dictionaries
from symdiff_jax.search.sparse import Regression
from symdiff_jax.search.state import Rounds, State


def match(state: State) -> Rounds:
    for dictionary in dictionaries(state):
        children = list[Candidate]()
        if dictionary:
            parents = state.leader, state.rng.choice(state.archive.front()), *state.parents(1)
            with contextlib.suppress(ArithmeticError, np.linalg.LinAlgError):
                children += _children(state, state.rng.choice(parents), dictionary)
        yield children


def _children(state: State, parent: Entry, dictionary: Dictionary) -> Iterator[Candidate]:
    rng, problem, x = state.rng, state.problem, dictionary.x
    if parent.likelihood.outliers or rng.random() < state.settings.other_noise:
        parent = copy.replace(parent, likelihood=problem.likelihood(rng.choice(problem.noises)))
    site = rng.choice([*sites(parent.parts[0]), next(sites(parent.parts[0]))])
    lost, times = _opening(site.terms, rng)
    kept = tuple(term for term in site.terms if term not in lost)
    # The terms that go cannot be refitted, so they must not seem to explain anything.
    held = problem.predictor([site.rebuild((*kept, *_exact(lost)))])
    insertion, rows = Insertion(copy.replace(parent, predictor=held), 0, site), slice(x.shape[1])
    effect = insertion.effect[rows]
    target = insertion.residuals[rows] + (effect * values_of(lost, x) if lost else 0)
    known, degree = insertion.basis[:, rows], rng.choice((0, 0, 1, 1, 2, 3))
    regression = Regression(dictionary, rng, target, effect * values_of((times,), x), known, degree)
    for found in regression.sums(state.settings.match_steps):
        formula = site.rebuild(add(multiply((times,), found), kept))
        yield parent.child(0, pivoted(formula, problem.positive))


def _opening(terms: Sum, rng: random.Random) -> tuple[Sum, Term]:
    """The terms to take out of a sum, and what the new ones are multiplied by."""
    term = rng.choice(terms)
    one = constant(1.0, len(term.exponents))
    functions, dropped = one._replace(factors=term.factors), rng.choice([*term.factors, None])
    others = term._replace(factors=tuple(f for f in term.factors if f is not dropped))
    odd = tuple(t for t in terms if t.factors or any(e % 0.5 for e in t.exponents))
    # Real exponents and brackets often stand in for a function, beside terms that are right.
    loose = tuple(t for t in terms if len([*walk((t,))]) > 2 or any(e % 0.5 for e in t.exponents))
    additions = [((), one), ((), one), ((), rng.choice((term, functions)))]
    changes = [((term,), one), ((term,), functions), ((term,), others), (terms, one), (odd, one)]
    return rng.choice([*additions, *changes, (loose, one)])


def _exact(terms: Sum) -> Sum:
    return tuple(
        Term(
            float(coefficient),
            tuple(map(float, exponents)),
            tuple(
                Factor(name, _exact(argument), float(power)) for name, argument, power in factors
            ),
        )
        for coefficient, exponents, factors in terms
    )
